/* The ops that fold elements with a callee, from the initial value and in row-major order. */
#include <string.h>

#include "eval/number.h"
#include "eval/ops.h"
#include "eval/walk.h"
#include "hlo/analysis/match.h"

/* A running fold over the op's inputs, whose initial values follow them as operands. */
typedef struct {
    EvalCall *call;
    int count;
    void **arguments; /* the accumulators, then the next elements */
    /* A plain sum or product of floats is kept here instead, and rounded only when it is read. */
    enum { FOLD_CALLEE, FOLD_SUM, FOLD_PRODUCT } method;
    long double real, imaginary;
} RunningFold;

static RunningFold fold_create(EvalCall *call)
{
    RunningFold fold = {call, call->instruction->operand_count / 2};
    Number *accumulators = ARENA_ARRAY(eval_scratch(call), Number, fold.count);
    fold.arguments = ARENA_ARRAY(eval_scratch(call), void *, 2 * (size_t)fold.count);
    for (int k = 0; k < fold.count; k++)
        fold.arguments[k] = &accumulators[k];

    HloOp op = match_reducer_op(call->instruction->callees[0]);
    ElementType type = eval_operand_shape(call, 0).type;
    if (type_is_float(type_real_part(type)) && op == HLO_ADD)
        fold.method = FOLD_SUM;
    else if (type_is_float(type) && op == HLO_MULTIPLY)
        fold.method = FOLD_PRODUCT;
    return fold;
}

static void fold_begin(RunningFold *fold)
{
    void *const *initial = fold->call->operands + fold->count;
    if (fold->method != FOLD_CALLEE) {
        double complex value =
            number_load_inexact(eval_operand_shape(fold->call, 0).type, *initial);
        fold->real = creal(value);
        fold->imaginary = cimag(value);
        return;
    }
    for (int k = 0; k < fold->count; k++)
        memcpy(fold->arguments[k], initial[k], type_size(eval_operand_shape(fold->call, k).type));
}

static void fold_take(RunningFold *fold, int64_t offset)
{
    EvalCall *call = fold->call;
    void **elements = fold->arguments + fold->count;
    for (int k = 0; k < fold->count; k++)
        elements[k] = eval_element(call->operands[k], eval_operand_shape(call, k).type, offset);
    if (fold->method == FOLD_CALLEE) {
        eval_apply(call, 0, fold->arguments, fold->arguments);
        return;
    }
    double complex value = number_load_inexact(eval_operand_shape(call, 0).type, elements[0]);
    if (fold->method == FOLD_PRODUCT) {
        fold->real *= creal(value);
    } else {
        fold->real += creal(value);
        fold->imaginary += cimag(value);
    }
}

static void fold_write(const RunningFold *fold, int64_t offset)
{
    for (int k = 0; k < fold->count; k++) {
        ElementType type = eval_operand_shape(fold->call, k).type;
        void *result = eval_element(fold->call->results[k], type, offset);
        if (fold->method == FOLD_CALLEE)
            memcpy(result, fold->arguments[k], type_size(type));
        else
            number_store_inexact(type, result,
                                 number_pair((double)fold->real, (double)fold->imaginary));
    }
}

void eval_reduce(EvalCall *call)
{
    Shape input = eval_operand_shape(call, 0);
    IntList dimensions = call->instruction->attributes.dimensions;
    Walk kept, reduced;
    walk_start(&kept);
    walk_add_others(&kept, input, dim_set_of(dimensions));
    walk_start(&reduced);
    walk_add_listed(&reduced, input, dimensions);

    RunningFold fold = fold_create(call);
    for (int64_t i = 0; i < kept.count; i++, walk_next(&kept)) {
        fold_begin(&fold);
        for (int64_t j = 0; j < reduced.count; j++, walk_next(&reduced))
            fold_take(&fold, kept.offset + reduced.offset);
        fold_write(&fold, i);
    }
}

