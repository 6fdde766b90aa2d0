/* The limits that control groups, of either version, put on a process: the tightest of those on its
 * own groups and on their ancestors. */
#pragma once

#include <stdint.h>

typedef struct {
    const char *membership; /* a file that names the groups */
    const char *mount;      /* the folder under which they lie */
} CgroupFiles;

#define CGROUP_OWN_FILES ((CgroupFiles){"/proc/self/cgroup", "/sys/fs/cgroup"})

/* Rounded up to whole processors. INT_MAX if there is none. */
int cgroup_cpu_quota(CgroupFiles files);

/* In bytes, with as much of the machine's `swap_size` as the groups may use. */
#define CGROUP_UNLIMITED (INT64_MAX / 4)
int64_t cgroup_memory_limit(CgroupFiles files, int64_t swap_size);
/* What is left of that now. The kernel's caches count as free, since it would drop them. */
int64_t cgroup_memory_room(CgroupFiles files, int64_t swap_size);
