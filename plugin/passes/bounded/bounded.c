/* Follows the sizes of bounded dimensions through each computation, from set-dimension-size to
 * get-dimension-size, and leaves every shape static. */
#include "passes/bounded/bounded.h"

#include "hlo/analysis/match.h"
#include "hlo/build/phrases.h"
#include "hlo/build/sweep.h"
#include "passes/passes.h"

static Sizes recorded_sizes(const Padder *padder, const HloInstruction *value)
{
    return table_find(&padder->sizes, (uintptr_t)value, NULL, NULL);
}

Sizes bounded_sizes(const Padder *padder, const HloInstruction *value)
{
    Sizes sizes = recorded_sizes(padder, value);
    return sizes ? sizes : ARENA_ARRAY(padder->builder->arena, HloInstruction *, value->shape.rank);
}

HloInstruction *bounded_size(const Padder *padder, const HloInstruction *value, int64_t dimension)
{
    HloInstruction *size = bounded_sizes(padder, value)[dimension];
    return size ? size : build_scalar(padder->builder, TYPE_S32, value->shape.dims[dimension]);
}

HloInstruction *bounded_mask(const Padder *padder, IntList dims, Sizes sizes, DimSet dimensions)
{
    HloBuilder *builder = padder->builder;
    HloInstruction *mask = NULL;
    for (int d = 0; d < dims.count; d++) {
        if (!sizes[d] || !dim_set_has(dimensions, d))
            continue;
        HloInstruction *index = build_iota(builder, TYPE_S32, dims, d);
        HloInstruction *within =
            hlo_compare(builder, COMPARE_LT, index, build_splat(builder, sizes[d], dims));
        mask = mask ? hlo_binary(builder, HLO_AND, mask, within) : within;
    }
    return mask;
}

HloInstruction *bounded_cover(const Padder *padder, HloInstruction *value, Sizes sizes,
                              DimSet dimensions, HloInstruction *filler)
{
    HloInstruction *mask = bounded_mask(padder, hlo_dims(value), sizes, dimensions);
    if (!mask)
        return value;
    return hlo_select(padder->builder, mask, value,
                      build_splat(padder->builder, filler, hlo_dims(value)));
}

static int result_rank(const HloInstruction *instruction)
{
    return match_result_shape(instruction, 0).rank;
}

/* Each dimension has the size that any operand gives it. */
static HloInstruction *same_sizes(const Padder *padder, HloInstruction *instruction, Sizes sizes)
{
    for (int i = 0; i < instruction->operand_count; i++) {
        Sizes given = recorded_sizes(padder, instruction->operands[i]);
        for (int d = 0; given && d < result_rank(instruction->operands[i]); d++)
            if (d < result_rank(instruction) && !sizes[d])
                sizes[d] = given[d];
    }
    return NULL;
}

/* The dimensions that an op works along, as opposed to those that only count its batches. */
static DimSet working_dimensions(const HloInstruction *instruction)
{
    int rank = instruction->shape.rank;
    if (instruction->op == HLO_FFT)
        return ~(DimSet)0 << (rank - instruction->attributes.fft.lengths.count);
    if (instruction->op != HLO_SELECT_AND_SCATTER)
        return ~(DimSet)0 << (rank - 2);
    DimSet working = 0;
    for (int d = 0; d < rank; d++) {
        HloWindowDimension w = instruction->attributes.window.at[d];
        working |= (DimSet)(w.size > 1 || w.stride > 1 || w.pad_low || w.pad_high) << d;
    }
    return working;
}

static HloInstruction *refuse(const Padder *padder, const HloInstruction *instruction)
{
    sweep_refuse(padder->builder, instruction,
                 "cannot work along a dimension whose size is known only at run time");
    return NULL;
}

static HloInstruction *batches_only(const Padder *padder, HloInstruction *instruction, Sizes sizes)
{
    same_sizes(padder, instruction, sizes);
    for (int d = 0; d < instruction->shape.rank; d++)
        if (sizes[d] && dim_set_has(working_dimensions(instruction), d))
            return refuse(padder, instruction);
    return NULL;
}

/* The copy is there to have sizes of its own. */
static HloInstruction *set_size(const Padder *padder, HloInstruction *instruction, Sizes sizes)
{
    HloBuilder *builder = padder->builder;
    int64_t dimension = instruction->attributes.dimension, known;
    int64_t bound = instruction->shape.dims[dimension];
    HloInstruction *size = instruction->operands[1];
    same_sizes(padder, instruction, sizes);
    if (match_integer(size, &known) && known == bound) {
        sizes[dimension] = NULL;
    } else {
        size = build_with_constant(builder, HLO_MAXIMUM, size, 0);
        sizes[dimension] = build_with_constant(builder, HLO_MINIMUM, size, bound);
    }
    return hlo_unary(builder, HLO_COPY, instruction->operands[0]);
}

