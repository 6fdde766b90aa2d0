/* Clocks and waiting. */
#include <limits.h>
#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "base/os.h"

static int64_t read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * SECOND + now.tv_nsec;
}

static struct timespec to_timespec(int64_t time)
{
    return (struct timespec){.tv_sec = time / SECOND, .tv_nsec = time % SECOND};
}

int64_t os_clock_now(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

int64_t os_clock_date(void)
{
    return read_clock(CLOCK_REALTIME);
}

int64_t os_clock_of_thread(void)
{
    return read_clock(CLOCK_THREAD_CPUTIME_ID);
}

void os_futex_wait(atomic_uint *word, unsigned expected, int64_t duration)
{
    struct timespec limit = to_timespec(duration);
    syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, expected, duration == OS_FOREVER ? NULL : &limit,
            NULL, 0);
}

void os_futex_wake(atomic_uint *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

void os_condition_wait(pthread_cond_t *condition, pthread_mutex_t *mutex, int64_t deadline)
{
    struct timespec limit = to_timespec(deadline);
    if (deadline == OS_FOREVER)
        pthread_cond_wait(condition, mutex);
    else
        pthread_cond_clockwait(condition, mutex, CLOCK_MONOTONIC, &limit);
}

void os_sleep(int64_t duration)
{
    struct timespec limit = to_timespec(duration);
    nanosleep(&limit, NULL);
}

void os_yield(void)
{
    sched_yield();
}
