#include "passes/simplify/cse.h"

/* Reading a model's weights would cost more than all the rest of a compile. */
enum { LARGEST_CONSTANT_COMPARED = 64 << 10 };

static bool is_large_constant(const HloInstruction *instruction)
{
    return instruction->op == HLO_CONSTANT &&
           shape_byte_size(instruction->shape) > LARGEST_CONSTANT_COMPARED;
}

static uint64_t value_hash(const HloInstruction *instruction)
{
    if (is_large_constant(instruction))
        return (uintptr_t)instruction->attributes.literal.data;
    uint64_t hash = hlo_operation_hash(instruction);
    HloInstruction *const *operands = instruction->operands;
    if (hlo_op_is(instruction->op, COMMUTATIVE))
        return hash + hash_combine(1, operands[0]->id) + hash_combine(1, operands[1]->id);
    for (int i = 0; i < instruction->operand_count; i++)
        hash = hash_combine(hash, operands[i]->id);
    return hash;
}

static bool same_operands(const HloInstruction *a, const HloInstruction *b)
{
    if (hlo_op_is(a->op, COMMUTATIVE) && a->operands[0] == b->operands[1] &&
        a->operands[1] == b->operands[0])
        return true;
    for (int i = 0; i < a->operand_count; i++)
        if (a->operands[i] != b->operands[i])
            return false;
    return true;
}

static bool same_value(const void *item, const void *key)
{
    const HloInstruction *a = item, *b = key;
    if (a->op != b->op || a->operand_count != b->operand_count)
        return false;
    if (is_large_constant(a))
        return a->attributes.literal.data == b->attributes.literal.data &&
               shape_equal(a->shape, b->shape);
    return same_operands(a, b) && hlo_same_operation(a, b);
}

HloInstruction *cse_find_or_add(Arena *scratch, Table *seen, HloInstruction *instruction)
{
    if (instruction->op == HLO_OPT_BARRIER || hlo_has_effect(instruction))
        return NULL;
    uint64_t hash = value_hash(instruction);
    HloInstruction *equal = table_find(seen, hash, same_value, instruction);
    if (!equal)
        table_insert(scratch, seen, hash, instruction);
    return equal;
}
