/* Loads and stores at symbolic offsets. */
#include "base/memory.h"
#include "base/integer.h"
#include "emit/element/lanes.h"
#include "emit/emitter.h"

enum { LONGEST_INDEX_FORMULA = 256 }; /* in ops, each counted once for each use */

Element emit_unknown(Emitter *emitter, ElementType type)
{
    KirBuilder *builder = emitter->space.builder;
    KirValue *zero = kir_constant_bits(builder, element_scalar(type), 0);
    KirValue *unknown = kir_read(builder, kir_variable(builder, zero));
    return (Element){type, {unknown, type_is_complex(type) ? unknown : NULL}};
}

static KirValue *element_address(KirBuilder *builder, const Array *array, ElementType type,
                                 KirValue *offset)
{
    KirValue *bytes = kir_binary_integer(builder, KIR_MUL, offset, type_size(type));
    return kir_binary(builder, KIR_ADD, array->address, bytes);
}

static ElementPlace place_of(IndexSpace *space, const Array *array, ElementType type,
                             const Index *offset)
{
    ElementPlace place = {
        .address = element_address(space->builder, array, type, index_shared_part(space, offset)),
        .lanes = offset->lanes > 1 ? space->vector.lanes : 1,
        .count = offset->lanes,
    };
    if (!index_lane_stride(offset, &place.stride))
        place.offsets = index_varying_part(space, offset);
    return place;
}

static ElementPlace place_of_one(KirBuilder *builder, const Array *array, ElementType type,
                                 int64_t offset)
{
    KirValue *address =
        element_address(builder, array, type, kir_integer(builder, KIR_I64, offset));
    return (ElementPlace){address, .lanes = 1, .count = 1, .stride = 1, .invariant = true};
}

static void note_access(Emitter *emitter, AccessKind kind, int parameter, const Index *offset)
{
    VECTOR_PUSH(emitter->space.arena, &emitter->survey->accesses,
                (Access){kind, parameter, offset});
}

/* Loads the square tile that this column belongs to, row by row, and unzips the column from it. The
 * tile's other columns ask for the same loads and many of the same shuffles, and share them. */
static Element load_tile_column(Emitter *emitter, ElementType type, ElementPlace column)
{
    KirBuilder *builder = emitter->space.builder;
    int lanes = column.lanes;
    Element rows[KIR_MAX_LANES] = {0};
    for (int i = 0; i < lanes; i++) {
        int64_t distance = (i * column.stride - emitter->tile_column) * type_size(type);
        ElementPlace row = column;
        row.address = kir_binary_integer(builder, KIR_ADD, column.address, distance);
        row.stride = 1;
        rows[i] = element_load(builder, type, row);
    }
    for (int count = lanes / 2, bits = emitter->tile_column; count > 0; count /= 2, bits /= 2)
        for (size_t i = 0; i < (size_t)count; i++)
            rows[i] = lanes_unzip(builder, rows[2 * i], rows[2 * i + 1], lanes, bits % 2);
    return rows[0];
}

/* Lanes that are known at compile time need neither a mask nor a gather. Whatever lies between the
 * first and the last of them is in the array too, so that run is loaded, and then shuffled. */

static bool is_in_use(ElementPlace place, int lane)
{
    return lane < place.count && (!place.mask || place.mask->lanes[lane]);
}

/* In steps of the stride, if there are no offsets. */
static int64_t lane_position(ElementPlace place, int lane)
{
    return place.offsets ? place.offsets->lanes[lane] : place.stride != 0 ? lane : 0;
}

static Element load_run(KirBuilder *builder, ElementType type, ElementPlace place, int64_t first,
                        int64_t count)
{
    int64_t stride = place.offsets ? 1 : place.stride;
    KirValue *address =
        kir_binary_integer(builder, KIR_ADD, place.address, first * stride * type_size(type));
    return element_load(builder, type,
                        (ElementPlace){address, .lanes = count > 1 ? place.lanes : 1,
                                       .count = (int)min_int(count, place.lanes), .stride = stride,
                                       .invariant = true});
}

