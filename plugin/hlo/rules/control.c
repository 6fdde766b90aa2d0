/* Shape rules of tuples, control flow, and the ops that reach outside the program. */
#include "hlo/fields.h"
#include "hlo/rules/rules.h"

Status infer_tuple(Inference *in)
{
    return result_is(in, hlo_operand_shapes(in->arena, in->instruction));
}

Status infer_tuple_element(Inference *in)
{
    Shape tuple = operand_shape(in, 0);
    int64_t index = in->attributes->index;
    REQUIRE(shape_is_tuple(tuple), "takes a tuple, not %s", show(in, tuple));
    REQUIRE(index >= 0 && index < tuple.rank, "%s has no element %" PRId64, show(in, tuple), index);
    return result_is(in, tuple.elements[index]);
}

Status infer_call(Inference *in)
{
    TRY(check_callee(in, "the function", 0, in->operand_count,
                     hlo_operand_shapes(in->arena, in->instruction).elements, NULL));
    return result_is(in, in->instruction->callees[0]->root->shape);
}

Status infer_conditional(Inference *in)
{
    int count = in->instruction->callee_count;
    REQUIRE(count > 0, "needs a branch");
    REQUIRE(in->operand_count == count + 1,
            "takes a selector and an operand for each of its %d branches, not %d operands", count,
            in->operand_count);
    Shape selector = operand_shape(in, 0);
    REQUIRE(selector.rank == 0 &&
                (selector.type == TYPE_S32 || (selector.type == TYPE_PRED && count == 2)),
            "cannot choose among %d branches with %s", count, show(in, selector));
    Shape result = in->instruction->callees[0]->root->shape;
    for (int i = 0; i < count; i++) {
        Shape argument = operand_shape(in, 1 + i);
        TRY(check_callee(in, "the branch", i, 1, &argument, &result));
    }
    return result_is(in, result);
}

Status infer_while(Inference *in)
{
    Shape state = operand_shape(in, 0), verdict = shape_scalar(TYPE_PRED);
    TRY(check_callee(in, "the condition", 0, 1, &state, &verdict));
    TRY(check_callee(in, "the body", 1, 1, &state, &state));
    return result_is(in, state);
}

Status infer_after_all(Inference *in)
{
    for (int i = 0; i < in->operand_count; i++)
        TRY(check_scalar(in, "each operand", i, TYPE_TOKEN));
    return result_is(in, shape_scalar(TYPE_TOKEN));
}

static Status check_layouts(const Inference *in, const IntList *layouts, Shape leaves)
{
    for (int i = 0; layouts && i < leaves.rank; i++)
        REQUIRE(layouts[i].count == 0 || (layouts[i].count == leaves.elements[i].rank &&
                                          int_list_is_permutation(layouts[i])),
                "%s is not a layout for %s", show_list(in, layouts[i]),
                show(in, leaves.elements[i]));
    return STATUS_OK;
}

Status infer_custom_call(Inference *in)
{
    const HloCustomCall *call = in->attributes->custom_call;
    REQUIRE(call->target, "names no target");
    REQUIRE(call->api_version >= 0 && call->api_version <= API_VERSION_TYPED_FFI,
            "'%s' has the unknown API version %d", call->target, call->api_version);
    Shape arguments = hlo_operand_shapes(in->arena, in->instruction);
    TRY(shape_check(arguments));
    Shape operands = shape_flatten(in->arena, arguments),
          results = shape_flatten(in->arena, in->given);
    TRY(check_layouts(in, call->operand_layouts, operands));
    TRY(check_layouts(in, call->result_layouts, results));

    bool *aliased = ARENA_ARRAY(in->arena, bool, (size_t)results.rank);
    for (int i = 0; i < call->alias_count; i++) {
        int result = call->aliases[i].result_leaf, operand = call->aliases[i].operand_leaf;
        REQUIRE(result >= 0 && result < results.rank && operand >= 0 && operand < operands.rank,
                "'%s' cannot alias result %d to operand %d: it has %d and %d", call->target, result,
                operand, results.rank, operands.rank);
        REQUIRE(!aliased[result], "'%s' aliases result %d twice", call->target, result);
        aliased[result] = true;
        REQUIRE(shape_byte_size(results.elements[result]) ==
                    shape_byte_size(operands.elements[operand]),
                "'%s' cannot alias the result %s to the operand %s", call->target,
                show(in, results.elements[result]), show(in, operands.elements[operand]));
    }
    return result_is(in, in->given);
}

Status infer_receive(Inference *in)
{
    TRY(check_scalar(in, "the operand", 0, TYPE_TOKEN));
    REQUIRE(shape_is_tuple(in->given) && in->given.rank >= 1 &&
                in->given.elements[in->given.rank - 1].type == TYPE_TOKEN,
            "gives its data and a token, not %s", show(in, in->given));
    return result_is(in, in->given);
}

Status infer_send(Inference *in)
{
    REQUIRE(in->operand_count >= 1, "needs a token");
    TRY(check_scalar(in, "the last operand", in->operand_count - 1, TYPE_TOKEN));
    return result_is(in, shape_scalar(TYPE_TOKEN));
}

Status infer_id(Inference *in)
{
    return result_is(in, shape_scalar(TYPE_U32));
}
