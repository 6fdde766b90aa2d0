/* Moves an array from the way in which the partitions hold it to the way in which an op needs it,
 * and remembers the outcome, so that no array moves twice. */
#include "hlo/build/sweep.h"
#include "passes/spmd/partitioner.h"
#include "passes/spmd/reshard.h"

Sharding whole_sharding(const Partitioner *partitioner, Shape shape)
{
    return sharding_whole(partitioner->scratch, partitioner->original->module->partition_count,
                          shape.rank);
}

Held *held_whole(Partitioner *partitioner, Holding holding, Shape shape, HloInstruction *value)
{
    /* A token says nothing but "afterwards", which each device can say for itself. */
    Held held = {shape.type == TYPE_TOKEN ? HELD_IN_PIECES : holding, shape,
                 whole_sharding(partitioner, shape), value};
    return ARENA_COPY(partitioner->scratch, &held, 1);
}

Held *held_in_pieces(Partitioner *partitioner, Shape shape, Sharding sharding,
                     HloInstruction *value)
{
    Held *held = held_whole(partitioner, HELD_IN_PIECES, shape, value);
    held->sharding = sharding;
    return held;
}

static HloInstruction *remember(Held *held, Held *other)
{
    other->next = held->next;
    held->next = other;
    return other->value;
}

static HloInstruction *build_piece(Partitioner *partitioner, Held *held, Sharding sharding)
{
    HloBuilder *builder = &partitioner->builder;
    Held from = *held;
    if (!split_equal(from.sharding.terms, sharding.terms)) {
        if (sharding.terms)
            return reshard_into_terms(
                builder, held_piece(partitioner, held, sharding_without_terms(sharding)),
                sharding.terms);
        if (sharding_equal(sharding_without_terms(from.sharding), sharding))
            return reshard_add_terms(builder, from.value, from.sharding);
        from.sharding = sharding_without_terms(from.sharding);
        from.value = held_piece(partitioner, held, from.sharding);
    }
    if (from.holding == HELD_BY_LEADER)
        return reshard_across(builder, from.value, from.shape, NULL, &sharding);
    if (reshard_is_local(from.sharding, sharding))
        return reshard_locally(builder, from.value, from.shape, from.sharding, sharding);
    return reshard_across(builder, from.value, from.shape, &from.sharding, &sharding);
}

HloInstruction *held_piece(Partitioner *partitioner, Held *held, Sharding sharding)
{
    if (held->holding == HELD_APART) {
        sweep_refuse(&partitioner->builder, held->value,
                     "its result differs between partitions, but is used outside a manual region");
        return held->value;
    }
    for (const Held *form = held; form; form = form->next)
        if (form->holding == HELD_IN_PIECES && sharding_equal(form->sharding, sharding))
            return form->value;
    HloInstruction *piece = build_piece(partitioner, held, sharding);
    return remember(held, held_in_pieces(partitioner, held->shape, sharding, piece));
}

HloInstruction *held_by_leader(Partitioner *partitioner, Held *held)
{
    for (const Held *form = held; form; form = form->next)
        if (form->holding == HELD_BY_LEADER || sharding_piece_count(form->sharding) == 1)
            return form->value;
    Sharding sharding = sharding_without_terms(held->sharding);
    HloInstruction *value = held_piece(partitioner, held, sharding);
    if (sharding_piece_count(sharding) == 1)
        return value;
    value = reshard_across(&partitioner->builder, value, held->shape, &sharding, NULL);
    return remember(held, held_whole(partitioner, HELD_BY_LEADER, held->shape, value));
}
