#include <locale.h>
#include <math.h>

#include "base/float_mode.h"
#include "hlo/literal.h"
#include "support/check.h"

static bool is_small_float(int type)
{
    return type_is_float(type) && type_bits(type) <= 16;
}

Test(floats, every_small_number_survives_decoding_and_encoding)
{
    FloatMode saved = float_mode_enter();
    for (int type = 0; type < TYPE_COUNT; type++) {
        for (uint64_t bits = 0; is_small_float(type) && bits >> type_bits(type) == 0; bits++) {
            double value = float_decode(type, bits);
            uint64_t again = float_encode(type, value);
            if (isnan(value) ? !isnan(float_decode(type, again)) : again != bits)
                cr_assert_fail("%s 0x%x became 0x%x", type_name(type), (int)bits, (int)again);
        }
    }
    float_mode_restore(saved);
}

Test(floats, halfway_rounds_to_even)
{
    for (int type = 0; type < TYPE_COUNT; type++) {
        if (!is_small_float(type) || !type_table[type].mantissa_bits)
            continue;
        for (uint64_t bits = 0; (bits + 1) >> (type_bits(type) - 1) == 0; bits++) {
            double middle = (float_decode(type, bits) + float_decode(type, bits + 1)) / 2;
            if (isfinite(middle) && (float_encode(type, middle) != bits + (bits & 1) ||
                                     float_encode(type, nextafter(middle, 0)) != bits ||
                                     float_encode(type, nextafter(middle, INFINITY)) != bits + 1))
                cr_assert_fail("%s rounds %a wrongly", type_name(type), middle);
        }
    }
}

Test(floats, f32_rounds_as_the_processor_does)
{
    Random random = {1};
    for (int i = 0; i < 100000; i++) {
        double value = ldexp(random_unit(&random) - 0.5, (int)random_between(&random, -160, 135));
        if (float_decode(TYPE_F32, float_encode(TYPE_F32, value)) != (float)value)
            cr_assert_fail("%a", value);
    }
}

Test(floats, overflow_gives_what_the_format_has)
{
    cr_assert_eq(float_encode(TYPE_F16, 65519.9), 0x7bff);
    cr_assert_eq(float_encode(TYPE_F16, 65520), 0x7c00);
    cr_assert_eq(float_encode(TYPE_F8E4M3FN, 464), 0x7e);
    cr_assert_eq(float_encode(TYPE_F8E4M3FN, -465), 0xff);
    cr_assert_eq(float_encode(TYPE_F8E5M2FNUZ, INFINITY), 0x80);
    cr_assert_eq(float_encode(TYPE_F8E5M2FNUZ, -1e-30), 0);
    cr_assert_eq(float_encode(TYPE_F4E2M1FN, -INFINITY), 0xf);
    cr_assert_eq(float_encode(TYPE_F4E2M1FN, -NAN), 0x8);
    cr_assert_eq(float_encode(TYPE_F8E8M0FNU, -1), 0xff);
    cr_assert_eq(float_encode(TYPE_F8E5M3FNU, 118784), 0xfe);
    cr_assert_eq(float_encode(TYPE_F8E5M3FNU, 118785), 0xff);
    cr_assert_eq(float_encode(TYPE_F8E5M3FNU, -1), 0xff);
    cr_assert_eq(float_encode(TYPE_F8E5M3FNU, -1e-9), 0xff);
    cr_assert_eq(float_encode(TYPE_F8E5M3FNU, -0.0), 0);
}

static Literal scalar(ElementType type)
{
    return literal_create(test_arena(), shape_scalar(type));
}

Test(literal, a_float_saturates_an_integer)
{
    Literal nibble = scalar(TYPE_S4), word = scalar(TYPE_U64);
    literal_set_float(nibble, 0, -100);
    cr_assert_eq(literal_get_integer(nibble, 0), -8);
    cr_assert_eq(*(uint8_t *)nibble.data, 0x08);
    literal_set_float(nibble, 0, NAN);
    cr_assert_eq(literal_get_integer(nibble, 0), 0);
    literal_set_float(word, 0, 1e30);
    cr_assert_eq(literal_get_bits(word, 0), UINT64_MAX);
}

Test(literal, a_large_integer_is_rounded_once)
{
    Literal value = scalar(TYPE_F32);
    literal_set_integer(value, 0, (INT64_C(1) << 60) + (INT64_C(1) << 36) + 1);
    cr_assert_eq(literal_get_float(value, 0), 0x1.000002p60);
}

static void check_floats_read_back(void)
{
    Random random = {2};
    for (int type = 0; type < TYPE_COUNT; type++) {
        for (int i = 0; type_is_float(type) && i < 1000; i++) {
            Literal value = scalar(type);
            literal_set_bits(value, 0, random_bits(&random));
            Text text = {test_arena()};
            literal_print(&text, value);
            uint64_t bits;
            if (strchr(text_string(&text), ',') || !float_parse(type, text_string(&text), &bits) ||
                bits != literal_get_bits(value, 0))
                cr_assert_fail("%s %s", type_name(type), text_string(&text));
        }
    }
}

Test(literal, printed_floats_read_back_bit_for_bit)
{
    check_floats_read_back();
}

Test(literal, a_decimal_comma_changes_nothing)
{
    if (!setlocale(LC_NUMERIC, "de_DE.UTF-8"))
        cr_skip_test("the locale de_DE.UTF-8 is not installed");
    check_floats_read_back();
}

Test(shape, a_tuple_that_shares_its_parts_cannot_hide_its_size)
{
    Shape shape = shape_scalar(TYPE_F32);
    for (int i = 0; i < 50; i++)
        shape = shape_tuple(test_arena(), 2, (Shape[]){shape, shape});
    ASSERT_FAILS(shape_check(shape), "a tuple has more than");
}
