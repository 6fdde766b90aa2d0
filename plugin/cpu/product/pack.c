#include "cpu/product/pack.h"

#include <string.h>

void pack_lines(const Product *product, char *to, const Block *block)
{
    const Mover *mover = &product->movers[block->array];
    Matrix lines = {to, pack_line_size(product), mover->to_size};
    move_from_block(mover, lines, block);
    if (arithmetic_has_pairs(product->arithmetic) && block->columns.count % 2)
        for (int64_t i = 0; i < block->rows.count; i++)
            memset(matrix_at(lines, i, block->columns.count).base, 0, mover->to_size);
}

enum { PIECE_DEPTH = 32, PIECE_COLUMNS = 64 };

/* Pairs that are neighbours in memory move as words, and the others are zipped from two rows. */
static void pair_up(const Product *product, Matrix panel, Matrix halves, int64_t pairs,
                    int64_t columns)
{
    if (halves.row_stride == 2)
        product->kernels->transpose[0](&(Lines){panel.base, halves.base, panel.row_stride,
                                                halves.column_stride, columns, pairs});
    else
        product->kernels->zip(
            &(Lines){panel.base, halves.base, panel.row_stride, halves.row_stride, pairs, columns});
}

static void pack_pairs(const Product *product, Matrix panel, const Block *piece)
{
    _Alignas(MEMORY_ALIGNMENT) char staged[PIECE_DEPTH * PIECE_COLUMNS * 2];
    const Mover *mover = &product->movers[ARRAY_RHS];
    int64_t depth = piece->rows.count;
    Matrix halves;
    if (mover->conversion != CONVERT_NOTHING || depth % 2 || !block_as_matrix(piece, &halves) ||
        (halves.row_stride != 2 && halves.column_stride != 2)) {
        halves = axis_stride(&product->depth, ARRAY_RHS) == mover->from_size
                     ? (Matrix){staged, 2, PIECE_DEPTH * 2}
                     : (Matrix){staged, PIECE_COLUMNS * 2, 2};
        if (depth % 2)
            memset(staged, 0, sizeof staged);
        move_from_block(mover, halves, piece);
    }
    pair_up(product, panel, halves, (depth + 1) / 2, piece->columns.count);
}

static void pack_piece(const Product *product, char *to, const Block *piece)
{
    const Mover *mover = &product->movers[ARRAY_RHS];
    int64_t width = pack_panel_size(product, 1);
    Matrix panel = {to, width, mover->to_size};
    if (arithmetic_has_pairs(product->arithmetic)) {
        pack_pairs(product, panel, piece);
        return;
    }
    move_from_block(mover, panel, piece);
    if (product->parts == 2) {
        if (product->conjugates_rhs)
            matrix_conjugate(panel, piece->rows.count, piece->columns.count);
        Lines lines = {to + width / 2,          to, width, width, piece->rows.count,
                       2 * piece->columns.count};
        product->kernels->rotate[product->arithmetic](&lines, 1);
    }
}

/* The pieces are taken in the order of the operand's memory. */
void pack_panels(const Product *product, char *to, const Block *block)
{
    Span depth = block->rows, columns = block->columns;
    bool by_rows = axis_stride(columns.axis, ARRAY_RHS) == product->movers[ARRAY_RHS].from_size;
    int64_t most = by_rows || arithmetic_has_pairs(product->arithmetic) ? PIECE_DEPTH : depth.count;
    int64_t panel_size = pack_panel_size(product, depth.count);
    for (int64_t k = 0; k < depth.count; k += most) {
        char *panel = to + pack_panel_size(product, k);
        for (int64_t j = 0; j < columns.count; j += product->panel_columns, panel += panel_size)
            pack_piece(product, panel,
                       &(Block){block->base, ARRAY_RHS, span_part(depth, k, most),
                                span_part(columns, j, product->panel_columns)});
    }
}

int64_t pack_run_length(const Product *product)
{
    const ProductAxis *depth = &product->depth;
    int64_t length = depth->size;
    for (int array = ARRAY_LHS; array <= ARRAY_RHS; array++)
        if (!product->packs[array])
            length = min_int(length, axis_run(depth, array));
    /* The two parts of a left factor are neighbours, wherever the next factor is. */
    bool scattered = axis_stride(depth, ARRAY_LHS) != product->movers[ARRAY_LHS].from_size;
    return product->parts == 2 && !product->packs[ARRAY_LHS] && scattered ? 1 : length;
}

Terms pack_find_terms(const Product *product, Span depth, TermRun *runs)
{
    const bool *packs = product->packs;
    int64_t word = product->tiling.word, length = pack_run_length(product);
    Terms terms = {runs, word, word};
    if (product->tiling.method != METHOD_INNER) {
        if (!packs[ARRAY_LHS] && product->parts == 1)
            terms.lhs_step = axis_stride(depth.axis, ARRAY_LHS);
        terms.rhs_step = packs[ARRAY_RHS] ? product->tiling.vectors * product->tiling.vector_bytes
                                          : axis_stride(depth.axis, ARRAY_RHS);
    }
    int64_t count = length - depth.first % length, words = 0;
    for (int64_t k = depth.first; k < depth.first + depth.count; k += count, count = length) {
        *runs = (TermRun){
            packs[ARRAY_LHS] ? words * terms.lhs_step : axis_offset(depth.axis, ARRAY_LHS, k),
            packs[ARRAY_RHS] ? words * terms.rhs_step : axis_offset(depth.axis, ARRAY_RHS, k),
            product_depth_words(product, count)};
        words += runs++->count;
    }
    return terms;
}
