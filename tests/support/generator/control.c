/* The steps that call other computations. */
#include "support/generator/generator.h"

/* What a computation promises of each value that it gives back. */
static Need promise(Value value)
{
    return value.facts.domain == DOMAIN_WHOLE ? NEED_WHOLE : NEED_EXACT;
}

static Value promised(Value value)
{
    ElementType type = type_of(value);
    bool is_whole = value.facts.domain == DOMAIN_WHOLE && value_meets(value, NEED_WHOLE);
    return (Value){value.at, is_whole ? facts_whole(type, SMALL_WHOLE)
                                      : facts_exact(type, (Facts){.loose_zero = true})};
}

/* Often of one shape, so that they can change places, and sometimes one value twice. */
static Bundle choose_bundle(Generator *g, Value x)
{
    Bundle bundle = {(int)choose_between(g, 1, MOST_VALUES - 1), {promised(x)}};
    for (int i = 1; i < bundle.count; i++)
        bundle.at[i] = promised(one_in(g, 2) ? pick_value(g, 0, true, NEED_EXACT)
                                             : obtain_value(g, x.at->shape, promise(bundle.at[0])));
    return bundle;
}

static HloInstruction *pack(Generator *g, const Bundle *bundle)
{
    HloInstruction *elements[MOST_VALUES];
    for (int i = 0; i < bundle->count; i++)
        elements[i] = bundle->at[i].at;
    return hlo_tuple(g->builder, bundle->count, elements);
}

/* Offers the first elements of `tuple`, which have the facts of `like`. */
static Bundle unpack(Generator *g, HloInstruction *tuple, Bundle like)
{
    for (int i = 0; i < like.count; i++) {
        like.at[i].at = hlo_tuple_element(g->builder, tuple, i);
        offer(g, like.at[i].at, like.at[i].facts);
    }
    return like;
}

/* A value that no step has used yet, if one can stand for `old`; else any. */
static Value computed_value(Generator *g, Value old)
{
    for (int i = g->scope->offers.count - 1; i >= 0; i--) {
        Offer *found = &g->scope->offers.at[i];
        if (!found->used && found->value.at != old.at && found->value.facts.error == 0 &&
            shape_same_dims(found->value.at->shape, old.at->shape)) {
            found->used = true;
            return coerce_value(g, convert_value(g, found->value, type_of(old)), promise(old));
        }
    }
    return obtain_value(g, old.at->shape, promise(old));
}

/* Adds a block of steps, and returns new values that keep the promises of the `old` ones. */
static Bundle transform(Generator *g, Bundle old)
{
    add_steps(g, 6);
    Bundle next = old;
    for (int i = 0; i < old.count; i++) {
        Value value = old.at[i], other = old.at[choose(g, old.count)];
        bool can_swap = shape_equal(other.at->shape, value.at->shape);
        switch (choose(g, 6)) {
        case 0: break;
        case 1:
            if (can_swap)
                value = coerce_value(g, other, promise(value));
            break;
        case 2:
            if (size_of(value) > 0)
                value = random_update(g, value, promise(value));
            break;
        default: value = computed_value(g, value); break;
        }
        next.at[i] = value;
    }
    return next;
}

static HloInstruction *integer(Generator *g, int64_t value)
{
    return hlo_fill_integer(g->builder, shape_scalar(TYPE_S32), value);
}

/* The counter follows the other values in the state. */
static HloComputation *loop_condition(Generator *g, Shape shape, Bundle state, int64_t limit)
{
    Scope scope;
    scope_open(g, &scope, "condition");
    HloInstruction *tuple = hlo_parameter(g->builder, shape);
    HloInstruction *counter = hlo_tuple_element(g->builder, tuple, state.count);
    HloInstruction *goes_on = hlo_compare(g->builder, COMPARE_LT, counter, integer(g, limit));
    if (one_in(g, 5)) {
        unpack(g, tuple, state);
        add_steps(g, 2);
        Value more = obtain_value(g, shape_scalar(TYPE_PRED), NEED_EXACT);
        goes_on = hlo_binary(g->builder, HLO_AND, goes_on, more.at);
    }
    return scope_close(g, goes_on);
}

