#include "passes/updates/place.h"

#include "hlo/analysis/match.h"
#include "hlo/analysis/progression.h"
#include "hlo/build/loops.h"
#include "hlo/build/phrases.h"

enum {
    SHORTEST_ONE_HOT = 128, /* an estimate of the comparisons that one scattered element costs */
    DEEPEST_READ = 3,
};

bool is_edit(const HloInstruction *instruction)
{
    return instruction->op == HLO_DYNAMIC_UPDATE_SLICE ||
           (instruction->op == HLO_SCATTER && instruction->operand_count == 3);
}

HloInstruction *edit_values(const HloInstruction *edit)
{
    return edit->operands[edit->op == HLO_SCATTER ? 2 : 1];
}

bool edit_replaces(const HloInstruction *edit)
{
    return edit->op != HLO_SCATTER || edit->callees[0]->root == edit->callees[0]->parameters.at[1];
}

Place place_of_edit(const HloInstruction *edit)
{
    Place place = {.dims = hlo_dims(edit), .windows = hlo_dims(edit_values(edit))};
    if (edit->op == HLO_SCATTER) {
        place.indices = edit->operands[1];
        place.numbers = edit->attributes.indexing;
    } else {
        place.starts = edit->operands + 2;
    }
    return place;
}

Place place_of_positions(Arena *arena, int64_t size, HloInstruction *indices)
{
    static const int64_t first = 0;
    HloIndexing numbers = {.collapsed_dims = {1, &first},
                           .index_map = {1, &first},
                           .index_vector_dim = indices->shape.rank};
    return (Place){.dims = int_list_copy(arena, INT_LIST(size)),
                   .windows = hlo_dims(indices),
                   .indices = indices,
                   .numbers = ARENA_COPY(arena, &numbers, 1)};
}

/* An operand of a comparison without its broadcast, and the dimensions along which it varies. */
typedef struct {
    HloInstruction *source;
    DimSet varies;
} Comparand;

static Comparand comparand_of(const HloInstruction *predicate, HloInstruction *operand)
{
    bool is_spread = operand->op == HLO_BROADCAST;
    Comparand comparand = {.source = is_spread ? operand->operands[0] : operand};
    for (int d = 0; d < comparand.source->shape.rank; d++) {
        int64_t place = is_spread ? operand->attributes.dimensions.at[d] : d;
        if (predicate->op == HLO_BROADCAST)
            place = predicate->attributes.dimensions.at[place];
        comparand.varies |= (DimSet)1 << place;
    }
    return comparand;
}

/* One window for each index, which spans the dimensions that the index does not vary along. */
static Place place_of_picks(Arena *arena, IntList dims, int64_t picked, Comparand index)
{
    int64_t *windows = ARENA_ARRAY(arena, int64_t, 4 * (size_t)dims.count);
    int64_t *spanned = windows + dims.count, *batches = spanned + dims.count;
    int64_t *pairs = batches + dims.count;
    int rank = 0, count = 0;
    for (int d = 0; d < dims.count; d++) {
        if (d == picked)
            continue;
        if (dim_set_has(index.varies, d)) {
            pairs[count] = count;
            batches[count++] = d;
        } else {
            spanned[rank - count] = rank;
        }
        windows[rank++] = dims.at[d];
    }
    IntList along = int_list_copy(arena, INT_LIST(picked));
    HloIndexing numbers = {.window_dims = {rank - count, spanned},
                           .collapsed_dims = along,
                           .operand_batching_dims = {count, batches},
                           .indices_batching_dims = {count, pairs},
                           .index_map = along,
                           .index_vector_dim = count};
    return (Place){.dims = dims,
                   .windows = {rank, windows},
                   .indices = index.source,
                   .numbers = ARENA_COPY(arena, &numbers, 1)};
}

bool place_of_one_hot(Arena *arena, HloInstruction *predicate, Place *out_place)
{
    const HloInstruction *test =
        predicate->op == HLO_BROADCAST ? predicate->operands[0] : predicate;
    if (test->op != HLO_COMPARE || test->attributes.compare.direction != COMPARE_EQ)
        return false;
    for (int side = 0; side < 2; side++) {
        Comparand positions = comparand_of(predicate, test->operands[side]);
        Comparand index = comparand_of(predicate, test->operands[!side]);
        Shape shape = positions.source->shape;
        IndexRun run;
        if (shape.rank == 1 && shape.dims[0] >= SHORTEST_ONE_HOT &&
            !(positions.varies & index.varies) && type_is_integer(shape.type) &&
            progression_runs(positions.source, 1, &run) == 1 && run.start == 0 && run.step == 1) {
            *out_place = place_of_picks(arena, hlo_dims(predicate),
                                        __builtin_ctzll(positions.varies), index);
            return true;
        }
    }
    return false;
}

