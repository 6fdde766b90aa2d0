/* Ops that make arrays from sizes, tell sizes, or give an array another shape. */
#include <inttypes.h>
#include <math.h>

#include "graph/ops/ops.h"
#include "hlo/analysis/match.h"
#include "hlo/build/phrases.h"

Status lower_constant(NodeSite *site)
{
    Arena *arena = site->builder->arena;
    const Value *value = node_attribute_of(arena, site->node, "value", VALUE_KIND(TENSOR));
    REQUIRE(value, "needs a tensor in the attribute value");
    Shape shape;
    Literal elements;
    TRY(tensor_shape(arena, value->tensor, &shape));
    TRY(tensor_elements(arena, value->tensor, shape, &elements));
    HloInstruction *constant = hlo_constant(site->builder, elements);
    TRY(broadcast_to(site, &constant, (IntList){shape.rank, shape.dims}));
    return op_give(site, constant);
}

Status lower_identity(NodeSite *site)
{
    site->results = site->operands;
    return STATUS_OK;
}

bool shape_allowed_by(Shape shape, const GraphWire__Shape *pattern)
{
    bool fits = pattern->n_dimensions == (size_t)shape.rank;
    for (int d = 0; fits && d < shape.rank; d++)
        fits = pattern->dimensions[d]->size < 0 || pattern->dimensions[d]->size == shape.dims[d];
    return fits || pattern->has_unknown_rank;
}

Status lower_ensure_shape(NodeSite *site)
{
    const Value *value = node_attribute_of(site->scratch, site->node, "shape", VALUE_KIND(SHAPE));
    REQUIRE(value && shape_allowed_by(site->inputs[0]->shape, value->shape),
            "%s is not of the shape that it asks for", op_show(site, site->inputs[0]));
    return lower_identity(site);
}

/* Gives a vector of the values, or with no `length` the first one. */
static Status give_integers(NodeSite *site, const int64_t *values, const int64_t *length)
{
    ElementType type;
    TRY(op_output_type(site, site->results.count, &type));
    Arena *arena = site->builder->arena;
    Literal literal = literal_create(arena, shape_array(arena, type, length != NULL, length));
    for (int i = 0; i < shape_element_count(literal.shape); i++) {
        literal_set_integer(literal, i, values[i]);
        REQUIRE(type_is_integer(type) && literal_get_integer(literal, i) == values[i],
                "%s cannot hold %" PRId64, type_name(type), values[i]);
    }
    return op_give(site, hlo_constant(site->builder, literal));
}

Status give_shape(NodeSite *site, const HloInstruction *array)
{
    return give_integers(site, array->shape.dims, &(int64_t){array->shape.rank});
}

Status lower_shape(NodeSite *site)
{
    for (int i = 0; i < site->operands.count; i++)
        TRY(give_shape(site, site->inputs[i]));
    return STATUS_OK;
}

Status lower_rank(NodeSite *site)
{
    return give_integers(site, &(int64_t){site->inputs[0]->shape.rank}, NULL);
}

Status lower_size(NodeSite *site)
{
    return give_integers(site, &(int64_t){shape_element_count(site->inputs[0]->shape)}, NULL);
}

Status lower_fill_like(NodeSite *site)
{
    return op_give(site,
                   hlo_fill_integer(site->builder, site->inputs[0]->shape, site->kernel->variant));
}

static Status give_broadcast(NodeSite *site, HloInstruction *array, int shape_input)
{
    Shape shape;
    TRY(op_shape(site, shape_input, array->shape.type, &shape));
    TRY(broadcast_to(site, &array, (IntList){shape.rank, shape.dims}));
    return op_give(site, array);
}

Status lower_fill(NodeSite *site)
{
    return give_broadcast(site, hlo_reshape(site->builder, site->inputs[1], (IntList){0}), 0);
}

Status lower_broadcast_to(NodeSite *site)
{
    return give_broadcast(site, site->inputs[0], 1);
}

/* As TensorFlow counts it: floats are divided in their own precision. */
static double range_length(const Literal *constants)
{
    ElementType type = constants[0].shape.type;
    if (type_is_integer(type)) {
        long double span = (long double)literal_get_integer(constants[1], 0) -
                           (long double)literal_get_integer(constants[0], 0);
        return (double)ceill(span / (long double)literal_get_integer(constants[2], 0));
    }
    double span = literal_get_float(constants[1], 0) - literal_get_float(constants[0], 0);
    double steps =
        float_decode(type, float_encode(type, span)) / literal_get_float(constants[2], 0);
    return ceil(float_decode(type, float_encode(type, steps)));
}

Status lower_range(NodeSite *site)
{
    HloBuilder *builder = site->builder;
    HloInstruction **inputs = site->inputs;
    ElementType type = inputs[0]->shape.type;
    for (int i = 0; i < 3; i++)
        REQUIRE(shape_equal(inputs[i]->shape, shape_scalar(type)) &&
                    data_types_hold(REALS, data_type_from_element(type)),
                "takes three real scalars of one type");
    double length = range_length(site->constants);
    REQUIRE(length >= 0 && length <= (double)MAX_ELEMENT_COUNT,
            "the steps do not lead from the start to the limit");
    IntList dims = INT_LIST((int64_t)length);
    HloInstruction *steps = hlo_binary(builder, HLO_MULTIPLY, build_iota(builder, type, dims, 0),
                                       build_splat(builder, inputs[2], dims));
    return op_give(site,
                   hlo_binary(builder, HLO_ADD, build_splat(builder, inputs[0], dims), steps));
}

