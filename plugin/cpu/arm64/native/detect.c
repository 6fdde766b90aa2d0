/* What this Arm processor has, and the routines that are compiled for it. */
#include <sys/auxv.h>

#include "cpu/arm64/native/kernels.h"
#include "cpu/target.h"

static Isa widest_isa(void)
{
    unsigned long newer = HWCAP2_I8MM | HWCAP2_BF16;
    if (!(getauxval(AT_HWCAP) & HWCAP_ASIMDDP))
        return ISA_NEON;
    return (getauxval(AT_HWCAP2) & newer) == newer ? ISA_NEON_I8MM : ISA_NEON_DOTPROD;
}

bool cpu_target_is_here(Isa isa, bool has_byte_dots)
{
    (void)has_byte_dots; /* they come with a level */
    return isa <= widest_isa();
}

Status cpu_target_fixed(Isa isa, int thread_count, CpuTarget *out_target)
{
    if (isa != ISA_NATIVE && isa < ISA_NEON)
        return status_error(CODE_UNAVAILABLE, "a build for Arm cannot generate code for x86");
    *out_target = cpu_target_arm64(isa == ISA_NATIVE ? ISA_NEON : isa, thread_count);
    return STATUS_OK;
}

Status cpu_target_detect(Isa isa, int thread_count, CpuTarget *out_target)
{
    Isa widest = widest_isa();
    isa = isa == ISA_NATIVE ? widest : isa;
    if (isa < ISA_NEON)
        return status_error(CODE_UNAVAILABLE, "an Arm processor cannot run code for x86");
    if (isa > widest)
        return status_error(CODE_UNAVAILABLE, "this processor lacks %s",
                            widest == ISA_NEON ? "dotprod" : "i8mm or bf16");

    *out_target = cpu_target_arm64(isa, thread_count);
    out_target->is_foreign = false;
    out_target->fft_f32 = &fft_f32_neon;
    out_target->fft_f64 = &fft_f64_neon;
    out_target->order = &order_neon;
    return STATUS_OK;
}
