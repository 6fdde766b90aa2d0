/* The step that tests whether a value is one number.
 *
 * It builds some arithmetic that rounds, with shared subexpressions, so no engine need agree with
 * another on the values. But all users of a value must agree with each other. The step offers only
 * answers that follow from that, such as that a row's maximum equals one of its elements. They come
 * from users that magnify a difference in the last bit, and that land in different fusions. */
#include <math.h>

#include "support/generator/generator.h"

/* Values of one shape, all finite and far from the ends of the range. */
typedef struct {
    Generator *g;
    Shape shape;
    HloInstructions values;
} Web;

static HloInstruction *positive_input(Web *web)
{
    Generator *g = web->g;
    IntList dims = {web->shape.rank, web->shape.dims}, kept = {0};
    IntList mapping = one_in(g, 2) ? choose_subset(g, dims.count) : (IntList){0};
    if (one_in(g, 3))
        return fresh_value(g, web->shape, NEED_POSITIVE).at;
    for (int i = 0; i < mapping.count; i++)
        kept = list_append(g, kept, dims.at[mapping.at[i]]);
    Value input = fresh_value(g, array_of(web->shape.type, kept), NEED_POSITIVE);
    return hlo_broadcast(g->builder, input.at, dims, mapping);
}

static HloInstruction *recent_value(Web *web)
{
    int count = web->values.count;
    return web->values.at[count - 1 - (one_in(web->g, 3) ? choose(web->g, count) : 0)];
}

static HloInstruction *any_operand(Web *web)
{
    return one_in(web->g, 4) ? recent_value(web) : positive_input(web);
}

static HloInstruction *reversed(Generator *g, HloInstruction *x, int64_t dimension)
{
    IntList dimensions = list_append(g, (IntList){0}, dimension);
    return BUILD(g, HLO_REVERSE, OPERANDS(x), .attributes.dimensions = dimensions);
}

static HloInstruction *fold_rows(Generator *g, HloOp op, HloInstruction *x, double initial)
{
    return hlo_reduce(g->builder, op, x,
                      hlo_fill_float(g->builder, shape_scalar(x->shape.type), initial),
                      list_append(g, (IntList){0}, x->shape.rank - 1));
}

static HloInstruction *along_rows(Generator *g, HloInstruction *per_row, const HloInstruction *like)
{
    IntList mapping = {0};
    for (int d = 0; d < per_row->shape.rank; d++)
        mapping = list_append(g, mapping, d);
    return hlo_broadcast(g->builder, per_row, hlo_dims(like), mapping);
}

static HloInstruction *next_value(Web *web)
{
    enum { PRODUCT, SUM, DIFFERENCE, NEGATION, HALF, FUNCTION, CHOICE, MOVE, BARRIER, SHORT_SUM };
    static const int kinds[] = {PRODUCT,  PRODUCT, PRODUCT,  PRODUCT, SUM,  SUM,     DIFFERENCE,
                                NEGATION, HALF,    FUNCTION, CHOICE,  MOVE, BARRIER, SHORT_SUM};
    static const HloOp functions[] = {HLO_TANH, HLO_SINE, HLO_ASINH, HLO_CBRT, HLO_ERF};
    Generator *g = web->g;
    HloBuilder *builder = g->builder;
    HloInstruction *x = recent_value(web), *y = any_operand(web);
    if (one_in(g, 3))
        return hlo_binary(builder, one_in(g, 2) ? HLO_ADD : HLO_SUBTRACT, y,
                          hlo_binary(builder, HLO_MULTIPLY, x, positive_input(web)));
    switch (CHOOSE_FROM(g, kinds)) {
    case PRODUCT: return hlo_binary(builder, HLO_MULTIPLY, x, positive_input(web));
    case SUM: return hlo_binary(builder, HLO_ADD, x, y);
    case DIFFERENCE: return hlo_binary(builder, HLO_SUBTRACT, y, x);
    case NEGATION: return hlo_unary(builder, HLO_NEGATE, x);
    case HALF: return hlo_binary(builder, HLO_DIVIDE, x, hlo_fill_float(builder, x->shape, 2));
    case FUNCTION: return hlo_unary(builder, CHOOSE_FROM(g, functions), x);
    case CHOICE: return hlo_select(builder, hlo_compare(builder, COMPARE_LT, x, y), y, x);
    case MOVE: return reversed(g, x, choose(g, x->shape.rank));
    case BARRIER: return BUILD(g, HLO_OPT_BARRIER, OPERANDS(x));
    default: break;
    }
    HloInstruction *parts[2] = {x, y};
    IntList column = list_append(g, hlo_dims(x), 1);
    for (int i = 0; i < 2; i++)
        parts[i] = hlo_reshape(builder, parts[i], column);
    HloInstruction *pair = hlo_concatenate(builder, 2, parts, x->shape.rank);
    HloInstruction *weights = hlo_fill_float(builder, pair->shape, 0.3);
    return fold_rows(g, HLO_ADD, hlo_binary(builder, HLO_MULTIPLY, pair, weights), 0);
}

