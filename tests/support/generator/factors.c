/* The operands of large products, made as models make them: stored in some other form, and
 * unpacked on the way. A float is a whole number within a bound, or else NaN or infinite, so a sum
 * is the same in any order. */
#include <math.h>

#include "hlo/build/phrases.h"
#include "support/generator/generator.h"

enum { LONGEST_RECIPE = 3, LARGEST_NIBBLE = 15, STACKED = 3 };

typedef HloInstruction *Producer(Generator *g, Shape shape, FactorRules rules);

static bool has_arithmetic(ElementType type)
{
    return type_bits(type) >= (type_is_integer(type) ? 8 : 16);
}

static Shape with_dims(Shape shape, IntList dims)
{
    return array_of(shape.type, dims);
}

static IntList dims_of(Shape shape)
{
    return (IntList){shape.rank, shape.dims};
}

static HloInstruction *stored(Generator *g, Shape shape, FactorRules rules)
{
    if (rules.has_specials && type_is_float(shape.type) && type_bits(shape.type) >= 16)
        return fresh_numbers(g, shape, VALUES_WHOLE, (int)choose_between(g, 1, 3));
    if (type_is_integer(shape.type) && !rules.wraps)
        return fresh_numbers(g, shape, VALUES_WHOLE, 0);
    return (one_in(g, 4) ? obtain_value : fresh_value)(g, shape, NEED_WHOLE).at;
}

/* Such weights are packed at compile time. */
static HloInstruction *constant(Generator *g, Shape shape, FactorRules rules)
{
    enum { LONGEST_TEXT = 10000 }; /* in elements */
    if (shape_element_count(shape) > LONGEST_TEXT)
        return NULL;
    Random random = {choose(g, 1000)};
    Values values = rules.wraps && one_in(g, 2) ? VALUES_EDGES : VALUES_WHOLE;
    return hlo_constant(g->builder, random_literal(g->arena, &random, shape, values));
}

static HloInstruction *converted(Generator *g, Shape shape, FactorRules rules)
{
    static const ElementType integers[] = {TYPE_S8, TYPE_S8, TYPE_U8, TYPE_S4, TYPE_S16, TYPE_S32};
    static const ElementType floats[] = {TYPE_BF16, TYPE_BF16,     TYPE_F16,
                                         TYPE_F32,  TYPE_F8E4M3FN, TYPE_F64};
    if (!has_arithmetic(shape.type) || type_is_complex(shape.type) ||
        (type_is_integer(shape.type) && !rules.wraps))
        return NULL;
    bool from_float = type_is_float(shape.type) && one_in(g, 2);
    ElementType type = from_float ? CHOOSE_FROM(g, floats) : CHOOSE_FROM(g, integers);
    return hlo_convert(g->builder, make_factor(g, shape_with_type(shape, type), rules), shape.type);
}

/* One number for each index of some dimensions, or for each group along the last. */
static HloInstruction *coefficients(Generator *g, Shape shape)
{
    IntList dims = dims_of(shape), mapping = {0}, kept = {0};
    int64_t last = dims.at[dims.count - 1], group = one_in(g, 2) ? choose_size(g, last / 2) : 1;
    while (last % group != 0)
        group--;
    if (group > 1)
        dims =
            list_append(g, list_append(g, (IntList){dims.count - 1, dims.at}, last / group), group);
    for (int d = 0; d < dims.count - (group > 1); d++) {
        if (group > 1 || one_in(g, 2)) {
            mapping = list_append(g, mapping, d);
            kept = list_append(g, kept, dims.at[d]);
        }
    }
    HloInstruction *few = fresh_numbers(g, with_dims(shape, kept), VALUES_WHOLE, 0);
    return hlo_reshape(g->builder, hlo_broadcast(g->builder, few, dims, mapping), dims_of(shape));
}

