/* A feed is a queue of arrays between the host and running programs. A tuple is its leaves. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "hlo/literal.h"

typedef struct {
    const char *name;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct FeedItem *first, *last;
    int64_t count, clear_count;
} Feed;

#define FEED_EMPTY(name)                                          \
    {                                                             \
        name, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER \
    }

/* Appends copies of the arrays: all of them, or on failure none. Tokens are left out. */
Status feed_push(Feed *feed, int count, const Literal *arrays);
/* Appends bytes that stand for any one array of that size. */
Status feed_push_bytes(Feed *feed, const void *bytes, int64_t size);

/* When a reader gives up, besides when the feed is cleared. */
typedef struct {
    const atomic_bool *cancelled; /* or NULL; whoever sets it then calls feed_wake() */
    int64_t timeout;              /* in nanoseconds; negative for none */
} FeedPatience;

/* Waits for as many arrays, and moves them out. If a shape differs, the feed keeps them all. */
Status feed_pop(Feed *feed, int count, const Literal *arrays, FeedPatience patience);
/* The same for the bytes of one array, whatever its shape. */
Status feed_pop_bytes(Feed *feed, void *bytes, int64_t size, FeedPatience patience);

void feed_wake(Feed *feed);
void feed_clear(Feed *feed);
