#include "cpu/machine/program.h"

#include "base/integer.h"

typedef struct {
    OperandKind kind;
    Home home;
    int64_t bits;
    Operand operand;
} Constant;

void machine_program_start(Program *program, Arena *arena, Assembler *assembler, int expected_size)
{
    *program = (Program){arena, assembler, assembler->machine, .frame_size = FRAME_HEADER};
    int capacity = expected_size + expected_size / 8 + 16;
    program->code.at = ARENA_ARRAY(arena, Instruction, capacity);
    program->virtuals.at = ARENA_ARRAY(arena, Virtual, capacity);
    program->code.capacity = program->virtuals.capacity = capacity;
    for (int i = 0; i <= RANGE_END; i++)
        machine_new_virtual(program, GENERAL_64);
    program->code.count = 1;
}

/* New items are still zero from the arena. */
#define EXTEND(arena, vector)                                                                      \
    ((vector)->count == (vector)->capacity                                                         \
         ? (void)((vector)->at =                                                                   \
                      vector_grow(arena, (vector)->at, &(vector)->capacity, sizeof *(vector)->at)) \
         : (void)0,                                                                                \
     &(vector)->at[(vector)->count++])

static inline Operand new_virtual(Program *program, OperandKind kind)
{
    Virtual *value = EXTEND(program->arena, &program->virtuals);
    value->kind = (uint8_t)kind;
    value->bank = kind == LANE_MASK ? MASK_BANK : kind >= VECTOR_128 ? VECTOR_BANK : GENERAL_BANK;
    value->size = (uint8_t)(kind <= GENERAL_64 ? 8 : width_of(kind));
    value->physical = value->assigned = NO_REGISTER;
    value->depth = program->depth;
    value->defined_at = program->code.count;
    value->next_use = NO_USE;
    return make_operand(kind, program->virtuals.count - 1);
}

Operand machine_new_virtual(Program *program, OperandKind kind)
{
    return new_virtual(program, kind);
}

static bool same_constant(const void *item, const void *key)
{
    const Constant *a = item, *b = key;
    return a->kind == b->kind && a->home == b->home && a->bits == b->bits;
}

Operand machine_constant(Program *program, OperandKind kind, Home home, int64_t bits)
{
    Constant key = {kind, home, bits};
    uint64_t hash = hash_combine(hash_combine(kind << 4 | home, (uint64_t)bits), 0);
    const Constant *known = table_find(&program->constants, hash, same_constant, &key);
    if (known)
        return known->operand;

    key.operand = new_virtual(program, kind);
    Virtual *value = virtual_of(program, key.operand);
    value->home = (uint8_t)home;
    value->bits = bits;
    value->depth = value->defined_at = 0;
    table_insert(program->arena, &program->constants, hash, ARENA_COPY(program->arena, &key, 1));
    return key.operand;
}

int32_t machine_pool_pattern(Assembler *assembler, Virtual *value, int size)
{
    if (value->pooled_size < size) {
        int64_t repeated[8];
        for (int i = 0; i < COUNT_OF(repeated); i++)
            repeated[i] = value->bits;
        value->pooled_size = (uint8_t)max_int(size, 8);
        value->slot = assembler_pool(assembler, repeated, value->pooled_size);
    }
    return value->slot;
}

static inline Instruction *append(Program *program, int opcode, int flags)
{
    Instruction *instruction = EXTEND(program->arena, &program->code);
    instruction->opcode = (uint16_t)opcode;
    instruction->flags = (uint16_t)(flags | program->coldness);
    return instruction;
}

static inline void count_use(Program *program, Operand operand)
{
    Virtual *value = virtual_of(program, operand);
    value->uses = value->uses || value->defined_at < program->barrier ? 2 : 1;
    program->read_count++;
}

static inline void set_source(Program *program, Instruction *instruction, int field, Operand source)
{
    instruction->at[field] = source;
    if (is_register(source)) {
        instruction->reads |= 1 << field;
        count_use(program, source);
    }
}

static Instruction *latest(Program *program)
{
    return &program->code.at[program->code.count - 1];
}

Operand machine_compute(Program *program, int opcode, OperandKind kind, Operand a, Operand b,
                        Operand c)
{
    Operand result = new_virtual(program, kind);
    Instruction *instruction = append(program, opcode, DEFINES);
    instruction->at[0] = result;
    set_source(program, instruction, 1, a);
    set_source(program, instruction, 2, b);
    set_source(program, instruction, 3, c);
    return result;
}

Operand machine_update(Program *program, int opcode, Operand seed, Operand a, Operand b)
{
    Operand result = machine_compute(program, opcode, kind_of(seed), a, b, 0);
    set_source(program, latest(program), SEED, seed);
    return result;
}

void machine_compare(Program *program, int opcode, Operand a, Operand b)
{
    Instruction *instruction = append(program, opcode, SETS_FLAGS);
    set_source(program, instruction, 0, a);
    set_source(program, instruction, 1, b);
}

Operand machine_load(Program *program, int opcode, OperandKind kind, Address address, int size)
{
    Operand result = machine_compute(program, opcode, kind, MEMORY, 0, 0);
    machine_set_address(program, address, size);
    return result;
}

void machine_store(Program *program, int opcode, Address address, int size, Operand a, Operand b)
{
    Instruction *instruction = append(program, opcode, 0);
    instruction->at[0] = MEMORY;
    set_source(program, instruction, 1, a);
    set_source(program, instruction, 2, b);
    machine_set_address(program, address, size);
    program->barrier = program->code.count;
}

void machine_control(Program *program, int opcode, Edge edge)
{
    if (opcode == LABEL || opcode == LOOP_BEGIN)
        edge.target->position = program->code.count;
    Instruction *instruction = append(program, opcode, edge.condition < ALWAYS ? READS_FLAGS : 0);
    instruction->displacement = program->edges.count;
    VECTOR_PUSH(program->arena, &program->edges, edge);
    program->barrier = program->code.count;
    for (int i = 0; opcode != LABEL && i < edge.target->phi_count; i++)
        if (edge.arguments[i])
            count_use(program, edge.arguments[i]);
}

void machine_set_mask(Program *program, Operand mask)
{
    set_source(program, latest(program), MASK, mask);
}

void machine_set_address(Program *program, Address address, int size)
{
    Instruction *instruction = latest(program);
    put_address(instruction, address, size);
    set_source(program, instruction, BASE, address.base);
    set_source(program, instruction, INDEX, address.index);
}

void machine_exchange(const Program *program, Instruction *instruction, int first, int second)
{
    Operand operand = instruction->at[first];
    instruction->at[first] = instruction->at[second];
    instruction->at[second] = operand;
    if (instruction->flags & FUSED)
        instruction->opcode =
            (uint16_t)program->machine->reorder_fused(instruction->opcode, first, second);
}
