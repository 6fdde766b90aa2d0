/* The encodings that the assembler may choose, whatever this processor has. */
#include "cpu/x86/forms.h"

#include <criterion/criterion.h>

static const Form *form_of(int opcode, OperandKind kind)
{
    Operand operand = make_operand(kind, 1);
    return x86_form(&(Instruction){(uint16_t)opcode, .at = {operand, operand, operand}}, true);
}

/* Ice Lake and Zen 4 have AVX-512's VNNI, and not the VEX forms of AVX-VNNI. */
Test(x86_forms, has_no_short_twin_from_a_later_extension)
{
    for (OperandKind kind = XMM; kind <= YMM; kind++) {
        cr_assert(form_of(X86(VPADDD), kind)->has_vex);
        cr_assert(form_of(X86(VPDPBUSD), kind)->encoding == EVEX);
        cr_assert(!form_of(X86(VPDPBUSD), kind)->has_vex);
    }
}
