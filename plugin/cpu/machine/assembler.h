/* A module's machine code as it is written, and the constants that it reads.
 *
 * The constants grow downward from the start of the code. Each one's distance from an instruction
 * is therefore known at once, and nothing needs relocating. */
#pragma once

#include "base/table.h"
#include "base/vector.h"
#include "cpu/machine/machine.h"

typedef struct PoolEntry PoolEntry;

typedef struct {
    const char *name;
    void (*address)(void);
} LibraryFunction;

/* A jump to a function, which lies among the constants. */
typedef struct {
    const LibraryFunction *function;
    int32_t offset;
} Veneer;

/* From `position` on, how an unwinder finds a part of the caller's state. The base is the stack
 * pointer before the call, and registers have DWARF's numbers. */
typedef struct FrameRule {
    enum {
        BASE_IS_FROM,       /* the register plus the offset */
        BASE_IS_FROM_SAVED, /* the word that the register points to, plus the offset */
        REGISTER_IS_SAVED,  /* at the base plus the offset */
        REGISTER_IS_BACK,
    } kind;
    int number, offset;
    int position;
} FrameRule;

struct Assembler {
    Arena *arena;
    const Machine *machine;
    uint8_t *code;
    int size, capacity;
    Table pool;
    PoolEntry *newest_entry;
    int pool_size;
    VECTOR(Veneer) veneers;
    bool has_byte_dots; /* some kernel has a KIR_DOT_BYTES */
    bool describes_frames;
    VECTOR(FrameRule) frame_rules; /* of the latest kernel */
    int unencodable; /* the opcode of an instruction that had no form, which is our bug; or zero */
    /* A target sets this if a short jump cannot reach. The kernel is then made again, with none. */
    bool needs_long_jumps;
};

void assembler_grow(Assembler *assembler, int bytes);

/* Room for `bytes` at the end of the code. The caller adds what it uses to `size`. */
static inline uint8_t *assembler_reserve(Assembler *assembler, int bytes)
{
    if (assembler->capacity - assembler->size < bytes)
        assembler_grow(assembler, bytes);
    return assembler->code + assembler->size;
}

/* The offset, below zero, of a copy of `bytes`. `size` is a power of two, up to 64. */
int32_t assembler_pool(Assembler *assembler, const void *bytes, int size);
void assembler_write_pool(const Assembler *assembler, uint8_t *start_of_code);
/* The offset of the veneer that leads to `function`. */
int32_t assembler_veneer(Assembler *assembler, const LibraryFunction *function);

/* The rule holds from the next instruction on. */
void assembler_describe_frame(Assembler *assembler, FrameRule rule);
