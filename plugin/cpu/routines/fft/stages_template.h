/* The forward transform of a vector of lines, in place, by decimation in frequency. */
#pragma once

#include "cpu/routines/fft/vector_template.h"

enum { CACHED_BYTES = 16 * 1024 };

INLINE void butterfly_4(Complex a, Complex b, Complex c, Complex d, Complex *out, int step)
{
    Complex even_sum = plus(a, c), even_difference = minus(a, c);
    Complex odd_sum = plus(b, d), odd_difference = minus(b, d);
    out[0] = plus(even_sum, odd_sum);
    out[step] = minus_i(even_difference, odd_difference);
    out[2 * step] = minus(even_sum, odd_sum);
    out[3 * step] = plus_i(even_difference, odd_difference);
}

INLINE void butterfly_8(Complex *x)
{
    const Real half_root = (Real)0.70710678118654752440;
    Complex even[4], odd[4];
    butterfly_4(x[0], x[2], x[4], x[6], even, 1);
    butterfly_4(x[1], x[3], x[5], x[7], odd, 1);
    Complex eighth = minus_i(odd[1], odd[1]), three_eighths = plus_i(odd[3], odd[3]);
    x[0] = plus(even[0], odd[0]);
    x[4] = minus(even[0], odd[0]);
    x[1] = plus_scaled(even[1], half_root, eighth);
    x[5] = plus_scaled(even[1], -half_root, eighth);
    x[2] = minus_i(even[2], odd[2]);
    x[6] = plus_i(even[2], odd[2]);
    x[3] = plus_scaled(even[3], -half_root, three_eighths);
    x[7] = plus_scaled(even[3], half_root, three_eighths);
}

/* Inputs k and radix - k meet the same cosine and opposite sines, and so do the outputs. */
INLINE void butterfly_odd(Complex *x, Complex *pairs, int radix, const Real *roots, int64_t step)
{
    Complex first = x[0];
#pragma GCC unroll 16
    for (int k = 1; k <= radix / 2; k++) {
        pairs[k] = plus(x[k], x[radix - k]);
        pairs[radix - k] = minus(x[k], x[radix - k]);
        x[0] = plus(x[0], pairs[k]);
    }
#pragma GCC unroll 3
    for (int j = 1; j <= radix / 2; j++) {
        Complex cosines = first, sines = {0};
        int turn = 0;
#pragma GCC unroll 3
        for (int k = 1; k <= radix / 2; k++) {
            turn += turn + j < radix ? j : j - radix;
            cosines = plus_scaled(cosines, roots[turn * step], pairs[k]);
            sines = plus_scaled(sines, roots[turn * step + 1], pairs[radix - k]);
        }
        x[j] = plus_i(cosines, sines);
        x[radix - j] = minus_i(cosines, sines);
    }
}

/* Memory that is fetched a little at each butterfly, so that the wait passes behind the arithmetic.
 * It comes in pieces as large as a Complex. */
typedef struct {
    const Real *at;
    int64_t stride;
} FetchStream;

typedef struct {
    FetchStream source, target;
    int64_t left, share; /* pieces of each */
} FftLookahead;

INLINE void fetch_piece(FetchStream *stream)
{
    for (size_t offset = 0; offset < sizeof(Complex); offset += 64)
        __builtin_prefetch((const char *)stream->at + offset + 63, 0, 2);
    stream->at += stream->stride;
}

INLINE void look_ahead(FftLookahead *ahead)
{
    for (int64_t i = 0; i < ahead->share && ahead->left; i++, ahead->left--) {
        fetch_piece(&ahead->source);
        fetch_piece(&ahead->target);
    }
}

typedef struct {
    FftLookahead *ahead;
    Complex *data;
    int64_t count; /* of all the blocks together */
    int64_t span;  /* a block is `radix` runs of this length */
    const Real *roots;
    int64_t step; /* between the roots whose order is a block's length */
} FftStage;

INLINE void run_stage_with(FftStage stage, int radix, Complex *x, Complex *pairs)
{
    FftLookahead ahead = *stage.ahead;
    for (Complex *block = stage.data; block < stage.data + stage.count;
         block += radix * stage.span) {
        for (int64_t j = 0; j < stage.span; j++) {
            look_ahead(&ahead);
#pragma GCC unroll 8
            for (int r = 0; r < radix; r++)
                x[r] = block[j + r * stage.span];
            if (radix == 2) {
                Complex sum = plus(x[0], x[1]);
                x[1] = minus(x[0], x[1]);
                x[0] = sum;
            } else if (radix == 4) {
                butterfly_4(x[0], x[1], x[2], x[3], x, 1);
            } else if (radix == 8) {
                butterfly_8(x);
            } else {
                butterfly_odd(x, pairs, radix, stage.roots, stage.span * stage.step);
            }
            block[j] = x[0];
#pragma GCC unroll 8
            for (int r = 1; r < radix; r++)
                block[j + r * stage.span] =
                    j ? times_root(x[r], stage.roots + j * r * stage.step) : x[r];
        }
    }
    *stage.ahead = ahead;
}

