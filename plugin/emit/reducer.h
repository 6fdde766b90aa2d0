/* What is known about the computation that an op folds its elements with. */
#pragma once

#include "emit/element/element.h"

typedef enum {
    REDUCER_OPAQUE,    /* applied in order, from the initial values */
    REDUCER_MONOID,    /* one commutative op with an identity: any order will do */
    REDUCER_SELECTION, /* picks a value and its position, as argmax does */
} ReducerKind;

typedef struct {
    ReducerKind kind;
    const HloComputation *computation;
    int count;        /* how many arrays it folds together */
    HloOp op;         /* a monoid's */
    ElementType type; /* what a monoid accumulates in, which may be wider than its elements */
} Reducer;

/* For a reduce, a reduce-window or a cumulative. */
Reducer reducer_of(const HloInstruction *instruction);
/* A monoid's identity, as one element of its type. */
Literal reducer_identity(Arena *arena, const Reducer *reducer);

/* An element as an accumulator. element_convert() turns one back. */
Element reducer_widen(KirBuilder *builder, const Reducer *reducer, Element element);
/* Folds the next elements, widened, into `accumulators` in the lanes of `mask`, which may be NULL.
 */
void reducer_step(Arena *arena, KirBuilder *builder, const Reducer *reducer, Element *accumulators,
                  const Element *elements, KirValue *mask);
/* Folds in the accumulators of another part of the same array, whichever part came first. */
void reducer_merge(Arena *arena, KirBuilder *builder, const Reducer *reducer, Element *accumulators,
                   const Element *others);
