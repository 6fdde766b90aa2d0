/* An architecture with no code generator has no target, so its programs go to the evaluator. */
#include "cpu/target.h"

Status cpu_target_detect(Isa isa, int thread_count, CpuTarget *out_target)
{
    (void)isa, (void)thread_count, (void)out_target;
    return status_error(CODE_UNAVAILABLE, "this build has no code generator for its processor");
}

Status cpu_target_fixed(Isa isa, int thread_count, CpuTarget *out_target)
{
    if (isa < ISA_NEON)
        return cpu_target_detect(isa, thread_count, out_target);
    *out_target = cpu_target_arm64(isa, thread_count);
    return STATUS_OK;
}

bool cpu_target_is_here(Isa isa, bool has_byte_dots)
{
    (void)isa, (void)has_byte_dots;
    return false;
}
