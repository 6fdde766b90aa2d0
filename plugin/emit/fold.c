/* The ops of which each element is a fold over a few others, taken in order: short reductions,
 * windows, and the convolutions whose types no routine takes. */
#include "emit/emitter.h"
#include "emit/tally.h"
#include "hlo/analysis/contraction.h"

enum { MOST_UNROLLED_TAPS = 32 };

typedef struct TapFold TapFold;

/* A fold over a box of taps. */
struct TapFold {
    Emitter *emitter;
    const HloInstruction *instruction;
    const Point *point;
    Reducer reducer;
    Element *accumulators;
    int rank;
    int64_t *sizes;
    const Index **tap;
    const Contraction *contraction; /* of a convolution */
    void (*take_tap)(TapFold *fold);
    Tally tally;
};

static TapFold fold_create(Emitter *emitter, const HloInstruction *instruction, const Point *point,
                           Reducer reducer, int rank)
{
    Arena *arena = emitter->space.arena;
    return (TapFold){emitter,
                     instruction,
                     point,
                     reducer,
                     ARENA_ARRAY(arena, Element, reducer.count),
                     rank,
                     ARENA_ARRAY(arena, int64_t, rank),
                     ARENA_ARRAY(arena, const Index *, rank)};
}

static void fold_taps(TapFold *fold, int dimension);

static int fold_lanes(const TapFold *fold)
{
    for (int d = 0; d < fold->point->rank; d++)
        if (fold->point->at[d]->lanes > 1)
            return fold->emitter->space.vector.lanes;
    return 1;
}

/* Of the dimensions from this one on. It stops counting once there are too many to unroll. */
static int64_t count_taps(const TapFold *fold, int dimension)
{
    int64_t taps = 1;
    for (int d = dimension; d < fold->rank && taps <= MOST_UNROLLED_TAPS; d++)
        taps *= fold->sizes[d];
    return taps;
}

static void read_accumulators(TapFold *fold, const ElementVariable *variables)
{
    for (int k = 0; k < fold->reducer.count; k++)
        fold->accumulators[k] = lanes_read(fold->emitter->space.builder, variables[k]);
}

static void end_loop(TapFold *fold, const ElementVariable *variables)
{
    KirBuilder *builder = fold->emitter->space.builder;
    for (int k = 0; k < fold->reducer.count; k++)
        lanes_write(builder, variables[k], fold->accumulators[k]);
    kir_end(builder);
    read_accumulators(fold, variables);
}

static void fold_in_a_loop(TapFold *fold, int dimension)
{
    IndexSpace *space = &fold->emitter->space;
    KirBuilder *builder = space->builder;
    ElementVariable *variables = ARENA_ARRAY(space->arena, ElementVariable, fold->reducer.count);
    for (int k = 0; k < fold->reducer.count; k++)
        variables[k] = lanes_variable(builder, fold->accumulators[k], fold_lanes(fold));

    int64_t size = fold->sizes[dimension];
    KirValue *begin = kir_integer(builder, KIR_I64, 0), *end = kir_integer(builder, KIR_I64, size);
    if (fold->tally.builder)
        tally_for_runs(builder, &begin, &end,
                       tally_run_length(fold->instruction->op, count_taps(fold, dimension + 1)));
    fold->tap[dimension] = index_opaque(space, kir_for(builder, begin, end, 1), size, 1, 0);
    read_accumulators(fold, variables);
    Survey *survey = fold->emitter->survey;
    int64_t cost_before = survey ? survey->cost : 0;
    fold_taps(fold, dimension + 1);
    if (survey)
        survey->cost += (survey->cost - cost_before) * (size - 1);
    end_loop(fold, variables);
    if (fold->tally.builder) {
        tally_settle(&fold->tally, fold->accumulators);
        end_loop(fold, variables);
    }
}

static void fold_taps(TapFold *fold, int dimension)
{
    if (dimension == fold->rank) {
        fold->take_tap(fold);
        return;
    }
    if (count_taps(fold, dimension) > MOST_UNROLLED_TAPS && fold->sizes[dimension] > 1) {
        fold_in_a_loop(fold, dimension);
        return;
    }
    for (int64_t i = 0; i < fold->sizes[dimension]; i++) {
        fold->tap[dimension] = index_constant(&fold->emitter->space, i);
        fold_taps(fold, dimension + 1);
    }
}

