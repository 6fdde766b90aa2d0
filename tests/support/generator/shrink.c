/* Shrinks a program that fails, and describes it. */
#include <time.h>

#include "hlo/print/printer.h"
#include "support/generator/program.h"

enum { SECONDS_TO_SHRINK = 30, LARGEST_PRINTED_ARGUMENT = 64 };

typedef struct {
    Script *root;
    TrialCheck *check;
    time_t deadline;
    int64_t size; /* of the smallest failing program so far */
    bool progressed;
} Shrinker;

/* Instructions count for more than elements. */
static int64_t program_size(const HloModule *module)
{
    int64_t size = 0;
    for (int c = 0; c < module->computations.count; c++) {
        HloInstructions instructions = module->computations.at[c]->instructions;
        for (int i = 0; i < instructions.count; i++) {
            Shape shape = instructions.at[i]->shape;
            size += 1 << 20;
            size += shape_is_tuple(shape) ? shape.rank : shape.rank + shape_element_count(shape);
        }
    }
    for (int i = 0; i < module->parameter_port_count; i++)
        size += module->parameter_ports[i].layout.count;
    for (int i = 0; i < module->result_port_count; i++) {
        const HloPort *port = &module->result_ports[i];
        size += port->layout.count + (port->aliased_parameter >= 0);
    }
    return size;
}

/* Whether the script, as just edited, is smaller and still fails. */
static bool improves(Shrinker *shrinker)
{
    Arena *arena = NULL;
    Trial trial;
    if (time(NULL) > shrinker->deadline)
        return false;
    Status status = arena_create(&arena);
    if (!status_failed(status))
        status = script_play(arena, shrinker->root, &trial);
    bool better = false;
    if (!status_failed(status) && program_size(trial.module) < shrinker->size) {
        status = trial_check_in_child(&trial, shrinker->check);
        better = status_failed(status);
    }
    if (better) {
        shrinker->size = program_size(trial.module);
        shrinker->progressed = true;
    }
    status_free(status);
    arena_destroy(arena);
    return better;
}

static void try_flag(Shrinker *shrinker, bool *flag)
{
    if (!*flag) {
        *flag = true;
        *flag = improves(shrinker);
    }
}

/* Looks for the first step of the entry whose value alone is wrong. */
static void find_first_wrong_step(Shrinker *shrinker, Script *block)
{
    int count = block->steps.count;
    for (int last = 0; last < count; last++) {
        Script *step = block->steps.at[last];
        bool shown = step->shown;
        step->shown = true;
        block->steps.count = last + 1;
        if (improves(shrinker))
            return;
        step->shown = shown;
        step->hidden = true;
    }
    for (int i = 0; i < count; i++)
        block->steps.at[i]->hidden = false;
}

static void shrink_steps(Shrinker *shrinker, Script *script)
{
    for (int i = script->steps.count - 1; i >= 0; i--) {
        Script **place = &script->steps.at[i], *step = *place;
        size_t later = (size_t)(--script->steps.count - i) * sizeof *place;
        memmove(place, place + 1, later);
        if (improves(shrinker))
            continue;
        memmove(place + 1, place, later);
        *place = step;
        script->steps.count++;
        try_flag(shrinker, &step->hidden);
        try_flag(shrinker, &step->cut);
        shrink_steps(shrinker, step);
    }
}

static void shrink_choices(Shrinker *shrinker, Script *script)
{
    for (int i = 0; i < script->choices.count; i++) {
        int64_t *choice = &script->choices.at[i];
        for (int64_t less = *choice; less > 0; less /= 2) {
            if (less > *choice)
                continue;
            *choice -= less;
            if (!improves(shrinker))
                *choice += less;
        }
    }
    for (int i = 0; i < script->steps.count; i++)
        shrink_choices(shrinker, script->steps.at[i]);
}

void script_shrink(Script *script, TrialCheck *check)
{
    Shrinker shrinker = {script, check, time(NULL) + SECONDS_TO_SHRINK, INT64_MAX};
    if (!improves(&shrinker))
        return;
    find_first_wrong_step(&shrinker, script->steps.at[0]);
    while (shrinker.progressed) {
        shrinker.progressed = false;
        shrink_steps(&shrinker, script);
        shrink_choices(&shrinker, script);
    }
}

static Status describe_failure(Arena *arena, Script *script, TrialCheck *check, FILE *log)
{
    Trial trial;
    TRY(script_play(arena, script, &trial));
    Status failure = trial_check_in_child(&trial, check);
    Text text = {arena};
    text_print(&text, "%s\n\n",
               status_failed(failure) ? status_message(failure) : "it fails only at times");
    status_free(failure);
    hlo_print_module(&text, trial.module, (HloPrintOptions){0});
    for (int i = 0; i < trial.module->entry->parameters.count; i++) {
        if (shape_element_count(trial.arguments[i].shape) > LARGEST_PRINTED_ARGUMENT)
            continue;
        text_print(&text, "// argument %d: ", i);
        literal_print(&text, trial.arguments[i]);
        text_print(&text, "\n");
    }
    if (log) {
        fprintf(log, "%s\n", text_string(&text));
        trial.log = log;
        status_free(check(&trial));
    }
    return status_error(CODE_INTERNAL, "%s", text_string(&text));
}

Status random_program_check(uint64_t seed, TrialCheck *check, FILE *log)
{
    Arena *arena;
    TRY(arena_create(&arena));
    Script *script = script_record(arena, seed);
    Status status = script_check(script, check);
    if (status_failed(status)) {
        status_free(status);
        script_shrink(script, check);
        status = describe_failure(arena, script, check, log);
    }
    arena_destroy(arena);
    return status_annotate(status, "seed %llu", (unsigned long long)seed);
}
