#include "arrays/array.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

xp_error *array_byte_size(int element_size, int rank, const int64_t *dims, int64_t *out_size)
{
    /* An empty dimension counts as one at first, so that no stride overflows either. */
    int64_t size = element_size;
    bool is_empty = false;
    for (int d = 0; d < rank; d++) {
        is_empty |= dims[d] == 0;
        if (dims[d] < 0 || __builtin_mul_overflow(size, dims[d] ? dims[d] : 1, &size))
            return xh_error(XP_RESOURCE_EXHAUSTED, "the array has more than 2^63 bytes");
    }
    *out_size = is_empty ? 0 : size;
    return NULL;
}

xp_error *array_create(Scope *scope, xp_shape shape, xp_literal *out_array)
{
    if (type_facts(shape.type)->kind == KIND_NONE && shape.type != XP_TOKEN)
        return xh_error(XP_UNIMPLEMENTED, "xla-host does not know the element type %d", shape.type);
    int64_t size, *dims = SCOPE_ARRAY(scope, int64_t, shape.rank);
    for (int d = 0; d < shape.rank; d++)
        dims[d] = shape.dims[d];
    *out_array = (xp_literal){shape.type, shape.rank, dims};
    TRY(array_byte_size(type_size(shape.type), shape.rank, dims, &size));
    return scope_allocate_data(scope, size, &out_array->data);
}

xp_error *array_narrow(Scope *scope, const xp_literal *array, xp_type type, xp_literal *out_array)
{
    TRY(array_create(scope, (xp_shape){type, array->rank, array->dims}, out_array));
    int64_t *strides = array->strides ? SCOPE_ARRAY(scope, int64_t, array->rank) : NULL;
    for (int d = 0; strides && d < array->rank; d++)
        strides[d] = array->strides[d] / 2;
    out_array->strides = strides;

    xp_type wide = type_part(array->type), narrow = type_part(type);
    int64_t count = array_element_count(array) * (narrow == type ? 1 : 2);
    for (int64_t i = 0; i < count; i++) {
        const char *from = (const char *)array->data + i * 8;
        char *to = (char *)out_array->data + i * 4;
        if (wide == XP_F64) {
            element_write(narrow, to, element_value(wide, from));
            continue;
        }
        uint64_t bits = element_read_bits(wide, from);
        memcpy(to, &(uint32_t){(uint32_t)bits}, 4);
        if (element_read_bits(narrow, to) == bits)
            continue;
        bool is_negative = wide == XP_S64 && (int64_t)bits < 0;
        return xh_error(XP_INVALID_ARGUMENT, "it holds %s%" PRIu64 ", which does not fit %s",
                        is_negative ? "-" : "", is_negative ? -bits : bits, type_facts(type)->name);
    }
    return NULL;
}

xp_shape array_shape(const xp_literal *array)
{
    return (xp_shape){array->type, array->rank, array->dims};
}

int64_t array_element_count(const xp_literal *array)
{
    int64_t count = 1;
    for (int d = 0; d < array->rank; d++)
        count *= array->dims[d];
    return count;
}

static void print_shape(FILE *file, xp_shape shape)
{
    bool is_tuple = shape.type == XP_TUPLE;
    fprintf(file, "%s%c", is_tuple ? "" : type_facts(shape.type)->name, is_tuple ? '(' : '[');
    for (int i = 0; i < shape.rank; i++) {
        fputs(i == 0 ? "" : is_tuple ? ", " : ",", file);
        if (is_tuple)
            print_shape(file, shape.elements[i]);
        else
            fprintf(file, "%s%" PRId64, shape.bounded >> i & 1 ? "<=" : "", shape.dims[i]);
    }
    fputs(is_tuple ? ")" : "]", file);
}

const char *shape_text(Scope *scope, xp_shape shape)
{
    char *text = NULL;
    size_t length;
    FILE *file = open_memstream(&text, &length);
    if (file) {
        print_shape(file, shape);
        fclose(file);
    }
    scope_own(scope, text);
    return text ? text : "?";
}

xp_error *shape_parse(Scope *scope, const char **text, xp_shape *out_shape)
{
    size_t length = strcspn(*text, "[");
    *out_shape = (xp_shape){(*text)[length] ? type_named(*text, length) : 0};
    if (!out_shape->type)
        return NULL;
    int64_t *dims = SCOPE_ARRAY(scope, int64_t, XP_MAX_RANK);
    out_shape->dims = dims;
    char *at = (char *)*text + length + 1;
    for (errno = 0; *at != ']'; at += *at == ',') {
        at += strspn(at, " ");
        if (!isdigit((unsigned char)*at) || out_shape->rank == XP_MAX_RANK)
            return xh_error(XP_INVALID_ARGUMENT, "expected a shape such as f32[2,3]");
        dims[out_shape->rank++] = strtoll(at, &at, 10);
    }
    *text = at + 1;
    return errno ? xh_error(XP_INVALID_ARGUMENT, "a dimension is too large") : NULL;
}

