/* A journal is a list of positions in an array, and a list of the elements that were there. The
 * latest come first, so that a scatter of them leaves the earliest. */
#include "passes/updates/journal.h"

#include "base/integer.h"
#include "hlo/analysis/match.h"
#include "hlo/analysis/region.h"
#include "hlo/analysis/trip_count.h"
#include "hlo/build/phrases.h"

/* A journal is gathered and scattered an element at a time. This is an estimate of how many
 * elements could be copied for each. */
enum { JOURNAL_COST = 16, DEEPEST_NESTING = 4 };
enum { POSITIONS, ELEMENTS, LIST_COUNT };

/* Where a value comes from, and how many elements are written on the way. */
typedef struct {
    HloInstruction *array; /* NULL if that is not known */
    int64_t written;
} Lineage;

static Lineage origin_of_step(HloInstruction *step, int depth);

/* The element of its parameter that a callee makes a result from. */
static Lineage origin_of_result(const HloComputation *callee, int index, int depth)
{
    Lineage origin = {.array = without_reshapes(callee->root->operands[index])};
    for (int i = 0; origin.array && region_element(origin.array) < 0; i++) {
        Lineage step = i < MOST_STEPS ? origin_of_step(origin.array, depth) : (Lineage){0};
        origin = (Lineage){step.array, min_int(origin.written + step.written, INT32_MAX)};
    }
    return origin;
}

static Lineage origin_of_loop(const HloInstruction *loop, int index, int depth)
{
    Lineage trip = origin_of_result(loop->callees[1], index, depth);
    int64_t trips = trip.array && region_element(trip.array) == index ? trip_count(loop) : 0;
    if (trips <= 0 || trips > INT32_MAX)
        return (Lineage){0};
    return (Lineage){without_reshapes(loop->operands[0]->operands[index]), trips * trip.written};
}

static Lineage origin_of_branches(const HloInstruction *conditional, int index, int depth)
{
    Lineage origin = {0};
    for (int i = 0; i < conditional->callee_count; i++) {
        Lineage branch = origin_of_result(conditional->callees[i], index, depth);
        if (!branch.array)
            return (Lineage){0};
        HloInstruction *given = without_reshapes(
            region_operand(conditional, i)->operands[region_element(branch.array)]);
        if (i > 0 && given != origin.array)
            return (Lineage){0};
        origin = (Lineage){given, max_int(origin.written, branch.written)};
    }
    return origin;
}

static Lineage origin_of_step(HloInstruction *step, int depth)
{
    if (is_edit(step))
        return (Lineage){without_reshapes(step->operands[0]),
                         min_int(place_size(place_of_edit(step)), INT32_MAX)};
    if (step->op != HLO_GET_TUPLE_ELEMENT || !match_control_flow(step->operands[0]) ||
        depth == DEEPEST_NESTING)
        return (Lineage){0};
    const HloInstruction *control = step->operands[0];
    Lineage origin = (control->op == HLO_WHILE ? origin_of_loop : origin_of_branches)(
        control, (int)step->attributes.index, depth + 1);
    bool is_small = origin.written > 0 && origin.written < INT32_MAX &&
                    origin.written <= shape_element_count(step->shape) / JOURNAL_COST;
    return is_small ? origin : (Lineage){0};
}

HloInstruction *journal_target(HloInstruction *step)
{
    Lineage origin = origin_of_step(step, 0);
    return origin.written <= shape_element_count(step->shape) / SMALL_PART ? origin.array : NULL;
}

/* Lists of `length` that write nothing. */
static void build_blank(HloBuilder *builder, Shape array, int64_t length,
                        HloInstruction **out_lists)
{
    Shape shape = shape_array(builder->arena, array.type, 1, &length);
    out_lists[POSITIONS] =
        hlo_fill_integer(builder, shape_with_type(shape, position_type(array)), -1);
    out_lists[ELEMENTS] = build_zeros(builder, shape);
}

