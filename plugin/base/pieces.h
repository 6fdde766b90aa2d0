/* A file as a list of blocks that lie elsewhere, so that a large one is never copied. */
#pragma once

#include "base/vector.h"

typedef struct {
    const void *bytes;
    int64_t size;
} Piece;

typedef VECTOR(Piece) Pieces;
