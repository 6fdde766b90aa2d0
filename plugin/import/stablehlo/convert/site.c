/* What a conversion may ask about the op before it. Each answer is checked, or does not return. */
#include "import/stablehlo/convert/convert.h"

#include <inttypes.h>

HloInstruction *pack_values(HloBuilder *builder, Values values)
{
    return values.count == 1 ? values.at[0] : hlo_tuple(builder, values.count, values.at);
}

HloInstruction *unpack_element(HloBuilder *builder, HloInstruction *tuple, int index)
{
    if (tuple->op == HLO_TUPLE && index < tuple->operand_count)
        return tuple->operands[index];
    return hlo_tuple_element(builder, tuple, index);
}

Shape site_result_shape(Site *site, int index)
{
    if (index < 0 || index >= site->op->result_count)
        MLIR_INVALID(site->mlir, "it has too few results");
    return converter_fixed_shape(site->converter, site->op->results[index].type);
}

Shape site_packed_shape(Site *site, int count)
{
    if (count == 1)
        return site_result_shape(site, 0);
    Shape *elements = ARENA_ARRAY(site->mlir->arena, Shape, count);
    for (int i = 0; i < count; i++)
        elements[i] = site_result_shape(site, i);
    return (Shape){.type = TYPE_TUPLE, .rank = count, .elements = elements};
}

const MlirRegion *site_region(Site *site, int index)
{
    if (index >= site->op->region_count)
        MLIR_INVALID(site->mlir, "it has too few regions");
    return &site->op->regions[index];
}

void site_expect_operands(Site *site, int count)
{
    if (site->operand_count != count)
        MLIR_INVALID(site->mlir, "it takes %d operands, not %d", count, site->operand_count);
}

HloInstruction *site_checked(Site *site, HloInstruction *instruction)
{
    converter_check(site->converter, site->builder, instruction);
    return instruction;
}

HloInstruction *site_build(Site *site, HloInstruction prototype)
{
    if (!prototype.operands) {
        prototype.operands = site->operands;
        if (!prototype.operand_count)
            prototype.operand_count = site->operand_count;
    }
    prototype.shape = site->shape;
    return site_checked(site, hlo_build(site->builder, prototype));
}

MlirAttribute *site_attribute(const Site *site, const char *name)
{
    return mlir_find(site->attributes, name);
}

int64_t site_integer(Site *site, const char *name)
{
    return mlir_integer(site->mlir, site_attribute(site, name), name);
}

int64_t site_integer_or(Site *site, const char *name, int64_t otherwise)
{
    const MlirAttribute *attribute = site_attribute(site, name);
    return attribute ? mlir_integer(site->mlir, attribute, name) : otherwise;
}

IntList site_list(Site *site, const char *name)
{
    return mlir_list(site->mlir, site_attribute(site, name), name);
}

int site_enumerator(Site *site, const char *name, const char *names)
{
    const MlirAttribute *attribute = site_attribute(site, name);
    return attribute ? mlir_enumerator(site->mlir, attribute, name, names) : 0;
}

/* Bytecode has a type, or an empty list, in the place of an attribute that is not set. */
void site_refuse_attribute(Site *site, const char *name)
{
    const MlirAttribute *attribute = site_attribute(site, name);
    if (attribute && attribute->kind != MLIR_TYPE &&
        (attribute->kind != MLIR_ARRAY || attribute->entries.count))
        mlir_fail(site->mlir, CODE_UNIMPLEMENTED, "%s is not supported", name);
}

int site_dimension(Site *site, const HloInstruction *operand, int64_t dimension)
{
    if (shape_is_tuple(operand->shape) || dimension < 0 || dimension >= operand->shape.rank)
        MLIR_INVALID(site->mlir, "%s has no dimension %" PRId64,
                     shape_string(site->mlir->scratch, operand->shape), dimension);
    return (int)dimension;
}

const int64_t *site_sized(Site *site, IntList list, int count, const char *name)
{
    if (list.count != count)
        MLIR_INVALID(site->mlir, "%s must have %d elements, not %d", name, count, list.count);
    return list.at;
}

IntList site_sorted_list(Site *site, const char *name)
{
    return hlo_sorted_dimensions(site->mlir->arena, site_list(site, name));
}

IntList site_range(Site *site, int64_t first, int count)
{
    int64_t *values = ARENA_ARRAY(site->mlir->arena, int64_t, count);
    for (int i = 0; i < count; i++)
        values[i] = first + i;
    return (IntList){count, values};
}

bool value_is_known(const HloInstruction *value)
{
    ElementType type = value->shape.type;
    return value->op == HLO_CONSTANT && (type_is_integer(type) || type == TYPE_PRED) &&
           shape_element_count(value->shape) <= 2 * MAX_RANK;
}

IntList site_known_list(Site *site, const HloInstruction *value)
{
    if (!value_is_known(value))
        mlir_fail(
            site->mlir, CODE_UNIMPLEMENTED,
            "its sizes must follow from the shapes of the arguments, and not from their data");
    int count = (int)shape_element_count(value->shape);
    int64_t *values = ARENA_ARRAY(site->mlir->arena, int64_t, count);
    for (int i = 0; i < count; i++)
        values[i] = literal_get_integer(value->attributes.literal, i);
    return (IntList){count, values};
}

int64_t site_known_integer(Site *site, const HloInstruction *value)
{
    return *site_sized(site, site_known_list(site, value), 1, "a scalar operand");
}

Shape site_known_shape(Site *site, ElementType type, const HloInstruction *sizes)
{
    IntList dims = site_known_list(site, sizes);
    for (int d = 0; d < dims.count; d++)
        if (dims.at[d] < 0)
            MLIR_INVALID(site->mlir, "a size of its result is %" PRId64, dims.at[d]);
    const MlirType *element = mlir_scalar_type(site->mlir, type);
    return converter_fixed_shape(site->converter,
                                 mlir_tensor_type(site->mlir, element, dims, (IntList){0}));
}

static int64_t item_or(Site *site, IntList list, int count, int index, int64_t otherwise)
{
    return list.count ? site_sized(site, list, count, "a list about its window")[index] : otherwise;
}

HloWindow site_window(Site *site, WindowLists lists)
{
    int count = lists.sizes.count;
    HloWindowDimension *window = ARENA_ARRAY(site->mlir->arena, HloWindowDimension, count);
    for (int d = 0; d < count; d++)
        window[d] = (HloWindowDimension){
            .size = lists.sizes.at[d],
            .stride = item_or(site, lists.strides, count, d, 1),
            .pad_low = item_or(site, lists.padding, 2 * count, 2 * d, 0),
            .pad_high = item_or(site, lists.padding, 2 * count, 2 * d + 1, 0),
            .base_dilation = item_or(site, lists.base_dilations, count, d, 1),
            .window_dilation = item_or(site, lists.window_dilations, count, d, 1),
            .reversed = item_or(site, lists.reversals, count, d, false),
        };
    return (HloWindow){count, window};
}
