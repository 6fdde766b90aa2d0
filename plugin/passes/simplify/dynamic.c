/* Dynamic slices and updates whose place is known, or does not matter. */
#include "base/integer.h"
#include "hlo/analysis/match.h"
#include "hlo/build/phrases.h"
#include "passes/simplify/rules.h"

/* Finds where a block of `sizes` lies in `whole`, after clamping. */
static bool known_place(Shape whole, const int64_t *sizes, HloInstruction *const *starts,
                        HloSliceDimension *out_place)
{
    for (int d = 0; d < whole.rank; d++) {
        int64_t start = 0, room = whole.dims[d] - sizes[d];
        if (room > 0 && !match_integer(starts[d], &start))
            return false;
        start = clamp_int(start, 0, room);
        out_place[d] = (HloSliceDimension){start, start + sizes[d], 1};
    }
    return true;
}

/* Whether a dynamic slice and a dynamic update of equal arrays touch the same block. */
static bool same_block(const HloInstruction *slice, const HloInstruction *updated)
{
    if (!shape_same_dims(slice->shape, updated->operands[1]->shape))
        return false;
    for (int d = 0; d < slice->shape.rank; d++)
        if (slice->operands[1 + d] != updated->operands[2 + d])
            return false;
    return true;
}

static HloInstruction *slice_before_broadcast(HloBuilder *builder, const HloInstruction *slice)
{
    const HloInstruction *broadcast = slice->operands[0];
    IntList mapping = broadcast->attributes.dimensions;
    HloInstruction *source = broadcast->operands[0], *starts[MAX_RANK];
    int64_t sizes[MAX_RANK];
    for (int d = 0; d < mapping.count; d++) {
        starts[d] = slice->operands[1 + mapping.at[d]];
        sizes[d] = slice->shape.dims[mapping.at[d]];
    }
    if (mapping.count > 0)
        source = hlo_dynamic_slice(builder, source, starts, (IntList){mapping.count, sizes});
    return hlo_broadcast(builder, source, hlo_dims(slice), mapping);
}

HloInstruction *simplify_dynamic_slice(HloBuilder *builder, HloInstruction *slice)
{
    HloInstruction *operand = slice->operands[0];
    HloSliceDimension place[MAX_RANK];
    if (known_place(operand->shape, slice->shape.dims, slice->operands + 1, place))
        return hlo_slice(builder, operand, place);
    if (operand->op == HLO_BROADCAST)
        return slice_before_broadcast(builder, slice);
    if (operand->op == HLO_DYNAMIC_UPDATE_SLICE && same_block(slice, operand))
        return operand->operands[1];
    return NULL;
}

HloInstruction *simplify_dynamic_update(HloBuilder *builder, HloInstruction *updated)
{
    HloInstruction *operand = updated->operands[0], *update = updated->operands[1];
    if (shape_same_dims(operand->shape, update->shape))
        return update;
    if (update->op == HLO_DYNAMIC_SLICE && update->operands[0] == operand &&
        same_block(update, updated))
        return operand;
    HloSliceDimension place[MAX_RANK];
    if (!known_place(operand->shape, update->shape.dims, updated->operands + 2, place))
        return NULL;
    if (update->op == HLO_SLICE && update->operands[0] == operand &&
        memcmp(update->attributes.slice, place, operand->shape.rank * sizeof *place) == 0)
        return operand;
    if (!match_splat(operand))
        return NULL;
    HloPadDimension padding[MAX_RANK];
    for (int d = 0; d < operand->shape.rank; d++)
        padding[d] = (HloPadDimension){place[d].start, operand->shape.dims[d] - place[d].limit, 0};
    return hlo_pad(builder, update, match_splat(operand), padding);
}
