#include "passes/updates/sparsity.h"

#include <float.h>
#include <math.h>

#include "base/integer.h"
#include "hlo/analysis/match.h"
#include "hlo/analysis/region.h"
#include "hlo/analysis/trip_count.h"

/* In instructions. They bound the recursion, and what each user of a shared array builds. */
enum { LARGEST_SPARSE = 1024, LARGEST_SHARED = 16 };
/* An estimate of how many elements a vector loop adds while one is scattered. */
enum { SCATTERED_COST = 16 };

static const Sparsity dense = {0};

Sparsity sparsity_of_operand(const Sparsities *known, const HloInstruction *user, int operand)
{
    int id = user->operands[operand]->id;
    Sparsity found = known->sparsity[id];
    bool is_shared = known->uses[id] > 1;
    return is_shared && (found.is_private || found.size > LARGEST_SHARED) ? dense : found;
}

static Sparsity sum_of(Sparsity a, Sparsity b)
{
    if (!a.is_sparse || !b.is_sparse)
        return dense;
    return (Sparsity){.is_sparse = true,
                      .is_stored = a.is_stored || b.is_stored,
                      .has_control = a.has_control || b.has_control,
                      .is_private = a.is_private || b.is_private,
                      .overlaps = a.overlaps || b.overlaps || (a.touched > 0 && b.touched > 0),
                      .size = a.size + b.size,
                      .touched = min_int(a.touched + b.touched, INT64_MAX / 2)};
}

/* For an op that changes or moves each patch. */
static Sparsity transformed(Sparsity operand)
{
    return operand.has_control ? dense : operand;
}

/* A patch that is moved is scattered an element at a time. */
static Sparsity moved(Sparsity operand, Shape shape)
{
    return operand.touched <= shape_element_count(shape) / SCATTERED_COST ? transformed(operand)
                                                                          : dense;
}

static Sparsity one_patch(Place place, bool is_stored)
{
    return (Sparsity){.is_sparse = true,
                      .is_stored = is_stored,
                      .overlaps = place_overlaps(place),
                      .touched = place_size(place)};
}

bool sparsity_places_a_patch(const Sparsities *known, const HloInstruction *placing, int operand)
{
    for (int d = 0; placing->op == HLO_PAD && d < placing->shape.rank; d++) {
        HloPadDimension padding = placing->attributes.padding[d];
        if (padding.low < 0 || padding.high < 0 || padding.interior > 0)
            return false;
    }
    Shape block = placing->operands[operand]->shape;
    return shape_element_count(block) <= shape_element_count(placing->shape) / SMALL_PART &&
           !moved(sparsity_of_operand(known, placing, operand), block).is_sparse;
}

static Sparsity of_placing(const Sparsities *known, const HloInstruction *placing, int operand)
{
    if (sparsity_places_a_patch(known, placing, operand))
        return one_patch((Place){.windows = hlo_dims(placing->operands[operand])},
                         placing->op != HLO_PAD);
    for (int d = 0; placing->op == HLO_PAD && d < placing->shape.rank; d++)
        if (placing->attributes.padding[d].low < 0 || placing->attributes.padding[d].high < 0)
            return dense;
    return moved(sparsity_of_operand(known, placing, operand), placing->shape);
}

HloInstruction *sparsity_increment(const HloInstruction *update)
{
    HloInstruction *sum = update->operands[1], *otherwise = NULL;
    if (sum->op == HLO_SELECT) {
        otherwise = sum->operands[2];
        sum = sum->operands[1];
    }
    if (sum->op != HLO_ADD && sum->op != HLO_SUBTRACT)
        return NULL;
    const HloInstruction *old = sum->operands[0];
    bool reads_the_block =
        old->op == HLO_DYNAMIC_SLICE && old->operands[0] == update->operands[0] &&
        memcmp(old->operands + 1, update->operands + 2, old->shape.rank * sizeof old) == 0;
    return reads_the_block && (!otherwise || otherwise == old) ? sum : NULL;
}

