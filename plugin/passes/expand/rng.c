/* An rng becomes random bits from a fresh state, which the host supplies, shaped to a distribution.
 */
#include <math.h>

#include "hlo/build/phrases.h"
#include "hlo/fields.h"
#include "passes/expand/expand.h"
#include "passes/pipeline.h"

static HloInstruction *random_bits(HloBuilder *builder, Shape shape)
{
    static const HloCustomCall fresh_state = {RANDOM_STATE_TARGET,
                                              .api_version = API_VERSION_TYPED_FFI,
                                              .has_effect = true, .config.kind = CONFIG_DICTIONARY};
    Shape shapes[] = {shape_array(builder->arena, TYPE_U64, 1, (int64_t[]){2}), shape};
    HloInstruction *state =
        hlo_append(builder, (HloInstruction){HLO_CUSTOM_CALL, .shape = shapes[0],
                                             .attributes.custom_call = &fresh_state});
    HloInstruction *generator =
        hlo_append(builder, (HloInstruction){HLO_RNG_BIT_GENERATOR,
                                             .shape = shape_tuple(builder->arena, 2, shapes),
                                             .operand_count = 1, .operands = &state,
                                             .attributes.algorithm = RNG_PHILOX});
    return hlo_tuple_element(builder, generator, 1);
}

static HloInstruction *scale(HloBuilder *builder, HloInstruction *value, double factor)
{
    return hlo_binary(builder, HLO_MULTIPLY, value, hlo_fill_float(builder, value->shape, factor));
}

/* Multiples of 2^-digits in [0, 1). */
static HloInstruction *unit_interval(HloBuilder *builder, Shape shape, int digits)
{
    int bits = type_bits(shape.type);
    HloInstruction *word = random_bits(builder, shape_with_type(shape, type_integer(bits, false)));
    word = build_with_constant(builder, HLO_SHIFT_RIGHT_LOGICAL, word, bits - digits);
    return scale(builder, hlo_convert(builder, word, shape.type), ldexp(1, -digits));
}

/* Box and Muller's transform. */
static HloInstruction *standard_normal(HloBuilder *builder, Shape shape)
{
    int digits = type_table[shape.type].mantissa_bits + 1;
    HloInstruction *radius = hlo_unary(builder, HLO_NEGATE, unit_interval(builder, shape, digits));
    radius =
        hlo_unary(builder, HLO_SQRT, scale(builder, hlo_unary(builder, HLO_LOG1P, radius), -2));
    HloInstruction *angle = scale(builder, unit_interval(builder, shape, digits), 2 * M_PI);
    return hlo_binary(builder, HLO_MULTIPLY, radius, hlo_unary(builder, HLO_COSINE, angle));
}

HloInstruction *expand_rng(HloBuilder *builder, HloInstruction *rng)
{
    ElementType type = rng->shape.type;
    ElementType wide = !type_is_float(type) ? TYPE_U64 : type == TYPE_F64 ? TYPE_F64 : TYPE_F32;
    Shape shape = shape_with_type(rng->shape, wide);
    HloInstruction *a =
        build_splat(builder, hlo_convert(builder, rng->operands[0], wide), hlo_dims(rng));
    HloInstruction *b =
        build_splat(builder, hlo_convert(builder, rng->operands[1], wide), hlo_dims(rng));
    if (rng->attributes.distribution == RNG_NORMAL) {
        HloInstruction *offset =
            hlo_binary(builder, HLO_MULTIPLY, standard_normal(builder, shape), b);
        return hlo_convert(builder, hlo_binary(builder, HLO_ADD, a, offset), type);
    }

    HloInstruction *width = hlo_binary(builder, HLO_SUBTRACT, b, a);
    HloInstruction *offset =
        type_is_float(type)
            ? hlo_binary(builder, HLO_MULTIPLY,
                         unit_interval(builder, shape, type_table[type].mantissa_bits + 1), width)
            : hlo_binary(builder, HLO_REMAINDER, random_bits(builder, shape),
                         build_with_constant(builder, HLO_MAXIMUM, width, 1));
    HloInstruction *drawn = hlo_convert(builder, hlo_binary(builder, HLO_ADD, a, offset), type);
    /* Rounding can reach the upper bound, which is excluded. */
    return hlo_select(builder,
                      hlo_compare(builder, COMPARE_EQ, drawn, hlo_convert(builder, b, type)),
                      hlo_convert(builder, a, type), drawn);
}