/* By a scale or a zero point. */
static HloInstruction *dequantized(Generator *g, Shape shape, FactorRules rules)
{
    if (!has_arithmetic(shape.type) || (type_is_integer(shape.type) && !rules.wraps) ||
        rules.bound < 2 * SMALL_WHOLE * SMALL_WHOLE)
        return NULL;
    HloOp op = one_in(g, 3) ? HLO_SUBTRACT : HLO_MULTIPLY;
    rules.bound /= op == HLO_SUBTRACT ? 2 : SMALL_WHOLE * (1 + type_is_complex(shape.type));
    HloInstruction *x = make_factor(g, shape, rules);
    return hlo_binary(g->builder, op, x, coefficients(g, shape));
}

/* The halves of each byte are neighbours, or lie half a row apart. */
static HloInstruction *nibbles(Generator *g, Shape shape, FactorRules rules)
{
    HloBuilder *builder = g->builder;
    int last = shape.rank - 1;
    if (shape.dims[last] % 2 != 0 || rules.bound < LARGEST_NIBBLE || !has_arithmetic(shape.type) ||
        (type_is_integer(shape.type) && !rules.wraps))
        return NULL;
    Shape packed = shape_with_size(g->arena, shape, last, shape.dims[last] / 2);
    HloInstruction *bytes = fresh_numbers(g, shape_with_type(packed, TYPE_U8), VALUES_EDGES, 0);
    HloInstruction *halves[] = {build_with_constant(builder, HLO_AND, bytes, LARGEST_NIBBLE),
                                build_with_constant(builder, HLO_SHIFT_RIGHT_LOGICAL, bytes, 4)};
    HloInstruction *all = one_in(g, 2) ? build_stack(builder, 2, halves, last + 1)
                                       : hlo_concatenate(builder, 2, halves, last);
    all = hlo_convert(builder, hlo_reshape(builder, all, dims_of(shape)), TYPE_S8);
    return hlo_convert(builder, build_with_constant(builder, HLO_SUBTRACT, all, 8), shape.type);
}

static HloInstruction *transposed(Generator *g, Shape shape, FactorRules rules)
{
    IntList order = choose_permutation(g, shape.rank);
    Shape source = with_dims(shape, list_laid_out(g, dims_of(shape), order));
    return hlo_transpose(g->builder, make_factor(g, source, rules), order);
}

static HloInstruction *reshaped(Generator *g, Shape shape, FactorRules rules)
{
    IntList dims = list_laid_out(g, dims_of(shape), choose_permutation(g, shape.rank));
    return hlo_reshape(g->builder, make_factor(g, with_dims(shape, dims), rules), dims_of(shape));
}

/* With a stride, and perhaps backwards. */
static HloInstruction *sliced(Generator *g, Shape shape, FactorRules rules)
{
    int d = (int)choose(g, shape.rank);
    int64_t start = choose(g, 3), stride = 1 + one_in(g, 3), limit = start + shape.dims[d] * stride;
    Shape source = shape_with_size(g->arena, shape, d, limit + choose(g, 2));
    HloSliceDimension slice[MAX_RANK];
    build_whole_slice(source, slice);
    slice[d] = (HloSliceDimension){start, limit, stride};
    HloInstruction *x = hlo_slice(g->builder, make_factor(g, source, rules), slice);
    return one_in(g, 4) ? build_reverse(g->builder, x, choose_subset(g, shape.rank)) : x;
}

/* One layer of a stack, or a box that starts anywhere. */
static HloInstruction *sliced_at_run_time(Generator *g, Shape shape, FactorRules rules)
{
    IntList sizes = dims_of(shape);
    int d = (int)choose(g, shape.rank);
    if (one_in(g, 2))
        sizes = list_insert(g, sizes, d, 1);
    Shape source = shape_with_size(g->arena, with_dims(shape, sizes), d, sizes.at[d] + STACKED - 1);
    Shape index = shape_scalar(choose_index_type(g));
    HloInstruction *starts[MAX_RANK];
    for (int i = 0; i < sizes.count; i++)
        starts[i] =
            i == d ? obtain_indices(g, index, STACKED - 1) : hlo_fill_integer(g->builder, index, 0);
    HloInstruction *x = hlo_dynamic_slice(g->builder, make_factor(g, source, rules), starts, sizes);
    return hlo_reshape(g->builder, x, dims_of(shape));
}

