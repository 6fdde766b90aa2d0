/* The three levels of Arm's instruction set, and the optional ops that each has. */
#include "cpu/target.h"

#include "cpu/arm64/machine.h"
#include "cpu/routines/fft/step.h"

/* ARMv8.0 converts f16 already, which is all that the IR does with it. */
static bool neon_has(KirOp op, KirType type)
{
    return op == KIR_MINIMUM || op == KIR_MAXIMUM || op == KIR_ROTATE ||
           (op == KIR_MUL_HIGH && (type.lanes == 1 || type.scalar == KIR_I32));
}

static bool dotprod_has(KirOp op, KirType type)
{
    return op == KIR_DOT_INT8S ? type.lanes > 1 : neon_has(op, type);
}

/* With i8mm comes bf16, whose products do not serve for DOT_BFLOATS. bfdot rounds to odd, and
 * bfmlal, which rounds rightly, does no more terms than fmla on numbers that were widened once. */
static bool i8mm_has(KirOp op, KirType type)
{
    bool is_new = op == KIR_DOT_BYTES || op == KIR_TO_BFLOAT;
    return is_new ? type.lanes > 1 : dotprod_has(op, type);
}

CpuTarget cpu_target_arm64(Isa isa, int thread_count)
{
    static const char *const names[] = {"neon", "neon-dotprod", "neon-i8mm"};
    static KirHasOp *const has_op[] = {neon_has, dotprod_has, i8mm_has};
    /* To plan a routine takes only the width of its loops. */
    static const FftKernels fft_f32 = {.lanes = 4}, fft_f64 = {.lanes = 2};
    return (CpuTarget){
        .isa = isa,
        .name = names[isa - ISA_NEON],
        .vector_bytes = arm64_neon.vector_bytes,
        .vector_registers = __builtin_popcountll(arm64_neon.banks[VECTOR_BANK]),
        .thread_count = thread_count > 1 ? thread_count : 1,
        .is_foreign = true,
        .machine = &arm64_neon,
        .has_op = has_op[isa - ISA_NEON],
        .family = "neon",
        .fft_f32 = &fft_f32,
        .fft_f64 = &fft_f64,
    };
}
