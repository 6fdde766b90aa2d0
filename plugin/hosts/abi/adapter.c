/* Translates errors, structs and shapes between the ABI and the runtime. */
#include "hosts/abi/adapter.h"

#include "base/integer.h"
#include "base/memory.h"
#include "hlo/rules/infer.h"

_Static_assert((int)XP_DATA_LOSS == CODE_DATA_LOSS && XP_MAX_RANK == MAX_RANK, "they are shared");

typedef struct {
    xp_error error;
    Status status;
} OwnedError;

static void destroy_error(xp_error *error)
{
    status_free(((OwnedError *)error)->status);
    memory_free(error);
}

xp_error abi_borrow_error(Status status)
{
    return (xp_error){sizeof(xp_error), status_code(status), status_message(status)};
}

xp_error *abi_error(Status status)
{
    static xp_error out_of_memory = {sizeof(xp_error), XP_RESOURCE_EXHAUSTED, "out of memory"};
    if (!status_failed(status))
        return NULL;
    OwnedError *owned = memory_allocate(sizeof *owned);
    if (!owned) {
        status_free(status);
        return &out_of_memory;
    }
    *owned = (OwnedError){abi_borrow_error(status), status};
    owned->error.destroy = destroy_error;
    return &owned->error;
}

Status abi_copy_status(const xp_error *error)
{
    if (!error)
        return STATUS_OK;
    bool has_code = XP_HAS(error, code) && error->code > 0 && error->code <= XP_DATA_LOSS;
    return status_error(has_code ? (StatusCode)error->code : CODE_UNKNOWN, "%s",
                        XP_HAS(error, message) ? error->message : "the host's callback failed");
}

Status abi_take_status(xp_error *error)
{
    Status status = abi_copy_status(error);
    xp_error_free(error);
    return status;
}

/* How many bytes both sides know of. */
static Status common_size(const void *theirs, size_t our_size, size_t *out_size)
{
    size_t size = *(const size_t *)theirs;
    *out_size = size < our_size ? size : our_size;
    if (size < sizeof size)
        return status_error(CODE_INVALID_ARGUMENT, "a struct's size is %zu: set it to its sizeof",
                            size);
    return STATUS_OK;
}

Status abi_read_struct(void *ours, size_t size, const void *theirs)
{
    memset(ours, 0, size);
    TRY(common_size(theirs, size, &size));
    memcpy(ours, theirs, size);
    return STATUS_OK;
}

Status abi_write_struct(void *theirs, const void *ours, size_t size)
{
    TRY(common_size(theirs, size, &size));
    memcpy((size_t *)theirs + 1, (const size_t *)ours + 1, size - sizeof size);
    return STATUS_OK;
}

xp_type abi_type(ElementType type)
{
    static const xp_type types[TYPE_COUNT] = {
#define TYPE(id, ...) XP_##id,
#include "hlo/types.def"
#undef TYPE
    };
    return types[type];
}

static Status read_type(xp_type type, ElementType *out_type)
{
    switch (type) {
#define TYPE(id, ...)          \
    case XP_##id:              \
        *out_type = TYPE_##id; \
        return STATUS_OK;
#include "hlo/types.def"
#undef TYPE
    default: return status_error(CODE_INVALID_ARGUMENT, "there is no element type %d", type);
    }
}

uint64_t abi_op_types(HloOp op)
{
    uint64_t types = 0;
    for (ElementType type = 0; type < TYPE_COUNT; type++)
        if (type_kind(type) != KIND_OTHER && hlo_op_accepts(op, type))
            types |= XP_TYPE_BIT(abi_type(type));
    return types;
}

Status abi_read_array(xp_type type, int32_t rank, const int64_t *dims, Shape *out_shape)
{
    *out_shape = (Shape){.rank = type == XP_TOKEN ? 0 : rank, .dims = dims};
    TRY(read_type(type, &out_shape->type));
    return buffer_check_shape(*out_shape);
}

static Status read_shape(Arena *arena, const xp_shape *shape, int depth, int *budget,
                         Shape *out_shape)
{
    if (shape->type != XP_TUPLE)
        return abi_read_array(shape->type, shape->rank, shape->dims, out_shape);
    TRY(abi_need_list(shape->elements, shape->rank, "a tuple", "elements"));
    if (depth == MAX_TUPLE_DEPTH || shape->rank > *budget)
        return status_error(CODE_INVALID_ARGUMENT,
                            "a program's tuple has at most %d levels and %d parts", MAX_TUPLE_DEPTH,
                            MAX_TUPLE_NODES);
    *budget -= shape->rank;
    Shape *elements = ARENA_ARRAY(arena, Shape, shape->rank);
    for (int i = 0; i < shape->rank; i++)
        TRY(read_shape(arena, &shape->elements[i], depth + 1, budget, &elements[i]));
    *out_shape = (Shape){TYPE_TUPLE, shape->rank, .elements = elements};
    return STATUS_OK;
}

Status abi_read_shape(Arena *arena, const xp_shape *shape, Shape *out_shape)
{
    return read_shape(arena, shape, 0, &(int){MAX_TUPLE_NODES}, out_shape);
}

xp_shape abi_shape(Arena *arena, Shape shape)
{
    if (!shape_is_tuple(shape))
        return (xp_shape){abi_type(shape.type), shape.rank, shape.dims, .bounded = shape.bounded};
    xp_shape *elements = ARENA_ARRAY(arena, xp_shape, shape.rank);
    for (int i = 0; i < shape.rank; i++)
        elements[i] = abi_shape(arena, shape.elements[i]);
    return (xp_shape){XP_TUPLE, shape.rank, .elements = elements};
}

xp_literal abi_literal(Literal literal)
{
    Shape shape = literal.shape;
    return (xp_literal){abi_type(shape.type), shape.rank, shape.dims, literal.data};
}

xp_op_site abi_op_site(const OpSite *site)
{
    xp_op_site copy = {
        .scope = site->scope ? site->scope : "",
        .file = site->file ? site->file : "",
        .line = site->line,
    };
    _Static_assert(sizeof copy.name == sizeof site->name && sizeof copy.shape == sizeof site->shape,
                   "the texts are copied whole");
    memcpy(copy.name, site->name, sizeof copy.name);
    memcpy(copy.shape, site->shape, sizeof copy.shape);
    return copy;
}
