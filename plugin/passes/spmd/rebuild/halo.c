#include "passes/spmd/rebuild/halo.h"

#include "hlo/analysis/match.h"
#include "hlo/build/phrases.h"
#include "passes/spmd/reshard.h"

/* Indices from `start` up to, but not including, `end`. */
typedef struct {
    int64_t start, end;
} HaloStretch;

static HaloStretch intersect(HaloStretch a, HaloStretch b)
{
    return (HaloStretch){max_int(a.start, b.start), min_int(a.end, b.end)};
}

int64_t *halo_starts(Arena *arena, const Split *split, int64_t first, int64_t step)
{
    int64_t *starts = ARENA_ARRAY(arena, int64_t, split_count(split));
    for (int i = 0; i < split_count(split); i++)
        starts[i] = first + i * step;
    return starts;
}

static HloInstruction *pad_along(HloBuilder *builder, HloInstruction *value, int dimension,
                                 HloPadDimension amounts, HloInstruction *fill)
{
    if (!amounts.low && !amounts.high && !amounts.interior)
        return value;
    HloPadDimension padding[MAX_RANK] = {0};
    padding[dimension] = amounts;
    fill = fill ? fill : build_zeros(builder, shape_scalar(value->shape.type));
    return hlo_pad(builder, value, fill, padding);
}

static HloInstruction *slice_from(HloBuilder *builder, HloInstruction *value, int dimension,
                                  HloInstruction *start, int64_t size)
{
    int64_t known;
    if (match_integer(start, &known) && known >= 0 && known + size <= value->shape.dims[dimension])
        return build_slice_along(builder, value, dimension, known, known + size);
    HloInstruction *starts[MAX_RANK], *zero = build_scalar(builder, TYPE_S64, 0);
    for (int d = 0; d < value->shape.rank; d++)
        starts[d] = d == dimension ? start : zero;
    Shape shape = shape_with_size(builder->arena, value->shape, dimension, size);
    return hlo_dynamic_slice(builder, value, starts, (IntList){shape.rank, shape.dims});
}

/* A dynamic slice clamps its start, so one that is further out takes only padding. */
HloInstruction *build_padded_slice(HloBuilder *builder, HloInstruction *value, int dimension,
                                   HloInstruction *start, int64_t size)
{
    value = pad_along(builder, value, dimension, (HloPadDimension){size, size}, NULL);
    return slice_from(builder, value, dimension, build_with_constant(builder, HLO_ADD, start, size),
                      size);
}

HloInstruction *build_within(HloBuilder *builder, IntList dims, int dimension,
                             HloInstruction *start, int64_t length)
{
    IntList line = {1, &dims.at[dimension]};
    HloInstruction *index = hlo_binary(builder, HLO_ADD, build_iota(builder, TYPE_S64, line, 0),
                                       build_splat(builder, start, line));
    HloInstruction *is_inside = build_compare_constant(builder, COMPARE_GE, index, 0);
    is_inside = hlo_binary(builder, HLO_AND, is_inside,
                           build_compare_constant(builder, COMPARE_LT, index, length));
    return hlo_broadcast(builder, is_inside, dims, INT_LIST(dimension));
}

/* The same as a padded slice, with a known start for each piece, and so with less padding. */
static HloInstruction *slice_by_piece(HloBuilder *builder, HloInstruction *value, HaloAxis axis,
                                      const int64_t *starts, int64_t size)
{
    int count = split_count(axis.split);
    int64_t length = value->shape.dims[axis.dimension];
    int64_t *shifted = ARENA_ARRAY(builder->arena, int64_t, count);
    HloPadDimension margins = {0};
    for (int i = 0; i < count; i++) {
        shifted[i] = clamp_int(starts[i], -size, length);
        margins.low = max_int(margins.low, -shifted[i]);
        margins.high = max_int(margins.high, shifted[i] + size - length);
    }
    for (int i = 0; i < count; i++)
        shifted[i] += margins.low;
    value = pad_along(builder, value, axis.dimension, margins, NULL);
    return slice_from(builder, value, axis.dimension, own_entry(builder, axis.split, shifted),
                      size);
}

