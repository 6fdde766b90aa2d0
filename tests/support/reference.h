/* The half that the differential tests share: a trial's arguments and its expected results. */
#pragma once

#include "passes/pipeline.h"
#include "support/differential.h"

typedef struct {
    const Trial *trial;
    Arena *arena;
    const char *text;
    const HloModule *prepared; /* as read from the text, and after passes_prepare() */
    PassObserver observer;     /* verifies, and writes the log */
    int argument_count, result_count;
    const Literal *arguments, *expected;
} Reference;

/* Evaluates the trial's program, and returns `check(reference)`. */
Status reference_run(const Trial *trial, Status (*check)(const Reference *reference));

/* passes_optimize(), or what a backend has in its place. */
typedef Status Optimizer(HloModule *module, const PassObserver *observer);

/* A new copy of the program, prepared and optimised. */
Status reference_optimize(const Reference *reference, Optimizer *optimize, HloModule **out_module);
/* A copy of a pruned module, which passes may change without changing the original. */
HloModule *reference_copy_module(Arena *arena, const HloModule *module);
Status reference_compare(const Reference *reference, const Literal *results);
