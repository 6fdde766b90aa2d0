#include "runtime/collectives/collective.h"

#include "base/integer.h"
#include "base/table.h"
#include "hlo/analysis/match.h"
#include "hlo/collective.h"

/* Each device is the source of at most one pair and the target of at most one, so the pairs make
 * up chains and rings, which need not wait for each other. */
static void follow_pairs(Arena *arena, IntList pairs, int count, IntList *groups, bool *is_ring)
{
    int64_t *next = ARENA_ARRAY(arena, int64_t, count), *order = ARENA_ARRAY(arena, int64_t, count);
    bool *sends = ARENA_ARRAY(arena, bool, count), *receives = ARENA_ARRAY(arena, bool, count);
    for (IntList pair; rows_next(&pairs, &pair);) {
        next[pair.at[0]] = pair.at[1];
        sends[pair.at[0]] = receives[pair.at[1]] = true;
    }
    for (int finds_rings = 0; finds_rings < 2; finds_rings++) {
        for (int first = 0; first < count; first++) {
            if (!sends[first] || groups[first].count || (receives[first] && !finds_rings))
                continue;
            IntList group = {1, order};
            for (int64_t at = *order = first; sends[at] && next[at] != first; at = next[at])
                order[group.count++] = next[at];
            for (int i = 0; i < group.count; i++) {
                groups[group.at[i]] = group;
                is_ring[group.at[i]] = finds_rings;
            }
            order += group.count;
        }
    }
}

static uint64_t hash_list(uint64_t hash, IntList list)
{
    hash = hash_combine(hash, (uint64_t)list.count);
    for (int i = 0; i < list.count; i++)
        hash = hash_combine(hash, (uint64_t)list.at[i]);
    return hash;
}

static uint64_t sign(const HloInstruction *instruction, IntList groups)
{
    const HloCollective *attributes = instruction->attributes.collective;
    bool is_reshard = instruction->op == HLO_RESHARD;
    uint64_t hash = hash_list(instruction->op, is_reshard ? attributes->rows : groups);
    if (instruction->op == HLO_ALL_REDUCE)
        hash = hash_combine(hash, match_reducer_op(instruction->callees[0]));
    hash = hash_combine(hash_combine(hash, (uint64_t)attributes->dimension),
                        (uint64_t)instruction->operand_count);
    for (int i = 0; i < instruction->operand_count; i++) {
        const HloInstruction *operand = instruction->operands[i];
        hash = hash_combine(hash_list(hash, hlo_dims(operand)), operand->shape.type);
    }
    return hash;
}

static int64_t find_root(int64_t *parents, int64_t partition)
{
    while (parents[partition] != partition)
        partition = parents[partition] = parents[parents[partition]];
    return partition;
}

/* Only the partitions that a reshard's moves connect need wait for each other. In a manual region,
 * the others may be in another branch. Returns each one's position in its group. */
static const int *follow_moves(Arena *arena, IntList moves, const HloModule *module,
                               IntList *groups)
{
    int count = module->partition_count;
    int64_t *parents = ARENA_ARRAY(arena, int64_t, count);
    for (int i = 0; i < count; i++)
        parents[i] = i;
    for (IntList move; rows_next(&moves, &move);) {
        if (max_int(move.at[MOVE_SOURCE], move.at[MOVE_TARGET]) >= count)
            continue;
        int64_t root = find_root(parents, move.at[MOVE_TARGET]);
        parents[find_root(parents, move.at[MOVE_SOURCE])] = root;
    }
    int *positions = ARENA_ARRAY(arena, int, count);
    for (int first = 0; first < module->replica_count * count; first += count) {
        RowsBuilder *members = ARENA_ARRAY(arena, RowsBuilder, count);
        for (int i = 0; i < count; i++) {
            RowsBuilder *group = &members[find_root(parents, i)];
            positions[i] = group->count;
            VECTOR_PUSH(arena, group, first + i);
        }
        for (int i = 0; i < count; i++) {
            const RowsBuilder *group = &members[find_root(parents, i)];
            groups[first + i] = (IntList){group->count, group->at};
        }
    }
    return positions;
}

/* The boxes that land in one result do not overlap. */
static const bool *find_gaps(Arena *arena, const HloInstruction *reshard, int partition_count)
{
    int arrays = reshard->operand_count;
    size_t count = (size_t)partition_count * (size_t)arrays;
    int64_t *filled = ARENA_ARRAY(arena, int64_t, count);
    for (IntList rest = reshard->attributes.collective->rows, move; rows_next(&rest, &move);) {
        int64_t volume = 1;
        for (int i = MOVE_BOX + 2; i < move.count; i += 3)
            volume = capped_product(volume, move.at[i]);
        if (move.at[MOVE_TARGET] >= partition_count)
            continue;
        int64_t *sum = &filled[move.at[MOVE_TARGET] * arrays + move.at[MOVE_ARRAY]];
        *sum = min_int(*sum + volume, MAX_ELEMENT_COUNT);
    }
    bool *has_gap = ARENA_ARRAY(arena, bool, count);
    for (size_t i = 0; i < count; i++)
        has_gap[i] =
            filled[i] < shape_element_count(match_result_shape(reshard, (int)(i % arrays)));
    return has_gap;
}

Status collective_link(Arena *arena, const HloModule *module, const HloInstruction *instruction,
                       const Collective **out_collective)
{
    IntList rows;
    TRY(collective_groups(arena, instruction, module, &rows));
    int count = module->replica_count * module->partition_count;
    IntList *groups = ARENA_ARRAY(arena, IntList, count);
    bool *is_ring = ARENA_ARRAY(arena, bool, count);
    if (instruction->op == HLO_COLLECTIVE_PERMUTE)
        follow_pairs(arena, rows, count, groups, is_ring);
    else
        for (IntList rest = rows, group; rows_next(&rest, &group);)
            for (int i = 0; i < group.count; i++)
                groups[group.at[i]] = group;

    Collective collective = {
        .op = instruction->op,
        .array_count = instruction->operand_count,
        .dimension = (int)instruction->attributes.collective->dimension,
        .groups = groups,
        .is_ring = is_ring,
        .moves = instruction->attributes.collective->rows,
        .signature = sign(instruction, rows),
    };
    if (instruction->op == HLO_ALL_REDUCE)
        collective.combiner = combiner_for(instruction->callees[0]);
    if (instruction->op == HLO_RESHARD) {
        collective.partition_count = module->partition_count;
        collective.positions = follow_moves(arena, collective.moves, module, groups);
        collective.has_gap = find_gaps(arena, instruction, module->partition_count);
    }
    *out_collective = ARENA_COPY(arena, &collective, 1);
    return STATUS_OK;
}

Status collective_clear(const Device *device, Literal array)
{
    int64_t size = shape_byte_size(array.shape);
    if (size > 0 && device->accelerator)
        return device->accelerator->clear(device, array.data, size);
    if (size > 0)
        memset(array.data, 0, (size_t)size);
    return STATUS_OK;
}

Status collective_clear_results(const Collective *collective, const Device *device,
                                const Literal *arrays)
{
    for (int i = collective->array_count; i < 2 * collective->array_count; i++)
        TRY(collective_clear(device, arrays[i]));
    return STATUS_OK;
}