/* The journal of one run of a callee, with blanks after it to make up `length`. */
static void record_callee(HloBuilder *builder, int index, int64_t length,
                          HloInstruction **out_lists)
{
    HloInstruction *parts[LIST_COUNT][MOST_STEPS + 1];
    HloInstruction *result = builder->computation->root->operands[index];
    int count = 0;
    for (HloInstruction *step = without_reshapes(result); region_element(step) < 0; count++) {
        HloInstruction *target = origin_of_step(step, 0).array;
        JournalEntry entry = journal_entry(builder, step);
        int64_t size = place_size(entry.place);
        HloInstruction *positions = entry.place.indices;
        if (is_edit(step))
            positions =
                place_positions(builder, entry.place, build_positions(builder, step->shape));
        /* Windows that overlap were read before any of them was written, so their order is free. */
        parts[POSITIONS][count] = hlo_reshape(builder, positions, INT_LIST(size));
        parts[ELEMENTS][count] = hlo_reshape(builder, entry.old, INT_LIST(size));
        length -= size;
        step = target;
    }
    build_blank(builder, result->shape, length, out_lists);
    for (int list = 0; list < LIST_COUNT; list++) {
        parts[list][count] = out_lists[list];
        out_lists[list] = hlo_concatenate(builder, count + (length > 0), parts[list], 0);
    }
}

static void record_branches(HloInstruction *conditional, int index, int64_t length)
{
    for (int i = 0; i < conditional->callee_count; i++) {
        HloBuilder inner = hlo_builder(conditional->callees[i]);
        inner.location = conditional->location;
        HloInstruction *lists[LIST_COUNT];
        record_callee(&inner, index, length, lists);
        extend_tuple(inner.arena, inner.computation->root, LIST_COUNT, lists);
        hlo_substitute(inner.computation, 0, NULL);
    }
    conditional->shape = conditional->callees[0]->root->shape;
}

/* The state gains the lists, and the place in them at which the last trip's journal begins. */
static void record_loop(HloBuilder *builder, HloInstruction *loop, int index, int64_t length)
{
    int first = loop->shape.rank;
    int64_t each = length / trip_count(loop);
    HloInstruction *added[LIST_COUNT + 1];
    build_blank(builder, loop->shape.elements[index], length, added);
    added[LIST_COUNT] = build_scalar(builder, TYPE_S64, length);
    extend_tuple(builder->arena, loop->operands[0], COUNT_OF(added), added);
    loop->shape = loop->operands[0]->shape;
    region_parameter(loop->callees[0])->shape = loop->shape;

    HloBuilder inner = hlo_builder(loop->callees[1]);
    inner.location = loop->location;
    HloInstruction *state = region_parameter(inner.computation);
    state->shape = loop->shape;
    record_callee(&inner, index, each, added);
    added[LIST_COUNT] = build_with_constant(
        &inner, HLO_SUBTRACT, hlo_tuple_element(&inner, state, first + LIST_COUNT), each);
    for (int list = 0; list < LIST_COUNT; list++)
        added[list] = hlo_dynamic_update(&inner, hlo_tuple_element(&inner, state, first + list),
                                         added[list], &added[LIST_COUNT]);
    extend_tuple(inner.arena, inner.computation->root, COUNT_OF(added), added);
    hlo_substitute(inner.computation, 0, NULL);
}

JournalEntry journal_entry(HloBuilder *builder, HloInstruction *step)
{
    if (is_edit(step)) {
        Place place = place_of_edit(step);
        return (JournalEntry){place, place_read(builder, place, step->operands[0])};
    }
    HloInstruction *control = step->operands[0];
    int first = control->shape.rank, index = (int)step->attributes.index;
    int64_t length = origin_of_step(step, 0).written;
    if (control->op == HLO_WHILE)
        record_loop(builder, control, index, length);
    else
        record_branches(control, index, length);
    HloInstruction *positions = hlo_tuple_element(builder, control, first + POSITIONS);
    return (JournalEntry){
        place_of_positions(builder->arena, shape_element_count(step->shape), positions),
        hlo_tuple_element(builder, control, first + ELEMENTS)};
}
