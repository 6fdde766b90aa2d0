/* Gives threads a share in a scatter of many short updates to a small array, such as a histogram or
 * a segment sum. Each run of the updates goes to a copy of its own, and the copies are combined.
 * How many there are depends only on the shapes. */
#include "base/integer.h"
#include "cpu/passes/cpu_passes.h"
#include "emit/reducer.h"
#include "hlo/analysis/match.h"
#include "hlo/build/phrases.h"
#include "hlo/build/sweep.h"

/* With these, filling and combining the copies adds about a twentieth to one thread's time. */
enum {
    FEWEST_UPDATES_IN_A_RUN = 32768,
    UPDATES_PER_ELEMENT = 6, /* of a copy */
    MOST_COPIES = 16,
    LONGEST_WINDOW = 16, /* threads share longer ones by dividing the target */
};

/* The first dimension of the updates that is not a window's, and the same of the indices. */
static int updates_dimension(const HloIndexing *numbers)
{
    return __builtin_ctzll(~dim_set_of(numbers->window_dims));
}

static int indices_dimension(const HloIndexing *numbers)
{
    return numbers->index_vector_dim == 0;
}

static int64_t count_copies(const HloInstruction *scatter)
{
    const HloIndexing *numbers = scatter->attributes.indexing;
    Shape target = scatter->operands[0]->shape, updates = scatter->operands[2]->shape;
    int64_t window = 1;
    for (int i = 0; i < numbers->window_dims.count; i++)
        window *= updates.dims[numbers->window_dims.at[i]];
    if (numbers->operand_batching_dims.count > 0 || window > LONGEST_WINDOW ||
        updates.rank == numbers->window_dims.count || type_bits(target.type) < 32 ||
        max_int(max_int(target.rank, updates.rank), scatter->operands[1]->shape.rank) == MAX_RANK)
        return 1;
    int64_t count = shape_element_count(updates);
    int64_t most = min_int(count / window / FEWEST_UPDATES_IN_A_RUN,
                           count / shape_element_count(target) / UPDATES_PER_ELEMENT);
    most = min_int(min_int(most, MOST_COPIES), updates.dims[updates_dimension(numbers)]);
    return most < 2 ? 1 : (int64_t)1 << (63 - __builtin_clzll((uint64_t)most));
}

/* The list for an array that has gained a dimension at `place`. */
static IntList make_room(Arena *arena, IntList dimensions, int64_t place)
{
    int64_t *moved = ARENA_COPY(arena, dimensions.at, dimensions.count);
    for (int i = 0; i < dimensions.count; i++)
        moved[i] += moved[i] >= place;
    return (IntList){dimensions.count, moved};
}

static IntList with_dimension(Arena *arena, Shape shape, int place, int64_t size)
{
    int64_t *dims = ARENA_ARRAY(arena, int64_t, shape.rank + 1);
    for (int d = 0; d <= shape.rank; d++)
        dims[d] = d == place ? size : shape.dims[d - (d > place)];
    return (IntList){shape.rank + 1, dims};
}

static HloInstruction *cut_into_runs(HloBuilder *builder, HloInstruction *array, int dimension,
                                     int64_t count)
{
    int64_t length = array->shape.dims[dimension] / count;
    array = build_slice_along(builder, array, dimension, 0, length * count);
    int64_t *dims = ARENA_COPY(builder->arena, array->shape.dims, array->shape.rank);
    dims[dimension] = length;
    Shape run = {array->shape.type, array->shape.rank, .dims = dims};
    return hlo_reshape(builder, array, with_dimension(builder->arena, run, dimension, count));
}

static HloInstruction *scatter_into_copies(HloBuilder *builder, const HloInstruction *scatter,
                                           HloOp op, int64_t count)
{
    Arena *arena = builder->arena;
    Shape target = scatter->shape;
    HloIndexing numbers = *scatter->attributes.indexing;
    int in_indices = indices_dimension(&numbers), in_updates = updates_dimension(&numbers);
    Literal identity = reducer_identity(arena, &(Reducer){.op = op, .type = target.type});
    HloInstruction *operands[] = {build_splat(builder, hlo_constant(builder, identity),
                                              with_dimension(arena, target, 0, count)),
                                  cut_into_runs(builder, scatter->operands[1], in_indices, count),
                                  cut_into_runs(builder, scatter->operands[2], in_updates, count)};
    numbers.window_dims = make_room(arena, numbers.window_dims, in_updates);
    numbers.collapsed_dims = make_room(arena, numbers.collapsed_dims, 0);
    numbers.index_map = make_room(arena, numbers.index_map, 0);
    numbers.index_vector_dim += numbers.index_vector_dim > in_indices;
    numbers.operand_batching_dims = (IntList){1, ARENA_NEW(arena, int64_t)};
    numbers.indices_batching_dims = (IntList){1, ARENA_COPY(arena, &(int64_t){in_indices}, 1)};
    HloInstruction model = *scatter;
    model.attributes.indexing = ARENA_COPY(arena, &numbers, 1);
    return build_like(builder, &model, operands);
}

static HloInstruction *split(HloBuilder *builder, HloInstruction *scatter)
{
    if (scatter->op != HLO_SCATTER || scatter->operand_count != 3)
        return NULL;
    HloOp op = match_reducer_op(scatter->callees[0]);
    bool has_identity = op == HLO_ADD || (op != HLO_OP_COUNT && op != HLO_MULTIPLY &&
                                          !type_is_complex(scatter->shape.type));
    int64_t count = has_identity ? count_copies(scatter) : 1;
    if (count == 1)
        return NULL;
    HloInstruction *copies = scatter_into_copies(builder, scatter, op, count);
    HloInstruction *total = scatter->operands[0];
    for (int64_t i = 0; i < count; i++) {
        HloInstruction *copy = build_slice_along(builder, copies, 0, i, i + 1);
        total = hlo_binary(builder, op, total, hlo_reshape(builder, copy, hlo_dims(total)));
    }

    const HloIndexing *numbers = scatter->attributes.indexing;
    int64_t length = scatter->operands[2]->shape.dims[updates_dimension(numbers)];
    int64_t done = length - length % count;
    if (done == length)
        return total;
    HloInstruction *rest[] = {
        total,
        build_slice_along(builder, scatter->operands[1], indices_dimension(numbers), done, length),
        build_slice_along(builder, scatter->operands[2], updates_dimension(numbers), done, length)};
    return build_like(builder, scatter, rest);
}

Status pass_split_scatters(HloModule *module, bool *out_changed)
{
    return sweep_module(module, split, out_changed);
}
