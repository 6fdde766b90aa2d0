/* Facts about values, and finding or making the operand that a step needs. */
#include <math.h>

#include "support/generator/generator.h"

enum { LARGEST_CONSTANT = 64 };

bool type_is_inexact(ElementType type)
{
    return type_is_float(type_real_part(type));
}

Facts facts_join(Facts a, Facts b)
{
    return (Facts){a.domain == b.domain ? a.domain : DOMAIN_ANY,
                   fmax(a.bound, b.bound),
                   fmax(a.error, b.error),
                   fmax(a.scale, b.scale),
                   a.loose_nan || b.loose_nan,
                   a.loose_zero || b.loose_zero};
}

static double whole_limit(ElementType type)
{
    const TypeInfo *info = &type_table[type];
    int bits = (int)min_int(info->mantissa_bits + 1, (1 << info->exponent_bits) - 2 - info->bias);
    return type_is_unsigned_float(type) ? 0 : fmax(ldexp(1, (int)min_int(bits, 22)), SMALL_WHOLE);
}

Facts facts_whole(ElementType type, double bound)
{
    if (!type_is_inexact(type))
        return (Facts){0};
    Domain domain = bound <= whole_limit(type) ? DOMAIN_WHOLE : DOMAIN_ANY;
    return (Facts){domain, bound, .loose_nan = true, .loose_zero = true};
}

Facts facts_exact(ElementType type, Facts operands)
{
    if (!type_is_inexact(type))
        return (Facts){0};
    return (Facts){.loose_nan = true, .loose_zero = operands.loose_zero};
}

bool type_allows(ElementType type, Need need)
{
    if (need == NEED_POSITIVE)
        return type == TYPE_F32 || type == TYPE_F64;
    return need != NEED_WHOLE || !type_is_unsigned_float(type);
}

bool value_meets(Value value, Need need)
{
    Facts facts = value.facts;
    if (!type_is_inexact(type_of(value)))
        return true;
    switch (need) {
    case NEED_NOTHING: return true;
    case NEED_EXACT: return facts.error == 0;
    case NEED_BITS: return facts.error == 0 && !facts.loose_nan && !facts.loose_zero;
    case NEED_WHOLE: return facts.domain == DOMAIN_WHOLE && facts.bound <= SMALL_WHOLE;
    default: return facts.domain == DOMAIN_POSITIVE && facts.bound <= 1e4 && facts.error <= 16;
    }
}

Need need_beside(Value value)
{
    if (value.facts.domain != DOMAIN_ANY)
        return value.facts.domain == DOMAIN_WHOLE ? NEED_WHOLE : NEED_POSITIVE;
    return value.facts.error > 0 ? NEED_NOTHING : NEED_EXACT;
}

void offer(Generator *g, HloInstruction *instruction, Facts facts)
{
    if (!type_is_inexact(instruction->shape.type))
        facts = (Facts){0};
    VECTOR_PUSH(g->arena, &g->scope->offers, (Offer){{instruction, facts}, g->cursor.script});
}

static HloInstruction *input(Generator *g, Literal literal)
{
    bool is_small = shape_element_count(literal.shape) <= LARGEST_CONSTANT;
    if (g->scope->depth > 0 || (is_small && one_in(g, 6)))
        return hlo_constant(g->builder, literal);
    VECTOR_PUSH(g->arena, &g->arguments, literal);
    return hlo_parameter(g->builder, literal.shape);
}

/* Only the entry has parameters to spare, and a large constant makes a long text. */
static bool can_input(const Generator *g, Shape shape)
{
    return g->scope->depth == 0 || shape_element_count(shape) <= LARGEST_CONSTANT;
}

static HloInstruction *with_integer(Generator *g, HloOp op, HloInstruction *x, int64_t constant)
{
    return hlo_binary(g->builder, op, x, hlo_fill_integer(g->builder, x->shape, constant));
}

/* The numbers from 1 to 4, with a period of 7. */
static HloInstruction *pattern(Generator *g, Shape shape)
{
    IntList flat = list_append(g, (IntList){0}, shape_element_count(shape));
    HloInstruction *x = hlo_iota(g->builder, array_of(TYPE_S32, flat), 0);
    x = with_integer(g, HLO_AND, with_integer(g, HLO_REMAINDER, x, 7), 3);
    x = hlo_convert(g->builder, with_integer(g, HLO_ADD, x, 1), shape.type);
    return hlo_reshape(g->builder, x, (IntList){shape.rank, shape.dims});
}

Value fresh_value(Generator *g, Shape shape, Need need)
{
    static const Values any[] = {VALUES_WHOLE, VALUES_ORDINARY, VALUES_EDGES, VALUES_EDGES,
                                 VALUES_POSITIVE};
    Values values = CHOOSE_FROM(g, any);
    if (type_is_inexact(shape.type) && need >= NEED_WHOLE)
        values = need == NEED_WHOLE ? VALUES_WHOLE : VALUES_POSITIVE;

    Facts facts = {0};
    if (values == VALUES_WHOLE && type_is_inexact(shape.type) && whole_limit(shape.type) > 0)
        facts = (Facts){DOMAIN_WHOLE, SMALL_WHOLE};
    else if (values == VALUES_POSITIVE && type_allows(shape.type, NEED_POSITIVE))
        facts = (Facts){DOMAIN_POSITIVE, 4};
    if (!can_input(g, shape))
        return (Value){pattern(g, shape), facts};
    Random random = {choose(g, 1000)};
    return (Value){input(g, random_literal(g->arena, &random, shape, values)), facts};
}

