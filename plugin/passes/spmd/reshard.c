#include "passes/spmd/reshard.h"

#include <stdlib.h>

#include "hlo/analysis/match.h"
#include "hlo/build/phrases.h"

HloInstruction *own_entry(HloBuilder *builder, const Split *split, const int64_t *by_piece)
{
    if (!split)
        return build_scalar(builder, TYPE_S64, by_piece[0]);
    Shape shape = shape_array(builder->arena, TYPE_S64, 1, &(int64_t){split->partition_count});
    Literal table = literal_create(builder->arena, shape);
    for (int i = 0; i < split->partition_count; i++)
        literal_set_integer(table, i, by_piece[split->pieces[i]]);
    if (literal_is_splat(table))
        return build_scalar(builder, TYPE_S64, by_piece[0]);
    HloInstruction *id = hlo_build(builder, (HloInstruction){HLO_PARTITION_ID});
    return build_take(builder, hlo_constant(builder, table), 0, hlo_convert(builder, id, TYPE_S64));
}

HloInstruction *own_offset(HloBuilder *builder, const Split *split, int64_t step)
{
    int64_t *offsets = ARENA_ARRAY(builder->arena, int64_t, split_count(split));
    for (int i = 0; i < split_count(split); i++)
        offsets[i] = i * step;
    return own_entry(builder, split, offsets);
}

IntList reshard_lines(Arena *arena, Sharding others, const Split *split)
{
    const Split *rest = split_join(arena, others.terms, others.manual);
    for (int d = 0; d < others.rank; d++)
        rest = split_join(arena, rest, others.dims[d]);
    IntList partitions =
        sharding_devices(arena, (Sharding){others.partition_count, 1, &split, .manual = rest});
    RowsBuilder rows = {0};
    for (int first = 0, stride = partitions.count / split_count(split); first < stride; first++) {
        for (int i = first; i < partitions.count; i += stride)
            VECTOR_PUSH(arena, &rows, partitions.at[i]);
        VECTOR_PUSH(arena, &rows, ROW_END);
    }
    return (IntList){rows.count, rows.at};
}

HloCollective reshard_groups(const HloBuilder *builder, Sharding others, const Split *split)
{
    IntList lines = reshard_lines(builder->arena, others, split);
    RowsBuilder rows = {0};
    for (int64_t replica = 0; replica < builder->computation->module->replica_count; replica++)
        for (int i = 0; i < lines.count; i++)
            VECTOR_PUSH(builder->arena, &rows,
                        lines.at[i] +
                            (lines.at[i] == ROW_END ? 0 : replica * others.partition_count));
    return (HloCollective){{rows.count, rows.at}, .channel = 1, .has_global_ids = true};
}

HloInstruction *reshard_fold_terms(HloBuilder *builder, HloInstruction *value, Sharding sharding,
                                   HloComputation *reducer)
{
    HloCollective groups =
        reshard_groups(builder, sharding_without_terms(sharding), sharding.terms);
    return hlo_collective(builder, HLO_ALL_REDUCE, value, groups, value->shape, reducer);
}

HloInstruction *reshard_into_terms(HloBuilder *builder, HloInstruction *value, const Split *terms)
{
    if (!terms)
        return value;
    HloInstruction *is_first =
        build_compare_constant(builder, COMPARE_EQ, own_offset(builder, terms, 1), 0);
    return hlo_select(builder, build_splat(builder, is_first, hlo_dims(value)), value,
                      build_zeros(builder, value->shape));
}

HloInstruction *reshard_gather(HloBuilder *builder, HloInstruction *value, Sharding others,
                               const Split *split, int dimension)
{
    HloCollective collective = reshard_groups(builder, others, split);
    collective.dimension = dimension;
    Shape shape = shape_with_size(builder->arena, value->shape, dimension,
                                  value->shape.dims[dimension] * split->count);
    return hlo_collective(builder, HLO_ALL_GATHER, value, collective, shape, NULL);
}

/* Whether each piece under `fine` is one of some equal parts of a piece under `coarse`. */
static bool lies_within(const Split *fine, const Split *coarse, int64_t size)
{
    return split_extends(fine, coarse) && split_size(fine, size) * split_count(fine) ==
                                              split_size(coarse, size) * split_count(coarse);
}

static bool is_local(Shape shape, Sharding from, Sharding to)
{
    for (int d = 0; d < shape.rank; d++)
        if (from.dims[d] && !lies_within(to.dims[d], from.dims[d], shape.dims[d]))
            return false;
    return true;
}

