/* The plugin's only door to the heap. Every call may return NULL, and callers must cope. */
#pragma once

#include <stddef.h>

/* What arrays are aligned to when we allocate them: a cache line, and the widest vector. */
enum { MEMORY_ALIGNMENT = 64 };

/* An ordinary thread-local variable of a loaded library comes from the heap on first use, and the C
 * library aborts if that fails. These come from a small reserve that all libraries share, so each
 * must be a word at most. */
#define THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))

void *memory_allocate(size_t size);
void *memory_allocate_zeroed(size_t count, size_t size);
void *memory_allocate_aligned(size_t size);
void *memory_reallocate(void *block, size_t size);
void memory_free(void *block);
/* Asks the heap to return its free pages to the system, which it seldom does unasked. */
void memory_trim(void);