/* The questions. Each has the same answer wherever a value is one number. */

static HloInstruction *equals(Generator *g, HloInstruction *x, double number)
{
    return hlo_compare(g->builder, COMPARE_EQ, x, hlo_fill_float(g->builder, x->shape, number));
}

static HloInstruction *row_maximum(Generator *g, HloInstruction *x)
{
    return along_rows(g, fold_rows(g, HLO_MAXIMUM, x, -INFINITY), x);
}

/* As in a softmax. */
static HloInstruction *shifts_to_zero(Generator *g, HloInstruction *x)
{
    HloInstruction *shifted = hlo_binary(g->builder, HLO_SUBTRACT, x, row_maximum(g, x));
    return equals(g, fold_rows(g, HLO_MAXIMUM, shifted, -INFINITY), 0);
}

static HloInstruction *has_real_roots(Generator *g, HloInstruction *x)
{
    HloInstruction *gap = hlo_binary(g->builder, HLO_SUBTRACT, row_maximum(g, x), x);
    return hlo_unary(g->builder, HLO_IS_FINITE, hlo_unary(g->builder, HLO_SQRT, gap));
}

/* JAX shares the gradient of a maximum among the elements that equal it. */
static HloInstruction *has_a_gradient(Generator *g, HloInstruction *x)
{
    HloInstruction *is_best = hlo_compare(g->builder, COMPARE_EQ, x, row_maximum(g, x));
    HloInstruction *best = hlo_convert(g->builder, is_best, x->shape.type);
    HloInstruction *count = along_rows(g, fold_rows(g, HLO_ADD, best, 0), x);
    return hlo_unary(g->builder, HLO_IS_FINITE, hlo_binary(g->builder, HLO_DIVIDE, best, count));
}

static HloInstruction *meets_its_top(Generator *g, HloInstruction *x)
{
    HloInstruction *top = BUILD(g, HLO_TOP_K, OPERANDS(x), .attributes.top_k = {1, true});
    top = hlo_reshape(g->builder, hlo_tuple_element(g->builder, top, 0),
                      (IntList){x->shape.rank - 1, x->shape.dims});
    HloInstruction *gap = hlo_binary(g->builder, HLO_SUBTRACT, along_rows(g, top, x), x);
    return equals(g, fold_rows(g, HLO_MINIMUM, gap, INFINITY), 0);
}

/* The two reversals cannot cancel, and what lies between them is computed at another index. */
static HloInstruction *survives_a_detour(Generator *g, HloInstruction *x)
{
    int64_t dimension = choose(g, x->shape.rank);
    HloInstruction *away = hlo_unary(g->builder, HLO_NEGATE, reversed(g, x, dimension));
    return equals(g, hlo_binary(g->builder, HLO_ADD, x, reversed(g, away, dimension)), 0);
}

/* A sum may take a product unrounded, but only one that has no other user. */
static HloInstruction *cancels_in_a_sum(Generator *g, HloInstruction *x)
{
    HloInstruction *parts[2] = {x, hlo_unary(g->builder, HLO_NEGATE, x)};
    for (int i = 0; i < 2; i++)
        parts[i] = hlo_reshape(g->builder, parts[i], list_append(g, hlo_dims(x), 1));
    HloInstruction *pair = hlo_concatenate(g->builder, 2, parts, x->shape.rank);
    return equals(g, fold_rows(g, HLO_ADD, pair, 0), 0);
}

void step_agreement(Generator *g, Value x)
{
    static HloInstruction *(*const questions[])(Generator *, HloInstruction *) = {
        shifts_to_zero, has_real_roots,    has_a_gradient,
        meets_its_top,  survives_a_detour, cancels_in_a_sum,
    };
    if (!type_allows(type_of(x), NEED_POSITIVE))
        x = fresh_value(g, shape_with_type(x.at->shape, TYPE_F32), NEED_POSITIVE);
    Web web = {g, x.at->shape};
    HloInstruction *third = hlo_fill_float(g->builder, web.shape, 1.0 / 3);
    VECTOR_PUSH(g->arena, &web.values,
                one_in(g, 2) ? x.at : hlo_binary(g->builder, HLO_MULTIPLY, x.at, third));
    for (int64_t count = choose_between(g, 1, 6); count > 0; count--) {
        HloInstruction *value = next_value(&web);
        VECTOR_PUSH(g->arena, &web.values, value);
    }
    for (int64_t count = choose_between(g, 1, 4); count > 0; count--) {
        HloInstruction *value = recent_value(&web);
        offer(g, CHOOSE_FROM(g, questions)(g, value), (Facts){0});
    }
}
