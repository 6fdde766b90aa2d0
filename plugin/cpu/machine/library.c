/* Calls to the C library. Each goes through a veneer among the module's constants, which alone
 * knows the function's address. So an object file has the same kernels, and relocates its veneers.
 */
#include <math.h>

#include "cpu/machine/selector.h"

/* By the function, and then by whether it is for doubles. */
static const LibraryFunction functions[KIR_FUNCTION_COUNT][2] = {
#define KIR_FUNCTION(id, name, operands) \
    {{#name "f", (void (*)(void))name##f}, {#name, (void (*)(void))(name)}},
#include "kir/functions.def"
#undef KIR_FUNCTION
};

Operand machine_call(Selector *selector, const KirValue *call, int opcode, OperandKind kind,
                     Operand a, Operand b)
{
    Program *program = selector->program;
    const LibraryFunction *function = &functions[call->bits][is_wide(call->type)];
    Operand result = machine_compute(program, opcode, kind, a, b, 0);
    machine_set_address(program, pool_address(assembler_veneer(program->assembler, function)), 8);
    machine_set_flags(program, FIXED | CALLS);
    return result;
}
