#include "gpu/cuda/card.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/integer.h"
#include "base/memory.h"
#include "gpu/gpu.h"

/* Queues */

static void destroy_queues(Queues *queues)
{
    for (int i = 0; i < STREAM_COUNT; i++) {
        if (queues->streams[i])
            cuda.cuStreamDestroy(queues->streams[i]);
        if (queues->workspaces[i])
            pool_give(&queues->card->pool, queues->workspaces[i], WORKSPACE_SIZE);
    }
    for (int i = 0; i < EVENT_COUNT; i++)
        if (queues->events[i])
            cuda.cuEventDestroy(queues->events[i]);
    for (int i = 0; i < COUNT_OF(queues->timers); i++)
        if (queues->timers[i])
            cuda.cuEventDestroy(queues->timers[i]);
    if (queues->staging)
        cuda.cuMemFreeHost(queues->staging);
    if (queues->blas)
        cuda.cublasLtDestroy(queues->blas);
    memory_free(queues);
}

static Status create_queues(Card *card, Queues **out_queues)
{
    Queues *queues = memory_allocate_zeroed(1, sizeof *queues);
    if (!queues)
        return status_out_of_memory();
    queues->card = card;
    for (int i = 0; i < STREAM_COUNT; i++) {
        Status status = CUDA(cuStreamCreate, &queues->streams[i], CU_STREAM_NON_BLOCKING);
        if (status_failed(status)) {
            destroy_queues(queues);
            return status;
        }
    }
    *out_queues = queues;
    return STATUS_OK;
}

Status card_enter(Card *card, Queues **out_queues)
{
    TRY(CUDA(cuCtxPushCurrent, card->context));
    pthread_mutex_lock(&card->lock);
    Queues *queues = *out_queues = card->idle_queues;
    if (queues)
        card->idle_queues = queues->next;
    pthread_mutex_unlock(&card->lock);

    Status status = queues ? STATUS_OK : create_queues(card, out_queues);
    if (status_failed(status))
        cuda.cuCtxPopCurrent(&(CUcontext){0});
    return status;
}

Status card_leave(Queues *queues, Status status)
{
    Card *card = queues->card;
    /* A failure may have come before the streams were joined. */
    for (int i = 0; status_failed(status) && i < STREAM_COUNT; i++)
        cuda.cuStreamSynchronize(queues->streams[i]);
    if (!status_failed(status))
        status = CUDA(cuStreamSynchronize, queues->streams[0]);

    pthread_mutex_lock(&card->lock);
    queues->next = card->idle_queues;
    card->idle_queues = queues;
    pthread_mutex_unlock(&card->lock);
    cuda.cuCtxPopCurrent(&(CUcontext){0});
    return status;
}

static Status record(CUevent *event, unsigned flags, CUstream stream)
{
    if (!*event)
        TRY(CUDA(cuEventCreate, event, flags));
    return CUDA(cuEventRecord, *event, stream);
}

Status queues_record(Queues *queues, int stream, int event)
{
    return record(&queues->events[event], CU_EVENT_DISABLE_TIMING, queues->streams[stream]);
}

Status queues_wait(Queues *queues, int stream, int event)
{
    return CUDA(cuStreamWaitEvent, queues->streams[stream], queues->events[event],
                CU_EVENT_WAIT_DEFAULT);
}

Status queues_start_timer(Queues *queues)
{
    return record(&queues->timers[0], CU_EVENT_DEFAULT, queues->streams[0]);
}

Status queues_stop_timer(Queues *queues, int64_t *out_nanoseconds)
{
    float milliseconds = 0;
    TRY(record(&queues->timers[1], CU_EVENT_DEFAULT, queues->streams[0]));
    TRY(CUDA(cuEventSynchronize, queues->timers[1]));
    TRY(CUDA(cuEventElapsedTime, &milliseconds, queues->timers[0], queues->timers[1]));
    *out_nanoseconds = (int64_t)(milliseconds * 1e6);
    return STATUS_OK;
}

Status queues_allocate(Queues *queues, int64_t size, CUdeviceptr *out_block)
{
    TRY(pool_take(&queues->card->pool, size, out_block));
    if (*out_block)
        return STATUS_OK;
    return status_error(CODE_RESOURCE_EXHAUSTED, "Out of memory allocating %" PRId64 " bytes on %s",
                        size, queues->card->name);
}

/* The table that the runtime sees */

