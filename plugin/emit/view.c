/* The index map of each view. */
#include "emit/view.h"

bool view_is(const HloInstruction *instruction)
{
    HloOp op = instruction->op;
    return op == HLO_BROADCAST || op == HLO_RESHAPE || op == HLO_REVERSE || op == HLO_SLICE ||
           op == HLO_TRANSPOSE;
}

static Shape run_of(Shape shape, int first, int limit)
{
    return (Shape){shape.type, limit - first, .dims = first < limit ? shape.dims + first : NULL};
}

/* Takes the shortest runs of dimensions that hold the same elements on both sides, one at a time. A
 * masked index beyond one run then leaves the others as simple as they were. */
static const Index **reshape_source(IndexSpace *space, Shape to, Shape from,
                                    const Index *const *indices)
{
    const Index **source = ARENA_ARRAY(space->arena, const Index *, from.rank);
    for (int i = 0, j = 0; j < from.rank;) {
        int first_i = i, first_j = j;
        for (int64_t have = 1, need = from.dims[j++]; have != need;) {
            if (have < need)
                have *= to.dims[i++];
            else
                need *= from.dims[j++];
        }
        const Index *offset = index_flatten(space, run_of(to, first_i, i), indices + first_i);
        const Index **run = index_unflatten(space, run_of(from, first_j, j), offset);
        memcpy(source + first_j, run, (j - first_j) * sizeof *run);
    }
    return source;
}

const Index **view_source(IndexSpace *space, const HloInstruction *view,
                          const Index *const *indices)
{
    Shape shape = view->operands[0]->shape;
    if (view->op == HLO_RESHAPE)
        return reshape_source(space, view->shape, shape, indices);

    const Index **source = ARENA_ARRAY(space->arena, const Index *, shape.rank);
    const HloAttributes *attributes = &view->attributes;
    for (int d = 0; d < shape.rank; d++) {
        if (view->op == HLO_BROADCAST)
            source[d] = indices[attributes->dimensions.at[d]];
        else if (view->op == HLO_TRANSPOSE)
            source[attributes->dimensions.at[d]] = indices[d];
        else if (view->op == HLO_SLICE)
            source[d] = index_scale(space, indices[d], attributes->slice[d].stride,
                                    attributes->slice[d].start);
        else if (int_list_find(attributes->dimensions, d) >= 0)
            source[d] = index_scale(space, indices[d], -1, shape.dims[d] - 1);
        else
            source[d] = indices[d];
    }
    return source;
}

const Index **view_target(IndexSpace *space, const HloInstruction *view,
                          const Index *const *indices)
{
    if (view->op == HLO_RESHAPE)
        return reshape_source(space, view->operands[0]->shape, view->shape, indices);
    const Index **target = ARENA_ARRAY(space->arena, const Index *, view->shape.rank);
    for (int d = 0; d < view->shape.rank; d++)
        target[d] = indices[view->attributes.dimensions.at[d]];
    return target;
}

int view_division_count(const HloInstruction *reshape)
{
    Shape from = reshape->operands[0]->shape, to = reshape->shape;
    int count = 0, i = 0;
    int64_t have = 1, need = 1;
    for (int j = 0; j < from.rank; j++) {
        count += have != need && from.dims[j] != 1; /* it continues a run */
        need *= from.dims[j];
        while (have < need)
            have *= to.dims[i++];
    }
    return count;
}

bool view_strides(Arena *arena, const HloInstruction *array, int depth, StridedView *out_view)
{
    IndexSpace space = {arena};
    const Index **indices = ARENA_ARRAY(arena, const Index *, array->shape.rank);
    *out_view = (StridedView){0};
    for (int d = 0; d < array->shape.rank; d++)
        indices[d] = index_counter(&space, NULL, array->shape.dims[d], d);
    for (; depth > 0; depth--, array = array->operands[0])
        indices = view_source(&space, array, indices);

    const Index *offset = index_flatten(&space, array->shape, indices);
    for (int i = 0; i < offset->term_count; i++) {
        IndexTerm term = offset->terms[i];
        if (term.atom->kind != ATOM_COUNTER || term.factor < 0)
            return false;
        out_view->strides[__builtin_ctzll(term.atom->axes)] = term.factor;
    }
    out_view->base = array;
    out_view->offset = offset->constant;
    return true;
}

bool view_strides_to_base(Arena *arena, const HloInstruction *array, StridedView *out_view)
{
    int depth = 0;
    for (const HloInstruction *view = array; view_is(view); view = view->operands[0])
        depth++;
    return view_strides(arena, array, depth, out_view);
}

void view_result_strides(const HloInstruction *stored, int64_t *out_strides)
{
    int64_t strides[MAX_RANK];
    shape_strides(stored->shape, strides);
    for (int d = 0; d < stored->shape.rank; d++)
        out_strides[stored->op == HLO_TRANSPOSE ? stored->attributes.dimensions.at[d] : d] =
            strides[d];
}
