/* The ops whose result is pieced together from several arrays: pad, concatenate and
 * dynamic-update-slice.
 *
 * Where the indices' bounds do not say which piece a point is in, all the pieces are computed under
 * masks. But most vectors of a long loop lie within one piece. So, if the schedule asks, a scalar
 * test finds those, and only a vector that straddles an edge takes the masks. */
#include "base/integer.h"
#include "emit/element/lanes.h"
#include "emit/emitter.h"

/* The test low <= index < limit. Either end may be the end of int64_t. */
typedef struct {
    const Index *index;
    int64_t low, limit;
} PieceBound;

/* Branches */

static bool may_branch(const Emitter *emitter, const Point *point)
{
    bool is_vector = false;
    for (int d = 0; d < point->rank; d++)
        is_vector |= point->at[d]->lanes > 1;
    /* A mask that is not a constant means that this vector has been found to be on an edge. */
    return emitter->branches_at_edges && is_vector &&
           (!point->mask || point->mask->op == KIR_LANE_CONSTANT);
}

/* Whether the test is open, and its index moves a few vectors at least. */
static bool suits_a_branch(Emitter *emitter, PieceBound bound)
{
    const Index *index = bound.index, *shared = index_shared_terms(&emitter->space, index);
    bool is_decided = (index->low >= bound.low && index->high < bound.limit) ||
                      index->high < bound.low || index->low >= bound.limit;
    return !is_decided && 4 * (shared->high - shared->low) > 3 * (index->high - index->low);
}

/* Whether the test holds in all the lanes, or else whether it may hold in any. It is a scalar. */
static KirValue *emit_holds(Emitter *emitter, PieceBound bound, bool in_all)
{
    const Index *index = bound.index, *shared = index_shared_terms(&emitter->space, index);
    int64_t least = index->low - shared->low, most = index->high - shared->high;
    return emit_within(emitter, shared, max_int(bound.low, index->low) - (in_all ? least : most),
                       min_int(bound.limit, index->high + 1) - (in_all ? most : least));
}

/* A chain of tests, of which the first that holds gives the element. */
typedef struct {
    KirBuilder *builder;
    ElementVariable result;
    int depth;
} PieceChoice;

static PieceChoice choice_open(Emitter *emitter, ElementType type)
{
    KirBuilder *builder = emitter->space.builder;
    return (PieceChoice){
        builder, lanes_variable(builder, element_zero(builder, type), emitter->space.vector.lanes)};
}

/* Opens an arm, which choice_give() closes, unless the condition never holds. */
static bool choice_if(PieceChoice *choice, KirValue *condition)
{
    if (emit_is_never(condition))
        return false;
    kir_if_hoisting_addresses(choice->builder, condition);
    choice->depth++;
    return true;
}

static void choice_give(PieceChoice *choice, Element element)
{
    lanes_write(choice->builder, choice->result, element);
    kir_else(choice->builder);
}

static Element choice_close(PieceChoice *choice, Element otherwise)
{
    lanes_write(choice->builder, choice->result, otherwise);
    for (; choice->depth > 0; choice->depth--)
        kir_end(choice->builder);
    return lanes_read(choice->builder, choice->result);
}

/* One array laid over another, or over a scalar */

typedef struct {
    const HloInstruction *top, *bottom;
    const Point *point;
    const Index **source; /* in the top array */
    VECTOR(PieceBound) bounds;
} Overlay;

static void overlay_bound(Emitter *emitter, Overlay *overlay, const Index *index, int64_t limit)
{
    VECTOR_PUSH(emitter->space.arena, &overlay->bounds, (PieceBound){index, 0, limit});
}

static Element overlay_bottom(Emitter *emitter, const Overlay *overlay)
{
    return overlay->bottom->shape.rank == 0
               ? emit_only_element(emitter, overlay->bottom)
               : emit_element(emitter, overlay->bottom, overlay->point);
}

