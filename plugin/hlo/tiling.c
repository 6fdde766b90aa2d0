#include "hlo/tiling.h"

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

Tiling tiling_whole(Arena *arena, int partition_count, int rank)
{
    return (Tiling){partition_count, rank, ARENA_ARRAY(arena, const Split *, rank)};
}

Tiling tiling_without_terms(Tiling tiling)
{
    tiling.terms = tiling.copies = NULL;
    return tiling;
}

int64_t tiling_piece_count(Tiling tiling)
{
    int64_t count = split_count(tiling.terms);
    for (int d = 0; d < tiling.rank && count <= MAX_GRID_SIZE; d++)
        count *= split_count(tiling.dims[d]);
    return count;
}

static int piece_of(Tiling tiling, int partition)
{
    int piece = 0;
    for (int d = 0; d < tiling.rank; d++)
        piece = piece * split_count(tiling.dims[d]) + split_piece(tiling.dims[d], partition);
    return piece * split_count(tiling.terms) + split_piece(tiling.terms, partition);
}

bool tiling_is_valid(Arena *scratch, Tiling tiling)
{
    int64_t count = tiling_piece_count(tiling);
    if (tiling.partition_count % count)
        return false;
    int *holders = ARENA_ARRAY(scratch, int, count);
    for (int i = 0; i < tiling.partition_count; i++)
        if (++holders[piece_of(tiling, i)] > tiling.partition_count / count)
            return false;
    return true;
}

bool tiling_equal(Tiling a, Tiling b)
{
    for (int d = 0; d < a.rank; d++)
        if (!split_equal(a.dims[d], b.dims[d]))
            return false;
    return split_equal(a.terms, b.terms);
}

bool tiling_divides(Tiling tiling, Shape shape)
{
    for (int d = 0; d < tiling.rank; d++)
        if (shape.dims[d] % split_count(tiling.dims[d]))
            return false;
    return true;
}

Shape tiling_local_shape(Arena *arena, Tiling tiling, Shape shape)
{
    int64_t *dims = ARENA_ARRAY(arena, int64_t, shape.rank);
    for (int d = 0; d < shape.rank; d++)
        dims[d] = shape.dims[d] / split_count(tiling.dims[d]);
    shape.dims = dims;
    return shape;
}

Shape tiling_global_shape(Arena *arena, Tiling tiling, Shape shape)
{
    int64_t *dims = ARENA_ARRAY(arena, int64_t, shape.rank);
    for (int d = 0; d < shape.rank; d++)
        if (__builtin_mul_overflow(shape.dims[d], split_count(tiling.dims[d]), &dims[d]))
            dims[d] = INT64_MAX; /* for the shape check to refuse */
    shape.dims = dims;
    return shape;
}

IntList tiling_devices(Arena *arena, Tiling tiling)
{
    int64_t count = tiling_piece_count(tiling), copies = tiling.partition_count / count;
    int64_t *devices = ARENA_ARRAY(arena, int64_t, tiling.partition_count);
    int *holders = ARENA_ARRAY(arena, int, count);
    for (int i = 0; i < tiling.partition_count; i++) {
        int piece = piece_of(tiling, i);
        devices[piece * copies + (tiling.copies ? tiling.copies->pieces[i] : holders[piece]++)] = i;
    }
    return (IntList){tiling.partition_count, devices};
}
