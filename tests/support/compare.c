#include "support/compare.h"

#include <complex.h>
#include <math.h>
#include <string.h>

#include "base/integer.h"
#include "eval/number.h"

/* Reads an element without flushing it. */
static double complex read_inexact(ElementType type, const char *element)
{
    ElementType part = type_real_part(type);
    double real = float_decode(part, number_load_bits(part, element));
    if (part == type)
        return real;
    return number_pair(real, float_decode(part, number_load_bits(part, element + type_size(part))));
}

static uint64_t largest_finite_bits(ElementType type)
{
    const TypeInfo *info = &type_table[type];
    uint64_t ones = number_mask(info->exponent_bits + info->mantissa_bits);
    if (info->specials == SPECIALS_IEEE)
        return ones - ((uint64_t)1 << info->mantissa_bits);
    return ones - (info->specials == SPECIALS_NAN_ALL_ONES);
}

static bool part_is_close(ElementType type, double expected, double actual, double scale)
{
    if (isnan(expected) || isnan(actual))
        return isnan(expected) && isnan(actual);
    const TypeInfo *info = &type_table[type];
    double largest = float_decode(type, largest_finite_bits(type));
    expected = fmax(-largest, fmin(expected, largest));
    actual = fmax(-largest, fmin(actual, largest));

    double relative = ERROR_BOUND * (type == TYPE_F64 ? 0x1p-52 : 0x1p-23);
    double smallest = type == TYPE_F64 ? 0x1p-1021 : 0x1p-125;
    if (info->bits < 32) {
        relative += ldexp(2, -info->mantissa_bits);
        smallest = fmax(smallest, float_decode(type, 1));
    }
    return fabs(actual - expected) <= fmax(relative * fmax(fabs(expected), scale), smallest);
}

static bool part_matches(ElementType type, const char *expected, const char *actual,
                         Tolerance tolerance)
{
    if (number_load_bits(type, expected) == number_load_bits(type, actual))
        return true;
    double e = creal(read_inexact(type, expected)), a = creal(read_inexact(type, actual));
    double normal = type == TYPE_F64 ? 0x1p-1022 : 0x1p-126;
    bool both_nan = isnan(e) && isnan(a), both_flush = fabs(e) < normal && fabs(a) < normal;
    switch (tolerance.match) {
    case MATCH_BITS: return false;
    case MATCH_SIGNS: return both_nan || (both_flush && !signbit(e) == !signbit(a));
    case MATCH_NUMBERS: return both_nan || both_flush;
    default: return part_is_close(type, e, a, tolerance.scale);
    }
}

static bool element_matches(ElementType type, const char *expected, const char *actual,
                            Tolerance tolerance)
{
    ElementType part = type_real_part(type);
    if (type == TYPE_PRED)
        return *expected == *actual;
    if (type_is_integer(type))
        return number_load_bits(type, expected) == number_load_bits(type, actual);
    if (part == type)
        return part_matches(type, expected, actual, tolerance);
    double modulus = cabs(read_inexact(type, expected));
    if (isfinite(modulus))
        tolerance.scale = fmax(tolerance.scale, modulus);
    return part_matches(part, expected, actual, tolerance) &&
           part_matches(part, expected + type_size(part), actual + type_size(part), tolerance);
}

static const char *element_at(Literal literal, int64_t index)
{
    return (const char *)literal.data + index * type_size(literal.shape.type);
}

static double largest_magnitude(Literal literal)
{
    double largest = 0;
    for (int64_t i = 0, count = shape_element_count(literal.shape); i < count; i++) {
        double magnitude = cabs(read_inexact(literal.shape.type, element_at(literal, i)));
        if (isfinite(magnitude))
            largest = fmax(largest, magnitude);
    }
    return largest;
}

static void print_element(Text *text, Literal literal, int64_t index)
{
    const char *element = element_at(literal, index);
    literal_print(text, (Literal){shape_scalar(literal.shape.type), (void *)element});
    text_print(text, " (0x");
    for (int i = type_size(literal.shape.type) - 1; i >= 0; i--)
        text_print(text, "%02x", (unsigned char)element[i]);
    text_print(text, ")");
}

static Status report_difference(Literal expected, Literal actual, int64_t first, int64_t wrong)
{
    Arena *arena;
    TRY(arena_create(&arena));
    Text text = {arena};
    int64_t strides[MAX_RANK];
    shape_strides(expected.shape, strides);
    text_print(&text, "%s differs in %lld elements; at [", shape_string(arena, expected.shape),
               (long long)wrong);
    for (int d = 0; d < expected.shape.rank; d++)
        text_print(&text, "%s%lld", d ? "," : "",
                   (long long)(first / strides[d] % expected.shape.dims[d]));
    text_print(&text, "] expected ");
    print_element(&text, expected, first);
    text_print(&text, ", got ");
    print_element(&text, actual, first);
    Status status = status_error(CODE_INTERNAL, "%s", text_string(&text));
    arena_destroy(arena);
    return status;
}

