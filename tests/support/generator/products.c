/* The steps for products that are large enough to be the heroes of fusions, with what models put
 * around them. */
#include <math.h>

#include "hlo/build/phrases.h"
#include "support/generator/generator.h"

/* A dot with fewer multiplications, or with less depth, becomes a reduction. */
enum { FEWEST_MULTIPLICATIONS = 4097, SHALLOWEST = 5, DEEPEST = 70000 };
/* A smaller array of scores is not cut into strips. */
enum { SMALLEST_WEB = 1 << 20 };

typedef struct {
    ElementType lhs, rhs, result;
} ProductTypes;

static ProductTypes choose_product_types(Generator *g)
{
    static const ProductTypes usual[] = {
        {TYPE_F32, TYPE_F32, TYPE_F32},    {TYPE_F32, TYPE_F32, TYPE_F32},
        {TYPE_BF16, TYPE_BF16, TYPE_BF16}, {TYPE_BF16, TYPE_BF16, TYPE_F32},
        {TYPE_F32, TYPE_BF16, TYPE_F32},   {TYPE_F32, TYPE_F64, TYPE_F64},
        {TYPE_S8, TYPE_S8, TYPE_S32},      {TYPE_U8, TYPE_S8, TYPE_S32},
        {TYPE_U8, TYPE_U8, TYPE_S32},      {TYPE_S16, TYPE_S8, TYPE_S32},
        {TYPE_S8, TYPE_S8, TYPE_F32},      {TYPE_S32, TYPE_U32, TYPE_S64},
    };
    ElementType type = one_in(g, 2) ? g->type : choose_type(g);
    if (one_in(g, 2) || type_bits(type) < 4 || type == TYPE_PRED || !type_allows(type, NEED_WHOLE))
        return CHOOSE_FROM(g, usual);
    return (ProductTypes){type, type, choose_product_type(g, type)};
}

/* Offers the product, whose two factors keep to their rules. */
static void offer_product(Generator *g, HloInstruction *product, FactorRules lhs, FactorRules rhs,
                          int64_t depth)
{
    ElementType type = product->shape.type;
    offer(g, product,
          lhs.has_specials || rhs.has_specials
              ? facts_exact(type, (Facts){.loose_zero = true})
              : facts_whole(type, 2 * lhs.bound * rhs.bound * (double)depth));
}

/* Consumers */

/* Takes the value that was offered last. */
static Value take_latest(Generator *g)
{
    Offer *latest = &g->scope->offers.at[g->scope->offers.count - 1];
    latest->used = true;
    return latest->value;
}

static void offer_sum(Generator *g, Value x, Value y)
{
    Facts both = facts_join(x.facts, y.facts);
    offer(g, hlo_binary(g->builder, HLO_ADD, x.at, y.at),
          both.domain == DOMAIN_WHOLE ? facts_whole(type_of(x), x.facts.bound + y.facts.bound)
                                      : facts_exact(type_of(x), both));
}

static void add_bias(Generator *g, Value x)
{
    Shape shape = x.at->shape;
    int d = one_in(g, 3) ? (int)choose(g, shape.rank) : shape.rank - 1;
    Value bias = fresh_value(g, array_of(shape.type, (IntList){1, shape.dims + d}), NEED_WHOLE);
    bias.at = hlo_broadcast(g->builder, bias.at, hlo_dims(x.at), INT_LIST(d));
    offer_sum(g, x, bias);
}

/* The sum may overwrite the residual, if that is donated or is a temporary. */
static void add_residual(Generator *g, Value x)
{
    offer_sum(g, (one_in(g, 2) ? obtain_value : fresh_value)(g, x.at->shape, NEED_WHOLE), x);
}

static void rectify(Generator *g, Value x)
{
    HloOp op = type_is_complex(type_of(x)) ? HLO_SUBTRACT : HLO_MAXIMUM;
    offer(g, build_with_constant(g->builder, op, x.at, 0), x.facts);
}

