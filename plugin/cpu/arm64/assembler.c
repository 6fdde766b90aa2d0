#include "cpu/arm64/assembler.h"

#include <stdlib.h>

enum { WORD_SIZE = 4, PAGE_BITS = 12 };

/* Returns whether the operands fit. */
static bool try_form(Assembler *assembler, int opcode, const int32_t operands[A64_MOST_OPERANDS])
{
    uint32_t word = arm64_form_word(opcode, operands);
    if (!word)
        return false;
    memcpy(assembler_reserve(assembler, WORD_SIZE), &word, WORD_SIZE);
    assembler->size += WORD_SIZE;
    return true;
}

#define TRY_FORM(assembler, opcode, ...) \
    try_form(assembler, opcode, (const int32_t[A64_MOST_OPERANDS]){__VA_ARGS__})

void arm64_assemble(Assembler *assembler, int opcode, const int32_t operands[A64_MOST_OPERANDS])
{
    if (!try_form(assembler, opcode, operands))
        assembler->unencodable = opcode;
}

void arm64_pad(Assembler *assembler, int bytes)
{
    for (; bytes > 0; bytes -= WORD_SIZE)
        ARM64_ASSEMBLE(assembler, A64(NOP), 0);
}

/* One instruction sets sixteen bits and fills the rest with the sign, and others mend the rest. */
void arm64_set_register(Assembler *assembler, int number, int64_t bits)
{
    int fill = bits < 0 ? 0xffff : 0, opcode = fill ? A64(MOVN) : A64(MOVZ);
    bool is_all_fill = bits == 0 || bits == -1;
    for (int shift = 0; shift < 64; shift += 16) {
        int part = (int)(bits >> shift & 0xffff);
        if (part == fill && !(is_all_fill && shift == 0))
            continue;
        ARM64_ASSEMBLE(assembler, opcode, number, opcode == A64(MOVK) ? part : part ^ fill, shift);
        opcode = A64(MOVK);
    }
}

/* Memory */

/* A prefetch has no register, and takes a `number` below zero. */
static bool try_access(Assembler *assembler, int opcode, int number, int base, int index,
                       int32_t offset)
{
    return number < 0 ? TRY_FORM(assembler, opcode, base, index, offset)
                      : TRY_FORM(assembler, opcode, number, base, index, offset);
}

static void access_at(Assembler *assembler, int opcode, int number, int base, int32_t offset)
{
    if (try_access(assembler, opcode, number, base, A64_NO_INDEX, offset))
        return;
    int start = assembler->size, pages = offset >> PAGE_BITS;
    if (TRY_FORM(assembler, pages < 0 ? A64_WIDE(SUB_PAGES) : A64_WIDE(ADD_PAGES),
                 A64_SECOND_SCRATCH, base, abs(pages)) &&
        try_access(assembler, opcode, number, A64_SECOND_SCRATCH, A64_NO_INDEX,
                   offset & ((1 << PAGE_BITS) - 1)))
        return;
    assembler->size = start;
    arm64_set_register(assembler, A64_SECOND_SCRATCH, offset);
    if (!try_access(assembler, opcode, number, base, A64_SECOND_SCRATCH, 0))
        assembler->unencodable = opcode;
}

/* The pool holds only whole registers. */
static void load_constant(Assembler *assembler, int opcode, int number, int32_t offset)
{
    int32_t distance = offset - assembler->size;
    if (TRY_FORM(assembler, opcode == A64(LDR_Q) ? A64(LDR_Q_NEAR) : A64(LDR_NEAR), number,
                 distance))
        return;
    ARM64_ASSEMBLE(assembler, A64(ADR_HERE), A64_SCRATCH);
    access_at(assembler, opcode, number, A64_SCRATCH, distance);
}

void arm64_access(Assembler *assembler, int opcode, int number, Address address)
{
    if (address.base == IN_POOL) {
        load_constant(assembler, opcode, number, address.displacement);
        return;
    }
    int base = address.base == IN_FRAME ? A64_STACK : number_of(address.base);
    if (address.index) {
        int index = number_of(address.index);
        if (!address.displacement &&
            try_access(assembler, opcode, number, base, index, address.shift))
            return;
        ARM64_ASSEMBLE(assembler, A64_WIDE(ADD_SHIFTED), A64_SCRATCH, base, index, address.shift);
        base = A64_SCRATCH;
    }
    access_at(assembler, opcode, number, base, address.displacement);
}

/* Instructions */

static int exchange_place(int place, int first, int second)
{
    return place == first ? second : place == second ? first : place;
}

