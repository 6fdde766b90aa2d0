/* The rewrites that every device wants, and the machinery that runs a list of them. */
#pragma once

#include "hlo/module.h"

/* The custom call that an rng becomes. It takes nothing, and gives a u64[2] that it never repeats.
 */
#define RANDOM_STATE_TARGET "xla_exec.random_state"

/* Sets `*out_changed` if it changed the module, and else leaves it alone. */
typedef Status PassFunction(HloModule *module, bool *out_changed);

enum { MOST_NEEDS = 4 };

typedef struct {
    const char *name;
    PassFunction *run;
    bool until_stable;
    /* If not 0, it runs only if one of that many passes before it made a change. */
    int after_change;
    /* If any are named, it has nothing to do in a module that has none of these ops. */
    HloOp needs[MOST_NEEDS];
} Pass;

/* Sees the module after each pass that changed it: the place to verify and to dump. */
typedef struct {
    Status (*after_pass)(void *context, const char *name, const HloModule *module);
    void *context;
} PassObserver;

/* `observer` may be NULL. The first is for a step that is not in a list of passes. */
Status passes_observe(const PassObserver *observer, const char *name, const HloModule *module);
Status passes_run(HloModule *module, const Pass *passes, int count, const PassObserver *observer);

/* Makes a verified module runnable by the evaluator, changing as little as it can: bounded
 * dimensions become padding, and the custom calls that stand for plain HLO (Qr, ApproxTopK,
 * annotations) are expanded. The entry takes its parameters' leaves as separate parameters, and its
 * root is a `tuple` instruction of its result's leaves.
 *
 * Each bounded dimension of a parameter leaf adds an s32 parameter that holds its size, after all
 * the others, in the order of leaves and then of dimensions. Results are the same. */
Status passes_prepare(HloModule *module, const PassObserver *observer);

/* The evaluator calls a reducer as it is written. This gives a prepared module reducers in f64. */
Status passes_adapt_to_evaluator(HloModule *module, const PassObserver *observer);

/* Optimises a prepared module into the form that code generators take:
 * - No call, map, copy, opt-barrier, rng-bit-generator or select-and-scatter is left, and no
 *   bitcast-convert that changes the width.
 * - No tuple is nested. A tuple is a loop's or a branch's parameter, or the result of an op that
 *   has several, and then only get-tuple-element uses it; or it is a `tuple` instruction, which is
 *   only ever a root, or the operand of a while or a conditional. Those two always take and give
 *   tuples, and ON_HOST instructions take their leaves as separate operands.
 * - Each loop body, loop condition and branch has one caller.
 * - The callees of reduce, reduce-window, cumulative, scatter and sort hold only parameters,
 *   constants, elementwise ops and same-width bitcasts on scalars, and a root tuple.
 * - An empty array is a parameter, a tuple element or a constant, and feeds no op that computes.
 * - A constant whose elements are all alike is a broadcast scalar.
 * - Each multiply that is fused with an add has become an fma.
 * - Nothing is dead, and the module is pruned. */
Status passes_optimize(HloModule *module, const PassObserver *observer);