HloInstruction *fresh_numbers(Generator *g, Shape shape, Values values, int special_count)
{
    static const double specials[] = {INFINITY, -INFINITY, NAN};
    if (!can_input(g, shape))
        return pattern(g, shape);
    Random random = {choose(g, 1000)};
    Literal literal = random_literal(g->arena, &random, shape, values);
    for (int i = 0; i < special_count; i++) {
        /* The ends are where a kernel may read an element twice, or beside a zero of its own. */
        int64_t last = shape_element_count(shape) - 1;
        int64_t at = one_in(g, 3) ? last * choose(g, 2) : choose(g, last + 1);
        literal_set_float(literal, at, CHOOSE_FROM(g, specials));
    }
    return input(g, literal);
}

Value convert_value(Generator *g, Value value, ElementType type)
{
    if (type == type_of(value))
        return value;
    /* These formats have no NaN or no zero, and what stands in for one may show its sign. */
    if (type_is_float(type) && (type_table[type].specials == SPECIALS_NONE || !whole_limit(type)))
        value = coerce_value(g, value, NEED_BITS);
    /* A subnormal that may or may not have been flushed could round up to a normal number. */
    ElementType part = type_real_part(type_of(value));
    if (type == TYPE_BF16 && type_is_float(part) && type_bits(part) >= 32 &&
        value.facts.loose_nan && value.facts.domain == DOMAIN_ANY)
        value.at = with_integer(g, HLO_ADD, hlo_convert(g->builder, value.at, part), 0);
    Facts facts = value.facts.domain == DOMAIN_WHOLE ? facts_whole(type, value.facts.bound)
                                                     : facts_exact(type, value.facts);
    return (Value){hlo_convert(g->builder, value.at, type), facts};
}

static Value coerce_real(Generator *g, Value value, Need need)
{
    HloBuilder *builder = g->builder;
    HloInstruction *x = value.at;
    ElementType type = x->shape.type;
    if (need == NEED_BITS) {
        /* Adding zero flushes a subnormal and makes a zero positive. */
        HloInstruction *is_nan = hlo_compare(builder, COMPARE_NE, x, x);
        x = hlo_select(builder, is_nan, hlo_fill_integer(builder, x->shape, 1), x);
        x = hlo_convert(builder, x, type == TYPE_F64 ? type : TYPE_F32);
        return (Value){hlo_convert(builder, with_integer(g, HLO_ADD, x, 0), type)};
    }
    if (value.facts.domain == DOMAIN_WHOLE && one_in(g, 2)) {
        x = with_integer(g, HLO_MINIMUM, with_integer(g, HLO_MAXIMUM, x, -3), 3);
    } else {
        x = with_integer(g, HLO_REMAINDER, hlo_convert(builder, x, TYPE_S32), 4);
        x = hlo_convert(builder, x, type);
    }
    if (need == NEED_WHOLE)
        return (Value){x, facts_whole(type, 3)};
    return (Value){with_integer(g, HLO_ADD, x, 4), {DOMAIN_POSITIVE, 7}};
}

Value coerce_value(Generator *g, Value value, Need need)
{
    if (value_meets(value, need))
        return value;
    if (!type_is_complex(type_of(value)))
        return coerce_real(g, value, need);
    Value real = {hlo_unary(g->builder, HLO_REAL, value.at), value.facts};
    Value imaginary = {hlo_unary(g->builder, HLO_IMAG, value.at), value.facts};
    real = coerce_real(g, real, need);
    imaginary = coerce_real(g, imaginary, need);
    return (Value){hlo_binary(g->builder, HLO_COMPLEX, real.at, imaginary.at), real.facts};
}

static bool can_serve(Value value, ElementType type, Need need)
{
    return type_allows(type, need) &&
           (value.facts.error == 0 || (type == type_of(value) && value_meets(value, need)));
}

/* A recent offer is likelier, which makes chains. Returns the index to search down from. */
static int choose_offer(Generator *g)
{
    int count = g->scope->offers.count;
    return count - 1 - (one_in(g, 3) ? (int)choose(g, max_int(count, 1)) : 0);
}

