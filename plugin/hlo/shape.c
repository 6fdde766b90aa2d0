#include "hlo/shape.h"

#include <inttypes.h>
#include <string.h>

#include "base/table.h"

static const int64_t *copy_integers(Arena *arena, const int64_t *integers, int count)
{
    return count > 0 ? ARENA_COPY(arena, integers, (size_t)count) : NULL;
}

DimSet dim_set_of(IntList dimensions)
{
    DimSet set = 0;
    for (int i = 0; i < dimensions.count; i++)
        set |= (DimSet)1 << dimensions.at[i];
    return set;
}

Shape shape_array(Arena *arena, ElementType type, int rank, const int64_t *dims)
{
    return (Shape){.type = type, .rank = rank, .dims = copy_integers(arena, dims, rank)};
}

Shape shape_tuple(Arena *arena, int count, const Shape *elements)
{
    return (Shape){
        .type = TYPE_TUPLE, .rank = count, .elements = ARENA_COPY(arena, elements, (size_t)count)};
}

Shape shape_copy(Arena *arena, Shape shape)
{
    if (!shape_is_tuple(shape)) {
        shape.dims = copy_integers(arena, shape.dims, shape.rank);
        return shape;
    }
    Shape *elements = ARENA_ARRAY(arena, Shape, (size_t)shape.rank);
    for (int i = 0; i < shape.rank; i++)
        elements[i] = shape_copy(arena, shape.elements[i]);
    shape.elements = elements;
    return shape;
}

Shape shape_with_size(Arena *arena, Shape shape, int64_t dimension, int64_t size)
{
    int64_t *dims = ARENA_COPY(arena, shape.dims, shape.rank);
    dims[dimension] = size;
    shape.dims = dims;
    return shape;
}

static Status check_array(Shape shape)
{
    if (shape.rank > (shape.type == TYPE_TOKEN ? 0 : MAX_RANK))
        return status_error(CODE_INVALID_ARGUMENT, "%s cannot have %d dimensions",
                            shape.type == TYPE_TOKEN ? "a token" : "an array", shape.rank);
    /* Zeros are left out, so that the strides of an empty array fit too. */
    int64_t count = 1;
    for (int d = 0; d < shape.rank; d++) {
        int64_t size = shape.dims[d];
        if (size < 0)
            return status_error(CODE_INVALID_ARGUMENT,
                                "dimension %d has the negative size %" PRId64, d, size);
        if (size && (__builtin_mul_overflow(count, size, &count) || count > MAX_ELEMENT_COUNT))
            return status_error(CODE_INVALID_ARGUMENT,
                                "an array is too large: it has more than 2^48 elements");
    }
    return STATUS_OK;
}

/* Tuples may share their elements, so a small description can stand for a huge tree. */
static Status check_tree(Shape shape, int depth, int *node_count)
{
    if ((unsigned)shape.type >= TYPE_COUNT || shape.rank < 0)
        return status_error(CODE_INVALID_ARGUMENT, "a shape is malformed");
    if (++*node_count > MAX_TUPLE_NODES)
        return status_error(CODE_INVALID_ARGUMENT, "a tuple has more than %d parts",
                            MAX_TUPLE_NODES);
    if (!shape_is_tuple(shape))
        return check_array(shape);
    if (depth == MAX_TUPLE_DEPTH)
        return status_error(CODE_INVALID_ARGUMENT, "tuples are nested more than %d deep",
                            MAX_TUPLE_DEPTH);
    for (int i = 0; i < shape.rank; i++)
        TRY(check_tree(shape.elements[i], depth + 1, node_count));
    return STATUS_OK;
}

Status shape_check(Shape shape)
{
    int node_count = 0;
    return check_tree(shape, 0, &node_count);
}

int64_t shape_element_count(Shape shape)
{
    int64_t count = 1;
    for (int d = 0; d < shape.rank; d++)
        count *= shape.dims[d];
    return count;
}

int64_t shape_byte_size(Shape shape)
{
    return shape_element_count(shape) * type_size(shape.type);
}

void shape_strides(Shape shape, int64_t *out_strides)
{
    int64_t stride = 1;
    for (int d = shape.rank - 1; d >= 0; d--) {
        out_strides[d] = stride;
        stride *= shape.dims[d];
    }
}

