#include "arrays/element.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const TypeFacts types[LAST_TYPE + 1] = {
    [0] = {"unknown"},
    [XP_TUPLE] = {"tuple"},
    [XP_TOKEN] = {"token"},
    [XP_PRED] = {"pred", KIND_PRED, {8}},
    [XP_S1] = {"s1", KIND_SIGNED, {1}},
    [XP_S2] = {"s2", KIND_SIGNED, {2}},
    [XP_S4] = {"s4", KIND_SIGNED, {4}},
    [XP_S8] = {"s8", KIND_SIGNED, {8}},
    [XP_S16] = {"s16", KIND_SIGNED, {16}},
    [XP_S32] = {"s32", KIND_SIGNED, {32}},
    [XP_S64] = {"s64", KIND_SIGNED, {64}},
    [XP_U1] = {"u1", KIND_UNSIGNED, {1}},
    [XP_U2] = {"u2", KIND_UNSIGNED, {2}},
    [XP_U4] = {"u4", KIND_UNSIGNED, {4}},
    [XP_U8] = {"u8", KIND_UNSIGNED, {8}},
    [XP_U16] = {"u16", KIND_UNSIGNED, {16}},
    [XP_U32] = {"u32", KIND_UNSIGNED, {32}},
    [XP_U64] = {"u64", KIND_UNSIGNED, {64}},
    [XP_F16] = {"f16", KIND_FLOAT, {16, 5, 10, 15, SPECIALS_IEEE}},
    [XP_BF16] = {"bf16", KIND_FLOAT, {16, 8, 7, 127, SPECIALS_IEEE}},
    [XP_F32] = {"f32", KIND_FLOAT, {32, 8, 23, 127, SPECIALS_IEEE}},
    [XP_F64] = {"f64", KIND_FLOAT, {64, 11, 52, 1023, SPECIALS_IEEE}},
    [XP_C64] = {"c64", KIND_COMPLEX, {64}},
    [XP_C128] = {"c128", KIND_COMPLEX, {128}},
    [XP_F4E2M1FN] = {"f4e2m1fn", KIND_FLOAT, {4, 2, 1, 1, SPECIALS_NONE}},
    [XP_F6E2M3FN] = {"f6e2m3fn", KIND_FLOAT, {6, 2, 3, 1, SPECIALS_NONE}},
    [XP_F6E3M2FN] = {"f6e3m2fn", KIND_FLOAT, {6, 3, 2, 3, SPECIALS_NONE}},
    [XP_F8E3M4] = {"f8e3m4", KIND_FLOAT, {8, 3, 4, 3, SPECIALS_IEEE}},
    [XP_F8E4M3] = {"f8e4m3", KIND_FLOAT, {8, 4, 3, 7, SPECIALS_IEEE}},
    [XP_F8E4M3FN] = {"f8e4m3fn", KIND_FLOAT, {8, 4, 3, 7, SPECIALS_NAN_ALL_ONES}},
    [XP_F8E4M3FNUZ] = {"f8e4m3fnuz", KIND_FLOAT, {8, 4, 3, 8, SPECIALS_NAN_NEGATIVE_ZERO}},
    [XP_F8E4M3B11FNUZ] = {"f8e4m3b11fnuz", KIND_FLOAT, {8, 4, 3, 11, SPECIALS_NAN_NEGATIVE_ZERO}},
    [XP_F8E5M2] = {"f8e5m2", KIND_FLOAT, {8, 5, 2, 15, SPECIALS_IEEE}},
    [XP_F8E5M2FNUZ] = {"f8e5m2fnuz", KIND_FLOAT, {8, 5, 2, 16, SPECIALS_NAN_NEGATIVE_ZERO}},
    [XP_F8E8M0FNU] = {"f8e8m0fnu", KIND_FLOAT, {8, 8, 0, 127, SPECIALS_NAN_ALL_ONES}},
    [XP_F8E5M3FNU] = {"f8e5m3fnu", KIND_FLOAT, {8, 5, 3, 15, SPECIALS_NAN_ALL_ONES}},
};

const TypeFacts *type_facts(xp_type type)
{
    return &types[type > 0 && type <= LAST_TYPE ? type : 0];
}

int type_size(xp_type type)
{
    return (type_facts(type)->format.bits + 7) / 8;
}

xp_type type_part(xp_type type)
{
    return type == XP_C64 ? XP_F32 : type == XP_C128 ? XP_F64 : type;
}

xp_type type_named(const char *name, size_t length)
{
    for (xp_type type = XP_PRED; type <= LAST_TYPE; type++)
        if (strlen(types[type].name) == length && strncasecmp(types[type].name, name, length) == 0)
            return type;
    return 0;
}

static uint64_t low_bits(int count)
{
    return UINT64_MAX >> (64 - count);
}

uint64_t element_read_bits(xp_type type, const void *element)
{
    const TypeFacts *facts = type_facts(type);
    uint64_t bits = 0;
    memcpy(&bits, element, (size_t)type_size(type));
    bits &= low_bits(facts->format.bits);
    bool is_negative = facts->kind == KIND_SIGNED && bits >> (facts->format.bits - 1);
    return is_negative ? bits | ~low_bits(facts->format.bits) : bits;
}

static void store_bits(xp_type type, void *element, uint64_t bits)
{
    bits &= low_bits(type_facts(type)->format.bits);
    memcpy(element, &bits, (size_t)type_size(type));
}

