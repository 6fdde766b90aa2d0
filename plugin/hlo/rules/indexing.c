/* Shape rules of gather and scatter, which read their dimension numbers the same way. */
#include "hlo/rules/rules.h"

/* How the dimensions of the windows (a gather's result, a scatter's updates) come about. */
typedef struct {
    int rank;
    DimSet in_window;         /* these run along the operand, and the others along the indices */
    int64_t source[MAX_RANK]; /* the dimension of the one or the other */
    DimSet dropped;           /* the operand's dimensions that no window shows */
} WindowLayout;

static Status check_indices(const Inference *in, Shape operand, Shape indices)
{
    const HloIndexing *indexing = in->attributes->indexing;
    int64_t vector_dim = indexing->index_vector_dim;
    REQUIRE(type_is_integer(indices.type), "the indices must be integers, not %s",
            show(in, indices));
    REQUIRE(vector_dim >= 0 && vector_dim <= indices.rank,
            "index_vector_dim %" PRId64 " is out of range for %s", vector_dim, show(in, indices));
    int64_t length = vector_dim < indices.rank ? indices.dims[vector_dim] : 1;
    REQUIRE(indexing->index_map.count == length,
            "each index in %s has %" PRId64 " part%s, but the index map is %s", show(in, indices),
            length, length == 1 ? "" : "s", show_list(in, indexing->index_map));

    IntList operand_batch = indexing->operand_batching_dims;
    IntList indices_batch = indexing->indices_batching_dims;
    DimSet addressed = 0, batched = 0;
    TRY(collect_dimensions(in, "operand batching dimensions", operand_batch, operand.rank,
                           &addressed));
    TRY(collect_dimensions(in, "index map", indexing->index_map, operand.rank, &addressed));
    TRY(collect_dimensions(in, "index batching dimensions", indices_batch, indices.rank, &batched));
    REQUIRE(int_list_find(indices_batch, vector_dim) < 0,
            "index_vector_dim %" PRId64 " cannot be a batching dimension too", vector_dim);
    bool paired = operand_batch.count == indices_batch.count;
    for (int i = 0; paired && i < operand_batch.count; i++)
        paired = operand.dims[operand_batch.at[i]] == indices.dims[indices_batch.at[i]];
    REQUIRE(paired, "batching dimensions %s of %s do not match %s of %s",
            show_list(in, operand_batch), show(in, operand), show_list(in, indices_batch),
            show(in, indices));
    return STATUS_OK;
}

static Status lay_out_windows(const Inference *in, Shape operand, Shape indices,
                              WindowLayout *layout)
{
    const HloIndexing *indexing = in->attributes->indexing;
    TRY(check_indices(in, operand, indices));
    TRY(collect_dimensions(in, "operand batching dimensions", indexing->operand_batching_dims,
                           operand.rank, &layout->dropped));
    TRY(collect_dimensions(in, "collapsed dimensions", indexing->collapsed_dims, operand.rank,
                           &layout->dropped));
    int kept = operand.rank - __builtin_popcountll(layout->dropped);
    REQUIRE(indexing->window_dims.count == kept,
            "window dimensions %s must place the %d that are left of %s",
            show_list(in, indexing->window_dims), kept, show(in, operand));

    layout->rank = kept + indices.rank - (indexing->index_vector_dim < indices.rank);
    REQUIRE(layout->rank <= MAX_RANK, "an array cannot have %d dimensions", layout->rank);
    TRY(collect_dimensions(in, "window dimensions", indexing->window_dims, layout->rank,
                           &layout->in_window));
    TRY(check_increasing(in, "window dimensions", indexing->window_dims));

    int64_t next_of_operand = 0, next_of_indices = 0;
    for (int d = 0; d < layout->rank; d++) {
        if (dim_set_has(layout->in_window, d)) {
            while (dim_set_has(layout->dropped, next_of_operand))
                next_of_operand++;
            layout->source[d] = next_of_operand++;
        } else {
            next_of_indices += next_of_indices == indexing->index_vector_dim;
            layout->source[d] = next_of_indices++;
        }
    }
    return STATUS_OK;
}

Status infer_gather(Inference *in)
{
    Shape operand = operand_shape(in, 0), indices = operand_shape(in, 1);
    IntList sizes = in->attributes->indexing->slice_sizes;
    WindowLayout layout = {0};
    TRY(lay_out_windows(in, operand, indices, &layout));
    bool fits = sizes.count == operand.rank;
    for (int d = 0; fits && d < operand.rank; d++)
        fits = sizes.at[d] >= 0 && sizes.at[d] <= operand.dims[d];
    REQUIRE(fits, "slices of size %s do not fit in %s", show_list(in, sizes), show(in, operand));

    Dimensions dimensions = {0};
    bool moves_nothing = false;
    for (int d = 0; d < layout.rank; d++) {
        int64_t source = layout.source[d];
        if (!dim_set_has(layout.in_window, d))
            add_dimension_of(&dimensions, indices, source);
        else if (sizes.at[source] == operand.dims[source])
            add_dimension_of(&dimensions, operand, source);
        else
            add_size(&dimensions, sizes.at[source]);
        moves_nothing |= dimensions.dims[d] == 0;
    }
    for (int d = 0; d < operand.rank; d++)
        moves_nothing |= operand.dims[d] == 0;
    for (int d = 0; d < operand.rank; d++)
        REQUIRE(!dim_set_has(layout.dropped, d) || sizes.at[d] == 1 ||
                    (sizes.at[d] == 0 && moves_nothing),
                "dimension %d is collapsed, so its slice size must be 1, not %" PRId64, d,
                sizes.at[d]);
    return result_is(in, dimensions_shape(in, &dimensions, operand.type));
}

Status infer_scatter(Inference *in)
{
    REQUIRE(in->operand_count >= 3 && in->operand_count % 2,
            "takes some arrays, indices, and an update for each array, not %d operands",
            in->operand_count);
    int count = in->operand_count / 2;
    Shape operand = operand_shape(in, 0), indices = operand_shape(in, count);
    Shape updates = operand_shape(in, count + 1);
    TRY(check_same_dims(in, 0, count));
    TRY(check_same_dims(in, count + 1, count));
    for (int i = 0; i < count; i++)
        REQUIRE(operand_shape(in, i).type == operand_shape(in, count + 1 + i).type,
                "cannot update %s with %s", show(in, operand_shape(in, i)),
                show(in, operand_shape(in, count + 1 + i)));

    WindowLayout layout = {0};
    TRY(lay_out_windows(in, operand, indices, &layout));
    REQUIRE(updates.rank == layout.rank, "the updates must have %d dimensions, unlike %s",
            layout.rank, show(in, updates));
    for (int d = 0; d < layout.rank; d++) {
        if (dim_set_has(layout.in_window, d))
            REQUIRE(updates.dims[d] <= operand.dims[layout.source[d]],
                    "dimension %d of the updates %s does not fit in %s", d, show(in, updates),
                    show(in, operand));
        else
            REQUIRE(updates.dims[d] == indices.dims[layout.source[d]],
                    "dimension %d of the updates %s does not match the indices %s", d,
                    show(in, updates), show(in, indices));
    }
    TRY(check_reducer(in, 0, count));
    return result_for_each_input(in, count, operand);
}
