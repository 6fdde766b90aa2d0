/* Elementwise ops that XLA and StableHLO both have, and our HLO lacks. */
#include "hlo/build/formulas/formula.h"

/* Long multiplication in halves. Shifting as the type does keeps the signs right. */
Term multiply_high(const Formula *f, Term a, Term b)
{
    int half = type_bits(f->shape.type) / 2;
    HloOp shift = type_kind(f->shape.type) == KIND_SIGNED ? HLO_SHIFT_RIGHT_ARITHMETIC
                                                          : HLO_SHIFT_RIGHT_LOGICAL;
    Term width = integer(f, half), mask = integer(f, (INT64_C(1) << half) - 1);
    Term a_low = combine(f, HLO_AND, a, mask), a_high = combine(f, shift, a, width);
    Term b_low = combine(f, HLO_AND, b, mask), b_high = combine(f, shift, b, width);
    Term carry = combine(f, HLO_SHIFT_RIGHT_LOGICAL, times(f, a_low, b_low), width);
    Term first = plus(f, times(f, a_high, b_low), carry);
    Term second = plus(f, times(f, a_low, b_high), combine(f, HLO_AND, first, mask));
    return plus(f, plus(f, times(f, a_high, b_high), combine(f, shift, first, width)),
                combine(f, shift, second, width));
}

/* If either is a NaN, all that counts is which of them are. */
Term compare_weakly(HloBuilder *builder, HloDirection direction, Term a, Term b)
{
    Term a_is_nan = hlo_compare(builder, COMPARE_NE, a, a);
    Term b_is_nan = hlo_compare(builder, COMPARE_NE, b, b);
    return hlo_select(builder, hlo_binary(builder, HLO_OR, a_is_nan, b_is_nan),
                      hlo_compare(builder, direction, a_is_nan, b_is_nan),
                      hlo_compare(builder, direction, a, b));
}
