/* What Criterion needs to run under AddressSanitizer. Its runner forks while it has other threads,
 * and the child allocates before it execs. Before clang 18 the sanitizer does not hold its heap
 * across a fork, so that child can inherit a lock that nobody will release. */
#include <pthread.h>

#if defined(__clang__) && __clang_major__ < 18
#if __has_feature(address_sanitizer)

/* No header declares these, but the sanitizer is linked statically. */
void lock_heap(void) __asm__("_ZN6__lsan13LockAllocatorEv");
void unlock_heap(void) __asm__("_ZN6__lsan15UnlockAllocatorEv");

__attribute__((constructor)) static void hold_heap_across_forks(void)
{
    pthread_atfork(lock_heap, unlock_heap, unlock_heap);
}

#endif
#endif
