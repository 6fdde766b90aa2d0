/* Makes every op that takes or gives a tuple use a flat one, and builds the nested value that its
 * users expect from the leaves. What is nested is then a `tuple` instruction, which the simplifier
 * sees through. Runs after inlining. */
#include "hlo/analysis/match.h"
#include "hlo/build/phrases.h"
#include "hlo/build/sweep.h"
#include "passes/passes.h"

static bool is_flat_tuple(Shape shape)
{
    for (int i = 0; shape_is_tuple(shape) && i < shape.rank; i++)
        if (shape_is_tuple(shape.elements[i]))
            return false;
    return shape_is_tuple(shape);
}

static HloInstruction *flatten(HloBuilder *builder, HloInstruction *value)
{
    HloInstructions leaves = {0};
    build_leaves(builder, value, &leaves);
    return hlo_tuple(builder, leaves.count, leaves.at);
}

static HloInstruction *unflatten(HloBuilder *builder, HloInstruction *flat, Shape shape)
{
    HloInstructions leaves = {0};
    build_leaves(builder, flat, &leaves);
    return build_nested(builder, shape, &leaves.at);
}

static bool is_flat_tuple_instruction(const HloInstruction *value)
{
    return value->op == HLO_TUPLE && is_flat_tuple(value->shape);
}

static bool is_condition(const HloInstruction *caller, int callee)
{
    return caller->op == HLO_WHILE && callee == 0;
}

static bool is_flat_callee(const HloInstruction *caller, int index)
{
    const HloComputation *callee = caller->callees[index];
    return is_flat_tuple(callee->parameters.at[0]->shape) &&
           (is_condition(caller, index) || is_flat_tuple_instruction(callee->root));
}

static HloComputation *flatten_callee(HloBuilder *outer, const HloInstruction *caller, int index)
{
    HloComputation *callee = caller->callees[index];
    if (is_flat_callee(caller, index))
        return callee;
    HloBuilder builder = hlo_builder(hlo_computation_create(callee->module, callee->name));
    Shape shape = callee->parameters.at[0]->shape;
    HloInstruction *parameter = hlo_parameter(&builder, shape_flatten(builder.arena, shape));
    HloInstruction *argument = unflatten(&builder, parameter, shape);
    HloInstruction *root = hlo_inline(&builder, callee, &argument);
    return hlo_builder_finish_callee(outer, &builder,
                                     is_condition(caller, index) ? root : flatten(&builder, root));
}

static HloInstruction *flatten_control_flow(HloBuilder *builder, HloInstruction *instruction)
{
    int first_tuple = instruction->op == HLO_CONDITIONAL;
    bool is_flat = true;
    for (int i = first_tuple; i < instruction->operand_count; i++)
        is_flat &= is_flat_tuple_instruction(instruction->operands[i]);
    for (int i = 0; i < instruction->callee_count; i++)
        is_flat &= is_flat_callee(instruction, i);
    if (is_flat)
        return NULL;

    HloInstruction flat = *instruction;
    flat.shape = shape_flatten(builder->arena, instruction->shape);
    for (int i = first_tuple; i < flat.operand_count; i++)
        flat.operands[i] = flatten(builder, flat.operands[i]);
    for (int i = 0; i < flat.callee_count; i++)
        flat.callees[i] = flatten_callee(builder, instruction, i);
    return unflatten(builder, hlo_append(builder, flat), instruction->shape);
}

static HloInstruction *flatten_host_op(HloBuilder *builder, HloInstruction *instruction)
{
    Shape shape = instruction->shape;
    bool is_flat = !shape_is_tuple(shape) || is_flat_tuple(shape);
    for (int i = 0; i < instruction->operand_count; i++)
        is_flat &= !shape_is_tuple(instruction->operands[i]->shape);
    if (is_flat)
        return NULL;

    HloInstructions leaves = {0};
    for (int i = 0; i < instruction->operand_count; i++)
        build_leaves(builder, instruction->operands[i], &leaves);
    HloInstruction flat = *instruction;
    flat.operand_count = leaves.count;
    flat.operands = leaves.at;
    if (shape_is_tuple(shape))
        flat.shape = shape_flatten(builder->arena, shape);
    return unflatten(builder, hlo_append(builder, flat), shape);
}

static HloInstruction *split_barrier(HloBuilder *builder, HloInstruction *barrier)
{
    if (!shape_is_tuple(barrier->shape))
        return NULL;
    HloInstructions leaves = {0};
    build_leaves(builder, barrier->operands[0], &leaves);
    for (int i = 0; i < leaves.count; i++)
        leaves.at[i] = hlo_unary(builder, HLO_OPT_BARRIER, leaves.at[i]);
    return build_nested(builder, barrier->shape, &leaves.at);
}

static HloInstruction *flatten_instruction(HloBuilder *builder, HloInstruction *instruction)
{
    if (match_control_flow(instruction))
        return flatten_control_flow(builder, instruction);
    if (hlo_op_is(instruction->op, ON_HOST))
        return flatten_host_op(builder, instruction);
    if (instruction->op == HLO_OPT_BARRIER)
        return split_barrier(builder, instruction);
    if (instruction->op == HLO_GET_TUPLE_ELEMENT && instruction->operands[0]->op == HLO_TUPLE)
        return instruction->operands[0]->operands[instruction->attributes.index];
    return NULL;
}

Status pass_flatten_tuples(HloModule *module, bool *out_changed)
{
    return sweep_module(module, flatten_instruction, out_changed);
}
