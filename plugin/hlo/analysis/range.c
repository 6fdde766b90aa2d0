#include "hlo/analysis/range.h"

#include "base/integer.h"
#include "hlo/analysis/match.h"

enum { DEEPEST_SEARCH = 8, MOST_INSTRUCTIONS_SEARCHED = 48, LONGEST_CONSTANT_READ = 1 << 14 };

Range range_of_type(ElementType type)
{
    bool is_signed = type_kind(type) == KIND_SIGNED;
    int magnitude_bits = (int)min_int(type_bits(type) - is_signed, 63);
    int64_t high = (int64_t)(((uint64_t)1 << magnitude_bits) - 1);
    return (Range){is_signed ? -high - 1 : 0, high};
}

static Range hull(Range a, Range b)
{
    return (Range){min_int(a.low, b.low), max_int(a.high, b.high)};
}

static bool constant_range(Literal literal, Range *out_range)
{
    int64_t count = shape_element_count(literal.shape);
    if (count == 0 || count > LONGEST_CONSTANT_READ)
        return false;
    *out_range = (Range){INT64_MAX, INT64_MIN};
    for (int64_t i = 0; i < count; i++) {
        int64_t element = literal_get_integer(literal, i);
        *out_range = hull(*out_range, (Range){element, element});
    }
    return true;
}

static bool product_range(Range a, Range b, Range *out_range)
{
    *out_range = (Range){INT64_MAX, INT64_MIN};
    for (int corner = 0; corner < 4; corner++) {
        int64_t product;
        if (__builtin_mul_overflow(corner & 1 ? a.low : a.high, corner & 2 ? b.low : b.high,
                                   &product))
            return false;
        *out_range = hull(*out_range, (Range){product, product});
    }
    return true;
}

/* The range that the result would have if nothing wrapped around. */
static bool binary_range(HloOp op, Range a, Range b, Range *out)
{
    switch (op) {
    case HLO_ADD:
        return !__builtin_add_overflow(a.low, b.low, &out->low) &&
               !__builtin_add_overflow(a.high, b.high, &out->high);
    case HLO_SUBTRACT:
        return !__builtin_sub_overflow(a.low, b.high, &out->low) &&
               !__builtin_sub_overflow(a.high, b.low, &out->high);
    case HLO_MULTIPLY: return product_range(a, b, out);
    case HLO_MAXIMUM: *out = (Range){max_int(a.low, b.low), max_int(a.high, b.high)}; return true;
    case HLO_MINIMUM: *out = (Range){min_int(a.low, b.low), min_int(a.high, b.high)}; return true;
    case HLO_AND: *out = (Range){0, b.high}; return b.low >= 0;
    case HLO_REMAINDER: *out = (Range){0, max_int(b.high, 1) - 1}; return a.low >= 0 && b.low > 0;
    case HLO_DIVIDE:
        if (a.low < 0 || b.low <= 0)
            return false;
        *out = (Range){a.low / b.high, a.high / b.low};
        return true;
    case HLO_SHIFT_RIGHT_LOGICAL:
        if (a.low < 0 || b.low < 0)
            return false;
        *out = (Range){0, a.high >> min_int(b.low, 63)};
        return true;
    default: return false;
    }
}

static bool search(HloInstruction *value, int depth, int *budget, Range *out_range);

static bool derive(HloInstruction *value, int depth, int *budget, Range *out_range)
{
    HloInstruction **operands = value->operands;
    Range a, b;
    switch (value->op) {
    case HLO_CONSTANT: return constant_range(value->attributes.literal, out_range);
    case HLO_IOTA:
        *out_range = (Range){0, value->shape.dims[value->attributes.dimension] - 1};
        return true;
    case HLO_BROADCAST:
    case HLO_CONVERT:
    case HLO_DYNAMIC_SLICE:
    case HLO_RESHAPE:
    case HLO_REVERSE:
    case HLO_SLICE:
    case HLO_TRANSPOSE: return search(operands[0], depth, budget, out_range);
    case HLO_GET_TUPLE_ELEMENT:
        return operands[0]->op == HLO_SORT &&
               search(operands[0]->operands[value->attributes.index], depth, budget, out_range);
    case HLO_CUMULATIVE:
        return match_reducer_op(value->callees[0]) == HLO_ADD && match_number(operands[1], 0) &&
               search(operands[0], depth, budget, &a) &&
               product_range(a, (Range){1, hlo_fold_length(value)}, out_range);
    case HLO_SELECT:
        if (!search(operands[1], depth, budget, &a) || !search(operands[2], depth, budget, &b))
            return false;
        *out_range = hull(a, b);
        return true;
    case HLO_ADD:
    case HLO_AND:
    case HLO_DIVIDE:
    case HLO_MAXIMUM:
    case HLO_MINIMUM:
    case HLO_MULTIPLY:
    case HLO_REMAINDER:
    case HLO_SHIFT_RIGHT_LOGICAL:
    case HLO_SUBTRACT:
        return search(operands[0], depth, budget, &a) && search(operands[1], depth, budget, &b) &&
               binary_range(value->op, a, b, out_range);
    default: return false;
    }
}

static bool search(HloInstruction *value, int depth, int *budget, Range *out_range)
{
    ElementType type = value->shape.type;
    if (!type_is_integer(type) && type != TYPE_PRED)
        return false;
    if (depth < DEEPEST_SEARCH && --*budget >= 0 && derive(value, depth + 1, budget, out_range) &&
        range_within(*out_range, range_of_type(type)))
        return true;
    *out_range = range_of_type(type);
    return type != TYPE_U64;
}

bool range_of(HloInstruction *value, Range *out_range)
{
    int budget = MOST_INSTRUCTIONS_SEARCHED;
    return search(value, 0, &budget, out_range);
}
