#include "tool/file.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/atomic_file.h"

/* The caller frees `bytes->at`, even after a failure. */
static bool read_all(FILE *file, Bytes *bytes)
{
    struct stat facts;
    size_t capacity = fstat(fileno(file), &facts) == 0 ? (size_t)facts.st_size + 4096 : 4096;
    for (;; capacity *= 2) {
        char *grown = realloc(bytes->at, capacity);
        if (!grown)
            return false;
        bytes->at = grown;
        bytes->size += fread(grown + bytes->size, 1, capacity - bytes->size, file);
        if (bytes->size < capacity)
            return !ferror(file);
    }
}

xp_error *file_read(Scope *scope, const char *path, Bytes *out_bytes)
{
    FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "rb");
    if (!file)
        return error_from_system(path);
    *out_bytes = (Bytes){0};
    xp_error *error = read_all(file, out_bytes) ? NULL : error_from_system(path);
    scope_own(scope, out_bytes->at);
    if (file != stdin)
        fclose(file);
    return error;
}

xp_error *file_writer(void *file, const void *bytes, size_t size)
{
    /* The stream remembers a failure for whoever closes it. */
    fwrite(bytes, 1, size, file);
    return NULL;
}

/* The stream gets a descriptor of its own, since closing it closes that. */
static xp_error *write_stream(int descriptor, const char *path,
                              xp_error *(*write)(FILE *file, void *context), void *context)
{
    int copy = dup(descriptor);
    FILE *file = copy < 0 ? NULL : fdopen(copy, "wb");
    if (!file) {
        xp_error *error = error_from_system(path);
        if (copy >= 0)
            close(copy);
        return error;
    }
    xp_error *error = write(file, context);
    bool has_failed = ferror(file);
    has_failed |= fclose(file) != 0;
    return has_failed && !error ? error_from_system(path) : error;
}

xp_error *file_write(const char *path, xp_error *(*write)(FILE *file, void *context), void *context)
{
    if (strcmp(path, "-") == 0)
        return write(stdout, context);
    AtomicFile file;
    errno = atomic_file_open(path, &file);
    if (errno)
        return error_from_system(path);
    xp_error *error = write_stream(file.descriptor, path, write, context);
    if (error) {
        atomic_file_discard(&file);
        return error;
    }
    errno = atomic_file_commit(&file);
    return errno ? error_from_system(path) : NULL;
}

xp_error *file_make_folder(Scope *scope, const char *path)
{
    for (size_t end = 0; path[end];) {
        end += 1 + strcspn(path + end + 1, "/");
        const char *folder = scope_format(scope, "%.*s", (int)end, path);
        if (mkdir(folder, ACCESSPERMS) != 0 && errno != EEXIST)
            return error_from_system(folder);
    }
    return NULL;
}
