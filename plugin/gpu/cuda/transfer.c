/* The transfer manager. A card reaches only pinned memory at full speed, so an array goes in pieces
 * through two pinned buffers: the host copies one while the card copies the other. Piece i uses the
 * buffer and the event numbered i % 2. */
#include <string.h>

#include "base/integer.h"
#include "gpu/cuda/card.h"

enum { PIECE_SIZE = 2 << 20, LONGEST_PITCH = INT32_MAX };

static Status need_staging(Queues *queues)
{
    if (queues->staging)
        return STATUS_OK;
    return CUDA(cuMemHostAlloc, (void **)&queues->staging, 2 * (size_t)PIECE_SIZE, 0);
}

static char *staging_of(const Queues *queues, int64_t piece)
{
    return queues->staging + piece % 2 * PIECE_SIZE;
}

static size_t size_of(int64_t piece, int64_t size)
{
    return (size_t)min_int(PIECE_SIZE, size - piece * PIECE_SIZE);
}

Status queues_upload(Queues *queues, CUdeviceptr target, const void *source, int64_t size)
{
    TRY(need_staging(queues));
    int64_t count = divide_up(size, PIECE_SIZE);
    for (int64_t i = 0; i < count; i++) {
        if (i >= 2)
            TRY(CUDA(cuEventSynchronize, queues->events[i % 2]));
        memcpy(staging_of(queues, i), (const char *)source + i * PIECE_SIZE, size_of(i, size));
        TRY(CUDA(cuMemcpyHtoDAsync, target + i * PIECE_SIZE, staging_of(queues, i),
                 size_of(i, size), queues->streams[0]));
        if (i + 2 < count)
            TRY(queues_record(queues, 0, i % 2));
    }
    return CUDA(cuStreamSynchronize, queues->streams[0]);
}

Status queues_download(Queues *queues, void *target, CUdeviceptr source, int64_t size)
{
    TRY(need_staging(queues));
    int64_t count = divide_up(size, PIECE_SIZE);
    for (int64_t i = 0; i <= count; i++) {
        if (i < count) {
            TRY(CUDA(cuMemcpyDtoHAsync, staging_of(queues, i), source + i * PIECE_SIZE,
                     size_of(i, size), queues->streams[0]));
            TRY(queues_record(queues, 0, i % 2));
        }
        if (i > 0) {
            int64_t done = i - 1;
            TRY(CUDA(cuEventSynchronize, queues->events[done % 2]));
            memcpy((char *)target + done * PIECE_SIZE, staging_of(queues, done),
                   size_of(done, size));
        }
    }
    return STATUS_OK;
}

/* The driver makes no promise about ranges that overlap, so they go by way of a spare block. */
static Status copy_within(Queues *queues, CUdeviceptr target, CUdeviceptr source, int64_t size)
{
    CUstream stream = queues->streams[0];
    if ((target > source ? target - source : source - target) >= (CUdeviceptr)size)
        return CUDA(cuMemcpyDtoDAsync, target, source, (size_t)size, stream);
    CUdeviceptr spare = 0;
    TRY(queues_allocate(queues, size, &spare));
    Status status = CUDA(cuMemcpyDtoDAsync, spare, source, (size_t)size, stream);
    if (!status_failed(status))
        status = CUDA(cuMemcpyDtoDAsync, target, spare, (size_t)size, stream);
    cuda.cuStreamSynchronize(stream);
    pool_give(&queues->card->pool, spare, size);
    return status;
}

/* Between cards that have no direct path, this fails and the driver finds its own way. */
static void open_path(const Device *to, const Device *from)
{
    uint64_t bit = UINT64_C(1) << from->ordinal % 64;
    if (to != from && !(atomic_fetch_or(&to->card->known_peers, bit) & bit))
        cuda.cuCtxEnablePeerAccess(from->card->context, 0);
}

static Status copy_rows(Queues *queues, const Device *to, const Device *from, const RowCopy *rows)
{
    CUdeviceptr target = (CUdeviceptr)rows->target, source = (CUdeviceptr)rows->source;
    CUstream stream = queues->streams[0];
    open_path(to, from);
    if (rows->count > 1 && max_int(rows->target_pitch, rows->source_pitch) <= LONGEST_PITCH) {
        CUDA_MEMCPY3D_PEER copy = {.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                                   .srcDevice = source,
                                   .srcContext = from->card->context,
                                   .srcPitch = (size_t)rows->source_pitch,
                                   .srcHeight = (size_t)rows->count,
                                   .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                                   .dstDevice = target,
                                   .dstContext = to->card->context,
                                   .dstPitch = (size_t)rows->target_pitch,
                                   .dstHeight = (size_t)rows->count,
                                   .WidthInBytes = (size_t)rows->size,
                                   .Height = (size_t)rows->count,
                                   .Depth = 1};
        return CUDA(cuMemcpy3DPeerAsync, &copy, stream);
    }
    for (int64_t i = 0; i < rows->count; i++)
        TRY(CUDA(cuMemcpyPeerAsync, target + i * rows->target_pitch, to->card->context,
                 source + i * rows->source_pitch, from->card->context, (size_t)rows->size, stream));
    return STATUS_OK;
}

Status card_copy_rows(const Device *to, const Device *from, const RowCopy *rows)
{
    Queues *queues;
    TRY(card_enter(to->card, &queues));
    return card_leave(queues, copy_rows(queues, to, from, rows));
}

Status card_clear(const Device *device, void *data, int64_t size)
{
    Queues *queues;
    TRY(card_enter(device->card, &queues));
    return card_leave(
        queues, CUDA(cuMemsetD8Async, (CUdeviceptr)data, 0, (size_t)size, queues->streams[0]));
}

Status card_copy(const Device *to, void *target, const Device *from, const void *source,
                 int64_t size)
{
    Queues *queues;
    TRY(card_enter((to ? to : from)->card, &queues));
    Status status;
    if (!from)
        status = queues_upload(queues, (CUdeviceptr)target, source, size);
    else if (!to)
        status = queues_download(queues, target, (CUdeviceptr)source, size);
    else if (to->card->context == from->card->context)
        status = copy_within(queues, (CUdeviceptr)target, (CUdeviceptr)source, size);
    else
        status = copy_rows(queues, to, from, &(RowCopy){target, source, .count = 1, size});
    return card_leave(queues, status);
}
