/* The algebra of indices, and their code. */
#include "emit/index.h"

#include <stdlib.h>

#include "base/integer.h"

/* Making indices. Terms are collected in the space, and then looked up. */

static void add_term(IndexSpace *space, const Atom *atom, int64_t factor)
{
    if (factor != 0)
        VECTOR_PUSH(space->arena, &space->terms, (IndexTerm){atom, factor});
}

typedef struct {
    int64_t constant;
    int count;
    const IndexTerm *terms;
} IndexSum;

static bool is_sum(const void *item, const void *key)
{
    const Index *index = item;
    const IndexSum *sum = key;
    return index->constant == sum->constant && index->term_count == sum->count &&
           (sum->count == 0 ||
            memcmp(index->terms, sum->terms, sum->count * sizeof(IndexTerm)) == 0);
}

static const Index *take_terms(IndexSpace *space, int64_t constant)
{
    IndexSum sum = {constant, space->terms.count, space->terms.at};
    space->terms.count = 0;
    uint64_t hash = hash_combine(1, (uint64_t)constant);
    for (int i = 0; i < sum.count; i++)
        hash = hash_combine(hash + (uint64_t)sum.terms[i].atom->id, (uint64_t)sum.terms[i].factor);
    Index *index = table_find(&space->indices, hash, is_sum, &sum);
    if (index)
        return index;

    index = arena_allocate(space->arena, 1, sizeof(Index) + sum.count * sizeof(IndexTerm));
    *index = (Index){constant, constant, constant, .lanes = 1, .term_count = sum.count};
    for (int i = 0; i < sum.count; i++) {
        IndexTerm term = index->terms[i] = sum.terms[i];
        *(term.factor < 0 ? &index->low : &index->high) += term.factor * term.atom->high;
        index->axes |= term.atom->axes;
        index->lanes = (int)max_int(index->lanes, term.atom->lanes);
    }
    table_insert(space->arena, &space->indices, hash, index);
    return index;
}

const Index *index_constant(IndexSpace *space, int64_t value)
{
    return take_terms(space, value);
}

static const Index *new_atom(IndexSpace *space, Atom atom)
{
    atom.id = space->atom_count++;
    if (atom.high > 0)
        add_term(space, ARENA_COPY(space->arena, &atom, 1), 1);
    return take_terms(space, 0);
}

const Index *index_counter(IndexSpace *space, KirValue *counter, int64_t count, int axis)
{
    return new_atom(space, (Atom){ATOM_COUNTER, 0, 1, (uint64_t)1 << axis, count - 1, counter});
}

const Index *index_lane(IndexSpace *space, int count)
{
    if (!space->lane_numbers[count])
        space->lane_numbers[count] = new_atom(space, (Atom){ATOM_LANE, 0, count, 0, count - 1});
    return space->lane_numbers[count];
}

const Index *index_opaque(IndexSpace *space, KirValue *value, int64_t count, int lanes,
                          uint64_t axes)
{
    return new_atom(space, (Atom){ATOM_VALUE, 0, lanes, axes, count - 1, value});
}

const Index *index_add(IndexSpace *space, const Index *a, const Index *b, int64_t factor)
{
    int i = 0;
    for (int j = 0; j < b->term_count; j++) {
        IndexTerm term = {b->terms[j].atom, b->terms[j].factor * factor};
        for (; i < a->term_count && a->terms[i].atom->id < term.atom->id; i++)
            add_term(space, a->terms[i].atom, a->terms[i].factor);
        if (i < a->term_count && a->terms[i].atom == term.atom)
            term.factor += a->terms[i++].factor;
        add_term(space, term.atom, term.factor);
    }
    for (; i < a->term_count; i++)
        add_term(space, a->terms[i].atom, a->terms[i].factor);
    return take_terms(space, a->constant + b->constant * factor);
}

const Index *index_scale(IndexSpace *space, const Index *a, int64_t factor, int64_t constant)
{
    if (factor == 1 && constant == 0)
        return a;
    for (int i = 0; i < a->term_count; i++)
        add_term(space, a->terms[i].atom, a->terms[i].factor * factor);
    return take_terms(space, a->constant * factor + constant);
}

const Index *index_shared_terms(IndexSpace *space, const Index *index)
{
    for (int i = 0; i < index->term_count; i++)
        if (index->terms[i].atom->lanes == 1)
            add_term(space, index->terms[i].atom, index->terms[i].factor);
    return take_terms(space, index->constant);
}

