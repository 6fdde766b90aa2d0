/* The parts of a product's operands that a thread will read next. Its kernels fetch a little of
 * them before each tile, so the wait for memory passes behind the arithmetic. */
#pragma once

#include "cpu/old/product.h"

typedef struct {
    const char *line;
    int64_t length, stride, count; /* of the lines that are left */
    int64_t done;                  /* bytes of this one */
    int64_t share;                 /* cache lines for each tile */
} Prefetch;

/* It begins with the first three members set. */
struct Lookahead {
    const Product *product;
    char *const *arrays;
    const Box *task;
    Box block, next;
    Prefetch prefetches[2];
};

/* Called before each block of the task, and before each PACKED_ROWS rows of that block. */
void lookahead_begin_block(Lookahead *lookahead, const Box *block);
void lookahead_begin_rows(Lookahead *lookahead, int64_t skipped);
