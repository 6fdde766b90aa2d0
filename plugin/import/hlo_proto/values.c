/* Shapes, literals and aliases in an HloModuleProto. */
#include "base/integer.h"
#include "import/hlo_proto/reader.h"

static Status check_depth(int depth)
{
    if (depth == MAX_TUPLE_DEPTH)
        return status_error(CODE_INVALID_ARGUMENT, "tuples are nested more than %d deep", depth);
    return STATUS_OK;
}

static Status read_tuple(ProtoReader *reader, size_t count, const ProtobufCBinaryData *elements,
                         int depth, XlaLayouts *layouts, Shape *out_shape);

static Status read_tree(ProtoReader *reader, ProtobufCBinaryData bytes, int depth,
                        XlaLayouts *layouts, Shape *out_shape)
{
    const HloWire__Shape *wire =
        protobuf_unpack(reader->scratch, &hlo_wire__shape__descriptor, bytes);
    if (!wire)
        return wire_damaged("a shape");
    TRY(wire_check_unread(&wire->base));
    ElementType type;
    if (!type_from_xla_number(wire->type, &type))
        return status_error(CODE_INVALID_ARGUMENT, "a shape has the unknown element type %d",
                            wire->type);
    if (type == TYPE_TUPLE)
        return read_tuple(reader, wire->n_elements, wire->elements, depth, layouts, out_shape);

    *out_shape = shape_array(reader->arena, type, (int)wire->n_dims, wire->dims);
    for (size_t d = 0; d < wire->n_bounded && d < wire->n_dims && d < MAX_RANK; d++)
        out_shape->bounded |= (uint64_t)(wire->bounded[d] != 0) << d;
    IntList layout = {0};
    if (wire->layout)
        layout = (IntList){(int)wire->layout->n_minor_to_major, wire->layout->minor_to_major};
    VECTOR_PUSH(reader->scratch, &layouts->orders, layout);
    layouts->is_tiled |= wire->layout && wire->layout->n_tiles;
    return STATUS_OK;
}

static Status read_tuple(ProtoReader *reader, size_t count, const ProtobufCBinaryData *elements,
                         int depth, XlaLayouts *layouts, Shape *out_shape)
{
    TRY(check_depth(depth));
    Shape *shapes = ARENA_ARRAY(reader->arena, Shape, count);
    for (size_t i = 0; i < count; i++)
        TRY(read_tree(reader, elements[i], depth + 1, layouts, &shapes[i]));
    *out_shape = (Shape){TYPE_TUPLE, (int)count, .elements = shapes};
    return STATUS_OK;
}

/* A program has few distinct shapes, so each is unpacked once. */
typedef struct {
    ProtobufCBinaryData bytes;
    XlaShape shape;
} KnownShape;

static bool has_bytes(const void *item, const void *key)
{
    const ProtobufCBinaryData *a = &((const KnownShape *)item)->bytes, *b = key;
    return a->len == b->len && memcmp(a->data, b->data, a->len) == 0;
}

Status read_shape(ProtoReader *reader, ProtobufCBinaryData bytes, XlaShape *out_shape)
{
    uint64_t hash = hash_bytes(0, bytes.data, bytes.len);
    KnownShape *known = table_find(&reader->shapes, hash, has_bytes, &bytes);
    if (!known) {
        XlaLayouts layouts = {0};
        Shape shape = {0};
        known = ARENA_NEW(reader->scratch, KnownShape);
        known->bytes = bytes;
        TRY(read_tree(reader, bytes, 0, &layouts, &shape));
        TRY(xla_shape(reader->arena, shape, &layouts, &known->shape));
        table_insert(reader->scratch, &reader->shapes, hash, known);
    }
    *out_shape = known->shape;
    return STATUS_OK;
}

Status read_shape_list(ProtoReader *reader, size_t count, const ProtobufCBinaryData *shapes,
                       XlaShape *out_tuple)
{
    XlaLayouts layouts = {0};
    Shape tuple = {0};
    TRY(read_tuple(reader, count, shapes, 0, &layouts, &tuple));
    return xla_shape(reader->arena, tuple, &layouts, out_tuple);
}

