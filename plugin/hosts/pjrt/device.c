/* What PJRT's devices and their memories say of themselves. */
#include "hosts/pjrt/adapter.h"

Status pjrt_device_id(PjrtGetInt *args)
{
    const PjrtDevice *device = args->object;
    args->value = device->id;
    return STATUS_OK;
}

Status pjrt_device_ordinal(PjrtGetInt *args)
{
    const PjrtDevice *device = args->object;
    args->value = device->device ? device->device->ordinal : -1;
    return STATUS_OK;
}

Status pjrt_device_process(PjrtGetInt *args)
{
    const PjrtDevice *device = args->object;
    args->value = device->process;
    return STATUS_OK;
}

Status pjrt_device_is_own(PjrtGetFlag *args)
{
    const PjrtDevice *device = args->object;
    args->flag = device->device;
    return STATUS_OK;
}

Status pjrt_check_own(const PjrtDevice *device)
{
    return !device || device->device ? STATUS_OK
                                     : status_error(CODE_INVALID_ARGUMENT,
                                                    "%s is in another process", device->short_name);
}

Status pjrt_device_kind(PjrtGetList *args)
{
    const PjrtDevice *device = args->object;
    return pjrt_give_string(args, device->kind);
}

Status pjrt_device_name(PjrtGetList *args)
{
    const PjrtDevice *device = args->object;
    return pjrt_give_string(args, device->name);
}

Status pjrt_device_short_name(PjrtGetList *args)
{
    const PjrtDevice *device = args->object;
    return pjrt_give_string(args, device->short_name);
}

Status pjrt_device_memories(PjrtGetList *args)
{
    const PjrtDevice *device = args->object;
    return pjrt_give_list(args, device->memories, device->device ? MEMORY_KIND_COUNT : 0);
}

Status pjrt_device_default_memory(PjrtGetObject *args)
{
    const PjrtDevice *device = args->object;
    TRY(pjrt_check_own(device));
    args->result = device->memories[MEMORY_DEVICE];
    return STATUS_OK;
}

Status pjrt_device_memory_stats(PjrtMemoryStats *args)
{
    const PjrtDevice *device = args->object;
    TRY(pjrt_check_own(device));
    MemoryStats stats = device_memory_stats(device->device);
    PjrtMemoryStats answer = {
        args->header,
        args->object,
        .used = stats.used_size,
        .peak_used = {stats.peak_size, true},
        .allocation_count = {stats.allocation_count, true},
        .largest_allocation = {stats.largest_size, true},
        .limit = {stats.limit, true},
        .pooled = {stats.used_size + stats.pooled_size, true},
    };
    memcpy(args, &answer, args->header.size < sizeof answer ? args->header.size : sizeof answer);
    return STATUS_OK;
}

Status pjrt_device_clear_memory_stats(PjrtObject *args)
{
    const PjrtDevice *device = args->object;
    TRY(pjrt_check_own(device));
    device_clear_memory_stats(device->device);
    return STATUS_OK;
}

Status pjrt_memory_id(PjrtGetInt *args)
{
    const PjrtMemory *memory = args->object;
    args->value = memory->device->id * MEMORY_KIND_COUNT + (int)memory->kind;
    return STATUS_OK;
}

Status pjrt_memory_kind(PjrtGetList *args)
{
    const PjrtMemory *memory = args->object;
    return pjrt_give_string(args, memory_kind_name(memory->kind));
}

Status pjrt_memory_kind_id(PjrtGetInt *args)
{
    const PjrtMemory *memory = args->object;
    args->value = (int)memory->kind;
    return STATUS_OK;
}

Status pjrt_memory_name(PjrtGetList *args)
{
    const PjrtMemory *memory = args->object;
    return pjrt_give_string(args, memory->name);
}

Status pjrt_memory_devices(PjrtGetList *args)
{
    const PjrtMemory *memory = args->object;
    return pjrt_give_list(args, &memory->device, 1);
}
