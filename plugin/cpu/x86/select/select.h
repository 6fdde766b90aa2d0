/* What the files of x86's instruction selection share. Each uses only those listed before it.
 *
 * A one-lane integer lives in a general register, and any other number in the low lanes of a vector
 * register. The bits beyond a value are unspecified. A pred is 0 or 1 in a general register, or
 * bits in a mask register, or else (with AVX2) lanes of all ones or all zeros. */
#pragma once

#include "cpu/machine/selector.h"
#include "cpu/x86/instruction.h"

extern const MachineSelection x86_selection;

static inline bool has_avx512(const Selector *selector)
{
    return x86_is_avx512(selector->program->machine);
}

/* Not for a pred of several lanes. */
static inline OperandKind kind_for(KirType type)
{
    if (in_general_register(type))
        return is_wide(type) ? QWORD : DWORD;
    return vector_kind(bytes_in(type));
}

/* AVX2 keeps even a one-lane mask in a vector register. */
static inline KirType mask_type(KirType type)
{
    return integer_type(kir_scalar_size(type.scalar), type.lanes < 2 ? 2 : type.lanes);
}

static inline Operand emit(Selector *selector, int opcode, OperandKind kind, Operand a, Operand b)
{
    return machine_compute(selector->program, opcode, kind, a, b, 0);
}

static inline Operand emit_with_control(Selector *selector, int opcode, OperandKind kind, Operand a,
                                        Operand b, int control)
{
    return machine_compute(selector->program, opcode, kind, a, b, control_byte(control));
}

static inline Operand x86_uniform(Selector *selector, KirType type, int64_t bits)
{
    return machine_uniform(selector, kind_for(type), type, bits);
}

/* Not for preds. */
static inline Operand operand_of(Selector *selector, const KirValue *value)
{
    Selected *selected = &selector->values[value->id];
    if (!selected->operand)
        selected->operand = value->op == KIR_CONSTANT
                                ? x86_uniform(selector, value->type, value->bits)
                                : machine_lane_constant(selector, value->type, value->lanes);
    return selected->operand;
}

/* A one-lane integer as an immediate, if it can be one. */
static inline Operand immediate_or_operand(Selector *selector, const KirValue *value)
{
    return value->op == KIR_CONSTANT && fits_immediate(value->bits) ? immediate(value->bits)
                                                                    : operand_of(selector, value);
}

/* scalar.c: one-lane integers */
Operand x86_select_scalar(Selector *selector, const KirValue *value);
Operand x86_scalar_arithmetic(Selector *selector, KirOp op, KirType type, Operand a, Operand b);
Operand x86_add_constant(Selector *selector, Operand a, int64_t b);
Operand x86_move_if(Selector *selector, Condition condition, Operand on_true, Operand on_false);
Operand x86_boolean_from_flags(Selector *selector, Condition condition);
Address x86_address_of(Selector *selector, const KirValue *pointer);
Address x86_displace(Selector *selector, Address address, int64_t bytes);
Operand x86_pointer_to(Selector *selector, Address address);

/* lanewise.c: ops for which the target has an instruction. A shift may have an immediate count. */
Operand x86_lanewise_unary(Selector *selector, KirOp op, KirType type, Operand a);
Operand x86_lanewise(Selector *selector, KirOp op, KirType type, Operand a, Operand b);
Operand x86_lanewise_fused(Selector *selector, KirOp op, KirType type, Operand a, Operand b,
                           Operand addend);

/* mask.c: these take the type of the lanes that the mask governs. */
Operand x86_constant_mask(Selector *selector, KirType type, unsigned bits);
Operand x86_mask_logic(Selector *selector, KirOp op, KirType type, Operand a, Operand b);
Operand x86_mask_bits(Selector *selector, KirType type, Operand mask);
/* Sets the flags, and returns what they say if any lane is set. */
Condition x86_test_mask(Selector *selector, KirType type, Operand mask);
Operand x86_compare_lanes(Selector *selector, KirCondition condition, KirType type, Operand a,
                          Operand b);
Operand x86_blend(Selector *selector, KirType type, Operand mask, Operand on_true,
                  Operand on_false);

/* shuffle.c */
Operand x86_shuffle(Selector *selector, KirType type, Operand a, Operand b, const int64_t *lanes);

/* lanes.c */
Operand x86_splat(Selector *selector, KirType type, Operand scalar);
Operand x86_extract(Selector *selector, KirType type, Operand vector, int lane);
/* A vector whose first `count` lanes are `scalars`. */
Operand x86_build(Selector *selector, KirType type, const Operand *scalars, int count);
Operand x86_upper_half(Selector *selector, Operand vector);
Operand x86_join_halves(Selector *selector, Operand lower, Operand upper);

/* convert.c */
Operand x86_select_cast(Selector *selector, const KirValue *value);
Operand x86_convert(Selector *selector, KirScalar to, KirType from, Operand a);
/* Between lanes of i32 and elements of one or two bytes, packed at the start of a register. */
Operand x86_widen(Selector *selector, int lanes, int size, bool is_signed, Operand packed);
Operand x86_narrow(Selector *selector, int lanes, int size, Operand a);

/* vector.c */
Operand x86_select_vector(Selector *selector, const KirValue *value);

/* predicate.c */
Selected x86_select_predicate(Selector *selector, const KirValue *value);
Operand x86_select_choice(Selector *selector, const KirValue *value);
Operand x86_as_boolean(Selector *selector, const KirValue *predicate);
/* Sets the flags from a one-lane pred. The caller uses them before any arithmetic intervenes. */
Condition x86_as_flags(Selector *selector, const KirValue *predicate);
/* A mask for lanes of `width` bytes. */
Operand x86_as_mask(Selector *selector, const KirValue *predicate, int width);

/* load.c and store.c */
Operand x86_select_load(Selector *selector, const KirValue *value);
void x86_select_store(Selector *selector, const KirValue *value);
/* Selects two stores of stride 2 as one, if they fill each other's gaps. */
bool x86_select_store_pair(Selector *selector, const KirValue *first, const KirValue *second);
/* The move of 4 to 64 bytes, a power of two, between memory and a vector register. */
int x86_vector_move(int bytes);
/* The move of masked elements of `size` bytes. */
int x86_masked_move(const Selector *selector, int size);

/* Strides up to this are cheaper as whole vectors and shuffles than lane by lane. */
enum { SMALL_STRIDE = 4 };

/* call.c */
Operand x86_select_call(Selector *selector, const KirValue *value);
