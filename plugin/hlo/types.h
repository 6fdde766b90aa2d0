/* Element types, and the facts about each. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "float_format.h"

typedef enum {
#define TYPE(id, ...) TYPE_##id,
#include "hlo/types.def"
#undef TYPE
    TYPE_COUNT
} ElementType;

typedef enum {
    KIND_PRED,
    KIND_SIGNED,
    KIND_UNSIGNED,
    KIND_FLOAT,
    KIND_COMPLEX,
    KIND_OTHER
} TypeKind;

typedef struct {
    const char *name;
    TypeKind kind;
    int bits, exponent_bits, mantissa_bits, bias;
    FloatSpecials specials;
    int size; /* in bytes */
    int xla_number, pjrt_number;
} TypeInfo;

extern const TypeInfo type_table[TYPE_COUNT];

static inline const char *type_name(ElementType type)
{
    return type_table[type].name;
}

static inline TypeKind type_kind(ElementType type)
{
    return type_table[type].kind;
}

static inline int type_bits(ElementType type)
{
    return type_table[type].bits;
}

/* Bytes in memory. A pred is written as 0 or 1, and any other byte reads as true. Readers ignore
 * the unused bits of other sub-byte elements, and arithmetic writes them as zeros. */
static inline int type_size(ElementType type)
{
    return type_table[type].size;
}

static inline int type_xla_number(ElementType type)
{
    return type_table[type].xla_number;
}

static inline int type_pjrt_number(ElementType type)
{
    return type_table[type].pjrt_number;
}

static inline bool type_is_integer(ElementType type)
{
    return type_kind(type) == KIND_SIGNED || type_kind(type) == KIND_UNSIGNED;
}

static inline bool type_is_float(ElementType type)
{
    return type_kind(type) == KIND_FLOAT;
}

/* A float with no sign bit, to which a negative number is NaN. */
static inline bool type_is_unsigned_float(ElementType type)
{
    const TypeInfo *info = &type_table[type];
    return info->kind == KIND_FLOAT && info->exponent_bits + info->mantissa_bits == info->bits;
}

static inline bool type_is_complex(ElementType type)
{
    return type_kind(type) == KIND_COMPLEX;
}

/* The type of a complex number's parts; any other type is its own. */
static inline ElementType type_real_part(ElementType type)
{
    return type == TYPE_C64 ? TYPE_F32 : type == TYPE_C128 ? TYPE_F64 : type;
}

/* These return false if there is no such type. */
bool type_from_name(const char *name, size_t length, ElementType *out_type);
bool type_from_xla_number(int number, ElementType *out_type);
bool type_from_pjrt_number(int number, ElementType *out_type);
/* The integer type of that width, which must exist. */
ElementType type_integer(int bits, bool is_signed);

/* An element of a float type, or a part of a complex one, from and to its bits. */
double float_decode(ElementType type, uint64_t bits);
uint64_t float_encode(ElementType type, double value);
