#include "support/program.h"

#include "hlo/build/builder.h"
#include "hlo/print/printer.h"
#include "hlo/verifier.h"
#include "import/import.h"

Status try_parse_module(const char *text, HloModule **out_module)
{
    TRY(import_hlo_text(test_arena(), &(ProgramSource){text, strlen(text)}, out_module));
    return hlo_verify(*out_module);
}

HloModule *parse_module(const char *text)
{
    HloModule *module = NULL;
    Status status = try_parse_module(text, &module);
    cr_assert(!status_failed(status), "%s\nin:\n%s", status_message(status), text);
    return module;
}

const char *module_text(const HloModule *module)
{
    Text text = {test_arena()};
    hlo_print_module(&text, module, (HloPrintOptions){0});
    return text_string(&text);
}

typedef struct {
    HloModule *module;       /* the canonical one */
    HloComputation **copies; /* by the id of the original */
} Canon;

static HloComputation *copy_computation(Canon *canon, const HloComputation *original);

/* Copies an instruction after its operands, depth first. */
static void copy_instruction(Canon *canon, HloBuilder *builder, HloInstruction **copies,
                             HloInstruction *wanted)
{
    HloInstructions stack = {ARENA_COPY(test_arena(), &wanted, 1), 1, 1};
    while (stack.count) {
        const HloInstruction *original = stack.at[stack.count - 1];
        int height = stack.count;
        for (int i = original->operand_count - 1; i >= 0; i--)
            if (!copies[original->operands[i]->id])
                VECTOR_PUSH(test_arena(), &stack, original->operands[i]);
        if (stack.count > height)
            continue;
        stack.count--;
        if (copies[original->id])
            continue;
        HloInstruction *copy = copies[original->id] = hlo_append(builder, *original);
        for (int i = 0; i < copy->operand_count; i++)
            copy->operands[i] = copies[copy->operands[i]->id];
        for (int i = 0; i < copy->callee_count; i++)
            copy->callees[i] = copy_computation(canon, copy->callees[i]);
    }
}

static HloComputation *copy_computation(Canon *canon, const HloComputation *original)
{
    if (canon->copies[original->id])
        return canon->copies[original->id];
    HloInstructions list = original->instructions;
    HloInstruction **copies = ARENA_ARRAY(test_arena(), HloInstruction *, (size_t)list.count);
    HloComputation draft = {canon->module, "f"};
    HloBuilder builder = hlo_builder(&draft);
    for (int i = 0; i < original->parameters.count; i++)
        copy_instruction(canon, &builder, copies, original->parameters.at[i]);
    for (int i = 0; i < list.count; i++)
        if (hlo_has_effect(list.at[i]))
            copy_instruction(canon, &builder, copies, list.at[i]);
    copy_instruction(canon, &builder, copies, original->root);
    for (int i = 0; i < list.count; i++)
        copy_instruction(canon, &builder, copies, list.at[i]);
    draft.root = copies[original->root->id];

    for (int i = 0; i < canon->module->computations.count; i++)
        if (hlo_computation_equal(canon->module->computations.at[i], &draft))
            return canon->copies[original->id] = canon->module->computations.at[i];
    return canon->copies[original->id] = hlo_computation_clone(&draft);
}

const char *canonical_text(const HloModule *module)
{
    Canon canon = {
        hlo_module_create(test_arena(), "canonical"),
        ARENA_ARRAY(test_arena(), HloComputation *, (size_t)module->next_computation_id)};
    hlo_module_set_entry(canon.module, copy_computation(&canon, module->entry));
    return module_text(canon.module);
}

void check_module_is(const HloModule *module, const char *expected)
{
    Status status = hlo_verify(module);
    cr_assert(!status_failed(status), "%s\nin:\n%s", status_message(status), module_text(module));
    const char *got = canonical_text(module), *wanted = canonical_text(parse_module(expected));
    cr_assert(strcmp(got, wanted) == 0, "got:\n%s\nbut expected:\n%s", got, wanted);
}

int count_ops(const HloModule *module, HloOp op)
{
    HloComputation **reached;
    int count = 0;
    for (int i = hlo_order_computations(test_arena(), 1, &module->entry, &reached) - 1; i >= 0; i--)
        for (int j = 0; j < reached[i]->instructions.count; j++)
            count += reached[i]->instructions.at[j]->op == op;
    return count;
}
