/* Describes each op's factors. Factor d is dimension d of the first result. */
#include "passes/spmd/factors.h"

#include "hlo/analysis/contraction.h"
#include "hlo/analysis/dimension_map.h"
#include "hlo/analysis/match.h"
#include "hlo/build/indexing.h"
#include "hlo/collective.h"
#include "passes/simplify/rules.h"
#include "passes/spmd/steps.h"

typedef struct {
    Arena *arena;
    const HloInstruction *instruction;
    int partition_count;
    OpFactors factors;
} OpFactoring;

static int add_factor(OpFactoring *factoring, FactorKind kind, int64_t divisor)
{
    VECTOR_PUSH(factoring->arena, &factoring->factors.list, (Factor){kind, divisor});
    return factoring->factors.list.count - 1;
}

/* Whether a part of a dimension is so short that all partitions may as well have all of it. */
static bool is_narrow(const OpFactoring *factoring, int64_t part, int64_t whole)
{
    enum { PARTS_IN_A_PIECE = 4 };
    return part == 1 || part <= whole / PARTS_IN_A_PIECE / factoring->partition_count;
}

/* Picked elements are added to zeros as unsigned integers, which keeps every bit. */
static bool can_be_picked(ElementType type)
{
    return type != TYPE_PRED && !type_is_complex(type) && type_bits(type) >= 8;
}

static bool can_be_summed(ElementType type)
{
    return !type_is_unsigned_float(type);
}

static bool can_contract_by_pieces(const HloInstruction *product)
{
    ElementType type = product->shape.type, sum = contraction_sum_type(product);
    return can_be_summed(type) && (sum == type || (type_is_float(type) && type_is_float(sum)));
}

bool reducer_selects(const HloComputation *reducer)
{
    const HloInstruction *root = reducer->root;
    if (root->op != HLO_TUPLE)
        return false;
    for (int i = 0; i < root->operand_count; i++) {
        const HloInstruction *choice = root->operands[i];
        for (int side = 1; side <= 2; side++)
            if (choice->op != HLO_SELECT || choice->operands[side]->op != HLO_PARAMETER ||
                choice->operands[side]->attributes.index % root->operand_count != i)
                return false;
    }
    return true;
}

static void factor_reduce(OpFactoring *factoring)
{
    const HloInstruction *reduce = factoring->instruction;
    OpFactors *factors = &factoring->factors;
    HloOp op = reduce->operand_count == 2 ? match_reducer_op(reduce->callees[0]) : HLO_OP_COUNT;
    bool folds = op == HLO_OP_COUNT ? reducer_selects(reduce->callees[0])
                                    : can_be_summed(factors->shapes[0].type);
    DimSet reduced = dim_set_of(reduce->attributes.dimensions);
    for (int d = 0, kept = 0; d < factors->shapes[0].rank; d++) {
        int factor = !dim_set_has(reduced, d)
                         ? kept++
                         : add_factor(factoring, folds ? FACTOR_FOLDED : FACTOR_WHOLE, 0);
        for (int i = 0; i < reduce->operand_count / 2; i++)
            factors->of[i][d] = factor;
    }
}

static void follow_axis(OpFactors *factors, const ContractionAxis *axis, int factor)
{
    for (int side = ARRAY_LHS; side <= ARRAY_RHS; side++)
        if (axis->dimensions[side] != NO_DIMENSION)
            factors->of[side][axis->dimensions[side]] = factor;
}

static void factor_axis(OpFactoring *factoring, const ContractionAxis *axis, FactorKind kind,
                        int64_t divisor)
{
    int factor = (int)axis->dimensions[ARRAY_RESULT];
    if (factor != NO_DIMENSION)
        factoring->factors.list.at[factor] = (Factor){kind, divisor};
    else if (can_contract_by_pieces(factoring->instruction))
        factor = add_factor(factoring, FACTOR_FOLDED, divisor);
    follow_axis(&factoring->factors, axis, factor);
}

