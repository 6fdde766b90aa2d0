/* Keeps a fold with a reducer of the user's own, such as logaddexp, from losing accuracy with its
 * length. Plain sums and products are left to the devices.
 *
 * The fold accumulates in a wider type. If it is long it is also taken in pairs, which is all that
 * can help an f64, and which turns one chain of dependent steps into elementwise ops. */
#include <math.h>

#include "base/integer.h"
#include "eval/eval.h"
#include "hlo/analysis/match.h"
#include "hlo/build/loops.h"
#include "hlo/build/phrases.h"
#include "passes/passes.h"
#include "passes/simplify/rules.h"

enum { LONGEST_SHORT_FOLD = 8 };

static bool is_inexact(ElementType type)
{
    return type_is_float(type_real_part(type));
}

/* Whether rounding errors can go round the fold. They cannot if it only compares and picks. */
static bool rounds(Arena *arena, const HloComputation *reducer)
{
    bool *is_rounded = ARENA_ARRAY(arena, bool, reducer->instructions.count);
    for (int i = 0; i < reducer->instructions.count; i++) {
        const HloInstruction *step = reducer->instructions.at[i];
        HloOp op = step->op;
        is_rounded[i] = op == HLO_ADD || op == HLO_SUBTRACT || op == HLO_MULTIPLY ||
                        op == HLO_FMA || hlo_op_is(op, COSTLY);
        for (int k = 0; k < step->operand_count; k++)
            is_rounded[i] |= is_rounded[step->operands[k]->id];
        is_rounded[i] &= op == HLO_TUPLE || is_inexact(step->shape.type);
    }
    return is_rounded[reducer->root->id];
}

static bool needs_steadying(HloBuilder *builder, const HloInstruction *fold)
{
    const HloComputation *reducer = fold->callees[0];
    HloOp op = match_reducer_op(reducer);
    bool is_real = !type_is_complex(fold->operands[0]->shape.type);
    return op != HLO_ADD && !(is_real && op == HLO_MULTIPLY) && match_scalar_callee(reducer) &&
           rounds(builder->arena, reducer);
}

/* Widening */

/* `least` is f32 or f64. */
static ElementType widened(ElementType type, ElementType least)
{
    if (!is_inexact(type) || type_bits(type_real_part(type)) >= type_bits(least))
        return type;
    return type_is_complex(type) ? TYPE_C128 : least;
}

/* A reducer that looks at a float's bits, or narrows one on purpose, means its types. */
static bool can_widen(const HloComputation *reducer, ElementType least)
{
    bool is_narrow = false;
    for (int i = 0; i < reducer->instructions.count; i++) {
        const HloInstruction *step = reducer->instructions.at[i];
        ElementType to = step->shape.type;
        is_narrow |= step->op == HLO_PARAMETER && widened(to, least) != to;
        if (step->op != HLO_BITCAST_CONVERT && step->op != HLO_CONVERT)
            continue;
        ElementType from = step->operands[0]->shape.type;
        if (step->op == HLO_BITCAST_CONVERT
                ? is_inexact(from) || is_inexact(to)
                : type_is_float(from) && type_is_float(to) && type_bits(to) < type_bits(from) &&
                      step != reducer->root)
            return false;
    }
    return is_narrow;
}

static HloComputation *widen_reducer(HloBuilder *caller, const HloComputation *reducer,
                                     ElementType least)
{
    HloBuilder builder = hlo_builder_begin_callee(caller, reducer->name);
    HloInstruction **wide =
        ARENA_ARRAY(builder.arena, HloInstruction *, reducer->instructions.count);
    for (int i = 0; i < reducer->instructions.count; i++) {
        HloInstruction step = *reducer->instructions.at[i];
        step.operands = ARENA_COPY(builder.arena, step.operands, step.operand_count);
        for (int k = 0; k < step.operand_count; k++)
            step.operands[k] = wide[step.operands[k]->id];
        ElementType type = widened(step.shape.type, least);
        if (step.op == HLO_TUPLE) {
            wide[i] = hlo_tuple(&builder, step.operand_count, step.operands);
        } else if (step.op == HLO_CONSTANT) {
            wide[i] = hlo_convert(&builder, hlo_append(&builder, step), type);
        } else {
            step.shape.type = type;
            wide[i] = hlo_append(&builder, step);
        }
    }
    return hlo_builder_finish_callee(caller, &builder, wide[reducer->root->id]);
}

