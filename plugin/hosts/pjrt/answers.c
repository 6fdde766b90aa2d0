/* Answers that are the same whatever the object, and the ways of giving one. */
#include "hosts/pjrt/adapter.h"
#include "import/stablehlo/version.h"

PjrtNamedValue pjrt_named_value(const char *name, int kind, PjrtValue value, size_t count)
{
    return (PjrtNamedValue){{sizeof(PjrtNamedValue)}, name, strlen(name), kind, value, count};
}

Status pjrt_give_list(PjrtGetList *args, const void *items, size_t count)
{
    args->items = items;
    args->count = count;
    return STATUS_OK;
}

Status pjrt_give_string(PjrtGetList *args, const char *string)
{
    return pjrt_give_list(args, string, strlen(string));
}

static void release_nothing(void *owner)
{
    (void)owner;
}

Status pjrt_lend(PjrtGetOwned *args, const void *items, size_t count)
{
    *args = (PjrtGetOwned){args->header, args->object, items, count, NULL, release_nothing};
    return STATUS_OK;
}

Status pjrt_plugin_attributes(PjrtPluginAttributes *args)
{
#define VERSION(name, numbers)                                                                     \
    {                                                                                              \
        {sizeof(PjrtNamedValue)}, name, sizeof name - 1, PJRT_INTEGER_LIST, {.integers = numbers}, \
            3                                                                                      \
    }
    static const int64_t oldest[] = {1, 0, 0};
    static const int64_t wanted[] = {STABLEHLO_VERSION_MAJOR, STABLEHLO_VERSION_MINOR,
                                     STABLEHLO_VERSION_PATCH};
    static const char xla[] = "xla_version"; /* which XLA's own plugins have long given as 2 */
    static const PjrtNamedValue attributes[] = {
        VERSION("stablehlo_current_version", wanted),
        VERSION("stablehlo_minimum_version", oldest),
        {{sizeof(PjrtNamedValue)}, xla, sizeof xla - 1, PJRT_INTEGER, {.integer = 2}, 1},
    };
#undef VERSION
    /* Hosts leave the count out of this struct's size, though they all have it. */
    args->items = attributes;
    args->count = sizeof attributes / sizeof *attributes;
    return STATUS_OK;
}

Status pjrt_nothing(PjrtNothing *args)
{
    (void)args;
    return STATUS_OK;
}

Status pjrt_one(PjrtGetWord *args)
{
    args->value = 1;
    return STATUS_OK;
}

Status pjrt_itself(PjrtGetObject *args)
{
    args->result = args->object;
    return STATUS_OK;
}

Status pjrt_empty_list(PjrtGetList *args)
{
    return pjrt_give_list(args, NULL, 0);
}

Status pjrt_no_attributes(PjrtGetCounted *args)
{
    args->count = 0;
    args->items = NULL;
    return STATUS_OK;
}

Status pjrt_device_attributes(PjrtGetOwned *args)
{
    return pjrt_lend(args, NULL, 0);
}

Status pjrt_no_tracking(PjrtTrack *args)
{
    args->event = NULL;
    return STATUS_OK;
}

Status pjrt_memory_kind_ids(PjrtGetList *args)
{
    static const int ids[MEMORY_KIND_COUNT] = {MEMORY_DEVICE, MEMORY_PINNED_HOST,
                                               MEMORY_UNPINNED_HOST};
    return pjrt_give_list(args, ids, MEMORY_KIND_COUNT);
}
