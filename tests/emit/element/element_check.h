/* Runs one elementwise instruction as generated code. */
#pragma once

#include "hlo/module.h"
#include "support/compare.h"

typedef struct {
    Arena *arena;
    const HloInstruction *instruction;
    Literal operands[3];
    /* Bit i: operand i is a splat, and is given to the builder as a constant. */
    unsigned constants;
} ElementCase;

/* The root of the program `text`, with random operands. Returns false if the text is not valid. */
bool element_case_parse(const char *text, Random *random, Values values, ElementCase *out_case);
/* Makes every element of an operand its first, and a constant. */
void element_case_fix(ElementCase *test, int operand);

/* The result, which must have the same bits (but for a NaN's) on each instruction set that this
 * machine has, one lane at a time and in whole vectors, unless it calls the maths library. */
Literal element_case_run(const ElementCase *test);
/* Expects that to be the evaluator's result. */
void element_case_check(const ElementCase *test, Tolerance tolerance);
