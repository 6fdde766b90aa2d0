/* Registers across branches and loops. The first edge to reach a label decides what the registers
 * hold there, and later edges conform. So a rare branch pays for its own spills, and a loop decides
 * once, before its first turn, what stays in registers. */
#include "base/integer.h"
#include "cpu/machine/registers.h"

static int size_of(RegisterSet set)
{
    return __builtin_popcountll(set);
}

static void adopt(Allocator *allocator, const RegisterFile *file)
{
    for (RegisterSet set = allocator->now.occupied; set;)
        allocator->virtuals[allocator->now.holders[pop_register(&set)]].physical = NO_REGISTER;
    allocator->now.occupied = allocator->now.dirty = 0;
    for (RegisterSet set = file->occupied; set;) {
        int physical = pop_register(&set);
        bind(allocator, physical, file->holders[physical], file->dirty & ONLY(physical));
    }
}

static void pass_arguments(Allocator *allocator, const Edge *edge)
{
    for (int i = 0; i < edge->target->phi_count; i++)
        if (edge->target->phis[i])
            pass_use(allocator, value_of(allocator, edge->arguments[i]));
}

static void retire_arguments(Allocator *allocator, const Edge *edge)
{
    for (int i = 0; i < edge->target->phi_count; i++) {
        Virtual *argument = value_of(allocator, edge->arguments[i]);
        if (edge->target->phis[i] && argument->end == allocator->position)
            retire(allocator, argument);
    }
}

/* Deciding what a label holds */

static void keep(const Allocator *allocator, RegisterFile *file, int physical)
{
    file_put(file, physical, allocator->now.holders[physical],
             allocator->now.dirty & ONLY(physical));
}

static void assign_phi(Allocator *allocator, Label *label, int index, int physical)
{
    value_of(allocator, label->phis[index])->assigned = (uint8_t)physical;
    file_put(label->registers, physical, number_of(label->phis[index]), true);
    label->phi_registers |= ONLY(physical);
}

/* Up to `room[bank]` phis get registers, their arguments' own if possible. The rest get slots. */
static void place_phis(Allocator *allocator, const Edge *edge, int room[BANK_COUNT])
{
    Label *label = edge->target;
    int chosen[REGISTER_COUNT], chosen_count = 0;
    for (int i = 0; i < label->phi_count; i++) {
        if (!label->phis[i])
            continue;
        Virtual *phi = value_of(allocator, label->phis[i]);
        int physical = value_of(allocator, edge->arguments[i])->physical;
        if (room[phi->bank]-- <= 0)
            phi->slot = machine_take_slot(allocator, phi->size);
        else if (physical != NO_REGISTER && !(label->registers->occupied & ONLY(physical)))
            assign_phi(allocator, label, i, physical);
        else
            chosen[chosen_count++] = i;
    }
    for (int i = 0; i < chosen_count; i++) {
        const Virtual *phi = value_of(allocator, label->phis[chosen[i]]);
        RegisterSet free = allocator->banks[phi->bank] & ~label->registers->occupied;
        RegisterSet wished = free & wished_register(allocator, phi);
        assign_phi(allocator, label, chosen[i],
                   wished ? first_register(wished) : best_register(allocator, free));
    }
}

static void plan_join(Allocator *allocator, const Edge *edge)
{
    RegisterFile *file = ARENA_NEW(allocator->program->arena, RegisterFile);
    edge->target->registers = file;
    for (RegisterSet set = allocator->now.occupied; set;) {
        int physical = pop_register(&set);
        if (reaches(&allocator->virtuals[allocator->now.holders[physical]], edge->target))
            keep(allocator, file, physical);
    }
    int room[BANK_COUNT];
    for (int bank = 0; bank < BANK_COUNT; bank++)
        room[bank] = size_of(allocator->banks[bank] & ~file->occupied);
    place_phis(allocator, edge, room);
}

/* Puts the loop's `room` heaviest invariants of `bank` in `out_chosen`, and returns how many. */
static int choose_invariants(const Allocator *allocator, const Label *loop, int bank, int room,
                             const Invariant **out_chosen)
{
    int count = 0;
    bool overflows = false;
    for (int i = 0; room > 0 && i < loop->invariants.count; i++) {
        const Invariant *invariant = &loop->invariants.at[i];
        if (!invariant->weight || allocator->virtuals[invariant->number].bank != bank)
            continue;
        overflows |= count == room;
        int at = count < room ? count++ : room;
        for (; at > 0 && out_chosen[at - 1]->weight < invariant->weight; at--)
            out_chosen[at] = out_chosen[at - 1];
        out_chosen[at] = invariant;
    }
    /* Those left out need a register to pass through. */
    return count - overflows;
}

/* Keeps what deserves to stay, adds what must be fetched to `absent`, and returns how many phis
 * may have registers. */
