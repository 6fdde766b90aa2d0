#include "runtime/device/interrupt.h"

#include <stdatomic.h>

#include "base/memory.h"
#include "base/os.h"

static const InterruptSource *_Atomic the_source;
static THREAD_LOCAL bool was_seen;

void interrupt_set_source(const InterruptSource *source)
{
    the_source = source;
}

static bool can_ask(const InterruptSource *source)
{
    return source && !source->is_locked() && os_thread_is_main();
}

bool interrupt_is_possible(void)
{
    return can_ask(the_source);
}

bool interrupt_is_pending(void)
{
    const InterruptSource *source = the_source;
    if (!was_seen && can_ask(source) && source->take()) {
        source->restore();
        was_seen = true;
    }
    return was_seen;
}

bool interrupt_was_seen(void)
{
    return was_seen;
}

bool interrupt_acknowledge(void)
{
    bool result = was_seen;
    was_seen = false;
    return result;
}
