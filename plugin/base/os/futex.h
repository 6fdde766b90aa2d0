/* Sleeping on a word of memory. */
#pragma once

#include <limits.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { FUTEX_FOREVER = -1 };

/* Sleeps for at most `nanoseconds` if `*word` is `expected`. It may return early for no reason. */
static inline void futex_wait(atomic_uint *word, unsigned expected, int64_t nanoseconds)
{
    struct timespec limit = {nanoseconds / 1000000000, nanoseconds % 1000000000};
    syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, expected,
            nanoseconds == FUTEX_FOREVER ? NULL : &limit, NULL, 0);
}

static inline void futex_wake(atomic_uint *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}
