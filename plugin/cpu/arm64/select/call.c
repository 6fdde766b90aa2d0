/* Calls to the C library, a lane at a time. */
#include "cpu/arm64/select/select.h"

Operand arm64_select_call(Selector *selector, const KirValue *value)
{
    KirType type = value->type;
    Operand a = operand_of(selector, value->operands[0]);
    Operand b = value->operands[1] ? operand_of(selector, value->operands[1]) : 0;
    if (type.lanes == 1)
        return machine_call(selector, value, A64(BL), VECTOR_128, a, b);

    Operand result = 0;
    for (int lane = 0; lane < type.lanes; lane++) {
        Operand x = arm64_extract(selector, type, a, lane);
        Operand y = b ? arm64_extract(selector, type, b, lane) : 0;
        result = arm64_insert(selector, type, result, lane,
                              machine_call(selector, value, A64(BL), VECTOR_128, x, y));
    }
    return result;
}
