/* Making MLIR's attributes, and reading them as the values that HLO wants. */
#include "import/stablehlo/mlir.h"

#include "base/integer.h"

/* No list of integers in a sound program comes near this, and a splat could ask for any length. */
enum { MAX_LIST = 1 << 16 };

MlirAttribute *mlir_new_attribute(Mlir *mlir, MlirAttribute value)
{
    return ARENA_COPY(mlir->scratch, &value, 1);
}

MlirAttribute *mlir_new_string(Mlir *mlir, MlirString string)
{
    return mlir_new_attribute(mlir, (MlirAttribute){MLIR_STRING, .string = string});
}

MlirAttribute *mlir_new_integer(Mlir *mlir, const MlirType *type, uint64_t value)
{
    ElementType element = type->shape.type;
    if (!type_is_integer(element) && element != TYPE_PRED)
        return mlir_new_attribute(mlir, (MlirAttribute){.kind = MLIR_OPAQUE});
    int unused = 64 - type_bits(element);
    int64_t integer = type_kind(element) == KIND_SIGNED ? (int64_t)(value << unused) >> unused
                                                        : (int64_t)(value << unused >> unused);
    return mlir_new_attribute(mlir, (MlirAttribute){MLIR_INTEGER, type, .integer = integer});
}

MlirAttribute *mlir_new_int64(Mlir *mlir, int64_t value)
{
    static const MlirType int64 = {.shape = {.type = TYPE_S64}};
    return mlir_new_integer(mlir, &int64, (uint64_t)value);
}

MlirAttribute *mlir_new_list(Mlir *mlir, IntList list)
{
    MlirAttribute *array = mlir_new_attribute(mlir, (MlirAttribute){.kind = MLIR_ARRAY});
    for (int i = 0; i < list.count; i++)
        mlir_add(mlir, &array->entries, "", mlir_new_int64(mlir, list.at[i]));
    return array;
}

void mlir_add(Mlir *mlir, MlirEntries *entries, const char *name, MlirAttribute *value)
{
    VECTOR_PUSH(mlir->scratch, entries, (MlirEntry){mlir_string(name), value});
}

MlirAttribute *mlir_find(const MlirEntries *entries, const char *name)
{
    MlirString wanted = mlir_string(name);
    for (int i = 0; i < entries->count; i++)
        if (mlir_string_equal(entries->at[i].name, wanted))
            return entries->at[i].value;
    return NULL;
}

MlirAttribute *mlir_member(const MlirAttribute *dictionary, const char *name)
{
    bool searchable = dictionary && dictionary->kind == MLIR_DICTIONARY;
    return searchable ? mlir_find(&dictionary->entries, name) : NULL;
}

static void expect_kind(Mlir *mlir, const MlirAttribute *attribute, MlirAttributeKind kind,
                        const char *name, const char *expected)
{
    if (!attribute)
        MLIR_INVALID(mlir, "the attribute %s is missing", name);
    if (attribute->kind != kind)
        MLIR_INVALID(mlir, "the attribute %s must be %s", name, expected);
}

int64_t mlir_integer(Mlir *mlir, const MlirAttribute *attribute, const char *name)
{
    expect_kind(mlir, attribute, MLIR_INTEGER, name, "an integer");
    return attribute->integer;
}

int mlir_enumerator(Mlir *mlir, const MlirAttribute *attribute, const char *name, const char *names)
{
    int position =
        attribute->kind == MLIR_STRING ? mlir_word_position(names, attribute->string) : -1;
    if (position < 0)
        MLIR_INVALID(mlir, "the attribute %s must be one of: %s", name, names);
    return position;
}

const char *mlir_keep_string(Mlir *mlir, MlirAttribute *attribute, const char *name)
{
    expect_kind(mlir, attribute, MLIR_STRING, name, "a string");
    if (!attribute->kept)
        attribute->kept = arena_string(mlir->arena, attribute->string.at, attribute->string.length);
    return attribute->kept;
}

/* Booleans come a byte each or a bit each. A lone byte is 0xFF when it stands for all being true,
 * which tells it from the packed form of up to eight. */
static bool is_bit_packed(Shape shape, MlirString bytes)
{
    size_t count = (size_t)shape_element_count(shape);
    return type_bits(shape.type) == 1 && count > 1 && bytes.length == (count + 7) / 8 &&
           !(bytes.length == 1 && (bytes.at[0] == 0 || (uint8_t)bytes.at[0] == 0xFF));
}

/* Such a constant need not be aligned. It is only ever copied, or read an element at a time. */
static bool may_stay_in_source(const Mlir *mlir, MlirString bytes)
{
    enum { SMALLEST_UNCOPIED = 64 << 10 };
    return mlir->source->is_kept && bytes.length >= SMALLEST_UNCOPIED &&
           (uintptr_t)bytes.at - (uintptr_t)mlir->source->bytes < mlir->source->size;
}

