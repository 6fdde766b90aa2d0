/* A visit is one pass over a web's strips, which serves all the sinks that can go together. A sink
 * must wait for a later visit if it needs the whole of another's result, as a gradient needs the
 * loss. Each visit computes the web's arrays afresh, but takes earlier sinks' results as they were.
 */
#pragma once

#include "passes/strips/web.h"

/* What one strip holds of an instruction. */
typedef struct Piece {
    HloInstruction *whole;
    Placement placement;
    int id;                  /* its place among the visit's pieces */
    struct Piece **operands; /* or NULL, if it is cut out of `whole` */
} Piece;

typedef VECTOR(Piece *) Pieces;

typedef struct {
    Pieces pieces;  /* operands first */
    Pieces inputs;  /* those that are cut out of an array from outside, not a constant or an iota */
    Pieces outputs; /* the sinks that something outside the visit reads */
} WebVisit;

typedef VECTOR(WebVisit) WebVisits;

/* In an order in which they can run. None, if some sink cannot be served. */
WebVisits web_plan_visits(const Web *web);
