/* One kernel as instructions on virtual registers, in SSA form and in the order of its code. */
#pragma once

#include "cpu/machine/assembler.h"

/* Where a value comes from when it is in no register. */
typedef enum {
    HOME_SLOT,    /* its place in the frame, to which it must first be saved */
    HOME_PATTERN, /* a constant: the eight bytes of `bits`, repeated */
    HOME_POOL,    /* any other constant, at offset `bits` */
    HOME_BUFFER,  /* the kernel's buffer `bits` */
    HOME_FRAME,   /* the address of offset `bits` in the frame */
} Home;

/* What a definition does, if that is no more than an instruction's memory operand could. */
typedef enum { COMPUTED, LOADED, BROADCAST } Origin;

enum { NO_USE = INT32_MAX };

/* A virtual register. Positions count instructions from one. */
struct Virtual {
    uint8_t kind, bank;
    uint8_t size; /* bytes that matter, and that saving it keeps */
    uint8_t home, origin;
    uint8_t uses; /* 0, 1, or 2 for more; a use that a store parts from the definition counts 2 */
    uint8_t physical;    /* where it is now */
    uint8_t assigned;    /* for a phi: where it is at its label */
    bool shares_slot;    /* its slot belongs to a loop, so is not freed when it dies */
    uint8_t pooled_size; /* how much of a pattern is in the pool, at `slot` */
    int depth;           /* how many loops surround its definition */
    int defined_at, end; /* `end` is its last use, or the end of a loop that uses it, or zero */
    int next_use;
    int32_t slot;
    int phi;                      /* one that it flows into, and whose place it had better take */
    int noted_depth, noted_index; /* its entry among a loop's invariants, while analysing */
    int64_t bits;
};

/* The offset in the pool of at least `size` bytes of a HOME_PATTERN. */
int32_t machine_pool_pattern(Assembler *assembler, Virtual *value, int size);

/* A value that a loop uses and does not define. */
typedef struct {
    int number, weight;
    int outer_depth, outer_index; /* the entry that this one hides */
} Invariant;

typedef struct RegisterFile RegisterFile;

/* Where paths meet: after a branch, or at the top of a loop. */
typedef struct Label {
    int position;
    int phi_count;
    Operand *phis; /* analysis empties those that nothing uses */

    /* For the top of a loop. */
    struct Label *outer;
    Operand *results; /* the phis' values after the last turn, where there are any; or NULL */
    int end;
    bool has_inner_loop;
    int pressure[BANK_COUNT]; /* the most of its own values that are live at once */
    VECTOR(Invariant) invariants;

    /* For the allocator. */
    RegisterFile *registers; /* what every edge must arrive with */
    RegisterSet phi_registers;
    int offset, jumps;
} Label;

/* JUMP takes its edge on `condition`, and LOOP_END likewise. LOOP_BEGIN always gives the phis their
 * arguments, and then skips the loop on `condition`. LABEL only names its target. */
typedef struct {
    Label *target;
    Condition condition;
    Operand *arguments;
} Edge;

/* The virtual registers that arrive as arguments. */
enum { RANGE_BEGIN = 1, RANGE_END = 2 };

typedef struct {
    Arena *arena;
    Assembler *assembler;
    const Machine *machine;
    VECTOR(Instruction) code;
    VECTOR(Virtual) virtuals;
    VECTOR(Edge) edges;
    Table constants;
    int64_t frame_size;
    int64_t read_count;
    int depth, greatest_depth;
    int barrier;  /* the latest instruction that a load may not move past */
    int coldness; /* COLD or zero, for the instructions being added */
    /* From analysis: for each read of a register, when it is next read. The first read is last. */
    int *next_uses;
} Program;

Status machine_select(Program *program, const KirFunction *function);
void machine_analyse(Program *program);
/* Appends the kernel to the assembler's code, and returns the offset of its entry. */
int machine_allocate(Program *program);

void machine_program_start(Program *program, Arena *arena, Assembler *assembler, int expected_size);

static inline Virtual *virtual_of(const Program *program, Operand operand)
{
    return &program->virtuals.at[number_of(operand)];
}

/* Adding instructions. Operands that are absent are zero. */

/* A register that the next instruction defines. Register zero is never defined, so an absent
 * operand looks like a value that nothing uses. */
Operand machine_new_virtual(Program *program, OperandKind kind);
/* A value that needs no instruction, since it can be fetched from its home wherever it is used. */
Operand machine_constant(Program *program, OperandKind kind, Home home, int64_t bits);

Operand machine_compute(Program *program, int opcode, OperandKind kind, Operand a, Operand b,
                        Operand c);
/* For an instruction that overwrites its first operand. `seed` itself keeps its value. */
Operand machine_update(Program *program, int opcode, Operand seed, Operand a, Operand b);
void machine_compare(Program *program, int opcode, Operand a, Operand b);
Operand machine_load(Program *program, int opcode, OperandKind kind, Address address, int size);
void machine_store(Program *program, int opcode, Address address, int size, Operand a, Operand b);
void machine_control(Program *program, int opcode, Edge edge);

/* These amend the latest instruction. */
void machine_set_mask(Program *program, Operand mask);
void machine_set_address(Program *program, Address address, int size);

static inline void machine_set_flags(Program *program, int flags)
{
    program->code.at[program->code.count - 1].flags |= flags;
}

/* Rearranging instructions */

/* The field whose register might be memory instead, or -1. */
static inline int memory_field(const Program *program, const Instruction *instruction)
{
    unsigned fields = instruction->reads & program->machine->memory_fields;
    return instruction->memory_size || !fields ? -1 : 31 - __builtin_clz(fields);
}

/* Makes `field` read memory at `address` in place of its register. */
static inline void put_memory_operand(Instruction *instruction, int field, Address address,
                                      bool broadcasts)
{
    put_address(instruction, address, width_of(kind_of(instruction->at[field])));
    instruction->at[field] = MEMORY;
    instruction->reads &= ~(1 << field);
    instruction->flags |= broadcasts ? BROADCASTS : 0;
}

/* Exchanges two sources of an instruction that COMMUTES or is FUSED. */
void machine_exchange(const Program *program, Instruction *instruction, int first, int second);