/* `has_branched` says that the tests that suit a branch are known to hold. */
static Element overlay_under_masks(Emitter *emitter, const Overlay *overlay, bool has_branched)
{
    KirBuilder *builder = emitter->space.builder;
    KirValue *inside = kir_integer(builder, KIR_PRED, true);
    for (int i = 0; i < overlay->bounds.count; i++) {
        PieceBound bound = overlay->bounds.at[i];
        if (!has_branched || !suits_a_branch(emitter, bound))
            inside = kir_binary(builder, KIR_AND, inside,
                                emit_within(emitter, bound.index, bound.low, bound.limit));
    }
    if (emit_is_never(inside))
        return overlay_bottom(emitter, overlay);
    const Point *inner = emitter_point(emitter, overlay->top->shape, overlay->source,
                                       emit_mask(emitter, overlay->point, inside));
    Element element = emit_element(emitter, overlay->top, inner);
    if (inside->op == KIR_CONSTANT)
        return element;
    return element_select(builder, inside, element, overlay_bottom(emitter, overlay));
}

static KirValue *overlay_holds(Emitter *emitter, const Overlay *overlay, bool in_all)
{
    KirValue *holds = kir_integer(emitter->space.builder, KIR_PRED, true);
    for (int i = 0; i < overlay->bounds.count; i++)
        if (suits_a_branch(emitter, overlay->bounds.at[i]))
            holds = kir_binary(emitter->space.builder, KIR_AND, holds,
                               emit_holds(emitter, overlay->bounds.at[i], in_all));
    return holds;
}

static Element emit_overlay(Emitter *emitter, const Overlay *overlay)
{
    bool branches = false, can_straddle = false;
    for (int i = 0; may_branch(emitter, overlay->point) && i < overlay->bounds.count; i++) {
        PieceBound bound = overlay->bounds.at[i];
        if (bound.index->high < bound.low || bound.index->low >= bound.limit)
            return overlay_bottom(emitter, overlay);
        bool suits = suits_a_branch(emitter, bound);
        branches |= suits;
        can_straddle |= suits && bound.index->lanes > 1;
    }
    if (!branches)
        return overlay_under_masks(emitter, overlay, false);

    PieceChoice choice = choice_open(emitter, overlay->top->shape.type);
    if (choice_if(&choice, overlay_holds(emitter, overlay, true)))
        choice_give(&choice, overlay_under_masks(emitter, overlay, true));
    if (can_straddle && choice_if(&choice, overlay_holds(emitter, overlay, false)))
        choice_give(&choice, overlay_under_masks(emitter, overlay, false));
    return choice_close(&choice, overlay_bottom(emitter, overlay));
}

Element emit_pad(Emitter *emitter, const HloInstruction *pad, const Point *point)
{
    IndexSpace *space = &emitter->space;
    Shape shape = pad->operands[0]->shape;
    Overlay overlay = {pad->operands[0], pad->operands[1], point,
                       ARENA_ARRAY(space->arena, const Index *, shape.rank)};
    for (int d = 0; d < shape.rank; d++) {
        HloPadDimension padding = pad->attributes.padding[d];
        int64_t step = shape.dims[d] > 1 ? padding.interior + 1 : 1;
        const Index *shifted = index_scale(space, point->at[d], 1, -padding.low);
        Division place = index_divide(space, shifted, step);
        overlay.source[d] = place.quotient;
        overlay_bound(emitter, &overlay, shifted, shape.dims[d] * step);
        overlay_bound(emitter, &overlay, place.remainder, 1);
    }
    return emit_overlay(emitter, &overlay);
}

Element emit_dynamic_update(Emitter *emitter, const HloInstruction *update, const Point *point)
{
    Overlay overlay = {update->operands[1], update->operands[0], point,
                       emit_moved_by_starts(emitter, update, point, -1)};
    if (point->rank == 0)
        return emit_element(emitter, overlay.top, point);
    for (int d = 0; d < point->rank; d++)
        overlay_bound(emitter, &overlay, overlay.source[d], overlay.top->shape.dims[d]);
    return emit_overlay(emitter, &overlay);
}

/* Concatenation */

/* An operand that the point may lie in. */
typedef struct {
    const HloInstruction *array;
    const Index **source;
    PieceBound bound;
} ConcatenatedPart;

typedef VECTOR(ConcatenatedPart) ConcatenatedParts;

