/* Between the interpreter and the functions that compute each op. */
#pragma once

#include "hlo/module.h"

typedef struct Evaluator Evaluator;

/* One instruction being carried out. Only a dynamic-update-slice or a scatter may find a result in
 * the memory of the operand that it updates. */
typedef struct {
    const HloInstruction *instruction;
    void *const *operands; /* leaves */
    void *const *results;
    Evaluator *evaluator;
    struct EvalFrame *const *callees;
    Arena *scratch;
    Status status; /* the first failure of a callee */
} EvalCall;

/* An arena that lasts until the op returns. */
Arena *eval_scratch(EvalCall *call);
/* Runs one of the op's callees. Results may overwrite arguments. Once a callee has failed this does
 * nothing, so an op need not check. */
void eval_apply(EvalCall *call, int callee, void *const *arguments, void *const *results);

static inline Shape eval_operand_shape(const EvalCall *call, int operand)
{
    return call->instruction->operands[operand]->shape;
}

static inline void *eval_element(const void *array, ElementType type, int64_t index)
{
    return (char *)array + index * type_size(type);
}

/* Applies an ELEMENTWISE instruction to `count` elements. The result may overwrite an operand. */
void eval_elementwise(const HloInstruction *instruction, int64_t count, void *const *operands,
                      void *result);

typedef void EvalOp(EvalCall *call);

EvalOp eval_iota, eval_bitcast_convert, eval_broadcast, eval_concatenate, eval_dynamic_slice,
    eval_dynamic_update_slice, eval_pad, eval_reverse, eval_slice, eval_transpose;
EvalOp eval_gather, eval_scatter;
EvalOp eval_map, eval_reduce, eval_reduce_window, eval_cumulative, eval_select_and_scatter;
EvalOp eval_dot, eval_convolution, eval_csr_dot;
EvalOp eval_sort, eval_top_k;
EvalOp eval_cholesky, eval_triangular_solve;
EvalOp eval_fft;
EvalOp eval_rng_bit_generator;
