/* Decodes the attributes of the builtin and VHLO dialects. Each begins with a code that its dialect
 * gave it for good. What we have no use for stays opaque. */
#include "import/stablehlo/bytecode/bytecode.h"

#include <limits.h>

static MlirAttribute *make(const Cursor *cursor, MlirAttribute value)
{
    return mlir_new_attribute(cursor->file->mlir, value);
}

static MlirAttribute *make_opaque(const Cursor *cursor)
{
    return make(cursor, (MlirAttribute){.kind = MLIR_OPAQUE});
}

static MlirAttribute *read_string(Cursor *cursor)
{
    return mlir_new_string(cursor->file->mlir, cursor_string(cursor));
}

MlirAttribute *cursor_name(Cursor *cursor)
{
    MlirAttribute *attribute = cursor_attribute(cursor);
    if (attribute->kind != MLIR_STRING)
        cursor_fail(cursor, "a name is not a string");
    return attribute;
}

MlirAttribute *cursor_collection(Cursor *cursor, MlirAttributeKind kind)
{
    int count = cursor_count(cursor);
    MlirEntry *entries = ARENA_ARRAY(cursor->file->mlir->scratch, MlirEntry, count);
    for (int i = 0; i < count; i++) {
        if (kind == MLIR_DICTIONARY)
            entries[i].name = cursor_name(cursor)->string;
        entries[i].value = cursor_attribute(cursor);
    }
    return make(cursor, (MlirAttribute){kind, .entries = {entries, count, count}});
}

static MlirAttribute *read_number(Cursor *cursor)
{
    const MlirType *type = cursor_type(cursor);
    if (type->unsupported)
        return make_opaque(cursor);
    ElementType element = type->shape.type;
    uint64_t bits = type_bits(element) <= 8 ? cursor_byte(cursor) : (uint64_t)cursor_signed(cursor);
    if (type_is_float(element))
        return make(cursor, (MlirAttribute){MLIR_FLOAT, type, .float_bits = bits});
    return mlir_new_integer(cursor->file->mlir, type, bits);
}

static MlirAttribute *read_dense(Cursor *cursor, const MlirType *type)
{
    MlirString bytes = cursor_bytes(cursor, cursor_varint(cursor));
    return make(cursor, (MlirAttribute){MLIR_DENSE, type, .bytes = bytes});
}

static MlirAttribute *read_dense_array(Cursor *cursor)
{
    const MlirType *element = cursor_type(cursor);
    IntList dims = INT_LIST(cursor_count(cursor));
    return read_dense(cursor, mlir_tensor_type(cursor->file->mlir, element, dims, (IntList){0}));
}

/* A blob is its alignment, its size, padding, and its bytes. */
static MlirAttribute *read_dense_resource(Cursor *cursor)
{
    Bytecode *file = cursor->file;
    const MlirType *type = cursor_type(cursor);
    int index = cursor_check_index(cursor, cursor_varint(cursor), file->resources.count);
    Cursor blob = cursor_over(file, file->resources.at[index]);
    cursor_varint(&blob);
    MlirString bytes = cursor_bytes(&blob, cursor_varint(&blob));
    bytes.at = (const char *)blob.end - bytes.length;
    return make(cursor, (MlirAttribute){MLIR_DENSE, type, .bytes = bytes});
}

static MlirAttribute *read_file_location(Cursor *cursor, bool is_range)
{
    MlirAttribute location = {MLIR_LOCATION, .location.file = cursor_name(cursor)};
    if (!is_range || cursor_count(cursor) > 0)
        location.location.line = (int)(cursor_varint(cursor) & INT_MAX);
    return make(cursor, location);
}

/* A call site stands for its callee, without its callers. JAX wraps one in another for each level
 * of a program, inlined functions included, so they are followed without recursion. */
static MlirAttribute *read_callee(Cursor site, uint64_t call_site_code)
{
    Bytecode *file = site.file;
    for (int steps = 0; steps < file->attributes.count; steps++) {
        int index = cursor_check_index(&site, cursor_varint(&site), file->attributes.count);
        const BytecodeEntry *callee = &file->attributes.at[index];
        site = cursor_over(file, callee->bytes);
        if (callee->attribute || callee->is_text || callee->dialect != DIALECT_BUILTIN ||
            cursor_varint(&site) != call_site_code)
            return bytecode_attribute(&site, (uint64_t)index);
    }
    cursor_fail(&site, "a call site is its own callee");
}

