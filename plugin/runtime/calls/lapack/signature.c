#include "runtime/calls/lapack/signature.h"

#include <string.h>

#include "base/integer.h"

enum { UNBOUND = -1 };

static int *size_named(LapackArguments *args, char letter)
{
    static const char letters[] = "jklmnpq";
    int *sizes[] = {&args->j, &args->k, &args->l, &args->m, &args->n, &args->p, &args->q};
    return sizes[strchr(letters, letter) - letters];
}

static ElementType type_named(ElementType own, char letter)
{
    switch (letter) {
    case 'R': return type_real_part(own);
    case 'C': return type_real_part(own) == TYPE_F32 ? TYPE_C64 : TYPE_C128;
    case 'I': return TYPE_S32;
    default: return own;
    }
}

static bool bind_size(LapackArguments *args, char letter, int64_t size)
{
    int *bound = size_named(args, letter);
    if (*bound == UNBOUND && size <= INT32_MAX)
        *bound = (int)size;
    args->k = (int)min_int(args->m, args->n);
    args->l = (int)max_int(args->n - 1, 0);
    return *bound == size;
}

static bool match_array(LapackPlan *plan, const char *pattern, int rank, Shape shape,
                        int64_t *out_stride)
{
    if (shape.type != type_named(plan->args.type, pattern[0]) || shape.rank < rank)
        return false;
    Shape batch = {shape.type, shape.rank - rank, .dims = shape.dims};
    if (plan->batch_count == UNBOUND)
        plan->batch_count = shape_element_count(batch);
    *out_stride = type_size(shape.type);
    for (int d = 0; d < rank; d++) {
        if (!bind_size(&plan->args, pattern[1 + d], shape.dims[batch.rank + d]))
            return false;
        *out_stride *= shape.dims[batch.rank + d];
    }
    return plan->batch_count == shape_element_count(batch);
}

static Status match_arrays(LapackPlan *plan, const char *role, const char *patterns, int count,
                           const Literal *leaves, LapackArray *arrays, int *out_count)
{
    int leaf = 0;
    for (*out_count = 0; *patterns; patterns += strspn(patterns, " ")) {
        const char *pattern = patterns;
        int rank = (int)strspn(pattern + 1, "jklmnpq");
        char suffix = pattern[1 + rank];
        patterns += strcspn(patterns, " ");
        LapackArray *array = &arrays[(*out_count)++];
        *array =
            (LapackArray){-1, rank, .source = suffix >= '0' && suffix <= '9' ? suffix - '0' : -1};
        if (suffix == '?' && type_is_complex(plan->args.type))
            continue;
        array->leaf = leaf++;
        if (leaf <= count &&
            !match_array(plan, pattern, rank, leaves[array->leaf].shape, &array->stride))
            return status_error(CODE_INVALID_ARGUMENT, "%s %d has the wrong type or dimensions",
                                role, array->leaf);
    }
    if (leaf != count)
        return status_error(CODE_INVALID_ARGUMENT, "it has %d %ss, but needs %d", count, role,
                            leaf);
    return STATUS_OK;
}

static Status read_option(HloConfig config, LapackOption option, int *out_value)
{
    for (int i = 0; config.kind == CONFIG_DICTIONARY && i < config.entry_count; i++) {
        HloConfig entry = config.entries[i];
        if (strcmp(entry.name, option.name) != 0 || entry.kind != CONFIG_SCALAR ||
            type_is_complex(entry.value.shape.type))
            continue;
        int64_t value = literal_get_integer(entry.value, 0);
        *out_value = (int)clamp_int(value, INT32_MIN, INT32_MAX);
        if (option.letters && (value < 'A' || value > 'Z' || !strchr(option.letters, (int)value)))
            return status_error(CODE_INVALID_ARGUMENT,
                                "the attribute %s must be one of the letters %s", option.name,
                                option.letters);
        return STATUS_OK;
    }
    return status_error(CODE_INVALID_ARGUMENT, "the attribute %s is missing", option.name);
}

Status lapack_match_call(const LapackRoutine *routine, ElementType type, const CustomCall *call,
                         LapackPlan *out_plan)
{
    LapackArguments *args = &out_plan->args;
    *out_plan = (LapackPlan){routine, .args.type = type, .batch_count = UNBOUND};
    args->j = args->m = args->n = args->p = args->q = UNBOUND;
    TRY(match_arrays(out_plan, "operand", routine->operands, call->operand_count, call->operands,
                     out_plan->operands, &out_plan->operand_count));
    TRY(match_arrays(out_plan, "result", routine->results, call->result_count, call->results,
                     out_plan->results, &out_plan->result_count));
    for (int i = 0; i < LAPACK_MOST_OPTIONS && routine->options[i].name; i++) {
        TRY(read_option(call->instruction->attributes.custom_call->config, routine->options[i],
                        &args->options[i]));
        args->letters[i] = (char)args->options[i];
    }
    const char *complaint = routine->prepare ? routine->prepare(args) : NULL;
    return complaint ? status_error(CODE_INVALID_ARGUMENT, "%s", complaint) : STATUS_OK;
}
