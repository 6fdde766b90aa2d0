/* Rewrites that put more of a program within the reach of fusion. */
#include "base/integer.h"
#include "emit/reducer.h"
#include "fusion/fusion.h"
#include "fusion/masks.h"
#include "fusion/stream.h"
#include "fusion/strided.h"
#include "hlo/analysis/contraction.h"
#include "hlo/build/sweep.h"

/* How many elements one level of a reduction takes in. Vector lanes and unrolling spread a row over
 * dozens of accumulators, whereas a column has only one. */
enum { ROW_BLOCK = 4096, COLUMN_BLOCK = 256, SHORTEST_ROW = 16 };
/* Streamed weights are best read in long rows, and in few rows at a time, which prefetchers can
 * follow. */
enum { STREAMED_ROW_BLOCK = 16 << 10, STREAMED_COLUMN_BLOCK = 64 };

/* A size near `wanted` that divides `size`, or else `wanted`. */
static int64_t choose_part(int64_t size, int64_t wanted)
{
    for (int64_t part = wanted; part > wanted / 2; part--)
        if (size % part == 0 && (part % SHORTEST_ROW == 0 || wanted <= COLUMN_BLOCK))
            return part;
    return wanted;
}

/* Dots */

static bool suits_a_routine(const HloInstruction *dot, const FusionTarget *target)
{
    Contraction contraction;
    contraction_describe(dot, &contraction);
    if (contraction.count > MAX_RANK)
        return true;
    Shape lhs = dot->operands[0]->shape, rhs = dot->operands[1]->shape;
    int64_t rows = contraction_size(&contraction, AXIS_ROW);
    int64_t columns = contraction_size(&contraction, AXIS_COLUMN);
    int64_t depth = contraction_size(&contraction, AXIS_DEPTH), results = rows * columns;
    bool has_vector = rows == 1 || columns == 1;
    int64_t smallest =
        has_vector ? max_int(target->smallest_dot, target->smallest_matrix) : target->smallest_dot;
    return target->multiplies(lhs.type, rhs.type, dot->shape.type) && results > 1 &&
           depth >= target->shallowest_dot && results >= divide_up(smallest, depth);
}

/* The product has a dimension for each axis. The depth comes before the columns, so that an operand
 * in the usual order is read in order. Streamed weights decide for themselves. */
static HloInstruction *dot_as_reduction(HloBuilder *builder, HloInstruction *dot,
                                        Streaming streaming)
{
    static const AxisKind usual[] = {AXIS_BATCH, AXIS_ROW, AXIS_DEPTH, AXIS_COLUMN},
                          depth_first[] = {AXIS_BATCH, AXIS_DEPTH, AXIS_ROW, AXIS_COLUMN},
                          depth_last[] = {AXIS_BATCH, AXIS_ROW, AXIS_COLUMN, AXIS_DEPTH};
    const AxisKind *order = !streaming.is_streamed          ? usual
                            : streaming.depth_is_contiguous ? depth_last
                                                            : depth_first;
    Contraction contraction;
    contraction_describe(dot, &contraction);
    int64_t dims[MAX_RANK], mappings[2][MAX_RANK], reduced[MAX_RANK];
    int rank = 0, reduced_count = 0;
    for (int k = 0; k < COUNT_OF(usual); k++) {
        for (int i = 0; i < contraction.count; i++) {
            const ContractionAxis *axis = &contraction.axes[i];
            if (axis->kind != order[k])
                continue;
            for (int side = 0; side < 2; side++)
                if (axis->dimensions[side] != NO_DIMENSION)
                    mappings[side][axis->dimensions[side]] = rank;
            if (axis->kind == AXIS_DEPTH)
                reduced[reduced_count++] = rank;
            dims[rank++] = axis->size;
        }
    }

    ElementType type = contraction_sum_type(dot);
    IntList product_dims = {rank, dims};
    HloInstruction *factors[2];
    for (int side = 0; side < 2; side++)
        factors[side] =
            hlo_broadcast(builder, hlo_convert(builder, dot->operands[side], type), product_dims,
                          (IntList){dot->operands[side]->shape.rank, mappings[side]});
    HloInstruction *product = hlo_binary(builder, HLO_MULTIPLY, factors[0], factors[1]);
    product->attributes.product.is_term = true;
    product->attributes.product.is_streamed = streaming.is_streamed;
    HloInstruction *zero = hlo_fill_integer(builder, shape_scalar(type), 0);
    HloInstruction *sum =
        hlo_reduce(builder, HLO_ADD, product, zero, (IntList){reduced_count, reduced});
    return hlo_convert(builder, sum, dot->shape.type);
}

