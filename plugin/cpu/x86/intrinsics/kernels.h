/* The routines' templates, as this folder compiles them for each instruction set. */
#pragma once

#include "cpu/routines/fft/step.h"
#include "cpu/routines/sort/order.h"

extern const FftKernels IN_RUNTIME(fft_f32_avx2), IN_RUNTIME(fft_f64_avx2);
extern const FftKernels IN_RUNTIME(fft_f32_avx512), IN_RUNTIME(fft_f64_avx512);
extern const IntegerSorter sort_i32_avx2, sort_i64_avx2, sort_i32_avx512, sort_i64_avx512;
extern const OrderKernels IN_RUNTIME(order_avx2), IN_RUNTIME(order_avx512);
/* For each mask of eight lanes, the numbers of its set lanes and then of the others, as nibbles. */
extern const uint32_t separating_orders[256];