/* Division */

/* Takes out the multiples of `unit`. The remainder starts in [0, unit), but may end beyond it. */
static Division take_multiples(IndexSpace *space, const Index *index, int64_t unit)
{
    int64_t low = index->constant;
    for (int i = 0; i < index->term_count; i++) {
        IndexTerm term = index->terms[i];
        if (term.factor % unit != 0) {
            add_term(space, term.atom, term.factor);
            low += min_int(term.factor, 0) * term.atom->high;
        }
    }
    int64_t whole = divide_down(low, unit);
    const Index *remainder = take_terms(space, index->constant - whole * unit);
    for (int i = 0; i < index->term_count; i++)
        if (index->terms[i].factor % unit == 0)
            add_term(space, index->terms[i].atom, index->terms[i].factor / unit);
    return (Division){take_terms(space, whole), remainder};
}

static bool is_division(const void *item, const void *key)
{
    const Atom *atom = ((const Division *)item)->quotient->terms[0].atom, *wanted = key;
    return atom->dividend == wanted->dividend && atom->divisor == wanted->divisor;
}

static Division divide_at_run_time(IndexSpace *space, const Index *dividend, int64_t divisor)
{
    Atom atom = {ATOM_QUOTIENT,          .lanes = dividend->lanes,
                 .axes = dividend->axes, .high = dividend->high / divisor,
                 .dividend = dividend,   .divisor = divisor};
    uint64_t hash = hash_combine((uintptr_t)dividend, (uint64_t)divisor);
    Division *division = table_find(&space->divisions, hash, is_division, &atom);
    if (!division) {
        division = ARENA_NEW(space->arena, Division);
        division->quotient = new_atom(space, atom);
        atom.kind = ATOM_REMAINDER;
        atom.high = divisor - 1;
        division->remainder = new_atom(space, atom);
        table_insert(space->arena, &space->divisions, hash, division);
    }
    return *division;
}

/* Small terms, such as a lane's number, often cannot carry into the large ones: (16 i + lane) / 64
 * is i / 4. Dividing in the large terms' unit keeps the small ones out of the quotient. */
static Division divide_remainder(IndexSpace *space, const Index *index, int64_t divisor)
{
    int64_t unit = 1;
    Division coarse = {0};
    for (int i = 0; i < index->term_count; i++) {
        int64_t common = greatest_common_divisor(divisor, llabs(index->terms[i].factor));
        if (common <= unit)
            continue;
        Division attempt = take_multiples(space, index, common);
        if (attempt.remainder->high < common) {
            unit = common;
            coarse = attempt;
        }
    }
    if (unit == 1)
        return divide_at_run_time(space, index, divisor);
    Division division = index_divide(space, coarse.quotient, divisor / unit);
    division.remainder = index_add(space, coarse.remainder, division.remainder, unit);
    return division;
}

Division index_divide(IndexSpace *space, const Index *dividend, int64_t divisor)
{
    if (divisor == 1)
        return (Division){dividend, index_constant(space, 0)};
    Division whole = take_multiples(space, dividend, divisor);
    if (whole.remainder->high < divisor)
        return whole;
    Division rest = divide_remainder(space, whole.remainder, divisor);
    return (Division){index_add(space, whole.quotient, rest.quotient, 1), rest.remainder};
}

/* Turns one (x / d) * d + x % d back into x. Returns NULL if there is none. */
static const Index *undo_a_division(IndexSpace *space, const Index *index)
{
    /* A remainder is made just after its quotient, so their terms are neighbours. */
    for (int i = 1; i < index->term_count; i++) {
        IndexTerm quotient = index->terms[i - 1], remainder = index->terms[i];
        if (remainder.atom->kind != ATOM_REMAINDER || quotient.atom->id + 1 != remainder.atom->id ||
            quotient.factor != remainder.factor * remainder.atom->divisor)
            continue;
        for (int k = 0; k < index->term_count; k++)
            if (k != i - 1 && k != i)
                add_term(space, index->terms[k].atom, index->terms[k].factor);
        const Index *others = take_terms(space, index->constant);
        return index_add(space, others, remainder.atom->dividend, remainder.factor);
    }
    return NULL;
}

