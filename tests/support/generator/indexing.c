/* The steps that gather and scatter. */
#include "hlo/build/phrases.h"
#include "support/generator/generator.h"

typedef struct {
    HloIndexing *numbers;
    HloInstruction *indices;
    IntList windows; /* the dimensions of a gather's result, or of a scatter's updates */
    int64_t vector_count;
} Access;

/* Gives each dimension of the operand its role, and returns the dimensions of one window. */
static IntList choose_roles(Generator *g, IntList dims, HloIndexing *numbers, int64_t *out_limit)
{
    IntList indexed = choose_subset(g, dims.count), window = {0};
    if (indexed.count == 0)
        indexed = list_append(g, indexed, 0);
    for (int d = 0; d < dims.count; d++) {
        bool is_indexed = int_list_find(indexed, d) >= 0;
        int64_t size = 1;
        if (!is_indexed && one_in(g, 4)) {
            numbers->operand_batching_dims = list_append(g, numbers->operand_batching_dims, d);
        } else if (is_indexed && !one_in(g, 3)) {
            numbers->collapsed_dims = list_append(g, numbers->collapsed_dims, d);
        } else {
            size = is_indexed || one_in(g, 4) ? choose_size(g, dims.at[d]) : dims.at[d];
            window = list_append(g, window, size);
        }
        numbers->slice_sizes = list_append(g, numbers->slice_sizes, size);
        if (is_indexed) {
            int position = numbers->index_map.count - (int)choose(g, numbers->index_map.count + 1);
            numbers->index_map = list_insert(g, numbers->index_map, position, d);
            *out_limit = min_int(*out_limit, dims.at[d] - size);
        }
    }
    return window;
}

/* Inserts a dimension, and renumbers the `named` dimensions that it displaces. */
static IntList insert_dimension(Generator *g, IntList dims, int position, int64_t size,
                                IntList *named)
{
    IntList moved = {0};
    for (int i = 0; i < named->count; i++)
        moved = list_append(g, moved, named->at[i] + (named->at[i] >= position));
    *named = moved;
    return list_insert(g, dims, position, size);
}

/* One component of the indices, as a formula that mostly stays in [0, limit]: evenly spaced along
 * some of the dimensions in `*unused`, and perhaps wrapped round or clamped. */
static HloInstruction *spaced_indices(Generator *g, Shape shape, int64_t limit, DimSet *unused)
{
    HloInstruction *indices = hlo_fill_integer(g->builder, shape, 0);
    for (int d = 0; d < shape.rank; d++) {
        if (shape.dims[d] == 1 || !dim_set_has(*unused, d) || one_in(g, 6))
            continue;
        int64_t step = choose_between(g, 1, max_int(limit / (shape.dims[d] - 1), 1));
        HloInstruction *counter = hlo_iota(g->builder, shape, d);
        if (one_in(g, 5))
            counter = build_reverse(g->builder, counter, INT_LIST(d));
        indices = hlo_binary(g->builder, HLO_ADD, indices,
                             build_with_constant(g->builder, HLO_MULTIPLY, counter, step));
        limit -= step * (shape.dims[d] - 1);
        *unused &= ~((DimSet)!one_in(g, 6) << d);
        if (!one_in(g, 4))
            break;
    }
    return build_with_constant(g->builder, HLO_ADD, indices, choose(g, max_int(limit, 0) + 1));
}

static HloInstruction *formula_indices(Generator *g, const HloIndexing *numbers, IntList dims,
                                       IntList vectors)
{
    Shape shape = array_of(one_in(g, 2) ? TYPE_S32 : TYPE_S64, vectors);
    if (numbers->index_vector_dim < shape.rank)
        shape = shape_with_size(g->arena, shape, (int)numbers->index_vector_dim, 1);
    DimSet unused = ~dim_set_of(numbers->indices_batching_dims);
    HloInstruction *parts[MAX_RANK] = {0};
    for (int i = 0; i < numbers->index_map.count; i++) {
        int64_t d = numbers->index_map.at[i], limit = dims.at[d] - numbers->slice_sizes.at[d];
        parts[i] = spaced_indices(g, shape, limit, &unused);
        if (!one_in(g, 3))
            continue;
        parts[i] = build_with_constant(g->builder, HLO_ADD, parts[i], choose(g, limit + 1));
        parts[i] = one_in(g, 2)
                       ? build_with_constant(g->builder, HLO_REMAINDER, parts[i], limit + 1)
                       : build_with_constant(g->builder, HLO_MINIMUM, parts[i], limit);
    }
    return numbers->index_map.count == 1 ? parts[0]
                                         : hlo_concatenate(g->builder, numbers->index_map.count,
                                                           parts, numbers->index_vector_dim);
}

