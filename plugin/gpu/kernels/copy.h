/* Copies between arrays that have any strides. */
#pragma once

#include "gpu/routine.h"

/* Strides are in elements. */
typedef struct {
    int64_t size, target_stride, source_stride;
} CopyAxis;

/* Neighbouring threads go along the last axis. There are at most MAX_RANK. */
Status copy_strided(GpuRoutine *routine, ElementType type, KernelArgument target,
                    KernelArgument source, int axis_count, const CopyAxis *axes);
