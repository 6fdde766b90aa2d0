/* Stands in for /proc/self/cgroup and /sys/fs/cgroup, in a new working folder. */
#pragma once

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/check.h"

static char file_tree_root[] = "/tmp/file-tree-XXXXXX";

static inline void file_tree_open(void)
{
    cr_assert(mkdtemp(file_tree_root) && chdir(file_tree_root) == 0);
}

/* Makes the folders on the way too. */
static inline void file_tree_write(const char *path, const char *contents)
{
    char folder[256];
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        snprintf(folder, sizeof folder, "%.*s", (int)(slash - path), path);
        mkdir(folder, 0700);
    }
    FILE *file = fopen(path, "w");
    cr_assert(file && fputs(contents, file) >= 0 && fclose(file) == 0);
}

static inline int file_tree_remove(const char *path, const struct stat *status, int kind,
                                   struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static inline void file_tree_close(void)
{
    nftw(file_tree_root, file_tree_remove, 8, FTW_DEPTH | FTW_PHYS);
}
