/* The ops that a compiled program leaves to the host: callbacks, feeds and custom calls. */
#include "plan/control.h"

typedef struct {
    Operation operation;
    const HloInstruction *instruction;
    int operand_count;
} HostCall;

static Status run_host_call(const Operation *operation, void **buffers, const Execution *execution)
{
    const HostCall *call = (const HostCall *)operation;
    const HostOps *host = execution->host;
    void *const *results = buffers + call->operand_count;
    return host->call(host->context, call->instruction, buffers, results);
}

const Operation *control_plan_host_call(Planner *planner, const HloInstruction *instruction)
{
    HostCall *call = ARENA_NEW(planner->arena, HostCall);
    *call = (HostCall){
        {run_host_call, .may_block = true}, instruction, hlo_operand_leaf_count(instruction)};
    return &call->operation;
}
