/* The running values of a fusion's folds, for all the results that one pass of its outer loops
 * works on. Each of those is called an owner. */
#pragma once

#include "cpu/fused/schedule.h"
#include "emit/tally.h"

typedef struct {
    const HloInstruction *instruction;
    Reducer reducer;
    Array *const *results;
    int first;      /* among a slot's values */
    Tally *tallies; /* by owner */
} NestFold;

typedef struct {
    Emitter *emitter;
    VECTOR(NestFold) folds;
    int width; /* values in a slot */
    int slots, owners;
    int64_t terms;     /* that each value takes in */
    bool across_lanes; /* the lanes hold parts of one fold, and not a fold each */
    Element *values;   /* by owner, then slot; NULL outside the inner loops */
} Accumulators;

void accumulators_add_fold(Accumulators *accumulators, const HloInstruction *instruction,
                           Array *const *results);
void accumulators_open(Accumulators *accumulators, int owners);
/* Folds in the inputs at `point`, of which `count` lanes are in use. */
void accumulators_take(Accumulators *accumulators, int owner, int slot, const Point *point,
                       int count);
/* Whether a loop that adds so many terms to each value must go in runs, and settle after each. */
bool accumulators_need_runs(const Accumulators *accumulators, int64_t terms);
void accumulators_settle(Accumulators *accumulators);
/* Stores a scan's value so far. */
void accumulators_store_running(Accumulators *accumulators, int owner, const Index *offset);
/* Stores each owner's results at its offset. */
void accumulators_close(Accumulators *accumulators, const Index *const *offsets);

/* Around a loop, the values live in variables. */
ElementVariable *accumulators_declare(const Accumulators *accumulators);
void accumulators_read(Accumulators *accumulators, const ElementVariable *variables);
void accumulators_write(const Accumulators *accumulators, const ElementVariable *variables);
