#include "passes/spmd/reshard.h"

#include <stdlib.h>

#include "base/integer.h"
#include "hlo/build/phrases.h"
#include "hlo/collective.h"

bool reshard_is_local(Sharding from, Sharding to)
{
    for (int d = 0; d < to.rank; d++) {
        int old = split_count(from.dims[d]), new = split_count(to.dims[d]);
        if (new % old)
            return false;
        for (int i = 0; old > 1 && i < to.partition_count; i++)
            if (split_piece(to.dims[d], i) / (new / old) != split_piece(from.dims[d], i))
                return false;
    }
    return true;
}

/* The running partition's piece, as an s64 scalar. */
static HloInstruction *own_piece(HloBuilder *builder, const Split *split)
{
    Shape shape = shape_array(builder->arena, TYPE_S64, 1, &(int64_t){split->partition_count});
    Literal table = literal_create(builder->arena, shape);
    for (int i = 0; i < split->partition_count; i++)
        literal_set_integer(table, i, split->pieces[i]);
    HloInstruction *id = hlo_build(builder, (HloInstruction){HLO_PARTITION_ID});
    return build_take(builder, hlo_constant(builder, table), 0, hlo_convert(builder, id, TYPE_S64));
}

HloInstruction *reshard_locally(HloBuilder *builder, HloInstruction *value, Shape shape,
                                Sharding from, Sharding to)
{
    Shape piece = sharding_local_shape(builder->arena, to, shape);
    if (shape_same_dims(piece, value->shape))
        return value;
    HloInstruction *starts[MAX_RANK];
    for (int d = 0; d < shape.rank; d++) {
        const Split *cut = split_minor(builder->arena, to.dims[d], split_count(from.dims[d]));
        starts[d] =
            cut ? build_with_constant(builder, HLO_MULTIPLY, own_piece(builder, cut), piece.dims[d])
                : build_scalar(builder, TYPE_S64, 0);
    }
    return hlo_dynamic_slice(builder, value, starts, (IntList){piece.rank, piece.dims});
}

/* Where a partition's piece begins along a dimension, and how long it is. */
static int64_t piece_start(const Sharding *sharding, Shape shape, int d, int partition,
                           int64_t *out_size)
{
    const Split *split = sharding ? sharding->dims[d] : NULL;
    *out_size = shape.dims[d] / split_count(split);
    return *out_size * split_piece(split, partition);
}

/* Adds the move from `source` to `target`, if their pieces overlap. */
static void add_move(Arena *arena, RowsBuilder *moves, Shape shape, const Sharding *from,
                     const Sharding *to, int source, int target)
{
    if (from && to && split_piece(from->terms, source) != split_piece(to->terms, target))
        return;
    int64_t move[MOVE_BOX + 3 * MAX_RANK] = {0, source, target}, *next = move + MOVE_BOX;
    for (int d = 0; d < shape.rank; d++) {
        int64_t had, wanted;
        int64_t old = piece_start(from, shape, d, source, &had);
        int64_t new = piece_start(to, shape, d, target, &wanted);
        int64_t start = max_int(old, new), size = min_int(old + had, new + wanted) - start;
        if (size <= 0)
            return;
        *next++ = start - old;
        *next++ = start - new;
        *next++ = size;
    }
    rows_add(arena, moves, (IntList){(int)(next - move), move});
}

/* Neighbours in the grid tend to share a process. */
static int nearest(const int64_t *holders, int64_t count, int target)
{
    int64_t best = holders[0];
    for (int64_t i = 1; i < count; i++)
        best = llabs(holders[i] - target) < llabs(best - target) ? holders[i] : best;
    return (int)best;
}

HloInstruction *reshard_across(HloBuilder *builder, HloInstruction *value, Shape shape,
                               const Sharding *from, const Sharding *to)
{
    Arena *arena = builder->arena;
    IntList holders = from ? sharding_devices(arena, *from) : INT_LIST(0);
    int64_t copies = from ? holders.count / sharding_piece_count(*from) : 1;
    RowsBuilder moves = {0};
    for (int target = 0; target < (to ? to->partition_count : 1); target++)
        for (int64_t first = 0; first < holders.count; first += copies)
            add_move(arena, &moves, shape, from, to, nearest(holders.at + first, copies, target),
                     target);
    Shape piece = to ? sharding_local_shape(arena, *to, shape) : shape;
    return hlo_collective(builder, HLO_RESHARD, value, (HloCollective){{moves.count, moves.at}},
                          piece, NULL);
}

