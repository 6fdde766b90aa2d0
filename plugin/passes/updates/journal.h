/* The steps by which an array is changed, and how to take them back. A step is an edit, or a result
 * of a counted loop or of a conditional that only edits an array which it is given. */
#pragma once

#include "passes/updates/place.h"

/* The most steps that are followed back from one array. It keeps the passes linear. */
enum { MOST_STEPS = 64 };

/* The array that `step` changes a small part of, without any reshapes. NULL if it is no such step.
 */
HloInstruction *journal_target(HloInstruction *step);

/* Writing `old` to `place` undoes a step. */
typedef struct {
    Place place;
    HloInstruction *old;
} JournalEntry;

/* A loop or a conditional is made to record what it overwrites, in more results. */
JournalEntry journal_entry(HloBuilder *builder, HloInstruction *step);
