/* Where the IR's functions come from: SLEEF for a whole vector, or the C library for each lane. */
#pragma once

#include "cpu/machine/program.h"

typedef void LibraryCode(void);

/* clang-format off */
#define VECTOR_FUNCTIONS(X) \
    X(ACOS, acos) X(ACOSH, acosh) X(ASIN, asin) X(ASINH, asinh) X(ATANH, atanh) X(CBRT, cbrt) \
    X(ERF, erf)
/* These serve only the operands that emit/maths leaves out, where SLEEF is less accurate. */
#define LANE_FUNCTIONS(X) X(COS, cos) X(SIN, sin) X(TAN, tan) X(FMOD, fmod) X(POW, pow)

#define ENUMERATE(id, ...) LISTED_##id,
enum { VECTOR_FUNCTIONS(ENUMERATE) LANE_FUNCTIONS(ENUMERATE) LISTED_COUNT };
_Static_assert((int)LISTED_COUNT == KIR_FUNCTION_COUNT, "every function of the IR is listed");
/* clang-format on */

/* The instruction finds the function's address in the pool. */
static inline Operand machine_call(Program *program, int opcode, OperandKind kind,
                                   LibraryCode *code, Operand a, Operand b)
{
    Operand result = machine_compute(program, opcode, kind, a, b, 0);
    machine_set_address(program,
                        pool_address(assembler_pool(program->assembler, &code, sizeof code)), 8);
    machine_set_flags(program, FIXED | CALLS);
    return result;
}
