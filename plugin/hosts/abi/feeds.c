#include "hosts/abi/feeds.h"

#include "base/memory.h"
#include "hosts/abi/tree.h"
#include "runtime/memory/strided.h"

/* A literal's leaves, dense. One with strides is stood in for by memory of ours. */
typedef struct {
    Nodes literals;
    int count;
    Literal *arrays;
} DenseLeaves;

Status feeds_check_array(const xp_literal *literal, Shape *out_shape)
{
    TRY(abi_read_array(literal->type, literal->rank, literal->dims, out_shape));
    if (!literal->data && shape_byte_size(*out_shape) > 0)
        return status_error(CODE_INVALID_ARGUMENT, "the data pointer is null");
    return STATUS_OK;
}

static const xp_literal *leaf_at(const DenseLeaves *leaves, int index)
{
    return leaves->literals.at[index];
}

static Status open_leaves(const xp_literal *root, DenseLeaves *leaves)
{
    TRY(tree_list_literals(root, &leaves->literals));
    leaves->arrays = memory_allocate_zeroed((size_t)leaves->literals.count, sizeof(Literal));
    if (!leaves->arrays)
        return status_out_of_memory();
    for (int i = 0; i < leaves->literals.count; i++) {
        const xp_literal *literal = leaf_at(leaves, i);
        Literal array = {.data = literal->data};
        if (literal->type == XP_TUPLE)
            continue;
        TRY(feeds_check_array(literal, &array.shape));
        if (literal->strides) {
            array.data = memory_allocate((size_t)shape_byte_size(array.shape));
            if (!array.data)
                return status_out_of_memory();
        }
        leaves->literals.at[leaves->count] = (void *)literal;
        leaves->arrays[leaves->count++] = array;
    }
    return STATUS_OK;
}

static void close_leaves(DenseLeaves *leaves)
{
    for (int i = 0; i < leaves->count; i++)
        if (leaf_at(leaves, i)->strides)
            memory_free(leaves->arrays[i].data);
    memory_free(leaves->arrays);
    memory_free(leaves->literals.at);
}

Status feeds_push_literal(Device *device, const xp_literal *literal)
{
    DenseLeaves leaves = {0};
    Status status = open_leaves(literal, &leaves);
    for (int i = 0; i < leaves.count && !status_failed(status); i++)
        if (leaf_at(&leaves, i)->strides)
            strided_copy(device->platform->pool, leaves.arrays[i].shape, leaves.arrays[i].data,
                         NULL, leaf_at(&leaves, i)->data, leaf_at(&leaves, i)->strides);
    if (!status_failed(status))
        status = feed_push(&device->infeed, leaves.count, leaves.arrays);
    close_leaves(&leaves);
    return status;
}

Status feeds_pop_literal(Device *device, const xp_literal *literal, int64_t timeout)
{
    DenseLeaves leaves = {0};
    Status status = open_leaves(literal, &leaves);
    if (!status_failed(status))
        status =
            feed_pop(&device->outfeed, leaves.count, leaves.arrays, (FeedPatience){NULL, timeout});
    for (int i = 0; i < leaves.count && !status_failed(status); i++)
        if (leaf_at(&leaves, i)->strides)
            strided_copy(device->platform->pool, leaves.arrays[i].shape, leaf_at(&leaves, i)->data,
                         leaf_at(&leaves, i)->strides, leaves.arrays[i].data, NULL);
    close_leaves(&leaves);
    return status;
}
