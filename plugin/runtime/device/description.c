#include "runtime/device/description.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/integer.h"
#include "base/os/cpu_count.h"

/* The value of a line "key : value", if it has that key. */
static const char *value_of(const char *line, const char *key)
{
    size_t length = strlen(key);
    if (strncmp(line, key, length) != 0)
        return NULL;
    line += length + strspn(line + length, " \t");
    return *line == ':' ? line + 1 + strspn(line + 1, " ") : NULL;
}

static void read_first_processor(DeviceDescription *description)
{
    FILE *file = fopen("/proc/cpuinfo", "re");
    if (!file)
        return;
    for (char line[4096]; fgets(line, sizeof line, file) && *line != '\n';) {
        line[strcspn(line, "\n")] = '\0';
        const char *name = value_of(line, "model name"), *vendor = value_of(line, "vendor_id");
        const char *megahertz = value_of(line, "cpu MHz");
        if (name)
            snprintf(description->name, sizeof description->name, "%s", name);
        if (vendor)
            snprintf(description->vendor, sizeof description->vendor, "%s", vendor);
        if (megahertz)
            description->clock_hertz = strtoll(megahertz, NULL, 10) * 1000000;
    }
    fclose(file);
}

DeviceDescription description_of_cpu(void)
{
    DeviceDescription description = {
        .name = "CPU",
        .core_count = cpu_count_available(),
        .cache_size = max_int(sysconf(_SC_LEVEL3_CACHE_SIZE), sysconf(_SC_LEVEL2_CACHE_SIZE)),
    };
    description.cache_size = max_int(description.cache_size, 0);
    read_first_processor(&description);
    struct sysinfo machine;
    if (sysinfo(&machine) == 0)
        description.memory_size = (int64_t)machine.totalram * machine.mem_unit;
    struct utsname system;
    if (uname(&system) == 0) {
        snprintf(description.architecture, sizeof description.architecture, "%.31s",
                 system.machine);
        snprintf(description.driver, sizeof description.driver, "%.24s %s", system.sysname,
                 system.release);
    }
    return description;
}
