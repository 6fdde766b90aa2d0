/* The form takes or puts single elements of a flat array, at a sum of iotas. */
#include "fusion/strided.h"

#include <stdlib.h>

#include "hlo/analysis/progression.h"
#include "hlo/build/phrases.h"

/* Orders the dimensions by their steps, longest first. Fails unless each step passes all that the
 * shorter ones reach, which proves that no two offsets are the same. */
static bool order_by_step(Shape shape, const Progression *offsets, int64_t *out_order)
{
    for (int d = 0; d < shape.rank; d++) {
        int place = d;
        for (; place > 0 && llabs(offsets->steps[out_order[place - 1]]) < llabs(offsets->steps[d]);
             place--)
            out_order[place] = out_order[place - 1];
        out_order[place] = d;
    }
    int64_t reach = 0;
    for (int i = shape.rank - 1; i >= 0; i--) {
        int64_t step = llabs(offsets->steps[out_order[i]]), size = shape.dims[out_order[i]];
        if (size > 1 && step <= reach)
            return false;
        reach += step * (size - 1);
    }
    return true;
}

/* Where each element of the windows lies in the flattened operand. Fails unless all lie in it. */
static bool find_offsets(const HloInstruction *instruction, Progression *out_offsets)
{
    if (instruction->op != HLO_GATHER &&
        (instruction->op != HLO_SCATTER || instruction->operand_count != 3))
        return false;
    Shape operand = instruction->operands[0]->shape, windows = fusion_domain_of(instruction);
    int64_t strides[MAX_RANK];
    shape_strides(operand, strides);
    *out_offsets = (Progression){0};
    for (int d = 0; d < operand.rank; d++) {
        Progression places;
        if (!progression_of_windows(instruction, d, &places))
            return false;
        out_offsets->start += places.start * strides[d];
        for (int k = 0; k < windows.rank; k++)
            out_offsets->steps[k] += places.steps[k] * strides[d];
    }
    return shape_element_count(operand) <= INT32_MAX;
}

bool strided_is(const HloInstruction *instruction)
{
    Progression offsets;
    int64_t order[MAX_RANK];
    return find_offsets(instruction, &offsets) &&
           instruction->attributes.indexing->window_dims.count == 0 &&
           (instruction->op == HLO_GATHER ||
            order_by_step(fusion_domain_of(instruction), &offsets, order));
}

/* `model` is complete but for its indices and their numbers. Its operand is flattened. */
static HloInstruction *build_strided(HloBuilder *builder, HloInstruction model, Shape windows,
                                     const Progression *offsets)
{
    Shape shape = shape_with_type(windows, TYPE_S32);
    HloInstruction *indices = hlo_fill_integer(builder, shape, offsets->start);
    for (int d = 0; d < shape.rank; d++)
        if (offsets->steps[d] != 0)
            indices =
                hlo_binary(builder, HLO_ADD, indices,
                           build_with_constant(builder, HLO_MULTIPLY, hlo_iota(builder, shape, d),
                                               offsets->steps[d]));
    HloIndexing *numbers = ARENA_NEW(builder->arena, HloIndexing);
    IntList first = int_list_copy(builder->arena, INT_LIST(0));
    *numbers = (HloIndexing){.collapsed_dims = first,
                             .index_map = first,
                             .index_vector_dim = shape.rank,
                             .unique_indices = model.op == HLO_SCATTER};
    if (model.op == HLO_GATHER)
        numbers->slice_sizes = int_list_copy(builder->arena, INT_LIST(1));
    model.attributes.indexing = numbers;
    model.operands[0] = hlo_reshape(builder, model.operands[0],
                                    INT_LIST(shape_element_count(model.operands[0]->shape)));
    model.operands[1] = indices;
    return hlo_build(builder, model);
}

/* Returns NULL if two updates may collide. */
static HloInstruction *update_at(HloBuilder *builder, HloInstruction *target,
                                 HloInstruction *updates, const Progression *offsets,
                                 HloComputation *combiner)
{
    int64_t order[MAX_RANK];
    if (!order_by_step(updates->shape, offsets, order))
        return NULL;
    Progression ordered = {offsets->start};
    for (int d = 0; d < updates->shape.rank; d++)
        ordered.steps[d] = offsets->steps[order[d]];
    updates = hlo_transpose(builder, updates, (IntList){updates->shape.rank, order});
    HloInstruction scatter = {HLO_SCATTER, .operand_count = 3,
                              .operands = (HloInstruction *[]){target, NULL, updates},
                              .callee_count = 1, .callees = &combiner};
    return hlo_reshape(builder, build_strided(builder, scatter, updates->shape, &ordered),
                       hlo_dims(target));
}

static bool has_wide_holes(const HloInstruction *pad, const FusionTarget *target)
{
    int last = pad->shape.rank - 1;
    for (int d = 0; d <= last; d++)
        if (pad->attributes.padding[d].low < 0 || pad->attributes.padding[d].high < 0)
            return false;
    return last >= 0 && shape_element_count(pad->shape) <= INT32_MAX && target->widest_hole > 0 &&
           pad->operands[0]->shape.dims[last] > 1 &&
           pad->attributes.padding[last].interior > target->widest_hole;
}

static HloInstruction *fill_and_update(HloBuilder *builder, HloInstruction *pad)
{
    Progression offsets = {0};
    int64_t strides[MAX_RANK];
    shape_strides(pad->shape, strides);
    for (int d = 0; d < pad->shape.rank; d++) {
        HloPadDimension padding = pad->attributes.padding[d];
        offsets.start += padding.low * strides[d];
        offsets.steps[d] =
            pad->operands[0]->shape.dims[d] > 1 ? (padding.interior + 1) * strides[d] : 0;
    }
    HloBuilder combiner = hlo_builder_begin_callee(builder, "replace");
    hlo_parameter(&combiner, pad->operands[1]->shape);
    HloInstruction *update = hlo_parameter(&combiner, pad->operands[1]->shape);
    return update_at(builder, build_splat(builder, pad->operands[1], hlo_dims(pad)),
                     pad->operands[0], &offsets,
                     hlo_builder_finish_callee(builder, &combiner, update));
}

HloInstruction *strided_rewrite(HloBuilder *builder, HloInstruction *instruction, void *target)
{
    if (instruction->op == HLO_PAD)
        return has_wide_holes(instruction, target) ? fill_and_update(builder, instruction) : NULL;
    Progression offsets;
    HloInstruction **operands = instruction->operands;
    if (!find_offsets(instruction, &offsets))
        return NULL;
    if (instruction->op == HLO_SCATTER)
        return update_at(builder, operands[0], operands[2], &offsets, instruction->callees[0]);
    HloInstruction gather = {HLO_GATHER, .shape = instruction->shape, .operand_count = 2,
                             .operands = (HloInstruction *[]){operands[0], NULL}};
    return build_strided(builder, gather, instruction->shape, &offsets);
}
