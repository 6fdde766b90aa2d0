/* The table of element types, and the ways to find a type in it. */
#include "hlo/types.h"

#include <string.h>

const TypeInfo type_table[TYPE_COUNT] = {
#define TYPE(id, name, kind, bits, exponent, mantissa, bias, specials, xla, pjrt)              \
    {name, KIND_##kind, bits, exponent, mantissa, bias, SPECIALS_##specials, ((bits) + 7) / 8, \
     xla,  pjrt},
#include "hlo/types.def"
#undef TYPE
};

bool type_from_name(const char *name, size_t length, ElementType *out_type)
{
    for (int type = TYPE_COUNT - 1; length && type >= 0; type--) {
        const char *known = type_table[type].name;
        if (known[0] == name[0] && strlen(known) == length && memcmp(known, name, length) == 0) {
            *out_type = (ElementType)type;
            return true;
        }
    }
    return false;
}

bool type_from_xla_number(int number, ElementType *out_type)
{
    switch (number) {
#define TYPE(id, name, kind, bits, exponent, mantissa, bias, specials, xla, pjrt) \
    case xla:                                                                     \
        *out_type = TYPE_##id;                                                    \
        return true;
#include "hlo/types.def"
#undef TYPE
    default: return false;
    }
}

bool type_from_pjrt_number(int number, ElementType *out_type)
{
    switch (number) {
#define TYPE(id, name, kind, bits, exponent, mantissa, bias, specials, xla, pjrt) \
    case pjrt:                                                                    \
        *out_type = TYPE_##id;                                                    \
        return number != 0;
#include "hlo/types.def"
#undef TYPE
    default: return false;
    }
}

ElementType type_integer(int bits, bool is_signed)
{
    return (ElementType)((is_signed ? TYPE_S1 : TYPE_U1) + __builtin_ctz((unsigned)bits));
}

static FloatFormat format_of(ElementType type)
{
    const TypeInfo *info = &type_table[type_real_part(type)];
    return (FloatFormat){info->bits, info->exponent_bits, info->mantissa_bits, info->bias,
                         info->specials};
}

double float_decode(ElementType type, uint64_t bits)
{
    FloatFormat format = format_of(type);
    return float_format_decode(&format, bits);
}

uint64_t float_encode(ElementType type, double value)
{
    FloatFormat format = format_of(type);
    return float_format_encode(&format, value);
}
