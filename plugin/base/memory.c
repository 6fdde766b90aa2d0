#include "base/memory.h"

#include <malloc.h>
#include <stdlib.h>

/* A size of zero still gets a block, so that NULL always means failure. */

void *memory_allocate(size_t size)
{
    return malloc(size ? size : 1);
}

void *memory_allocate_zeroed(size_t count, size_t size)
{
    return calloc(count ? count : 1, size ? size : 1);
}

void *memory_allocate_aligned(size_t size)
{
    void *block;
    return posix_memalign(&block, MEMORY_ALIGNMENT, size ? size : 1) == 0 ? block : NULL;
}

void *memory_reallocate(void *block, size_t size)
{
    return realloc(block, size ? size : 1);
}

void memory_free(void *block)
{
    free(block);
}

void memory_trim(void)
{
#ifdef __GLIBC__
    malloc_trim(0);
#endif
}
