/* The steps that change a small part of a large array: by a sum with one that is mostly zeros, or
 * by a choice between edits. All their numbers are whole, so a sum is the same in any order. */
#include "hlo/build/phrases.h"
#include "support/generator/generator.h"

enum { DEEPEST = 3, EDIT_BUDGET = 6, LARGEST_SUM = 1 << 21 };

static HloInstruction *whole(Generator *g, Shape shape)
{
    return obtain_value(g, shape, NEED_WHOLE).at;
}

static HloInstruction *large_array(Generator *g)
{
    static const ElementType types[] = {TYPE_F32, TYPE_F32, TYPE_F64, TYPE_S32, TYPE_U8, TYPE_C64};
    IntList dims = list_append(g, (IntList){0}, choose_between(g, 128, 140));
    for (int64_t more = choose(g, 3); more > 0; more--)
        dims = list_insert(g, dims, (int)choose(g, dims.count + 1), choose_between(g, 1, 5));
    return whole(g, array_of(CHOOSE_FROM(g, types), dims));
}

static HloInstruction *any_index(Generator *g, int64_t limit)
{
    return obtain_indices(g, shape_scalar(TYPE_S32), limit);
}

static HloInstruction *any_predicate(Generator *g, Shape shape)
{
    IntList mapping = choose_subset(g, one_in(g, 3) ? 0 : shape.rank), kept = {0};
    for (int i = 0; i < mapping.count; i++)
        kept = list_append(g, kept, shape.dims[mapping.at[i]]);
    return hlo_broadcast(g->builder, obtain_value(g, array_of(TYPE_PRED, kept), NEED_EXACT).at,
                         (IntList){shape.rank, shape.dims}, mapping);
}

static HloInstruction *one_hot(Generator *g, Shape shape)
{
    IntList dims = {shape.rank, shape.dims}, mapping = {0}, kept = {0};
    int longest = 0;
    for (int d = 0; d < shape.rank; d++)
        longest = shape.dims[d] > shape.dims[longest] ? d : longest;
    for (int d = 0; d < shape.rank; d++) {
        if (d != longest && one_in(g, 2)) {
            mapping = list_append(g, mapping, d);
            kept = list_append(g, kept, shape.dims[d]);
        }
    }
    HloInstruction *index = obtain_indices(g, array_of(TYPE_S32, kept), shape.dims[longest] - 1);
    return hlo_compare(g->builder, COMPARE_EQ, build_iota(g->builder, TYPE_S32, dims, longest),
                       hlo_broadcast(g->builder, index, dims, mapping));
}

static HloInstruction *update_block(Generator *g, HloInstruction *array)
{
    HloInstruction *starts[MAX_RANK];
    IntList sizes = {0};
    for (int d = 0; d < array->shape.rank; d++) {
        sizes = list_append(g, sizes, choose_size(g, min_int(array->shape.dims[d], 3)));
        starts[d] = any_index(g, one_in(g, 2) ? 3 : array->shape.dims[d]);
    }
    HloInstruction *block = whole(g, array_of(array->shape.type, sizes));
    if (one_in(g, 3))
        block = hlo_binary(g->builder, one_in(g, 2) ? HLO_ADD : HLO_SUBTRACT,
                           hlo_dynamic_slice(g->builder, array, starts, sizes), block);
    return hlo_dynamic_update(g->builder, array, block, starts);
}

static HloInstruction *edit(Generator *g, HloInstruction *array)
{
    IntList dims = hlo_dims(array);
    if (one_in(g, 6))
        array = hlo_reshape(g->builder, array, INT_LIST(shape_element_count(array->shape)));
    if (one_in(g, 8)) {
        HloInstruction *value = whole(g, shape_scalar(array->shape.type));
        array = hlo_select(g->builder, one_hot(g, array->shape),
                           build_splat(g->builder, value, hlo_dims(array)), array);
    } else if (one_in(g, 2)) {
        array = update_block(g, array);
    } else {
        int64_t budget = g->budget;
        g->budget = EDIT_BUDGET;
        array = whole_scatter(g, array);
        g->budget = budget;
    }
    return hlo_reshape(g->builder, array, dims);
}

typedef HloInstruction *Change(Generator *g, HloInstruction *array, int depth);

