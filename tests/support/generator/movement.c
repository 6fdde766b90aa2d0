/* The steps that move data. */
#include "support/generator/generator.h"

/* By what factor an array may still grow. */
static int64_t room(const Generator *g, Value x)
{
    return 2 * g->budget / max_int(size_of(x), 1);
}

static IntList with_size(Generator *g, IntList dims, int dimension, int64_t size)
{
    int64_t *sizes = ARENA_COPY(g->arena, dims.at, dims.count);
    sizes[dimension] = size;
    return (IntList){dims.count, sizes};
}

void step_broadcast(Generator *g, Value x)
{
    int rank = x.at->shape.rank + (x.at->shape.rank < 7) * (1 + one_in(g, 4));
    IntList added = choose_dims(g, rank - x.at->shape.rank, room(g, x)), dims = hlo_dims(x.at);
    int64_t *mapping = ARENA_ARRAY(g->arena, int64_t, rank);
    for (int d = 0; d < dims.count; d++)
        mapping[d] = d;
    for (int i = 0; i < added.count; i++) {
        int position = (int)choose(g, dims.count + 1);
        dims = list_insert(g, dims, position, added.at[i]);
        for (int d = 0; d < x.at->shape.rank; d++)
            mapping[d] += mapping[d] >= position;
    }
    offer(g, hlo_broadcast(g->builder, x.at, dims, (IntList){x.at->shape.rank, mapping}), x.facts);
}

void step_transpose(Generator *g, Value x)
{
    int rank = x.at->shape.rank;
    IntList order = rank == 2 ? list_append(g, INT_LIST(1), 0) : choose_permutation(g, rank);
    offer(g, hlo_transpose(g->builder, x.at, order), x.facts);
}

/* Merges neighbours, then splits dimensions again, perhaps at other places. */
void step_reshape(Generator *g, Value x)
{
    IntList old = hlo_dims(x.at), dims = {0};
    int64_t size = 1;
    for (int d = 0; d < old.count; d++) {
        size *= old.at[d];
        if (d + 1 < old.count && one_in(g, 2))
            continue;
        int64_t factor = dims.count < 5 && one_in(g, 2) ? choose_size(g, size / 2) : 0;
        while (factor > 0 && size % factor != 0)
            factor--;
        if (factor > 0)
            dims = list_append(g, list_append(g, dims, size / factor), factor);
        else if (size != 1 || one_in(g, 2))
            dims = list_append(g, dims, size);
        size = 1;
    }
    if (dims.count < 6 && one_in(g, 6))
        dims = list_insert(g, dims, (int)choose(g, dims.count + 1), 1);
    offer(g, hlo_reshape(g->builder, x.at, dims), x.facts);
}

void step_slice(Generator *g, Value x)
{
    HloSliceDimension slice[MAX_RANK];
    IntList cut = choose_subset(g, x.at->shape.rank);
    for (int d = 0; d < x.at->shape.rank; d++) {
        int64_t size = x.at->shape.dims[d];
        slice[d] = (HloSliceDimension){0, size, 1};
        if (int_list_find(cut, d) < 0)
            continue;
        int64_t kept = one_in(g, 2) ? choose_size(g, size) : max_int(size - 1 - choose(g, 3), 1);
        kept = one_in(g, 32) ? 0 : kept;
        slice[d].start = choose(g, size - kept + 1);
        slice[d].limit = slice[d].start + kept;
        slice[d].stride = one_in(g, 3) ? choose_between(g, 2, 4) : 1;
    }
    offer(g, hlo_slice(g->builder, x.at, slice), x.facts);
}

void step_reverse(Generator *g, Value x)
{
    IntList dimensions = choose_subset(g, x.at->shape.rank);
    offer(g, BUILD(g, HLO_REVERSE, OPERANDS(x.at), .attributes.dimensions = dimensions), x.facts);
}

