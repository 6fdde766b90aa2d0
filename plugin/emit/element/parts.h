/* What the files behind emit/element/element.h share. */
#pragma once

#include "emit/element/element.h"
#include "kir/notation.h"

static inline Element element_of(ElementType type, KirValue *value)
{
    return (Element){type, {value}};
}

static inline Element element_part(Element element, int part)
{
    return element_of(type_real_part(element.type), element.parts[part]);
}

/* `count` low bits set. */
static inline int64_t low_bits(int count)
{
    return count ? (int64_t)(UINT64_MAX >> (64 - count)) : 0;
}

/* bits.c */

/* The low `bits` of an integer, extended. */
KirValue *element_extend(KirValue *value, int bits, bool is_signed);
/* The element of an integer type that has the low bits of `value`. */
Element element_wrap(ElementType type, KirValue *value);
/* A real element's bits, zero-extended; and the element with those bits. */
KirValue *element_bits(Element element);
Element element_from_bits(ElementType type, KirValue *bits);

/* format.c */

/* A real float as an f32 or f64, exactly. */
KirValue *element_decode(Element element);
/* An f32 or f64, rounded to a float type. */
Element element_encode(ElementType type, KirValue *value);
/* Rounds the mantissa, and then sends exponents out of range to zero or infinity. */
KirValue *element_reduce_bits(const TypeInfo *format, KirValue *bits, int exponent_bits,
                              int mantissa_bits);

/* convert.c */

Element element_reduce_precision(Element element, int exponent_bits, int mantissa_bits);

/* The arithmetic ops of each kind of type. A unary op ignores `b`. */
Element element_integer_op(HloOp op, Element a, Element b);
Element element_float_op(HloOp op, Element a, Element b);
Element element_complex_op(HloOp op, Element a, Element b);