static void fold_all_taps(TapFold *fold)
{
    int64_t taps = count_taps(fold, 0);
    if (taps > MOST_UNROLLED_TAPS)
        fold->tally =
            tally_open(fold->emitter->space.builder, &fold->reducer, taps, fold_lanes(fold));
    fold_taps(fold, 0);
    fold->accumulators[0] = tally_total(&fold->tally, fold->accumulators[0]);
}

static void fold_step(TapFold *fold, const Element *elements, KirValue *inside)
{
    Emitter *emitter = fold->emitter;
    reducer_step(emitter->space.arena, emitter->space.builder, &fold->reducer, fold->accumulators,
                 elements, inside);
    if (emitter->survey)
        emitter->survey->cost += 2;
}

/* Folds in the inputs' elements at `source`, where `inside` holds. It may be NULL. */
static void fold_inputs(TapFold *fold, const Index *const *source, KirValue *inside)
{
    Emitter *emitter = fold->emitter;
    HloInstruction *const *inputs = fold->instruction->operands;
    KirValue *mask = inside ? emit_mask(emitter, fold->point, inside) : fold->point->mask;
    const Point *point = emitter_point(emitter, inputs[0]->shape, source, mask);
    Element *elements = ARENA_ARRAY(emitter->space.arena, Element, fold->reducer.count);
    for (int k = 0; k < fold->reducer.count; k++)
        elements[k] = reducer_widen(emitter->space.builder, &fold->reducer,
                                    emit_element(emitter, inputs[k], point));
    fold_step(fold, elements, inside);
}

/* Runs the fold of an op that has initial values. */
static Element *fold_from_initial_values(TapFold *fold)
{
    KirBuilder *builder = fold->emitter->space.builder;
    HloInstruction *const *initial = fold->instruction->operands + fold->reducer.count;
    for (int k = 0; k < fold->reducer.count; k++)
        fold->accumulators[k] =
            reducer_widen(builder, &fold->reducer, emit_only_element(fold->emitter, initial[k]));
    fold_all_taps(fold);
    for (int k = 0; k < fold->reducer.count; k++)
        fold->accumulators[k] =
            element_convert(builder, fold->accumulators[k], initial[k]->shape.type);
    return fold->accumulators;
}

/* Reduce */

static void take_reduced_element(TapFold *fold)
{
    IntList reduced = fold->instruction->attributes.dimensions;
    int rank = fold->instruction->operands[0]->shape.rank;
    const Index **source = ARENA_ARRAY(fold->emitter->space.arena, const Index *, rank);
    for (int d = 0, kept = 0; d < rank; d++) {
        int tap = int_list_find(reduced, d);
        source[d] = tap >= 0 ? fold->tap[tap] : fold->point->at[kept++];
    }
    fold_inputs(fold, source, NULL);
}

Element emit_short_reduce(Emitter *emitter, const HloInstruction *reduce, const Point *point)
{
    IntList reduced = reduce->attributes.dimensions;
    TapFold fold = fold_create(emitter, reduce, point, reducer_of(reduce), reduced.count);
    for (int i = 0; i < reduced.count; i++)
        fold.sizes[i] = reduce->operands[0]->shape.dims[reduced.at[i]];
    fold.take_tap = take_reduced_element;
    return fold_from_initial_values(&fold)[0];
}

/* Windows */

const Index *emit_under_tap(Emitter *emitter, HloWindowDimension window, const Index *position,
                            const Index *tap, int64_t size, KirValue **inside)
{
    IndexSpace *space = &emitter->space;
    const Index *start = index_scale(space, position, window.stride, -window.pad_low);
    const Index *dilated = index_add(space, start, tap, window.window_dilation);
    Division place = index_divide(space, dilated, window.base_dilation);
    KirValue *holds = kir_binary(space->builder, KIR_AND,
                                 emit_within(emitter, dilated, 0, size * window.base_dilation),
                                 emit_within(emitter, place.remainder, 0, 1));
    *inside = kir_binary(space->builder, KIR_AND, *inside, holds);
    return place.quotient;
}

static void take_window_element(TapFold *fold)
{
    IndexSpace *space = &fold->emitter->space;
    Shape input = fold->instruction->operands[0]->shape;
    const Index **source = ARENA_ARRAY(space->arena, const Index *, input.rank);
    KirValue *inside = kir_integer(space->builder, KIR_PRED, true);
    for (int d = 0; d < input.rank; d++)
        source[d] = emit_under_tap(fold->emitter, fold->instruction->attributes.window.at[d],
                                   fold->point->at[d], fold->tap[d], input.dims[d], &inside);
    if (!emit_is_never(inside))
        fold_inputs(fold, source, inside);
}

