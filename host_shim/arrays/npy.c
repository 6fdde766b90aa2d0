/* A .npy file is a magic string, a version, a Python dictionary as text, and then the elements. */
#include "arrays/npy.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define MAGIC "\x93NUMPY"
enum { MAGIC_SIZE = 6, HEADER_ALIGNMENT = 64 };

static const char *const type_codes[LAST_TYPE + 1] = {
    [XP_PRED] = "b1", [XP_S8] = "i1",  [XP_S16] = "i2", [XP_S32] = "i4",   [XP_S64] = "i8",
    [XP_U8] = "u1",   [XP_U16] = "u2", [XP_U32] = "u4", [XP_U64] = "u8",   [XP_F16] = "f2",
    [XP_F32] = "f4",  [XP_F64] = "f8", [XP_C64] = "c8", [XP_C128] = "c16",
};

typedef struct {
    const char *at;
    char descr[32];
    bool has_order, is_fortran, has_shape;
    int rank;
    int64_t dims[XP_MAX_RANK];
} Header;

static bool accept(Header *header, const char *word)
{
    header->at += strspn(header->at, " \t\r\n");
    bool is_there = strncmp(header->at, word, strlen(word)) == 0;
    header->at += is_there ? strlen(word) : 0;
    return is_there;
}

static bool read_string(Header *header, char *string, size_t capacity)
{
    const char *quote = accept(header, "'") ? "'" : accept(header, "\"") ? "\"" : NULL;
    size_t length = quote ? strcspn(header->at, quote) : capacity;
    if (length >= capacity)
        return false;
    memcpy(string, header->at, length);
    string[length] = '\0';
    header->at += length;
    return accept(header, quote);
}

static bool read_dims(Header *header)
{
    header->rank = 0;
    if (!accept(header, "("))
        return false;
    for (errno = 0; !accept(header, ")"); accept(header, ",")) {
        if (!isdigit((unsigned char)*header->at) || header->rank == XP_MAX_RANK)
            return false;
        header->dims[header->rank++] = strtoll(header->at, (char **)&header->at, 10);
        accept(header, "L"); /* Python 2 wrote this */
    }
    return !errno;
}

static bool read_entry(Header *header)
{
    char key[16];
    if (!read_string(header, key, sizeof key) || !accept(header, ":"))
        return false;
    if (strcmp(key, "descr") == 0)
        return read_string(header, header->descr, sizeof header->descr);
    if (strcmp(key, "shape") == 0)
        return header->has_shape = read_dims(header);
    header->is_fortran = accept(header, "True");
    header->has_order = header->is_fortran || accept(header, "False");
    return strcmp(key, "fortran_order") == 0 && header->has_order;
}

static xp_error *read_header(Header *header)
{
    bool is_sound = accept(header, "{");
    for (; is_sound && !accept(header, "}"); accept(header, ","))
        is_sound = read_entry(header);
    if (!is_sound && !*header->descr && *header->at == '[')
        return xh_error(XP_INVALID_ARGUMENT, "it holds records; save each field as an array");
    if (!is_sound || !*header->descr || !header->has_order || !header->has_shape)
        return xh_error(XP_DATA_LOSS, "its .npy header is damaged");
    return NULL;
}

static xp_error *read_type(const char *descr, NumpyArray *array)
{
    const char *code = descr + (strchr("<>|=", *descr) != NULL);
    for (xp_type type = 0; type <= LAST_TYPE; type++)
        if (type_codes[type] && strcmp(type_codes[type], code) == 0)
            array->array.type = type;
    if (strcmp(code, "V1") == 0 || strcmp(code, "V2") == 0 || strcmp(code, "f1") == 0)
        array->opaque_size = code[1] - '0';
    if (array->array.type || array->opaque_size)
        return NULL;
    return xh_error(XP_INVALID_ARGUMENT, "its dtype '%s' is not one that XLA computes in", descr);
}

static void reverse_bytes(char *data, int64_t size, int unit)
{
    for (char *part = data; part < data + size; part += unit) {
        for (int i = 0; i < unit / 2; i++) {
            char byte = part[i];
            part[i] = part[unit - 1 - i];
            part[unit - 1 - i] = byte;
        }
    }
}

