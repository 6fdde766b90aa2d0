/* Moves an array from the way in which the partitions hold it to the way in which an op needs it,
 * and remembers the outcome, so that no array moves twice. */
#include "passes/spmd/partitioner.h"
#include "passes/spmd/reshard.h"
#include "passes/sweep.h"

Tiling whole_tiling(const Partitioner *partitioner, Shape shape)
{
    return tiling_whole(partitioner->scratch, partitioner->original->module->partition_count,
                        shape.rank);
}

Held *held_whole(Partitioner *partitioner, Holding holding, Shape shape, HloInstruction *value)
{
    /* A token says nothing but "afterwards", which each device can say for itself. */
    Held held = {shape.type == TYPE_TOKEN ? HELD_IN_PIECES : holding, shape,
                 whole_tiling(partitioner, shape), value};
    return ARENA_COPY(partitioner->scratch, &held, 1);
}

Held *held_in_pieces(Partitioner *partitioner, Shape shape, Tiling tiling, HloInstruction *value)
{
    Held *held = held_whole(partitioner, HELD_IN_PIECES, shape, value);
    held->tiling = tiling;
    return held;
}

static HloInstruction *remember(Held *held, Held *other)
{
    other->next = held->next;
    held->next = other;
    return other->value;
}

static HloInstruction *build_piece(Partitioner *partitioner, Held *held, Tiling tiling)
{
    HloBuilder *builder = &partitioner->builder;
    Held from = *held;
    if (!split_equal(from.tiling.terms, tiling.terms)) {
        if (tiling.terms)
            return reshard_into_terms(
                builder, held_piece(partitioner, held, tiling_without_terms(tiling)), tiling.terms);
        if (tiling_equal(tiling_without_terms(from.tiling), tiling))
            return reshard_add_terms(builder, from.value, from.tiling);
        from.tiling = tiling_without_terms(from.tiling);
        from.value = held_piece(partitioner, held, from.tiling);
    }
    if (from.holding == HELD_BY_LEADER)
        return reshard_across(builder, from.value, from.shape, NULL, &tiling);
    if (reshard_is_local(from.tiling, tiling))
        return reshard_locally(builder, from.value, from.shape, from.tiling, tiling);
    return reshard_across(builder, from.value, from.shape, &from.tiling, &tiling);
}

HloInstruction *held_piece(Partitioner *partitioner, Held *held, Tiling tiling)
{
    if (held->holding == HELD_APART) {
        sweep_refuse(&partitioner->builder, held->value,
                     "its result differs between partitions, but is used outside a manual region");
        return held->value;
    }
    for (const Held *form = held; form; form = form->next)
        if (form->holding == HELD_IN_PIECES && tiling_equal(form->tiling, tiling))
            return form->value;
    HloInstruction *piece = build_piece(partitioner, held, tiling);
    return remember(held, held_in_pieces(partitioner, held->shape, tiling, piece));
}

HloInstruction *held_by_leader(Partitioner *partitioner, Held *held)
{
    for (const Held *form = held; form; form = form->next)
        if (form->holding == HELD_BY_LEADER || tiling_piece_count(form->tiling) == 1)
            return form->value;
    Tiling tiling = tiling_without_terms(held->tiling);
    HloInstruction *value = held_piece(partitioner, held, tiling);
    if (tiling_piece_count(tiling) == 1)
        return value;
    value = reshard_across(&partitioner->builder, value, held->shape, &tiling, NULL);
    return remember(held, held_whole(partitioner, HELD_BY_LEADER, held->shape, value));
}
