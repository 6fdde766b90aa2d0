/* A reducer or a combiner may hold any code, even loops, but kernels take only scalar
 * ops. An op with any other callee becomes a loop, which is slow and right. */
#include "hlo/analysis/match.h"
#include "hlo/build/indexing.h"
#include "hlo/build/loops.h"
#include "hlo/build/phrases.h"
#include "hlo/build/window.h"
#include "passes/expand/expand.h"

static HloInstruction **new_list(HloBuilder *builder, int count)
{
    return ARENA_ARRAY(builder->arena, HloInstruction *, count);
}

/* Moves the dimensions in `leading` to the front, and merges them into one. */
static HloInstruction *merge_in_front(HloBuilder *builder, HloInstruction *array, DimSet leading)
{
    int rank = array->shape.rank, placed = 0, merged_rank = 1;
    int64_t order[MAX_RANK], dims[MAX_RANK + 1] = {1};
    for (int d = 0; d < rank; d++) {
        if (dim_set_has(leading, d)) {
            order[placed++] = d;
            dims[0] *= array->shape.dims[d];
        }
    }
    for (int d = 0; d < rank; d++) {
        if (!dim_set_has(leading, d)) {
            order[placed++] = d;
            dims[merged_rank++] = array->shape.dims[d];
        }
    }
    array = hlo_transpose(builder, array, (IntList){rank, order});
    return hlo_reshape(builder, array, (IntList){merged_rank, dims});
}

/* The state is the accumulators, and then the inputs. */
static void reduce_step(HloBuilder *builder, HloInstruction *counter, HloInstruction **state,
                        const void *context)
{
    const HloInstruction *reduce = context;
    int count = reduce->operand_count / 2;
    HloInstruction **arguments = ARENA_COPY(builder->arena, state, 2 * (size_t)count);
    for (int i = count; i < 2 * count; i++)
        arguments[i] = build_take(builder, state[i], 0, counter);
    build_map(builder, reduce->callees[0], arguments, state);
}

/* The same, and then the mask of the padded inputs. */
static void window_step(HloBuilder *builder, HloInstruction *counter, HloInstruction **state,
                        const void *context)
{
    const HloInstruction *instruction = context;
    HloWindow window = instruction->attributes.window;
    int count = instruction->operand_count / 2;
    HloInstruction **arguments = ARENA_COPY(builder->arena, state, 2 * (size_t)count + 1);
    HloInstruction *offsets[MAX_RANK];
    window_tap_offsets(builder, window, counter, offsets);
    for (int i = count; i <= 2 * count; i++)
        arguments[i] = window_take(builder, window, state[0]->shape.dims, state[i], offsets);
    build_map(builder, instruction->callees[0], arguments, arguments);
    for (int i = 0; i < count; i++)
        state[i] = hlo_select(builder, arguments[2 * count], arguments[i], state[i]);
}

static HloInstruction *expand_reduction(HloBuilder *builder, const HloInstruction *instruction)
{
    int count = instruction->operand_count / 2;
    HloInstruction **state = new_list(builder, 2 * count + 1), **inputs = instruction->operands;
    Shape shape = match_result_shape(instruction, 0);
    for (int i = 0; i < count; i++)
        state[i] = build_splat(builder, inputs[count + i], (IntList){shape.rank, shape.dims});
    if (instruction->op == HLO_REDUCE) {
        DimSet reduced = dim_set_of(instruction->attributes.dimensions);
        for (int i = 0; i < count; i++)
            state[count + i] = merge_in_front(builder, inputs[i], reduced);
        build_loop(builder, state[count]->shape.dims[0], 2 * count, state, reduce_step,
                   instruction);
    } else {
        HloWindow window = instruction->attributes.window;
        for (int i = 0; i < count; i++)
            state[count + i] = window_pad(builder, window, inputs[i]);
        state[2 * count] = window_mask(builder, window, inputs[0]);
        build_loop(builder, window_tap_count(window), 2 * count + 1, state, window_step,
                   instruction);
    }
    return build_results(builder, count, state);
}

