/* The kernels for sorting. The passes over words are on AVX2, which serves AVX-512 too. */
#include "cpu/x86/intrinsics/kernels.h"

#define TARGET __attribute__((target("avx2,bmi2")))
#define LANES 8

#include "cpu/routines/sort/order_template.h"

const OrderKernels order_avx2 = {&sort_i32_avx2, &sort_i64_avx2, order_by_words,
                                 order_first_by_words};
const OrderKernels order_avx512 = {&sort_i32_avx512, &sort_i64_avx512, order_by_words,
                                   order_first_by_words};

/* A lane goes after the earlier ones of its kind, and a clear one after all the set ones too. */
#define SET_BEFORE(mask, lane) __builtin_popcount((mask) & ((1 << (lane)) - 1))
#define PLACED(mask, lane)                                 \
    ((uint32_t)(lane) << 4 * ((mask) >> (lane)&1           \
                                  ? SET_BEFORE(mask, lane) \
                                  : SET_BEFORE(mask, 8) + (lane)-SET_BEFORE(mask, lane)))
#define ORDER(m)                                                                               \
    (PLACED(m, 1) | PLACED(m, 2) | PLACED(m, 3) | PLACED(m, 4) | PLACED(m, 5) | PLACED(m, 6) | \
     PLACED(m, 7))
#define FOUR_ORDERS(m) ORDER(m), ORDER((m) + 1), ORDER((m) + 2), ORDER((m) + 3)
#define SIXTEEN_ORDERS(m) \
    FOUR_ORDERS(m), FOUR_ORDERS((m) + 4), FOUR_ORDERS((m) + 8), FOUR_ORDERS((m) + 12)
#define MANY_ORDERS(m) \
    SIXTEEN_ORDERS(m), SIXTEEN_ORDERS((m) + 16), SIXTEEN_ORDERS((m) + 32), SIXTEEN_ORDERS((m) + 48)

const uint32_t separating_orders[256] = {MANY_ORDERS(0), MANY_ORDERS(64), MANY_ORDERS(128),
                                         MANY_ORDERS(192)};
