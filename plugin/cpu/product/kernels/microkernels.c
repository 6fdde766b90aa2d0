#include "cpu/product/kernels/microkernels.h"

#if defined(__x86_64__)

const Microkernels *microkernels_for(const CpuTarget *target)
{
    return target->isa == ISA_AVX512 ? &microkernels_avx512 : &microkernels_avx2;
}

/* The bf16 instruction rounds as two fused multiply-adds do with subnormals flushed, so it changes
 * no accuracy. Only on AMD's processors is it faster than they are. */
const Microkernels *microkernels_for_pairs(const CpuTarget *target, Arithmetic arithmetic)
{
    if (arithmetic == ARITHMETIC_S16_PAIRS)
        return __builtin_cpu_supports("avx512vnni") ? microkernels_for(target) : &microkernels_avx2;
    bool is_fast = target->isa == ISA_AVX512 && __builtin_cpu_supports("avx512bf16") &&
                   __builtin_cpu_is("amd");
    return is_fast ? &microkernels_avx512 : NULL;
}

#else /* No target is detected, so nothing is planned. */

const Microkernels *microkernels_for(const CpuTarget *target)
{
    (void)target;
    return NULL;
}

const Microkernels *microkernels_for_pairs(const CpuTarget *target, Arithmetic arithmetic)
{
    (void)target, (void)arithmetic;
    return NULL;
}

#endif
