/* The lowerings that ops.def names, and what they share. */
#pragma once

#include "graph/site.h"

/* NOLINTBEGIN(readability-redundant-declaration): one lowering may serve several ops. */
#define OP(name, inputs, constants, attribute, types, lower, variant) Status lower(NodeSite *site);
#define STATEFUL OP
#include "graph/ops.def"
#undef OP
#undef STATEFUL
/* NOLINTEND(readability-redundant-declaration) */

/* The variants of lower_formula(). */
typedef enum {
    FORMULA_ATAN,
    FORMULA_DIVIDE_NO_NAN,
    FORMULA_ELU,
    FORMULA_ERFC,
    FORMULA_FLOOR_DIVIDE,
    FORMULA_FLOOR_MODULO,
    FORMULA_IS_INF,
    FORMULA_IS_NAN,
    FORMULA_LEAKY_RELU,
    FORMULA_RECIPROCAL,
    FORMULA_RELU,
    FORMULA_RELU6,
    FORMULA_SELU,
    FORMULA_SOFTPLUS,
    FORMULA_SOFTSIGN,
    FORMULA_SQUARE,
    FORMULA_SQUARED_DIFFERENCE,
} FormulaKind;

/* Gives the sizes of `array` as the next output. */
Status give_shape(NodeSite *site, const HloInstruction *array);
/* Gives what gather_along() makes. */
Status give_gathered(NodeSite *site, HloInstruction *array, HloInstruction *indices, int axis,
                     int64_t batch_rank);
/* Whether a shape that TensorFlow knows in part allows `shape`. */
bool shape_allowed_by(Shape shape, const GraphWire__Shape *pattern);

/* The type that sums of `type` are taken in. */
static inline ElementType widened(ElementType type)
{
    return type == TYPE_F16 || type == TYPE_BF16 ? TYPE_F32 : type;
}
