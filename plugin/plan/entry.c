/* Starting a run of a plan. */
#include "base/float_mode.h"
#include "base/integer.h"
#include "base/memory.h"
#include "plan/plan.h"

enum { ENTRIES_ON_STACK = 256 };

Status plan_enter(const Plan *plan, const Execution *execution)
{
    FloatMode saved = float_mode_enter();
    Status status = plan->root->run(plan->root, execution);
    float_mode_restore(saved);
    return status;
}

static Status report_cancellation(const HloInstruction *loop)
{
    return hlo_error(loop, CODE_CANCELLED, "the program was cancelled");
}

Status plan_run(const Plan *plan, const Execution *execution)
{
    void *on_stack[ENTRIES_ON_STACK], **on_heap = NULL;
    Execution whole = *execution;
    whole.report_cancellation = report_cancellation;
    if (!whole.table && plan->table_size <= ENTRIES_ON_STACK)
        whole.table = on_stack;
    else if (!whole.table)
        whole.table = on_heap = memory_allocate(plan->table_size * sizeof *on_heap);
    Status status = whole.table ? plan_enter(plan, &whole) : status_out_of_memory();
    if (on_heap)
        memory_free(on_heap);
    return status;
}

/* A workspace begins with the allocations, and then the table. */
static int64_t tables_size(const Plan *plan)
{
    int64_t count = (int64_t)plan->parameter_count + plan->result_count + EXTRA_ALLOCATIONS;
    return round_up((count + plan->table_size) * (int64_t)sizeof(void *), MEMORY_ALIGNMENT);
}

int64_t plan_workspace_size(const Plan *plan)
{
    return tables_size(plan) + round_up(plan->temporary_size, MEMORY_ALIGNMENT);
}

static bool is_empty(const Plan *plan, int port)
{
    return plan->is_empty && plan->is_empty[port];
}

bool plan_can_bind(const Plan *plan, const void *const *arguments, void *const *results,
                   const void *workspace)
{
    for (int i = 0; i < plan->parameter_count; i++)
        if (!arguments || (!arguments[i] && !is_empty(plan, i)))
            return false;
    for (int i = 0; i < plan->result_count; i++)
        if (!results || (!results[i] && !is_empty(plan, plan->parameter_count + i)) ||
            (uintptr_t)results[i] % MEMORY_ALIGNMENT)
            return false;
    return (uintptr_t)workspace % MEMORY_ALIGNMENT == 0;
}

void plan_bind(const Plan *plan, const void *const *arguments, void *const *results,
               void *workspace, Execution *execution)
{
    char **allocations = workspace, **next = allocations;
    for (int i = 0; i < plan->parameter_count; i++)
        *next++ = arguments[i] ? (char *)arguments[i] : workspace;
    for (int i = 0; i < plan->result_count; i++)
        *next++ = results[i] ? results[i] : workspace;
    next[ALLOCATION_TEMPORARY] = (char *)workspace + tables_size(plan);
    next[ALLOCATION_CONSTANTS] = (char *)plan->constants;
    for (int i = 0; i < plan->donation_count; i++) {
        Donation donation = plan->donations[i];
        allocations[donation.parameter] = allocations[plan->parameter_count + donation.result];
        if (donation.size > 0 && results[donation.result] != arguments[donation.parameter])
            memcpy(results[donation.result], arguments[donation.parameter], donation.size);
    }
    execution->allocations = allocations;
    execution->table = (void **)next + EXTRA_ALLOCATIONS;
}
