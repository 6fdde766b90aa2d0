/* Moves an array from the ways in which the partitions hold it to the way in which an op needs it,
 * and remembers the outcome. */
#include <math.h>

#include "hlo/build/sweep.h"
#include "passes/spmd/rebuild/partitioner.h"
#include "passes/spmd/reshard.h"

/* A large gathered copy is forgotten once a few others have been gathered since its last use. So a
 * layer's weights are gathered again for its gradient, and the model is never whole on a device. */
enum { LARGE_COPY = 64 << 10, COPIES_KEPT = 2 };

Sharding whole_sharding(const Partitioner *partitioner, Shape shape, const Split *manual)
{
    Sharding sharding = sharding_whole(partitioner->scratch,
                                       partitioner->original->module->partition_count, shape.rank);
    sharding.manual = manual;
    return sharding;
}

static HeldForm *add_form(Partitioner *partitioner, Held *held, Sharding sharding,
                          HloInstruction *value)
{
    HeldForm form = {sharding, value, .next = held->forms};
    return held->forms = ARENA_COPY(partitioner->scratch, &form, 1);
}

Held *held_create(Partitioner *partitioner, Shape shape, Sharding sharding, HloInstruction *value)
{
    sharding.manual = shape_is_array(shape) ? sharding.manual : NULL;
    Held *held = ARENA_NEW(partitioner->scratch, Held);
    *held = (Held){shape, sharding};
    if (value)
        add_form(partitioner, held, sharding, value);
    return held;
}

static int64_t piece_size(const Partitioner *partitioner, const Held *held, Sharding sharding)
{
    return shape_byte_size(sharding_local_shape(partitioner->scratch, sharding, held->shape));
}

static HeldForm *cheapest_form(const Partitioner *partitioner, const Held *held, Sharding sharding,
                               double *out_cost)
{
    HeldForm *best = NULL;
    *out_cost = INFINITY;
    for (HeldForm *form = held->forms; form; form = form->next) {
        if (form->gathered_at && partitioner->gather_count - form->gathered_at > COPIES_KEPT)
            continue;
        bool is_same = sharding_equal(form->sharding, sharding);
        double cost =
            is_same ? 0 : reshard_cost(partitioner->scratch, held->shape, form->sharding, sharding);
        if (is_same || cost < *out_cost) {
            best = form;
            *out_cost = cost;
        }
        if (is_same)
            break;
    }
    return best;
}

double held_cost(const Partitioner *partitioner, const Held *held, Sharding sharding)
{
    double cost = 0;
    if (!held->recipe)
        cheapest_form(partitioner, held, sharding, &cost);
    if (!held->recipe || held->recipe->op == HLO_IOTA)
        return cost;
    const OpFactors *factors = &decision_for(partitioner, held->recipe)->factors;
    return held_cost(partitioner, held_operand(partitioner, held->recipe, 0),
                     factors_project(partitioner->scratch, factors, 0, sharding));
}

HloInstruction *held_piece(Partitioner *partitioner, Held *held, Sharding sharding)
{
    HloBuilder *builder = &partitioner->builder;
    const Split *manual = held->sharding.manual;
    if (manual && manual != sharding.manual &&
        !split_contains(partitioner->scratch, sharding.manual, manual))
        sweep_refuse(builder, held->recipe ? held->recipe : held->forms->value,
                     "its result differs between partitions, but is used outside a manual region");
    sharding.manual = manual;
    if (held->recipe) { /* whose factors are its dimensions */
        HloInstruction *made = build_cut(partitioner, held->recipe, sharding)[0]->forms->value;
        return held->recipe->op == HLO_IOTA ? reshard_into_terms(builder, made, sharding.terms)
                                            : made;
    }
    double cost;
    HeldForm *source = cheapest_form(partitioner, held, sharding, &cost);
    source->gathered_at = source->gathered_at ? partitioner->gather_count : 0;
    if (sharding_equal(source->sharding, sharding))
        return source->value;
    HloInstruction *piece =
        reshard(builder, source->value, held->shape, source->sharding, sharding);
    HeldForm *form = add_form(partitioner, held, sharding, piece);
    if (shape_byte_size(piece->shape) > max_int(LARGE_COPY, shape_byte_size(source->value->shape)))
        form->gathered_at = ++partitioner->gather_count;
    if (held->sharding.terms && !sharding.terms && !form->gathered_at)
        held->sharding = sharding;
    return piece;
}

void held_settle(Partitioner *partitioner, Held *held, Sharding wanted)
{
    if (piece_size(partitioner, held, wanted) >= piece_size(partitioner, held, held->sharding))
        return;
    bool had_terms = held->sharding.terms != NULL;
    held_piece(partitioner, held, wanted);
    held->sharding = held->forms->sharding;
    if (had_terms)
        held->forms->next = NULL;
}
