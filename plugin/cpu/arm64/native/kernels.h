/* The routines' templates, as this folder compiles them for NEON. */
#pragma once

#include "cpu/routines/fft/step.h"
#include "cpu/routines/sort/order.h"

extern const FftKernels IN_RUNTIME(fft_f32_neon), IN_RUNTIME(fft_f64_neon);
extern const IntegerSorter sort_i32_neon, sort_i64_neon;
extern const OrderKernels IN_RUNTIME(order_neon);
