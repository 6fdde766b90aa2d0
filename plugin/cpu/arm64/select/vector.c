/* Arithmetic in vector registers: floats with any number of lanes, and integers with several. */
#include "cpu/arm64/select/select.h"

/* Bits and masks */

Operand arm64_bitwise(Selector *selector, KirOp op, Operand a, Operand b)
{
    static const uint16_t opcodes[] = {A64(V_AND), A64(V_ORR), A64(V_EOR), A64(V_BIC)};
    /* These need no register for their constant. */
    static const struct {
        KirOp op;
        uint64_t bits;
        int opcode;
    } unary[] = {
        {KIR_XOR, UINT64_MAX, A64(V_MVN)},
        {KIR_XOR, 0x8000000080000000, A64(V_FNEG)},
        {KIR_XOR, 0x8000000000000000, A64_WIDE(V_FNEG)},
        {KIR_AND, 0x7fffffff7fffffff, A64(V_FABS)},
        {KIR_AND, 0x7fffffffffffffff, A64_WIDE(V_FABS)},
    };
    int64_t bits;
    for (int i = 0; i < COUNT_OF(unary) && is_pattern(selector, b, &bits); i++)
        if (unary[i].op == op && unary[i].bits == (uint64_t)bits)
            return emit_vector(selector, unary[i].opcode, a, 0, 0);
    return emit_vector(selector, opcodes[op - KIR_AND], a, b, 0);
}

Operand arm64_compare_lanes(Selector *selector, KirCondition condition, KirType type, Operand a,
                            Operand b)
{
    /* For integers and for floats. Each asks whether its first source is the greater. */
    static const uint16_t opcodes[][2] = {
        [KIR_EQ] = {A64(V_CMEQ), A64(V_FCMEQ)}, [KIR_LT] = {A64(V_CMGT), A64(V_FCMGT)},
        [KIR_LE] = {A64(V_CMGE), A64(V_FCMGE)}, [KIR_UNSIGNED_LT] = {A64(V_CMHI)},
        [KIR_UNSIGNED_LE] = {A64(V_CMHS)},
    };
    if (condition != KIR_NE && condition != KIR_UNORDERED) {
        int opcode = opcodes[condition][kir_scalar_is_float(type.scalar)];
        return emit_vector(selector, for_type(opcode, type), b, a, 0);
    }
    Operand fails = arm64_compare_lanes(selector, KIR_EQ, type, a, condition == KIR_NE ? b : a);
    if (condition == KIR_UNORDERED && a != b)
        fails = arm64_bitwise(selector, KIR_AND, fails,
                              arm64_compare_lanes(selector, KIR_EQ, type, b, b));
    return emit_vector(selector, A64(V_MVN), fails, 0, 0);
}

Operand arm64_blend(Selector *selector, Operand mask, Operand on_true, Operand on_false)
{
    int64_t bits;
    Instruction source = fresh_definition(selector, mask);
    if (source.opcode == A64(V_MVN))
        return arm64_blend(selector, source.at[1], on_false, on_true);
    if (is_pattern(selector, on_false, &bits) && bits == 0)
        return arm64_bitwise(selector, KIR_AND, on_true, mask);
    if (is_pattern(selector, on_true, &bits) && bits == 0)
        return arm64_bitwise(selector, KIR_AND_NOT, on_false, mask);
    Operand result =
        machine_update(selector->program, arm64_blend_opcode(0, 1), mask, on_true, on_false);
    machine_set_flags(selector->program, FUSED);
    return result;
}

/* MIN, MAX, UMIN or UMAX, as the choice that it abbreviates. */
static Operand extreme_by_comparison(Selector *selector, KirOp op, KirType type, Operand a,
                                     Operand b)
{
    bool wants_less = op == KIR_MIN || op == KIR_UMIN;
    Operand low = wants_less ? a : b, high = wants_less ? b : a;
    if (type.lanes == 1) {
        arm64_compare(selector, type, low, high);
        return arm64_choose(selector, type, IF_BELOW, a, b);
    }
    KirCondition less = op == KIR_MIN || op == KIR_MAX ? KIR_LT : KIR_UNSIGNED_LT;
    return arm64_blend(selector, arm64_compare_lanes(selector, less, type, low, high), a, b);
}

/* Products */

/* A product's opcode, and those that take its second or its first factor from one lane instead. */
typedef struct {
    uint16_t whole, by_second, by_first;
} ProductForms;

