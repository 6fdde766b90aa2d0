/* Calls: to SLEEF for a whole vector, or to the C library for each lane. */
#include <math.h>

#include "config.h"
#include "cpu/arm64/select/select.h"
#include "cpu/machine/library.h"

/* clang-format off */
#ifdef FOR_ARM64
#define SLEEF(name, type) Sleef_##name##type##_u10advsimd
#define DECLARE(id, name) extern LibraryCode SLEEF(name, f4), SLEEF(name, d2);
VECTOR_FUNCTIONS(DECLARE)
#else
/* Code that is only listed makes the same calls, and where they lead does not matter. */
#define SLEEF(name, type) (LibraryCode *)name
#endif

/* By the function and the width: for one lane, and for a vector. */
#define LANE_ROW(id, name) [KIR_CALL_##id] = {{(LibraryCode *)name##f}, {(LibraryCode *)name}},
#define VECTOR_ROW(id, name) \
    [KIR_CALL_##id] = {{(LibraryCode *)name##f, SLEEF(name, f4)}, {(LibraryCode *)name, SLEEF(name, d2)}},
static LibraryCode *const functions[KIR_FUNCTION_COUNT][2][2] = {
    VECTOR_FUNCTIONS(VECTOR_ROW) LANE_FUNCTIONS(LANE_ROW)
};
/* clang-format on */

static Operand call(Selector *selector, LibraryCode *code, Operand a, Operand b)
{
    return machine_call(selector->program, A64(BLR), VECTOR_128, code, a, b);
}

Operand arm64_select_call(Selector *selector, const KirValue *value)
{
    KirType type = value->type;
    Operand a = operand_of(selector, value->operands[0]);
    Operand b = value->operands[1] ? operand_of(selector, value->operands[1]) : 0;
    LibraryCode *const *by_lanes = functions[value->bits][is_wide(type)];
    if (by_lanes[type.lanes > 1])
        return call(selector, by_lanes[type.lanes > 1], a, b);

    Operand result = 0;
    for (int lane = 0; lane < type.lanes; lane++) {
        Operand x = arm64_extract(selector, type, a, lane);
        Operand y = b ? arm64_extract(selector, type, b, lane) : 0;
        result = arm64_insert(selector, type, result, lane, call(selector, by_lanes[0], x, y));
    }
    return result;
}
