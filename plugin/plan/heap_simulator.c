/* One sweep through time, with a best-fit list of holes. Reusing the memory that was freed last
 * keeps it in cache as well. */
#include "plan/heap_simulator.h"

#include "base/integer.h"
#include "base/memory.h"
#include "base/vector.h"

#define IMPOSSIBLE_SIZE ((int64_t)1 << 61)

typedef struct {
    int64_t offset, size;
} Hole;

typedef struct {
    Arena *arena;
    VECTOR(Hole) holes; /* by offset, and never adjacent */
    int64_t size;
} Heap;

static int64_t padded_size(const BufferInterval *interval)
{
    return round_up(min_int(interval->size, IMPOSSIBLE_SIZE), MEMORY_ALIGNMENT);
}

static void remove_hole(Heap *heap, int i)
{
    Hole *holes = heap->holes.at;
    memmove(holes + i, holes + i + 1, (size_t)(--heap->holes.count - i) * sizeof(Hole));
}

static int64_t take(Heap *heap, int64_t size)
{
    Hole *holes = heap->holes.at;
    int best = -1, last = heap->holes.count - 1;
    for (int i = 0; i <= last && (best < 0 || holes[best].size != size); i++)
        if (holes[i].size >= size && (best < 0 || holes[i].size < holes[best].size))
            best = i;
    if (best >= 0) {
        int64_t offset = holes[best].offset;
        holes[best] = (Hole){offset + size, holes[best].size - size};
        if (holes[best].size == 0)
            remove_hole(heap, best);
        return offset;
    }

    int64_t offset = heap->size;
    if (last >= 0 && holes[last].offset + holes[last].size == heap->size)
        offset = holes[--heap->holes.count].offset;
    heap->size = min_int(offset + size, IMPOSSIBLE_SIZE);
    return offset;
}

static void give_back(Heap *heap, Hole hole)
{
    int i = heap->holes.count;
    VECTOR_PUSH(heap->arena, &heap->holes, hole);
    Hole *holes = heap->holes.at;
    for (; i > 0 && holes[i - 1].offset > hole.offset; i--)
        holes[i] = holes[i - 1];
    holes[i] = hole;
    for (int left = i; left >= i - 1; left--) {
        if (left >= 0 && left + 1 < heap->holes.count &&
            holes[left].offset + holes[left].size == holes[left + 1].offset) {
            holes[left].size += holes[left + 1].size;
            remove_hole(heap, left + 1);
        }
    }
}

int64_t heap_simulate(Arena *arena, BufferInterval *const *intervals, int count, int duration)
{
    /* For each time, a list of the intervals that end then. Links count from one. */
    int *first_ending = ARENA_ARRAY(arena, int, duration), *next = ARENA_ARRAY(arena, int, count);
    Heap heap = {arena};
    for (int i = 0, now = 0; i < count; i++) {
        BufferInterval *interval = intervals[i];
        for (; now < interval->start; now++)
            for (int link = first_ending[now]; link; link = next[link - 1])
                give_back(&heap,
                          (Hole){intervals[link - 1]->offset, padded_size(intervals[link - 1])});
        if (interval->size == 0)
            continue;
        interval->offset = take(&heap, padded_size(interval));
        next[i] = first_ending[interval->end];
        first_ending[interval->end] = i + 1;
    }
    return heap.size;
}
