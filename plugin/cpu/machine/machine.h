/* What a target tells the shared code generator: its registers, its selection and its encoding.
 *
 * Three passes make a kernel. machine_select() walks the IR, turns its loops, branches and
 * variables into labels and phis, and asks the target for the instructions of everything else.
 * machine_analyse() walks those backward to find what is live. machine_allocate() walks them
 * forward, choosing registers and having the target encode each on the spot.
 *
 * This folder knows no instruction set. It assumes 64-bit general registers, one set of condition
 * flags, and a C calling convention that passes floats in the first vector registers. */
#pragma once

#include "base/text.h"
#include "cpu/machine/instruction.h"
#include "kir/ir.h"

typedef struct Allocator Allocator;
typedef struct Assembler Assembler;
typedef struct Selector Selector;
typedef struct Virtual Virtual;

typedef enum { VECTOR_BANK, GENERAL_BANK, MASK_BANK, BANK_COUNT } Bank;

/* The allocator numbers all registers in one series, each bank in the processor's own order. A
 * target with mask registers has at most sixteen general ones. */
enum { FIRST_VECTOR = 0, FIRST_GENERAL = 32, FIRST_MASK = 48, REGISTER_COUNT = 63 };
enum { NO_REGISTER = REGISTER_COUNT };

typedef uint64_t RegisterSet;

#define ONLY(physical) ((RegisterSet)1 << (physical))
#define REGISTERS_FROM(first, count) ((ONLY(count) - 1) << (first))

/* An operand that carries the processor's own number for a register. */
static inline Operand physical_operand(OperandKind kind, int physical)
{
    return make_operand(kind, physical & (kind == LANE_MASK ? 15 : 31));
}

/* A frame is aligned to 64 bytes. It begins with room that is the target's to use, and then room to
 * park one register. The slots follow. */
enum { FRAME_ALIGNMENT = 64, PARKING = 64, FRAME_HEADER = 128 };

enum { VENEER_SIZE = 16 };

/* What a value of the IR has become. */
typedef struct {
    Operand operand; /* zero for a constant, which is made when it is asked for */
    int width;       /* of each lane, for a pred that the target keeps in a vector register */
} Selected;

/* From IR to instructions on virtual registers. Each adds to the selector's program. */
typedef struct {
    /* Selects the value at `index`, and any after it that go with it. Returns the last one's index.
     * It never sees control flow, a variable, a constant or one of the kernel's arguments. */
    int (*select)(Selector *selector, const KirBlock *block, int index);
    /* `value` in the one form that all values of its type take in a variable. */
    Selected (*hold)(Selector *selector, const KirValue *value);
    /* Sets the flags from a one-lane pred, and returns the condition on which it is true. */
    Condition (*test)(Selector *selector, const KirValue *predicate);

    /* For the counters of loops, which are i64. */
    Operand (*add)(Selector *selector, Operand a, int64_t b);
    Operand (*multiply)(Selector *selector, Operand a, int64_t b);
    void (*compare)(Selector *selector, Operand a, Operand b);
    int largest_index_shift; /* that an address applies for nothing */
} MachineSelection;

/* From instructions on physical registers to bytes. Only `encode`, `call` and the frame's two may
 * change the flags. */
typedef struct {
    /* SEED is empty by now. What has no encoding is noted in the assembler. */
    void (*encode)(Assembler *assembler, const Instruction *instruction);
    /* An instruction that CALLS, whose sources are in place. */
    void (*call)(Assembler *assembler, const Instruction *instruction);
    /* The first half of a veneer, which jumps to the address in its second. */
    uint8_t veneer[VENEER_SIZE / 2];

    /* `like` gives the kind and the size. Offsets are in the frame. */
    void (*move)(Assembler *assembler, const Virtual *like, int to, int from);
    void (*spill)(Assembler *assembler, const Virtual *like, int32_t offset, int from);
    void (*reload)(Assembler *assembler, const Virtual *like, int to, int32_t offset);
    /* Fetches a value from any home but a slot. */
    void (*rematerialise)(Assembler *assembler, Virtual *value, int to);

    /* Jumps that await one place form a chain, which starts as zero. `jump_ahead` returns the
     * longer chain, or the same for NEVER, and `land` points all its jumps at the next instruction.
     */
    int (*jump_ahead)(Assembler *assembler, Condition condition, int chain);
    void (*land)(Assembler *assembler, int chain);
    void (*jump_back)(Assembler *assembler, Condition condition, int offset);
    /* Adds instructions that do nothing. */
    void (*pad)(Assembler *assembler, int bytes);
    int loop_alignment;

    /* `saved` are the callee-saved registers in use. The prologue keeps the array of buffers for
     * HOME_BUFFER, and is moved after it is written, so it must not read the pool. Both
     * describe what they do to the frame. */
    void (*prologue)(Assembler *assembler, RegisterSet saved, int64_t frame_size);
    void (*epilogue)(Assembler *assembler, RegisterSet saved, int64_t frame_size);
    int longest_prologue;

    /* Prints the instruction at `offset`, and returns its length, or zero if there is none. */
    int (*disassemble)(Text *text, const uint8_t *code, int offset, int end);
    const char *(*opcode_name)(int opcode);
} MachineEncoding;

/* A few instructions, of which the linker completes one. */
typedef struct {
    uint8_t bytes[8];
    int size;
    uint32_t relocation; /* ELF's type for it, or zero if there is nothing to complete */
    int offset, addend;
} LinkedCode;

/* What an object file needs to know. */
typedef struct {
    uint16_t elf_machine;
    uint32_t address_relocation, distance_relocation; /* of 64 bits, and of 32 from their place */
    LinkedCode jump;
    LinkedCode clear_fourth_argument, address_to_fifth_argument[2];
    int return_address; /* DWARF's number for it */
    int entry_rule_count;
    const struct FrameRule *entry_rules; /* that hold as a function begins */
} MachineLinking;

typedef struct Machine {
    const MachineSelection *selection;
    const MachineEncoding *encoding;
    const MachineLinking *linking;

    int vector_bytes;
    RegisterSet banks[BANK_COUNT]; /* what the allocator may use */
    RegisterSet callee_saved;
    /* Those of which a callee keeps only a part. A kernel saves them, but trusts none to a call. */
    RegisterSet partly_saved;
    int range_registers[2]; /* in which a KernelCode's `begin` and `end` arrive */

    /* The rest is for irregular instruction sets. A load-store machine leaves it zero. */

    /* A bit for each field that may be memory. Only the last of them that is a register is. */
    unsigned memory_fields;
    /* How many bytes `instruction` would read with memory in place of the register in `field`, as a
     * whole or as one element for every lane. Zero if it has no such form. */
    int (*memory_size)(const struct Machine *machine, const Instruction *instruction, int field,
                       bool broadcasts);
    /* The opcode of a FUSED instruction after two of its sources have changed places. */
    int (*reorder_fused)(int opcode, int first, int second);
    /* Places the sources of a FIXED instruction that is no call, encodes it, and returns the
     * register of its result. It overwrites only `fixed_registers`. */
    int (*allocate_fixed)(Allocator *allocator, const Instruction *instruction);
    RegisterSet fixed_registers;
} Machine;
