/* The way from an HLO instruction to its type's arithmetic, and the ops that all types share. */
#include "base/integer.h"
#include "emit/element/parts.h"
#include "emit/maths/maths.h"

/* Widths */

/* The constant behind a real power's exponent, if it is one that needs no f64. */
static const Literal *simple_exponent(const HloInstruction *instruction)
{
    if (instruction->op != HLO_POWER || !type_is_float(instruction->shape.type))
        return NULL;
    const HloInstruction *exponent = instruction->operands[1];
    if (exponent->op == HLO_BROADCAST)
        exponent = exponent->operands[0];
    if (exponent->op != HLO_CONSTANT || shape_element_count(exponent->shape) != 1)
        return NULL;
    const Literal *literal = &exponent->attributes.literal;
    return maths_is_simple_exponent(literal_get_float(*literal, 0)) ? literal : NULL;
}

static bool computes_in_double(const HloInstruction *instruction)
{
    bool is_complex = type_is_complex(instruction->shape.type);
    switch (instruction->op) {
    case HLO_COSINE:
    case HLO_DIGAMMA:
    case HLO_LGAMMA:
    case HLO_SINE:
    case HLO_TAN: return true;
    case HLO_POWER:
        return !type_is_integer(instruction->shape.type) && !simple_exponent(instruction);
    case HLO_ATAN2:
    case HLO_CBRT:
    case HLO_EXP:
    case HLO_EXP2:
    case HLO_EXPM1:
    case HLO_LOGISTIC:
    case HLO_TANH: return is_complex;
    default: return false;
    }
}

static bool is_wide(Shape shape)
{
    return kir_scalar_size(element_scalar(shape.type)) == 8;
}

int element_width(const HloInstruction *instruction)
{
    bool wide = is_wide(instruction->shape) || computes_in_double(instruction);
    if (hlo_op_is(instruction->op, ELEMENTWISE) || instruction->op == HLO_BITCAST_CONVERT)
        for (int i = 0; i < instruction->operand_count; i++)
            wide |= is_wide(instruction->operands[i]->shape);
    return wide ? 8 : 4;
}

int64_t element_op_cost(const HloInstruction *instruction)
{
    /* These are estimates, as multiples of an addition. */
    enum { DIVISION_COST = 10, FUNCTION_COST = 20, GAMMA_COST = 150, COMPLEX_FACTOR = 3 };
    int64_t parts = type_is_complex(instruction->shape.type) ? COMPLEX_FACTOR : 1;
    if (instruction->op == HLO_DIVIDE || instruction->op == HLO_SQRT)
        return DIVISION_COST * parts;
    if (instruction->op == HLO_LGAMMA || instruction->op == HLO_DIGAMMA)
        return GAMMA_COST;
    return hlo_op_is(instruction->op, COSTLY) ? FUNCTION_COST * parts : parts;
}

/* Comparing */

KirValue *element_order_key(KirBuilder *builder, Element element)
{
    const TypeInfo *info = &type_table[element.type];
    KirValue *value = element.parts[0];
    if (info->kind == KIND_PRED)
        return element_convert(builder, element, TYPE_S32).parts[0];
    if (element.type == TYPE_U32 || element.type == TYPE_U64)
        return with_bits(KIR_XOR, value, kir_sign_bit(value->type.scalar));
    if (info->kind != KIND_FLOAT || type_is_unsigned_float(element.type))
        return value;

    KirValue *bits = element_extend(as_bits(value), info->bits, true);
    KirValue *is_negative = compare(KIR_LT, bits, integer(bits, 0));
    if (info->specials == SPECIALS_NAN_NEGATIVE_ZERO)
        return choose(is_negative, with_bits(KIR_OR, negate(bits), ~low_bits(info->bits - 1)),
                      bits);
    return choose(is_negative, with_bits(KIR_XOR, bits, low_bits(info->bits - 1)), bits);
}

static KirValue *compare_values(HloDirection direction, bool is_unsigned, KirValue *a, KirValue *b)
{
    KirCondition less = is_unsigned ? KIR_UNSIGNED_LT : KIR_LT;
    KirCondition at_most = is_unsigned ? KIR_UNSIGNED_LE : KIR_LE;
    switch (direction) {
    case COMPARE_EQ: return compare(KIR_EQ, a, b);
    case COMPARE_NE: return compare(KIR_NE, a, b);
    case COMPARE_LT: return compare(less, a, b);
    case COMPARE_LE: return compare(at_most, a, b);
    case COMPARE_GT: return compare(less, b, a);
    case COMPARE_GE: return compare(at_most, b, a);
    }
    hlo_op_missing(HLO_COMPARE, "the kernels, for this direction");
}

