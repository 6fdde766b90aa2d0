/* Calls: to SLEEF for a whole vector, or to the C library for each lane. */
#include <math.h>

#include "cpu/machine/library.h"
#include "cpu/x86/select/select.h"

/* clang-format off */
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
/* clang-format on */

static Operand call(Selector *selector, LibraryCode *code, OperandKind kind, Operand a, Operand b)
{
    return machine_call(selector->program, X86(CALL), kind, code, a, b);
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
