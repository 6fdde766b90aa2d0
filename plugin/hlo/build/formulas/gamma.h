/* The logarithm of the gamma function and its derivative, as elementwise HLO on any float type.
 * Both are within a unit in the last place, but for a few units at the very nearest f64 to a
 * negative root of digamma. */
#pragma once

#include "hlo/build/formulas/formula.h"

Term log_gamma(HloBuilder *builder, Term x);
/* At a zero it is the limit from that side, and at the other poles NaN. */
Term digamma(HloBuilder *builder, Term x);
