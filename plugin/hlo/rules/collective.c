/* Shape rules of the collectives. Whether their groups fit the devices is known only on linking. */
#include "hlo/collective.h"
#include "hlo/rules/rules.h"

static Status check_operands(const Inference *in)
{
    REQUIRE(in->operand_count > 0, "needs an operand");
    for (int i = 0; i < in->operand_count; i++)
        REQUIRE(!operand_shape(in, i).bounded, "cannot pass %s between devices: its size varies",
                show(in, operand_shape(in, i)));
    return STATUS_OK;
}

/* Sets the result to one array for each operand, in a tuple if there are several. */
static Status result_for_each(Inference *in, const Shape *shapes)
{
    int count = in->operand_count;
    return result_is(in, count == 1 ? shapes[0] : shape_tuple(in->arena, count, shapes));
}

static Shape *operand_shapes(const Inference *in)
{
    Shape *shapes = ARENA_ARRAY(in->arena, Shape, in->operand_count);
    for (int i = 0; i < in->operand_count; i++)
        shapes[i] = operand_shape(in, i);
    return shapes;
}

Status infer_collective_copy(Inference *in)
{
    TRY(check_operands(in));
    return result_for_each(in, operand_shapes(in));
}

Status infer_permute(Inference *in)
{
    for (IntList rest = in->attributes->collective->rows, pair; rows_next(&rest, &pair);)
        REQUIRE(pair.count == 2, "%s is not a source and a target", show_list(in, pair));
    return infer_collective_copy(in);
}

static Status check_combiner(const Inference *in)
{
    for (int i = 1; i < in->operand_count; i++)
        REQUIRE(operand_shape(in, i).type == operand_shape(in, 0).type,
                "cannot reduce %s and %s with one reducer", show(in, operand_shape(in, 0)),
                show(in, operand_shape(in, i)));
    return check_reducer(in, 0, 1);
}

Status infer_all_reduce(Inference *in)
{
    TRY(infer_collective_copy(in));
    return check_combiner(in);
}

/* Checks a collective that works in blocks along a dimension, and finds the size of its groups,
 * or 0 if it lists none. */
static Status check_blocks(const Inference *in, int64_t *out_size)
{
    TRY(check_operands(in));
    for (int i = 0; i < in->operand_count; i++)
        TRY(check_dimension(in, in->attributes->collective->dimension, operand_shape(in, i)));
    *out_size = 0;
    for (IntList rest = in->attributes->collective->rows, group; rows_next(&rest, &group);) {
        REQUIRE(!*out_size || group.count == *out_size,
                "its groups must have one size, not %" PRId64 " and %d", *out_size, group.count);
        *out_size = group.count;
    }
    return STATUS_OK;
}

Status infer_all_to_all(Inference *in)
{
    int64_t size;
    TRY(check_blocks(in, &size));
    return result_for_each(in, operand_shapes(in));
}

/* The groups may take in whole replicas or all devices, so only the program knows these sizes. */
static Status take_given_sizes(Inference *in)
{
    int64_t size, dimension = in->attributes->collective->dimension;
    TRY(check_blocks(in, &size));
    int count = in->operand_count;
    REQUIRE(count == 1 || (shape_is_tuple(in->given) && in->given.rank == count),
            "gives %d arrays, not %s", count, show(in, in->given));
    Shape *shapes = operand_shapes(in);
    for (int i = 0; i < count; i++) {
        Shape given = count == 1 ? in->given : in->given.elements[i];
        REQUIRE(shape_is_array(given) && given.rank == shapes[i].rank, "cannot make %s of %s",
                show(in, given), show(in, shapes[i]));
        shapes[i] = shape_with_size(in->arena, shapes[i], dimension, given.dims[dimension]);
    }
    return result_for_each(in, shapes);
}

Status infer_all_gather(Inference *in)
{
    return take_given_sizes(in);
}

Status infer_reduce_scatter(Inference *in)
{
    TRY(take_given_sizes(in));
    return check_combiner(in);
}

/* The runtime checks that each move lies inside its arrays. */
Status infer_reshard(Inference *in)
{
    TRY(check_operands(in));
    int count = in->operand_count;
    REQUIRE(count == 1 || (shape_is_tuple(in->given) && in->given.rank == count),
            "gives %d arrays, not %s", count, show(in, in->given));
    for (int i = 0; i < count; i++) {
        Shape given = count == 1 ? in->given : in->given.elements[i],
              operand = operand_shape(in, i);
        REQUIRE(given.type == operand.type && !given.bounded, "cannot make %s of %s",
                show(in, given), show(in, operand));
    }
    for (IntList rest = in->attributes->collective->rows, move; rows_next(&rest, &move);)
        REQUIRE(move.count >= MOVE_BOX && (move.count - MOVE_BOX) % 3 == 0 &&
                    move.count <= MOVE_BOX + 3 * MAX_RANK && move.at[MOVE_ARRAY] < count,
                "%s is not a move", show_list(in, move));
    return result_is(in, in->given);
}