const Index *index_flatten(IndexSpace *space, Shape shape, const Index *const *indices)
{
    if (shape.rank == 0)
        return index_constant(space, 0);
    const Index *offset = indices[0];
    for (int d = 1; d < shape.rank; d++)
        offset = index_add(space, indices[d], offset, shape.dims[d]);
    for (const Index *simpler; (simpler = undo_a_division(space, offset));)
        offset = simpler;
    return offset;
}

const Index **index_unflatten(IndexSpace *space, Shape shape, const Index *offset)
{
    const Index **indices = ARENA_ARRAY(space->arena, const Index *, shape.rank);
    int first = 0;
    while (first < shape.rank && shape.dims[first] == 1)
        indices[first++] = index_constant(space, 0);
    for (int d = shape.rank - 1; d > first; d--) {
        Division division = index_divide(space, offset, shape.dims[d]);
        indices[d] = division.remainder;
        offset = division.quotient;
    }
    if (first < shape.rank)
        indices[first] = offset;
    return indices;
}

/* Code */

/* A quotient and its remainder often both enter the next dividend, so a walk of the whole tree
 * would take twice as long for each reshape in a chain. The atom remembers its code instead. */
static KirValue *division_value(IndexSpace *space, Atom *atom)
{
    KirBuilder *builder = space->builder;
    if (atom->value && kir_in_scope(builder, atom->value))
        return atom->value;
    KirValue *dividend = index_value(space, atom->dividend);
    bool narrows = space->divides_narrow && atom->dividend->high <= INT32_MAX;
    if (narrows)
        dividend = kir_cast(builder, KIR_CONVERT, dividend, KIR_I32);
    KirValue *value = kir_binary_integer(builder, KIR_UDIV, dividend, atom->divisor);
    if (atom->kind == ATOM_REMAINDER)
        value = kir_binary(builder, KIR_SUB, dividend,
                           kir_binary_integer(builder, KIR_MUL, value, atom->divisor));
    atom->value = narrows ? kir_cast(builder, KIR_ZERO_EXTEND, value, KIR_I64) : value;
    return atom->value;
}

static KirValue *term_value(IndexSpace *space, IndexTerm term)
{
    KirBuilder *builder = space->builder;
    const Atom *atom = term.atom;
    KirValue *value = atom->value;
    if (atom->kind == ATOM_LANE) {
        static const int64_t numbers[KIR_MAX_LANES] = {0, 1, 2,  3,  4,  5,  6,  7,
                                                       8, 9, 10, 11, 12, 13, 14, 15};
        value = kir_lane_constant(builder, space->vector, numbers);
    } else if (atom->dividend) {
        value = division_value(space, (Atom *)atom);
    }
    return kir_binary_integer(builder, KIR_MUL, value, term.factor);
}

static KirValue *sum_terms(IndexSpace *space, const Index *index, bool varying)
{
    KirValue *sum = NULL;
    for (int i = 0; i < index->term_count; i++) {
        if ((index->terms[i].atom->lanes > 1) != varying)
            continue;
        KirValue *value = term_value(space, index->terms[i]);
        sum = sum ? kir_binary(space->builder, KIR_ADD, sum, value) : value;
    }
    return sum;
}

KirValue *index_shared_part(IndexSpace *space, const Index *index)
{
    KirValue *sum = sum_terms(space, index, false);
    return sum ? kir_binary_integer(space->builder, KIR_ADD, sum, index->constant)
               : kir_integer(space->builder, KIR_I64, index->constant);
}

KirValue *index_varying_part(IndexSpace *space, const Index *index)
{
    return sum_terms(space, index, true);
}

KirValue *index_value(IndexSpace *space, const Index *index)
{
    KirValue *shared = index_shared_part(space, index);
    if (index->lanes == 1)
        return shared;
    shared = kir_cast(space->builder, KIR_CONVERT, shared, space->vector.scalar);
    return kir_binary(space->builder, KIR_ADD, index_varying_part(space, index), shared);
}

bool index_lane_stride(const Index *index, int64_t *out_stride)
{
    *out_stride = 0;
    for (int i = 0; i < index->term_count; i++) {
        if (index->terms[i].atom->kind == ATOM_LANE)
            *out_stride = index->terms[i].factor;
        else if (index->terms[i].atom->lanes > 1)
            return false;
    }
    return true;
}
