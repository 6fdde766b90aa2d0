/* The operations that are the same on every device whose memory the host can read: loops, branches
 * and calls to the host. */
#pragma once

#include "base/teams.h"
#include "plan/thunk.h"

/* Its scratch block holds the condition's answer, then the sequences' temporaries, then the spares.
 */
typedef struct {
    Operation operation;
    const HloInstruction *instruction;
    const ThunkSequence *condition, *body;
    /* By result: where the second copy is of state that the body cannot update in place, or -1. The
     * two copies trade roles after each step. */
    int64_t *spares;
    int64_t *sizes; /* by result */
} Loop;

enum { LOOP_TEMPORARY_OFFSET = 64 };

/* Its scratch block is the running branch's temporaries. */
typedef struct {
    Operation operation;
    const HloInstruction *instruction;
    int operand_count, result_count; /* leaves, the selector included */
    int count;
    bool has_predicate; /* as its selector, in place of an index */
    const ThunkSequence **sequences;
    int **parameters; /* for each branch, which of the operation's buffers each parameter is */
} Branches;

/* These give a Loop and Branches. With `in_place`, the loop has no spares. */
Status control_plan_loop(Planner *planner, const HloInstruction *loop, bool in_place,
                         const Operation **out_operation);
Status control_plan_branches(Planner *planner, const HloInstruction *conditional,
                             const Operation **out_operation);
/* For a loop with independent trips, which updates each array of its state in place. The planner
 * must lower its body for one team. */
Status control_plan_parallel_loop(Planner *planner, const HloInstruction *loop, Teams teams,
                                  const Operation **out_operation);
const Operation *control_plan_host_call(Planner *planner, const HloInstruction *instruction);

/* For a device that runs the sequences its own way. From a loop's buffers come the allocations of
 * its condition and of its body, in its spare entries. The condition's answer is its one result,
 * and after each step the tables advance. */
char **control_loop_tables(const Loop *loop, void **buffers, char ***out_stepped);
void control_loop_advance(const Loop *loop, char **tested, char **stepped);
/* `selector` is in host memory. */
int control_chosen_branch(const Branches *branches, const void *selector);
char **control_branch_table(const Branches *branches, int branch, void **buffers);

/* What a loop returns once the run's flag is set. */
Status control_check_cancelled(const HloInstruction *loop, const Execution *execution);
