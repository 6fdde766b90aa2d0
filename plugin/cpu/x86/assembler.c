#include "cpu/x86/assembler.h"

#include <Zydis/Encoder.h>

#include "cpu/x86/forms.h"

enum { LONGEST_INSTRUCTION = 16 };

static inline uint8_t *put_32(uint8_t *out, uint32_t value)
{
    memcpy(out, &value, sizeof value);
    return out + sizeof value;
}

/* The parts of an instruction that differ within one form. */
typedef struct {
    unsigned reg, rm, vvvv;
    unsigned rxb; /* bit 3 of reg, of the index and of rm; EVEX keeps bit 4 of rm in the second */
} Numbers;

static inline uint8_t *put_legacy(uint8_t *out, const Form *form, Numbers numbers)
{
    static const uint8_t prefixes[] = {0, 0x66, 0xf3, 0xf2};
    if (form->prefix)
        *out++ = prefixes[form->prefix];
    if (form->wide || numbers.rxb || form->needs_rex)
        *out++ = (uint8_t)(0x40 | form->wide << 3 | numbers.rxb);
    if (form->map)
        *out++ = 0x0f;
    if (form->map > 1)
        *out++ = form->map == 2 ? 0x38 : 0x3a;
    return out;
}

static inline uint8_t *put_vex(uint8_t *out, const Form *form, bool wide, Numbers numbers)
{
    unsigned last = (~numbers.vvvv & 15) << 3 | form->length << 2 | form->prefix;
    if (!wide && form->map == 1 && !(numbers.rxb & 3)) {
        put_32(out, 0xc5 | ((~numbers.rxb & 4) << 5 | last) << 8);
        return out + 2;
    }
    put_32(out, 0xc4 | ((~numbers.rxb & 7) << 5 | form->map) << 8 | (wide << 7 | last) << 16);
    return out + 3;
}

static inline uint8_t *put_evex(uint8_t *out, const Form *form, const Instruction *instruction,
                                Numbers numbers)
{
    unsigned first = (~numbers.rxb & 7) << 5 | (~numbers.reg & 16) | form->map;
    unsigned second = form->wide << 7 | (~numbers.vvvv & 15) << 3 | 4 | form->prefix;
    unsigned third = (instruction->flags & ZEROES ? 0x80 : 0) | form->length << 5 |
                     (instruction->flags & BROADCASTS ? 0x10 : 0) | (~numbers.vvvv & 16) >> 1 |
                     number_of(instruction->at[MASK]);
    return put_32(out, 0x62 | first << 8 | second << 16 | third << 24);
}

static inline bool is_short(int32_t displacement, int shift)
{
    int32_t scaled = displacement >> shift;
    return scaled == (int8_t)scaled && !(displacement & ((1 << shift) - 1));
}

static inline uint8_t *put_memory(uint8_t *out, const Instruction *instruction, unsigned modrm,
                                  unsigned base, int shift)
{
    enum { HAS_SIB = 4, NO_INDEX = 4, NEEDS_DISPLACEMENT = 5 };
    int32_t displacement = instruction->displacement;
    int size = !displacement && base != NEEDS_DISPLACEMENT ? 0
               : is_short(displacement, shift)             ? 1
                                                           : 4;
    modrm |= size == 4 ? 0x80 : size << 6;
    if (instruction->at[INDEX]) {
        *out++ = (uint8_t)(modrm | HAS_SIB);
        *out++ = (uint8_t)(instruction->shift << 6 | (number_of(instruction->at[INDEX]) & 7) << 3 |
                           base);
    } else {
        *out++ = (uint8_t)(modrm | base);
        if (base == HAS_SIB)
            *out++ = (uint8_t)(NO_INDEX << 3 | base);
    }
    put_32(out, size == 1 ? displacement >> shift : displacement);
    return out + size;
}

/* VEX is shorter by a byte or two, unless only EVEX can scale the displacement into one byte. */
static inline bool prefers_vex(const Form *form, const Instruction *instruction, Numbers numbers)
{
    if (!form->has_vex || (numbers.reg | numbers.rm | numbers.vvvv) & 16 || instruction->at[MASK])
        return false;
    return !form->memory_size || instruction->at[BASE] == IN_POOL ||
           is_short(instruction->displacement, 0) ||
           !is_short(instruction->displacement, form->displacement_shift);
}

/* The pool is addressed from the next instruction, which takes the number of RBP. */
static inline unsigned base_number(Operand base)
{
    return base == IN_FRAME ? RSP - RAX : base == IN_POOL ? RBP - RAX : number_of(base);
}

