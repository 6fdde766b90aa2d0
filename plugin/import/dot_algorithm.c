#include "import/dot_algorithm.h"

#include "base/integer.h"

const char *const dot_algorithm_names[] = {
    "unset",
#define ALGORITHM(name, ...) name,
#include "import/dot_algorithms.def"
#undef ALGORITHM
    NULL,
};

const DotAlgorithm *dot_algorithm_numbered(int64_t number)
{
    static const DotAlgorithm algorithms[] = {
#define ALGORITHM(name, operands, sum, precision) \
    {{TYPE_##operands, TYPE_##operands}, TYPE_##sum, PRECISION_##precision},
#include "import/dot_algorithms.def"
#undef ALGORITHM
    };
    return number >= 1 && number <= COUNT_OF(algorithms) ? &algorithms[number - 1] : NULL;
}

static bool holds_all_of(ElementType wide, ElementType narrow)
{
    return type_table[wide].exponent_bits >= type_table[narrow].exponent_bits &&
           type_table[wide].mantissa_bits >= type_table[narrow].mantissa_bits;
}

/* Sums are in f32 at least, so only f64 has to be asked for. */
static ElementType type_for_sum(const DotAlgorithm *algorithm, ElementType type)
{
    if (algorithm->sum_type != TYPE_F64)
        return type;
    return type_is_complex(type) ? TYPE_C128 : type_is_float(type) ? TYPE_F64 : type;
}

static HloInstruction *prepare_operand(HloBuilder *builder, const DotAlgorithm *algorithm, int side,
                                       HloInstruction *operand)
{
    ElementType type = algorithm->operand_types[side];
    if (type != TYPE_NONE && type_is_float(operand->shape.type) &&
        !holds_all_of(type, operand->shape.type))
        operand = hlo_convert(builder, operand, type);
    return hlo_convert(builder, operand, type_for_sum(algorithm, operand->shape.type));
}

/* Whatever a product's attributes point to is shared, so this changes a copy. */
static void raise_precision(Arena *arena, HloInstruction *product, HloPrecision least)
{
    HloPrecision *precision;
    if (product->op == HLO_DOT) {
        HloDot *dot = ARENA_COPY(arena, product->attributes.dot, 1);
        product->attributes.dot = dot;
        precision = &dot->precision;
    } else {
        HloConvolution *convolution = ARENA_COPY(arena, product->attributes.convolution, 1);
        product->attributes.convolution = convolution;
        precision = &convolution->precision;
    }
    if (*precision < least)
        *precision = least;
}

HloInstruction *dot_algorithm_build(HloBuilder *builder, const DotAlgorithm *algorithm,
                                    HloInstruction product)
{
    if (!algorithm || product.operand_count != 2)
        return hlo_build(builder, product);
    HloInstruction *operands[] = {prepare_operand(builder, algorithm, 0, product.operands[0]),
                                  prepare_operand(builder, algorithm, 1, product.operands[1])};
    ElementType type = product.shape.type;
    product.operands = operands;
    product.shape.type = type_for_sum(algorithm, type);
    raise_precision(builder->arena, &product, algorithm->precision);
    return hlo_convert(builder, hlo_build(builder, product), type);
}
