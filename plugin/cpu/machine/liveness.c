/* The backward pass. It deletes what nothing uses, folds loads into their one user, and tells the
 * allocator when each value is next used, where it dies, and what each loop needs.
 *
 * A value lives from its definition to its last use in the order of the code, and through the whole
 * of any loop that uses it from outside. */
#include "base/integer.h"
#include "cpu/machine/program.h"

/* A use's weight is what it counts toward keeping a value in a register through a loop. A use that
 * could read memory instead saves half as much as one that needs a load of its own, and a use in an
 * inner loop counts as if that loop turned eight times. These are estimates, and only the order
 * that they give matters. To tune them, count the frame accesses in the inner loops that
 * `xla-host inspect --code` lists for the benchmark's programs. */
enum { FOLDABLE_WEIGHT = 1, REGISTER_WEIGHT = 2, INNER_LOOP_FACTOR = 8, GREATEST_WEIGHT = 1 << 24 };
/* More than any bank holds. */
enum { UNBEARABLE_PRESSURE = 64 };

typedef struct {
    Label *loop;
    int live[BANK_COUNT]; /* among the values defined directly in it */
} LoopNesting;

typedef struct {
    Program *program;
    LoopNesting *levels;
    int depth, position;
    bool flags_are_needed;
} Liveness;

static void note_invariant(Liveness *analysis, int number, int weight)
{
    Virtual *value = &analysis->program->virtuals.at[number];
    Label *loop = analysis->levels[analysis->depth].loop;
    if (value->noted_depth != analysis->depth) {
        VECTOR_PUSH(analysis->program->arena, &loop->invariants,
                    (Invariant){number, 0, value->noted_depth, value->noted_index});
        value->noted_depth = analysis->depth;
        value->noted_index = loop->invariants.count - 1;
    }
    int *total = &loop->invariants.at[value->noted_index].weight;
    *total = (int)min_int(*total + weight, GREATEST_WEIGHT);
}

/* Returns whether the value comes from outside the loop. */
static inline bool use(Liveness *analysis, Operand operand)
{
    Virtual *value = virtual_of(analysis->program, operand);
    *analysis->program->next_uses++ = value->next_use;
    value->next_use = analysis->position;
    if (!value->end) {
        value->end = analysis->position;
        analysis->levels[value->depth].live[value->bank]++;
    }
    return value->depth < analysis->depth;
}

/* Returns whether anything uses it. */
static inline bool define(Liveness *analysis, Operand operand)
{
    const Virtual *value = virtual_of(analysis->program, operand);
    analysis->levels[value->depth].live[value->bank] -= value->end != 0;
    return value->end != 0;
}

static inline void record_pressure(Liveness *analysis, const int extra[BANK_COUNT])
{
    LoopNesting *level = &analysis->levels[analysis->depth];
    int *pressure = level->loop->pressure;
    for (int bank = 0; bank < BANK_COUNT; bank++)
        pressure[bank] = (int)max_int(pressure[bank], level->live[bank] + extra[bank]);
}

static const int no_extra[BANK_COUNT];

/* Folding loads */

static inline bool is_private_load(const Program *program, Operand operand)
{
    const Virtual *value = virtual_of(program, operand);
    return value->origin != COMPUTED && value->uses == 1;
}

static inline void fold_load(Program *program, Instruction *instruction)
{
    int field = memory_field(program, instruction);
    if (field < 0 || instruction->flags & FIXED)
        return;
    if (!is_private_load(program, instruction->at[field])) {
        if (!(instruction->flags & (COMMUTES | FUSED)))
            return;
        int other = field == 2 ? 1 : SEED;
        if (instruction->flags & FUSED && is_private_load(program, instruction->at[SEED]))
            other = SEED;
        if (!is_private_load(program, instruction->at[other]))
            return;
        machine_exchange(program, instruction, other, field);
    }

    const Virtual *value = virtual_of(program, instruction->at[field]);
    const Instruction *load = &program->code.at[value->defined_at];
    bool broadcasts = value->origin == BROADCAST;
    int size = program->machine->memory_size(program->machine, instruction, field, broadcasts);
    if (!size || size > load->memory_size || (broadcasts && size != load->memory_size))
        return;
    put_memory_operand(instruction, field, address_in(load), broadcasts);
    instruction->reads |= load->reads;
}

/* Instructions */

static inline int weigh(const Program *program, const Instruction *instruction, int field)
{
    if (instruction->flags & COLD)
        return 0;
    bool may_move = instruction->flags & (COMMUTES | FUSED) && !instruction->memory_size &&
                    program->machine->memory_fields;
    return may_move || field == memory_field(program, instruction) ? FOLDABLE_WEIGHT
                                                                   : REGISTER_WEIGHT;
}

