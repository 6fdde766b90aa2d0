/* A conditional, as a thunk over the thunks of its branches. */
#include "base/integer.h"
#include "base/table.h"
#include "plan/control.h"

enum { SMALLEST_IN_PLACE = 256 };

int control_chosen_branch(const Branches *branches, const void *selector)
{
    if (branches->has_predicate)
        return !*(const uint8_t *)selector;
    return (int)min_int(*(const uint32_t *)selector, branches->count - 1);
}

static int allocation_count(const ThunkSequence *sequence)
{
    return sequence_extra_allocation(sequence, EXTRA_ALLOCATIONS);
}

char **control_branch_table(const Branches *branches, int branch, void **buffers)
{
    const ThunkSequence *sequence = branches->sequences[branch];
    char **table = (char **)buffers + branches->operand_count + branches->result_count + 2;
    /* The results, the scratch block and the constants are in the order that a sequence wants. */
    for (int i = 0; i < allocation_count(sequence); i++)
        table[i] = i < sequence->parameter_count
                       ? buffers[branches->parameters[branch][i]]
                       : buffers[branches->operand_count + i - sequence->parameter_count];
    return table;
}

OperationRun IN_RUNTIME(run_conditional);
Status run_conditional(const Operation *operation, void **buffers, const Execution *execution)
{
    const Branches *branches = (const Branches *)operation;
    int branch = control_chosen_branch(branches, buffers[0]);
    Execution inner = *execution;
    inner.allocations = control_branch_table(branches, branch, buffers);
    return sequence_run(&branches->sequences[branch]->thunk, &inner);
}

static void freeze_branches(Image *image, void *place)
{
    Branches *branches = operation_adopt(image, place, sizeof *branches, "run_conditional");
    if (!branches)
        return;
    IMAGE_CLEAR_PADDING(branches);
    branches->instruction = NULL;
    size_t size = branches->count * sizeof(void *);
    const ThunkSequence **sequences = image_adopt(image, &branches->sequences, size);
    int **parameters = image_adopt(image, &branches->parameters, size);
    for (int i = 0; i < branches->count; i++) {
        image_adopt(image, &parameters[i], sequences[i]->parameter_count * sizeof(int));
        sequence_freeze(image, &sequences[i]);
    }
}

/* Which parameter of its branch an array is, unchanged or updated in place; or -1. */
static int64_t updated_parameter(const HloInstruction *array)
{
    for (;;) {
        bool is_element = array->op == HLO_GET_TUPLE_ELEMENT;
        int64_t index = is_element ? array->attributes.index : 0;
        const HloInstruction *source = is_element ? array->operands[0] : array;
        HloOp fused = source->op == HLO_FUSION ? source->callees[0]->root->op : source->op;
        if (source->op == HLO_PARAMETER)
            return index;
        if (source->op == HLO_WHILE && source->operands[0]->op == HLO_TUPLE)
            array = source->operands[0]->operands[index];
        else if (source->op == HLO_RESHAPE)
            array = source->operands[0];
        else if ((fused == HLO_SCATTER || fused == HLO_DYNAMIC_UPDATE_SLICE) &&
                 index < source->operand_count &&
                 shape_equal(source->operands[index]->shape, array->shape))
            array = source->operands[index];
        else
            return -1;
    }
}

/* The caller's array that some branch hands back as `result`, if one does. */
static const HloInstruction *find_target(const HloInstruction *conditional, int result)
{
    if (shape_byte_size(conditional->shape.elements[result]) < SMALLEST_IN_PLACE)
        return NULL;
    for (int branch = 0; branch < conditional->callee_count; branch++) {
        const HloInstruction *root = conditional->callees[branch]->root;
        const HloInstruction *arguments = conditional->operands[1 + branch];
        int64_t parameter = root->op == HLO_TUPLE ? updated_parameter(root->operands[result]) : -1;
        if (parameter >= 0 && arguments->op == HLO_TUPLE)
            return arguments->operands[parameter];
    }
    return NULL;
}

typedef struct {
    Branches *branches;
    const HloInstruction **arrays; /* by result: see find_target() */
    int *targets;
    bool *is_unread;
} Updates;

/* One of a branch's parameters, in a list of those that are given the same array. */
typedef struct Taker {
    int parameter;
    struct Taker *next;
} Taker;