static HloInstruction *in_a_loop(Generator *g, Change *change, HloInstruction *array, int depth)
{
    HloInstruction *state[] = {build_scalar(g->builder, TYPE_S32, 0), array};
    HloInstruction *initial = hlo_tuple(g->builder, 2, state);
    Scope scope;
    scope_open(g, &scope, "condition");
    state[0] = hlo_tuple_element(g->builder, hlo_parameter(g->builder, initial->shape), 0);
    HloComputation *condition =
        scope_close(g, build_compare_constant(g->builder, COMPARE_LT, state[0], 3));

    scope_open(g, &scope, "body");
    HloInstruction *parameter = hlo_parameter(g->builder, initial->shape);
    scope.counter = hlo_tuple_element(g->builder, parameter, 0);
    offer(g, scope.counter, (Facts){0});
    state[0] = build_with_constant(g->builder, HLO_ADD, scope.counter, 1);
    state[1] = hlo_tuple_element(g->builder, parameter, 1);
    state[1] = change(g, state[1], depth);
    HloComputation *body = scope_close(g, hlo_tuple(g->builder, 2, state));
    return hlo_tuple_element(g->builder, hlo_while(g->builder, initial, condition, body), 1);
}

static HloInstruction *in_branches(Generator *g, Change *change, HloInstruction *array, int depth)
{
    HloInstruction *given = hlo_tuple(g->builder, 1, &array);
    HloComputation *branches[2];
    for (int i = 0; i < 2; i++) {
        Scope scope;
        scope_open(g, &scope, "branch");
        array = hlo_tuple_element(g->builder, hlo_parameter(g->builder, given->shape), 0);
        array = change(g, array, depth);
        branches[i] = scope_close(g, hlo_tuple(g->builder, 1, &array));
    }
    HloInstruction *results = BUILD(g, HLO_CONDITIONAL, OPERANDS(any_index(g, 1), given, given),
                                    CALLEES(branches[0], branches[1]));
    return hlo_tuple_element(g->builder, results, 0);
}

/* Choices */

static HloInstruction *edited(Generator *g, HloInstruction *array, int depth)
{
    for (int64_t count = choose(g, 3); count > 0; count--)
        array = edit(g, array);
    if (depth > 0 && depth < DEEPEST && one_in(g, 4))
        return (one_in(g, 2) ? in_a_loop : in_branches)(g, edited, array, depth + 1);
    if (depth == DEEPEST || (depth > 0 && one_in(g, 2)))
        return array;
    HloInstruction *first = edited(g, array, depth + 1), *second = edited(g, array, depth + 1);
    if (depth == 0 && one_in(g, 4))
        offer(g, first, facts_whole(array->shape.type, LARGEST_SUM));
    return hlo_select(g->builder, any_predicate(g, array->shape), first, second);
}

/* The gradient of a choice. */
static HloInstruction *edited_half(Generator *g, HloInstruction *array)
{
    HloInstruction *zeros = build_zeros(g->builder, array->shape);
    HloInstruction *predicate = any_predicate(g, array->shape);
    HloInstruction *halves[] = {hlo_select(g->builder, predicate, array, zeros),
                                hlo_select(g->builder, predicate, zeros, array)};
    int64_t side = choose(g, 2);
    if (!one_in(g, 4))
        halves[side] = edit(g, halves[side]);
    return hlo_binary(g->builder, HLO_ADD, halves[0], halves[1]);
}

void step_choose_edits(Generator *g, Value x)
{
    (void)x;
    HloInstruction *array = large_array(g);
    array = one_in(g, 6) ? edited_half(g, edit(g, array)) : edited(g, array, 0);
    offer(g, array, facts_whole(array->shape.type, LARGEST_SUM));
}

/* Sums */

static HloInstruction *sparse(Generator *g, Shape shape, int depth);

static HloInstruction *sparse_branches(Generator *g, Shape shape, int depth)
{
    HloInstruction *index = any_index(g, 3);
    HloInstruction *given = hlo_tuple(g->builder, 1, &index);
    HloComputation *branches[2];
    for (int i = 0; i < 2; i++) {
        Scope scope;
        scope_open(g, &scope, "branch");
        scope.counter = hlo_tuple_element(g->builder, hlo_parameter(g->builder, given->shape), 0);
        offer(g, scope.counter, (Facts){0});
        HloInstruction *results[] = {sparse(g, shape, depth), sparse(g, shape, DEEPEST)};
        branches[i] = scope_close(g, hlo_tuple(g->builder, 2, results));
    }
    HloInstruction *results = BUILD(g, HLO_CONDITIONAL, OPERANDS(any_index(g, 1), given, given),
                                    CALLEES(branches[0], branches[1]));
    HloInstruction *first = hlo_tuple_element(g->builder, results, 0);
    return one_in(g, 2)
               ? first
               : hlo_binary(g->builder, HLO_ADD, first, hlo_tuple_element(g->builder, results, 1));
}

