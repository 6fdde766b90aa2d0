/* What this x86 processor has, and the code that suits it. */
#include "cpu/target.h"

#include <cpuid.h>

#include "cpu/x86/intrinsics/kernels.h"
#include "cpu/x86/machine.h"

/* The compiler's checks include that the operating system saves the registers. */
static Isa widest_isa(void)
{
    unsigned eax, ebx, ecx, edx;
    __builtin_cpu_init();
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") ||
        !__builtin_cpu_supports("bmi") || !__builtin_cpu_supports("bmi2") ||
        !__get_cpuid(1, &eax, &ebx, &ecx, &edx) || !(ecx & bit_F16C))
        return ISA_NATIVE;
    if (!__builtin_cpu_supports("avx512f") || !__builtin_cpu_supports("avx512dq") ||
        !__builtin_cpu_supports("avx512bw") || !__builtin_cpu_supports("avx512vl"))
        return ISA_AVX2;
    return ISA_AVX512;
}

/* The optional ops */

static bool avx2_has(KirOp op, KirType type)
{
    return op == KIR_MIN || op == KIR_MAX || op == KIR_ROTATE ||
           (op == KIR_MUL_HIGH && (type.lanes == 1 || type.scalar == KIR_I32));
}

static bool avx512_has(KirOp op, KirType type)
{
    return op == KIR_SCALE || avx2_has(op, type);
}

static bool avx512_bf16_has(KirOp op, KirType type)
{
    return (op == KIR_TO_BFLOAT && type.lanes > 1) || avx512_has(op, type);
}

/* The targets */

static CpuTarget avx2_target(void)
{
    return (CpuTarget){
        .isa = ISA_AVX2,
        .name = "avx2",
        .machine = &x86_avx2,
        .has_op = avx2_has,
        .microkernels = &microkernels_avx2,
        .s16_pairs = &microkernels_avx2,
        .split_bf16_pairs = &microkernels_avx2,
        .fft_f32 = &fft_f32_avx2,
        .fft_f64 = &fft_f64_avx2,
        .order = &order_avx2,
    };
}

/* The bf16 instruction rounds as two fused multiply-adds do with subnormals flushed, so it changes
 * no accuracy. Only on AMD's processors is it faster than they are. */
static CpuTarget avx512_target(void)
{
    bool has_bfloat = __builtin_cpu_supports("avx512bf16");
    bool has_vnni = __builtin_cpu_supports("avx512vnni");
    return (CpuTarget){
        .isa = ISA_AVX512,
        .name = "avx512",
        .machine = &x86_avx512,
        .has_op = has_bfloat ? avx512_bf16_has : avx512_has,
        .microkernels = &microkernels_avx512,
        .s16_pairs = has_vnni ? &microkernels_avx512 : &microkernels_avx2,
        .byte_quads = has_vnni ? &microkernels_avx512 : NULL,
        .bf16_pairs = has_bfloat && __builtin_cpu_is("amd") ? &microkernels_avx512 : NULL,
        .split_bf16_pairs = &microkernels_avx2,
        .fft_f32 = &fft_f32_avx512,
        .fft_f64 = &fft_f64_avx512,
        .order = &order_avx512,
    };
}

Status cpu_target_detect(Isa isa, int thread_count, CpuTarget *out_target)
{
    Isa widest = widest_isa();
    if (widest == ISA_NATIVE)
        return status_error(CODE_UNAVAILABLE, "generated code needs an x86-64 processor with AVX2, "
                                              "FMA, BMI2 and F16C");
    if (isa > widest)
        return status_error(CODE_UNAVAILABLE, "this processor lacks AVX-512 (F, DQ, BW and VL)");

    isa = isa == ISA_NATIVE ? widest : isa;
    *out_target = isa == ISA_AVX512 ? avx512_target() : avx2_target();
    out_target->vector_bytes = out_target->machine->vector_bytes;
    out_target->thread_count = thread_count > 1 ? thread_count : 1;
    return STATUS_OK;
}
