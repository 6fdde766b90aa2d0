#include "runtime/calls/lapack/library.h"

#include <pthread.h>
#include <stdio.h>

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

static Status find_function(const char *name, const FortranFunction **out_function)
{
    if (!library)
        TRY(open_library());
    for (int i = 0; i < COUNT_OF(symbol_prefixes); i++) {
        char symbol[32];
        snprintf(symbol, sizeof symbol, "%s%s_", symbol_prefixes[i], name);
        *out_function = os_library_find(library, symbol);
        if (*out_function)
            return STATUS_OK;
    }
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
