#include "runtime/calls/lapack/library.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "base/integer.h"
#include "base/options.h"
#include "base/os.h"
#include "runtime/calls/lapack/lapack.h"

static const char *const system_libraries[] = {"liblapack.so.3", "libopenblas.so.0"};
/* SciPy's wheels rename the routines, so as not to clash with another LAPACK in the process. */
static const char *const symbol_prefixes[] = {"scipy_", ""};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char preferred[OPTIONS_PATH_SIZE];
/* Never closed: executables point into it, and it may have started threads. */
static OsLibrary *library;

typedef struct {
    int (*get)(void);
    void (*set)(int count);
} ThreadSetting;

/* The library has at most one of these. */
static ThreadSetting for_each_thread, for_the_process;
static int visitor_count, hosts_thread_count;

void lapack_prefer_library(const char *path)
{
    pthread_mutex_lock(&lock);
    snprintf(preferred, sizeof preferred, "%s", path);
    library = NULL;
    pthread_mutex_unlock(&lock);
}

static Status open_library(void)
{
    if (*preferred) {
        library = os_library_open(preferred, OS_LOAD_LAZY);
        return library ? STATUS_OK
                       : status_error(CODE_FAILED_PRECONDITION,
                                      "cannot load LAPACK (%s): set XLA_EXEC_LAPACK to a library "
                                      "that has it, or install the package liblapack3 and unset it",
                                      os_library_error());
    }
    for (int i = 0; i < COUNT_OF(system_libraries) && !library; i++)
        library = os_library_open(system_libraries[i], OS_LOAD_LAZY);
    return library ? STATUS_OK
                   : status_error(CODE_FAILED_PRECONDITION,
                                  "this program needs LAPACK, and %s was not found: install the "
                                  "package libopenblas0 or liblapack3, or set XLA_EXEC_LAPACK",
                                  system_libraries[0]);
}

static void *find_symbol(const char *name, const char *suffix)
{
    void *address = NULL;
    for (int i = 0; i < COUNT_OF(symbol_prefixes) && !address; i++) {
        char symbol[48];
        snprintf(symbol, sizeof symbol, "%s%s%s", symbol_prefixes[i], name, suffix);
        address = os_library_find(library, symbol);
    }
    return address;
}

static ThreadSetting find_setting(const char *getter, const char *setter)
{
    void *get = find_symbol(getter, ""), *set = find_symbol(setter, "");
    ThreadSetting setting = {0};
    if (get && set) {
        memcpy((void *)&setting.get, (const void *)&get, sizeof get);
        memcpy((void *)&setting.set, (const void *)&set, sizeof set);
    }
    return setting;
}

static Status find_function(const char *name, const FortranFunction **out_function)
{
    if (!library)
        TRY(open_library());
    if (visitor_count == 0) {
        for_each_thread = find_setting("omp_get_max_threads", "omp_set_num_threads");
        for_the_process = for_each_thread.set ? (ThreadSetting){0}
                                              : find_setting("openblas_get_num_threads",
                                                             "openblas_set_num_threads");
    }
    *out_function = find_symbol(name, "_");
    if (*out_function)
        return STATUS_OK;
    return status_error(CODE_FAILED_PRECONDITION,
                        "%s lacks the LAPACK routine %s: install the package libopenblas0 or "
                        "liblapack3, or set XLA_EXEC_LAPACK",
                        *preferred ? preferred : "the system's library", name);
}

Status lapack_load_function(const char *name, const FortranFunction **out_function)
{
    pthread_mutex_lock(&lock);
    Status status = find_function(name, out_function);
    pthread_mutex_unlock(&lock);
    return status;
}

static int limit_threads(ThreadSetting setting)
{
    int count = setting.get ? setting.get() : 1;
    if (count != 1)
        setting.set(1);
    return count;
}

/* If the host has chosen another number meanwhile, that stands. */
static void restore_threads(ThreadSetting setting, int count)
{
    if (count != 1 && setting.get() == 1)
        setting.set(count);
}

static int enter(void)
{
    pthread_mutex_lock(&lock);
    if (visitor_count++ == 0)
        hosts_thread_count = limit_threads(for_the_process);
    int own_count = limit_threads(for_each_thread);
    pthread_mutex_unlock(&lock);
    return own_count;
}

static void leave(int own_count)
{
    pthread_mutex_lock(&lock);
    restore_threads(for_each_thread, own_count);
    if (--visitor_count == 0)
        restore_threads(for_the_process, hosts_thread_count);
    pthread_mutex_unlock(&lock);
}

typedef struct {
    RangeTask *task;
    void *context;
} SharedCalls;

static void run_inside(void *context, int64_t begin, int64_t end, int worker)
{
    const SharedCalls *calls = context;
    int thread_count = enter();
    calls->task(calls->context, begin, end, worker);
    leave(thread_count);
}

void lapack_share(ThreadPool *pool, int64_t count, int64_t grain, RangeTask *task, void *context)
{
    thread_pool_run(pool, count, grain, run_inside, &(SharedCalls){task, context});
}

/* Fortran takes every argument by address, and after them the length of each string. The calling
 * conventions that we run on ignore surplus arguments, so one prototype serves every routine. */
void fortran_call(const FortranFunction *function, const void *const *arguments)
{
    typedef uintptr_t W;
    typedef void Prototype(W, W, W, W, W, W, W, W, W, W, W, W, W, W, W, W, W, W, W, W);
    W w[FORTRAN_MOST_ARGUMENTS];
    int count = 0;
    for (int i = 0; i < FORTRAN_MOST_ARGUMENTS; i++)
        if (arguments[i])
            w[count++] = (W)arguments[i];
    while (count < FORTRAN_MOST_ARGUMENTS)
        w[count++] = 1;
    ((Prototype *)function)(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9], w[10],
                            w[11], w[12], w[13], w[14], w[15], w[16], w[17], w[18], w[19]);
}
