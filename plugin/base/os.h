/* What the operating system provides. The rest of the plugin asks through this header, so a port to
 * another system replaces base/os/ and little else. Files and mutexes are plain POSIX. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>

#include "base/status.h"

/* Clocks. Every time and duration is in nanoseconds. */

enum { MICROSECOND = 1000, MILLISECOND = 1000 * MICROSECOND, SECOND = 1000 * MILLISECOND };

/* Since some moment in the past. It never goes back. */
int64_t os_clock_now(void);
/* Since 1970, by the calendar. It jumps when the date is set. */
int64_t os_clock_date(void);
/* For how long this thread has had a processor. Reading it takes a system call. */
int64_t os_clock_of_thread(void);

/* Waiting. Any wait may end early for no reason, so its caller checks again. */

#define OS_FOREVER INT64_MAX

/* Sleeps for at most `duration`, or OS_FOREVER, if `*word` is `expected`. */
void os_futex_wait(atomic_uint *word, unsigned expected, int64_t duration);
/* Wakes all that sleep on `word`. */
void os_futex_wake(atomic_uint *word);
/* As pthread_cond_wait(), but only until os_clock_now() reaches `deadline`, or OS_FOREVER. */
void os_condition_wait(pthread_cond_t *condition, pthread_mutex_t *mutex, int64_t deadline);
void os_sleep(int64_t duration);
/* Lets any other thread that is ready have this processor. */
void os_yield(void);

/* Threads */

/* As pthread_create(). The host's signals go to the host's threads, so only faults and profiling
 * reach this one. */
int os_thread_start(pthread_t *out_thread, void *(*body)(void *context), void *context);
/* Names it for debuggers, in at most 15 characters. */
void os_thread_set_name(pthread_t thread, const char *name);
/* The numbers that debuggers and profilers show. */
int os_thread_id(void);
int os_process_id(void);
bool os_thread_is_main(void);

/* Pages of data */

int64_t os_page_size(void);
/* Zeroed pages, huge where possible, that take memory only once they are written. Or NULL. */
void *os_pages_map(size_t size);
/* Returns where the pages now lie, or NULL if they stay as they were. Their contents are kept. */
void *os_pages_grow(void *pages, size_t size, size_t new_size);
/* Gives back pages of data or of code: any whole pages, however they were mapped. */
void os_pages_unmap(void *pages, size_t size);

/* Maps a whole file for reading. An empty one has no pages. */
Status os_file_map(const char *path, const void **out_bytes, size_t *out_size);
/* Frees the memory that such pages take, until they are next read. */
void os_file_page_out(const void *bytes, size_t size);

/* Pages of code, which are never writable and executable together. */

/* Pages to write code and its constants into, or NULL. */
void *os_code_map(size_t size);
/* Makes them executable and read-only, at the same address. Fails with CODE_PERMISSION_DENIED where
 * the system's policy forbids generated code, even from a file. The caller still unmaps them. */
Status os_code_seal(void *pages, size_t size);

/* The machine. What is unknown is zero or empty. */

/* How many processors this process may keep busy: the smaller of its affinity mask's size and its
 * cgroup's quota, and at least one. */
int os_cpu_count(void);

/* In bytes, of the whole machine. For a container's share, see os/cgroup.h. */
typedef struct {
    int64_t physical, swap;
} OsMemorySize;

OsMemorySize os_memory_size(void);

typedef struct {
    char processor[128], vendor[32];
    int64_t clock_hertz;
    int64_t cache_size; /* of the last level */
    char architecture[32];
    char system[96]; /* its name and release */
} OsMachine;

/* This reads files, so it is not for a hot path. */
OsMachine os_describe_machine(void);

/* Loading. A library is never closed. */

typedef struct OsLibrary OsLibrary;

typedef enum {
    OS_LOAD_CHECKED,  /* fails unless all that the library needs is there */
    OS_LOAD_LAZY,     /* finds what the library needs on first use */
    OS_LOAD_GLOBAL,   /* lazy, and libraries loaded later see its symbols */
    OS_LOAD_RESIDENT, /* only if the process has loaded it already */
} OsLoadMode;

/* `name` is a path, or a file for the system to search for. These two return NULL on failure, and
 * os_library_error() then says why, until this thread's next call. */
OsLibrary *os_library_open(const char *name, OsLoadMode mode);
void *os_library_find(OsLibrary *library, const char *symbol);
const char *os_library_error(void);
/* The file of the loaded library that holds `address`, or NULL. */
const char *os_library_path(const void *address);
