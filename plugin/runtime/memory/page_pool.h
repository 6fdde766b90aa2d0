/* Large blocks of host memory. A fresh page costs more than most kernels, so pages that are given
 * back stay mapped for a while, and serve later blocks of any size. The process has one pool. */
#pragma once

#include <stdint.h>

#include "base/thread_pool.h"

/* Returns NULL if the system or the memory budget refuses. `threads` may be NULL. */
void *page_pool_take(int64_t size, ThreadPool *threads);
void page_pool_give(void *block, int64_t size);

/* As memory_budget_admit(), for memory from elsewhere. Idle pages make way for it if they must. */
bool page_pool_make_room(int64_t size);

/* Returns to the system as many pages as nobody has wanted since the last call. */
void page_pool_sweep(void);
/* Returns all the idle pages. */
void page_pool_trim(void);

/* Bytes that are mapped, but in no block. */
int64_t page_pool_idle_size(void);