static ProtobufCBinaryData memory_of(const HloWire__Literal *wire, ElementType type)
{
    switch (type) {
    case TYPE_S32: return (ProtobufCBinaryData){4 * wire->n_s32, (uint8_t *)wire->s32};
    case TYPE_U32: return (ProtobufCBinaryData){4 * wire->n_u32, (uint8_t *)wire->u32};
    case TYPE_S64: return (ProtobufCBinaryData){8 * wire->n_s64, (uint8_t *)wire->s64};
    case TYPE_U64: return (ProtobufCBinaryData){8 * wire->n_u64, (uint8_t *)wire->u64};
    default: break;
    }
    const ProtobufCFieldDescriptor *field =
        protobuf_c_message_descriptor_get_field_by_name(wire->base.descriptor, type_name(type));
    return field ? *(const ProtobufCBinaryData *)((const char *)wire + field->offset)
                 : (ProtobufCBinaryData){0};
}

static Status read_array(HloBuilder *builder, const HloWire__Literal *wire, XlaShape shape,
                         HloInstruction **out)
{
    ProtobufCBinaryData memory = memory_of(wire, shape.shape.type);
    if (shape_is_array(shape.shape) && !memory.len && shape_element_count(shape.shape))
        return status_error(CODE_INVALID_ARGUMENT, "its value was left out of the HloModuleProto");
    if (!shape_is_array(shape.shape) || (int64_t)memory.len != shape_byte_size(shape.shape))
        return status_error(CODE_INVALID_ARGUMENT, "%zu bytes are not a value of shape %s",
                            memory.len, shape_string(builder->arena, shape.shape));
    int64_t count = shape_element_count(shape.shape);
    Literal literal = {shape.shape, arena_copy(builder->arena, memory.data, memory.len, 1)};
    if (shape.layouts)
        literal.shape = shape_array(builder->arena, shape.shape.type, 1, &count);
    for (int64_t i = 0; type_bits(shape.shape.type) < 8 && i < count; i++)
        literal_set_bits(literal, i, literal_get_bits(literal, i));
    *out = hlo_constant(builder, literal);
    if (shape.layouts)
        *out = xla_from_memory(builder, *out, shape);
    return STATUS_OK;
}

static Status read_literal(ProtoReader *reader, HloBuilder *builder, const HloWire__Literal *wire,
                           int depth, HloInstruction **out)
{
    if (!wire)
        return wire_damaged("a constant");
    TRY(wire_check_unread(&wire->base));
    XlaShape shape = {0};
    TRY(read_shape(reader, wire->shape, &shape));
    if (!shape_is_tuple(shape.shape))
        return read_array(builder, wire, shape, out);

    TRY(check_depth(depth));
    HloInstruction **elements = ARENA_ARRAY(reader->scratch, HloInstruction *, wire->n_elements);
    for (size_t i = 0; i < wire->n_elements; i++) {
        const HloWire__Literal *element =
            protobuf_unpack(reader->scratch, &hlo_wire__literal__descriptor, wire->elements[i]);
        TRY(read_literal(reader, builder, element, depth + 1, &elements[i]));
    }
    *out = hlo_tuple(builder, (int)wire->n_elements, elements);
    return STATUS_OK;
}

Status read_constant(ProtoReader *reader, HloBuilder *builder, const HloWire__Literal *literal,
                     HloInstruction **out_constant)
{
    return read_literal(reader, builder, literal, 0, out_constant);
}

XlaAliases read_aliases(ProtoReader *reader, size_t count, HloWire__Alias *const *aliases)
{
    XlaAliases list = {0};
    for (size_t i = 0; i < count; i++)
        VECTOR_PUSH(reader->scratch, &list,
                    (XlaAlias){WIRE_LIST(reader->scratch, aliases[i], result_path),
                               aliases[i]->operand,
                               WIRE_LIST(reader->scratch, aliases[i], operand_path)});
    return list;
}
