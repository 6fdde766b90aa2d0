#include "passes/spmd/spmd.h"

#include "base/integer.h"
#include "hlo/build/sweep.h"
#include "hlo/verifier.h"
#include "passes/passes.h"
#include "passes/spmd/steps.h"

static HloInstruction *inline_call(HloBuilder *builder, HloInstruction *call)
{
    bool is_inlined =
        (call->op == HLO_CALL || call->op == HLO_FUSION) && !spmd_is_marked_manual(call);
    return is_inlined ? hlo_inline(builder, call->callees[0], call->operands) : NULL;
}

/* A call is what keeps a manual region apart from the rest. */
static Status inline_all_but_regions(HloModule *module, bool *out_changed)
{
    return sweep_module(module, inline_call, out_changed);
}

static const Pass before_partitioning[] = {
    {"inline", inline_all_but_regions},
    {"flatten-call-graph", pass_flatten_call_graph},
};

static const Pass after_partitioning[] = {
    {"expand-collectives", spmd_expand},
    {"inline", pass_inline},
    {"combine-collectives", spmd_combine},
};

static const Pass for_a_follower[] = {{"follower", spmd_make_follower}};

static bool involves_others(const HloModule *module)
{
    for (int c = 0; c < module->computations.count; c++) {
        const HloInstructions *list = &module->computations.at[c]->instructions;
        for (int i = 0; i < list->count; i++)
            if (hlo_op_is(list->at[i]->op, IS_COLLECTIVE) || spmd_calls(list->at[i], SPMD_ENTER) ||
                spmd_calls(list->at[i], SPMD_LEAVE))
                return true;
    }
    return false;
}

Status spmd_prepare(HloModule *module, const Grid *grid, bool for_follower,
                    const PassObserver *observer, bool *out_has_leader)
{
    module->replica_count = (int)max_int(grid->replica_count, 1);
    module->partition_count = (int)max_int(grid->partition_count, 1);
    if ((int64_t)module->replica_count * module->partition_count > MAX_GRID_SIZE)
        return status_error(CODE_INVALID_ARGUMENT, "a program can run on at most %d devices",
                            MAX_GRID_SIZE);
    *out_has_leader = false;
    bool is_divided = grid->is_divided && module->partition_count > 1;
    if (!is_divided && !involves_others(module))
        return STATUS_OK;

    hlo_module_prune(module);
    TRY(pass_check_size(module, &(bool){false})); /* before any call is inlined */
    if (is_divided) {
        TRY(passes_run(module, before_partitioning, COUNT_OF(before_partitioning), observer));
        TRY(spmd_partition(module, grid, out_has_leader));
        module->has_twin = *out_has_leader;
        if (observer && observer->after_pass)
            TRY(observer->after_pass(observer->context, "partition", module));
    }
    TRY(passes_run(module, after_partitioning, COUNT_OF(after_partitioning), observer));
    if (for_follower)
        TRY(passes_run(module, for_a_follower, COUNT_OF(for_a_follower), observer));
    return hlo_verify(module);
}
