/* The moves on an edge, which must act as if they all happened at once. Memory is written first,
 * while the registers are as they were; then registers change places; then the rest are fetched. */
#include "cpu/machine/registers.h"

typedef struct {
    Allocator *allocator;
    const Edge *edge;
    /* For each phi: a spare slot with a copy of its argument, whose own is overwritten; or zero. */
    int32_t *copies;
    /* The register through which memory is copied, or NO_REGISTER; and its value, while parked. */
    int carrier;
    const Virtual *parked;
} EdgeMoves;

static bool is_in(const Allocator *allocator, int physical, int bank)
{
    return allocator->banks[bank] & ONLY(physical);
}

static void return_carrier(EdgeMoves *crossing)
{
    if (crossing->parked)
        read_frame(crossing->allocator, crossing->parked, crossing->carrier, PARKING);
    crossing->parked = NULL;
    crossing->carrier = NO_REGISTER;
}

static int borrow_carrier(EdgeMoves *crossing, int bank)
{
    Allocator *allocator = crossing->allocator;
    if (is_in(allocator, crossing->carrier, bank))
        return crossing->carrier;
    return_carrier(crossing);
    RegisterSet free = allocator->banks[bank] & ~allocator->now.occupied;
    crossing->carrier = best_register(allocator, free ? free : allocator->banks[bank]);
    allocator->touched |= ONLY(crossing->carrier);
    if (!free) {
        crossing->parked = &allocator->virtuals[allocator->now.holders[crossing->carrier]];
        write_frame(allocator, crossing->parked, PARKING, crossing->carrier);
    }
    return crossing->carrier;
}

static Virtual *argument_of(const EdgeMoves *crossing, int index)
{
    return value_of(crossing->allocator, crossing->edge->arguments[index]);
}

static void fetch_argument(const EdgeMoves *crossing, int to, int index)
{
    Virtual *argument = argument_of(crossing, index);
    if (crossing->copies && crossing->copies[index])
        read_frame(crossing->allocator, argument, to, crossing->copies[index]);
    else
        machine_fetch(crossing->allocator, to, argument);
}

/* Memory */

static void save_what_leaves_registers(Allocator *allocator, const Label *target)
{
    RegisterSet unsaved = allocator->now.dirty;
    for (RegisterSet set = target->registers->dirty & ~target->phi_registers; set;) {
        int number = target->registers->holders[pop_register(&set)];
        unsaved &= ~ONLY(allocator->virtuals[number].physical);
    }
    while (unsaved) {
        Virtual *value = &allocator->virtuals[allocator->now.holders[pop_register(&unsaved)]];
        if (reaches(value, target))
            machine_save(allocator, value);
    }
}

/* When a loop turns, one of its phis may be another's argument. */
static void copy_endangered_arguments(EdgeMoves *crossing)
{
    Allocator *allocator = crossing->allocator;
    const Label *target = crossing->edge->target;
    for (int i = 0; i < target->phi_count; i++) {
        Virtual *argument = argument_of(crossing, i);
        if (!target->phis[i] || argument->defined_at != target->position ||
            argument->physical != NO_REGISTER || argument->assigned != NO_REGISTER ||
            argument == value_of(allocator, target->phis[i]))
            continue;
        if (!crossing->copies)
            crossing->copies = ARENA_ARRAY(allocator->program->arena, int32_t, target->phi_count);
        int carrier = borrow_carrier(crossing, argument->bank);
        machine_fetch(allocator, carrier, argument);
        crossing->copies[i] = machine_take_slot(allocator, argument->size);
        write_frame(allocator, argument, crossing->copies[i], carrier);
    }
    return_carrier(crossing);
}

static void write_phi_slots(EdgeMoves *crossing, bool from_registers)
{
    Allocator *allocator = crossing->allocator;
    const Label *target = crossing->edge->target;
    for (int i = 0; i < target->phi_count; i++) {
        const Virtual *phi = value_of(allocator, target->phis[i]);
        const Virtual *argument = argument_of(crossing, i);
        int from = argument->physical;
        if (!target->phis[i] || phi->assigned != NO_REGISTER ||
            (from != NO_REGISTER) != from_registers)
            continue;
        if (argument->slot == phi->slot && !(allocator->now.dirty & ONLY(from)))
            continue;
        if (!from_registers) {
            from = borrow_carrier(crossing, phi->bank);
            fetch_argument(crossing, from, i);
        }
        write_frame(allocator, phi, phi->slot, from);
    }
    return_carrier(crossing);
}

