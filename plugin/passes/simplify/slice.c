/* Moves a slice toward the source of its elements, so that less is moved or none is. */
#include "base/integer.h"
#include "hlo/analysis/match.h"
#include "hlo/analysis/reshape_map.h"
#include "hlo/build/phrases.h"
#include "passes/simplify/rules.h"

/* Finding a slice's parts takes a scan, which each of many slices must not repeat at length. */
enum { MOST_PARTS_SCANNED = 256 };

/* `count` elements from `start`, spelled in the one way that lets equal slices be found equal. */
static HloSliceDimension span(int64_t start, int64_t count, int64_t stride)
{
    if (count <= 1)
        return (HloSliceDimension){start, start + count, 1};
    return (HloSliceDimension){start, start + (count - 1) * stride + 1, stride};
}

/* The elements of a sliced dimension that lie in [begin, end), counted from `begin`. Sets how many
 * come before them, and how many they are. */
static HloSliceDimension overlap(HloSliceDimension slice, int64_t begin, int64_t end,
                                 int64_t *out_before, int64_t *out_count)
{
    int64_t length = divide_up(slice.limit - slice.start, slice.stride);
    *out_before = clamp_int(divide_up(begin - slice.start, slice.stride), 0, length);
    *out_count = clamp_int(divide_up(end - slice.start, slice.stride), 0, length) - *out_before;
    return span(slice.start + *out_before * slice.stride - begin, *out_count, slice.stride);
}

static HloInstruction *of_slice(HloBuilder *builder, const HloInstruction *slice)
{
    const HloInstruction *inner = slice->operands[0];
    HloSliceDimension merged[MAX_RANK];
    for (int d = 0; d < slice->shape.rank; d++) {
        HloSliceDimension a = inner->attributes.slice[d], b = slice->attributes.slice[d];
        merged[d] = span(a.start + b.start * a.stride, slice->shape.dims[d], a.stride * b.stride);
    }
    return hlo_slice(builder, inner->operands[0], merged);
}

static HloInstruction *of_broadcast(HloBuilder *builder, const HloInstruction *slice)
{
    const HloInstruction *broadcast = slice->operands[0];
    IntList mapping = broadcast->attributes.dimensions;
    HloSliceDimension inner[MAX_RANK];
    for (int d = 0; d < mapping.count; d++)
        inner[d] = slice->attributes.slice[mapping.at[d]];
    return hlo_broadcast(builder, hlo_slice(builder, broadcast->operands[0], inner),
                         hlo_dims(slice), mapping);
}

static HloInstruction *of_transpose(HloBuilder *builder, const HloInstruction *slice)
{
    const HloInstruction *transpose = slice->operands[0];
    IntList permutation = transpose->attributes.dimensions;
    HloSliceDimension inner[MAX_RANK];
    for (int d = 0; d < permutation.count; d++)
        inner[permutation.at[d]] = slice->attributes.slice[d];
    return hlo_transpose(builder, hlo_slice(builder, transpose->operands[0], inner), permutation);
}

static HloInstruction *of_reverse(HloBuilder *builder, const HloInstruction *slice)
{
    const HloInstruction *reverse = slice->operands[0];
    DimSet reversed = dim_set_of(reverse->attributes.dimensions);
    HloSliceDimension inner[MAX_RANK];
    for (int d = 0; d < slice->shape.rank; d++) {
        inner[d] = slice->attributes.slice[d];
        if (dim_set_has(reversed, d))
            inner[d] = span(reverse->shape.dims[d] - inner[d].limit, slice->shape.dims[d],
                            inner[d].stride);
    }
    return build_reverse(builder, hlo_slice(builder, reverse->operands[0], inner),
                         reverse->attributes.dimensions);
}

static HloInstruction *of_reshape(HloBuilder *builder, const HloInstruction *slice)
{
    const HloInstruction *reshape = slice->operands[0];
    int64_t origins[MAX_RANK];
    DimSet changed = reshape_origins(reshape, origins);
    HloSliceDimension inner[MAX_RANK];
    build_whole_slice(reshape->operands[0]->shape, inner);
    for (int d = 0; d < slice->shape.rank; d++) {
        if (slice->shape.dims[d] == reshape->shape.dims[d])
            continue;
        if (dim_set_has(changed, d))
            return NULL;
        inner[origins[d]] = slice->attributes.slice[d];
    }
    return hlo_reshape(builder, hlo_slice(builder, reshape->operands[0], inner), hlo_dims(slice));
}

