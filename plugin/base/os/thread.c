#include "base/os/thread.h"

#include <signal.h>

#include "base/integer.h"

int thread_start(pthread_t *out_thread, void *(*body)(void *context), void *context)
{
    static const int allowed[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGPROF};
    sigset_t blocked, saved;
    sigfillset(&blocked);
    for (int i = 0; i < COUNT_OF(allowed); i++)
        sigdelset(&blocked, allowed[i]);

    pthread_sigmask(SIG_BLOCK, &blocked, &saved);
    int error = pthread_create(out_thread, NULL, body, context);
    pthread_sigmask(SIG_SETMASK, &saved, NULL);
    return error;
}
