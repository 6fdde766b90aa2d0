/* Recognises the ops and the custom calls that a method solves. */
#pragma once

#include "cpu/algebra/methods.h"

enum { MOST_PORTS = 9 };

/* An operand or a result, as it is for one problem of the batch. */
typedef struct {
    ElementType type;
    int64_t rows, columns;
    bool is_column_major;
    int source;     /* the operand that a result begins as, or -1 */
    bool is_unused; /* a result that the call leaves undefined */
} AlgebraPort;

/* Matrices of up to so many rows or columns are: */
typedef struct {
    int unrolled; /* kept in registers */
    int alone;    /* solved one at a time faster than by a call */
    int once;     /* worth compiling for a single one outside a loop */
    int batched;  /* solved a vector at a time faster than by the routines or LAPACK */
} AlgebraLimits;

typedef struct {
    AlgebraMethod *method;
    MethodOptions options;
    AlgebraLimits limits;
    ElementType type;
    int64_t count; /* in the batch */
    int64_t order; /* what the limits apply to */
    int64_t work;  /* for one problem, in instructions */
    int operand_count, port_count;
    AlgebraPort ports[MOST_PORTS];
} AlgebraProblem;

/* False for any other instruction, for an ill-formed call, and for arrays that are empty or beyond
 * the limits. */
bool algebra_describe(const HloInstruction *instruction, AlgebraProblem *out_problem);
