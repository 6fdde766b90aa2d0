/* Computes before a loop what its body would compute alike on every trip, and passes it in as new
 * state. Nothing is hoisted that takes more memory than what it is made from. Movement stays in the
 * body too, where it fuses into its users for nothing. No op can trap, so hoisting out of a loop
 * that never runs is harmless. */
#include "base/integer.h"
#include "hlo/analysis/match.h"
#include "hlo/analysis/region.h"
#include "hlo/build/sweep.h"
#include "passes/passes.h"

enum { BYTES_ALWAYS_AFFORDABLE = 4096 };

/* What is known about one instruction of the body. */
typedef struct {
    bool is_invariant;
    bool stays;     /* the body still needs its value */
    bool is_copied; /* the caller needs it */
    int64_t bytes;  /* of the memory behind it */
    HloInstruction *outside;
    int element; /* its place in the state, if it is hoisted; else 0 */
} Note;

static bool is_free(const HloInstruction *instruction)
{
    switch (instruction->op) {
    case HLO_BROADCAST:
    case HLO_CONSTANT:
    case HLO_GET_TUPLE_ELEMENT:
    case HLO_IOTA:
    case HLO_RESHAPE:
    case HLO_SLICE:
    case HLO_TRANSPOSE: return true;
    default: return false;
    }
}

static void find_invariants(const HloInstruction *loop, Note *notes)
{
    const HloComputation *body = loop->callees[1];
    for (int i = 0; i < body->instructions.count; i++) {
        const HloInstruction *instruction = body->instructions.at[i];
        if (!shape_is_array(instruction->shape) || hlo_has_effect(instruction) ||
            (hlo_op_is(instruction->op, ON_HOST) && instruction->op != HLO_PARTITION_ID) ||
            instruction->op == HLO_OPT_BARRIER)
            continue;
        int64_t bytes = shape_byte_size(instruction->shape), read = 0;
        int element = region_element(instruction);
        if (element >= 0 || instruction->op == HLO_CONSTANT) {
            notes[i] = (Note){element < 0 || region_is_invariant(loop, element), .bytes = bytes};
            continue;
        }
        bool is_invariant = true;
        for (int k = 0; k < instruction->operand_count; k++) {
            is_invariant &= notes[instruction->operands[k]->id].is_invariant;
            read = max_int(read, notes[instruction->operands[k]->id].bytes);
        }
        if (is_free(instruction))
            bytes = min_int(bytes, read);
        notes[i] =
            (Note){is_invariant && bytes <= max_int(read, BYTES_ALWAYS_AFFORDABLE), .bytes = bytes};
    }
}

/* Numbers the invariants that the rest of the body reads, and returns the state's new size. */
static int choose(const HloInstruction *loop, Note *notes)
{
    const HloComputation *body = loop->callees[1];
    int count = loop->shape.rank;
    for (int i = body->instructions.count - 1; i >= 0; i--) {
        const HloInstruction *instruction = body->instructions.at[i];
        Note *note = &notes[i];
        note->stays |= !note->is_invariant;
        if (note->is_invariant && note->stays && !is_free(instruction)) {
            note->element = count++;
            note->is_copied = true;
        }
        for (int k = 0; k < instruction->operand_count && region_element(instruction) < 0; k++) {
            notes[instruction->operands[k]->id].stays |= note->stays && !note->element;
            notes[instruction->operands[k]->id].is_copied |= note->is_copied;
        }
    }
    return count;
}

/* Builds the hoisted values in the caller, and returns the loop's new operand. */
static HloInstruction *copy_out(HloBuilder *builder, const HloInstruction *loop, Note *notes,
                                int count)
{
    const HloComputation *body = loop->callees[1];
    HloInstruction **initial = ARENA_ARRAY(builder->arena, HloInstruction *, count);
    memcpy(initial, loop->operands[0]->operands, loop->shape.rank * sizeof *initial);
    for (int i = 0; i < body->instructions.count; i++) {
        if (!notes[i].is_copied)
            continue;
        const HloInstruction *instruction = body->instructions.at[i];
        if (region_element(instruction) >= 0) {
            notes[i].outside = initial[region_element(instruction)];
            continue;
        }
        HloInstruction *copy = notes[i].outside = hlo_append(builder, *instruction);
        copy->location = instruction->location;
        for (int k = 0; k < copy->operand_count; k++)
            copy->operands[k] = notes[instruction->operands[k]->id].outside;
        if (notes[i].element)
            initial[notes[i].element] = copy;
    }
    return hlo_tuple(builder, count, initial);
}

/* Turns each hoisted instruction into a read of the state, which the root hands on. */
static void read_from_state(HloComputation *body, const Note *notes, Shape state)
{
    HloBuilder builder = hlo_builder(body);
    HloInstruction *parameter = region_parameter(body);
    HloInstruction **next = ARENA_ARRAY(builder.arena, HloInstruction *, state.rank);
    memcpy(next, body->root->operands, body->root->operand_count * sizeof *next);
    parameter->shape = state;
    for (int i = 0; i < body->instructions.count; i++) {
        HloInstruction *instruction = body->instructions.at[i];
        if (!notes[i].element)
            continue;
        instruction->op = HLO_GET_TUPLE_ELEMENT;
        instruction->operands[0] = parameter;
        instruction->operand_count = 1;
        instruction->callee_count = 0;
        instruction->attributes = (HloAttributes){.index = notes[i].element};
        next[notes[i].element] = instruction;
    }
    body->root = hlo_tuple(&builder, state.rank, next);
}

/* A hoisted constant expression may have come before the parameter that it now reads. */
static void move_parameter_first(HloComputation *body)
{
    HloInstruction *parameter = region_parameter(body), **at = body->instructions.at;
    for (int i = parameter->id; i > 0; i--) {
        at[i] = at[i - 1];
        at[i]->id = i;
    }
    at[0] = parameter;
    parameter->id = 0;
}

static HloInstruction *hoist(HloBuilder *builder, HloInstruction *loop)
{
    if (loop->op != HLO_WHILE || loop->shape.rank == 0)
        return NULL;
    HloComputation *body = loop->callees[1];
    Arena *scratch = arena_create_child(builder->arena);
    Note *notes = ARENA_ARRAY(scratch, Note, body->instructions.count);
    find_invariants(loop, notes);
    int count = choose(loop, notes);
    HloInstruction *replacement = NULL;
    if (count > loop->shape.rank) {
        HloInstruction *initial = copy_out(builder, loop, notes, count);
        read_from_state(body, notes, initial->shape);
        move_parameter_first(body);
        hlo_remove_dead(body);
        region_parameter(loop->callees[0])->shape = initial->shape;
        replacement = hlo_while(builder, initial, loop->callees[0], body);
    }
    arena_destroy(scratch);
    return replacement;
}

Status pass_hoist_invariants(HloModule *module, bool *out_changed)
{
    return sweep_module(module, hoist, out_changed);
}
