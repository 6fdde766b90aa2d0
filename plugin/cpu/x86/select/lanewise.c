/* The arithmetic in vector registers that is one instruction. */
#include "cpu/x86/select/select.h"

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
    [KIR_DOT_BFLOATS] = {{[KIR_F32] = X86(VDPBF16PS)}},
    [KIR_DOT_BYTES] = {{[KIR_I32] = X86(VPDPBUSD)}},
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
    return type.lanes == 1 ? machine_compute(selector->program, opcode, XMM, a, a, control)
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
    return unary(selector, pick(&roundings[has_avx512(selector)], type), type, a,
                 control_byte(mode | QUIETLY));
}

Operand x86_lanewise_unary(Selector *selector, KirOp op, KirType type, Operand a)
{
    return op == KIR_SQRT ? unary(selector, pick(&opcodes[op], type), type, a, 0)
                          : round_to_whole(selector, op, type, a);
}

Operand x86_lanewise(Selector *selector, KirOp op, KirType type, Operand a, Operand b)
{
    int opcode = pick(&opcodes[op], type);
    if (!kir_scalar_is_float(type.scalar)) {
        if (op >= KIR_SHL && op <= KIR_SAR && !is_register(b))
            opcode = pick(&shifts_by_immediate[op - KIR_SHL], type);
        if (op >= KIR_AND && op <= KIR_AND_NOT && !has_avx512(selector))
            opcode = avx2_logic[op - KIR_AND];
    }
    Operand result = op == KIR_AND_NOT ? emit(selector, opcode, kind_of(a), b, a)
                                       : emit(selector, opcode, kind_of(a), a, b);
    machine_set_flags(selector->program, opcodes[op].flags);
    return result;
}

Operand x86_lanewise_fused(Selector *selector, KirOp op, KirType type, Operand a, Operand b,
                           Operand addend)
{
    Operand result = machine_update(selector->program, pick(&opcodes[op], type), addend, a, b);
    machine_set_flags(selector->program, opcodes[op].flags);
    return result;
}