static void mask_out(Generator *g, Value x)
{
    Value fill = fresh_value(g, shape_scalar(type_of(x)), need_beside(x));
    HloInstruction *mask = make_mask(g, x.at->shape);
    offer(g, hlo_select(g->builder, mask, x.at, build_splat(g->builder, fill.at, hlo_dims(x.at))),
          facts_join(x.facts, fill.facts));
}

/* Half as many of these fit in a vector as of the sums. */
static void widen(Generator *g, Value x)
{
    static const ElementType types[] = {TYPE_F64, TYPE_S64, TYPE_C128};
    step_arithmetic(g, convert_value(g, x, CHOOSE_FROM(g, types)));
}

static void add_consumers(Generator *g)
{
    static Step *const consumers[] = {add_bias,      add_bias,     add_residual,   add_residual,
                                      rectify,       mask_out,     widen,          step_arithmetic,
                                      step_function, step_convert, step_transpose, step_reshape,
                                      step_compare,  step_select};
    for (int64_t count = choose(g, 4); count > 0; count--) {
        Value x = g->scope->offers.at[g->scope->offers.count - 1].value;
        if (x.facts.error > 0 || x.at->shape.rank == 0 || type_of(x) == TYPE_PRED ||
            !type_allows(type_of(x), NEED_WHOLE))
            return;
        CHOOSE_FROM(g, consumers)(g, take_latest(g));
    }
}

/* Dots */

/* The roles of the dimensions of `shape`, as a dot's lhs. Returns the sizes that the rhs shares. */
static IntList choose_roles(Generator *g, Shape shape, HloDot *dot)
{
    enum { LARGEST_BATCH = 6 };
    int deep = (int)choose(g, shape.rank);
    for (int d = 0; d < shape.rank; d++)
        if (shape.dims[deep] < SHALLOWEST && shape.dims[d] > shape.dims[deep])
            deep = d;
    IntList sizes = {0};
    for (int d = 0; d < shape.rank; d++) {
        if (d != deep && shape.rank > 2 && shape.dims[d] <= LARGEST_BATCH && one_in(g, 3)) {
            dot->lhs_batch = list_append(g, dot->lhs_batch, d);
            sizes = list_append(g, sizes, shape.dims[d]);
        }
    }
    for (int d = 0; d < shape.rank; d++) {
        if (d == deep || (shape.rank > 2 && int_list_find(dot->lhs_batch, d) < 0 && one_in(g, 5))) {
            dot->lhs_contracting = list_append(g, dot->lhs_contracting, d);
            sizes = list_append(g, sizes, shape.dims[d]);
        }
    }
    return sizes;
}

/* Multiplies `x`, from either side, by weights that are wide enough to make a hero. */
static void multiply(Generator *g, HloInstruction *x, FactorRules x_rules, ProductTypes types)
{
    HloDot dot = {0};
    IntList sizes = choose_roles(g, x->shape, &dot);
    int64_t size = shape_element_count(x->shape), shared = list_product(sizes);
    int64_t batch = list_product((IntList){dot.lhs_batch.count, sizes.at}), depth = shared / batch;
    int64_t room = min_int(4 * g->budget / max_int(shared, size / depth), 64 * g->budget / size);
    int64_t columns = choose_size(g, room);
    columns = max_int(columns, divide_up(FEWEST_MULTIPLICATIONS * batch, size));
    int64_t heads = one_in(g, 5) ? choose_between(g, 2, 3) : 1;
    if (heads > 1)
        sizes = list_append(g, sizes, heads);
    sizes = list_append(g, sizes, divide_up(columns, heads));

    IntList order = choose_permutation(g, sizes.count);
    dot.rhs_batch = (IntList){dot.lhs_batch.count, order.at};
    dot.rhs_contracting = (IntList){dot.lhs_contracting.count, order.at + dot.lhs_batch.count};
    FactorRules rules = factor_rules(g, types.result, size);
    HloInstruction *w = make_factor(g, array_of(types.rhs, list_laid_out(g, sizes, order)), rules);
    HloDot exchanged = {dot.rhs_batch, dot.lhs_batch, dot.rhs_contracting, dot.lhs_contracting};
    offer_product(g,
                  one_in(g, 3) ? hlo_dot(g->builder, w, x, exchanged, types.result)
                               : hlo_dot(g->builder, x, w, dot, types.result),
                  x_rules, rules, depth);
    add_consumers(g);
}

