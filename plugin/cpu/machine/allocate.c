/* The forward pass. It gives each instruction its registers and encodes it on the spot, and then
 * wraps the kernel in a prologue and an epilogue. */
#include "cpu/machine/registers.h"

static inline bool dies(const Allocator *allocator, const Virtual *value)
{
    return value->end == allocator->position;
}

/* Ordering the sources */

/* How well a source serves as the register that an instruction overwrites. */
static inline int fitness_as_seed(const Allocator *allocator, Operand source, RegisterSet wished)
{
    const Virtual *value = value_of(allocator, source);
    if (!is_resident(value))
        return 1;
    return !dies(allocator, value) ? 0 : wished == ONLY(value->physical) ? 3 : 2;
}

/* A dying source should be the one overwritten. An absent one should be read from memory; of two,
 * the one that is not needed again so soon. */
static inline void order_sources(Allocator *allocator, Instruction *instruction)
{
    const Operand *at = instruction->at;
    if (at[SEED]) {
        RegisterSet wished = wished_register(allocator, value_of(allocator, at[0]));
        int best = SEED, best_fitness = fitness_as_seed(allocator, at[SEED], wished);
        for (int field = 1; field <= 2; field++) {
            if (!(instruction->reads >> field & 1))
                continue;
            int fitness = fitness_as_seed(allocator, at[field], wished);
            if (fitness > best_fitness) {
                best = field;
                best_fitness = fitness;
            }
        }
        if (best != SEED)
            machine_exchange(allocator->program, instruction, SEED, best);
    }
    if ((instruction->reads & 6) != 6)
        return;
    const Virtual *first = value_of(allocator, at[1]), *second = value_of(allocator, at[2]);
    if (!is_resident(first) && (is_resident(second) || second->next_use < first->next_use))
        machine_exchange(allocator->program, instruction, 1, 2);
}

/* Reading a source from its home */

static bool is_read_twice(const Instruction *instruction, int field)
{
    for (unsigned reads = instruction->reads & ~(1U << field); reads; reads &= reads - 1)
        if (number_of(instruction->at[__builtin_ctz(reads)]) == number_of(instruction->at[field]))
            return true;
    return false;
}

/* The size of an element that `instruction` can broadcast to make `pattern`, or zero. */
static int broadcast_size(const Machine *machine, const Instruction *instruction, int field,
                          int64_t pattern)
{
    int size = machine->memory_size(machine, instruction, field, true);
    bool halves_match = (uint32_t)pattern == (uint64_t)pattern >> 32;
    return size == sizeof pattern || halves_match ? size : 0;
}

/* Makes `field` a memory operand, if it can be one. */
static void read_from_home(Allocator *allocator, Instruction *instruction, int field)
{
    const Machine *machine = allocator->program->machine;
    Virtual *value = value_of(allocator, instruction->at[field]);
    if (value->home > HOME_POOL || is_read_twice(instruction, field))
        return;
    int size = machine->memory_size(machine, instruction, field, false), element = 0;
    if (!size || size > value->size)
        return;

    Address address = frame_address(value->slot);
    if (value->home == HOME_POOL) {
        address = pool_address((int32_t)value->bits);
    } else if (value->home == HOME_PATTERN) {
        if (size > (int)sizeof value->bits)
            element = broadcast_size(machine, instruction, field, value->bits);
        address = pool_address(
            machine_pool_pattern(allocator->assembler, value, element ? element : size));
    }
    put_memory_operand(instruction, field, address, element != 0);
}

/* Instructions */

/* The sources that an instruction is the last to read. */
typedef struct {
    Virtual *values[FIELD_COUNT];
    int count;
} Dying;

/* Returns the registers that the sources are in. */
static inline RegisterSet pass_sources(Allocator *allocator, const Instruction *instruction,
                                       Dying *out_dying)
{
    RegisterSet registers = 0;
    int count = 0;
    for (unsigned reads = instruction->reads; reads; reads &= reads - 1) {
        Virtual *value = value_of(allocator, instruction->at[__builtin_ctz(reads)]);
        pass_use(allocator, value);
        registers |= ONLY(value->physical);
        out_dying->values[count] = value;
        count += dies(allocator, value);
    }
    out_dying->count = count;
    return registers;
}

static inline int place_result(Allocator *allocator, Instruction *instruction, const Dying *dying,
                               RegisterSet locked)
{
    const Virtual *result = value_of(allocator, instruction->at[0]);
    if (!instruction->at[SEED]) {
        for (int i = 0; i < dying->count; i++) {
            locked &= ~ONLY(dying->values[i]->physical);
            unbind(allocator, dying->values[i]);
        }
        return take_register(allocator, result, locked);
    }
    Virtual *seed = value_of(allocator, instruction->at[SEED]);
    instruction->at[SEED] = 0;
    if (is_resident(seed) && dies(allocator, seed))
        return seed->physical;
    int physical = take_register(allocator, result, locked);
    machine_fetch(allocator, physical, seed);
    return physical;
}

