/* The columns of ops.def that do not depend on the converter. */
#pragma once

#include "import/stablehlo/mlir.h"

/* An operand count that is only a minimum. It is its own inverse. */
#define AT_LEAST(count) (-1 - (count))

typedef enum {
    ANY_VALUE = 1 << 0,   /* operands and results may be tuples and tokens too */
    TAKES_SIZES = 1 << 1, /* an operand holds sizes, which must be known when compiling */
    FORWARDS = 1 << 2,    /* it passes values on, perhaps under a type from another dialect */
    PRIMITIVE = 1 << 3,   /* HLO has it for real numbers, so a composite needs no decomposition */
} MlirOpTrait;

/* What an op does with quantized tensors, each of which stands in HLO as its stored integers. */
typedef enum {
    QUANTIZED_REFUSED,  /* the specification gives it no meaning */
    QUANTIZED_STORED,   /* it makes or passes on the integers, whatever they stand for */
    QUANTIZED_MOVED,    /* it rearranges the integers, which must go on standing for the same */
    QUANTIZED_REAL,     /* it works on the floats that they stand for, and quantizes its results */
    QUANTIZED_PROMOTED, /* its operands are quantized again, as its body takes them */
} MlirQuantizedRule;

typedef struct {
    const char *name;
    int operand_count;
    MlirOpTrait traits;
    MlirQuantizedRule quantized;
} MlirOpInfo;

/* The names of the properties of an op such as "gather_v2", in their order with blanks between. */
const char *mlir_properties(const char *versioned_name);
/* Whether we read an op's attribute of this name, or know that it changes nothing. */
bool mlir_knows_attribute(MlirOpKind kind, MlirString name);

extern const MlirOpInfo mlir_op_table[MLIR_OP_UNKNOWN];
