/* Points, the memory of what has been emitted, and the ops that pick among their operands. */
#include "emit/emitter.h"

#include "emit/element/lanes.h"
#include "emit/view.h"

/* Points */

typedef struct {
    KirValue *mask;
    int rank;
    const Index *const *at;
} PointKey;

static bool is_point(const void *item, const void *key)
{
    const Point *point = item;
    const PointKey *wanted = key;
    bool same = point->mask == wanted->mask && point->rank == wanted->rank;
    for (int d = 0; same && d < point->rank; d++)
        same = point->at[d] == wanted->at[d];
    return same;
}

const Point *emitter_point(Emitter *emitter, Shape shape, const Index *const *indices,
                           KirValue *mask)
{
    const Index *at[MAX_RANK];
    PointKey key = {NULL, shape.rank, at};
    uint64_t hash = 0;
    for (int d = 0; d < shape.rank; d++) {
        /* Any other index into a single element is masked, so that element will do for it too. */
        bool is_moot = shape.dims[d] == 1 && !index_is_within(indices[d], 1);
        at[d] = is_moot ? index_constant(&emitter->space, 0) : indices[d];
        hash = hash_combine(hash, (uintptr_t)at[d]);
        if (!index_is_within(at[d], shape.dims[d]))
            key.mask = mask;
    }
    hash = hash_combine(hash, (uintptr_t)key.mask);
    Point *point = table_find(&emitter->points, hash, is_point, &key);
    if (point)
        return point;

    Arena *arena = emitter->space.arena;
    point = arena_allocate(arena, 1, sizeof(Point) + shape.rank * sizeof(const Index *));
    *point = (Point){key.mask, shape.rank};
    for (int d = 0; d < shape.rank; d++)
        point->at[d] = at[d];
    table_insert(arena, &emitter->points, hash, point);
    return point;
}

/* Conditions */

static KirValue *emit_below(Emitter *emitter, const Index *index, int64_t bound)
{
    KirBuilder *builder = emitter->space.builder;
    if (index->high < bound || index->low >= bound)
        return kir_integer(builder, KIR_PRED, index->high < bound);
    if (emitter->survey) {
        VECTOR_PUSH(emitter->space.arena, &emitter->survey->thresholds, (Threshold){index, bound});
        return emit_unknown(emitter, TYPE_PRED).parts[0];
    }
    KirValue *value = index_value(&emitter->space, index);
    return kir_compare(builder, KIR_LT, value, kir_integer(builder, value->type.scalar, bound));
}

KirValue *emit_within(Emitter *emitter, const Index *index, int64_t low, int64_t limit)
{
    KirBuilder *builder = emitter->space.builder;
    KirValue *early = emit_below(emitter, index, low);
    KirValue *within = kir_binary(builder, KIR_AND_NOT, emit_below(emitter, index, limit), early);
    /* A lane that is not in use must not vouch for an address that all the lanes share. */
    int lanes = within->type.lanes;
    if (lanes > index->lanes)
        return kir_binary(builder, KIR_AND, within, lanes_below(builder, lanes, index->lanes));
    return within;
}

KirValue *emit_mask(Emitter *emitter, const Point *point, KirValue *condition)
{
    KirBuilder *builder = emitter->space.builder;
    return point->mask ? kir_binary(builder, KIR_AND, point->mask, condition) : condition;
}

/* Ops */

static Element emit_pad(Emitter *emitter, const HloInstruction *pad, const Point *point)
{
    IndexSpace *space = &emitter->space;
    Shape shape = pad->operands[0]->shape;
    const Index **source = ARENA_ARRAY(space->arena, const Index *, shape.rank);
    KirValue *inside = kir_integer(space->builder, KIR_PRED, true);
    for (int d = 0; d < shape.rank; d++) {
        HloPadDimension padding = pad->attributes.padding[d];
        const Index *shifted = index_scale(space, point->at[d], 1, -padding.low);
        Division place = index_divide(space, shifted, shape.dims[d] > 1 ? padding.interior + 1 : 1);
        source[d] = place.quotient;
        inside = kir_binary(space->builder, KIR_AND, inside,
                            emit_within(emitter, place.quotient, 0, shape.dims[d]));
        inside = kir_binary(space->builder, KIR_AND, inside,
                            emit_within(emitter, place.remainder, 0, 1));
    }

    Element filler = emit_only_element(emitter, pad->operands[1]);
    int64_t is_inside;
    if (kir_is_constant(inside, &is_inside) && !is_inside)
        return filler;
    const Point *inner = emitter_point(emitter, shape, source, emit_mask(emitter, point, inside));
    Element element = emit_element(emitter, pad->operands[0], inner);
    return element_select(space->builder, inside, element, filler);
}

