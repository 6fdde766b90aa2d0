#include "cpu/fused/scatter.h"

#include "base/integer.h"
#include "kir/notation.h"

typedef struct {
    const Index *offset;
    KirValue *inside;
    Element *elements; /* one for each of the scatter's operands */
} ScatterUpdate;

static ScatterUpdate emit_update(Emitter *emitter, const HloInstruction *scatter,
                                 const Point *point)
{
    int count = scatter->operand_count / 2;
    ScatterUpdate update = {.elements = ARENA_ARRAY(emitter->space.arena, Element, count)};
    update.offset = emit_scatter_offset(emitter, scatter, point, &update.inside);
    for (int k = 0; k < count; k++)
        update.elements[k] = emit_element(emitter, scatter->operands[count + 1 + k], point);
    return update;
}

LastWindow scatter_keep_last(KirBuilder *builder, ElementType type, int lanes)
{
    static const int64_t zero[2];
    return (LastWindow){kir_variable(builder, kir_integer(builder, KIR_I64, -1)),
                        lanes_variable(builder, element_constant(builder, type, zero), lanes)};
}

static Array window_at(Emitter *emitter, const Array *array, ElementType type, KirValue *start)
{
    KirValue *bytes = kir_binary_integer(emitter->space.builder, KIR_MUL, start, type_size(type));
    return (Array){add(array->address, bytes)};
}

/* A branch would be mispredicted at the end of each run, so memory is read in any case. If the
 * window is the last one again, the array's first is read instead, which no store is delaying. */
static Element reload_or_recall(Emitter *emitter, const Array *array, KirValue *start,
                                const Index *within, LastWindow last)
{
    KirBuilder *builder = emitter->space.builder;
    Element known = lanes_read(builder, last.value);
    KirValue *is_again = compare(KIR_EQ, start, kir_read(builder, last.offset));
    kir_write(builder, last.offset, start);
    Array window =
        window_at(emitter, array, known.type, choose(is_again, integer(start, 0), start));
    return element_select(builder, is_again, known,
                          emit_reload(emitter, &window, known.type, within));
}

/* The windows' addresses are made before the branch, since no part of them could leave it. */
static void combine(Emitter *emitter, const HloInstruction *scatter, ScatterUpdate update,
                    Array *const *results, LastWindow last)
{
    IndexSpace *space = &emitter->space;
    size_t count = scatter->operand_count / 2;
    Element *arguments = ARENA_ARRAY(space->arena, Element, 3 * count);
    Element *combined = arguments + 2 * count;
    Array *windows = ARENA_ARRAY(space->arena, Array, count);
    const Index *within = update.offset;
    KirValue *start = kir_integer(space->builder, KIR_I64, 0);
    int64_t stride = 0;
    if (!emitter->survey && (within->lanes == 1 || index_lane_stride(within, &stride))) {
        start = index_shared_part(space, within);
        within = within->lanes == 1
                     ? index_constant(space, 0)
                     : index_scale(space, index_lane(space, within->lanes), stride, 0);
    }
    for (size_t k = 0; k < count && !emitter->survey; k++)
        windows[k] = window_at(emitter, results[k], scatter->operands[k]->shape.type, start);

    kir_if(space->builder, kir_extract(space->builder, update.inside, 0));
    for (size_t k = 0; k < count; k++) {
        arguments[k] = last.offset ? reload_or_recall(emitter, results[k], start, within, last)
                                   : emit_reload(emitter, &windows[k],
                                                 scatter->operands[k]->shape.type, within);
        arguments[count + k] = update.elements[k];
    }
    element_call(space->builder, scatter->callees[0], arguments, combined);
    for (size_t k = 0; k < count; k++)
        emit_store(emitter, &windows[k], within, combined[k]);
    if (last.offset)
        lanes_write(space->builder, last.value, combined[0]);
    kir_end(space->builder);
}

void scatter_window(Emitter *emitter, const HloInstruction *scatter, const Point *point,
                    Array *const *results, LastWindow last)
{
    combine(emitter, scatter, emit_update(emitter, scatter, point), results, last);
}

void scatter_prefetch(Emitter *emitter, const HloInstruction *scatter, const Point *point,
                      Array *const *results)
{
    emitter->prefetches = true;
    ScatterUpdate update = emit_update(emitter, scatter, point);
    emitter->prefetches = false;
    for (int k = 0; k < scatter->operand_count / 2; k++)
        emit_prefetch(emitter, results[k], scatter->operands[k]->shape.type, update.offset);
}

KirValue *scatter_lands_in(Emitter *emitter, const HloInstruction *scatter, const Point *point,
                           int64_t parts, KirValue *begin, KirValue *end)
{
    KirValue *inside;
    KirValue *offset =
        index_value(&emitter->space, emit_scatter_offset(emitter, scatter, point, &inside));
    int64_t part = divide_up(shape_element_count(scatter->operands[0]->shape), parts);
    return compare(KIR_UNSIGNED_LT, subtract(offset, with_bits(KIR_MUL, begin, part)),
                   with_bits(KIR_MUL, subtract(end, begin), part));
}

void scatter_lanes(Emitter *emitter, const HloInstruction *scatter, const Point *point, int count,
                   Array *const *results, LastWindow last)
{
    IndexSpace *space = &emitter->space;
    KirBuilder *builder = space->builder;
    int64_t size = shape_element_count(scatter->operands[0]->shape);
    ScatterUpdate all = emit_update(emitter, scatter, point);
    int64_t stride;
    if (index_lane_stride(all.offset, &stride) && stride != 0 && all.inside->type.lanes == 1) {
        combine(emitter, scatter, all, results, (LastWindow){0});
        if (last.offset)
            kir_write(builder, last.offset, kir_integer(builder, KIR_I64, -1));
        return;
    }
    KirValue *offsets =
        kir_cast(builder, KIR_CONVERT, index_value(space, all.offset), space->vector.scalar);
    KirValue *nowhere = kir_integer(builder, space->vector.scalar, -1);
    offsets = kir_select(builder, all.inside, offsets, nowhere);

    for (int lane = 0; lane < count; lane++) {
        KirValue *offset = kir_extract(builder, offsets, lane);
        ScatterUpdate one = {
            index_opaque(space, kir_cast(builder, KIR_CONVERT, offset, KIR_I64), size, 1, 0),
            kir_compare(builder, KIR_NE, offset, nowhere),
            ARENA_ARRAY(space->arena, Element, scatter->operand_count / 2)};
        for (int k = 0; k < scatter->operand_count / 2; k++)
            one.elements[k] = lanes_extract(builder, all.elements[k], lane);
        combine(emitter, scatter, one, results, last);
    }
}
