#include "fusion/inline_loop.h"

#include "base/integer.h"
#include "fusion/fusion.h"

Status inline_loop_lower(Planner *planner, const HloInstruction *instruction,
                         const Operation **out_operation)
{
    if (instruction->op == HLO_WHILE)
        return control_plan_loop(planner, instruction, true, out_operation);
    if (instruction->op == HLO_CONDITIONAL)
        return control_plan_branches(planner, instruction, out_operation);
    if (instruction->op != HLO_FUSION)
        return hlo_error(instruction, CODE_UNIMPLEMENTED, "it cannot be part of a loop's kernel");
    Operation *operation = ARENA_NEW(planner->arena, Operation);
    Fusion fusion = fusion_describe(instruction->callees[0]);
    operation->work =
        capped_product(shape_element_count(fusion.domain), fusion.body->instructions.count);
    fusion_offer_operands(planner->arena, &fusion, operation);
    *out_operation = operation;
    return STATUS_OK;
}

Status inline_loop_plan_with(Planner *planner, Lowering *lower, const HloInstruction *loop,
                             const Loop **out_plan)
{
    Lowering *outer = planner->lower;
    planner->lower = lower;
    const Operation *planned = NULL;
    Status status = lower(planner, loop, &planned);
    planner->lower = outer;
    *out_plan = (const Loop *)planned;
    return status;
}

Status inline_loop_plan(Planner *planner, const HloInstruction *loop, const Loop **out_plan)
{
    return inline_loop_plan_with(planner, inline_loop_lower, loop, out_plan);
}
