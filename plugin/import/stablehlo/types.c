/* MLIR's types, made into shapes as they are read. */
#include "import/stablehlo/mlir.h"

#include "base/integer.h"
#include "import/spelling.h"

static const MlirType *new_type(Mlir *mlir, MlirType type)
{
    mlir->computes_shapes |= type.symbolic;
    return ARENA_COPY(mlir->scratch, &type, 1);
}

const MlirType *mlir_scalar_type(Mlir *mlir, ElementType type)
{
    return new_type(mlir, (MlirType){.shape = shape_scalar(type)});
}

const MlirType *mlir_unsupported_type(Mlir *mlir, const char *what)
{
    return new_type(mlir, (MlirType){.shape = shape_scalar(TYPE_TOKEN), .unsupported = what});
}

const MlirType *mlir_named_type(Mlir *mlir, MlirString name)
{
    ElementType type;
    if (mlir_string_is(name, "tf32"))
        return mlir_unsupported_type(mlir, "tf32");
    return type_from_mlir_name(name.at, name.length, &type) ? mlir_scalar_type(mlir, type) : NULL;
}

const MlirType *mlir_complex_type(Mlir *mlir, const MlirType *part)
{
    if (part->shape.type != TYPE_F32 && part->shape.type != TYPE_F64)
        return mlir_unsupported_type(mlir, "a complex number whose parts are not f32 or f64");
    return mlir_scalar_type(mlir, part->shape.type == TYPE_F32 ? TYPE_C64 : TYPE_C128);
}

static const MlirType *as_element(Mlir *mlir, const MlirType *element)
{
    if (!element->unsupported && type_kind(element->shape.type) == KIND_OTHER)
        return mlir_unsupported_type(mlir, "a tensor of tokens or tuples");
    return element;
}

const MlirType *mlir_tensor_type(Mlir *mlir, const MlirType *element, IntList dims, IntList bounds)
{
    element = as_element(mlir, element);
    if (element->unsupported)
        return element;
    if (dims.count > MAX_RANK)
        return mlir_unsupported_type(mlir, "a tensor of more than 64 dimensions");

    MlirType type = {.shape = {.type = element->shape.type, .rank = dims.count}};
    int64_t *sizes = ARENA_COPY(mlir->arena, dims.at, dims.count);
    int64_t count = 1;
    for (int d = 0; d < dims.count; d++) {
        if (sizes[d] < 0 && d < bounds.count && bounds.at[d] >= 0) {
            sizes[d] = bounds.at[d];
            type.shape.bounded |= UINT64_C(1) << d;
        } else if (sizes[d] < 0) {
            sizes[d] = SYMBOLIC_SIZE;
            type.symbolic = true;
        }
        if (__builtin_mul_overflow(count, max_int(sizes[d], 1), &count) ||
            count > MAX_ELEMENT_COUNT)
            return mlir_unsupported_type(mlir, "a tensor of more than 2^48 elements");
    }
    type.shape.dims = sizes;
    return new_type(mlir, type);
}

const MlirType *mlir_unranked_type(Mlir *mlir, const MlirType *element)
{
    element = as_element(mlir, element);
    if (element->unsupported)
        return element;
    Shape shape = shape_scalar(element->shape.type);
    return new_type(mlir, (MlirType){.shape = shape, .symbolic = true, .unranked = true});
}

const MlirType *mlir_tuple_type(Mlir *mlir, int count, const MlirType *const *elements)
{
    Shape *shapes = ARENA_ARRAY(mlir->arena, Shape, count);
    MlirType type = {.shape = {.type = TYPE_TUPLE, .rank = count, .elements = shapes}};
    for (int i = 0; i < count; i++) {
        if (elements[i]->unsupported)
            return elements[i];
        if (elements[i]->unranked)
            return mlir_unsupported_type(mlir, "an unranked tensor in a tuple");
        shapes[i] = elements[i]->shape;
        type.symbolic |= elements[i]->symbolic;
        type.node_count += 1 + elements[i]->node_count;
        type.depth = (int)max_int(type.depth, 1 + elements[i]->depth);
        /* Bytecode shares types, so a few bytes could spell a tuple of astronomical size. */
        if (type.node_count >= MAX_TUPLE_NODES || type.depth >= MAX_TUPLE_DEPTH)
            return mlir_unsupported_type(mlir, "a tuple that large");
    }
    return new_type(mlir, type);
}
