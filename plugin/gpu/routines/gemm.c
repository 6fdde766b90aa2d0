#include "gpu/routines/gemm.h"

#include "gpu/kernels/access.h"

typedef struct {
    Command command;
    Gemm gemm;
    int slot;
} GemmCall;

typedef struct {
    cublasLtMatmulDesc_t operation;
    cublasLtMatrixLayout_t layouts[3];
    cublasLtMatmulPreference_t preference;
    cublasLtMatmulHeuristicResult_t choice;
    bool is_ready;
} Descriptors;

static void destroy_descriptors(void *contents)
{
    Descriptors *descriptors = contents;
    if (descriptors->operation)
        cuda.cublasLtMatmulDescDestroy(descriptors->operation);
    for (int i = 0; i < 3; i++)
        if (descriptors->layouts[i])
            cuda.cublasLtMatrixLayoutDestroy(descriptors->layouts[i]);
    if (descriptors->preference)
        cuda.cublasLtMatmulPreferenceDestroy(descriptors->preference);
    *descriptors = (Descriptors){0};
}

static cudaDataType library_type(ElementType type)
{
    switch (type) {
    case TYPE_F16: return CUDA_R_16F;
    case TYPE_BF16: return CUDA_R_16BF;
    case TYPE_F32: return CUDA_R_32F;
    case TYPE_F64: return CUDA_R_64F;
    case TYPE_C64: return CUDA_C_32F;
    default: return CUDA_C_64F;
    }
}

/* As JAX defines it for a GPU, only the highest precision keeps f32 from being read as TF32. */
static cublasComputeType_t compute_type(const Gemm *gemm)
{
    ElementType part = type_real_part(gemm->operand_type);
    if (part == TYPE_F64)
        return CUBLAS_COMPUTE_64F;
    bool may_round = part == TYPE_F32 && gemm->precision != PRECISION_HIGHEST;
    return may_round ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
}

static Status describe_operation(const Gemm *gemm, Descriptors *descriptors)
{
    static const cublasLtMatmulDescAttributes_t sides[] = {CUBLASLT_MATMUL_DESC_TRANSA,
                                                           CUBLASLT_MATMUL_DESC_TRANSB};
    ElementType scale = type_size(gemm->operand_type) < 4 ? TYPE_F32 : gemm->operand_type;
    TRY(CUBLAS(cublasLtMatmulDescCreate, &descriptors->operation, compute_type(gemm),
               library_type(scale)));
    for (int i = 0; i < 2; i++) {
        int32_t operation = gemm->is_transposed[i] ? CUBLAS_OP_T : CUBLAS_OP_N;
        TRY(CUBLAS(cublasLtMatmulDescSetAttribute, descriptors->operation, sides[i], &operation,
                   sizeof operation));
    }
    return STATUS_OK;
}

static Status describe_matrix(const Gemm *gemm, int index, cublasLtMatrixLayout_t *layout)
{
    GemmMatrix matrix = gemm->matrices[index];
    TRY(CUBLAS(cublasLtMatrixLayoutCreate, layout,
               library_type(index < 2 ? gemm->operand_type : gemm->result_type),
               (uint64_t)matrix.rows, (uint64_t)matrix.columns, matrix.leading));
    TRY(CUBLAS(cublasLtMatrixLayoutSetAttribute, *layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT,
               &gemm->batch, sizeof gemm->batch));
    return CUBLAS(cublasLtMatrixLayoutSetAttribute, *layout,
                  CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, &matrix.batch_stride,
                  sizeof matrix.batch_stride);
}

