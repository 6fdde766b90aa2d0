/* Spares an op the work on results that nothing uses. A sort need not carry an array that it does
 * not compare, and LAPACK need not find vectors: JAX's eigvalsh is an eigh whose vectors are
 * dropped. */
#include "base/integer.h"
#include "hlo/build/phrases.h"
#include "hlo/build/sweep.h"
#include "passes/passes.h"

/* A bit for each element of a tuple. The last stands for all the later ones too. */
typedef uint64_t ResultSet;

static ResultSet result_bit(int64_t index)
{
    return UINT64_C(1) << min_int(index, 63);
}

/* A bit for each result that holds vectors, if it is such a call. */
static ResultSet vector_results(const HloInstruction *call)
{
    static const struct {
        const char *name; /* after the letter for the type */
        ResultSet results;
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

static HloInstruction *ask_for_values(HloBuilder *builder, const HloInstruction *call)
{
    HloConfig config = call->attributes.custom_call->config;
    for (int i = 0; config.kind == CONFIG_DICTIONARY && i < config.entry_count; i++) {
        HloConfig option = config.entries[i];
        if (strcmp(option.name, "mode") != 0 || option.kind != CONFIG_SCALAR ||
            option.value.shape.type != TYPE_U8 || literal_get_integer(option.value, 0) == 'N')
            continue;
        HloConfig *options = ARENA_COPY(builder->arena, config.entries, config.entry_count);
        options[i].value = literal_create(builder->arena, option.value.shape);
        literal_set_integer(options[i].value, 0, 'N');
        HloCustomCall *attributes = ARENA_COPY(builder->arena, call->attributes.custom_call, 1);
        attributes->config.entries = options;
        HloInstruction prototype = *call;
        prototype.attributes.custom_call = attributes;
        return hlo_append(builder, prototype);
    }
    return NULL;
}

static HloComputation *narrow_comparator(HloBuilder *builder, const HloComputation *comparator,
                                         ResultSet kept)
{
    HloBuilder callee = hlo_builder_begin_callee(builder, comparator->name);
    HloInstructions arguments = {0};
    for (int i = 0; i < comparator->parameters.count; i++) {
        Shape shape = comparator->parameters.at[i]->shape;
        VECTOR_PUSH(builder->arena, &arguments,
                    kept & result_bit(i / 2) ? hlo_parameter(&callee, shape)
                                             : build_zeros(&callee, shape));
    }
    return hlo_builder_finish_callee(builder, &callee,
                                     hlo_inline(&callee, comparator, arguments.at));
}

/* In the tuple that stands in for the sort, an array that is dropped is there unsorted. */
static HloInstruction *narrow_sort(HloBuilder *builder, const HloInstruction *sort, ResultSet kept)
{
    const HloComputation *comparator = sort->callees[0];
    const int *uses = hlo_count_uses(builder->arena, comparator);
    for (int i = 0; i < comparator->parameters.count; i++)
        kept |= uses[comparator->parameters.at[i]->id] ? result_bit(i / 2) : 0;
    HloInstructions operands = {0};
    for (int i = 0; i < sort->operand_count; i++)
        if (kept & result_bit(i))
            VECTOR_PUSH(builder->arena, &operands, sort->operands[i]);
    if (operands.count == sort->operand_count || operands.count == 0)
        return NULL;

    HloComputation *narrowed = narrow_comparator(builder, comparator, kept);
    HloInstruction *sorted =
        hlo_build(builder, (HloInstruction){HLO_SORT, .operand_count = operands.count,
                                            .operands = operands.at, .callee_count = 1,
                                            .callees = &narrowed, .attributes = sort->attributes});
    HloInstruction **results = ARENA_COPY(builder->arena, sort->operands, sort->operand_count);
    for (int i = 0, next = 0; i < sort->operand_count; i++)
        if (kept & result_bit(i))
            results[i] = build_result(builder, sorted, next++);
    return hlo_tuple(builder, sort->operand_count, results);
}

static HloInstruction *drop_unused(HloBuilder *builder, HloInstruction *instruction, void *context)
{
    ResultSet used = ((const ResultSet *)context)[instruction->id];
    if (instruction->op == HLO_SORT)
        return narrow_sort(builder, instruction, used);
    ResultSet vectors = vector_results(instruction);
    return vectors && !(vectors & used) ? ask_for_values(builder, instruction) : NULL;
}

static ResultSet *find_used_results(Arena *arena, const HloComputation *computation)
{
    ResultSet *used = ARENA_ARRAY(arena, ResultSet, computation->instructions.count);
    used[computation->root->id] = UINT64_MAX;
    for (int i = 0; i < computation->instructions.count; i++) {
        const HloInstruction *user = computation->instructions.at[i];
        for (int k = 0; k < user->operand_count; k++)
            used[user->operands[k]->id] |=
                user->op == HLO_GET_TUPLE_ELEMENT ? result_bit(user->attributes.index) : UINT64_MAX;
    }
    return used;
}

Status pass_drop_unused_results(HloModule *module, bool *out_changed)
{
    for (int i = 0, count = module->computations.count; i < count; i++) {
        HloComputation *computation = module->computations.at[i];
        if (sweep_contains(computation, HLO_CUSTOM_CALL) || sweep_contains(computation, HLO_SORT))
            TRY(hlo_rewrite(computation, drop_unused, find_used_results(module->arena, computation),
                            out_changed));
    }
    hlo_module_prune(module);
    return STATUS_OK;
}