/* One reshard, in which each piece gets `size` elements from its start on, if it `needs` them. */
static HloInstruction *transfer(HloBuilder *builder, HloInstruction *value, HaloAxis axis,
                                const int64_t *starts, int64_t size, const HaloStretch *needs)
{
    Arena *arena = builder->arena;
    Shape shape = value->shape;
    int64_t held = shape.dims[axis.dimension], move[MOVE_BOX + 3 * MAX_RANK] = {0};
    int64_t *box = move + MOVE_BOX + 3 * axis.dimension;
    for (int d = 0; d < shape.rank; d++)
        move[MOVE_BOX + 3 * d + 2] = shape.dims[d];
    Sharding others = sharding_with_split(arena, axis.sharding, axis.dimension, NULL);
    RowsBuilder moves = {0};
    HaloStretch sent = {held, 0};
    for (IntList lines = reshard_lines(arena, others, axis.split), line;
         rows_next(&lines, &line);) {
        for (int to = 0; to < line.count; to++) {
            HaloStretch wanted = intersect(needs[to], (HaloStretch){starts[to], starts[to] + size});
            for (int64_t at = wanted.start; at < wanted.end; at += box[2]) {
                move[MOVE_SOURCE] = line.at[at / held];
                move[MOVE_TARGET] = line.at[to];
                box[0] = at % held;
                box[1] = at - starts[to];
                box[2] = min_int(held - box[0], wanted.end - at);
                rows_add(arena, &moves, (IntList){MOVE_BOX + 3 * shape.rank, move});
                sent =
                    (HaloStretch){min_int(sent.start, box[0]), max_int(sent.end, box[0] + box[2])};
            }
        }
    }
    /* With only its edge as the operand, the piece need never be in memory. */
    if (moves.count && 2 * (sent.end - sent.start) <= held) {
        value = build_slice_along(builder, value, axis.dimension, sent.start, sent.end);
        for (int i = (int)(box - move); i < moves.count; i += MOVE_BOX + 3 * shape.rank + 1)
            moves.at[i] -= sent.start;
    }
    return hlo_collective(builder, HLO_RESHARD, value, (HloCollective){{moves.count, moves.at}},
                          shape_with_size(arena, shape, axis.dimension, size), NULL);
}

HloInstruction *halo_fetch(HloBuilder *builder, HloInstruction *value, HaloAxis axis,
                           const int64_t *starts, int64_t size)
{
    if (!axis.sharding.dims[axis.dimension])
        return slice_by_piece(builder, value, axis, starts, size);
    Arena *arena = builder->arena;
    int count = axis.split->count, part_count = 0;
    int64_t held = value->shape.dims[axis.dimension], before = 0, after = 0;
    HaloStretch *needs = ARENA_ARRAY(arena, HaloStretch, count);
    for (int i = 0; i < count; i++) {
        needs[i] =
            intersect((HaloStretch){starts[i], starts[i] + size}, (HaloStretch){0, axis.length});
        if (needs[i].start < needs[i].end) {
            before = max_int(before, i * held - needs[i].start);
            after = max_int(after, needs[i].end - (i + 1) * held);
        }
    }
    /* Joining the halos to the piece is free only if the kernels know where they meet. */
    bool is_uniform = true;
    for (int i = 1; i < count; i++)
        is_uniform &= starts[i] - starts[i - 1] == held;
    if (before + after > (is_uniform ? size / 2 : 0))
        return transfer(builder, value, axis, starts, size, needs);

    HloInstruction *parts[3];
    if (before)
        parts[part_count++] = transfer(
            builder, value, axis, halo_starts(arena, axis.split, -before, held), before, needs);
    parts[part_count++] = value;
    if (after)
        parts[part_count++] = transfer(builder, value, axis,
                                       halo_starts(arena, axis.split, held, held), after, needs);
    int64_t *offsets = halo_starts(arena, axis.split, before, -held);
    for (int i = 0; i < count; i++)
        offsets[i] += starts[i];
    value = part_count > 1 ? hlo_concatenate(builder, part_count, parts, axis.dimension) : value;
    return slice_by_piece(builder, value, axis, offsets, size);
}

HloInstruction *halo_mask(HloBuilder *builder, HloInstruction *value, HaloAxis axis,
                          const int64_t *starts, HloInstruction *fill)
{
    bool is_inside = true;
    for (int i = 0; i < split_count(axis.split); i++)
        is_inside &= starts[i] >= 0 && starts[i] + value->shape.dims[axis.dimension] <= axis.length;
    if (is_inside)
        return value;
    HloInstruction *mask = build_within(builder, hlo_dims(value), axis.dimension,
                                        own_entry(builder, axis.split, starts), axis.length);
    return hlo_select(builder, mask, value, build_splat(builder, fill, hlo_dims(value)));
}

HloInstruction *halo_fetch_window(HloBuilder *builder, HloInstruction *value, HaloAxis axis,
                                  int64_t step, int64_t span, HloInstruction *fill,
                                  HloWindowDimension *window)
{
    /* A piece may begin in a hole, which is `phases[i]` past an element. */
    int64_t dilation = window->base_dilation, latest = 0;
    int64_t *starts = halo_starts(builder->arena, axis.split, -window->pad_low, step);
    int64_t *phases = ARENA_COPY(builder->arena, starts, split_count(axis.split));
    for (int i = 0; i < split_count(axis.split); i++) {
        starts[i] = divide_down(starts[i], dilation);
        phases[i] -= starts[i] * dilation;
        latest = max_int(latest, phases[i]);
    }
    int64_t size = divide_up(latest + span, dilation);
    value = halo_fetch(builder, value, axis, starts, size);
    if (window->pad_low > 0 || window->pad_high > 0)
        value = halo_mask(builder, value, axis, starts, fill);
    window->pad_low = -latest;
    window->pad_high = latest + span - (size - 1) * dilation - 1;
    if (step % dilation == 0)
        return value;
    value = pad_along(builder, value, axis.dimension,
                      (HloPadDimension){0, window->pad_high, dilation - 1}, fill);
    window->pad_low = window->pad_high = 0;
    window->base_dilation = 1;
    return slice_by_piece(builder, value, axis, phases, span);
}
