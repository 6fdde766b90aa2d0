#include "runtime/collectives/collective.h"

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
    /* The leader's arrays in a reshard are not the followers'. */
    for (int i = 0; i < instruction->operand_count; i++) {
        const HloInstruction *operand = instruction->operands[i];
        hash = hash_combine(is_reshard ? hash : hash_list(hash, hlo_dims(operand)),
                            operand->shape.type);
    }
    return hash;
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
    *out_collective = ARENA_COPY(arena, &collective, 1);
    return STATUS_OK;
}

Status collective_clear_results(const Collective *collective, const Device *device,
                                const Literal *arrays)
{
    for (int i = collective->array_count; i < 2 * collective->array_count; i++) {
        int64_t size = shape_byte_size(arrays[i].shape);
        if (size > 0 && device->accelerator)
            TRY(device->accelerator->clear(device, arrays[i].data, size));
        else if (size > 0)
            memset(arrays[i].data, 0, (size_t)size);
    }
    return STATUS_OK;
}
