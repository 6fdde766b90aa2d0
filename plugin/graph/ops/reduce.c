/* Ops that fold an array along some of its axes. */
#include "graph/ops/ops.h"
#include "hlo/analysis/match.h"
#include "hlo/build/phrases.h"

static HloInstruction *fold(NodeSite *site, HloOp op, HloInstruction *x, IntList axes)
{
    return hlo_reduce(site->builder, op, x, op_neutral(site, op, x->shape.type), axes);
}

/* Folds along one axis, and repeats the result along it. */
static HloInstruction *fold_in_place(NodeSite *site, HloOp op, HloInstruction *x, int axis)
{
    return build_repeat(site->builder, fold(site, op, x, INT_LIST(axis)), hlo_dims(x), axis);
}

/* Folds `x` along the axes in input 1, and sets how many elements go into each result. */
static Status fold_axes(NodeSite *site, HloOp op, HloInstruction **x, int64_t *out_count)
{
    Shape shape = (*x)->shape;
    IntList given;
    TRY(op_integers(site, 1, &given));
    DimSet folded = 0;
    for (int i = 0; i < given.count; i++) {
        int axis;
        TRY(resolve_axis(given.at[i], shape.rank, &axis));
        folded |= (DimSet)1 << axis;
    }
    int64_t axes[MAX_RANK], kept[MAX_RANK];
    int count = 0;
    for (int d = 0; d < shape.rank; d++) {
        kept[d] = dim_set_has(folded, d) ? 1 : shape.dims[d];
        if (dim_set_has(folded, d))
            axes[count++] = d;
    }
    *x = fold(site, op, *x, (IntList){count, axes});
    int64_t result_count = shape_element_count((*x)->shape);
    *out_count = result_count ? shape_element_count(shape) / result_count : 0;
    if (op_flag(site, "keep_dims", false))
        *x = hlo_reshape(site->builder, *x, (IntList){shape.rank, kept});
    return STATUS_OK;
}

Status lower_reduce(NodeSite *site)
{
    TRY(fold_axes(site, site->kernel->variant, &site->inputs[0], &(int64_t){0}));
    return op_give(site, site->inputs[0]);
}

Status lower_mean(NodeSite *site)
{
    ElementType type = site->inputs[0]->shape.type;
    ElementType wide =
        type_is_integer(type) ? type_integer(64, type_kind(type) == KIND_SIGNED) : widened(type);
    HloInstruction *sum = hlo_convert(site->builder, site->inputs[0], wide);
    int64_t count;
    TRY(fold_axes(site, HLO_ADD, &sum, &count));
    HloInstruction *mean = build_with_constant(site->builder, HLO_DIVIDE, sum, count);
    return op_give(site, hlo_convert(site->builder, mean, type));
}

/* The first place that holds the extreme. A NaN is more extreme than any number. */
Status lower_arg_extreme(NodeSite *site)
{
    HloBuilder *builder = site->builder;
    HloInstruction *x = site->inputs[0];
    int axis;
    ElementType type;
    TRY(op_axis(site, 1, x->shape.rank, &axis));
    TRY(op_output_type(site, 0, &type));
    REQUIRE(x->shape.dims[axis] > 0, "axis %d of %s is empty", axis, op_show(site, x));
    HloInstruction *extreme = fold_in_place(site, site->kernel->variant, x, axis);
    HloInstruction *is_extreme =
        hlo_binary(builder, HLO_OR, hlo_compare(builder, COMPARE_EQ, x, extreme),
                   hlo_compare(builder, COMPARE_NE, x, x));
    HloInstruction *places = build_iota(builder, type, hlo_dims(x), axis);
    HloInstruction *last = hlo_fill_integer(builder, places->shape, x->shape.dims[axis] - 1);
    places = hlo_select(builder, is_extreme, places, last);
    return op_give(site, fold(site, HLO_MINIMUM, places, INT_LIST(axis)));
}

Status lower_cumulative(NodeSite *site)
{
    HloInstruction *x = site->inputs[0];
    HloOp op = site->kernel->variant;
    int axis;
    TRY(op_axis(site, 1, x->shape.rank, &axis));
    bool reverse = op_flag(site, "reverse", false);
    HloInstruction *neutral = op_neutral(site, op, x->shape.type);
    if (op_flag(site, "exclusive", false) && x->shape.dims[axis] > 0) {
        HloPadDimension shift[MAX_RANK] = {0};
        shift[axis] = reverse ? (HloPadDimension){-1, 1} : (HloPadDimension){1, -1};
        x = hlo_pad(site->builder, x, neutral, shift);
    }
    HloComputation *combiner = op_combiner(site, op, x->shape.type);
    HloInstruction prototype = {
        HLO_CUMULATIVE,    .operand_count = 2,   .operands = (HloInstruction *[]){x, neutral},
        .callee_count = 1, .callees = &combiner, .attributes.cumulative = {axis, reverse}};
    return op_give(site, hlo_build(site->builder, prototype));
}

/* The variant is how the total is taken out: by dividing, or by subtracting its logarithm. */
Status lower_softmax(NodeSite *site)
{
    HloBuilder *builder = site->builder;
    ElementType type = site->inputs[0]->shape.type;
    HloInstruction *x = hlo_convert(builder, site->inputs[0], widened(type));
    int axis;
    TRY(resolve_axis(-1, x->shape.rank, &axis));
    x = hlo_binary(builder, HLO_SUBTRACT, x, fold_in_place(site, HLO_MAXIMUM, x, axis));
    HloInstruction *weights = hlo_unary(builder, HLO_EXP, x);
    HloInstruction *total = fold(site, HLO_ADD, weights, INT_LIST(axis));
    bool is_logarithm = site->kernel->variant == HLO_SUBTRACT;
    if (is_logarithm)
        total = hlo_unary(builder, HLO_LOG, total);
    x = hlo_binary(builder, site->kernel->variant, is_logarithm ? x : weights,
                   build_repeat(builder, total, hlo_dims(x), axis));
    return op_give(site, hlo_convert(builder, x, type));
}
