/* Breaks a Fourier transform into steps. */
#pragma once

#include "base/vector.h"
#include "cpu/routines/fft/tables.h"
#include "hlo/module.h"

typedef enum { ARRAY_OPERAND, ARRAY_RESULT, ARRAY_SPARE, ARRAY_OTHER_SPARE, ARRAY_COUNT } FftArray;

typedef struct {
    bool is_copy;
    union {
        FftPass pass;
        FftCopy copy;
    };
    int64_t *places;      /* a pass's, to fill in */
    bool may_overwrite;   /* whether its target may be its source */
    int64_t target_count; /* real numbers */
    FftArray source, target;
} FftStep;

typedef struct {
    VECTOR(FftStep) steps;
    void *table; /* what it transforms in place, if that is not the operand */
} FftChain;

typedef struct {
    Arena *arena;
    bool is_double;
    int lanes;
    FftChain chain;
    /* Before the first run, the tables are filled in, and then the filters' chains run. */
    VECTOR(FftTable) tables;
    VECTOR(FftChain) filters;
    int64_t array_counts[ARRAY_COUNT]; /* real numbers that the steps write to each */
    int64_t work_count;                /* pairs of vectors that a pass needs on each thread */
} FftPlan;

/* Takes a plan with its first three members set. */
void fft_plan(FftPlan *plan, const HloInstruction *instruction);
