/* Numbers, and arrays of them, in MLIR text. The type comes after the digits that depend on it, so
 * the parser looks ahead for it and comes back. */
#include "import/stablehlo/text/parser.h"

typedef VECTOR(uint8_t) Bytes;

static bool is_hexadecimal(MlirString number)
{
    return number.length > 2 && number.at[0] == '0' && number.at[1] == 'x';
}

/* Takes a number, without its sign. */
static MlirString take_digits(MlirParser *parser)
{
    if (!is_digit(parser_peek(parser)))
        parser_expected(parser, "a number");
    bool hexadecimal = parser_peek_at(parser, 1) == 'x';
    size_t length = 1;
    for (char c, before = 0; (c = parser_peek_at(parser, length)); length++, before = c) {
        bool signs_exponent = (c == '+' || c == '-') && (before | 0x20) == 'e' && !hexadecimal;
        if (!is_digit(c) && !is_letter(c) && c != '.' && !signs_exponent)
            break;
    }
    return parser_advance(parser, length);
}

static bool read_unsigned(MlirString digits, uint64_t *out_value)
{
    int base = is_hexadecimal(digits) ? 16 : 10;
    *out_value = 0;
    for (size_t i = base == 16 ? 2 : 0; i < digits.length; i++) {
        int digit = hex_digit_value(digits.at[i]);
        if (digit < 0 || digit >= base || __builtin_mul_overflow(*out_value, base, out_value) ||
            __builtin_add_overflow(*out_value, digit, out_value))
            return false;
    }
    return true;
}

static bool read_float(Mlir *mlir, bool negative, MlirString digits, ElementType type,
                       uint64_t *out_bits)
{
    char small[64] = {0};
    char *spelling = digits.length + 2 <= sizeof small
                         ? small
                         : ARENA_ARRAY(mlir->scratch, char, digits.length + 2);
    spelling[0] = '-';
    memcpy(spelling + negative, digits.at, digits.length);
    return float_parse(type, spelling, out_bits);
}

uint64_t parse_bits(MlirParser *parser, ElementType type)
{
    if (type == TYPE_PRED && is_letter(parser_peek(parser))) {
        if (parser_accept(parser, "false"))
            return 0;
        parser_expect(parser, "true");
        return 1;
    }
    SourcePosition position = parser->here;
    bool negative = parser_accept(parser, "-");
    MlirString digits = take_digits(parser);
    uint64_t value, mask = UINT64_MAX >> (64 - type_bits(type));
    if (type_is_float(type) && !is_hexadecimal(digits)) {
        if (read_float(parser->mlir, negative, digits, type, &value))
            return value;
    } else if (read_unsigned(digits, &value)) {
        bool has_sign = type_kind(type) == KIND_SIGNED || type == TYPE_PRED;
        if (negative ? value <= (has_sign ? mask / 2 + 1 : 0) : value <= mask)
            return (negative ? -value : value) & mask;
    }
    PARSER_INVALID(parser, position, "%s%.*s is not a value of %s", negative ? "-" : "",
                   MLIR_SPELL(digits), type_name(type));
}

static void append_real(MlirParser *parser, Bytes *bytes, ElementType type)
{
    uint64_t bits = parse_bits(parser, type);
    for (int i = 0; i < type_size(type); i++)
        VECTOR_PUSH(parser->mlir->scratch, bytes, (uint8_t)(bits >> 8 * i));
}

static void append_element(MlirParser *parser, Bytes *bytes, ElementType type)
{
    if (!type_is_complex(type)) {
        append_real(parser, bytes, type);
        return;
    }
    parser_expect(parser, "(");
    append_real(parser, bytes, type_real_part(type));
    parser_expect(parser, ",");
    append_real(parser, bytes, type_real_part(type));
    parser_expect(parser, ")");
}

static void append_rows(MlirParser *parser, Bytes *bytes, Shape shape, int dimension)
{
    if (dimension == shape.rank) {
        append_element(parser, bytes, shape.type);
        return;
    }
    SourcePosition position = parser->here;
    parser_expect(parser, "[");
    int64_t count = 0;
    for (; parser_next_item(parser, "]", count > 0); count++)
        append_rows(parser, bytes, shape, dimension + 1);
    if (count != shape.dims[dimension])
        PARSER_INVALID(parser, position, "a list of %lld elements does not suit %s",
                       (long long)count, shape_string(parser->mlir->scratch, shape));
}

static MlirString parse_hexadecimal_bytes(MlirParser *parser)
{
    SourcePosition position = parser->here;
    MlirString digits = parse_string(parser);
    char *bytes = ARENA_ARRAY(parser->mlir->scratch, char, digits.length / 2);
    bool valid = digits.length % 2 == 0 && (is_hexadecimal(digits) || mlir_string_is(digits, "0x"));
    for (size_t i = 2; valid && i < digits.length; i += 2) {
        int high = hex_digit_value(digits.at[i]), low = hex_digit_value(digits.at[i + 1]);
        valid = high >= 0 && low >= 0;
        bytes[i / 2 - 1] = (char)(high * 16 + low);
    }
    if (!valid)
        PARSER_INVALID(parser, position, "this string must be 0x and two hex digits for each byte");
    return (MlirString){bytes, digits.length / 2 - 1};
}

