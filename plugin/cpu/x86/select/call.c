/* Calls to the C library, a lane at a time. */
#include "cpu/x86/select/select.h"

Operand x86_select_call(Selector *selector, const KirValue *value)
{
    KirType type = value->type;
    Operand a = operand_of(selector, value->operands[0]);
    Operand b = value->operands[1] ? operand_of(selector, value->operands[1]) : 0;
    if (type.lanes == 1)
        return machine_call(selector, value, X86(CALL), XMM, a, b);

    Operand results[KIR_MAX_LANES];
    for (int lane = 0; lane < type.lanes; lane++) {
        Operand x = x86_extract(selector, type, a, lane);
        Operand y = b ? x86_extract(selector, type, b, lane) : 0;
        results[lane] = machine_call(selector, value, X86(CALL), XMM, x, y);
    }
    return x86_build(selector, type, results, type.lanes);
}
