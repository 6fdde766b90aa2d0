/* The kernels that move and convert lines of elements, written on an instruction set's primitives.
 */

typedef uint32_t Words __attribute__((vector_size(VECTOR_BYTES)));
typedef float HalfFloats __attribute__((vector_size(VECTOR_BYTES / 2)));

INLINE Vector round_to_bf16(Vector value)
{
    Words bits = (Words)value, is_nan = (Words)((bits & 0x7fffffff) > 0x7f800000);
    Words rounded = (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
    return truncate_to_16((Vector)((rounded & ~is_nan) | ((bits >> 16 | 0x40) & is_nan)));
}

/* The narrower elements lie in the low part of their vector. */
INLINE Vector convert(Conversion conversion, Vector value)
{
    switch (conversion) {
    case CONVERT_BF16_F32: return WIDE(slli_epi32)(WIDE(cvtepu16_epi32)(LOW_HALF(value)), 16);
    case CONVERT_F16_F32: return (Vector)WIDE(cvtph_ps)(LOW_HALF(value));
    case CONVERT_F32_BF16: return round_to_bf16(value);
    case CONVERT_F32_F16: return FROM_HALF(WIDE(cvtps_ph)((Floats)value, 0));
    case CONVERT_F32_F64: return (Vector)WIDE(cvtps_pd)((HalfFloats)LOW_HALF(value));
    case CONVERT_S8_S16: return WIDE(cvtepi8_epi16)(LOW_HALF(value));
    case CONVERT_U8_S16: return WIDE(cvtepu8_epi16)(LOW_HALF(value));
    case CONVERT_S8_S32: return WIDE(cvtepi8_epi32)(LOW_QUARTER(value));
    case CONVERT_U8_S32: return WIDE(cvtepu8_epi32)(LOW_QUARTER(value));
    case CONVERT_S16_S32: return WIDE(cvtepi16_epi32)(LOW_HALF(value));
    case CONVERT_U16_S32: return WIDE(cvtepu16_epi32)(LOW_HALF(value));
    case CONVERT_S32_S8: return truncate_to_8(value);
    case CONVERT_S32_S16: return truncate_to_16(value);
    default: return value;
    }
}

INLINE void convert_lines(Conversion conversion, int from_size, int to_size, Lines lines)
{
    int lanes = VECTOR_BYTES / (from_size > to_size ? from_size : to_size);
    for (int64_t i = 0; i < lines.count; i++) {
        const char *from = lines.from + i * lines.from_stride;
        char *to = lines.to + i * lines.to_stride;
        int64_t left = lines.length;
        for (; left >= lanes; left -= lanes, from += lanes * from_size, to += lanes * to_size)
            store_part(to, convert(conversion, load_part(from, lanes * from_size)),
                       lanes * to_size);
        if (left)
            store_bytes(to, convert(conversion, load_bytes(from, left * from_size)),
                        left * to_size);
    }
}

/* These move at most a vector, of `bytes` that are a multiple of four. */
INLINE Vector load_up_to(const char *from, int64_t bytes)
{
    return bytes >= VECTOR_BYTES ? load(from) : load_masked(from, mask_first(bytes));
}

INLINE void store_up_to(char *to, Vector value, int64_t bytes)
{
    if (bytes >= VECTOR_BYTES)
        store(to, value);
    else
        store_masked(to, value, mask_first(bytes));
}

/* Transposes within each block of 16 bytes, and then the blocks. */
INLINE void transpose_square(int size, Vector *lines)
{
    int group = 16 / size;
    UNROLLED (i, VECTOR_BYTES / 16) {
        Vector *at = &lines[i * group], a = at[0], b = at[1];
        if (size == 4) {
            Vector c = WIDE(unpackhi_epi32)(a, b), d = WIDE(unpackhi_epi32)(at[2], at[3]);
            a = WIDE(unpacklo_epi32)(a, b);
            b = WIDE(unpacklo_epi32)(at[2], at[3]);
            at[2] = WIDE(unpacklo_epi64)(c, d);
            at[3] = WIDE(unpackhi_epi64)(c, d);
        }
        at[0] = WIDE(unpacklo_epi64)(a, b);
        at[1] = WIDE(unpackhi_epi64)(a, b);
    }
    UNROLLED (i, group)
        transpose_blocks(&lines[i], group);
}

/* `lines` is at most a square of vectors. */
INLINE void transpose_tile(int size, Lines lines)
{
    Vector square[VECTOR_BYTES / 4];
    UNROLLED (i, VECTOR_BYTES / size)
        square[i] = i < lines.count
                        ? load_up_to(lines.from + i * lines.from_stride, lines.length * size)
                        : (Vector){0};
    transpose_square(size, square);
    UNROLLED (i, VECTOR_BYTES / size)
        if (i < lines.length)
            store_up_to(lines.to + i * lines.to_stride, square[i], lines.count * size);
}

INLINE void transpose_lines(int size, Lines lines)
{
    int side = VECTOR_BYTES / size;
    for (int64_t i = 0; i < lines.count; i += side) {
        for (int64_t j = 0; j < lines.length; j += side) {
            Lines tile = lines;
            tile.from += i * lines.from_stride + j * size;
            tile.to += j * lines.to_stride + i * size;
            tile.count = min_int(lines.count - i, side);
            tile.length = min_int(lines.length - j, side);
            if (tile.count == side && tile.length == side)
                transpose_tile(size, (Lines){tile.to, tile.from, tile.to_stride, tile.from_stride,
                                             side, side});
            else
                transpose_tile(size, tile);
        }
    }
}

INLINE Vector zip(Vector even, Vector odd)
{
    return convert(CONVERT_U16_S32, even) | convert(CONVERT_BF16_F32, odd);
}

INLINE void zip_lines(Lines lines)
{
    enum { HALF = VECTOR_BYTES / 2 };
    for (int64_t i = 0; i < lines.count; i++) {
        const char *even = lines.from + 2 * i * lines.from_stride, *odd = even + lines.from_stride;
        char *to = lines.to + i * lines.to_stride;
        int64_t at = 0, left = 2 * lines.length;
        for (; left >= HALF; left -= HALF, at += HALF)
            store(to + 2 * at, zip(load_part(even + at, HALF), load_part(odd + at, HALF)));
        if (left)
            store_up_to(to + 2 * at, zip(load_bytes(even + at, left), load_bytes(odd + at, left)),
                        2 * left);
    }
}

INLINE void add_lines(Arithmetic arithmetic, Lines lines)
{
    int64_t bytes = lines.length * arithmetic_word(arithmetic);
    for (int64_t i = 0; i < lines.count; i++) {
        const char *from = lines.from + i * lines.from_stride;
        char *to = lines.to + i * lines.to_stride;
        for (int64_t at = 0; at < bytes; at += VECTOR_BYTES) {
            Vector a = load_up_to(to + at, bytes - at), b = load_up_to(from + at, bytes - at);
            store_up_to(to + at, add(arithmetic, a, b), bytes - at);
        }
    }
}

INLINE void rotate_lines(Arithmetic arithmetic, Lines lines, int sign)
{
    static const uint64_t imaginary_signs[2][2] = {{1ull << 63, 1ull << 63}, {0, 1ull << 63}};
    Vector flip = update_sign(arithmetic, sign > 0 ? UPDATE_SUBTRACT : UPDATE_ADD);
    UNROLLED (i, VECTOR_BYTES / 8)
        flip[i] ^= (int64_t)imaginary_signs[arithmetic][i % 2];

    int64_t bytes = lines.length * arithmetic_word(arithmetic);
    for (int64_t i = 0; i < lines.count; i++) {
        for (int64_t at = 0; at < bytes; at += VECTOR_BYTES) {
            Vector value = load_up_to(lines.from + i * lines.from_stride + at, bytes - at);
            value = arithmetic == ARITHMETIC_F64 ? (Vector)WIDE(permute_ps)((Floats)value, 0x4e)
                                                 : (Vector)WIDE(permute_ps)((Floats)value, 0xb1);
            store_up_to(lines.to + i * lines.to_stride + at, value ^ flip, bytes - at);
        }
    }
}

INLINE void divide_words(Arithmetic arithmetic, char *words, int64_t count, const char *divisor)
{
    Vector by = broadcast(arithmetic, divisor);
    int64_t bytes = count * arithmetic_word(arithmetic);
    for (int64_t at = 0; at < bytes; at += VECTOR_BYTES) {
        Vector value = load_up_to(words + at, bytes - at);
        value = arithmetic == ARITHMETIC_F64 ? (Vector)((Doubles)value / (Doubles)by)
                                             : (Vector)((Floats)value / (Floats)by);
        store_up_to(words + at, value, bytes - at);
    }
}

INLINE void zip_byte_lines(Lines lines)
{
    enum { QUARTER = VECTOR_BYTES / 4 };
    for (int64_t i = 0; i < lines.count; i++) {
        for (int64_t at = 0; at < lines.length; at += QUARTER) {
            int64_t count = min_int(lines.length - at, QUARTER);
            Vector words = {0};
            UNROLLED (k, 4) {
                const char *from = lines.from + (4 * i + k) * lines.from_stride + at;
                Vector bytes =
                    count == QUARTER ? load_part(from, QUARTER) : load_bytes(from, count);
                words |= WIDE(slli_epi32)(convert(CONVERT_U8_S32, bytes), 8 * k);
            }
            store_up_to(lines.to + i * lines.to_stride + 4 * at, words, 4 * count);
        }
    }
}

INLINE void offset_quad_lines(Lines lines)
{
    for (int64_t at = 0; at < lines.length; at += VECTOR_BYTES) {
        Vector sums = {0};
        for (int64_t i = 0; i < lines.count; i++) {
            Vector pairs = WIDE(maddubs_epi16)(WIDE(set1_epi8)(1),
                                               load(lines.from + i * lines.from_stride + at));
            sums = WIDE(add_epi32)(sums, WIDE(madd_epi16)(pairs, WIDE(set1_epi16)(-128)));
        }
        store(lines.to + at, sums);
    }
}
