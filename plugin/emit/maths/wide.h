/* Arithmetic with about twice the digits of a function's type. For f32 that is f64, and for f64 it
 * is the unevaluated sum of two, which `in_pairs` asks for. A formula is written once for both.
 * Unlike with a Precise, either term of a sum may be the larger. */
#pragma once

#include "emit/maths/parts.h"

/* `low` is NULL where it would be zero. It is small beside `high` unless a sum has cancelled. */
typedef struct {
    KirValue *high, *low;
} Wide;

typedef struct {
    double high, low;
} WideNumber;

/* From the highest power down. Terms before the first that has a low part are too small to need
 * more than f64. */
typedef struct {
    int count;
    const WideNumber *at;
} Polynomial;

#define POLYNOMIAL(array) ((Polynomial){COUNT_OF(array), (array)})

static inline Wide exactly(KirValue *x)
{
    return (Wide){x};
}

Wide wide_number(bool in_pairs, const KirValue *like, WideNumber value);
Wide wide_negate(Wide x);
Wide wide_plus(bool in_pairs, Wide a, Wide b);
Wide wide_minus(bool in_pairs, Wide a, Wide b);
Wide wide_times(bool in_pairs, Wide a, Wide b);
Wide wide_over(bool in_pairs, Wide a, Wide b);
Wide wide_choose(KirValue *condition, Wide on_true, Wide on_false);

enum { EVERY_TERM = 64 };

/* No more than the last `most_paired` terms are added in pairs. */
Wide wide_polynomial(int most_paired, Wide x, Polynomial polynomial);
/* Of a positive, finite and normal `x`. A pair gets 60 good bits, or with `in_full` over 100. */
Wide wide_log(bool in_pairs, Wide x, bool in_full);
/* The nearest f64. */
KirValue *wide_round(Wide x);
