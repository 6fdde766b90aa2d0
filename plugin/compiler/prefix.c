#include "compiler/prefix.h"

#include "hlo/build/builder.h"

typedef struct {
    HloBuilder builder;
    int op_count, op_limit;
    const HloInstruction *last_op;
    HloInstructions results;
} Prefix;

static void keep_arrays(Prefix *prefix, HloInstruction *value)
{
    if (value->op == HLO_PARAMETER || value->op == HLO_CONSTANT)
        return;
    if (shape_is_array(value->shape))
        VECTOR_PUSH(prefix->builder.arena, &prefix->results, value);
    for (int i = 0; shape_is_tuple(value->shape) && i < value->shape.rank; i++)
        keep_arrays(prefix, value->op == HLO_TUPLE ? value->operands[i]
                                                   : hlo_tuple_element(&prefix->builder, value, i));
}

/* Keeps what the instructions from `next` on would read of the values that there are. */
static void keep_live_values(Prefix *prefix, const HloComputation *computation,
                             HloInstruction **values, int next)
{
    bool *is_live = ARENA_ARRAY(prefix->builder.arena, bool, computation->instructions.count);
    is_live[computation->root->id] = true;
    for (int i = next; i < computation->instructions.count; i++)
        for (int k = 0; k < computation->instructions.at[i]->operand_count; k++)
            is_live[computation->instructions.at[i]->operands[k]->id] = true;
    for (int i = 0; i < next; i++)
        if (is_live[i] && values[i])
            keep_arrays(prefix, values[i]);
}

static HloInstruction *copy_body(Prefix *prefix, const HloComputation *computation,
                                 HloInstruction *const *arguments);

/* Returns NULL if the limit is reached inside it. */
static HloInstruction *copy_instruction(Prefix *prefix, const HloInstruction *instruction,
                                        HloInstruction **values)
{
    HloInstruction copy = *instruction;
    copy.operands = ARENA_ARRAY(prefix->builder.arena, HloInstruction *, copy.operand_count);
    for (int k = 0; k < copy.operand_count; k++)
        copy.operands[k] = values[instruction->operands[k]->id];

    if (copy.op == HLO_CALL || copy.op == HLO_FUSION)
        return copy_body(prefix, copy.callees[0], copy.operands);
    /* Nothing reads this round unless the limit falls in it. */
    if (copy.op == HLO_WHILE && !hlo_has_effect(instruction) &&
        !copy_body(prefix, copy.callees[1], copy.operands))
        return NULL;
    if (copy.op != HLO_CONSTANT && copy.op != HLO_TUPLE && copy.op != HLO_GET_TUPLE_ELEMENT) {
        prefix->op_count++;
        prefix->last_op = instruction;
    }
    prefix->builder.location = instruction->location;
    return hlo_append(&prefix->builder, copy);
}

/* Returns the copy of its root, or NULL if the limit is reached. */
static HloInstruction *copy_body(Prefix *prefix, const HloComputation *computation,
                                 HloInstruction *const *arguments)
{
    int count = computation->instructions.count;
    HloInstruction **values = ARENA_ARRAY(prefix->builder.arena, HloInstruction *, count);
    for (int i = 0; i < count; i++) {
        const HloInstruction *instruction = computation->instructions.at[i];
        values[i] = instruction->op == HLO_PARAMETER
                        ? arguments[instruction->attributes.index]
                        : copy_instruction(prefix, instruction, values);
        if (prefix->op_count == prefix->op_limit) {
            keep_live_values(prefix, computation, values, i + 1);
            return NULL;
        }
    }
    return values[computation->root->id];
}

Status prefix_cut(HloModule *module, int op_limit, Executable *executable)
{
    const HloComputation *entry = module->entry;
    Prefix prefix = {hlo_builder(hlo_computation_create(module, entry->name)), 0, op_limit};
    HloInstruction **parameters =
        ARENA_ARRAY(module->arena, HloInstruction *, entry->parameters.count);
    for (int i = 0; i < entry->parameters.count; i++)
        parameters[i] = hlo_parameter(&prefix.builder, entry->parameters.at[i]->shape);
    HloInstruction *root = copy_body(&prefix, entry, parameters);
    if (root)
        keep_arrays(&prefix, root);
    root = hlo_tuple(&prefix.builder, prefix.results.count, prefix.results.at);
    TRY(hlo_builder_finish(&prefix.builder, root));
    hlo_remove_dead(prefix.builder.computation);

    HloPort *parameter_ports = module->parameter_ports;
    hlo_module_set_entry(module, prefix.builder.computation);
    module->parameter_ports = parameter_ports;
    hlo_module_prune(module);

    executable->signature.result_tree = root->shape;
    executable->signature.result_count = root->shape.rank;
    executable->signature.results = root->shape.elements;
    executable->op_count = prefix.op_count;
    if (prefix.last_op)
        executable->last_op = op_site(prefix.last_op);
    return STATUS_OK;
}