static MlirAttribute *new_dense(MlirParser *parser, const MlirType *type, MlirString bytes)
{
    return mlir_new_attribute(parser->mlir, (MlirAttribute){MLIR_DENSE, type, .bytes = bytes});
}

static MlirString as_string(const Bytes *bytes)
{
    return (MlirString){bytes->count ? (const char *)bytes->at : "", (size_t)bytes->count};
}

static bool holds_numbers(const MlirType *type)
{
    return !type->unsupported && type_kind(type->shape.type) != KIND_OTHER;
}

static MlirString parse_elements(MlirParser *parser, Shape shape)
{
    Bytes bytes = {0};
    if (parser_peek(parser) == '"')
        return parse_hexadecimal_bytes(parser);
    if (parser_peek(parser) == '[') {
        append_rows(parser, &bytes, shape, 0);
    } else if (parser_peek(parser) != '>') {
        append_element(parser, &bytes, shape.type);
        /* As in bytecode, where a lone 1 would be eight packed bits. */
        if (type_bits(shape.type) == 1 && bytes.at[0])
            bytes.at[0] = 0xFF;
    }
    return as_string(&bytes);
}

MlirAttribute *parse_dense(MlirParser *parser)
{
    SourcePosition elements = parser->here;
    parser_skip_brackets(parser);
    parser_expect(parser, ":");
    const MlirType *type = parse_type(parser);
    if (!holds_numbers(type))
        return new_dense(parser, type, mlir_string(""));

    SourcePosition after = parser->here;
    parser->here = elements;
    parser_expect(parser, "<");
    MlirString bytes = parse_elements(parser, type->shape);
    parser_expect(parser, ">");
    parser->here = after;
    return new_dense(parser, type, bytes);
}

MlirAttribute *parse_dense_array(MlirParser *parser)
{
    parser_expect(parser, "<");
    const MlirType *element = parse_type(parser);
    if (!holds_numbers(element))
        parser_expected(parser, "a type of number before this");
    parser_accept(parser, ":");
    Bytes bytes = {0};
    int count = 0;
    for (; parser_next_item(parser, ">", count); count++)
        append_element(parser, &bytes, element->shape.type);
    const MlirType *type = mlir_tensor_type(parser->mlir, element, INT_LIST(count), (IntList){0});
    return new_dense(parser, type, as_string(&bytes));
}

MlirAttribute *parse_number(MlirParser *parser)
{
    Mlir *mlir = parser->mlir;
    SourcePosition position = parser->here;
    parser_accept(parser, "-");
    MlirString digits = take_digits(parser);
    bool is_float = !is_hexadecimal(digits) && memchr(digits.at, '.', digits.length);
    const MlirType *type = parser_accept(parser, ":")
                               ? parse_type(parser)
                               : mlir_scalar_type(mlir, is_float ? TYPE_F64 : TYPE_S64);
    ElementType element = type->shape.type;
    if (!holds_numbers(type) || type_is_complex(element))
        return mlir_new_attribute(mlir, (MlirAttribute){MLIR_OPAQUE});

    SourcePosition after = parser->here;
    parser->here = position;
    uint64_t bits = parse_bits(parser, element);
    parser->here = after;
    if (type_is_float(element))
        return mlir_new_attribute(mlir, (MlirAttribute){MLIR_FLOAT, type, .float_bits = bits});
    return mlir_new_integer(mlir, type, bits);
}

/* Its bytes come at the end of the text. Until then it has none. */
MlirAttribute *parse_dense_resource(MlirParser *parser)
{
    SourcePosition position = parser->here;
    parser_expect(parser, "<");
    MlirString name = parse_key(parser);
    if (mlir_string_is(name, "__elided__"))
        PARSER_INVALID(parser, position, "this constant was left out when the program was printed");
    parser_expect(parser, ">");
    parser_expect(parser, ":");
    const MlirType *type = parse_type(parser);

    Symbol *symbol = parser_symbol(parser, name);
    if (!symbol->attribute)
        symbol->attribute = new_dense(parser, type, mlir_string(""));
    return symbol->attribute;
}

static void parse_blob(MlirParser *parser, MlirAttribute *resource)
{
    enum { ALIGNMENT_SIZE = 4 };
    if (!resource || resource->kind != MLIR_DENSE) {
        parse_attribute(parser);
        return;
    }
    MlirString blob = parse_hexadecimal_bytes(parser);
    if (blob.length >= ALIGNMENT_SIZE)
        resource->bytes = (MlirString){blob.at + ALIGNMENT_SIZE, blob.length - ALIGNMENT_SIZE};
}

static void parse_resource_group(MlirParser *parser, const char *closing)
{
    mlir_descend(parser->mlir);
    for (int count = 0; parser_next_item(parser, closing, count); count++) {
        MlirString key = parse_key(parser);
        parser_expect(parser, ":");
        if (parser_accept(parser, "{"))
            parse_resource_group(parser, "}");
        else
            parse_blob(parser, parser_symbol(parser, key)->attribute);
    }
    mlir_ascend(parser->mlir);
}

void parse_resources(MlirParser *parser)
{
    parse_resource_group(parser, "#-}");
}
