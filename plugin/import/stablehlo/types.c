/* MLIR's types, made into shapes as they are read. */
#include "import/stablehlo/mlir.h"

#include <math.h>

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

/* What is wrong with the parameters, or NULL. */
static const char *quantization_fault(const MlirQuantization *quantization)
{
    if (quantization->least >= quantization->most)
        return "a quantized type with an empty range";
    if (quantization->scales.count != quantization->zero_points.count)
        return "a quantized type without a zero point for each scale";
    for (int i = 0; i < quantization->scales.count; i++) {
        ElementType type = quantization->expressed;
        double scale = float_decode(TYPE_F64, (uint64_t)quantization->scales.at[i]);
        double rounded = float_decode(type, float_encode(type, scale));
        if (!(rounded > 0) || isinf(rounded))
            return "a scale that is not positive and finite in its expressed type";
        int64_t zero_point = quantization->zero_points.at[i];
        if (zero_point < quantization->least || zero_point > quantization->most)
            return "a zero point outside the range of its quantized type";
    }
    return NULL;
}

const MlirType *mlir_quantized_type(Mlir *mlir, int64_t bits, bool is_signed,
                                    const MlirType *expressed, MlirQuantization quantization)
{
    if (bits != 2 && bits != 4 && bits != 8 && bits != 16 && bits != 32)
        return mlir_unsupported_type(
            mlir, "a quantized type that is not stored as integers of 2, 4, 8, 16 or 32 bits");
    quantization.expressed = expressed->shape.type;
    if (!type_is_float(quantization.expressed) || type_bits(quantization.expressed) < 16)
        return mlir_unsupported_type(
            mlir, "a quantized type that does not express bf16, f16, f32 or f64");

    int64_t count = INT64_C(1) << bits, least = is_signed ? -count / 2 : 0;
    quantization.least = max_int(quantization.least, least);
    quantization.most = min_int(quantization.most, least + count - 1);
    const char *fault = quantization_fault(&quantization);
    if (fault)
        return mlir_unsupported_type(mlir, fault);
    return new_type(mlir, (MlirType){.shape = shape_scalar(type_integer((int)bits, is_signed)),
                                     .quantization = ARENA_COPY(mlir->scratch, &quantization, 1)});
}

bool mlir_same_scales(const MlirType *from, const MlirType *to)
{
    const MlirQuantization *a = from->quantization, *b = to->quantization;
    if (!a || !b)
        return a == b;
    if (from->shape.type != to->shape.type || a->expressed != b->expressed ||
        a->least != b->least || a->most != b->most || a->per_axis != b->per_axis ||
        (a->scales.count != b->scales.count && a->scales.count != 1))
        return false;
    for (int j = 0; j < b->scales.count; j++) {
        int i = j % a->scales.count;
        if (a->scales.at[i] != b->scales.at[j] || a->zero_points.at[i] != b->zero_points.at[j])
            return false;
    }
    return true;
}

bool mlir_quantized_alike(const MlirType *a, const MlirType *b)
{
    return mlir_same_scales(a, b) &&
           (!a->quantization || a->quantization->axis == b->quantization->axis);
}

static bool has_scale_for_each_index(const MlirQuantization *quantization, IntList dims)
{
    int64_t axis = quantization->axis;
    return axis >= 0 && axis < dims.count &&
           (dims.at[axis] < 0 || dims.at[axis] == quantization->scales.count);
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
    const MlirQuantization *quantization = element->quantization;
    if (quantization && quantization->per_axis && !has_scale_for_each_index(quantization, dims))
        return mlir_unsupported_type(
            mlir, "a quantized tensor without one scale for each index along its axis");

    MlirType type = {.shape = {.type = element->shape.type, .rank = dims.count},
                     .quantization = quantization};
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
    return new_type(mlir, (MlirType){.shape = shape,
                                     .symbolic = true,
                                     .unranked = true,
                                     .quantization = element->quantization});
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
