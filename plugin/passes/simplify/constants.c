#include "passes/simplify/constants.h"

#include "base/integer.h"
#include "eval/eval.h"
#include "hlo/analysis/match.h"

/* Work is counted in elements, of which the evaluator does some tens in a microsecond. */
enum { FREE_WORK = 64, MOST_WORK_FOR_AN_OP = 2048, MOST_WORK_IN_ALL = 16384 };

static bool is_foldable(const HloInstruction *instruction)
{
    switch (instruction->op) {
    case HLO_BROADCAST: /* smaller than its value */
    case HLO_WHILE:     /* may never end */
    case HLO_TUPLE:
    case HLO_OPT_BARRIER:
    case HLO_RNG: return false;
    default: break;
    }
    if (instruction->operand_count == 0 || hlo_op_is(instruction->op, ON_HOST))
        return false;
    for (int i = 0; i < instruction->operand_count; i++)
        if (!match_known(instruction->operands[i]))
            return false;
    for (int i = 0; i < instruction->callee_count; i++)
        if (!match_scalar_callee(instruction->callees[i]))
            return false;
    return true;
}

static int64_t capped_count(Shape shape)
{
    return min_int(shape_element_count(shape), MOST_WORK_FOR_AN_OP + 1);
}

static int64_t estimate_work(const HloInstruction *instruction)
{
    int64_t written = 0, read = 0;
    for (int i = 0, count = shape_leaf_count(instruction->shape); i < count; i++)
        written = max_int(written, capped_count(match_result_shape(instruction, i)));
    bool moves_data = hlo_op_is(instruction->op, MOVES_DATA);
    for (int i = 0; i < instruction->operand_count; i++)
        if (!moves_data || instruction->operands[i]->op != HLO_CONSTANT)
            read = max_int(read, capped_count(instruction->operands[i]->shape));
    if (moves_data || match_elementwise(instruction) || instruction->op == HLO_REDUCE)
        return max_int(written, read);
    if (instruction->op == HLO_REDUCE_WINDOW || instruction->op == HLO_SELECT_AND_SCATTER) {
        /* Padding can make a window far larger than the operand. */
        HloWindow window = instruction->attributes.window;
        for (int d = 0; d < window.count && read <= MOST_WORK_FOR_AN_OP; d++)
            read *= min_int(window.at[d].size, MOST_WORK_FOR_AN_OP + 1);
    }
    return written * read;
}

static Status evaluate(Folder *folder, const HloInstruction *instruction, void *const *results)
{
    void **operands = ARENA_ARRAY(folder->scratch, void *, instruction->operand_count);
    for (int i = 0; i < instruction->operand_count; i++) {
        const HloInstruction *operand = instruction->operands[i];
        if (operand->op == HLO_CONSTANT) {
            operands[i] = operand->attributes.literal.data;
        } else {
            operands[i] = literal_create(folder->scratch, operand->shape).data;
            TRY(evaluate(folder, operand, &operands[i]));
        }
    }
    return eval_instruction(instruction, NULL, operands, results);
}

HloInstruction *fold_constant(Folder *folder, HloBuilder *builder, HloInstruction *instruction)
{
    if (!is_foldable(instruction) || status_failed(folder->status))
        return NULL;
    int64_t work = estimate_work(instruction);
    if (work > FREE_WORK) {
        if (work > MOST_WORK_FOR_AN_OP || folder->spent + work > MOST_WORK_IN_ALL)
            return NULL;
        folder->spent += work;
    }

    int count = shape_leaf_count(instruction->shape);
    void **results = ARENA_ARRAY(folder->scratch, void *, count);
    for (int i = 0; i < count; i++)
        results[i] = literal_create(builder->arena, match_result_shape(instruction, i)).data;
    folder->status = evaluate(folder, instruction, results);
    if (status_failed(folder->status))
        return NULL;

    HloInstruction **constants = ARENA_ARRAY(folder->scratch, HloInstruction *, count);
    for (int i = 0; i < count; i++)
        constants[i] =
            hlo_constant(builder, (Literal){match_result_shape(instruction, i), results[i]});
    return shape_is_tuple(instruction->shape) ? hlo_tuple(builder, count, constants) : constants[0];
}