void eval_cumulative(EvalCall *call)
{
    Shape shape = call->instruction->shape;
    int64_t dimension = call->instruction->attributes.cumulative.dimension;
    int64_t length = shape.dims[dimension], strides[MAX_RANK];
    shape_strides(shape, strides);
    Walk rows;
    walk_start(&rows);
    walk_add_others(&rows, shape, (uint64_t)1 << dimension);

    RunningFold fold = fold_create(call);
    for (int64_t i = 0; i < rows.count; i++, walk_next(&rows)) {
        fold_begin(&fold);
        for (int64_t j = 0; j < length; j++) {
            int64_t index = call->instruction->attributes.cumulative.reverse ? length - 1 - j : j;
            fold_take(&fold, rows.offset + index * strides[dimension]);
            fold_write(&fold, rows.offset + index * strides[dimension]);
        }
    }
}

static void walk_taps(Walk *taps, HloWindow window)
{
    walk_start(taps);
    for (int d = 0; d < window.count; d++)
        walk_add(taps, window.at[d].size, 0);
}

/* As in XLA, padding and holes contribute nothing, so the initial value counts once. */
void eval_reduce_window(EvalCall *call)
{
    HloWindow window = call->instruction->attributes.window;
    Shape shape = call->instruction->shape;
    Walk input, windows, taps;
    walk_array(&input, eval_operand_shape(call, 0));
    walk_array(&windows, shape_is_tuple(shape) ? shape.elements[0] : shape);
    walk_taps(&taps, window);

    RunningFold fold = fold_create(call);
    for (int64_t i = 0; i < windows.count; i++, walk_next(&windows)) {
        fold_begin(&fold);
        for (int64_t j = 0; j < taps.count; j++, walk_next(&taps)) {
            int64_t offset = walk_window_offset(window, &input, windows.index, taps.index);
            if (offset >= 0)
                fold_take(&fold, offset);
        }
        fold_write(&fold, i);
    }
}

void eval_select_and_scatter(EvalCall *call)
{
    HloWindow window = call->instruction->attributes.window;
    ElementType type = call->instruction->shape.type, input_type = eval_operand_shape(call, 0).type;
    Walk input, windows, taps;
    walk_array(&input, eval_operand_shape(call, 0));
    walk_array(&windows, eval_operand_shape(call, 1));
    walk_taps(&taps, window);
    for (int64_t i = 0; i < input.count; i++)
        memcpy(eval_element(call->results[0], type, i), call->operands[2], type_size(type));

    for (int64_t i = 0; i < windows.count; i++, walk_next(&windows)) {
        int64_t selected = -1;
        for (int64_t j = 0; j < taps.count; j++, walk_next(&taps)) {
            int64_t offset = walk_window_offset(window, &input, windows.index, taps.index);
            uint8_t keep = offset < 0;
            if (offset >= 0 && selected >= 0)
                eval_apply(call, 0,
                           (void *[]){eval_element(call->operands[0], input_type, selected),
                                      eval_element(call->operands[0], input_type, offset)},
                           (void *[]){&keep});
            selected = keep ? selected : offset;
        }
        if (selected < 0)
            continue;
        void *arguments[] = {eval_element(call->results[0], type, selected),
                             eval_element(call->operands[1], type, i)};
        eval_apply(call, 1, arguments, arguments);
    }
}

void eval_map(EvalCall *call)
{
    const HloInstruction *map = call->instruction;
    void **arguments = ARENA_ARRAY(eval_scratch(call), void *, map->operand_count);
    for (int64_t i = 0, count = shape_element_count(map->shape); i < count; i++) {
        for (int k = 0; k < map->operand_count; k++)
            arguments[k] = eval_element(call->operands[k], eval_operand_shape(call, k).type, i);
        eval_apply(call, 0, arguments,
                   (void *[]){eval_element(call->results[0], map->shape.type, i)});
    }
}
