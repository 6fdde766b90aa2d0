/* Threads for the models that `xla-host compile --object` makes. A model's own header declares its
 * functions. Build with `pkg-config --static xla-exec-runtime`.
 *
 * SPDX-License-Identifier: Apache-2.0 */
#ifndef XLA_EXEC_RUNTIME_H
#define XLA_EXEC_RUNTIME_H

#ifdef __cplusplus
extern "C" {
#endif

/* What a model returns, beside zero and the code of a kernel's error. The numbers are those of
 * xla_plugin.h. */
enum {
    XLA_EXEC_BAD_POINTER = 3,     /* null, or misaligned for a result or the workspace */
    XLA_EXEC_WRONG_PROCESSOR = 14 /* this processor lacks the model's instruction set */
};

typedef struct xla_exec_threads {
    int count; /* how many tasks are worth running at once */
    /* Calls `task(data, index)` for each index below `count`, and returns when all have returned.
     * No task waits for another, so any threads may run them, in any order. */
    void (*parallel_for)(void *context, int count, void (*task)(void *data, int index), void *data);
    void *context;
} xla_exec_threads;

/* The library's own pool, or NULL for want of memory. `count` includes the calling thread, and zero
 * asks for all that the process may use. Calls of any models may share it, from any threads. */
xla_exec_threads *xla_exec_pool_create(int count);
void xla_exec_pool_destroy(xla_exec_threads *pool);

#ifdef __cplusplus
}
#endif

#endif