static void print_rows(FILE *file, const xp_literal *array, int dimension, const char **next,
                       bool as_json)
{
    if (dimension == array->rank) {
        element_print(file, array->type, *next, as_json);
        *next += type_size(array->type);
        return;
    }
    fputc('[', file);
    for (int64_t i = 0; i < array->dims[dimension]; i++) {
        fputs(i ? ", " : "", file);
        print_rows(file, array, dimension + 1, next, as_json);
    }
    fputc(']', file);
}

void array_print(FILE *file, const xp_literal *array, bool as_json)
{
    if (array_element_count(array) == 0)
        fputs("[]", file);
    else
        print_rows(file, array, 0, &(const char *){array->data}, as_json);
}

typedef struct {
    const char *at;
    xp_type type;
    int rank; /* -1 until the depth of the elements is known */
    int64_t dims[XP_MAX_RANK], count;
    char *elements;
} Reader;

static char peek(Reader *reader)
{
    reader->at += strspn(reader->at, " \t\r\n");
    return *reader->at;
}

static xp_error *ragged(void)
{
    return xh_error(XP_INVALID_ARGUMENT, "the rows are not all alike");
}

static xp_error *read_rows(Reader *reader, int depth)
{
    if (peek(reader) != '[' && peek(reader) != '{') {
        if (reader->rank >= 0 && reader->rank != depth)
            return ragged();
        reader->rank = depth;
        return element_parse(&reader->at, reader->type,
                             reader->elements + reader->count++ * type_size(reader->type));
    }
    if (depth == XP_MAX_RANK)
        return xh_error(XP_INVALID_ARGUMENT, "there are more than %d dimensions", XP_MAX_RANK);
    char closer = *reader->at++ == '[' ? ']' : '}';
    int64_t size = 0;
    for (; peek(reader) != closer; size++) {
        if (!*reader->at)
            return xh_error(XP_INVALID_ARGUMENT, "a '%c' is missing at the end", closer);
        TRY(read_rows(reader, depth + 1));
        reader->at += peek(reader) == ',';
    }
    reader->at++;
    reader->rank = reader->rank < 0 ? depth + 1 : reader->rank;
    if (depth >= reader->rank || (reader->dims[depth] >= 0 && reader->dims[depth] != size))
        return ragged();
    reader->dims[depth] = size;
    return NULL;
}

static bool has_dims(const Reader *reader, xp_shape shape)
{
    for (int d = 0; d < shape.rank && d < reader->rank; d++)
        if (reader->dims[d] != shape.dims[d])
            return false;
    return reader->rank == shape.rank;
}

xp_error *array_parse(Scope *scope, const char *text, xp_shape shape, bool is_binding,
                      xp_literal *out_array)
{
    size_t size = (size_t)type_size(shape.type);
    Reader reader = {text, shape.type, -1,
                     .elements = scope_allocate(scope, strlen(text) + 1, size)};
    for (int d = 0; d < XP_MAX_RANK; d++)
        reader.dims[d] = -1;
    TRY(read_rows(&reader, 0));
    if (peek(&reader))
        return xh_error(XP_INVALID_ARGUMENT, "expected the end at '%.20s'", reader.at);

    xp_shape written = {shape.type, reader.rank, reader.dims};
    int64_t shape_size;
    TRY(array_byte_size(1, shape.rank, shape.dims, &shape_size));
    bool takes_shape = is_binding || (reader.count == 0 && shape_size == 0);
    TRY(array_create(scope, takes_shape ? shape : written, out_array));
    int64_t count = array_element_count(out_array);
    bool is_flat = reader.rank == 0 || (reader.rank == 1 && reader.count == count);
    if (is_binding && !is_flat && !has_dims(&reader, shape))
        return xh_error(XP_INVALID_ARGUMENT, "the values make %s, and not %s",
                        shape_text(scope, written), shape_text(scope, shape));
    for (int64_t i = 0; i < count; i++)
        memcpy((char *)out_array->data + i * size, reader.elements + (reader.rank ? i * size : 0),
               size);
    return NULL;
}

/* SplitMix64. */
static uint64_t next_bits(uint64_t *state)
{
    uint64_t bits = *state += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

xp_error *array_random(Scope *scope, xp_shape shape, uint64_t seed, int position,
                       xp_literal *out_array)
{
    TRY(array_create(scope, shape, out_array));
    xp_type part = type_part(shape.type);
    const TypeFacts *facts = type_facts(part);
    int value_bits =
        facts->kind == KIND_PRED ? 1 : facts->format.bits - (facts->kind == KIND_SIGNED);
    bool has_sign = facts->format.exponent_bits + facts->format.mantissa_bits < facts->format.bits;
    int64_t count = array_element_count(out_array) * (part == shape.type ? 1 : 2);
    uint64_t state = next_bits(&seed) ^ next_bits(&(uint64_t){(uint64_t)~position});
    for (int64_t i = 0; i < count; i++) {
        double unit = ldexp((double)(next_bits(&state) >> 11), -53);
        double value = facts->kind == KIND_FLOAT
                           ? 2 * unit - 1
                           : floor(ldexp(unit, value_bits < 3 ? value_bits : 3));
        element_write(part, (char *)out_array->data + i * type_size(part),
                      has_sign ? value : fabs(value));
    }
    return NULL;
}