static HloComputation *loop_body(Generator *g, Shape shape, Bundle state, LoopTrip *trip)
{
    Scope scope;
    scope_open(g, &scope, "body");
    HloInstruction *tuple = hlo_parameter(g->builder, shape);
    scope.counter = hlo_tuple_element(g->builder, tuple, state.count);
    offer(g, scope.counter, (Facts){0});
    Bundle next = trip(g, unpack(g, tuple, state));
    HloInstruction *stride = integer(g, 1 + one_in(g, 5));
    next.at[next.count++].at = hlo_binary(g->builder, HLO_ADD, scope.counter, stride);
    return scope_close(g, pack(g, &next));
}

void add_loop(Generator *g, Bundle state, int64_t limit, LoopTrip *trip)
{
    Bundle counted = state;
    HloInstruction *start = integer(g, 0);
    if (one_in(g, 4)) {
        HloInstruction *any = obtain_value(g, start->shape, NEED_EXACT).at;
        start = hlo_binary(g->builder, HLO_AND, any, integer(g, 1));
    }
    counted.at[counted.count++] = (Value){start};
    HloInstruction *tuple = pack(g, &counted);
    HloComputation *condition = loop_condition(g, tuple->shape, state, limit);
    HloComputation *body = loop_body(g, tuple->shape, state, trip);
    unpack(g, hlo_while(g->builder, tuple, condition, body), state);
}

void step_while(Generator *g, Value x)
{
    Bundle state = choose_bundle(g, x);
    int64_t limit = choose(g, g->budget < 1000 && g->scope->depth == 0 && one_in(g, 4) ? 20 : 5);
    add_loop(g, state, limit, transform);
}

static HloComputation *transforming_computation(Generator *g, Shape shape, Bundle like)
{
    Scope scope;
    scope_open(g, &scope, "callee");
    Bundle next = transform(g, unpack(g, hlo_parameter(g->builder, shape), like));
    return scope_close(g, pack(g, &next));
}

void step_conditional(Generator *g, Value x)
{
    enum { MOST_BRANCHES = 4 };
    Bundle bundle = choose_bundle(g, x);
    bool by_index = one_in(g, 2);
    int count = by_index ? (int)choose_between(g, 1, MOST_BRANCHES) : 2;
    HloInstruction *operands[MOST_BRANCHES + 1];
    HloComputation *branches[MOST_BRANCHES];
    operands[0] = by_index ? obtain_indices(g, shape_scalar(TYPE_S32), count - 1)
                           : obtain_value(g, shape_scalar(TYPE_PRED), NEED_EXACT).at;
    for (int i = 0; i < count; i++) {
        Bundle own = bundle;
        if (one_in(g, 3))
            own.at[0].at = obtain_value(g, x.at->shape, promise(bundle.at[0])).at;
        operands[i + 1] = pack(g, &own);
        branches[i] = i > 0 && one_in(g, 8)
                          ? branches[0]
                          : transforming_computation(g, operands[i + 1]->shape, bundle);
    }
    unpack(g,
           BUILD(g, HLO_CONDITIONAL, .operand_count = count + 1, .operands = operands,
                 .callee_count = count, .callees = branches),
           bundle);
}

void step_call(Generator *g, Value x)
{
    Bundle bundle = choose_bundle(g, x);
    HloInstruction *tuple = pack(g, &bundle);
    HloComputation *callee = transforming_computation(g, tuple->shape, bundle);
    for (int count = 1 + one_in(g, 2); count > 0; count--)
        tuple = BUILD(g, HLO_CALL, OPERANDS(tuple), CALLEES(callee));
    unpack(g, tuple, bundle);
}

void step_map(Generator *g, Value x)
{
    Value y = obtain_value(g, x.at->shape, NEED_EXACT);
    HloComputation *callee =
        binary_computation(g, type_of(x) == TYPE_PRED ? HLO_XOR : HLO_SUBTRACT, type_of(x));
    offer(g, BUILD(g, HLO_MAP, OPERANDS(x.at, y.at), CALLEES(callee)),
          facts_exact(type_of(x), facts_join(x.facts, y.facts)));
}
