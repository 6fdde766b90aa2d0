/* Sorting by words on NEON, which every AArch64 processor has. */
#include "cpu/arm64/native/kernels.h"

#define TARGET
#define LANES 4

#include "cpu/routines/sort/order_template.h"

const OrderKernels order_neon = {&sort_i32_neon, &sort_i64_neon, order_by_words,
                                 order_first_by_words};
