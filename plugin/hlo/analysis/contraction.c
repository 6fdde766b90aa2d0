#include "hlo/analysis/contraction.h"

ElementType contraction_sum_type(const HloInstruction *instruction)
{
    ElementType types[] = {instruction->operands[0]->shape.type,
                           instruction->operands[1]->shape.type, instruction->shape.type};
    bool is_complex = false, is_inexact = false, is_double = false;
    for (int i = 0; i < 3; i++) {
        is_complex |= type_is_complex(types[i]);
        is_inexact |= type_is_float(type_real_part(types[i]));
        is_double |= type_real_part(types[i]) == TYPE_F64;
    }
    if (is_complex)
        return is_double ? TYPE_C128 : TYPE_C64;
    return !is_inexact ? instruction->shape.type : is_double ? TYPE_F64 : TYPE_F32;
}
