/* Makes one collective of several, so that the devices meet once for all of a model's gradients. A
 * collective, and all that uses it, is put off for as long as others like it keep coming. */
#include "hlo/analysis/match.h"
#include "hlo/build/phrases.h"
#include "hlo/collective.h"
#include "passes/spmd/steps.h"

enum {
    WAITING = -1, /* in place of an id */
    /* Past this, a rendezvous costs nothing beside the copying, and more would only hold memory. */
    LARGEST_BATCH = 32 << 20,
};

typedef struct {
    HloBuilder builder;
    Arena *scratch;
    HloInstructions batch, users; /* the collectives that are put off, and what waits for them */
    int64_t size;                 /* of the batch, in bytes */
    bool changed;
} Batcher;

static void keep(Batcher *batcher, HloInstruction *instruction)
{
    HloInstructions *list = &batcher->builder.computation->instructions;
    instruction->id = list->count;
    VECTOR_PUSH(batcher->builder.arena, list, instruction);
}

static bool can_join(const HloInstruction *first, const HloInstruction *next)
{
    const HloCollective *a = first->attributes.collective, *b = next->attributes.collective;
    if (first->op != next->op || first->op == HLO_RESHARD)
        return first->op == next->op;
    if (first->op == HLO_ALL_REDUCE) {
        HloOp op = match_reducer_op(first->callees[0]);
        if (op == HLO_OP_COUNT || op != match_reducer_op(next->callees[0]) ||
            first->shape.type != next->shape.type)
            return false;
    }
    return int_list_equal(a->rows, b->rows) && (a->channel > 0) == (b->channel > 0) &&
           a->has_global_ids == b->has_global_ids && a->dimension == b->dimension;
}

static const HloCollective *join_moves(Arena *arena, const HloInstructions *batch)
{
    RowsBuilder moves = {0};
    for (int i = 0; i < batch->count; i++) {
        for (IntList rest = batch->at[i]->attributes.collective->rows, move;
             rows_next(&rest, &move);) {
            int start = moves.count;
            rows_add(arena, &moves, move);
            moves.at[start + MOVE_ARRAY] = i;
        }
    }
    HloCollective collective = {{moves.count, moves.at}};
    return ARENA_COPY(arena, &collective, 1);
}

/* Each of the batch becomes an element of the joint result, so its users need not change. */
static void join_batch(Batcher *batcher)
{
    const HloInstructions *batch = &batcher->batch;
    Arena *arena = batcher->builder.arena;
    HloInstruction joint = *batch->at[0];
    Shape *shapes = ARENA_ARRAY(batcher->scratch, Shape, batch->count);
    joint.operand_count = batch->count;
    joint.operands = ARENA_ARRAY(batcher->scratch, HloInstruction *, batch->count);
    for (int i = 0; i < batch->count; i++) {
        joint.operands[i] = batch->at[i]->operands[0];
        shapes[i] = batch->at[i]->shape;
    }
    joint.shape = shape_tuple(arena, batch->count, shapes);
    if (joint.op == HLO_RESHARD)
        joint.attributes.collective = join_moves(arena, batch);

    HloInstruction *tuple = hlo_append(&batcher->builder, joint);
    for (int i = 0; i < batch->count; i++) {
        HloInstruction *element = batch->at[i];
        element->op = HLO_GET_TUPLE_ELEMENT;
        element->operands[0] = tuple;
        element->callee_count = 0;
        element->attributes = (HloAttributes){.index = i};
    }
    batcher->changed = true;
}

static void flush(Batcher *batcher)
{
    if (batcher->batch.count > 1)
        join_batch(batcher);
    for (int i = 0; i < batcher->batch.count; i++)
        keep(batcher, batcher->batch.at[i]);
    for (int i = 0; i < batcher->users.count; i++)
        keep(batcher, batcher->users.at[i]);
    batcher->batch.count = batcher->users.count = 0;
    batcher->size = 0;
}

static void visit(Batcher *batcher, HloInstruction *instruction)
{
    bool waits = false;
    for (int i = 0; i < instruction->operand_count; i++)
        waits |= instruction->operands[i]->id == WAITING;
    bool is_collective =
        hlo_op_is(instruction->op, IS_COLLECTIVE) && instruction->operand_count == 1;
    if (batcher->batch.count && hlo_has_effect(instruction) &&
        (waits || !is_collective || batcher->size > LARGEST_BATCH ||
         !can_join(batcher->batch.at[0], instruction))) {
        flush(batcher);
        waits = false;
    }
    if (!is_collective && !waits) {
        keep(batcher, instruction);
        return;
    }
    HloInstructions *list = is_collective ? &batcher->batch : &batcher->users;
    VECTOR_PUSH(batcher->scratch, list, instruction);
    instruction->id = WAITING;
    batcher->size += is_collective ? shape_byte_size(instruction->shape) : 0;
}

Status spmd_combine(HloModule *module, bool *out_changed)
{
    Arena *scratch = arena_create_child(module->arena);
    for (int c = 0; c < module->computations.count; c++) {
        HloComputation *computation = module->computations.at[c];
        HloInstructions old = computation->instructions;
        computation->instructions = (HloInstructions){0};
        Batcher batcher = {hlo_builder(computation), scratch};
        for (int i = 0; i < old.count; i++)
            visit(&batcher, old.at[i]);
        flush(&batcher);
        if (batcher.changed)
            *out_changed = true;
    }
    arena_destroy(scratch);
    hlo_module_prune(module);
    return STATUS_OK;
}
