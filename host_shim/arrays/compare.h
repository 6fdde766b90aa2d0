/* Compares the results of two engines. Integers must be equal. A float may differ from the expected
 * one by `tolerance` times the largest finite magnitude in the expected array, since the error of a
 * sum follows its terms and not its result. NaN matches only NaN. */
#pragma once

#include "arrays/array.h"

typedef struct {
    int64_t count; /* of the elements that differ, in the first array where any do */
    int array;
    int64_t element;    /* the first of them, or -1 if the shapes differ */
    double worst_error; /* of the floats, relative as the tolerance is */
} Difference;

/* A negative tolerance stands for the usual one of each type. */
Difference compare_arrays(Arrays expected, Arrays actual, double tolerance);