/* The register whose first lane fills `vector`, or zero. */
static Operand splat_source(const Selector *selector, KirType type, Operand vector)
{
    Instruction splat = fresh_definition(selector, vector);
    bool is_splat = splat.opcode == for_type(A64(V_DUP_LANE), type) && splat.at[2] == number(0);
    return is_splat ? splat.at[1] : 0;
}

/* Adds the product to `sum`, if there is one. */
static Operand multiply(Selector *selector, ProductForms forms, KirType type, Operand a, Operand b,
                        Operand sum)
{
    Operand first = splat_source(selector, type, a), second = splat_source(selector, type, b);
    int opcode = for_type(second ? forms.by_second : first ? forms.by_first : forms.whole, type);
    Operand whole = second || !first ? a : b, other = second ? second : first ? first : b;
    return sum ? machine_update(selector->program, opcode, sum, whole, other)
               : emit_vector(selector, opcode, whole, other, 0);
}

#define COMMUTING(name) ((ProductForms){A64(name), A64(name##_LANE), A64(name##_LANE)})

static Operand multiply_add(Selector *selector, KirOp op, KirType type, Operand a, Operand b,
                            Operand c)
{
    static const uint16_t singles[] = {A64(FMADD), A64(FNMSUB), A64(FMSUB)};
    static const ProductForms mixed = {A64(V_USDOT), A64(V_USDOT_LANE), A64(V_SUDOT_LANE)};
    if (type.lanes == 1)
        return op <= KIR_FNMA
                   ? emit_vector(selector, for_type(singles[op - KIR_FMA], type), a, b, c)
                   : 0;
    switch (op) {
    case KIR_FMA: return multiply(selector, COMMUTING(V_FMLA), type, a, b, c);
    case KIR_FNMA: return multiply(selector, COMMUTING(V_FMLS), type, a, b, c);
    case KIR_FMS:
        c = emit_vector(selector, for_type(A64(V_FNEG), type), c, 0, 0);
        return multiply(selector, COMMUTING(V_FMLA), type, a, b, c);
    case KIR_DOT_INT8S: return multiply(selector, COMMUTING(V_SDOT), type, a, b, c);
    case KIR_DOT_BYTES: return multiply(selector, mixed, type, a, b, c);
    default: return 0;
    }
}

/* Floats */

static Operand float_arithmetic(Selector *selector, KirOp op, KirType type, Operand a, Operand b)
{
    /* For one lane, and for several. */
    static const uint16_t opcodes[KIR_OP_COUNT][2] = {
        [KIR_ADD] = {A64(FADD), A64(V_FADD)},
        [KIR_SUB] = {A64(FSUB), A64(V_FSUB)},
        [KIR_MUL] = {A64(FMUL)},
        [KIR_DIV] = {A64(FDIV), A64(V_FDIV)},
        [KIR_MINIMUM] = {A64(FMIN), A64(V_FMIN)},
        [KIR_MAXIMUM] = {A64(FMAX), A64(V_FMAX)},
        [KIR_SQRT] = {A64(FSQRT), A64(V_FSQRT)},
        [KIR_FLOOR] = {A64(FRINTM), A64(V_FRINTM)},
        [KIR_CEIL] = {A64(FRINTP), A64(V_FRINTP)},
        [KIR_TRUNC] = {A64(FRINTZ), A64(V_FRINTZ)},
        [KIR_ROUND_EVEN] = {A64(FRINTN), A64(V_FRINTN)},
    };
    if (op == KIR_MUL && type.lanes > 1)
        return multiply(selector, COMMUTING(V_FMUL), type, a, b, 0);
    if (op == KIR_MIN || op == KIR_MAX)
        return extreme_by_comparison(selector, op, type, a, b);
    int opcode = opcodes[op][type.lanes > 1];
    return opcode ? emit_vector(selector, for_type(opcode, type), a, b, 0) : 0;
}

/* Integers */

static Operand lane_by_lane(Selector *selector, KirOp op, KirType type, Operand a, Operand b)
{
    KirType single = {type.scalar, 1};
    Operand result = 0;
    int64_t bits;
    for (int lane = 0; lane < type.lanes; lane++) {
        Operand x = arm64_extract(selector, type, a, lane);
        Operand y = is_pattern(selector, b, &bits) ? uniform(selector, single, bits)
                                                   : arm64_extract(selector, type, b, lane);
        result =
            arm64_insert(selector, type, result, lane, arm64_scalar(selector, op, single, x, y));
    }
    return result;
}

