/* The logarithm of the gamma function and its derivative, as elementwise HLO on any float type.
 * Both are within a unit in the last place or so, even beside their roots. */
#pragma once

#include "import/formula.h"

Term log_gamma(HloBuilder *builder, Term x);
/* At a zero it is the limit from that side, and at the other poles NaN. */
Term digamma(HloBuilder *builder, Term x);