bool shape_equal(Shape a, Shape b)
{
    if (a.type != b.type || a.rank != b.rank)
        return false;
    if (!shape_is_tuple(a))
        return shape_same_dims(a, b);
    for (int i = 0; a.elements != b.elements && i < a.rank; i++)
        if (!shape_equal(a.elements[i], b.elements[i]))
            return false;
    return true;
}

bool shape_same_dims(Shape a, Shape b)
{
    return !shape_is_tuple(a) && !shape_is_tuple(b) &&
           int_list_equal((IntList){a.rank, a.dims}, (IntList){b.rank, b.dims});
}

uint64_t shape_hash(Shape shape)
{
    uint64_t hash = hash_combine((uint64_t)shape.type << 32, (uint64_t)shape.rank);
    for (int i = 0; i < shape.rank; i++)
        hash = hash_combine(hash, shape_is_tuple(shape) ? shape_hash(shape.elements[i])
                                                        : (uint64_t)shape.dims[i]);
    return hash;
}

int shape_leaf_count(Shape shape)
{
    if (!shape_is_tuple(shape))
        return 1;
    int count = 0;
    for (int i = 0; i < shape.rank; i++)
        count += shape_leaf_count(shape.elements[i]);
    return count;
}

static Shape *collect_leaves(Shape shape, Shape *next)
{
    if (!shape_is_tuple(shape)) {
        *next = shape;
        return next + 1;
    }
    for (int i = 0; i < shape.rank; i++)
        next = collect_leaves(shape.elements[i], next);
    return next;
}

void shape_leaves(Shape shape, Shape *out_leaves)
{
    collect_leaves(shape, out_leaves);
}

Shape shape_flatten(Arena *arena, Shape shape)
{
    int count = shape_leaf_count(shape);
    Shape *leaves = ARENA_ARRAY(arena, Shape, (size_t)count);
    collect_leaves(shape, leaves);
    return (Shape){TYPE_TUPLE, count, .elements = leaves};
}

int shape_first_leaf(Shape tuple, int64_t index)
{
    int first = 0;
    for (int i = 0; i < index; i++)
        first += shape_leaf_count(tuple.elements[i]);
    return first;
}

int shape_find_leaf(Shape tuple, int *leaf)
{
    int index = 0;
    for (; index < tuple.rank && *leaf >= shape_leaf_count(tuple.elements[index]); index++)
        *leaf -= shape_leaf_count(tuple.elements[index]);
    return index;
}

void shape_print(Text *text, Shape shape)
{
    if (shape_is_tuple(shape)) {
        text_append(text, "(", 1);
        for (int i = 0; i < shape.rank; i++) {
            text_append(text, ", ", i ? 2 : 0);
            shape_print(text, shape.elements[i]);
        }
        text_append(text, ")", 1);
        return;
    }
    text_print(text, "%s[", type_name(shape.type));
    for (int d = 0; d < shape.rank; d++)
        text_print(text, "%s%s%" PRId64, d ? "," : "",
                   d < MAX_RANK && shape.bounded >> d & 1 ? "<=" : "", shape.dims[d]);
    text_append(text, "]", 1);
}

const char *shape_string(Arena *arena, Shape shape)
{
    Text text = {arena};
    shape_print(&text, shape);
    return text_string(&text);
}

IntList int_list_copy(Arena *arena, IntList list)
{
    return (IntList){list.count, copy_integers(arena, list.at, list.count)};
}

bool int_list_equal(IntList a, IntList b)
{
    if (a.count != b.count)
        return false;
    for (int i = 0; a.at != b.at && i < a.count; i++)
        if (a.at[i] != b.at[i])
            return false;
    return true;
}

int int_list_find(IntList list, int64_t value)
{
    for (int i = 0; i < list.count; i++)
        if (list.at[i] == value)
            return i;
    return -1;
}

bool int_list_is_permutation(IntList list)
{
    if (list.count > MAX_RANK)
        return false;
    uint64_t seen = 0;
    for (int i = 0; i < list.count; i++) {
        if (list.at[i] < 0 || list.at[i] >= list.count || seen >> list.at[i] & 1)
            return false;
        seen |= UINT64_C(1) << list.at[i];
    }
    return true;
}

void int_list_print(Text *text, IntList list)
{
    text_append(text, "{", 1);
    for (int i = 0; i < list.count; i++)
        text_print(text, "%s%" PRId64, i ? "," : "", list.at[i]);
    text_append(text, "}", 1);
}
