/* The custom calls of an object file, whose targets the linker finds. */
#pragma once

#include "plan/thunk.h"
#include "runtime/calls/custom_call.h"

/* A family of targets. */
typedef struct LinkedTargets {
    /* Like a target's `instantiate`, and also says how large a workspace so many threads need. */
    Status (*plan)(const CustomCall *call, Arena *arena, int thread_count, void **out_state,
                   int64_t *out_workspace_size);
    const char *run; /* the name of a CustomCallRun that is IN_RUNTIME, and gets no context */
    void (*freeze)(Image *image, void *place); /* adopts the state */
} LinkedTargets;

/* For any ON_HOST instruction. It refuses all but custom calls, and of those the ones that need a
 * process of ours. LAPACK's are known here, and `hosts` takes the rest. */
Status linked_call_plan(Arena *arena, const HloInstruction *instruction, const LinkedTargets *hosts,
                        int thread_count, const Operation **out_operation);
