/* What this x86 processor has, and the code that suits it. */
#include "cpu/target.h"

#include <cpuid.h>

#include "cpu/x86/intrinsics/kernels.h"
#include "cpu/x86/machine.h"

/* The compiler's checks include that the operating system saves the registers. */
static Isa widest_isa(void)
{
    __builtin_cpu_init();
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") ||
        !__builtin_cpu_supports("bmi") || !__builtin_cpu_supports("bmi2"))
        return ISA_NATIVE;
    if (!__builtin_cpu_supports("avx512f") || !__builtin_cpu_supports("avx512dq") ||
        !__builtin_cpu_supports("avx512bw") || !__builtin_cpu_supports("avx512vl"))
        return ISA_AVX2;
    return ISA_AVX512;
}

/* Every processor with those has this too, unless a hypervisor hides it. Asking one is slow. */
static bool has_f16c(void)
{
    unsigned eax, ebx, ecx, edx;
    return __get_cpuid(1, &eax, &ebx, &ecx, &edx) && ecx & bit_F16C;
}

bool cpu_target_is_here(Isa isa, bool has_byte_dots)
{
    return isa <= widest_isa() && (!has_byte_dots || __builtin_cpu_supports("avx512vnni"));
}

/* The optional ops */

static bool avx2_has(KirOp op, KirType type)
{
    return op == KIR_MIN || op == KIR_MAX || op == KIR_ROTATE ||
           (op == KIR_DOT_SHORTS && type.lanes > 1) ||
           (op == KIR_MUL_HIGH && (type.lanes == 1 || type.scalar == KIR_I32));
}

/* An object file needs VNNI only if it multiplies bytes. */
static bool fixed_avx512_has(KirOp op, KirType type)
{
    switch (op) {
    case KIR_SCALE: return true;
    case KIR_LOOKUP: return type.scalar == KIR_F32 && type.lanes == 16;
    case KIR_DOT_BYTES: return type.lanes > 1;
    default: return avx2_has(op, type);
    }
}

/* Only on AMD's processors is the product of bf16 pairs faster than two multiply-adds. */
static bool avx512_has(KirOp op, KirType type)
{
    switch (op) {
    case KIR_TO_BFLOAT: return type.lanes > 1 && __builtin_cpu_supports("avx512bf16");
    case KIR_DOT_BFLOATS: return avx512_has(KIR_TO_BFLOAT, type) && __builtin_cpu_is("amd");
    case KIR_DOT_BYTES: return type.lanes > 1 && __builtin_cpu_supports("avx512vnni");
    default: return fixed_avx512_has(op, type);
    }
}

/* The targets */

static CpuTarget avx2_target(void)
{
    return (CpuTarget){
        .isa = ISA_AVX2,
        .name = "avx2",
        .machine = &x86_avx2,
        .has_op = avx2_has,
        .family = "avx2",
        .fft_f32 = &fft_f32_avx2,
        .fft_f64 = &fft_f64_avx2,
        .order = &order_avx2,
    };
}

static CpuTarget avx512_target(void)
{
    return (CpuTarget){
        .isa = ISA_AVX512,
        .name = "avx512",
        .machine = &x86_avx512,
        .has_op = fixed_avx512_has,
        .family = "avx512",
        .fft_f32 = &fft_f32_avx512,
        .fft_f64 = &fft_f64_avx512,
        .order = &order_avx512,
    };
}

Status cpu_target_fixed(Isa isa, int thread_count, CpuTarget *out_target)
{
    if (isa >= ISA_NEON) {
        *out_target = cpu_target_arm64(isa, thread_count);
        return STATUS_OK;
    }
    *out_target = isa == ISA_AVX512 ? avx512_target() : avx2_target();
    out_target->vector_bytes = out_target->machine->vector_bytes;
    out_target->vector_registers = __builtin_popcountll(out_target->machine->banks[VECTOR_BANK]);
    out_target->thread_count = thread_count > 1 ? thread_count : 1;
    out_target->is_foreign = true;
    return STATUS_OK;
}

Status cpu_target_detect(Isa isa, int thread_count, CpuTarget *out_target)
{
    Isa widest = widest_isa();
    if (widest == ISA_NATIVE || !has_f16c())
        return status_error(CODE_UNAVAILABLE, "generated code needs an x86-64 processor with AVX2, "
                                              "FMA, BMI2 and F16C");
    if (isa > ISA_AVX512)
        return status_error(CODE_UNAVAILABLE, "an x86 processor cannot run code for Arm");
    if (isa > widest)
        return status_error(CODE_UNAVAILABLE, "this processor lacks AVX-512 (F, DQ, BW and VL)");

    TRY(cpu_target_fixed(isa == ISA_NATIVE ? widest : isa, thread_count, out_target));
    out_target->is_foreign = false;
    if (out_target->isa == ISA_AVX512)
        out_target->has_op = avx512_has;
    return STATUS_OK;
}
