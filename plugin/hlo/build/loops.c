#include "hlo/build/loops.h"

#include "hlo/analysis/match.h"
#include "hlo/build/phrases.h"

enum { MOST_STEPS_WRITTEN_OUT = 32 };

void build_loop(HloBuilder *builder, int64_t trips, int count, HloInstruction **state,
                LoopStep *step, const void *context)
{
    HloInstruction **values = ARENA_ARRAY(builder->arena, HloInstruction *, count + 1);
    memcpy(values, state, count * sizeof *state);
    values[count] = build_scalar(builder, TYPE_S64, 0);
    HloInstruction *initial = hlo_tuple(builder, count + 1, values);

    HloBuilder inner = hlo_builder_begin_callee(builder, "condition");
    HloInstruction *counter =
        hlo_tuple_element(&inner, hlo_parameter(&inner, initial->shape), count);
    HloComputation *condition = hlo_builder_finish_callee(
        builder, &inner, build_compare_constant(&inner, COMPARE_LT, counter, trips));

    inner = hlo_builder_begin_callee(builder, "body");
    HloInstruction *parameter = hlo_parameter(&inner, initial->shape);
    for (int i = 0; i <= count; i++)
        values[i] = hlo_tuple_element(&inner, parameter, i);
    step(&inner, values[count], values, context);
    values[count] = build_with_constant(&inner, HLO_ADD, values[count], 1);
    HloComputation *body =
        hlo_builder_finish_callee(builder, &inner, hlo_tuple(&inner, count + 1, values));

    HloInstruction *loop = hlo_while(builder, initial, condition, body);
    for (int i = 0; i < count; i++)
        state[i] = hlo_tuple_element(builder, loop, i);
}

void build_steps(HloBuilder *builder, int64_t trips, int count, HloInstruction **state,
                 LoopStep *step, const void *context)
{
    if (trips > MOST_STEPS_WRITTEN_OUT) {
        build_loop(builder, trips, count, state, step, context);
        return;
    }
    for (int64_t i = 0; i < trips; i++)
        step(builder, build_scalar(builder, TYPE_S64, i), state, context);
}

static int result_count(const HloComputation *callee)
{
    return shape_leaf_count(callee->root->shape);
}

/* Each op of a scalar callee becomes the same op on arrays. */
static void map_by_widening(HloBuilder *builder, const HloComputation *callee,
                            HloInstruction *const *arguments, HloInstruction **out_results)
{
    HloInstruction **wide =
        ARENA_ARRAY(builder->arena, HloInstruction *, callee->instructions.count);
    for (int i = 0; i < callee->instructions.count; i++) {
        const HloInstruction *scalar = callee->instructions.at[i];
        if (scalar->op == HLO_PARAMETER) {
            wide[i] = arguments[scalar->attributes.index];
        } else if (scalar->op == HLO_CONSTANT) {
            wide[i] = build_splat(builder, hlo_append(builder, *scalar), hlo_dims(arguments[0]));
        } else if (scalar->op != HLO_TUPLE) {
            HloInstruction *operands[3] = {0};
            for (int k = 0; k < scalar->operand_count; k++)
                operands[k] = wide[scalar->operands[k]->id];
            wide[i] = build_elementwise_like(builder, scalar, operands);
        }
    }
    const HloInstruction *root = callee->root;
    for (int i = 0; i < result_count(callee); i++)
        out_results[i] = wide[(root->op == HLO_TUPLE ? root->operands[i] : root)->id];
}

/* The state is the flattened arguments, then the flattened results. */
static void map_one_element(HloBuilder *builder, HloInstruction *counter, HloInstruction **state,
                            const void *context)
{
    const HloComputation *callee = context;
    int count = callee->parameters.count;
    HloInstruction **elements = ARENA_ARRAY(builder->arena, HloInstruction *, count);
    for (int i = 0; i < count; i++)
        elements[i] = build_take(builder, state[i], 0, counter);
    HloInstruction *results = hlo_inline(builder, callee, elements);
    for (int i = 0; i < result_count(callee); i++)
        state[count + i] =
            build_put(builder, state[count + i], 0, counter, build_result(builder, results, i));
}

void build_map(HloBuilder *builder, const HloComputation *callee, HloInstruction *const *arguments,
               HloInstruction **out_results)
{
    if (match_scalar_callee(callee)) {
        map_by_widening(builder, callee, arguments, out_results);
        return;
    }
    IntList dims = hlo_dims(arguments[0]);
    int64_t length = shape_element_count(arguments[0]->shape);
    int count = callee->parameters.count, total = count + result_count(callee);
    HloInstruction **state = ARENA_ARRAY(builder->arena, HloInstruction *, total);
    for (int i = 0; i < count; i++)
        state[i] = hlo_reshape(builder, arguments[i], INT_LIST(length));
    for (int i = count; i < total; i++) {
        ElementType type = match_result_shape(callee->root, i - count).type;
        state[i] = build_zeros(builder, shape_with_type(state[0]->shape, type));
    }
    build_loop(builder, length, total, state, map_one_element, callee);
    for (int i = count; i < total; i++)
        out_results[i - count] = hlo_reshape(builder, state[i], dims);
}