bool place_equal(Place a, Place b)
{
    if (a.indices != b.indices || !int_list_equal(a.dims, b.dims) ||
        !int_list_equal(a.windows, b.windows))
        return false;
    if (a.starts)
        return memcmp(a.starts, b.starts, a.dims.count * sizeof *a.starts) == 0;
    const HloIndexing *x = a.numbers, *y = b.numbers;
    return x->index_vector_dim == y->index_vector_dim &&
           int_list_equal(x->index_map, y->index_map) &&
           int_list_equal(x->window_dims, y->window_dims) &&
           int_list_equal(x->collapsed_dims, y->collapsed_dims) &&
           int_list_equal(x->operand_batching_dims, y->operand_batching_dims) &&
           int_list_equal(x->indices_batching_dims, y->indices_batching_dims);
}

/* A program's claim that its indices are unique is not relied on, since a false one is harmless
 * everywhere else. */
bool place_overlaps(Place place)
{
    for (int d = 0; place.indices && d < place.indices->shape.rank; d++)
        if (place.indices->shape.dims[d] > 1 && d != place.numbers->index_vector_dim &&
            int_list_find(place.numbers->indices_batching_dims, d) < 0)
            return true;
    return false;
}

int64_t place_size(Place place)
{
    return shape_element_count((Shape){.rank = place.windows.count, .dims = place.windows.at});
}

static IntList window_sizes(Arena *arena, Place place)
{
    const HloIndexing *numbers = place.numbers;
    DimSet absent =
        dim_set_of(numbers->collapsed_dims) | dim_set_of(numbers->operand_batching_dims);
    int64_t *sizes = ARENA_ARRAY(arena, int64_t, place.dims.count);
    for (int d = 0, next = 0; d < place.dims.count; d++)
        sizes[d] = dim_set_has(absent, d) ? 1 : place.windows.at[numbers->window_dims.at[next++]];
    return (IntList){place.dims.count, sizes};
}

static HloInstruction *read_memory(HloBuilder *builder, Place place, HloInstruction *array)
{
    array = hlo_reshape(builder, array, place.dims);
    if (place.starts)
        return hlo_dynamic_slice(builder, array, place.starts, place.windows);
    HloIndexing *numbers = ARENA_COPY(builder->arena, place.numbers, 1);
    numbers->slice_sizes = window_sizes(builder->arena, place);
    numbers->unique_indices = false;
    return hlo_build(builder,
                     (HloInstruction){HLO_GATHER, .operand_count = 2,
                                      .operands = (HloInstruction *[]){array, place.indices},
                                      .attributes.indexing = numbers});
}

/* Goes past ops that would else have to be computed in full. */
static HloInstruction *read_through(HloBuilder *builder, Place place, HloInstruction *array,
                                    int depth)
{
    array = without_reshapes(array);
    if (depth == DEEPEST_READ)
        return read_memory(builder, place, array);
    if (array->op == HLO_SELECT || array->op == HLO_COMPARE) {
        HloInstruction *operands[3] = {0};
        for (int k = 0; k < array->operand_count; k++)
            operands[k] = read_through(builder, place, array->operands[k], depth + 1);
        return build_elementwise_like(builder, array, operands);
    }
    if (!is_edit(array) || !place_equal(place_of_edit(array), place) || place_overlaps(place))
        return read_memory(builder, place, array);
    if (edit_replaces(array))
        return edit_values(array);
    if (match_reducer_op(array->callees[0]) == HLO_OP_COUNT)
        return read_memory(builder, place, array);
    HloInstruction *values[] = {read_through(builder, place, array->operands[0], depth + 1),
                                edit_values(array)};
    build_map(builder, array->callees[0], values, values);
    return values[0];
}

HloInstruction *place_read(HloBuilder *builder, Place place, HloInstruction *array)
{
    return read_through(builder, place, array, 0);
}

static HloInstruction *scatter(HloBuilder *builder, Place place, HloInstruction *array,
                               HloInstruction *values, HloComputation *combiner)
{
    HloInstruction *operands[] = {hlo_reshape(builder, array, place.dims), place.indices, values};
    HloInstruction *edit =
        hlo_build(builder, (HloInstruction){HLO_SCATTER, .operand_count = 3, .operands = operands,
                                            .callee_count = 1, .callees = &combiner,
                                            .attributes.indexing = place.numbers});
    return hlo_reshape(builder, edit, hlo_dims(array));
}

