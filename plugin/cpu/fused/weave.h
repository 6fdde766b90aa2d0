/* Stores whose lanes lie a few elements apart, as one field of an array of points does. They wait
 * for the stores of the other fields, and then all are woven into whole vectors. */
#pragma once

#include "emit/emitter.h"

enum { MOST_WOVEN = 8 };

typedef struct {
    Array *array;
    const Index *offset;
    Element element;
} Strand;

/* Start from `emitter`. */
typedef struct {
    Emitter *emitter;
    VECTOR(Strand) waiting;
} Weave;

/* Like emit_store(), but it may take effect as late as the next weave_finish(). */
void weave_store(Weave *weave, Strand strand);
void weave_finish(Weave *weave);
