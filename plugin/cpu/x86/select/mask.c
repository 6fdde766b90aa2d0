/* Masks, which are mask registers with AVX-512 and vectors with AVX2. */
#include "cpu/x86/select/select.h"
#include "kir/rewrite.h"

Operand x86_constant_mask(Selector *selector, KirType type, unsigned bits)
{
    if (has_avx512(selector))
        return machine_constant(selector->program, OPMASK, HOME_PATTERN, bits);
    int64_t lanes[KIR_MAX_LANES];
    for (int i = 0; i < KIR_MAX_LANES; i++)
        lanes[i] = -(int64_t)(bits >> i & 1);
    return machine_lane_constant(selector, mask_type(type), lanes);
}

Operand x86_mask_logic(Selector *selector, KirOp op, KirType type, Operand a, Operand b)
{
    static const uint16_t opcodes[] = {X86(KANDW), X86(KORW), X86(KXORW)};
    if (!has_avx512(selector))
        return x86_lanewise(selector, op, mask_type(type), a, b);
    return op == KIR_AND_NOT ? emit(selector, X86(KANDNW), OPMASK, b, a)
                             : emit(selector, opcodes[op - KIR_AND], OPMASK, a, b);
}

Operand x86_mask_bits(Selector *selector, KirType type, Operand mask)
{
    int opcode = has_avx512(selector) ? X86(KMOVW)
                 : is_wide(type)      ? X86(VMOVMSKPD)
                                      : X86(VMOVMSKPS);
    return emit(selector, opcode, DWORD, mask, 0);
}

Condition x86_test_mask(Selector *selector, KirType type, Operand mask)
{
    bool is_whole = has_avx512(selector) ? type.lanes >= 8 : bytes_in(type) >= 16;
    Operand lanes = is_whole ? mask : x86_constant_mask(selector, type, (1U << type.lanes) - 1);
    int opcode = !has_avx512(selector) ? X86(VTESTPS) : type.lanes > 8 ? X86(KTESTW) : X86(KTESTB);
    machine_compare(selector->program, opcode, mask, lanes);
    return IF_NOT_EQUAL;
}

Operand x86_blend(Selector *selector, KirType type, Operand mask, Operand on_true, Operand on_false)
{
    static const uint16_t blends[] = {[KIR_I32] = X86(VPBLENDMD),
                                      [KIR_I64] = X86(VPBLENDMQ),
                                      [KIR_F32] = X86(VBLENDMPS),
                                      [KIR_F64] = X86(VBLENDMPD)};
    Program *program = selector->program;
    OperandKind kind = kind_of(on_true);
    const Virtual *taken = virtual_of(program, on_true), *other = virtual_of(program, on_false);
    bool otherwise_zero = other->home == HOME_PATTERN && other->bits == 0;
    if (has_avx512(selector)) {
        Operand result =
            emit(selector, blends[type.scalar], kind, otherwise_zero ? on_true : on_false, on_true);
        machine_set_mask(program, mask);
        machine_set_flags(program, otherwise_zero ? ZEROES : 0);
        return result;
    }
    if (otherwise_zero)
        return x86_lanewise(selector, KIR_AND, type, on_true, mask);
    if (taken->home == HOME_PATTERN && taken->bits == 0)
        return x86_lanewise(selector, KIR_AND_NOT, type, on_false, mask);
    return machine_compute(program, is_wide(type) ? X86(VBLENDVPD) : X86(VBLENDVPS), kind, on_false,
                           on_true, mask);
}

/* Comparisons */

static Operand compare_with_avx2(Selector *selector, KirCondition condition, KirType type,
                                 Operand a, Operand b)
{
    int equal = is_wide(type) ? X86(VPCMPEQQ) : X86(VPCMPEQD);
    int greater = is_wide(type) ? X86(VPCMPGTQ) : X86(VPCMPGTD);
    OperandKind kind = kind_of(a);
    if (condition == KIR_UNSIGNED_LE && !is_wide(type))
        return emit(selector, equal, kind, x86_lanewise(selector, KIR_UMIN, type, a, b), a);
    if (condition == KIR_UNSIGNED_LT || condition == KIR_UNSIGNED_LE) {
        Operand sign = x86_uniform(selector, type, kir_sign_bit(type.scalar));
        a = x86_lanewise(selector, KIR_XOR, type, a, sign);
        b = x86_lanewise(selector, KIR_XOR, type, b, sign);
    }
    if (condition == KIR_LT || condition == KIR_UNSIGNED_LT)
        return emit(selector, greater, kind, b, a);
    Operand mask = emit(selector, condition <= KIR_NE ? equal : greater, kind, a, b);
    if (condition == KIR_EQ)
        return mask;
    return x86_lanewise(selector, KIR_XOR, type, mask, x86_uniform(selector, type, -1));
}

Operand x86_compare_lanes(Selector *selector, KirCondition condition, KirType type, Operand a,
                          Operand b)
{
    /* The control byte for floats and for integers, as written and with the operands exchanged. */
    static const uint8_t controls[][2][2] = {
        [KIR_EQ] = {{0, 0}, {0, 0}},        [KIR_NE] = {{4, 4}, {4, 4}},
        [KIR_LT] = {{1, 14}, {1, 6}},       [KIR_LE] = {{2, 13}, {2, 5}},
        [KIR_UNSIGNED_LT] = {{0}, {1, 6}},  [KIR_UNSIGNED_LE] = {{0}, {2, 5}},
        [KIR_UNORDERED] = {{3, 3}, {3, 3}},
    };
    static const uint16_t floats[2][2] = {{X86(VCMPPS), X86(VCMPPD)}, {X86(VCMPSS), X86(VCMPSD)}};
    static const uint16_t integers[2][2] = {{X86(VPCMPD), X86(VPCMPQ)},
                                            {X86(VPCMPUD), X86(VPCMPUQ)}};
    bool is_integer = !kir_scalar_is_float(type.scalar);
    if (is_integer && !has_avx512(selector))
        return compare_with_avx2(selector, condition, type, a, b);
    int opcode = is_integer ? integers[condition >= KIR_UNSIGNED_LT][is_wide(type)]
                            : floats[type.lanes == 1][is_wide(type)];
    /* Only the second operand can be in memory, as a constant may well be. */
    bool exchanged = virtual_of(selector->program, a)->home != HOME_SLOT;
    return emit_with_control(selector, opcode, has_avx512(selector) ? OPMASK : kind_of(a),
                             exchanged ? b : a, exchanged ? a : b,
                             controls[condition][is_integer][exchanged]);
}