/* Partial sums must be kept in the type that they are computed in, and not in the result's. */
static Status describe_preference(const GemmCall *call, cublasLtMatmulPreference_t *preference)
{
    static const cublasLtMatmulPreferenceAttributes_t alignments[] = {
        CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
        CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES};
    uint64_t workspace_size = WORKSPACE_SIZE;
    uint32_t schemes = CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE;
    TRY(CUBLAS(cublasLtMatmulPreferenceCreate, preference));
    TRY(CUBLAS(cublasLtMatmulPreferenceSetAttribute, *preference,
               CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &workspace_size, sizeof workspace_size));
    if (type_size(call->gemm.result_type) < 4)
        TRY(CUBLAS(cublasLtMatmulPreferenceSetAttribute, *preference,
                   CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, &schemes, sizeof schemes));
    for (int i = 0; i < 4; i++) {
        uint32_t alignment =
            (uint32_t)access_alignment(call->command.arguments.at[i < 3 ? i : 2].offset);
        TRY(CUBLAS(cublasLtMatmulPreferenceSetAttribute, *preference, alignments[i], &alignment,
                   sizeof alignment));
    }
    return STATUS_OK;
}

static Status choose_algorithm(const GemmCall *call, cublasLtHandle_t handle,
                               Descriptors *descriptors)
{
    cublasLtMatrixLayout_t *layouts = descriptors->layouts;
    destroy_descriptors(descriptors); /* of an attempt that failed */
    TRY(describe_operation(&call->gemm, descriptors));
    for (int i = 0; i < 3; i++)
        TRY(describe_matrix(&call->gemm, i, &layouts[i]));
    TRY(describe_preference(call, &descriptors->preference));
    int count = 0;
    TRY(CUBLAS(cublasLtMatmulAlgoGetHeuristic, handle, descriptors->operation, layouts[0],
               layouts[1], layouts[2], layouts[2], descriptors->preference, 1, &descriptors->choice,
               &count));
    descriptors->is_ready = count > 0;
    return count > 0
               ? STATUS_OK
               : status_error(CODE_UNIMPLEMENTED, "cuBLASLt has no algorithm for this product");
}

static Status enqueue_gemm(const Command *command, const GpuRun *run, CUdeviceptr **arguments)
{
    const GemmCall *call = (const GemmCall *)command;
    Queues *queues = run->queues;
    CUdeviceptr *workspace = &queues->workspaces[run->stream];
    Descriptors *descriptors;
    if (!queues->blas)
        TRY(CUBLAS(cublasLtCreate, &queues->blas));
    if (!*workspace)
        TRY(queues_allocate(queues, WORKSPACE_SIZE, workspace));
    TRY(run_open_slot(run, call->slot, sizeof *descriptors, destroy_descriptors,
                      (void **)&descriptors));
    if (!descriptors->is_ready)
        TRY(choose_algorithm(call, queues->blas, descriptors));

    /* A real factor is the first part of a complex one. */
    _Alignas(WIDEST_ACCESS) static const float single_one[2] = {1, 0};
    _Alignas(WIDEST_ACCESS) static const double double_one[2] = {1, 0}, zero[2];
    bool is_double = type_real_part(call->gemm.operand_type) == TYPE_F64;
    const cublasLtMatrixLayout_t *layouts = descriptors->layouts;
    void *result = cuda_pointer(*arguments[2]);
    return CUBLAS(cublasLtMatmul, queues->blas, descriptors->operation,
                  is_double ? (const void *)double_one : single_one, cuda_pointer(*arguments[0]),
                  layouts[0], cuda_pointer(*arguments[1]), layouts[1], zero, result, layouts[2],
                  result, layouts[2], &descriptors->choice.algo, cuda_pointer(*workspace),
                  WORKSPACE_SIZE, run_stream(run));
}

void gemm_plan(GpuRoutine *routine, const Gemm *gemm, const KernelArgument arrays[3])
{
    GpuGenerator *generator = routine->generator;
    GemmCall *call = ARENA_NEW(generator->arena, GemmCall);
    *call = (GemmCall){{enqueue_gemm, {ARENA_COPY(generator->arena, arrays, 3), 3, 3}},
                       *gemm,
                       generator->slot_count++};
    generator->needs[LIBRARY_BLAS] = true;
    routine_add(routine, &call->command);
}
