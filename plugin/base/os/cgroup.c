#include "base/os/cgroup.h"

#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/integer.h"

enum { TEXT_SIZE = 4096 };

typedef struct {
    char folder[PATH_MAX];
    bool is_unified; /* version 2 */
    int64_t swap_size;
} ControlGroup;

/* A file that cannot be read is empty. This takes nothing from the heap, which may be full. */
static void read_text(const char *path, char out_text[TEXT_SIZE])
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = file < 0 ? 0 : read(file, out_text, TEXT_SIZE - 1);
    out_text[max_int(size, 0)] = '\0';
    if (file >= 0)
        close(file);
}

static void read_file(const ControlGroup *group, const char *name, char out_text[TEXT_SIZE])
{
    char path[PATH_MAX];
    bool fits = snprintf(path, sizeof path, "%s/%s", group->folder, name) < (int)sizeof path;
    read_text(fits ? path : "", out_text);
}

/* `otherwise` stands for a number that is missing, negative or spelled "max". */
static int64_t parse_number(const char *text, int64_t otherwise)
{
    char *end = NULL;
    int64_t number = text ? strtoll(text, &end, 10) : 0;
    return end == text || number < 0 ? otherwise : min_int(number, CGROUP_UNLIMITED);
}

static int64_t read_number(const ControlGroup *group, const char *name, int64_t otherwise)
{
    char text[TEXT_SIZE];
    read_file(group, name, text);
    return parse_number(text, otherwise);
}

static int64_t cpu_quota(const ControlGroup *group)
{
    char text[TEXT_SIZE];
    read_file(group, group->is_unified ? "cpu.max" : "cpu.cfs_quota_us", text);
    int64_t quota = parse_number(text, 0);
    int64_t period = group->is_unified ? parse_number(strchr(text, ' '), 0)
                                       : read_number(group, "cpu.cfs_period_us", 0);
    return quota > 0 && period > 0 ? divide_up(quota, period) : CGROUP_UNLIMITED;
}

static int64_t memory_limit(const ControlGroup *group)
{
    if (group->is_unified)
        return read_number(group, "memory.max", CGROUP_UNLIMITED) +
               min_int(read_number(group, "memory.swap.max", CGROUP_UNLIMITED), group->swap_size);
    return min_int(read_number(group, "memory.limit_in_bytes", CGROUP_UNLIMITED) + group->swap_size,
                   read_number(group, "memory.memsw.limit_in_bytes", CGROUP_UNLIMITED));
}

static int64_t find_statistic(const char *text, const char *key)
{
    const char *at = strstr(text, key);
    return parse_number(at ? at + strlen(key) : NULL, 0);
}

static int64_t memory_room(const ControlGroup *group)
{
    int64_t limit = memory_limit(group);
    if (limit >= CGROUP_UNLIMITED)
        return limit;
    char text[TEXT_SIZE] = "";
    read_file(group, "memory.stat", text);
    if (group->is_unified)
        return limit - read_number(group, "memory.current", 0) -
               read_number(group, "memory.swap.current", 0) +
               find_statistic(text, "\ninactive_file ") + find_statistic(text, "\nactive_file ") +
               find_statistic(text, "\nslab_reclaimable ");
    return limit - read_number(group, "memory.usage_in_bytes", 0) -
           find_statistic(text, "\ntotal_swap ") +
           read_number(group, "memory.kmem.usage_in_bytes", 0) +
           find_statistic(text, "\ntotal_inactive_file ") +
           find_statistic(text, "\ntotal_active_file ");
}

typedef int64_t Measure(const ControlGroup *group);

/* A container may see only the end of its group's path, so a missing folder stops nothing. */
static int64_t least_in_lineage(ControlGroup *group, size_t path_length, Measure *measure)
{
    char *below_mount = group->folder + strlen(group->folder) - path_length;
    int64_t least = measure(group);
    for (char *slash; (slash = strrchr(below_mount, '/'));) {
        *slash = '\0';
        least = min_int(least, measure(group));
    }
    return least;
}

static bool lists(char *controllers, const char *controller)
{
    for (const char *name; (name = strsep(&controllers, ","));)
        if (strcmp(name, controller) == 0)
            return true;
    return false;
}

static int64_t least(CgroupFiles files, const char *controller, int64_t swap_size, Measure *measure)
{
    char text[TEXT_SIZE], *lines = text;
    read_text(files.membership, text);
    int64_t result = CGROUP_UNLIMITED;
    /* Each line is "id:controllers:path", with no controllers for the unified hierarchy. */
    for (char *path; (path = strsep(&lines, "\n"));) {
        strsep(&path, ":");
        char *controllers = strsep(&path, ":");
        if (!path)
            continue;
        ControlGroup group = {.is_unified = controllers[0] == '\0', .swap_size = swap_size};
        if ((group.is_unified || lists(controllers, controller)) &&
            snprintf(group.folder, sizeof group.folder, "%s/%s%s", files.mount,
                     group.is_unified ? "" : controller, path) < (int)sizeof group.folder)
            result = min_int(result, least_in_lineage(&group, strlen(path), measure));
    }
    return result;
}

int cgroup_cpu_quota(CgroupFiles files)
{
    return (int)min_int(least(files, "cpu", 0, cpu_quota), INT_MAX);
}

int64_t cgroup_memory_limit(CgroupFiles files, int64_t swap_size)
{
    return least(files, "memory", swap_size, memory_limit);
}

int64_t cgroup_memory_room(CgroupFiles files, int64_t swap_size)
{
    return least(files, "memory", swap_size, memory_room);
}
