/* Sorting by words on AVX2, which serves AVX-512 too. */
#include "cpu/x86/intrinsics/kernels.h"

#define TARGET __attribute__((target("avx2,bmi2")))
#define LANES 8

#include "cpu/routines/sort/order_template.h"

const OrderKernels order_avx2 = {order_by_words, order_first_by_words};
