/* Calls: to SLEEF for a whole vector, or to the C library for each lane. */
#include <math.h>

#include "cpu/x86/select/select.h"

typedef void LibraryCode(void);

/* clang-format off */
#define VECTOR_FUNCTIONS(X) \
    X(ACOS, acos) X(ACOSH, acosh) X(ASIN, asin) X(ASINH, asinh) X(ATANH, atanh) X(CBRT, cbrt) \
    X(ERF, erf)
/* These serve only the operands that emit/maths leaves out, where SLEEF is less accurate. */
#define LANE_FUNCTIONS(X) X(COS, cos) X(SIN, sin) X(TAN, tan) X(FMOD, fmod) X(POW, pow)

#define SLEEF_F32(name) \
    Sleef_##name##f4_u10avx2128, Sleef_##name##f8_u10avx2, Sleef_##name##f16_u10avx512f
#define SLEEF_F64(name) \
    Sleef_##name##d2_u10avx2128, Sleef_##name##d4_u10avx2, Sleef_##name##d8_u10avx512f

/* sleef.h declares only what the compiler is told that the processor has. Only addresses matter. */
#define DECLARE(id, name) extern LibraryCode SLEEF_F32(name), SLEEF_F64(name);
VECTOR_FUNCTIONS(DECLARE)

#define LANE_ROW(id, name) [KIR_CALL_##id] = {{(LibraryCode *)name##f}, {(LibraryCode *)name}},
#define VECTOR_ROW(id, name) \
    [KIR_CALL_##id] = {{(LibraryCode *)name##f, SLEEF_F32(name)}, {(LibraryCode *)name, SLEEF_F64(name)}},
static LibraryCode *const functions[KIR_FUNCTION_COUNT][2][4] = {
    VECTOR_FUNCTIONS(VECTOR_ROW) LANE_FUNCTIONS(LANE_ROW)
};

#define ENUMERATE(id, ...) LISTED_##id,
enum { VECTOR_FUNCTIONS(ENUMERATE) LANE_FUNCTIONS(ENUMERATE) LISTED_COUNT };
_Static_assert((int)LISTED_COUNT == KIR_FUNCTION_COUNT, "every function of the IR is listed");
/* clang-format on */

static Operand call(Selector *selector, LibraryCode *code, OperandKind kind, Operand a, Operand b)
{
    Program *program = selector->program;
    Operand result = emit(selector, X86(CALL), kind, a, b);
    machine_set_address(program,
                        pool_address(assembler_pool(program->assembler, &code, sizeof code)), 8);
    machine_set_flags(program, FIXED | CALLS);
    return result;
}

Operand x86_select_call(Selector *selector, const KirValue *value)
{
    KirType type = value->type;
    OperandKind kind = kind_for(type);
    Operand a = operand_of(selector, value->operands[0]);
    Operand b = value->operands[1] ? operand_of(selector, value->operands[1]) : 0;
    LibraryCode *const *by_width = functions[value->bits][is_wide(type)];
    LibraryCode *code = by_width[type.lanes == 1 ? 0 : 1 + kind - XMM];
    if (code)
        return call(selector, code, kind, a, b);

    Operand results[KIR_MAX_LANES];
    for (int lane = 0; lane < type.lanes; lane++) {
        Operand x = x86_extract(selector, type, a, lane);
        Operand y = b ? x86_extract(selector, type, b, lane) : 0;
        results[lane] = call(selector, by_width[0], XMM, x, y);
    }
    return x86_build(selector, type, results, type.lanes);
}
