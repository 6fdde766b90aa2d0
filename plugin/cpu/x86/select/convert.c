/* Conversions between types, and between lanes of i32 and narrow elements. */
#include "cpu/x86/select/select.h"

/* Rows are the source, and columns the result, from KIR_I32 on. */
static const uint16_t packed_conversions[4][4] = {
    {0, X86(VPMOVSXDQ), X86(VCVTDQ2PS), X86(VCVTDQ2PD)},
    {X86(VPMOVQD), 0, X86(VCVTQQ2PS), X86(VCVTQQ2PD)},
    {X86(VCVTTPS2DQ), X86(VCVTTPS2QQ), 0, X86(VCVTPS2PD)},
    {X86(VCVTTPD2DQ), X86(VCVTTPD2QQ), X86(VCVTPD2PS), 0},
};
static const uint16_t single_conversions[4][4] = {
    {0, X86(MOVSXD), X86(VCVTSI2SS), X86(VCVTSI2SD)},
    {0, 0, X86(VCVTSI2SS), X86(VCVTSI2SD)},
    {X86(VCVTTSS2SI), X86(VCVTTSS2SI), 0, X86(VCVTSS2SD)},
    {X86(VCVTTSD2SI), X86(VCVTTSD2SI), X86(VCVTSD2SS), 0},
};

static Operand convert_single(Selector *selector, KirScalar to, KirScalar from, Operand a)
{
    int opcode = single_conversions[from - KIR_I32][to - KIR_I32];
    if (!opcode)
        return view_as(a, DWORD);
    if (!kir_scalar_is_float(to))
        return emit(selector, opcode, kind_for((KirType){to, 1}), a, 0);
    /* The other lanes come from a register that is surely ready: the operand, or a zero. */
    Operand ready = is_general(a) ? x86_uniform(selector, (KirType){to, 1}, 0) : a;
    return emit(selector, opcode, XMM, ready, a);
}

static Operand convert_wide_with_avx2(Selector *selector, KirScalar to, KirType from, Operand a)
{
    KirType type = {to, from.lanes};
    if (to == KIR_I32) {
        static const int64_t low_halves[] = {0, 2, 4, 6, -1, -1, -1, -1}, two[] = {0, 2, -1, -1};
        return view_as(x86_shuffle(selector, integer_type(4, 2 * from.lanes), a, a,
                                   from.lanes == 2 ? two : low_halves),
                       XMM);
    }
    Operand lanes[KIR_MAX_LANES];
    for (int i = 0; i < from.lanes; i++)
        lanes[i] = convert_single(selector, to, from.scalar, x86_extract(selector, from, a, i));
    return x86_build(selector, type, lanes, type.lanes);
}

Operand x86_convert(Selector *selector, KirScalar to, KirType from, Operand a)
{
    if (from.lanes == 1)
        return convert_single(selector, to, from.scalar, a);
    if (!has_avx512(selector) &&
        (from.scalar == KIR_I64 || (to == KIR_I64 && from.scalar != KIR_I32)))
        return convert_wide_with_avx2(selector, to, from, a);
    return emit(selector, packed_conversions[from.scalar - KIR_I32][to - KIR_I32],
                kind_for((KirType){to, from.lanes}), a, 0);
}

/* Narrow elements */

static int widening_opcode(int size, bool is_signed)
{
    static const uint16_t opcodes[2][2] = {{X86(VPMOVZXBD), X86(VPMOVSXBD)},
                                           {X86(VPMOVZXWD), X86(VPMOVSXWD)}};
    return opcodes[size == 2][is_signed];
}

Operand x86_widen(Selector *selector, int lanes, int size, bool is_signed, Operand packed)
{
    return emit(selector, widening_opcode(size, is_signed), vector_kind(4 * lanes),
                view_as(packed, vector_kind(size * lanes)), 0);
}

Operand x86_narrow(Selector *selector, int lanes, int size, Operand a)
{
    const Instruction *source = definition_of(selector, a);
    if (source->opcode == widening_opcode(size, false) ||
        source->opcode == widening_opcode(size, true))
        return view_as(source->at[1], vector_kind(size * lanes));
    if (has_avx512(selector))
        return emit(selector, size == 2 ? X86(VPMOVDW) : X86(VPMOVDB), vector_kind(size * lanes), a,
                    0);

    /* Each half of the register packs its own four lanes, and then the halves meet. */
    static const int64_t bytes[] = {0x0c080400, 0, 0, 0, 0x0c080400, 0, 0, 0};
    static const int64_t words[] = {0x05040100, 0x0d0c0908, 0, 0, 0x05040100, 0x0d0c0908, 0, 0};
    static const int64_t meetings[2][8] = {{0, 4, -1, -1, -1, -1, -1, -1},
                                           {0, 1, 4, 5, -1, -1, -1, -1}};
    KirType type = integer_type(4, lanes < 4 ? 4 : lanes);
    a = emit(selector, X86(VPSHUFB), kind_of(a), a,
             machine_lane_constant(selector, type, size == 2 ? words : bytes));
    return lanes <= 4 ? a : view_as(x86_shuffle(selector, type, a, a, meetings[size == 2]), XMM);
}

/* Values */

static Operand bitcast(Selector *selector, KirType type, Operand a)
{
    if (type.lanes > 1)
        return a;
    return emit(selector, is_wide(type) ? X86(VMOVQ) : X86(VMOVD), kind_for(type), a, 0);
}

static Operand from_half(Selector *selector, KirType type, Operand a)
{
    Operand halves = type.lanes == 1 ? emit(selector, X86(VMOVD), XMM, a, 0)
                                     : x86_narrow(selector, type.lanes, 2, a);
    return emit(selector, X86(VCVTPH2PS), kind_for(type), halves, 0);
}

static Operand to_half(Selector *selector, int lanes, Operand a)
{
    enum { TO_NEAREST = 0 };
    Operand halves =
        emit(selector, X86(VCVTPS2PH), vector_kind(2 * lanes), a, control_byte(TO_NEAREST));
    return lanes == 1 ? emit(selector, X86(VPEXTRW), DWORD, halves, control_byte(0))
                      : x86_widen(selector, lanes, 2, false, halves);
}

Operand x86_select_cast(Selector *selector, const KirValue *value)
{
    KirType type = value->type;
    Operand a = operand_of(selector, value->operands[0]);
    switch (value->op) {
    case KIR_CONVERT: return x86_convert(selector, type.scalar, value->operands[0]->type, a);
    case KIR_BITCAST: return bitcast(selector, type, a);
    case KIR_FROM_HALF: return from_half(selector, type, a);
    case KIR_TO_HALF: return to_half(selector, type.lanes, a);
    case KIR_TO_BFLOAT:
        return x86_widen(selector, type.lanes, 2, false,
                         emit(selector, X86(VCVTNEPS2BF16), vector_kind(2 * type.lanes), a, 0));
    case KIR_ZERO_EXTEND:
        return type.lanes == 1 ? view_as(emit(selector, X86(MOV), DWORD, a, 0), QWORD)
                               : emit(selector, X86(VPMOVZXDQ), kind_for(type), a, 0);
    default: kir_op_missing(value->op, "the selection of x86 casts");
    }
}
