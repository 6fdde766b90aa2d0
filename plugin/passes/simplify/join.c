/* Pad and concatenate. */
#include "base/integer.h"
#include "hlo/analysis/match.h"
#include "hlo/build/phrases.h"
#include "passes/simplify/rules.h"

/* Merging without a limit would make a chain of appends quadratic. */
enum { MOST_MERGED_PARTS = 16 };

/* Turns negative padding into a slice of the operand. */
static HloInstruction *crop_first(HloBuilder *builder, const HloInstruction *pad)
{
    HloInstruction *operand = pad->operands[0];
    HloSliceDimension slice[MAX_RANK];
    HloPadDimension padding[MAX_RANK];
    for (int d = 0; d < pad->shape.rank; d++) {
        HloPadDimension old = pad->attributes.padding[d];
        int64_t step = old.interior + 1;
        int64_t front = max_int(divide_up(-old.low, step), 0);
        int64_t back = max_int(divide_up(-old.high, step), 0);
        if (front + back >= operand->shape.dims[d])
            return build_splat(builder, pad->operands[1], hlo_dims(pad));
        slice[d] = (HloSliceDimension){front, operand->shape.dims[d] - back, 1};
        padding[d] =
            (HloPadDimension){old.low + front * step, old.high + back * step, old.interior};
    }
    return hlo_pad(builder, hlo_slice(builder, operand, slice), pad->operands[1], padding);
}

static HloInstruction *merge_pads(HloBuilder *builder, const HloInstruction *pad)
{
    const HloInstruction *inner = pad->operands[0];
    HloPadDimension padding[MAX_RANK];
    for (int d = 0; d < pad->shape.rank; d++) {
        HloPadDimension a = inner->attributes.padding[d], b = pad->attributes.padding[d];
        if (a.low < 0 || a.high < 0)
            return NULL;
        int64_t step = b.interior + 1;
        padding[d] = (HloPadDimension){a.low * step + b.low, a.high * step + b.high,
                                       (a.interior + 1) * step - 1};
    }
    return hlo_pad(builder, inner->operands[0], pad->operands[1], padding);
}

HloInstruction *simplify_pad(HloBuilder *builder, HloInstruction *pad)
{
    HloInstruction *operand = pad->operands[0], *value = pad->operands[1];
    for (int d = 0; d < pad->shape.rank; d++)
        if (pad->attributes.padding[d].low < 0 || pad->attributes.padding[d].high < 0)
            return crop_first(builder, pad);
    if (shape_same_dims(operand->shape, pad->shape))
        return operand;
    if (match_splat(operand) == value)
        return build_splat(builder, value, hlo_dims(pad));
    if (operand->op == HLO_PAD && operand->operands[1] == value)
        return merge_pads(builder, pad);
    return NULL;
}

/* Whether `second` takes up along `dimension` where `first` left off in the same array. */
static bool continues(const HloInstruction *first, const HloInstruction *second, int64_t dimension)
{
    if (first->op != HLO_SLICE || second->op != HLO_SLICE ||
        first->operands[0] != second->operands[0])
        return false;
    for (int d = 0; d < first->shape.rank; d++) {
        HloSliceDimension a = first->attributes.slice[d], b = second->attributes.slice[d];
        if (a.stride != b.stride ||
            (d == dimension ? a.stride != 1 || a.limit != b.start : a.start != b.start))
            return false;
    }
    return true;
}

/* One array that equals two neighbouring parts, or NULL. */
static HloInstruction *join_parts(HloBuilder *builder, HloInstruction *first,
                                  HloInstruction *second, int64_t dimension)
{
    int rank = first->shape.rank;
    if (continues(first, second, dimension)) {
        HloSliceDimension slice[MAX_RANK];
        memcpy(slice, first->attributes.slice, rank * sizeof *slice);
        slice[dimension].limit = second->attributes.slice[dimension].limit;
        return hlo_slice(builder, first->operands[0], slice);
    }
    HloInstruction *scalar = match_splat(first);
    if (!scalar || scalar != match_splat(second))
        return NULL;
    int64_t dims[MAX_RANK];
    memcpy(dims, first->shape.dims, rank * sizeof *dims);
    dims[dimension] += second->shape.dims[dimension];
    return build_splat(builder, scalar, (IntList){rank, dims});
}

static bool is_mergeable(const HloInstruction *part, const HloInstruction *whole)
{
    return part->op == HLO_CONCATENATE &&
           part->attributes.dimension == whole->attributes.dimension &&
           part->operand_count + whole->operand_count <= MOST_MERGED_PARTS;
}

static HloInstruction *merge_concatenates(HloBuilder *builder, const HloInstruction *whole, int at)
{
    const HloInstruction *inner = whole->operands[at];
    HloInstruction *parts[MOST_MERGED_PARTS];
    int count = 0;
    for (int i = 0; i < whole->operand_count; i++)
        for (int k = 0; k < (i == at ? inner->operand_count : 1); k++)
            parts[count++] = i == at ? inner->operands[k] : whole->operands[i];
    return hlo_concatenate(builder, count, parts, whole->attributes.dimension);
}

HloInstruction *simplify_concatenate(HloBuilder *builder, HloInstruction *concatenate)
{
    HloInstruction **parts = concatenate->operands;
    int64_t dimension = concatenate->attributes.dimension;
    for (int i = 0; i < concatenate->operand_count; i++)
        if (is_mergeable(parts[i], concatenate))
            return merge_concatenates(builder, concatenate, i);

    /* The parts are compacted in place, which changes nothing unless two of them are joined. */
    int count = 1;
    for (int i = 1; i < concatenate->operand_count; i++) {
        HloInstruction *joined = join_parts(builder, parts[count - 1], parts[i], dimension);
        if (joined)
            parts[count - 1] = joined;
        else
            parts[count++] = parts[i];
    }
    if (count == 1)
        return parts[0];
    return count < concatenate->operand_count ? hlo_concatenate(builder, count, parts, dimension)
                                              : NULL;
}