/* No value survives a call in a bank that has no callee-saved register. */
static void record_fixed_pressure(Liveness *analysis, bool calls)
{
    const Machine *machine = analysis->program->machine;
    int extra[BANK_COUNT];
    for (int bank = 0; bank < BANK_COUNT; bank++) {
        RegisterSet registers = machine->banks[bank];
        if (calls)
            extra[bank] = registers & machine->callee_saved ? 0 : UNBEARABLE_PRESSURE;
        else
            extra[bank] = __builtin_popcountll(registers & machine->fixed_registers);
    }
    record_pressure(analysis, extra);
}

static inline void analyse_instruction(Liveness *analysis, Instruction *instruction)
{
    int flags = instruction->flags;
    if (flags & DEFINES ? !define(analysis, instruction->at[0])
                        : flags & SETS_FLAGS && !analysis->flags_are_needed) {
        instruction->opcode = DELETED;
        return;
    }
    if (flags & (SETS_FLAGS | READS_FLAGS))
        analysis->flags_are_needed = flags & READS_FLAGS;

    fold_load(analysis->program, instruction);
    for (unsigned reads = instruction->reads; reads;) {
        int field = 31 - __builtin_clz(reads);
        reads ^= 1U << field;
        if (use(analysis, instruction->at[field]))
            note_invariant(analysis, number_of(instruction->at[field]),
                           weigh(analysis->program, instruction, field));
    }
    if (flags & COLD || !analysis->depth)
        return;
    if (flags & FIXED)
        record_fixed_pressure(analysis, flags & CALLS);
    else
        record_pressure(analysis, no_extra);
}

/* Edges */

static void use_arguments(Liveness *analysis, const Edge *edge, bool attract)
{
    const Label *target = edge->target;
    for (int i = target->phi_count - 1; i >= 0; i--) {
        if (!target->phis[i])
            continue;
        if (use(analysis, edge->arguments[i]))
            note_invariant(analysis, number_of(edge->arguments[i]), 0);
        if (attract)
            virtual_of(analysis->program, edge->arguments[i])->phi = number_of(target->phis[i]);
    }
}

static void enter_loop(Liveness *analysis, Label *loop)
{
    for (int i = 0; i < loop->phi_count; i++) {
        bool escapes = loop->results && define(analysis, loop->results[i]);
        if (!escapes && !virtual_of(analysis->program, loop->phis[i])->uses)
            loop->phis[i] = 0;
    }
    loop->end = analysis->position;
    loop->outer = analysis->levels[analysis->depth].loop;
    loop->outer->has_inner_loop = true;
    analysis->levels[++analysis->depth] = (LoopNesting){loop};
}

static void leave_loop(Liveness *analysis, const Label *loop)
{
    analysis->depth--;
    for (int i = 0; i < loop->invariants.count; i++) {
        const Invariant *invariant = &loop->invariants.at[i];
        Virtual *value = &analysis->program->virtuals.at[invariant->number];
        value->end = (int)max_int(value->end, loop->end);
        value->noted_depth = invariant->outer_depth;
        value->noted_index = invariant->outer_index;
        if (value->depth < analysis->depth)
            note_invariant(analysis, invariant->number, invariant->weight * INNER_LOOP_FACTOR);
    }
    record_pressure(analysis, loop->pressure);
}

static void analyse_control(Liveness *analysis, const Instruction *instruction)
{
    const Edge *edge = &analysis->program->edges.at[instruction->displacement];
    Label *target = edge->target;
    analysis->flags_are_needed = instruction->flags & READS_FLAGS;
    switch (instruction->opcode) {
    case LABEL:
        for (int i = 0; i < target->phi_count; i++)
            if (!define(analysis, target->phis[i]))
                target->phis[i] = 0;
        return;
    case LOOP_END: enter_loop(analysis, target); break;
    case LOOP_BEGIN: leave_loop(analysis, target); break;
    default: break;
    }
    use_arguments(analysis, edge, instruction->opcode != LOOP_BEGIN);
    record_pressure(analysis, no_extra);
}

void machine_analyse(Program *program)
{
    Liveness analysis = {program,
                         ARENA_ARRAY(program->arena, LoopNesting, program->greatest_depth + 1)};
    analysis.levels[0].loop = ARENA_NEW(program->arena, Label);
    program->next_uses = ARENA_ARRAY(program->arena, int, program->read_count);
    for (analysis.position = program->code.count - 1; analysis.position; analysis.position--) {
        Instruction *instruction = &program->code.at[analysis.position];
        if (instruction->opcode > DELETED)
            analyse_control(&analysis, instruction);
        else
            analyse_instruction(&analysis, instruction);
    }
}