static IntList choose_activations(Generator *g)
{
    int64_t room = min_int(2 * g->budget, DEEPEST);
    IntList dims = {0};
    for (int extra = one_in(g, 3) ? 1 + one_in(g, 3) : 0; extra > 0; extra--)
        dims = list_append(g, dims, choose_size(g, 5));
    room /= list_product(dims);
    int64_t depth = max_int(choose_size(g, room / 2), SHALLOWEST + choose(g, 4));
    if (one_in(g, 8)) /* a long sum is cut into blocks, and into slices for threads */
        depth = max_int(depth, room / choose_between(g, 2, 16));
    dims = list_append(g, dims, max_int(choose_size(g, room / depth), 1 + !one_in(g, 4)));
    return list_insert(g, dims, dims.count - (one_in(g, 3) ? (int)choose(g, dims.count + 1) : 0),
                       depth);
}

/* A layer, and perhaps others that read its input or its result. */
void step_layer(Generator *g, Value x)
{
    offer(g, x.at, x.facts);
    ProductTypes types = choose_product_types(g);
    IntList dims = choose_activations(g);
    FactorRules rules = factor_rules(g, types.result, list_product(dims));
    HloInstruction *input = make_factor(g, array_of(types.lhs, dims), rules);
    multiply(g, input, rules, types);
    for (int more = 2; more > 0 && one_in(g, 4); more--) {
        Value y = g->scope->offers.at[g->scope->offers.count - 1].value;
        bool can_follow = y.facts.error == 0 && y.at->shape.rank > 0 && y.at->shape.rank < 6 &&
                          size_of(y) <= DEEPEST && (rules.wraps || type_is_inexact(types.lhs));
        if (can_follow && !one_in(g, 3)) {
            y = convert_value(g, take_latest(g), types.lhs);
            input = coerce_value(g, y, NEED_WHOLE).at;
            rules = (FactorRules){.bound = SMALL_WHOLE, .wraps = rules.wraps};
        }
        multiply(g, input, rules, types);
    }
}

/* Tall and deep enough that the terms and the sums which a mask makes dead are skipped. */
void step_masked_layer(Generator *g, Value x)
{
    enum { FEWEST_ROWS = 40, FEWEST_BYTES = 128 };
    offer(g, x.at, x.facts);
    HloBuilder *builder = g->builder;
    ProductTypes types = choose_product_types(g);
    int64_t rows = FEWEST_ROWS + choose(g, 30), columns = 3 + choose_size(g, 70);
    int64_t depth = max_int(FEWEST_BYTES / type_size(types.lhs), 32) + choose(g, 40);
    IntList batch = one_in(g, 4) ? list_append(g, (IntList){0}, 2) : (IntList){0};
    int at[] = {batch.count + !one_in(g, 3), batch.count + one_in(g, 3)}; /* of the depth */
    Shape left = array_of(types.lhs, list_insert(g, list_append(g, batch, rows), at[0], depth));
    Shape right = array_of(types.rhs, list_insert(g, list_append(g, batch, columns), at[1], depth));

    FactorRules rules = factor_rules(g, types.result, depth);
    HloInstruction *lhs = make_factor(g, left, rules), *rhs = make_factor(g, right, rules);
    lhs = hlo_select(builder, make_mask(g, left), lhs, build_zeros(builder, left));
    if (one_in(g, 3) && type_is_float(types.lhs))
        lhs = hlo_unary(builder, HLO_NEGATE, lhs);
    IntList shared = {batch.count, (int64_t[]){0}};
    HloDot dot = {shared, shared, INT_LIST(at[0]), INT_LIST(at[1])};
    offer_product(g, hlo_dot(builder, lhs, rhs, dot, types.result), rules, rules, depth);
    if (one_in(g, 2))
        mask_out(g, take_latest(g));
    add_consumers(g);
}