Status compare_literals(Literal expected, Literal actual, Tolerance tolerance)
{
    ElementType type = expected.shape.type;
    if (!shape_equal(expected.shape, actual.shape))
        return status_error(CODE_INTERNAL, "the shapes differ");
    int64_t size = shape_byte_size(expected.shape);
    if (size == 0 || memcmp(expected.data, actual.data, size) == 0)
        return STATUS_OK;
    if (tolerance.match == MATCH_SUMS && type_is_float(type_real_part(type)))
        tolerance.scale = fmax(tolerance.scale, largest_magnitude(expected));

    int64_t first = 0, wrong = 0;
    for (int64_t i = shape_element_count(expected.shape) - 1; i >= 0; i--) {
        if (!element_matches(type, element_at(expected, i), element_at(actual, i), tolerance)) {
            first = i;
            wrong++;
        }
    }
    return wrong ? report_difference(expected, actual, first, wrong) : STATUS_OK;
}

static uint64_t edge_integer(Random *random, int bits)
{
    uint64_t nudge = random_between(random, -1, 1);
    switch (random_between(random, 0, 7)) {
    case 0: return nudge;
    case 1: return ((uint64_t)1 << (bits - 1)) + nudge;
    case 2: return ((uint64_t)1 << random_between(random, 0, bits - 1)) + nudge;
    case 3: return random_between(random, 0, bits + 1); /* a shift's amount */
    case 4: return random_between(random, -9, 9);
    default: return random_bits(random);
    }
}

static uint64_t edge_float(Random *random, ElementType type)
{
    static const int integer_widths[] = {7, 8, 15, 16, 23, 24, 31, 32, 52, 53, 63, 64};
    const TypeInfo *info = &type_table[type];
    uint64_t sign =
        type_is_unsigned_float(type) ? 0 : (random_bits(random) & 1) << (info->bits - 1);
    uint64_t nudge = random_between(random, -1, 1);
    int width = integer_widths[random_between(random, 0, COUNT_OF(integer_widths) - 1)];
    switch (random_between(random, 0, 15)) {
    case 0: return sign;
    case 1: return sign | (largest_finite_bits(type) + 1 + nudge); /* and infinity, and a NaN */
    case 2: return sign | float_encode(type, random_bits(random) & 1 ? NAN : INFINITY);
    case 3: return sign | (((uint64_t)1 << info->mantissa_bits) + nudge);
    case 4: return sign | (float_encode(type, 1) + nudge);
    case 5: return sign | (float_encode(type, ldexp(1, width)) + nudge);
    case 6:
    case 7: return sign | float_encode(type, (double)random_between(random, 1, 9) / 2);
    case 8:
    case 9: return random_bits(random);
    case 10: return sign | float_encode(type, 120 * random_unit(random));
    default: return sign | float_encode(type, 4 * random_unit(random));
    }
}

static uint64_t random_float(Random *random, ElementType type, Values values)
{
    switch (values) {
    case VALUES_ORDINARY: return float_encode(type, 4 * random_unit(random) - 2);
    case VALUES_WHOLE: return float_encode(type, (double)random_between(random, -3, 3));
    case VALUES_POSITIVE: return float_encode(type, 0.5 + 1.5 * random_unit(random));
    default: return edge_float(random, type);
    }
}

static uint64_t random_integer(Random *random, ElementType type, Values values)
{
    if (values == VALUES_EDGES)
        return edge_integer(random, type_bits(type));
    int64_t high = values == VALUES_WHOLE ? 3 : 8;
    int64_t low = values == VALUES_POSITIVE ? 1 : type_kind(type) == KIND_SIGNED ? -high : 0;
    return random_between(random, low, high);
}

Literal random_literal(Arena *arena, Random *random, Shape shape, Values values)
{
    Literal literal = literal_create(arena, shape);
    ElementType part = type_real_part(shape.type);
    for (int64_t at = 0, size = shape_byte_size(shape); at < size; at += type_size(part)) {
        uint64_t bits = part == TYPE_PRED     ? random_bits(random)
                        : type_is_float(part) ? random_float(random, part, values)
                                              : random_integer(random, part, values);
        number_store_bits(part, (char *)literal.data + at, bits);
    }
    return literal;
}
