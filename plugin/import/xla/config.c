/* Reads the constants of an FFI call: {name = 1 : i32, sizes = array<i64: 2, 3>, mode = "fast"}. */
#include <stdlib.h>

#include "import/hlo_text/scanner.h"
#include "import/xla/xla.h"

enum { MAX_CONFIG_DEPTH = 64 };

static Status parse_type(Scanner *scanner, ElementType *out_type)
{
    bool is_complex = scan_accept_word(scanner, "complex") && scan_accept(scanner, '<');
    const char *start = scanner->at;
    TextSpan name = scan_name(scanner);
    if (!type_from_mlir_name(name.at, name.length, out_type))
        return scan_error(scanner, start, "'%.*s' is not an element type", SPAN_ARGUMENTS(name));
    if (!is_complex)
        return STATUS_OK;
    *out_type = *out_type == TYPE_F64 ? TYPE_C128 : TYPE_C64;
    return scan_expect(scanner, '>');
}

/* MLIR spells a float in hexadecimal, as its bits, when decimals would lose something. */
static Status parse_element(Scanner *scanner, Literal literal, int64_t index)
{
    if (scan_peek(scanner) != '0' || scanner->at[1] != 'x' || type_is_complex(literal.shape.type))
        return scan_element(scanner, literal, index);
    uint64_t bits = 0;
    for (scanner->at += 2; hex_digit_value(*scanner->at) >= 0; scanner->at++)
        bits = bits << 4 | (uint64_t)hex_digit_value(*scanner->at);
    literal_set_bits(literal, index, bits);
    return STATUS_OK;
}

/* Reads elements up to `closer` into a vector, whatever square brackets group them. */
static Status parse_elements(Scanner *scanner, ElementType type, char closer, Literal *out_vector)
{
    const char *end = strchr(scanner->at, closer);
    int64_t room = end ? end - scanner->at : 0, count = 0;
    Literal vector = literal_create(scanner->arena, shape_array(scanner->arena, type, 1, &room));
    while (!scan_accept(scanner, closer)) {
        if (scan_accept(scanner, ',') || scan_accept(scanner, '[') || scan_accept(scanner, ']'))
            continue;
        if (count == room)
            return scan_expected(scanner, "the end of the array");
        TRY(parse_element(scanner, vector, count++));
    }
    *out_vector = (Literal){shape_array(scanner->arena, type, 1, &count), vector.data};
    return STATUS_OK;
}

static Status parse_tensor_type(Scanner *scanner, Shape *out_shape)
{
    if (!scan_accept(scanner, ':') || !scan_name(scanner).length || !scan_accept(scanner, '<'))
        return scan_expected(scanner, "a tensor type");
    VECTOR(int64_t) dims = {0};
    while (is_digit(scan_peek(scanner))) {
        int64_t size;
        TRY(scan_integer(scanner, &size));
        TRY(scan_expect(scanner, 'x'));
        VECTOR_PUSH(scanner->arena, &dims, size);
    }
    *out_shape = (Shape){.rank = dims.count, .dims = dims.at};
    TRY(parse_type(scanner, &out_shape->type));
    TRY(scan_expect(scanner, '>'));
    return shape_check(*out_shape);
}

/* "0x0100..." holds the bytes of the elements. */
static Literal parse_hex_elements(Scanner *scanner, ElementType type)
{
    const char *digits = scanner->at + strlen("\"0x");
    int64_t count = (int64_t)strspn(digits, "0123456789abcdefABCDEF") / 2 / type_size(type);
    Literal vector = literal_create(scanner->arena, shape_array(scanner->arena, type, 1, &count));
    for (int64_t i = 0; i < count * type_size(type); i++)
        ((uint8_t *)vector.data)[i] =
            (uint8_t)(16 * hex_digit_value(digits[2 * i]) + hex_digit_value(digits[2 * i + 1]));
    return vector;
}

/* dense<[1, 2]> : tensor<2xi32>. The type comes last, so the elements are read on a second look. */
static Status parse_dense(Scanner *scanner, Literal *out_value)
{
    TRY(scan_expect(scanner, '<'));
    Scanner elements = *scanner;
    scanner->at += strcspn(scanner->at, ">");
    TRY(scan_expect(scanner, '>'));
    Shape shape = {0};
    TRY(parse_tensor_type(scanner, &shape));

    Literal given = {0};
    if (strncmp(elements.at, "\"0x", 3) == 0)
        given = parse_hex_elements(&elements, shape.type);
    else
        TRY(parse_elements(&elements, shape.type, '>', &given));
    int64_t count = shape_element_count(shape), size = type_size(shape.type);
    bool is_splat = given.shape.dims[0] == 1;
    if (!is_splat && given.shape.dims[0] != count)
        return scan_error(scanner, elements.at, "the elements do not fill their tensor");
    *out_value = literal_create(scanner->arena, shape);
    for (int64_t i = 0; i < count; i++)
        memcpy((char *)out_value->data + i * size, (char *)given.data + (is_splat ? 0 : i * size),
               (size_t)size);
    return STATUS_OK;
}

