/* Makes the followers' program from the leader's, by taking out what only the leader does, and the
 * arrays that only the leader holds. */
#include "hlo/analysis/match.h"
#include "hlo/build/phrases.h"
#include "hlo/collective.h"
#include "passes/spmd/steps.h"

/* Stands for a value that nothing will read, once the dead code is gone. */
static HloInstruction *placeholder(HloBuilder *builder, Shape shape)
{
    if (shape.type == TYPE_TOKEN)
        return hlo_build(builder, (HloInstruction){HLO_AFTER_ALL});
    if (!shape_is_tuple(shape))
        return build_zeros(builder, shape);
    HloInstruction **elements = ARENA_ARRAY(builder->arena, HloInstruction *, shape.rank);
    for (int i = 0; i < shape.rank; i++)
        elements[i] = placeholder(builder, shape.elements[i]);
    return hlo_tuple(builder, shape.rank, elements);
}

static HloInstruction *trim_reshard(HloBuilder *builder, const HloInstruction *reshard)
{
    Arena *arena = builder->arena;
    int count = reshard->operand_count;
    bool *is_sent = ARENA_ARRAY(arena, bool, count), *is_received = ARENA_ARRAY(arena, bool, count);
    for (IntList rest = reshard->attributes.collective->rows, move; rows_next(&rest, &move);) {
        is_sent[move.at[MOVE_ARRAY]] |= move.at[MOVE_SOURCE] != 0;
        is_received[move.at[MOVE_ARRAY]] |= move.at[MOVE_TARGET] != 0;
    }

    HloInstruction trimmed = *reshard;
    trimmed.operands = ARENA_COPY(arena, reshard->operands, count);
    Shape *shapes = ARENA_ARRAY(arena, Shape, count);
    for (int i = 0; i < count; i++) {
        Shape empty = shape_array(arena, reshard->operands[i]->shape.type, 1, &(int64_t){0});
        trimmed.operands[i] = is_sent[i] ? trimmed.operands[i] : build_zeros(builder, empty);
        shapes[i] = is_received[i] ? match_result_shape(reshard, i) : empty;
    }
    trimmed.shape = count == 1 ? shapes[0] : shape_tuple(arena, count, shapes);

    HloInstruction *built = hlo_append(builder, trimmed);
    HloInstruction **results = ARENA_ARRAY(arena, HloInstruction *, count);
    for (int i = 0; i < count; i++)
        results[i] = is_received[i] ? build_result(builder, built, i)
                                    : placeholder(builder, match_result_shape(reshard, i));
    return build_results(builder, count, results);
}

static HloInstruction *trim(HloBuilder *builder, HloInstruction *instruction, void *context)
{
    (void)context;
    if (instruction->sharding == spmd_leader_only)
        return placeholder(builder, instruction->shape);
    if (instruction->op == HLO_GET_TUPLE_ELEMENT && instruction->operands[0]->op == HLO_TUPLE)
        return instruction->operands[0]->operands[instruction->attributes.index];
    return instruction->op == HLO_RESHARD ? trim_reshard(builder, instruction) : NULL;
}

Status spmd_make_follower(HloModule *module, bool *out_changed)
{
    for (int i = 0; i < module->computations.count; i++) {
        TRY(hlo_rewrite(module->computations.at[i], trim, NULL, out_changed));
        hlo_remove_dead(module->computations.at[i]);
    }
    hlo_module_prune(module);
    return STATUS_OK;
}
