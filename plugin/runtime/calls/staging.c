#include "runtime/calls/staging.h"

#include "base/integer.h"
#include "base/memory.h"
#include "runtime/memory/strided.h"

typedef struct StagedLeaf {
    const int64_t *strides; /* if the target wants other than row-major */
    int64_t offset;         /* and then, where it lies meanwhile */
    int partner;            /* the leaf on the other side of an alias, or -1 */
} StagedLeaf;

void staging_list(Arena *arena, Staging *staging, const HloInstruction *instruction)
{
    Shape sides[] = {hlo_operand_shapes(arena, instruction), instruction->shape};
    Shape leaves = shape_flatten(arena, (Shape){TYPE_TUPLE, COUNT_OF(sides), .elements = sides});
    staging->operand_count = hlo_operand_leaf_count(instruction);
    staging->result_count = leaves.rank - staging->operand_count;
    staging->arrays = ARENA_ARRAY(arena, Literal, leaves.rank);
    for (int i = 0; i < leaves.rank; i++)
        staging->arrays[i].shape = leaves.elements[i];
}

static Status plan_leaf(Arena *arena, Staging *staging, int index, IntList layout)
{
    StagedLeaf *leaf = &staging->leaves[index];
    Shape shape = staging->arrays[index].shape;
    int64_t strides[MAX_RANK];
    TRY(strided_check_layout(shape, layout));
    strided_from_layout(shape, layout, strides);
    /* An aliased operand lives in its result. */
    if (strided_is_row_major(shape, strides) ||
        (index < staging->operand_count && leaf->partner >= 0))
        return STATUS_OK;
    leaf->strides = ARENA_COPY(arena, strides, shape.rank);
    leaf->offset = staging->size;
    if (shape_byte_size(shape) > INT64_MAX / 2 - staging->size)
        return status_error(CODE_RESOURCE_EXHAUSTED, "its arrays are larger than any memory");
    staging->size += round_up(shape_byte_size(shape), MEMORY_ALIGNMENT);
    return STATUS_OK;
}

Status staging_plan(Arena *arena, Staging *staging, const HloCustomCall *call)
{
    int count = staging->operand_count + staging->result_count;
    staging->leaves = ARENA_ARRAY(arena, StagedLeaf, count);
    for (int i = 0; i < count; i++)
        staging->leaves[i].partner = -1;
    for (int i = 0; i < call->alias_count; i++) {
        const HloAlias *alias = &call->aliases[i];
        int operand = alias->operand_leaf, result = staging->operand_count + alias->result_leaf;
        if (!shape_equal(staging->arrays[operand].shape, staging->arrays[result].shape))
            return status_error(CODE_INVALID_ARGUMENT, "an alias joins arrays of different shapes");
        staging->leaves[operand].partner = result;
        staging->leaves[result].partner = operand;
    }
    for (int i = 0; i < count; i++) {
        bool is_operand = i < staging->operand_count;
        const IntList *layouts = is_operand ? call->operand_layouts : call->result_layouts;
        if (layouts)
            TRY(plan_leaf(arena, staging, i, layouts[is_operand ? i : i - staging->operand_count]));
    }
    return STATUS_OK;
}

void staging_begin(const Staging *staging, ThreadPool *pool, Literal *arrays, char *block)
{
    for (int i = 0; i < staging->operand_count + staging->result_count; i++) {
        const StagedLeaf *leaf = &staging->leaves[i];
        bool is_operand = i < staging->operand_count;
        void *home = arrays[i].data;
        if (leaf->strides)
            arrays[i].data = block + leaf->offset;

        if (is_operand && leaf->strides) {
            strided_copy(pool, arrays[i].shape, arrays[i].data, leaf->strides, home, NULL);
        } else if (!is_operand && leaf->partner >= 0) {
            Literal *operand = &arrays[leaf->partner];
            if (operand->data != arrays[i].data)
                strided_copy(pool, operand->shape, arrays[i].data, leaf->strides, operand->data,
                             NULL);
            operand->data = arrays[i].data;
        }
    }
}

void staging_end(const Staging *staging, ThreadPool *pool, const Literal *arrays,
                 void *const *results)
{
    for (int i = 0, leaf = staging->operand_count; i < staging->result_count; i++, leaf++)
        if (staging->leaves[leaf].strides)
            strided_copy(pool, arrays[leaf].shape, results[i], NULL, arrays[leaf].data,
                         staging->leaves[leaf].strides);
}

void staging_freeze(Image *image, Staging *staging)
{
    int count = staging->operand_count + staging->result_count;
    Literal *arrays = image_adopt(image, &staging->arrays, count * sizeof *arrays);
    StagedLeaf *leaves = image_adopt(image, &staging->leaves, count * sizeof *leaves);
    for (int i = 0; i < count; i++) {
        size_t size = arrays[i].shape.rank * sizeof(int64_t);
        IMAGE_CLEAR_PADDING(&arrays[i]);
        image_adopt(image, &arrays[i].shape.dims, size);
        image_adopt(image, &leaves[i].strides, size);
    }
}
