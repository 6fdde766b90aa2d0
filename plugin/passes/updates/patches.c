#include "passes/updates/patches.h"

#include "hlo/build/phrases.h"

typedef struct {
    HloBuilder *builder;
    const Sparsities *known;
    bool *is_absorbed;
    SparseSum terms;
} Collector;

static void add_patch(Collector *collector, Place place, HloInstruction *values)
{
    VECTOR_PUSH(collector->builder->arena, &collector->terms.patches, (SparsePatch){place, values});
}

/* Where each element of `operand` lies in the result of an op that moves or sums it, in row-major
 * order. */
static HloInstruction *destinations(HloBuilder *builder, const HloInstruction *move,
                                    const HloInstruction *operand)
{
    HloInstruction *all = build_positions(builder, move->shape);
    if (move->op == HLO_REDUCE) {
        int64_t *kept = ARENA_ARRAY(builder->arena, int64_t, operand->shape.rank);
        for (int d = 0, next = 0; d < operand->shape.rank; d++)
            if (int_list_find(move->attributes.dimensions, d) < 0)
                kept[next++] = d;
        return hlo_broadcast(builder, all, hlo_dims(operand), (IntList){all->shape.rank, kept});
    }
    if (move->op == HLO_DYNAMIC_UPDATE_SLICE)
        return hlo_dynamic_slice(builder, all, move->operands + 2, hlo_dims(operand));
    if (move->op == HLO_REVERSE)
        return build_reverse(builder, all, move->attributes.dimensions);
    int rank = move->shape.rank;
    if (move->op == HLO_TRANSPOSE) {
        int64_t *inverse = ARENA_ARRAY(builder->arena, int64_t, rank);
        for (int d = 0; d < rank; d++)
            inverse[move->attributes.dimensions.at[d]] = d;
        return hlo_transpose(builder, all, (IntList){rank, inverse});
    }
    HloSliceDimension *slice = ARENA_ARRAY(builder->arena, HloSliceDimension, rank);
    for (int d = 0; d < rank; d++) {
        HloPadDimension padding = move->attributes.padding[d];
        slice[d] = (HloSliceDimension){padding.low, move->shape.dims[d] - padding.high,
                                       padding.interior + 1};
    }
    return hlo_slice(builder, all, slice);
}

/* Makes a patch of `user`'s operand into one of `user`. */
static void carry_through(HloBuilder *builder, const HloInstruction *user, int operand,
                          SparsePatch *patch)
{
    HloInstruction *values[3] = {patch->values};
    switch (user->op) {
    case HLO_ADD:
    case HLO_RESHAPE:
    case HLO_SCATTER: return;
    case HLO_SUBTRACT:
        if (operand == 1)
            patch->values = hlo_unary(builder, HLO_NEGATE, patch->values);
        return;
    case HLO_SELECT:
        values[0] = place_read(builder, patch->place, user->operands[0]);
        values[operand] = patch->values;
        values[3 - operand] = build_zeros(builder, patch->values->shape);
        break;
    case HLO_DIVIDE:
    case HLO_MULTIPLY: values[1] = place_read(builder, patch->place, user->operands[1]); break;
    default: break;
    }
    if (hlo_op_is(user->op, ELEMENTWISE)) {
        patch->values = build_elementwise_like(builder, user, values);
    } else if (user->op != HLO_DYNAMIC_UPDATE_SLICE || operand == 1) {
        HloInstruction *positions = place_positions(
            builder, patch->place, destinations(builder, user, user->operands[operand]));
        patch->place =
            place_of_positions(builder->arena, shape_element_count(user->shape), positions);
    }
}

static void collect(Collector *collector, HloInstruction *array, bool is_needless);

static void collect_operand(Collector *collector, const HloInstruction *user, int operand)
{
    int first = collector->terms.patches.count;
    collect(collector, user->operands[operand], collector->is_absorbed[user->id]);
    for (int i = first; i < collector->terms.patches.count; i++)
        carry_through(collector->builder, user, operand, &collector->terms.patches.at[i]);
}

static void collect_pad(Collector *collector, const HloInstruction *pad)
{
    HloBuilder *builder = collector->builder;
    if (!sparsity_places_a_patch(collector->known, pad, 0)) {
        collect_operand(collector, pad, 0);
        return;
    }
    Place place = {.dims = hlo_dims(pad),
                   .windows = hlo_dims(pad->operands[0]),
                   .starts = ARENA_ARRAY(builder->arena, HloInstruction *, pad->shape.rank)};
    for (int d = 0; d < pad->shape.rank; d++)
        place.starts[d] = build_scalar(builder, TYPE_S64, pad->attributes.padding[d].low);
    add_patch(collector, place, pad->operands[0]);
}

static void collect_edit(Collector *collector, const HloInstruction *edit)
{
    HloBuilder *builder = collector->builder;
    HloInstruction *values = edit_values(edit);
    bool is_block = edit->op == HLO_DYNAMIC_UPDATE_SLICE;
    if (is_block && !is_all_zeros(edit->operands[0])) {
        const HloInstruction *sum = sparsity_increment(edit);
        HloInstruction *added = sum->operands[1];
        if (sum->op == HLO_SUBTRACT)
            added = hlo_unary(builder, HLO_NEGATE, added);
        values = values == sum ? added
                               : hlo_select(builder, values->operands[0], added,
                                            build_zeros(builder, added->shape));
    } else if (is_block && !sparsity_places_a_patch(collector->known, edit, 1)) {
        collect_operand(collector, edit, 1);
        return;
    }
    collect_operand(collector, edit, 0);
    add_patch(collector, place_of_edit(edit), values);
}

static void collect(Collector *collector, HloInstruction *array, bool is_needless)
{
    HloBuilder *builder = collector->builder;
    collector->is_absorbed[array->id] = is_needless && collector->known->uses[array->id] == 1;
    Place place;
    if (sparsity_is_one_hot(builder->arena, array, &place)) {
        Shape shape =
            shape_array(builder->arena, array->shape.type, place.windows.count, place.windows.at);
        add_patch(collector, place,
                  array->op == HLO_SELECT ? place_read(builder, place, array->operands[1])
                                          : hlo_fill_integer(builder, shape, 1));
    } else if (is_edit(array)) {
        collect_edit(collector, array);
    } else if (array->op == HLO_PAD) {
        collect_pad(collector, array);
    } else if (array->op == HLO_GET_TUPLE_ELEMENT) {
        VECTOR_PUSH(builder->arena, &collector->terms.results, array);
    } else if (array->op != HLO_BROADCAST) {
        int first = array->op == HLO_SELECT;
        collect_operand(collector, array, first);
        if (array->op == HLO_SELECT || array->op == HLO_ADD || array->op == HLO_SUBTRACT)
            collect_operand(collector, array, first + 1);
    }
}

SparseSum patches_collect(HloBuilder *builder, const Sparsities *known, HloInstruction *array,
                          bool *is_absorbed)
{
    Collector collector = {.builder = builder, .known = known, .is_absorbed = is_absorbed};
    collect(&collector, array, true);
    return collector.terms;
}
