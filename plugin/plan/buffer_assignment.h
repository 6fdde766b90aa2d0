/* Buffer assignment. Values that follow one another in place share a buffer. A buffer is a
 * parameter, a constant, a result if its last value is one, and otherwise a stretch of the
 * temporary block. */
#pragma once

#include "plan/dataflow.h"
#include "plan/heap_simulator.h"

typedef struct AssignedBuffer {
    BufferInterval interval;
    int allocation; /* or NOWHERE, while it is a temporary */
    bool is_writable;
} AssignedBuffer;

/* Gives every value a buffer with an address, and returns the steps: the dataflow's operations, and
 * the copies that they need. It sets the sequence's temporary size, and may clear its aliases as
 * sequence_plan() describes. */
StepDrafts buffer_assign(const Dataflow *dataflow, ThunkSequence *sequence, bool may_decline);