/* Whether a vector that starts at `first` may reach a page that the array does not, which is slow
 * even if the lanes there are masked; and a vector that ends at `last` is surely inside the array.
 */
static bool is_better_read_backward(IndexSpace *space, Shape shape, const Index *offset,
                                    int64_t first, int64_t last)
{
    const Index *base = index_shared_terms(space, offset);
    int64_t lanes = space->vector.lanes, count = last - first + 1;
    bool needs_mask = count < lanes && (count & (count - 1));
    return needs_mask && base->low + last >= lanes - 1 &&
           (base->high + first + lanes) * type_size(shape.type) >
               round_up(shape_byte_size(shape), MEMORY_ALIGNMENT);
}

static Element load_lanes(IndexSpace *space, Shape shape, const Index *offset, ElementPlace place)
{
    KirBuilder *builder = space->builder;
    ElementType type = shape.type;
    if ((!place.mask && !place.offsets && place.count == place.lanes) ||
        (place.mask && place.mask->op != KIR_LANE_CONSTANT) ||
        (place.offsets && place.offsets->op != KIR_LANE_CONSTANT))
        return element_load(builder, type, place);
    int64_t first = INT32_MAX, last = INT32_MIN, from[KIR_MAX_LANES];
    for (int lane = 0; lane < place.lanes; lane++) {
        first = is_in_use(place, lane) ? min_int(first, lane_position(place, lane)) : first;
        last = is_in_use(place, lane) ? max_int(last, lane_position(place, lane)) : last;
    }
    if (first > last)
        return element_zero(builder, type);
    if ((place.offsets || place.stride == 1) &&
        is_better_read_backward(space, shape, offset, first, last))
        first = last - place.lanes + 1;
    else if (!place.mask && !place.offsets)
        return element_load(builder, type, place);
    int64_t count = last - first + 1;
    if (count > 2 * (int64_t)place.lanes)
        return element_load(builder, type, place);
    for (int lane = 0; lane < place.lanes; lane++)
        from[lane] = is_in_use(place, lane) ? lane_position(place, lane) - first : -1;
    Element low = load_run(builder, type, place, first, count);
    Element high = count > place.lanes
                       ? load_run(builder, type, place, first + place.lanes, count - place.lanes)
                       : low;
    return lanes_shuffle(builder, low, high, place.lanes, from);
}

/* Whether a vector is plainly computed from the lanes' numbers, and not read from memory. */
static bool is_computed(const KirValue *value, int *patience)
{
    if (!value || value->type.lanes == 1)
        return true;
    if (--*patience < 0 || !kir_op_is(value->op, KIR_PURE))
        return false;
    return (value->op == KIR_SELECT || is_computed(value->operands[0], patience)) &&
           is_computed(value->operands[1], patience) && is_computed(value->operands[2], patience);
}

/* Offsets that wrap round or are clamped, as in x[(i - k) % n], are consecutive in most vectors. */
static Element load_if_consecutive(IndexSpace *space, ElementType type, ElementPlace place)
{
    KirBuilder *builder = space->builder;
    KirValue *first = kir_extract(builder, place.offsets, 0);
    KirValue *expected = kir_binary(
        builder, KIR_ADD, index_varying_part(space, index_lane(space, place.lanes)), first);
    ElementVariable result = lanes_variable(builder, element_zero(builder, type), place.lanes);
    kir_if(builder, kir_any(builder, kir_compare(builder, KIR_NE, place.offsets, expected)));
    lanes_write(builder, result, element_load(builder, type, place));
    kir_else(builder);
    place.address = element_address(builder, &(Array){place.address}, type,
                                    kir_cast(builder, KIR_CONVERT, first, KIR_I64));
    lanes_write(builder, result, load_run(builder, type, place, 0, place.lanes));
    kir_end(builder);
    return lanes_read(builder, result);
}

