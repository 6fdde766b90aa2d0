/* Builds the frames that handlers are called with. Attributes are translated once, as the program
 * is compiled, and buffers for each call. */
#include "runtime/calls/ffi/ffi.h"

#include "base/memory.h"
#include "runtime/calls/ffi/narrow.h"
#include "runtime/calls/ffi/services.h"
#include "runtime/device/event.h"

typedef struct Registered {
    FfiHandler *stages[FFI_STAGE_COUNT];
    FfiUntypedHandler *untyped;
} Registered;

/* One instruction's state. */
typedef struct {
    FfiDictionary attributes;
    int *buffer_kinds;
    FfiStateSlot state;
} HandlerInstance;

static FfiDictionary translate_dictionary(Arena *arena, const HloConfig *config);

static void *translate_value(Arena *arena, const HloConfig *config, int *out_kind)
{
    Literal value = config->value;
    switch (config->kind) {
    case CONFIG_SCALAR:
        *out_kind = FFI_SCALAR;
        return ARENA_COPY(arena, (&(FfiScalar){type_xla_number(value.shape.type), value.data}), 1);
    case CONFIG_ARRAY: {
        FfiArray array = {type_xla_number(value.shape.type),
                          (size_t)shape_element_count(value.shape), value.data};
        *out_kind = FFI_ARRAY;
        return ARENA_COPY(arena, &array, 1);
    }
    case CONFIG_STRING:
        *out_kind = FFI_STRING;
        return ARENA_COPY(arena, (&(FfiString){value.data, (size_t)shape_byte_size(value.shape)}),
                          1);
    default: {
        FfiDictionary dictionary = translate_dictionary(arena, config);
        *out_kind = FFI_DICTIONARY;
        return ARENA_COPY(arena, &dictionary, 1);
    }
    }
}

static FfiDictionary translate_dictionary(Arena *arena, const HloConfig *config)
{
    int count = config->kind == CONFIG_DICTIONARY ? config->entry_count : 0;
    FfiDictionary dictionary = {
        FFI_HEADER(FfiDictionary, values), count, ARENA_ARRAY(arena, int, count),
        ARENA_ARRAY(arena, FfiString *, count), ARENA_ARRAY(arena, void *, count)};
    for (int i = 0; i < count; i++) {
        const HloConfig *entry = &config->entries[i];
        dictionary.names[i] = ARENA_NEW(arena, FfiString);
        *dictionary.names[i] = (FfiString){entry->name, strlen(entry->name)};
        dictionary.values[i] = translate_value(arena, entry, &dictionary.kinds[i]);
    }
    return dictionary;
}

static Status call_stage(const Registered *handlers, FfiFrame frame, FfiStage stage)
{
    if (!handlers->stages[stage])
        return STATUS_OK;
    frame.stage = stage;
    Status status = handlers->stages[stage](&frame);
    if (frame.future && !status_failed(status)) {
        status = event_wait(frame.future);
        event_release(frame.future);
    }
    return status;
}

static Status call_stages(const Registered *handlers, HandlerInstance *instance,
                          const CustomCall *call, FfiStage first, FfiStage last)
{
    int count = call->operand_count + call->result_count;
    FfiBuffer *buffers = memory_allocate((size_t)count * (sizeof(FfiBuffer) + sizeof(FfiBuffer *)));
    if (!buffers)
        return status_out_of_memory();
    FfiBuffer **pointers = (FfiBuffer **)(buffers + count);
    for (int i = 0; i < count; i++) {
        Literal array =
            i < call->operand_count ? call->operands[i] : call->results[i - call->operand_count];
        buffers[i] = (FfiBuffer){FFI_HEADER(FfiBuffer, dims), type_xla_number(array.shape.type),
                                 array.data, array.shape.rank, array.shape.dims};
        pointers[i] = &buffers[i];
    }

    FfiStateSlot prepared = {0}, initialized = {0};
    FfiContext context = {call, {&instance->state, &prepared, &initialized}};
    FfiFrame frame = {
        .header = FFI_HEADER(FfiFrame, attributes),
        .services = &ffi_services,
        .context = &context,
        .operands = {FFI_HEADER(FfiBuffers, buffers), call->operand_count, instance->buffer_kinds,
                     pointers},
        .results = {FFI_HEADER(FfiBuffers, buffers), call->result_count, instance->buffer_kinds,
                    pointers + call->operand_count},
        .attributes = instance->attributes,
    };
    Status status = STATUS_OK;
    for (FfiStage stage = first; stage <= last && !status_failed(status); stage++)
        status = call_stage(handlers, frame, stage);
    ffi_release_state(&initialized);
    ffi_release_state(&prepared);
    memory_free(buffers);
    return status;
}