static HloInstruction *slice_locally(HloBuilder *builder, HloInstruction *value, Shape shape,
                                     Sharding from, Sharding to)
{
    Shape piece = sharding_local_shape(builder->arena, to, shape);
    HloInstruction *starts[MAX_RANK];
    HloPadDimension padding[MAX_RANK];
    bool is_uneven = false;
    for (int d = 0; d < shape.rank; d++) {
        const Split *cut = split_minor(builder->arena, to.dims[d], split_count(from.dims[d]));
        starts[d] = own_offset(builder, cut, piece.dims[d]);
        padding[d] =
            (HloPadDimension){.high = piece.dims[d] * split_count(cut) - value->shape.dims[d]};
        is_uneven |= padding[d].high > 0;
    }
    if (is_uneven)
        value = hlo_pad(builder, value, build_zeros(builder, shape_scalar(shape.type)), padding);
    return hlo_dynamic_slice(builder, value, starts, (IntList){piece.rank, piece.dims});
}

/* What the pieces of two partitions share along a dimension, as in a row of a reshard. */
static bool find_overlap(const Split *from, const Split *to, int64_t size, int source, int target,
                         int64_t out_box[3])
{
    int64_t had = split_size(from, size), old = had * split_piece(from, source);
    int64_t wanted = split_size(to, size), new = wanted *split_piece(to, target);
    int64_t start = max_int(old, new), end = min_int(min_int(old + had, new + wanted), size);
    out_box[0] = start - old;
    out_box[1] = start - new;
    out_box[2] = max_int(end - start, 0);
    return end > start;
}

static void add_move(Arena *arena, RowsBuilder *moves, Shape shape, Sharding from, Sharding to,
                     int source, int target)
{
    int64_t move[MOVE_BOX + 3 * MAX_RANK] = {0, source, target};
    for (int d = 0; d < shape.rank; d++)
        if (!find_overlap(from.dims[d], to.dims[d], shape.dims[d], source, target,
                          move + MOVE_BOX + 3 * d))
            return;
    rows_add(arena, moves, (IntList){MOVE_BOX + 3 * shape.rank, move});
}

/* Neighbours in the grid tend to share a process. */
static int nearest(const int64_t *holders, int64_t count, int target)
{
    int64_t best = holders[0];
    for (int64_t i = 1; i < count; i++)
        best = llabs(holders[i] - target) < llabs(best - target) ? holders[i] : best;
    return (int)best;
}

static HloInstruction *exchange_boxes(HloBuilder *builder, HloInstruction *value, Shape shape,
                                      Sharding from, Sharding to)
{
    Arena *arena = builder->arena;
    IntList holders = sharding_devices(arena, from);
    int64_t copies = holders.count / sharding_piece_count(from);
    RowsBuilder moves = {0};
    for (int target = 0; target < holders.count; target++)
        for (int64_t first = copies * split_piece(from.manual, target); first < holders.count;
             first += copies * split_count(from.manual))
            add_move(arena, &moves, shape, from, to, nearest(holders.at + first, copies, target),
                     target);
    return hlo_collective(builder, HLO_RESHARD, value, (HloCollective){{moves.count, moves.at}},
                          sharding_local_shape(arena, to, shape), NULL);
}

static HloInstruction *permute(HloBuilder *builder, HloInstruction *value, Sharding from,
                               Sharding to)
{
    IntList sources = sharding_devices(builder->arena, from);
    IntList targets = sharding_devices(builder->arena, to);
    RowsBuilder pairs = {0};
    for (int i = 0; i < sources.count; i++)
        rows_add(builder->arena, &pairs, INT_LIST(sources.at[i], targets.at[i]));
    return hlo_collective(builder, HLO_COLLECTIVE_PERMUTE, value,
                          (HloCollective){{pairs.count, pairs.at}, .channel = 1}, value->shape,
                          NULL);
}

/* Neither sharding has terms, and both have the same manual groups. */
static HloInstruction *move(HloBuilder *builder, HloInstruction *value, Shape shape, Sharding from,
                            Sharding to)
{
    int changes = 0, changed = 0;
    bool is_permuted = sharding_piece_count(from) == from.partition_count;
    for (int d = 0; d < shape.rank; d++) {
        is_permuted &= split_count(from.dims[d]) == split_count(to.dims[d]);
        if (!split_equal(from.dims[d], to.dims[d])) {
            changes++;
            changed = d;
        }
    }
    if (changes == 0)
        return value;
    if (is_local(shape, from, to))
        return slice_locally(builder, value, shape, from, to);
    const Split *old = from.dims[changed], *new = to.dims[changed];
    if (changes == 1 && lies_within(old, new, shape.dims[changed]))
        return reshard_gather(builder, value, to,
                              split_minor(builder->arena, old, split_count(new)), changed);
    return is_permuted ? permute(builder, value, from, to)
                       : exchange_boxes(builder, value, shape, from, to);
}

/* How `to` cuts the pieces of `from` further along a dimension, if it does so evenly. */
static const Split *further_split(Arena *arena, Shape shape, Sharding from, Sharding to, int d)
{
    return lies_within(to.dims[d], from.dims[d], shape.dims[d])
               ? split_minor(arena, to.dims[d], split_count(from.dims[d]))
               : NULL;
}