static Operand shift(Selector *selector, KirOp op, KirType type, Operand a, Operand b)
{
    static const uint16_t opcodes[] = {A64(V_SHL), A64(V_USHR), A64(V_SSHR)};
    int64_t count, width = is_wide(type) ? 64 : 32;
    if (!is_pattern(selector, b, &count)) {
        if (op != KIR_SHL)
            b = emit_vector(selector, for_type(A64(V_NEG), type), b, 0, 0);
        return emit_vector(selector, for_type(op == KIR_SAR ? A64(V_SSHL) : A64(V_USHL), type), a,
                           b, 0);
    }
    count &= width - 1;
    if (count == 0)
        return a;
    if (op == KIR_ROTATE)
        return machine_update(selector->program, for_type(A64(V_SRI), type),
                              shift(selector, KIR_SHL, type, a, b), a, number(width - count));
    Instruction source = fresh_definition(selector, a);
    if (op == KIR_SHL && count == 16 && !is_wide(type) && source.opcode == A64(V_UXTL_H))
        return emit_vector(selector, A64(V_SHLL_H), source.at[1], 0, 0);
    return emit_vector(selector, for_type(opcodes[op - KIR_SHL], type), a, number(count), 0);
}

/* A product that nothing has used yet joins the sum. */
static Operand add_integers(Selector *selector, KirType type, Operand a, Operand b)
{
    Operand terms[] = {a, b};
    for (int i = 0; i < 2 && !is_wide(type); i++) {
        Instruction product = fresh_definition(selector, terms[i]);
        bool by_lane = product.opcode == A64(V_MUL_LANE);
        if ((by_lane || product.opcode == A64(V_MUL)) &&
            !virtual_of(selector->program, terms[i])->uses)
            return machine_update(selector->program, by_lane ? A64(V_MLA_LANE) : A64(V_MLA),
                                  terms[!i], product.at[1], product.at[2]);
    }
    return emit_vector(selector, for_type(A64(V_ADD), type), a, b, 0);
}

static Operand multiply_high(Selector *selector, Operand a, Operand b)
{
    Operand lower = emit_vector(selector, A64(V_UMULL), a, b, 0);
    Operand upper = emit_vector(selector, A64(V_UMULL2), a, b, 0);
    return emit_vector(selector, A64(V_UZP2), lower, upper, 0);
}

static Operand integer_arithmetic(Selector *selector, KirOp op, KirType type, Operand a, Operand b)
{
    static const uint16_t extremes[] = {
        [KIR_MIN] = A64(V_SMIN),
        [KIR_MAX] = A64(V_SMAX),
        [KIR_UMIN] = A64(V_UMIN),
        [KIR_UMAX] = A64(V_UMAX),
    };
    switch (op) {
    case KIR_ADD: return add_integers(selector, type, a, b);
    case KIR_SUB: return emit_vector(selector, for_type(A64(V_SUB), type), a, b, 0);
    case KIR_MUL:
        return is_wide(type) ? lane_by_lane(selector, op, type, a, b)
                             : multiply(selector, COMMUTING(V_MUL), type, a, b, 0);
    case KIR_MUL_HIGH:
        return is_wide(type) ? lane_by_lane(selector, op, type, a, b)
                             : multiply_high(selector, a, b);
    case KIR_DIV:
    case KIR_UDIV: return lane_by_lane(selector, op, type, a, b);
    case KIR_MIN:
    case KIR_MAX:
    case KIR_UMIN:
    case KIR_UMAX:
        return is_wide(type) ? extreme_by_comparison(selector, op, type, a, b)
                             : emit_vector(selector, extremes[op], a, b, 0);
    case KIR_SHL:
    case KIR_SHR:
    case KIR_SAR:
    case KIR_ROTATE: return shift(selector, op, type, a, b);
    default: return 0;
    }
}

Operand arm64_select_vector(Selector *selector, const KirValue *value)
{
    KirOp op = value->op;
    Operand sources[3] = {0};
    for (int i = 0; i < COUNT_OF(sources) && value->operands[i]; i++)
        sources[i] = operand_of(selector, value->operands[i]);
    if (sources[2])
        return multiply_add(selector, op, value->type, sources[0], sources[1], sources[2]);
    if (op >= KIR_AND && op <= KIR_AND_NOT)
        return arm64_bitwise(selector, op, sources[0], sources[1]);
    if (kir_scalar_is_float(value->type.scalar))
        return float_arithmetic(selector, op, value->type, sources[0], sources[1]);
    return integer_arithmetic(selector, op, value->type, sources[0], sources[1]);
}
