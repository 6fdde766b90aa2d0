/* Splits a reduce-window with many taps into several with few.
 *
 * A box is folded one dimension at a time. Along a dimension, a long window is a window of short
 * windows, which takes time in proportion to the logarithm of its length. Where an element may be
 * counted twice, as in a maximum, the time does not depend on the length at all. No step subtracts,
 * so sums keep their accuracy, and an infinity stays in the windows that hold it. */
#include "base/integer.h"
#include "hlo/analysis/match.h"
#include "hlo/build/phrases.h"
#include "passes/expand/expand.h"

/* What storing an array and reading it again costs, in taps. A tap of a float's maximum takes
 * several instructions, to get NaN and zeros right. These and the limits below are estimates. To
 * fit them, time windows of growing size on an array that stays in cache, whole and split. */
enum { TAPS_PER_PASS = 8, EXTREME_TAPS_PER_PASS = 3 };
enum {
    RADIX = 8,               /* the most taps in one level of a long window */
    BLOCK = 16,              /* which fills a vector */
    SHORTEST_IN_BLOCKS = 65, /* a shorter window takes two levels */
    MOST_PADDING = 8,        /* as a multiple of the input and the result */
};
static const int64_t largest_split = (int64_t)1 << 40; /* so that its padding fits in a shape */

typedef struct {
    HloBuilder *builder;
    const HloInstruction *original;
    HloOp op;
    bool is_idempotent;
    int taps_per_pass;
    HloComputation *reducer;
    HloInstruction *identity;
    int dimension; /* the one being folded */
} WindowSplitter;

static HloWindowDimension plain_window(int64_t size, int64_t stride, int64_t dilation)
{
    return (HloWindowDimension){size, stride, .base_dilation = 1, .window_dilation = dilation};
}

/* Whether two levels, each of the square root's taps, would be cheaper. */
static bool is_long(const WindowSplitter *splitter, int64_t taps)
{
    return taps > 2 * splitter->taps_per_pass + 2;
}

/* Whether the windows overlap enough for sharing their parts to pay. */
static bool has_levels(const WindowSplitter *splitter, int dimension)
{
    HloWindowDimension window = splitter->original->attributes.window.at[dimension];
    int64_t ends = splitter->original->operands[0]->shape.dims[dimension] +
                   splitter->original->shape.dims[dimension];
    if (!is_long(splitter, window.size) || window.size <= window.stride ||
        window.size / MOST_PADDING > ends / window.window_dilation ||
        window.base_dilation > MOST_PADDING ||
        max_int(window.pad_low, window.pad_high) / MOST_PADDING > ends)
        return false;
    return window.window_dilation == 1 || is_long(splitter, window.size / window.stride);
}

static bool is_trivial(HloWindowDimension window)
{
    return window.size == 1 && window.stride == 1 && window.base_dilation == 1 &&
           window.pad_low == 0 && window.pad_high == 0;
}

/* Whether the arrays between the steps are sure to be of a size with the input and the result. */
static bool has_room(const HloInstruction *original)
{
    Shape input = original->operands[0]->shape, result = original->shape;
    int64_t largest = 1, ends = shape_element_count(input) + shape_element_count(result);
    for (int d = 0; d < input.rank; d++)
        largest = capped_product(largest, max_int(input.dims[d], result.dims[d]));
    return largest <= MOST_PADDING * ends && largest <= largest_split;
}

static bool is_worth_splitting(const WindowSplitter *splitter)
{
    const HloInstruction *original = splitter->original;
    if (!has_room(original))
        return false;
    double count = (double)shape_element_count(original->operands[0]->shape);
    double taps = 1, apart = 0;
    for (int d = 0; d < original->shape.rank; d++) {
        HloWindowDimension window = original->attributes.window.at[d];
        if (has_levels(splitter, d))
            return true;
        if (is_trivial(window))
            continue;
        count *= (double)original->shape.dims[d] / (double)original->operands[0]->shape.dims[d];
        apart += count * (double)(window.size + splitter->taps_per_pass);
        taps *= (double)window.size;
    }
    return apart > 0 && apart + count < count * (taps + splitter->taps_per_pass);
}

/* One dimension */

