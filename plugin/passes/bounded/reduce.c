/* Ops that combine or compare elements, on arrays with bounded dimensions. */
#include "hlo/analysis/contraction.h"
#include "hlo/analysis/match.h"
#include "hlo/build/phrases.h"
#include "passes/bounded/bounded.h"

/* The sizes that any of the first `count` operands has. */
static void shared_sizes(const Padder *padder, const HloInstruction *instruction, int count,
                         Sizes sizes)
{
    for (int d = 0; d < instruction->operands[0]->shape.rank; d++) {
        sizes[d] = NULL;
        for (int i = 0; i < count && !sizes[d]; i++)
            sizes[d] = bounded_sizes(padder, instruction->operands[i])[d];
    }
}

/* As in XLA, the initial value is taken to be the reducer's identity. */
static void cover_with_initial(const Padder *padder, HloInstruction *instruction, DimSet dimensions,
                               Sizes out_sizes)
{
    int count = instruction->operand_count / 2;
    HloInstruction **operands = instruction->operands;
    shared_sizes(padder, instruction, count, out_sizes);
    for (int i = 0; i < count; i++)
        operands[i] =
            bounded_cover(padder, operands[i], out_sizes, dimensions, operands[count + i]);
}

HloInstruction *bounded_reduce(const Padder *padder, HloInstruction *reduce, Sizes sizes)
{
    DimSet reduced = dim_set_of(reduce->attributes.dimensions);
    HloInstruction *given[MAX_RANK];
    cover_with_initial(padder, reduce, reduced, given);
    for (int d = 0, kept = 0; d < reduce->operands[0]->shape.rank; d++)
        if (!dim_set_has(reduced, d))
            sizes[kept++] = given[d];
    return NULL;
}

HloInstruction *bounded_cumulative(const Padder *padder, HloInstruction *cumulative, Sizes sizes)
{
    cover_with_initial(padder, cumulative, (DimSet)1 << cumulative->attributes.cumulative.dimension,
                       sizes);
    return NULL;
}

static HloInstruction *count_windows(HloBuilder *builder, HloWindowDimension w,
                                     HloInstruction *size)
{
    if (!size)
        return NULL;
    size = build_with_constant(builder, HLO_MULTIPLY, size, w.base_dilation);
    size = build_with_constant(builder, HLO_SUBTRACT, size, w.base_dilation - 1);
    size = build_with_constant(builder, HLO_MAXIMUM, size, 0);
    int64_t extent = (w.size - 1) * w.window_dilation + 1;
    size = build_with_constant(builder, HLO_ADD, size, w.pad_low + w.pad_high - extent + w.stride);
    size = build_with_constant(builder, HLO_MAXIMUM, size, 0);
    return build_with_constant(builder, HLO_DIVIDE, size, w.stride);
}

HloInstruction *bounded_reduce_window(const Padder *padder, HloInstruction *instruction,
                                      Sizes sizes)
{
    HloWindow window = instruction->attributes.window;
    cover_with_initial(padder, instruction, ~(DimSet)0, sizes);
    for (int d = 0; d < window.count; d++)
        sizes[d] = count_windows(padder->builder, window.at[d], sizes[d]);
    return NULL;
}

static void copy_both_sizes(const Padder *padder, const HloInstruction *instruction, Sizes lhs,
                            Sizes rhs)
{
    for (int i = 0; i < 2; i++)
        for (int d = 0; d < instruction->operands[i]->shape.rank; d++)
            (i ? rhs : lhs)[d] = bounded_sizes(padder, instruction->operands[i])[d];
}

static void share_size(HloInstruction **a, HloInstruction **b)
{
    *a = *b = *a ? *a : *b;
}

/* Both sides are covered, because zero times the other's padding could be NaN. */
static void cover_with_zero(const Padder *padder, HloInstruction **operand, Sizes sizes,
                            DimSet dimensions)
{
    HloInstruction *zero = build_zeros(padder->builder, shape_scalar((*operand)->shape.type));
    *operand = bounded_cover(padder, *operand, sizes, dimensions, zero);
}

HloInstruction *bounded_dot(const Padder *padder, HloInstruction *dot, Sizes sizes)
{
    Contraction contraction;
    contraction_describe(dot, &contraction);
    HloInstruction *given[2][MAX_RANK];
    copy_both_sizes(padder, dot, given[ARRAY_LHS], given[ARRAY_RHS]);
    DimSet summed[2] = {0};
    for (int i = 0; i < contraction.count; i++) {
        const ContractionAxis *axis = &contraction.axes[i];
        const int64_t *at = axis->dimensions;
        if (axis->kind == AXIS_BATCH || axis->kind == AXIS_DEPTH)
            share_size(&given[ARRAY_LHS][at[ARRAY_LHS]], &given[ARRAY_RHS][at[ARRAY_RHS]]);
        if (axis->kind == AXIS_DEPTH) {
            for (int side = 0; side < 2; side++)
                summed[side] |= (DimSet)1 << at[side];
        } else {
            ArrayRole side = axis->kind == AXIS_COLUMN ? ARRAY_RHS : ARRAY_LHS;
            sizes[at[ARRAY_RESULT]] = given[side][at[side]];
        }
    }
    for (int side = 0; side < 2; side++)
        cover_with_zero(padder, &dot->operands[side], given[side], summed[side]);
    return NULL;
}

