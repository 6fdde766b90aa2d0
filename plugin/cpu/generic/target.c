/* An architecture with no code generator has no target, so its programs go to the evaluator. */
#include "cpu/target.h"

Status cpu_target_detect(Isa isa, int thread_count, CpuTarget *out_target)
{
    (void)isa, (void)thread_count, (void)out_target;
    return status_error(CODE_UNAVAILABLE, "this build has no code generator for its processor");
}
