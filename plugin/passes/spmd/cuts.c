/* Goes between the shardings of an op's arrays and the cut of the op. */
#include "hlo/analysis/reshape_map.h"
#include "hlo/collective.h"
#include "passes/spmd/factors.h"

bool sharding_refine(Arena *arena, Sharding *sharding, int dimension, const Split *split,
                     int64_t limit, int64_t divisor)
{
    const Split *old = sharding->dims[dimension];
    for (int count = (int)min_int(split_count(split), limit); count > split_count(old); count--) {
        if (split->count % count || divisor % count)
            continue;
        const Split *part = sharding->dims[dimension] = split_major(arena, split, count);
        if (split_extends(part, old) && sharding_is_valid(arena, *sharding)) {
            sharding->copies = NULL;
            return true;
        }
        sharding->dims[dimension] = old;
    }
    return false;
}

static bool keeps_groups(const Split *split, IntList groups)
{
    for (IntList group; rows_next(&groups, &group);)
        for (int i = 1; i < group.count; i++)
            if (split->pieces[group.at[i] % split->partition_count] !=
                split->pieces[group.at[0] % split->partition_count])
                return false;
    return true;
}

void factors_adopt(Arena *arena, const OpFactors *factors, int array, Sharding sharding,
                   unsigned kinds, Sharding *cut)
{
    for (int d = 0; d < sharding.rank; d++) {
        int factor = factors->of[array][d];
        if (factor != NO_FACTOR && sharding.dims[d] && kinds >> factors->list.at[factor].kind & 1 &&
            keeps_groups(sharding.dims[d], factors->groups))
            sharding_refine(arena, cut, factor, sharding.dims[d], MAX_GRID_SIZE,
                            factors->list.at[factor].divisor);
    }
}

Sharding factors_project(Arena *arena, const OpFactors *factors, int array, Sharding cut)
{
    Sharding sharding = sharding_whole(arena, cut.partition_count, factors->shapes[array].rank);
    sharding.manual = cut.manual;
    sharding.terms =
        array < factors->linear_count || array >= factors->operand_count ? cut.terms : NULL;
    for (int d = 0; d < sharding.rank; d++)
        if (factors->of[array][d] != NO_FACTOR)
            sharding.dims[d] = cut.dims[factors->of[array][d]];
    for (int f = 0; f < cut.rank && array >= factors->operand_count; f++)
        if (factors->list.at[f].kind == FACTOR_FOLDED || factors->list.at[f].kind == FACTOR_PICKED)
            sharding.terms = split_join(arena, sharding.terms, cut.dims[f]);
    return sharding;
}

/* The split of some dimensions taken as one, as far as its pieces are equal and contiguous. */
static const Split *merge_splits(Arena *arena, Sharding sharding, Shape shape, DimSet dims)
{
    const Split *merged = NULL;
    for (; dims; dims &= dims - 1) {
        int d = __builtin_ctzll(dims), count = split_count(sharding.dims[d]);
        if (shape.dims[d] % count == 0)
            merged = split_join(arena, merged, sharding.dims[d]);
        if (shape.dims[d] != count)
            break;
    }
    return merged;
}

/* The reverse. Returns the major part of `merged` that it could place. */
static const Split *place_split(Arena *arena, const Split *merged, Shape shape, DimSet dims,
                                Sharding *sharding)
{
    const Split *placed = NULL;
    for (; dims; dims &= dims - 1) {
        int d = __builtin_ctzll(dims);
        int count = (int)greatest_common_divisor(shape.dims[d], split_count(merged));
        sharding->dims[d] = split_major(arena, merged, count);
        placed = split_join(arena, placed, sharding->dims[d]);
        merged = shape.dims[d] == count ? split_minor(arena, merged, count) : NULL;
    }
    return placed;
}

ReshapeCut reshape_cut(Arena *arena, Sharding sharding, Shape from, Shape to)
{
    ReshapeCut cut = {sharding_whole(arena, sharding.partition_count, from.rank),
                      sharding_whole(arena, sharding.partition_count, to.rank)};
    cut.from.terms = cut.to.terms = sharding.terms;
    cut.from.manual = cut.to.manual = sharding.manual;
    ReshapeGroup groups[MAX_RANK];
    int count =
        reshape_groups((IntList){from.rank, from.dims}, (IntList){to.rank, to.dims}, groups);
    for (const ReshapeGroup *group = groups; group < groups + count; group++) {
        const Split *kept = merge_splits(arena, sharding, from, group->from);
        for (int before = 0; split_count(kept) != before;) {
            before = split_count(kept);
            kept = place_split(arena, kept, to, group->to, &cut.to);
            kept = place_split(arena, kept, from, group->from, &cut.from);
        }
        /* A finer split of the first dimension can stay, if elements pass between neighbours. */
        int first_from = __builtin_ctzll(group->from), first_to = __builtin_ctzll(group->to);
        const Split *first = sharding.dims[first_from];
        if (split_count(first) > split_count(kept) && first->count <= to.dims[first_to]) {
            place_split(arena, NULL, to, group->to, &cut.to);
            place_split(arena, NULL, from, group->from, &cut.from);
            cut.from.dims[first_from] = cut.to.dims[first_to] = first;
        }
    }
    return cut;
}