static void factor_dot(OpFactoring *factoring)
{
    Contraction contraction;
    contraction_describe(factoring->instruction, &contraction);
    for (int i = 0; i < contraction.count; i++)
        factor_axis(factoring, &contraction.axes[i], FACTOR_FREE, 0);
}

/* Groups are cut whole. Along a spatial dimension, either the positions are cut, or the taps if
 * those are more, as in a kernel's gradient. */
static void factor_convolution(OpFactoring *factoring)
{
    const HloConvolution *numbers = factoring->instruction->attributes.convolution;
    Contraction contraction;
    contraction_describe(factoring->instruction, &contraction);
    const ContractionAxis *axes = contraction.axes, *group = &axes[CONVOLUTION_GROUP];
    for (int d = 0; d < factoring->factors.list.count; d++)
        factoring->factors.list.at[d].kind = FACTOR_WHOLE;
    if (group->size > 1)
        factor_axis(factoring, group, FACTOR_FREE, group->size);
    else
        factor_axis(factoring, &axes[CONVOLUTION_FEATURE], FACTOR_FREE, 0);
    if (numbers->batch_groups == 1)
        factor_axis(factoring, &axes[CONVOLUTION_IMAGE], FACTOR_FREE, 0);
    if (numbers->feature_groups == 1)
        factor_axis(factoring, &axes[CONVOLUTION_CHANNEL], FACTOR_FOLDED, 0);
    for (int d = 0; d < contraction.spatial_count; d++) {
        const ContractionAxis *position = &axes[convolution_position(d)];
        const ContractionAxis *tap = &axes[convolution_tap(d)];
        if (tap->size > position->size && !tap->window->reversed)
            factor_axis(factoring, tap, FACTOR_FOLDED, tap->size);
        else
            factor_axis(factoring, position, FACTOR_SHIFTED, 0);
    }
}

/* For each dimension of a gather's or a scatter's operand and indices, the dimension of the windows
 * that runs along all of it, or NO_FACTOR. */
static void align_with_windows(const HloInstruction *instruction, Shape indices, int *of_operand,
                               int *of_indices)
{
    const HloIndexing *indexing = instruction->attributes.indexing;
    DimSet in_window = dim_set_of(indexing->window_dims);
    for (int d = 0, next = 0; d < indices.rank; d++) {
        while (next < MAX_RANK && dim_set_has(in_window, next))
            next++;
        of_indices[d] = d == indexing->index_vector_dim ? NO_FACTOR : next++;
    }
    Shape operand = instruction->operands[0]->shape;
    int64_t storage[MAX_RANK];
    IntList sizes = indexing_window_sizes(instruction, storage);
    for (int d = 0, next = 0; d < operand.rank; d++) {
        int batch = int_list_find(indexing->operand_batching_dims, d);
        of_operand[d] =
            batch < 0 ? NO_FACTOR : of_indices[indexing->indices_batching_dims.at[batch]];
        if (batch >= 0 || int_list_find(indexing->collapsed_dims, d) >= 0)
            continue;
        int window = (int)indexing->window_dims.at[next++];
        if (sizes.at[d] == operand.dims[d] && int_list_find(indexing->index_map, d) < 0)
            of_operand[d] = window;
    }
}

/* Whether each index names one element along a dimension of the operand. */
static bool is_indexed(const HloInstruction *instruction, int dimension)
{
    int64_t storage[MAX_RANK];
    return int_list_find(instruction->attributes.indexing->index_map, dimension) >= 0 &&
           indexing_window_sizes(instruction, storage).at[dimension] == 1;
}