static bool edit_adds(const HloInstruction *edit)
{
    return edit->op == HLO_SCATTER ? match_reducer_op(edit->callees[0]) == HLO_ADD
                                   : sparsity_increment(edit) != NULL;
}

static Sparsity of_edit(const Sparsities *known, const HloInstruction *edit)
{
    Place place = place_of_edit(edit);
    bool is_into_zeros = is_all_zeros(edit->operands[0]);
    if (is_into_zeros && place.starts)
        return of_placing(known, edit, 1);
    bool adds = edit_adds(edit) || (is_into_zeros && edit_replaces(edit) && !place_overlaps(place));
    if (!adds || place_size(place) > shape_element_count(edit->shape))
        return dense;
    return sum_of(sparsity_of_operand(known, edit, 0), one_patch(place, true));
}

bool sparsity_is_one_hot(Arena *arena, const HloInstruction *array, Place *out_place)
{
    bool picks = (array->op == HLO_SELECT && is_all_zeros(array->operands[2])) ||
                 (array->op == HLO_CONVERT && array->operands[0]->shape.type == TYPE_PRED);
    return picks && place_of_one_hot(arena, array->operands[0], out_place);
}

/* Scaling must leave the zeros as they are. */
static Sparsity of_scaling(const Sparsities *known, const HloInstruction *scaling)
{
    Sparsity operand = transformed(sparsity_of_operand(known, scaling, 0));
    double factor;
    if (!operand.is_sparse || !match_float(scaling->operands[1], &factor) || !isfinite(factor) ||
        (scaling->op == HLO_DIVIDE && fabs(factor) < FLT_MIN))
        return dense;
    operand.is_private = true; /* or one user would see the product rounded, and another not */
    return operand;
}

static Sparsity of_conversion(const Sparsities *known, const HloInstruction *convert)
{
    Sparsity operand = transformed(sparsity_of_operand(known, convert, 0));
    ElementType from = type_real_part(convert->operands[0]->shape.type);
    ElementType to = type_real_part(convert->shape.type);
    bool is_linear =
        type_is_float(from) && (to == TYPE_F64 || (to == TYPE_F32 && from != TYPE_F64));
    return is_linear || !operand.overlaps ? operand : dense;
}

static Sparsity of_reduction(const Sparsities *known, const HloInstruction *reduce)
{
    if (match_reducer_op(reduce->callees[0]) != HLO_ADD || !is_all_zeros(reduce->operands[1]))
        return dense;
    Sparsity sum = moved(sparsity_of_operand(known, reduce, 0), reduce->shape);
    sum.overlaps = true;
    return sum;
}

/* How much one trip adds to an element of a loop's state, if the loop does nothing else with it. */
static Sparsity of_trip(const HloInstruction *loop, int index, const Sparsities *all)
{
    const HloComputation *condition = loop->callees[0], *body = loop->callees[1];
    const Sparsities *inside = &all[body->id];
    const HloInstruction *total = body->root->operands[index];
    Sparsity added = {.is_sparse = true};
    while (added.is_sparse && region_element(total) != index) {
        if (total->op != HLO_ADD || inside->uses[total->id] > 1)
            return dense;
        int side = sparsity_of_operand(inside, total, 1).is_sparse;
        added = sum_of(added, sparsity_of_operand(inside, total, side));
        total = total->operands[!side];
    }
    bool is_read = inside->element_uses[region_parameter(body)->id][index] > 1 ||
                   all[condition->id].element_uses[region_parameter(condition)->id][index] > 0;
    return is_read ? dense : added;
}

