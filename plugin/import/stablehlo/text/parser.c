/* The characters and words of MLIR text. */
#include "import/stablehlo/text/parser.h"

void parser_fail_at(MlirParser *parser, SourcePosition position, StatusCode code,
                    const char *format, ...)
{
    int column = 1;
    for (const char *at = position.at; at > parser->start && at[-1] != '\n' && at[-1] != '\r'; at--)
        column += ((uint8_t)at[-1] & 0xC0) != 0x80;

    va_list arguments;
    va_start(arguments, format);
    Status status = status_error_list(code, format, arguments);
    va_end(arguments);
    mlir_raise(parser->mlir,
               status_annotate(status, "%.*s:%d:%d", MLIR_SPELL(parser->file_name->string),
                               position.line, column));
}

void parser_expected(MlirParser *parser, const char *what)
{
    if (parser->here.at == parser->end)
        PARSER_INVALID(parser, parser->here, "expected %s, but the text ends", what);
    if ((uint8_t)parser_peek(parser) < ' ')
        PARSER_INVALID(parser, parser->here, "expected %s, but found the byte 0x%02x", what,
                       parser_peek(parser));
    int length = 1;
    while (length < 24 && (uint8_t)parser_peek_at(parser, (size_t)length) > ' ')
        length++;
    while (((uint8_t)parser_peek_at(parser, (size_t)length) & 0xC0) == 0x80 && length < 28)
        length++;
    PARSER_INVALID(parser, parser->here, "expected %s, but found '%.*s'", what, length,
                   parser->here.at);
}

static bool is_next(const MlirParser *parser, const char *token)
{
    for (size_t i = 0; token[i]; i++)
        if (parser_peek_at(parser, i) != token[i])
            return false;
    return true;
}

/* A line ends with LF, CRLF or a lone CR. */
static void step(MlirParser *parser)
{
    char c = *parser->here.at++;
    parser->here.line += c == '\n' || (c == '\r' && parser_peek(parser) != '\n');
}

static bool skip_comment(MlirParser *parser)
{
    if (is_next(parser, "//")) {
        while (parser_peek(parser) && parser_peek(parser) != '\n' && parser_peek(parser) != '\r')
            parser->here.at++;
        return true;
    }
    if (!is_next(parser, "/*"))
        return false;
    SourcePosition opening = parser->here;
    for (parser->here.at += 2; !is_next(parser, "*/"); step(parser))
        if (parser->here.at == parser->end)
            PARSER_INVALID(parser, opening, "this comment is never closed");
    parser->here.at += 2;
    return true;
}

MlirString parser_advance(MlirParser *parser, size_t count)
{
    MlirString taken = {parser->here.at, count};
    parser->here.at += count;
    for (;;) {
        char c = parser_peek(parser);
        if (c == ' ' || (c >= '\t' && c <= '\r'))
            step(parser);
        else if (c == NO_BREAK_SPACE[0] && is_next(parser, NO_BREAK_SPACE))
            parser->here.at += 2;
        else if (c != '/' || !skip_comment(parser))
            return taken;
    }
}

static bool is_word_character(char c)
{
    return is_letter(c) || is_digit(c) || c == '.' || c == '$';
}

bool parser_accept(MlirParser *parser, const char *token)
{
    if (!is_next(parser, token))
        return false;
    size_t length = strlen(token);
    if (is_letter(token[0]) && is_word_character(parser_peek_at(parser, length)))
        return false;
    parser_advance(parser, length);
    return true;
}

void parser_expect(MlirParser *parser, const char *token)
{
    if (!parser_accept(parser, token))
        parser_expected(parser, text_format(parser->mlir->scratch, "'%s'", token));
}

bool parser_next_item(MlirParser *parser, const char *closing, int items_so_far)
{
    if (parser_accept(parser, closing))
        return false;
    if (items_so_far && !parser_accept(parser, ","))
        parser_expected(parser, text_format(parser->mlir->scratch, "',' or '%s'", closing));
    return true;
}

MlirString parser_peek_word(const MlirParser *parser)
{
    size_t length = 0;
    if (is_letter(parser_peek(parser)))
        while (is_word_character(parser_peek_at(parser, length)))
            length++;
    return (MlirString){parser->here.at, length};
}

