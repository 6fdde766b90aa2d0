/* Replaces the custom calls that stand for plain HLO, and rng, which no engine runs as it is. The
 * verifier knows nothing of what a target takes, so each expander checks that itself. */
#include "base/integer.h"
#include "hlo/analysis/match.h"
#include "hlo/build/phrases.h"
#include "passes/expand/expand.h"
#include "passes/passes.h"

HloInstruction *expand_refuse(HloBuilder *builder, HloInstruction *call, const char *reason)
{
    sweep_refuse(
        builder, call,
        text_format(builder->arena, "'%s' %s", call->attributes.custom_call->target, reason));
    return NULL;
}

/* A note for a partitioner, or about layout or memory, on a value that it passes through. */
static HloInstruction *drop_annotation(HloBuilder *builder, HloInstruction *call)
{
    if (call->operand_count != 1 || !shape_equal(call->operands[0]->shape, call->shape))
        return expand_refuse(builder, call, "must give the shape of its one operand");
    return call->operands[0];
}

/* It asks that one value be computed before another, which changes neither. */
static HloInstruction *drop_ordering(HloBuilder *builder, HloInstruction *call)
{
    (void)call;
    return hlo_tuple(builder, 0, NULL);
}

static HloInstruction *allocate(HloBuilder *builder, HloInstruction *call)
{
    if (!shape_is_array(call->shape))
        return expand_refuse(builder, call, "must give an array");
    return build_zeros(builder, call->shape);
}

static bool find_integer(const HloConfig *config, const char *name, int64_t *out_value)
{
    for (int i = 0; config->kind == CONFIG_DICTIONARY && i < config->entry_count; i++) {
        const HloConfig *entry = &config->entries[i];
        if (strcmp(entry->name, name) == 0 && entry->kind == CONFIG_SCALAR &&
            type_is_integer(entry->value.shape.type)) {
            *out_value = literal_get_integer(entry->value, 0);
            return true;
        }
    }
    return false;
}

static bool gives_arrays(const HloInstruction *call, int count, int rank)
{
    if (shape_is_tuple(call->shape) ? call->shape.rank != count : count != 1)
        return false;
    for (int i = 0; i < count; i++)
        if (!shape_is_array(match_result_shape(call, i)) ||
            match_result_shape(call, i).rank != rank)
            return false;
    return true;
}

/* The exact answer meets any recall target. The operands are arrays, then their initial values. */
static HloInstruction *expand_approximate_top_k(HloBuilder *builder, HloInstruction *call)
{
    int count = call->operand_count / 2;
    int64_t dimension;
    if (count == 0 || call->callee_count != 1 || !shape_is_array(call->operands[0]->shape) ||
        !gives_arrays(call, count, call->operands[0]->shape.rank) ||
        !find_integer(&call->attributes.custom_call->config, "reduction_dim", &dimension) ||
        dimension < 0 || dimension >= call->operands[0]->shape.rank)
        return expand_refuse(builder, call, "needs arrays, a comparator and a reduction_dim");
    HloInstruction *sorted = hlo_build(
        builder, (HloInstruction){HLO_SORT, .operand_count = count, .operands = call->operands,
                                  .callee_count = 1, .callees = call->callees,
                                  .attributes.dimension = dimension});
    HloInstruction **results = ARENA_ARRAY(builder->arena, HloInstruction *, count);
    for (int i = 0; i < count; i++)
        results[i] = build_slice_along(builder, build_result(builder, sorted, i), dimension, 0,
                                       match_result_shape(call, i).dims[dimension]);
    return shape_is_tuple(call->shape) ? hlo_tuple(builder, count, results) : results[0];
}

static HloInstruction *expand_top_k(HloBuilder *builder, HloInstruction *call)
{
    int rank = call->operand_count == 1 ? call->operands[0]->shape.rank : 0;
    if (rank == 0 || !gives_arrays(call, 2, rank))
        return expand_refuse(builder, call, "takes an array, and gives values and indices");
    HloAttributes attributes = {.top_k = {call->shape.elements[0].dims[rank - 1], true}};
    return hlo_build(builder,
                     (HloInstruction){HLO_TOP_K, .shape = call->shape, .operand_count = 1,
                                      .operands = call->operands, .attributes = attributes});
}

static HloInstruction *expand_function(HloBuilder *builder, HloInstruction *call, HloOp op)
{
    if (call->operand_count != 1 || !type_is_float(call->operands[0]->shape.type))
        return expand_refuse(builder, call, "takes one array of floats");
    return hlo_unary(builder, op, call->operands[0]);
}

static HloInstruction *expand_digamma(HloBuilder *builder, HloInstruction *call)
{
    return expand_function(builder, call, HLO_DIGAMMA);
}

static HloInstruction *expand_log_gamma(HloBuilder *builder, HloInstruction *call)
{
    return expand_function(builder, call, HLO_LGAMMA);
}

static HloInstruction *expand_sparse_product(HloBuilder *builder, HloInstruction *call)
{
    if (call->operand_count != 4)
        return expand_refuse(builder, call,
                             "takes values, the starts of their rows, their columns and an array");
    return hlo_build(builder,
                     (HloInstruction){HLO_CSR_DOT, .operand_count = 4, .operands = call->operands});
}

static const struct {
    const char *target;
    Rule *expand;
} expanders[] = {
    {"AllocateBuffer", allocate},
    {"ApproxTopK", expand_approximate_top_k},
    {"Eigh", expand_eigh},
    {"LayoutConstraint", drop_annotation},
    {"MoveToDevice", drop_annotation},
    {"MoveToHost", drop_annotation},
    {"ProductOfElementaryHouseholderReflectors", expand_householder_product},
    {"Qr", expand_qr},
    {"SetBound", drop_annotation},
    {"Sharding", drop_annotation},
    {"TopK", expand_top_k},
    {"annotate_device_placement", drop_annotation},
    {"control_dep", drop_ordering},
    {"cpu_csr_sparse_dense_ffi", expand_sparse_product},
    {"cpu_digamma_ffi", expand_digamma},
    {"cpu_lgamma_ffi", expand_log_gamma},
    {"xla.sdy.FuncResultSharding", drop_annotation},
};

static HloInstruction *expand(HloBuilder *builder, HloInstruction *instruction)
{
    if (instruction->op == HLO_RNG)
        return expand_rng(builder, instruction);
    for (int i = 0; instruction->op == HLO_CUSTOM_CALL && i < COUNT_OF(expanders); i++) {
        if (strcmp(instruction->attributes.custom_call->target, expanders[i].target) != 0)
            continue;
        HloInstruction *expanded = expanders[i].expand(builder, instruction);
        if (!shape_equal(expanded->shape, instruction->shape))
            return expand_refuse(builder, instruction, "cannot give a result of this shape");
        return expanded;
    }
    return NULL;
}

Status pass_expand_custom_calls(HloModule *module, bool *out_changed)
{
    return sweep_module(module, expand, out_changed);
}
