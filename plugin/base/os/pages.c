/* Pages of data and of code. */
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/os.h"

/* ThreadSanitizer does not follow mremap(), and would take moved pages for shared ones. */
#if defined(__SANITIZE_THREAD__)
enum { CAN_GROW = false };
#else
enum { CAN_GROW = true };
#endif

static void *map(size_t size, int flags)
{
    void *pages =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
    return pages == MAP_FAILED ? NULL : pages;
}

int64_t os_page_size(void)
{
    return getpagesize();
}

void *os_pages_map(size_t size)
{
    void *pages = map(size, 0);
    if (pages)
        madvise(pages, size, MADV_HUGEPAGE);
    return pages;
}

void *os_pages_grow(void *pages, size_t size, size_t new_size)
{
    /* This fails if the pages span mappings that the kernel keeps apart. */
    void *grown = CAN_GROW ? mremap(pages, size, new_size, MREMAP_MAYMOVE) : MAP_FAILED;
    return grown == MAP_FAILED ? NULL : grown;
}

void os_pages_unmap(void *pages, size_t size)
{
    munmap(pages, size);
}

void *os_code_map(size_t size)
{
    return map(size, MAP_POPULATE); /* all are about to be written, so this saves their faults */
}

Status os_code_seal(void *pages, size_t size)
{
    if (mprotect(pages, size, PROT_READ | PROT_EXEC) != 0)
        return status_error(errno == ENOMEM ? CODE_RESOURCE_EXHAUSTED : CODE_PERMISSION_DENIED,
                            "cannot make generated code executable: %s", strerror(errno));
    __builtin___clear_cache(pages, (char *)pages + size);
    return STATUS_OK;
}
