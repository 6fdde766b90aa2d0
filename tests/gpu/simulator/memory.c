/* Device memory. Its addresses lie in a range that the host cannot touch, and its bytes in a second
 * range, which only kernels and copies are shown. No address is ever used twice. */
#include <sys/mman.h>

#include "gpu/simulator/simulator.h"

enum { PAGE = 4096, ALIGNMENT = 256, MOST_GARBAGE = 4 << 20, MOST_PINNED = 1024 };
#define SPACE ((size_t)1 << 38)

typedef struct {
    CUcontext context;
    size_t start, size; /* within the space */
    char *bytes;
} Allocation;

static char *addresses, *contents;
static Allocation **owners; /* by page */
static size_t next_start;

static struct {
    char *bytes;
    size_t size;
} pinned[MOST_PINNED];

static void *reserve(size_t size, int protection)
{
    void *range = mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (range == MAP_FAILED)
        abort();
    return range;
}

static void set_owner(const Allocation *allocation, Allocation *owner)
{
    for (size_t page = allocation->start / PAGE;
         page <= (allocation->start + allocation->size) / PAGE; page++)
        owners[page] = owner;
}

/* It is aligned to no more than the driver promises. */
static CUdeviceptr add_allocation(Allocation *allocation, void *bytes, size_t size)
{
    if (!addresses) {
        addresses = reserve(SPACE, PROT_NONE);
        contents = reserve(SPACE, PROT_READ | PROT_WRITE);
        owners = reserve(SPACE / PAGE * sizeof(void *), PROT_READ | PROT_WRITE);
    }
    size_t start = next_start + ALIGNMENT;
    next_start += (size / PAGE + 3) * PAGE;
    if (next_start > SPACE)
        abort();
    *allocation = (Allocation){current_context(), start, size, bytes ? bytes : contents + start};
    set_owner(allocation, allocation);
    return (CUdeviceptr)(addresses + start);
}

static Allocation *find(CUcontext context, size_t offset, size_t size)
{
    Allocation *owner = addresses && offset < SPACE ? owners[offset / PAGE] : NULL;
    bool holds = owner && owner->context == context && offset >= owner->start &&
                 offset + size <= owner->start + owner->size;
    return holds ? owner : NULL;
}

void *memory_translate(CUcontext context, CUdeviceptr address, size_t size)
{
    size_t offset = address - (CUdeviceptr)addresses;
    const Allocation *owner = find(context, offset, size);
    return owner ? owner->bytes + (offset - owner->start) : NULL;
}

bool memory_is_translated(const void *pointer)
{
    return (uintptr_t)pointer - (uintptr_t)contents < SPACE;
}

bool memory_allows(CUcontext context, const void *pointer, size_t size)
{
    return find(context, (uintptr_t)pointer - (uintptr_t)contents, size);
}

CUdeviceptr memory_adopt(void *variable, size_t size)
{
    static Allocation variables[1024];
    static size_t count;
    if (count == sizeof variables / sizeof *variables)
        abort();
    return add_allocation(&variables[count++], variable, size);
}

/* The table of pages is not memory that a leak checker searches, so the record stays with the
 * bytes, before the first of them. */
static bool lacks_memory(void)
{
    return simulator_record.lacks_memory && simulator_record.lacks_memory();
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t size)
{
    IN_CONTEXT;
    REQUIRE(size > 0, CUDA_ERROR_INVALID_VALUE, "the size is zero");
    if (size > card_memory() - current_context()->used_size || lacks_memory())
        return CUDA_ERROR_OUT_OF_MEMORY;
    Allocation allocation;
    *address = add_allocation(&allocation, NULL, size);
    set_owner(&allocation, memcpy(allocation.bytes - ALIGNMENT, &allocation, sizeof allocation));
    memset(allocation.bytes, 0xcb, size < MOST_GARBAGE ? size : MOST_GARBAGE);
    current_context()->used_size += size;
    simulator_record.allocations++;
    simulator_record.live_objects++;
    return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr address)
{
    IN_CONTEXT;
    const Allocation *allocation = find(current_context(), address - (CUdeviceptr)addresses, 0);
    REQUIRE(allocation && address == (CUdeviceptr)(addresses + allocation->start),
            CUDA_ERROR_INVALID_VALUE, "no allocation of this context begins there");
    set_owner(allocation, NULL);
    current_context()->used_size -= allocation->size;
    simulator_record.live_objects--;
    madvise(allocation->bytes - ALIGNMENT, allocation->size + ALIGNMENT, MADV_DONTNEED);
    return CUDA_SUCCESS;
}

CUresult cuMemHostAlloc(void **bytes, size_t size, unsigned flags)
{
    IN_CONTEXT;
    REQUIRE(flags == 0, CUDA_ERROR_INVALID_VALUE, "flags are not simulated");
    if (lacks_memory())
        return CUDA_ERROR_OUT_OF_MEMORY;
    for (int i = 0; i < MOST_PINNED; i++) {
        if (!pinned[i].bytes) {
            *bytes = pinned[i].bytes = create_object(size);
            pinned[i].size = size;
            return CUDA_SUCCESS;
        }
    }
    return CUDA_ERROR_OUT_OF_MEMORY;
}

