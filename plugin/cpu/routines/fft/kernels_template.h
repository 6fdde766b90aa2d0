/* The steps: passes and copies. */
#pragma once

#include "cpu/routines/fft/lines_template.h"
#include "cpu/routines/fft/stages_template.h"

/* Passes */

/* Dense lines follow one another, so that either way a group is as many pieces as a line is long.
 */
static FetchStream stream_of(const FftLayout *layout, const FftLines *lines, const Real *array)
{
    return (FetchStream){array + lines->at[0], layout->stride == 2 ? 2 * LANES : layout->stride};
}

TARGET static void run_pass(const FftPass *pass, const void *source, void *target, int64_t begin,
                            int64_t end, void *work)
{
    int64_t butterflies = 0;
    for (int i = 0; i < pass->stage_count; i++)
        butterflies += pass->length / pass->radices[i];
    int64_t pieces = min_int(pass->length, pass->source.count);
    int64_t share = divide_up(pieces, max_int(butterflies, 1));
    FftLines from, to;
    find_lines(pass, &pass->source, begin * LANES, &from);
    for (int64_t group = begin; group < end; group++) {
        load_lines(pass, &from, source, work);
        find_lines(pass, &pass->target, group * LANES, &to);
        if (group + 1 < end)
            find_lines(pass, &pass->source, (group + 1) * LANES, &from);
        FftLookahead ahead = {stream_of(&pass->source, &from, source),
                              stream_of(&pass->target, &to, target), pass->prefetches ? pieces : 0,
                              share};
        (pass->kind == PASS_CONVOLVED ? convolve : transform)(pass, work, &ahead);
        store_lines(pass, &to, target, work);
    }
}

/* Copying */

/* `count` numbers and their factors, which are either consecutive or all one. */
TARGET static void multiply_run(Real *to, const Real *from, int64_t count, const Real *factors,
                                bool are_consecutive, Real sign)
{
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES) {
        Complex factor = are_consecutive ? load_complex(factors + 2 * i)
                                         : (Complex){splat(factors[0]), splat(factors[1])};
        factor.imaginary *= sign;
        store_complex(to + 2 * i, times(load_complex(from + 2 * i), factor));
    }
    /* The rest must round as a vector would, since threads may split a run anywhere. */
    for (; i < count; i++) {
        const Real *factor = factors + (are_consecutive ? 2 * i : 0);
        Complex z = {splat(from[2 * i]), splat(from[2 * i + 1])};
        z = times(z, (Complex){splat(factor[0]), splat(factor[1] * sign)});
        to[2 * i] = z.real[0];
        to[2 * i + 1] = z.imaginary[0];
    }
}

/* Rows [begin, end) of one outer index, all of which the source has. */
TARGET static void copy_rows(const FftCopy *copy, const Real *from, Real *to, int64_t begin,
                             int64_t end)
{
    const Real *factors = copy->factors;
    int64_t inner = copy->inner, first = begin * inner, last = end * inner;
    Real sign = copy->conjugates_factors ? -1 : 1;
    if (copy->source == NUMBERS_REAL) {
        for (int64_t i = first; i < last; i++) {
            to[2 * i] = from[i];
            to[2 * i + 1] = 0;
        }
    } else if (copy->target == NUMBERS_REAL) {
        for (int64_t i = first; i < last; i++)
            to[i] = from[2 * i];
    } else if (!factors) {
        memcpy(to + 2 * first, from + 2 * first, 2 * (last - first) * sizeof(Real));
    } else if (inner == 1) {
        multiply_run(to + 2 * first, from + 2 * first, end - begin, factors + 2 * begin, true,
                     sign);
    } else {
        for (int64_t k = begin; k < end; k++)
            multiply_run(to + 2 * k * inner, from + 2 * k * inner, inner, factors + 2 * k, false,
                         sign);
    }
}

/* The same, past the source's end. A half spectrum is always the innermost dimension. */
TARGET static void extend_rows(const FftCopy *copy, const Real *from, Real *to, int64_t begin,
                               int64_t end)
{
    if (copy->source != NUMBERS_HALF_SPECTRUM) {
        memset(to + 2 * begin * copy->inner, 0, 2 * (end - begin) * copy->inner * sizeof(Real));
        return;
    }
    for (int64_t k = begin; k < end; k++) {
        to[2 * k] = from[2 * (copy->target_count - k)];
        to[2 * k + 1] = -from[2 * (copy->target_count - k) + 1];
    }
}

TARGET static void run_copy(const FftCopy *copy, const void *source, void *target, int64_t begin,
                            int64_t end)
{
    int64_t rows = copy->target_count;
    int64_t source_step = (copy->source == NUMBERS_REAL ? 1 : 2) * copy->source_count * copy->inner;
    int64_t target_step = (copy->target == NUMBERS_REAL ? 1 : 2) * rows * copy->inner;
    for (int64_t outer = begin / rows; outer * rows < end; outer++) {
        const Real *from = (const Real *)source + outer * source_step;
        Real *to = (Real *)target + outer * target_step;
        int64_t first = max_int(begin - outer * rows, 0), last = min_int(end - outer * rows, rows);
        int64_t edge = clamp_int(copy->source_count, first, last);
        if (first < edge)
            copy_rows(copy, from, to, first, edge);
        if (edge < last)
            extend_rows(copy, from, to, edge, last);
    }
}
