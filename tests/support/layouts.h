/* How a differential test's arguments and results meet the layouts that its program declares.
 *
 * The host's side follows the trial's own port, and the evaluator arranges it, as a transpose. The
 * plugin's side follows the port that came through the reader and the passes, and copies as a
 * transfer does. So a wrong copy gives wrong results, and so does a layout that was lost. */
#pragma once

#include "base/thread_pool.h"
#include "hlo/module.h"
#include "support/guarded.h"

typedef struct {
    Arena *arena;
    ThreadPool *pool;
    GuardSide side; /* of the host's array */
} LayoutCrossing;

/* Fills the plugin's `target` from the host's array that holds `value`. */
Status layouts_bring_in(LayoutCrossing crossing, const HloPort *declared, const HloPort *compiled,
                        Literal value, void *target);
/* Sets `*value`, which is in the plugin's memory, to what the host would find in its own array. */
Status layouts_take_out(LayoutCrossing crossing, const HloPort *declared, const HloPort *compiled,
                        Literal *value);
