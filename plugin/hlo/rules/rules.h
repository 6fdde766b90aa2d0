/* The shape rules that the op table names, and what they share. Private to this folder.
 *
 * Before a rule runs, the numbers of operands and callees, the operands' element types and the
 * values of enums have been checked against the op table. Its result's size is checked after it. */
#pragma once

#include <inttypes.h>

#include "base/integer.h"
#include "hlo/module.h"

typedef struct {
    Arena *arena;
    const HloInstruction *instruction;
    const HloAttributes *attributes;
    int operand_count;
    Shape given; /* the instruction's own shape */
    Shape result;
} Inference;

typedef Status ShapeRule(Inference *in);

ShapeRule infer_given, infer_constant, infer_iota, infer_same_shape, infer_real_part,
    infer_predicate, infer_convert, infer_reduce_precision, infer_complex, infer_fma, infer_select,
    infer_rng, infer_rng_bit_generator;
ShapeRule infer_bitcast_convert, infer_broadcast, infer_concatenate, infer_copy,
    infer_dynamic_slice, infer_dynamic_update, infer_pad, infer_reshape, infer_reverse, infer_slice,
    infer_transpose, infer_dynamic_reshape, infer_get_size, infer_set_size;
ShapeRule infer_gather, infer_scatter;
ShapeRule infer_cholesky, infer_convolution, infer_csr_dot, infer_dot, infer_fft,
    infer_triangular_solve;
ShapeRule infer_cumulative, infer_map, infer_reduce, infer_reduce_window, infer_select_and_scatter,
    infer_sort, infer_top_k;
ShapeRule infer_tuple, infer_tuple_element, infer_call, infer_conditional, infer_while,
    infer_after_all, infer_custom_call, infer_receive, infer_send, infer_id;
ShapeRule infer_all_gather, infer_all_reduce, infer_all_to_all, infer_collective_copy,
    infer_permute, infer_reduce_scatter, infer_reshard;

/* Rejects the instruction unless `condition` holds. The message is only made if it does not. */
#define REQUIRE(condition, ...)                                      \
    do {                                                             \
        if (!(condition))                                            \
            return status_error(CODE_INVALID_ARGUMENT, __VA_ARGS__); \
    } while (0)

static inline Shape operand_shape(const Inference *in, int index)
{
    return in->instruction->operands[index]->shape;
}

static inline const char *show(const Inference *in, Shape shape)
{
    return shape_string(in->arena, shape);
}

const char *show_list(const Inference *in, IntList list);

/* A result that is put together one dimension at a time. It may grow past MAX_RANK on the way to
 * being rejected. */
typedef struct {
    int rank;
    int64_t dims[2 * MAX_RANK];
    DimSet bounded;
} Dimensions;

void add_size(Dimensions *dimensions, int64_t size);
void add_dimension_of(Dimensions *dimensions, Shape shape, int64_t dimension);
Shape dimensions_shape(const Inference *in, const Dimensions *dimensions, ElementType type);

/* These two set the result and succeed. The second gives `shape` the type of each of the first
 * `count` operands, in a tuple if there are several. */
Status result_is(Inference *in, Shape shape);
Status result_for_each_input(Inference *in, int count, Shape shape);

Status check_given_array(const Inference *in);
Status check_dimension(const Inference *in, int64_t dimension, Shape shape);
/* Adds `list` to `*set`, if all are dimensions of a rank and none is there yet. */
Status collect_dimensions(const Inference *in, const char *name, IntList list, int rank,
                          DimSet *set);
Status check_increasing(const Inference *in, const char *name, IntList list);
/* Whether `count` operands from `first` on have the same dimensions. */
Status check_same_dims(const Inference *in, int first, int count);
/* Whether operand `index`, which plays `role`, is a scalar of this type. */
Status check_scalar(const Inference *in, const char *role, int index, ElementType type);
/* Whether callee `index` has this signature. `result` may be NULL. */
Status check_callee(const Inference *in, const char *role, int index, int count,
                    const Shape *parameters, const Shape *result);
/* Whether callee `index` folds two sets of scalars, typed as the first `count` operands, into one.
 */
Status check_reducer(const Inference *in, int index, int count);
/* How many times the window fits along a dimension of `size`. */
Status count_windows(const HloWindowDimension *window, int64_t size, int64_t *out_count);
