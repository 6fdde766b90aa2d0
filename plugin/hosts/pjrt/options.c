/* A client's options: ours, and those that hosts send to XLA's own plugins. */
#include <inttypes.h>

#include "base/integer.h"
#include "hosts/pjrt/adapter.h"

/* store.c reads the first two. The rest tune what we do not have. */
static const char *const ignored_options[] = {
    "node_id",
    "num_nodes",
    "abort_collectives_on_failure",
    "allocator",
    "asynchronous",
    "collective_memory_size",
    "enable_mock_nccl",
    "max_inflight_computations",
    "memory_fraction",
    "memory_fraction_policy",
    "ml_framework_name",
    "ml_framework_version",
    "mock_gpu_topology",
    "partition_index",
    "preallocate",
    "should_stage_host_to_device_transfers",
    "slice_index",
    "use_tfrt_gpu_client",
};

static bool is_ignored(const char *name)
{
    for (int i = 0; i < COUNT_OF(ignored_options); i++)
        if (strcmp(name, ignored_options[i]) == 0)
            return true;
    return false;
}

static Status read_text(Arena *arena, const char *name, const PjrtNamedValue *option,
                        const char **out_text)
{
    switch (option->kind) {
    case PJRT_STRING: *out_text = arena_string(arena, option->value.string, option->count); break;
    case PJRT_INTEGER: *out_text = text_format(arena, "%" PRId64, option->value.integer); break;
    case PJRT_BOOL: *out_text = option->value.flag ? "true" : "false"; break;
    default:
        return status_error(CODE_INVALID_ARGUMENT, "option %s is not a string, integer or bool",
                            name);
    }
    return STATUS_OK;
}

static Status set_option(Arena *arena, const char *name, const PjrtNamedValue *option,
                         PjrtWishes *wishes)
{
    const char *text = "";
    TRY(read_text(arena, name, option, &text));
    if (strcmp(name, "cpu_device_count") == 0)
        return status_annotate(options_set(&wishes->options, "devices", text), "%s", name);
    if (strcmp(name, "platform_name") != 0)
        return options_set(&wishes->options, name, text);
    /* Under the name of any other platform, a host would send us calls of its libraries. */
    wishes->stands_in = strcmp(text, "cpu") == 0;
    return STATUS_OK;
}

Status pjrt_read_options(Arena *arena, const PjrtCreateClient *args, PjrtWishes *out_wishes)
{
    bool picks_cards = false;
    out_wishes->stands_in = false;
    TRY(options_from_environment(&out_wishes->options));
    for (size_t i = 0; args->options && i < args->option_count; i++) {
        const PjrtNamedValue *option = &args->options[i];
        if (!option->name ||
            (option->kind == PJRT_STRING && !option->value.string && option->count))
            return status_error(CODE_INVALID_ARGUMENT, "an option's name or value is null");
        const char *name = arena_string(arena, option->name, option->name_size);
        if (strcmp(name, "visible_devices") == 0)
            picks_cards = option->count > 0;
        else if (!is_ignored(name))
            TRY(set_option(arena, name, option, out_wishes));
    }
    if (out_wishes->options.device == DEVICE_GPU && picks_cards)
        return status_error(CODE_UNIMPLEMENTED,
                            "option visible_devices: set CUDA_VISIBLE_DEVICES in its place");
    if (out_wishes->options.device == DEVICE_GPU && out_wishes->stands_in)
        return status_error(CODE_INVALID_ARGUMENT, "option platform_name: a GPU is not a cpu");
    return STATUS_OK;
}
