/* Copies an array of any rank between two layouts, on several threads. */
#pragma once

#include "base/arena.h"
#include "base/thread_pool.h"
#include "cpu/product/move.h"

typedef struct {
    Mover mover;
    Dimension rows, columns;
    ProductAxis others;
    int64_t row_parts; /* a large matrix is several tasks */
} Copy;

/* The source's strides are those of ARRAY_LHS, and the target's those of ARRAY_RESULT. */
const Copy *copy_plan(Arena *arena, Mover mover, const Dimension *dimensions, int count);
void copy_run(const Copy *copy, void *to, const void *from, ThreadPool *pool);

void fill_with_zeros(void *to, int64_t size, ThreadPool *pool);