Element emit_parameter(Emitter *emitter, const HloInstruction *parameter, const Point *point)
{
    IndexSpace *space = &emitter->space;
    Shape shape = parameter->shape;
    const Index *offset = index_flatten(space, shape, point->at);
    if (emitter->survey) {
        note_access(emitter, ACCESS_READ, (int)parameter->attributes.index, offset);
        return emit_unknown(emitter, shape.type);
    }

    Array *array = emitter->parameters[parameter->attributes.index];
    if (array->elements && offset->term_count == 0)
        return array->elements[clamp_int(offset->constant, 0, shape_element_count(shape) - 1)];
    emit_spill(space->builder, array, shape);
    array->last_read = offset;

    ElementPlace place = place_of(space, array, shape.type, offset);
    if (emitter->prefetches && place.lanes > 1 && !place.offsets)
        kir_prefetch(space->builder, place.address);
    if (array->fetch_distance && place.lanes > 1 && !place.offsets)
        kir_prefetch(space->builder,
                     kir_binary_integer(space->builder, KIR_ADD, place.address,
                                        array->fetch_distance * type_size(shape.type)));
    place.invariant = true;
    bool needs_no_mask = place.lanes > 1 && index_is_within(offset, shape_element_count(shape));
    place.mask = needs_no_mask ? NULL : point->mask;
    if (place.mask && place.lanes == 1)
        place.mask = kir_any(space->builder, place.mask);
    int patience = LONGEST_INDEX_FORMULA;
    if (emitter->branches_at_edges && place.offsets && place.offsets->op != KIR_LANE_CONSTANT &&
        !place.mask && place.count == place.lanes && is_computed(place.offsets, &patience))
        return load_if_consecutive(space, shape.type, place);
    bool in_tile = array->is_transposed && emitter->tile_column >= 0 && place.lanes > 1 &&
                   place.count == place.lanes && !place.offsets && !point->mask;
    return in_tile ? load_tile_column(emitter, shape.type, place)
                   : load_lanes(space, shape, offset, place);
}

Element emit_reload(Emitter *emitter, const Array *array, ElementType type, const Index *offset)
{
    if (!emitter->survey)
        return element_load(emitter->space.builder, type,
                            place_of(&emitter->space, array, type, offset));
    note_access(emitter, ACCESS_READ, -1, offset);
    return emit_unknown(emitter, type);
}

void emit_prefetch(Emitter *emitter, const Array *array, ElementType type, const Index *offset)
{
    kir_prefetch(emitter->space.builder, place_of(&emitter->space, array, type, offset).address);
}

void emit_store(Emitter *emitter, Array *array, const Index *offset, Element element)
{
    KirBuilder *builder = emitter->space.builder;
    if (emitter->survey) {
        note_access(emitter, ACCESS_WRITE, -1, offset);
        return;
    }
    if (array->elements) {
        array->elements[offset->constant] = element;
        return;
    }

    ElementPlace place = place_of(&emitter->space, array, element.type, offset);
    if (!place.offsets) {
        element_store(builder,
                      place.lanes > 1 ? lanes_splat(builder, element, place.lanes)
                                      : lanes_extract(builder, element, 0),
                      place);
        return;
    }
    for (int lane = 0; lane < place.count; lane++) {
        KirValue *distance = kir_extract(builder, place.offsets, lane);
        distance = kir_cast(builder, KIR_CONVERT, distance, KIR_I64);
        KirValue *address =
            element_address(builder, &(Array){place.address}, element.type, distance);
        element_store(builder, lanes_extract(builder, element, lane),
                      (ElementPlace){address, .lanes = 1, .count = 1, .stride = 1});
    }
}

void emit_spill(KirBuilder *builder, Array *array, Shape shape)
{
    if (!array->is_stale)
        return;
    for (int64_t i = 0, count = shape_element_count(shape); i < count; i++)
        element_store(builder, array->elements[i], place_of_one(builder, array, shape.type, i));
    kir_fence(builder);
    array->is_stale = false;
}

Element *emit_unpack(Arena *arena, KirBuilder *builder, const Array *array, Shape shape)
{
    if (array->elements)
        return array->elements;
    int64_t count = shape_element_count(shape);
    Element *elements = ARENA_ARRAY(arena, Element, count);
    for (int64_t i = 0; i < count; i++)
        elements[i] =
            element_load(builder, shape.type, place_of_one(builder, array, shape.type, i));
    return elements;
}
