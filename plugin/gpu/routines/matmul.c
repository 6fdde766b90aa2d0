/* From strided arrays with any number of axes to the batches of matrices that the library takes. */
#include "gpu/routines/matmul.h"

#include "base/integer.h"
#include "emit/view.h"
#include "gpu/kernels/copy.h"
#include "gpu/routines/gemm.h"

enum { LARGEST_BATCH = 1 << 15 }; /* the library's kernels count batches in 16 bits */

static const AxesKind matrix_axes[SIDE_COUNT][2] = {
    {AXES_ROWS, AXES_DEPTH}, {AXES_COLUMNS, AXES_DEPTH}, {AXES_ROWS, AXES_COLUMNS}};

bool matmul_takes(ElementType lhs, ElementType rhs, ElementType result)
{
    if (lhs == TYPE_F16 || lhs == TYPE_BF16)
        return lhs == rhs && (result == lhs || result == TYPE_F32);
    ElementType part = type_real_part(lhs);
    return lhs == rhs && result == lhs && (part == TYPE_F32 || part == TYPE_F64);
}

void matmul_add_axis(Matmul *matmul, AxesKind kind, Side order, MatmulAxis axis)
{
    if (axis.size == 1)
        return;
    MatmulAxes *axes = &matmul->axes[kind];
    int place = axes->count++;
    for (; place > 0 && axes->at[place - 1].strides[order] < axis.strides[order]; place--)
        axes->at[place] = axes->at[place - 1];
    axes->at[place] = axis;
}

static AxesKind other_axes(Side side, AxesKind kind)
{
    return matrix_axes[side][matrix_axes[side][0] == kind];
}

int64_t matmul_make_dense(Matmul *matmul, Side side, AxesKind inner)
{
    const AxesKind kinds[] = {inner, other_axes(side, inner), AXES_BATCH};
    int64_t size = 1;
    for (int k = 0; k < COUNT_OF(kinds); k++) {
        MatmulAxes *axes = &matmul->axes[kinds[k]];
        for (int i = axes->count - 1; i >= 0; i--) {
            axes->at[i].strides[side] = size;
            size *= axes->at[i].size;
        }
    }
    return size;
}

static int64_t size_of(const MatmulAxes *axes)
{
    int64_t size = 1;
    for (int i = 0; i < axes->count; i++)
        size *= axes->at[i].size;
    return size;
}

/* The stride of the axes taken as one, or -1 if there is none. */
static int64_t merged_stride(const MatmulAxes *axes, Side side)
{
    for (int i = 1; i < axes->count; i++)
        if (axes->at[i - 1].strides[side] != axes->at[i].strides[side] * axes->at[i].size)
            return -1;
    return axes->count ? axes->at[axes->count - 1].strides[side] : 0;
}

/* Whether the library can see a side as matrices whose columns run along `inner`. */
static bool lies_along(const Matmul *matmul, Side side, AxesKind inner, GemmMatrix *out_matrix)
{
    const MatmulAxes *down = &matmul->axes[inner], *across = &matmul->axes[other_axes(side, inner)];
    *out_matrix = (GemmMatrix){size_of(down), size_of(across),
                               across->count ? merged_stride(across, side) : size_of(down),
                               merged_stride(&matmul->axes[AXES_BATCH], side)};
    return (down->count == 0 || merged_stride(down, side) == 1) &&
           out_matrix->leading >= out_matrix->rows && out_matrix->batch_stride >= 0;
}

static bool is_described(const Matmul *matmul, Side side)
{
    GemmMatrix matrix;
    return lies_along(matmul, side, matrix_axes[side][0], &matrix) ||
           lies_along(matmul, side, matrix_axes[side][1], &matrix);
}

/* Packing */

/* The axes with the array's own shortest stride go last, so that both ends of the copy coalesce. */
static AxesKind choose_inner(const Matmul *matmul, Side side)
{
    const MatmulAxes *first = &matmul->axes[matrix_axes[side][0]];
    bool is_first = first->count > 0 && first->at[first->count - 1].strides[side] == 1;
    return matrix_axes[side][!is_first];
}

static ElementType type_of(const Matmul *matmul, Side side)
{
    return side == SIDE_RESULT ? matmul->result_type : matmul->operand_type;
}

static Status copy_side(GpuRoutine *routine, const Matmul *target, const Matmul *source, Side side,
                        AxesKind inner)
{
    const AxesKind kinds[] = {AXES_BATCH, other_axes(side, inner), inner};
    CopyAxis axes[MAX_RANK];
    int count = 0;
    for (int k = 0; k < COUNT_OF(kinds); k++) {
        const MatmulAxis *to = target->axes[kinds[k]].at, *from = source->axes[kinds[k]].at;
        for (int i = 0; i < target->axes[kinds[k]].count; i++)
            axes[count++] = (CopyAxis){to[i].size, to[i].strides[side], from[i].strides[side]};
    }
    return copy_strided(routine, type_of(target, side), target->arrays[side], source->arrays[side],
                        count, axes);
}

/* The library computes C = op(A) op(B) in column-major terms. Where the result's columns are its
 * inner axis, the operands trade places and it computes the transpose. */
