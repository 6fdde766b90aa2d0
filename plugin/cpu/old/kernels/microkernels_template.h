/* Makes the table MICROKERNELS. The including file supplies the vector primitives and the sizes. */
#include <string.h>

#include "base/integer.h"

#define UNROLLED(index, count) UNROLL_FULLY for (int index = 0; index < (count); index++)
/* Hides how a value was made, so that the compiler neither remakes it nor derives others from it.
 */
#define KEEP_IN_REGISTER(value) __asm__("" : "+r"(value))

INLINE Vector load(const char *from)
{
    return load_part(from, VECTOR_BYTES);
}

INLINE void store(char *to, Vector value)
{
    store_part(to, value, VECTOR_BYTES);
}

#include "cpu/old/kernels/arithmetic_template.h"

#include "cpu/old/kernels/lines_template.h"
#include "cpu/old/kernels/outer_template.h"

/* clang-format off */
#define LANEWISE_SIZES(X, M, A)                                                 \
    X(M, A, 6, 1) X(M, A, 6, 2) X(M, A, 4, 1) X(M, A, 4, 2)                     \
    X(M, A, 1, 1) X(M, A, 1, 2)
/* Applies X to each kernel's method, arithmetic, rows and vectors. */
#define STRIP_KERNELS(X)                                                        \
    ARITHMETICS(OUTER_SIZES, X, OUTER) ARITHMETICS(INNER_SIZES, X, INNER)       \
    LANEWISE_SIZES(X, LANEWISE, F32) LANEWISE_SIZES(X, LANEWISE, F64)           \
    OUTER_SIZES(X, WIDENING, F32) OTHER_KERNELS(X)

#define DEFINE_STRIP(M, A, rows, vectors)                                       \
    static TARGET int M##_##A##_##rows##x##vectors(const Strips *strips, int begin, int end) \
    {                                                                           \
        Tile tile = {ARITHMETIC_##A, rows, vectors, METHOD_##M};                \
        return METHOD_##M == METHOD_INNER ? multiply_inner(tile, strips, begin, end) \
                                          : multiply_outer(tile, strips, begin, end); \
    }
#define DEFINE_CONVERT(from, to, from_size, to_size)                            \
    static TARGET void convert_##from##_##to(const Lines *lines)                \
    { convert_lines(CONVERT_##from##_##to, from_size, to_size, *lines); }
#define DEFINE_ADD(A)                                                           \
    static TARGET void add_##A(const Lines *lines)                              \
    { add_lines(ARITHMETIC_##A, *lines); }
#define DEFINE_FLOAT(A)                                                         \
    static TARGET void transpose_##A(const Lines *lines)                        \
    { transpose_lines(arithmetic_word(ARITHMETIC_##A), *lines); }               \
    static TARGET void rotate_##A(const Lines *lines, int sign)                 \
    { rotate_lines(ARITHMETIC_##A, *lines, sign); }                             \
    static TARGET void divide_##A(char *words, int64_t count, const char *by)   \
    { divide_words(ARITHMETIC_##A, words, count, by); }                         \
    static TARGET void substitute_##A(const Triangle *triangle)                 \
    { substitute_rows(ARITHMETIC_##A, *triangle); }

STRIP_KERNELS(DEFINE_STRIP)
DEFINE_ADD(F32)
DEFINE_ADD(F64)
DEFINE_ADD(S32)
CONVERSIONS(DEFINE_CONVERT)
DEFINE_FLOAT(F32)
DEFINE_FLOAT(F64)

static TARGET void copy_bytes(const Lines *lines) { convert_lines(CONVERT_NOTHING, 1, 1, *lines); }
static TARGET void zip_halves(const Lines *lines) { zip_lines(*lines); }
static TARGET void zip_bytes(const Lines *lines) { zip_byte_lines(*lines); }
static TARGET void offset_quads(const Lines *lines) { offset_quad_lines(*lines); }

#define LIST_STRIP(M, A, rows, vectors) \
    .strips[ARITHMETIC_##A][METHOD_##M].of_size[rows][vectors] = M##_##A##_##rows##x##vectors,
#define LIST_CONVERT(from, to, ...) .convert[CONVERT_##from##_##to] = convert_##from##_##to,

const Microkernels MICROKERNELS = {
    .vector_bytes = VECTOR_BYTES,
    STRIP_KERNELS(LIST_STRIP)
    CONVERSIONS(LIST_CONVERT)
    .convert[CONVERT_NOTHING] = copy_bytes,
    .transpose = {transpose_F32, transpose_F64},
    .zip = zip_halves,
    .zip_bytes = zip_bytes,
    .offset_quads = offset_quads,
    .add = {add_F32, add_F64, add_S32, add_S32, add_F32, add_S32},
    .rotate = {rotate_F32, rotate_F64},
    .divide = {divide_F32, divide_F64},
    .substitute = {substitute_F32, substitute_F64},
};
/* clang-format on */
