/* The steps that fold or order elements. */
#include <math.h>

#include "support/generator/generator.h"

HloComputation *binary_computation(Generator *g, HloOp op, ElementType type)
{
    Scope scope;
    scope_open(g, &scope, "combine");
    HloInstruction *a = hlo_parameter(g->builder, shape_scalar(type));
    HloInstruction *b = hlo_parameter(g->builder, shape_scalar(type));
    bool swaps = one_in(g, 8);
    return scope_close(g, hlo_binary(g->builder, op, swaps ? b : a, swaps ? a : b));
}

typedef struct {
    HloInstruction *input, *initial;
    HloComputation *reducer;
    Facts facts;
} Fold;

static HloOp choose_fold_op(Generator *g, Value x)
{
    static const HloOp ops[] = {HLO_ADD,      HLO_ADD, HLO_ADD, HLO_MAXIMUM, HLO_MINIMUM,
                                HLO_MULTIPLY, HLO_AND, HLO_OR,  HLO_XOR};
    ElementType type = type_of(x);
    if (type == TYPE_PRED)
        return ops[choose_between(g, 6, 8)];
    if (type_is_integer(type))
        return CHOOSE_FROM(g, ops);
    if (type_is_complex(type))
        return HLO_ADD;
    return ops[type_bits(type) < 16 ? choose_between(g, 3, 4) : choose(g, 6)];
}

static HloInstruction *identity(Generator *g, HloOp op, ElementType type)
{
    Shape scalar = shape_scalar(type);
    if (type_is_float(type) && (op == HLO_MAXIMUM || op == HLO_MINIMUM))
        return hlo_fill_float(g->builder, scalar, op == HLO_MAXIMUM ? -INFINITY : INFINITY);
    return hlo_fill_integer(g->builder, scalar, op == HLO_AND ? -1 : op == HLO_MULTIPLY);
}

/* A fold of up to `length` elements of the exact value `x`, whose order cannot matter. */
static Fold choose_fold(Generator *g, Value x, int64_t length)
{
    ElementType type = type_of(x);
    HloOp op = choose_fold_op(g, x);
    bool is_arithmetic = op == HLO_ADD || op == HLO_MULTIPLY;
    Need need = is_arithmetic ? NEED_WHOLE : NEED_EXACT;
    x = coerce_value(g, x, need);
    Value initial =
        one_in(g, 4) ? obtain_value(g, shape_scalar(type), need) : (Value){identity(g, op, type)};
    if (op == HLO_MULTIPLY && type_is_float(type))
        x.at = hlo_unary(g->builder, HLO_SIGN, x.at);
    /* This type's least value flushes to NaN, unless it meets a greater one first. */
    if (op == HLO_MAXIMUM && type == TYPE_F8E8M0FNU)
        x.at = hlo_binary(g->builder, op, x.at, x.at);
    Facts facts = is_arithmetic ? facts_whole(type, (double)(length + 1) * SMALL_WHOLE)
                                : facts_exact(type, facts_join(x.facts, initial.facts));
    return (Fold){x.at, initial.at, binary_computation(g, op, type), facts};
}

static int64_t reduced_length(Value x, IntList dimensions)
{
    int64_t length = 1;
    for (int i = 0; i < dimensions.count; i++)
        length *= x.at->shape.dims[dimensions.at[i]];
    return length;
}

static Value reduce(Generator *g, Value x, IntList dimensions)
{
    Fold fold = choose_fold(g, x, reduced_length(x, dimensions));
    return (Value){BUILD(g, HLO_REDUCE, OPERANDS(fold.input, fold.initial), CALLEES(fold.reducer),
                         .attributes.dimensions = dimensions),
                   fold.facts};
}

void step_reduce(Generator *g, Value x)
{
    IntList dimensions = choose_subset(g, x.at->shape.rank);
    for (int count = 1 + one_in(g, 6); count > 0; count--) {
        Value reduced = reduce(g, x, dimensions);
        offer(g, reduced.at, reduced.facts);
    }
}

