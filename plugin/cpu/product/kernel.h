/* A product as an operation. */
#pragma once

#include "cpu/fused/kernels.h"

typedef struct ProductKernel ProductKernel;

/* The products of one executable. Start from zeros. */
typedef struct {
    Table kernels;                    /* equal fusions share one */
    VECTOR(ProductKernel *) unpacked; /* those whose constants are yet to be packed */
} ProductKernels;

Status product_kernel_create(const KernelContext *context, ProductKernels *kernels,
                             const HloInstruction *fusion, const Operation **out_operation);
/* Called once the code can run, and before any of the operations does. */
void product_pack_constants(const HloModule *module, const ProductKernels *kernels);
