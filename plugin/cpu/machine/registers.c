#include "cpu/machine/registers.h"

enum { SMALLEST_SLOT = 4, LINE = FRAME_ALIGNMENT };

/* Slots */

static int size_class(int size)
{
    return size <= SMALLEST_SLOT ? 0 : __builtin_ctz(size / SMALLEST_SLOT);
}

void machine_free_slot(Allocator *allocator, int32_t slot, int size)
{
    VECTOR_PUSH(allocator->program->arena, &allocator->free_slots[size_class(size)], slot);
}

int32_t machine_take_slot(Allocator *allocator, int size)
{
    int class = size_class(size);
    if (!allocator->free_slots[class].count) {
        int32_t line = (int32_t)allocator->program->frame_size;
        allocator->program->frame_size += LINE;
        size = SMALLEST_SLOT << class;
        for (int offset = LINE - size; offset >= 0; offset -= size)
            machine_free_slot(allocator, line + offset, size);
    }
    return allocator->free_slots[class].at[--allocator->free_slots[class].count];
}

/* Moving values */

void machine_save(Allocator *allocator, Virtual *value)
{
    if (!value->slot) {
        /* The next turn's value of a loop's phi goes straight to the phi's slot, once the present
         * turn is done with that. */
        const Virtual *phi = &allocator->virtuals[value->phi];
        value->shares_slot = phi->shares_slot && phi->assigned == NO_REGISTER &&
                             phi->defined_at < value->defined_at &&
                             phi->end < allocator->position && phi->size == value->size;
        value->slot = value->shares_slot ? phi->slot : machine_take_slot(allocator, value->size);
    }
    write_frame(allocator, value, value->slot, value->physical);
}

void machine_fetch(Allocator *allocator, int to, Virtual *value)
{
    if (value->physical != NO_REGISTER)
        write_move(allocator, value, to, value->physical);
    else if (value->home == HOME_SLOT)
        read_frame(allocator, value, to, value->slot);
    else
        allocator->encoding->rematerialise(allocator->assembler, value, to);
}

/* Evicting */

/* Empties a register, saving its value if need be. */
static void evict(Allocator *allocator, int physical)
{
    Virtual *value = &allocator->virtuals[allocator->now.holders[physical]];
    if (allocator->now.dirty & ONLY(physical))
        machine_save(allocator, value);
    unbind(allocator, value);
}

void machine_vacate(Allocator *allocator, int physical, RegisterSet locked)
{
    if (!(allocator->now.occupied & ONLY(physical)))
        return;
    int number = allocator->now.holders[physical], bank = allocator->virtuals[number].bank;
    RegisterSet free = allocator->banks[bank] & ~allocator->now.occupied & ~locked;
    if (!free) {
        evict(allocator, physical);
        return;
    }
    int refuge = best_register(allocator, free);
    bool dirty = allocator->now.dirty & ONLY(physical);
    write_move(allocator, &allocator->virtuals[number], refuge, physical);
    unbind(allocator, &allocator->virtuals[number]);
    bind(allocator, refuge, number, dirty);
}

/* Belady's rule: the value whose next use is furthest. One that needs no store counts as twice as
 * far, and one that the loop began with is needed again when the loop turns. */
int machine_make_room(Allocator *allocator, RegisterSet candidates)
{
    const Label *loop = allocator->loop;
    /* A loop that is short of registers began with no invariants. */
    bool has_invariants = loop && loop->registers->occupied & ~loop->phi_registers & candidates;
    const int *at_top = has_invariants ? loop->registers->holders : NULL;
    int turn = has_invariants ? loop->end : NO_USE;
    enum { REGISTER_BITS = 6 }; /* a score ends with its register */
    uint64_t best = 0;
    while (candidates) {
        int physical = pop_register(&candidates);
        int next_use = allocator->due[physical];
        if (next_use > turn && at_top[physical] == allocator->now.holders[physical])
            next_use = turn;
        uint64_t distance = (uint64_t)(next_use - allocator->position);
        bool is_clean = !(allocator->now.dirty >> physical & 1);
        uint64_t score = distance << (REGISTER_BITS + is_clean) | physical;
        best = score > best ? score : best;
    }
    int victim = (int)(best % (1 << REGISTER_BITS));
    evict(allocator, victim);
    return victim;
}
