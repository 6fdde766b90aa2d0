/* The machine's processors and memory. */
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/integer.h"
#include "base/os.h"
#include "base/os/cgroup.h"

int os_cpu_count(void)
{
    cpu_set_t sets[8]; /* the kernel refuses a mask shorter than its own */
    int count = sched_getaffinity(0, sizeof sets, sets) == 0 ? CPU_COUNT_S(sizeof sets, sets) : 1;
    return (int)clamp_int(count, 1, cgroup_cpu_quota(CGROUP_OWN_FILES));
}

OsMemorySize os_memory_size(void)
{
    struct sysinfo machine;
    if (sysinfo(&machine) != 0)
        return (OsMemorySize){0};
    return (OsMemorySize){.physical = (int64_t)machine.totalram * machine.mem_unit,
                          .swap = (int64_t)machine.totalswap * machine.mem_unit};
}

/* The value of a line "key : value", if it has that key. */
static const char *value_of(const char *line, const char *key)
{
    size_t length = strlen(key);
    if (strncmp(line, key, length) != 0)
        return NULL;
    line += length + strspn(line + length, " \t");
    return *line == ':' ? line + 1 + strspn(line + 1, " ") : NULL;
}

static void read_first_processor(OsMachine *machine)
{
    FILE *file = fopen("/proc/cpuinfo", "re");
    if (!file)
        return;
    for (char line[4096]; fgets(line, sizeof line, file) && *line != '\n';) {
        line[strcspn(line, "\n")] = '\0';
        const char *name = value_of(line, "model name"), *vendor = value_of(line, "vendor_id");
        const char *megahertz = value_of(line, "cpu MHz");
        if (name)
            snprintf(machine->processor, sizeof machine->processor, "%s", name);
        if (vendor)
            snprintf(machine->vendor, sizeof machine->vendor, "%s", vendor);
        if (megahertz)
            machine->clock_hertz = strtoll(megahertz, NULL, 10) * 1000000;
    }
    fclose(file);
}

OsMachine os_describe_machine(void)
{
    int64_t cache_size = max_int(sysconf(_SC_LEVEL3_CACHE_SIZE), sysconf(_SC_LEVEL2_CACHE_SIZE));
    OsMachine machine = {.cache_size = max_int(cache_size, 0)};
    read_first_processor(&machine);
    struct utsname system;
    if (uname(&system) == 0) {
        snprintf(machine.architecture, sizeof machine.architecture, "%.31s", system.machine);
        snprintf(machine.system, sizeof machine.system, "%.24s %s", system.sysname, system.release);
    }
    return machine;
}
