#include "cpu/old/pack.h"

#include <string.h>

/* A line has room for whole words. What lies past its end meets zeros in the rhs. */
static void flip_signs(char *line, int64_t count)
{
    for (uint64_t word; count > 0; count -= (int64_t)sizeof word, line += sizeof word) {
        memcpy(&word, line, sizeof word);
        word ^= 0x8080808080808080;
        memcpy(line, &word, sizeof word);
    }
}

void old_pack_lines(const Product *product, char *to, const Block *block)
{
    const Mover *mover = &product->movers[block->array];
    Matrix lines = {to, pack_line_size(product), mover->to_size};
    move_from_block(mover, lines, block);
    for (int64_t i = 0; product->offsets_lhs && i < block->rows.count; i++)
        flip_signs(matrix_at(lines, i, 0).base, block->columns.count);
    if (arithmetic_terms(product->arithmetic) == 2 && block->columns.count % 2)
        for (int64_t i = 0; i < block->rows.count; i++)
            memset(matrix_at(lines, i, block->columns.count).base, 0, mover->to_size);
}

enum { PIECE_DEPTH = 32, PIECE_COLUMNS = 64 };

/* Terms that are neighbours in memory move as words, and the others are zipped from several rows.
 */
static void pack_words(const Product *product, Matrix panel, const Block *piece)
{
    _Alignas(MEMORY_ALIGNMENT) char staged[PIECE_DEPTH * PIECE_COLUMNS * 2];
    const Mover *mover = &product->movers[ARRAY_RHS];
    int64_t depth = piece->rows.count, columns = piece->columns.count, size = mover->to_size;
    bool is_ragged = depth * size % 4 != 0;
    Matrix terms;
    if (mover->conversion != CONVERT_NOTHING || is_ragged || !block_as_matrix(piece, &terms) ||
        (terms.row_stride != size && terms.column_stride != size)) {
        terms = axis_stride(&product->depth, ARRAY_RHS) == mover->from_size
                    ? (Matrix){staged, size, PIECE_DEPTH * size}
                    : (Matrix){staged, PIECE_COLUMNS * size, size};
        if (is_ragged)
            memset(staged, 0, sizeof staged);
        move_from_block(mover, terms, piece);
    }
    const Microkernels *kernels = product->kernels;
    int64_t words = product_depth_words(product, depth);
    if (terms.row_stride == size)
        kernels->transpose[0](&(Lines){panel.base, terms.base, panel.row_stride,
                                       terms.column_stride, columns, words});
    else
        (size == 2 ? kernels->zip : kernels->zip_bytes)(
            &(Lines){panel.base, terms.base, panel.row_stride, terms.row_stride, words, columns});
}

static void pack_piece(const Product *product, char *to, const Block *piece)
{
    const Mover *mover = &product->movers[ARRAY_RHS];
    int64_t width = pack_depth_size(product, 1);
    Matrix panel = {to, width, mover->to_size};
    if (arithmetic_terms(product->arithmetic) > 1) {
        pack_words(product, panel, piece);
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

static void start_sums(const Product *product, char *panel, int64_t depth)
{
    int64_t width = pack_depth_size(product, 1);
    int64_t words = product->offsets_lhs ? product_depth_words(product, depth) : 0;
    product->kernels->offset_quads(
        &(Lines){panel + pack_depth_size(product, depth), panel, 0, width, words, width});
}

/* The pieces are taken in the order of the operand's memory. */
void old_pack_panels(const Product *product, char *to, const Block *block)
{
    Span depth = block->rows, columns = block->columns;
    bool by_rows = axis_stride(columns.axis, ARRAY_RHS) == product->movers[ARRAY_RHS].from_size;
    int64_t most = by_rows || arithmetic_terms(product->arithmetic) > 1 ? PIECE_DEPTH : depth.count;
    int64_t panel_size = pack_panel_size(product, depth.count);
    for (int64_t k = 0; k < depth.count; k += most) {
        char *panel = to + pack_depth_size(product, k);
        for (int64_t j = 0; j < columns.count; j += product->panel_columns, panel += panel_size)
            pack_piece(product, panel,
                       &(Block){block->base, ARRAY_RHS, span_part(depth, k, most),
                                span_part(columns, j, product->panel_columns)});
    }
    if (product->arithmetic == ARITHMETIC_BYTE_QUADS)
        for (int64_t j = 0; j < columns.count; j += product->panel_columns, to += panel_size)
            start_sums(product, to, depth.count);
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
