/* A Fourier transform is planned as a chain of steps, each of which reads one whole array and
 * writes another. Offsets and strides count real numbers, of which a complex number has two. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { LARGEST_RADIX = 61, MOST_STAGES = 64, LINE_DIMENSIONS = 3 };

/* Where the lines of an array are. */
typedef struct {
    int64_t line_strides[LINE_DIMENSIONS]; /* the fastest-changing first */
    int64_t stride;                        /* from one complex number of a line to the next */
    int64_t count;                         /* complex numbers in a line */
} FftLayout;

typedef enum { PASS_COMPLEX, PASS_FROM_REAL, PASS_TO_REAL, PASS_CONVOLVED } FftPassKind;

/* Transforms many lines, each in one lane of a vector. A real line is taken as a complex line of
 * half its length, and its spectrum has one number more than that. A convolved line is padded to
 * `length`, and goes through the stages twice. */
typedef struct {
    FftPassKind kind;
    bool inverse;
    bool prefetches; /* its arrays outgrow the nearer caches */
    double scale;
    int64_t length, line_count, line_sizes[LINE_DIMENSIONS];
    FftLayout source, target;
    int stage_count;
    uint8_t radices[MOST_STAGES];
    /* The roots of unity of order `root_step * length`, where the step is 2 for real lines. */
    const void *roots;
    int64_t root_step;
    const int64_t *places;      /* where the stages leave each frequency; `length + 1` of them */
    const void *chirp, *filter; /* for a convolved line; the filter is a spectrum */
} FftPass;

typedef enum { NUMBERS_COMPLEX, NUMBERS_REAL, NUMBERS_HALF_SPECTRUM } FftNumbers;

/* Copies an array of [outer, source_count, inner] numbers to one of [outer, target_count, inner],
 * cutting it short or else extending it: a half spectrum by symmetry, anything else with zeros. */
typedef struct {
    FftNumbers source, target;
    int64_t outer, source_count, target_count, inner;
    const void *factors; /* or NULL; one for each place along the middle dimension */
    bool conjugates_factors;
} FftCopy;

/* The steps for one precision and one instruction set. */
typedef struct FftKernels {
    int lanes;
    /* Does the lines of groups [begin, end), `lanes` to a group. `work` is aligned, and has room
     * for `length + 1` pairs of vectors, or twice that if the lines are convolved. */
    void (*pass)(const FftPass *pass, const void *source, void *target, int64_t begin, int64_t end,
                 void *work);
    /* Does rows [begin, end) of the target, each of `inner` numbers. */
    void (*copy)(const FftCopy *copy, const void *source, void *target, int64_t begin, int64_t end);
} FftKernels;
