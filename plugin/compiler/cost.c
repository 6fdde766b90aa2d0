#include "compiler/cost.h"

#include <math.h>

#include "hlo/analysis/contraction.h"

static double leaf_total(Shape shape, int64_t (*measure)(Shape shape))
{
    if (!shape_is_tuple(shape))
        return (double)measure(shape);
    double total = 0;
    for (int i = 0; i < shape.rank; i++)
        total += leaf_total(shape.elements[i], measure);
    return total;
}

static double element_count(Shape shape)
{
    return shape_is_tuple(shape) ? element_count(shape.elements[0])
                                 : (double)shape_element_count(shape);
}

static double operand_elements(const HloInstruction *instruction, int operand)
{
    return element_count(instruction->operands[operand]->shape);
}

static double window_size(HloWindow window)
{
    double size = 1;
    for (int d = 0; d < window.count; d++)
        size *= (double)window.at[d].size;
    return size;
}

/* How many times an instruction applies each of its callees. */
static double applications(const HloInstruction *instruction)
{
    switch (instruction->op) {
    case HLO_MAP:
    case HLO_REDUCE:
    case HLO_CUMULATIVE: return operand_elements(instruction, 0);
    case HLO_REDUCE_WINDOW:
        return element_count(instruction->shape) * window_size(instruction->attributes.window);
    case HLO_SELECT_AND_SCATTER:
        return operand_elements(instruction, 1) * window_size(instruction->attributes.window);
    case HLO_SCATTER: return operand_elements(instruction, instruction->operand_count - 1);
    case HLO_SORT: {
        int64_t length = instruction->operands[0]->shape.dims[instruction->attributes.dimension];
        return operand_elements(instruction, 0) * ceil(log2((double)length + 1));
    }
    default: return 1;
    }
}

static double contraction_flops(const HloInstruction *instruction)
{
    Contraction contraction;
    contraction_describe(instruction, &contraction);
    return 2 * (double)contraction_size(&contraction, AXIS_DEPTH) *
           element_count(instruction->shape);
}

static double routine_flops(const HloInstruction *instruction)
{
    const HloAttributes *attributes = &instruction->attributes;
    Shape first = instruction->operand_count ? instruction->operands[0]->shape : (Shape){0};
    double length = 1;
    switch (instruction->op) {
    case HLO_DOT:
    case HLO_CONVOLUTION: return contraction_flops(instruction);
    case HLO_FFT:
        for (int i = 0; i < attributes->fft.lengths.count; i++)
            length *= (double)attributes->fft.lengths.at[i];
        return 5 * element_count(first) * log2(length + 1);
    case HLO_CHOLESKY: return element_count(first) * (double)first.dims[first.rank - 1] / 3;
    case HLO_TRIANGULAR_SOLVE:
        return element_count(instruction->shape) * (double)first.dims[first.rank - 1];
    default: return 0;
    }
}

static bool touches_memory(HloOp op)
{
    switch (op) {
    case HLO_PARAMETER:
    case HLO_CONSTANT:
    case HLO_TUPLE:
    case HLO_GET_TUPLE_ELEMENT:
    case HLO_RESHAPE:
    case HLO_CALL:
    case HLO_CONDITIONAL:
    case HLO_WHILE: return false;
    default: return true;
    }
}

static void add_instruction(Cost *cost, const HloInstruction *instruction, const Cost *by_id)
{
    HloOp op = instruction->op;
    if (!hlo_op_is(op, ELEMENTWISE))
        cost->flops += routine_flops(instruction);
    else if (hlo_op_is(op, COSTLY) && op != HLO_DIVIDE && op != HLO_REMAINDER)
        cost->transcendentals += element_count(instruction->shape);
    else
        cost->flops += element_count(instruction->shape);

    for (int i = 0; i < instruction->callee_count; i++) {
        Cost callee = by_id[instruction->callees[i]->id];
        cost->flops += callee.flops * applications(instruction);
        cost->transcendentals += callee.transcendentals * applications(instruction);
        cost->bytes_accessed += touches_memory(op) ? 0 : callee.bytes_accessed;
    }
    if (!touches_memory(op))
        return;
    cost->bytes_accessed += leaf_total(instruction->shape, shape_byte_size);
    for (int i = 0; i < instruction->operand_count; i++)
        cost->bytes_accessed += leaf_total(instruction->operands[i]->shape, shape_byte_size);
}

Cost cost_estimate(const HloModule *module)
{
    Arena *scratch = arena_create_child(module->arena);
    Cost *by_id = ARENA_ARRAY(scratch, Cost, module->next_computation_id);
    HloComputation **order;
    int count = hlo_order_computations(scratch, 1, &module->entry, &order);
    for (int c = 0; c < count; c++)
        for (int i = 0; i < order[c]->instructions.count; i++)
            add_instruction(&by_id[order[c]->id], order[c]->instructions.at[i], by_id);
    Cost cost = by_id[module->entry->id];
    arena_destroy(scratch);
    return cost;
}
