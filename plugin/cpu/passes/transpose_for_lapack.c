/* Spells out the column-major layouts of a call of LAPACK as transposes. Those fuse with the ops
 * around the call, and cancel between one call and the next, where a layout is a copy at run time.
 */
#include "cpu/algebra/algebra.h"
#include "cpu/passes/cpu_passes.h"
#include "hlo/build/phrases.h"
#include "hlo/build/sweep.h"
#include "runtime/calls/lapack/lapack.h"

static HloInstruction *swap_last_two(HloBuilder *builder, HloInstruction *matrices)
{
    int rank = matrices->shape.rank;
    int64_t order[MAX_RANK];
    for (int d = 0; d < rank; d++)
        order[d] = d < rank - 2 ? d : 2 * rank - 3 - d;
    return hlo_transpose(builder, matrices, (IntList){rank, order});
}

/* The call keeps its shapes, from which it takes its sizes. */
static HloInstruction *to_columns(HloBuilder *builder, HloInstruction *matrices)
{
    return hlo_reshape(builder, swap_last_two(builder, matrices), hlo_dims(matrices));
}

static HloInstruction *from_columns(HloBuilder *builder, HloInstruction *matrices)
{
    int rank = matrices->shape.rank;
    int64_t *dims = ARENA_COPY(builder->arena, matrices->shape.dims, rank);
    dims[rank - 2] = matrices->shape.dims[rank - 1],
                dims[rank - 1] = matrices->shape.dims[rank - 2];
    return swap_last_two(builder, hlo_reshape(builder, matrices, (IntList){rank, dims}));
}

static bool needs_transposes(const HloBuilder *builder, const HloInstruction *call,
                             LapackPlan *out_plan)
{
    const HloModule *module = builder->computation->module;
    bool may_be_in_a_loop = builder->computation != module->entry;
    return call->op == HLO_CUSTOM_CALL && lapack_describe_call(call, out_plan) &&
           out_plan->has_swapped_layout && !algebra_suits_routine(call, module->is_for_object) &&
           !(may_be_in_a_loop && algebra_suits_loop(call));
}

static HloInstruction *transpose_around(HloBuilder *builder, HloInstruction *call)
{
    LapackPlan plan;
    if (!needs_transposes(builder, call, &plan))
        return NULL;
    HloCustomCall *attributes = ARENA_COPY(builder->arena, call->attributes.custom_call, 1);
    attributes->operand_layouts = attributes->result_layouts = NULL;
    HloInstruction prototype = *call, *results[LAPACK_MOST_ARRAYS];
    prototype.attributes.custom_call = attributes;
    prototype.operands = ARENA_COPY(builder->arena, call->operands, call->operand_count);
    for (int i = 0; i < plan.operand_count; i++)
        if (plan.operands[i].is_swapped)
            prototype.operands[i] = to_columns(builder, call->operands[i]);
    HloInstruction *plain = hlo_append(builder, prototype);
    for (int i = 0; i < plan.result_count; i++) {
        LapackArray array = plan.results[i];
        if (array.leaf < 0)
            continue;
        HloInstruction *result = build_result(builder, plain, array.leaf);
        results[array.leaf] = array.is_swapped ? from_columns(builder, result) : result;
    }
    return shape_is_tuple(call->shape) ? hlo_tuple(builder, call->shape.rank, results) : results[0];
}

Status pass_transpose_for_lapack(HloModule *module, bool *out_changed)
{
    return sweep_module(module, transpose_around, out_changed);
}