MlirString parse_word(MlirParser *parser)
{
    size_t length = parser_peek_word(parser).length;
    if (!length)
        parser_expected(parser, "a name");
    return parser_advance(parser, length);
}

MlirString parse_prefixed_name(MlirParser *parser, char prefix)
{
    size_t length = 1;
    while (is_word_character(parser_peek_at(parser, length)) ||
           (parser_peek_at(parser, length) == '-' && parser_peek_at(parser, length + 1) != '>'))
        length++;
    if (parser_peek(parser) != prefix || length == 1)
        parser_expected(parser, text_format(parser->mlir->scratch, "a name after '%c'", prefix));
    return parser_advance(parser, length);
}

/* The length of the string that is next, with both its quotes. */
static size_t quoted_length(MlirParser *parser)
{
    for (size_t length = 1;; length++) {
        char c = parser_peek_at(parser, length);
        if (c == '"')
            return length + 1;
        if (!c || c == '\n')
            PARSER_INVALID(parser, parser->here, "this string is never closed");
        length += c == '\\';
    }
}

MlirString parse_string(MlirParser *parser)
{
    if (parser_peek(parser) != '"')
        parser_expected(parser, "a string");
    SourcePosition position = parser->here;
    MlirString quoted = parser_advance(parser, quoted_length(parser));
    MlirString raw = {quoted.at + 1, quoted.length - 2};
    if (!memchr(raw.at, '\\', raw.length))
        return raw;

    char *characters = ARENA_ARRAY(parser->mlir->scratch, char, raw.length);
    size_t length = 0;
    for (const char *at = raw.at; at < raw.at + raw.length; at++) {
        char c = *at;
        if (c == '\\') {
            c = *++at;
            if (hex_digit_value(c) >= 0 && hex_digit_value(at[1]) >= 0)
                c = (char)(hex_digit_value(c) * 16 + hex_digit_value(*++at));
            else if (c == 'n' || c == 't')
                c = c == 'n' ? '\n' : '\t';
            else if (c != '"' && c != '\\')
                PARSER_INVALID(parser, position, "this string has an unknown escape");
        }
        characters[length++] = c;
    }
    return (MlirString){characters, length};
}

MlirString parse_key(MlirParser *parser)
{
    return parser_peek(parser) == '"' ? parse_string(parser) : parse_word(parser);
}

int64_t parse_integer(MlirParser *parser)
{
    size_t length = parser_peek(parser) == '-';
    int sign = length ? -1 : 1;
    if (!is_digit(parser_peek_at(parser, length)))
        parser_expected(parser, "an integer");
    int64_t value = 0;
    for (char c; is_digit(c = parser_peek_at(parser, length)); length++)
        if (__builtin_mul_overflow(value, 10, &value) ||
            __builtin_add_overflow(value, sign * (c - '0'), &value))
            PARSER_INVALID(parser, parser->here, "this integer does not fit in 64 bits");
    parser_advance(parser, length);
    return value;
}

MlirString parser_skip_brackets(MlirParser *parser)
{
    SourcePosition opening = parser->here;
    const char *end;
    size_t depth = 0;
    do {
        char c = parser_peek(parser);
        if (!c)
            PARSER_INVALID(parser, opening, "this bracket is never closed");
        size_t length = c == '"' ? quoted_length(parser) : is_next(parser, "->") ? 2 : 1;
        if (c == '(' || c == '[' || c == '{' || c == '<')
            depth++;
        else if (depth && (c == ')' || c == ']' || c == '}' || c == '>'))
            depth--;
        end = parser_advance(parser, length).at + length;
    } while (depth);
    return (MlirString){opening.at, (size_t)(end - opening.at)};
}

static bool symbol_is_named(const void *symbol, const void *name)
{
    return mlir_string_equal(((const Symbol *)symbol)->name, *(const MlirString *)name);
}

Symbol *parser_symbol(MlirParser *parser, MlirString name)
{
    uint64_t hash = hash_bytes(0, name.at, name.length);
    Symbol *symbol = table_find(&parser->symbols, hash, symbol_is_named, &name);
    if (!symbol) {
        symbol = ARENA_NEW(parser->mlir->scratch, Symbol);
        symbol->name = name;
        table_insert(parser->mlir->scratch, &parser->symbols, hash, symbol);
    }
    return symbol;
}