/* Padding is left out of a sum in one engine and is a zero in another, so the kernel is finite. */
void step_convolution_layer(Generator *g, Value x)
{
    offer(g, x.at, x.facts);
    ProductTypes types = choose_product_types(g);
    IntList input, kernel;
    HloConvolution *numbers = choose_convolution(g, &input, &kernel);
    int64_t depth = list_product(kernel) / kernel.at[numbers->kernel_output];
    FactorRules rules = factor_rules(g, types.result, depth), finite = rules;
    finite.has_specials = false;
    HloInstruction *lhs = make_factor(g, array_of(types.lhs, input), rules);
    HloInstruction *rhs = make_factor(g, array_of(types.rhs, kernel), finite);
    HloInstruction *sums = BUILD(g, HLO_CONVOLUTION, .shape = shape_scalar(types.result),
                                 OPERANDS(lhs, rhs), .attributes.convolution = numbers);
    offer_product(g, sums, rules, finite, depth);
    if (shape_element_count(sums->shape) > 0)
        add_consumers(g);
}

/* Loops */

/* The state is activations and a stack of square weights, which a trip may overwrite too. */
static Bundle apply_one_layer(Generator *g, Bundle state)
{
    HloBuilder *builder = g->builder;
    Value x = state.at[0], stack = state.at[1];
    HloInstruction *layer = hlo_convert(builder, g->scope->counter, TYPE_S64);
    HloInstruction *w = hlo_convert(builder, build_take(builder, stack.at, 0, layer), type_of(x));
    HloDot dot = {.lhs_contracting = INT_LIST(1), .rhs_contracting = INT_LIST(choose(g, 2))};
    Value y = {hlo_dot(builder, x.at, w, dot, type_of(x)),
               facts_whole(type_of(x), 2.0 * SMALL_WHOLE * SMALL_WHOLE * (double)w->shape.dims[0])};
    if (one_in(g, 2))
        offer_sum(g, x, y);
    else
        (one_in(g, 2) ? rectify : mask_out)(g, y);
    state.at[0] = y = coerce_value(g, take_latest(g), NEED_WHOLE);
    if (x.at->shape.dims[0] <= w->shape.dims[0] && one_in(g, 2)) {
        HloInstruction *zero = build_scalar(builder, TYPE_S64, 0);
        HloInstruction *starts[] = {build_with_constant(builder, HLO_ADD, layer, choose(g, 2)),
                                    zero, zero};
        HloInstruction *update = hlo_reshape(builder, convert_value(g, y, type_of(stack)).at,
                                             list_insert(g, hlo_dims(y.at), 0, 1));
        state.at[1].at = hlo_dynamic_update(builder, stack.at, update, starts);
        if (one_in(g, 2))
            state.at[0] = x;
    }
    return state;
}

void step_stacked_layers(Generator *g, Value x)
{
    enum { NARROWEST = 15 };
    offer(g, x.at, x.facts);
    ElementType type = choose_product_types(g).result;
    ElementType stored = type == TYPE_F32 && one_in(g, 3) ? TYPE_BF16 : type;
    int64_t width = NARROWEST + choose_size(g, (int64_t)sqrt((double)g->budget) / 2);
    int64_t rows = divide_up(FEWEST_MULTIPLICATIONS, width * width) + choose(g, 12);
    int64_t count = choose_between(g, 2, 5);
    Bundle state = {2};
    state.at[0] =
        obtain_value(g, array_of(type, list_append(g, INT_LIST(rows), width)), NEED_WHOLE);
    state.at[1] =
        fresh_value(g, array_of(stored, list_append(g, INT_LIST(count, width), width)), NEED_WHOLE);
    for (int i = 0; i < state.count; i++)
        state.at[i].facts = facts_whole(type_of(state.at[i]), SMALL_WHOLE);
    add_loop(g, state, count, apply_one_layer);
}

/* Attention */

/* Each element of `x` with the `op` of all those along one dimension. */
static HloInstruction *with_fold(Generator *g, HloOp combine, HloInstruction *x, HloOp op,
                                 int along)
{
    HloInstruction *start =
        hlo_fill_float(g->builder, shape_scalar(x->shape.type), op == HLO_ADD ? 0 : -INFINITY);
    HloInstruction *folded = hlo_reduce(g->builder, op, x, start, INT_LIST(along));
    return hlo_binary(g->builder, combine, x, build_repeat(g->builder, folded, hlo_dims(x), along));
}