/* Combines each element with a fold of its own row, as softmax and layer norm do. */
void step_normalize(Generator *g, Value x)
{
    int rank = x.at->shape.rank;
    IntList dimensions =
        one_in(g, 3) ? choose_subset(g, rank) : list_append(g, (IntList){0}, rank - 1);
    IntList kept = {0};
    for (int d = 0; d < rank; d++)
        if (int_list_find(dimensions, d) < 0)
            kept = list_append(g, kept, d);

    ElementType type = type_of(x);
    int64_t length = reduced_length(x, dimensions);
    HloOp op = type == TYPE_PRED ? HLO_XOR : HLO_SUBTRACT;
    Value row;
    Facts facts;
    if (type_allows(type, NEED_POSITIVE) && length <= 300 && one_in(g, 2)) {
        x = coerce_value(g, x, NEED_POSITIVE);
        op = HLO_DIVIDE;
        row.at = hlo_reduce(g->builder, HLO_ADD, x.at, identity(g, HLO_ADD, type), dimensions);
        facts = (Facts){DOMAIN_POSITIVE, x.facts.bound * x.facts.bound * (double)length, 16};
    } else {
        row = reduce(g, x, dimensions);
        facts = facts_exact(type, facts_join(x.facts, row.facts));
    }
    HloInstruction *spread = hlo_broadcast(g->builder, row.at, hlo_dims(x.at), kept);
    offer(g, hlo_binary(g->builder, op, x.at, spread), facts);
}

/* The reducer that JAX writes for argmax and argmin. */
static HloComputation *arg_reducer(Generator *g, HloDirection direction, ElementType type,
                                   ElementType index_type)
{
    Scope scope;
    scope_open(g, &scope, "arg");
    HloBuilder *builder = g->builder;
    HloInstruction *a = hlo_parameter(builder, shape_scalar(type));
    HloInstruction *i = hlo_parameter(builder, shape_scalar(index_type));
    HloInstruction *b = hlo_parameter(builder, shape_scalar(type));
    HloInstruction *j = hlo_parameter(builder, shape_scalar(index_type));
    HloInstruction *beats = hlo_compare(builder, direction, a, b);
    HloInstruction *wins =
        hlo_binary(builder, HLO_OR, beats, hlo_compare(builder, COMPARE_NE, a, a));
    HloInstruction *equal = hlo_compare(builder, COMPARE_EQ, a, b);
    HloInstruction *tie =
        hlo_binary(builder, HLO_AND, equal, hlo_compare(builder, COMPARE_LT, i, j));
    HloInstruction *results[2];
    results[0] = hlo_select(builder, wins, a, b);
    results[1] = hlo_select(builder, hlo_binary(builder, HLO_OR, wins, tie), i, j);
    return scope_close(g, hlo_tuple(builder, 2, results));
}

static Value ordered(Generator *g, Value x)
{
    return type_is_complex(type_of(x)) ? convert_value(g, x, type_real_part(type_of(x))) : x;
}

void step_argmax(Generator *g, Value x)
{
    x = ordered(g, x);
    bool smallest = one_in(g, 2);
    ElementType type = type_of(x), index_type = one_in(g, 4) ? TYPE_S64 : TYPE_S32;
    IntList dimensions = list_append(g, (IntList){0}, choose(g, x.at->shape.rank));
    HloInstruction *iota =
        hlo_iota(g->builder, shape_with_type(x.at->shape, index_type), dimensions.at[0]);
    HloInstruction *worst = identity(g, smallest ? HLO_MINIMUM : HLO_MAXIMUM, type);
    HloInstruction *zero = identity(g, HLO_ADD, index_type);
    HloComputation *reducer = arg_reducer(g, smallest ? COMPARE_LT : COMPARE_GT, type, index_type);
    HloInstruction *pair = BUILD(g, HLO_REDUCE, OPERANDS(x.at, iota, worst, zero), CALLEES(reducer),
                                 .attributes.dimensions = dimensions);
    if (one_in(g, 2))
        offer(g, hlo_tuple_element(g->builder, pair, 0),
              (Facts){.loose_nan = true, .loose_zero = true});
    offer(g, hlo_tuple_element(g->builder, pair, 1), (Facts){0});
}

