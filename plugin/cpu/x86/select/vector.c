/* Arithmetic in vector registers: floats with any number of lanes, and integers with several. */
#include "cpu/x86/select/select.h"
#include "kir/fold.h"

typedef struct {
    uint16_t packed[KIR_F64 + 1]; /* by scalar */
    uint16_t single[2];           /* for one lane of f32 and of f64, if there is such a form */
    uint16_t flags;
} Opcodes;

#define INTEGERS(name) [KIR_I32] = X86(name##D), [KIR_I64] = X86(name##Q)
#define FLOATS(name) [KIR_F32] = X86(name##PS), [KIR_F64] = X86(name##PD)
#define SINGLES(name) .single = {X86(name##SS), X86(name##SD)}

static const Opcodes opcodes[KIR_OP_COUNT] = {
    [KIR_ADD] = {{INTEGERS(VPADD), FLOATS(VADD)}, SINGLES(VADD), COMMUTES},
    [KIR_SUB] = {{INTEGERS(VPSUB), FLOATS(VSUB)}, SINGLES(VSUB)},
    [KIR_MUL] = {{INTEGERS(VPMULL), FLOATS(VMUL)}, SINGLES(VMUL), COMMUTES},
    [KIR_DIV] = {{FLOATS(VDIV)}, SINGLES(VDIV)},
    [KIR_MIN] = {{INTEGERS(VPMINS), FLOATS(VMIN)}, SINGLES(VMIN)},
    [KIR_MAX] = {{INTEGERS(VPMAXS), FLOATS(VMAX)}, SINGLES(VMAX)},
    [KIR_UMIN] = {{INTEGERS(VPMINU)}, .flags = COMMUTES},
    [KIR_UMAX] = {{INTEGERS(VPMAXU)}, .flags = COMMUTES},
    [KIR_SHL] = {{INTEGERS(VPSLLV)}},
    [KIR_SHR] = {{INTEGERS(VPSRLV)}},
    [KIR_SAR] = {{INTEGERS(VPSRAV)}},
    [KIR_ROTATE] = {{INTEGERS(VPROL)}},
    [KIR_AND] = {{INTEGERS(VPAND), FLOATS(VAND)}, .flags = COMMUTES},
    [KIR_OR] = {{INTEGERS(VPOR), FLOATS(VOR)}, .flags = COMMUTES},
    [KIR_XOR] = {{INTEGERS(VPXOR), FLOATS(VXOR)}, .flags = COMMUTES},
    [KIR_AND_NOT] = {{INTEGERS(VPANDN), FLOATS(VANDN)}},
    [KIR_FMA] = {{FLOATS(VFMADD231)}, SINGLES(VFMADD231), FUSED},
    [KIR_FMS] = {{FLOATS(VFMSUB231)}, SINGLES(VFMSUB231), FUSED},
    [KIR_FNMA] = {{FLOATS(VFNMADD231)}, SINGLES(VFNMADD231), FUSED},
    [KIR_SQRT] = {{FLOATS(VSQRT)}, SINGLES(VSQRT)},
    [KIR_SCALE] = {{FLOATS(VSCALEF)}, SINGLES(VSCALEF)},
};

static const Opcodes shifts_by_immediate[] = {
    {{INTEGERS(VPSLL)}}, {{INTEGERS(VPSRL)}}, {{INTEGERS(VPSRA)}}};
static const uint16_t avx2_logic[] = {X86(VPAND), X86(VPOR), X86(VPXOR), X86(VPANDN)};
static const Opcodes roundings[] = {{{FLOATS(VROUND)}, SINGLES(VROUND)},
                                    {{FLOATS(VRNDSCALE)}, SINGLES(VRNDSCALE)}};

static int pick(const Opcodes *row, KirType type)
{
    return type.lanes == 1 && row->single[0] ? row->single[is_wide(type)]
                                             : row->packed[type.scalar];
}

/* A one-lane instruction copies the other lanes from its first source. Naming the operand twice
 * keeps it from waiting for whatever last wrote some other register. */
static Operand unary(Selector *selector, int opcode, KirType type, Operand a, Operand control)
{
    return type.lanes == 1 ? x86_compute(selector->program, opcode, XMM, a, a, control)
                           : emit(selector, opcode, kind_of(a), a, control);
}

static Operand round_to_whole(Selector *selector, KirOp op, KirType type, Operand a)
{
    enum { NEAREST, DOWN, UP, TOWARD_ZERO, QUIETLY = 8 };
    int mode;
    switch (op) {
    case KIR_ROUND_EVEN: mode = NEAREST; break;
    case KIR_FLOOR: mode = DOWN; break;
    case KIR_CEIL: mode = UP; break;
    case KIR_TRUNC: mode = TOWARD_ZERO; break;
    default: kir_op_missing(op, "the selection of x86 vector code");
    }
    return unary(selector, pick(&roundings[selector->avx512], type), type, a,
                 control_byte(mode | QUIETLY));
}

