/* Gives the entry one parameter for each leaf of its parameters, and a root that is a tuple of its
 * result's leaves. The ports describe leaves, so they stay as they are. */
#include "hlo/build/phrases.h"
#include "passes/passes.h"

static bool has_tuple(int count, HloInstruction *const *values)
{
    for (int i = 0; i < count; i++)
        if (shape_is_tuple(values[i]->shape))
            return true;
    return false;
}

static HloInstruction *declare_leaves(HloBuilder *builder, const HloInstruction *parameter,
                                      Shape shape)
{
    if (!shape_is_tuple(shape)) {
        HloInstruction *leaf = hlo_parameter(builder, shape);
        leaf->location = parameter->location;
        if (!shape_is_tuple(parameter->shape))
            leaf->sharding = parameter->sharding;
        return leaf;
    }
    HloInstruction **elements = ARENA_ARRAY(builder->arena, HloInstruction *, shape.rank);
    for (int i = 0; i < shape.rank; i++)
        elements[i] = declare_leaves(builder, parameter, shape.elements[i]);
    return hlo_tuple(builder, shape.rank, elements);
}

Status pass_flatten_entry(HloModule *module, bool *out_changed)
{
    HloComputation *entry = module->entry;
    HloInstructions parameters = entry->parameters;
    HloInstruction *root = entry->root;
    if (has_tuple(parameters.count, parameters.at)) {
        module->entry = hlo_computation_create(module, entry->name);
        HloBuilder builder = hlo_builder(module->entry);
        HloInstruction **arguments = ARENA_ARRAY(module->arena, HloInstruction *, parameters.count);
        for (int i = 0; i < parameters.count; i++)
            arguments[i] = declare_leaves(&builder, parameters.at[i], parameters.at[i]->shape);
        root = hlo_inline(&builder, entry, arguments);
        TRY(hlo_builder_finish(&builder, root));
        *out_changed = true;
    }
    if (root->op != HLO_TUPLE || has_tuple(root->operand_count, root->operands)) {
        HloBuilder builder = hlo_builder(module->entry);
        HloInstructions leaves = {0};
        build_leaves(&builder, root, &leaves);
        TRY(hlo_builder_finish(&builder, hlo_tuple(&builder, leaves.count, leaves.at)));
        *out_changed = true;
    }
    hlo_module_prune(module);
    return STATUS_OK;
}