void step_pad(Generator *g, Value x)
{
    HloPadDimension padding[MAX_RANK] = {{0}};
    IntList padded = choose_subset(g, x.at->shape.rank);
    for (int i = 0; i < min_int(padded.count, 2); i++) {
        HloPadDimension *edges = &padding[padded.at[i]];
        int64_t size = x.at->shape.dims[padded.at[i]];
        int64_t widest = min_int(size * room(g, x) / 4 + 1, one_in(g, 4) ? 20 : 3);
        edges->low = choose(g, widest + 1);
        edges->high = choose(g, widest + 1);
        edges->interior = room(g, x) >= 4 && one_in(g, 4) ? choose_between(g, 1, 2) : 0;
        if (edges->interior > 0 && i == 0 && one_in(g, 3))
            edges->interior = choose_between(g, 1, min_int(room(g, x), 20));
        if (one_in(g, 6))
            edges->low = -choose(g, size / 2 + 1);
        if (one_in(g, 6))
            edges->high = -choose(g, size / 2 + 1);
    }
    Value fill = obtain_value(g, shape_scalar(type_of(x)), need_beside(x));
    offer(g, hlo_pad(g->builder, x.at, fill.at, padding), facts_join(x.facts, fill.facts));
}

void step_concatenate(Generator *g, Value x)
{
    enum { MOST_PARTS = 9 };
    int dimension = (int)choose(g, x.at->shape.rank);
    int count = (int)choose_between(g, 2, room(g, x) > 4 && one_in(g, 4) ? MOST_PARTS : 3);
    int64_t size = x.at->shape.dims[dimension], own = choose(g, count);
    HloInstruction *parts[MOST_PARTS];
    Facts facts = x.facts;
    for (int i = 0; i < count; i++) {
        Value part = x;
        if (i != own) {
            int64_t length = one_in(g, 2) ? size : choose_size(g, size * room(g, x) / count);
            length = room(g, x) == 0 || one_in(g, 24) ? 0 : length;
            IntList dims = with_size(g, hlo_dims(x.at), dimension, length);
            part = obtain_value(g, array_of(type_of(x), dims), need_beside(x));
        }
        parts[i] = part.at;
        facts = facts_join(facts, part.facts);
    }
    offer(g, hlo_concatenate(g->builder, count, parts, dimension), facts);
}

/* Chooses a box inside `x`, and where it starts. */
static IntList choose_box(Generator *g, Value x, HloInstruction **out_starts)
{
    Shape index = shape_scalar(choose_index_type(g));
    IntList cut = choose_subset(g, x.at->shape.rank), sizes = {0};
    for (int d = 0; d < x.at->shape.rank; d++) {
        int64_t whole = x.at->shape.dims[d];
        bool is_cut = int_list_find(cut, d) >= 0;
        sizes = list_append(g, sizes, !is_cut ? whole : one_in(g, 2) ? choose_size(g, whole) : 1);
        out_starts[d] = is_cut ? obtain_indices(g, index, whole - sizes.at[d])
                               : hlo_fill_integer(g->builder, index, 0);
    }
    return sizes;
}

/* A roll or a shift by traced amounts: a slice of two copies of the array, or of a padded one. */
static void shift(Generator *g, Value x)
{
    Shape index = shape_scalar(choose_index_type(g));
    IntList moved = choose_subset(g, x.at->shape.rank), sizes = hlo_dims(x.at);
    for (int i = 0; i < min_int(moved.count, 2); i++) {
        int64_t size = sizes.at[moved.at[i]];
        HloInstruction *starts[MAX_RANK], *longer;
        for (int d = 0; d < sizes.count; d++)
            starts[d] = d == moved.at[i] ? obtain_indices(g, index, size)
                                         : hlo_fill_integer(g->builder, index, 0);
        if (one_in(g, 3)) {
            HloPadDimension padding[MAX_RANK] = {{0}};
            padding[moved.at[i]] = (HloPadDimension){size / 2, size - size / 2};
            Value fill = obtain_value(g, shape_scalar(type_of(x)), need_beside(x));
            longer = hlo_pad(g->builder, x.at, fill.at, padding);
            x.facts = facts_join(x.facts, fill.facts);
        } else {
            longer = hlo_concatenate(g->builder, 2, (HloInstruction *[]){x.at, x.at}, moved.at[i]);
        }
        x.at = hlo_dynamic_slice(g->builder, longer, starts, sizes);
    }
    offer(g, x.at, x.facts);
}