/* Registers */

typedef struct {
    RegisterSet pending;
    uint8_t sources[REGISTER_COUNT]; /* NO_REGISTER is the parking place */
    uint8_t readers[NO_REGISTER + 1];
} Permutation;

static void want(Permutation *permutation, int to, int from)
{
    if (from == to || from == NO_REGISTER)
        return;
    permutation->pending |= ONLY(to);
    permutation->sources[to] = (uint8_t)from;
    permutation->readers[from]++;
}

/* Does the move to `to`, and then each move that was waiting for the last one's source. */
static void unwind(Allocator *allocator, const RegisterFile *file, Permutation *permutation, int to)
{
    while (permutation->pending & ONLY(to) && !permutation->readers[to]) {
        const Virtual *like = &allocator->virtuals[file->holders[to]];
        int from = permutation->sources[to];
        if (from == NO_REGISTER)
            read_frame(allocator, like, to, PARKING);
        else
            write_move(allocator, like, to, from);
        permutation->pending &= ~ONLY(to);
        permutation->readers[from]--;
        to = from;
    }
}

static void permute(Allocator *allocator, const RegisterFile *file, Permutation *permutation)
{
    for (RegisterSet set = permutation->pending; set;)
        unwind(allocator, file, permutation, pop_register(&set));
    /* Only cycles remain. Setting one value aside opens each. */
    while (permutation->pending) {
        int to = first_register(permutation->pending), from = permutation->sources[to];
        const Virtual *like = &allocator->virtuals[file->holders[to]];
        RegisterSet free = allocator->banks[like->bank] & ~file->occupied;
        int aside = free ? best_register(allocator, free) : NO_REGISTER;
        if (free)
            write_move(allocator, like, aside, from);
        else
            write_frame(allocator, like, PARKING, from);
        allocator->touched |= ONLY(aside);
        permutation->sources[to] = (uint8_t)aside;
        permutation->readers[from]--;
        unwind(allocator, file, permutation, from);
    }
}

static void fill_registers(const EdgeMoves *crossing)
{
    Allocator *allocator = crossing->allocator;
    const Label *target = crossing->edge->target;
    const RegisterFile *file = target->registers;
    Permutation permutation = {0};
    RegisterSet absent = 0;
    int phi_in[REGISTER_COUNT];
    for (int i = 0; i < target->phi_count; i++)
        if (target->phis[i] && value_of(allocator, target->phis[i])->assigned != NO_REGISTER)
            phi_in[value_of(allocator, target->phis[i])->assigned] = i;
    for (RegisterSet set = file->occupied; set;) {
        int to = pop_register(&set);
        const Virtual *source = target->phi_registers & ONLY(to)
                                    ? argument_of(crossing, phi_in[to])
                                    : &allocator->virtuals[file->holders[to]];
        want(&permutation, to, source->physical);
        absent |= source->physical == NO_REGISTER ? ONLY(to) : 0;
    }
    permute(allocator, file, &permutation);
    while (absent) {
        int to = pop_register(&absent);
        if (target->phi_registers & ONLY(to))
            fetch_argument(crossing, to, phi_in[to]);
        else
            machine_fetch(allocator, to, &allocator->virtuals[file->holders[to]]);
    }
}

void machine_conform(Allocator *allocator, const Edge *edge)
{
    EdgeMoves crossing = {allocator, edge, .carrier = NO_REGISTER};
    save_what_leaves_registers(allocator, edge->target);
    copy_endangered_arguments(&crossing);
    write_phi_slots(&crossing, true);
    write_phi_slots(&crossing, false);
    fill_registers(&crossing);
    for (int i = 0; crossing.copies && i < edge->target->phi_count; i++)
        if (crossing.copies[i])
            machine_free_slot(allocator, crossing.copies[i], argument_of(&crossing, i)->size);
}
