#include "arrays/compare.h"

#include <math.h>
#include <string.h>

/* Errors grow along a whole program, so this is far looser than the bound on a single op. */
static double usual_tolerance(xp_type type)
{
    if (type_size(type) >= 4)
        return type == XP_F64 ? 1e-10 : 1e-4;
    return fmin(ldexp(4, -type_facts(type)->format.mantissa_bits), 0.5);
}

static bool have_same_shape(const xp_literal *a, const xp_literal *b)
{
    return a->type == b->type && a->rank == b->rank &&
           memcmp(a->dims, b->dims, (size_t)a->rank * sizeof *a->dims) == 0;
}

static double float_error(double expected, double actual, double scale)
{
    if (expected == actual || (isnan(expected) && isnan(actual)))
        return 0;
    return isfinite(expected) && isfinite(actual) ? fabs(actual - expected) / scale : INFINITY;
}

static void compare_elements(const xp_literal *expected, const xp_literal *actual, double tolerance,
                             Difference *difference)
{
    xp_type type = type_part(expected->type);
    bool is_float = type_facts(type)->kind == KIND_FLOAT;
    int size = type_size(type), parts = type == expected->type ? 1 : 2;
    int64_t count = array_element_count(expected) * parts, last_wrong = -1;
    const char *want = expected->data, *have = actual->data;
    /* Either engine may flush a subnormal. */
    double scale = type == XP_F64 ? 0x1p-980 : 0x1p-110;
    for (int64_t i = 0; is_float && i < count; i++)
        if (isfinite(element_value(type, want + i * size)))
            scale = fmax(scale, fabs(element_value(type, want + i * size)));
    tolerance = tolerance < 0 ? usual_tolerance(type) : tolerance;

    for (int64_t i = 0; i < count; i++) {
        const char *a = want + i * size, *b = have + i * size;
        double error =
            is_float ? float_error(element_value(type, a), element_value(type, b), scale) : 0;
        difference->worst_error = fmax(difference->worst_error, error);
        bool is_wrong =
            is_float ? error > tolerance : element_read_bits(type, a) != element_read_bits(type, b);
        if (!is_wrong || i / parts == last_wrong)
            continue;
        last_wrong = i / parts;
        if (difference->count++ == 0)
            difference->element = last_wrong;
    }
}

Difference compare_arrays(Arrays expected, Arrays actual, double tolerance)
{
    Difference difference = {0};
    for (int i = 0; i < expected.count && difference.count == 0; i++) {
        difference.array = i;
        if (!have_same_shape(&expected.at[i], &actual.at[i]))
            return (Difference){1, i, -1};
        compare_elements(&expected.at[i], &actual.at[i], tolerance, &difference);
    }
    return difference;
}