/* Adds up the terms of `*from`, of no more of the array than `to` needs. */
static HloInstruction *add_terms(HloBuilder *builder, HloInstruction *value, Shape shape,
                                 Sharding *from, Sharding to)
{
    Arena *arena = builder->arena;
    HloComputation *adder = hlo_reducer(builder, HLO_ADD, shape.type);
    for (int d = 0; d < shape.rank; d++) {
        Sharding finer = sharding_with_split(arena, *from, d, to.dims[d]);
        if (further_split(arena, shape, *from, to, d) && sharding_is_valid(arena, finer)) {
            value = slice_locally(builder, value, shape, *from, finer);
            *from = finer;
        }
    }
    for (int d = 0; d < shape.rank; d++) {
        const Split *split = further_split(arena, shape, *from, to, d);
        if (!split || !split_contains(arena, from->terms, split))
            continue;
        from->terms = split_without(arena, from->terms, split);
        HloCollective collective = reshard_groups(builder, *from, split);
        collective.dimension = d;
        *from = sharding_with_split(arena, *from, d, to.dims[d]);
        value = hlo_collective(builder, HLO_REDUCE_SCATTER, value, collective,
                               sharding_local_shape(arena, *from, shape), adder);
    }
    value = from->terms ? reshard_fold_terms(builder, value, *from, adder) : value;
    from->terms = NULL;
    return value;
}

/* Where a split is to become terms, each term is its piece among zeros, and nothing moves. */
static HloInstruction *pad_into_terms(HloBuilder *builder, HloInstruction *value, Shape shape,
                                      Sharding *from, Sharding *to)
{
    Arena *arena = builder->arena;
    for (int d = 0; d < shape.rank; d++) {
        const Split *split = further_split(arena, shape, *to, *from, d);
        if (!split || !split_contains(arena, to->terms, split))
            continue;
        *from = sharding_with_split(arena, *from, d, to->dims[d]);
        to->manual = from->manual = split_join(arena, from->manual, split);
        to->terms = split_without(arena, to->terms, split);
        HloInstruction *starts[MAX_RANK];
        for (int k = 0; k < shape.rank; k++)
            starts[k] = own_offset(builder, k == d ? split : NULL, value->shape.dims[k]);
        value = hlo_dynamic_update(builder,
                                   build_zeros(builder, sharding_local_shape(arena, *from, shape)),
                                   value, starts);
    }
    return value;
}

/* Terms that both shardings have are as good as manual groups. Leaves `to` the terms it lacks. */
static void set_aside_shared_terms(Arena *arena, Sharding *from, Sharding *to)
{
    if (to->terms && split_contains(arena, from->terms, to->terms)) {
        from->manual = split_join(arena, from->manual, to->terms);
        from->terms = split_without(arena, from->terms, to->terms);
        to->terms = NULL;
    } else if (from->terms && split_contains(arena, to->terms, from->terms)) {
        from->manual = split_join(arena, from->manual, from->terms);
        to->terms = split_without(arena, to->terms, from->terms);
        from->terms = NULL;
    }
    to->manual = from->manual;
    from->copies = to->copies = NULL;
}

HloInstruction *reshard(HloBuilder *builder, HloInstruction *value, Shape shape, Sharding from,
                        Sharding to)
{
    if (match_empty(shape))
        return build_zeros(builder, sharding_local_shape(builder->arena, to, shape));
    set_aside_shared_terms(builder->arena, &from, &to);
    if (from.terms)
        value = add_terms(builder, value, shape, &from, to);
    if (to.terms)
        value = pad_into_terms(builder, value, shape, &from, &to);
    value = move(builder, value, shape, from, sharding_without_terms(to));
    return reshard_into_terms(builder, value, to.terms);
}

double reshard_cost(Arena *scratch, Shape shape, Sharding from, Sharding to)
{
    double cost = 0;
    set_aside_shared_terms(scratch, &from, &to);
    if (from.terms) {
        double size = (double)shape_byte_size(sharding_local_shape(scratch, from, shape));
        bool is_scattered = false;
        for (int d = 0; d < shape.rank; d++) {
            const Split *split = further_split(scratch, shape, from, to, d);
            if (!split || !split_contains(scratch, from.terms, split))
                continue;
            from = sharding_with_split(scratch, from, d, to.dims[d]);
            is_scattered = true;
        }
        cost = MEETING_COST + (is_scattered ? 1 : 2) * size * (1 - 1.0 / from.terms->count);
    }
    if (is_local(shape, from, to))
        return cost;
    double kept = 0;
    for (int partition = 0; partition < to.partition_count; partition++) {
        double size = type_size(shape.type);
        for (int d = 0; d < shape.rank; d++) {
            int64_t box[3];
            find_overlap(from.dims[d], to.dims[d], shape.dims[d], partition, partition, box);
            size *= (double)box[2];
        }
        kept += size / to.partition_count;
    }
    return cost + MEETING_COST + (double)shape_byte_size(sharding_local_shape(scratch, to, shape)) -
           kept;
}
