#include "hlo/sharding/sharding.h"

static Split *create_split(Arena *arena, int partition_count, int count)
{
    Split *split = arena_allocate(arena, 1, sizeof *split + partition_count * sizeof(int));
    split->count = count;
    split->partition_count = partition_count;
    return split;
}

const Split *split_along(Arena *arena, IntList devices, int64_t stride, int count)
{
    if (count == 1)
        return NULL;
    Split *split = create_split(arena, devices.count, count);
    for (int i = 0; i < devices.count; i++)
        split->pieces[devices.at[i]] = (int)(i / stride % count);
    return split;
}

const Split *split_join(Arena *arena, const Split *major, const Split *minor)
{
    if (!major || !minor)
        return major ? major : minor;
    Split *split = create_split(arena, major->partition_count, major->count * minor->count);
    for (int i = 0; i < split->partition_count; i++)
        split->pieces[i] = major->pieces[i] * minor->count + minor->pieces[i];
    return split;
}

static const Split *take_digit(Arena *arena, const Split *split, int unit, int count)
{
    if (count == 1 || count == split->count)
        return count == 1 ? NULL : split;
    Split *digit = create_split(arena, split->partition_count, count);
    for (int i = 0; i < split->partition_count; i++)
        digit->pieces[i] = split->pieces[i] / unit % count;
    return digit;
}

const Split *split_major(Arena *arena, const Split *split, int count)
{
    return take_digit(arena, split, split_count(split) / count, count);
}

const Split *split_minor(Arena *arena, const Split *split, int count)
{
    return take_digit(arena, split, 1, split_count(split) / count);
}

bool split_equal(const Split *a, const Split *b)
{
    return a == b || (a && b && a->count == b->count &&
                      memcmp(a->pieces, b->pieces, a->partition_count * sizeof(int)) == 0);
}

Sharding sharding_whole(Arena *arena, int partition_count, int rank)
{
    return (Sharding){partition_count, rank, ARENA_ARRAY(arena, const Split *, rank)};
}

Sharding sharding_without_terms(Sharding sharding)
{
    sharding.terms = sharding.copies = NULL;
    return sharding;
}

int64_t sharding_piece_count(Sharding sharding)
{
    int64_t count = split_count(sharding.terms);
    for (int d = 0; d < sharding.rank && count <= MAX_GRID_SIZE; d++)
        count *= split_count(sharding.dims[d]);
    return count;
}

static int piece_of(Sharding sharding, int partition)
{
    int piece = 0;
    for (int d = 0; d < sharding.rank; d++)
        piece = piece * split_count(sharding.dims[d]) + split_piece(sharding.dims[d], partition);
    return piece * split_count(sharding.terms) + split_piece(sharding.terms, partition);
}

bool sharding_is_valid(Arena *scratch, Sharding sharding)
{
    int64_t count = sharding_piece_count(sharding);
    if (sharding.partition_count % count)
        return false;
    int *holders = ARENA_ARRAY(scratch, int, count);
    for (int i = 0; i < sharding.partition_count; i++)
        if (++holders[piece_of(sharding, i)] > sharding.partition_count / count)
            return false;
    return true;
}

bool sharding_equal(Sharding a, Sharding b)
{
    for (int d = 0; d < a.rank; d++)
        if (!split_equal(a.dims[d], b.dims[d]))
            return false;
    return split_equal(a.terms, b.terms);
}

bool sharding_divides(Sharding sharding, Shape shape)
{
    for (int d = 0; d < sharding.rank; d++)
        if (shape.dims[d] % split_count(sharding.dims[d]))
            return false;
    return true;
}

Shape sharding_local_shape(Arena *arena, Sharding sharding, Shape shape)
{
    int64_t *dims = ARENA_ARRAY(arena, int64_t, shape.rank);
    for (int d = 0; d < shape.rank; d++)
        dims[d] = shape.dims[d] / split_count(sharding.dims[d]);
    shape.dims = dims;
    return shape;
}

Shape sharding_global_shape(Arena *arena, Sharding sharding, Shape shape)
{
    int64_t *dims = ARENA_ARRAY(arena, int64_t, shape.rank);
    for (int d = 0; d < shape.rank; d++)
        if (__builtin_mul_overflow(shape.dims[d], split_count(sharding.dims[d]), &dims[d]))
            dims[d] = INT64_MAX; /* for the shape check to refuse */
    shape.dims = dims;
    return shape;
}

IntList sharding_devices(Arena *arena, Sharding sharding)
{
    int64_t count = sharding_piece_count(sharding), copies = sharding.partition_count / count;
    int64_t *devices = ARENA_ARRAY(arena, int64_t, sharding.partition_count);
    int *holders = ARENA_ARRAY(arena, int, count);
    for (int i = 0; i < sharding.partition_count; i++) {
        int piece = piece_of(sharding, i);
        devices[piece * copies +
                (sharding.copies ? sharding.copies->pieces[i] : holders[piece]++)] = i;
    }
    return (IntList){sharding.partition_count, devices};
}
