/* Inner products and substitution, written on an instruction set's primitives. Each is inlined with
 * a constant arithmetic and size, so that its loops unroll and its sums live in registers. */

/* In assembly, because a compiler that sees a sum cast between types copies it in every step. */
INLINE Vector multiply_add(Arithmetic arithmetic, Vector a, Vector b, Vector sum)
{
    if (arithmetic == ARITHMETIC_F32)
        __asm__("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    else if (arithmetic == ARITHMETIC_F64)
        __asm__("vfmadd231pd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    else if (arithmetic == ARITHMETIC_S32)
        __asm__("vpaddd %1, %0, %0" : "+v"(sum) : "v"(WIDE(mullo_epi32)(a, b)));
    else
        sum = multiply_add_terms(arithmetic, a, b, sum);
    return sum;
}

INLINE Vector add(Arithmetic arithmetic, Vector a, Vector b)
{
    if (arithmetic == ARITHMETIC_F64)
        return (Vector)((Doubles)a + (Doubles)b);
    if (arithmetic == ARITHMETIC_F32 || arithmetic == ARITHMETIC_BF16_PAIRS)
        return (Vector)((Floats)a + (Floats)b);
    return WIDE(add_epi32)(a, b);
}

INLINE Vector broadcast(Arithmetic arithmetic, const char *from)
{
    float narrow;
    double wide;
    if (arithmetic == ARITHMETIC_F64)
        return memcpy(&wide, from, 8), (Vector)WIDE(set1_pd)(wide);
    return memcpy(&narrow, from, 4), (Vector)WIDE(set1_ps)(narrow);
}

/* The bits to flip in a sum before it is added to the result. */
INLINE Vector update_sign(Arithmetic arithmetic, Update update)
{
    Vector sign =
        arithmetic == ARITHMETIC_F64 ? (Vector)WIDE(set1_pd)(-0.0) : (Vector)WIDE(set1_ps)(-0.0f);
    return update == UPDATE_SUBTRACT ? sign : (Vector){0};
}

typedef struct {
    Arithmetic arithmetic;
    int rows, vectors;
    Method method;
    bool masked; /* the last vector may be partial */
} Tile;

INLINE Vector tile_load(Tile tile, const char *from, Mask mask)
{
    return tile.masked ? load_masked(from, mask) : load(from);
}

/* The sums of the lanes of the first 16 / word vectors, in the first block. */
INLINE Vector sum_lanes(Arithmetic arithmetic, const Vector *vectors)
{
    Vector a = vectors[0], b = vectors[1];
    if (arithmetic != ARITHMETIC_F64) {
        Vector c = vectors[2], d = vectors[3];
        a = add(arithmetic, WIDE(unpacklo_epi32)(a, b), WIDE(unpackhi_epi32)(a, b));
        b = add(arithmetic, WIDE(unpacklo_epi32)(c, d), WIDE(unpackhi_epi32)(c, d));
    }
    Vector sums = add(arithmetic, WIDE(unpacklo_epi64)(a, b), WIDE(unpackhi_epi64)(a, b));
    if (VECTOR_BYTES > 32)
        sums = add(arithmetic, sums, swap_blocks(sums, 32));
    return add(arithmetic, sums, swap_blocks(sums, 16));
}

INLINE void update_block(Arithmetic arithmetic, Update update, char *to, Vector sums, int64_t bytes)
{
    if (update != UPDATE_STORE)
        sums = add(arithmetic, sums ^ update_sign(arithmetic, update),
                   bytes >= 16 ? load_part(to, 16) : load_masked(to, mask_first(bytes)));
    if (bytes >= 16)
        store_part(to, sums, 16);
    else
        store_masked(to, sums, mask_first(bytes));
}

INLINE void update_word(Arithmetic arithmetic, Update update, char *to, Vector sums, int lane)
{
    int word = arithmetic_word(arithmetic);
    if (update != UPDATE_STORE)
        sums = add(arithmetic, sums ^ update_sign(arithmetic, update), broadcast(arithmetic, to));
    memcpy(to, (const char *)&sums + lane * word, word);
}

INLINE void update_row(Tile tile, const Strips *strips, char *row, const Vector *sums,
                       int64_t column, int64_t apart)
{
    int word = arithmetic_word(tile.arithmetic), block = 16 / word;
    UNROLLED (j, INNER_COLUMNS / block) {
        int64_t first = column + j * block * apart;
        Vector totals = sum_lanes(tile.arithmetic, &sums[j * block]);
        if (apart > 1) {
            UNROLLED (lane, block)
                if (first + lane * apart < strips->columns)
                    update_word(tile.arithmetic, strips->update,
                                row + (first + lane * apart) * word, totals, lane);
        } else if (first < strips->columns) {
            update_block(tile.arithmetic, strips->update, row + first * word, totals,
                         (strips->columns - first) * word);
        }
    }
}

INLINE void inner_step(Tile tile, Vector sums[][INNER_COLUMNS], const char *const *lhs,
                       const char *const *rhs, TermRun *run, Mask mask)
{
    Vector right[INNER_COLUMNS];
    UNROLLED (j, INNER_COLUMNS)
        right[j] = tile_load(tile, rhs[j] + run->rhs, mask);
    UNROLLED (i, tile.rows) {
        Vector left = tile_load(tile, lhs[i] + run->lhs, mask);
        UNROLLED (j, INNER_COLUMNS)
            sums[i][j] = multiply_add(tile.arithmetic, left, right[j], sums[i][j]);
    }
    run->lhs += VECTOR_BYTES, run->rhs += VECTOR_BYTES;
    KEEP_IN_REGISTER(run->lhs);
    KEEP_IN_REGISTER(run->rhs);
}

/* The tile's columns are `apart`. */
INLINE void multiply_inner_tile(Tile tile, const Strips *strips, int64_t row, int64_t column,
                                int64_t apart)
{
    Tile partial = tile;
    partial.masked = true;
    int word = arithmetic_word(tile.arithmetic), lanes = VECTOR_BYTES / word;
    const char *lhs[MAX_STRIP_ROWS], *rhs[INNER_COLUMNS];
    Vector sums[MAX_STRIP_ROWS][INNER_COLUMNS];
    /* Columns past the end repeat the last one, and are not stored. */
    UNROLLED (j, INNER_COLUMNS)
        rhs[j] =
            strips->rhs + min_int(column + j * apart, strips->columns - 1) * strips->rhs_stride;
    UNROLLED (i, tile.rows) {
        lhs[i] = strips->lhs + strips->lhs_rows[row + i];
        UNROLLED (j, INNER_COLUMNS)
            sums[i][j] = (Vector){0};
    }

    const TermRun *next = strips->terms.runs;
    int64_t left = strips->depth;
    do {
        TermRun run = *next++;
        run.count = min_int(run.count, left);
        left -= run.count;
        for (; run.count >= lanes; run.count -= lanes)
            inner_step(tile, sums, lhs, rhs, &run, (Mask){0});
        if (run.count)
            inner_step(partial, sums, lhs, rhs, &run, mask_first(run.count * word));
    } while (left);

    UNROLLED (i, tile.rows)
        update_row(tile, strips, strips->result + strips->result_rows[row + i], sums[i], column,
                   apart);
}

/* Memory comes fastest as a few streams that each run straight on, which neighbouring columns are
 * not. Long columns are worth storing their sums one at a time for that. */
INLINE int multiply_inner(Tile tile, const Strips *strips, int64_t row, int end)
{
    int64_t tiles = divide_up(strips->columns, INNER_COLUMNS);
    bool spreads = strips->depth >= 64 * tile.rows && strips->columns >= 64;
    for (; row + tile.rows <= end; row += tile.rows) {
        for (int64_t i = 0; i < tiles; i++) {
            if (strips->lookahead)
                lookahead_advance(strips->lookahead);
            multiply_inner_tile(tile, strips, row, spreads ? i : i * INNER_COLUMNS,
                                spreads ? tiles : 1);
        }
    }
    return (int)row;
}

INLINE Vector multiply(Arithmetic arithmetic, Vector a, Vector b)
{
    return arithmetic == ARITHMETIC_F64 ? (Vector)((Doubles)a * (Doubles)b)
                                        : (Vector)((Floats)a * (Floats)b);
}

/* Like the BLAS, this multiplies by the diagonal's reciprocals: dividing takes far longer. */
INLINE void substitute_rows(Arithmetic arithmetic, Triangle triangle)
{
    Vector inverses[MAX_STRIP_ROWS], rows[MAX_STRIP_ROWS];
    UNROLLED (i, MAX_STRIP_ROWS) {
        const char *at = triangle.matrix + i * (triangle.row_stride + triangle.column_stride);
        bool unit = triangle.unit_diagonal || i >= triangle.rows;
        inverses[i] = arithmetic == ARITHMETIC_F64
                          ? (Vector)WIDE(set1_pd)(unit ? 1 : 1 / *(const double *)at)
                          : (Vector)WIDE(set1_ps)(unit ? 1 : 1 / *(const float *)at);
    }
    int64_t bytes = triangle.columns * arithmetic_word(arithmetic);
    for (char *unknowns = triangle.panel; unknowns < triangle.panel + bytes;
         unknowns += VECTOR_BYTES) {
        UNROLLED (i, MAX_STRIP_ROWS) {
            if (i >= triangle.rows)
                break;
            const char *factors = triangle.matrix + i * triangle.row_stride;
            Vector rest = load(unknowns + i * triangle.panel_stride);
            UNROLLED (j, i) {
                Vector factor = broadcast(arithmetic, factors + j * triangle.column_stride);
                rest =
                    arithmetic == ARITHMETIC_F64
                        ? (Vector)WIDE(fnmadd_pd)((Doubles)factor, (Doubles)rows[j], (Doubles)rest)
                        : (Vector)WIDE(fnmadd_ps)((Floats)factor, (Floats)rows[j], (Floats)rest);
            }
            rows[i] = multiply(arithmetic, rest, inverses[i]);
            store(unknowns + i * triangle.panel_stride, rows[i]);
        }
    }
}
