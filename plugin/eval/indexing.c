/* Gather and scatter. Both pair each index vector with a window of the operand. */
#include <string.h>

#include "base/integer.h"
#include "eval/number.h"
#include "eval/ops.h"
#include "eval/walk.h"

typedef struct {
    const HloIndexing *numbers;
    Literal indices;
    int64_t component_stride; /* within one index vector */
    Walk operand;
    int64_t window_sizes[MAX_RANK]; /* by operand dimension */
    /* In step: each index vector, and its window in the array of windows. */
    Walk vectors, windows;
    /* In step: the elements of one window, in the operand and in the array of windows. */
    Walk in_operand, in_window;
} Indexer;

static void indexer_start(Indexer *indexer, const EvalCall *call, int indices, Shape windows)
{
    const HloIndexing *numbers = call->instruction->attributes.indexing;
    indexer->numbers = numbers;
    indexer->indices = (Literal){eval_operand_shape(call, indices), call->operands[indices]};
    walk_array(&indexer->operand, eval_operand_shape(call, 0));

    Shape shape = indexer->indices.shape;
    bool has_vector_dim = numbers->index_vector_dim < shape.rank;
    int64_t strides[MAX_RANK];
    shape_strides(shape, strides);
    indexer->component_stride = has_vector_dim ? strides[numbers->index_vector_dim] : 0;
    walk_start(&indexer->vectors);
    walk_add_others(&indexer->vectors, shape,
                    has_vector_dim ? (uint64_t)1 << numbers->index_vector_dim : 0);
    walk_start(&indexer->windows);
    walk_add_others(&indexer->windows, windows, dim_set_of(numbers->window_dims));

    walk_start(&indexer->in_window);
    walk_add_listed(&indexer->in_window, windows, numbers->window_dims);
    walk_start(&indexer->in_operand);
    DimSet absent =
        dim_set_of(numbers->collapsed_dims) | dim_set_of(numbers->operand_batching_dims);
    for (int d = 0; d < indexer->operand.rank; d++) {
        indexer->window_sizes[d] = 1;
        if (absent >> d & 1)
            continue;
        indexer->window_sizes[d] = indexer->in_window.dims[indexer->in_operand.rank];
        walk_add(&indexer->in_operand, indexer->window_sizes[d], indexer->operand.strides[d]);
    }
}

/* Puts both element walks on the current window, moved if need be to lie inside the operand.
 * Returns whether it was inside to begin with. */
static bool indexer_place_window(Indexer *indexer)
{
    const HloIndexing *numbers = indexer->numbers;
    ElementType type = indexer->indices.shape.type;
    int64_t offset = 0;
    bool inside = true;
    for (int i = 0; i < numbers->index_map.count; i++) {
        int64_t d = numbers->index_map.at[i];
        int64_t at = indexer->vectors.offset + i * indexer->component_stride;
        int64_t start = number_load_index(type, eval_element(indexer->indices.data, type, at));
        int64_t moved = clamp_int(start, 0, indexer->operand.dims[d] - indexer->window_sizes[d]);
        inside &= moved == start;
        offset += moved * indexer->operand.strides[d];
    }
    for (int i = 0; i < numbers->operand_batching_dims.count; i++) {
        int64_t d = numbers->indices_batching_dims.at[i];
        offset += indexer->vectors.index[d - (d > numbers->index_vector_dim)] *
                  indexer->operand.strides[numbers->operand_batching_dims.at[i]];
    }
    indexer->in_operand.offset = offset;
    indexer->in_window.offset = indexer->windows.offset;
    return inside;
}

static void indexer_next(Indexer *indexer)
{
    walk_next(&indexer->vectors);
    walk_next(&indexer->windows);
}

void eval_gather(EvalCall *call)
{
    Shape shape = call->instruction->shape;
    Indexer indexer;
    indexer_start(&indexer, call, 1, shape);
    if (indexer.operand.count == 0) {
        memset(call->results[0], 0, shape_byte_size(shape));
        return;
    }
    for (int64_t i = 0; i < indexer.vectors.count; i++, indexer_next(&indexer)) {
        indexer_place_window(&indexer);
        walk_copy(shape.type, &indexer.in_window, call->results[0], &indexer.in_operand,
                  call->operands[0]);
    }
}

/* As in XLA, a window that is partly outside the operand is dropped whole. */
void eval_scatter(EvalCall *call)
{
    int count = call->instruction->operand_count / 2;
    for (int k = 0; k < count; k++)
        if (call->results[k] != call->operands[k])
            memcpy(call->results[k], call->operands[k],
                   shape_byte_size(eval_operand_shape(call, k)));

    void **arguments = ARENA_ARRAY(eval_scratch(call), void *, 2 * (size_t)count);
    void *const *updates = call->operands + count + 1;
    Indexer indexer;
    indexer_start(&indexer, call, count, eval_operand_shape(call, count + 1));
    if (indexer.operand.count == 0)
        return;
    for (int64_t i = 0; i < indexer.vectors.count; i++, indexer_next(&indexer)) {
        if (!indexer_place_window(&indexer))
            continue;
        for (int64_t j = 0; j < indexer.in_window.count; j++) {
            for (int k = 0; k < count; k++) {
                ElementType type = eval_operand_shape(call, k).type;
                arguments[k] = eval_element(call->results[k], type, indexer.in_operand.offset);
                arguments[count + k] = eval_element(updates[k], type, indexer.in_window.offset);
            }
            eval_apply(call, 0, arguments, arguments);
            walk_next(&indexer.in_operand);
            walk_next(&indexer.in_window);
        }
    }
}