static void factor_gather(OpFactoring *factoring)
{
    const HloInstruction *gather = factoring->instruction;
    OpFactors *factors = &factoring->factors;
    align_with_windows(gather, factors->shapes[1], factors->of[0], factors->of[1]);
    IntList windows = gather->attributes.indexing->window_dims;
    for (int i = 0; i < windows.count; i++)
        factors->list.at[windows.at[i]].kind = FACTOR_WHOLE;
    for (int d = 0; d < factors->shapes[0].rank; d++) {
        if (factors->of[0][d] != NO_FACTOR)
            factors->list.at[factors->of[0][d]].kind = FACTOR_FREE;
        else if (is_indexed(gather, d) && can_be_picked(gather->shape.type))
            factors->of[0][d] = add_factor(factoring, FACTOR_PICKED, 0);
    }
}

static void factor_scatter(OpFactoring *factoring)
{
    const HloInstruction *scatter = factoring->instruction;
    OpFactors *factors = &factoring->factors;
    int count = scatter->operand_count / 2, of_operand[MAX_RANK], of_indices[MAX_RANK];
    int *of_updates = factors->of[count + 1];
    Shape indices = factors->shapes[count];
    align_with_windows(scatter, indices, of_operand, of_indices);
    for (int d = 0; d < factors->shapes[0].rank; d++) {
        factors->of[0][d] = d;
        if (of_operand[d] != NO_FACTOR)
            of_updates[of_operand[d]] = d;
        else
            factors->list.at[d].kind = is_indexed(scatter, d) ? FACTOR_SHIFTED : FACTOR_WHOLE;
    }
    HloOp op = count == 1 ? match_reducer_op(scatter->callees[0]) : HLO_OP_COUNT;
    bool adds = op == HLO_ADD && can_be_summed(factors->shapes[0].type);
    bool folds = adds || op == HLO_MAXIMUM || op == HLO_MINIMUM || op == HLO_AND || op == HLO_OR;
    for (int d = 0; d < indices.rank; d++) {
        if (of_indices[d] == NO_FACTOR)
            continue;
        int *factor = &of_updates[of_indices[d]];
        if (*factor == NO_FACTOR)
            *factor = add_factor(factoring, folds ? FACTOR_FOLDED : FACTOR_WHOLE,
                                 adds ? 0 : indices.dims[d]);
        factors->of[count][d] = *factor;
    }
    for (int i = 1; i < count; i++) {
        factors->of[i] = factors->of[0];
        factors->of[count + 1 + i] = of_updates;
    }
}

static bool reads_padding(HloWindowDimension window)
{
    return window.pad_low > 0 || window.pad_high > 0 || window.base_dilation > 1;
}

static void leave_out_of_results(OpFactors *factors, int dimension)
{
    for (int i = factors->operand_count; i < factors->array_count; i++)
        factors->of[i][dimension] = NO_FACTOR;
}

/* A dimension that the op works along, and that its operands and results all have. */
static Factor factor_mixed(OpFactoring *factoring, int d)
{
    const HloInstruction *instruction = factoring->instruction;
    const HloAttributes *attributes = &instruction->attributes;
    OpFactors *factors = &factoring->factors;
    const Shape *shapes = factors->shapes;
    int64_t from = shapes[0].dims[d], to = shapes[factors->operand_count].dims[d], start;
    bool shifts = true;
    switch (instruction->op) {
    case HLO_REVERSE: break;
    case HLO_CONCATENATE:
    case HLO_PAD:
        for (int i = 0; i < factors->operand_count; i++)
            if (shapes[i].rank && is_narrow(factoring, shapes[i].dims[d], to))
                factors->of[i][d] = NO_FACTOR;
        break;
    case HLO_SLICE:
        if (is_narrow(factoring, (to - 1) * attributes->slice[d].stride + 1, from))
            leave_out_of_results(factors, d);
        break;
    case HLO_DYNAMIC_SLICE:
        if (!can_be_picked(shapes[0].type))
            return (Factor){FACTOR_WHOLE};
        leave_out_of_results(factors, d);
        return (Factor){FACTOR_PICKED};
    case HLO_DYNAMIC_UPDATE_SLICE:
        if (is_narrow(factoring, shapes[1].dims[d], to) ||
            !match_integer(instruction->operands[2 + d], &start))
            factors->of[1][d] = NO_FACTOR;
        break;
    case HLO_TOP_K:
        if (!is_narrow(factoring, to, from))
            return (Factor){FACTOR_WHOLE};
        leave_out_of_results(factors, d);
        return (Factor){FACTOR_SHIFTED, from};
    case HLO_CUMULATIVE: /* the pieces' totals must not be rounded to a narrow type */
        shifts = can_repeat_initial(instruction) &&
                 (!type_is_float(shapes[0].type) || type_bits(shapes[0].type) >= 32);
        return (Factor){shifts ? FACTOR_SHIFTED : FACTOR_WHOLE,
                        attributes->cumulative.reverse ? from : 0};
    case HLO_REDUCE_WINDOW:
        shifts = !reads_padding(attributes->window.at[d]) || can_repeat_initial(instruction);
        break;
    default: shifts = false;
    }
    return (Factor){shifts ? FACTOR_SHIFTED : FACTOR_WHOLE};
}

