/* Carries out the ON_HOST instructions of a running program, for either engine. */
#pragma once

#include "runtime/executable.h"

/* What those instructions know about their run. */
typedef struct {
    const Executable *executable;
    Device *device;
    Channels channels;
    uint32_t replica, partition;
    const atomic_bool *cancelled;
    struct Participant *participant; /* NULL in a program for one device */
    _Atomic int64_t run_id;          /* zero until a custom call needs it */
} HostContext;

/* Finds and instantiates the target of each custom call, and notes all that a run would look up. */
Status host_call_link(Executable *executable);

/* The `call` of a HostOps whose context is a HostContext. */
Status host_call(void *context, const HloInstruction *instruction, void *const *operands,
                 void *const *results);

/* Whether the calling thread is inside such a call. */
bool host_call_is_active(void);