static MlirAttribute *read_builtin_attribute(Cursor *cursor, uint64_t code)
{
    enum {
        ARRAY,
        DICTIONARY,
        STRING,
        TYPED_STRING,
        SYMBOL,
        NESTED_SYMBOL,
        TYPE,
        UNIT,
        INTEGER,
        FLOAT,
        CALL_SITE,
        FILE_LINE,
        FUSED,
        FUSED_WITH_METADATA,
        NAME,
        UNKNOWN_LOCATION,
        DENSE_RESOURCE,
        DENSE_ARRAY,
        DENSE,
        FILE_RANGE = 22
    };
    switch (code) {
    case ARRAY: return cursor_collection(cursor, MLIR_ARRAY);
    case DICTIONARY: return cursor_collection(cursor, MLIR_DICTIONARY);
    case STRING:
    case TYPED_STRING: return read_string(cursor);
    case SYMBOL: return cursor_name(cursor);
    case TYPE: return make(cursor, (MlirAttribute){MLIR_TYPE, .type = cursor_type(cursor)});
    case UNIT: return make(cursor, (MlirAttribute){.kind = MLIR_UNIT});
    case INTEGER:
    case FLOAT: return read_number(cursor);
    case CALL_SITE: return read_callee(*cursor, code);
    case FILE_LINE:
    case FILE_RANGE: return read_file_location(cursor, code == FILE_RANGE);
    case FUSED:
    case FUSED_WITH_METADATA:
        return cursor_count(cursor) ? cursor_attribute(cursor) : make_opaque(cursor);
    case NAME: {
        MlirAttribute location = {MLIR_LOCATION, .location.name = cursor_name(cursor)};
        location.location.inner = cursor_attribute(cursor);
        return make(cursor, location);
    }
    case DENSE_RESOURCE: return read_dense_resource(cursor);
    case DENSE_ARRAY: return read_dense_array(cursor);
    case DENSE: return read_dense(cursor, cursor_type(cursor));
    default: return make_opaque(cursor);
    }
}

/* `names` lists the enumerators in the order of their numbers. */
static MlirAttribute *read_enumerator(Cursor *cursor, const char *names)
{
    for (uint64_t skip = cursor_varint(cursor); skip > 0; skip--) {
        names += strcspn(names, " ");
        if (!*names++)
            cursor_fail(cursor, "an enumerator is out of range");
    }
    return mlir_new_string(cursor->file->mlir, (MlirString){names, strcspn(names, " ")});
}

static MlirAttribute *read_alias(Cursor *cursor)
{
    Mlir *mlir = cursor->file->mlir;
    MlirAttribute *alias = make(cursor, (MlirAttribute){.kind = MLIR_DICTIONARY});
    MlirEntries *entries = &alias->entries;
    mlir_add(mlir, entries, "output_tuple_indices",
             mlir_new_list(mlir, cursor_signed_list(cursor)));
    mlir_add(mlir, entries, "operand_index", mlir_new_int64(mlir, cursor_signed(cursor)));
    mlir_add(mlir, entries, "operand_tuple_indices",
             mlir_new_list(mlir, cursor_signed_list(cursor)));
    return alias;
}

static MlirAttribute *read_bounds(Cursor *cursor)
{
    Mlir *mlir = cursor->file->mlir;
    MlirAttribute *encoding = make(cursor, (MlirAttribute){.kind = MLIR_DICTIONARY});
    mlir_add(mlir, &encoding->entries, "bounds", mlir_new_list(mlir, cursor_signed_list(cursor)));
    return encoding;
}

static MlirAttribute *read_sub_axis(Cursor *cursor)
{
    int64_t before = cursor_signed(cursor);
    return mlir_new_list(cursor->file->mlir, INT_LIST(before, cursor_signed(cursor)));
}

static MlirAttribute *read_size(Cursor *cursor)
{
    return mlir_new_int64(cursor->file->mlir, cursor_signed(cursor));
}

static MlirAttribute *read_flagged(Cursor *cursor)
{
    return cursor_varint(cursor) ? cursor_attribute(cursor) : NULL;
}