static inline void allocate_instruction(Allocator *allocator, Instruction *instruction)
{
    Dying dying;
    Operand *at = instruction->at;
    RegisterSet locked = pass_sources(allocator, instruction, &dying);
    bool any_absent = locked & ONLY(NO_REGISTER);
    if (instruction->flags & (COMMUTES | FUSED) && (any_absent || at[SEED]))
        order_sources(allocator, instruction);

    int field = any_absent ? memory_field(allocator->program, instruction) : -1;
    if (field >= 0 && !is_resident(value_of(allocator, at[field])))
        read_from_home(allocator, instruction, field);

    for (unsigned reads = instruction->reads & ~(1U << SEED); reads; reads &= reads - 1) {
        field = __builtin_ctz(reads);
        int physical = ensure_resident(allocator, at[field], locked);
        locked |= ONLY(physical);
        at[field] = physical_operand(kind_of(at[field]), physical);
    }
    int result = NO_REGISTER;
    if (instruction->flags & DEFINES)
        result = place_result(allocator, instruction, &dying, locked);
    /* Only now may their slots be reused: making room could have overwritten a memory operand. */
    for (int i = 0; i < dying.count; i++)
        retire(allocator, dying.values[i]);
    if (result != NO_REGISTER) {
        bind(allocator, result, number_of(at[0]), true);
        at[0] = physical_operand(kind_of(at[0]), result);
    }
    allocator->encoding->encode(allocator->assembler, instruction);
}

/* Instructions with registers of their own */

static int allocate_call(Allocator *allocator, const Instruction *instruction)
{
    enum { FIRST_ARGUMENT = FIRST_VECTOR, SECOND_ARGUMENT, SPARE };
    RegisterSet clobbered = allocator->now.occupied & ~allocator->program->machine->callee_saved;
    for (RegisterSet set = clobbered & allocator->now.dirty; set;) {
        Virtual *value = &allocator->virtuals[allocator->now.holders[pop_register(&set)]];
        if (!dies(allocator, value))
            machine_save(allocator, value);
    }

    Virtual *first = value_of(allocator, instruction->at[1]);
    Virtual *second = instruction->at[2] ? value_of(allocator, instruction->at[2]) : NULL;
    int spare = first->physical == SPARE ? SPARE + 1 : SPARE;
    bool in_the_way = second && second->physical == FIRST_ARGUMENT;
    if (in_the_way)
        write_move(allocator, second, spare, FIRST_ARGUMENT);
    machine_fetch(allocator, FIRST_ARGUMENT, first);
    if (in_the_way)
        write_move(allocator, second, SECOND_ARGUMENT, spare);
    else if (second)
        machine_fetch(allocator, SECOND_ARGUMENT, second);
    while (clobbered)
        unbind(allocator, &allocator->virtuals[allocator->now.holders[pop_register(&clobbered)]]);

    allocator->encoding->call(allocator->assembler, instruction);
    return FIRST_ARGUMENT;
}

static void allocate_fixed(Allocator *allocator, const Instruction *instruction)
{
    Dying dying;
    pass_sources(allocator, instruction, &dying);
    int result = instruction->flags & CALLS
                     ? allocate_call(allocator, instruction)
                     : allocator->program->machine->allocate_fixed(allocator, instruction);
    for (int i = 0; i < dying.count; i++)
        retire(allocator, dying.values[i]);
    bind(allocator, result, number_of(instruction->at[0]), true);
}

int machine_allocate(Program *program)
{
    Assembler *assembler = program->assembler;
    const Machine *machine = program->machine;
    const MachineEncoding *encoding = machine->encoding;
    Allocator allocator = {program, assembler, encoding, program->virtuals.at,
                           .callee_saved = machine->callee_saved | machine->partly_saved};
    memcpy(allocator.banks, machine->banks, sizeof allocator.banks);
    for (int number = RANGE_BEGIN; number <= RANGE_END; number++)
        if (allocator.virtuals[number].end)
            bind(&allocator, machine->range_registers[number - RANGE_BEGIN], number, true);

    encoding->pad(assembler, encoding->longest_prologue);
    int body = assembler->size;
    for (allocator.position = 1; allocator.position < program->code.count; allocator.position++) {
        Instruction *instruction = &program->code.at[allocator.position];
        if (instruction->opcode == DELETED)
            continue;
        if (instruction->opcode > DELETED)
            machine_allocate_control(&allocator, instruction);
        else if (instruction->flags & FIXED)
            allocate_fixed(&allocator, instruction);
        else
            allocate_instruction(&allocator, instruction);
    }
    RegisterSet saved = allocator.touched & allocator.callee_saved;
    assembler->frame_rules.count = 0;
    encoding->epilogue(assembler, saved, program->frame_size);

    /* The prologue depends on the body, so it is written last and moved to the room before it. */
    int end = assembler->size, first_rule = assembler->frame_rules.count;
    encoding->prologue(assembler, saved, program->frame_size);
    int length = assembler->size - end;
    memcpy(assembler->code + body - length, assembler->code + end, length);
    for (int i = first_rule; i < assembler->frame_rules.count; i++)
        assembler->frame_rules.at[i].position -= assembler->size - body;
    assembler->size = end;
    return body - length;
}
