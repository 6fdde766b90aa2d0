/* Ops that join arrays, or take parts of them. */
#include <inttypes.h>

#include "base/integer.h"
#include "graph/ops/ops.h"
#include "hlo/analysis/match.h"
#include "hlo/build/formulas/gather.h"
#include "hlo/build/phrases.h"

Status lower_concatenate(NodeSite *site)
{
    int count = site->operands.count - 1, axis;
    REQUIRE(count > 0, "needs an array and an axis");
    TRY(op_axis(site, count, site->inputs[0]->shape.rank, &axis));
    return op_give(site, hlo_concatenate(site->builder, count, site->inputs, axis));
}

Status lower_pack(NodeSite *site)
{
    int count = site->operands.count, axis;
    REQUIRE(count > 0, "needs an input");
    for (int i = 1; i < count; i++)
        REQUIRE(shape_equal(site->inputs[0]->shape, site->inputs[i]->shape),
                "cannot stack %s with %s", op_show(site, site->inputs[0]),
                op_show(site, site->inputs[i]));
    TRY(resolve_axis(op_integer(site, "axis", 0), site->inputs[0]->shape.rank + 1, &axis));
    return op_give(site, build_stack(site->builder, count, site->inputs, axis));
}

Status lower_unpack(NodeSite *site)
{
    HloInstruction *x = site->inputs[0];
    int axis;
    TRY(resolve_axis(op_integer(site, "axis", 0), x->shape.rank, &axis));
    REQUIRE(x->shape.dims[axis] == site->expected.count, "axis %d of %s does not have %d parts",
            axis, op_show(site, x), site->expected.count);
    int64_t storage[MAX_RANK];
    IntList dims = dim_list_without(hlo_dims(x), (DimSet)1 << axis, storage);
    for (int i = 0; i < site->expected.count; i++) {
        HloInstruction *layer = build_slice_along(site->builder, x, axis, i, i + 1);
        TRY(op_give(site, hlo_reshape(site->builder, layer, dims)));
    }
    return STATUS_OK;
}

Status lower_split(NodeSite *site)
{
    HloInstruction *x = site->inputs[1];
    int count = site->expected.count, axis;
    TRY(op_axis(site, 0, x->shape.rank, &axis));
    REQUIRE(count > 0 && x->shape.dims[axis] % count == 0,
            "axis %d of %s does not have %d equal parts", axis, op_show(site, x), count);
    int64_t size = x->shape.dims[axis] / count;
    for (int i = 0; i < count; i++)
        TRY(op_give(site, build_slice_along(site->builder, x, axis, i * size, (i + 1) * size)));
    return STATUS_OK;
}

/* One size may be -1, for whatever is left. */
Status lower_split_sizes(NodeSite *site)
{
    HloInstruction *x = site->inputs[0];
    Literal sizes = site->constants[1];
    int count = site->expected.count, axis;
    TRY(op_axis(site, 2, x->shape.rank, &axis));
    REQUIRE(type_is_integer(sizes.shape.type) && shape_element_count(sizes.shape) == count,
            "needs %d sizes", count);
    int64_t left = x->shape.dims[axis], open_count = 0;
    for (int i = 0; i < count; i++) {
        int64_t size = literal_get_integer(sizes, i);
        REQUIRE(size >= -1 && size <= left, "the sizes do not fit %s", op_show(site, x));
        open_count += size < 0;
        left -= max_int(size, 0);
    }
    REQUIRE(open_count == 1 || (open_count == 0 && left == 0),
            "the sizes do not add up to axis %d of %s", axis, op_show(site, x));
    for (int64_t i = 0, start = 0; i < count; i++) {
        int64_t size = literal_get_integer(sizes, i), limit = start + (size < 0 ? left : size);
        TRY(op_give(site, build_slice_along(site->builder, x, axis, start, limit)));
        start = limit;
    }
    return STATUS_OK;
}

