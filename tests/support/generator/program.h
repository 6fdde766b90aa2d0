/* Seeded random programs, with arguments on which every correct engine agrees.
 *
 * A program is a function of its script, the record of the choices that made it. Any edit of a
 * script gives another sound program, and that is how a failure is shrunk. */
#pragma once

#include "support/differential.h"

/* One step of a program, or one block of steps. A choice of zero is always the simplest. */
typedef struct Script {
    VECTOR(int64_t) choices;
    VECTOR(struct Script *) steps;
    bool cut;    /* what the step computes is replaced by fresh input */
    bool hidden; /* what it computes is not a result */
    bool shown;  /* it is one, even if later steps use it */
} Script;

/* Each is allocated in `arena`. */
Status random_program(Arena *arena, uint64_t seed, Trial *out_trial);
Script *script_record(Arena *arena, uint64_t seed);
Status script_play(Arena *arena, Script *script, Trial *out_trial);

typedef Status TrialCheck(const Trial *trial);

/* These check in a child process, so that a crash or a hang is a failure too. */
Status trial_check_in_child(const Trial *trial, TrialCheck *check);
Status script_check(Script *script, TrialCheck *check);
/* One child takes the programs of `count` seeds in turn, until one fails. It shrinks nothing. */
Status random_programs_check(uint64_t first_seed, uint64_t count, TrialCheck *check,
                             uint64_t *out_passed);

/* Edits a script that fails its check into a smaller one that still does. */
void script_shrink(Script *script, TrialCheck *check);

/* Checks one seed's program. A failure's message holds the shrunk program and its arguments.
 * If `log` is not NULL, that program then runs once more in this process, with its log there. */
Status random_program_check(uint64_t seed, TrialCheck *check, FILE *log);