int arm64_reorder_blend(int opcode, int first, int second)
{
    first %= SEED, second %= SEED;
    return arm64_blend_opcode(exchange_place((opcode - A64_BLEND) / 3, first, second),
                              exchange_place((opcode - A64_BLEND) % 3, first, second));
}

static void encode_blend(Assembler *assembler, int opcode, const int32_t *registers)
{
    int mask = (opcode - A64_BLEND) / 3, on_true = (opcode - A64_BLEND) % 3;
    int on_false = 3 - mask - on_true;
    if (mask == 0)
        ARM64_ASSEMBLE(assembler, A64(V_BSL), registers[0], registers[on_true],
                       registers[on_false]);
    else if (on_false == 0)
        ARM64_ASSEMBLE(assembler, A64(V_BIT), registers[0], registers[on_true], registers[mask]);
    else
        ARM64_ASSEMBLE(assembler, A64(V_BIF), registers[0], registers[on_false], registers[mask]);
}

void arm64_encode(Assembler *assembler, const Instruction *instruction)
{
    int32_t operands[A64_MOST_OPERANDS] = {0};
    int count = 0;
    for (int field = 0; field < SEED; field++)
        if (instruction->at[field] && instruction->at[field] != MEMORY)
            operands[count++] = number_of(instruction->at[field]);
    if (instruction->memory_size)
        arm64_access(assembler, instruction->opcode, count ? operands[0] : -1,
                     address_in(instruction));
    else if (instruction->opcode >= A64_BLEND)
        encode_blend(assembler, instruction->opcode, operands);
    else
        arm64_assemble(assembler, instruction->opcode, operands);
}

/* Jumps. One with a condition reaches a megabyte; its long form skips over one that has none. */

int arm64_condition(Condition condition)
{
    static const uint8_t numbers[] = {
        [IF_EQUAL] = 0, [IF_NOT_EQUAL] = 1,      [IF_ABOVE_OR_EQUAL] = 2,
        [IF_BELOW] = 3, [IF_UNORDERED] = 6,      [IF_ORDERED] = 7,
        [IF_ABOVE] = 8, [IF_BELOW_OR_EQUAL] = 9, [IF_GREATER_OR_EQUAL] = 10,
        [IF_LESS] = 11, [IF_GREATER] = 12,       [IF_LESS_OR_EQUAL] = 13,
        [ALWAYS] = 14,
    };
    return numbers[condition];
}

static void skip_unless(Assembler *assembler, Condition condition)
{
    if (condition != ALWAYS)
        ARM64_ASSEMBLE(assembler, A64(B_IF), arm64_condition(opposite(condition)), 2 * WORD_SIZE);
}

void arm64_jump_back(Assembler *assembler, Condition condition, int target)
{
    if (condition == NEVER ||
        (condition != ALWAYS &&
         TRY_FORM(assembler, A64(B_IF), arm64_condition(condition), target - assembler->size)))
        return;
    skip_unless(assembler, condition);
    ARM64_ASSEMBLE(assembler, A64(B), target - assembler->size);
}

/* Until it lands, a jump's word holds the previous link of its chain above its condition. */
enum { CONDITION_BITS = 4 };

int arm64_jump_ahead(Assembler *assembler, Condition condition, int chain)
{
    if (condition == NEVER)
        return chain;
    if (assembler->needs_long_jumps) {
        skip_unless(assembler, condition);
        condition = ALWAYS;
    }
    uint32_t link = (uint32_t)chain / WORD_SIZE << CONDITION_BITS | condition;
    if (link >> CONDITION_BITS != (uint32_t)chain / WORD_SIZE)
        assembler->unencodable = A64(B);
    memcpy(assembler_reserve(assembler, WORD_SIZE), &link, WORD_SIZE);
    assembler->size += WORD_SIZE;
    return assembler->size - WORD_SIZE;
}

void arm64_land(Assembler *assembler, int chain)
{
    int target = assembler->size;
    while (chain && !assembler->unencodable) {
        uint32_t link;
        memcpy(&link, assembler->code + chain, WORD_SIZE);
        Condition condition = link % (1 << CONDITION_BITS);
        assembler->size = chain;
        if (condition == ALWAYS)
            ARM64_ASSEMBLE(assembler, A64(B), target - chain);
        else if (!TRY_FORM(assembler, A64(B_IF), arm64_condition(condition), target - chain))
            assembler->needs_long_jumps = true;
        chain = (int)(link >> CONDITION_BITS) * WORD_SIZE;
    }
    assembler->size = target;
}
