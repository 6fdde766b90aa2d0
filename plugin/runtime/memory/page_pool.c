/* Idle pages are kept as extents that split and merge. When no extent is large enough the largest
 * one is stretched, so only the difference is fresh, and the pool stays near the peak of use. */
#include "runtime/memory/page_pool.h"

#include <pthread.h>
#include <stdbool.h>

#include "base/integer.h"
#include "base/os.h"
#include "base/os/fork.h"
#include "runtime/memory/budget.h"

enum { MAX_EXTENTS = 256, TOUCH_GRAIN = 2 << 20 /* a huge page */ };

/* A block that is mapped by itself gets small pages wherever it does not fill a huge one, and a
 * model's weights then stream at little over half the speed. So once a program has shown that it
 * will not miss a huge page, its smaller blocks are cut from slabs. */
enum { SLAB_SIZE = 16 << 20, LARGEST_IN_SLAB = SLAB_SIZE / 2, LEAST_USE_FOR_SLABS = 8 << 20 };

typedef struct {
    char *start;
    int64_t size;
    int64_t idle_since;
} Extent;

static struct {
    ForkLock lock;
    int count;
    Extent extents[MAX_EXTENTS];
    int64_t idle_size, used_size, peak_used_size;
    int64_t least_idle_size; /* since the last sweep */
} pool;

static void create_lock(void)
{
    fork_lock_create(&pool.lock);
}

static void lock(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_lock);
    pthread_mutex_lock(&pool.lock.mutex);
}

static void unlock(void)
{
    pool.least_idle_size = min_int(pool.least_idle_size, pool.idle_size);
    pthread_mutex_unlock(&pool.lock.mutex);
}

static Extent remove_extent(int index)
{
    Extent extent = pool.extents[index];
    pool.extents[index] = pool.extents[--pool.count];
    pool.idle_size -= extent.size;
    return extent;
}

static void unmap_extent(int index)
{
    Extent extent = remove_extent(index);
    os_pages_unmap(extent.start, (size_t)extent.size);
}

static int find_oldest(void)
{
    int oldest = 0;
    for (int i = 1; i < pool.count; i++)
        if (pool.extents[i].idle_since < pool.extents[oldest].idle_since)
            oldest = i;
    return oldest;
}

/* Blocks are cut from an extent's start, so its end has lain idle the longest. */
static void unmap_down_to(int64_t idle_size)
{
    while (pool.idle_size > idle_size) {
        int index = find_oldest();
        Extent *oldest = &pool.extents[index];
        int64_t excess = pool.idle_size - idle_size;
        if (oldest->size <= excess) {
            unmap_extent(index);
            continue;
        }
        oldest->size -= excess;
        pool.idle_size -= excess;
        os_pages_unmap(oldest->start + oldest->size, (size_t)excess);
    }
}

static void *take_best_fit(int64_t size)
{
    Extent *best = NULL;
    for (Extent *at = pool.extents; at < pool.extents + pool.count; at++)
        if (at->size >= size && (!best || at->size < best->size))
            best = at;
    if (!best)
        return NULL;
    char *block = best->start;
    best->start += size;
    best->size -= size;
    pool.idle_size -= size;
    if (best->size == 0)
        remove_extent((int)(best - pool.extents));
    return block;
}

static void *stretch_largest(int64_t size)
{
    if (pool.count == 0)
        return NULL;
    int largest = 0;
    for (int i = 1; i < pool.count; i++)
        if (pool.extents[i].size > pool.extents[largest].size)
            largest = i;
    Extent extent = pool.extents[largest];
    if (!memory_budget_admit(size - extent.size))
        return NULL;
    void *block = os_pages_grow(extent.start, (size_t)extent.size, (size_t)size);
    if (block)
        remove_extent(largest);
    return block;
}

static void *map_fresh(int64_t size)
{
    return memory_budget_admit(size) ? os_pages_map((size_t)size) : NULL;
}

static void add_extent(Extent extent)
{
    if (pool.count == MAX_EXTENTS)
        unmap_extent(find_oldest());
    pool.extents[pool.count++] = extent;
    pool.idle_size += extent.size;
}

/* The rest of a slab is never written, and so is for programs that are far from their limit. */
static bool suits_a_slab(int64_t size)
{
    return size <= LARGEST_IN_SLAB && pool.used_size >= LEAST_USE_FOR_SLABS &&
           !memory_budget_must_touch(pool.used_size + SLAB_SIZE);
}

static void *grow(int64_t size)
{
    void *block = suits_a_slab(size) ? NULL : stretch_largest(size);

    /* Some slack lets a repeated pattern of sizes settle, however it fragments the pool. */
    int64_t peak = max_int(pool.peak_used_size, pool.used_size + size);
    while (pool.count > 0 && pool.used_size + size + pool.idle_size > peak + peak / 4)
        unmap_extent(find_oldest());

    char *slab = suits_a_slab(size) ? map_fresh(SLAB_SIZE) : NULL;
    if (slab)
        add_extent((Extent){slab + size, SLAB_SIZE - size, os_clock_now()});
    block = slab ? slab : block ? block : map_fresh(size);
    if (block)
        return block;
    unmap_down_to(0);
    return map_fresh(size);
}

static void touch_pages(void *block, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    for (int64_t at = begin, step = os_page_size(); at < end; at += step)
        ((volatile char *)block)[at] = 0;
}

void *page_pool_take(int64_t size, ThreadPool *threads)
{
    size = round_up(size, os_page_size());
    lock();
    void *block = take_best_fit(size);
    bool must_touch = !block && memory_budget_must_touch(pool.used_size + size);
    block = block ? block : grow(size);
    if (block) {
        pool.used_size += size;
        pool.peak_used_size = max_int(pool.peak_used_size, pool.used_size);
    }
    unlock();
    if (block && must_touch)
        thread_pool_run(threads, size, TOUCH_GRAIN, touch_pages, block);
    return block;
}

void page_pool_give(void *block, int64_t size)
{
    Extent given = {block, round_up(size, os_page_size()), os_clock_now()};
    lock();
    pool.used_size -= given.size;
    for (int i = pool.count - 1; i >= 0; i--) {
        Extent other = pool.extents[i];
        bool is_before = other.start + other.size == given.start;
        if (is_before || given.start + given.size == other.start) {
            remove_extent(i);
            given.start = is_before ? other.start : given.start;
            given.size += other.size;
        }
    }
    add_extent(given);
    unlock();
}

static void shrink_by(int64_t size)
{
    unmap_down_to(pool.idle_size - size);
    pool.least_idle_size = pool.idle_size;
    if (pool.count == 0)
        pool.peak_used_size = pool.used_size;
}

void page_pool_sweep(void)
{
    lock();
    shrink_by(pool.least_idle_size);
    unlock();
}

void page_pool_trim(void)
{
    lock();
    shrink_by(pool.idle_size);
    unlock();
}

bool page_pool_make_room(int64_t size)
{
    if (memory_budget_admit(size))
        return true;
    page_pool_trim();
    return memory_budget_admit(size);
}

int64_t page_pool_idle_size(void)
{
    lock();
    int64_t size = pool.idle_size;
    unlock();
    return size;
}
