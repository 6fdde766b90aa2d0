/* Every elementwise op and conversion, for every type, against the evaluator. */
#include <math.h>

#include "base/integer.h"
#include "emit/element/element.h"
#include "emit/element/element_check.h"
#include "eval/ops.h"

enum { COUNT = 261 };

static const char *const operand_lists[] = {"", "a", "a, b", "a, b, c"};

static const int operand_counts[] = {
#define ANY 0
#define OP(id, name, operands, ...) operands,
#include "hlo/ops.def"
#undef OP
};

static const char *program(HloOp op, ElementType type, int count, const char *result,
                           const char *attributes)
{
    const char *name = type_name(type);
    return text_format(test_arena(),
                       "a = %s[%d] parameter(0)\n b = %s[%d] parameter(1)\n"
                       "c = %s[%d] parameter(2)\n r = %s %s(%s)%s",
                       op == HLO_SELECT ? "pred" : name, count, name, count, name, count, result,
                       hlo_op_name(op), operand_lists[operand_counts[op]], attributes);
}

static Tolerance tolerance_for(HloOp op, ElementType type)
{
    bool rounds_once = op == HLO_DIVIDE || op == HLO_SQRT || op == HLO_REMAINDER;
    if (type_is_complex(type)
            ? op == HLO_ABS || op == HLO_MULTIPLY || op == HLO_SIGN || hlo_op_is(op, COSTLY)
            : hlo_op_is(op, COSTLY) && !rounds_once)
        return (Tolerance){MATCH_ELEMENTS};
    return (Tolerance){op == HLO_SELECT ? MATCH_BITS : MATCH_SIGNS};
}

/* Also with each operand as a constant, and with all of them, when the builder does the work. */
static void check_with_constants(const char *text, Random *random, Values values,
                                 Tolerance tolerance)
{
    ElementCase test;
    if (!element_case_parse(text, random, values, &test))
        return;
    element_case_check(&test, tolerance);
    int count = test.instruction->operand_count, first = (int)random_between(random, 0, count - 1);
    for (int i = 0; i < count; i++) {
        element_case_fix(&test, (first + i) % count);
        element_case_check(&test, tolerance);
    }
}

static void check_ops(ElementType first, ElementType last, Values values)
{
    Random random = {first};
    for (HloOp op = 0; op < HLO_OP_COUNT; op++) {
        if (!hlo_op_is(op, ELEMENTWISE) || op == HLO_CONVERT || op == HLO_COMPARE ||
            op == HLO_REDUCE_PRECISION)
            continue;
        for (ElementType type = first; type <= last; type++) {
            /* Whole numbers put it on its branch cut, where a rounding decides the side. */
            if (op != HLO_ATAN2 || !type_is_complex(type) || values != VALUES_WHOLE)
                check_with_constants(program(op, type, COUNT, "", ""), &random, values,
                                     tolerance_for(op, type));
        }
    }
}

Test(element, computes_on_predicates_and_integers)
{
    check_ops(TYPE_PRED, TYPE_U64, VALUES_EDGES);
    check_ops(TYPE_S32, TYPE_S64, VALUES_ORDINARY);
}

Test(element, computes_on_narrow_floats)
{
    check_ops(TYPE_F4E2M1FN, TYPE_F16, VALUES_EDGES);
}

Test(element, computes_on_floats)
{
    check_ops(TYPE_F32, TYPE_F64, VALUES_EDGES);
    check_ops(TYPE_F32, TYPE_F64, VALUES_ORDINARY);
    check_ops(TYPE_F32, TYPE_F64, VALUES_WHOLE);
}

Test(element, computes_on_complex_numbers)
{
    check_ops(TYPE_C64, TYPE_C128, VALUES_ORDINARY);
    check_ops(TYPE_C64, TYPE_C128, VALUES_WHOLE);
}

Test(element, keeps_complex_infinities_and_huge_parts)
{
    static const HloOp ops[] = {HLO_ABS,     HLO_SQRT,    HLO_RSQRT,  HLO_EXP,  HLO_LOG,
                                HLO_LOG1P,   HLO_SINE,    HLO_COSINE, HLO_TANH, HLO_TAN,
                                HLO_MAXIMUM, HLO_MINIMUM, HLO_NEGATE};
    Random random = {1};
    for (int i = 0; i < COUNT_OF(ops); i++)
        for (ElementType type = TYPE_C64; type <= TYPE_C128; type++)
            check_with_constants(program(ops[i], type, 4 * COUNT, "", ""), &random, VALUES_EDGES,
                                 tolerance_for(ops[i], type));
}

Test(element, compares_in_every_direction_and_order)
{
    static const char *const directions[] = {"EQ", "NE", "LT", "LE", "GT", "GE"};
    Random random = {1};
    for (ElementType type = TYPE_PRED; type <= TYPE_C128; type++) {
        for (int i = 0; i < COUNT_OF(directions) * (1 + type_is_float(type)); i++) {
            const char *how = text_format(test_arena(), ", direction=%s%s", directions[i % 6],
                                          i < 6 ? "" : ", type=TOTALORDER");
            ElementCase test;
            cr_assert(element_case_parse(program(HLO_COMPARE, type, COUNT, "", how), &random,
                                         VALUES_EDGES, &test));
            element_case_check(&test, (Tolerance){MATCH_BITS});
        }
    }
}

