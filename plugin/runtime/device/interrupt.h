/* Ctrl-C, for a host that handles the signal but acts on it only once the plugin has returned, as
 * Python does. The plugin installs no handler: while the main thread waits, it asks the host. */
#pragma once

#include <stdbool.h>

#include "base/os.h"

typedef struct {
    /* Not zero if the calling thread holds a lock that the host's other threads need. */
    int (*is_locked)(void);
    /* Not zero if an interrupt was pending. Asking clears it, and `restore` sets it again. */
    int (*take)(void);
    void (*restore)(void);
} InterruptSource;

/* It must last until it is replaced. NULL is allowed. */
void interrupt_set_source(const InterruptSource *source);

/* Whether the calling thread is one that hears of interrupts, and holds up no other by waiting. */
bool interrupt_is_possible(void);
/* A waiter asks this often. Once true, it stays true on this thread until it is acknowledged. */
enum { INTERRUPT_INTERVAL = 50 * MILLISECOND };
bool interrupt_is_pending(void);
/* Whether a wait of this thread has met one, which is forgotten by the second. Neither asks. */
bool interrupt_was_seen(void);
bool interrupt_acknowledge(void);
