/* The GPU as a backend. In a build without CUDA, each use of it fails and says so. */
#pragma once

#include "runtime/backend.h"

extern const Backend gpu_backend;

/* Its members. */

extern const Accelerator gpu_accelerator;

DeviceDescription gpu_describe(const Device *device);

/* It needs no card. The image holds the PTX and the cubin, and saves running NVRTC when the same
 * source is compiled again. The memory listing has the streams' schedule too. */
Status gpu_compile(HloModule *module, const BackendRequest *request, BackendOutput *output);
