#include "graph/def/data_type.h"

#include <string.h>

static const struct {
    const char *name;
    ElementType element;
} data_types[DATA_TYPE_COUNT] = {
    [DATA_BOOL] = {"bool", TYPE_PRED},
    [DATA_INT8] = {"int8", TYPE_S8},
    [DATA_INT16] = {"int16", TYPE_S16},
    [DATA_INT32] = {"int32", TYPE_S32},
    [DATA_INT64] = {"int64", TYPE_S64},
    [DATA_UINT8] = {"uint8", TYPE_U8},
    [DATA_UINT16] = {"uint16", TYPE_U16},
    [DATA_UINT32] = {"uint32", TYPE_U32},
    [DATA_UINT64] = {"uint64", TYPE_U64},
    [DATA_BFLOAT16] = {"bfloat16", TYPE_BF16},
    [DATA_FLOAT16] = {"float16", TYPE_F16},
    [DATA_FLOAT32] = {"float32", TYPE_F32},
    [DATA_FLOAT64] = {"float64", TYPE_F64},
    [DATA_COMPLEX64] = {"complex64", TYPE_C64},
    [DATA_COMPLEX128] = {"complex128", TYPE_C128},
    [DATA_STRING] = {"string"},
    [DATA_RESOURCE] = {"resource"},
    [DATA_VARIANT] = {"variant"},
};

const char *data_type_name(DataType type)
{
    return (unsigned)type < DATA_TYPE_COUNT && data_types[type].name ? data_types[type].name
                                                                     : "an unknown type";
}

DataType data_type_from_name(const char *name)
{
    for (DataType type = 0; type < DATA_TYPE_COUNT; type++)
        if (data_types[type].name && strcmp(data_types[type].name, name) == 0)
            return type;
    return DATA_INVALID;
}

DataType data_type_from_element(ElementType element)
{
    for (DataType type = 0; type < DATA_TYPE_COUNT; type++)
        if (data_types_hold(ARRAYS, type) && data_types[type].element == element)
            return type;
    return DATA_INVALID;
}

ElementType data_type_element(DataType type)
{
    return data_types[type].element;
}
