/* Shapes are small values whose arrays live in an arena and never change. */
#pragma once

#include "base/arena.h"
#include "base/text.h"
#include "hlo/types.h"

/* NumPy's limit too. It lets a set of dimensions be one word. */
enum { MAX_RANK = 64 };
enum { MAX_TUPLE_DEPTH = 64, MAX_TUPLE_NODES = 1 << 20 };
/* More than an address space holds, and yet a size in bytes can be padded or scaled in 64 bits. */
#define MAX_ELEMENT_COUNT (INT64_C(1) << 48)

typedef struct {
    int count;
    const int64_t *at;
} IntList;

/* A list that lasts as long as the enclosing block. Builders copy the lists they are given. */
#define INT_LIST(...) \
    ((IntList){sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t), (int64_t[]){__VA_ARGS__}})

/* A set of dimensions: bit d stands for dimension d. */
typedef uint64_t DimSet;

static inline bool dim_set_has(DimSet set, int64_t dimension)
{
    return set >> dimension & 1;
}

DimSet dim_set_of(IntList dimensions);

typedef struct Shape {
    ElementType type;
    int rank; /* for a tuple, how many elements */
    union {
        const int64_t *dims;
        const struct Shape *elements;
    };
    DimSet bounded; /* where dims[d] is only a bound on a size known at run time */
} Shape;

/* These copy their arrays. */
Shape shape_array(Arena *arena, ElementType type, int rank, const int64_t *dims);
Shape shape_tuple(Arena *arena, int count, const Shape *elements);
Shape shape_copy(Arena *arena, Shape shape);
Shape shape_with_size(Arena *arena, Shape shape, int64_t dimension, int64_t size);

static inline Shape shape_scalar(ElementType type)
{
    return (Shape){.type = type};
}

static inline Shape shape_with_type(Shape shape, ElementType type)
{
    shape.type = type;
    return shape;
}

static inline bool shape_is_tuple(Shape shape)
{
    return shape.type == TYPE_TUPLE;
}

static inline bool shape_is_array(Shape shape)
{
    return type_kind(shape.type) != KIND_OTHER;
}

/* Whether a shape from outside is within the limits above. Nothing else here checks that. */
Status shape_check(Shape shape);

/* For arrays and tokens. The verifier guarantees that neither overflows; a token has no bytes. */
int64_t shape_element_count(Shape shape);
int64_t shape_byte_size(Shape shape);
/* Row-major strides, in elements. */
void shape_strides(Shape shape, int64_t *out_strides);

/* Both ignore which dimensions are bounded. */
bool shape_equal(Shape a, Shape b);
bool shape_same_dims(Shape a, Shape b);
uint64_t shape_hash(Shape shape);

/* The arrays and tokens in a shape, depth first. */
int shape_leaf_count(Shape shape);
void shape_leaves(Shape shape, Shape *out_leaves);
/* The same leaves, as a tuple. */
Shape shape_flatten(Arena *arena, Shape shape);
/* How many leaves of a tuple come before its element `index`. */
int shape_first_leaf(Shape tuple, int64_t index);
/* The element of a tuple that holds `*leaf`, which then counts from that element's first. */
int shape_find_leaf(Shape tuple, int *leaf);

/* As in HLO text: f32[32,128]. */
void shape_print(Text *text, Shape shape);
const char *shape_string(Arena *arena, Shape shape);

IntList int_list_copy(Arena *arena, IntList list);
bool int_list_equal(IntList a, IntList b);
/* The position of `value`, or -1. */
int int_list_find(IntList list, int64_t value);
/* Whether it holds each of 0 to count - 1 once. */
bool int_list_is_permutation(IntList list);
/* As in HLO text: {1,0}. */
void int_list_print(Text *text, IntList list);
