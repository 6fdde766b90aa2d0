/* Asks LAPACK for no eigenvectors or singular vectors where only the values are used. JAX's
 * eigvalsh is an eigh whose vectors are dropped, and they take most of the time. */
#include "base/integer.h"
#include "hlo/build/sweep.h"
#include "passes/passes.h"

/* A bit for each result that holds vectors, if it is such a call. */
static unsigned vector_results(const HloInstruction *call)
{
    static const struct {
        const char *name; /* after the letter for the type */
        unsigned results;
    } routines[] = {{"syevd_ffi", 1}, {"heevd_ffi", 1}, {"gesdd_ffi", 13}, {"gesvd_ffi", 13}};
    static const char prefix[] = "lapack_";
    const char *target = call->op == HLO_CUSTOM_CALL ? call->attributes.custom_call->target : "";
    if (strncmp(target, prefix, strlen(prefix)) != 0 || strlen(target) < sizeof prefix)
        return 0;
    for (int i = 0; i < COUNT_OF(routines); i++)
        if (strcmp(target + sizeof prefix, routines[i].name) == 0)
            return routines[i].results;
    return 0;
}

static void ask_for_values(Arena *arena, HloInstruction *call, bool *out_changed)
{
    HloConfig config = call->attributes.custom_call->config;
    for (int i = 0; config.kind == CONFIG_DICTIONARY && i < config.entry_count; i++) {
        HloConfig option = config.entries[i];
        if (strcmp(option.name, "mode") != 0 || option.kind != CONFIG_SCALAR ||
            option.value.shape.type != TYPE_U8 || literal_get_integer(option.value, 0) == 'N')
            continue;
        HloConfig *options = ARENA_COPY(arena, config.entries, config.entry_count);
        options[i].value = literal_create(arena, option.value.shape);
        literal_set_integer(options[i].value, 0, 'N');
        HloCustomCall *attributes = ARENA_COPY(arena, call->attributes.custom_call, 1);
        attributes->config.entries = options;
        call->attributes.custom_call = attributes;
        *out_changed = true;
    }
}

static void drop_from(Arena *arena, const HloComputation *computation, bool *out_changed)
{
    HloInstructions instructions = computation->instructions;
    bool *needs_vectors = ARENA_ARRAY(arena, bool, instructions.count);
    needs_vectors[computation->root->id] = true;
    for (int i = instructions.count - 1; i >= 0; i--) {
        HloInstruction *user = instructions.at[i];
        if (!needs_vectors[i] && vector_results(user))
            ask_for_values(arena, user, out_changed);
        bool takes_one = user->op == HLO_GET_TUPLE_ELEMENT && user->attributes.index < 8;
        for (int k = 0; k < user->operand_count; k++)
            needs_vectors[user->operands[k]->id] |=
                !takes_one || (vector_results(user->operands[k]) >> user->attributes.index & 1);
    }
}

Status pass_drop_unused_vectors(HloModule *module, bool *out_changed)
{
    for (int i = 0; i < module->computations.count; i++)
        if (sweep_contains(module->computations.at[i], HLO_CUSTOM_CALL))
            drop_from(module->arena, module->computations.at[i], out_changed);
    return STATUS_OK;
}
