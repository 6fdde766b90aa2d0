/* Replaces the ops that the code generators do not know. */
#include "passes/expand/expand.h"

#include "hlo/analysis/match.h"
#include "hlo/build/loops.h"
#include "passes/passes.h"

static HloInstruction *expand_map(HloBuilder *builder, HloInstruction *map)
{
    HloInstruction *result;
    build_map(builder, map->callees[0], map->operands, &result);
    return result;
}

static Rule *const expanders[HLO_OP_COUNT] = {
    [HLO_BITCAST_CONVERT] = expand_bitcast,
    [HLO_CHOLESKY] = expand_cholesky,
    [HLO_CSR_DOT] = expand_small_csr_dot,
    [HLO_CUMULATIVE] = expand_into_loop,
    [HLO_MAP] = expand_map,
    [HLO_REDUCE] = expand_into_loop,
    [HLO_REDUCE_WINDOW] = expand_reduce_window,
    [HLO_RNG_BIT_GENERATOR] = expand_rng_bit_generator,
    [HLO_SCATTER] = expand_into_loop,
    [HLO_SELECT_AND_SCATTER] = expand_select_and_scatter,
    [HLO_SORT] = expand_sort,
    [HLO_TRIANGULAR_SOLVE] = expand_triangular_solve,
};

static HloInstruction *expand(HloBuilder *builder, HloInstruction *instruction)
{
    Rule *expander = expanders[instruction->op];
    return expander ? expander(builder, instruction) : NULL;
}

Status pass_expand(HloModule *module, bool *out_changed)
{
    return sweep_module(module, expand, out_changed);
}
