/* What the files of Arm's instruction selection share. Each uses only those listed before it.
 *
 * A one-lane integer lives in a general register, and any other number in the low lanes of a vector
 * register. The bits beyond a value are unspecified. A pred is 0 or 1 in a general register, or
 * lanes of all ones or all zeros. An instruction's width is in its opcode, not in its operands. */
#pragma once

#include "base/integer.h"
#include "cpu/arm64/assembler.h"
#include "cpu/machine/selector.h"
#include "kir/rewrite.h"

extern const MachineSelection arm64_selection;

static const KirType word_type = {KIR_I32, 1}, address_type = {KIR_I64, 1};

/* The narrow or the wide form, as suits the lanes of `type`. */
static inline int for_type(int opcode, KirType type)
{
    return opcode + is_wide(type);
}

/* The load or the store of `size` bytes of a vector register, given that of one byte. */
static inline int of_size(int byte_opcode, int size)
{
    return byte_opcode + 2 * __builtin_ctz(size);
}

static inline Operand number(int64_t value)
{
    return make_operand(SHORT_IMMEDIATE, (int)value);
}

static inline Operand emit_general(Selector *selector, int opcode, Operand a, Operand b, Operand c)
{
    return machine_compute(selector->program, opcode, GENERAL_64, a, b, c);
}

static inline Operand emit_vector(Selector *selector, int opcode, Operand a, Operand b, Operand c)
{
    return machine_compute(selector->program, opcode, VECTOR_128, a, b, c);
}

/* The instruction that gave `operand`, if it stands in this loop; else an empty one. To look
 * through one from outside would do its work in every turn, or keep more registers busy. */
static inline Instruction fresh_definition(const Selector *selector, Operand operand)
{
    bool is_here = virtual_of(selector->program, operand)->depth == selector->program->depth;
    return is_here ? *definition_of(selector, operand) : (Instruction){0};
}

/* Whether `operand` is a constant with equal lanes, and if so its eight bytes. */
static inline bool is_pattern(const Selector *selector, Operand operand, int64_t *out_bits)
{
    *out_bits = virtual_of(selector->program, operand)->bits;
    return virtual_of(selector->program, operand)->home == HOME_PATTERN;
}

static inline OperandKind kind_for(KirType type)
{
    return in_general_register(type) ? GENERAL_64 : VECTOR_128;
}

static inline Operand uniform(Selector *selector, KirType type, int64_t bits)
{
    return machine_uniform(selector, kind_for(type), type, bits);
}

/* Not for preds. */
static inline Operand operand_of(Selector *selector, const KirValue *value)
{
    Selected *selected = &selector->values[value->id];
    if (!selected->operand)
        selected->operand = value->op == KIR_CONSTANT
                                ? uniform(selector, value->type, value->bits)
                                : machine_lane_constant(selector, value->type, value->lanes);
    return selected->operand;
}

/* scalar.c: one-lane integers, and the flags */
void arm64_compare(Selector *selector, KirType type, Operand a, Operand b);
/* Between two numbers of one lane, as the flags say. */
Operand arm64_choose(Selector *selector, KirType type, Condition condition, Operand on_true,
                     Operand on_false);
Operand arm64_add_constant(Selector *selector, KirType type, Operand a, int64_t b);
Operand arm64_scalar(Selector *selector, KirOp op, KirType type, Operand a, Operand b);

/* lanes.c */
Operand arm64_splat(Selector *selector, KirType type, Operand scalar);
Operand arm64_extract(Selector *selector, KirType type, Operand vector, int lane);
/* A vector register that begins with the lane, be it an integer or a float. */
Operand arm64_lane_first(Selector *selector, KirType type, Operand vector, int lane);
/* `scalar` is in either kind of register. With no `vector`, the other lanes are unspecified. */
Operand arm64_insert(Selector *selector, KirType type, Operand vector, int lane, Operand scalar);
Operand arm64_shuffle(Selector *selector, KirType type, Operand a, Operand b, const int64_t *lanes);

/* convert.c */
Operand arm64_select_cast(Selector *selector, const KirValue *value);
/* Between lanes of i32 and elements of one or two bytes, packed at the start of a register. */
Operand arm64_widen(Selector *selector, int size, bool is_signed, Operand packed);
Operand arm64_narrow(Selector *selector, int size, Operand a);

/* vector.c: floats with any number of lanes, and integers with several */
Operand arm64_select_vector(Selector *selector, const KirValue *value);
Operand arm64_bitwise(Selector *selector, KirOp op, Operand a, Operand b);
Operand arm64_compare_lanes(Selector *selector, KirCondition condition, KirType type, Operand a,
                            Operand b);
Operand arm64_blend(Selector *selector, Operand mask, Operand on_true, Operand on_false);

/* predicate.c */
Selected arm64_select_predicate(Selector *selector, const KirValue *value);
Operand arm64_select_choice(Selector *selector, const KirValue *value);
Operand arm64_as_boolean(Selector *selector, const KirValue *predicate);
/* Set the flags from a one-lane pred, or from one lane of any. */
Condition arm64_as_flags(Selector *selector, const KirValue *predicate);
Condition arm64_test_lane(Selector *selector, const KirValue *predicate, int lane);
/* A mask for lanes of `width` bytes. */
Operand arm64_as_mask(Selector *selector, const KirValue *predicate, int width);

/* memory.c */
Operand arm64_select_load(Selector *selector, const KirValue *value);
void arm64_select_store(Selector *selector, const KirValue *value);
void arm64_select_prefetch(Selector *selector, const KirValue *value);

/* call.c */
Operand arm64_select_call(Selector *selector, const KirValue *value);
