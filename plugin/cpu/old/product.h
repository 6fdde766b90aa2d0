/* A product is the one loop nest under dot, convolution and Cholesky: over a list of dimensions,
 * each with a stride in all three arrays, it sums lhs times rhs into the result. The strides say
 * what a dimension is. One that does not move in the result is summed over (the depth); one that
 * does not move in the rhs makes rows, and in the lhs columns; the rest are a batch. */
#pragma once

#include "base/arena.h"
#include "base/thread_pool.h"
#include "cpu/old/move.h"
#include "cpu/old/strips.h"

typedef struct {
    ElementType types[ARRAY_COUNT];
    int count;
    const Dimension *dimensions;
    /* To add, the result has the sums' type. To subtract, it has contiguous columns too. */
    Update update;
    bool conjugates_rhs;
} ProductSpec;

/* The part of one matrix product that a thread does at a time. */
typedef struct {
    Span rows, columns, depth;
} Box;

typedef struct {
    const Microkernels *kernels;
    Arithmetic arithmetic;
    Tiling tiling;
    bool swapped; /* the operands have changed places */
    bool conjugates_rhs;
    bool offsets_lhs; /* for QUADS: 128 is added to its signed bytes, and the sums start lower */
    Update update;
    int parts; /* of an element: 2 if it is complex */
    ProductAxis batch, rows, columns, depth;

    /* The operands move into the types that the kernels read, and the sums into the result's. */
    Mover movers[ARRAY_COUNT];
    bool packs[ARRAY_COUNT]; /* whether the kernels use a copy of a block, or the array itself */
    bool prefetches[2];      /* whether the next block of an operand is fetched during this one */

    bool is_interleaved; /* a block takes one term from each of a few parts of the depth */
    int64_t panel_columns;
    int64_t block_rows, block_columns, block_depth;
    Terms terms; /* with no `runs` if each block needs its own */
    /* In the lhs and the sums, the offsets of PACKED_ROWS rows, if they are evenly spaced. */
    const int64_t *lhs_rows, *sums_rows;
    Strips whole; /* if it has columns, a matrix is this one block, wherever its arrays are */

    /* A task is some rows and columns of one slice of the depth, for one index of the batch.
     * The method, the slices and `block_depth` fix the order of each sum, so the number of threads
     * has no say in them. */
    int64_t task_rows, task_columns, slice_depth;
    int64_t row_tasks, column_tasks, slices, task_count, grain;

    /* The scratch block holds the slices' sums, if there are several, and then the workspaces. */
    int64_t sums_size, workspace_size, workspace_count, scratch_size;
    int64_t packed_offsets[ARRAY_COUNT]; /* in a workspace */

    double cycles; /* an estimate, for one thread */
} Product;

/* The type in which products are summed, or TYPE_COUNT if no kernel takes these types. */
ElementType product_sum_type(ElementType lhs, ElementType rhs, ElementType result);

const Product *old_plan(Arena *arena, const CpuTarget *target, const ProductSpec *spec);
void old_run(const Product *product, const void *lhs, const void *rhs, void *result,
                 void *scratch, ThreadPool *pool);

/* How many words the kernels see in `depth` elements. */
static inline int64_t product_depth_words(const Product *product, int64_t depth)
{
    int terms = arithmetic_terms(product->arithmetic);
    return terms == 4 ? (depth + 3) / 4 : terms == 2 ? (depth + 1) / 2 : depth * product->parts;
}

/* The bytes of one column of sums. */
static inline int product_sum_size(const Product *product)
{
    return product->movers[ARRAY_RESULT].from_size;
}

/* What Strips.rhs_stride is for an rhs that is read where it lies. */
static inline int64_t product_rhs_stride(const Product *product)
{
    int64_t stride = axis_stride(&product->columns, ARRAY_RHS);
    return product->tiling.method == METHOD_INNER ? stride : stride * product->panel_columns;
}

/* Roughly how many arithmetic operations it does. */
static inline int64_t product_work(const Product *product)
{
    double work = 2.0 * (double)(product->batch.size * product->rows.size * product->columns.size) *
                  (double)product->depth.size;
    return work < 1e15 ? (int64_t)work : (int64_t)1e15;
}
