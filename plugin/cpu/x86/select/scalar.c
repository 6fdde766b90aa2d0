/* Integers in general registers, and the addresses made of them. */
#include "cpu/x86/select/select.h"

/* Flags */

Operand x86_move_if(Selector *selector, Condition condition, Operand on_true, Operand on_false)
{
    static const uint16_t moves[] = {
        [IF_BELOW] = X86(CMOVB),
        [IF_ABOVE_OR_EQUAL] = X86(CMOVNB),
        [IF_EQUAL] = X86(CMOVZ),
        [IF_NOT_EQUAL] = X86(CMOVNZ),
        [IF_BELOW_OR_EQUAL] = X86(CMOVBE),
        [IF_ABOVE] = X86(CMOVNBE),
        [IF_UNORDERED] = X86(CMOVP),
        [IF_ORDERED] = X86(CMOVNP),
        [IF_LESS] = X86(CMOVL),
        [IF_GREATER_OR_EQUAL] = X86(CMOVNL),
        [IF_LESS_OR_EQUAL] = X86(CMOVLE),
        [IF_GREATER] = X86(CMOVNLE),
    };
    if (condition >= ALWAYS)
        return condition == ALWAYS ? on_true : on_false;
    /* A constant is best as the one that is overwritten, since it must be fetched anyway. */
    Program *program = selector->program;
    Operand result = virtual_of(program, on_true)->home == HOME_PATTERN
                         ? machine_update(program, moves[opposite(condition)], on_true, on_false, 0)
                         : machine_update(program, moves[condition], on_false, on_true, 0);
    machine_set_flags(program, READS_FLAGS);
    return result;
}

Operand x86_boolean_from_flags(Selector *selector, Condition condition)
{
    static const uint16_t sets[] = {
        [IF_BELOW] = X86(SETB),
        [IF_ABOVE_OR_EQUAL] = X86(SETNB),
        [IF_EQUAL] = X86(SETZ),
        [IF_NOT_EQUAL] = X86(SETNZ),
        [IF_BELOW_OR_EQUAL] = X86(SETBE),
        [IF_ABOVE] = X86(SETNBE),
        [IF_UNORDERED] = X86(SETP),
        [IF_ORDERED] = X86(SETNP),
        [IF_LESS] = X86(SETL),
        [IF_GREATER_OR_EQUAL] = X86(SETNL),
        [IF_LESS_OR_EQUAL] = X86(SETLE),
        [IF_GREATER] = X86(SETNLE),
    };
    Operand zero = x86_uniform(selector, integer_type(4, 1), 0);
    Operand result = machine_update(selector->program, sets[condition], view_as(zero, BYTE), 0, 0);
    machine_set_flags(selector->program, READS_FLAGS);
    return view_as(result, DWORD);
}

/* Addresses */

static bool is_scaled_index(const KirValue *value)
{
    return value->op == KIR_SHL && value->operands[1]->op == KIR_CONSTANT &&
           (uint64_t)value->operands[1]->bits <= 3;
}

static Address sum_as_address(Selector *selector, const KirValue *base, const KirValue *index)
{
    if (is_scaled_index(base) && !is_scaled_index(index)) {
        const KirValue *first = base;
        base = index;
        index = first;
    }
    Address address = {view_as(operand_of(selector, base), QWORD)};
    if (is_scaled_index(index)) {
        address.shift = (int)index->operands[1]->bits;
        index = index->operands[0];
    }
    address.index = view_as(operand_of(selector, index), QWORD);
    return address;
}

Operand x86_pointer_to(Selector *selector, Address address)
{
    if (is_register(address.base) && !address.index && !address.displacement)
        return address.base;
    return machine_load(selector->program, X86(LEA), QWORD, address, 8);
}

Address x86_displace(Selector *selector, Address address, int64_t bytes)
{
    if (bytes == (int32_t)bytes &&
        bytes + address.displacement == (int32_t)(bytes + address.displacement)) {
        address.displacement += (int32_t)bytes;
        return address;
    }
    return (Address){x86_pointer_to(selector, address),
                     x86_uniform(selector, integer_type(8, 1), bytes)};
}

Address x86_address_of(Selector *selector, const KirValue *pointer)
{
    int64_t offset = 0;
    if (pointer->op == KIR_ADD && pointer->operands[1]->op == KIR_CONSTANT) {
        offset = pointer->operands[1]->bits;
        pointer = pointer->operands[0];
    }
    /* A sum from outside the loop is paid for, and takes one register where its terms take two. */
    KirValue *const *terms = pointer->operands;
    bool splits = pointer->op == KIR_ADD && is_fresh(selector, pointer);
    Address address = splits ? sum_as_address(selector, terms[0], terms[1])
                             : (Address){view_as(operand_of(selector, pointer), QWORD)};
    return x86_displace(selector, address, offset);
}

/* Arithmetic */

static Operand two_address(Selector *selector, int opcode, Operand a, Operand b, int flags)
{
    Operand result = machine_update(selector->program, opcode, a, b, 0);
    machine_set_flags(selector->program, flags);
    return result;
}

Operand x86_add_constant(Selector *selector, Operand a, int64_t b)
{
    Address sum = x86_displace(selector, (Address){view_as(a, QWORD)}, b);
    return machine_load(selector->program, X86(LEA), kind_of(a), sum, 8);
}

