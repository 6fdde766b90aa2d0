/* Progressions over all the dimensions of an array. */
#include "hlo/analysis/progression.h"

#include "hlo/analysis/match.h"
#include "hlo/analysis/range.h"
#include "hlo/analysis/reshape_map.h"

enum { DEEPEST_SEARCH = 12 };

static Range range_of_progression(const Progression *progression, Shape shape)
{
    Range range = {progression->start, progression->start};
    for (int d = 0; d < shape.rank; d++)
        *(progression->steps[d] < 0 ? &range.low : &range.high) +=
            progression->steps[d] * (shape.dims[d] - 1);
    return range;
}

/* `shape` is the literal's, but for one dimension of which only a single index is taken. */
static bool constant_progression(Literal literal, Shape shape, int64_t first, Progression *out)
{
    int64_t strides[MAX_RANK], at[MAX_RANK] = {0};
    shape_strides(literal.shape, strides);
    *out = (Progression){literal_get_integer(literal, first)};
    for (int d = 0; d < shape.rank; d++) {
        int64_t next =
            shape.dims[d] > 1 ? literal_get_integer(literal, first + strides[d]) : out->start;
        if (!progression_holds(next) || !progression_holds(out->start))
            return false;
        out->steps[d] = next - out->start;
    }
    for (int64_t expected = out->start, offset = first;
         literal_get_integer(literal, offset) == expected;) {
        int d = shape.rank - 1;
        for (; d >= 0 && at[d] == shape.dims[d] - 1; at[d--] = 0) {
            expected -= at[d] * out->steps[d];
            offset -= at[d] * strides[d];
        }
        if (d < 0)
            return true;
        at[d]++;
        expected += out->steps[d];
        offset += strides[d];
    }
    return false;
}

/* Each group of dimensions that the reshape merges must count on from one into the next. */
static bool reshape_progression(const HloInstruction *reshape, const Progression *inner,
                                Progression *out)
{
    Shape from = reshape->operands[0]->shape, to = reshape->shape;
    ReshapeGroup groups[MAX_RANK];
    int count =
        reshape_groups((IntList){from.rank, from.dims}, (IntList){to.rank, to.dims}, groups);
    for (int i = 0; i < count; i++) {
        int64_t unit = inner->steps[63 - __builtin_clzll(groups[i].from)], step = unit;
        for (int d = from.rank - 1; d >= 0; d--) {
            if (dim_set_has(groups[i].from, d) && inner->steps[d] != step)
                return false;
            step *= dim_set_has(groups[i].from, d) ? from.dims[d] : 1;
        }
        for (int d = to.rank - 1; d >= 0; d--) {
            if (dim_set_has(groups[i].to, d)) {
                out->steps[d] = unit;
                unit *= to.dims[d];
            }
        }
    }
    return true;
}

static bool progression(HloInstruction *value, int depth, Progression *out);

static bool move_progression(const HloInstruction *value, const Progression *inner,
                             Progression *out)
{
    *out = (Progression){inner->start};
    if (value->op == HLO_RESHAPE)
        return reshape_progression(value, inner, out);
    IntList dimensions = value->attributes.dimensions;
    for (int d = 0; d < value->operands[0]->shape.rank; d++) {
        bool is_reversed = value->op == HLO_REVERSE && int_list_find(dimensions, d) >= 0;
        out->steps[value->op == HLO_BROADCAST ? dimensions.at[d] : d] =
            is_reversed ? -inner->steps[d] : inner->steps[d];
        out->start += is_reversed ? inner->steps[d] * (value->shape.dims[d] - 1) : 0;
    }
    return true;
}

