/* The limits of a device, found by timing two small programs through its plugin. */
#pragma once

#include <jansson.h>

#include "tool/session.h"

/* A rate that could not be measured is zero. */
typedef struct {
    double flops_per_second; /* of a product of two f32 matrices */
    double bytes_per_second; /* of a sum over an array that no cache holds */
} Peak;

/* Takes some tenths of a second, and warns of a rate that it cannot measure. */
Peak peak_measure(const xh_device *device);
json_t *peak_json(Peak peak);
