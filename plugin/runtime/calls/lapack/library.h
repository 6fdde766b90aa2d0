/* Finds and calls Fortran routines. */
#pragma once

#include "base/thread_pool.h"

enum { FORTRAN_MOST_ARGUMENTS = 20 };

typedef struct FortranFunction FortranFunction;

/* `name` is like "sgetrf". */
Status lapack_load_function(const char *name, const FortranFunction **out_function);

/* thread_pool_run(), for a task that calls the library. Meanwhile the library starts no threads of
 * its own: they would fight ours, and its results would depend on their number. OpenBLAS without
 * OpenMP has only a setting for the whole process, which is put back when the last task ends. */
void lapack_share(ThreadPool *pool, int64_t count, int64_t grain, RangeTask *task, void *context);

/* Passes the arguments that are not NULL, so that one list can serve a routine's real and complex
 * forms. Every character argument has length one. */
void fortran_call(const FortranFunction *function, const void *const *arguments);
#define FORTRAN(function, ...) \
    fortran_call((function), (const void *[FORTRAN_MOST_ARGUMENTS]){__VA_ARGS__})
