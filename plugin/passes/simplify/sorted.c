/* Taking an array in the order of its own argsort gives what that sort has made already. */
#include "hlo/analysis/match.h"
#include "passes/simplify/rules.h"

/* Whether it takes one element for each index, along one dimension, from the index's own row. */
static bool takes_along_axis(const HloInstruction *gather)
{
    const HloIndexing *numbers = gather->attributes.indexing;
    Shape shape = gather->operands[0]->shape;
    return shape_same_dims(gather->shape, shape) && numbers->window_dims.count == 0 &&
           numbers->index_map.count == 1 && numbers->index_vector_dim == shape.rank &&
           numbers->operand_batching_dims.count == shape.rank - 1 &&
           int_list_equal(numbers->operand_batching_dims, numbers->indices_batching_dims);
}

static bool keeps_positions(const HloInstruction *instruction)
{
    Shape shape = instruction->shape;
    return instruction->op == HLO_RESHAPE ||
           (instruction->op == HLO_CONVERT && shape_element_count(shape) <= INT32_MAX &&
            (shape.type == TYPE_S32 || shape.type == TYPE_S64));
}

HloInstruction *gather_from_sort(HloBuilder *builder, HloInstruction *gather)
{
    const HloInstruction *order = gather->operands[1];
    while (keeps_positions(order))
        order = order->operands[0];
    if (order->op != HLO_GET_TUPLE_ELEMENT || order->operands[0]->op != HLO_SORT ||
        !takes_along_axis(gather))
        return NULL;
    HloInstruction *sort = order->operands[0];
    int64_t dimension = sort->attributes.dimension;
    if (gather->attributes.indexing->index_map.at[0] != dimension ||
        !match_positions(sort->operands[order->attributes.index], dimension))
        return NULL;
    for (int i = 0; i < sort->operand_count; i++)
        if (sort->operands[i] == gather->operands[0])
            return hlo_tuple_element(builder, sort, i);
    return NULL;
}