static HloInstruction *fold(const WindowSplitter *splitter, HloInstruction *array,
                            HloWindowDimension along)
{
    int rank = array->shape.rank;
    HloWindowDimension *window = ARENA_ARRAY(splitter->builder->arena, HloWindowDimension, rank);
    for (int d = 0; d < rank; d++)
        window[d] = d == splitter->dimension ? along : plain_window(1, 1, 1);
    HloInstruction model = *splitter->original;
    model.attributes.window = (HloWindow){rank, window};
    model.callees = (HloComputation *[]){splitter->reducer};
    return build_like(splitter->builder, &model, (HloInstruction *[]){array, splitter->identity});
}

static int64_t length_of(const WindowSplitter *splitter, const HloInstruction *array)
{
    return array->shape.dims[splitter->dimension];
}

static HloInstruction *take(const WindowSplitter *splitter, HloInstruction *array, int64_t start,
                            int64_t count, int64_t stride)
{
    HloSliceDimension slice[MAX_RANK];
    build_whole_slice(array->shape, slice);
    slice[splitter->dimension] =
        (HloSliceDimension){start, start + (count - 1) * stride + 1, stride};
    return hlo_slice(splitter->builder, array, slice);
}

/* Folds into `total` as many elements of `array`, from `start` on. */
static HloInstruction *take_in(const WindowSplitter *splitter, HloInstruction *total,
                               HloInstruction *array, int64_t start)
{
    return hlo_binary(splitter->builder, splitter->op, total,
                      take(splitter, array, start, length_of(splitter, total), 1));
}

/* Repeats each element BLOCK times. */
static HloInstruction *stretch(const WindowSplitter *splitter, HloInstruction *array)
{
    int64_t dims[MAX_RANK];
    int rank = array->shape.rank, dimension = splitter->dimension;
    for (int d = 0; d < rank; d++)
        dims[d + (d > dimension)] = array->shape.dims[d];
    dims[dimension + 1] = BLOCK;
    Shape stretched = shape_with_size(splitter->builder->arena, array->shape, dimension,
                                      length_of(splitter, array) * BLOCK);
    array = build_repeat(splitter->builder, array, (IntList){rank + 1, dims}, dimension + 1);
    return hlo_reshape(splitter->builder, array, (IntList){rank, stretched.dims});
}

static HloInstruction *slide(const WindowSplitter *splitter, HloInstruction *array, int64_t size,
                             int64_t dilation);

/* The middle of a window is whole blocks of a fixed grid, and the same ones for a block's worth of
 * neighbouring windows. So that is a like problem, a block's length times smaller. One short window
 * covers what is left before the middle, and two cover what is left after it. */
static HloInstruction *slide_in_blocks(const WindowSplitter *splitter, HloInstruction *array,
                                       int64_t size)
{
    int64_t length = length_of(splitter, array);
    HloInstruction *shorts = slide(splitter, array, BLOCK, 1);
    HloInstruction *blocks = take(splitter, shorts, BLOCK, length / BLOCK - 1, BLOCK);
    HloInstruction *middles = stretch(splitter, slide(splitter, blocks, size / BLOCK - 1, 1));
    HloInstruction *total =
        take_in(splitter, take(splitter, shorts, 0, length - size + 1, 1), middles, 0);
    total = take_in(splitter, total, shorts, size - BLOCK - BLOCK);
    return take_in(splitter, total, shorts, size - BLOCK);
}

/* The first level's taps: about the square root of `size`, and a divisor if one is near. */
static int64_t choose_radix(int64_t size)
{
    int64_t radix = 2;
    while (radix < RADIX && radix * radix < size)
        radix++;
    for (int64_t near = radix + 1; near >= radix - 2 && near > 2; near--)
        if (size % near == 0 && near <= RADIX && (near <= radix || size % radix != 0))
            return near;
    return radix;
}

/* The fold of every window that fits in the array. */
static HloInstruction *slide(const WindowSplitter *splitter, HloInstruction *array, int64_t size,
                             int64_t dilation)
{
    if (!is_long(splitter, size))
        return fold(splitter, array, plain_window(size, 1, dilation));
    if (splitter->is_idempotent && dilation == 1 && size >= SHORTEST_IN_BLOCKS &&
        array->shape.rank < MAX_RANK)
        return slide_in_blocks(splitter, array, size);

    int64_t radix = choose_radix(size), rest = size % radix;
    int64_t count = length_of(splitter, array) - (size - 1) * dilation;
    HloInstruction *shorts = fold(splitter, array, plain_window(radix, 1, dilation));
    HloInstruction *total =
        slide(splitter, take(splitter, shorts, 0, length_of(splitter, shorts) - rest * dilation, 1),
              size / radix, radix * dilation);
    if (rest == 0)
        return total;
    if (splitter->is_idempotent)
        return take_in(splitter, total, shorts, (size - radix) * dilation);
    HloInstruction *last =
        take(splitter, array, (size - rest) * dilation, count + (rest - 1) * dilation, 1);
    return take_in(splitter, total, fold(splitter, last, plain_window(rest, 1, dilation)), 0);
}