Status lower_pad(NodeSite *site)
{
    HloInstruction *x = site->inputs[0];
    IntList edges;
    TRY(op_integers(site, 1, &edges));
    REQUIRE(edges.count == 2 * x->shape.rank, "%s needs two paddings for each dimension",
            op_show(site, x));
    HloPadDimension padding[MAX_RANK];
    for (int d = 0; d < x->shape.rank; d++) {
        padding[d] = (HloPadDimension){edges.at[2 * d], edges.at[2 * d + 1]};
        REQUIRE(padding[d].low >= 0 && padding[d].high >= 0, "a padding is negative");
    }
    HloInstruction *value = site->operands.count > 2
                                ? site->inputs[2]
                                : build_zeros(site->builder, shape_scalar(x->shape.type));
    return op_give(site, hlo_pad(site->builder, x, value, padding));
}

Status lower_slice(NodeSite *site)
{
    HloInstruction *x = site->inputs[0];
    IntList starts, sizes;
    TRY(op_integers(site, 1, &starts));
    TRY(op_integers(site, 2, &sizes));
    REQUIRE(starts.count == x->shape.rank && sizes.count == x->shape.rank,
            "%s needs a start and a size for each dimension", op_show(site, x));
    HloSliceDimension slice[MAX_RANK];
    for (int d = 0; d < x->shape.rank; d++) {
        int64_t start = starts.at[d], size = sizes.at[d], length = x->shape.dims[d];
        REQUIRE(start >= 0 && start <= length && size >= -1 && size <= length - start,
                "the slice does not fit axis %d of %s", d, op_show(site, x));
        slice[d] = (HloSliceDimension){start, size < 0 ? length : start + size, 1};
    }
    return op_give(site, hlo_slice(site->builder, x, slice));
}

/* A subscript of Python's, as StridedSlice spells it: three lists, and masks over them. */
typedef struct {
    IntList begin, end, strides;
    uint64_t open_begin, open_end, ellipsis, new_axis, shrink;
} Subscript;

/* What the entries read so far select. */
typedef struct {
    Shape shape;
    int next; /* the dimension that the next entry is for */
    HloSliceDimension slice[MAX_RANK];
    int64_t reversed[MAX_RANK], dims[2 * MAX_RANK];
    int reversed_count, rank;
} Selection;

static int64_t resolve_bound(int64_t bound, int64_t length, bool is_forward)
{
    bound = bound < 0 ? bound + length : bound;
    return is_forward ? clamp_int(bound, 0, length) : clamp_int(bound, -1, length - 1);
}

static void select_range(Selection *selection, const Subscript *subscript, int entry)
{
    int d = selection->next++;
    int64_t length = selection->shape.dims[d];
    int64_t stride = clamp_int(subscript->strides.at[entry], -length - 1, length + 1);
    bool is_forward = stride > 0;
    int64_t first = is_forward ? 0 : length - 1, stop = is_forward ? length : -1;
    if (!(subscript->open_begin >> entry & 1))
        first = resolve_bound(subscript->begin.at[entry], length, is_forward);
    if (!(subscript->open_end >> entry & 1))
        stop = resolve_bound(subscript->end.at[entry], length, is_forward);

    int64_t step = is_forward ? stride : -stride;
    int64_t count = max_int(divide_up(is_forward ? stop - first : first - stop, step), 0);
    int64_t last = first + (count - 1) * stride;
    selection->slice[d] =
        count ? (HloSliceDimension){min_int(first, last), max_int(first, last) + 1, step}
              : (HloSliceDimension){0, 0, 1};
    selection->dims[selection->rank++] = count;
    if (!is_forward)
        selection->reversed[selection->reversed_count++] = d;
}

static void select_whole(Selection *selection, int count)
{
    for (int i = 0; i < count; i++)
        selection->dims[selection->rank++] = selection->shape.dims[selection->next++];
}

static Status select_index(Selection *selection, int64_t index)
{
    int d = selection->next++;
    int64_t length = selection->shape.dims[d];
    REQUIRE(index >= -length && index < length, "the index %" PRId64 " is outside axis %d", index,
            d);
    index += index < 0 ? length : 0;
    selection->slice[d] = (HloSliceDimension){index, index + 1, 1};
    return STATUS_OK;
}