Value pick_value(Generator *g, int least_rank, bool may_be_empty, Need need)
{
    static const int ranks[] = {0, 1, 1, 1, 2, 2, 2, 2, 2, 2, 3, 3, 3, 4, 4, 6};
    bool wants_fresh = one_in(g, g->scope->depth > 0 ? 32 : 10);
    for (int i = choose_offer(g); i >= 0 && !wants_fresh; i--) {
        Offer *found = &g->scope->offers.at[i];
        Value value = found->value;
        if (value.at->shape.rank >= least_rank && (may_be_empty || size_of(value) > 0) &&
            can_serve(value, type_of(value), need)) {
            found->used = true;
            return coerce_value(g, value, need);
        }
    }
    ElementType type = one_in(g, 4) ? choose_type(g) : g->type;
    int rank = CHOOSE_FROM(g, ranks);
    IntList dims = choose_dims(g, (int)max_int(rank, least_rank), g->budget);
    return fresh_value(g, array_of(type_allows(type, need) ? type : TYPE_F32, dims), need);
}

/* Where each of `dims` is among `target`, if they are all there in order. */
static bool find_subsequence(Generator *g, IntList dims, IntList target, IntList *out_mapping)
{
    *out_mapping = (IntList){0};
    for (int d = 0; d < target.count && out_mapping->count < dims.count; d++)
        if (target.at[d] == dims.at[out_mapping->count])
            *out_mapping = list_append(g, *out_mapping, d);
    return out_mapping->count == dims.count;
}

/* Brings an array that is not empty to other dimensions, by moving data alone. */
static HloInstruction *refit(Generator *g, HloInstruction *x, IntList dims)
{
    HloBuilder *builder = g->builder;
    IntList mapping;
    if (find_subsequence(g, hlo_dims(x), dims, &mapping))
        return hlo_broadcast(builder, x, dims, mapping);

    HloSliceDimension slice[MAX_RANK];
    bool covers = x->shape.rank == dims.count;
    for (int d = 0; covers && d < dims.count; d++) {
        int64_t spare = x->shape.dims[d] - dims.at[d], start = choose(g, max_int(spare, 0) + 1);
        slice[d] = (HloSliceDimension){start, start + dims.at[d], 1};
        covers = spare >= 0;
    }
    if (covers)
        return hlo_slice(builder, x, slice);

    int64_t have = shape_element_count(x->shape), want = list_product(dims);
    int64_t copies = divide_up(want, have);
    x = hlo_reshape(builder, x, INT_LIST(have));
    if (copies > 1) {
        x = hlo_broadcast(builder, x, INT_LIST(copies, have), INT_LIST(1));
        x = hlo_reshape(builder, x, INT_LIST(copies * have));
    }
    return hlo_reshape(builder, hlo_slice(builder, x, &(HloSliceDimension){0, want, 1}), dims);
}

static Offer *find_offer(Generator *g, Shape shape, Need need, bool same_dims)
{
    int count = g->scope->offers.count;
    for (int i = count - 1 - (int)choose(g, max_int(count, 1)); i >= 0; i--) {
        Offer *found = &g->scope->offers.at[i];
        if (can_serve(found->value, shape.type, need) && size_of(found->value) > 0 &&
            (!same_dims || shape_same_dims(found->value.at->shape, shape)))
            return found;
    }
    return NULL;
}

Value obtain_value(Generator *g, Shape shape, Need need)
{
    enum { FRESH, BROADCAST, SAME_DIMS, ANY_DIMS };
    static const int sources[] = {FRESH,     FRESH,     BROADCAST, BROADCAST,
                                  SAME_DIMS, SAME_DIMS, SAME_DIMS, ANY_DIMS};
    IntList dims = {shape.rank, shape.dims};
    int source = CHOOSE_FROM(g, sources);
    if (source == FRESH && g->scope->depth > 0 && one_in(g, 2))
        source = ANY_DIMS;
    if (source == BROADCAST) {
        IntList mapping = one_in(g, 2) ? choose_subset(g, shape.rank) : (IntList){0}, kept = {0};
        for (int i = 0; i < mapping.count; i++)
            kept = list_append(g, kept, dims.at[mapping.at[i]]);
        Value value = fresh_value(g, array_of(shape.type, kept), need);
        return (Value){hlo_broadcast(g->builder, value.at, dims, mapping), value.facts};
    }
    Offer *found = source == FRESH ? NULL : find_offer(g, shape, need, source == SAME_DIMS);
    if (!found)
        return fresh_value(g, shape, need);
    found->used = true;
    Value value = {refit(g, found->value.at, dims), found->value.facts};
    return coerce_value(g, convert_value(g, value, shape.type), need);
}

HloInstruction *obtain_indices(Generator *g, Shape shape, int64_t limit)
{
    if (g->scope->counter && shape.rank == 0 && !one_in(g, 4))
        return hlo_convert(g->builder, g->scope->counter, shape.type);
    if (one_in(g, 4) || !can_input(g, shape)) {
        HloInstruction *any = obtain_value(g, shape, NEED_EXACT).at;
        return one_in(g, 2) ? any : with_integer(g, HLO_REMAINDER, any, limit + 1);
    }
    Random random = {choose(g, 1000)};
    Literal literal = literal_create(g->arena, shape);
    for (int64_t i = 0; i < shape_element_count(shape); i++) {
        int64_t stray = random_bits(&random) % 6 == 0 ? 3 : 0;
        literal_set_integer(literal, i, random_between(&random, -stray, limit + stray));
    }
    return input(g, literal);
}