static int plan_bank(const Allocator *allocator, Label *loop, int bank, int *absent,
                     int *absent_count)
{
    int size = size_of(allocator->banks[bank]), phi_count = 0;
    for (int i = 0; i < loop->phi_count; i++)
        phi_count += loop->phis[i] && value_of(allocator, loop->phis[i])->bank == bank;
    int room = size - (int)max_int(loop->pressure[bank], phi_count);
    if (room <= 0)
        return (int)max_int(phi_count + room, size / 2);

    const Invariant *chosen[REGISTER_COUNT];
    int count = choose_invariants(allocator, loop, bank, room, chosen);
    for (int i = 0; i < count; i++) {
        int physical = allocator->virtuals[chosen[i]->number].physical;
        if (physical == NO_REGISTER)
            absent[(*absent_count)++] = chosen[i]->number;
        else
            keep(allocator, loop->registers, physical);
    }
    /* Values that only pass by may stay in what is left, short of one. */
    RegisterSet others =
        allocator->now.occupied & allocator->banks[bank] & ~loop->registers->occupied;
    for (room -= count + 1; room > 0 && others;) {
        int physical = pop_register(&others);
        if (reaches(&allocator->virtuals[allocator->now.holders[physical]], loop)) {
            keep(allocator, loop->registers, physical);
            room--;
        }
    }
    return phi_count;
}

static void plan_loop(Allocator *allocator, const Edge *edge)
{
    Label *loop = edge->target;
    loop->registers = ARENA_NEW(allocator->program->arena, RegisterFile);
    int room[BANK_COUNT], absent[REGISTER_COUNT], absent_count = 0;
    for (int bank = 0; bank < BANK_COUNT; bank++)
        room[bank] = plan_bank(allocator, loop, bank, absent, &absent_count);
    place_phis(allocator, edge, room);
    for (int i = 0; i < absent_count; i++) {
        RegisterSet bank = allocator->banks[allocator->virtuals[absent[i]].bank];
        int physical = best_register(allocator, bank & ~loop->registers->occupied);
        file_put(loop->registers, physical, absent[i], false);
    }
}

/* The four instructions */

static void jump(Allocator *allocator, const Edge *edge)
{
    Assembler *assembler = allocator->assembler;
    Label *target = edge->target;
    if (!target->registers)
        plan_join(allocator, edge);

    int start = assembler->size;
    int skip = allocator->encoding->jump_ahead(assembler, opposite(edge->condition), 0);
    int moves = assembler->size;
    machine_conform(allocator, edge);
    if (skip && assembler->size == moves) {
        assembler->size = start;
        target->jumps = allocator->encoding->jump_ahead(assembler, edge->condition, target->jumps);
    } else {
        if (target->position != allocator->position + 1)
            target->jumps = allocator->encoding->jump_ahead(assembler, ALWAYS, target->jumps);
        allocator->encoding->land(assembler, skip);
    }
    retire_arguments(allocator, edge);
}

static void begin_loop(Allocator *allocator, const Edge *edge)
{
    Assembler *assembler = allocator->assembler;
    Label *loop = edge->target;
    plan_loop(allocator, edge);
    machine_conform(allocator, edge);
    retire_arguments(allocator, edge);
    adopt(allocator, loop->registers);
    for (int i = 0; i < loop->phi_count; i++) {
        if (!loop->phis[i])
            continue;
        Virtual *phi = value_of(allocator, loop->phis[i]);
        phi->shares_slot = phi->assigned == NO_REGISTER;
        if (!phi->end)
            unbind(allocator, phi);
    }
    allocator->loop = loop;

    loop->jumps = allocator->encoding->jump_ahead(assembler, edge->condition, 0);
    if (!loop->has_inner_loop)
        allocator->encoding->pad(assembler,
                                 -assembler->size & (allocator->encoding->loop_alignment - 1));
    loop->offset = assembler->size;
}

/* After the loop, each phi's place passes to its result. */
static void hand_over_phis(Allocator *allocator, const Label *loop)
{
    for (int i = 0; i < loop->phi_count; i++) {
        if (!loop->phis[i])
            continue;
        Virtual *phi = value_of(allocator, loop->phis[i]);
        Virtual *result = loop->results ? value_of(allocator, loop->results[i]) : NULL;
        bool escapes = result && result->end;
        unbind(allocator, phi);
        if (phi->assigned != NO_REGISTER) {
            if (escapes)
                bind(allocator, phi->assigned, number_of(loop->results[i]), true);
        } else if (escapes) {
            result->slot = phi->slot;
        } else {
            machine_free_slot(allocator, phi->slot, phi->size);
        }
    }
}

static void end_loop(Allocator *allocator, const Edge *edge)
{
    Label *loop = edge->target;
    machine_conform(allocator, edge);
    allocator->encoding->jump_back(allocator->assembler, edge->condition, loop->offset);
    allocator->encoding->land(allocator->assembler, loop->jumps);

    retire_arguments(allocator, edge);
    adopt(allocator, loop->registers);
    hand_over_phis(allocator, loop);
    for (int i = 0; i < loop->invariants.count; i++) {
        Virtual *value = &allocator->virtuals[loop->invariants.at[i].number];
        if (value->end == allocator->position)
            retire(allocator, value);
    }
    allocator->loop = loop->outer->registers ? loop->outer : NULL;
}

void machine_allocate_control(Allocator *allocator, const Instruction *instruction)
{
    const Edge *edge = &allocator->program->edges.at[instruction->displacement];
    if (instruction->opcode == LABEL) {
        allocator->encoding->land(allocator->assembler, edge->target->jumps);
        /* No edge leaves a loop that never ends. */
        if (edge->target->registers)
            adopt(allocator, edge->target->registers);
        return;
    }
    pass_arguments(allocator, edge);
    if (instruction->opcode == JUMP)
        jump(allocator, edge);
    else if (instruction->opcode == LOOP_BEGIN)
        begin_loop(allocator, edge);
    else
        end_loop(allocator, edge);
}