/* The state is the accumulator, and the array, whose elements are replaced as they are read. */
static void cumulative_step(HloBuilder *builder, HloInstruction *counter, HloInstruction **state,
                            const void *context)
{
    const HloInstruction *cumulative = context;
    int dimension = (int)cumulative->attributes.cumulative.dimension;
    if (cumulative->attributes.cumulative.reverse) {
        int64_t last = cumulative->shape.dims[dimension] - 1;
        counter = hlo_binary(builder, HLO_SUBTRACT, build_scalar(builder, TYPE_S64, last), counter);
    }
    HloInstruction *arguments[] = {state[0], build_take(builder, state[1], dimension, counter)};
    build_map(builder, cumulative->callees[0], arguments, state);
    state[1] = build_put(builder, state[1], dimension, counter, state[0]);
}

static HloInstruction *expand_cumulative(HloBuilder *builder, const HloInstruction *cumulative)
{
    int64_t dimension = cumulative->attributes.cumulative.dimension, storage[MAX_RANK];
    IntList others = dim_list_without(hlo_dims(cumulative), (DimSet)1 << dimension, storage);
    HloInstruction *state[] = {build_splat(builder, cumulative->operands[1], others),
                               cumulative->operands[0]};
    build_loop(builder, cumulative->shape.dims[dimension], 2, state, cumulative_step, cumulative);
    return state[1];
}

static DimSet index_batch_dims(const HloInstruction *scatter)
{
    int64_t vector_dim = scatter->attributes.indexing->index_vector_dim;
    return vector_dim < MAX_RANK ? ~((DimSet)1 << vector_dim) : ~(DimSet)0;
}

/* The state is the scatter's operands, with one row of indices and of updates for each trip. */
static void scatter_step(HloBuilder *builder, HloInstruction *counter, HloInstruction **state,
                         const void *context)
{
    const HloInstruction *scatter = context;
    const HloIndexing *numbers = scatter->attributes.indexing;
    int count = scatter->operand_count / 2;
    HloInstruction *starts[MAX_RANK], *batch[MAX_RANK], **updates = new_list(builder, count);
    int64_t storage[MAX_RANK];
    indexing_starts(builder, scatter, build_take(builder, state[count], 0, counter), starts);
    build_coordinates(
        builder, counter,
        dim_list_without(hlo_dims(scatter->operands[count]), ~index_batch_dims(scatter), storage),
        batch);
    for (int i = 0; i < numbers->operand_batching_dims.count; i++) {
        int64_t from = numbers->indices_batching_dims.at[i],
                to = numbers->operand_batching_dims.at[i];
        starts[to] = hlo_convert(builder, batch[from - (from > numbers->index_vector_dim)],
                                 starts[to]->shape.type);
    }
    for (int i = 0; i < count; i++)
        updates[i] = build_take(builder, state[count + 1 + i], 0, counter);
    indexing_scatter_window(builder, scatter, starts, updates, state);
}

static HloInstruction *expand_scatter(HloBuilder *builder, const HloInstruction *scatter)
{
    int count = scatter->operand_count / 2;
    HloInstruction **state = ARENA_COPY(builder->arena, scatter->operands, scatter->operand_count);
    state[count] = merge_in_front(builder, state[count], index_batch_dims(scatter));
    for (int i = count + 1; i < scatter->operand_count; i++)
        state[i] = merge_in_front(builder, state[i],
                                  ~dim_set_of(scatter->attributes.indexing->window_dims));
    build_loop(builder, state[count]->shape.dims[0], scatter->operand_count, state, scatter_step,
               scatter);
    return build_results(builder, count, state);
}

HloInstruction *expand_into_loop(HloBuilder *builder, HloInstruction *instruction)
{
    if (match_scalar_callee(instruction->callees[0]))
        return NULL;
    switch (instruction->op) {
    case HLO_CUMULATIVE: return expand_cumulative(builder, instruction);
    case HLO_SCATTER: return expand_scatter(builder, instruction);
    case HLO_REDUCE:
    case HLO_REDUCE_WINDOW: return expand_reduction(builder, instruction);
    default: hlo_op_missing(instruction->op, "the expansion into loops");
    }
}
