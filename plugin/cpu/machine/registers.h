/* The allocator's state: what each physical register holds, and how values get in and out.
 *
 * A value that is live and in no register can always be fetched from its home. So all that differs
 * from one path to another is a RegisterFile, whose size does not depend on the kernel's. Nothing
 * here changes the processor's flags. */
#pragma once

#include "cpu/machine/program.h"

struct RegisterFile {
    RegisterSet occupied;
    RegisterSet dirty; /* those that hold the only copy of their value */
    int holders[REGISTER_COUNT];
};

enum { SLOT_SIZE_COUNT = 5 };

struct Allocator {
    Program *program;
    Assembler *assembler;
    const MachineEncoding *encoding;
    Virtual *virtuals;
    int position;
    Label *loop; /* the innermost, or NULL */
    RegisterFile now;
    int due[NO_REGISTER + 1]; /* the next use of each register's value, to be scanned quickly */
    RegisterSet banks[BANK_COUNT], callee_saved; /* the machine's, with those partly saved */
    RegisterSet touched;
    VECTOR(int32_t) free_slots[SLOT_SIZE_COUNT];
};

static inline int first_register(RegisterSet set)
{
    return __builtin_ctzll(set);
}

/* Removes the first register from a set that has one, and returns it. */
static inline int pop_register(RegisterSet *set)
{
    int physical = first_register(*set);
    *set &= *set - 1;
    return physical;
}

static inline Virtual *value_of(const Allocator *allocator, Operand operand)
{
    return &allocator->virtuals[number_of(operand)];
}

static inline bool is_resident(const Virtual *value)
{
    return value->physical != NO_REGISTER;
}

static inline void file_put(RegisterFile *file, int physical, int number, bool dirty)
{
    file->holders[physical] = number;
    file->occupied |= ONLY(physical);
    file->dirty = (file->dirty & ~ONLY(physical)) | (RegisterSet)dirty << physical;
}

static inline void bind(Allocator *allocator, int physical, int number, bool dirty)
{
    file_put(&allocator->now, physical, number, dirty);
    allocator->virtuals[number].physical = (uint8_t)physical;
    allocator->due[physical] = allocator->virtuals[number].next_use;
    allocator->touched |= ONLY(physical);
}

static inline void unbind(Allocator *allocator, Virtual *value)
{
    allocator->now.occupied &= ~ONLY(value->physical);
    allocator->now.dirty &= ~ONLY(value->physical);
    value->physical = NO_REGISTER;
}

/* Moves on to the next read of a value. Reads come in the order of their fields or phis. */
static inline void pass_use(Allocator *allocator, Virtual *value)
{
    allocator->due[value->physical] = value->next_use = *--allocator->program->next_uses;
}

/* Using a callee-saved register costs a push and a pop, and a loop wants its phis' back. */
static inline int best_register(const Allocator *allocator, RegisterSet free)
{
    RegisterSet spoken_for = allocator->loop ? allocator->loop->phi_registers : 0;
    if (free & ~spoken_for)
        free &= ~spoken_for;
    RegisterSet cheap = free & ~allocator->callee_saved;
    return first_register(cheap ? cheap : free);
}

/* The register of the phi that `value` flows into, if that has one yet; else the empty set. */
static inline RegisterSet wished_register(const Allocator *allocator, const Virtual *value)
{
    enum { LONGEST_CHAIN = 3 }; /* of phis that flow into each other, which may form a circle */
    for (int step = 0; value->phi && step < LONGEST_CHAIN; step++) {
        value = &allocator->virtuals[value->phi];
        if (value->assigned != NO_REGISTER)
            return ONLY(value->assigned);
    }
    return 0;
}

int32_t machine_take_slot(Allocator *allocator, int size);
void machine_free_slot(Allocator *allocator, int32_t slot, int size);

/* Frees the register and the slot of a value that has died. */
static inline void retire(Allocator *allocator, Virtual *value)
{
    unbind(allocator, value);
    if (value->slot > 0 && !value->shares_slot) {
        machine_free_slot(allocator, value->slot, value->size);
        value->slot = 0;
    }
}

/* These write code, and leave the RegisterFile as it is. `like` gives the kind and the size. */

static inline void write_move(Allocator *allocator, const Virtual *like, int to, int from)
{
    if (to != from)
        allocator->encoding->move(allocator->assembler, like, to, from);
}

static inline void write_frame(Allocator *allocator, const Virtual *like, int32_t offset, int from)
{
    allocator->encoding->spill(allocator->assembler, like, offset, from);
}

static inline void read_frame(Allocator *allocator, const Virtual *like, int to, int32_t offset)
{
    allocator->encoding->reload(allocator->assembler, like, to, offset);
}

void machine_save(Allocator *allocator, Virtual *value);
/* From its register, or else from its home. */
void machine_fetch(Allocator *allocator, int to, Virtual *value);

/* Empties a register, moving its value to another that is not `locked` if there is one. */
void machine_vacate(Allocator *allocator, int physical, RegisterSet locked);
/* Empties the register among `candidates` that will be missed least, and returns it. */
int machine_make_room(Allocator *allocator, RegisterSet candidates);

/* An empty register for `value`, and none of `locked`. */
static inline int take_register(Allocator *allocator, const Virtual *value, RegisterSet locked)
{
    RegisterSet candidates = allocator->banks[value->bank] & ~locked;
    RegisterSet free = candidates & ~allocator->now.occupied;
    if (!free)
        return machine_make_room(allocator, candidates);
    RegisterSet wished = free & wished_register(allocator, value);
    return wished ? first_register(wished) : best_register(allocator, free);
}

/* The register of `source`, which is fetched into none of `locked` if it has none. */
static inline int ensure_resident(Allocator *allocator, Operand source, RegisterSet locked)
{
    Virtual *value = value_of(allocator, source);
    if (!is_resident(value)) {
        int physical = take_register(allocator, value, locked);
        machine_fetch(allocator, physical, value);
        bind(allocator, physical, number_of(source), false);
    }
    return value->physical;
}

/* JUMP, LABEL, LOOP_BEGIN and LOOP_END. */
void machine_allocate_control(Allocator *allocator, const Instruction *instruction);
/* Writes the moves that take the present registers to those of the edge's target. */
void machine_conform(Allocator *allocator, const Edge *edge);

/* Whether a value that is live here is live at `label` too. Its own phis are not counted. */
static inline bool reaches(const Virtual *value, const Label *label)
{
    return value->defined_at < label->position && value->end > label->position;
}
