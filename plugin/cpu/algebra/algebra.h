/* Generated code for small factorisations and solves: Cholesky, triangular solve, and LAPACK's
 * calls for LU, QR, eigh, SVD and tridiagonal systems. A batch is solved one problem to a lane. */
#pragma once

#include "cpu/routine.h"
#include "emit/emitter.h"

/* Whether routine_algebra() does better than another routine, or than LAPACK. An object file would
 * rather not need that library. */
bool algebra_suits_routine(const HloInstruction *instruction, bool is_for_object);
RoutinePlanner routine_algebra;

/* Whether it should be part of the kernel of a loop that it stands in. */
bool algebra_suits_loop(const HloInstruction *instruction);
/* For such an instruction. `arrays` are its operands and then its results, which overlap none of
 * them. Returns how much of `scratch` it uses. */
int64_t algebra_emit(KirBuilder *builder, const CpuTarget *target,
                     const HloInstruction *instruction, Array *const *arrays, KirValue *scratch);
/* Enough for any target. */
int64_t algebra_scratch_size(Arena *arena, const HloInstruction *instruction);
