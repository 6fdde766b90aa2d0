/* A bitcast that changes the width becomes shifts on unsigned integers. The low bits come first. */
#include "hlo/analysis/match.h"
#include "hlo/build/phrases.h"
#include "passes/expand/expand.h"

/* No integer type is as wide as a six-bit float, so its bits are looked up, and kept in a u8. */
enum { ODD_WIDTH = 6 };

static HloInstruction *look_up(HloBuilder *builder, HloInstruction *keys, ElementType type)
{
    HloInstruction *found = build_zeros(builder, shape_with_type(keys->shape, type));
    for (uint64_t bits = 1; bits < 1 << ODD_WIDTH; bits++) {
        HloInstruction *sides[2];
        for (int i = 0; i < 2; i++) {
            Literal literal =
                literal_create(builder->arena, shape_scalar(i ? type : keys->shape.type));
            literal_set_bits(literal, 0, bits);
            sides[i] = build_splat(builder, hlo_constant(builder, literal), hlo_dims(keys));
        }
        HloInstruction *matches = hlo_compare(builder, COMPARE_EQ, keys, sides[0]);
        matches->attributes.compare.total_order = type_is_float(keys->shape.type);
        found = hlo_select(builder, matches, sides[1], found);
    }
    return found;
}

static ElementType unsigned_type(int bits)
{
    return bits == ODD_WIDTH ? TYPE_U8 : type_integer(bits, false);
}

/* A complex number gives its two parts. */
static HloInstruction *to_unsigned(HloBuilder *builder, HloInstruction *value)
{
    if (type_is_complex(value->shape.type)) {
        value = hlo_reshape(builder, value, INT_LIST(shape_element_count(value->shape)));
        HloInstruction *parts[] = {hlo_unary(builder, HLO_REAL, value),
                                   hlo_unary(builder, HLO_IMAG, value)};
        value = build_stack(builder, 2, parts, 1);
    }
    ElementType bits = unsigned_type(type_bits(value->shape.type));
    if (type_bits(value->shape.type) == ODD_WIDTH)
        return look_up(builder, value, bits);
    return value->shape.type == TYPE_PRED ? hlo_convert(builder, value, bits)
                                          : hlo_bitcast(builder, value, bits);
}

static HloInstruction *from_unsigned(HloBuilder *builder, HloInstruction *bits, Shape shape)
{
    HloInstruction *value = type_bits(shape.type) == ODD_WIDTH ? look_up(builder, bits, shape.type)
                            : shape.type == TYPE_PRED
                                ? hlo_convert(builder, bits, TYPE_PRED)
                                : hlo_bitcast(builder, bits, type_real_part(shape.type));
    if (type_is_complex(shape.type)) {
        value = hlo_reshape(builder, value, INT_LIST(shape_element_count(shape), 2));
        HloInstruction *real = build_slice_along(builder, value, 1, 0, 1);
        value = hlo_binary(builder, HLO_COMPLEX, real, build_slice_along(builder, value, 1, 1, 2));
    }
    return hlo_reshape(builder, value, (IntList){shape.rank, shape.dims});
}

/* Where each piece of `bits` bits lies in a number of the `wide` type. */
static HloInstruction *piece_offsets(HloBuilder *builder, ElementType wide, IntList dims, int bits)
{
    return build_with_constant(builder, HLO_MULTIPLY, build_iota(builder, wide, dims, 1), bits);
}

static HloInstruction *split(HloBuilder *builder, HloInstruction *whole, int wide_bits, int bits)
{
    ElementType wide = whole->shape.type;
    IntList dims = INT_LIST(shape_element_count(whole->shape), wide_bits / bits);
    whole = build_repeat(builder, hlo_reshape(builder, whole, INT_LIST(dims.at[0])), dims, 1);
    whole = hlo_binary(builder, HLO_SHIFT_RIGHT_LOGICAL, whole,
                       piece_offsets(builder, wide, dims, bits));
    return hlo_convert(builder, whole, type_integer(bits, false));
}

static HloInstruction *join(HloBuilder *builder, HloInstruction *pieces, int bits, int wide_bits)
{
    ElementType wide = unsigned_type(wide_bits);
    int ratio = wide_bits / bits;
    IntList dims = INT_LIST(shape_element_count(pieces->shape) / ratio, ratio);
    pieces = hlo_convert(builder, hlo_reshape(builder, pieces, dims), wide);
    pieces = hlo_binary(builder, HLO_SHIFT_LEFT, pieces, piece_offsets(builder, wide, dims, bits));
    return hlo_reduce(builder, HLO_OR, pieces, build_scalar(builder, wide, 0), INT_LIST(1));
}

HloInstruction *expand_bitcast(HloBuilder *builder, HloInstruction *bitcast)
{
    if (match_elementwise(bitcast))
        return NULL;
    HloInstruction *bits = to_unsigned(builder, bitcast->operands[0]);
    int from = type_bits(type_real_part(bitcast->operands[0]->shape.type));
    int to = type_bits(type_real_part(bitcast->shape.type));
    if (from != to)
        bits = from > to ? split(builder, bits, from, to) : join(builder, bits, from, to);
    return from_unsigned(builder, bits, bitcast->shape);
}
