#include "base/os.h"

#include <signal.h>

#include "support/check.h"

static void *read_mask(void *out_mask)
{
    pthread_sigmask(SIG_BLOCK, NULL, out_mask);
    return NULL;
}

Test(thread, leaves_signals_to_the_host_but_for_faults_and_profiling)
{
    pthread_t thread;
    sigset_t inside, after;
    cr_assert_eq(os_thread_start(&thread, read_mask, &inside), 0);
    pthread_join(thread, NULL);
    read_mask(&after);
    cr_assert(sigismember(&inside, SIGTERM) && !sigismember(&after, SIGTERM));
    cr_assert(!sigismember(&inside, SIGSEGV) && !sigismember(&inside, SIGPROF));
}
