/* Copies blocks of a product's operands into the order and the type that its kernels read. */
#pragma once

#include "base/integer.h"
#include "base/memory.h"
#include "cpu/old/product.h"

/* How many rows of the lhs are packed at once: whole strips, and whole squares to transpose. */
enum { PACKED_ROWS = 48 };
/* The most runs of terms in a block. */
enum { MAX_RUNS = 256 };

/* An odd number of cache lines, so that neighbouring lines fall in different sets. */
static inline int64_t pack_line_size(const Product *product)
{
    int64_t words = product_depth_words(product, product->block_depth);
    int64_t lines = divide_up(words * arithmetic_word(product->arithmetic), MEMORY_ALIGNMENT);
    return (lines | 1) * MEMORY_ALIGNMENT;
}

/* The bytes that so much of the depth takes in a panel. */
static inline int64_t pack_depth_size(const Product *product, int64_t depth)
{
    return product_depth_words(product, depth) * product->tiling.vectors *
           product->kernels->vector_bytes;
}

static inline int64_t pack_panel_size(const Product *product, int64_t depth)
{
    return pack_depth_size(product,
                           product->arithmetic == ARITHMETIC_BYTE_QUADS ? depth + 4 : depth);
}

/* Makes each row of `block`, whose columns are the depth, a line. */
void old_pack_lines(const Product *product, char *to, const Block *block);
/* Cuts `block`, whose rows are the depth, into panels. A complex row is followed by itself times
 * i, so that real kernels multiply it by the two parts of a left factor. */
void old_pack_panels(const Product *product, char *to, const Block *block);

/* How many indices of the depth, from each multiple of that number, are one run of terms. */
int64_t pack_run_length(const Product *product);
/* Says where the kernels find each word of `depth`. `runs` has room for one more than the depth
 * has whole runs, rounded up. */
Terms pack_find_terms(const Product *product, Span depth, TermRun *runs);
