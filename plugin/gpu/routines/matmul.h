/* Matrix products, by cuBLASLt. */
#pragma once

#include "fusion/fusion.h"
#include "gpu/routine.h"
#include "hlo/analysis/contraction.h"

typedef struct {
    int64_t size;
    int64_t strides[ARRAY_COUNT]; /* in elements */
    int label;                    /* its place in the contraction */
} MatmulAxis;

typedef struct {
    int count;
    MatmulAxis at[MAX_RANK];
} MatmulAxes;

typedef struct {
    KernelArgument arrays[ARRAY_COUNT];
    ElementType operand_type, result_type;
    HloPrecision precision;
    MatmulAxes axes[AXIS_KIND_COUNT];
} Matmul;

bool matmul_takes(ElementType lhs, ElementType rhs, ElementType result);

/* Gives an empty `matmul` the axes whose size is not one, for arrays with these `strides`. The
 * depth is put in the order of `depth_order`'s strides, and the rest in that of the result's. */
void matmul_set_axes(Matmul *matmul, const Contraction *contraction,
                     const int64_t *const strides[ARRAY_COUNT], ArrayRole depth_order);
/* Gives one side the strides of a dense array with `inner` as its last axes. Returns its size. */
int64_t matmul_make_dense(Matmul *matmul, ArrayRole side, AxisKind inner);

/* An array whose strides the library cannot describe goes by way of the scratch block. */
Status matmul_plan(GpuRoutine *routine, Matmul matmul);
Status matmul_plan_dot(GpuRoutine *routine, const Fusion *fusion);
