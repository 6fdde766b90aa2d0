/* Arithmetic in vector registers: floats with any number of lanes, and integers with several.
 * What no one instruction does is spelled out here. */
#include "cpu/x86/select/select.h"
#include "kir/fold.h"

static Operand arithmetic(Selector *selector, KirOp op, KirType type, Operand a, Operand b);

/* What no instruction does */

static Operand with_constant(Selector *selector, KirOp op, KirType type, Operand a, int64_t b)
{
    bool shifts = op >= KIR_SHL && op <= KIR_SAR;
    return arithmetic(selector, op, type, a,
                      shifts ? immediate(b) : x86_uniform(selector, type, b));
}

static Operand lane_by_lane(Selector *selector, KirOp op, KirType type, Operand a, Operand b)
{
    Operand results[KIR_MAX_LANES];
    for (int lane = 0; lane < type.lanes; lane++) {
        Operand x = x86_extract(selector, type, a, lane), y = x86_extract(selector, type, b, lane);
        results[lane] = x86_scalar_arithmetic(selector, op, (KirType){type.scalar, 1}, x, y);
    }
    return x86_build(selector, type, results, type.lanes);
}

/* A quotient of two 32-bit integers is never so near a whole number that an f64 rounds to it.
 * Unsigned numbers go there and back shifted by 2^31. */
static Operand divide_as_floats(Selector *selector, KirOp op, KirType type, Operand a, Operand b)
{
    if (type.lanes * 8 > (has_avx512(selector) ? 64 : 32)) {
        KirType half = {type.scalar, type.lanes / 2};
        Operand upper_a = x86_upper_half(selector, a), upper_b = x86_upper_half(selector, b);
        Operand upper = divide_as_floats(selector, op, half, upper_a, upper_b);
        Operand lower = divide_as_floats(selector, op, half, view_as(a, kind_for(half)),
                                         view_as(b, kind_for(half)));
        return x86_join_halves(selector, lower, upper);
    }
    KirType real = {KIR_F64, type.lanes};
    int64_t bias = kir_float_to_bits(KIR_F64, 0x1p31);
    Operand terms[] = {a, b};
    for (int i = 0; i < 2; i++) {
        if (op == KIR_UDIV)
            terms[i] = with_constant(selector, KIR_XOR, type, terms[i], INT32_MIN);
        terms[i] = x86_convert(selector, KIR_F64, type, terms[i]);
        if (op == KIR_UDIV)
            terms[i] = with_constant(selector, KIR_ADD, real, terms[i], bias);
    }
    Operand quotient = arithmetic(selector, KIR_DIV, real, terms[0], terms[1]);
    if (op == KIR_DIV)
        return x86_convert(selector, KIR_I32, real, quotient);
    quotient = x86_lanewise_unary(selector, KIR_TRUNC, real, quotient);
    quotient = with_constant(selector, KIR_SUB, real, quotient, bias);
    quotient = x86_convert(selector, KIR_I32, real, quotient);
    return with_constant(selector, KIR_XOR, type, quotient, INT32_MIN);
}

/* The one widening product takes the even lanes. */
static Operand multiply_high(Selector *selector, KirType type, Operand a, Operand b)
{
    KirType pairs = {KIR_I64, type.lanes < 4 ? 2 : type.lanes / 2};
    bool is_uniform = virtual_of(selector->program, b)->home == HOME_PATTERN;
    Operand odd_a = with_constant(selector, KIR_SHR, pairs, a, 32);
    Operand odd_b = is_uniform ? b : with_constant(selector, KIR_SHR, pairs, b, 32);
    Operand odd = emit(selector, X86(VPMULUDQ), kind_of(a), odd_a, odd_b);
    Operand even = emit(selector, X86(VPMULUDQ), kind_of(a), a, b);
    even = with_constant(selector, KIR_SHR, pairs, even, 32);
    int64_t lanes[KIR_MAX_LANES];
    for (int i = 0; i < type.lanes; i++)
        lanes[i] = i % 2 * type.lanes + i;
    return x86_shuffle(selector, type, even, odd, lanes);
}