/* A strided window is a number of whole strides, each of which is folded once, and a rest. */
static HloInstruction *slide_by_strides(const WindowSplitter *splitter, HloInstruction *array,
                                        int64_t size, int64_t stride)
{
    int64_t rest = size % stride, reach = (length_of(splitter, array) - size) / stride * stride;
    HloInstruction *strides = fold(splitter, take(splitter, array, 0, reach + size - rest, 1),
                                   plain_window(stride, stride, 1));
    HloInstruction *total = slide(splitter, strides, size / stride, 1);
    if (rest == 0)
        return total;
    HloInstruction *last = take(splitter, array, size - rest, reach + rest, 1);
    return take_in(splitter, total, fold(splitter, last, plain_window(rest, stride, 1)), 0);
}

static HloInstruction *fold_in_levels(const WindowSplitter *splitter, HloInstruction *array,
                                      HloWindowDimension window)
{
    HloPadDimension padding[MAX_RANK] = {0};
    padding[splitter->dimension] =
        (HloPadDimension){window.pad_low, window.pad_high, window.base_dilation - 1};
    array = hlo_pad(splitter->builder, array, splitter->identity, padding);
    if (window.stride > 1 && window.window_dilation == 1)
        return slide_by_strides(splitter, array, window.size, window.stride);
    array = slide(splitter, array, window.size, window.window_dilation);
    return take(splitter, array, 0, divide_up(length_of(splitter, array), window.stride),
                window.stride);
}

/* The rule */

/* The steps of a sum or a product start from its identity, and keep more bits than a narrow float
 * has. The initial value comes in once, at the end. */
static HloInstruction *begin_arithmetic(WindowSplitter *splitter, HloInstruction *array)
{
    HloBuilder *builder = splitter->builder;
    ElementType type = array->shape.type, wide = splitter->op == HLO_ADD ? TYPE_F32 : TYPE_F64;
    if (type_is_float(type) && type_bits(type) < type_bits(wide))
        type = wide;
    splitter->reducer = hlo_reducer(builder, splitter->op, type);
    splitter->identity = build_scalar(builder, type, splitter->op == HLO_MULTIPLY);
    if (splitter->op == HLO_ADD && type_is_float(type_real_part(type)))
        splitter->identity = hlo_unary(builder, HLO_NEGATE, splitter->identity);
    return hlo_convert(builder, array, type);
}

HloInstruction *expand_reduce_window(HloBuilder *builder, HloInstruction *instruction)
{
    HloOp op = match_reducer_op(instruction->callees[0]);
    bool is_extreme = op == HLO_MAXIMUM || op == HLO_MINIMUM;
    bool is_idempotent = is_extreme || op == HLO_AND || op == HLO_OR;
    if (!is_idempotent && op != HLO_ADD && op != HLO_MULTIPLY && op != HLO_XOR)
        return expand_into_loop(builder, instruction);

    HloInstruction *array = instruction->operands[0], *initial = instruction->operands[1];
    ElementType type = instruction->shape.type;
    WindowSplitter splitter = {
        builder,
        instruction,
        op,
        is_idempotent,
        .taps_per_pass = is_extreme && type_is_float(type) ? EXTREME_TAPS_PER_PASS : TAPS_PER_PASS,
        .reducer = instruction->callees[0],
        .identity = initial};
    if (array->shape.type != type || (op != HLO_ADD && type_is_complex(type)) ||
        !is_worth_splitting(&splitter))
        return NULL;

    if (!is_idempotent)
        array = begin_arithmetic(&splitter, array);
    for (; splitter.dimension < array->shape.rank; splitter.dimension++) {
        HloWindowDimension window = instruction->attributes.window.at[splitter.dimension];
        if (has_levels(&splitter, splitter.dimension))
            array = fold_in_levels(&splitter, array, window);
        else if (!is_trivial(window))
            array = fold(&splitter, array, window);
    }
    if (is_idempotent)
        return array;
    initial =
        build_splat(builder, hlo_convert(builder, initial, array->shape.type), hlo_dims(array));
    return hlo_convert(builder, hlo_binary(builder, op, array, initial), type);
}
