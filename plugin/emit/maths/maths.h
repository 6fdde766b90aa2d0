/* Elementary functions of f32 and f64 values, spelled out in kernel IR.
 * A lane's result depends neither on its neighbours nor on how many there are. docs/performance.md
 * gives each function's error. */
#pragma once

#include "kir/builder.h"

KirValue *maths_exp(KirValue *x);
KirValue *maths_exp2(KirValue *x);
KirValue *maths_expm1(KirValue *x);
KirValue *maths_logistic(KirValue *x);
KirValue *maths_tanh(KirValue *x);
KirValue *maths_log(KirValue *x);
KirValue *maths_log1p(KirValue *x);
KirValue *maths_log2(KirValue *x);
KirValue *maths_asinh(KirValue *x);
KirValue *maths_acosh(KirValue *x);
KirValue *maths_atanh(KirValue *x);
KirValue *maths_asin(KirValue *x);
KirValue *maths_acos(KirValue *x);
KirValue *maths_atan2(KirValue *y, KirValue *x);
KirValue *maths_erf(KirValue *x);
KirValue *maths_rsqrt(KirValue *x);
KirValue *maths_cbrt(KirValue *x);
KirValue *maths_fmod(KirValue *x, KirValue *y);

/* Each function is its member times `factor`, so that a caller can scale it before it overflows. */
typedef struct {
    KirValue *sinh, *cosh, *factor;
} Hyperbolic;

Hyperbolic maths_hyperbolic(KirValue *x);

/* These compute an f32 in f64, so its lanes must fit a register at that width. */
KirValue *maths_sin(KirValue *x);
KirValue *maths_cos(KirValue *x);
KirValue *maths_tan(KirValue *x);
KirValue *maths_lgamma(KirValue *x);
/* At a zero it is the limit from that side, and at the other poles NaN. */
KirValue *maths_digamma(KirValue *x);
KirValue *maths_pow(KirValue *x, KirValue *y);

/* Whether maths_pow() does without f64 when `y` is this constant. */
bool maths_is_simple_exponent(double y);
