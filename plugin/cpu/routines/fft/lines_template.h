/* Moves lines into and out of vector lanes. An inverse transform is the forward one between two
 * conjugations, which happen on the way. */
#pragma once

#include "cpu/routines/fft/vector_template.h"

/* Where each lane's line begins. Spare lanes repeat the last line. */
typedef struct {
    int64_t at[LANES];
    int count;
    /* A piece is some lanes whose lines are side by side. */
    int piece_count, piece_starts[LANES + 1];
} FftLines;

TARGET static void find_lines(const FftPass *pass, const FftLayout *layout, int64_t first,
                              FftLines *lines)
{
    const int64_t *sizes = pass->line_sizes, *strides = layout->line_strides;
    int64_t i = first % sizes[0], j = first / sizes[0] % sizes[1], k = first / sizes[0] / sizes[1];
    int count = lines->count = (int)min_int(LANES, pass->line_count - first), pieces = 0;
    for (int lane = 0; lane < count; lane++) {
        lines->at[lane] = i * strides[0] + j * strides[1] + k * strides[2];
        if (!lane || lines->at[lane] != lines->at[lane - 1] + 2)
            lines->piece_starts[pieces++] = lane;
        if (++i == sizes[0]) {
            i = 0;
            j = j + 1 == sizes[1] ? 0 : j + 1;
            k += j == 0;
        }
    }
    for (int lane = count; lane < LANES; lane++)
        lines->at[lane] = lines->at[count - 1];
    lines->piece_starts[lines->piece_count = pieces] = count;
}

static bool are_adjacent(const FftLines *lines)
{
    return lines->piece_count == 1 && lines->count == LANES;
}

/* A piece's numbers in two vectors' worth of memory, in which they would have their lanes. */
typedef struct {
    int64_t at;
    Mask masks[2];
} Window;

INLINE Window window_on(const FftLines *lines, int piece)
{
    int64_t first = lines->piece_starts[piece], end = lines->piece_starts[piece + 1];
    int64_t words = 2 * sizeof(Real) / 4, half = sizeof(Vector) / 4;
    return (Window){lines->at[first] - 2 * first,
                    {mask_between(first * words, end * words),
                     mask_between(first * words - half, end * words - half)}};
}

/* Dense lines move in square blocks, the last of which overlaps its neighbour. */
static bool moves_in_blocks(const FftLayout *layout)
{
    return layout->stride == 2 && layout->count >= LANES / 2;
}

INLINE void load_blocks(const FftLines *lines, const Real *source, int64_t count, Real sign,
                        Complex *data)
{
    for (int64_t next = 0; next < count; next += LANES / 2) {
        int64_t k = min_int(next, count - LANES / 2);
        Vector rows[LANES];
#pragma GCC unroll 16
        for (int lane = 0; lane < LANES; lane++)
            rows[lane] = *(const Unaligned *)(source + lines->at[lane] + 2 * k);
        transpose(rows);
#pragma GCC unroll 16
        for (int i = 0; i < LANES / 2; i++)
            data[k + i] = (Complex){rows[2 * i], rows[2 * i + 1] * sign};
    }
}

INLINE void load_pieces(const FftLines *lines, const Real *source, FftLayout layout, Real sign,
                        Complex *data)
{
    Window windows[LANES];
    for (int piece = 0; piece < lines->piece_count; piece++)
        windows[piece] = window_on(lines, piece);
    for (int64_t k = 0; k < layout.count; k++, source += layout.stride) {
        Vector first = {0}, second = {0};
        for (const Window *window = windows; window < windows + lines->piece_count; window++) {
            first = (Vector)load_masked((WordVector)first, source + window->at, window->masks[0]);
            second = (Vector)load_masked((WordVector)second, source + window->at + LANES,
                                         window->masks[1]);
        }
        data[k] = (Complex){SHUFFLE(first, second, EVEN), SHUFFLE(first, second, ODD) * sign};
    }
}

TARGET static void load_lines(const FftPass *pass, const FftLines *lines, const Real *source,
                              Complex *data)
{
    const FftLayout layout = pass->source;
    Real sign = pass->inverse ? -1 : 1;
    if (are_adjacent(lines)) {
        source += lines->at[0];
        for (int64_t k = 0; k < layout.count; k++) {
            Complex z = load_complex(source + k * layout.stride);
            data[k] = (Complex){z.real, z.imaginary * sign};
        }
    } else if (moves_in_blocks(&layout)) {
        load_blocks(lines, source, layout.count, sign, data);
    } else {
        load_pieces(lines, source, layout, sign, data);
    }
}

/* Adding zero keeps the conjugation from making a zero negative. */
INLINE Complex scaled(Complex z, Complex scales)
{
    return (Complex){z.real * scales.real, FUSED(z.imaginary, scales.imaginary, splat(0))};
}

/* The frequencies, as the stages leave them. */
typedef struct {
    Complex scales;
    const Complex *data;
    const int64_t *places;
} Spectrum;

INLINE Complex frequency(const Spectrum *spectrum, int64_t k)
{
    return scaled(spectrum->data[spectrum->places[k]], spectrum->scales);
}

INLINE void store_blocks(const FftLines *lines, Real *target, int64_t count, Spectrum spectrum)
{
    for (int64_t next = 0; next < count; next += LANES / 2) {
        int64_t k = min_int(next, count - LANES / 2);
        Vector rows[LANES];
#pragma GCC unroll 16
        for (int i = 0; i < LANES / 2; i++) {
            Complex z = frequency(&spectrum, k + i);
            rows[2 * i] = z.real;
            rows[2 * i + 1] = z.imaginary;
        }
        transpose(rows);
#pragma GCC unroll 16
        for (int lane = 0; lane < LANES; lane++)
            if (lane < lines->count)
                *(Unaligned *)(target + lines->at[lane] + 2 * k) = rows[lane];
    }
}

INLINE void store_pieces(const FftLines *lines, Real *target, FftLayout layout, Spectrum spectrum)
{
    Window windows[LANES];
    for (int piece = 0; piece < lines->piece_count; piece++)
        windows[piece] = window_on(lines, piece);
    for (int64_t k = 0; k < layout.count; k++, target += layout.stride) {
        Complex z = frequency(&spectrum, k);
        WordVector first = (WordVector)SHUFFLE(z.real, z.imaginary, FIRST_HALVES);
        WordVector second = (WordVector)SHUFFLE(z.real, z.imaginary, SECOND_HALVES);
        for (const Window *window = windows; window < windows + lines->piece_count; window++) {
            store_masked(target + window->at, first, window->masks[0]);
            store_masked(target + window->at + LANES, second, window->masks[1]);
        }
    }
}

TARGET static void store_lines(const FftPass *pass, const FftLines *lines, Real *target,
                               const Complex *data)
{
    const FftLayout layout = pass->target;
    Real scale = (Real)pass->scale;
    Spectrum spectrum = {{splat(scale), splat(pass->inverse ? -scale : scale)}, data, pass->places};
    if (are_adjacent(lines)) {
        target += lines->at[0];
        for (int64_t k = 0; k < layout.count; k++)
            store_complex(target + k * layout.stride, frequency(&spectrum, k));
    } else if (moves_in_blocks(&layout)) {
        store_blocks(lines, target, layout.count, spectrum);
    } else {
        store_pieces(lines, target, layout, spectrum);
    }
}
