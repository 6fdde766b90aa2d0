/* Each custom call as a row of a table: the arrays and options that it takes, and how they are
 * passed to LAPACK. Matrices are column-major, and any dimensions before them are a batch. */
#pragma once

#include "base/linkage.h"
#include "base/thread_pool.h"
#include "hlo/types.h"
#include "runtime/calls/lapack/library.h"

enum { LAPACK_MOST_ARRAYS = 6, LAPACK_MOST_OPTIONS = 4, LAPACK_MOST_HELPERS = 3 };

/* One problem of a batch. Every int is LAPACK's 32-bit integer. */
typedef struct {
    const FortranFunction *function, *helpers[LAPACK_MOST_HELPERS];
    ThreadPool *pool; /* for this problem, or NULL */
    ElementType type;
    int j, k, l, m, n, p, q; /* as the routine's signature binds them */
    int options[LAPACK_MOST_OPTIONS];
    char letters[LAPACK_MOST_OPTIONS]; /* the same options, as characters */
    void *operands[LAPACK_MOST_ARRAYS], *results[LAPACK_MOST_ARRAYS];

    /* Workspaces, with their sizes in elements. A `work_size` of -1 asks LAPACK for that size. */
    void *work, *real_work, *integer_work, *spare;
    int work_size;
    int64_t real_size, integer_size, spare_size;
} LapackArguments;

typedef struct {
    const char *name;
    const char *letters; /* those that it may be; NULL for a number or a flag */
} LapackOption;

/* Another way to do a large problem, in parts that threads share. */
typedef struct {
    bool (*prepare)(LapackArguments *args); /* says whether it applies, and sizes the workspaces */
    /* Returns false, having done nothing, to leave this problem to the routine itself. */
    bool (*run)(LapackArguments *args);
    /* The other routines that it calls. */
    const char *helpers[LAPACK_MOST_HELPERS];
} LapackBlocking;

typedef struct {
    const char *name, *complex_name; /* the second only if it differs */
    /* The arrays, separated by spaces. Each is a letter for its type and one for each dimension.
     * Types: T is the routine's own, R and C are its real and complex kin, and I is s32.
     * Sizes: j, m, n, p and q are free; k is min(m, n) and l is n - 1.
     * A result that ends in a digit begins as a copy of that operand. One that ends in ? exists
     * only for real types. */
    const char *operands, *results;
    void (*run)(LapackArguments *args);
    /* Optional. Sizes the other workspaces, or says what is wrong with the sizes and options:
     * LAPACK may end the process over an argument that it dislikes. */
    const char *(*prepare)(LapackArguments *args);
    bool has_work; /* it answers a query for `work_size` */
    LapackOption options[LAPACK_MOST_OPTIONS];
    const LapackBlocking *blocking; /* optional */
} LapackRoutine;

/* Ends with a row that has no name. */
extern const LapackRoutine lapack_routines[] __asm__(RUNTIME_PREFIX "lapack_routines");
/* Not in LAPACK, and so not called through `function`. */
extern const LapackRoutine IN_RUNTIME(perturbed_tridiagonal_solve);
