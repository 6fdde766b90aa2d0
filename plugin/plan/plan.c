/* A whole program's plan: making it from the entry's frame, listing it, and starting a run. */
#include <inttypes.h>

#include "base/float_mode.h"
#include "base/integer.h"
#include "base/memory.h"
#include "plan/frame.h"

static const void *gather_constants(const Planner *planner)
{
    char *block = arena_allocate(planner->arena, planner->constants_size, 1), *next = block;
    for (int i = 0; i < planner->constants.count; i++) {
        Literal literal = planner->constants.at[i];
        int64_t size = shape_byte_size(literal.shape);
        if (size > 0)
            memcpy(next, literal.data, size);
        next += round_up(size, MEMORY_ALIGNMENT);
    }
    return block;
}

Status frame_plan_entry(Planner *planner, const HloModule *module, Plan *out_plan)
{
    int *aliases = ARENA_ARRAY(planner->arena, int, module->result_port_count);
    for (int i = 0; i < module->result_port_count; i++)
        aliases[i] = module->result_ports[i].aliased_parameter;
    Frame *frame;
    TRY(frame_plan(planner, module->entry, aliases, false, &frame));
    *out_plan = (Plan){
        .parameter_count = frame->parameter_count,
        .result_count = frame->result_count,
        .temporary_size = frame->temporary_size,
        .constants = gather_constants(planner),
        .constants_size = planner->constants_size,
        .thunk_count = planner->thunk_count,
        .root = &frame->thunk,
        .may_block = frame->may_block,
        .work = frame->work,
    };
    return STATUS_OK;
}

Status plan_run(const Plan *plan, const Execution *execution)
{
    FloatMode saved = float_mode_enter();
    Status status = plan->root->run(plan->root, execution);
    float_mode_restore(saved);
    return status;
}

static void print_slices(Text *text, const Frame *frame, const BufferSlice *slices, int count)
{
    for (int i = 0; i < count; i++) {
        int result = slices[i].allocation - frame->parameter_count;
        if (result < 0)
            text_print(text, " parameter%d", slices[i].allocation);
        else if (result < frame->result_count)
            text_print(text, " result%d", result);
        else
            text_print(text, " %s[%" PRId64 ":%" PRId64 "]",
                       result - frame->result_count == ALLOCATION_TEMPORARY ? "temporary"
                                                                            : "constants",
                       slices[i].offset, slices[i].offset + slices[i].size);
    }
}

void frame_print(Text *text, const HloComputation *computation, const Frame *frame)
{
    text_print(text, "%s: %" PRId64 " bytes of temporaries\n", computation->name,
               frame->temporary_size);
    for (int i = 0; i < frame->steps.count; i++) {
        const Step *step = &frame->steps.at[i];
        const HloInstruction *instruction = step->thunk.instruction;
        const BufferSlice *results = step->slices + step->operand_count;
        if (instruction)
            text_print(text, "  %s.%d:", hlo_op_name(instruction->op), instruction->id);
        else
            text_print(text, "  copy:");
        print_slices(text, frame, step->slices, step->operand_count);
        text_print(text, " ->");
        print_slices(text, frame, results, step->result_count);
        if (results[step->result_count].size > 0) {
            text_print(text, ", scratch");
            print_slices(text, frame, results + step->result_count, 1);
        }
        text_print(text, "\n");
    }
}