static Status count_cards(const Options *options, int *out_count)
{
    int version = 0;
    TRY(cuda_load(LIBRARY_DRIVER, options->cuda));
    CUresult result = cuda.cuInit(0);
    *out_count = 0;
    if (result != CUDA_ERROR_NO_DEVICE) {
        TRY(status_annotate(cuda_status(result, "cuInit"), "NVIDIA's driver cannot start"));
        TRY(CUDA(cuDeviceGetCount, out_count));
    }
    if (*out_count == 0)
        return status_error(CODE_UNAVAILABLE, "NVIDIA's driver is installed, but finds no card: "
                                              "see nvidia-smi and CUDA_VISIBLE_DEVICES");
    TRY(CUDA(cuDriverGetVersion, &version));
    if (version / 1000 < CUDA_VERSION / 1000)
        return status_error(CODE_UNAVAILABLE,
                            "NVIDIA's driver is for CUDA %d, and this xla-exec needs one for %d",
                            version / 1000, CUDA_VERSION / 1000);
    return STATUS_OK;
}

/* Zero if the driver does not say. */
static int attribute_of(const Card *card, CUdevice_attribute attribute)
{
    int value = 0;
    return cuda.cuDeviceGetAttribute(&value, attribute, card->device) == CUDA_SUCCESS ? value : 0;
}

DeviceDescription gpu_describe(const Device *device)
{
    const Card *card = device->card;
    DeviceDescription description = {
        .vendor = "NVIDIA",
        .core_count = attribute_of(card, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
        .clock_hertz = attribute_of(card, CU_DEVICE_ATTRIBUTE_CLOCK_RATE) * INT64_C(1000),
        .memory_size = (int64_t)card->memory_size,
        .cache_size = attribute_of(card, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE),
    };
    int version = 0;
    cuda.cuDriverGetVersion(&version);
    snprintf(description.name, sizeof description.name, "%s", card->name);
    snprintf(description.architecture, sizeof description.architecture, "sm_%d", card->arch);
    snprintf(description.driver, sizeof description.driver, "CUDA %d.%d", version / 1000,
             version % 1000 / 10);
    return description;
}

static Status open_card(Device *device)
{
    Card *card = device->card = memory_allocate(sizeof *card);
    if (!card)
        return status_out_of_memory();
    *card = (Card){.pool.lock = PTHREAD_MUTEX_INITIALIZER, .lock = PTHREAD_MUTEX_INITIALIZER};
    int major = 0, minor = 0;
    TRY(CUDA(cuDeviceGet, &card->device, device->ordinal));
    TRY(CUDA(cuDeviceGetName, card->name, sizeof card->name, card->device));
    TRY(CUDA(cuDeviceTotalMem, &card->memory_size, card->device));
    TRY(CUDA(cuDeviceGetAttribute, &major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
             card->device));
    TRY(CUDA(cuDeviceGetAttribute, &minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
             card->device));
    TRY(CUDA(cuDevicePrimaryCtxRetain, &card->context, card->device));
    card->arch = 10 * major + minor;
    card->pool.context = card->context;
    device->kind = card->name;
    device->memory_limit = min_int(device->memory_limit, (int64_t)card->memory_size);
    return STATUS_OK;
}

static void dispose_card(Device *device)
{
    Card *card = device->card;
    bool is_current = card->context && cuda.cuCtxPushCurrent(card->context) == CUDA_SUCCESS;
    for (Queues *queues = card->idle_queues, *next; queues; queues = next) {
        next = queues->next;
        destroy_queues(queues);
    }
    pool_trim(&card->pool);
    if (is_current)
        cuda.cuCtxPopCurrent(&(CUcontext){0});
    if (card->context)
        cuda.cuDevicePrimaryCtxRelease(card->device);
    memory_free(card);
}

static Status allocate(Device *device, int64_t size, void **out_data)
{
    CUdeviceptr block = 0;
    Status status = pool_take(&device->card->pool, size, &block);
    *out_data = cuda_pointer(block);
    return status;
}

static void give_back(Device *device, void *data, int64_t size)
{
    pool_give(&device->card->pool, (CUdeviceptr)data, size);
}

static int64_t pooled_size(const Device *device)
{
    return device->card->pool.idle_size;
}

static void trim(Device *device)
{
    pool_trim(&device->card->pool);
}

const Accelerator gpu_accelerator = {
    .count_devices = count_cards,
    .open = open_card,
    .dispose = dispose_card,
    .allocate = allocate,
    .free = give_back,
    .pooled_size = pooled_size,
    .trim = trim,
    .copy = card_copy,
    .copy_rows = card_copy_rows,
    .clear = card_clear,
};