static KirValue *compare_complex(HloDirection direction, Element a, Element b)
{
    KirValue *real = compare_values(direction, false, a.parts[0], b.parts[0]);
    KirValue *imaginary = compare_values(direction, false, a.parts[1], b.parts[1]);
    if (direction == COMPARE_EQ || direction == COMPARE_NE)
        return binary(direction == COMPARE_EQ ? KIR_AND : KIR_OR, real, imaginary);
    return choose(compare(KIR_EQ, a.parts[0], b.parts[0]), imaginary, real);
}

static KirValue *compare_elements(KirBuilder *builder, HloCompare how, Element a, Element b)
{
    if (type_is_complex(a.type))
        return compare_complex(how.direction, a, b);
    if (a.type == TYPE_PRED && (how.direction == COMPARE_EQ || how.direction == COMPARE_NE)) {
        KirValue *differ = binary(KIR_XOR, a.parts[0], b.parts[0]);
        return how.direction == COMPARE_NE ? differ : invert(differ);
    }
    if (type_is_integer(a.type))
        return compare_values(how.direction, a.type == TYPE_U32 || a.type == TYPE_U64, a.parts[0],
                              b.parts[0]);
    if (type_is_float(a.type) && !how.total_order)
        return compare_values(how.direction, false, element_decode(a), element_decode(b));
    return compare_values(how.direction, false, element_order_key(builder, a),
                          element_order_key(builder, b));
}

/* Instructions */

static Element predicate_op(HloOp op, KirValue *a, KirValue *b)
{
    switch (op) {
    case HLO_NOT: return element_of(TYPE_PRED, invert(a));
    case HLO_XOR: return element_of(TYPE_PRED, binary(KIR_XOR, a, b));
    case HLO_AND:
    case HLO_MINIMUM:
    case HLO_MULTIPLY: return element_of(TYPE_PRED, both(a, b));
    case HLO_ADD:
    case HLO_MAXIMUM:
    case HLO_OR: return element_of(TYPE_PRED, either(a, b));
    default: hlo_op_missing(op, "the kernels' logic");
    }
}

Element element_binary(HloOp op, Element a, Element b)
{
    switch (type_kind(a.type)) {
    case KIND_PRED: return predicate_op(op, a.parts[0], b.parts[0]);
    case KIND_FLOAT: return element_float_op(op, a, b);
    case KIND_COMPLEX: return element_complex_op(op, a, b);
    default: return element_integer_op(op, a, b);
    }
}

static bool has_fused_sums(ElementType type)
{
    return type == TYPE_F32 || type == TYPE_F64;
}

Element element_term(Element a, Element b)
{
    if (!has_fused_sums(a.type))
        return element_binary(HLO_MULTIPLY, a, b);
    return element_of(a.type, kir_term(builder_of(a.parts[0]), a.parts[0], b.parts[0]));
}

Element element_add_term(Element sum, Element term)
{
    if (!has_fused_sums(sum.type))
        return element_binary(HLO_ADD, sum, term);
    return element_of(sum.type,
                      kir_add_term(builder_of(sum.parts[0]), sum.parts[0], term.parts[0]));
}

static Element bitcast(Element element, ElementType type)
{
    if (element.type == type)
        return element;
    if (!type_is_complex(element.type) && !type_is_complex(type))
        return element_from_bits(type, element_bits(element));
    if (type == TYPE_C64) {
        KirValue *bits = element_bits(element), *high = with_bits(KIR_SHR, bits, 32);
        return (Element){type,
                         {as_float(convert(bits, KIR_I32)), as_float(convert(high, KIR_I32))}};
    }
    KirValue *halves[2];
    for (int i = 0; i < 2; i++)
        halves[i] = kir_cast(builder_of(element.parts[i]), KIR_ZERO_EXTEND,
                             as_bits(element.parts[i]), KIR_I64);
    return element_from_bits(type, either(halves[0], with_bits(KIR_SHL, halves[1], 32)));
}