/* A large dot of mixed or narrow types is worth converting for a routine that takes wider ones. */
static HloInstruction *widen_dot(HloBuilder *builder, HloInstruction *dot,
                                 const FusionTarget *target)
{
    ElementType type = contraction_sum_type(dot);
    HloInstruction lhs = {.shape = shape_with_type(dot->operands[0]->shape, type)};
    HloInstruction rhs = {.shape = shape_with_type(dot->operands[1]->shape, type)};
    HloInstruction wide = *dot;
    wide.shape.type = type;
    wide.operands = (HloInstruction *[]){&lhs, &rhs};
    if (!suits_a_routine(&wide, target))
        return NULL;
    for (int side = 0; side < 2; side++)
        wide.operands[side] = hlo_convert(builder, dot->operands[side], type);
    return hlo_convert(builder, hlo_append(builder, wide), dot->shape.type);
}

/* Whether streaming would have to pad the last block of rows, and so mask every load. */
static bool has_ragged_rows(const HloInstruction *dot, Streaming streaming)
{
    Contraction contraction;
    contraction_describe(dot, &contraction);
    int64_t depth = contraction_size(&contraction, AXIS_DEPTH);
    return !streaming.depth_is_contiguous && depth > 2 * STREAMED_COLUMN_BLOCK &&
           depth % choose_part(depth, STREAMED_COLUMN_BLOCK) != 0;
}

typedef struct {
    const FusionTarget *target;
    Streaming *streamings; /* by id */
} DotRewriter;

static HloInstruction *rewrite_dot(HloBuilder *builder, HloInstruction *dot, void *context)
{
    const DotRewriter *rewriter = context;
    if (dot->op != HLO_DOT)
        return NULL;
    Streaming streaming = rewriter->streamings[dot->id];
    if (streaming.is_streamed && has_ragged_rows(dot, streaming))
        streaming = (Streaming){0};
    if (streaming.is_streamed)
        return dot_as_reduction(builder, dot, streaming);
    if (suits_a_routine(dot, rewriter->target))
        return NULL;
    HloInstruction *wide = widen_dot(builder, dot, rewriter->target);
    return wide ? wide : dot_as_reduction(builder, dot, streaming);
}

static Status rewrite_dots(HloComputation *computation, const FusionTarget *target,
                           bool *out_changed)
{
    if (!sweep_contains(computation, HLO_DOT))
        return STATUS_OK;
    Arena *scratch = arena_create_child(computation->module->arena);
    HloInstructions instructions = computation->instructions;
    DotRewriter rewriter = {target, ARENA_ARRAY(scratch, Streaming, instructions.count)};
    const int *uses = hlo_count_uses(scratch, computation);
    for (int i = 0; i < instructions.count; i++) {
        if (instructions.at[i]->op != HLO_DOT)
            continue;
        rewriter.streamings[i] = streaming_of(instructions.at[i], uses, target);
        masks_mark_dot(instructions.at[i], computation->module->arena);
    }
    TRY(hlo_rewrite(computation, rewrite_dot, &rewriter, out_changed));
    arena_destroy(scratch);
    return STATUS_OK;
}

/* Reductions. Two levels give threads something to share. */