Element *emit_reduce_window(Emitter *emitter, const HloInstruction *reduce, const Point *point)
{
    TapFold fold = fold_create(emitter, reduce, point, reducer_of(reduce), point->rank);
    for (int d = 0; d < point->rank; d++)
        fold.sizes[d] = reduce->attributes.window.at[d].size;
    fold.take_tap = take_window_element;
    return fold_from_initial_values(&fold);
}

/* Convolution. Its taps are the window's, and then the input features of one group. */

static Element convolution_factor(TapFold *fold, int operand, const Index *const *indices,
                                  KirValue *mask)
{
    const HloInstruction *array = fold->instruction->operands[operand];
    const Point *point = emitter_point(fold->emitter, array->shape, indices, mask);
    return element_convert(fold->emitter->space.builder, emit_element(fold->emitter, array, point),
                           fold->reducer.type);
}

static void take_convolution_product(TapFold *fold)
{
    IndexSpace *space = &fold->emitter->space;
    const ContractionAxis *axes = fold->contraction->axes, *group = &axes[CONVOLUTION_GROUP];
    Shape input_shape = fold->instruction->operands[0]->shape, shape = fold->instruction->shape;
    const Index **input = ARENA_ARRAY(space->arena, const Index *, shape.rank);
    const Index **kernel = ARENA_ARRAY(space->arena, const Index *, shape.rank);
    KirValue *inside = kir_integer(space->builder, KIR_PRED, true);
    for (int d = 0; d < fold->contraction->spatial_count; d++) {
        const ContractionAxis *position = &axes[convolution_position(d)];
        HloWindowDimension window = *position->window;
        int64_t spatial = position->dimensions[ARRAY_LHS];
        input[spatial] = emit_under_tap(fold->emitter, window,
                                        fold->point->at[position->dimensions[ARRAY_RESULT]],
                                        fold->tap[d], input_shape.dims[spatial], &inside);
        kernel[axes[convolution_tap(d)].dimensions[ARRAY_RHS]] =
            window.reversed ? index_scale(space, fold->tap[d], -1, window.size - 1) : fold->tap[d];
    }
    if (emit_is_never(inside))
        return;

    const int64_t *image = axes[CONVOLUTION_IMAGE].dimensions;
    const int64_t *channel = axes[CONVOLUTION_CHANNEL].dimensions;
    const Index *feature = fold->point->at[group->dimensions[ARRAY_RESULT]];
    input[image[ARRAY_LHS]] = fold->point->at[image[ARRAY_RESULT]];
    input[channel[ARRAY_LHS]] = kernel[channel[ARRAY_RHS]] = fold->tap[fold->rank - 1];
    kernel[group->dimensions[ARRAY_RHS]] = feature;
    const Index **grouped = &input[group->dimensions[ARRAY_LHS]];
    *grouped = index_add(space, *grouped,
                         index_divide(space, feature, group->steps[ARRAY_RESULT]).quotient,
                         group->steps[ARRAY_LHS]);

    Element pixel =
        convolution_factor(fold, 0, input, emit_mask(fold->emitter, fold->point, inside));
    Element weight = convolution_factor(fold, 1, kernel, fold->point->mask);
    Element product = element_term(pixel, weight);
    fold_step(fold, &product, inside);
}

Element emit_convolution(Emitter *emitter, const HloInstruction *convolution, const Point *point)
{
    Contraction contraction;
    contraction_describe(convolution, &contraction);
    ElementType type = convolution->shape.type;
    Reducer sum = {REDUCER_MONOID, NULL, 1, HLO_ADD, contraction_sum_type(convolution)};
    TapFold fold = fold_create(emitter, convolution, point, sum, contraction.spatial_count + 1);
    for (int d = 0; d < contraction.spatial_count; d++)
        fold.sizes[d] = contraction.axes[convolution_tap(d)].size;
    fold.sizes[fold.rank - 1] = contraction.axes[CONVOLUTION_CHANNEL].size;
    fold.contraction = &contraction;
    fold.take_tap = take_convolution_product;

    fold.accumulators[0] = element_zero(emitter->space.builder, sum.type);
    fold_all_taps(&fold);
    return element_convert(emitter->space.builder, fold.accumulators[0], type);
}