static Element emit_concatenate(Emitter *emitter, const HloInstruction *concatenate,
                                const Point *point)
{
    IndexSpace *space = &emitter->space;
    int64_t dimension = concatenate->attributes.dimension, end = 0;
    const Index *index = point->at[dimension];
    const Index **source = ARENA_COPY(space->arena, point->at, point->rank);
    Element result = {0};
    for (int i = 0; i < concatenate->operand_count; i++) {
        const HloInstruction *operand = concatenate->operands[i];
        int64_t start = end;
        end += operand->shape.dims[dimension];
        /* The outer two take in masked-off indices as well, so that every index has an operand. */
        int64_t low = i == 0 ? INT64_MIN : start;
        int64_t limit = i == concatenate->operand_count - 1 ? INT64_MAX : end;
        if (index->high < low || index->low >= limit)
            continue;

        KirValue *inside = emit_within(emitter, index, low, limit);
        KirValue *mask = emit_mask(emitter, point, inside);
        source[dimension] = index_scale(space, index, 1, -start);
        Element element =
            emit_element(emitter, operand, emitter_point(emitter, operand->shape, source, mask));
        result =
            result.parts[0] ? element_select(space->builder, inside, element, result) : element;
    }
    return result;
}

static Element emit_iota(Emitter *emitter, const HloInstruction *iota, const Point *point)
{
    IndexSpace *space = &emitter->space;
    const Index *index = point->at[iota->attributes.dimension];
    if (!emitter->survey)
        return element_from_index(space->builder, iota->shape.type, index_value(space, index));
    VECTOR_PUSH(space->arena, &emitter->survey->accesses, (Access){ACCESS_IOTA, -1, index});
    return emit_unknown(emitter, iota->shape.type);
}

static Element emit_view(Emitter *emitter, const HloInstruction *view, const Point *point)
{
    const HloInstruction *operand = view->operands[0];
    const Index **source = view_source(&emitter->space, view, point->at);
    return emit_element(emitter, operand,
                        emitter_point(emitter, operand->shape, source, point->mask));
}

static Element emit_elementwise(Emitter *emitter, const HloInstruction *instruction,
                                const Point *point)
{
    Element operands[3];
    for (int i = 0; i < instruction->operand_count; i++)
        operands[i] = emit_element(emitter, instruction->operands[i], point);
    if (!emitter->survey)
        return element_apply(emitter->space.builder, instruction, operands);
    emitter->survey->cost += element_op_cost(instruction);
    return emit_unknown(emitter, instruction->shape.type);
}

static Element emit_anew(Emitter *emitter, const HloInstruction *instruction, const Point *point)
{
    switch (instruction->op) {
    case HLO_PARAMETER: return emit_parameter(emitter, instruction, point);
    case HLO_CONSTANT:
        return element_constant(emitter->space.builder, instruction->shape.type,
                                instruction->attributes.literal.data);
    case HLO_IOTA: return emit_iota(emitter, instruction, point);
    case HLO_PAD: return emit_pad(emitter, instruction, point);
    case HLO_CONCATENATE: return emit_concatenate(emitter, instruction, point);
    case HLO_DYNAMIC_SLICE: return emit_dynamic_slice(emitter, instruction, point);
    case HLO_DYNAMIC_UPDATE_SLICE: return emit_dynamic_update(emitter, instruction, point);
    case HLO_GATHER: return emit_gather(emitter, instruction, point);
    case HLO_REDUCE: return emit_short_reduce(emitter, instruction, point);
    case HLO_REDUCE_WINDOW: return emit_reduce_window(emitter, instruction, point)[0];
    case HLO_CONVOLUTION: return emit_convolution(emitter, instruction, point);
    default:
        return view_is(instruction) ? emit_view(emitter, instruction, point)
                                    : emit_elementwise(emitter, instruction, point);
    }
}

typedef struct {
    const HloInstruction *instruction;
    const Point *point;
    Element element;
} Known;

static bool is_known(const void *item, const void *key)
{
    const Known *known = item, *wanted = key;
    return known->instruction == wanted->instruction && known->point == wanted->point;
}

static bool is_in_scope(const KirBuilder *builder, Element element)
{
    return kir_in_scope(builder, element.parts[0]) &&
           (!element.parts[1] || kir_in_scope(builder, element.parts[1]));
}

/* The size of a fusion bounds this recursion. */
Element emit_element(Emitter *emitter, const HloInstruction *instruction, const Point *point)
{
    if (emitter->given && emitter->given[instruction->id].parts[0])
        return emitter->given[instruction->id];
    Known key = {instruction, point};
    uint64_t hash = hash_combine(hash_combine(0, (uintptr_t)point), (uint64_t)instruction->id);
    Known *known = table_find(&emitter->known, hash, is_known, &key);
    if (known && is_in_scope(emitter->space.builder, known->element))
        return known->element;
    if (!known) {
        known = ARENA_COPY(emitter->space.arena, &key, 1);
        table_insert(emitter->space.arena, &emitter->known, hash, known);
    }
    known->element = emit_anew(emitter, instruction, point);
    return known->element;
}

Element emit_only_element(Emitter *emitter, const HloInstruction *instruction)
{
    return emit_element(emitter, instruction,
                        emitter_point(emitter, instruction->shape, NULL, NULL));
}