/* The groups of `size` that lie `stride` apart in the sharding's array of partitions, in each
 * replica. */
static HloCollective groups_along(const HloBuilder *builder, Sharding sharding, int64_t stride,
                                  int size)
{
    IntList partitions = sharding_devices(builder->arena, sharding);
    RowsBuilder rows = {0};
    for (int64_t replica = 0; replica < builder->computation->module->replica_count; replica++) {
        for (int first = 0; first < partitions.count; first++) {
            if (first / stride % size)
                continue;
            for (int i = 0; i < size; i++)
                VECTOR_PUSH(builder->arena, &rows,
                            replica * partitions.count + partitions.at[first + i * stride]);
            VECTOR_PUSH(builder->arena, &rows, ROW_END);
        }
    }
    return (HloCollective){{rows.count, rows.at}, .channel = 1, .has_global_ids = true};
}

HloInstruction *reshard_fold_terms(HloBuilder *builder, HloInstruction *value, Sharding sharding,
                                   HloComputation *reducer)
{
    int64_t copies = sharding.partition_count / sharding_piece_count(sharding);
    return hlo_collective(builder, HLO_ALL_REDUCE, value,
                          groups_along(builder, sharding, copies, sharding.terms->count),
                          value->shape, reducer);
}

HloInstruction *reshard_add_terms(HloBuilder *builder, HloInstruction *value, Sharding sharding)
{
    if (!sharding.terms)
        return value;
    return reshard_fold_terms(builder, value, sharding,
                              hlo_reducer(builder, HLO_ADD, value->shape.type));
}

HloInstruction *reshard_into_terms(HloBuilder *builder, HloInstruction *value, const Split *terms)
{
    if (!terms)
        return value;
    HloInstruction *is_first =
        build_compare_constant(builder, COMPARE_EQ, own_piece(builder, terms), 0);
    return hlo_select(builder, build_splat(builder, is_first, hlo_dims(value)), value,
                      build_zeros(builder, value->shape));
}

HloInstruction *reshard_gather(HloBuilder *builder, HloInstruction *value, Sharding sharding,
                               int dimension)
{
    int count = split_count(sharding.dims[dimension]);
    if (count == 1)
        return value;
    int64_t stride = sharding.partition_count;
    for (int d = 0; d <= dimension; d++)
        stride /= split_count(sharding.dims[d]);
    HloCollective collective = groups_along(builder, sharding, stride, count);
    collective.dimension = dimension;
    Shape shape = shape_with_size(builder->arena, value->shape, dimension,
                                  value->shape.dims[dimension] * count);
    return hlo_collective(builder, HLO_ALL_GATHER, value, collective, shape, NULL);
}

/* The part of a split that cuts the array just inside its first `outer` blocks, in at most `limit`
 * pieces. */
static const Split *split_inside(Arena *arena, Sharding sharding, Shape shape, int64_t outer,
                                 int64_t limit)
{
    int64_t before = 1;
    for (int d = 0; d < shape.rank; before *= shape.dims[d++]) {
        int64_t after = before * split_count(sharding.dims[d]);
        if (outer % before || after % outer || after == outer)
            continue;
        const Split *rest = split_minor(arena, sharding.dims[d], (int)(outer / before));
        return split_major(arena, rest, (int)greatest_common_divisor(after / outer, limit));
    }
    return NULL;
}

Sharding sharding_reshape(Arena *arena, Sharding sharding, Shape from, Shape to)
{
    Sharding reshaped = sharding_whole(arena, sharding.partition_count, to.rank);
    reshaped.terms = sharding.terms;
    int64_t before = 1;
    for (int d = 0; d < to.rank && shape_element_count(to) > 0; before *= to.dims[d++]) {
        for (const Split *next;;) {
            int count = split_count(reshaped.dims[d]);
            if (!(next = split_inside(arena, sharding, from, before * count, to.dims[d] / count)))
                break;
            reshaped.dims[d] = split_join(arena, reshaped.dims[d], next);
        }
    }
    return reshaped;
}
