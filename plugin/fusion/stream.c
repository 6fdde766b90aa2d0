#include "fusion/stream.h"

#include "base/integer.h"
#include "emit/view.h"
#include "hlo/analysis/contraction.h"
#include "hlo/analysis/match.h"

/* Estimates. To fit them, time 1 to 8 rows against each layout of weights, both ways. */
enum {
    SHORT_DEPTH = 64,
    LARGEST_CACHED = 256 << 10, /* bytes */
    FEWEST_WEIGHTS = 16 << 10,  /* fewer stay in the nearest cache when they are written out */
    LONGEST_RECIPE = 16,        /* ops, from the stored weights to the dot */
};

/* Whether storing the array would write more than it reads, and serve nothing but the dot. A value
 * that is shared is taken to be stored. */
static bool is_unpacked(const HloInstruction *array, const int *uses, int patience)
{
    HloOp op = array->op;
    if (patience == 0 || uses[array->id] > 1 || op == HLO_BROADCAST)
        return false;
    if (op == HLO_GATHER || (op == HLO_CONVERT && type_size(array->operands[0]->shape.type) <
                                                      type_size(array->shape.type)))
        return true;
    if (!view_is(array) && op != HLO_CONCATENATE && op != HLO_DYNAMIC_SLICE &&
        (!match_elementwise(array) || hlo_op_is(op, COSTLY)))
        return false;
    for (int k = 0; k < array->operand_count; k++)
        if (is_unpacked(array->operands[k], uses, patience - 1))
            return true;
    return false;
}

/* The dimension along which the stored weights are consecutive. */
static int minor_dimension(const HloInstruction *array, int patience)
{
    if (patience > 0 && array->op == HLO_TRANSPOSE)
        return int_list_find(array->attributes.dimensions,
                             minor_dimension(array->operands[0], patience - 1));
    for (int k = 0; patience > 0 && match_elementwise(array) && k < array->operand_count; k++)
        if (array->operands[k]->op != HLO_BROADCAST)
            return minor_dimension(array->operands[k], patience - 1);
    int minor = array->shape.rank - 1;
    while (minor > 0 && array->shape.dims[minor] == 1)
        minor--;
    return minor;
}

static bool has_contiguous_depth(const HloInstruction *dot, ArrayRole side)
{
    const HloDot *numbers = dot->attributes.dot;
    IntList depth = side == ARRAY_LHS ? numbers->lhs_contracting : numbers->rhs_contracting;
    return int_list_find(depth, minor_dimension(dot->operands[side], LONGEST_RECIPE)) >= 0;
}

/* Whether a routine, which could read the weights as they are, would be slower. It has to gather
 * columns, to sum across its lanes at the end of each row, and reads rows that are neighbours. But
 * beyond two rows it does better with weights that stay in cache, and with a result whose long side
 * comes first. */
static bool outruns_a_routine(const HloInstruction *dot, ArrayRole side, int64_t few, int64_t depth)
{
    Shape weights = dot->operands[side]->shape;
    if (!type_is_float(weights.type) ||
        (few > 2 && (side == ARRAY_LHS || shape_byte_size(weights) <= LARGEST_CACHED)))
        return false;
    return !has_contiguous_depth(dot, side) ||
           (few == 1 && shape_byte_size(weights) > LARGEST_CACHED) ||
           (depth <= SHORT_DEPTH && weights.type == contraction_sum_type(dot));
}

Streaming streaming_of(const HloInstruction *dot, const int *uses, const FusionTarget *target)
{
    Contraction contraction;
    contraction_describe(dot, &contraction);
    int64_t rows = contraction_size(&contraction, AXIS_ROW);
    int64_t columns = contraction_size(&contraction, AXIS_COLUMN);
    ArrayRole side = rows <= columns ? ARRAY_RHS : ARRAY_LHS;
    const HloInstruction *weights = dot->operands[side];
    int64_t few = min_int(rows, columns), depth = contraction_size(&contraction, AXIS_DEPTH);
    if (few > target->most_streamed_rows || contraction.count >= MAX_RANK ||
        depth * max_int(rows, columns) < FEWEST_WEIGHTS || type_is_complex(dot->shape.type))
        return (Streaming){0};

    ElementType sum = contraction_sum_type(dot);
    bool must_convert = type_is_float(sum) && type_bits(weights->shape.type) <= 8;
    bool is_streamed =
        must_convert || is_unpacked(weights, uses, LONGEST_RECIPE) ||
        (2 * few <= target->most_streamed_rows && outruns_a_routine(dot, side, few, depth));
    return (Streaming){is_streamed, is_streamed && has_contiguous_depth(dot, side)};
}
