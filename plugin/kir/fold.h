/* What the kernel IR's ops do to constants, one lane at a time. */
#pragma once

#include "kir/ir.h"

/* The form in which `bits` are kept: an i32 sign-extended, an f32 zero-extended, a pred 0 or 1. */
static inline int64_t kir_normal_bits(KirScalar scalar, int64_t bits)
{
    switch (scalar) {
    case KIR_PRED: return bits != 0;
    case KIR_I32: return (int32_t)bits;
    case KIR_F32: return (uint32_t)bits;
    default: return bits;
    }
}

static inline int64_t kir_sign_bit(KirScalar scalar)
{
    return kir_normal_bits(scalar, kir_scalar_size(scalar) == 4 ? INT32_MIN : INT64_MIN);
}

static inline uint64_t kir_unsigned_bits(KirScalar scalar, int64_t bits)
{
    return kir_scalar_size(scalar) == 4 ? (uint32_t)bits : (uint64_t)bits;
}

double kir_bits_to_float(KirScalar scalar, int64_t bits);
int64_t kir_float_to_bits(KirScalar scalar, double value);

/* Whether `op` works lane by lane, and so can be folded. A library call is left to the target. */
static inline bool kir_can_fold(KirOp op)
{
    return op >= KIR_ADD && op <= KIR_TO_BFLOAT && op != KIR_CALL && op != KIR_ANY;
}

/* One lane of `value`, given that lane of each operand. Subnormals flush, as at run time. */
int64_t kir_fold_lane(const KirValue *value, const int64_t operands[3]);
