#include "hlo/analysis/dimension_map.h"

#include "base/integer.h"
#include "hlo/analysis/contraction.h"
#include "hlo/analysis/match.h"
#include "hlo/collective.h"

static DimSet bit(int64_t dimension)
{
    return UINT64_C(1) << dimension;
}

/* Each operand of the result's rank lines up with it. */
static void map_alike(DimensionMap *map, const HloInstruction *instruction, int count)
{
    int rank = match_result_shape(instruction, 0).rank;
    for (int i = 0; i < count; i++)
        for (int d = 0; d < rank && instruction->operands[i]->shape.rank == rank; d++)
            map->targets[i][d] = d;
}

static DimSet resized(Shape from, Shape to)
{
    DimSet set = 0;
    for (int d = 0; d < to.rank; d++)
        set |= from.dims[d] != to.dims[d] ? bit(d) : 0;
    return set;
}

/* Each piece applies the initial value, so doing that again must change nothing. */
static bool reduces_by_pieces(const HloInstruction *reduce)
{
    const HloInstruction *initial = reduce->operands[1];
    if (reduce->operand_count != 2 || type_is_complex(initial->shape.type))
        return false;
    HloOp op = match_reducer_op(reduce->callees[0]);
    if (op == HLO_ADD)
        return initial->op == HLO_CONSTANT && literal_get_bits(initial->attributes.literal, 0) == 0;
    return op == HLO_MAXIMUM || op == HLO_MINIMUM || op == HLO_AND || op == HLO_OR;
}

static void map_reduce(DimensionMap *map, const HloInstruction *reduce)
{
    DimSet reduced = dim_set_of(reduce->attributes.dimensions);
    for (int i = 0; i < reduce->operand_count / 2; i++)
        for (int d = 0, kept = 0; d < reduce->operands[i]->shape.rank; d++)
            map->targets[i][d] = !(reduced & bit(d))         ? kept++
                                 : reduces_by_pieces(reduce) ? SUMMED + d
                                                             : UNMAPPED;
}

static void map_axis(DimensionMap *map, const ContractionAxis *axis, int64_t target)
{
    for (int side = 0; side < 2; side++)
        if (axis->dimensions[side] != NO_DIMENSION)
            map->targets[side][axis->dimensions[side]] = (int)target;
}

static void map_dot(DimensionMap *map, const HloInstruction *dot)
{
    Contraction contraction;
    contraction_describe(dot, &contraction);
    for (int i = 0, rank = dot->shape.rank; i < contraction.count; i++)
        map_axis(map, &contraction.axes[i], i < rank ? i : SUMMED + i - rank);
}

/* Only images and features are cut, and not where groups tie them together. */
static void map_convolution(DimensionMap *map, const HloInstruction *convolution)
{
    Contraction contraction;
    contraction_describe(convolution, &contraction);
    const ContractionAxis *group = &contraction.axes[CONVOLUTION_GROUP];
    const ContractionAxis *image = &contraction.axes[CONVOLUTION_IMAGE];
    const ContractionAxis *feature = &contraction.axes[CONVOLUTION_FEATURE];
    map_axis(map, image, image->dimensions[ARRAY_RESULT]);
    map_axis(map, feature, feature->dimensions[ARRAY_RESULT]);
    if (group->size > 1)
        map->mixed = group->dimensions[ARRAY_LHS] == image->dimensions[ARRAY_LHS]
                         ? UINT64_MAX
                         : bit(feature->dimensions[ARRAY_RESULT]);
}

static void map_gather(DimensionMap *map, const HloInstruction *gather)
{
    const HloIndexing *indexing = gather->attributes.indexing;
    DimSet windows = dim_set_of(indexing->window_dims);
    for (int d = 0, next = 0; d < gather->operands[1]->shape.rank; d++) {
        while (next < gather->shape.rank && windows & bit(next))
            next++;
        if (d != indexing->index_vector_dim)
            map->targets[1][d] = next++;
    }
    Shape operand = gather->operands[0]->shape;
    for (int d = 0, next = 0; d < operand.rank; d++) {
        int batch = int_list_find(indexing->operand_batching_dims, d);
        if (batch >= 0)
            map->targets[0][d] = map->targets[1][indexing->indices_batching_dims.at[batch]];
        if (batch >= 0 || int_list_find(indexing->collapsed_dims, d) >= 0)
            continue;
        int target = (int)indexing->window_dims.at[next++];
        map->mixed |= bit(target); /* its size is an attribute */
        if (indexing->slice_sizes.at[d] == operand.dims[d])
            map->targets[0][d] = target;
    }
}

