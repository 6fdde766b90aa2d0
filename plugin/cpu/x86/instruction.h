/* Intel's names for the parts of an instruction. Opcodes are Zydis' mnemonics, and operands come
 * in Intel's order. */
#pragma once

#include <Zydis/Mnemonic.h>

#include "cpu/machine/machine.h"

#define X86(name) ZYDIS_MNEMONIC_##name
_Static_assert((int)X86(MAX_VALUE) < DELETED, "the shared opcodes follow the target's");

#define BYTE GENERAL_8
#define WORD GENERAL_16
#define DWORD GENERAL_32
#define QWORD GENERAL_64
#define XMM VECTOR_128
#define YMM VECTOR_256
#define ZMM VECTOR_512
#define OPMASK LANE_MASK

/* In the processor's order. */
enum { RAX = FIRST_GENERAL, RCX, RDX, RBX, RSP, RBP, RSI, RDI, R8, R12 = R8 + 4 };

static inline bool x86_is_avx512(const Machine *machine)
{
    return machine->vector_bytes == 64;
}

static inline bool fits_immediate(int64_t value)
{
    return value >= -(1 << 27) && value < 1 << 27;
}

static inline Operand immediate(int64_t value)
{
    return make_operand(value == (int8_t)value ? SHORT_IMMEDIATE : LONG_IMMEDIATE, (int)value);
}

/* The eight control bits of a vector instruction. */
static inline Operand control_byte(int bits)
{
    return make_operand(SHORT_IMMEDIATE, bits);
}
