/* The ops whose indices are data: dynamic slices and updates, gather and scatter. */
#include "base/integer.h"
#include "emit/emitter.h"
#include "hlo/analysis/progression.h"

/* Reads the start of a window, and clamps it to [0, last]. If `inside` is not NULL, it is narrowed
 * to where the start needs no clamping, and elsewhere the index means nothing. */
static const Index *emit_start(Emitter *emitter, const HloInstruction *starts, const Point *point,
                               int64_t last, KirValue **inside)
{
    IndexSpace *space = &emitter->space;
    KirBuilder *builder = space->builder;
    KirValue *start = emit_element(emitter, starts, point).parts[0];
    bool is_signed = type_kind(starts->shape.type) == KIND_SIGNED;
    KirScalar scalar = start->type.lanes > 1 ? space->vector.scalar : KIR_I64;
    if (scalar == KIR_I64 && start->type.scalar == KIR_I32)
        start = kir_cast(builder, is_signed ? KIR_CONVERT : KIR_ZERO_EXTEND, start, KIR_I64);

    KirValue *clamped = is_signed ? kir_binary_integer(builder, KIR_MAX, start, 0) : start;
    clamped = kir_binary_integer(builder, is_signed ? KIR_MIN : KIR_UMIN, clamped, last);
    if (inside) {
        KirValue *limit = kir_integer(builder, start->type.scalar, last);
        *inside = kir_binary(builder, KIR_AND, *inside,
                             kir_compare(builder, KIR_UNSIGNED_LE, start, limit));
        clamped = start->op == KIR_CONSTANT ? clamped : start;
    }
    int64_t constant;
    if (kir_is_constant(clamped, &constant))
        return index_constant(space, constant);

    int lanes = 1;
    uint64_t axes = 0;
    for (int d = 0; d < point->rank; d++) {
        lanes = (int)max_int(lanes, point->at[d]->lanes);
        axes |= point->at[d]->axes;
    }
    if (lanes == 1 || clamped->type.lanes == 1)
        return index_opaque(
            space, kir_cast(builder, KIR_CONVERT, kir_extract(builder, clamped, 0), KIR_I64),
            last + 1, 1, axes);
    return index_opaque(space, kir_cast(builder, KIR_CONVERT, clamped, scalar), last + 1, lanes,
                        axes);
}

const Index **emit_moved_by_starts(Emitter *emitter, const HloInstruction *instruction,
                                   const Point *point, int direction)
{
    bool updates = instruction->op == HLO_DYNAMIC_UPDATE_SLICE;
    Shape whole = instruction->operands[0]->shape;
    Shape window = updates ? instruction->operands[1]->shape : instruction->shape;
    const Point *scalar = emitter_point(emitter, shape_scalar(whole.type), NULL, NULL);
    const Index **moved = ARENA_COPY(emitter->space.arena, point->at, whole.rank);
    for (int d = 0; d < whole.rank; d++) {
        int64_t last = whole.dims[d] - window.dims[d];
        if (last == 0)
            continue;
        const Index *start =
            emit_start(emitter, instruction->operands[1 + updates + d], scalar, last, NULL);
        moved[d] = index_add(&emitter->space, moved[d], start, direction);
    }
    return moved;
}

Element emit_dynamic_slice(Emitter *emitter, const HloInstruction *slice, const Point *point)
{
    const HloInstruction *operand = slice->operands[0];
    const Index **source = emit_moved_by_starts(emitter, slice, point, 1);
    return emit_element(emitter, operand,
                        emitter_point(emitter, operand->shape, source, point->mask));
}

const Index *emit_update_offset(Emitter *emitter, const HloInstruction *update, const Point *point)
{
    return index_flatten(&emitter->space, update->shape,
                         emit_moved_by_starts(emitter, update, point, 1));
}

/* The operand's indices for a point of a gather's result, or of a scatter's updates. */
static const Index **emit_window_place(Emitter *emitter, const HloInstruction *instruction,
                                       const HloInstruction *indices, Shape windows,
                                       const Point *point, KirValue **inside)
{
    IndexSpace *space = &emitter->space;
    const HloIndexing *numbers = instruction->attributes.indexing;
    Shape operand = instruction->operands[0]->shape;

    const Index **vector = ARENA_ARRAY(space->arena, const Index *, indices->shape.rank + 1);
    for (int d = 0, next = 0; d < windows.rank; d++) {
        next += next == numbers->index_vector_dim;
        if (int_list_find(numbers->window_dims, d) < 0)
            vector[next++] = point->at[d];
    }

    const Index **place = ARENA_ARRAY(space->arena, const Index *, operand.rank);
    for (int d = 0, next = 0; d < operand.rank; d++) {
        int batch = int_list_find(numbers->operand_batching_dims, d);
        int64_t size = 1;
        if (batch >= 0) {
            place[d] = vector[numbers->indices_batching_dims.at[batch]];
        } else if (int_list_find(numbers->collapsed_dims, d) >= 0) {
            place[d] = index_constant(space, 0);
        } else {
            size = windows.dims[numbers->window_dims.at[next]];
            place[d] = point->at[numbers->window_dims.at[next++]];
        }

        int component = int_list_find(numbers->index_map, d);
        if (component < 0)
            continue;
        Progression known;
        if (progression_of_windows(instruction, d, &known)) {
            place[d] = index_constant(space, known.start);
            for (int k = 0; k < windows.rank; k++)
                place[d] = index_add(space, place[d], point->at[k], known.steps[k]);
            continue;
        }
        vector[numbers->index_vector_dim] = index_constant(space, component);
        const Point *where = emitter_point(emitter, indices->shape, vector, point->mask);
        const Index *start = emit_start(emitter, indices, where, operand.dims[d] - size, inside);
        place[d] = index_add(space, place[d], start, 1);
    }
    return place;
}

Element emit_gather(Emitter *emitter, const HloInstruction *gather, const Point *point)
{
    const HloInstruction *operand = gather->operands[0];
    const Index **source =
        emit_window_place(emitter, gather, gather->operands[1], gather->shape, point, NULL);
    return emit_element(emitter, operand,
                        emitter_point(emitter, operand->shape, source, point->mask));
}

const Index *emit_scatter_offset(Emitter *emitter, const HloInstruction *scatter,
                                 const Point *point, KirValue **out_inside)
{
    HloInstruction *const *indices = scatter->operands + scatter->operand_count / 2;
    *out_inside = kir_integer(emitter->space.builder, KIR_PRED, true);
    const Index **place =
        emit_window_place(emitter, scatter, indices[0], indices[1]->shape, point, out_inside);
    return index_flatten(&emitter->space, scatter->operands[0]->shape, place);
}