static Operand long_arithmetic(Selector *selector, int opcode, Operand a, Operand b)
{
    Operand result = emit(selector, opcode, kind_of(a), a, b);
    machine_set_flags(selector->program, FIXED);
    return result;
}

/* The divisors that can trap are 0 and -1. Both become 1, and the quotient is negated. */
static Operand divide_signed(Selector *selector, KirType type, Operand a, Operand b)
{
    Operand negated = machine_update(selector->program, X86(NEG), a, 0, 0);
    machine_compare(selector->program, X86(CMP), x86_add_constant(selector, b, 1), immediate(1));
    a = x86_move_if(selector, IF_BELOW_OR_EQUAL, negated, a);
    b = x86_move_if(selector, IF_BELOW_OR_EQUAL, x86_uniform(selector, type, 1), b);
    return long_arithmetic(selector, X86(IDIV), a, b);
}

static Operand choose(Selector *selector, Condition condition, Operand a, Operand b)
{
    machine_compare(selector->program, X86(CMP), a, b);
    return x86_move_if(selector, condition, a, b);
}

static Operand shift(Selector *selector, int by_immediate, int by_register, Operand a, Operand b)
{
    return is_register(b) ? emit(selector, by_register, kind_of(a), a, b)
                          : two_address(selector, by_immediate, a, b, 0);
}

static bool takes_immediate(KirOp op)
{
    return op == KIR_SUB || op == KIR_MUL || (op >= KIR_SHL && op <= KIR_XOR) || op == KIR_ROTATE;
}

Operand x86_scalar_arithmetic(Selector *selector, KirOp op, KirType type, Operand a, Operand b)
{
    OperandKind kind = kind_of(a);
    switch (op) {
    case KIR_ADD: return two_address(selector, X86(ADD), a, b, COMMUTES);
    case KIR_SUB: return two_address(selector, X86(SUB), a, b, 0);
    case KIR_MUL:
        return is_register(b) ? two_address(selector, X86(IMUL), a, b, COMMUTES)
                              : emit(selector, X86(IMUL), kind, a, b);
    case KIR_MUL_HIGH: return long_arithmetic(selector, X86(MUL), a, b);
    case KIR_DIV: return divide_signed(selector, type, a, b);
    case KIR_UDIV:
        b = choose(selector, IF_ABOVE, b, x86_uniform(selector, type, 1));
        return long_arithmetic(selector, X86(DIV), a, b);
    case KIR_MIN: return choose(selector, IF_LESS, a, b);
    case KIR_MAX: return choose(selector, IF_GREATER, a, b);
    case KIR_UMIN: return choose(selector, IF_BELOW, a, b);
    case KIR_UMAX: return choose(selector, IF_ABOVE, a, b);
    case KIR_SHL: return shift(selector, X86(SHL), X86(SHLX), a, b);
    case KIR_SHR: return shift(selector, X86(SHR), X86(SHRX), a, b);
    case KIR_SAR: return shift(selector, X86(SAR), X86(SARX), a, b);
    case KIR_ROTATE:
        return emit(selector, X86(RORX), kind, a, immediate(8 * width_of(kind) - number_of(b)));
    case KIR_AND: return two_address(selector, X86(AND), a, b, COMMUTES);
    case KIR_OR: return two_address(selector, X86(OR), a, b, COMMUTES);
    case KIR_XOR: return two_address(selector, X86(XOR), a, b, COMMUTES);
    case KIR_AND_NOT: return emit(selector, X86(ANDN), kind, b, a);
    default: kir_op_missing(op, "the selection of x86 integer code");
    }
}

/* LEA adds and scales without destroying its sources. Returns zero where it cannot help. */
static Operand select_as_address(Selector *selector, const KirValue *value)
{
    const KirValue *a = value->operands[0], *b = value->operands[1];
    int64_t bits = b->op == KIR_CONSTANT ? b->bits : 0;
    Address address;
    if (value->op == KIR_ADD && b->op == KIR_CONSTANT)
        return x86_add_constant(selector, operand_of(selector, a), bits);
    if (value->op == KIR_ADD && a->op != KIR_LOAD && b->op != KIR_LOAD) {
        address = sum_as_address(selector, a, b);
    } else if ((value->op == KIR_MUL && (bits == 3 || bits == 5 || bits == 9)) ||
               (value->op == KIR_SHL && bits == 1)) {
        Operand factor = view_as(operand_of(selector, a), QWORD);
        address = (Address){factor, factor, bits == 1 ? 0 : __builtin_ctzll(bits - 1)};
    } else {
        return 0;
    }
    return machine_load(selector->program, X86(LEA), kind_for(value->type), address, 8);
}

Operand x86_select_scalar(Selector *selector, const KirValue *value)
{
    Operand result = select_as_address(selector, value);
    if (result)
        return result;
    const KirValue *right = value->operands[1];
    Operand a = operand_of(selector, value->operands[0]);
    Operand b = takes_immediate(value->op) ? immediate_or_operand(selector, right)
                                           : operand_of(selector, right);
    if (value->op >= KIR_SHL && value->op <= KIR_SAR && right->op == KIR_CONSTANT)
        b = immediate(right->bits & 63);
    return x86_scalar_arithmetic(selector, value->op, value->type, a, b);
}
