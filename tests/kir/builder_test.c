/* What the builder makes of what it is given, as the printer shows it. */
#include "base/integer.h"
#include "kir/notation.h"
#include "support/check.h"

static KirBuilder *start(void)
{
    return kir_builder_create(test_arena(), "test");
}

static KirValue *load(KirValue *address, KirScalar scalar, bool invariant)
{
    KirAccess access = {kir_scalar_size(scalar), .invariant = invariant};
    return kir_load(builder_of(address), (KirType){scalar, 1}, access, address, NULL);
}

static void store(KirValue *address, KirValue *value)
{
    kir_store(builder_of(value), (KirAccess){kir_scalar_size(value->type.scalar)}, address, value);
}

static KirValue *open_loop(KirBuilder *builder)
{
    return kir_for(builder, kir_integer(builder, KIR_I64, 0), kir_integer(builder, KIR_I64, 9), 1);
}

static void outline_block(Text *text, const KirBlock *block)
{
    for (int i = 0; i < block->values.count; i++) {
        const KirValue *value = block->values.at[i];
        if (value->op != KIR_CONSTANT && value->op != KIR_BUFFER)
            text_print(text, " %s", kir_op_name(value->op));
        if (value->bodies[0]) {
            text_print(text, " {");
            outline_block(text, value->bodies[0]);
            text_print(text, " }");
        }
    }
}

/* The function's ops in order, without its constants and buffers. */
static void assert_outline(KirBuilder *builder, const char *expected)
{
    Text text = {test_arena()};
    outline_block(&text, kir_function(builder)->body);
    cr_assert_str_eq(text_string(&text) + 1, expected, "it is%s", text_string(&text));
}

Test(ir_builder, prints_what_is_left_after_folding)
{
    KirBuilder *builder = start();
    KirValue *buffer = kir_buffer(builder, 0), *x = load(buffer, KIR_F32, false);
    unary(KIR_SQRT, x);
    store(buffer, divide(x, add(number(x, 1), number(x, 3))));
    Text text = {test_arena()};
    kir_print(&text, kir_function(builder));
    cr_assert_str_eq(text_string(&text),
                     "kernel test {\n"
                     "  %0: i64 = buffer #0\n"
                     "  %1: f32 = load %0\n"
                     "  %7: f32 = mul %1, 0.25\n"
                     "  store %0, %7\n"
                     "}\n",
                     "%s", text_string(&text));
}

Test(ir_builder, makes_equal_values_one_while_they_are_in_scope)
{
    KirBuilder *builder = start();
    KirValue *buffer = kir_buffer(builder, 0);
    KirValue *x = load(buffer, KIR_F32, false), *y = load(buffer, KIR_F32, false);
    cr_assert_neq(x, y);
    cr_assert_eq(add(x, y), add(y, x));
    kir_if(builder, is_nan(x));
    KirValue *inside = divide(x, y);
    kir_end(builder);
    cr_assert_neq(divide(x, y), inside);
}

Test(ir_builder, hoists_out_of_loops_but_not_branches)
{
    KirBuilder *builder = start();
    KirValue *buffer = kir_buffer(builder, 0), *counter = open_loop(builder);
    KirValue *x = unary(KIR_SQRT, load(buffer, KIR_F32, true));
    kir_if(builder, has_bits(counter, 3));
    store(buffer, unary(KIR_FLOOR, x));
    kir_end(builder);
    kir_end(builder);
    assert_outline(builder, "load sqrt for { compare if { floor store } }");
}

Test(ir_builder, loads_again_after_a_fence)
{
    KirBuilder *builder = start();
    KirValue *buffer = kir_buffer(builder, 0), *before = load(buffer, KIR_I32, true);
    cr_assert_eq(load(buffer, KIR_I32, true), before);
    open_loop(builder);
    kir_fence(builder);
    store(buffer, add(before, load(buffer, KIR_I32, true)));
    kir_end(builder);
    assert_outline(builder, "load for { load add store }");
}

Test(ir_builder, leaves_only_the_innermost_term_of_an_address_in_the_loop)
{
    KirBuilder *builder = start();
    KirValue *row = open_loop(builder), *column = open_loop(builder);
    KirValue *index = add(with_bits(KIR_ADD, column, 1), with_bits(KIR_MUL, row, 10));
    store(add(kir_buffer(builder, 0), with_bits(KIR_MUL, index, 8)), column);
    kir_end(builder);
    kir_end(builder);
    assert_outline(builder, "for { mul add for { shl add add store } }");
}

