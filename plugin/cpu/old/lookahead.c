#include "cpu/old/lookahead.h"

#include "cpu/old/pack.h"

enum {
    CACHE_LINE = 64,
    /* A core has only so many misses in flight, and would stall on any more. */
    LARGEST_SHARE = 48,
};

/* Spreads `block` over some tiles, if it is evenly spaced lines. */
static Prefetch spread(const Block *block, int element_size, int64_t tiles)
{
    Matrix lines;
    int64_t count = block->rows.count, length = block->columns.count;
    if (!count || !length || !block_as_matrix(block, &lines))
        return (Prefetch){0};
    if (lines.column_stride != element_size)
        lines = matrix_transposed(lines), count = length, length = block->rows.count;
    if (lines.column_stride != element_size)
        return (Prefetch){0};

    int64_t stride = lines.row_stride;
    length *= element_size;
    if (stride == length)
        length *= count, count = 1;
    if (((uintptr_t)lines.base | (uintptr_t)stride) % CACHE_LINE)
        length += CACHE_LINE - 1;
    int64_t share = divide_up(count * divide_up(length, CACHE_LINE), tiles);
    return (Prefetch){lines.base, length, stride, count, .share = min_int(share, LARGEST_SHARE)};
}

/* Has `array`'s part of `next` fetched while so many rows of the present block are multiplied. */
static void aim(Lookahead *lookahead, ArrayRole array, const Box *next, int64_t rows)
{
    const Product *product = lookahead->product;
    if (!product->prefetches[array])
        return;
    Block block = {lookahead->arrays[array], array, array == ARRAY_LHS ? next->rows : next->columns,
                   next->depth};
    int64_t tiles = divide_up(rows, product->tiling.rows) *
                    divide_up(lookahead->block.columns.count, product->panel_columns);
    lookahead->prefetches[array] = spread(&block, product->movers[array].from_size, tiles);
}

/* Moves `span` on within `whole`. Returns whether it has come round to the start. */
static bool step(Span *span, Span whole, int64_t most)
{
    int64_t skipped = span->first + span->count - whole.first;
    *span = span_part(whole, skipped % whole.count, most);
    return skipped == whole.count;
}

void lookahead_begin_block(Lookahead *lookahead, const Box *block)
{
    const Product *product = lookahead->product;
    const Box *task = lookahead->task;
    Box *next = &lookahead->next;
    *next = lookahead->block = *block;
    if (step(&next->depth, task->depth, product->block_depth) &&
        step(&next->rows, task->rows, product->block_rows) &&
        step(&next->columns, task->columns, product->block_columns))
        next->depth.count = 0;
    aim(lookahead, ARRAY_RHS, next, block->rows.count);
}

void lookahead_begin_rows(Lookahead *lookahead, int64_t skipped)
{
    int64_t left = lookahead->block.rows.count - skipped;
    Box next = left > PACKED_ROWS ? lookahead->block : lookahead->next;
    next.rows = span_part(next.rows, left > PACKED_ROWS ? skipped + PACKED_ROWS : 0, PACKED_ROWS);
    aim(lookahead, ARRAY_LHS, &next, min_int(left, PACKED_ROWS));
}

static void fetch_share(Prefetch *prefetch)
{
    Prefetch at = *prefetch;
    for (int64_t i = 0; i < at.share && at.count; i++) {
        __builtin_prefetch(at.line + at.done, 0, 2);
        at.done += CACHE_LINE;
        if (at.done >= at.length)
            at.line += at.stride, at.done = 0, at.count--;
    }
    *prefetch = at;
}

void lookahead_advance(Lookahead *lookahead)
{
    fetch_share(&lookahead->prefetches[ARRAY_LHS]);
    fetch_share(&lookahead->prefetches[ARRAY_RHS]);
}
