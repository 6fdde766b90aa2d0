#include "runtime/device/description.h"

#include <stdio.h>

#include "base/os.h"

DeviceDescription description_of_cpu(void)
{
    OsMachine machine = os_describe_machine();
    DeviceDescription description = {
        .core_count = os_cpu_count(),
        .clock_hertz = machine.clock_hertz,
        .cache_size = machine.cache_size,
        .memory_size = os_memory_size().physical,
    };
    snprintf(description.name, sizeof description.name, "%s",
             *machine.processor ? machine.processor : "CPU");
    snprintf(description.vendor, sizeof description.vendor, "%s", machine.vendor);
    snprintf(description.architecture, sizeof description.architecture, "%s", machine.architecture);
    snprintf(description.driver, sizeof description.driver, "%s", machine.system);
    return description;
}
