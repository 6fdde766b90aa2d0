#include "compiler/evaluator_backend.h"

#include <math.h>

#include "base/integer.h"
#include "base/memory.h"

/* How many operations of compiled code take as long as one of the evaluator's. */
enum { SLOWDOWN = 100 };

typedef struct {
    Thunk thunk;
    const HloModule *module;
    /* A result that shares a parameter's memory is made in the temporary block, since the evaluator
     * may read the parameter to the end. For the other results this is -1. */
    const int64_t *offsets;
} EvaluatorThunk;

static Status evaluate(const Thunk *thunk, const Execution *execution)
{
    const EvaluatorThunk *self = (const EvaluatorThunk *)thunk;
    const HloComputation *entry = self->module->entry;
    Shape tuple = entry->root->shape;
    char *const *homes = execution->allocations + entry->parameters.count;
    char *temporary = homes[tuple.rank + ALLOCATION_TEMPORARY];

    void **results = memory_allocate((size_t)tuple.rank * sizeof *results);
    if (!results)
        return status_out_of_memory();
    for (int i = 0; i < tuple.rank; i++)
        results[i] = self->offsets[i] < 0 ? homes[i] : temporary + self->offsets[i];

    const ThunkListener *listener = execution->listener;
    if (listener)
        listener->begin(listener->context, thunk);
    Status status =
        eval_computation(entry, execution->host, (void *const *)execution->allocations, results);
    for (int i = 0; i < tuple.rank && !status_failed(status); i++)
        if (self->offsets[i] >= 0)
            memcpy(homes[i], results[i], (size_t)shape_byte_size(tuple.elements[i]));
    if (listener)
        listener->end(listener->context, thunk);
    memory_free(results);
    return status;
}

static bool may_block(const HloModule *module)
{
    for (int c = 0; c < module->computations.count; c++) {
        const HloInstructions *instructions = &module->computations.at[c]->instructions;
        for (int i = 0; i < instructions->count; i++)
            if (instructions->at[i]->op == HLO_WHILE || hlo_op_is(instructions->at[i]->op, ON_HOST))
                return true;
    }
    return false;
}

static Status compile(HloModule *module, const BackendRequest *request, BackendOutput *output)
{
    Shape tuple = module->entry->root->shape;
    int64_t *offsets = ARENA_ARRAY(module->arena, int64_t, tuple.rank), temporary_size = 0;
    for (int i = 0; i < tuple.rank; i++) {
        int64_t size = shape_byte_size(tuple.elements[i]);
        bool is_shared = size > 0 && module->result_ports[i].aliased_parameter >= 0;
        offsets[i] = is_shared ? temporary_size : -1;
        if (is_shared)
            temporary_size = round_up(
                temporary_size + min_int(size, INT64_MAX / 2 - temporary_size), MEMORY_ALIGNMENT);
    }

    EvaluatorThunk *root = ARENA_NEW(module->arena, EvaluatorThunk);
    /* A profile shows the whole program as one call. */
    HloInstruction *call = ARENA_NEW(module->arena, HloInstruction);
    *call = (HloInstruction){.op = HLO_CALL,
                             .shape = tuple,
                             .operand_count = module->entry->parameters.count,
                             .callee_count = 1,
                             .operands = module->entry->parameters.at,
                             .callees = &module->entry};
    *root = (EvaluatorThunk){{evaluate, call}, module, offsets};
    Cost cost = request->cost;
    double operations = cost.flops + cost.transcendentals + cost.bytes_accessed;
    output->plan = (Plan){
        .parameter_count = module->entry->parameters.count,
        .result_count = tuple.rank,
        .temporary_size = temporary_size,
        .thunk_count = 1,
        .root = &root->thunk,
        .may_block = may_block(module),
        .work = (int64_t)fmin(operations * SLOWDOWN, 1e18),
    };
    plan_describe_ports(&output->plan, module);
    return STATUS_OK;
}

const Backend evaluator_backend = {
    .device_name = "CPU",
    .optimize = passes_adapt_to_evaluator,
    .compile = compile,
};
