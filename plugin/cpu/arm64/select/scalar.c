/* Integers in general registers, and the flags. */
#include "cpu/arm64/select/select.h"

enum { TERM_BITS = 12, TERM_LIMIT = 1 << TERM_BITS };

/* Flags */

void arm64_compare(Selector *selector, KirType type, Operand a, Operand b)
{
    int64_t bits;
    if (kir_scalar_is_float(type.scalar))
        machine_compare(selector->program, for_type(A64(FCMP), type), a, b);
    else if (is_pattern(selector, b, &bits) && bits >= 0 && bits < TERM_LIMIT)
        machine_compare(selector->program, for_type(A64(CMP_NUMBER), type), a, number(bits));
    else
        machine_compare(selector->program, for_type(A64(CMP), type), a, b);
}

Operand arm64_choose(Selector *selector, KirType type, Condition condition, Operand on_true,
                     Operand on_false)
{
    if (condition >= ALWAYS)
        return condition == ALWAYS ? on_true : on_false;
    int opcode = for_type(in_general_register(type) ? A64(CSEL) : A64(FCSEL), type);
    Operand result = machine_compute(selector->program, opcode, kind_for(type), on_true, on_false,
                                     number(arm64_condition(condition)));
    machine_set_flags(selector->program, READS_FLAGS);
    return result;
}

/* Arithmetic */

Operand arm64_add_constant(Selector *selector, KirType type, Operand a, int64_t b)
{
    uint64_t size = b < 0 ? -(uint64_t)b : (uint64_t)b;
    if (size < TERM_LIMIT)
        return emit_general(selector, for_type(b < 0 ? A64(SUB_NUMBER) : A64(ADD_NUMBER), type), a,
                            number((int64_t)size), 0);
    if (size % TERM_LIMIT == 0 && size >> TERM_BITS < TERM_LIMIT)
        return emit_general(selector, for_type(b < 0 ? A64(SUB_PAGES) : A64(ADD_PAGES), type), a,
                            number((int64_t)(size >> TERM_BITS)), 0);
    return emit_general(selector, for_type(A64(ADD), type), a, uniform(selector, type, b), 0);
}

/* A shift by up to four bits costs a sum nothing. */
static Operand add(Selector *selector, KirType type, Operand a, Operand b)
{
    enum { LONGEST_FREE_SHIFT = 4 };
    Operand terms[] = {a, b};
    for (int i = 0; i < 2; i++) {
        Instruction shift = fresh_definition(selector, terms[i]);
        if (shift.opcode == for_type(A64(LSL_NUMBER), type) &&
            number_of(shift.at[2]) <= LONGEST_FREE_SHIFT)
            return emit_general(selector, for_type(A64(ADD_SHIFTED), type), terms[!i], shift.at[1],
                                shift.at[2]);
    }
    return emit_general(selector, for_type(A64(ADD), type), a, b, 0);
}

/* Returns zero if the constant needs a register. */
static Operand with_constant(Selector *selector, KirOp op, KirType type, Operand a, int64_t b)
{
    static const uint16_t shifts[] = {A64(LSL_NUMBER), A64(LSR_NUMBER), A64(ASR_NUMBER)};
    int last_bit = is_wide(type) ? 63 : 31;
    switch (op) {
    case KIR_ADD: return arm64_add_constant(selector, type, a, b);
    case KIR_SHL:
    case KIR_SHR:
    case KIR_SAR:
        return emit_general(selector, for_type(shifts[op - KIR_SHL], type), a, number(b & last_bit),
                            0);
    case KIR_ROTATE:
        return emit_general(selector, for_type(A64(EXTR), type), a, a, number(-b & last_bit));
    case KIR_AND:
        if (b <= 0 || (uint64_t)b & ((uint64_t)b + 1))
            return 0;
        return emit_general(selector, for_type(A64(LOW_BITS), type), a,
                            number(__builtin_popcountll((uint64_t)b)), 0);
    default: return 0;
    }
}

Operand arm64_scalar(Selector *selector, KirOp op, KirType type, Operand a, Operand b)
{
    static const uint16_t opcodes[KIR_OP_COUNT] = {
        [KIR_SUB] = A64(SUB),   [KIR_MUL] = A64(MUL),     [KIR_DIV] = A64(SDIV),
        [KIR_UDIV] = A64(UDIV), [KIR_SHL] = A64(LSL),     [KIR_SHR] = A64(LSR),
        [KIR_SAR] = A64(ASR),   [KIR_AND] = A64(AND),     [KIR_OR] = A64(ORR),
        [KIR_XOR] = A64(EOR),   [KIR_AND_NOT] = A64(BIC),
    };
    int64_t bits;
    Operand result =
        is_pattern(selector, b, &bits) ? with_constant(selector, op, type, a, bits) : 0;
    if (result)
        return result;
    if (opcodes[op])
        return emit_general(selector, for_type(opcodes[op], type), a, b, 0);

    Condition keeps_first;
    switch (op) {
    case KIR_ADD: return add(selector, type, a, b);
    case KIR_MUL_HIGH:
        if (is_wide(type))
            return emit_general(selector, A64(UMULH), a, b, 0);
        result = emit_general(selector, A64(UMULL), a, b, 0);
        return emit_general(selector, A64_WIDE(LSR_NUMBER), result, number(32), 0);
    case KIR_MIN: keeps_first = IF_LESS; break;
    case KIR_MAX: keeps_first = IF_GREATER; break;
    case KIR_UMIN: keeps_first = IF_BELOW; break;
    case KIR_UMAX: keeps_first = IF_ABOVE; break;
    default: return 0;
    }
    arm64_compare(selector, type, a, b);
    return arm64_choose(selector, type, keeps_first, a, b);
}
