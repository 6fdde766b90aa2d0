#include "import/spelling.h"

#include <string.h>

static bool is_word(const char *name, size_t length, const char *word)
{
    return length == strlen(word) && memcmp(name, word, length) == 0;
}

/* MLIR's names are HLO's but for capitals, and for how an integer says its sign: i32 and si32 are
 * s32, and ui32 is u32. */
bool type_from_mlir_name(const char *name, size_t length, ElementType *out_type)
{
    if (is_word(name, length, "i1") || is_word(name, length, "index")) {
        *out_type = length == strlen("i1") ? TYPE_PRED : TYPE_S64;
        return true;
    }
    char spelling[16] = "";
    size_t count = 0;
    if (length > sizeof spelling)
        return false;
    for (size_t i = 0; i < length; i++) {
        char c = name[i];
        if (c != 'i' || i == 0)
            spelling[count++] = (char)(c == 'i' ? 's' : c >= 'A' && c <= 'Z' ? c | 0x20 : c);
    }
    return type_from_name(spelling, count, out_type) &&
           (type_is_integer(*out_type) || type_is_float(*out_type));
}
