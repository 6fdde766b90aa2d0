/* TensorFlow's data types, by its own numbers. */
#pragma once

#include "hlo/types.h"

/* Any number may stand in a graph. These are the ones that we do more with than carry along. */
typedef enum {
    DATA_INVALID = 0,
    DATA_FLOAT32 = 1,
    DATA_FLOAT64 = 2,
    DATA_INT32 = 3,
    DATA_UINT8 = 4,
    DATA_INT16 = 5,
    DATA_INT8 = 6,
    DATA_STRING = 7,
    DATA_COMPLEX64 = 8,
    DATA_INT64 = 9,
    DATA_BOOL = 10,
    DATA_BFLOAT16 = 14,
    DATA_UINT16 = 17,
    DATA_COMPLEX128 = 18,
    DATA_FLOAT16 = 19,
    DATA_RESOURCE = 20,
    DATA_VARIANT = 21,
    DATA_UINT32 = 22,
    DATA_UINT64 = 23,
    DATA_TYPE_COUNT
} DataType;

/* Bit n stands for the type whose number is n. */
typedef uint64_t DataTypes;

#define ONLY(type) ((DataTypes)1 << DATA_##type)
#define INDICES (ONLY(INT32) | ONLY(INT64))
#define SIGNED_INTEGERS (INDICES | ONLY(INT8) | ONLY(INT16))
#define INTEGERS (SIGNED_INTEGERS | ONLY(UINT8) | ONLY(UINT16) | ONLY(UINT32) | ONLY(UINT64))
#define FLOATS (ONLY(FLOAT16) | ONLY(BFLOAT16) | ONLY(FLOAT32) | ONLY(FLOAT64))
#define COMPLEXES (ONLY(COMPLEX64) | ONLY(COMPLEX128))
#define REALS (INTEGERS | FLOATS)
#define SIGNED_REALS (SIGNED_INTEGERS | FLOATS)
#define INEXACTS (FLOATS | COMPLEXES)
#define NUMBERS (REALS | COMPLEXES)
#define ARRAYS (NUMBERS | ONLY(BOOL))
#define VALUES (ARRAYS | ONLY(RESOURCE))

static inline bool data_types_hold(DataTypes types, DataType type)
{
    return (unsigned)type < DATA_TYPE_COUNT && types >> type & 1;
}

/* As TensorFlow's Python spells it. */
const char *data_type_name(DataType type);
/* DATA_INVALID if there is none. */
DataType data_type_from_name(const char *name);
DataType data_type_from_element(ElementType element);
/* For a type among the ARRAYS. */
ElementType data_type_element(DataType type);