static bool derive_progression(HloInstruction *value, int depth, Progression *out)
{
    Progression other = {0};
    int64_t factor = 1;
    switch (value->op) {
    case HLO_CONSTANT: return constant_progression(value->attributes.literal, value->shape, 0, out);
    case HLO_IOTA:
        *out = (Progression){0};
        out->steps[value->attributes.dimension] =
            value->shape.dims[value->attributes.dimension] > 1;
        return true;
    case HLO_BROADCAST:
    case HLO_RESHAPE:
    case HLO_REVERSE:
        return progression(value->operands[0], depth, &other) &&
               move_progression(value, &other, out);
    case HLO_CONVERT: break;
    case HLO_ADD:
    case HLO_SUBTRACT:
        if (!progression(value->operands[1], depth, &other))
            return false;
        break;
    case HLO_MULTIPLY:
        if (!match_integer(value->operands[1], &factor) || !progression_holds(factor))
            return false;
        break;
    default: return false;
    }
    if (!progression(value->operands[0], depth, out))
        return false;
    int64_t sign = value->op == HLO_SUBTRACT ? -1 : 1;
    out->start = out->start * factor + sign * other.start;
    for (int d = 0; d < value->shape.rank; d++)
        out->steps[d] = out->steps[d] * factor + sign * other.steps[d];
    return true;
}

static bool progression(HloInstruction *value, int depth, Progression *out)
{
    if (!type_is_integer(value->shape.type) || depth >= DEEPEST_SEARCH ||
        !progression_holds(shape_element_count(value->shape)) ||
        !derive_progression(value, depth + 1, out) || !progression_holds(out->start))
        return false;
    for (int d = 0; d < value->shape.rank; d++)
        if (!progression_holds(out->steps[d]))
            return false;
    Range range = range_of_progression(out, value->shape);
    return progression_holds(range.low) && progression_holds(range.high) &&
           range_within(range, range_of_type(value->shape.type));
}

/* Of the elements at `index` along `dimension`, or of all if that is the rank. */
static bool component_progression(HloInstruction *value, int dimension, int64_t index,
                                  Progression *out_progression)
{
    if (value->op == HLO_CONCATENATE && value->attributes.dimension == dimension) {
        HloInstruction **part = value->operands;
        for (; index >= (*part)->shape.dims[dimension]; part++)
            index -= (*part)->shape.dims[dimension];
        value = *part;
    }
    if (dimension == value->shape.rank)
        return progression(value, 0, out_progression);
    if (value->op == HLO_CONSTANT) {
        int64_t dims[MAX_RANK], strides[MAX_RANK];
        Shape plane = value->shape;
        shape_strides(plane, strides);
        plane.dims = memcpy(dims, plane.dims, plane.rank * sizeof *dims);
        dims[dimension] = 1;
        return constant_progression(value->attributes.literal, plane, index * strides[dimension],
                                    out_progression);
    }
    if (!progression(value, 0, out_progression))
        return false;
    out_progression->start += index * out_progression->steps[dimension];
    out_progression->steps[dimension] = 0;
    return true;
}

bool progression_of_windows(const HloInstruction *instruction, int dimension,
                            Progression *out_places)
{
    const HloIndexing *numbers = instruction->attributes.indexing;
    HloInstruction *const *indices = instruction->operands + instruction->operand_count / 2;
    Shape windows = instruction->op == HLO_GATHER ? instruction->shape : indices[1]->shape;
    int component = int_list_find(numbers->index_map, dimension);
    int batch = int_list_find(numbers->operand_batching_dims, dimension);
    Progression starts = {0};
    if (batch >= 0)
        starts.steps[numbers->indices_batching_dims.at[batch]] = 1;
    else if (component >= 0 &&
             !component_progression(*indices, (int)numbers->index_vector_dim, component, &starts))
        return false;

    DimSet absent =
        dim_set_of(numbers->collapsed_dims) | dim_set_of(numbers->operand_batching_dims);
    int own = dim_set_has(absent, dimension)
                  ? -1
                  : __builtin_popcountll(~absent & (((DimSet)1 << dimension) - 1));
    *out_places = (Progression){starts.start};
    for (int d = 0, next = 0; d < windows.rank; d++) {
        int window = int_list_find(numbers->window_dims, d);
        next += window < 0 && next == numbers->index_vector_dim;
        int64_t step = window < 0 ? starts.steps[next++] : window == own;
        out_places->steps[d] = windows.dims[d] > 1 ? step : 0;
    }
    return range_within(range_of_progression(out_places, windows),
                        (Range){0, instruction->operands[0]->shape.dims[dimension] - 1});
}
