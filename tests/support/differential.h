/* Differential tests: a program must give what the evaluator gives for it as it was written.
 *
 *     ASSERT_OK(differential_compiled(&(Trial){.text = "ENTRY main { ... }"}));
 */
#pragma once

#include <stdio.h>

#include "hlo/module.h"
#include "support/compare.h"

typedef struct {
    const char *text;        /* the program as HLO text; if NULL, that of `module` */
    const HloModule *module; /* or NULL; it is left as it is, and its ports are the host's */
    /* One for each parameter leaf. If NULL, they are random `values` drawn from `seed`. */
    const Literal *arguments;
    Values values;
    uint64_t seed;
    /* One for each result leaf. If NULL, `tolerance` serves them all. */
    const Tolerance *tolerances;
    Tolerance tolerance;
    int thread_count; /* how many are "several", if not three */
    /* If not NULL, spoils the optimised program, to show that the test would notice. */
    void (*plant_fault)(HloInstruction *instruction);
    FILE *log; /* if not NULL, receives the program after each pass, its buffers and its code */
} Trial;

/* Evaluates the program again after passes_optimize(). Every pass's output is verified. */
Status differential_optimized(const Trial *trial);

/* Compiles the program for each instruction set that this machine has, and runs it on one thread
 * and on several, which must agree bit for bit. Each buffer touches a guard page, with its end in
 * one run and its start in the other, and parameters that are not donated are read-only: a stray
 * access is a crash. Results and temporaries begin as garbage. Arguments come from, and results go
 * to, arrays in the layouts that the program declares. */
Status differential_compiled(const Trial *trial);