static HloInstruction *widen(HloBuilder *builder, const HloInstruction *fold, ElementType least)
{
    HloInstruction wide = *fold;
    HloInstruction **values = ARENA_COPY(builder->arena, fold->operands, fold->operand_count);
    for (int k = 0; k < fold->operand_count; k++)
        values[k] = hlo_convert(builder, values[k], widened(values[k]->shape.type, least));
    wide.callees = (HloComputation *[]){widen_reducer(builder, fold->callees[0], least)};
    HloInstruction *results = build_like(builder, &wide, values);
    int count = fold->operand_count / 2;
    for (int k = 0; k < count; k++)
        values[k] =
            hlo_convert(builder, build_result(builder, results, k), fold->operands[k]->shape.type);
    return build_results(builder, count, values);
}

/* Associativity. HLO asks for it, yet XLA:CPU takes some folds in order, and so programs exist with
 * reducers such as a + b * b. Those are found out by an example, and stay in order. */

typedef struct {
    Arena *arena;
    const HloComputation *reducer;
    int count;
} Probe;

static Literal *probe_values(const Probe *probe, int seed)
{
    Literal *values = ARENA_ARRAY(probe->arena, Literal, probe->count);
    for (int k = 0; k < probe->count; k++) {
        ElementType type = type_real_part(probe->reducer->parameters.at[k]->shape.type);
        values[k] = literal_create(probe->arena, probe->reducer->parameters.at[k]->shape);
        double number = 2 + seed + (seed + 2 * k) % 3 + 0.375 * (k % 2 + 1);
        literal_set_float((Literal){shape_scalar(type), values[k].data}, 0, number);
    }
    return values;
}

static Literal *probe_apply(const Probe *probe, const Literal *left, const Literal *right)
{
    int count = probe->count;
    Literal *results = probe_values(probe, 0);
    void **data = ARENA_ARRAY(probe->arena, void *, 3 * (size_t)count);
    for (int k = 0; k < count; k++) {
        data[k] = left[k].data;
        data[count + k] = right[k].data;
        data[2 * count + k] = results[k].data;
    }
    Status status = eval_computation(probe->reducer, NULL, data, data + 2 * (size_t)count);
    if (status_failed(status))
        arena_abandon(status);
    return results;
}

static bool seems_associative(Arena *arena, const HloComputation *reducer)
{
    Probe probe = {arena, reducer, reducer->parameters.count / 2};
    const Literal *a = probe_values(&probe, 0), *b = probe_values(&probe, 1);
    const Literal *c = probe_values(&probe, 2);
    const Literal *from_left = probe_apply(&probe, probe_apply(&probe, a, b), c);
    const Literal *from_right = probe_apply(&probe, a, probe_apply(&probe, b, c));
    for (int k = 0; k < probe.count; k++) {
        Shape real = shape_scalar(type_real_part(a[k].shape.type));
        double left = literal_get_float((Literal){real, from_left[k].data}, 0);
        double right = literal_get_float((Literal){real, from_right[k].data}, 0);
        if (!(fabs(left - right) <= 1e-6 * fabs(left)))
            return false;
    }
    return true;
}

/* Pairs. They keep the elements in order, and need no identity. */

static HloInstruction *every_other(HloBuilder *builder, HloInstruction *array, int64_t dimension,
                                   int64_t start, int64_t count)
{
    HloSliceDimension slice[MAX_RANK];
    build_whole_slice(array->shape, slice);
    slice[dimension] = (HloSliceDimension){start, start + 2 * count - 1, 2};
    return hlo_slice(builder, array, slice);
}

/* Folds elements 2i and 2i + 1 of each of `arrays`, in place. An odd one out is left off. */
static void fold_pairs(HloBuilder *builder, const HloComputation *reducer, HloInstruction **arrays,
                       int64_t dimension)
{
    int count = reducer->parameters.count / 2;
    int64_t pairs = arrays[0]->shape.dims[dimension] / 2;
    HloInstruction **halves = ARENA_ARRAY(builder->arena, HloInstruction *, 2 * (size_t)count);
    for (int i = 0; i < 2 * count; i++)
        halves[i] = every_other(builder, arrays[i % count], dimension, i / count, pairs);
    build_map(builder, reducer, halves, arrays);
}