double element_value(xp_type type, const void *element)
{
    float single;
    double twice;
    if (type == XP_F32)
        return *(float *)memcpy(&single, element, sizeof single);
    if (type == XP_F64)
        return *(double *)memcpy(&twice, element, sizeof twice);
    uint64_t bits = element_read_bits(type, element);
    switch (type_facts(type)->kind) {
    case KIND_FLOAT: return float_format_decode(&type_facts(type)->format, bits);
    case KIND_SIGNED: return (double)(int64_t)bits;
    default: return (double)bits;
    }
}

void element_write(xp_type type, void *element, double value)
{
    if (type == XP_F32)
        memcpy(element, &(float){(float)value}, sizeof(float));
    else if (type == XP_F64)
        memcpy(element, &value, sizeof value);
    else if (type_facts(type)->kind == KIND_FLOAT)
        store_bits(type, element, float_format_encode(&type_facts(type)->format, value));
    else
        store_bits(type, element, (uint64_t)(int64_t)value);
}

static double read_float(xp_type type, const char *text, char **out_end)
{
    return type == XP_F32 ? strtof(text, out_end) : strtod(text, out_end);
}

static void print_float(FILE *file, xp_type type, double value, bool as_json)
{
    if (!isfinite(value)) {
        const char *quote = as_json ? "\"" : "";
        fprintf(file, "%s%s%s", quote, isnan(value) ? "nan" : value < 0 ? "-inf" : "inf", quote);
        return;
    }
    char text[40];
    for (int digits = type == XP_F64 ? 15 : 6; digits <= 17; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, value);
        if (type_size(type) < 4 || read_float(type, text, NULL) == value)
            break;
    }
    fputs(text, file);
}

void element_print(FILE *file, xp_type type, const void *element, bool as_json)
{
    switch (type_facts(type)->kind) {
    case KIND_NONE: break;
    case KIND_PRED: fputs(element_read_bits(type, element) ? "true" : "false", file); break;
    case KIND_SIGNED: fprintf(file, "%" PRId64, (int64_t)element_read_bits(type, element)); break;
    case KIND_UNSIGNED: fprintf(file, "%" PRIu64, element_read_bits(type, element)); break;
    case KIND_FLOAT: print_float(file, type, element_value(type, element), as_json); break;
    case KIND_COMPLEX:
        fputs(as_json ? "[" : "(", file);
        element_print(file, type_part(type), element, as_json);
        fputs(", ", file);
        element_print(file, type_part(type), (const char *)element + type_size(type) / 2, as_json);
        fputs(as_json ? "]" : ")", file);
        break;
    }
}

static bool parse_pred(const char *word, void *element)
{
    bool is_true = strcasecmp(word, "true") == 0 || strcmp(word, "1") == 0;
    store_bits(XP_PRED, element, is_true);
    return is_true || strcasecmp(word, "false") == 0 || strcmp(word, "0") == 0;
}

static bool parse_integer(const char *word, xp_type type, void *element)
{
    char *end;
    bool is_signed = type_facts(type)->kind == KIND_SIGNED;
    errno = 0;
    uint64_t bits = is_signed ? (uint64_t)strtoll(word, &end, 10) : strtoull(word, &end, 10);
    store_bits(type, element, bits);
    return !errno && !*end && (is_signed || *word != '-') &&
           element_read_bits(type, element) == bits;
}

static bool parse_float(const char *word, xp_type type, void *element)
{
    char *end;
    errno = 0;
    double value = read_float(type, word, &end);
    bool overflows = errno == ERANGE && isinf(value);
    element_write(type, element, value);
    double stored = element_value(type, element);
    /* With no infinity or NaN to round to, an overflow shows as more than half a unit's error. */
    const TypeFacts *facts = type_facts(type);
    if (facts->format.specials == SPECIALS_NONE && fabs(stored) >= 1)
        overflows |= fabs(value - stored) > ldexp(0.5, ilogb(stored) - facts->format.mantissa_bits);
    /* A type may lack the range, infinity, NaN or a sign. */
    return !*end && !overflows && !isinf(value) == !isinf(stored) &&
           !isnan(value) == !isnan(stored);
}

static xp_error *parse_real(const char **text, xp_type type, void *element)
{
    char word[128];
    *text += strspn(*text, " \t\r\n");
    size_t length = strcspn(*text, " \t\r\n,[]{}()");
    if (length == 0 || length >= sizeof word)
        return xh_error(XP_INVALID_ARGUMENT, "expected a number at '%.20s'", *text);
    memcpy(word, *text, length);
    word[length] = '\0';
    *text += length;
    TypeKind kind = type_facts(type)->kind;
    if (kind == KIND_PRED    ? parse_pred(word, element)
        : kind == KIND_FLOAT ? parse_float(word, type, element)
                             : parse_integer(word, type, element))
        return NULL;
    return xh_error(XP_INVALID_ARGUMENT, "'%s' is not a value of %s", word, type_facts(type)->name);
}

static xp_error *expect(const char **text, char wanted)
{
    *text += strspn(*text, " \t\r\n");
    if (**text != wanted)
        return xh_error(XP_INVALID_ARGUMENT, "expected '%c' at '%.20s'", wanted, *text);
    ++*text;
    return NULL;
}

xp_error *element_parse(const char **text, xp_type type, void *element)
{
    memset(element, 0, (size_t)type_size(type));
    if (type_facts(type)->kind != KIND_COMPLEX || **text != '(')
        return parse_real(text, type_part(type), element);
    TRY(expect(text, '('));
    TRY(parse_real(text, type_part(type), element));
    TRY(expect(text, ','));
    TRY(parse_real(text, type_part(type), (char *)element + type_size(type) / 2));
    return expect(text, ')');
}
