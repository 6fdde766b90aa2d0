/* Reductions of nothing, and the reduce-windows that are plain reductions or prefix folds. */
#include "base/integer.h"
#include "hlo/analysis/match.h"
#include "hlo/build/loops.h"
#include "hlo/build/phrases.h"
#include "passes/simplify/rules.h"

/* Folds one element of each input into its initial value. */
static HloInstruction *fold_once(HloBuilder *builder, const HloInstruction *instruction)
{
    int count = instruction->operand_count / 2;
    Shape shape = match_result_shape(instruction, 0);
    IntList dims = {shape.rank, shape.dims};
    HloInstruction **values = ARENA_ARRAY(builder->arena, HloInstruction *, 2 * (size_t)count);
    for (int i = 0; i < count; i++) {
        values[i] = build_splat(builder, instruction->operands[count + i], dims);
        values[count + i] = hlo_reshape(builder, instruction->operands[i], dims);
    }
    build_map(builder, instruction->callees[0], values, values);
    return build_results(builder, count, values);
}

static HloInstruction *reduce_like(HloBuilder *builder, const HloInstruction *model,
                                   HloInstruction **operands, IntList dimensions)
{
    HloInstruction reduce = *model;
    reduce.op = HLO_REDUCE;
    reduce.attributes = (HloAttributes){.dimensions = int_list_copy(builder->arena, dimensions)};
    return build_like(builder, &reduce, operands);
}

/* Reduces over fewer dimensions, by dropping those of size one from the inputs. */
static HloInstruction *drop_unit_dimensions(HloBuilder *builder, HloInstruction *reduce,
                                            DimSet units)
{
    int64_t dims[MAX_RANK], dimensions[MAX_RANK];
    IntList smaller = dim_list_without(hlo_dims(reduce->operands[0]), units, dims);
    DimSet reduced = dim_set_of(reduce->attributes.dimensions);
    int count = 0;
    for (int d = 0, kept = 0; d < reduce->operands[0]->shape.rank; d++) {
        if (dim_set_has(reduced & ~units, d))
            dimensions[count++] = kept;
        kept += !dim_set_has(units, d);
    }
    for (int i = 0; i < reduce->operand_count / 2; i++)
        reduce->operands[i] = hlo_reshape(builder, reduce->operands[i], smaller);
    return reduce_like(builder, reduce, reduce->operands, (IntList){count, dimensions});
}

HloInstruction *simplify_reduce(HloBuilder *builder, HloInstruction *reduce)
{
    DimSet reduced = dim_set_of(reduce->attributes.dimensions);
    DimSet units = reduced & dim_set_of_units(reduce->operands[0]->shape);
    if (units == reduced && match_scalar_callee(reduce->callees[0]))
        return fold_once(builder, reduce);
    return units ? drop_unit_dimensions(builder, reduce, units) : steady_fold(builder, reduce);
}

HloInstruction *simplify_cumulative(HloBuilder *builder, HloInstruction *cumulative)
{
    if (cumulative->shape.dims[cumulative->attributes.cumulative.dimension] > 1)
        return steady_fold(builder, cumulative);
    return match_scalar_callee(cumulative->callees[0]) ? fold_once(builder, cumulative) : NULL;
}

HloInstruction *simplify_sort(HloBuilder *builder, HloInstruction *sort)
{
    if (sort->operands[0]->shape.dims[sort->attributes.dimension] > 1)
        return NULL;
    return build_results(builder, sort->operand_count, sort->operands);
}

static HloInstruction *as_cumulative(HloBuilder *builder, const HloInstruction *instruction)
{
    HloWindow window = instruction->attributes.window;
    HloInstruction cumulative = *instruction;
    cumulative.op = HLO_CUMULATIVE;
    int found = 0;
    for (int d = 0; d < window.count; d++) {
        HloWindowDimension w = window.at[d];
        if (w.stride != 1 || w.pad_low < 0 || w.pad_high < 0 ||
            w.pad_low + w.pad_high != w.size - 1)
            return NULL;
        if (w.size == 1)
            continue;
        if (w.size < instruction->shape.dims[d] || (w.pad_low && w.pad_high))
            return NULL;
        cumulative.attributes = (HloAttributes){.cumulative = {d, w.pad_high > 0}};
        found++;
    }
    return found == 1 ? hlo_append(builder, cumulative) : NULL;
}

bool can_repeat_initial(const HloInstruction *instruction)
{
    HloOp op = match_reducer_op(instruction->callees[0]);
    HloInstruction *initial = instruction->operands[1];
    return instruction->operand_count == 2 &&
           (op == HLO_MAXIMUM || op == HLO_MINIMUM || op == HLO_AND || op == HLO_OR ||
            (op == HLO_ADD && match_number(initial, 0)) ||
            (op == HLO_MULTIPLY && match_number(initial, 1)));
}

/* Windows that do not overlap get a dimension of their own, to be reduced. */
static HloInstruction *as_reduce(HloBuilder *builder, HloInstruction *instruction)
{
    HloWindow window = instruction->attributes.window;
    HloInstruction **operands = instruction->operands;
    Shape input = operands[0]->shape, output = match_result_shape(instruction, 0);
    if (2 * input.rank > MAX_RANK)
        return NULL;
    HloPadDimension padding[MAX_RANK];
    HloSliceDimension taps[MAX_RANK];
    int64_t dims[MAX_RANK], reduced[MAX_RANK];
    int rank = 0, reduced_count = 0;
    for (int d = 0; d < window.count; d++) {
        HloWindowDimension w = window.at[d];
        int64_t count = output.dims[d], stride = count == 1 ? w.size : w.stride;
        bool reads_padding =
            w.pad_low > 0 || (count - 1) * stride + w.size > w.pad_low + input.dims[d];
        if (w.size > stride || (reads_padding && !can_repeat_initial(instruction)))
            return NULL;
        padding[d] = (HloPadDimension){w.pad_low, count * stride - w.pad_low - input.dims[d], 0};
        taps[rank] = (HloSliceDimension){0, count, 1};
        dims[rank++] = count;
        if (stride > 1) {
            reduced[reduced_count++] = rank;
            taps[rank] = (HloSliceDimension){0, w.size, 1};
            dims[rank++] = stride;
        }
    }
    for (int i = 0, count = instruction->operand_count / 2; i < count; i++) {
        HloInstruction *padded = hlo_pad(builder, operands[i], operands[count + i], padding);
        operands[i] = hlo_slice(builder, hlo_reshape(builder, padded, (IntList){rank, dims}), taps);
    }
    return reduce_like(builder, instruction, operands, (IntList){reduced_count, reduced});
}

static HloInstruction *as_plainer_fold(HloBuilder *builder, HloInstruction *instruction)
{
    HloWindow window = instruction->attributes.window;
    for (int d = 0; d < window.count; d++)
        if (window.at[d].base_dilation != 1 || window.at[d].window_dilation != 1)
            return NULL;
    HloInstruction *cumulative =
        instruction->operand_count == 2 ? as_cumulative(builder, instruction) : NULL;
    return cumulative ? cumulative : as_reduce(builder, instruction);
}

HloInstruction *simplify_reduce_window(HloBuilder *builder, HloInstruction *instruction)
{
    HloInstruction *plainer = as_plainer_fold(builder, instruction);
    return plainer ? plainer : steady_fold(builder, instruction);
}
