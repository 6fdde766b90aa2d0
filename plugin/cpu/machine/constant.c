/* Constants, which need no instruction until the allocator fetches them. */
#include "cpu/machine/selector.h"

Operand machine_uniform(Selector *selector, OperandKind kind, KirType type, int64_t bits)
{
    if (!is_wide(type))
        bits = in_general_register(type) ? (int32_t)bits
                                         : (int64_t)((uint32_t)bits * UINT64_C(0x100000001));
    return machine_constant(selector->program, kind, HOME_PATTERN, bits);
}

Operand machine_lane_constant(Selector *selector, KirType type, const int64_t *lanes)
{
    uint8_t bytes[64] = {0};
    int size = kir_scalar_size(type.scalar);
    for (int i = 0; i < type.lanes; i++)
        memcpy(bytes + i * size, &lanes[i], size);
    OperandKind kind = vector_kind(bytes_in(type));
    return machine_constant(selector->program, kind, HOME_POOL,
                            assembler_pool(selector->program->assembler, bytes, width_of(kind)));
}