static HloInstruction *gathered(Generator *g, Shape shape, FactorRules rules)
{
    int d = (int)choose(g, shape.rank);
    int64_t entries = choose_size(g, shape.dims[d] + 1);
    HloIndexing *numbers = ARENA_NEW(g->arena, HloIndexing);
    numbers->index_map = numbers->collapsed_dims = list_append(g, (IntList){0}, d);
    numbers->slice_sizes = dims_of(shape_with_size(g->arena, shape, d, 1));
    numbers->index_vector_dim = 1;
    for (int i = 0; i < shape.rank; i++)
        if (i != d)
            numbers->window_dims = list_append(g, numbers->window_dims, i);
    HloInstruction *table = make_factor(g, shape_with_size(g->arena, shape, d, entries), rules);
    Shape indices = array_of(choose_index_type(g), (IntList){1, shape.dims + d});
    HloInstruction *chosen = obtain_indices(g, indices, entries - 1);
    return BUILD(g, HLO_GATHER, .shape = shape, OPERANDS(table, chosen),
                 .attributes.indexing = numbers);
}

static HloInstruction *padded(Generator *g, Shape shape, FactorRules rules)
{
    int d = (int)choose(g, shape.rank);
    HloPadDimension padding[MAX_RANK] = {{0}};
    padding[d].low = choose(g, (shape.dims[d] + 1) / 2);
    padding[d].high = choose(g, (shape.dims[d] + 1) / 2);
    int64_t size = shape.dims[d] - padding[d].low - padding[d].high;
    HloInstruction *x = make_factor(g, shape_with_size(g->arena, shape, d, size), rules);
    HloInstruction *fill = hlo_fill_integer(g->builder, shape_scalar(shape.type), one_in(g, 4));
    return hlo_pad(g->builder, x, fill, padding);
}

static HloInstruction *masked(Generator *g, Shape shape, FactorRules rules)
{
    HloInstruction *x = make_factor(g, shape, rules);
    return hlo_select(g->builder, make_mask(g, shape), x, build_zeros(g->builder, shape));
}

HloInstruction *make_mask(Generator *g, Shape shape)
{
    HloBuilder *builder = g->builder;
    if (shape.rank < 2 || one_in(g, 3))
        return obtain_value(g, shape_with_type(shape, TYPE_PRED), NEED_EXACT).at;
    Shape indices = shape_with_type(shape, TYPE_S32);
    HloInstruction *rows = hlo_iota(builder, indices, choose(g, shape.rank - 1));
    HloInstruction *columns = hlo_iota(builder, indices, shape.rank - 1);
    if (one_in(g, 3))
        rows = build_with_constant(builder, HLO_ADD, rows, choose_between(g, -20, 20));
    HloInstruction *mask =
        hlo_compare(builder, one_in(g, 3) ? (HloDirection)choose(g, 6) : COMPARE_GE, rows, columns);
    if (!one_in(g, 4))
        return mask;
    columns = build_with_constant(builder, HLO_ADD, columns, choose_size(g, 100));
    return hlo_binary(builder, HLO_AND, mask, hlo_compare(builder, COMPARE_LT, rows, columns));
}

HloInstruction *make_factor(Generator *g, Shape shape, FactorRules rules)
{
    static Producer *const producers[] = {converted,   converted, converted,          dequantized,
                                          dequantized, nibbles,   transposed,         transposed,
                                          reshaped,    sliced,    sliced_at_run_time, gathered,
                                          padded,      masked,    constant,           constant};
    HloInstruction *x = NULL;
    if (rules.steps++ < LONGEST_RECIPE && one_in(g, 2))
        x = CHOOSE_FROM(g, producers)(g, shape, rules);
    return x ? x : stored(g, shape, rules);
}

FactorRules factor_rules(Generator *g, ElementType result, int64_t depth)
{
    enum { LARGEST_BOUND = 64, EXACT_BITS = 23 };
    double bound = floor(sqrt(ldexp(1, EXACT_BITS) / (double)depth));
    return (FactorRules){.bound = fmax(fmin(bound, LARGEST_BOUND), SMALL_WHOLE),
                         .wraps = type_is_integer(result),
                         .has_specials = type_is_float(result) && one_in(g, 5)};
}