/* A dictionary of an attribute, and of what `read_second` finds after it, if anything. */
static MlirAttribute *read_pair(Cursor *cursor, const char *first, const char *second,
                                MlirAttribute *(*read_second)(Cursor *cursor))
{
    MlirAttribute *pair = make(cursor, (MlirAttribute){.kind = MLIR_DICTIONARY});
    mlir_add(cursor->file->mlir, &pair->entries, first, cursor_attribute(cursor));
    MlirAttribute *value = read_second(cursor);
    if (value)
        mlir_add(cursor->file->mlir, &pair->entries, second, value);
    return pair;
}

static MlirAttribute *read_vhlo_attribute(Cursor *cursor, uint64_t code)
{
    enum {
        ARRAY = 1,
        BOOLEAN,
        DIRECTION,
        COMPARISON,
        API_VERSION,
        DICTIONARY,
        FFT,
        FLOAT,
        INTEGER,
        ALIAS,
        PRECISION,
        ALGORITHM,
        DISTRIBUTION,
        STRING,
        DENSE,
        TRANSPOSE,
        TYPE,
        BOUNDS,
        SUB_AXIS = 21,
        AXIS,
        MESH_GROUPS,
        MESH_AXIS,
        MESH
    };
    Mlir *mlir = cursor->file->mlir;
    switch (code) {
    case ARRAY: return cursor_collection(cursor, MLIR_ARRAY);
    case BOOLEAN:
        return mlir_new_integer(mlir, mlir_scalar_type(mlir, TYPE_PRED), cursor_varint(cursor));
    case DIRECTION: return read_enumerator(cursor, "EQ NE GE GT LE LT");
    case COMPARISON:
        return read_enumerator(cursor, "NOTYPE FLOAT TOTALORDER SIGNED UNSIGNED WEAKORDER");
    case API_VERSION: return mlir_new_int64(mlir, (int64_t)cursor_varint(cursor));
    case DICTIONARY: return cursor_collection(cursor, MLIR_DICTIONARY);
    case FFT: return read_enumerator(cursor, "FFT IFFT RFFT IRFFT");
    case FLOAT:
    case INTEGER: return read_number(cursor);
    case ALIAS: return read_alias(cursor);
    case PRECISION: return read_enumerator(cursor, "DEFAULT HIGH HIGHEST");
    case ALGORITHM: return read_enumerator(cursor, "DEFAULT THREE_FRY PHILOX");
    case DISTRIBUTION: return read_enumerator(cursor, "INVALID UNIFORM NORMAL");
    case STRING: return read_string(cursor);
    case DENSE: return read_dense(cursor, cursor_type(cursor));
    case TRANSPOSE: return read_enumerator(cursor, "INVALID NO_TRANSPOSE TRANSPOSE ADJOINT");
    case TYPE: return make(cursor, (MlirAttribute){MLIR_TYPE, .type = cursor_type(cursor)});
    case BOUNDS: return read_bounds(cursor);
    case SUB_AXIS: return read_sub_axis(cursor);
    case AXIS: return read_pair(cursor, "name", "sub_axis_info", read_flagged);
    case MESH_GROUPS: return read_pair(cursor, "mesh", "axes", cursor_attribute);
    case MESH_AXIS: return read_pair(cursor, "name", "size", read_size);
    case MESH: return read_pair(cursor, "axes", "device_ids", cursor_optional_attribute);
    default: return make_opaque(cursor);
    }
}

MlirAttribute *bytecode_attribute(const Cursor *cursor, uint64_t index)
{
    Bytecode *file = cursor->file;
    BytecodeEntry *entry =
        &file->attributes.at[cursor_check_index(cursor, index, file->attributes.count)];
    if (entry->attribute)
        return entry->attribute;

    Cursor inner = cursor_over(file, entry->bytes);
    mlir_descend(file->mlir);
    switch (entry->is_text ? DIALECT_OTHER : entry->dialect) {
    case DIALECT_BUILTIN:
        entry->attribute = read_builtin_attribute(&inner, cursor_varint(&inner));
        break;
    case DIALECT_VHLO: entry->attribute = read_vhlo_attribute(&inner, cursor_varint(&inner)); break;
    case DIALECT_SDY:
        entry->attribute = bytecode_shardy_attribute(&inner, cursor_varint(&inner));
        break;
    case DIALECT_OTHER: entry->attribute = make_opaque(cursor); break;
    }
    mlir_ascend(file->mlir);
    return entry->attribute;
}
