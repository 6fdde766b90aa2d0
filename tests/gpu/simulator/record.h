/* The simulated driver: one library that stands in for libcuda, NVRTC, cuBLASLt and cuFFT.
 *
 * Its NVRTC wraps the source as it is, and its driver compiles that for the host and runs it. It
 * reads these variables:
 *   SIMULATED_CUDA_CACHE   a folder for each module's source and host code (required)
 *   SIMULATED_CUDA_CARDS   how many cards there are (2)
 *   SIMULATED_CUDA_ARCH    their architecture (90)
 *   SIMULATED_CUDA_MEMORY  the size of each, in MiB (4096)
 *
 * Tests see what it was asked to do through the symbol `simulator_record`. */
#pragma once

#include <stdbool.h>

typedef struct {
    int downloads;  /* copies to the host; the Python tests count on its being first */
    int violations; /* calls and accesses that a card would refuse, or get wrong */
    char last_violation[512];

    int compiles, cubins_loaded, ptx_loaded;
    int allocations, launches, graphs_made, graph_launches, event_waits, synchronizations;
    int products, tf32_products, transforms;
    int live_objects; /* allocations, streams, events, modules, graphs, descriptors and plans */

    bool ignores_waits;   /* plants a fault: every cuStreamWaitEvent goes missing */
    bool breaks_captures; /* as another thread does by waiting for the whole context */
    /* If not NULL: hears as each call begins and ends; and says whether an allocation fails. */
    void (*on_call)(bool begins);
    bool (*lacks_memory)(void);
} SimulatorRecord;
