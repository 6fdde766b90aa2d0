/* Fits blocks of any height and width to the kernels that exist. */
#pragma once

#include "cpu/old/kernels/microkernels.h"

/* The kernel that does most of a block. */
typedef struct {
    const StripKernels *kernels;
    Method method;
    int rows, vectors;
    int vector_bytes, word;
} Tiling;

/* Takes the tallest kernel of that width, and has no `rows` if there is none. */
Tiling tiling_create(const Microkernels *kernels, Arithmetic arithmetic, Method method,
                     int vectors);

void strips_multiply(const Tiling *tiling, const Strips *strips, int rows);