static HloInstruction *join(HloBuilder *builder, HloInstruction *first, HloInstruction *second,
                            int64_t dimension)
{
    return hlo_concatenate(builder, 2, (HloInstruction *[]){first, second}, dimension);
}

/* The same reduction, with its innermost dimension half as long. */
static HloInstruction *halve_reduce(HloBuilder *builder, const HloInstruction *reduce)
{
    IntList reduced = reduce->attributes.dimensions;
    int64_t dimension = reduced.at[reduced.count - 1];
    int64_t length = reduce->operands[0]->shape.dims[dimension];
    HloInstruction **operands = ARENA_COPY(builder->arena, reduce->operands, reduce->operand_count);
    fold_pairs(builder, reduce->callees[0], operands, dimension);
    for (int k = 0; length % 2 && k < reduce->operand_count / 2; k++) {
        HloInstruction *last =
            build_slice_along(builder, reduce->operands[k], dimension, length - 1, length);
        operands[k] = join(builder, operands[k], last, dimension);
    }
    return build_like(builder, reduce, operands);
}

/* The prefix folds of the pairs are the results at odd places. One more step from each of those, or
 * from the initial value, gives the rest. */
static HloInstruction *halve_cumulative(HloBuilder *builder, const HloInstruction *cumulative)
{
    int64_t dimension = cumulative->attributes.cumulative.dimension;
    int64_t length = cumulative->shape.dims[dimension], half = divide_up(length, 2);
    IntList reversed = {cumulative->attributes.cumulative.reverse, &dimension};
    HloInstruction *input = build_reverse(builder, cumulative->operands[0], reversed);
    HloInstruction forward = *cumulative, *operands[] = {input, cumulative->operands[1]};
    forward.attributes.cumulative.reverse = false;
    fold_pairs(builder, forward.callees[0], operands, dimension);
    HloInstruction *odd = build_like(builder, &forward, operands);

    HloPadDimension *padding = ARENA_ARRAY(builder->arena, HloPadDimension, input->shape.rank);
    padding[dimension] = (HloPadDimension){.low = 1, .high = length % 2 - 1};
    HloInstruction *parts[] = {hlo_pad(builder, odd, operands[1], padding),
                               every_other(builder, input, dimension, 0, half)};
    build_map(builder, forward.callees[0], parts, parts);
    padding[dimension] = (HloPadDimension){.high = length % 2};
    parts[1] = hlo_pad(builder, odd, operands[1], padding);

    Shape woven = shape_with_size(builder->arena, input->shape, (int)dimension, 2 * half);
    HloInstruction *results =
        hlo_reshape(builder, build_stack(builder, 2, parts, (int)dimension + 1),
                    (IntList){woven.rank, woven.dims});
    return build_reverse(builder, build_slice_along(builder, results, dimension, 0, length),
                         reversed);
}

/* A product rounds as often in pairs as in order, and its pairs would all err alike. */
static bool suits_pairs(Arena *arena, const HloInstruction *fold)
{
    return fold->op != HLO_REDUCE_WINDOW && fold->operands[0]->shape.rank < MAX_RANK &&
           match_reducer_op(fold->callees[0]) != HLO_MULTIPLY &&
           seems_associative(arena, fold->callees[0]);
}

/* The rules */

HloInstruction *steady_fold(HloBuilder *builder, HloInstruction *fold)
{
    if (!needs_steadying(builder, fold))
        return NULL;
    bool is_long = hlo_fold_length(fold) > LONGEST_SHORT_FOLD;
    ElementType least = is_long ? TYPE_F64 : TYPE_F32;
    if (can_widen(fold->callees[0], least))
        return widen(builder, fold, least);
    if (!is_long || !suits_pairs(builder->arena, fold))
        return NULL;
    return fold->op == HLO_REDUCE ? halve_reduce(builder, fold) : halve_cumulative(builder, fold);
}

static HloInstruction *widen_fully(HloBuilder *builder, HloInstruction *fold)
{
    bool is_fold =
        fold->op == HLO_REDUCE || fold->op == HLO_REDUCE_WINDOW || fold->op == HLO_CUMULATIVE;
    return is_fold && needs_steadying(builder, fold) && can_widen(fold->callees[0], TYPE_F64)
               ? widen(builder, fold, TYPE_F64)
               : NULL;
}

Status pass_widen_folds(HloModule *module, bool *out_changed)
{
    return sweep_module(module, widen_fully, out_changed);
}