static bool factor_by_map(OpFactoring *factoring)
{
    OpFactors *factors = &factoring->factors;
    DimensionMap map = dimension_map(factoring->arena, factoring->instruction);
    for (int i = 0; map.targets && i < factors->operand_count; i++)
        for (int d = 0; d < factors->shapes[i].rank; d++)
            factors->of[i][d] = map.targets[i][d] == UNMAPPED ? NO_FACTOR : map.targets[i][d];
    for (int d = 0; map.targets && d < factors->list.count; d++)
        if (dim_set_has(map.mixed, d))
            factors->list.at[d] = factor_mixed(factoring, d);
    return map.targets != NULL;
}

/* The first `rank` dimensions are free, and all arrays have them but for scalar operands. */
static bool factor_leading(OpFactoring *factoring, int rank, bool must_divide)
{
    OpFactors *factors = &factoring->factors;
    Shape first = factors->shapes[factors->operand_count];
    for (int i = 0; i < factors->array_count; i++) {
        Shape shape = factors->shapes[i];
        if (shape.rank == 0 && i < factors->operand_count)
            continue;
        if (shape.rank < rank || first.rank < rank ||
            !int_list_equal((IntList){rank, shape.dims}, (IntList){rank, first.dims}))
            return false;
        for (int d = 0; d < shape.rank; d++)
            factors->of[i][d] = d < rank ? d : NO_FACTOR;
    }
    for (int d = 0; d < rank && must_divide; d++)
        factors->list.at[d].divisor = first.dims[d];
    return rank > 0;
}

static bool factor_stand_in(OpFactoring *factoring)
{
    OpFactors *factors = &factoring->factors;
    const HloConfig *config = &factoring->instruction->attributes.custom_call->config;
    int64_t total = 0;
    for (int i = 0; i < factors->array_count; i++)
        total += factors->shapes[i].rank;
    if (config->entry_count != 1 || config->entries->kind != CONFIG_ARRAY ||
        !type_is_integer(config->entries->value.shape.type) ||
        shape_element_count(config->entries->value.shape) != total)
        return false;
    for (factors->list.count = 0; factors->list.count < total;)
        add_factor(factoring, FACTOR_FOLDED, 0);
    for (int i = 0, next = 0; i < factors->array_count; i++) {
        for (int d = 0; d < factors->shapes[i].rank; d++) {
            int64_t factor = literal_get_integer(config->entries->value, next++);
            factors->of[i][d] = factor >= 0 && factor < total ? (int)factor : NO_FACTOR;
            if (factors->of[i][d] != NO_FACTOR && i >= factors->operand_count)
                factors->list.at[factor].kind = FACTOR_FREE;
        }
    }
    return true;
}

