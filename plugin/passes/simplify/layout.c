/* Chains of the ops that keep every element: broadcast, reshape, transpose and reverse. */
#include "hlo/analysis/match.h"
#include "hlo/analysis/reshape_map.h"
#include "hlo/build/phrases.h"
#include "passes/simplify/rules.h"

HloInstruction *simplify_iota(HloBuilder *builder, HloInstruction *iota)
{
    int64_t dimension = iota->attributes.dimension, length = iota->shape.dims[dimension];
    if (length == 1)
        return hlo_fill_integer(builder, iota->shape, 0);
    if (iota->shape.rank == 1)
        return NULL;
    return hlo_broadcast(builder, build_iota(builder, iota->shape.type, INT_LIST(length), 0),
                         hlo_dims(iota), INT_LIST(dimension));
}

HloInstruction *simplify_broadcast(HloBuilder *builder, HloInstruction *broadcast)
{
    HloInstruction *operand = broadcast->operands[0];
    IntList mapping = broadcast->attributes.dimensions, dims = hlo_dims(broadcast);
    int64_t new_mapping[MAX_RANK], new_dims[MAX_RANK];
    if (mapping.count == dims.count)
        return operand;
    if (operand->op == HLO_BROADCAST) {
        IntList inner = operand->attributes.dimensions;
        for (int d = 0; d < inner.count; d++)
            new_mapping[d] = mapping.at[inner.at[d]];
        return hlo_broadcast(builder, operand->operands[0], dims,
                             (IntList){inner.count, new_mapping});
    }
    if (mapping.count > 0 &&
        shape_element_count(operand->shape) == shape_element_count(broadcast->shape))
        return hlo_reshape(builder, operand, dims);
    DimSet units = dim_set_of_units(operand->shape);
    if (!units)
        return NULL;
    operand = hlo_reshape(builder, operand, dim_list_without(hlo_dims(operand), units, new_dims));
    return hlo_broadcast(builder, operand, dims, dim_list_without(mapping, units, new_mapping));
}

/* Finds the dimensions of `dims` along which the reshaped broadcast varies. That fails if the
 * reshape mixes a dimension that varies with one that does not. */
static bool varying_after_reshape(const HloInstruction *broadcast, IntList dims,
                                  DimSet *out_varying)
{
    DimSet varying = dim_set_of(broadcast->attributes.dimensions);
    ReshapeGroup groups[MAX_RANK];
    *out_varying = 0;
    for (int i = reshape_groups(hlo_dims(broadcast), dims, groups) - 1; i >= 0; i--) {
        if ((groups[i].from & varying) == groups[i].from)
            *out_varying |= groups[i].to;
        else if (groups[i].from & varying)
            return false;
    }
    return true;
}

bool reshape_keeps_broadcast(const HloInstruction *broadcast, IntList dims)
{
    DimSet varying;
    return varying_after_reshape(broadcast, dims, &varying);
}

static HloInstruction *reshape_broadcast(HloBuilder *builder, const HloInstruction *broadcast,
                                         IntList dims)
{
    DimSet varying;
    if (!varying_after_reshape(broadcast, dims, &varying))
        return NULL;
    int64_t small[MAX_RANK], mapping[MAX_RANK];
    int rank = 0;
    for (int d = 0; d < dims.count; d++)
        if (dim_set_has(varying, d))
            mapping[rank++] = d;
    HloInstruction *operand =
        hlo_reshape(builder, broadcast->operands[0], dim_list_without(dims, ~varying, small));
    return hlo_broadcast(builder, operand, dims, (IntList){rank, mapping});
}

HloInstruction *simplify_reshape(HloBuilder *builder, HloInstruction *reshape)
{
    HloInstruction *operand = reshape->operands[0];
    if (shape_same_dims(operand->shape, reshape->shape))
        return operand;
    if (operand->shape.rank == 0)
        return build_splat(builder, operand, hlo_dims(reshape));
    switch (operand->op) {
    case HLO_RESHAPE: return hlo_reshape(builder, operand->operands[0], hlo_dims(reshape));
    case HLO_BROADCAST: return reshape_broadcast(builder, operand, hlo_dims(reshape));
    case HLO_CONSTANT:
        return hlo_constant(builder, (Literal){reshape->shape, operand->attributes.literal.data});
    default: return NULL;
    }
}

