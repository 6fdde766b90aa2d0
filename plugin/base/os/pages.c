/* Pages of data and of code. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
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

Status os_file_map(const char *path, const void **out_bytes, size_t *out_size)
{
    struct stat facts;
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    bool is_open = file >= 0 && fstat(file, &facts) == 0;
    const char *cause = !is_open                 ? strerror(errno)
                        : S_ISREG(facts.st_mode) ? NULL
                                                 : "it is not a regular file";
    StatusCode code = !is_open && errno == ENOENT ? CODE_NOT_FOUND : CODE_INVALID_ARGUMENT;
    *out_size = is_open && !cause ? (size_t)facts.st_size : 0;
    *out_bytes = *out_size ? mmap(NULL, *out_size, PROT_READ, MAP_PRIVATE, file, 0) : "";
    if (*out_bytes == MAP_FAILED)
        cause = strerror(errno), code = errno == ENOMEM ? CODE_RESOURCE_EXHAUSTED : code;
    if (file >= 0)
        close(file);
    return cause ? status_error(code, "cannot read %s: %s", path, cause) : STATUS_OK;
}

void os_file_page_out(const void *bytes, size_t size)
{
    madvise((void *)bytes, size, MADV_DONTNEED);
}

void *os_code_map(size_t size)
{
    return map(size, MAP_POPULATE); /* all are about to be written, so this saves their faults */
}

/* Closes `file`, which has no name and which nothing else can write. */
static bool replace_with_file(void *pages, size_t size, int file)
{
    if (file < 0)
        return false;
    /* Mapping it elsewhere first leaves the pages as they are if that is forbidden. */
    void *copy = write(file, pages, size) == (ssize_t)size
                     ? mmap(NULL, size, PROT_READ | PROT_EXEC, MAP_PRIVATE, file, 0)
                     : MAP_FAILED;
    close(file);
    if (copy == MAP_FAILED)
        return false;
    if (mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, pages) == pages)
        return true;
    munmap(copy, size);
    return false;
}

/* A policy that forbids making written pages executable may still allow mapping a file as code. */
static bool seal_as_file(void *pages, size_t size)
{
    const char *folder = secure_getenv("TMPDIR");
    return replace_with_file(pages, size, memfd_create("xla-exec", MFD_CLOEXEC)) ||
           replace_with_file(
               pages, size,
               open(folder ? folder : "/tmp", O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0700));
}

Status os_code_seal(void *pages, size_t size)
{
    int error = mprotect(pages, size, PROT_READ | PROT_EXEC) == 0 ? 0 : errno;
    if (error == ENOMEM || (error && !seal_as_file(pages, size)))
        return status_error(error == ENOMEM ? CODE_RESOURCE_EXHAUSTED : CODE_PERMISSION_DENIED,
                            "cannot make generated code executable: %s", strerror(error));
    __builtin___clear_cache(pages, (char *)pages + size);
    return STATUS_OK;
}
