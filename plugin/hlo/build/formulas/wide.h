/* Arithmetic with about twice the digits of a function's type, as HLO. For f32 that is f64, and
 * for f64 it is the unevaluated sum of two. A formula is then written once for both. */
#pragma once

#include "hlo/build/formulas/formula.h"

typedef struct {
    Formula plain; /* in f64 */
    bool is_paired;
} WideFormula;

/* `low` is NULL where it would be zero. It is small beside `high` unless a sum has cancelled. */
typedef struct {
    Term high, low;
} Wide;

typedef struct {
    double high, low;
} Coefficient;

/* From the highest power down. Terms before the first that has a low part are too small to need
 * more than f64. */
typedef struct {
    int count;
    const Coefficient *at;
} Polynomial;

#define POLYNOMIAL(array) ((Polynomial){COUNT_OF(array), (array)})

static inline Wide exactly(Term x)
{
    return (Wide){x};
}

Wide wide_number(const WideFormula *w, Coefficient value);
Wide wide_negate(const WideFormula *w, Wide x);
Wide wide_plus(const WideFormula *w, Wide a, Wide b);
Wide wide_minus(const WideFormula *w, Wide a, Wide b);
Wide wide_times(const WideFormula *w, Wide a, Wide b);
Wide wide_over(const WideFormula *w, Wide a, Wide b);
Wide wide_choose(const WideFormula *w, Term condition, Wide on_true, Wide on_false);
Wide wide_polynomial(const WideFormula *w, Wide x, Polynomial polynomial);
/* Of a positive, finite and normal `x`. A pair gets 60 good bits, or with `in_full` over 100. */
Wide wide_log(const WideFormula *w, Wide x, bool in_full);
/* The nearest f64. */
Term wide_round(const WideFormula *w, Wide x);