static int find_pinned(const void *bytes, size_t size)
{
    for (int i = 0; i < MOST_PINNED; i++)
        if (pinned[i].bytes && size <= pinned[i].size &&
            (uintptr_t)bytes - (uintptr_t)pinned[i].bytes <= pinned[i].size - size)
            return i;
    return -1;
}

CUresult cuMemFreeHost(void *bytes)
{
    IN_CONTEXT;
    int index = find_pinned(bytes, 1);
    REQUIRE(index >= 0 && pinned[index].bytes == bytes, CUDA_ERROR_INVALID_VALUE,
            "no pinned block begins there");
    destroy_object(bytes);
    pinned[index].bytes = NULL;
    return CUDA_SUCCESS;
}

/* Copies. They read and write host memory only when their turn comes. */

typedef struct {
    CUcontext context; /* NULL for the host */
    CUdeviceptr address;
    const void *host;
} End;

typedef struct {
    End target, source;
    size_t size;
} Copy;

static void *reach(End end, size_t size)
{
    if (end.context)
        return memory_translate(end.context, end.address, size);
    return find_pinned(end.host, size) >= 0 ? (void *)end.host : NULL;
}

static CUresult do_copy(CUcontext context, const void *details)
{
    (void)context;
    const Copy *copy = details;
    void *target = reach(copy->target, copy->size), *source = reach(copy->source, copy->size);
    REQUIRE(target && source, CUDA_ERROR_ILLEGAL_ADDRESS, "memory was freed under a copy");
    memcpy(target, source, copy->size);
    return CUDA_SUCCESS;
}

static CUresult enqueue_copy(Copy copy, CUstream stream)
{
    IN_CONTEXT;
    const char *target = reach(copy.target, copy.size), *source = reach(copy.source, copy.size);
    REQUIRE(target && source, CUDA_ERROR_INVALID_VALUE,
            "an end of the copy is neither within an allocation of its context nor pinned");
    REQUIRE(target + copy.size <= source || source + copy.size <= target, CUDA_ERROR_INVALID_VALUE,
            "the ends of the copy overlap");
    return stream_enqueue(stream, do_copy, &copy, sizeof copy);
}

static End here(CUdeviceptr address)
{
    LOCKED;
    return (End){current_context(), address};
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr target, const void *source, size_t size, CUstream stream)
{
    return enqueue_copy((Copy){here(target), {.host = source}, size}, stream);
}

CUresult cuMemcpyDtoHAsync(void *target, CUdeviceptr source, size_t size, CUstream stream)
{
    LOCKED;
    simulator_record.downloads++;
    return enqueue_copy((Copy){{.host = target}, here(source), size}, stream);
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr target, CUdeviceptr source, size_t size, CUstream stream)
{
    return enqueue_copy((Copy){here(target), here(source), size}, stream);
}

CUresult cuMemcpyPeerAsync(CUdeviceptr target, CUcontext to, CUdeviceptr source, CUcontext from,
                           size_t size, CUstream stream)
{
    return enqueue_copy((Copy){{to, target}, {from, source}, size}, stream);
}

CUresult cuMemcpy3DPeerAsync(const CUDA_MEMCPY3D_PEER *copy, CUstream stream)
{
    IN_CONTEXT;
    REQUIRE(copy->srcMemoryType == CU_MEMORYTYPE_DEVICE &&
                copy->dstMemoryType == CU_MEMORYTYPE_DEVICE && copy->Depth == 1,
            CUDA_ERROR_NOT_SUPPORTED, "only rows of device memory are simulated");
    REQUIRE(copy->WidthInBytes <= copy->srcPitch && copy->WidthInBytes <= copy->dstPitch,
            CUDA_ERROR_INVALID_VALUE, "a row is longer than its pitch");
    CUresult result = CUDA_SUCCESS;
    for (size_t i = 0; i < copy->Height && !result; i++)
        result = cuMemcpyPeerAsync(copy->dstDevice + i * copy->dstPitch, copy->dstContext,
                                   copy->srcDevice + i * copy->srcPitch, copy->srcContext,
                                   copy->WidthInBytes, stream);
    return result;
}

typedef struct {
    End target;
    size_t size;
    unsigned char value;
} Fill;

static CUresult do_fill(CUcontext context, const void *details)
{
    (void)context;
    const Fill *fill = details;
    void *target = reach(fill->target, fill->size);
    REQUIRE(target, CUDA_ERROR_ILLEGAL_ADDRESS, "a fill is not within an allocation");
    memset(target, fill->value, fill->size);
    return CUDA_SUCCESS;
}

CUresult cuMemsetD8Async(CUdeviceptr target, unsigned char value, size_t size, CUstream stream)
{
    IN_CONTEXT;
    return stream_enqueue(stream, do_fill, &(Fill){here(target), size, value}, sizeof(Fill));
}

/* Kernels still cannot read the peer's memory, which the plugin has no business with. */
CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned flags)
{
    IN_CONTEXT;
    REQUIRE(peer != current_context() && flags == 0, CUDA_ERROR_INVALID_CONTEXT,
            "a context is not its own peer");
    return CUDA_SUCCESS;
}
