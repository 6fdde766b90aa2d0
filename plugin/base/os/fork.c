#include "base/os/fork.h"

atomic_uint fork_count;

static pthread_mutex_t list_lock = PTHREAD_MUTEX_INITIALIZER;
static ForkLock *locks;

static void hold_all(void)
{
    pthread_mutex_lock(&list_lock);
    for (ForkLock *lock = locks; lock; lock = lock->next)
        pthread_mutex_lock(&lock->mutex);
}

static void release_all(void)
{
    for (ForkLock *lock = locks; lock; lock = lock->next)
        pthread_mutex_unlock(&lock->mutex);
    pthread_mutex_unlock(&list_lock);
}

static void enter_child(void)
{
    fork_count++;
    release_all();
}

static void install_handlers(void)
{
    pthread_atfork(hold_all, release_all, enter_child);
}

void fork_watch(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install_handlers);
}

void fork_lock_create(ForkLock *lock)
{
    fork_watch();
    pthread_mutex_lock(&list_lock);
    *lock = (ForkLock){.mutex = PTHREAD_MUTEX_INITIALIZER, .next = locks, .link = &locks};
    if (lock->next)
        lock->next->link = &lock->next;
    locks = lock;
    pthread_mutex_unlock(&list_lock);
}

void fork_lock_destroy(ForkLock *lock)
{
    pthread_mutex_lock(&list_lock);
    *lock->link = lock->next;
    if (lock->next)
        lock->next->link = lock->link;
    pthread_mutex_unlock(&list_lock);
}
