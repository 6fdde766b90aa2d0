#include "runtime/trace.h"

#include <pthread.h>
#include <stdatomic.h>

#include "base/memory.h"
#include "base/os.h"

typedef struct ListenerLink {
    TraceListener listener;
    struct ListenerLink *next;
} ListenerLink;

static const char *const kind_names[] = {
    [TRACE_TO_DEVICE] = "copy to device",
    [TRACE_FROM_DEVICE] = "copy from device",
    [TRACE_BETWEEN_BUFFERS] = "copy between buffers",
    [TRACE_FILL] = "fill",
};

/* A stream of spans from many threads must not keep a removal waiting for ever. */
static pthread_rwlock_t lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
static ListenerLink *entries;
static atomic_int entry_count;
/* What a listener itself does is not traced, so no thread takes the lock twice. */
static THREAD_LOCAL bool is_hearing;

static Status lock_for_change(void)
{
    if (is_hearing)
        return status_error(CODE_FAILED_PRECONDITION, "a listener cannot add or remove listeners");
    pthread_rwlock_wrlock(&lock);
    return STATUS_OK;
}

static ListenerLink **find(TraceListener listener)
{
    ListenerLink **link = &entries;
    while (*link && memcmp(&(*link)->listener, &listener, sizeof listener) != 0)
        link = &(*link)->next;
    return link;
}

static Status insert(ListenerLink **link, TraceListener listener)
{
    if (*link)
        return status_error(CODE_ALREADY_EXISTS, "the listener has been added already");
    *link = memory_allocate(sizeof(ListenerLink));
    if (!*link)
        return status_out_of_memory();
    **link = (ListenerLink){listener};
    entry_count++;
    return STATUS_OK;
}

static void erase(ListenerLink **link)
{
    ListenerLink *entry = *link;
    *link = entry->next;
    entry_count--;
    memory_free(entry);
}

Status trace_add_listener(TraceListener listener)
{
    TRY(lock_for_change());
    Status status = insert(find(listener), listener);
    pthread_rwlock_unlock(&lock);
    return status;
}

Status trace_remove_listener(TraceListener listener)
{
    TRY(lock_for_change());
    ListenerLink **link = find(listener);
    bool exists = *link;
    if (exists)
        erase(link);
    pthread_rwlock_unlock(&lock);
    return exists ? STATUS_OK : status_error(CODE_NOT_FOUND, "the listener has not been added");
}

void trace_forget_platform(const Platform *platform)
{
    if (is_hearing)
        return;
    pthread_rwlock_wrlock(&lock);
    for (ListenerLink **link = &entries; *link;) {
        if ((*link)->listener.platform == platform)
            erase(link);
        else
            link = &(*link)->next;
    }
    pthread_rwlock_unlock(&lock);
}

int64_t trace_begin(void)
{
    return atomic_load_explicit(&entry_count, memory_order_relaxed) > 0 ? os_clock_now() : 0;
}

void trace_end(TraceSpan span)
{
    if (!span.begin || is_hearing)
        return;
    span.end = span.end ? span.end : os_clock_now();
    span.thread = os_thread_id();
    span.name = span.name ? span.name : kind_names[span.kind];
    is_hearing = true;
    pthread_rwlock_rdlock(&lock);
    for (const ListenerLink *entry = entries; entry; entry = entry->next)
        if (!entry->listener.platform || entry->listener.platform == span.platform)
            entry->listener.hear(&entry->listener, &span);
    pthread_rwlock_unlock(&lock);
    is_hearing = false;
}
