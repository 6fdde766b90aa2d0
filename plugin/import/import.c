/* Tells a program's format from its bytes, and hands it to the reader of that format. */
#include "import/import.h"

#include "base/integer.h"
#include "hlo/verifier.h"
#include "import/stablehlo/mlir.h"

typedef Status FormatReader(Arena *arena, const ProgramSource *source, HloModule **out_module);

static bool starts_with(MlirString bytes, const char *prefix)
{
    size_t length = strlen(prefix);
    return bytes.length >= length && memcmp(bytes.at, prefix, length) == 0;
}

static MlirString after(MlirString bytes, size_t count)
{
    return (MlirString){bytes.at + count, bytes.length - count};
}

/* PowerShell saves what a command prints as UTF-16. */
static MlirString from_utf16(Arena *arena, MlirString bytes)
{
    const uint8_t *units = (const uint8_t *)bytes.at;
    bool big_endian = units[0] == 0xFE;
    char *text = ARENA_ARRAY(arena, char, bytes.length / 2 * 3);
    size_t length = 0;
    for (size_t i = 2; i + 1 < bytes.length; i += 2) {
        unsigned code = (unsigned)units[i + !big_endian] << 8 | units[i + big_endian];
        if (code >> 10 == 0xD800 >> 10 && i + 3 < bytes.length) {
            i += 2;
            unsigned low = (units[i + !big_endian] & 3U) << 8 | units[i + big_endian];
            code = 0x10000 + ((code & 0x3FF) << 10 | low);
        }
        int trailing = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
        text[length++] = (char)((trailing ? 0xFF80 >> trailing : 0) | code >> 6 * trailing);
        while (trailing--)
            text[length++] = (char)(0x80 | (code >> 6 * trailing & 0x3F));
    }
    return (MlirString){text, length};
}

/* Drops what may end a text: a C string's terminator, or the Ctrl-Z of DOS. */
static MlirString trim_ending(MlirString text)
{
    while (text.length && (text.at[text.length - 1] == '\0' || text.at[text.length - 1] == '\x1A'))
        text.length--;
    return text;
}

/* Text has no control characters, and a protobuf is full of them. Returns the first, or NULL. */
static const char *find_control(MlirString text)
{
    for (const char *at = text.at; at < text.at + text.length; at++)
        if ((uint8_t)*at < ' ' && (*at < '\t' || *at > '\r'))
            return at;
    return NULL;
}

/* It starts with the key of a module's name, its entry's name or its computations. */
static bool is_proto(MlirString bytes)
{
    return (starts_with(bytes, "\x0A") || starts_with(bytes, "\x12") ||
            starts_with(bytes, "\x1A")) &&
           find_control(trim_ending(bytes));
}

bool import_is_proto(const ProgramSource *source)
{
    return is_proto((MlirString){source->bytes, source->size});
}

static Status refuse_control(MlirString text, const char *control)
{
    int line = 1;
    for (const char *at = text.at; at < control; at++)
        line += *at == '\n';
    return status_error(CODE_INVALID_ARGUMENT,
                        "the program is in no binary format that we know, and is not plain text: "
                        "line %d has the byte 0x%02x",
                        line, *control);
}

static MlirString skip_preamble(MlirString text)
{
    while (text.length) {
        const char *ending = starts_with(text, "//") ? "\n" : starts_with(text, "/*") ? "*/" : NULL;
        if (ending) {
            text = after(text, 2);
            while (text.length && !starts_with(text, ending) && (ending[1] || *text.at != '\r'))
                text = after(text, 1);
            text = after(text, text.length ? strlen(ending) : 0);
        } else if ((uint8_t)*text.at <= ' ' || (uint8_t)*text.at >= 0x80) {
            text = after(text, 1);
        } else {
            break;
        }
    }
    return text;
}

static bool is_mlir(MlirString text)
{
    static const char *const openings[] = {"module", "builtin.", "func.", "sdy.", "\"", "#", "!"};
    for (int i = 0; i < COUNT_OF(openings); i++)
        if (starts_with(text, openings[i]))
            return true;
    return false;
}

static bool is_bytecode(MlirString bytes)
{
    return starts_with(bytes, MLIR_MAGIC) || mlir_is_export(bytes);
}

/* Leaves `*bytes` as the reader wants them. */
static Status choose_reader(Arena *arena, MlirString *bytes, FormatReader **out_reader)
{
    *out_reader = import_stablehlo_bytecode;
    if (is_bytecode(*bytes))
        return STATUS_OK;
    *out_reader = import_hlo_proto;
    if (is_proto(*bytes))
        return STATUS_OK;
    if (starts_with(*bytes, "\xFF\xFE") || starts_with(*bytes, "\xFE\xFF"))
        *bytes = from_utf16(arena, *bytes);
    MlirString text = trim_ending(*bytes);
    const char *control = find_control(text);

    /* Text with a stray control character goes to its own reader, which knows where one matters. */
    MlirString opening = skip_preamble(text);
    if (control && !is_mlir(opening) && !starts_with(opening, "HloModule"))
        return refuse_control(text, control);
    if (!opening.length)
        return status_error(CODE_INVALID_ARGUMENT, "the program is empty");
    *bytes = text;
    *out_reader = is_mlir(opening) ? import_stablehlo_text : import_hlo_text;
    return STATUS_OK;
}

typedef struct {
    Arena *arena;
    ProgramSource source;
    HloModule *module;
} Import;

static Status read_and_verify(void *context)
{
    Import *import = context;
    MlirString bytes = {import->source.bytes, import->source.size};
    /* Lines, columns and a protobuf's lengths are counted in 32 bits. */
    if (bytes.length > INT32_MAX && !is_bytecode(bytes))
        return status_error(CODE_RESOURCE_EXHAUSTED,
                            "the program is too large: only bytecode may take 2 GiB or more");
    FormatReader *read;
    TRY(choose_reader(import->arena, &bytes, &read));
    import->source.bytes = bytes.at;
    import->source.size = bytes.length;
    TRY(read(import->arena, &import->source, &import->module));
    return hlo_verify(import->module);
}

Status import_program(Arena *arena, const ProgramSource *source, HloModule **out_module)
{
    Import import = {arena, *source};
    TRY(arena_guard(read_and_verify, &import));
    *out_module = import.module;
    return STATUS_OK;
}
