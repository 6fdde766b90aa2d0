/* PJRT's topologies. Each is a client, since one costs next to nothing until it runs a program. */
#include <stdio.h>
#include <stdlib.h>

#include "base/integer.h"
#include "base/memory.h"
#include "hosts/pjrt/adapter.h"

enum { DESCRIPTION_SIZE = 64 };

static const char standing_in[] = ", as cpu";

static Status create(const PjrtNamedValue *options, size_t count, void **out_topology)
{
    PjrtCreateClient args = {.options = options, .option_count = count};
    TRY(pjrt_client_create(&args));
    ((PjrtClient *)args.client)->is_topology = true;
    *out_topology = args.client;
    return STATUS_OK;
}

/* As with XLA's own plugin for GPUs, the options describe the machine, and the name does not. */
Status pjrt_topology_create(PjrtCreateTopology *args)
{
    return create(args->options, args->option_count, &args->topology);
}

Status pjrt_topology_destroy(PjrtObject *args)
{
    PjrtClient *client = args->object;
    if (client && client->is_topology)
        pjrt_client_release(client);
    return STATUS_OK;
}

static size_t describe(const PjrtClient *client, const char *ending, char *out_text)
{
    return (size_t)snprintf(out_text, DESCRIPTION_SIZE, "%s, %d devices%s", client->platform->name,
                            client->device_count, ending);
}

/* It is in the keys of JAX's persistent cache, so it never changes, and has our own name. */
Status pjrt_topology_fingerprint(PjrtGetWord *args)
{
    char text[DESCRIPTION_SIZE];
    args->value = hash_bytes(0, text, describe(args->object, "", text));
    return STATUS_OK;
}

Status pjrt_topology_save(PjrtGetOwned *args)
{
    const PjrtClient *client = args->object;
    char *text = memory_allocate(DESCRIPTION_SIZE);
    if (!text)
        return status_out_of_memory();
    args->count = describe(client, client->name != client->platform->name ? standing_in : "", text);
    args->items = args->owner = text;
    args->release = memory_free;
    return STATUS_OK;
}

static PjrtNamedValue text_option(const char *name, const char *text)
{
    return pjrt_named_value(name, PJRT_STRING, (PjrtValue){.string = text}, strlen(text));
}

Status pjrt_topology_load(PjrtLoadTopology *args)
{
    char text[DESCRIPTION_SIZE] = "", name[16] = "", count[8] = "";
    int end = 0;
    if (args->size < sizeof text)
        memcpy(text, args->bytes, args->size);
    sscanf(text, "%15[a-z_], %7[0-9] devices%n", name, count, &end);
    bool is_gpu = strcmp(name, "xla_exec_gpu") == 0;
    bool stands_in = strcmp(text + end, standing_in) == 0;
    if (end == 0 || (!is_gpu && strcmp(name, "xla_exec") != 0) || (text[end] && !stands_in))
        return status_error(CODE_INVALID_ARGUMENT, "this is not a topology that xla_exec saved");
    PjrtNamedValue options[] = {
        text_option("device", is_gpu ? "gpu" : "cpu"),
        text_option("devices", count),
        text_option("platform_name", stands_in ? "cpu" : name),
    };
    return create(options, COUNT_OF(options), &args->topology);
}
