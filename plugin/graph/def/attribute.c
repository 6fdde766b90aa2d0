#include "graph/def/attribute.h"

#include "base/integer.h"
#include "base/protobuf.h"

static int position_of(const Node *node, const char *name)
{
    int position = node->attributes.count - 1;
    while (position >= 0 && strcmp(node->attributes.at[position]->name, name) != 0)
        position--;
    return position;
}

bool node_has_attribute(const Node *node, const char *name)
{
    return position_of(node, name) >= 0;
}

const Value *node_attribute(Arena *arena, const Node *node, const char *name)
{
    static const Value unreadable = GRAPH_WIRE__VALUE__INIT;
    int position = position_of(node, name);
    if (position < 0)
        return NULL;
    const Value *value = protobuf_unpack(arena, &graph_wire__value__descriptor,
                                         node->attributes.at[position]->value);
    return value ? value : &unreadable;
}

const Value *node_attribute_of(Arena *arena, const Node *node, const char *name,
                               GraphWire__Value__KindCase kind)
{
    const Value *value = node_attribute(arena, node, name);
    return value && value->kind_case == kind ? value : NULL;
}

const char *node_text(Arena *arena, const Node *node, const char *name)
{
    const Value *value = node_attribute_of(arena, node, name, VALUE_KIND(TEXT));
    return value ? arena_string(arena, (const char *)value->text.data, value->text.len) : NULL;
}

const char *node_callee(Arena *arena, const Node *node, const char *name)
{
    const Value *value = node_attribute_of(arena, node, name, VALUE_KIND(FUNCTION));
    return value ? value->function->name : NULL;
}

DataType node_type(Arena *arena, const Node *node, const char *name)
{
    const Value *value = node_attribute_of(arena, node, name, VALUE_KIND(TYPE));
    return value ? (DataType)value->type : DATA_INVALID;
}

void node_unset(Node *node, const char *name)
{
    int kept = 0;
    for (int i = 0; i < node->attributes.count; i++)
        if (strcmp(node->attributes.at[i]->name, name) != 0)
            node->attributes.at[kept++] = node->attributes.at[i];
    node->attributes.count = kept;
}

void node_set(Graph *graph, Node *node, const char *name, Value value)
{
    value.base = (ProtobufCMessage)PROTOBUF_C_MESSAGE_INIT(&graph_wire__value__descriptor);
    GraphWire__Attribute *attribute = ARENA_NEW(graph->arena, GraphWire__Attribute);
    graph_wire__attribute__init(attribute);
    attribute->name = (char *)name;
    attribute->value = protobuf_pack(graph->arena, &value.base);
    node_unset(node, name);
    VECTOR_PUSH(graph->arena, &node->attributes, attribute);
}

void node_set_integer(Graph *graph, Node *node, const char *name, int64_t integer)
{
    node_set(graph, node, name, (Value){.kind_case = VALUE_KIND(INTEGER), .integer = integer});
}

void node_set_text(Graph *graph, Node *node, const char *name, const char *text)
{
    ProtobufCBinaryData bytes = {strlen(text), (uint8_t *)text};
    node_set(graph, node, name, (Value){.kind_case = VALUE_KIND(TEXT), .text = bytes});
}

void node_set_type(Graph *graph, Node *node, const char *name, DataType type)
{
    node_set(graph, node, name, (Value){.kind_case = VALUE_KIND(TYPE), .type = (int32_t)type});
}

void node_set_port_types(Graph *graph, Node *node, const char *name, size_t count,
                         GraphWire__Port *const *ports)
{
    GraphWire__List list = GRAPH_WIRE__LIST__INIT;
    list.types = ARENA_ARRAY(graph->arena, int32_t, count);
    for (; list.n_types < count; list.n_types++)
        list.types[list.n_types] = ports[list.n_types]->type;
    node_set(graph, node, name, (Value){.kind_case = VALUE_KIND(LIST), .list = &list});
}

void node_set_callee(Graph *graph, Node *node, const char *name, const char *function)
{
    GraphWire__Callee callee = GRAPH_WIRE__CALLEE__INIT;
    callee.name = (char *)function;
    node_set(graph, node, name, (Value){.kind_case = VALUE_KIND(FUNCTION), .function = &callee});
}

Status tensor_shape(Arena *arena, const GraphWire__Tensor *tensor, Shape *out_shape)
{
    if (!data_types_hold(ARRAYS, tensor->type))
        return status_error(CODE_UNIMPLEMENTED, "a tensor of %s is not supported",
                            data_type_name(tensor->type));
    size_t rank = tensor->shape ? tensor->shape->n_dimensions : 0;
    if (rank > MAX_RANK)
        return status_error(CODE_INVALID_ARGUMENT, "a tensor has %zu dimensions", rank);
    int64_t dims[MAX_RANK];
    for (size_t d = 0; d < rank; d++)
        dims[d] = tensor->shape->dimensions[d]->size;
    *out_shape = shape_array(arena, data_type_element(tensor->type), (int)rank, dims);
    return shape_check(*out_shape);
}

/* Elements that are listed one by one. Each is the low bytes of an item. */
typedef struct {
    const void *items;
    size_t count, item_size;
} Listed;

#define LISTED(tensor, list, parts) \
    ((Listed){(tensor)->list, (tensor)->n_##list / (parts), (parts) * sizeof *(tensor)->list})

static Listed listed_elements(const GraphWire__Tensor *tensor)
{
    switch (tensor->type) {
    case DATA_BOOL: return LISTED(tensor, flags, 1);
    case DATA_INT64: return LISTED(tensor, s64s, 1);
    case DATA_UINT32: return LISTED(tensor, u32s, 1);
    case DATA_UINT64: return LISTED(tensor, u64s, 1);
    case DATA_BFLOAT16:
    case DATA_FLOAT16: return LISTED(tensor, halves, 1);
    case DATA_FLOAT32: return LISTED(tensor, f32s, 1);
    case DATA_FLOAT64: return LISTED(tensor, f64s, 1);
    case DATA_COMPLEX64: return LISTED(tensor, c64s, 2);
    case DATA_COMPLEX128: return LISTED(tensor, c128s, 2);
    default: return LISTED(tensor, s32s, 1);
    }
}

/* A short list goes on with its last element, and an empty one stands for zeros. */
static Literal expand_list(Arena *arena, Listed listed, Shape shape)
{
    Literal literal = literal_create(arena, listed.count > 1 ? shape : shape_scalar(shape.type));
    int64_t size = type_size(shape.type), count = shape_element_count(literal.shape);
    for (int64_t i = 0; listed.count > 0 && i < count; i++) {
        size_t item = (size_t)min_int(i, (int64_t)listed.count - 1);
        memcpy((char *)literal.data + i * size,
               (const char *)listed.items + item * listed.item_size, (size_t)size);
    }
    return literal;
}

Status tensor_elements(Arena *arena, const GraphWire__Tensor *tensor, Shape shape,
                       Literal *out_literal)
{
    if (tensor->content.len == 0)
        *out_literal = expand_list(arena, listed_elements(tensor), shape);
    else if (tensor->content.len == (size_t)shape_byte_size(shape))
        *out_literal = (Literal){shape, tensor->content.data};
    else
        return status_error(CODE_INVALID_ARGUMENT, "a tensor of %s holds %zu bytes",
                            shape_string(arena, shape), tensor->content.len);

    uint8_t *bytes = out_literal->data;
    for (int64_t i = 0; shape.type == TYPE_PRED && i < shape_byte_size(out_literal->shape); i++)
        bytes[i] = bytes[i] != 0;
    return STATUS_OK;
}