/* With a constant radix, the arrays become registers. */
INLINE void run_small_stage(FftStage stage, int radix)
{
    Complex x[8], pairs[8];
    run_stage_with(stage, radix, x, pairs);
}

TARGET __attribute__((noinline)) static void run_large_stage(FftStage stage, int radix)
{
    Complex x[LARGEST_RADIX], pairs[LARGEST_RADIX];
    if (radix > 8)
        run_stage_with(stage, radix, x, pairs);
}

TARGET __attribute__((noinline)) static void run_stage(FftStage stage, int radix)
{
    switch (radix) {
    case 2: run_small_stage(stage, 2); break;
    case 3: run_small_stage(stage, 3); break;
    case 4: run_small_stage(stage, 4); break;
    case 5: run_small_stage(stage, 5); break;
    case 7: run_small_stage(stage, 7); break;
    case 8: run_small_stage(stage, 8); break;
    default: run_large_stage(stage, radix); break;
    }
}

/* Takes one block through the stages from `first` on: depth first, until it fits the cache. */
TARGET static void run_stages(const FftPass *pass, int first, Complex *data, int64_t count,
                              FftLookahead *ahead)
{
    int64_t length = count;
    for (int i = first; i < pass->stage_count; i++) {
        int64_t step = 2 * pass->root_step * (pass->length / length);
        length /= pass->radices[i];
        run_stage((FftStage){ahead, data, count, length, pass->roots, step}, pass->radices[i]);
        if (count * (int64_t)sizeof *data > CACHED_BYTES) {
            for (int64_t start = 0; start < count; start += length)
                run_stages(pass, i + 1, data + start, length, ahead);
            return;
        }
    }
}

/* From frequencies k and length - k of a real line taken as complex, the same two of the real line
 * itself, doubled. On conjugates, it also goes the other way. */
INLINE void untangle(Complex *low, Complex *high, const Real *root)
{
    Complex a = *low, b = {high->real, -high->imaginary};
    Complex even = plus(a, b), odd = times_root(minus(a, b), root);
    *high = (Complex){even.real - odd.imaginary, -even.imaginary - odd.real};
    *low = minus_i(even, odd);
}

/* Bluestein's method. Transforming a spectrum backwards inverts it, and the filter is even. */
TARGET static void convolve(const FftPass *pass, Complex *data, FftLookahead *ahead)
{
    const Real *chirp = pass->chirp, *filter = pass->filter;
    const int64_t *places = pass->places;
    int64_t length = pass->length, count = pass->source.count;
    Complex *padded = data + length + 1;
    for (int64_t k = 0; k < count; k++)
        padded[k] = times_root(data[k], chirp + 2 * k);
    memset(padded + count, 0, (length - count) * sizeof *padded);
    run_stages(pass, 0, padded, length, ahead);
    for (int64_t k = 0; k < length; k++)
        data[k] = times_root(padded[places[k ? length - k : 0]], filter + 2 * k);
    run_stages(pass, 0, data, length, ahead);
    for (int64_t k = 0; k < count; k++)
        data[places[k]] = times_root(data[places[k]], chirp + 2 * k);
}

TARGET static void transform(const FftPass *pass, Complex *data, FftLookahead *ahead)
{
    const Real *roots = pass->roots;
    int64_t length = pass->length;
    if (pass->kind == PASS_TO_REAL) {
        data[0] = (Complex){data[0].real + data[length].real, data[length].real - data[0].real};
        for (int64_t k = 1; 2 * k <= length; k++)
            untangle(&data[k], &data[length - k], roots + 2 * k);
    }
    run_stages(pass, 0, data, length, ahead);
    if (pass->kind == PASS_FROM_REAL) {
        data[length] = (Complex){2 * (data[0].real - data[0].imaginary)};
        data[0] = (Complex){2 * (data[0].real + data[0].imaginary)};
        for (int64_t k = 1; 2 * k <= length; k++)
            untangle(&data[pass->places[k]], &data[pass->places[length - k]], roots + 2 * k);
    }
}
