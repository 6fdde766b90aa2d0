/* A whole program's plan: making it from the entry's thunk sequence, freezing it and listing it. */
#include <inttypes.h>

#include "base/integer.h"
#include "base/memory.h"
#include "plan/thunk.h"

enum { BYTES_COPIED_AT_ONCE = 4 << 20 };

static const void *gather_constants(const Planner *planner, const HloModule *module)
{
    char *block = arena_allocate(planner->arena, planner->constants_size, 1), *next = block;
    for (int i = 0; i < planner->constants.count; i++) {
        Literal literal = planner->constants.at[i];
        int64_t size = shape_byte_size(literal.shape);
        for (int64_t at = 0; at < size; at += BYTES_COPIED_AT_ONCE) {
            memcpy(next + at, (char *)literal.data + at, min_int(size - at, BYTES_COPIED_AT_ONCE));
            hlo_module_page_out(module, literal.data);
        }
        next += round_up(size, MEMORY_ALIGNMENT);
    }
    return block;
}

Status sequence_plan_entry(Planner *planner, const HloModule *module, Plan *out_plan)
{
    int *aliases = ARENA_ARRAY(planner->arena, int, module->result_port_count);
    for (int i = 0; i < module->result_port_count; i++)
        aliases[i] = module->result_ports[i].aliased_parameter;
    ThunkSequence *sequence;
    TRY(sequence_plan(planner, module->entry, aliases, false, &sequence));
    *out_plan = (Plan){
        .parameter_count = sequence->parameter_count,
        .result_count = sequence->result_count,
        .temporary_size = sequence->temporary_size,
        .table_size = sequence->table_size,
        .constants = gather_constants(planner, module),
        .constants_size = planner->constants_size,
        .thunk_count = planner->thunk_count,
        .root = &sequence->thunk,
        .may_block = sequence->may_block,
        .work = sequence->work,
    };
    plan_describe_ports(out_plan, module);
    return STATUS_OK;
}

static const bool *find_empty_ports(const HloModule *module)
{
    HloInstructions parameters = module->entry->parameters;
    Shape results = module->entry->root->shape;
    bool *is_empty = ARENA_ARRAY(module->arena, bool, parameters.count + results.rank), any = false;
    for (int i = 0; i < parameters.count; i++)
        any |= is_empty[i] = shape_byte_size(parameters.at[i]->shape) == 0;
    for (int i = 0; i < results.rank; i++)
        any |= is_empty[parameters.count + i] = shape_byte_size(results.elements[i]) == 0;
    return any ? is_empty : NULL;
}

void plan_describe_ports(Plan *plan, const HloModule *module)
{
    plan->is_empty = find_empty_ports(module);
    VECTOR(Donation) donations = {0};
    for (int i = 0; i < module->result_port_count; i++) {
        Donation donation = {.parameter = module->result_ports[i].aliased_parameter,
                             .result = i,
                             .size = shape_byte_size(module->entry->root->shape.elements[i])};
        if (donation.parameter >= 0)
            VECTOR_PUSH(module->arena, &donations, donation);
    }
    plan->donations = donations.at;
    plan->donation_count = donations.count;
}

void plan_freeze(Image *image, Plan *plan)
{
    IMAGE_CLEAR_PADDING(plan);
    image_adopt(image, &plan->donations, plan->donation_count * sizeof *plan->donations);
    if (plan->is_empty)
        image_adopt(image, &plan->is_empty, plan->parameter_count + plan->result_count);
    image_adopt_constants(image, &plan->constants, plan->constants_size);
    sequence_freeze(image, &plan->root);
    plan->foreign_isa = NULL;
}

static void print_slices(Text *text, const ThunkSequence *sequence, const BufferSlice *slices,
                         int count)
{
    for (int i = 0; i < count; i++) {
        int result = slices[i].allocation - sequence->parameter_count;
        if (result < 0)
            text_print(text, " parameter%d", slices[i].allocation);
        else if (result < sequence->result_count)
            text_print(text, " result%d", result);
        else
            text_print(text, " %s[%" PRId64 ":%" PRId64 "]",
                       result - sequence->result_count == ALLOCATION_TEMPORARY ? "temporary"
                                                                               : "constants",
                       slices[i].offset, slices[i].offset + slices[i].size);
    }
}

void sequence_print(Text *text, const HloComputation *computation, const ThunkSequence *sequence)
{
    text_print(text, "%s: %" PRId64 " bytes of temporaries\n", computation->name,
               sequence->temporary_size);
    for (int i = 0; i < sequence->steps.count; i++) {
        const Step *step = &sequence->steps.at[i];
        const HloInstruction *instruction = step->thunk.instruction;
        const BufferSlice *results = step->slices + step->operand_count;
        if (instruction)
            text_print(text, "  %s.%d:", hlo_op_name(instruction->op), instruction->id);
        else
            text_print(text, "  copy:");
        print_slices(text, sequence, step->slices, step->operand_count);
        text_print(text, " ->");
        print_slices(text, sequence, results, step->result_count);
        if (results[step->result_count].size > 0) {
            text_print(text, ", scratch");
            print_slices(text, sequence, results + step->result_count, 1);
        }
        text_print(text, "\n");
    }
}
