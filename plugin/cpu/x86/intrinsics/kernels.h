/* The routines' templates, as this folder compiles them for each instruction set. */
#pragma once

#include "cpu/routines/fft/step.h"
#include "cpu/routines/sort/order.h"

extern const FftKernels fft_f32_avx2, fft_f64_avx2, fft_f32_avx512, fft_f64_avx512;
extern const OrderKernels order_avx2;
