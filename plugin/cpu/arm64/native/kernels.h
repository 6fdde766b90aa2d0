/* The routines' templates, as this folder compiles them for NEON. */
#pragma once

#include "cpu/routines/fft/step.h"
#include "cpu/routines/sort/order.h"

extern const FftKernels fft_f32_neon, fft_f64_neon;
extern const IntegerSorter sort_i32_neon, sort_i64_neon;
extern const OrderKernels order_neon;