static Sparsity of_result(const Sparsities *known, const HloInstruction *result,
                          const Sparsities *all)
{
    const HloInstruction *control = result->operands[0];
    int index = (int)result->attributes.index;
    if (!match_control_flow(control) || known->element_uses[control->id][index] > 1)
        return dense;
    Sparsity sum = {.is_sparse = true};
    if (control->op == HLO_WHILE) {
        Sparsity trip = of_trip(control, index, all);
        int64_t trips = trip.is_sparse ? max_int(trip_count(control), 1) : 1;
        /* A loop that adds more than this has paid for a pass over the array. */
        if (trip.touched > shape_element_count(result->shape) / trips)
            return dense;
        trip.touched *= trips;
        sum = sum_of(trip, sparsity_of_operand(known, control->operands[0], index));
    }
    for (int i = 0; control->op == HLO_CONDITIONAL && i < control->callee_count; i++) {
        const HloComputation *branch = control->callees[i];
        sum = sum_of(sum, sparsity_of_operand(&all[branch->id], branch->root, index));
    }
    if (!sum.is_sparse)
        return dense;
    return (Sparsity){.is_sparse = true,
                      .is_stored = true,
                      .has_control = true,
                      .is_private = true,
                      .overlaps = true,
                      .touched = max_int(sum.touched, 1)};
}

static Sparsity derive(Arena *arena, const Sparsities *known, HloInstruction *array,
                       const Sparsities *all)
{
    Place place;
    if (sparsity_is_one_hot(arena, array, &place))
        return one_patch(place, false);
    if (is_edit(array))
        return of_edit(known, array);
    switch (array->op) {
    case HLO_BROADCAST: return (Sparsity){.is_sparse = is_all_zeros(array)};
    case HLO_PAD: return is_all_zeros(array->operands[1]) ? of_placing(known, array, 0) : dense;
    case HLO_GET_TUPLE_ELEMENT: return of_result(known, array, all);
    case HLO_ADD:
        return sum_of(sparsity_of_operand(known, array, 0), sparsity_of_operand(known, array, 1));
    case HLO_SUBTRACT:
        return sum_of(sparsity_of_operand(known, array, 0),
                      transformed(sparsity_of_operand(known, array, 1)));
    case HLO_SELECT:
        return transformed(
            sum_of(sparsity_of_operand(known, array, 1), sparsity_of_operand(known, array, 2)));
    case HLO_DIVIDE:
    case HLO_MULTIPLY: return of_scaling(known, array);
    case HLO_CONVERT: return of_conversion(known, array);
    case HLO_REDUCE: return of_reduction(known, array);
    case HLO_IMAG:
    case HLO_NEGATE:
    case HLO_REAL:
    case HLO_RESHAPE: return transformed(sparsity_of_operand(known, array, 0));
    case HLO_REVERSE:
    case HLO_TRANSPOSE: return moved(sparsity_of_operand(known, array, 0), array->shape);
    default: return dense;
    }
}

Sparsities sparsity_analyse(Arena *arena, const HloComputation *computation, const Sparsities *all)
{
    HloInstructions instructions = computation->instructions;
    Sparsities known = {.sparsity = ARENA_ARRAY(arena, Sparsity, instructions.count),
                        .uses = hlo_count_uses(arena, computation),
                        .element_uses = ARENA_ARRAY(arena, int *, instructions.count)};
    for (int i = 0; i < instructions.count; i++) {
        const HloInstruction *instruction = instructions.at[i];
        if (shape_is_tuple(instruction->shape))
            known.element_uses[i] = ARENA_ARRAY(arena, int, instruction->shape.rank);
        if (instruction->op == HLO_GET_TUPLE_ELEMENT)
            known.element_uses[instruction->operands[0]->id][instruction->attributes.index] +=
                known.uses[i];
    }
    for (int i = 0; i < instructions.count; i++) {
        Shape shape = instructions.at[i]->shape;
        if (!shape_is_array(shape) || shape_element_count(shape) < LEAST_EDITED ||
            type_is_unsigned_float(shape.type))
            continue;
        Sparsity found = derive(arena, &known, instructions.at[i], all);
        if (found.is_sparse && ++found.size <= LARGEST_SPARSE)
            known.sparsity[i] = found;
    }
    return known;
}
