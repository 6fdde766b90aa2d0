#include "runtime/calls/random_state.h"

#include <stdatomic.h>

#include "passes/pipeline.h"

/* As in XLA, each process draws the same sequence. Every call gets a key of its own, so the streams
 * never overlap, however long they are. */
static Status next_state(const void *context, const CustomCall *call)
{
    static atomic_uint_fast64_t calls;
    (void)context;
    uint64_t state[2] = {atomic_fetch_add(&calls, 1), 0};
    if (call->result_count != 1 || shape_byte_size(call->results[0].shape) != sizeof state)
        return status_error(CODE_INVALID_ARGUMENT, "'%s' gives one u64[2]", RANDOM_STATE_TARGET);
    memcpy(call->results[0].data, state, sizeof state);
    return STATUS_OK;
}

bool random_state_find_target(const char *name, CustomCallTarget *out_target)
{
    if (strcmp(name, RANDOM_STATE_TARGET) != 0)
        return false;
    *out_target = (CustomCallTarget){next_state};
    return true;
}