/* For an op whose operands line up with its results, the dimensions that it works along. */
static bool find_mixed(const HloInstruction *instruction, DimSet *out_mixed)
{
    const HloAttributes *attributes = &instruction->attributes;
    Shape from = instruction->operands[0]->shape, to = match_result_shape(instruction, 0);
    switch (instruction->op) {
    case HLO_BITCAST_CONVERT: return from.rank == to.rank;
    case HLO_COPY:
    case HLO_MAP: return true;
    case HLO_CONCATENATE:
    case HLO_SORT: *out_mixed = bit(attributes->dimension); return true;
    case HLO_CUMULATIVE: *out_mixed = bit(attributes->cumulative.dimension); return true;
    case HLO_REVERSE: *out_mixed = dim_set_of(attributes->dimensions); return true;
    case HLO_TOP_K: *out_mixed = bit(to.rank - 1); return true;
    case HLO_CHOLESKY:
    case HLO_TRIANGULAR_SOLVE: *out_mixed = UINT64_MAX << (to.rank - 2); return true;
    case HLO_FFT: *out_mixed = UINT64_MAX << (to.rank - attributes->fft.lengths.count); return true;
    case HLO_DYNAMIC_SLICE:
    case HLO_SLICE: *out_mixed = resized(from, to); return true;
    case HLO_DYNAMIC_UPDATE_SLICE:
        *out_mixed = resized(instruction->operands[1]->shape, to);
        return true;
    case HLO_PAD:
        for (int d = 0; d < to.rank; d++) {
            HloPadDimension padding = attributes->padding[d];
            *out_mixed |= padding.low || padding.high || padding.interior ? bit(d) : 0;
        }
        return true;
    case HLO_REDUCE_WINDOW:
        for (int d = 0; d < to.rank; d++) {
            HloWindowDimension window = attributes->window.at[d];
            bool is_trivial = window.size == 1 && window.stride == 1 && !window.pad_low &&
                              !window.pad_high && window.base_dilation == 1;
            *out_mixed |= is_trivial ? 0 : bit(d);
        }
        return true;
    default: return hlo_op_is(instruction->op, ELEMENTWISE);
    }
}

static bool fill_map(DimensionMap *map, const HloInstruction *instruction)
{
    IntList dimensions = instruction->attributes.dimensions;
    switch (instruction->op) {
    case HLO_BROADCAST:
        for (int d = 0; d < dimensions.count; d++)
            map->targets[0][d] = (int)dimensions.at[d];
        return true;
    case HLO_TRANSPOSE:
        for (int d = 0; d < dimensions.count; d++)
            map->targets[0][dimensions.at[d]] = d;
        return true;
    case HLO_CONVOLUTION: map_convolution(map, instruction); return true;
    case HLO_DOT: map_dot(map, instruction); return true;
    case HLO_GATHER: map_gather(map, instruction); return true;
    case HLO_REDUCE: map_reduce(map, instruction); return true;
    case HLO_SCATTER:
    case HLO_SELECT_AND_SCATTER:
        map_alike(map, instruction,
                  instruction->op == HLO_SCATTER ? instruction->operand_count / 2 : 1);
        map->mixed = UINT64_MAX;
        return true;
    default:
        if (!find_mixed(instruction, &map->mixed))
            return false;
        map_alike(map, instruction, instruction->operand_count);
        return true;
    }
}

/* The results' dimensions that some operand runs alongside. */
static DimSet find_mapped(DimensionMap map, const HloInstruction *instruction)
{
    DimSet mapped = 0;
    for (int i = 0; i < instruction->operand_count; i++)
        for (int d = 0; d < instruction->operands[i]->shape.rank; d++)
            if (map.targets[i][d] != UNMAPPED && map.targets[i][d] < SUMMED)
                mapped |= bit(map.targets[i][d]);
    return mapped;
}

DimensionMap dimension_map(Arena *arena, const HloInstruction *instruction)
{
    int count = instruction->operand_count;
    for (int i = 0; i < count; i++)
        if (!shape_is_array(instruction->operands[i]->shape))
            return (DimensionMap){0};
    if (count == 0 || hlo_op_is(instruction->op, ON_HOST) || instruction->op == HLO_TUPLE ||
        match_control_flow(instruction) || instruction->op == HLO_CALL)
        return (DimensionMap){0};
    DimensionMap map = {arena_allocate(arena, count, sizeof *map.targets)};
    for (int i = 0; i < count; i++)
        for (int d = 0; d < MAX_RANK; d++)
            map.targets[i][d] = UNMAPPED;
    if (!fill_map(&map, instruction))
        return (DimensionMap){0};
    /* Only a broadcast can make a piece of a dimension that no operand has. */
    if (instruction->op != HLO_BROADCAST)
        map.mixed |= ~find_mapped(map, instruction);
    return map;
}
