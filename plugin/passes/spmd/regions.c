/* Finds the manual regions of a program, and reads their borders. */
#include "hlo/analysis/match.h"
#include "passes/spmd/steps.h"

bool spmd_involves(const HloInstruction *instruction, bool (*test)(const HloInstruction *))
{
    for (int c = 0; match_control_flow(instruction) && c < instruction->callee_count; c++)
        for (int i = 0; i < instruction->callees[c]->instructions.count; i++)
            if (spmd_involves(instruction->callees[c]->instructions.at[i], test))
                return true;
    return test(instruction);
}

bool spmd_needs_partitioner(const HloInstruction *instruction)
{
    return spmd_is_border(instruction) || spmd_has_target(instruction, SPMD_PIECE) ||
           spmd_is_call_of(instruction, SPMD_STAND_IN) ||
           (instruction->op == HLO_CALL && spmd_is_marked_manual(instruction));
}

/* The sharding outside may cut further than the border does, along axes that stay automatic. */
Status spmd_border_sharding(Arena *arena, const HloInstruction *border, int partition_count,
                            Sharding *out_sharding)
{
    bool is_entering = spmd_calls(border, SPMD_ENTER);
    const HloInstruction *outside = is_entering ? border->operands[0] : border;
    Shape whole = outside->shape, inside = (is_entering ? border : border->operands[0])->shape;
    TRY(hlo_annotate_at(
        border->location,
        partition_count == 1 ? "the program is for several devices, but is compiled for one"
                             : "a manual region",
        hlo_sharding_fit(arena, outside->sharding, partition_count, whole.rank, out_sharding)));
    bool fits = outside->sharding && inside.rank == whole.rank && inside.type == whole.type;
    for (int d = 0; d < whole.rank && fits; d++) {
        const Split **split = &out_sharding->dims[d];
        if (split_size(*split, whole.dims[d]) == inside.dims[d])
            continue;
        int64_t count = inside.dims[d] ? whole.dims[d] / inside.dims[d] : 0;
        fits = count && count * inside.dims[d] == whole.dims[d] && split_count(*split) % count == 0;
        *split = fits ? split_major(arena, *split, (int)count) : NULL;
        out_sharding->copies = NULL;
    }
    return fits ? STATUS_OK
                : hlo_error(border, CODE_INVALID_ARGUMENT,
                            "its sharding does not cut the array into pieces of that shape");
}
