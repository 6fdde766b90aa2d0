/* Compares a routine with the evaluator. */
#pragma once

#include "cpu/routine.h"
#include "hlo/build/builder.h"
#include "support/compare.h"

typedef struct {
    Arena *arena;
    HloBuilder builder;
    Random *random;
    const HloInstruction *instruction;
    Literal operands[2];
    Tolerance tolerance;
} RoutineCase;

RoutineCase case_start(Random *random);
/* Adds the next operand, with random values. */
HloInstruction *case_operand(RoutineCase *test, Shape shape, Values values);

/* Runs the case between guard pages, for each instruction set that this machine has and on several
 * numbers of threads, which must agree bit for bit. Then frees it. */
void case_check(RoutineCase *test, RoutinePlanner *planner);
/* The same through the whole compiler, for any instructions. */
void case_check_compiled(RoutineCase *test);

/* How many times more random cases to try than by default: XLA_EXEC_TEST_EFFORT, or 1. */
int test_effort(void);
