/* What HLO text and MLIR text spell alike. Unlike <ctype.h>, none of it depends on the locale. */
#pragma once

#include "hlo/types.h"

/* What editors and web pages leave in a text, in UTF-8. */
#define BYTE_ORDER_MARK "\xEF\xBB\xBF"
#define NO_BREAK_SPACE "\xC2\xA0"

static inline bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

/* What a name may begin with. */
static inline bool is_letter(char c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_';
}

/* The value of a hexadecimal digit, or -1. */
static inline int hex_digit_value(char c)
{
    int lower = c | 0x20;
    return is_digit(c) ? c - '0' : lower >= 'a' && lower <= 'f' ? lower - 'a' + 10 : -1;
}

/* Finds a type that is not complex by MLIR's name for it, such as i1, ui8 or f8E5M2. */
bool type_from_mlir_name(const char *name, size_t length, ElementType *out_type);