void x86_encode(Assembler *assembler, const Instruction *instruction)
{
    const Form *form = x86_form(instruction, x86_is_avx512(assembler->machine));
    if (!form) {
        assembler->unencodable = instruction->opcode;
        return;
    }
    uint8_t *out = assembler_reserve(assembler, LONGEST_INSTRUCTION);
    const Operand *at = instruction->at;
    Numbers numbers = {number_of(at[form->reg_field]) | form->extension,
                       form->memory_size ? base_number(at[BASE])
                                         : (unsigned)number_of(at[form->rm_field]),
                       number_of(at[form->vvvv_field])};
    unsigned index = number_of(at[INDEX]);
    numbers.vvvv |= index & 16;
    numbers.rxb = (numbers.reg & 8) >> 1 | (index & 8) >> 2 | numbers.rm >> 3;

    int shift = 0;
    if (form->encoding == LEGACY) {
        out = put_legacy(out, form, numbers);
    } else if (form->encoding == VEX) {
        out = put_vex(out, form, form->wide, numbers);
    } else if (prefers_vex(form, instruction, numbers)) {
        out = put_vex(out, form, form->vex_wide, numbers);
    } else {
        out = put_evex(out, form, instruction, numbers);
        shift = form->displacement_shift;
    }

    unsigned modrm = (numbers.reg & 7) << 3;
    *out++ = (uint8_t)(form->opcode | (form->has_modrm ? 0 : numbers.rm & 7));
    if (at[BASE] == IN_POOL) {
        *out++ = (uint8_t)(modrm | numbers.rm);
        int64_t end = out - assembler->code + 4 + form->immediate_size;
        out = put_32(out, (uint32_t)(instruction->displacement - end));
    } else if (form->memory_size) {
        out = put_memory(out, instruction, modrm, numbers.rm & 7, shift);
    } else if (form->has_modrm) {
        *out++ = (uint8_t)(0xc0 | modrm | (numbers.rm & 7));
    }
    if (form->immediate_size) {
        Operand last = at[form->immediate_field];
        put_32(out, is_register(last) ? number_of(last) << 4 : number_of(last));
        out += form->immediate_size;
    }
    assembler->size = (int)(out - assembler->code);
}

void x86_assemble(Assembler *assembler, int opcode, Operand a, Operand b, Operand c)
{
    Instruction instruction = {(uint16_t)opcode, .at = {a, b, c}};
    x86_encode(assembler, &instruction);
}

void x86_assemble_access(Assembler *assembler, int opcode, Operand a, Operand b, Address address,
                         int size)
{
    Instruction instruction = {(uint16_t)opcode, .at = {a, b}};
    put_address(&instruction, address, size);
    x86_encode(assembler, &instruction);
}

void x86_pad(Assembler *assembler, int bytes)
{
    if (bytes)
        ZydisEncoderNopFill(assembler_reserve(assembler, bytes), bytes);
    assembler->size += bytes;
}

/* Jumps */

static const uint8_t condition_codes[] = {
    [IF_BELOW] = 0x2,          [IF_ABOVE_OR_EQUAL] = 0x3,
    [IF_EQUAL] = 0x4,          [IF_NOT_EQUAL] = 0x5,
    [IF_BELOW_OR_EQUAL] = 0x6, [IF_ABOVE] = 0x7,
    [IF_UNORDERED] = 0xa,      [IF_ORDERED] = 0xb,
    [IF_LESS] = 0xc,           [IF_GREATER_OR_EQUAL] = 0xd,
    [IF_LESS_OR_EQUAL] = 0xe,  [IF_GREATER] = 0xf,
};

static void put_long_jump(Assembler *assembler, Condition condition, int32_t operand)
{
    uint8_t *out = assembler_reserve(assembler, LONGEST_INSTRUCTION);
    if (condition != ALWAYS)
        *out++ = 0x0f;
    *out++ = (uint8_t)(condition == ALWAYS ? 0xe9 : 0x80 | condition_codes[condition]);
    assembler->size = (int)(put_32(out, operand) - assembler->code);
}

void x86_jump_back(Assembler *assembler, Condition condition, int target)
{
    int distance = target - assembler->size;
    if (distance - 2 < INT8_MIN) {
        put_long_jump(assembler, condition, distance - (condition == ALWAYS ? 5 : 6));
        return;
    }
    uint8_t *out = assembler_reserve(assembler, 2);
    out[0] = (uint8_t)(condition == ALWAYS ? 0xeb : 0x70 | condition_codes[condition]);
    out[1] = (uint8_t)(distance - 2);
    assembler->size += 2;
}

void x86_call(Assembler *assembler, int target)
{
    uint8_t *out = assembler_reserve(assembler, LONGEST_INSTRUCTION);
    *out++ = 0xe8;
    assembler->size = (int)(put_32(out, target - assembler->size - 5) - assembler->code);
}

int x86_jump_ahead(Assembler *assembler, Condition condition, int chain)
{
    if (condition == NEVER)
        return chain;
    put_long_jump(assembler, condition, chain);
    return assembler->size;
}

void x86_land(Assembler *assembler, int chain)
{
    while (chain) {
        uint8_t *operand = assembler->code + chain - 4;
        int distance = assembler->size - chain;
        memcpy(&chain, operand, sizeof chain);
        put_32(operand, distance);
    }
}
