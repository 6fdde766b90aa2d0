/* From a script to a program: the table of steps, and the entry's parameters and results. */
#include "support/generator/generator.h"

enum { DEEPEST_NESTING = 2 };

typedef enum { TAKES_EMPTY = 1, NESTS = 2, SLOW = 4 } StepTrait;

typedef struct {
    Step *run;
    int weight, least_rank;
    Need need;
    StepTrait traits;
    int least_budget; /* of a step whose arrays cannot be small */
} StepKind;

static const StepKind step_kinds[] = {
    {step_arithmetic, 40, 0, NEED_EXACT, TAKES_EMPTY},
    {step_positive, 12, 0, NEED_POSITIVE},
    {step_agreement, 10, 1, NEED_POSITIVE},
    {step_function, 10, 0, NEED_EXACT},
    {step_compare, 8, 0, NEED_EXACT},
    {step_select, 8, 0, NEED_NOTHING},
    {step_convert, 10, 0, NEED_EXACT, TAKES_EMPTY},
    {step_bitcast, 3, 0, NEED_BITS},
    {step_complex, 2, 0, NEED_EXACT},
    {step_broadcast, 8, 0, NEED_NOTHING, TAKES_EMPTY},
    {step_transpose, 10, 2, NEED_NOTHING, TAKES_EMPTY},
    {step_reshape, 10, 0, NEED_NOTHING},
    {step_slice, 8, 1, NEED_NOTHING},
    {step_reverse, 4, 1, NEED_NOTHING, TAKES_EMPTY},
    {step_pad, 6, 1, NEED_NOTHING, TAKES_EMPTY},
    {step_concatenate, 6, 1, NEED_NOTHING, TAKES_EMPTY},
    {step_dynamic_slice, 5, 1, NEED_NOTHING},
    {step_dynamic_update, 6, 1, NEED_NOTHING},
    {step_iota, 3, 1, NEED_NOTHING},
    {step_copy, 1, 0, NEED_NOTHING, TAKES_EMPTY},
    {step_gather, 5, 1, NEED_NOTHING},
    {step_scatter, 5, 1, NEED_EXACT},
    {step_add_sparse, 3, 0, NEED_NOTHING, NESTS},
    {step_choose_edits, 3, 0, NEED_NOTHING},
    {step_reduce, 14, 1, NEED_EXACT, TAKES_EMPTY},
    {step_normalize, 5, 1, NEED_EXACT},
    {step_argmax, 3, 1, NEED_EXACT},
    {step_reduce_window, 3, 1, NEED_EXACT},
    {step_cumulative, 3, 1, NEED_EXACT},
    {step_select_and_scatter, 1, 1, NEED_EXACT},
    {step_sort, 2, 1, NEED_EXACT, SLOW},
    {step_top_k, 1, 1, NEED_EXACT},
    {step_dot, 10, 1, NEED_WHOLE, TAKES_EMPTY},
    {step_convolution, 3, 0, NEED_WHOLE},
    {step_layer, 8, 0, NEED_NOTHING, .least_budget = 300},
    {step_convolution_layer, 3, 0, NEED_NOTHING, .least_budget = 300},
    {step_masked_layer, 2, 0, NEED_NOTHING, SLOW, .least_budget = 600},
    {step_stacked_layers, 1, 0, NEED_NOTHING, NESTS | SLOW, .least_budget = 600},
    {step_attention, 2, 0, NEED_NOTHING, SLOW, .least_budget = 20000},
    {step_fft, 1, 1, NEED_EXACT, SLOW},
    {step_triangular, 1, 2, NEED_EXACT, SLOW},
    {step_random_bits, 1, 0, NEED_NOTHING},
    {step_map, 1, 0, NEED_EXACT},
    {step_while, 8, 0, NEED_EXACT, NESTS},
    {step_conditional, 3, 0, NEED_EXACT, NESTS},
    {step_call, 1, 0, NEED_EXACT, NESTS},
};

