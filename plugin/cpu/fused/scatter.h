/* The body of a scatter's loops. */
#pragma once

#include "emit/element/lanes.h"
#include "emit/emitter.h"

/* The window that was written last, in registers. An update that lands on it again then need not
 * wait for a trip through memory. For a scatter into one array, whose windows are one piece each
 * and never overlap in part. */
typedef struct {
    KirValue *offset; /* a variable, or NULL if none is kept */
    ElementVariable value;
} LastWindow;

LastWindow scatter_keep_last(KirBuilder *builder, ElementType type, int lanes);

/* The lanes lie within one window, so they land on different elements, or none of them does. */
void scatter_window(Emitter *emitter, const HloInstruction *scatter, const Point *point,
                    Array *const *results, LastWindow last);
/* Fetches what the same call of scatter_window() will need. */
void scatter_prefetch(Emitter *emitter, const HloInstruction *scatter, const Point *point,
                      Array *const *results);
/* Whether the window that begins at `point` lands in one of the target's `parts` from `begin` up to
 * `end`. */
KirValue *scatter_lands_in(Emitter *emitter, const HloInstruction *scatter, const Point *point,
                           int64_t parts, KirValue *begin, KirValue *end);
/* Each of the first `count` lanes has an index of its own. Two may be equal, so they land in turn
 * unless they are known to be evenly spaced. */
void scatter_lanes(Emitter *emitter, const HloInstruction *scatter, const Point *point, int count,
                   Array *const *results, LastWindow last);
