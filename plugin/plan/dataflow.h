/* The arrays that flow through one computation: which operations make and read each, and when it is
 * last used. Time is counted in instructions. */
#pragma once

#include "plan/thunk.h"

enum { NOWHERE = -1 };

typedef struct StepDraft StepDraft;

/* One leaf. Tuples and reshapes only give it other names. */
typedef struct {
    Shape shape;
    int last_use;
    int destination;         /* a result that it becomes, in place, or NOWHERE */
    const StepDraft *fill;   /* the step that makes it from nothing, if one does */
    bool is_needed;          /* something looks at its memory */
    int64_t constant_offset; /* for a constant: where it lies among the plan's */

    /* For buffer assignment. */
    struct AssignedBuffer *buffer;
    int readings; /* how many operands of the current instruction it is */
} LeafValue;

typedef struct {
    int count;
    LeafValue **at;
} LeafValues;

/* A step whose arrays have no addresses yet. */
struct StepDraft {
    const HloInstruction *instruction;
    const Operation *operation;
    LeafValues operands, results;
    struct AssignedBuffer *scratch; /* for buffer assignment */
};

typedef VECTOR(StepDraft) StepDrafts;

typedef struct {
    Arena *arena;
    const HloComputation *computation;
    LeafValues *values; /* by the instruction's id */
    LeafValues results;
    StepDrafts operations;
    int end; /* the time after the last instruction */
} Dataflow;

/* Has the planner lower each instruction that does something, and gives it the constants. `aliases`
 * is as in a ThunkSequence. The outcome lives in `arena`. */
Status dataflow_analyse(Arena *arena, Planner *planner, const HloComputation *computation,
                        const int *aliases, Dataflow *out_dataflow);

/* Room for `count` values, and a value that is made at `time` and not yet used. */
LeafValues dataflow_new_values(Arena *arena, int count);
LeafValue *dataflow_new_value(Arena *arena, Shape shape, int time);
