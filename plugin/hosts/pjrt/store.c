/* The host's key-value store, through which the processes of a communicator find each other. */
#include <stdio.h>

#include "base/integer.h"
#include "hosts/pjrt/adapter.h"
#include "runtime/collectives/communicator.h"

static Status put(void *context, const char *key, const char *value)
{
    const PjrtCreateClient *host = context;
    PjrtStorePut args = {
        {sizeof args},          key, strlen(key), value, strlen(value), &pjrt_error_maker,
        host->store_put_context};
    return pjrt_error_to_status(host->store_put(&args));
}

static Status get(void *context, const char *key, int seconds, char out_value[STORE_VALUE_SIZE])
{
    const PjrtCreateClient *host = context;
    PjrtStoreGet args = {{sizeof args},     key,
                         strlen(key),       1000 * seconds,
                         &pjrt_error_maker, host->store_get_context};
    TRY(pjrt_error_to_status(host->store_get(&args)));
    snprintf(out_value, STORE_VALUE_SIZE, "%.*s",
             (int)min_int((int64_t)args.value_size, STORE_VALUE_SIZE), args.value);
    if (args.release)
        args.release(args.value);
    return STATUS_OK;
}

static int integer_option(const PjrtCreateClient *args, const char *name)
{
    for (size_t i = 0; args->options && i < args->option_count; i++) {
        const PjrtNamedValue *option = &args->options[i];
        if (option->kind == PJRT_INTEGER && option->name_size == strlen(name) &&
            memcmp(option->name, name, option->name_size) == 0)
            return (int)clamp_int(option->value.integer, -1, MAX_GRID_SIZE);
    }
    return 0;
}

Status pjrt_join_communicator(const PjrtCreateClient *args, Platform *platform)
{
    KeyValueStore store = {integer_option(args, "node_id"), integer_option(args, "num_nodes"), put,
                           get, (void *)args};
    if (store.process_count <= 1)
        return STATUS_OK;
    if (platform->backend->accelerator)
        return status_error(CODE_UNIMPLEMENTED, "%s does not span several processes",
                            platform->name);
    if (!args->store_put || !args->store_get)
        return status_error(CODE_INVALID_ARGUMENT,
                            "a job of several processes needs the host's key-value store");
    return communicator_join(&store, &platform->options, &platform->communicator);
}
