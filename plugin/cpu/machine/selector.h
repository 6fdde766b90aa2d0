/* The state of instruction selection, which machine_select() shares with a target's selection.
 *
 * Every value is selected where it stands. A user that can do better by looking through its operand
 * (an address through a sum, a branch through a comparison) simply does, and analysis deletes what
 * that leaves unused. */
#pragma once

#include "cpu/machine/program.h"

typedef struct Region Region;

struct Selector {
    Program *program;
    Selected *values;            /* by id; for a variable, its present value */
    const KirValue *unsupported; /* setting this ends selection with an error */

    /* The rest is the walk's own. */
    const MachineSelection *target;
    VECTOR(Region) regions;
    VECTOR(const KirValue *) written; /* the variable of each WRITE, in order */
    int next_region;
    int *marks; /* by id: the last region that listed a variable */
    const Region *exit_region;
    Label *exit; /* of the innermost LOOP */
};

static inline int bytes_in(KirType type)
{
    return type.lanes * kir_scalar_size(type.scalar);
}

static inline bool is_wide(KirType type)
{
    return kir_scalar_size(type.scalar) == 8;
}

static inline bool in_general_register(KirType type)
{
    return type.lanes == 1 && !kir_scalar_is_float(type.scalar);
}

/* The integer type that has `lanes` of `width` bytes. */
static inline KirType integer_type(int width, int lanes)
{
    return (KirType){width == 8 ? KIR_I64 : KIR_I32, lanes};
}

/* constant.c: these need no instruction until the allocator fetches them. */
Operand machine_uniform(Selector *selector, OperandKind kind, KirType type, int64_t bits);
Operand machine_lane_constant(Selector *selector, KirType type, const int64_t *lanes);

/* Notes that a new register holds only one float, if it does, so that saving it takes no more. */
static inline void fit_to_type(const Selector *selector, Operand operand, KirType type)
{
    if (type.lanes == 1 && kir_scalar_is_float(type.scalar))
        virtual_of(selector->program, operand)->size = (uint8_t)bytes_in(type);
}

/* The instruction that gave `operand`; an empty one for a constant. Valid until the next is added.
 */
static inline const Instruction *definition_of(const Selector *selector, Operand operand)
{
    return &selector->program->code.at[virtual_of(selector->program, operand)->defined_at];
}

/* Whether `value` was computed in the loop now being selected, rather than outside it. */
static inline bool is_fresh(const Selector *selector, const KirValue *value)
{
    Operand operand = selector->values[value->id].operand;
    return operand && virtual_of(selector->program, operand)->depth == selector->program->depth;
}

/* One lane of a KIR_CALL, as an instruction that CALLS. Its address is that of the veneer. */
Operand machine_call(Selector *selector, const KirValue *call, int opcode, OperandKind kind,
                     Operand a, Operand b);