/* Only a slice that lies within one part is moved: any other would copy the concatenation. */
static HloInstruction *of_concatenate(HloBuilder *builder, const HloInstruction *slice)
{
    const HloInstruction *concatenate = slice->operands[0];
    int64_t dimension = concatenate->attributes.dimension, begin = 0;
    HloSliceDimension inner[MAX_RANK], along = slice->attributes.slice[dimension];
    for (int i = 0; i < min_int(concatenate->operand_count, MOST_PARTS_SCANNED); i++) {
        int64_t end = begin + concatenate->operands[i]->shape.dims[dimension];
        if (along.start >= begin && along.limit <= end) {
            memcpy(inner, slice->attributes.slice, slice->shape.rank * sizeof *inner);
            inner[dimension].start -= begin;
            inner[dimension].limit -= begin;
            return hlo_slice(builder, concatenate->operands[i], inner);
        }
        begin = end;
    }
    return NULL;
}

static HloInstruction *of_pad(HloBuilder *builder, const HloInstruction *slice)
{
    const HloInstruction *pad = slice->operands[0];
    HloInstruction *source = pad->operands[0], *value = pad->operands[1];
    HloSliceDimension inner[MAX_RANK];
    HloPadDimension padding[MAX_RANK];
    for (int d = 0; d < slice->shape.rank; d++) {
        HloPadDimension old = pad->attributes.padding[d];
        HloSliceDimension taken = slice->attributes.slice[d];
        int64_t size = source->shape.dims[d], before, count;
        if (old.interior && taken.stride > 1)
            return NULL;
        if (old.interior) {
            inner[d] = span(0, size, 1);
            padding[d] = (HloPadDimension){
                old.low - taken.start, old.high - (pad->shape.dims[d] - taken.limit), old.interior};
            continue;
        }
        inner[d] = overlap(taken, old.low, old.low + size, &before, &count);
        if (count == 0)
            return build_splat(builder, value, hlo_dims(slice));
        padding[d] = (HloPadDimension){before, slice->shape.dims[d] - before - count, 0};
    }
    return hlo_pad(builder, hlo_slice(builder, source, inner), value, padding);
}

/* A slice of what was just written at a known place. A slice of the rest is left alone: reading the
 * older array would keep it alive, and the update could no longer be made in place. */
static HloInstruction *of_update(HloBuilder *builder, const HloInstruction *slice)
{
    const HloInstruction *updated = slice->operands[0];
    HloInstruction *update = updated->operands[1];
    HloSliceDimension inner[MAX_RANK];
    for (int d = 0; d < slice->shape.rank; d++) {
        int64_t start, size = update->shape.dims[d], before, count;
        if (!match_integer(updated->operands[2 + d], &start))
            return NULL;
        start = clamp_int(start, 0, updated->shape.dims[d] - size);
        inner[d] = overlap(slice->attributes.slice[d], start, start + size, &before, &count);
        if (count != slice->shape.dims[d])
            return NULL;
    }
    return hlo_slice(builder, update, inner);
}

HloInstruction *simplify_slice(HloBuilder *builder, HloInstruction *slice)
{
    HloInstruction *operand = slice->operands[0];
    if (shape_same_dims(operand->shape, slice->shape))
        return operand;
    HloSliceDimension tidy[MAX_RANK];
    for (int d = 0; d < slice->shape.rank; d++) {
        HloSliceDimension given = slice->attributes.slice[d];
        tidy[d] = span(given.start, slice->shape.dims[d], given.stride);
    }
    if (memcmp(tidy, slice->attributes.slice, slice->shape.rank * sizeof *tidy) != 0)
        return hlo_slice(builder, operand, tidy);

    switch (operand->op) {
    case HLO_BROADCAST: return of_broadcast(builder, slice);
    case HLO_CONCATENATE: return of_concatenate(builder, slice);
    case HLO_DYNAMIC_UPDATE_SLICE: return of_update(builder, slice);
    case HLO_PAD: return of_pad(builder, slice);
    case HLO_RESHAPE: return of_reshape(builder, slice);
    case HLO_REVERSE: return of_reverse(builder, slice);
    case HLO_SLICE: return of_slice(builder, slice);
    case HLO_TRANSPOSE: return of_transpose(builder, slice);
    default: return NULL;
    }
}
