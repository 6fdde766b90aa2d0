/* Einstein summation is a sum, a dot and a transpose, and StableHLO and TensorFlow both have it. */
#pragma once

#include "hlo/build/builder.h"

/* `equation` is such as "...ij,...jk->...ik", for one array or two. The dimensions of an ellipsis
 * broadcast as NumPy's do. A product of two has the element type `type`. */
Status einsum_expand(HloBuilder *builder, const char *equation, int operand_count,
                     HloInstruction *const *operands, ElementType type,
                     HloInstruction **out_result);
