/* Plans one computation: its dataflow, then its buffers, then a thunk for each step. */
#include "base/integer.h"
#include "plan/buffer_assignment.h"

/* An estimate: a copy counts as one operation for each f32. */
enum { BYTES_COPIED_PER_OPERATION = 4 };

static BufferSlice slice_of(const AssignedBuffer *buffer)
{
    return (BufferSlice){buffer->allocation, buffer->interval.offset, buffer->interval.size};
}

static void add_step(Planner *planner, ThunkSequence *sequence, const StepDraft *draft)
{
    int count = draft->operands.count + draft->results.count;
    Step step = {{step_run, draft->instruction, planner->thunk_count++},
                 draft->operation,
                 draft->operands.count,
                 draft->results.count,
                 ARENA_ARRAY(planner->arena, BufferSlice, count + 2),
                 ARENA_ARRAY(planner->arena, Shape, count)};
    for (int i = 0; i < count; i++) {
        const LeafValue *value = i < step.operand_count ? draft->operands.at[i]
                                                        : draft->results.at[i - step.operand_count];
        step.slices[i] = slice_of(value->buffer);
        step.shapes[i] = value->shape;
    }
    step.slices[count + 1].allocation = sequence_extra_allocation(sequence, ALLOCATION_CONSTANTS);
    int entries = count + 2;
    if (draft->operation) {
        entries += draft->operation->nested_entries + draft->operation->spare_entries;
        step.slices[count] = slice_of(draft->scratch);
        sequence->may_block |= draft->operation->may_block;
    }
    sequence->table_size = (int)max_int(sequence->table_size, entries);
    int64_t work = draft->operation ? draft->operation->work
                                    : step.slices[0].size / BYTES_COPIED_PER_OPERATION;
    sequence->work = min_int(sequence->work, INT64_MAX / 2) + min_int(work, INT64_MAX / 2);
    VECTOR_PUSH(planner->arena, &sequence->steps, step);
}

static ThunkSequence *sequence_create(Planner *planner, const HloComputation *computation,
                                      const int *aliases)
{
    ThunkSequence *sequence = ARENA_NEW(planner->arena, ThunkSequence);
    sequence->thunk = (Thunk){sequence_run, NULL, planner->thunk_count++};
    for (int k = 0; k < computation->parameters.count; k++)
        sequence->parameter_count += shape_leaf_count(computation->parameters.at[k]->shape);
    sequence->result_count = shape_leaf_count(computation->root->shape);
    sequence->aliases = ARENA_ARRAY(planner->arena, int, sequence->result_count);
    for (int i = 0; i < sequence->result_count; i++)
        sequence->aliases[i] = aliases ? aliases[i] : NOWHERE;
    return sequence;
}

Status sequence_plan(Planner *planner, const HloComputation *computation, const int *aliases,
                     bool may_decline, ThunkSequence **out_sequence)
{
    Arena *scratch = arena_create_child(planner->arena);
    ThunkSequence *sequence = *out_sequence = sequence_create(planner, computation, aliases);
    Dataflow dataflow;
    TRY(dataflow_analyse(scratch, planner, computation, sequence->aliases, &dataflow));
    StepDrafts drafts = buffer_assign(&dataflow, sequence, may_decline);
    for (int i = 0; i < drafts.count; i++)
        add_step(planner, sequence, &drafts.at[i]);
    arena_destroy(scratch);
    if (planner->listing)
        sequence_print(planner->listing, computation, sequence);
    return STATUS_OK;
}