HloInstruction *bounded_convolution(const Padder *padder, HloInstruction *convolution, Sizes sizes)
{
    const HloConvolution *numbers = convolution->attributes.convolution;
    HloInstruction *input[MAX_RANK], *kernel[MAX_RANK];
    copy_both_sizes(padder, convolution, input, kernel);
    if (numbers->feature_groups == 1)
        share_size(&input[numbers->input_feature], &kernel[numbers->kernel_input]);
    if (numbers->batch_groups == 1)
        sizes[numbers->output_batch] = input[numbers->input_batch];
    sizes[numbers->output_feature] = kernel[numbers->kernel_output];
    for (int i = 0; i < numbers->window.count; i++)
        sizes[numbers->output_spatial.at[i]] = count_windows(padder->builder, numbers->window.at[i],
                                                             input[numbers->input_spatial.at[i]]);
    cover_with_zero(padder, &convolution->operands[0], input, ~((DimSet)1 << numbers->input_batch));
    cover_with_zero(padder, &convolution->operands[1], kernel,
                    ~((DimSet)1 << numbers->kernel_output));
    return NULL;
}

/* Takes two more arguments, which say whether each element is a true one, and puts those first. */
static HloComputation *compare_padding_last(const HloComputation *comparator)
{
    HloBuilder builder = hlo_builder(hlo_computation_clone(comparator));
    HloInstruction *lhs = hlo_parameter(&builder, shape_scalar(TYPE_PRED));
    HloInstruction *rhs = hlo_parameter(&builder, shape_scalar(TYPE_PRED));
    HloInstruction *if_true =
        hlo_binary(&builder, HLO_OR, builder.computation->root, hlo_unary(&builder, HLO_NOT, rhs));
    builder.computation->root = hlo_binary(&builder, HLO_AND, lhs, if_true);
    return builder.computation;
}

HloInstruction *bounded_sort(const Padder *padder, HloInstruction *sort, Sizes sizes)
{
    HloBuilder *builder = padder->builder;
    int count = sort->operand_count;
    shared_sizes(padder, sort, count, sizes);
    HloInstruction *is_true = bounded_mask(padder, hlo_dims(sort->operands[0]), sizes,
                                           (DimSet)1 << sort->attributes.dimension);
    if (!is_true)
        return NULL;
    HloInstruction **values = ARENA_ARRAY(builder->arena, HloInstruction *, count + 1);
    memcpy(values, sort->operands, count * sizeof *values);
    values[count] = is_true;
    HloInstruction longer = *sort;
    longer.operand_count++;
    longer.callees[0] = compare_padding_last(sort->callees[0]);
    HloInstruction *sorted = build_like(builder, &longer, values);
    for (int i = 0; i < count; i++)
        values[i] = hlo_tuple_element(builder, sorted, i);
    return build_results(builder, count, values);
}

/* The element that comes last in the total order, or first. */
static HloInstruction *extreme(HloBuilder *builder, ElementType type, bool greatest)
{
    Literal literal = literal_create(builder->arena, shape_scalar(type));
    uint64_t all = ~(uint64_t)0 >> (64 - type_bits(type)), magnitude = all >> 1;
    if (type_is_float(type))
        literal_set_bits(literal, 0, greatest ? magnitude : all);
    else if (type_kind(type) == KIND_SIGNED)
        literal_set_bits(literal, 0, greatest ? magnitude : all ^ magnitude);
    else
        literal_set_bits(literal, 0, greatest ? all : 0);
    return hlo_constant(builder, literal);
}

/* Ties go to the lowest index, so padding loses even to a true element with the extreme value. */
HloInstruction *bounded_top_k(const Padder *padder, HloInstruction *top_k, Sizes sizes)
{
    HloInstruction *operand = top_k->operands[0];
    int last = operand->shape.rank - 1;
    shared_sizes(padder, top_k, 1, sizes);
    top_k->operands[0] = bounded_cover(
        padder, operand, sizes, (DimSet)1 << last,
        extreme(padder->builder, operand->shape.type, !top_k->attributes.top_k.largest));
    if (sizes[last] && dim_set_has(top_k->shape.elements[0].bounded, last))
        sizes[last] = build_with_constant(padder->builder, HLO_MINIMUM, sizes[last],
                                          top_k->attributes.top_k.k);
    else
        sizes[last] = NULL;
    return NULL;
}