/* One of the program's own, along a manual axis, works on each piece along the other axes. */
static bool factor_collective(OpFactoring *factoring, const HloModule *module)
{
    const HloInstruction *collective = factoring->instruction;
    OpFactors *factors = &factoring->factors;
    if (collective->operand_count != 1 || collective->op == HLO_RESHARD)
        return false;
    for (int d = 0; d < collective->shape.rank; d++)
        factors->of[0][d] = d;
    if (collective->op == HLO_ALL_GATHER || collective->op == HLO_ALL_TO_ALL ||
        collective->op == HLO_REDUCE_SCATTER)
        factors->list.at[collective->attributes.collective->dimension].kind = FACTOR_WHOLE;
    Status status = collective_groups(factoring->arena, collective, module, &factors->groups);
    bool has_groups = !status_failed(status);
    status_free(status); /* a later pass reports it */
    return has_groups;
}

static bool describe(OpFactoring *factoring, const HloModule *module)
{
    const HloInstruction *instruction = factoring->instruction;
    const Shape *shapes = factoring->factors.shapes;
    switch (instruction->op) {
    case HLO_IOTA: return true;
    case HLO_CONVOLUTION: factor_convolution(factoring); return true;
    case HLO_DOT: factor_dot(factoring); return true;
    case HLO_GATHER: factor_gather(factoring); return true;
    case HLO_REDUCE: factor_reduce(factoring); return true;
    case HLO_SCATTER: factor_scatter(factoring); return true;
    case HLO_BITCAST_CONVERT:
        return factor_leading(factoring, (int)min_int(shapes[0].rank, shapes[1].rank), false);
    case HLO_CUSTOM_CALL: /* a target is never shown padding, at which it might fail */
        if (spmd_is_call_of(instruction, SPMD_STAND_IN))
            return factor_stand_in(factoring);
        return !hlo_has_effect(instruction) &&
               factor_leading(factoring, instruction->attributes.custom_call->batch_rank, true);
    default:
        return hlo_op_is(instruction->op, IS_COLLECTIVE) ? factor_collective(factoring, module)
                                                         : factor_by_map(factoring);
    }
}

static int count_linear_operands(const HloInstruction *instruction)
{
    switch (instruction->op) {
    case HLO_ADD:
    case HLO_BROADCAST:
    case HLO_CONCATENATE:
    case HLO_NEGATE:
    case HLO_PAD:
    case HLO_REVERSE:
    case HLO_SLICE:
    case HLO_SUBTRACT:
    case HLO_TRANSPOSE: return instruction->operand_count;
    case HLO_DYNAMIC_UPDATE_SLICE: return 2;
    case HLO_CONVERT: /* but for its rounding */
        return type_is_float(instruction->operands[0]->shape.type) &&
               type_is_float(instruction->shape.type) && can_be_summed(instruction->shape.type);
    default: return 0;
    }
}

OpFactors factors_of(Arena *arena, const HloInstruction *instruction, const HloModule *module)
{
    int operands = instruction->operand_count;
    int count = operands + (shape_is_tuple(instruction->shape) ? instruction->shape.rank : 1);
    OpFactoring factoring = {
        arena,
        instruction,
        module->partition_count,
        {count, operands, ARENA_ARRAY(arena, Shape, count), ARENA_ARRAY(arena, int *, count)}};
    OpFactors *factors = &factoring.factors;
    factors->linear_count = count_linear_operands(instruction);
    for (int i = 0; i < count; i++) {
        Shape shape = factors->shapes[i] = i < operands
                                               ? instruction->operands[i]->shape
                                               : match_result_shape(instruction, i - operands);
        if (!shape_is_array(shape) || shape.bounded || match_empty(shape))
            return (OpFactors){0};
        factors->of[i] = ARENA_ARRAY(arena, int, shape.rank);
        for (int d = 0; d < shape.rank; d++)
            factors->of[i][d] = i < operands ? NO_FACTOR : d;
    }
    for (int d = 0; count > operands && d < factors->shapes[operands].rank; d++)
        add_factor(&factoring, FACTOR_FREE, 0);
    return count > operands && describe(&factoring, module) ? *factors : (OpFactors){0};
}
