#include "cpu/fused/loop_choice.h"

#include "base/integer.h"
#include "cpu/algebra/algebra.h"
#include "emit/element/element.h"
#include "emit/view.h"
#include "hlo/analysis/region.h"

enum {
    LARGEST_WORK = 200000, /* of one fusion; with more, it is better shared among threads */
    SMALL_DOMAIN = 1024,   /* which is in line whatever it costs */
    MOST_INSTRUCTIONS = 8000,
    INSTRUCTIONS_IN_A_FACTORISATION = 200,
    MOST_BRANCHES = 16,
    MOST_IN_REGISTERS = 64,
    LARGEST_UNROLLED = 256, /* domain */
    LONGEST_UNROLLED_FOLD = TINY_COUNT / 2,
};

/* A fusion that is unrolled pays element_op_cost() for each element, and one that is not pays for a
 * trip through memory, which is taken to cost a fixed amount and some more for each element. These
 * numbers and those above are estimates, and were not fitted to timings. To fit them, time a loop
 * whose state grows an element at a time, unrolled and not, and find where the two break even. */
enum {
    ALWAYS_UNROLLED = 4, /* elements, whatever they cost */
    TRIP_COST = 32,
    TRIP_COST_PER_ELEMENT = 3,
    MOST_COUNTED_PER_ELEMENT = 4, /* of the elements of an op that is larger than the domain */
};

static bool is_worth_inlining(const Fusion *fusion)
{
    if (fusion->kind == FUSION_PRODUCT || fusion->kind == FUSION_CHAIN)
        return false;
    int64_t cost = 1;
    for (int i = 0; i < fusion->body->instructions.count; i++) {
        const HloInstruction *instruction = fusion->body->instructions.at[i];
        if (instruction->op != HLO_CONSTANT && !view_is(instruction))
            cost += element_op_cost(instruction);
    }
    return shape_element_count(fusion->domain) <= max_int(LARGEST_WORK / cost, SMALL_DOMAIN);
}

static bool count_instructions(const HloInstruction *caller, int *count)
{
    for (int k = 0; k < caller->callee_count; k++) {
        HloInstructions instructions = caller->callees[k]->instructions;
        for (int i = 0; i < instructions.count && *count <= MOST_INSTRUCTIONS; i++) {
            const HloInstruction *instruction = instructions.at[i];
            HloOp op = instruction->op;
            *count += 1;
            if (op == HLO_FUSION) {
                Fusion fusion = fusion_describe(instruction->callees[0]);
                *count += fusion.body->instructions.count;
                if (!is_worth_inlining(&fusion))
                    return false;
            } else if (op == HLO_WHILE || op == HLO_CONDITIONAL) {
                if (instruction->callee_count > MOST_BRANCHES ||
                    !count_instructions(instruction, count))
                    return false;
            } else if (algebra_suits_loop(instruction)) {
                *count += INSTRUCTIONS_IN_A_FACTORISATION;
            } else if (op != HLO_PARAMETER && op != HLO_CONSTANT && op != HLO_TUPLE &&
                       op != HLO_GET_TUPLE_ELEMENT && op != HLO_RESHAPE) {
                return false;
            }
        }
    }
    return *count <= MOST_INSTRUCTIONS;
}

bool loop_kernel_suits(const HloInstruction *loop)
{
    int count = 0;
    return count_instructions(loop, &count);
}

/* One scalar instruction for each element beats a trip through memory while there are few. */
bool loop_unrolls_fusion(const Fusion *fusion)
{
    int64_t count = shape_element_count(fusion->domain), cost = 0;
    if (fusion->kind == FUSION_SCATTER || count > LARGEST_UNROLLED)
        return false;
    for (int i = 0; i < fusion->body->instructions.count; i++) {
        const HloInstruction *instruction = fusion->body->instructions.at[i];
        HloOp op = instruction->op;
        if (op == HLO_REDUCE_WINDOW || op == HLO_CONVOLUTION ||
            shape_is_tuple(instruction->shape) != (op == HLO_TUPLE))
            return count == 1 && op == HLO_REDUCE;
        int64_t elements = op == HLO_TUPLE ? 0 : shape_element_count(instruction->shape);
        bool is_array = op == HLO_PARAMETER || instruction == fusion->hero;
        if (is_array && elements > MOST_IN_REGISTERS && count > TINY_COUNT)
            return false;
        if (op == HLO_REDUCE && hlo_fold_length(instruction) > LONGEST_UNROLLED_FOLD)
            return false;
        if (hlo_op_is(op, ELEMENTWISE))
            cost +=
                min_int(elements, MOST_COUNTED_PER_ELEMENT * count) * element_op_cost(instruction);
    }
    return count <= ALWAYS_UNROLLED || cost <= TRIP_COST + TRIP_COST_PER_ELEMENT * count;
}

bool loop_carries_in_registers(const HloComputation *body, int index)
{
    const HloInstruction *array =
        body->root->op == HLO_TUPLE ? body->root->operands[index] : body->root;
    Shape shape = body->root->shape.elements[index];
    while (array->op == HLO_RESHAPE || array->op == HLO_GET_TUPLE_ELEMENT)
        array = array->operands[0];
    if (shape_byte_size(shape) == 0 || shape_element_count(shape) > MOST_IN_REGISTERS)
        return false;
    if (array->op != HLO_FUSION)
        return shape_element_count(shape) <= TINY_COUNT;
    Fusion fusion = fusion_describe(array->callees[0]);
    return fusion.kind != FUSION_UPDATE && loop_unrolls_fusion(&fusion);
}

/* Whether the body hands on an element of its state as it is, or else is its only reader's update.
 */
static bool is_changed_in_place(const HloComputation *body, const int *uses, int index)
{
    const HloInstruction *array = body->root->operands[index];
    if (array->op == HLO_FUSION && fusion_describe(array->callees[0]).kind == FUSION_UPDATE &&
        uses[array->operands[0]->id] == 1)
        array = array->operands[0];
    return region_element(array) == index;
}

bool loop_suits_threads(const HloInstruction *loop, int thread_count)
{
    enum { LEAST_BUSY_PERCENT = 75 };
    const HloComputation *body = loop->callees[1];
    int64_t trips = min_int(loop->attributes.independent_trips, INT32_MAX);
    int last = loop->shape.rank - 1;
    if (thread_count == 1 || trips < 2 ||
        100 * trips < LEAST_BUSY_PERCENT * round_up(trips, thread_count) || last < 0 ||
        body->root->op != HLO_TUPLE || hlo_has_effect(loop) ||
        !shape_equal(loop->shape.elements[last], shape_scalar(TYPE_S64)))
        return false;
    const int *uses = hlo_count_uses(body->module->arena, body);
    for (int i = 0; i < last; i++)
        if (!is_changed_in_place(body, uses, i))
            return false;
    return true;
}
