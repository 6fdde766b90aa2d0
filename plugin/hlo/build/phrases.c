#include "hlo/build/phrases.h"

#include "hlo/analysis/match.h"

HloInstruction *build_like(HloBuilder *builder, const HloInstruction *model,
                           HloInstruction **operands)
{
    HloInstruction prototype = *model;
    prototype.operands = operands;
    return hlo_build(builder, prototype);
}

HloInstruction *build_elementwise_like(HloBuilder *builder, const HloInstruction *model,
                                       HloInstruction **operands)
{
    HloInstruction prototype = *model;
    prototype.operands = operands;
    prototype.shape = shape_with_type(operands[0]->shape, model->shape.type);
    return hlo_append(builder, prototype);
}

HloInstruction *build_results(HloBuilder *builder, int count, HloInstruction *const *results)
{
    return count == 1 ? results[0] : hlo_tuple(builder, count, results);
}

HloInstruction *build_result(HloBuilder *builder, HloInstruction *results, int index)
{
    if (results->op == HLO_TUPLE)
        return results->operands[index];
    return shape_is_tuple(results->shape) ? hlo_tuple_element(builder, results, index) : results;
}

HloInstruction *build_zeros(HloBuilder *builder, Shape shape)
{
    if (match_empty(shape))
        return hlo_constant(builder, literal_create(builder->arena, shape));
    Literal zero = literal_create(builder->arena, shape_scalar(shape.type));
    return build_splat(builder, hlo_constant(builder, zero), (IntList){shape.rank, shape.dims});
}

HloInstruction *build_scalar(HloBuilder *builder, ElementType type, int64_t value)
{
    return hlo_fill_integer(builder, shape_scalar(type), value);
}

HloInstruction *build_splat(HloBuilder *builder, HloInstruction *scalar, IntList dims)
{
    if (dims.count == 0)
        return scalar;
    Shape shape = shape_array(builder->arena, scalar->shape.type, dims.count, dims.at);
    return hlo_append(builder, (HloInstruction){HLO_BROADCAST, .shape = shape, .operand_count = 1,
                                                .operands = &scalar});
}

HloInstruction *build_iota(HloBuilder *builder, ElementType type, IntList dims, int64_t dimension)
{
    return hlo_iota(builder, shape_array(builder->arena, type, dims.count, dims.at), dimension);
}

HloInstruction *build_repeat(HloBuilder *builder, HloInstruction *value, IntList dims,
                             int dimension)
{
    int64_t mapping[MAX_RANK];
    for (int d = 0; d < value->shape.rank; d++)
        mapping[d] = d + (d >= dimension);
    return hlo_broadcast(builder, value, dims, (IntList){value->shape.rank, mapping});
}

HloInstruction *build_with_constant(HloBuilder *builder, HloOp op, HloInstruction *lhs, int64_t rhs)
{
    return hlo_binary(builder, op, lhs, hlo_fill_integer(builder, lhs->shape, rhs));
}

HloInstruction *build_compare_constant(HloBuilder *builder, HloDirection direction,
                                       HloInstruction *lhs, int64_t rhs)
{
    return hlo_compare(builder, direction, lhs, hlo_fill_integer(builder, lhs->shape, rhs));
}

HloInstruction *build_reverse(HloBuilder *builder, HloInstruction *operand, IntList dimensions)
{
    if (dimensions.count == 0)
        return operand;
    HloAttributes attributes = {.dimensions = int_list_copy(builder->arena, dimensions)};
    return hlo_build(builder, (HloInstruction){HLO_REVERSE, .operand_count = 1,
                                               .operands = &operand, .attributes = attributes});
}

void build_whole_slice(Shape shape, HloSliceDimension *out_slice)
{
    for (int d = 0; d < shape.rank; d++)
        out_slice[d] = (HloSliceDimension){0, shape.dims[d], 1};
}

HloInstruction *build_slice_along(HloBuilder *builder, HloInstruction *operand, int64_t dimension,
                                  int64_t start, int64_t limit)
{
    HloSliceDimension slice[MAX_RANK];
    build_whole_slice(operand->shape, slice);
    slice[dimension] = (HloSliceDimension){start, limit, 1};
    return hlo_slice(builder, operand, slice);
}

/* The block of `operand` that is one element thick at `index`. */
static IntList layer(HloBuilder *builder, const HloInstruction *operand, int dimension,
                     HloInstruction *index, HloInstruction **out_starts, int64_t *out_sizes)
{
    HloInstruction *zero = build_scalar(builder, TYPE_S64, 0);
    for (int d = 0; d < operand->shape.rank; d++) {
        out_starts[d] = d == dimension ? index : zero;
        out_sizes[d] = d == dimension ? 1 : operand->shape.dims[d];
    }
    return (IntList){operand->shape.rank, out_sizes};
}

HloInstruction *build_take(HloBuilder *builder, HloInstruction *operand, int dimension,
                           HloInstruction *index)
{
    HloInstruction *starts[MAX_RANK];
    int64_t storage[MAX_RANK];
    IntList sizes = layer(builder, operand, dimension, index, starts, storage);
    HloInstruction *taken = hlo_dynamic_slice(builder, operand, starts, sizes);
    return hlo_reshape(builder, taken, dim_list_without(sizes, (DimSet)1 << dimension, storage));
}

HloInstruction *build_put(HloBuilder *builder, HloInstruction *operand, int dimension,
                          HloInstruction *index, HloInstruction *value)
{
    HloInstruction *starts[MAX_RANK];
    int64_t storage[MAX_RANK];
    IntList sizes = layer(builder, operand, dimension, index, starts, storage);
    return hlo_dynamic_update(builder, operand, hlo_reshape(builder, value, sizes), starts);
}

HloInstruction *build_stack(HloBuilder *builder, int count, HloInstruction *const *parts,
                            int dimension)
{
    Shape shape = parts[0]->shape;
    int64_t dims[MAX_RANK + 1];
    for (int d = 0; d <= shape.rank; d++)
        dims[d] = d == dimension ? 1 : shape.dims[d - (d > dimension)];
    HloInstruction **layers = ARENA_ARRAY(builder->arena, HloInstruction *, count);
    for (int i = 0; i < count; i++)
        layers[i] = hlo_reshape(builder, parts[i], (IntList){shape.rank + 1, dims});
    return hlo_concatenate(builder, count, layers, dimension);
}

void build_coordinates(HloBuilder *builder, HloInstruction *position, IntList dims,
                       HloInstruction **out_coordinates)
{
    for (int d = dims.count - 1; d >= 0; d--) {
        out_coordinates[d] = build_with_constant(builder, HLO_REMAINDER, position, dims.at[d]);
        position = build_with_constant(builder, HLO_DIVIDE, position, dims.at[d]);
    }
}

void build_leaves(HloBuilder *builder, HloInstruction *value, HloInstructions *leaves)
{
    if (!shape_is_tuple(value->shape)) {
        VECTOR_PUSH(builder->arena, leaves, value);
        return;
    }
    for (int i = 0; i < value->shape.rank; i++)
        build_leaves(builder, build_result(builder, value, i), leaves);
}

HloInstruction *build_nested(HloBuilder *builder, Shape shape, HloInstruction ***cursor)
{
    if (!shape_is_tuple(shape))
        return *(*cursor)++;
    HloInstruction **elements = ARENA_ARRAY(builder->arena, HloInstruction *, shape.rank);
    for (int i = 0; i < shape.rank; i++)
        elements[i] = build_nested(builder, shape.elements[i], cursor);
    return hlo_tuple(builder, shape.rank, elements);
}
