/* The innermost loops of linear algebra, compiled once for each instruction set.
 * Here, as in the whole folder, offsets and strides are in bytes. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "cpu/target.h"

/* What one lane does. A lane holds a word, of 8 bytes for f64 and of 4 otherwise. The word of a
 * PAIRS operand is two neighbouring terms of a sum, and its products go to one f32 or s32. The
 * word of QUADS is four bytes, which are unsigned in the lhs and signed in the rhs. After a panel
 * of those comes one more row, from which the sums start. */
typedef enum {
    ARITHMETIC_F32,
    ARITHMETIC_F64,
    ARITHMETIC_S32,
    ARITHMETIC_S16_PAIRS,
    ARITHMETIC_BF16_PAIRS,
    ARITHMETIC_BYTE_QUADS,
    ARITHMETIC_COUNT
} Arithmetic;

/* What becomes of the result's old value. Only floats subtract. */
typedef enum { UPDATE_STORE, UPDATE_ADD, UPDATE_SUBTRACT } Update;

/* Evenly spaced terms of a sum: where the factors of the first are, and how many there are. */
typedef struct {
    int64_t lhs, rhs, count;
} TermRun;

/* The terms of a sum come in runs, so that one kernel walks a matrix, its transpose or the window
 * of a convolution. */
typedef struct {
    const TermRun *runs;
    int64_t lhs_step, rhs_step; /* within a run */
} Terms;

typedef struct Lookahead Lookahead;
/* Fetches one tile's share of what will be read next. */
void lookahead_advance(Lookahead *lookahead);

/* A block of a product. Its rows come in strips as tall as the kernel. Its columns are contiguous
 * in the result, and come in panels as wide as the kernel; the last may end in its last vector. */
typedef struct {
    const char *lhs, *rhs;
    char *result;
    const int64_t *lhs_rows, *result_rows; /* the offset of each row */
    Terms terms;
    int64_t rhs_stride;     /* from panel to panel; for an inner product, from column to column */
    int64_t depth, columns; /* in words; the depth may end within a run */
    Update update;
    Lookahead *lookahead; /* or NULL */
} Strips;

/* Does whole strips from row `begin`, up to row `end`, and returns the first row not done. */
typedef int StripKernel(const Strips *strips, int begin, int end);

enum { MAX_STRIP_ROWS = 8, MAX_PANEL_VECTORS = 4, INNER_COLUMNS = 4 };
/* The most terms that are summed one after another. */
enum { MAX_TERMS = 512 };

typedef enum {
    /* result[i][j] = sum of lhs[i][k] * rhs[k][j], with vectors along j. */
    METHOD_OUTER,
    /* The same for f32, but the rhs is bf16, and is widened as it is read. */
    METHOD_WIDENING,
    /* result[i][j] = sum of lhs[i][k][j] * rhs[k][j], likewise. For f32 and f64. */
    METHOD_LANEWISE,
    /* result[i][j] = sum of lhs[i][k] * rhs[j][k], with vectors along k. It counts as one wide. */
    METHOD_INNER,
    METHOD_COUNT
} Method;

/* Indexed by the number of rows, then of vectors. Some sizes are NULL, but never a single row. */
typedef struct {
    StripKernel *of_size[MAX_STRIP_ROWS + 1][MAX_PANEL_VECTORS + 1];
} StripKernels;

/* At most MAX_STRIP_ROWS rows of real unknowns, padded to whole vectors, and the lower triangle to
 * solve them against in place. */
typedef struct {
    const char *matrix;
    char *panel;
    int64_t row_stride, column_stride, panel_stride;
    int64_t rows, columns;
    bool unit_diagonal;
} Triangle;

/* `count` lines of `length` contiguous elements, on their way from one place to another. */
typedef struct {
    char *to;
    const char *from;
    int64_t to_stride, from_stride;
    int64_t count, length;
} Lines;

typedef void LinesKernel(const Lines *lines);

/*  from  to    bytes of each */
#define CONVERSIONS(X) \
    X(BF16, F32, 2, 4) \
    X(F16, F32, 2, 4)  \
    X(F32, BF16, 4, 2) \
    X(F32, F16, 4, 2)  \
    X(F32, F64, 4, 8)  \
    X(S8, S16, 1, 2)   \
    X(U8, S16, 1, 2)   \
    X(S8, S32, 1, 4)   \
    X(U8, S32, 1, 4)   \
    X(S16, S32, 2, 4)  \
    X(U16, S32, 2, 4)  \
    X(S32, S8, 4, 1)   \
    X(S32, S16, 4, 2)

typedef enum {
    CONVERT_NOTHING, /* copies: its elements are bytes */
#define X(from, to, ...) CONVERT_##from##_##to,
    CONVERSIONS(X)
#undef X
        CONVERSION_COUNT
} Conversion;

typedef struct Microkernels {
    int vector_bytes;
    StripKernels strips[ARITHMETIC_COUNT][METHOD_COUNT];
    LinesKernel *convert[CONVERSION_COUNT];
    /* Element j of line i becomes element i of line j. For 4 bytes, and for 8. */
    LinesKernel *transpose[2];
    /* Zips lines 2i and 2i + 1, of 16-bit elements, into line i. `count` counts the zipped. */
    LinesKernel *zip;
    /* Likewise for lines 4i to 4i + 3, of bytes. */
    LinesKernel *zip_bytes;
    /* Multiplies the sum of each column of QUADS by -128. The lines are whole vectors. */
    LinesKernel *offset_quads;
    /* Adds to the words at `to`. */
    LinesKernel *add[ARITHMETIC_COUNT];
    /* For f32 and f64. Rotating multiplies complex numbers, `length` parts in all, by `sign` * i.
     */
    void (*rotate[2])(const Lines *lines, int sign);
    void (*divide[2])(char *words, int64_t count, const char *divisor);
    void (*substitute[2])(const Triangle *triangle);
} Microkernels;

static inline int arithmetic_word(Arithmetic arithmetic)
{
    return arithmetic == ARITHMETIC_F64 ? 8 : 4;
}

/* How many terms of a sum a word holds. */
static inline int arithmetic_terms(Arithmetic arithmetic)
{
    if (arithmetic == ARITHMETIC_BYTE_QUADS)
        return 4;
    return arithmetic == ARITHMETIC_S16_PAIRS || arithmetic == ARITHMETIC_BF16_PAIRS ? 2 : 1;
}