static HloInstruction *plus_sparse(Generator *g, HloInstruction *total, int depth)
{
    return hlo_binary(g->builder, HLO_ADD, total, sparse(g, total->shape, depth));
}

static HloInstruction *sparse_transpose(Generator *g, Shape shape, int depth)
{
    IntList permutation = choose_permutation(g, shape.rank);
    int64_t *dims = ARENA_ARRAY(g->arena, int64_t, shape.rank);
    for (int d = 0; d < shape.rank; d++)
        dims[permutation.at[d]] = shape.dims[d];
    return hlo_transpose(g->builder,
                         sparse(g, array_of(shape.type, (IntList){shape.rank, dims}), depth),
                         permutation);
}

static HloInstruction *sparse_reduction(Generator *g, Shape shape, int depth)
{
    int position = (int)choose(g, shape.rank + 1);
    IntList dims = list_insert(g, (IntList){shape.rank, shape.dims}, position, 2);
    return hlo_reduce(g->builder, HLO_ADD, sparse(g, array_of(shape.type, dims), depth),
                      build_zeros(g->builder, shape_scalar(shape.type)), INT_LIST(position));
}

/* A smaller array among zeros. It is sparse itself, unless it is small. */
static HloInstruction *sparse_placing(Generator *g, Shape shape, int depth)
{
    bool is_small = one_in(g, 2), pads = one_in(g, 2);
    HloPadDimension padding[MAX_RANK];
    HloInstruction *starts[MAX_RANK];
    IntList dims = {0};
    for (int d = 0; d < shape.rank; d++) {
        int64_t size = shape.dims[d], step = pads && one_in(g, 4) ? 2 : 1;
        int64_t count = size < 8 ? 1 : is_small ? 2 : (size - 1) / step;
        int64_t room = size - (count - 1) * step - 1, low = choose(g, room + 1);
        padding[d] = (HloPadDimension){low, room - low, step - 1};
        starts[d] = any_index(g, room);
        dims = list_append(g, dims, count);
    }
    Shape part = array_of(shape.type, dims);
    HloInstruction *block = is_small ? whole(g, part) : sparse(g, part, depth);
    if (pads)
        return hlo_pad(g->builder, block, build_zeros(g->builder, shape_scalar(shape.type)),
                       padding);
    return hlo_dynamic_update(g->builder, build_zeros(g->builder, shape), block, starts);
}

static HloInstruction *sparse(Generator *g, Shape shape, int depth)
{
    HloBuilder *builder = g->builder;
    if (depth++ >= DEEPEST) {
        HloInstruction *zeros = build_zeros(builder, shape);
        if (one_in(g, 8))
            return one_in(g, 2) ? zeros : hlo_convert(builder, one_hot(g, shape), shape.type);
        return edit(g, zeros);
    }
    switch (choose(g, 13)) {
    case 0: return sparse_branches(g, shape, depth);
    case 1: return in_a_loop(g, plus_sparse, sparse(g, shape, DEEPEST), depth);
    case 2: return sparse_transpose(g, shape, depth);
    case 3: return sparse_placing(g, shape, depth);
    case 4: return build_reverse(builder, sparse(g, shape, depth), choose_subset(g, shape.rank));
    case 5: return build_with_constant(builder, HLO_MULTIPLY, sparse(g, shape, depth), 2);
    case 6: return edit(g, sparse(g, shape, depth));
    case 7:
        return hlo_convert(builder, sparse(g, shape_with_type(shape, TYPE_F32), depth), shape.type);
    case 8: return sparse(g, shape, DEEPEST);
    case 9: return sparse_reduction(g, shape, depth);
    default: break;
    }
    HloInstruction *first = sparse(g, shape, depth), *second = sparse(g, shape, depth);
    if (one_in(g, 3))
        return hlo_select(builder, any_predicate(g, shape), first, second);
    return hlo_binary(builder, one_in(g, 4) ? HLO_SUBTRACT : HLO_ADD, first, second);
}

void step_add_sparse(Generator *g, Value x)
{
    (void)x;
    HloInstruction *total = large_array(g);
    if (one_in(g, 2))
        total = edit(g, total);
    for (int count = 1 + one_in(g, 3); count > 0; count--) {
        HloInstruction *term = sparse(g, total->shape, (int)choose(g, DEEPEST));
        total = one_in(g, 3)
                    ? hlo_binary(g->builder, HLO_ADD, term, total)
                    : hlo_binary(g->builder, one_in(g, 4) ? HLO_SUBTRACT : HLO_ADD, total, term);
    }
    offer(g, total, facts_whole(total->shape.type, LARGEST_SUM));
}