/* Cuts `dimension` into parts of `part` elements, padding the last. */
static HloInstruction *cut_dimension(HloBuilder *builder, HloInstruction *array, int64_t dimension,
                                     int64_t part, HloInstruction *filler)
{
    Shape shape = array->shape;
    int64_t size = shape.dims[dimension], dims[MAX_RANK];
    if (size % part != 0) {
        HloPadDimension *padding = ARENA_ARRAY(builder->arena, HloPadDimension, shape.rank);
        padding[dimension].high = round_up(size, part) - size;
        array = hlo_pad(builder, array, filler, padding);
    }
    for (int d = 0; d < shape.rank; d++)
        dims[d + (d > dimension)] = shape.dims[d];
    dims[dimension] = divide_up(size, part);
    dims[dimension + 1] = part;
    return hlo_reshape(builder, array, (IntList){shape.rank + 1, dims});
}

/* Reduces one block of the innermost reduced elements, and leaves in `*reduced` the dimensions of
 * the result that remain to be reduced. Returns NULL if the reduction is short enough as it is. */
static HloInstruction *reduce_blocks(HloBuilder *builder, const Reducer *reducer,
                                     HloInstruction *array, IntList *reduced)
{
    Shape shape = array->shape;
    int64_t row = 1, length = 1;
    for (int d = shape.rank - 1; d >= 0 && (shape.dims[d] == 1 || int_list_find(*reduced, d) >= 0);
         d--)
        row *= shape.dims[d];
    for (int i = 0; i < reduced->count; i++)
        length *= shape.dims[reduced->at[i]];
    int64_t block = row >= SHORTEST_ROW ? ROW_BLOCK : COLUMN_BLOCK;
    if (fusion_terms_are_streamed(array))
        block = row >= SHORTEST_ROW ? STREAMED_ROW_BLOCK : STREAMED_COLUMN_BLOCK;
    if (length <= 2 * block || shape.rank == MAX_RANK)
        return NULL;

    int cut = reduced->count - 1;
    for (; shape.dims[reduced->at[cut]] <= block; cut--)
        block /= shape.dims[reduced->at[cut]];
    int64_t dimension = reduced->at[cut], inner[MAX_RANK];
    for (int i = cut; i < reduced->count; i++)
        inner[i - cut] = reduced->at[i] + 1;

    HloInstruction *identity = hlo_constant(builder, reducer_identity(builder->arena, reducer));
    array = cut_dimension(builder, hlo_convert(builder, array, reducer->type), dimension,
                          choose_part(shape.dims[dimension], block), identity);
    IntList inner_list = {reduced->count - cut, inner};
    reduced->count = cut + 1;
    return hlo_reduce(builder, reducer->op, array, identity, inner_list);
}

static HloInstruction *rewrite_reduce(HloBuilder *builder, HloInstruction *reduce, void *context)
{
    (void)context;
    if (reduce->op != HLO_REDUCE || shape_is_tuple(reduce->shape))
        return NULL;
    Reducer reducer = reducer_of(reduce);
    if (reducer.kind != REDUCER_MONOID)
        return NULL;
    HloInstruction *array = reduce->operands[0];
    IntList reduced = reduce->attributes.dimensions;
    for (HloInstruction *blocks; (blocks = reduce_blocks(builder, &reducer, array, &reduced));)
        array = blocks;
    if (array == reduce->operands[0])
        return NULL;
    HloInstruction *initial = hlo_convert(builder, reduce->operands[1], reducer.type);
    return hlo_convert(builder, hlo_reduce(builder, reducer.op, array, initial, reduced),
                       reduce->shape.type);
}

Status fusion_prepare(HloModule *module, const FusionTarget *target)
{
    int count;
    HloComputation **scopes = fusion_scopes(module->arena, module, &count);
    for (int i = 0; i < count; i++) {
        bool changed = false;
        TRY(rewrite_dots(scopes[i], target, &changed));
        TRY(hlo_rewrite(scopes[i], rewrite_reduce, NULL, &changed));
        TRY(hlo_rewrite(scopes[i], strided_rewrite, (void *)target, &changed));
        if (changed)
            hlo_remove_dead(scopes[i]);
    }
    return STATUS_OK;
}