static BoundedRule *const rules[HLO_OP_COUNT] = {
    [HLO_BITCAST_CONVERT] = same_sizes,
    [HLO_BROADCAST] = bounded_broadcast,
    [HLO_CHOLESKY] = batches_only,
    [HLO_CONCATENATE] = bounded_concatenate,
    [HLO_CONVOLUTION] = bounded_convolution,
    [HLO_CUMULATIVE] = bounded_cumulative,
    [HLO_DOT] = bounded_dot,
    [HLO_DYNAMIC_RESHAPE] = bounded_dynamic_reshape,
    [HLO_DYNAMIC_SLICE] = bounded_dynamic_slice,
    [HLO_DYNAMIC_UPDATE_SLICE] = bounded_dynamic_update,
    [HLO_FFT] = batches_only,
    [HLO_GATHER] = bounded_gather,
    [HLO_GET_TUPLE_ELEMENT] = same_sizes,
    [HLO_MAP] = same_sizes,
    [HLO_OPT_BARRIER] = same_sizes,
    [HLO_PAD] = bounded_pad,
    [HLO_REDUCE] = bounded_reduce,
    [HLO_REDUCE_WINDOW] = bounded_reduce_window,
    [HLO_RESHAPE] = bounded_reshape,
    [HLO_REVERSE] = bounded_reverse,
    [HLO_SCATTER] = bounded_scatter,
    [HLO_SELECT_AND_SCATTER] = batches_only,
    [HLO_SET_DIMENSION_SIZE] = set_size,
    [HLO_SLICE] = bounded_slice,
    [HLO_SORT] = bounded_sort,
    [HLO_TOP_K] = bounded_top_k,
    [HLO_TRANSPOSE] = bounded_transpose,
    [HLO_TRIANGULAR_SOLVE] = batches_only,
};

static bool makes_sizes(HloOp op)
{
    return op == HLO_SET_DIMENSION_SIZE || op == HLO_DYNAMIC_RESHAPE;
}

static HloInstruction *pad_instruction(HloBuilder *builder, HloInstruction *instruction,
                                       void *context)
{
    Padder *padder = context;
    padder->builder = builder;
    if (instruction->op == HLO_GET_DIMENSION_SIZE)
        return bounded_size(padder, instruction->operands[0], instruction->attributes.dimension);
    bool has_sizes = makes_sizes(instruction->op);
    for (int i = 0; i < instruction->operand_count; i++)
        has_sizes |= recorded_sizes(padder, instruction->operands[i]) != NULL;
    if (!has_sizes || instruction->op == HLO_TUPLE)
        return NULL;
    BoundedRule *rule =
        hlo_op_is(instruction->op, ELEMENTWISE) ? same_sizes : rules[instruction->op];
    if (!rule)
        return refuse(padder, instruction);

    Sizes sizes = ARENA_ARRAY(builder->arena, HloInstruction *, result_rank(instruction));
    HloInstruction *replacement = rule(padder, instruction, sizes);
    if (replacement && replacement->op != HLO_COPY)
        replacement = hlo_unary(builder, HLO_COPY, replacement);
    for (int d = 0; d < result_rank(instruction); d++) {
        if (sizes[d]) {
            table_insert(builder->arena, &padder->sizes,
                         (uintptr_t)(replacement ? replacement : instruction), (void *)sizes);
            break;
        }
    }
    return replacement;
}

static bool is_bounded(Shape shape)
{
    for (int i = 0; shape_is_tuple(shape) && i < shape.rank; i++)
        if (is_bounded(shape.elements[i]))
            return true;
    return shape.bounded != 0;
}

static Shape make_static(Arena *arena, Shape shape)
{
    if (shape_is_tuple(shape) && is_bounded(shape)) {
        Shape *elements = ARENA_COPY(arena, shape.elements, shape.rank);
        for (int i = 0; i < shape.rank; i++)
            elements[i] = make_static(arena, elements[i]);
        shape.elements = elements;
    }
    shape.bounded = 0;
    return shape;
}

static bool mentions_sizes(const HloModule *module)
{
    for (int c = 0; c < module->computations.count; c++) {
        HloInstructions all = module->computations.at[c]->instructions;
        for (int i = 0; i < all.count; i++)
            if (is_bounded(all.at[i]->shape) || makes_sizes(all.at[i]->op) ||
                all.at[i]->op == HLO_GET_DIMENSION_SIZE)
                return true;
    }
    return false;
}

Status pass_pad_bounded(HloModule *module, bool *out_changed)
{
    if (!mentions_sizes(module))
        return STATUS_OK;
    const Shape *results = shape_flatten(module->arena, module->entry->root->shape).elements;

    TRY(pass_flatten_entry(module, out_changed));
    TRY(pass_inline(module, out_changed));
    TRY(pass_flatten_tuples(module, out_changed));
    TRY(bounded_pass_sizes(module, results));
    TRY(pass_flatten_tuples(module, out_changed));

    for (int c = 0; c < module->computations.count; c++) {
        HloComputation *computation = module->computations.at[c];
        TRY(hlo_rewrite(computation, pad_instruction, &(Padder){0}, out_changed));
        for (int i = 0; i < computation->instructions.count; i++) {
            HloInstruction *instruction = computation->instructions.at[i];
            instruction->shape = make_static(module->arena, instruction->shape);
            if (instruction->op == HLO_CONSTANT)
                instruction->attributes.literal.shape = instruction->shape;
        }
    }
    hlo_module_prune(module);
    *out_changed = true;
    return STATUS_OK;
}
