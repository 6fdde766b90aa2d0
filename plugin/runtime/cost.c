#include "runtime/cost.h"

#include <math.h>

#include "fusion/fusion.h"
#include "hlo/analysis/contraction.h"
#include "hlo/analysis/region.h"
#include "hlo/analysis/trip_count.h"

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
    case HLO_CSR_DOT:
        return 2 * element_count(first) *
               (instruction->shape.rank == 2 ? (double)instruction->shape.dims[1] : 1);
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

/* Leaves out the instruction's callees. */
static void add_arithmetic(Cost *cost, const HloInstruction *instruction)
{
    HloOp op = instruction->op;
    if (!hlo_op_is(op, ELEMENTWISE))
        cost->flops += routine_flops(instruction);
    else if (hlo_op_is(op, COSTLY) && op != HLO_DIVIDE && op != HLO_REMAINDER)
        cost->transcendentals += element_count(instruction->shape);
    else
        cost->flops += element_count(instruction->shape) * (op == HLO_FMA ? 2 : 1);
}

static void add_callee(Cost *cost, Cost callee, double times)
{
    cost->flops += callee.flops * times;
    cost->transcendentals += callee.transcendentals * times;
}

/* Programs */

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
    add_arithmetic(cost, instruction);
    for (int i = 0; i < instruction->callee_count; i++) {
        Cost callee = by_id[instruction->callees[i]->id];
        add_callee(cost, callee, applications(instruction));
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

/* Kernels */

static void add_execution(Cost *cost, const HloInstruction *instruction);

static Cost execution_of(const HloComputation *computation)
{
    Cost cost = {0};
    for (int i = 0; i < computation->instructions.count; i++)
        add_execution(&cost, computation->instructions.at[i]);
    return cost;
}

static Cost cheapest_branch(const HloInstruction *conditional)
{
    Cost least = execution_of(conditional->callees[0]);
    for (int i = 1; i < conditional->callee_count; i++) {
        Cost branch = execution_of(conditional->callees[i]);
        if (branch.flops + branch.transcendentals < least.flops + least.transcendentals)
            least = branch;
    }
    return least;
}

/* Trips that are not known make the counts NaN. */
static void add_execution(Cost *cost, const HloInstruction *instruction)
{
    if (instruction->op == HLO_WHILE) {
        int64_t trips = trip_count(instruction);
        add_callee(cost, execution_of(instruction->callees[1]),
                   trips == UNKNOWN_TRIPS ? (double)NAN : (double)trips);
    } else if (instruction->op == HLO_CONDITIONAL) {
        add_callee(cost, cheapest_branch(instruction), 1);
    } else {
        add_arithmetic(cost, instruction);
        for (int i = 0; i < instruction->callee_count; i++)
            add_callee(cost, execution_of(instruction->callees[i]), applications(instruction));
    }
}

static double share_of(Shape part, Shape whole)
{
    return fmin(1, element_count(part) / fmax(1, element_count(whole)));
}

static double share_needed(const HloComputation *body, const HloInstruction *value);

/* How much of an operand an instruction reads. `body` is the fusion that it is in, or NULL. */
static double share_read(const HloComputation *body, const HloInstruction *user, int operand)
{
    HloOp op = user->op;
    Shape whole = user->operands[operand]->shape;
    if (op == HLO_FUSION)
        return share_needed(user->callees[0], user->callees[0]->parameters.at[operand]);
    if (operand < fusion_target_count(user))
        return op == HLO_SCATTER ? share_of(fusion_domain_of(user), whole) : 0;
    if (operand == 0 && (op == HLO_SLICE || op == HLO_DYNAMIC_SLICE || op == HLO_GATHER))
        return share_of(user->shape, whole);
    bool passes_on = user->operand_count == 1 && (fusion_keeps_position(op) || op == HLO_TRANSPOSE);
    return body && passes_on ? share_needed(body, user) : 1;
}

static double share_needed(const HloComputation *body, const HloInstruction *value)
{
    double share = value == body->root;
    for (int i = value->id + 1; i < body->instructions.count && share < 1; i++) {
        const HloInstruction *user = body->instructions.at[i];
        for (int k = 0; k < user->operand_count; k++)
            share += user->operands[k] == value ? share_read(body, user, k) : 0;
    }
    return fmin(share, 1);
}

static double bytes_written(const HloInstruction *instruction)
{
    double bytes = leaf_total(instruction->shape, shape_byte_size);
    if (instruction->op == HLO_FUSION) {
        Fusion fusion = fusion_describe(instruction->callees[0]);
        if (fusion_target_count(fusion.hero) > 0)
            bytes *= share_of(fusion.domain, fusion.hero->shape);
    } else if (instruction->op == HLO_WHILE && instruction->callees[1]->root->op == HLO_TUPLE) {
        for (int i = 0; i < instruction->shape.rank; i++)
            if (region_is_invariant(instruction, i))
                bytes -= leaf_total(instruction->shape.elements[i], shape_byte_size);
    }
    return bytes;
}

Cost cost_of_kernel(const HloInstruction *instruction)
{
    Cost cost = {0};
    add_execution(&cost, instruction);
    if (!isfinite(cost.flops + cost.transcendentals))
        cost = (Cost){0};
    double bytes = bytes_written(instruction);
    for (int i = 0; i < instruction->operand_count; i++)
        bytes += share_read(NULL, instruction, i) *
                 leaf_total(instruction->operands[i]->shape, shape_byte_size);
    cost.bytes_accessed = round(bytes);
    return cost;
}