static void check_conversion(HloOp op, ElementType from, ElementType to, Random *random)
{
    const char *result = text_format(test_arena(), "%s[%d]", type_name(to), COUNT);
    ElementCase test;
    if (!element_case_parse(program(op, from, COUNT, result, ""), random, VALUES_EDGES, &test)) {
        cr_assert_eq(op, HLO_BITCAST_CONVERT);
        return;
    }
    /* Every byte, and for a wider float, numbers that the narrow formats must round. */
    for (int i = 0; i < 256 && type_size(from) == 1; i++)
        literal_set_bits(test.operands[0], i, i & ((1 << type_bits(from)) - 1));
    for (int i = 0; i < COUNT / 2 && type_size(from) > 1 && type_is_float(from); i++)
        literal_set_float(
            test.operands[0], i,
            ldexp((double)random_between(random, -64, 64), (int)random_between(random, -22, 12)));
    element_case_check(&test, (Tolerance){op == HLO_CONVERT ? MATCH_SIGNS : MATCH_BITS});
}

Test(element, converts_between_all_types)
{
    Random random = {1};
    for (ElementType from = TYPE_PRED; from <= TYPE_C128; from++) {
        for (ElementType to = TYPE_PRED; to <= TYPE_C128; to++) {
            check_conversion(HLO_CONVERT, from, to, &random);
            if (type_bits(from) == type_bits(to))
                check_conversion(HLO_BITCAST_CONVERT, from, to, &random);
        }
    }
}

Test(element, reduces_precision)
{
    static const int formats[][2] = {{1, 0}, {2, 1}, {5, 10}, {8, 7}, {8, 23}, {11, 3}};
    Random random = {1};
    for (ElementType type = TYPE_F4E2M1FN; type <= TYPE_F64; type++) {
        for (int i = 0; i < COUNT_OF(formats); i++) {
            const char *how = text_format(test_arena(), ", exponent_bits=%d, mantissa_bits=%d",
                                          formats[i][0], formats[i][1]);
            ElementCase test;
            cr_assert(element_case_parse(program(HLO_REDUCE_PRECISION, type, COUNT, "", how),
                                         &random, VALUES_EDGES, &test));
            element_case_check(&test, (Tolerance){MATCH_SIGNS});
        }
    }
}

static void check_by_constant(HloOp op, ElementType type, double constant, Values values,
                              Random *random)
{
    ElementCase test;
    cr_assert(element_case_parse(program(op, type, COUNT, "", ""), random, values, &test));
    if (type_is_float(type))
        literal_set_float(test.operands[1], 0, constant);
    else
        literal_set_integer(test.operands[1], 0, (int64_t)constant);
    element_case_fix(&test, 1);
    element_case_check(&test, tolerance_for(op, type));
}

Test(element, divides_integers_by_constants)
{
    static const ElementType types[] = {TYPE_S8, TYPE_U16, TYPE_S32, TYPE_U32, TYPE_S64, TYPE_U64};
    static const double divisors[] = {0,  1,   -1,     2,          -2,         3,    7,      -7,
                                      10, 641, 0x1p31, 0x1p31 - 1, 0x1p32 + 1, 1e18, -0x1p63};
    Random random = {1};
    for (int i = 0; i < COUNT_OF(types); i++) {
        for (int j = 0; j < COUNT_OF(divisors); j++) {
            check_by_constant(HLO_DIVIDE, types[i], divisors[j], VALUES_EDGES, &random);
            check_by_constant(HLO_REMAINDER, types[i], divisors[j], VALUES_EDGES, &random);
        }
    }
}

Test(element, takes_constant_powers_and_bounds)
{
    static const double bounds[] = {0, -0.0, 1, -INFINITY, NAN, 1e-40};
    Random random = {1};
    for (ElementType type = TYPE_F16; type <= TYPE_F64; type++) {
        for (int halves = -17; halves <= 17; halves++) {
            check_by_constant(HLO_POWER, type, halves / 2.0, VALUES_EDGES, &random);
            check_by_constant(HLO_POWER, type, halves / 2.0, VALUES_ORDINARY, &random);
        }
        for (int i = 0; i < COUNT_OF(bounds); i++) {
            check_by_constant(HLO_MAXIMUM, type, bounds[i], VALUES_EDGES, &random);
            check_by_constant(HLO_MINIMUM, type, bounds[i], VALUES_EDGES, &random);
        }
    }
}

/* A dot stands for a new elementwise op that no switch has heard of. */

static Status emit_unknown_op(void *type)
{
    static const int64_t zero[2];
    KirBuilder *builder = kir_builder_create(test_arena(), "unknown");
    Element x = element_constant(builder, *(ElementType *)type, zero);
    element_binary(HLO_DOT, x, x);
    return STATUS_OK;
}

static Status evaluate_unknown_op(void *type)
{
    int64_t bytes[2] = {0};
    HloInstruction x = {HLO_PARAMETER, .shape = shape_scalar(*(ElementType *)type)};
    HloInstruction unknown = {HLO_DOT, .shape = x.shape, .operand_count = 2,
                              .operands = (HloInstruction *[]){&x, &x}};
    eval_elementwise(&unknown, 1, (void *[]){bytes, bytes}, bytes);
    return STATUS_OK;
}

Test(element, an_op_with_no_case_is_an_error_in_kernels_and_in_the_evaluator)
{
    ElementType types[] = {TYPE_PRED, TYPE_S8, TYPE_U64, TYPE_BF16, TYPE_F32, TYPE_C64};
    for (int i = 0; i < COUNT_OF(types); i++) {
        ASSERT_FAILS(arena_guard(emit_unknown_op, &types[i]), "dot has no case in the kernels");
        ASSERT_FAILS(arena_guard(evaluate_unknown_op, &types[i]),
                     "dot has no case in the evaluator");
    }
}
