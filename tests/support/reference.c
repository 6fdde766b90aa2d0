#include "support/reference.h"

#include "eval/eval.h"
#include "hlo/print/printer.h"
#include "hlo/verifier.h"
#include "import/import.h"

static Status after_pass(void *context, const char *name, const HloModule *module)
{
    const Reference *reference = context;
    if (reference->trial->log) {
        Text text = {reference->arena};
        hlo_print_module(&text, module, (HloPrintOptions){.elide_large_constants = true});
        fprintf(reference->trial->log, "// After %s\n%s\n", name, text_string(&text));
        fflush(reference->trial->log);
    }
    return status_annotate(hlo_verify(module), "after %s", name);
}

HloModule *reference_copy_module(Arena *arena, const HloModule *module)
{
    HloModule *copy = ARENA_COPY(arena, module, 1);
    copy->arena = arena;
    memset(&copy->computations, 0, sizeof copy->computations);
    HloComputation **copies = ARENA_ARRAY(arena, HloComputation *, module->next_computation_id);
    for (int c = 0; c < module->computations.count; c++) {
        HloComputation original = *module->computations.at[c];
        original.module = copy;
        copy->next_computation_id = original.id;
        HloInstructions list =
            (copies[original.id] = hlo_computation_clone(&original))->instructions;
        for (int i = 0; i < list.count; i++)
            for (int k = 0; k < list.at[i]->callee_count; k++)
                list.at[i]->callees[k] = copies[list.at[i]->callees[k]->id];
    }
    copy->next_computation_id = module->next_computation_id;
    copy->entry = copies[module->entry->id];
    return copy;
}

Status reference_optimize(const Reference *reference, Optimizer *optimize, HloModule **out_module)
{
    *out_module = reference_copy_module(reference->arena, reference->prepared);
    TRY(optimize(*out_module, &reference->observer));
    for (int c = 0; reference->trial->plant_fault && c < (*out_module)->computations.count; c++) {
        HloInstructions instructions = (*out_module)->computations.at[c]->instructions;
        for (int i = 0; i < instructions.count; i++)
            reference->trial->plant_fault(instructions.at[i]);
    }
    return STATUS_OK;
}

static Status evaluate(const Reference *reference, const HloModule *module,
                       const Literal **out_results)
{
    Arena *arena = reference->arena;
    Shape shape = module->entry->root->shape;
    void **arguments = ARENA_ARRAY(arena, void *, reference->argument_count);
    void **pointers = ARENA_ARRAY(arena, void *, shape.rank);
    Literal *results = ARENA_ARRAY(arena, Literal, shape.rank);
    for (int i = 0; i < reference->argument_count; i++)
        arguments[i] = reference->arguments[i].data;
    for (int i = 0; i < shape.rank; i++) {
        results[i] = literal_create(arena, shape.elements[i]);
        pointers[i] = results[i].data;
    }
    *out_results = results;
    return eval_computation(module->entry, NULL, arguments, pointers);
}

Status reference_compare(const Reference *reference, const Literal *results)
{
    const Trial *trial = reference->trial;
    for (int i = 0; i < reference->result_count; i++) {
        Tolerance tolerance = trial->tolerances ? trial->tolerances[i] : trial->tolerance;
        TRY(status_annotate(compare_literals(reference->expected[i], results[i], tolerance),
                            "result %d", i));
    }
    return STATUS_OK;
}

static const Literal *random_arguments(Arena *arena, const Trial *trial, HloInstructions parameters)
{
    Random random = {trial->seed};
    Literal *arguments = ARENA_ARRAY(arena, Literal, parameters.count);
    for (int i = 0; i < parameters.count; i++)
        arguments[i] = random_literal(arena, &random, parameters.at[i]->shape, trial->values);
    return arguments;
}

static Status fill_reference(Reference *reference)
{
    const Trial *trial = reference->trial;
    reference->text = trial->text;
    if (!trial->text) {
        Text text = {reference->arena};
        hlo_print_module(&text, trial->module, (HloPrintOptions){0});
        reference->text = text_string(&text);
    }
    HloModule *module;
    ProgramSource source = {reference->text, strlen(reference->text)};
    TRY(import_hlo_text(reference->arena, &source, &module));
    TRY(hlo_verify(module));
    TRY(passes_prepare(module, &reference->observer));
    reference->prepared = module;
    HloInstructions parameters = module->entry->parameters;
    reference->argument_count = parameters.count;
    reference->result_count = module->entry->root->shape.rank;
    reference->arguments =
        trial->arguments ? trial->arguments : random_arguments(reference->arena, trial, parameters);
    return evaluate(reference, module, &reference->expected);
}

Status reference_run(const Trial *trial, Status (*check)(const Reference *reference))
{
    Reference reference = {trial, .observer = {after_pass, &reference}};
    TRY(arena_create(&reference.arena));
    Status status = status_annotate(fill_reference(&reference), "the reference");
    if (!status_failed(status))
        status = check(&reference);
    arena_destroy(reference.arena);
    return status;
}

static Status check_optimized(const Reference *reference)
{
    HloModule *module;
    const Literal *results;
    TRY(reference_optimize(reference, passes_optimize, &module));
    TRY(evaluate(reference, module, &results));
    return reference_compare(reference, results);
}

Status differential_optimized(const Trial *trial)
{
    return reference_run(trial, check_optimized);
}
