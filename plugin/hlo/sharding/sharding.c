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

const Split *split_all(Arena *arena, int partition_count)
{
    if (partition_count == 1)
        return NULL;
    Split *split = create_split(arena, partition_count, partition_count);
    for (int i = 0; i < partition_count; i++)
        split->pieces[i] = i;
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

bool split_extends(const Split *split, const Split *major)
{
    int ratio = split_count(split) / split_count(major);
    if (split_count(split) % split_count(major))
        return false;
    for (int i = 0; major && i < major->partition_count; i++)
        if (split->pieces[i] / ratio != major->pieces[i])
            return false;
    return true;
}

bool split_contains(Arena *scratch, const Split *split, const Split *part)
{
    return split_count(split_union(scratch, split, part)) == split_count(split);
}

const Split *split_without(Arena *arena, const Split *split, const Split *part)
{
    if (!part || split->count == part->count)
        return part ? NULL : split;
    Split *rest = create_split(arena, split->partition_count, split->count / part->count);
    int *numbers = ARENA_ARRAY(arena, int, split->count); /* each plus one */
    int *seen = ARENA_ARRAY(arena, int, part->count);
    for (int i = 0; i < split->partition_count; i++) {
        int *number = &numbers[split->pieces[i]];
        *number = *number ? *number : ++seen[part->pieces[i]];
        rest->pieces[i] = *number - 1;
    }
    return rest;
}

const Split *split_union(Arena *arena, const Split *a, const Split *b)
{
    if (!a && !b)
        return NULL;
    Split *both = create_split(arena, (a ? a : b)->partition_count, 0);
    /* The partitions that began a piece are chained, plus one, by their piece of `a`. */
    int *newest = ARENA_ARRAY(arena, int, split_count(a));
    int *older = ARENA_ARRAY(arena, int, both->partition_count);
    for (int i = 0; i < both->partition_count; i++) {
        int *head = &newest[split_piece(a, i)], other = *head;
        while (other && split_piece(b, other - 1) != split_piece(b, i))
            other = older[other - 1];
        both->pieces[i] = other ? both->pieces[other - 1] : both->count++;
        older[i] = *head;
        *head = other ? *head : i + 1;
    }
    return both;
}

Sharding sharding_whole(Arena *arena, int partition_count, int rank)
{
    return (Sharding){partition_count, rank, ARENA_ARRAY(arena, const Split *, rank)};
}

Sharding sharding_copy(Arena *arena, Sharding sharding)
{
    sharding.dims = ARENA_COPY(arena, sharding.dims, sharding.rank);
    sharding.copies = NULL;
    return sharding;
}

Sharding sharding_with_split(Arena *arena, Sharding sharding, int dimension, const Split *split)
{
    sharding = sharding_copy(arena, sharding);
    sharding.dims[dimension] = split;
    return sharding;
}

Sharding sharding_without_terms(Sharding sharding)
{
    sharding.terms = sharding.copies = NULL;
    return sharding;
}

int64_t sharding_piece_count(Sharding sharding)
{
    int64_t count = (int64_t)split_count(sharding.terms) * split_count(sharding.manual);
    for (int d = 0; d < sharding.rank && count <= MAX_GRID_SIZE; d++)
        count *= split_count(sharding.dims[d]);
    return count;
}

bool sharding_is_tiled(Sharding sharding)
{
    for (int d = 0; d < sharding.rank; d++)
        if (sharding.dims[d])
            return true;
    return false;
}

static int piece_of(Sharding sharding, int partition)
{
    int piece = 0;
    for (int d = 0; d < sharding.rank; d++)
        piece = piece * split_count(sharding.dims[d]) + split_piece(sharding.dims[d], partition);
    piece = piece * split_count(sharding.terms) + split_piece(sharding.terms, partition);
    return piece * split_count(sharding.manual) + split_piece(sharding.manual, partition);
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

Shape sharding_local_shape(Arena *arena, Sharding sharding, Shape shape)
{
    int64_t *dims = ARENA_ARRAY(arena, int64_t, shape.rank);
    for (int d = 0; d < shape.rank; d++)
        dims[d] = split_size(sharding.dims[d], shape.dims[d]);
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

static const Split *copy_split(Arena *arena, const Split *split)
{
    return split ? arena_copy(arena, split, 1, sizeof *split + split->partition_count * sizeof(int))
                 : NULL;
}

const HloSharding *hlo_sharding_tiled(Arena *arena, Sharding tiles)
{
    HloSharding *made = ARENA_NEW(arena, HloSharding);
    made->tiles = sharding_copy(arena, tiles);
    for (int d = 0; d < tiles.rank; d++)
        made->tiles.dims[d] = copy_split(arena, tiles.dims[d]);
    made->tiles.terms = copy_split(arena, tiles.terms);
    made->tiles.manual = copy_split(arena, tiles.manual);
    made->tiles.copies = copy_split(arena, tiles.copies);
    return made;
}

/* Tiles that cut no dimension need list none, and those that cut nothing suit any grid. */
static Status fit_tiles(Arena *arena, const HloSharding *given, Sharding *sharding)
{
    Sharding tiles = given->tiles;
    if (sharding_is_tiled(tiles) && tiles.rank != sharding->rank)
        return status_error(CODE_INVALID_ARGUMENT,
                            "the sharding %.200s has %d dimensions, but its array has %d",
                            hlo_sharding_string(arena, given), tiles.rank, sharding->rank);
    if (sharding_piece_count(tiles) > 1 && tiles.partition_count != sharding->partition_count)
        return status_error(
            CODE_INVALID_ARGUMENT,
            "the sharding %.200s must name each of the program's %d partitions once",
            hlo_sharding_string(arena, given), sharding->partition_count);
    for (int d = 0; d < tiles.rank && d < sharding->rank; d++)
        sharding->dims[d] = tiles.dims[d];
    sharding->terms = tiles.terms;
    sharding->manual = tiles.manual;
    sharding->copies = sharding_piece_count(tiles) > 1 ? tiles.copies : NULL;
    sharding->open = tiles.open;
    return STATUS_OK;
}

Status hlo_sharding_fit(Arena *arena, const HloSharding *given, int partition_count, int rank,
                        Sharding *out_sharding)
{
    *out_sharding = sharding_whole(arena, partition_count, rank);
    switch (given ? given->kind : HLO_SHARDING_UNKNOWN) {
    case HLO_SHARDING_TILED: return fit_tiles(arena, given, out_sharding);
    case HLO_SHARDING_UNKNOWN: out_sharding->open = UINT64_MAX; break;
    case HLO_SHARDING_MANUAL: out_sharding->manual = split_all(arena, partition_count); break;
    case HLO_SHARDING_UNREDUCED: out_sharding->terms = split_all(arena, partition_count); break;
    case HLO_SHARDING_UNREADABLE: return status_error(given->code, "%s", given->fault);
    case HLO_SHARDING_REPLICATED:
    case HLO_SHARDING_SINGLE: break;
    }
    return STATUS_OK;
}