/* Maps each array to the head of its list, which is no parameter itself. */
static Table list_takers(Arena *arena, const HloInstruction *arguments)
{
    Table heads = {0};
    for (int i = arguments->operand_count - 1; arguments->op == HLO_TUPLE && i >= 0; i--) {
        uintptr_t key = (uintptr_t)arguments->operands[i];
        Taker *head = table_find(&heads, key, NULL, NULL);
        if (!head)
            table_insert(arena, &heads, key, head = ARENA_NEW(arena, Taker));
        Taker taker = {.parameter = i, .next = head->next};
        head->next = ARENA_COPY(arena, &taker, 1);
    }
    return heads;
}

/* A result that is updated in place stands for its target in every branch that takes that array. */
static void bind_parameters(Arena *arena, Updates *updates, int branch, int first_operand,
                            int *out_aliases)
{
    Branches *branches = updates->branches;
    const HloInstruction *arguments = branches->instruction->operands[1 + branch];
    int *parameters = branches->parameters[branch];
    for (int i = 0; i < arguments->shape.rank; i++)
        parameters[i] = first_operand + i;
    Arena *scratch = NULL;
    Table takers = {0};
    for (int result = 0; result < branches->result_count; result++) {
        out_aliases[result] = -1;
        if (updates->arrays[result] && !scratch)
            takers = list_takers(scratch = arena_create_child(arena), arguments);
        Taker *head = table_find(&takers, (uintptr_t)updates->arrays[result], NULL, NULL);
        if (!head || !head->next)
            continue;
        int i = out_aliases[result] = head->next->parameter;
        head->next = head->next->next;
        parameters[i] = branches->operand_count + result;
        if (updates->targets[result] < 0)
            updates->targets[result] = first_operand + i;
        else
            updates->is_unread[first_operand + i] = true;
    }
    arena_destroy(scratch);
}

Status control_plan_branches(Planner *planner, const HloInstruction *conditional,
                             const Operation **out_operation)
{
    Arena *arena = planner->arena;
    int count = conditional->callee_count, results = conditional->shape.rank;
    Branches *branches = ARENA_NEW(arena, Branches);
    *branches =
        (Branches){.operation = {run_conditional, .has_thunks = true, .freeze = freeze_branches},
                   .instruction = conditional,
                   .operand_count = 1,
                   .result_count = results,
                   .count = count,
                   .has_predicate = conditional->operands[0]->shape.type == TYPE_PRED,
                   .sequences = ARENA_ARRAY(arena, const ThunkSequence *, count),
                   .parameters = ARENA_ARRAY(arena, int *, count)};
    for (int branch = 0; branch < count; branch++)
        branches->operand_count += conditional->operands[1 + branch]->shape.rank;

    Updates updates = {branches, ARENA_ARRAY(arena, const HloInstruction *, results),
                       ARENA_ARRAY(arena, int, results),
                       ARENA_ARRAY(arena, bool, branches->operand_count)};
    for (int result = 0; result < results; result++) {
        updates.arrays[result] = find_target(conditional, result);
        updates.targets[result] = -1;
    }
    Operation *operation = &branches->operation;
    *out_operation = operation;
    operation->targets = updates.targets;
    operation->is_unread = updates.is_unread;

    int *aliases = ARENA_ARRAY(arena, int, results);
    for (int branch = 0, first_operand = 1; branch < count; branch++) {
        int parameter_count = conditional->operands[1 + branch]->shape.rank;
        branches->parameters[branch] = ARENA_ARRAY(arena, int, parameter_count);
        bind_parameters(arena, &updates, branch, first_operand, aliases);
        first_operand += parameter_count;

        ThunkSequence *sequence;
        TRY(sequence_plan(planner, conditional->callees[branch], aliases, false, &sequence));
        branches->sequences[branch] = sequence;
        operation->scratch_size = max_int(operation->scratch_size, sequence->temporary_size);
        operation->work = max_int(operation->work, sequence->work);
        operation->nested_entries = (int)max_int(operation->nested_entries, sequence->table_size);
        operation->spare_entries =
            (int)max_int(operation->spare_entries, allocation_count(sequence));
        operation->may_block |= sequence->may_block;
    }
    return STATUS_OK;
}
