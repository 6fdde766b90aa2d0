/* Conversions between types, and between lanes of i32 and narrow elements. */
#include "cpu/arm64/select/select.h"

static Operand apply(Selector *selector, int opcode, Operand a)
{
    return emit_vector(selector, opcode, a, 0, 0);
}

/* In these tables rows are the source, and columns the result, from KIR_I32 on. */

static Operand convert_single(Selector *selector, KirScalar to, KirScalar from, Operand a)
{
    static const uint16_t opcodes[4][4] = {
        {0, A64(SXTW), A64(SCVTF_W), A64_WIDE(SCVTF_W)},
        {0, 0, A64(SCVTF_X), A64_WIDE(SCVTF_X)},
        {A64(FCVTZS_W), A64(FCVTZS_X), 0, A64(FCVT_UP)},
        {A64_WIDE(FCVTZS_W), A64_WIDE(FCVTZS_X), A64(FCVT_DOWN), 0},
    };
    int opcode = opcodes[from - KIR_I32][to - KIR_I32];
    return opcode ? machine_compute(selector->program, opcode, kind_for((KirType){to, 1}), a, 0, 0)
                  : a;
}

static Operand convert(Selector *selector, KirScalar to, KirType from, Operand a)
{
    static const uint16_t steps[4][4][2] = {
        {{0}, {A64(V_SXTL_S)}, {A64(V_SCVTF)}, {A64(V_SXTL_S), A64_WIDE(V_SCVTF)}},
        {{A64(V_XTN_S)}, {0}, {0}, {A64_WIDE(V_SCVTF)}},
        {{A64(V_FCVTZS)}, {A64(V_FCVTL_S), A64_WIDE(V_FCVTZS)}, {0}, {A64(V_FCVTL_S)}},
        {{A64_WIDE(V_FCVTZS), A64(V_XTN_S)}, {A64_WIDE(V_FCVTZS)}, {A64(V_FCVTN_S)}, {0}},
    };
    if (from.lanes == 1)
        return convert_single(selector, to, from.scalar, a);
    if (from.scalar == KIR_I64 && to == KIR_F32) { /* by way of f64 it would round twice */
        Operand result = 0;
        for (int lane = 0; lane < from.lanes; lane++) {
            Operand x = arm64_extract(selector, from, a, lane);
            x = convert_single(selector, to, from.scalar, x);
            result = arm64_insert(selector, (KirType){to, from.lanes}, result, lane, x);
        }
        return result;
    }
    const uint16_t *opcodes = steps[from.scalar - KIR_I32][to - KIR_I32];
    for (int i = 0; i < 2 && opcodes[i]; i++)
        a = apply(selector, opcodes[i], a);
    return a;
}

/* Narrow elements */

Operand arm64_widen(Selector *selector, int size, bool is_signed, Operand packed)
{
    if (size == 1)
        packed = apply(selector, is_signed ? A64(V_SXTL_B) : A64(V_UXTL_B), packed);
    return apply(selector, is_signed ? A64(V_SXTL_H) : A64(V_UXTL_H), packed);
}

Operand arm64_narrow(Selector *selector, int size, Operand a)
{
    Instruction source = fresh_definition(selector, a);
    bool was_widened = source.opcode == A64(V_SXTL_H) || source.opcode == A64(V_UXTL_H);
    a = was_widened ? source.at[1] : apply(selector, A64(V_XTN_H), a);
    if (size == 2)
        return a;
    source = fresh_definition(selector, a);
    was_widened = source.opcode == A64(V_SXTL_B) || source.opcode == A64(V_UXTL_B);
    return was_widened ? source.at[1] : apply(selector, A64(V_XTN_B), a);
}

/* Values */

static Operand bitcast(Selector *selector, KirType type, Operand a)
{
    if (type.lanes > 1)
        return a;
    int opcode = for_type(is_general(a) ? A64(FMOV_IN) : A64(FMOV_OUT), type);
    return machine_compute(selector->program, opcode, kind_for(type), a, 0, 0);
}

static Operand to_halves(Selector *selector, int opcode, int lanes, Operand a)
{
    Operand halves = apply(selector, opcode, a);
    return lanes == 1 ? emit_general(selector, A64(V_UMOV_H), halves, 0, 0)
                      : arm64_widen(selector, 2, false, halves);
}

Operand arm64_select_cast(Selector *selector, const KirValue *value)
{
    KirType type = value->type;
    Operand a = operand_of(selector, value->operands[0]);
    switch (value->op) {
    case KIR_CONVERT: return convert(selector, type.scalar, value->operands[0]->type, a);
    case KIR_BITCAST: return bitcast(selector, type, a);
    case KIR_FROM_HALF:
        a = type.lanes == 1 ? bitcast(selector, type, a) : arm64_narrow(selector, 2, a);
        return apply(selector, A64(V_FCVTL_H), a);
    case KIR_TO_HALF: return to_halves(selector, A64(V_FCVTN_H), type.lanes, a);
    case KIR_TO_BFLOAT: return to_halves(selector, A64(V_BFCVTN), type.lanes, a);
    case KIR_ZERO_EXTEND:
        return type.lanes == 1 ? emit_general(selector, A64(MOV), a, 0, 0)
                               : apply(selector, A64(V_UXTL_S), a);
    default: kir_op_missing(value->op, "the selection of Arm casts");
    }
}
