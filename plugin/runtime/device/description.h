/* What a device is, as the system reports it. What cannot be found out is zero or empty. */
#pragma once

#include "runtime/device/device.h"

typedef struct {
    char name[128], vendor[64], architecture[32], driver[96];
    int core_count;
    int64_t clock_hertz, memory_size, cache_size;
} DeviceDescription;

/* The machine's processor. Its architecture is the system's name for it, such as "x86_64". */
DeviceDescription description_of_cpu(void);