/* What no instruction does */

static Operand with_constant(Selector *selector, KirOp op, KirType type, Operand a, int64_t b)
{
    bool shifts = op >= KIR_SHL && op <= KIR_SAR;
    return x86_lanewise(selector, op, type, a,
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
    if (type.lanes * 8 > (selector->avx512 ? 64 : 32)) {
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
    Operand quotient = x86_lanewise(selector, KIR_DIV, real, terms[0], terms[1]);
    if (op == KIR_DIV)
        return x86_convert(selector, KIR_I32, real, quotient);
    quotient = round_to_whole(selector, KIR_TRUNC, real, quotient);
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
        cross = x86_lanewise(selector, KIR_ADD, type, cross,
                             emit(selector, X86(VPMULUDQ), kind, a, high_b));
    }
    cross = with_constant(selector, KIR_SHL, type, cross, 32);
    return x86_lanewise(selector, KIR_ADD, type, cross, emit(selector, X86(VPMULUDQ), kind, a, b));
}

/* Shifting a negative number is shifting its complement. */
static Operand shift_signed_wide(Selector *selector, KirType type, Operand a, Operand count)
{
    Operand sign = x86_compare_lanes(selector, KIR_LT, type, a, x86_uniform(selector, type, 0));
    a = x86_lanewise(selector, KIR_XOR, type, a, sign);
    a = x86_lanewise(selector, KIR_SHR, type, a, count);
    return x86_lanewise(selector, KIR_XOR, type, a, sign);
}

static Operand rotate(Selector *selector, KirType type, Operand a, int count)
{
    int size = kir_scalar_size(type.scalar);
    if (count % 8) {
        Operand left = with_constant(selector, KIR_SHL, type, a, count);
        Operand right = with_constant(selector, KIR_SHR, type, a, 8 * size - count);
        return x86_lanewise(selector, KIR_OR, type, left, right);
    }
    int64_t lanes[KIR_MAX_LANES] = {0};
    for (int lane = 0; lane < type.lanes; lane++)
        for (int byte = 0; byte < size; byte++)
            lanes[lane] |= (int64_t)((lane * size + (byte + size - count / 8) % size) % 16)
                           << 8 * byte;
    return emit(selector, X86(VPSHUFB), kind_of(a), a, x86_lane_constant(selector, type, lanes));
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
        return selector->avx512 ? 0 : expand_for_avx2(selector, op, type, a, b);
    if (is_wide(type))
        return lane_by_lane(selector, op, type, a, b);
    return divides ? divide_as_floats(selector, op, type, a, b)
                   : multiply_high(selector, type, a, b);
}

/* What one instruction does */

Operand x86_lanewise(Selector *selector, KirOp op, KirType type, Operand a, Operand b)
{
    int opcode = pick(&opcodes[op], type);
    if (!kir_scalar_is_float(type.scalar)) {
        Operand expanded = expand_integers(selector, op, type, a, b);
        if (expanded)
            return expanded;
        if (op >= KIR_SHL && op <= KIR_SAR && !is_register(b))
            opcode = pick(&shifts_by_immediate[op - KIR_SHL], type);
        if (op >= KIR_AND && op <= KIR_AND_NOT && !selector->avx512)
            opcode = avx2_logic[op - KIR_AND];
    }
    Operand result = op == KIR_AND_NOT ? emit(selector, opcode, kind_of(a), b, a)
                                       : emit(selector, opcode, kind_of(a), a, b);
    x86_set_flags(selector->program, opcodes[op].flags);
    return result;
}

Operand x86_select_vector(Selector *selector, const KirValue *value)
{
    KirOp op = value->op;
    KirType type = value->type;
    const KirValue *right = value->operands[1];
    Operand a = operand_of(selector, value->operands[0]);
    if (!right)
        return op == KIR_SQRT ? unary(selector, pick(&opcodes[op], type), type, a, 0)
                              : round_to_whole(selector, op, type, a);
    if (((op >= KIR_SHL && op <= KIR_SAR) || op == KIR_ROTATE) && right->op == KIR_CONSTANT)
        return x86_lanewise(selector, op, type, a, immediate(right->bits & 63));

    Operand b = operand_of(selector, right);
    if (!value->operands[2])
        return x86_lanewise(selector, op, type, a, b);
    Operand result = x86_update(selector->program, pick(&opcodes[op], type),
                                operand_of(selector, value->operands[2]), a, b);
    x86_set_flags(selector->program, FUSED);
    return result;
}
