/* Points, conditions on them, and the memory of what has been emitted. */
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
    int64_t holds;
    if (mask && kir_is_constant(mask, &holds) && holds)
        mask = NULL;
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
    if (low >= limit)
        return kir_integer(builder, KIR_PRED, false);
    if (!emitter->survey && index->lanes == 1 && index->low < low && low <= index->high) {
        KirValue *first = kir_integer(builder, KIR_I64, low),
                 *value = index_value(&emitter->space, index);
        if (limit > index->high)
            return kir_compare(builder, KIR_LE, first, value);
        return kir_compare(builder, KIR_UNSIGNED_LT, kir_binary(builder, KIR_SUB, value, first),
                           kir_integer(builder, KIR_I64, limit - low));
    }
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

bool emit_is_never(const KirValue *condition)
{
    int64_t holds;
    return kir_is_constant(condition, &holds) && !holds;
}

/* Ops */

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
