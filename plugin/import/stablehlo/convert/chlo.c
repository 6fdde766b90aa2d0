/* CHLO's elementary functions, and its ops on the bits of numbers. */
#include "hlo/build/formulas/formula.h"
#include "import/stablehlo/convert/convert.h"

HloInstruction *convert_elementary(Site *site)
{
    Term x = site->operands[0];
    Formula f = {site->builder, x->shape};
    if (type_is_complex(x->shape.type))
        return complex_function(site->builder, site->kind, x);
    switch (site->kind) {
    case MLIR_OP_CHLO_ATAN: return combine(&f, HLO_ATAN2, x, number(&f, 1));
    case MLIR_OP_CHLO_CONJ: return x;
    case MLIR_OP_CHLO_SQUARE: return times(&f, x, x);
    default: return convert_plain(site);
    }
}

HloInstruction *convert_is_infinite(Site *site)
{
    Term x = site->operands[0];
    Formula f = {site->builder, x->shape};
    if (type_table[x->shape.type].specials != SPECIALS_IEEE)
        return hlo_fill_integer(site->builder, shape_with_type(x->shape, TYPE_PRED), false);
    return holds(&f, site->kind == MLIR_OP_CHLO_IS_INF ? apply(&f, HLO_ABS, x) : x, COMPARE_EQ,
                 site->kind == MLIR_OP_CHLO_IS_NEG_INF ? -INFINITY : INFINITY);
}

HloInstruction *convert_constant_like(Site *site)
{
    Literal value = mlir_literal(site->mlir, site_attribute(site, "value"), "value", false);
    return hlo_broadcast(site->builder, hlo_constant(site->builder, value),
                         hlo_dims(site->operands[0]), (IntList){0});
}

/* On the bits alone, as comparing floats would flush subnormals. */
HloInstruction *convert_next_after(Site *site)
{
    HloBuilder *builder = site->builder;
    Term from = site->operands[0], to = site->operands[1];
    int width = type_bits(from->shape.type);
    if (!type_is_float(from->shape.type) || (width & (width - 1)))
        mlir_fail(site->mlir, CODE_UNIMPLEMENTED, "it does not take %s",
                  type_name(from->shape.type));

    Formula bits = {builder, shape_with_type(from->shape, type_integer(width, false))}, *f = &bits;
    Term a = hlo_bitcast(builder, from, f->shape.type), b = hlo_bitcast(builder, to, f->shape.type);
    int size_width = width - !type_is_unsigned_float(from->shape.type);
    Term mask = integer(f, (int64_t)(UINT64_MAX >> (64 - size_width))), one = integer(f, 1);
    Term a_size = combine(f, HLO_AND, a, mask), b_size = combine(f, HLO_AND, b, mask);
    Term a_sign = combine(f, HLO_XOR, a, a_size), b_sign = combine(f, HLO_XOR, b, b_size);

    Term inward = combine(f, HLO_OR, hlo_compare(builder, COMPARE_GT, a_size, b_size),
                          hlo_compare(builder, COMPARE_NE, a_sign, b_sign));
    Term next = choose(f, inward, minus(f, a, one), plus(f, a, one));
    Term from_zero = choose(f, holds(f, b_size, COMPARE_EQ, 0), b, combine(f, HLO_OR, b_sign, one));
    next = choose(f, holds(f, a_size, COMPARE_EQ, 0), from_zero, next);
    next = choose(f, hlo_compare(builder, COMPARE_EQ, a, b), b, next);

    Term unordered = combine(f, HLO_OR, hlo_compare(builder, COMPARE_NE, from, from),
                             hlo_compare(builder, COMPARE_NE, to, to));
    return except(&(Formula){builder, from->shape}, hlo_bitcast(builder, next, from->shape.type),
                  unordered, NAN);
}

HloInstruction *convert_multiply_high(Site *site)
{
    Term a = site->operands[0], b = site->operands[1];
    if (!type_is_integer(a->shape.type))
        MLIR_INVALID(site->mlir, "it takes integers, not %s", type_name(a->shape.type));
    return multiply_high(&(Formula){site->builder, a->shape}, a, b);
}
