/* Checks one instruction against its op's rule, and works out its shape. */
#pragma once

#include "hlo/module.h"

/* Reads the instruction's own shape only for what the operands cannot tell. On failure it leaves
 * `*out_shape` alone, and the message names the op and where the user wrote it. */
Status hlo_infer_shape(Arena *arena, const HloInstruction *instruction, Shape *out_shape);

/* Whether the op takes operands of this type. */
bool hlo_op_accepts(HloOp op, ElementType type);