static Status instantiate(const void *context, const CustomCall *call, Arena *arena,
                          void **out_state)
{
    int count = call->operand_count + call->result_count;
    HandlerInstance *instance = *out_state = ARENA_NEW(arena, HandlerInstance);
    instance->attributes =
        translate_dictionary(arena, &call->instruction->attributes.custom_call->config);
    instance->buffer_kinds = ARENA_ARRAY(arena, int, count);
    for (int i = 0; i < count; i++)
        instance->buffer_kinds[i] = FFI_BUFFER;
    arena_defer(arena, ffi_release_state, &instance->state);
    return call_stages(context, instance, call, FFI_INSTANTIATE, FFI_INSTANTIATE);
}

static Status run_typed(const void *context, const CustomCall *call)
{
    return call_stages(context, call->state, call, FFI_PREPARE, FFI_EXECUTE);
}

static Status check_untyped(const void *context, const CustomCall *call, Arena *arena,
                            void **out_state)
{
    (void)context, (void)arena, (void)out_state;
    /* The later versions hand over a status that only XLA's own code can read. */
    int version = call->instruction->attributes.custom_call->api_version;
    if (version > 1)
        return status_error(CODE_UNIMPLEMENTED,
                            "an untyped handler must be called with api_version 1, not %d",
                            version);
    return STATUS_OK;
}

static Status run_untyped(const void *context, const CustomCall *call)
{
    const Registered *handlers = context;
    void **pointers =
        memory_allocate((size_t)(call->operand_count + call->result_count) * sizeof *pointers);
    if (!pointers)
        return status_out_of_memory();
    void **results = pointers + call->operand_count;
    for (int i = 0; i < call->operand_count; i++)
        pointers[i] = call->operands[i].data;
    for (int i = 0; i < call->result_count; i++)
        results[i] = call->results[i].data;
    handlers->untyped(call->result_count == 1 ? results[0] : (void *)results,
                      (const void *const *)pointers);
    memory_free(pointers);
    return STATUS_OK;
}

static Status run_handler(const void *context, const CustomCall *call)
{
    const Registered *handlers = context;
    return narrow_run_packed(handlers->untyped ? run_untyped : run_typed, context, call);
}

static Status register_target(const char *name, Registered handlers, CustomCallTarget target)
{
    if (!handlers.stages[FFI_EXECUTE] && !handlers.untyped)
        return status_error(CODE_INVALID_ARGUMENT, "the handler for %s is null", name);
    Registered *kept = memory_allocate(sizeof *kept);
    if (!kept)
        return status_out_of_memory();
    *kept = handlers;
    target.context = kept;
    Status status = custom_call_register(name, strlen(name), target);
    if (status_failed(status))
        memory_free(kept);
    return status;
}

Status ffi_register(const char *name, FfiHandler *const stages[FFI_STAGE_COUNT])
{
    Registered handlers = {0};
    memcpy(handlers.stages, stages, sizeof handlers.stages);
    return register_target(name, handlers, (CustomCallTarget){run_handler, instantiate});
}

Status ffi_register_untyped(const char *name, FfiUntypedHandler *handler)
{
    return register_target(name, (Registered){.untyped = handler},
                           (CustomCallTarget){run_handler, check_untyped});
}
