/* Algebraic simplification, constant folding, and the removal of common subexpressions and dead
 * code. Each exposes work for the others, so one sweep does them all, and what a rule builds is
 * simplified in turn before any user sees it. */
#include "hlo/analysis/match.h"
#include "hlo/build/phrases.h"
#include "passes/passes.h"
#include "passes/simplify/constants.h"
#include "passes/simplify/cse.h"
#include "passes/simplify/rules.h"

/* Rules that look through an operand could follow a long chain from each of many users. Cutting the
 * chain keeps the sweep linear. */
enum { LAST_GENERATION = 48 };

typedef struct {
    Folder folder;
    Table seen;
} Simplifier;

static Rule *const rules[HLO_OP_COUNT] = {
    [HLO_BITCAST_CONVERT] = simplify_bitcast,
    [HLO_BROADCAST] = simplify_broadcast,
    [HLO_COMPARE] = simplify_compare,
    [HLO_CONCATENATE] = simplify_concatenate,
    [HLO_CONVERT] = simplify_convert,
    [HLO_CONVOLUTION] = simplify_convolution,
    [HLO_CUMULATIVE] = simplify_cumulative,
    [HLO_DOT] = simplify_dot,
    [HLO_DYNAMIC_SLICE] = simplify_dynamic_slice,
    [HLO_DYNAMIC_UPDATE_SLICE] = simplify_dynamic_update,
    [HLO_GATHER] = simplify_gather,
    [HLO_IOTA] = simplify_iota,
    [HLO_PAD] = simplify_pad,
    [HLO_REDUCE] = simplify_reduce,
    [HLO_REDUCE_WINDOW] = simplify_reduce_window,
    [HLO_RESHAPE] = simplify_reshape,
    [HLO_REVERSE] = simplify_reverse,
    [HLO_SCATTER] = simplify_scatter,
    [HLO_SELECT] = simplify_select,
    [HLO_SLICE] = simplify_slice,
    [HLO_SORT] = simplify_sort,
    [HLO_TRANSPOSE] = simplify_transpose,
};

static Rule *const elementwise_rules[] = {
    simplify_arithmetic, sink_broadcast, sink_reshape, sink_transpose, NULL,
};

static HloInstruction *take_known_branch(HloBuilder *builder, HloInstruction *conditional)
{
    int64_t branch, last = conditional->callee_count - 1;
    if (last == 0)
        branch = 0;
    else if (!match_integer(conditional->operands[0], &branch))
        return NULL;
    else if (conditional->operands[0]->shape.type == TYPE_PRED)
        branch = !branch;
    if (branch < 0 || branch > last)
        branch = last;
    return hlo_inline(builder, conditional->callees[branch], &conditional->operands[1 + branch]);
}

/* The rewrites that the code generators count on. */
static HloInstruction *normalize(HloBuilder *builder, HloInstruction *instruction)
{
    if (instruction->op == HLO_GET_TUPLE_ELEMENT && instruction->operands[0]->op == HLO_TUPLE)
        return instruction->operands[0]->operands[instruction->attributes.index];
    if (instruction->op != HLO_CONSTANT)
        return simplify_empty(builder, instruction);
    Literal literal = instruction->attributes.literal;
    if (literal.shape.rank == 0 || !literal_is_splat(literal))
        return NULL;
    literal.shape = shape_scalar(literal.shape.type);
    return build_splat(builder, hlo_constant(builder, literal), hlo_dims(instruction));
}

static HloInstruction *apply_rules(HloBuilder *builder, HloInstruction *instruction)
{
    if (instruction->op == HLO_CONDITIONAL)
        return take_known_branch(builder, instruction);
    HloInstruction *simpler = NULL;
    if (rules[instruction->op])
        simpler = rules[instruction->op](builder, instruction);
    if (instruction->op == HLO_GATHER && !simpler)
        simpler = gather_from_sort(builder, instruction);
    if (match_elementwise(instruction))
        for (Rule *const *rule = elementwise_rules; *rule && !simpler; rule++)
            simpler = (*rule)(builder, instruction);
    return simpler;
}

static HloInstruction *simplify(HloBuilder *builder, HloInstruction *instruction, int generation,
                                void *context)
{
    Simplifier *simplifier = context;
    HloInstruction *simpler = normalize(builder, instruction);
    if (!simpler && generation < LAST_GENERATION)
        simpler = apply_rules(builder, instruction);
    if (!simpler)
        simpler = fold_constant(&simplifier->folder, builder, instruction);
    if (!simpler)
        simpler = cse_find_or_add(simplifier->folder.scratch, &simplifier->seen, instruction);
    return simpler;
}

Status pass_simplify(HloModule *module, bool *out_changed)
{
    Simplifier simplifier = {{arena_create_child(module->arena)}};
    for (int i = 0; i < module->computations.count; i++) {
        HloComputation *computation = module->computations.at[i];
        simplifier.seen = (Table){0};
        Status status = sweep_until_stable(computation, simplify, &simplifier, out_changed);
        if (status_failed(simplifier.folder.status)) {
            status_free(status);
            status = simplifier.folder.status;
        }
        TRY(status);
        if (hlo_remove_dead(computation))
            *out_changed = true;
    }
    arena_destroy(simplifier.folder.scratch);
    hlo_module_prune(module);
    return STATUS_OK;
}
