/* One instruction of any target. Its registers are virtual until the allocator replaces them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef enum {
    NO_OPERAND,
    GENERAL_8, /* the views of a general register, by their bits */
    GENERAL_16,
    GENERAL_32,
    GENERAL_64,
    VECTOR_128, /* the views of a vector register */
    VECTOR_256,
    VECTOR_512,
    LANE_MASK,
    MEMORY,          /* stands for the instruction's address */
    SHORT_IMMEDIATE, /* two kinds, for a target that encodes small values differently */
    LONG_IMMEDIATE,
    IN_FRAME, /* as an address's base: the stack pointer */
    IN_POOL,  /* as an address's base: the start of the code, which the constants precede */
} OperandKind;

/* A kind in the low four bits, under a register's number or an immediate's value. */
typedef uint32_t Operand;

typedef struct {
    Operand base, index;
    int shift; /* of the index */
    int32_t displacement;
} Address;

/* Fields 0 to 3 are the operands, the result first. */
enum {
    SEED = 4, /* what the result holds beforehand, for an instruction that updates it in place */
    MASK,
    BASE,
    INDEX,
    FIELD_COUNT,
};

/* A target numbers its own opcodes from one, below these. All but DELETED have an edge in
 * `displacement`. */
enum { DELETED = 0xff00, JUMP, LABEL, LOOP_BEGIN, LOOP_END };

enum {
    DEFINES = 1 << 0,  /* field 0 is a result */
    COMMUTES = 1 << 1, /* the two sources may change places */
    FUSED = 1 << 2,    /* a multiply-add, whose three sources may */
    SETS_FLAGS = 1 << 3,
    READS_FLAGS = 1 << 4,
    ZEROES = 1 << 5,     /* lanes outside the mask become zero */
    BROADCASTS = 1 << 6, /* one element of memory fills every lane */
    FIXED = 1 << 7,      /* it names its own registers */
    CALLS = 1 << 8,      /* a FIXED call, with sources and a result in the first vector registers */
    COLD = 1 << 9,       /* in a branch that is rarely taken */
};

typedef struct {
    uint16_t opcode, flags;
    uint8_t reads;       /* a bit for each field that holds a register to be read */
    uint8_t memory_size; /* of the MEMORY operand, at most; zero if there is none */
    uint8_t shift;
    int32_t displacement;
    Operand at[FIELD_COUNT];
} Instruction;

/* What the flags say of the latest comparison. Opposites differ in the lowest bit. BELOW and ABOVE
 * are unsigned. */
typedef enum {
    IF_BELOW,
    IF_ABOVE_OR_EQUAL,
    IF_EQUAL,
    IF_NOT_EQUAL,
    IF_BELOW_OR_EQUAL,
    IF_ABOVE,
    IF_UNORDERED,
    IF_ORDERED,
    IF_LESS,
    IF_GREATER_OR_EQUAL,
    IF_LESS_OR_EQUAL,
    IF_GREATER,
    ALWAYS,
    NEVER,
} Condition;

static inline Condition opposite(Condition condition)
{
    return condition ^ 1;
}

static inline Operand make_operand(OperandKind kind, int number)
{
    return (Operand)number << 4 | kind;
}

static inline OperandKind kind_of(Operand operand)
{
    return operand & 15;
}

static inline int number_of(Operand operand)
{
    return (int32_t)operand >> 4;
}

/* The same register at another width. */
static inline Operand view_as(Operand operand, OperandKind kind)
{
    return (operand & ~15U) | kind;
}

static inline bool is_register(Operand operand)
{
    return kind_of(operand) >= GENERAL_8 && kind_of(operand) <= LANE_MASK;
}

static inline bool is_general(Operand operand)
{
    return kind_of(operand) >= GENERAL_8 && kind_of(operand) <= GENERAL_64;
}

/* Bytes in a register. Masks have sixteen lanes at most. */
static inline int width_of(OperandKind kind)
{
    return kind == LANE_MASK ? 2 : 1 << (kind - GENERAL_8);
}

static inline OperandKind vector_kind(int bytes)
{
    return bytes > 32 ? VECTOR_512 : bytes > 16 ? VECTOR_256 : VECTOR_128;
}

static inline Address frame_address(int32_t offset)
{
    return (Address){IN_FRAME, .displacement = offset};
}

static inline Address pool_address(int32_t offset)
{
    return (Address){IN_POOL, .displacement = offset};
}

static inline Address address_in(const Instruction *instruction)
{
    return (Address){instruction->at[BASE], instruction->at[INDEX], instruction->shift,
                     instruction->displacement};
}

static inline void put_address(Instruction *instruction, Address address, int size)
{
    instruction->at[BASE] = address.base;
    instruction->at[INDEX] = address.index;
    instruction->shift = (uint8_t)address.shift;
    instruction->displacement = address.displacement;
    instruction->memory_size = (uint8_t)size;
}
