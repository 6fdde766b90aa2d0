/* Decodes the types of the builtin and VHLO dialects. Each begins with a code that its dialect gave
 * it for good. */
#include "import/stablehlo/bytecode/bytecode.h"

#include <inttypes.h>

#include "base/integer.h"

static const MlirType *read_tensor_type(Cursor *cursor, bool has_encoding)
{
    Mlir *mlir = cursor->file->mlir;
    const MlirAttribute *encoding = has_encoding ? cursor_attribute(cursor) : NULL;
    IntList bounds = mlir_list(mlir, mlir_member(encoding, "bounds"), "bounds");
    IntList dims = cursor_signed_list(cursor);
    return mlir_tensor_type(mlir, cursor_type(cursor), dims, bounds);
}

static const MlirType *read_tuple_type(Cursor *cursor, bool is_future)
{
    Mlir *mlir = cursor->file->mlir;
    int count = cursor_count(cursor);
    const MlirType **elements = ARENA_ARRAY(mlir->scratch, const MlirType *, count);
    for (int i = 0; i < count; i++)
        elements[i] = cursor_type(cursor);
    return is_future && count == 1 ? elements[0] : mlir_tuple_type(mlir, count, elements);
}

static IntList read_list_of_one(Cursor *cursor)
{
    int64_t value = cursor_signed(cursor);
    return (IntList){1, ARENA_COPY(cursor->file->mlir->scratch, &value, 1)};
}

static const MlirType *read_quantized_type(Cursor *cursor, bool per_axis)
{
    enum { IS_SIGNED = 1 };
    uint64_t flags = cursor_varint(cursor);
    ElementType storage = cursor_type(cursor)->shape.type;
    const MlirType *expressed = cursor_type(cursor);
    MlirQuantization quantization = {.per_axis = per_axis};
    if (per_axis) {
        quantization.axis = (int64_t)cursor_varint(cursor);
    } else {
        quantization.scales = read_list_of_one(cursor);
        quantization.zero_points = read_list_of_one(cursor);
    }
    quantization.least = cursor_signed(cursor);
    quantization.most = cursor_signed(cursor);
    if (per_axis) {
        quantization.scales = cursor_signed_list(cursor);
        quantization.zero_points = cursor_signed_list(cursor);
    }
    int bits = type_is_integer(storage) ? type_bits(storage) : 0;
    return mlir_quantized_type(cursor->file->mlir, bits, flags & IS_SIGNED, expressed,
                               quantization);
}

static const MlirType *type_named(Mlir *mlir, const char *name)
{
    const MlirType *type = mlir_named_type(mlir, mlir_string(name));
    return type ? type : mlir_unsupported_type(mlir, text_format(mlir->scratch, "type %s", name));
}

static const MlirType *read_vhlo_type(Cursor *cursor, uint64_t code)
{
    enum {
        COMPLEX = 1,
        TENSOR = 20,
        TENSOR_WITH_ENCODING = 21,
        TOKEN = 22,
        TUPLE = 23,
        QUANTIZED = 24,
        UNRANKED = 25,
        QUANTIZED_PER_AXIS = 30,
        FUTURE = 42,
    };
    static const char *const names[] = {
        [0] = "i1",
        [2] = "bf16",
        [3] = "f16",
        [4] = "f32",
        [5] = "f64",
        [6] = "f8E4M3FN",
        [7] = "f8E5M2",
        [8] = "function",
        [9] = "index",
        [10] = "i4",
        [11] = "i8",
        [12] = "i16",
        [13] = "i32",
        [14] = "i64",
        [15] = "ui4",
        [16] = "ui8",
        [17] = "ui16",
        [18] = "ui32",
        [19] = "ui64",
        [26] = "witness",
        [27] = "f8E4M3FNUZ",
        [28] = "f8E5M2FNUZ",
        [29] = "f8E4M3B11FNUZ",
        [31] = "i2",
        [32] = "ui2",
        [33] = "none",
        [34] = "tf32",
        [35] = "f8E4M3",
        [36] = "f8E3M4",
        [37] = "f4E2M1FN",
        [38] = "f6E2M3FN",
        [39] = "f6E3M2FN",
        [40] = "f8E8M0FNU",
        [41] = "memref",
        [43] = "f8E5M3FNU",
    };
    Mlir *mlir = cursor->file->mlir;
    switch (code) {
    case COMPLEX: return mlir_complex_type(mlir, cursor_type(cursor));
    case TENSOR:
    case TENSOR_WITH_ENCODING: return read_tensor_type(cursor, code == TENSOR_WITH_ENCODING);
    case TOKEN: return mlir_scalar_type(mlir, TYPE_TOKEN);
    case TUPLE:
    case FUTURE: return read_tuple_type(cursor, code == FUTURE);
    case UNRANKED: return mlir_unranked_type(mlir, cursor_type(cursor));
    case QUANTIZED:
    case QUANTIZED_PER_AXIS: return read_quantized_type(cursor, code == QUANTIZED_PER_AXIS);
    default:
        if (code < COUNT_OF(names) && names[code])
            return type_named(mlir, names[code]);
        return mlir_unsupported_type(mlir, "a type from a newer StableHLO");
    }
}

static const MlirType *read_builtin_type(Cursor *cursor, uint64_t code)
{
    enum { INTEGER = 0, COMPLEX = 9, TENSOR = 13, TUPLE = 15, UNRANKED = 18 };
    static const char *const names[] = {
        [1] = "index", [2] = "function", [3] = "bf16", [4] = "f16", [5] = "f32", [6] = "f64",
    };
    Mlir *mlir = cursor->file->mlir;
    switch (code) {
    case INTEGER: {
        uint64_t width_and_sign = cursor_varint(cursor);
        const char *prefix = (width_and_sign & 3) == 2 ? "ui" : "i";
        return type_named(mlir,
                          text_format(mlir->scratch, "%s%" PRIu64, prefix, width_and_sign >> 2));
    }
    case COMPLEX: return mlir_complex_type(mlir, cursor_type(cursor));
    case TENSOR: return read_tensor_type(cursor, false);
    case TUPLE: return read_tuple_type(cursor, false);
    case UNRANKED: return mlir_unranked_type(mlir, cursor_type(cursor));
    default:
        if (code < COUNT_OF(names) && names[code])
            return type_named(mlir, names[code]);
        return mlir_unsupported_type(mlir, "a type from outside StableHLO");
    }
}

const MlirType *bytecode_type(const Cursor *cursor, uint64_t index)
{
    Bytecode *file = cursor->file;
    BytecodeEntry *entry = &file->types.at[cursor_check_index(cursor, index, file->types.count)];
    if (entry->type)
        return entry->type;

    Mlir *mlir = file->mlir;
    Cursor inner = cursor_over(file, entry->bytes);
    mlir_descend(mlir);
    if (entry->is_text)
        entry->type =
            type_named(mlir, arena_string(mlir->scratch, entry->bytes.at, entry->bytes.length));
    else if (entry->dialect == DIALECT_VHLO)
        entry->type = read_vhlo_type(&inner, cursor_varint(&inner));
    else if (entry->dialect == DIALECT_BUILTIN)
        entry->type = read_builtin_type(&inner, cursor_varint(&inner));
    else
        entry->type = mlir_unsupported_type(mlir, "a type from outside StableHLO");
    mlir_ascend(mlir);
    return entry->type;
}
