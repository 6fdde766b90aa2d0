/* What the builder's own files share. builder.c places and numbers values; the others decide,
 * for each op, whether something simpler will do. */
#pragma once

#include "kir/builder.h"
#include "kir/fold.h"

/* The value equal to `prototype`: a constant if it folds, else an earlier value, else a new one. */
KirValue *kir_intern(KirBuilder *builder, const KirValue *prototype);
/* The same for a binary op on operands of one type, with no rewriting. */
KirValue *kir_intern_binary(KirBuilder *builder, KirOp op, KirValue *a, KirValue *b);
/* `bits` in every lane. */
KirValue *kir_uniform(KirBuilder *builder, KirType type, int64_t bits);

/* The depth of the outermost block in which a new pure op on `value` may stand. */
int kir_level(const KirBuilder *builder, const KirValue *value);

/* A binary op on integers of one type, with any constant operand of a commuting op second. */
KirValue *kir_rewrite_integer(KirBuilder *builder, KirOp op, KirValue *a, KirValue *b);

void kir_finish(KirFunction *function);

/* Whether every lane is known, be they equal or not. */
static inline bool kir_is_known(const KirValue *value)
{
    return value->op == KIR_CONSTANT || value->op == KIR_LANE_CONSTANT;
}

static inline int64_t kir_known_lane(const KirValue *value, int lane)
{
    return value->op == KIR_CONSTANT ? value->bits : value->lanes[lane];
}

static inline bool kir_is_splat(const KirValue *value)
{
    return value->type.lanes > 1 && (value->op == KIR_SPLAT || value->op == KIR_CONSTANT);
}

static inline bool kir_equals(const KirValue *value, int64_t bits)
{
    return value->op == KIR_CONSTANT && value->bits == bits;
}

/* Whether `value` is `op` of something and a constant. */
static inline bool kir_match_constant(const KirValue *value, KirOp op, int64_t *out_bits)
{
    return value->op == op && kir_is_constant(value->operands[1], out_bits);
}
