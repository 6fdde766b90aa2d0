/* A visit is one pass over a web's strips, which serves all the sinks that can go together. A sink
 * must wait for a later visit if it needs the whole of another's result, as a gradient needs the
 * loss. Each visit computes the web's arrays afresh, but takes earlier sinks' results as they were.
 */
#pragma once

#include "passes/strips/web.h"

/* What one strip holds of an instruction. */
typedef struct WebPiece {
    HloInstruction *whole;
    CutPlacement placement;
    int id;                     /* its place among the visit's pieces */
    struct WebPiece **operands; /* or NULL, if it is cut out of `whole` */
} WebPiece;

typedef VECTOR(WebPiece *) WebPieces;

typedef struct {
    WebPieces pieces; /* operands first */
    WebPieces
        inputs; /* those that are cut out of an array from outside, not a constant or an iota */
    WebPieces outputs; /* the sinks that something outside the visit reads */
} WebVisit;

typedef VECTOR(WebVisit) WebVisits;

/* In an order in which they can run. None, if some sink cannot be served. */
WebVisits web_plan_visits(const Web *web);
