/* Keeps a long sum of floats as accurate as a short one.
 *
 * Each addition errs by a fraction of the sum so far, so the error of a plain loop grows with its
 * length. Instead the loop adds a short run of terms to a partial sum, and then settles that into a
 * tally of two words, which loses nothing. The terms cost what they did, and the runs do not wait
 * for one another. */
#pragma once

#include "emit/element/lanes.h"
#include "emit/reducer.h"

/* All zero for a fold that needs none. Then settling does nothing. */
typedef struct {
    KirBuilder *builder;
    Element zero;
    ElementVariable high, low;
} Tally;

/* Whether an accumulator that takes in so many terms, one after another, needs a tally. */
bool tally_is_needed(const Reducer *reducer, int64_t terms);
Tally tally_open(KirBuilder *builder, const Reducer *reducer, int64_t terms, int lanes);
/* Moves `*partial` into the tally, and leaves the sum's identity in its place. */
void tally_settle(const Tally *tally, Element *partial);
/* What has been settled, plus `partial`. It never falls as `partial` grows or is settled. */
Element tally_total(const Tally *tally, Element partial);

/* How many passes of a loop make a run, if each adds so many terms to an accumulator. */
int64_t tally_run_length(HloOp fold, int64_t terms_per_pass);
/* Opens a loop over runs of `length` passes, and narrows `*begin` and `*end` to the current one. */
void tally_for_runs(KirBuilder *builder, KirValue **begin, KirValue **end, int64_t length);