static Status parse_scalar(Scanner *scanner, Literal *out_value)
{
    Scanner number = *scanner;
    TextSpan spelling;
    TRY(scan_value(scanner, &spelling));
    ElementType type = memchr(spelling.at, '.', spelling.length) ? TYPE_F64 : TYPE_S64;
    if (span_is(spelling, "true") || span_is(spelling, "false"))
        type = TYPE_PRED;
    if (scan_accept(scanner, ':'))
        TRY(parse_type(scanner, &type));
    *out_value = literal_create(scanner->arena, shape_scalar(type));
    TRY(parse_element(&number, *out_value, 0));
    if (number.at != spelling.at + spelling.length)
        return scan_error(scanner, spelling.at, "'%.*s' is not a number", SPAN_ARGUMENTS(spelling));
    return STATUS_OK;
}

/* MLIR escapes a byte as a backslash and two hexadecimal digits. */
static Status parse_string(Scanner *scanner, TextSpan *out_string)
{
    TextSpan ignored;
    const char *at = scanner->at + 1;
    TRY(scan_string(scanner, &ignored));
    char *copy = arena_allocate(scanner->arena, (size_t)(scanner->at - at), 1);
    size_t length = 0;
    while (at < scanner->at - 1) {
        int c = (unsigned char)*at++;
        if (c == '\\' && hex_digit_value(at[0]) >= 0 && hex_digit_value(at[1]) >= 0) {
            c = 16 * hex_digit_value(at[0]) + hex_digit_value(at[1]);
            at += 2;
        } else if (c == '\\') {
            c = *at == 'n' ? '\n' : *at == 't' ? '\t' : (unsigned char)*at;
            at++;
        }
        copy[length++] = (char)c;
    }
    *out_string = (TextSpan){copy, length};
    return STATUS_OK;
}

static Status parse_dictionary(Scanner *scanner, int depth, HloConfig *config);

static Status parse_value(Scanner *scanner, int depth, HloConfig *config)
{
    config->kind = CONFIG_ARRAY;
    if (scan_accept_word(scanner, "dense"))
        return parse_dense(scanner, &config->value);
    if (scan_accept(scanner, '['))
        return parse_elements(scanner, TYPE_S64, ']', &config->value);
    if (scan_accept_word(scanner, "array")) {
        ElementType type = TYPE_S64;
        TRY(scan_expect(scanner, '<'));
        TRY(parse_type(scanner, &type));
        scan_accept(scanner, ':');
        return parse_elements(scanner, type, '>', &config->value);
    }
    if (scan_peek(scanner) == '{')
        return parse_dictionary(scanner, depth + 1, config);
    if (scan_peek(scanner) != '"') {
        config->kind = CONFIG_SCALAR;
        return parse_scalar(scanner, &config->value);
    }
    TextSpan string = {0};
    TRY(parse_string(scanner, &string));
    int64_t length = (int64_t)string.length;
    config->kind = CONFIG_STRING;
    config->value = (Literal){shape_array(scanner->arena, TYPE_U8, 1, &length), (char *)string.at};
    return STATUS_OK;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const HloConfig *)a)->name, ((const HloConfig *)b)->name);
}

static Status parse_dictionary(Scanner *scanner, int depth, HloConfig *config)
{
    if (depth == MAX_CONFIG_DEPTH)
        return scan_error(scanner, scanner->at, "dictionaries are nested too deeply");
    TRY(scan_expect(scanner, '{'));
    VECTOR(HloConfig) entries = {0};
    Status status = STATUS_OK;
    while (scan_next_item(scanner, entries.count, '}', &status)) {
        TextSpan name = scan_name(scanner);
        if (!name.length)
            TRY(scan_peek(scanner) == '"' ? parse_string(scanner, &name)
                                          : scan_expected(scanner, "a name"));
        HloConfig entry = {arena_string(scanner->arena, name.at, name.length)};
        TRY(scan_expect(scanner, '='));
        TRY(parse_value(scanner, depth, &entry));
        VECTOR_PUSH(scanner->arena, &entries, entry);
    }
    if (entries.count)
        qsort(entries.at, (size_t)entries.count, sizeof *entries.at, compare_names);
    config->kind = CONFIG_DICTIONARY;
    config->entry_count = entries.count;
    config->entries = entries.at;
    return status;
}

Status xla_parse_config(Arena *arena, const char *characters, size_t length, HloConfig *out_config)
{
    const char *text = arena_string(arena, characters, length);
    Scanner scanner = {arena, "backend_config", text, text + length, text};
    *out_config = (HloConfig){"", CONFIG_DICTIONARY};
    if (scan_peek(&scanner))
        TRY(parse_dictionary(&scanner, 0, out_config));
    scan_peek(&scanner);
    return scanner.at == scanner.end ? STATUS_OK : scan_expected(&scanner, "nothing more");
}
