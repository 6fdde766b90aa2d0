#include "common/atomic_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* A name may be taken by another thread's draft, or by one that a crash left behind. */
static int create_draft(AtomicFile *file)
{
    for (unsigned attempt = 0;; attempt++) {
        if (snprintf(file->draft, PATH_MAX, "%s.%d-%u.part", file->target, (int)getpid(),
                     attempt) >= PATH_MAX)
            return ENAMETOOLONG;
        file->descriptor = open(file->draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (file->descriptor >= 0)
            return 0;
        if (errno != EEXIST)
            return errno;
    }
}

int atomic_file_open(const char *path, AtomicFile *out_file)
{
    struct stat earlier;
    bool exists = stat(path, &earlier) == 0;
    if (exists && !S_ISREG(earlier.st_mode)) {
        *out_file->draft = '\0';
        out_file->descriptor = open(path, O_WRONLY | O_CLOEXEC);
        return out_file->descriptor < 0 ? errno : 0;
    }

    if (exists && !realpath(path, out_file->target))
        return errno;
    if (!exists && snprintf(out_file->target, PATH_MAX, "%s", path) >= PATH_MAX)
        return ENAMETOOLONG;
    int error = create_draft(out_file);
    if (!error && exists)
        fchmod(out_file->descriptor, earlier.st_mode & ACCESSPERMS);
    return error;
}

int atomic_file_commit(AtomicFile *file)
{
    /* EINVAL means that this kind of file cannot be flushed. */
    int error = fsync(file->descriptor) != 0 && errno != EINVAL ? errno : 0;
    if (close(file->descriptor) != 0 && !error)
        error = errno;
    if (!*file->draft)
        return error;
    if (!error && rename(file->draft, file->target) != 0)
        error = errno;
    if (error)
        unlink(file->draft);
    return error;
}

void atomic_file_discard(AtomicFile *file)
{
    close(file->descriptor);
    if (*file->draft)
        unlink(file->draft);
}

static int write_all(int descriptor, const char *bytes, size_t size)
{
    while (size > 0) {
        ssize_t written = write(descriptor, bytes, size);
        if (written < 0 && errno != EINTR)
            return errno;
        if (written > 0) {
            bytes += written;
            size -= (size_t)written;
        }
    }
    return 0;
}

int atomic_file_write(const char *path, const void *bytes, size_t size)
{
    AtomicFile file = {.descriptor = -1};
    int error = atomic_file_open(path, &file);
    if (error)
        return error;
    error = write_all(file.descriptor, bytes, size);
    if (!error)
        return atomic_file_commit(&file);
    atomic_file_discard(&file);
    return error;
}