Test(ir_builder, fuses_a_product_only_where_it_is_told_to)
{
    KirBuilder *builder = start();
    KirValue *buffer = kir_buffer(builder, 0), *x = load(buffer, KIR_F32, false);
    store(buffer, subtract(x, with_number(KIR_MUL, x, 3)));
    store(buffer, kir_add_term(builder, x, multiply(x, x)));
    store(buffer, kir_add_term(builder, x, kir_term(builder, x, number(x, 5))));
    store(buffer, multiply_add(x, negate(x), x));
    assert_outline(builder, "load mul sub store mul add store fma store fnma store");
}

static bool has_every_op(KirOp op, KirType type)
{
    (void)op, (void)type;
    return true;
}

Test(ir_builder, rotates_and_multiplies_high_where_the_target_can)
{
    KirBuilder *builder = start();
    kir_set_target(builder, has_every_op);
    KirValue *buffer = kir_buffer(builder, 0), *x = load(buffer, KIR_I32, false);
    store(buffer, either(with_bits(KIR_SHL, x, 13), with_bits(KIR_SHR, x, 19)));
    store(buffer, with_bits(KIR_UDIV, x, 10));
    assert_outline(builder, "load rotate store mul_high shr store");
}

static bool has_only_selections(KirOp op, KirType type)
{
    (void)type;
    return op == KIR_MIN || op == KIR_MAX;
}

static KirHasOp *const extreme_targets[] = {has_every_op, has_only_selections, NULL};

Test(ir_builder, spells_an_extreme_with_what_the_target_has)
{
    const char *outlines[] = {"load maximum store", "load max store", "load compare select store"};
    for (int i = 0; i < COUNT_OF(extreme_targets); i++) {
        KirBuilder *builder = start();
        kir_set_target(builder, extreme_targets[i]);
        KirValue *buffer = kir_buffer(builder, 0);
        store(buffer, at_least(load(buffer, KIR_F32, false), 3));
        assert_outline(builder, outlines[i]);
    }
}

static void assert_folds_to(KirValue *value, double expected)
{
    cr_assert_eq(value->op, KIR_CONSTANT);
    double actual = kir_bits_to_float(KIR_F64, value->bits);
    cr_assert(isnan(expected) ? isnan(actual) : value->bits == kir_float_to_bits(KIR_F64, expected),
              "%g is not %g", actual, expected);
}

Test(ir_builder, gives_the_same_extremes_on_every_target)
{
    const double rising[] = {-INFINITY, -2, -0.0, 0, 2, INFINITY, NAN};
    for (int target = 0; target < COUNT_OF(extreme_targets); target++) {
        KirBuilder *builder = start();
        kir_set_target(builder, extreme_targets[target]);
        for (int i = 0; i < COUNT_OF(rising); i++) {
            for (int j = 0; j < COUNT_OF(rising); j++) {
                double x = rising[i], y = rising[j], larger = i < j ? y : x;
                KirValue *a = kir_float(builder, KIR_F64, x), *b = number(a, y);
                assert_folds_to(extreme(KIR_MAXIMUM, a, b), larger);
                assert_folds_to(extreme(KIR_MINIMUM, a, b), isnan(larger) ? NAN : i < j ? x : y);
                assert_folds_to(extreme(KIR_MAX, a, b), x > y ? x : y);
                assert_folds_to(extreme(KIR_MIN, a, b), x < y ? x : y);
            }
        }
    }
}

Test(ir_builder, follows_a_lane_through_shuffles)
{
    KirBuilder *builder = start();
    KirValue *buffer = kir_buffer(builder, 0), *x = load(buffer, KIR_I32, false);
    KirValue *vector =
        kir_load(builder, (KirType){KIR_I32, 4}, (KirAccess){4, false, 4, 1}, buffer, NULL);
    vector = kir_shuffle(builder, vector, kir_splat(builder, x, 4), (const int64_t[]){0, 5, 2, 3});
    const int64_t reverse[] = {3, 2, 1, 0};
    KirValue *reversed = kir_shuffle(builder, vector, vector, reverse);
    cr_assert_eq(kir_extract(builder, reversed, 2), x);
    cr_assert_eq(kir_shuffle(builder, reversed, reversed, reverse), vector);
}