static Access choose_access(Generator *g, Value x)
{
    HloIndexing *numbers = ARENA_NEW(g->arena, HloIndexing);
    IntList dims = hlo_dims(x.at), *batching = &numbers->indices_batching_dims;
    int64_t limit = INT64_MAX;
    IntList window = choose_roles(g, dims, numbers, &limit);

    bool is_formula = one_in(g, 3);
    int64_t room = g->budget / list_product(window);
    if (is_formula && !one_in(g, 4))
        room = min_int(room, limit + 1);
    for (int i = 0; i < numbers->operand_batching_dims.count; i++)
        room /= dims.at[numbers->operand_batching_dims.at[i]];
    IntList vectors = choose_dims(g, dims.count > 5 || one_in(g, 8) ? 0 : 1 + one_in(g, 4), room);
    for (int i = 0; i < numbers->operand_batching_dims.count; i++) {
        int position = (int)choose(g, vectors.count + 1);
        int64_t size = dims.at[numbers->operand_batching_dims.at[i]];
        vectors = insert_dimension(g, vectors, position, size, batching);
        *batching = list_append(g, *batching, position);
    }

    Access access = {numbers, .windows = vectors, .vector_count = list_product(vectors)};
    for (int i = 0, first = 0; i < window.count; i++) {
        int last = access.windows.count;
        int position = one_in(g, 4) ? (int)choose_between(g, first, last) : last;
        access.windows = list_insert(g, access.windows, position, window.at[i]);
        numbers->window_dims = list_append(g, numbers->window_dims, position);
        first = position + 1;
    }

    int position = one_in(g, 4) ? (int)choose(g, vectors.count + 1) : vectors.count;
    numbers->index_vector_dim = position;
    if (position < vectors.count || numbers->index_map.count > 1 || one_in(g, 2))
        vectors = insert_dimension(g, vectors, position, numbers->index_map.count, batching);
    access.indices = is_formula ? formula_indices(g, numbers, dims, vectors)
                                : obtain_indices(g, array_of(choose_index_type(g), vectors), limit);
    return access;
}

void step_gather(Generator *g, Value x)
{
    Access access = choose_access(g, x);
    offer(g,
          BUILD(g, HLO_GATHER, .shape = array_of(type_of(x), access.windows),
                OPERANDS(x.at, access.indices), .attributes.indexing = access.numbers),
          x.facts);
}

/* Takes the updates in place of the old values. As on XLA:CPU, the last one wins. */
static HloComputation *replacing_computation(Generator *g, int count, const ElementType *types)
{
    Scope scope;
    scope_open(g, &scope, "replace");
    HloInstruction *parameters[4];
    for (int i = 0; i < 2 * count; i++)
        parameters[i] = hlo_parameter(g->builder, shape_scalar(types[i % count]));
    return scope_close(g, count == 1 ? parameters[1] : hlo_tuple(g->builder, 2, parameters + 2));
}

static void scatter_pair(Generator *g, Value x, Access access)
{
    ElementType types[] = {type_of(x), choose_type(g)};
    Value y = obtain_value(g, shape_with_type(x.at->shape, types[1]), NEED_EXACT);
    Value into_x = obtain_value(g, array_of(types[0], access.windows), NEED_EXACT);
    Value into_y = obtain_value(g, array_of(types[1], access.windows), NEED_EXACT);
    HloComputation *combiner = replacing_computation(g, 2, types);
    HloInstruction *pair =
        BUILD(g, HLO_SCATTER, OPERANDS(x.at, y.at, access.indices, into_x.at, into_y.at),
              CALLEES(combiner), .attributes.indexing = access.numbers);
    offer(g, hlo_tuple_element(g->builder, pair, 1), facts_join(y.facts, into_y.facts));
    offer(g, hlo_tuple_element(g->builder, pair, 0), facts_join(x.facts, into_x.facts));
}

HloInstruction *whole_scatter(Generator *g, HloInstruction *array)
{
    ElementType type = array->shape.type;
    Access access = choose_access(g, (Value){array});
    access.numbers->slice_sizes = (IntList){0};
    Value updates = obtain_value(g, array_of(type, access.windows), NEED_WHOLE);
    HloComputation *combiner =
        one_in(g, 3) ? replacing_computation(g, 1, &type) : binary_computation(g, HLO_ADD, type);
    return BUILD(g, HLO_SCATTER, OPERANDS(array, access.indices, updates.at), CALLEES(combiner),
                 .attributes.indexing = access.numbers);
}

void step_scatter(Generator *g, Value x)
{
    Access access = choose_access(g, x);
    access.numbers->slice_sizes = (IntList){0};
    /* That is only a hint, and the result must be the same if it is false. */
    access.numbers->indices_are_sorted = access.vector_count % 2;
    if (one_in(g, 8)) {
        scatter_pair(g, x, access);
        return;
    }
    ElementType type = type_of(x);
    Facts sum = facts_whole(type, (double)(access.vector_count + 1) * SMALL_WHOLE);
    bool adds = one_in(g, 2) && (type_is_integer(type) || sum.domain == DOMAIN_WHOLE);
    Need need = adds ? NEED_WHOLE : NEED_EXACT;
    x = coerce_value(g, x, need);
    Value updates = obtain_value(g, array_of(type, access.windows), need);
    Facts facts = adds ? sum : facts_join(x.facts, updates.facts);

    HloComputation *combiner;
    if (adds) {
        combiner = binary_computation(g, HLO_ADD, type);
    } else if (!type_is_complex(type) && one_in(g, 3)) {
        combiner = binary_computation(g, HLO_MAXIMUM, type);
        facts.loose_nan = true;
    } else {
        combiner = replacing_computation(g, 1, &type);
    }
    offer(g,
          BUILD(g, HLO_SCATTER, OPERANDS(x.at, access.indices, updates.at), CALLEES(combiner),
                .attributes.indexing = access.numbers),
          facts);
}