/* The dimensions of `array`, with a new one of `size` at `axis`. */
static Status insert_dimension(NodeSite *site, const HloInstruction *array, int axis, int64_t size,
                               IntList *out_dims)
{
    int rank = array->shape.rank + 1;
    int64_t *dims = ARENA_ARRAY(site->scratch, int64_t, rank);
    for (int d = 0; d < rank; d++)
        dims[d] = d == axis ? size : array->shape.dims[d - (d > axis)];
    *out_dims = (IntList){rank, dims};
    return shape_check((Shape){array->shape.type, rank, .dims = dims});
}

Status lower_one_hot(NodeSite *site)
{
    HloBuilder *builder = site->builder;
    HloInstruction **inputs = site->inputs;
    int axis;
    int64_t depth;
    IntList dims;
    TRY(resolve_axis(op_integer(site, "axis", -1), inputs[0]->shape.rank + 1, &axis));
    TRY(op_scalar(site, 1, &depth));
    TRY(insert_dimension(site, inputs[0], axis, depth, &dims));
    TRY(broadcast_to(site, &inputs[2], dims));
    TRY(broadcast_to(site, &inputs[3], dims));
    HloInstruction *indices = hlo_convert(builder, inputs[0], TYPE_S64);
    HloInstruction *is_hot =
        hlo_compare(builder, COMPARE_EQ, build_repeat(builder, indices, dims, axis),
                    build_iota(builder, TYPE_S64, dims, axis));
    return op_give(site, hlo_select(builder, is_hot, inputs[2], inputs[3]));
}

Status lower_expand_dims(NodeSite *site)
{
    int axis;
    IntList dims;
    TRY(op_axis(site, 1, site->inputs[0]->shape.rank + 1, &axis));
    TRY(insert_dimension(site, site->inputs[0], axis, 1, &dims));
    return op_give(site, hlo_reshape(site->builder, site->inputs[0], dims));
}

Status lower_squeeze(NodeSite *site)
{
    HloInstruction *x = site->inputs[0];
    IntList axes = op_list(site, "squeeze_dims");
    DimSet dropped = axes.count ? 0 : dim_set_of_units(x->shape);
    for (int i = 0; i < axes.count; i++) {
        int axis;
        TRY(resolve_axis(axes.at[i], x->shape.rank, &axis));
        REQUIRE(x->shape.dims[axis] == 1, "cannot squeeze axis %d of %s", axis, op_show(site, x));
        dropped |= (DimSet)1 << axis;
    }
    int64_t dims[MAX_RANK];
    return op_give(site,
                   hlo_reshape(site->builder, x, dim_list_without(hlo_dims(x), dropped, dims)));
}

/* One size may be -1, for whatever is left. In an empty array, sizes of zero do not count. */
Status lower_reshape(NodeSite *site)
{
    HloInstruction *x = site->inputs[0];
    IntList wanted;
    TRY(op_integers(site, 1, &wanted));
    int64_t *dims = ARENA_COPY(site->scratch, wanted.at, (size_t)wanted.count);
    int open = int_list_find(wanted, -1);
    if (open >= 0) {
        bool skips_zeros = int_list_find(wanted, 0) >= 0;
        dims[open] = 1;
        for (int d = 0; d < x->shape.rank; d++)
            if ((x->shape.dims[d] || !skips_zeros) &&
                __builtin_mul_overflow(dims[open], x->shape.dims[d], &dims[open]))
                dims[open] = 0;
        for (int d = 0; d < wanted.count; d++)
            dims[open] /= d != open && dims[d] > 0 ? dims[d] : 1;
    }
    TRY(shape_check((Shape){x->shape.type, wanted.count, .dims = dims}));
    return op_give(site, hlo_reshape(site->builder, x, (IntList){wanted.count, dims}));
}

Status lower_tile(NodeSite *site)
{
    HloInstruction *x = site->inputs[0];
    IntList multiples;
    TRY(op_integers(site, 1, &multiples));
    REQUIRE(multiples.count == x->shape.rank, "%s needs a multiple for each dimension",
            op_show(site, x));
    int64_t spread[2 * MAX_RANK], mapping[MAX_RANK], dims[MAX_RANK];
    for (int d = 0; d < x->shape.rank; d++) {
        spread[2 * d] = multiples.at[d];
        spread[2 * d + 1] = x->shape.dims[d];
        mapping[d] = 2 * d + 1;
        REQUIRE(!__builtin_mul_overflow(multiples.at[d], x->shape.dims[d], &dims[d]),
                "the result is too large");
    }
    int rank = x->shape.rank;
    TRY(shape_check((Shape){x->shape.type, 2 * rank, .dims = spread}));
    x = hlo_broadcast(site->builder, x, (IntList){2 * rank, spread}, (IntList){rank, mapping});
    return op_give(site, hlo_reshape(site->builder, x, (IntList){rank, dims}));
}

static Status read_axes(NodeSite *site, IntList *out_axes)
{
    IntList given;
    TRY(op_integers(site, 1, &given));
    int64_t *axes = ARENA_ARRAY(site->scratch, int64_t, given.count);
    for (int i = 0; i < given.count; i++) {
        int axis;
        TRY(resolve_axis(given.at[i], site->inputs[0]->shape.rank, &axis));
        axes[i] = axis;
    }
    *out_axes = (IntList){given.count, axes};
    return STATUS_OK;
}

Status lower_transpose(NodeSite *site)
{
    IntList axes;
    TRY(read_axes(site, &axes));
    return op_give(site, hlo_transpose(site->builder, site->inputs[0], axes));
}

Status lower_reverse(NodeSite *site)
{
    IntList axes;
    TRY(read_axes(site, &axes));
    return op_give(site, build_reverse(site->builder, site->inputs[0],
                                       hlo_sorted_dimensions(site->scratch, axes)));
}