static Literal dense_literal(Mlir *mlir, Shape shape, MlirString bytes, const char *name,
                             bool allow_splat)
{
    size_t size = (size_t)type_size(shape.type), count = (size_t)shape_element_count(shape);
    bool packed = is_bit_packed(shape, bytes), splat = !packed && bytes.length == size;
    if (!packed && !splat && bytes.length != count * size)
        MLIR_INVALID(mlir, "the attribute %s has %zu bytes, which do not make %s", name,
                     bytes.length, shape_string(mlir->scratch, shape));
    if (splat && allow_splat && count > 1) {
        shape = shape_scalar(shape.type);
        count = 1;
    }
    if (splat && count > MAX_LIST)
        MLIR_INVALID(mlir, "the attribute %s is too long", name);
    if (allow_splat && !splat && type_bits(shape.type) >= 8 && may_stay_in_source(mlir, bytes))
        return (Literal){shape, (void *)bytes.at};

    uint8_t *data = splat || packed ? arena_allocate(mlir->arena, count, size)
                                    : arena_copy(mlir->arena, bytes.at, count, size);
    for (size_t i = 0; splat && i < count; i++)
        memcpy(data + i * size, bytes.at, size);
    for (size_t i = 0; packed && i < count; i++)
        data[i] = (uint8_t)bytes.at[i / 8] >> (i % 8);
    for (size_t i = 0; type_bits(shape.type) < 8 && i < count; i++)
        data[i] &= (1 << type_bits(shape.type)) - 1;
    return (Literal){shape, data};
}

Literal mlir_literal(Mlir *mlir, const MlirAttribute *attribute, const char *name, bool allow_splat)
{
    if (attribute && (attribute->kind == MLIR_INTEGER || attribute->kind == MLIR_FLOAT)) {
        Shape shape = shape_scalar(attribute->type->shape.type);
        MlirString bits = {(const char *)&attribute->float_bits, (size_t)type_size(shape.type)};
        return dense_literal(mlir, shape, bits, name, false);
    }
    expect_kind(mlir, attribute, MLIR_DENSE, name, "a dense array");
    const MlirType *type = attribute->type;
    if (type->unsupported)
        mlir_fail(mlir, CODE_UNIMPLEMENTED, "%s is not supported", type->unsupported);
    if (type->symbolic || type->shape.bounded || type_kind(type->shape.type) == KIND_OTHER)
        MLIR_INVALID(mlir, "the attribute %s must be a tensor of a fixed shape", name);
    return dense_literal(mlir, type->shape, attribute->bytes, name, allow_splat);
}

static IntList dense_list(Mlir *mlir, const MlirAttribute *attribute, const char *name)
{
    Literal literal = mlir_literal(mlir, attribute, name, false);
    int64_t count = shape_element_count(literal.shape);
    ElementType type = literal.shape.type;
    if (count > MAX_LIST || (!type_is_integer(type) && type != TYPE_PRED))
        MLIR_INVALID(mlir, "the attribute %s must be a short list of integers", name);
    if (type == TYPE_S64)
        return (IntList){(int)count, literal.data};
    int64_t *values = ARENA_ARRAY(mlir->arena, int64_t, count);
    for (int64_t i = 0; i < count; i++)
        values[i] = literal_get_integer(literal, i);
    return (IntList){(int)count, values};
}

IntList mlir_list(Mlir *mlir, const MlirAttribute *attribute, const char *name)
{
    if (!attribute)
        return (IntList){0};
    if (attribute->kind == MLIR_DENSE)
        return dense_list(mlir, attribute, name);
    expect_kind(mlir, attribute, MLIR_ARRAY, name, "a list of integers");

    VECTOR(int64_t) values = {0};
    for (int i = 0; i < attribute->entries.count; i++) {
        const MlirAttribute *item = attribute->entries.at[i].value;
        bool is_row = item->kind == MLIR_ARRAY;
        for (int j = 0; j < (is_row ? item->entries.count : 1); j++) {
            if (values.count == MAX_LIST)
                MLIR_INVALID(mlir, "the attribute %s is too long", name);
            const MlirAttribute *number = is_row ? item->entries.at[j].value : item;
            VECTOR_PUSH(mlir->arena, &values, mlir_integer(mlir, number, name));
        }
    }
    return (IntList){values.count, values.at};
}

static bool is_string(const MlirAttribute *attribute)
{
    return attribute && attribute->kind == MLIR_STRING && attribute->string.length;
}

/* JAX nests the name of the primitive (which ends in a colon), the scope, and the call stack from
 * its innermost frame. The readers drop the callers, so what is left is a chain. */
const HloLocation *mlir_location(Mlir *mlir, MlirAttribute *attribute)
{
    if (!attribute || attribute->kind != MLIR_LOCATION)
        return NULL;
    if (attribute->kept)
        return attribute->kept;

    HloLocation location = {0};
    const MlirAttribute *link = attribute;
    for (int i = 0; i < MLIR_MAX_DEPTH && link && link->kind == MLIR_LOCATION; i++) {
        MlirAttribute *name = link->location.name, *file = link->location.file;
        if (!location.scope && is_string(name) && name->string.at[name->string.length - 1] != ':')
            location.scope = mlir_keep_string(mlir, name, "name");
        if (is_string(file)) {
            location.file = mlir_keep_string(mlir, file, "file");
            location.line = link->location.line;
        }
        link = link->location.inner;
    }
    if (location.file || location.scope)
        attribute->kept = ARENA_COPY(mlir->arena, &location, 1);
    return attribute->kept;
}
