/* The StripKernels with vectors along the columns, in which a tile of sums stays in registers while
 * the terms pass by. `last` is always how many bytes a row of sums has in its last vector. */

INLINE Vector load_in_row(Tile tile, const char *row, int vector, int64_t last)
{
    const char *from = row + vector * VECTOR_BYTES;
    return tile.masked && vector == tile.vectors - 1 ? load_masked(from, mask_first(last))
                                                     : load(from);
}

INLINE Vector load_right(Tile tile, const char *row, int vector, int64_t last)
{
    if (tile.method != METHOD_WIDENING)
        return load_in_row(tile, row, vector, last);
    const char *from = row + vector * VECTOR_BYTES / 2;
    return convert(CONVERT_BF16_F32, tile.masked && vector == tile.vectors - 1
                                         ? load_bytes(from, last / 2)
                                         : load_part(from, VECTOR_BYTES / 2));
}

INLINE void store_in_row(Tile tile, char *row, int vector, Vector value, int64_t last)
{
    if (tile.masked && vector == tile.vectors - 1)
        store_masked(row + vector * VECTOR_BYTES, value, mask_first(last));
    else
        store(row + vector * VECTOR_BYTES, value);
}

/* Only a tile that keeps the multipliers busy gains from prefetching. */
INLINE bool is_large(Tile tile)
{
    return !tile.masked && tile.method == METHOD_OUTER && tile.arithmetic != ARITHMETIC_S32 &&
           tile.rows * tile.vectors >= 12;
}

typedef Vector TileSums[MAX_STRIP_ROWS][MAX_PANEL_VECTORS];

/* The factors of the next term. */
typedef struct {
    const char *rows[MAX_STRIP_ROWS], *rhs;
    int64_t in_row, lhs_step, rhs_step;
} Factors;

INLINE void add_term(Tile tile, TileSums sums, Factors *at, int64_t last)
{
    enum { TERMS_AHEAD = 8 };
    Vector right[MAX_PANEL_VECTORS];
    const char *ahead = at->rhs + TERMS_AHEAD * at->rhs_step;
    if (is_large(tile))
        KEEP_IN_REGISTER(ahead);
    UNROLLED (j, tile.vectors) {
        right[j] = load_right(tile, at->rhs, j, last);
        if (is_large(tile) && j * VECTOR_BYTES % 64 == 0)
            __builtin_prefetch(ahead + j * VECTOR_BYTES);
    }
    UNROLLED (i, tile.rows) {
        const char *from = at->rows[i] + at->in_row;
        UNROLLED (j, tile.vectors) {
            Vector left = tile.method == METHOD_LANEWISE ? load_in_row(tile, from, j, last)
                                                         : broadcast(tile.arithmetic, from);
            sums[i][j] = multiply_add(tile.arithmetic, left, right[j], sums[i][j]);
        }
    }
    at->in_row += at->lhs_step, at->rhs += at->rhs_step;
    KEEP_IN_REGISTER(at->in_row);
    KEEP_IN_REGISTER(at->rhs);
}

INLINE void update_tile(Tile tile, TileSums sums, Update update, char *result, const int64_t *rows,
                        int64_t last)
{
    if (update != UPDATE_STORE) {
        Vector sign = update_sign(tile.arithmetic, update);
        UNROLLED (i, tile.rows)
            UNROLLED (j, tile.vectors)
                sums[i][j] = add(tile.arithmetic, sums[i][j] ^ sign,
                                 load_in_row(tile, result + rows[i], j, last));
    }
    UNROLLED (i, tile.rows) {
        char *row = result + rows[i];
        UNROLLED (j, tile.vectors)
            store_in_row(tile, row, j, sums[i][j], last);
    }
}

/* One panel of a strip: `offset` bytes into its rows, with its right factors at `panel`. */
INLINE void multiply_tile(Tile tile, const Strips *strips, int64_t row, const char *panel,
                          int64_t offset, int64_t last)
{
    if (strips->lookahead)
        lookahead_advance(strips->lookahead);
    Factors at = {.lhs_step = strips->terms.lhs_step, .rhs_step = strips->terms.rhs_step};
    TileSums sums;
    UNROLLED (i, tile.rows) {
        at.rows[i] =
            strips->lhs + strips->lhs_rows[row + i] + (tile.method == METHOD_LANEWISE ? offset : 0);
        KEEP_IN_REGISTER(at.rows[i]);
        UNROLLED (j, tile.vectors)
            sums[i][j] = tile.arithmetic == ARITHMETIC_BYTE_QUADS
                             ? load(panel + strips->depth * at.rhs_step + j * VECTOR_BYTES)
                             : (Vector){0};
    }

    const TermRun *run = strips->terms.runs;
    int64_t left = strips->depth;
    do {
        int64_t count = min_int(run->count, left);
        at.in_row = run->lhs, at.rhs = panel + run->rhs;
        left -= count, run++;
        do {
            add_term(tile, sums, &at, last);
            KEEP_IN_REGISTER(count);
        } while (--count);
    } while (left);
    update_tile(tile, sums, strips->update, strips->result + offset, strips->result_rows + row,
                last);
}

/* A masked load takes a slot from the multipliers, so whole panels have code of their own. */
INLINE int multiply_outer(Tile tile, const Strips *strips, int64_t row, int end)
{
    Tile partial = tile;
    partial.masked = true;
    int64_t bytes = strips->columns * arithmetic_word(tile.arithmetic);
    int64_t width = tile.vectors * VECTOR_BYTES;
    for (; row + tile.rows <= end; row += tile.rows) {
        const char *panel = strips->rhs;
        int64_t offset = 0;
        for (; offset + width <= bytes; offset += width, panel += strips->rhs_stride)
            multiply_tile(tile, strips, row, panel, offset, VECTOR_BYTES);
        if (offset < bytes)
            multiply_tile(partial, strips, row, panel, offset,
                          bytes - offset - (width - VECTOR_BYTES));
    }
    return (int)row;
}
