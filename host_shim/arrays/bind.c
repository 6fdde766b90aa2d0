/* Decides which input goes to which parameter. An archive's named members go by name. The other
 * inputs take the places that are left, in order. Tokens need no input. */
#include "arrays/members.h"

typedef struct {
    const Program *program;
    const Input **by_leaf;
    bool *is_placed;   /* by input: it went by name */
    int dropped_count; /* the arguments that an export does not use */
    int stray_count;   /* the members that stand for some of them */
} Binding;

static bool is_open(const Binding *binding, int leaf)
{
    return !binding->by_leaf[leaf] && binding->program->leaves[leaf].type != XP_TOKEN;
}

/* For each leaf, how many dropped arguments stand just before it, which no member stands for. Those
 * that members stand for lie beside the leaves that members name. */
static int *count_gaps(const Binding *binding)
{
    const Program *program = binding->program;
    int *gaps = SCOPE_ARRAY(program->scope, int, program->leaf_count);
    for (int i = 0, strays = binding->stray_count; i < program->leaf_count; i++) {
        gaps[i] = program_leaf_position(program, i) -
                  (i > 0 ? program_leaf_position(program, i - 1) + 1 : 0);
        bool is_beside_a_name = binding->by_leaf[i] || (i > 0 && binding->by_leaf[i - 1]);
        for (; is_beside_a_name && strays > 0 && gaps[i] > 0; strays--)
            gaps[i]--;
    }
    return gaps;
}

static xp_error *place_in_order(Binding *binding, bool may_be_fewer)
{
    const Program *program = binding->program;
    bool needs_all = !may_be_fewer && !flag_value(program->invocation, "weights");
    const Input **unnamed = SCOPE_ARRAY(program->scope, const Input *, program->inputs.count);
    int open_count = 0, given = 0, dropped_count = binding->dropped_count - binding->stray_count;
    for (int i = 0; i < program->inputs.count; i++)
        if (!binding->is_placed[i])
            unnamed[given++] = &program->inputs.at[i];
    for (int i = 0; i < program->leaf_count; i++)
        open_count += is_open(binding, i);
    int most = open_count + dropped_count, named = program->inputs.count - given;
    if (given > most)
        return xh_error(XP_INVALID_ARGUMENT, "%s takes %d argument%s, but got %d",
                        program->info.name, most + named, most + named == 1 ? "" : "s",
                        program->inputs.count);
    /* With a parameter left over, a stray member is more likely misspelt than unused. */
    if (binding->stray_count > 0 && given < open_count &&
        (needs_all || binding->stray_count == named))
        return members_mismatch(program, binding->by_leaf, binding->is_placed);

    /* Inputs stand for the dropped arguments too, unless there are just enough without them. */
    bool skips_dropped = dropped_count > 0 && (given != open_count || may_be_fewer);
    const int *gaps = count_gaps(binding);
    for (int i = 0, next = 0; i < program->leaf_count; i++) {
        next += skips_dropped ? gaps[i] : 0;
        if (is_open(binding, i) && next++ < given)
            binding->by_leaf[i] = unnamed[next - 1];
    }
    return NULL;
}

xp_error *program_match(const Program *program, const Input ***out_by_leaf)
{
    const xp_executable_info *info = &program->info;
    Binding binding = {
        .program = program,
        .by_leaf = SCOPE_ARRAY(program->scope, const Input *, program->leaf_count),
        .is_placed = SCOPE_ARRAY(program->scope, bool, program->inputs.count),
        .dropped_count = info->kept_arguments ? info->argument_count - program->leaf_count : 0,
    };
    *out_by_leaf = binding.by_leaf;
    TRY(members_place(program, binding.dropped_count, binding.by_leaf, binding.is_placed,
                      &binding.stray_count));
    return place_in_order(&binding, flag_value(program->invocation, "random"));
}

static xp_error *upload(Program *program, int leaf, const Input *input, int64_t seed)
{
    xp_shape wanted = program->leaves[leaf];
    xp_literal array = {XP_TOKEN};
    if (wanted.type != XP_TOKEN && !input)
        return xh_error(XP_INVALID_ARGUMENT, "it is missing: give an input of %s, or add --random",
                        shape_text(program->scope, wanted));
    Scope scratch = {0};
    xp_error *error = wanted.type == XP_TOKEN
                          ? NULL
                          : input_resolve(&scratch, input, wanted, (uint64_t)seed,
                                          program_leaf_position(program, leaf), &array);
    if (!error)
        error = session_upload(program->scope, program->device, &array, &program->arguments[leaf]);
    scope_close(&scratch);
    return error;
}

xp_error *program_bind(Program *program)
{
    static const Input random = {"random", .text = "random"};
    const xp_executable_info *info = &program->info;
    bool is_random = flag_value(program->invocation, "random");
    int64_t seed = 0;
    TRY(flag_integer(program->invocation, "seed", 0, INT64_MAX, &seed));
    const Input **by_leaf;
    TRY(program_match(program, &by_leaf));

    program->arguments = SCOPE_ARRAY(program->scope, xp_buffer *, program->leaf_count);
    for (int i = 0; i < program->leaf_count; i++) {
        const Input *input = by_leaf[i] || !is_random ? by_leaf[i] : &random;
        const char *name = program_leaf_name(program, i);
        TRY(xh_annotate(upload(program, i, input, seed), "%s: argument %d%s%s%s", info->name,
                        program_leaf_position(program, i), *name ? " (" : "", name,
                        *name ? ")" : ""));
    }
    return NULL;
}