static Operand multiply_wide(Selector *selector, KirType type, Operand a, Operand b)
{
    OperandKind kind = kind_of(a);
    Operand high_a = with_constant(selector, KIR_SHR, type, a, 32);
    Operand cross = emit(selector, X86(VPMULUDQ), kind, high_a, b);
    const Virtual *factor = virtual_of(selector->program, b);
    if (factor->home != HOME_PATTERN || factor->bits >> 32) {
        Operand high_b = with_constant(selector, KIR_SHR, type, b, 32);
        cross = arithmetic(selector, KIR_ADD, type, cross,
                           emit(selector, X86(VPMULUDQ), kind, a, high_b));
    }
    cross = with_constant(selector, KIR_SHL, type, cross, 32);
    return arithmetic(selector, KIR_ADD, type, cross, emit(selector, X86(VPMULUDQ), kind, a, b));
}

/* Shifting a negative number is shifting its complement. */
static Operand shift_signed_wide(Selector *selector, KirType type, Operand a, Operand count)
{
    Operand sign = x86_compare_lanes(selector, KIR_LT, type, a, x86_uniform(selector, type, 0));
    a = arithmetic(selector, KIR_XOR, type, a, sign);
    a = arithmetic(selector, KIR_SHR, type, a, count);
    return arithmetic(selector, KIR_XOR, type, a, sign);
}

static Operand rotate(Selector *selector, KirType type, Operand a, int count)
{
    int size = kir_scalar_size(type.scalar);
    if (count % 8) {
        Operand left = with_constant(selector, KIR_SHL, type, a, count);
        Operand right = with_constant(selector, KIR_SHR, type, a, 8 * size - count);
        return arithmetic(selector, KIR_OR, type, left, right);
    }
    int64_t lanes[KIR_MAX_LANES] = {0};
    for (int lane = 0; lane < type.lanes; lane++)
        for (int byte = 0; byte < size; byte++)
            lanes[lane] |= (int64_t)((lane * size + (byte + size - count / 8) % size) % 16)
                           << 8 * byte;
    return emit(selector, X86(VPSHUFB), kind_of(a), a,
                machine_lane_constant(selector, type, lanes));
}

static Operand expand_for_avx2(Selector *selector, KirOp op, KirType type, Operand a, Operand b)
{
    if (op == KIR_ROTATE)
        return rotate(selector, type, a, number_of(b));
    if (!is_wide(type))
        return 0;
    if (op == KIR_MUL)
        return multiply_wide(selector, type, a, b);
    if (op == KIR_SAR)
        return shift_signed_wide(selector, type, a, b);
    if (op != KIR_MIN && op != KIR_MAX && op != KIR_UMIN && op != KIR_UMAX)
        return 0;
    KirCondition condition = op == KIR_MIN || op == KIR_MAX ? KIR_LT : KIR_UNSIGNED_LT;
    Operand less = x86_compare_lanes(selector, condition, type, a, b);
    return op == KIR_MIN || op == KIR_UMIN ? x86_blend(selector, type, less, a, b)
                                           : x86_blend(selector, type, less, b, a);
}

/* Returns zero if an instruction will do. */
static Operand expand_integers(Selector *selector, KirOp op, KirType type, Operand a, Operand b)
{
    bool divides = op == KIR_DIV || op == KIR_UDIV;
    if (!divides && op != KIR_MUL_HIGH)
        return has_avx512(selector) ? 0 : expand_for_avx2(selector, op, type, a, b);
    if (is_wide(type))
        return lane_by_lane(selector, op, type, a, b);
    return divides ? divide_as_floats(selector, op, type, a, b)
                   : multiply_high(selector, type, a, b);
}

static Operand arithmetic(Selector *selector, KirOp op, KirType type, Operand a, Operand b)
{
    Operand expanded =
        kir_scalar_is_float(type.scalar) ? 0 : expand_integers(selector, op, type, a, b);
    return expanded ? expanded : x86_lanewise(selector, op, type, a, b);
}

Operand x86_select_vector(Selector *selector, const KirValue *value)
{
    KirOp op = value->op;
    KirType type = value->type;
    const KirValue *right = value->operands[1];
    Operand a = operand_of(selector, value->operands[0]);
    if (!right)
        return x86_lanewise_unary(selector, op, type, a);
    if (((op >= KIR_SHL && op <= KIR_SAR) || op == KIR_ROTATE) && right->op == KIR_CONSTANT)
        return arithmetic(selector, op, type, a, immediate(right->bits & 63));

    Operand b = operand_of(selector, right);
    if (!value->operands[2])
        return arithmetic(selector, op, type, a, b);
    Operand c = operand_of(selector, value->operands[2]);
    if (op == KIR_DOT_SHORTS)
        return arithmetic(selector, KIR_ADD, type, c,
                          emit(selector, X86(VPMADDWD), kind_of(a), a, b));
    return x86_lanewise_fused(selector, op, type, a, b, c);
}