void step_dynamic_slice(Generator *g, Value x)
{
    if (one_in(g, 2)) {
        shift(g, x);
        return;
    }
    HloInstruction *starts[MAX_RANK];
    IntList sizes = choose_box(g, x, starts);
    offer(g, hlo_dynamic_slice(g->builder, x.at, starts, sizes), x.facts);
}

/* An update made from the array that it goes into, which decides whether it may be in place. */
static Value update_from_itself(Generator *g, Value x, HloInstruction *const *starts, IntList sizes)
{
    HloInstruction *elsewhere[MAX_RANK];
    bool moves = one_in(g, 2);
    for (int d = 0; d < sizes.count; d++)
        elsewhere[d] = !moves
                           ? starts[d]
                           : obtain_indices(g, starts[d]->shape, x.at->shape.dims[d] - sizes.at[d]);
    Value update = {hlo_dynamic_slice(g->builder, x.at, elsewhere, sizes), x.facts};
    if (one_in(g, 3)) {
        IntList dimensions = choose_subset(g, sizes.count);
        update.at = BUILD(g, HLO_REVERSE, OPERANDS(update.at), .attributes.dimensions = dimensions);
    }
    Value other = obtain_value(g, update.at->shape, need_beside(x));
    Value predicate = obtain_value(g, array_of(TYPE_PRED, sizes), NEED_EXACT);
    if (one_in(g, 2))
        return update;
    return (Value){hlo_select(g->builder, predicate.at, update.at, other.at),
                   facts_join(x.facts, other.facts)};
}

Value random_update(Generator *g, Value x, Need need)
{
    HloInstruction *starts[MAX_RANK];
    IntList sizes = choose_box(g, x, starts);
    Value update = one_in(g, 3) ? update_from_itself(g, x, starts, sizes)
                                : obtain_value(g, array_of(type_of(x), sizes), need);
    return (Value){hlo_dynamic_update(g->builder, x.at, update.at, starts),
                   facts_join(x.facts, update.facts)};
}

void step_dynamic_update(Generator *g, Value x)
{
    Value updated = random_update(g, x, need_beside(x));
    offer(g, updated.at, updated.facts);
}

/* An iota, or the triangular mask that two of them make. */
void step_iota(Generator *g, Value x)
{
    Shape shape = x.at->shape, indices = shape_with_type(shape, TYPE_S32);
    if (one_in(g, 2) && shape.type != TYPE_PRED) {
        offer(g, x.at, x.facts);
        offer(g, hlo_iota(g->builder, shape, choose(g, shape.rank)),
              facts_exact(shape.type, (Facts){0}));
        return;
    }
    HloInstruction *rows = hlo_iota(g->builder, indices, choose(g, shape.rank));
    HloInstruction *columns = hlo_iota(g->builder, indices, shape.rank - 1);
    HloInstruction *mask = hlo_compare(g->builder, choose(g, 6), rows, columns);
    Value y = obtain_value(g, shape, need_beside(x));
    offer(g, hlo_select(g->builder, mask, x.at, y.at), facts_join(x.facts, y.facts));
}

void step_copy(Generator *g, Value x)
{
    if (one_in(g, 2)) {
        offer(g, hlo_unary(g->builder, HLO_COPY, x.at), x.facts);
        return;
    }
    HloInstruction *inner = hlo_tuple(g->builder, 1, &x.at);
    HloInstruction *nested = hlo_tuple(g->builder, 2, (HloInstruction *[]){x.at, inner});
    inner = hlo_tuple_element(g->builder, hlo_unary(g->builder, HLO_OPT_BARRIER, nested), 1);
    offer(g, hlo_tuple_element(g->builder, inner, 0), x.facts);
}
