/* Replaces a file in one step. The new contents go to a draft beside it, which is flushed to the
 * disk and then renamed, so after a failure or a crash the earlier file is as it was. The file
 * keeps its permissions, and a link stays a link. A pipe or a device is simply written to.
 *
 * Each function that can fail returns zero or an errno. */
#pragma once

#include <limits.h>
#include <stddef.h>

typedef struct {
    int descriptor; /* to write the contents to */
    char target[PATH_MAX];
    char draft[PATH_MAX]; /* empty for a pipe or a device */
} AtomicFile;

/* On success, the caller calls one of the next two. Either closes the descriptor. */
int atomic_file_open(const char *path, AtomicFile *out_file);
int atomic_file_commit(AtomicFile *file);
void atomic_file_discard(AtomicFile *file);

/* All of that, for contents that are at hand. */
int atomic_file_write(const char *path, const void *bytes, size_t size);