static ConcatenatedParts parts_in_reach(IndexSpace *space, const HloInstruction *concatenate,
                                        const Point *point)
{
    int64_t dimension = concatenate->attributes.dimension, end = 0;
    const Index *index = point->at[dimension];
    ConcatenatedParts parts = {0};
    for (int i = 0; i < concatenate->operand_count; i++) {
        const HloInstruction *operand = concatenate->operands[i];
        int64_t start = end;
        end += operand->shape.dims[dimension];
        /* The outer two take in masked-off indices as well, so that every index has an operand. */
        PieceBound bound = {index, i == 0 ? INT64_MIN : start,
                            i == concatenate->operand_count - 1 ? INT64_MAX : end};
        if (index->high < bound.low || index->low >= bound.limit)
            continue;
        const Index **source = ARENA_COPY(space->arena, point->at, point->rank);
        source[dimension] = index_scale(space, index, 1, -start);
        VECTOR_PUSH(space->arena, &parts, (ConcatenatedPart){operand, source, bound});
    }
    return parts;
}

static Element emit_part(Emitter *emitter, ConcatenatedPart part, KirValue *mask)
{
    return emit_element(emitter, part.array,
                        emitter_point(emitter, part.array->shape, part.source, mask));
}

static Element parts_under_masks(Emitter *emitter, ConcatenatedParts parts, const Point *point)
{
    Element result = {0};
    for (int i = 0; i < parts.count; i++) {
        PieceBound bound = parts.at[i].bound;
        KirValue *inside = emit_within(emitter, bound.index, bound.low, bound.limit);
        Element element = emit_part(emitter, parts.at[i], emit_mask(emitter, point, inside));
        result = i > 0 ? element_select(emitter->space.builder, inside, element, result) : element;
    }
    return result;
}

/* A roll by a traced amount is a slice of two copies of an array. Wrapping the index round serves
 * for both, unless the lanes reach past the end. */
static Element emit_wrapped(Emitter *emitter, const HloInstruction *concatenate,
                            ConcatenatedParts parts, const Point *point)
{
    IndexSpace *space = &emitter->space;
    KirBuilder *builder = space->builder;
    int64_t dimension = concatenate->attributes.dimension;
    ConcatenatedPart part = parts.at[0];
    const Index *index = part.source[dimension], *shared = index_shared_terms(space, index);
    const Index *lowest = index_scale(space, shared, 1, index->low - shared->low);
    const Index *lanes = index_add(space, index, lowest, -1);
    int64_t length = part.array->shape.dims[dimension], starts = length - lanes->high;
    if (starts <= 0)
        return parts_under_masks(emitter, parts, point);

    KirValue *start = index_value(space, lowest);
    start =
        kir_binary(builder, KIR_UMIN, start, kir_binary_integer(builder, KIR_SUB, start, length));
    part.source = ARENA_COPY(space->arena, part.source, point->rank);
    part.source[dimension] =
        index_add(space, index_opaque(space, start, starts, 1, index->axes), lanes, 1);
    if (index->lanes == 1)
        return emit_part(emitter, part, NULL);
    PieceChoice choice = choice_open(emitter, concatenate->shape.type);
    if (choice_if(&choice, kir_compare(builder, KIR_UNSIGNED_LT, start,
                                       kir_integer(builder, KIR_I64, starts))))
        choice_give(&choice, emit_part(emitter, part, NULL));
    return choice_close(&choice, parts_under_masks(emitter, parts, point));
}

Element emit_concatenate(Emitter *emitter, const HloInstruction *concatenate, const Point *point)
{
    ConcatenatedParts parts = parts_in_reach(&emitter->space, concatenate, point);
    if (!may_branch(emitter, point) || !suits_a_branch(emitter, parts.at[0].bound))
        return parts_under_masks(emitter, parts, point);

    if (parts.count == 2 && parts.at[0].array == parts.at[1].array && !point->mask)
        return emit_wrapped(emitter, concatenate, parts, point);

    bool can_straddle = parts.at[0].bound.index->lanes > 1;
    PieceChoice choice = choice_open(emitter, concatenate->shape.type);
    for (int i = 0; i < parts.count - !can_straddle; i++)
        if (choice_if(&choice, emit_holds(emitter, parts.at[i].bound, true)))
            choice_give(&choice, emit_part(emitter, parts.at[i], point->mask));
    return choice_close(&choice, can_straddle
                                     ? parts_under_masks(emitter, parts, point)
                                     : emit_part(emitter, parts.at[parts.count - 1], point->mask));
}
