#include "passes/pipeline.h"

#include "base/integer.h"
#include "passes/passes.h"

/* A pass that is repeated takes linear time and gains less each time, so a few rounds will do. */
enum { MOST_ROUNDS = 4 };

static const Pass preparation[] = {
    {"check-size", pass_check_size},
    {"expand-custom-calls", pass_expand_custom_calls},
    {"pad-bounded", pass_pad_bounded},
    {"flatten-entry", pass_flatten_entry},
};

static const Pass for_the_evaluator[] = {
    {"inline", pass_inline},
    {"widen-folds", pass_widen_folds},
};

#define CONTROL_FLOW HLO_WHILE, HLO_CONDITIONAL

static const Pass optimization[] = {
    {"inline", pass_inline},
    {"flatten-tuples", pass_flatten_tuples},
    {"unify", pass_unify},
    {"simplify", pass_simplify},
    {"expand", pass_expand},
    {"absorb-into-dots", pass_absorb_into_dots},
    {"simplify", pass_simplify, .after_change = 2},

    {"flatten-call-graph", pass_flatten_call_graph, .needs = {CONTROL_FLOW}},
    {"sink-constants", pass_sink_constants, .needs = {CONTROL_FLOW}},
    {"remove-dead-state", pass_remove_dead_state, .until_stable = true,
     .needs = {CONTROL_FLOW, HLO_SORT}},
    {"simplify", pass_simplify, .after_change = 2},
    {"unroll-loops", pass_unroll_loops, .needs = {HLO_WHILE}},
    {"simplify", pass_simplify, .after_change = 1},

    {"flatten-call-graph", pass_flatten_call_graph, .needs = {CONTROL_FLOW}},
    {"sink-constants", pass_sink_constants, .needs = {CONTROL_FLOW}},
    {"hoist-invariants", pass_hoist_invariants, .needs = {HLO_WHILE}},
    {"simplify", pass_simplify, .after_change = 2},

    {"flatten-call-graph", pass_flatten_call_graph, .needs = {CONTROL_FLOW}},
    {"add-in-place", pass_add_in_place,
     .needs = {HLO_DYNAMIC_UPDATE_SLICE, HLO_SCATTER, HLO_PAD, HLO_COMPARE}},
    {"choose-in-place", pass_choose_in_place, .needs = {HLO_SELECT}},
    {"simplify", pass_simplify, .after_change = 2},
    {"drop-unused-results", pass_drop_unused_results},
    {"simplify", pass_simplify, .after_change = 1},

    {"fuse-products", pass_fuse_products},
    {"remove-barriers", pass_remove_barriers, .needs = {HLO_OPT_BARRIER}},
    {"flatten-call-graph", pass_flatten_call_graph, .needs = {CONTROL_FLOW}},
    {"remove-dead-state", pass_remove_dead_state, .until_stable = true,
     .needs = {CONTROL_FLOW, HLO_SORT}},
};

Status passes_observe(const PassObserver *observer, const char *name, const HloModule *module)
{
    return observer && observer->after_pass ? observer->after_pass(observer->context, name, module)
                                            : STATUS_OK;
}

static Status run_pass(HloModule *module, const Pass *pass, const PassObserver *observer,
                       bool *out_changed)
{
    for (int round = 0; round < (pass->until_stable ? MOST_ROUNDS : 1); round++) {
        bool changed = false;
        TRY(pass->run(module, &changed));
        if (!changed)
            break;
        *out_changed = true;
        TRY(passes_observe(observer, pass->name, module));
    }
    return STATUS_OK;
}

/* Which ops a module has. A large module does not fit in cache, so one walk to find that out is
 * much quicker than a walk for each pass that then finds nothing to do. */
typedef struct {
    bool is_current;
    bool has[HLO_OP_COUNT];
} OpCensus;

static bool has_work(const HloModule *module, const Pass *pass, OpCensus *census)
{
    if (!pass->needs[0])
        return true;
    for (int c = 0; !census->is_current && c < module->computations.count; c++) {
        HloInstructions instructions = module->computations.at[c]->instructions;
        for (int i = 0; i < instructions.count; i++)
            census->has[instructions.at[i]->op] = true;
    }
    census->is_current = true;
    for (int i = 0; i < MOST_NEEDS && pass->needs[i]; i++)
        if (census->has[pass->needs[i]])
            return true;
    return false;
}

Status passes_run(HloModule *module, const Pass *passes, int count, const PassObserver *observer)
{
    int last_change = -1;
    OpCensus census = {0};
    for (int i = 0; i < count; i++) {
        if ((passes[i].after_change && last_change < i - passes[i].after_change) ||
            !has_work(module, &passes[i], &census))
            continue;
        bool changed = false;
        TRY(run_pass(module, &passes[i], observer, &changed));
        if (changed) {
            last_change = i;
            census = (OpCensus){0};
        }
    }
    return STATUS_OK;
}

Status passes_prepare(HloModule *module, const PassObserver *observer)
{
    hlo_module_prune(module);
    return passes_run(module, preparation, COUNT_OF(preparation), observer);
}

Status passes_adapt_to_evaluator(HloModule *module, const PassObserver *observer)
{
    return passes_run(module, for_the_evaluator, COUNT_OF(for_the_evaluator), observer);
}

Status passes_optimize(HloModule *module, const PassObserver *observer)
{
    return passes_run(module, optimization, COUNT_OF(optimization), observer);
}
