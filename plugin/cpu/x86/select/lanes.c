/* Between scalars and vectors. A scalar is wherever a one-lane value of its type would be. */
#include "cpu/x86/select/select.h"

enum { BLOCK_BYTES = 16 };

static Operand into_vector_register(Selector *selector, Operand scalar)
{
    if (!is_general(scalar))
        return scalar;
    return emit(selector, kind_of(scalar) == QWORD ? X86(VMOVQ) : X86(VMOVD), XMM, scalar, 0);
}

Operand x86_splat(Selector *selector, KirType type, Operand scalar)
{
    Program *program = selector->program;
    OperandKind kind = kind_for(type);
    int size = kir_scalar_size(type.scalar);
    int opcode = size == 4 ? X86(VBROADCASTSS) : kind == XMM ? X86(VMOVDDUP) : X86(VBROADCASTSD);

    /* Broadcasting from memory costs no more than the load did. */
    const Virtual *value = virtual_of(program, scalar);
    const Instruction *load = definition_of(selector, scalar);
    if (value->origin == LOADED && value->defined_at >= program->barrier &&
        load->memory_size >= size) {
        Operand result = machine_load(program, opcode, kind, address_in(load), size);
        virtual_of(program, result)->origin = has_avx512(selector) ? BROADCAST : COMPUTED;
        return result;
    }
    if (is_general(scalar) && has_avx512(selector))
        return emit(selector, size == 4 ? X86(VPBROADCASTD) : X86(VPBROADCASTQ), kind, scalar, 0);
    return emit(selector, opcode, kind, into_vector_register(selector, scalar), 0);
}

static Operand extract_block(Selector *selector, Operand vector, int block)
{
    if (block == 0)
        return view_as(vector, XMM);
    return emit(selector, has_avx512(selector) ? X86(VEXTRACTF32X4) : X86(VEXTRACTF128), XMM,
                vector, control_byte(block));
}

Operand x86_upper_half(Selector *selector, Operand vector)
{
    if (kind_of(vector) == YMM)
        return extract_block(selector, vector, 1);
    return emit(selector, X86(VEXTRACTF64X4), YMM, vector, control_byte(1));
}

Operand x86_join_halves(Selector *selector, Operand lower, Operand upper)
{
    OperandKind kind = kind_of(upper) + 1;
    int opcode = kind == ZMM            ? X86(VINSERTF64X4)
                 : has_avx512(selector) ? X86(VINSERTF32X4)
                                        : X86(VINSERTF128);
    return emit_with_control(selector, opcode, kind, view_as(lower, kind), upper, 1);
}

Operand x86_extract(Selector *selector, KirType type, Operand vector, int lane)
{
    int per_block = BLOCK_BYTES / kir_scalar_size(type.scalar), within = lane % per_block;
    Operand block = extract_block(selector, vector, lane / per_block);
    if (kir_scalar_is_float(type.scalar))
        return !within ? block
                       : emit(selector, is_wide(type) ? X86(VPERMILPD) : X86(VPERMILPS), XMM, block,
                              control_byte(within));
    OperandKind kind = is_wide(type) ? QWORD : DWORD;
    if (!within)
        return emit(selector, is_wide(type) ? X86(VMOVQ) : X86(VMOVD), kind, block, 0);
    return emit(selector, is_wide(type) ? X86(VPEXTRQ) : X86(VPEXTRD), kind, block,
                control_byte(within));
}

/* Into one block, at any lane but the first. */
static Operand insert(Selector *selector, KirType type, Operand vector, Operand scalar, int lane)
{
    switch (type.scalar) {
    case KIR_I32: return emit_with_control(selector, X86(VPINSRD), XMM, vector, scalar, lane);
    case KIR_I64: return emit_with_control(selector, X86(VPINSRQ), XMM, vector, scalar, lane);
    case KIR_F32:
        return emit_with_control(selector, X86(VINSERTPS), XMM, vector, scalar, lane << 4);
    default: return emit(selector, X86(VUNPCKLPD), XMM, vector, scalar);
    }
}

Operand x86_build(Selector *selector, KirType type, const Operand *scalars, int count)
{
    if (bytes_in(type) > BLOCK_BYTES) {
        KirType half = {type.scalar, type.lanes / 2};
        if (count <= half.lanes)
            return view_as(x86_build(selector, half, scalars, count), kind_for(type));
        Operand lower = x86_build(selector, half, scalars, half.lanes);
        Operand upper = x86_build(selector, half, scalars + half.lanes, count - half.lanes);
        return x86_join_halves(selector, lower, upper);
    }
    Operand vector = into_vector_register(selector, scalars[0]);
    for (int lane = 1; lane < count; lane++)
        vector = insert(selector, type, vector, scalars[lane], lane);
    return vector;
}