static const int64_t *column_major_strides(Scope *scope, const Header *header, int element_size)
{
    int64_t *strides = SCOPE_ARRAY(scope, int64_t, header->rank);
    for (int d = 0; d < header->rank; d++)
        strides[d] = d == 0 ? element_size : strides[d - 1] * header->dims[d - 1];
    return strides;
}

static xp_error *read_elements(Scope *scope, const Header *header, Bytes rest, NumpyArray *out)
{
    TRY(read_type(header->descr, out));
    xp_type type = out->array.type;
    int element_size = type ? type_size(type) : out->opaque_size;
    int64_t size;
    TRY(array_byte_size(element_size, header->rank, header->dims, &size));
    if ((uint64_t)size != rest.size)
        return xh_error(
            XP_DATA_LOSS, "%s: it has %zu bytes of elements where its shape needs %" PRId64,
            (uint64_t)size > rest.size ? "the file is cut short" : "the file is too long",
            rest.size, size);
    if (*header->descr == '>')
        reverse_bytes(rest.at, size, type ? type_size(type_part(type)) : element_size);
    for (int64_t i = 0; type == XP_PRED && i < size; i++)
        rest.at[i] = (char)(rest.at[i] != 0);
    out->array = (xp_literal){type, header->rank, header->dims, rest.at};
    if (header->is_fortran)
        out->array.strides = column_major_strides(scope, header, element_size);
    return NULL;
}

bool npy_is_array(Bytes bytes)
{
    return bytes.size >= MAGIC_SIZE && memcmp(bytes.at, MAGIC, MAGIC_SIZE) == 0;
}

xp_error *npy_read(Scope *scope, Bytes bytes, NumpyArray *out_array)
{
    if (!npy_is_array(bytes))
        return xh_error(XP_INVALID_ARGUMENT, "it is not a .npy or .npz file");
    int version = bytes.size > MAGIC_SIZE ? (unsigned char)bytes.at[MAGIC_SIZE] : 1;
    if (version < 1 || version > 3)
        return xh_error(XP_UNIMPLEMENTED, "it has .npy version %d, and 1 to 3 are known", version);
    size_t length_size = version == 1 ? 2 : 4, start = MAGIC_SIZE + 2 + length_size, length = 0;
    if (bytes.size >= start)
        memcpy(&length, bytes.at + start - length_size, length_size);
    if (bytes.size < start + length)
        return xh_error(XP_DATA_LOSS, "the file is cut short in its header");

    Header *header = SCOPE_ARRAY(scope, Header, 1);
    header->at = memcpy(SCOPE_ARRAY(scope, char, length + 1), bytes.at + start, length);
    TRY(read_header(header));
    *out_array = (NumpyArray){0};
    return read_elements(
        scope, header, (Bytes){bytes.at + start + length, bytes.size - start - length}, out_array);
}

static xp_error *write_array(FILE *file, void *context)
{
    enum { START = MAGIC_SIZE + 4 };
    const xp_literal *array = context;
    int size = type_size(array->type);
    char text[128 + XP_MAX_RANK * 22];
    int length = type_codes[array->type] ? sprintf(text, "{'descr': '%c%s'", size == 1 ? '|' : '<',
                                                   type_codes[array->type])
                                         : sprintf(text, "{'descr': '|V%d'", size);
    length += sprintf(text + length, ", 'fortran_order': False, 'shape': (");
    for (int d = 0; d < array->rank; d++)
        length += sprintf(text + length, "%s%" PRId64, d ? ", " : "", array->dims[d]);
    length += sprintf(text + length, "%s), }", array->rank == 1 ? "," : "");
    length += HEADER_ALIGNMENT - (START + length) % HEADER_ALIGNMENT;

    fprintf(file, MAGIC "%c%c%c%c%-*s\n", 1, 0, length & 0xff, length >> 8, length - 1, text);
    return file_writer(file, array->data, (size_t)(array_element_count(array) * size));
}

xp_error *npy_write(const char *path, const xp_literal *array)
{
    return file_write(path, write_array, (void *)array);
}
