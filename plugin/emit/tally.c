#include "emit/tally.h"

#include "base/integer.h"
#include "kir/notation.h"

/* Equal terms are the worst case, since their errors all lean one way: a run of eight errs by up to
 * one epsilon, and one of sixteen by two. Those are the errors of XLA:CPU's reductions, and of its
 * prefix sums and windows. Settling costs about ten instructions. */
enum { LONGEST_REDUCTION_RUN = 8, LONGEST_RUN = 16 };

bool tally_is_needed(const Reducer *reducer, int64_t terms)
{
    return reducer->kind == REDUCER_MONOID && reducer->op == HLO_ADD &&
           type_is_float(type_real_part(reducer->type)) && terms > LONGEST_RUN;
}

Tally tally_open(KirBuilder *builder, const Reducer *reducer, int64_t terms, int lanes)
{
    if (!tally_is_needed(reducer, terms))
        return (Tally){0};
    Literal identity = reducer_identity(kir_arena(builder), reducer);
    Tally tally = {builder, element_constant(builder, reducer->type, identity.data)};
    tally.high = lanes_variable(builder, tally.zero, lanes);
    tally.low = lanes_variable(builder, tally.zero, lanes);
    return tally;
}

/* What rounding took from `sum`, which is a + b: Knuth's two-sum. An infinite sum loses nothing,
 * and where nothing is lost the answer is -0, which keeps the sign of a sum of zeros. */
static KirValue *rounding_error(KirValue *sum, KirValue *a, KirValue *b)
{
    KirValue *from_b = subtract(sum, a), *from_a = subtract(sum, from_b);
    KirValue *error = add(subtract(a, from_a), subtract(b, from_b));
    return choose(is_above(magnitude(error), 0), error, number(error, -0.0));
}

void tally_settle(const Tally *tally, Element *partial)
{
    if (!tally->builder)
        return;
    Element high = lanes_read(tally->builder, tally->high);
    Element low = element_binary(HLO_ADD, lanes_read(tally->builder, tally->low), *partial);
    Element sum = element_binary(HLO_ADD, high, low);
    for (int part = 0; part < 2 && sum.parts[part]; part++)
        low.parts[part] = rounding_error(sum.parts[part], high.parts[part], low.parts[part]);
    lanes_write(tally->builder, tally->high, sum);
    lanes_write(tally->builder, tally->low, low);
    *partial = tally->zero;
}

Element tally_total(const Tally *tally, Element partial)
{
    if (!tally->builder)
        return partial;
    Element low = element_binary(HLO_ADD, lanes_read(tally->builder, tally->low), partial);
    return element_binary(HLO_ADD, lanes_read(tally->builder, tally->high), low);
}

int64_t tally_run_length(HloOp fold, int64_t terms_per_pass)
{
    return max_int((fold == HLO_REDUCE ? LONGEST_REDUCTION_RUN : LONGEST_RUN) / terms_per_pass, 1);
}

void tally_for_runs(KirBuilder *builder, KirValue **begin, KirValue **end, int64_t length)
{
    *begin = kir_for(builder, *begin, *end, length);
    *end = binary(KIR_MIN, with_bits(KIR_ADD, *begin, length), *end);
}
