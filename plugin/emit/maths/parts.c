#include "emit/maths/parts.h"

KirValue *maths_horner(KirValue *x, Coefficients coefficients)
{
    KirValue *sum = number(x, coefficients.at[coefficients.count - 1]);
    for (int i = coefficients.count - 2; i >= 0; i--)
        sum = multiply_add(sum, x, number(x, coefficients.at[i]));
    return sum;
}

KirValue *maths_estrin(KirValue *x, Coefficients coefficients)
{
    KirValue *terms[MOST_COEFFICIENTS] = {NULL};
    for (int i = 0; i < coefficients.count; i++)
        terms[i] = number(x, coefficients.at[i]);
    for (int count = coefficients.count; count > 1; count = (count + 1) / 2) {
        for (int i = 0; i < count; i += 2)
            terms[i / 2] = i + 1 < count ? multiply_add(terms[i + 1], x, terms[i]) : terms[i];
        x = multiply(x, x);
    }
    return terms[0];
}

Precise maths_exact_product(KirValue *a, KirValue *b)
{
    KirValue *value = multiply(a, b);
    return (Precise){value, subtract_product(value, a, b)};
}

Precise maths_precise_product(Precise a, Precise b)
{
    Precise product = maths_exact_product(a.value, b.value);
    product.excess =
        multiply_add(a.excess, b.value, multiply_add(a.value, b.excess, product.excess));
    return product;
}

Precise maths_exact_difference(KirValue *a, KirValue *b)
{
    KirValue *value = subtract(a, b);
    return (Precise){value, add(subtract(value, a), b)};
}

Precise maths_precise_root(Precise x)
{
    KirValue *root = unary(KIR_SQRT, x.value);
    KirValue *residue = add(multiply_subtract(root, root, x.value), x.excess);
    return (Precise){root, divide(residue, at_least(add(root, root), 0x1p-100))};
}

Precise maths_precise_series(Precise x, Coefficients divisors, int precise)
{
    double tail[MOST_COEFFICIENTS];
    for (int k = precise; k < divisors.count; k++)
        tail[k - precise] = 1 / divisors.at[k];
    /* The tail's last step decides its error, and Horner's rule rounds that least. */
    KirValue *rest = maths_estrin(x.value, (Coefficients){divisors.count - precise - 1, tail + 1});
    Precise sum = {multiply_add(rest, x.value, number(rest, tail[0])), number(rest, 0)};
    for (int k = precise - 1; k >= 0; k--) {
        double divisor = divisors.at[k],
               term = is_single(rest) ? (float)(1 / divisor) : 1 / divisor;
        KirValue *value = multiply_add(sum.value, x.value, number(rest, term));
        KirValue *excess = subtract_product(with_number(KIR_SUB, value, term), sum.value, x.value);
        excess = multiply_add(sum.value, x.excess,
                              with_number(KIR_ADD, excess, fma(term, divisor, -1) / divisor));
        sum = (Precise){value, multiply_add(sum.excess, x.value, excess)};
    }
    return sum;
}

Rounded maths_round_product(KirValue *x, double factor)
{
    KirValue *shift = number(x, (is_single(x) ? 0x1.8p23 : 0x1.8p52) + exponent_bias(x));
    KirValue *shifted = multiply_add(x, number(x, factor), shift);
    return (Rounded){subtract(shifted, shift), shifted};
}

KirValue *maths_power_of_two(Rounded exponent, int offset)
{
    KirValue *biased = with_bits(KIR_ADD, as_bits(exponent.shifted), offset);
    return as_float(with_bits(KIR_SHL, biased, mantissa_width(exponent.shifted)));
}

FloatParts maths_split(KirValue *x, double low)
{
    int width = mantissa_width(x);
    int64_t step = (int64_t)1 << width, highest = kir_float_to_bits(x->type.scalar, low) + step - 1;
    KirValue *bits = as_bits(x), *room = subtract(integer(bits, highest), bits);
    KirValue *adjustment = with_bits(KIR_AND, room, -step);
    /* Not every target can shift or convert a signed i64 quickly. */
    KirValue *top = convert(with_bits(KIR_SHR, room, bit_width(x) - 32), KIR_I32);
    KirValue *exponent = with_bits(KIR_SAR, top, width - (bit_width(x) - 32));
    return (FloatParts){as_float(add(bits, adjustment)), adjustment,
                        convert(exponent, x->type.scalar)};
}

KirValue *maths_log_edges(KirValue *x, KirValue *usual)
{
    KirValue *edge = except(number(x, NAN), is_equal(x, 0), -INFINITY);
    return choose(compare(KIR_LE, x, number(x, 0)), edge, choose(is_below(x, INFINITY), usual, x));
}

KirValue *maths_unless_rare(KirValue *usual, KirValue *rare, KirLibraryFunction function,
                            KirValue *x, KirValue *y)
{
    KirBuilder *builder = builder_of(x);
    if (rare->op == KIR_CONSTANT)
        return rare->bits ? library(function, x, y) : usual;
    KirValue *result = kir_variable(builder, usual);
    kir_if(builder, kir_any(builder, rare));
    KirValue *called = library(function, x, y);
    kir_write(builder, result,
              rare->type.lanes == 1 ? called : choose(rare, called, kir_read(builder, result)));
    kir_end(builder);
    return kir_read(builder, result);
}