static HloWindowDimension *unit_window(Generator *g, int rank)
{
    HloWindowDimension *window = ARENA_ARRAY(g->arena, HloWindowDimension, rank);
    for (int d = 0; d < rank; d++)
        window[d] = (HloWindowDimension){1, 1, 0, 0, 1, 1};
    return window;
}

/* It fits the array at least once, and has at most `most_taps` elements. */
static HloWindow choose_window(Generator *g, Value x, bool may_dilate, int64_t most_taps)
{
    HloWindowDimension *window = unit_window(g, x.at->shape.rank);
    IntList moving = choose_subset(g, x.at->shape.rank);
    for (int i = 0; i < min_int(moving.count, 2); i++) {
        HloWindowDimension *w = &window[moving.at[i]];
        w->size = choose_between(
            g, 1, most_taps <= 16 ? min_int(most_taps, 4) : most_taps / (1 + choose(g, 8)));
        most_taps /= w->size;
        w->stride = w->size > 4 && !one_in(g, 3) ? 1 : choose_between(g, 1, 3 + w->size / 3);
        if (may_dilate && one_in(g, 5)) {
            w->base_dilation = choose_between(g, 1, 2);
            w->window_dilation = choose_between(g, 1, 3);
        }
        w->pad_low = choose(g, w->size);
        int64_t reach = (w->size - 1) * w->window_dilation + 1;
        w->pad_high =
            max_int(choose(g, w->size), reach - w->pad_low - x.at->shape.dims[moving.at[i]]);
    }
    return (HloWindow){x.at->shape.rank, window};
}

void step_reduce_window(Generator *g, Value x)
{
    enum { MOST_STEPS = 100000, MOST_TAPS = 400 }; /* for the evaluator */
    int64_t most_taps =
        one_in(g, 2) ? 16 : clamp_int(MOST_STEPS / (size_of(x) + MOST_TAPS / 2), 16, MOST_TAPS);
    HloWindow window = choose_window(g, x, true, most_taps);
    Fold fold = choose_fold(g, x, most_taps);
    offer(g,
          BUILD(g, HLO_REDUCE_WINDOW, OPERANDS(fold.input, fold.initial), CALLEES(fold.reducer),
                .attributes.window = window),
          fold.facts);
}

/* As our own op, or as the reduce-window that JAX sends, which the evaluator takes n^2 to run. */
void step_cumulative(Generator *g, Value x)
{
    int64_t dimension = choose(g, x.at->shape.rank), length = x.at->shape.dims[dimension];
    bool reverse = one_in(g, 3);
    Fold fold = choose_fold(g, x, length);
    HloInstruction prototype = {HLO_CUMULATIVE, OPERANDS(fold.input, fold.initial),
                                CALLEES(fold.reducer),
                                .attributes.cumulative = {dimension, reverse}};
    if (size_of(x) * length <= 100000 && one_in(g, 2)) {
        HloWindowDimension *window = unit_window(g, x.at->shape.rank);
        window[dimension].size = length;
        *(reverse ? &window[dimension].pad_high : &window[dimension].pad_low) = length - 1;
        prototype.op = HLO_REDUCE_WINDOW;
        prototype.attributes.window = (HloWindow){x.at->shape.rank, window};
    }
    offer(g, hlo_build(g->builder, prototype), fold.facts);
}

