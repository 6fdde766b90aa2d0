/* Brings ops into the forms that can be cut: a window that is a prefix fold becomes one, a scatter
 * at a constant index becomes an update there, a select-and-scatter becomes slices, and random bits
 * become arithmetic on an iota. The simplifier as a whole must wait, since it would merge values
 * that want different shardings. */
#include "hlo/analysis/match.h"
#include "passes/expand/expand.h"
#include "passes/simplify/constants.h"
#include "passes/simplify/rules.h"
#include "passes/spmd/steps.h"

/* Enough for a vector of starts. */
enum { LARGEST_FOLDED = MAX_RANK };

static HloInstruction *inline_call(HloBuilder *builder, HloInstruction *call)
{
    if (spmd_calls(call, SPMD_CONSTRAINT) && shape_equal(call->shape, call->operands[0]->shape)) {
        HloInstruction *copy = hlo_unary(builder, HLO_COPY, call->operands[0]);
        copy->sharding = call->sharding;
        return copy;
    }
    bool is_inlined =
        (call->op == HLO_CALL || call->op == HLO_FUSION) && !spmd_is_marked_manual(call);
    return is_inlined ? hlo_inline(builder, call->callees[0], call->operands) : NULL;
}

/* A call is what keeps a manual region apart from the rest, so those stay. */
Status spmd_inline(HloModule *module, bool *out_changed)
{
    return sweep_module(module, inline_call, out_changed);
}

static Rule *const rules[HLO_OP_COUNT] = {
    [HLO_DYNAMIC_SLICE] = simplify_dynamic_slice,
    [HLO_GATHER] = simplify_gather,
    [HLO_REDUCE_WINDOW] = simplify_reduce_window,
    [HLO_RNG_BIT_GENERATOR] = expand_rng_bit_generator,
    [HLO_SCATTER] = simplify_scatter,
    [HLO_SELECT] = simplify_select,
    [HLO_SELECT_AND_SCATTER] = expand_select_and_scatter,
    [HLO_SLICE] = simplify_slice,
};

static bool is_plain(Shape shape)
{
    for (int i = 0; shape_is_tuple(shape) && i < shape.rank; i++)
        if (shape_is_tuple(shape.elements[i]) || !is_plain(shape.elements[i]))
            return false;
    return shape_is_tuple(shape) ||
           (shape_is_array(shape) && !shape.bounded && !match_empty(shape));
}

static HloInstruction *normalize(HloBuilder *builder, HloInstruction *instruction, int generation,
                                 void *folder)
{
    (void)generation;
    bool may_change = !instruction->sharding && is_plain(instruction->shape);
    for (int i = 0; i < instruction->operand_count; i++)
        may_change &= is_plain(instruction->operands[i]->shape);
    if (!may_change)
        return NULL;
    Shape shape = instruction->shape;
    bool is_small = shape_is_array(shape) && shape_element_count(shape) <= LARGEST_FOLDED;
    HloInstruction *constant =
        is_small && !match_known(instruction) ? fold_constant(folder, builder, instruction) : NULL;
    Rule *rule = rules[instruction->op];
    return constant || !rule ? constant : rule(builder, instruction);
}

Status spmd_normalize(HloModule *module, bool *out_changed)
{
    Folder folder = {arena_create_child(module->arena)};
    for (int i = 0; i < module->computations.count; i++) {
        Status status =
            sweep_until_stable(module->computations.at[i], normalize, &folder, out_changed);
        if (status_failed(status)) {
            status_free(folder.status);
            return status;
        }
        TRY(folder.status);
        hlo_remove_dead(module->computations.at[i]);
    }
    arena_destroy(folder.scratch);
    hlo_module_prune(module);
    return STATUS_OK;
}