static void call_library(GpuRoutine *routine, const Matmul *matmul)
{
    Gemm gemm = {matmul->operand_type, matmul->result_type, matmul->precision};
    bool trades = lies_along(matmul, SIDE_RESULT, AXES_COLUMNS, &gemm.matrices[2]);
    if (!trades)
        lies_along(matmul, SIDE_RESULT, AXES_ROWS, &gemm.matrices[2]);
    const Side sides[] = {trades ? SIDE_RHS : SIDE_LHS, trades ? SIDE_LHS : SIDE_RHS, SIDE_RESULT};
    const AxesKind plain[] = {matrix_axes[sides[0]][0], AXES_DEPTH};
    for (int i = 0; i < 2; i++) {
        gemm.is_transposed[i] = !lies_along(matmul, sides[i], plain[i], &gemm.matrices[i]);
        if (gemm.is_transposed[i])
            lies_along(matmul, sides[i], other_axes(sides[i], plain[i]), &gemm.matrices[i]);
    }

    int64_t batch = size_of(&matmul->axes[AXES_BATCH]);
    for (int64_t done = 0; done < batch; done += LARGEST_BATCH) {
        KernelArgument arrays[SIDE_COUNT];
        for (int i = 0; i < SIDE_COUNT; i++)
            arrays[i] = argument_at(matmul->arrays[sides[i]], done * gemm.matrices[i].batch_stride,
                                    type_of(matmul, sides[i]));
        gemm.batch = (int32_t)min_int(LARGEST_BATCH, batch - done);
        gemm_plan(routine, &gemm, arrays);
    }
}

Status matmul_plan(GpuRoutine *routine, Matmul matmul)
{
    Matmul packed = matmul;
    for (Side side = 0; side < SIDE_COUNT; side++) {
        if (is_described(&matmul, side))
            continue;
        AxesKind inner = choose_inner(&matmul, side);
        packed.arrays[side] = routine_scratch(routine, matmul_make_dense(&packed, side, inner),
                                              type_of(&matmul, side));
        if (side != SIDE_RESULT)
            TRY(copy_side(routine, &packed, &matmul, side, inner));
    }
    call_library(routine, &packed);
    if (is_described(&matmul, SIDE_RESULT))
        return STATUS_OK;
    return copy_side(routine, &matmul, &packed, SIDE_RESULT, choose_inner(&matmul, SIDE_RESULT));
}

/* Dots, whose operands are views of the fusion's parameters */

static void add_dot_axes(Matmul *matmul, const HloInstruction *dot, const StridedView *views,
                         const int64_t *result)
{
    const HloDot *numbers = dot->attributes.dot;
    const IntList batch[] = {numbers->lhs_batch, numbers->rhs_batch};
    const IntList depth[] = {numbers->lhs_contracting, numbers->rhs_contracting};
    const int64_t *lhs = views[0].strides, *rhs = views[1].strides,
                  *dims = dot->operands[0]->shape.dims;
    for (int i = 0; i < batch[0].count; i++)
        matmul_add_axis(matmul, AXES_BATCH, SIDE_RESULT,
                        (MatmulAxis){dims[batch[0].at[i]],
                                     {lhs[batch[0].at[i]], rhs[batch[1].at[i]], *result++}});
    for (int i = 0; i < depth[0].count; i++)
        matmul_add_axis(
            matmul, AXES_DEPTH, SIDE_LHS,
            (MatmulAxis){dims[depth[0].at[i]], {lhs[depth[0].at[i]], rhs[depth[1].at[i]]}});
    for (Side side = SIDE_LHS; side <= SIDE_RHS; side++) {
        Shape shape = dot->operands[side]->shape;
        for (int d = 0; d < shape.rank; d++) {
            if (int_list_find(batch[side], d) >= 0 || int_list_find(depth[side], d) >= 0)
                continue;
            MatmulAxis axis = {shape.dims[d], .strides[SIDE_RESULT] = *result++};
            axis.strides[side] = views[side].strides[d];
            matmul_add_axis(matmul, matrix_axes[side][0], SIDE_RESULT, axis);
        }
    }
}

Status matmul_plan_dot(GpuRoutine *routine, const Fusion *fusion)
{
    const HloInstruction *dot = fusion->hero;
    ElementType type = dot->operands[0]->shape.type;
    if (!matmul_takes(type, dot->operands[1]->shape.type, dot->shape.type))
        return status_error(CODE_UNIMPLEMENTED, "the GPU cannot multiply %s in so many dimensions",
                            type_name(type));
    Matmul matmul = {.arrays[SIDE_RESULT] = routine_result(routine, 0),
                     type,
                     dot->shape.type,
                     dot->attributes.dot->precision};
    StridedView views[2];
    for (int side = 0; side < 2; side++) {
        if (!view_strides_to_base(routine->generator->arena, dot->operands[side], &views[side]))
            return status_error(CODE_INTERNAL, "an operand is not a strided view");
        matmul.arrays[side] = argument_at((KernelArgument){(int)views[side].base->attributes.index},
                                          views[side].offset, type);
    }

    int64_t strides[MAX_RANK] = {0};
    view_result_strides(fusion->outputs[0], strides);
    add_dot_axes(&matmul, dot, views, strides);
    return matmul_plan(routine, matmul);
}
