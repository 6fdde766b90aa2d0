/* The methods. Each takes the steps of LAPACK's routine for small matrices, with a mask wherever
 * that would branch, and so gives its pivots, its status, its order and its signs. What a lane gets
 * never depends on the other lanes. */
#pragma once

#include "cpu/algebra/arithmetic.h"

typedef struct {
    HloTriangular triangular;
    bool has_vectors; /* an eigenproblem's, or singular ones */
} MethodOptions;

/* `grids` are the operands and then the results of the op or the custom call. A method may spoil
 * the operands. */
typedef void AlgebraMethod(const LaneGrid *grids, MethodOptions options);

AlgebraMethod method_lu, method_cholesky, method_triangular_solve; /* elimination.c */
AlgebraMethod method_tridiagonal_solve;                            /* tridiagonal.c */
AlgebraMethod method_qr, method_reflector_product;                 /* reflectors.c */
AlgebraMethod method_eigh;                                         /* eigh.c */
AlgebraMethod method_svd;                                          /* svd.c */

/* Sets a status that is still zero to the 1-based number of `step`, where `fails` holds. */
void method_note_failure(LaneGrid info, KirValue *step, KirValue *fails);

/* A reflector is I - tau v v^H. The first entry of v is one, and its place holds something else. */

/* Finds the reflector that clears all but the first entry of the first column of `a`, and leaves
 * that real. Stores v in the entries that it clears, and returns tau. */
GridEntry reflector_make(LaneGrid a);
/* Multiplies `a` from the left by the reflector in the first column of `v`. */
void reflector_apply(LaneGrid v, GridEntry tau, LaneGrid a);
/* Does both, to clear the first column of `a` by reflecting all of it. */
GridEntry reflector_clear_column(LaneGrid a);
/* The same for each column in turn, from the diagonal down. */
void reflectors_make(LaneGrid a, LaneGrid taus);
/* Multiplies `a` from the left by the product of such reflectors. */
void reflectors_apply(LaneGrid packed, LaneGrid taus, LaneGrid a, bool is_identity);
