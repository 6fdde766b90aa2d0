/* A thunk sequence is one computation, planned: its thunks in order, and where each keeps its
 * arrays.
 *
 * Sequences nest. The entry is one, and so is each loop body, condition and branch, with a table of
 * allocations of its own, laid out as a plan's is. */
#pragma once

#include "plan/plan.h"

typedef struct Operation Operation;

/* `buffers` holds the operands' leaves, the results' leaves, the scratch block and the plan's
 * constants. The operation may change them, and use its spare entries after them. */
typedef Status OperationRun(const Operation *operation, void **buffers, const Execution *execution);

/* What a device makes of an instruction, before it knows where the arrays are. Equal instructions
 * may share one. Each kind of operation begins with this. */
struct Operation {
    OperationRun *run;
    int64_t scratch_size;
    int64_t work;
    bool may_block;
    bool has_thunks; /* it runs sequences, and does no work of its own */
    /* Any of these may be NULL. By result: the operand that it is computed in place of, or -1. Such
     * a result holds that operand's value when the operation begins. */
    const int *targets;
    const bool *is_unchanged; /* by result: it is its target, which is not written */
    const bool *is_unread;    /* by operand */
    uint64_t overwritable;    /* operands whose memory any result of their size may take */

    /* Its sequences use the start of the execution's table, so its buffers come after those. */
    int nested_entries, spare_entries;
    /* Adopts the operation at `place`. NULL if it cannot be in an object file. */
    void (*freeze)(Image *image, void *place);
};

/* image_adopt(), which also deals with the Operation itself. `run` is its function's name. */
void *operation_adopt(Image *image, void *place, size_t size, const char *run);

static inline int operation_target(const Operation *operation, int result)
{
    return operation->targets ? operation->targets[result] : -1;
}

static inline bool operation_leaves_unchanged(const Operation *operation, int result)
{
    return operation->is_unchanged && operation->is_unchanged[result];
}

static inline bool operation_reads(const Operation *operation, int operand)
{
    return !operation->is_unread || !operation->is_unread[operand];
}

typedef struct {
    Thunk thunk;
    const Operation *operation; /* NULL: copy the operand to the result */
    int operand_count, result_count;
    BufferSlice *slices; /* as the operation's buffers */
    Shape *shapes;       /* of the operands and the results */
} Step;

typedef struct {
    Thunk thunk;
    int parameter_count, result_count;
    int *aliases; /* by result: the parameter in whose memory it is left, or -1 */
    VECTOR(Step) steps;
    int64_t temporary_size;
    int table_size;
    int64_t work;
    bool may_block;
} ThunkSequence;

/* The number of ALLOCATION_TEMPORARY or ALLOCATION_CONSTANTS in the sequence's table. */
static inline int sequence_extra_allocation(const ThunkSequence *sequence, int which)
{
    return sequence->parameter_count + sequence->result_count + which;
}

typedef struct Planner Planner;

/* Sees every instruction that does something, and may plan the sequences under it. */
typedef Status Lowering(Planner *planner, const HloInstruction *instruction,
                        const Operation **out_operation);

/* Plans all the sequences of one program. Start from the first three members. */
struct Planner {
    Arena *arena;
    Lowering *lower;
    Text *listing; /* if not NULL, receives each sequence's memory plan */
    VECTOR(Literal) constants;
    int64_t constants_size;
    int thunk_count;
};

/* A parameter may be written only if `aliases` names it. Where honouring an alias would cost a
 * large copy and `may_decline` is set, the sequence leaves that result in its own allocation. */
Status sequence_plan(Planner *planner, const HloComputation *computation, const int *aliases,
                     bool may_decline, ThunkSequence **out_sequence);
Status sequence_plan_entry(Planner *planner, const HloModule *module, Plan *out_plan);

/* thunk.c */
ThunkRun IN_RUNTIME(sequence_run), step_run;
void sequence_freeze(Image *image, void *place);

void sequence_print(Text *text, const HloComputation *computation, const ThunkSequence *sequence);