Element element_apply(KirBuilder *builder, const HloInstruction *instruction,
                      const Element *operands)
{
    ElementType type = instruction->shape.type;
    const HloAttributes *attributes = &instruction->attributes;
    Element a = operands[0], b = operands[instruction->operand_count > 1];
    /* element_width() has seen this constant, whether or not the caller passes it as one. */
    const Literal *exponent = simple_exponent(instruction);
    if (exponent)
        b = element_constant(builder, type, exponent->data);

    if (instruction->op == HLO_MULTIPLY && attributes->product.is_term)
        return element_term(a, b);

    switch (instruction->op) {
    case HLO_BITCAST_CONVERT: return bitcast(a, type);
    case HLO_CLAMP:
        return element_binary(HLO_MINIMUM, element_binary(HLO_MAXIMUM, a, b), operands[2]);
    case HLO_COMPARE: return element_of(type, compare_elements(builder, attributes->compare, a, b));
    case HLO_COMPLEX: return (Element){type, {a.parts[0], b.parts[0]}};
    case HLO_CONVERT:
    case HLO_REAL: return element_convert(builder, a, type);
    case HLO_FMA:
        return element_of(type, multiply_add(a.parts[0], b.parts[0], operands[2].parts[0]));
    case HLO_IMAG:
        return a.parts[1] ? element_part(a, 1)
                          : element_encode(type, kir_float(builder, KIR_F32, 0));
    case HLO_IS_FINITE: return element_of(type, is_finite(element_decode(a)));
    case HLO_REDUCE_PRECISION:
        return element_reduce_precision(a, attributes->precision.exponent_bits,
                                        attributes->precision.mantissa_bits);
    case HLO_SELECT: return element_select(builder, a.parts[0], b, operands[2]);
    default: return element_binary(instruction->op, a, b);
    }
}

/* Computations */

static bool is_scalar(Shape shape)
{
    return shape.rank == 0 && type_kind(shape.type) != KIND_OTHER;
}

static bool passes_through(HloOp op)
{
    return op == HLO_BROADCAST || op == HLO_COPY || op == HLO_RESHAPE || op == HLO_OPT_BARRIER;
}

bool element_can_call(const HloComputation *computation)
{
    for (int i = 0; i < computation->instructions.count; i++) {
        const HloInstruction *instruction = computation->instructions.at[i];
        HloOp op = instruction->op;
        if (op == HLO_TUPLE && instruction == computation->root)
            continue;
        if (!is_scalar(instruction->shape) ||
            !(hlo_op_is(op, ELEMENTWISE) || passes_through(op) || op == HLO_PARAMETER ||
              op == HLO_CONSTANT || op == HLO_BITCAST_CONVERT))
            return false;
    }
    return true;
}

int element_call_width(const HloComputation *computation)
{
    int64_t width = 4;
    for (int i = 0; i < computation->instructions.count; i++)
        width = max_int(width, element_width(computation->instructions.at[i]));
    return (int)width;
}

void element_call_all(KirBuilder *builder, const HloComputation *computation,
                      const Element *arguments, Element *out_values)
{
    for (int i = 0; i < computation->instructions.count; i++) {
        const HloInstruction *instruction = computation->instructions.at[i];
        if (instruction->op == HLO_PARAMETER) {
            out_values[i] = arguments[instruction->attributes.index];
        } else if (instruction->op == HLO_CONSTANT) {
            out_values[i] = element_constant(builder, instruction->shape.type,
                                             instruction->attributes.literal.data);
        } else if (passes_through(instruction->op)) {
            out_values[i] = out_values[instruction->operands[0]->id];
        } else if (instruction->op != HLO_TUPLE) {
            Element operands[3] = {0};
            for (int j = 0; j < instruction->operand_count; j++)
                operands[j] = out_values[instruction->operands[j]->id];
            out_values[i] = element_apply(builder, instruction, operands);
        }
    }
}

void element_call(KirBuilder *builder, const HloComputation *computation, const Element *arguments,
                  Element *out_results)
{
    Element *values = ARENA_ARRAY(kir_arena(builder), Element, computation->instructions.count);
    element_call_all(builder, computation, arguments, values);
    const HloInstruction *root = computation->root;
    if (root->op != HLO_TUPLE)
        out_results[0] = values[root->id];
    else
        for (int i = 0; i < root->operand_count; i++)
            out_results[i] = values[root->operands[i]->id];
}