void scope_open(Generator *g, Scope *scope, const char *name)
{
    name = text_format(g->arena, "%s%d", name, g->module->next_computation_id);
    *scope = (Scope){g->scope, hlo_builder(hlo_computation_create(g->module, name)),
                     .depth = g->scope ? g->scope->depth + 1 : 0};
    g->scope = scope;
    g->builder = &scope->builder;
}

HloComputation *scope_close(Generator *g, HloInstruction *root)
{
    HloComputation *computation = g->builder->computation;
    Status status = hlo_builder_finish(g->builder, root);
    if (status_failed(g->status))
        status_free(status);
    else
        g->status = status;
    hlo_remove_dead(computation);
    g->scope = g->scope->outer;
    g->builder = g->scope ? &g->scope->builder : NULL;
    return computation;
}

static const StepKind *choose_by_weight(Generator *g)
{
    int total = 0;
    for (int i = 0; i < COUNT_OF(step_kinds); i++)
        total += step_kinds[i].weight;
    const StepKind *kind = step_kinds;
    for (int64_t left = choose(g, total); left >= kind->weight; kind++)
        left -= kind->weight;
    return kind;
}

/* Faults hide where a few ops meet again and again, so a program may dwell on some. */
static const StepKind *choose_step_kind(Generator *g)
{
    bool dwells = g->has_themes && !one_in(g, 4);
    const StepKind *kind = dwells ? &step_kinds[CHOOSE_FROM(g, g->themes)] : choose_by_weight(g);
    bool too_deep = kind->traits & NESTS && g->scope->depth >= DEEPEST_NESTING;
    bool too_slow = kind->traits & SLOW && g->scope->depth > 0 && g->budget > 1000;
    return too_deep || too_slow || g->budget < kind->least_budget ? step_kinds : kind;
}

static void add_step(Generator *g)
{
    const StepKind *kind = choose_step_kind(g);
    Value x = pick_value(g, kind->least_rank, kind->traits & TAKES_EMPTY, kind->need);
    int first = g->scope->offers.count;
    kind->run(g, x);
    /* A cut draws from beyond the step's own choices, which may then be shrunk without it. */
    for (int i = first; g->cursor.script->cut && i < g->scope->offers.count; i++) {
        Value *value = &g->scope->offers.at[i].value;
        Value fresh = fresh_value(g, value->at->shape, need_beside(*value));
        *value = (Value){fresh.at, facts_join(value->facts, fresh.facts)};
    }
}

void add_steps(Generator *g, int most)
{
    Cursor outer = enter_step(g);
    int64_t count = g->random ? random_between(g->random, 1, most) : g->cursor.script->steps.count;
    for (int i = 0; i < count; i++) {
        Cursor block = enter_step(g);
        if (g->random)
            g->cursor.script->shown = random_between(g->random, 0, 9) == 0;
        add_step(g);
        g->cursor = block;
    }
    g->cursor = outer;
}

static Tolerance tolerance_of(Facts facts)
{
    if (facts.error > 0)
        return (Tolerance){MATCH_ELEMENTS, facts.scale};
    return (Tolerance){facts.loose_zero  ? MATCH_NUMBERS
                       : facts.loose_nan ? MATCH_SIGNS
                                         : MATCH_BITS};
}

/* The results are the values that no step used, and a few others. */
static HloInstruction *gather_results(Generator *g, Trial *trial)
{
    HloInstructions results = {0};
    VECTOR(Tolerance) tolerances = {0};
    for (int i = 0; i < g->scope->offers.count; i++) {
        Offer *found = &g->scope->offers.at[i];
        if (found->step->hidden || (found->used && !found->step->shown))
            continue;
        VECTOR_PUSH(g->arena, &results, found->value.at);
        VECTOR_PUSH(g->arena, &tolerances, tolerance_of(found->value.facts));
    }
    trial->tolerances = tolerances.at;
    return hlo_tuple(g->builder, results.count, results.at);
}

