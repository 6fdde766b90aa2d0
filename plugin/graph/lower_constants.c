/* Compile-time constants. Rather than work out beforehand which arguments an op's constant inputs
 * depend on, we evaluate the HLO that makes them, and ask for each parameter that we come to. */
#include "eval/eval.h"
#include "graph/site.h"

/* The leaves of an instruction's value, or NULL if that has not been worked out. */
static void **known_leaves(const GraphLowering *lowering, const HloInstruction *instruction)
{
    return table_find(&lowering->known_values, (uintptr_t)instruction, NULL, NULL);
}

void lower_enter_region(GraphLowering *lowering, const HloInstruction *parameter,
                        RegionInput *input)
{
    table_insert(lowering->scratch, &lowering->region_inputs, (uintptr_t)parameter, input);
}

/* If `instruction` is an input of a branch or a loop, notes that it is needed and returns what it
 * is outside. Otherwise returns NULL. */
static HloInstruction *source_outside(GraphLowering *lowering, const HloInstruction *instruction)
{
    if (instruction->op != HLO_GET_TUPLE_ELEMENT)
        return NULL;
    RegionInput *input =
        table_find(&lowering->region_inputs, (uintptr_t)instruction->operands[0], NULL, NULL);
    if (!input)
        return NULL;
    input->needed_by[instruction->attributes.index] = lowering->builder->location->scope;
    return input->tuple->operands[instruction->attributes.index];
}

static Status read_parameter(GraphLowering *lowering, const HloInstruction *parameter,
                             void **out_data)
{
    Literal value;
    TRY(lowering->read_parameter(lowering->context, (int)parameter->attributes.index, &value));
    *out_data = value.data;
    return STATUS_OK;
}

/* Its operands are known. */
static Status compute(GraphLowering *lowering, const HloInstruction *instruction, void **results)
{
    Arena *scratch = lowering->scratch;
    if (instruction->op == HLO_PARAMETER)
        return read_parameter(lowering, instruction, results);
    if (instruction->op == HLO_CONSTANT) {
        results[0] = instruction->attributes.literal.data;
        return STATUS_OK;
    }
    REQUIRE(!hlo_has_effect(instruction) && !hlo_op_is(instruction->op, ON_HOST),
            "is needed to compile the op, but comes from %s, which must run first",
            instruction->location && instruction->location->scope ? instruction->location->scope
                                                                  : hlo_op_name(instruction->op));

    VECTOR(void *) operands = {0};
    for (int i = 0; i < instruction->operand_count; i++) {
        void **leaves = known_leaves(lowering, instruction->operands[i]);
        for (int j = 0, count = shape_leaf_count(instruction->operands[i]->shape); j < count; j++)
            VECTOR_PUSH(scratch, &operands, leaves[j]);
    }
    int count = shape_leaf_count(instruction->shape);
    Shape *shapes = ARENA_ARRAY(scratch, Shape, count);
    shape_leaves(instruction->shape, shapes);
    for (int i = 0; i < count; i++)
        results[i] = literal_create(scratch, shapes[i]).data;
    return eval_instruction(instruction, NULL, operands.at, results);
}

Status lower_evaluate(GraphLowering *lowering, HloInstruction *instruction, Literal *out_value)
{
    HloInstructions pending = {0};
    VECTOR_PUSH(lowering->scratch, &pending, instruction);
    while (pending.count > 0) {
        int count = pending.count;
        const HloInstruction *next = pending.at[count - 1];
        if (known_leaves(lowering, next)) {
            pending.count--;
            continue;
        }
        HloInstruction *outside = source_outside(lowering, next);
        HloInstruction *const *sources = outside ? &outside : next->operands;
        for (int i = 0; i < next->operand_count; i++)
            if (!known_leaves(lowering, sources[i]))
                VECTOR_PUSH(lowering->scratch, &pending, sources[i]);
        if (pending.count > count)
            continue;
        void **leaves = ARENA_ARRAY(lowering->scratch, void *, shape_leaf_count(next->shape));
        if (outside)
            leaves[0] = known_leaves(lowering, outside)[0];
        else
            TRY(compute(lowering, next, leaves));
        table_insert(lowering->scratch, &lowering->known_values, (uintptr_t)next, leaves);
    }
    *out_value = (Literal){instruction->shape, known_leaves(lowering, instruction)[0]};
    return STATUS_OK;
}
