#include "passes/spmd/spmd.h"

#include "base/integer.h"
#include "hlo/verifier.h"
#include "passes/passes.h"
#include "passes/spmd/steps.h"

static const Pass before_partitioning[] = {
    {"inline", spmd_inline},
    {"expand-custom-calls", pass_expand_custom_calls},
    {"normalize", spmd_normalize},
    {"flatten-call-graph", pass_flatten_call_graph},
};

static const Pass after_partitioning[] = {
    {"expand-collectives", spmd_expand},
    {"inline", pass_inline},
    {"combine-collectives", spmd_combine},
};

static bool involves_others(const HloModule *module)
{
    for (int c = 0; c < module->computations.count; c++) {
        const HloInstructions *list = &module->computations.at[c]->instructions;
        for (int i = 0; i < list->count; i++)
            if (hlo_op_is(list->at[i]->op, IS_COLLECTIVE) || spmd_is_border(list->at[i]))
                return true;
    }
    return false;
}

Status spmd_prepare(HloModule *module, const Grid *grid, const PassObserver *observer)
{
    module->replica_count = (int)max_int(grid->replica_count, 1);
    module->partition_count = (int)max_int(grid->partition_count, 1);
    if ((int64_t)module->replica_count * module->partition_count > MAX_GRID_SIZE)
        return status_error(CODE_INVALID_ARGUMENT, "a program can run on at most %d devices",
                            MAX_GRID_SIZE);
    bool is_divided = grid->is_divided && module->partition_count > 1;
    if (!is_divided && !involves_others(module))
        return STATUS_OK;

    hlo_module_prune(module);
    TRY(pass_check_size(module, &(bool){false})); /* before any call is inlined */
    if (is_divided) {
        TRY(passes_run(module, before_partitioning, COUNT_OF(before_partitioning), observer));
        TRY(spmd_partition(module, grid));
        TRY(passes_observe(observer, "partition", module));
    }
    TRY(passes_run(module, after_partitioning, COUNT_OF(after_partitioning), observer));
    return hlo_verify(module);
}