static bool moves_only_units(const HloInstruction *transpose)
{
    int64_t previous = -1;
    for (int d = 0; d < transpose->shape.rank; d++) {
        if (transpose->shape.dims[d] == 1)
            continue;
        if (transpose->attributes.dimensions.at[d] < previous)
            return false;
        previous = transpose->attributes.dimensions.at[d];
    }
    return true;
}

/* Transposes the source of a reshape that only adds or drops dimensions of size one. */
static HloInstruction *transpose_before_reshape(HloBuilder *builder,
                                                const HloInstruction *transpose)
{
    const HloInstruction *reshape = transpose->operands[0];
    HloInstruction *source = reshape->operands[0];
    int64_t origin[MAX_RANK], permutation[MAX_RANK];
    DimSet units = dim_set_of_units(reshape->shape);
    if (reshape_origins(reshape, origin) & ~units)
        return NULL;
    int rank = 0;
    for (int d = 0; d < source->shape.rank; d++)
        if (source->shape.dims[d] == 1)
            permutation[rank++] = d;
    for (int d = 0; d < transpose->shape.rank; d++)
        if (transpose->shape.dims[d] != 1)
            permutation[rank++] = origin[transpose->attributes.dimensions.at[d]];
    return hlo_reshape(builder, hlo_transpose(builder, source, (IntList){rank, permutation}),
                       hlo_dims(transpose));
}

HloInstruction *simplify_transpose(HloBuilder *builder, HloInstruction *transpose)
{
    HloInstruction *operand = transpose->operands[0];
    if (moves_only_units(transpose))
        return hlo_reshape(builder, operand, hlo_dims(transpose));
    IntList permutation = transpose->attributes.dimensions;
    const IntList *inner = &operand->attributes.dimensions;
    int64_t composed[MAX_RANK];
    switch (operand->op) {
    case HLO_TRANSPOSE:
        for (int d = 0; d < permutation.count; d++)
            composed[d] = inner->at[permutation.at[d]];
        return hlo_transpose(builder, operand->operands[0], (IntList){permutation.count, composed});
    case HLO_BROADCAST:
        for (int d = 0; d < inner->count; d++)
            composed[d] = int_list_find(permutation, inner->at[d]);
        return hlo_broadcast(builder, operand->operands[0], hlo_dims(transpose),
                             (IntList){inner->count, composed});
    case HLO_RESHAPE: return transpose_before_reshape(builder, transpose);
    default: return NULL;
    }
}

static HloInstruction *reverse_set(HloBuilder *builder, HloInstruction *operand, DimSet reversed)
{
    int64_t dimensions[MAX_RANK];
    int count = 0;
    for (int d = 0; d < operand->shape.rank; d++)
        if (dim_set_has(reversed, d))
            dimensions[count++] = d;
    return build_reverse(builder, operand, (IntList){count, dimensions});
}

HloInstruction *simplify_reverse(HloBuilder *builder, HloInstruction *reverse)
{
    HloInstruction *operand = reverse->operands[0];
    DimSet reversed = dim_set_of(reverse->attributes.dimensions);
    DimSet units = dim_set_of_units(reverse->shape);
    if (!reversed || reversed & units)
        return reverse_set(builder, operand, reversed & ~units);
    const IntList *inner = &operand->attributes.dimensions;
    if (operand->op == HLO_REVERSE)
        return reverse_set(builder, operand->operands[0], reversed ^ dim_set_of(*inner));
    if (operand->op != HLO_BROADCAST)
        return NULL;
    DimSet of_source = 0;
    for (int d = 0; d < inner->count; d++)
        of_source |= (DimSet)dim_set_has(reversed, inner->at[d]) << d;
    return hlo_broadcast(builder, reverse_set(builder, operand->operands[0], of_source),
                         hlo_dims(reverse), *inner);
}