/* Of `length` tokens in each head, which are the second dimension or the first. */
static HloInstruction *make_tokens(Generator *g, Shape scores, int64_t length, int64_t width,
                                   FactorRules rules)
{
    IntList dims = list_append(g, INT_LIST(scores.dims[0], length), width);
    return make_factor(g, array_of(scores.type, dims), rules);
}

static HloInstruction *dot_in_each_head(Generator *g, HloInstruction *lhs, int lhs_depth,
                                        HloInstruction *rhs, int rhs_depth)
{
    HloDot dot = {INT_LIST(0), INT_LIST(0), INT_LIST(lhs_depth), INT_LIST(rhs_depth)};
    return hlo_dot(g->builder, lhs, rhs, dot, lhs->shape.type);
}

/* Weights that are whole numbers, which a gradient's sums may take along either dimension. */
static void attend_exactly(Generator *g, HloInstruction *scores, int along)
{
    HloBuilder *builder = g->builder;
    if (one_in(g, 2))
        scores = build_with_constant(
            builder, HLO_ADD, with_fold(g, HLO_SUBTRACT, scores, HLO_MAXIMUM, along), SMALL_WHOLE);
    HloInstruction *weights = build_with_constant(builder, HLO_MAXIMUM, scores, 0);
    for (int64_t count = 1 + one_in(g, 3); count > 0; count--, along = 3 - along) {
        FactorRules rules = {.bound = SMALL_WHOLE, .has_specials = one_in(g, 4)};
        HloInstruction *values =
            make_tokens(g, scores->shape, scores->shape.dims[along], choose_size(g, 9), rules);
        offer(g, dot_in_each_head(g, weights, along, values, 1),
              facts_exact(scores->shape.type, (Facts){.loose_zero = true}));
    }
}

static void attend_softly(Generator *g, HloInstruction *scores, int along)
{
    Shape shape = scores->shape;
    HloInstruction *weights =
        hlo_unary(g->builder, HLO_EXP, with_fold(g, HLO_SUBTRACT, scores, HLO_MAXIMUM, along));
    weights = with_fold(g, HLO_DIVIDE, weights, HLO_ADD, along);
    IntList dims = list_append(g, INT_LIST(shape.dims[0], shape.dims[along]), choose_size(g, 9));
    Value values = fresh_value(g, array_of(shape.type, dims), NEED_POSITIVE);
    offer(g, dot_in_each_head(g, weights, along, values.at, 1),
          (Facts){.error = ERROR_BOUND, .loose_nan = true});
}

void step_attention(Generator *g, Value x)
{
    offer(g, x.at, x.facts);
    ElementType type = one_in(g, 2) ? TYPE_F64 : TYPE_F32;
    int64_t heads = choose_between(g, 1, 4), depth = choose_between(g, 8, 12);
    int64_t queries = one_in(g, 2) ? 64 * choose_between(g, 2, 8) : choose_between(g, 100, 500);
    int64_t keys = divide_up(SMALLEST_WEB / type_size(type), heads * queries);
    keys = one_in(g, 2) ? round_up(keys, 16) : keys;
    Shape shape = array_of(type, list_append(g, INT_LIST(heads, queries), keys));

    FactorRules rules = {.bound = SMALL_WHOLE, .has_specials = one_in(g, 4)};
    HloInstruction *q = make_tokens(g, shape, queries, depth, rules);
    HloInstruction *k = make_tokens(g, shape, keys, depth, rules);
    HloInstruction *scores = dot_in_each_head(g, q, 2, k, 2);
    if (!one_in(g, 3)) {
        HloInstruction *fill = hlo_fill_float(g->builder, shape, one_in(g, 2) ? -INFINITY : -1e4);
        scores = hlo_select(g->builder, make_mask(g, shape), scores, fill);
    }
    (one_in(g, 2) ? attend_softly : attend_exactly)(g, scores, one_in(g, 4) ? 1 : 2);
}
