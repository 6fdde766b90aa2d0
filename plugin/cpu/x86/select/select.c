/* Instruction selection: the walk over the kernel, which hands each value to its own file. */
#include "cpu/x86/select/select.h"

#include "base/integer.h"

enum { LARGEST_FRAME = 1 << 30 };

/* Constants */

Operand x86_uniform(Selector *selector, KirType type, int64_t bits)
{
    if (!is_wide(type))
        bits = in_general_register(type) ? (int32_t)bits
                                         : (int64_t)((uint32_t)bits * UINT64_C(0x100000001));
    return x86_constant(selector->program, kind_for(type), HOME_PATTERN, bits);
}

Operand x86_lane_constant(Selector *selector, KirType type, const int64_t *lanes)
{
    uint8_t bytes[64] = {0};
    int size = kir_scalar_size(type.scalar);
    for (int i = 0; i < type.lanes; i++)
        memcpy(bytes + i * size, &lanes[i], size);
    OperandKind kind = vector_kind(bytes_in(type));
    return x86_constant(selector->program, kind, HOME_POOL,
                        x86_pool(selector->program->assembler, bytes, width_of(kind)));
}

/* Values */

static Operand select_local(Selector *selector, const KirValue *local)
{
    Program *program = selector->program;
    int64_t offset = program->frame_size;
    if (local->bits > LARGEST_FRAME - offset)
        selector->unsupported = local;
    else
        program->frame_size += round_up(local->bits, 64);
    return x86_constant(program, QWORD, HOME_LOCAL, offset);
}

static Operand select_number(Selector *selector, const KirValue *value)
{
    KirValue *const *operands = value->operands;
    switch (value->op) {
    case KIR_BUFFER: return x86_constant(selector->program, QWORD, HOME_BUFFER, value->bits);
    case KIR_RANGE_BEGIN: return make_operand(QWORD, RANGE_BEGIN);
    case KIR_RANGE_END: return make_operand(QWORD, RANGE_END);
    case KIR_LOCAL: return select_local(selector, value);
    case KIR_CALL: return x86_select_call(selector, value);
    case KIR_SELECT: return x86_select_choice(selector, value);
    case KIR_CONVERT:
    case KIR_ZERO_EXTEND:
    case KIR_BITCAST:
    case KIR_FROM_HALF:
    case KIR_TO_HALF:
    case KIR_TO_BFLOAT: return x86_select_cast(selector, value);
    case KIR_SPLAT: return x86_splat(selector, value->type, operand_of(selector, operands[0]));
    case KIR_EXTRACT:
        return x86_extract(selector, operands[0]->type, operand_of(selector, operands[0]),
                           (int)value->bits);
    case KIR_INSERT:
        return x86_insert(selector, value->type, operand_of(selector, operands[0]),
                          operand_of(selector, operands[1]), (int)value->bits);
    case KIR_SHUFFLE:
        return x86_shuffle(selector, value->type, operand_of(selector, operands[0]),
                           operand_of(selector, operands[1]), value->lanes);
    case KIR_LOAD:
    case KIR_GATHER: return x86_select_load(selector, value);
    default:
        return in_general_register(value->type) ? x86_select_scalar(selector, value)
                                                : x86_select_vector(selector, value);
    }
}

static void select_value(Selector *selector, const KirValue *value)
{
    Program *program = selector->program;
    KirType type = value->type;
    if (selector->values[value->id].operand)
        return; /* its loop counts it */
    if (type.scalar == KIR_PRED) {
        selector->values[value->id] = x86_select_predicate(selector, value);
        return;
    }
    int start = program->code.count;
    Operand result = select_number(selector, value);
    selector->values[value->id].operand = result;
    if (type.lanes == 1 && kir_scalar_is_float(type.scalar) &&
        virtual_of(program, result)->defined_at >= start)
        virtual_of(program, result)->size = (uint8_t)bytes_in(type);
}

/* The store that follows the one at `index`, if only its address is computed between them. */
static int following_store(const KirBlock *block, int index)
{
    for (int i = index + 1; i < block->values.count && i <= index + 2; i++) {
        const KirValue *value = block->values.at[i];
        if (value->op == KIR_STORE)
            return i;
        if (value->op != KIR_ADD || !in_general_register(value->type))
            break;
    }
    return 0;
}

/* Returns the index of the last value that it has dealt with. */
static int select_stores(Selector *selector, const KirBlock *block, int index)
{
    KirValue *const *values = block->values.at;
    int second = values[index]->access.stride == 2 ? following_store(block, index) : 0;
    if (!second || !x86_select_store_pair(selector, values[index], values[second])) {
        x86_select_store(selector, values[index]);
        return index;
    }
    if (second > index + 1)
        select_value(selector, values[index + 1]);
    return second;
}

void x86_select_block(Selector *selector, const KirBlock *block)
{
    int widest = selector->avx512 ? 64 : 32;
    for (int i = 0; i < block->values.count && !selector->unsupported; i++) {
        const KirValue *value = block->values.at[i];
        if (bytes_in(value->type) > widest || value->type.lanes > widest / 4) {
            selector->unsupported = value;
            return;
        }
        switch (value->op) {
        case KIR_CONSTANT:
        case KIR_LANE_CONSTANT: break;
        case KIR_STORE: i = select_stores(selector, block, i); break;
        case KIR_PREFETCH:
            x86_store(selector->program, X86(PREFETCHT0),
                      x86_address_of(selector, value->operands[0]), 1, NO_OPERAND, NO_OPERAND);
            break;
        case KIR_VARIABLE:
        case KIR_READ:
        case KIR_WRITE:
        case KIR_FOR:
        case KIR_LOOP:
        case KIR_BREAK_IF:
        case KIR_IF: x86_select_control(selector, value); break;
        default: select_value(selector, value); break;
        }
    }
}

Status x86_select(Program *program, const KirFunction *function)
{
    Selector selector = {program, program->avx512};
    selector.values = ARENA_ARRAY(program->arena, Selected, function->value_count);
    x86_survey(&selector, function);
    x86_select_block(&selector, function->body);

    const KirValue *value = selector.unsupported;
    if (!value)
        return STATUS_OK;
    if (value->op == KIR_LOCAL)
        return status_error(CODE_RESOURCE_EXHAUSTED, "needs more than %d bytes of stack",
                            LARGEST_FRAME);
    return status_error(CODE_INTERNAL, "this processor has no code for a %s of %d lanes",
                        kir_op_name(value->op), value->type.lanes);
}