static void drop_unused_parameters(Generator *g, HloComputation *entry)
{
    const int *uses = hlo_count_uses(g->arena, entry);
    int kept = 0, instruction_count = 0;
    for (int i = 0; i < entry->instructions.count; i++) {
        HloInstruction *instruction = entry->instructions.at[i];
        if (instruction->op == HLO_PARAMETER) {
            if (uses[i] == 0)
                continue;
            g->arguments.at[kept] = g->arguments.at[instruction->attributes.index];
            instruction->attributes.index = kept;
            entry->parameters.at[kept++] = instruction;
        }
        instruction->id = instruction_count;
        entry->instructions.at[instruction_count++] = instruction;
    }
    entry->parameters.count = kept;
    entry->instructions.count = instruction_count;
}

static void donate(Generator *g, const HloComputation *entry)
{
    int count = entry->parameters.count;
    bool *taken = ARENA_ARRAY(g->arena, bool, count);
    for (int r = 0; r < entry->root->operand_count && count > 0; r++) {
        int64_t first = choose(g, count);
        for (int i = 0; i < count; i++) {
            int p = (int)((first + i) % count);
            if (!taken[p] &&
                shape_equal(entry->parameters.at[p]->shape, entry->root->operands[r]->shape)) {
                g->module->result_ports[r].aliased_parameter = p;
                taken[p] = true;
                break;
            }
        }
    }
}

/* An array of several dimensions gets them in any order, half of the time. */
static void choose_layouts(Generator *g, HloPort *ports, int count, HloInstruction *const *values)
{
    for (int i = 0; i < count; i++)
        if (values[i]->shape.rank > 1 && one_in(g, 2))
            ports[i].layout = choose_permutation(g, values[i]->shape.rank);
}

static Status generate(Arena *arena, Script *script, Random *random, Trial *out_trial)
{
    static const int64_t budgets[] = {4,   16,  16,  40,  40,   100,  100,  100,  300,  300,
                                      300, 300, 600, 600, 1500, 1500, 4000, 4000, 10000};
    Generator generator = {arena, hlo_module_create(arena, "random"), random, {script}};
    Generator *g = &generator;
    g->type = choose_type(g);
    g->budget = CHOOSE_FROM(g, budgets);
    bool is_large = one_in(g, 32), donates = one_in(g, 3);
    if (is_large)
        g->budget = choose_between(g, 20000, 300000);

    g->has_themes = one_in(g, 2);
    for (int i = 0; i < COUNT_OF(g->themes); i++)
        g->themes[i] = (int)choose(g, COUNT_OF(step_kinds));

    Scope scope;
    scope_open(g, &scope, "main");
    add_steps(g, is_large ? 7 : 14);
    *out_trial = (Trial){.module = g->module};
    HloComputation *entry = scope_close(g, gather_results(g, out_trial));
    TRY(status_annotate(g->status, "the generator"));
    drop_unused_parameters(g, entry);
    hlo_module_set_entry(g->module, entry);
    hlo_module_prune(g->module);
    if (donates)
        donate(g, entry);
    if (one_in(g, 3)) {
        choose_layouts(g, g->module->parameter_ports, entry->parameters.count,
                       entry->parameters.at);
        choose_layouts(g, g->module->result_ports, entry->root->operand_count,
                       entry->root->operands);
    }
    out_trial->arguments = g->arguments.at;
    return STATUS_OK;
}

static Status record(Arena *arena, uint64_t seed, Script *script, Trial *out_trial)
{
    Random random = {seed};
    random.state = random_bits(&random);
    return generate(arena, script, &random, out_trial);
}

Status random_program(Arena *arena, uint64_t seed, Trial *out_trial)
{
    return record(arena, seed, ARENA_NEW(arena, Script), out_trial);
}

Script *script_record(Arena *arena, uint64_t seed)
{
    Script *script = ARENA_NEW(arena, Script);
    /* Playing the script meets the same failure, and reports it. */
    status_free(record(arena, seed, script, &(Trial){0}));
    return script;
}

Status script_play(Arena *arena, Script *script, Trial *out_trial)
{
    return generate(arena, script, NULL, out_trial);
}
