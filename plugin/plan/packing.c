/* One sweep through time, with a best-fit list of holes. Reusing the memory that was freed last
 * keeps it in cache as well. */
#include "plan/packing.h"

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
} PackedBlock;

static int64_t padded_size(const Lifetime *lifetime)
{
    return round_up(min_int(lifetime->size, IMPOSSIBLE_SIZE), MEMORY_ALIGNMENT);
}

static void remove_hole(PackedBlock *block, int i)
{
    Hole *holes = block->holes.at;
    memmove(holes + i, holes + i + 1, (size_t)(--block->holes.count - i) * sizeof(Hole));
}

static int64_t take(PackedBlock *block, int64_t size)
{
    Hole *holes = block->holes.at;
    int best = -1, last = block->holes.count - 1;
    for (int i = 0; i <= last && (best < 0 || holes[best].size != size); i++)
        if (holes[i].size >= size && (best < 0 || holes[i].size < holes[best].size))
            best = i;
    if (best >= 0) {
        int64_t offset = holes[best].offset;
        holes[best] = (Hole){offset + size, holes[best].size - size};
        if (holes[best].size == 0)
            remove_hole(block, best);
        return offset;
    }

    int64_t offset = block->size;
    if (last >= 0 && holes[last].offset + holes[last].size == block->size)
        offset = holes[--block->holes.count].offset;
    block->size = min_int(offset + size, IMPOSSIBLE_SIZE);
    return offset;
}

static void give_back(PackedBlock *block, Hole hole)
{
    int i = block->holes.count;
    VECTOR_PUSH(block->arena, &block->holes, hole);
    Hole *holes = block->holes.at;
    for (; i > 0 && holes[i - 1].offset > hole.offset; i--)
        holes[i] = holes[i - 1];
    holes[i] = hole;
    for (int left = i; left >= i - 1; left--) {
        if (left >= 0 && left + 1 < block->holes.count &&
            holes[left].offset + holes[left].size == holes[left + 1].offset) {
            holes[left].size += holes[left + 1].size;
            remove_hole(block, left + 1);
        }
    }
}

int64_t packing_place(Arena *arena, Lifetime *const *lifetimes, int count, int duration)
{
    /* For each time, a list of the lifetimes that end then. Links count from one. */
    int *first_ending = ARENA_ARRAY(arena, int, duration), *next = ARENA_ARRAY(arena, int, count);
    PackedBlock block = {arena};
    for (int i = 0, now = 0; i < count; i++) {
        Lifetime *lifetime = lifetimes[i];
        for (; now < lifetime->start; now++)
            for (int link = first_ending[now]; link; link = next[link - 1])
                give_back(&block,
                          (Hole){lifetimes[link - 1]->offset, padded_size(lifetimes[link - 1])});
        if (lifetime->size == 0)
            continue;
        lifetime->offset = take(&block, padded_size(lifetime));
        next[i] = first_ending[lifetime->end];
        first_ending[lifetime->end] = i + 1;
    }
    return block.size;
}
