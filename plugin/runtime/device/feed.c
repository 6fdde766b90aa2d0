#include "runtime/device/feed.h"

#include <string.h>

#include "base/memory.h"
#include "base/os.h"
#include "runtime/shape_label.h"

typedef struct FeedItem {
    struct FeedItem *next;
    Literal array;
    bool is_raw;
    int64_t dims[]; /* and then the data */
} FeedItem;

static void free_items(FeedItem *first)
{
    for (FeedItem *item = first, *next; item; item = next) {
        next = item->next;
        memory_free(item);
    }
}

static FeedItem *create_item(Literal array, bool is_raw)
{
    size_t size = (size_t)shape_byte_size(array.shape);
    int rank = array.shape.rank;
    FeedItem *item = memory_allocate(sizeof *item + (size_t)rank * sizeof(int64_t) + size);
    if (!item)
        return NULL;
    *item = (FeedItem){.array = {array.shape, item->dims + rank}, .is_raw = is_raw};
    item->array.shape.dims = item->dims;
    for (int d = 0; d < rank; d++)
        item->dims[d] = array.shape.dims[d];
    if (size > 0)
        memcpy(item->array.data, array.data, size);
    return item;
}

static Status push(Feed *feed, int count, const Literal *arrays, bool is_raw)
{
    FeedItem *first = NULL, *last = NULL;
    int item_count = 0;
    for (int i = 0; i < count; i++) {
        if (arrays[i].shape.type == TYPE_TOKEN)
            continue;
        FeedItem *item = create_item(arrays[i], is_raw);
        if (!item) {
            free_items(first);
            return status_out_of_memory();
        }
        *(last ? &last->next : &first) = item;
        last = item;
        item_count++;
    }
    if (!first)
        return STATUS_OK;

    pthread_mutex_lock(&feed->lock);
    *(feed->first ? &feed->last->next : &feed->first) = first;
    feed->last = last;
    feed->count += item_count;
    pthread_cond_broadcast(&feed->changed);
    pthread_mutex_unlock(&feed->lock);
    return STATUS_OK;
}

static Status check_items(const Feed *feed, int count, const Literal *arrays, bool is_raw)
{
    const FeedItem *item = feed->first;
    for (int i = 0; i < count; i++) {
        Shape wanted = arrays[i].shape;
        if (wanted.type == TYPE_TOKEN)
            continue;
        Shape held = item->array.shape;
        bool by_size = is_raw || item->is_raw;
        if (by_size ? shape_byte_size(held) != shape_byte_size(wanted) : !shape_equal(held, wanted))
            return status_error(CODE_INVALID_ARGUMENT, "the %s holds %s where %s is wanted",
                                feed->name, shape_label(held).text, shape_label(wanted).text);
        item = item->next;
    }
    return STATUS_OK;
}

static void move_items(Feed *feed, int count, const Literal *arrays)
{
    for (int i = 0; i < count; i++) {
        if (arrays[i].shape.type == TYPE_TOKEN)
            continue;
        FeedItem *item = feed->first;
        size_t size = (size_t)shape_byte_size(item->array.shape);
        if (size > 0)
            memcpy(arrays[i].data, item->array.data, size);
        feed->first = item->next;
        feed->count--;
        memory_free(item);
    }
}

/* The lock is held. */
static Status await_items(Feed *feed, int count, FeedPatience patience)
{
    int64_t clear_count = feed->clear_count, now = os_clock_now();
    bool is_timed = patience.timeout >= 0 && patience.timeout < INT64_MAX - now;
    int64_t deadline = is_timed ? now + patience.timeout : OS_FOREVER;
    while (feed->count < count) {
        if (feed->clear_count != clear_count || (patience.cancelled && *patience.cancelled))
            return status_error(CODE_CANCELLED, "cancelled waiting for the %s", feed->name);
        if (is_timed && os_clock_now() >= deadline)
            return status_error(CODE_DEADLINE_EXCEEDED, "timed out waiting for the %s", feed->name);
        os_condition_wait(&feed->changed, &feed->lock, deadline);
    }
    return STATUS_OK;
}

static Status pop(Feed *feed, int count, const Literal *arrays, bool is_raw, FeedPatience patience)
{
    int item_count = 0;
    for (int i = 0; i < count; i++)
        item_count += arrays[i].shape.type != TYPE_TOKEN;

    pthread_mutex_lock(&feed->lock);
    Status status = await_items(feed, item_count, patience);
    if (!status_failed(status))
        status = check_items(feed, count, arrays, is_raw);
    if (!status_failed(status))
        move_items(feed, count, arrays);
    pthread_mutex_unlock(&feed->lock);
    return status;
}

Status feed_push(Feed *feed, int count, const Literal *arrays)
{
    return push(feed, count, arrays, false);
}

Status feed_push_bytes(Feed *feed, const void *bytes, int64_t size)
{
    return push(feed, 1, &(Literal){{TYPE_U8, 1, .dims = &size}, (void *)bytes}, true);
}

Status feed_pop(Feed *feed, int count, const Literal *arrays, FeedPatience patience)
{
    return pop(feed, count, arrays, false, patience);
}

Status feed_pop_bytes(Feed *feed, void *bytes, int64_t size, FeedPatience patience)
{
    return pop(feed, 1, &(Literal){{TYPE_U8, 1, .dims = &size}, bytes}, true, patience);
}

void feed_wake(Feed *feed)
{
    pthread_mutex_lock(&feed->lock);
    pthread_cond_broadcast(&feed->changed);
    pthread_mutex_unlock(&feed->lock);
}

void feed_clear(Feed *feed)
{
    pthread_mutex_lock(&feed->lock);
    free_items(feed->first);
    feed->first = NULL;
    feed->count = 0;
    feed->clear_count++;
    pthread_cond_broadcast(&feed->changed);
    pthread_mutex_unlock(&feed->lock);
}
