#include "hlo/build/formulas/gather.h"

#include "base/integer.h"

Status gather_along(HloBuilder *builder, HloInstruction *array, HloInstruction *indices, int axis,
                    int64_t batch_rank, HloInstruction **out_result)
{
    int rank = array->shape.rank, index_rank = indices->shape.rank;
    batch_rank += batch_rank < 0 ? index_rank : 0;
    if (batch_rank < 0 || batch_rank > axis || batch_rank > index_rank)
        return status_error(CODE_INVALID_ARGUMENT,
                            "batch_dims does not fit the axis and the indices");
    Arena *arena = builder->arena;
    int64_t *sizes = ARENA_ARRAY(arena, int64_t, rank), *batch = ARENA_ARRAY(arena, int64_t, rank);
    int64_t *window = ARENA_ARRAY(arena, int64_t, rank);
    int window_rank = 0;
    for (int d = 0; d < rank; d++) {
        bool is_whole = d >= batch_rank && d != axis;
        batch[d] = d;
        sizes[d] = is_whole ? array->shape.dims[d] : min_int(array->shape.dims[d], 1);
        if (is_whole)
            window[window_rank++] = d < axis ? d : d - 1 + index_rank - batch_rank;
    }
    IntList batch_dims = {(int)batch_rank, batch}, gathered = {1, &batch[axis]};
    HloIndexing *indexing = ARENA_NEW(arena, HloIndexing);
    *indexing = (HloIndexing){
        .window_dims = {window_rank, window},
        .collapsed_dims = gathered,
        .operand_batching_dims = batch_dims,
        .indices_batching_dims = batch_dims,
        .index_map = gathered,
        .index_vector_dim = index_rank,
        .slice_sizes = {rank, sizes},
    };
    *out_result =
        hlo_build(builder, (HloInstruction){HLO_GATHER, .operand_count = 2,
                                            .operands = (HloInstruction *[]){array, indices},
                                            .attributes.indexing = indexing});
    return STATUS_OK;
}