/* Compares by the first `key_count` of the arrays, which is one or two. */
static HloComputation *comparator(Generator *g, HloCompare how, int key_count, int count,
                                  const Value *arrays)
{
    Scope scope;
    scope_open(g, &scope, "precedes");
    HloInstruction *p[6];
    for (int i = 0; i < 2 * count; i++)
        p[i] = hlo_parameter(g->builder, shape_scalar(type_of(arrays[i / 2])));
    HloInstruction *first = BUILD(g, HLO_COMPARE, OPERANDS(p[0], p[1]), .attributes.compare = how);
    if (key_count == 1)
        return scope_close(g, first);
    how.direction = COMPARE_EQ;
    HloInstruction *tie = BUILD(g, HLO_COMPARE, OPERANDS(p[0], p[1]), .attributes.compare = how);
    tie = hlo_binary(g->builder, HLO_AND, tie, hlo_compare(g->builder, COMPARE_LT, p[2], p[3]));
    return scope_close(g, hlo_binary(g->builder, HLO_OR, first, tie));
}

void step_select_and_scatter(Generator *g, Value x)
{
    x = ordered(g, x);
    if (type_bits(type_of(x)) < 16)
        x = convert_value(g, x, TYPE_F32);
    x = coerce_value(g, x, NEED_WHOLE);
    HloWindow window = choose_window(g, x, false, 16);
    IntList dims = {0};
    for (int d = 0; d < window.count; d++) {
        HloWindowDimension w = window.at[d];
        dims = list_append(g, dims,
                           (x.at->shape.dims[d] + w.pad_low + w.pad_high - w.size) / w.stride + 1);
    }
    Value source = obtain_value(g, array_of(type_of(x), dims), NEED_WHOLE);
    HloInstruction *zero = identity(g, HLO_ADD, type_of(x));
    HloCompare how = {one_in(g, 2) ? COMPARE_LE : COMPARE_GE};
    HloComputation *select = comparator(g, how, 1, 1, &x);
    HloComputation *add = binary_computation(g, HLO_ADD, type_of(x));
    offer(g,
          BUILD(g, HLO_SELECT_AND_SCATTER, OPERANDS(x.at, source.at, zero), CALLEES(select, add),
                .attributes.window = window),
          facts_whole(type_of(x), 16 * SMALL_WHOLE));
}

void step_sort(Generator *g, Value x)
{
    x = ordered(g, x);
    ElementType type = type_of(x);
    HloCompare how = {one_in(g, 3) ? COMPARE_GT : COMPARE_LT};
    how.total_order = type_is_float(type) && (one_in(g, 2) || !type_allows(type, NEED_WHOLE));
    int64_t dimension = x.at->shape.rank - 1 - choose(g, x.at->shape.rank);
    int count = (int)choose_between(g, 1, 3), key_count = count > 1 && one_in(g, 3) ? 2 : 1;

    Value arrays[3] = {coerce_value(g, x, how.total_order ? NEED_BITS : NEED_WHOLE)};
    Shape indices = shape_with_type(x.at->shape, TYPE_S32);
    if (count > 1)
        arrays[1] = one_in(g, 2) ? obtain_value(g, indices, NEED_EXACT)
                                 : (Value){hlo_iota(g->builder, indices, dimension)};
    if (count > 2)
        arrays[2] = obtain_value(g, shape_with_type(indices, choose_type(g)), NEED_NOTHING);
    HloInstruction *operands[] = {arrays[0].at, arrays[1].at, arrays[2].at};
    HloComputation *precedes = comparator(g, how, key_count, count, arrays);
    HloInstruction *sorted = BUILD(g, HLO_SORT, .operand_count = count, .operands = operands,
                                   CALLEES(precedes), .attributes.dimension = dimension);
    for (int i = 0; i < count; i++)
        offer(g, count == 1 ? sorted : hlo_tuple_element(g->builder, sorted, i), arrays[i].facts);
}

void step_top_k(Generator *g, Value x)
{
    x = coerce_value(g, ordered(g, x), NEED_BITS);
    int64_t k = choose_size(g, x.at->shape.dims[x.at->shape.rank - 1]);
    bool largest = !one_in(g, 4);
    HloInstruction *pair = BUILD(g, HLO_TOP_K, OPERANDS(x.at), .attributes.top_k = {k, largest});
    offer(g, hlo_tuple_element(g->builder, pair, 1), (Facts){0});
    offer(g, hlo_tuple_element(g->builder, pair, 0), x.facts);
}