HloInstruction *place_write(HloBuilder *builder, Place place, HloInstruction *array,
                            HloInstruction *values)
{
    if (place.starts) {
        HloInstruction *target = hlo_reshape(builder, array, place.dims);
        return hlo_reshape(builder, hlo_dynamic_update(builder, target, values, place.starts),
                           hlo_dims(array));
    }
    HloBuilder inner = hlo_builder_begin_callee(builder, "replace");
    hlo_parameter(&inner, shape_scalar(array->shape.type));
    HloInstruction *value = hlo_parameter(&inner, shape_scalar(array->shape.type));
    return scatter(builder, place, array, values,
                   hlo_builder_finish_callee(builder, &inner, value));
}

HloInstruction *place_add(HloBuilder *builder, Place place, HloInstruction *array,
                          HloInstruction *values)
{
    if (!place.starts)
        return scatter(builder, place, array, values,
                       hlo_reducer(builder, HLO_ADD, array->shape.type));
    return place_write(builder, place, array,
                       hlo_binary(builder, HLO_ADD, read_memory(builder, place, array), values));
}

static HloInstruction *is_inside(HloBuilder *builder, Place place)
{
    HloInstruction *inside =
        build_splat(builder, build_scalar(builder, TYPE_PRED, true), place.windows);
    const HloIndexing *numbers = place.numbers;
    IntList sizes = window_sizes(builder->arena, place);
    int64_t vectors[MAX_RANK], mapping[MAX_RANK];
    IntList dims = dim_list_without(place.windows, dim_set_of(numbers->window_dims), vectors);
    for (int d = 0, next = 0; d < place.windows.count; d++)
        if (int_list_find(numbers->window_dims, d) < 0)
            mapping[next++] = d;
    for (int i = 0; i < numbers->index_map.count; i++) {
        int64_t d = numbers->index_map.at[i];
        HloInstruction *start = place.indices;
        if (numbers->index_vector_dim < start->shape.rank)
            start = build_slice_along(builder, start, numbers->index_vector_dim, i, i + 1);
        start = hlo_convert(builder, hlo_reshape(builder, start, dims), TYPE_S64);
        HloInstruction *fits = hlo_binary(
            builder, HLO_AND, build_compare_constant(builder, COMPARE_GE, start, 0),
            build_compare_constant(builder, COMPARE_LE, start, place.dims.at[d] - sizes.at[d]));
        fits = hlo_broadcast(builder, fits, place.windows, (IntList){dims.count, mapping});
        inside = hlo_binary(builder, HLO_AND, inside, fits);
    }
    return inside;
}

HloInstruction *place_positions(HloBuilder *builder, Place place, HloInstruction *positions)
{
    positions = place_read(builder, place, positions);
    return place.starts ? positions
                        : hlo_select(builder, is_inside(builder, place), positions,
                                     hlo_fill_integer(builder, positions->shape, -1));
}

HloInstruction *build_positions(HloBuilder *builder, Shape shape)
{
    HloInstruction *all =
        build_iota(builder, position_type(shape), INT_LIST(shape_element_count(shape)), 0);
    return hlo_reshape(builder, all, (IntList){shape.rank, shape.dims});
}

ElementType position_type(Shape shape)
{
    return shape_element_count(shape) <= INT32_MAX ? TYPE_S32 : TYPE_S64;
}

HloInstruction *without_reshapes(HloInstruction *array)
{
    while (array->op == HLO_RESHAPE)
        array = array->operands[0];
    return array;
}

void extend_tuple(Arena *arena, HloInstruction *tuple, int count, HloInstruction *const *elements)
{
    HloInstruction **all = ARENA_ARRAY(arena, HloInstruction *, tuple->operand_count + count);
    for (int i = 0; i < tuple->operand_count + count; i++)
        all[i] = i < tuple->operand_count ? tuple->operands[i] : elements[i - tuple->operand_count];
    tuple->operands = all;
    tuple->operand_count += count;
    tuple->shape = hlo_operand_shapes(arena, tuple);
}

bool is_in_memory(const HloInstruction *array)
{
    return array->op == HLO_GET_TUPLE_ELEMENT || is_edit(array);
}

bool is_all_zeros(HloInstruction *array)
{
    static const char zero[2 * sizeof(double)];
    const HloInstruction *scalar = match_splat(array);
    double real;
    if (match_float(array, &real))
        return real == 0;
    return scalar && scalar->op == HLO_CONSTANT &&
           memcmp(scalar->attributes.literal.data, zero, type_size(array->shape.type)) == 0;
}

int *count_whole_uses(Arena *arena, const HloComputation *computation)
{
    int *uses = hlo_count_uses(arena, computation);
    for (int i = 0; i < computation->instructions.count; i++) {
        const HloInstruction *user = computation->instructions.at[i];
        if (user->op == HLO_SLICE || user->op == HLO_DYNAMIC_SLICE || user->op == HLO_GATHER)
            uses[user->operands[0]->id]--;
    }
    return uses;
}
