/* The product of a matrix in compressed rows with a dense vector or matrix, as a gather and a
 * scatter. Each stored element scales a row of the dense operand, and adds it to a row of the
 * result. */
#include "hlo/build/phrases.h"
#include "passes/expand/expand.h"
#include "passes/passes.h"

/* In products. With fewer, it is better to fuse, and to be part of a loop's kernel. An estimate. */
enum { LEAST_ROUTINE_WORK = 64 };

/* Picks whole rows of an array of `shape` by a vector of indices. */
static HloIndexing *by_rows(Arena *arena, Shape shape)
{
    static const int64_t numbers[] = {0, 1};
    HloIndexing indexing = {.window_dims = {shape.rank - 1, numbers + 1},
                            .collapsed_dims = {1, numbers},
                            .index_map = {1, numbers},
                            .index_vector_dim = 1};
    return ARENA_COPY(arena, &indexing, 1);
}

/* Leaves out the rows whose indices are out of range. */
static HloInstruction *add_to_rows(HloBuilder *builder, HloInstruction *target,
                                   HloInstruction *indices, HloInstruction *rows)
{
    HloComputation *add = hlo_reducer(builder, HLO_ADD, target->shape.type);
    return hlo_build(
        builder, (HloInstruction){HLO_SCATTER, .operand_count = 3,
                                  .operands = (HloInstruction *[]){target, indices, rows},
                                  .callee_count = 1, .callees = &add,
                                  .attributes.indexing = by_rows(builder->arena, target->shape)});
}

/* An element's row is one less than the number of rows that start at or before it. The padding
 * after the last row thus falls out of range. */
static HloInstruction *row_of_each(HloBuilder *builder, HloInstruction *starts, IntList dims)
{
    Shape shape = shape_array(builder->arena, starts->shape.type, 1, dims.at);
    HloComputation *add = hlo_reducer(builder, HLO_ADD, shape.type);
    HloInstruction *operands[] = {add_to_rows(builder, build_zeros(builder, shape), starts,
                                              hlo_fill_integer(builder, starts->shape, 1)),
                                  build_scalar(builder, shape.type, 0)};
    HloInstruction *started = hlo_build(
        builder, (HloInstruction){HLO_CUMULATIVE, .operand_count = 2, .operands = operands,
                                  .callee_count = 1, .callees = &add});
    return build_with_constant(builder, HLO_SUBTRACT, started, 1);
}

static HloInstruction *expand_csr_dot(HloBuilder *builder, HloInstruction *dot)
{
    if (dot->op != HLO_CSR_DOT)
        return NULL;
    HloInstruction *values = dot->operands[0], *dense = dot->operands[3];
    if (!shape_element_count(values->shape) || !shape_element_count(dense->shape))
        return build_zeros(builder, dot->shape);

    HloIndexing *indexing = by_rows(builder->arena, dense->shape);
    Shape row = shape_with_size(builder->arena, dense->shape, 0, 1);
    indexing->slice_sizes = (IntList){row.rank, row.dims};
    HloInstruction *picked = hlo_build(
        builder, (HloInstruction){HLO_GATHER, .operand_count = 2,
                                  .operands = (HloInstruction *[]){dense, dot->operands[2]},
                                  .attributes.indexing = indexing});
    HloInstruction *scales = hlo_broadcast(builder, values, hlo_dims(picked), INT_LIST(0));
    return add_to_rows(builder, build_zeros(builder, dot->shape),
                       row_of_each(builder, dot->operands[1], hlo_dims(values)),
                       hlo_binary(builder, HLO_MULTIPLY, scales, picked));
}

Status pass_expand_csr_dots(HloModule *module, bool *out_changed)
{
    return sweep_module(module, expand_csr_dot, out_changed);
}

HloInstruction *expand_small_csr_dot(HloBuilder *builder, HloInstruction *dot)
{
    int64_t width = shape_element_count(dot->shape) / dot->shape.dims[0];
    bool is_small = dot->operands[0]->shape.dims[0] < LEAST_ROUTINE_WORK / width;
    return is_small ? expand_csr_dot(builder, dot) : NULL;
}
