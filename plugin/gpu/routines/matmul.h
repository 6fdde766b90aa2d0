/* Matrix products, by cuBLASLt. */
#pragma once

#include "fusion/fusion.h"
#include "gpu/routine.h"

typedef enum { SIDE_LHS, SIDE_RHS, SIDE_RESULT, SIDE_COUNT } Side;
/* Rows are the left operand's own axes, and columns the right one's. */
typedef enum { AXES_BATCH, AXES_ROWS, AXES_COLUMNS, AXES_DEPTH, AXES_KIND_COUNT } AxesKind;

typedef struct {
    int64_t size;
    int64_t strides[SIDE_COUNT]; /* in elements */
    int label;                   /* the caller's own */
} MatmulAxis;

typedef struct {
    int count;
    MatmulAxis at[MAX_RANK];
} MatmulAxes;

typedef struct {
    KernelArgument arrays[SIDE_COUNT];
    ElementType operand_type, result_type;
    HloPrecision precision;
    MatmulAxes axes[AXES_KIND_COUNT];
} Matmul;

bool matmul_takes(ElementType lhs, ElementType rhs, ElementType result);

/* Adds an axis, unless its size is one. The axes stay in the order of one side's strides. */
void matmul_add_axis(Matmul *matmul, AxesKind kind, Side order, MatmulAxis axis);
/* Gives one side the strides of a dense array with `inner` as its last axes. Returns its size. */
int64_t matmul_make_dense(Matmul *matmul, Side side, AxesKind inner);

/* An array whose strides the library cannot describe goes by way of the scratch block. */
Status matmul_plan(GpuRoutine *routine, Matmul matmul);
Status matmul_plan_dot(GpuRoutine *routine, const Fusion *fusion);