static Status select_all(Selection *selection, const Subscript *subscript)
{
    int spare = selection->shape.rank;
    for (int i = 0; i < subscript->begin.count; i++)
        spare -= !((subscript->ellipsis | subscript->new_axis) >> i & 1);
    REQUIRE(spare >= 0, "has more indices than its input has dimensions");
    for (int i = 0; i < subscript->begin.count; i++) {
        REQUIRE(subscript->strides.at[i] != 0, "a stride is zero");
        if (subscript->ellipsis >> i & 1) {
            select_whole(selection, spare);
            spare = 0;
        } else if (subscript->new_axis >> i & 1) {
            selection->dims[selection->rank++] = 1;
        } else if (subscript->shrink >> i & 1) {
            TRY(select_index(selection, subscript->begin.at[i]));
        } else {
            select_range(selection, subscript, i);
        }
    }
    select_whole(selection, spare);
    return STATUS_OK;
}

Status lower_strided_slice(NodeSite *site)
{
    Subscript subscript = {
        .open_begin = (uint64_t)op_integer(site, "begin_mask", 0),
        .open_end = (uint64_t)op_integer(site, "end_mask", 0),
        .ellipsis = (uint64_t)op_integer(site, "ellipsis_mask", 0),
        .new_axis = (uint64_t)op_integer(site, "new_axis_mask", 0),
        .shrink = (uint64_t)op_integer(site, "shrink_axis_mask", 0),
    };
    TRY(op_integers(site, 1, &subscript.begin));
    TRY(op_integers(site, 2, &subscript.end));
    TRY(op_integers(site, 3, &subscript.strides));
    int count = subscript.begin.count;
    REQUIRE(count <= MAX_RANK && subscript.end.count == count && subscript.strides.count == count,
            "begin, end and strides must be of one length, up to %d", MAX_RANK);
    REQUIRE(__builtin_popcountll(subscript.ellipsis) <= 1, "has more than one ellipsis");

    HloInstruction *x = site->inputs[0];
    Selection selection = {x->shape};
    build_whole_slice(x->shape, selection.slice);
    TRY(select_all(&selection, &subscript));
    x = hlo_slice(site->builder, x, selection.slice);
    x = build_reverse(site->builder, x, (IntList){selection.reversed_count, selection.reversed});
    return op_give(site, hlo_reshape(site->builder, x, (IntList){selection.rank, selection.dims}));
}

Status give_gathered(NodeSite *site, HloInstruction *array, HloInstruction *indices, int axis,
                     int64_t batch_rank)
{
    HloInstruction *result;
    TRY(gather_along(site->builder, array, indices, axis, batch_rank, &result));
    return op_give(site, result);
}

Status lower_gather(NodeSite *site)
{
    int axis;
    TRY(op_axis(site, 2, site->inputs[0]->shape.rank, &axis));
    return give_gathered(site, site->inputs[0], site->inputs[1], axis,
                         op_integer(site, "batch_dims", 0));
}

Status lower_band_part(NodeSite *site)
{
    HloBuilder *builder = site->builder;
    HloInstruction *x = site->inputs[0];
    int rank = x->shape.rank;
    REQUIRE(rank >= 2, "takes matrices, not %s", op_show(site, x));
    int64_t below, above;
    TRY(op_scalar(site, 1, &below));
    TRY(op_scalar(site, 2, &above));
    HloInstruction *diagonal =
        hlo_binary(builder, HLO_SUBTRACT, build_iota(builder, TYPE_S64, hlo_dims(x), rank - 1),
                   build_iota(builder, TYPE_S64, hlo_dims(x), rank - 2));
    HloInstruction *in_band = hlo_binary(
        builder, HLO_AND,
        build_compare_constant(builder, COMPARE_GE, diagonal, below < 0 ? INT64_MIN : -below),
        build_compare_constant(builder, COMPARE_LE, diagonal, above < 0 ? INT64_MAX : above));
    return op_give(site, hlo_select(builder, in_band, x, build_zeros(builder, x->shape)));
}
