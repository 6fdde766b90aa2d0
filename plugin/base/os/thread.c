/* Starting and naming threads. */
#include <signal.h>
#include <unistd.h>

#include "base/integer.h"
#include "base/os.h"

int os_thread_start(pthread_t *out_thread, void *(*body)(void *context), void *context)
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

void os_thread_set_name(pthread_t thread, const char *name)
{
    pthread_setname_np(thread, name);
}

int os_thread_id(void)
{
    return gettid();
}

int os_process_id(void)
{
    return getpid();
}

bool os_thread_is_main(void)
{
    return gettid() == getpid();
}
