#include "import/hlo_text/scanner.h"

#include <math.h>

static bool is_name_character(char c)
{
    return is_letter(c) || is_digit(c) || c == '.' || c == '-';
}

/* How many bytes the blank at `at` takes, or zero. */
static int blank_length(const char *at)
{
    if (*at == ' ' || (*at >= '\t' && *at <= '\r'))
        return 1;
    return at[0] == NO_BREAK_SPACE[0] && at[1] == NO_BREAK_SPACE[1] ? 2 : 0;
}

Status scan_annotate(const Scanner *scanner, const char *where, Status status)
{
    if (!status_failed(status))
        return STATUS_OK;
    size_t line = 1, column = 1;
    for (const char *at = scanner->start; at < where; at++) {
        bool ends_line = *at == '\n' || (*at == '\r' && at[1] != '\n');
        bool continues_character = (*at & 0xc0) == 0x80;
        line += ends_line;
        column = ends_line ? 1 : column + !continues_character;
    }
    if (scanner->file_name)
        return status_annotate(status, "%s:%zu:%zu", scanner->file_name, line, column);
    return status_annotate(status, "line %zu, column %zu", line, column);
}

Status scan_error(const Scanner *scanner, const char *where, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    Status status = status_error_list(CODE_INVALID_ARGUMENT, format, arguments);
    va_end(arguments);
    return scan_annotate(scanner, where, status);
}

Status scan_expected(Scanner *scanner, const char *what)
{
    unsigned char next = (unsigned char)scan_peek(scanner);
    const char *at = scanner->at;
    if (at == scanner->end)
        return scan_error(scanner, at, "expected %s, but the text ends", what);
    if (next < ' ' || next > '~')
        return scan_error(scanner, at, "expected %s, but found the byte 0x%02x", what, next);
    TextSpan found = {at, 1};
    while (is_name_character(at[0]) && is_name_character(at[found.length]))
        found.length++;
    return scan_error(scanner, at, "expected %s, but found '%.*s'", what, SPAN_ARGUMENTS(found));
}

char scan_peek(Scanner *scanner)
{
    const char *at = scanner->at, *comment_end;
    for (;;) {
        if (blank_length(at))
            at += blank_length(at);
        else if (at[0] == '/' && at[1] == '/')
            at += strcspn(at, "\r\n");
        else if (at[0] == '/' && at[1] == '*' && (comment_end = strstr(at + 2, "*/")) != NULL)
            at = comment_end + 2;
        else
            break;
    }
    scanner->at = at;
    return *at;
}

bool scan_accept(Scanner *scanner, char c)
{
    bool found = scan_peek(scanner) == c;
    scanner->at += found;
    return found;
}

bool scan_accept_word(Scanner *scanner, const char *word)
{
    size_t length = strlen(word);
    if (scan_peek(scanner) != word[0] || strncmp(scanner->at, word, length) != 0 ||
        (is_letter(word[0]) && is_name_character(scanner->at[length])))
        return false;
    scanner->at += length;
    return true;
}

Status scan_expect(Scanner *scanner, char c)
{
    return scan_accept(scanner, c) ? STATUS_OK : scan_expected(scanner, (char[]){'\'', c, '\'', 0});
}

bool scan_next_item(Scanner *scanner, int64_t index, char closer, Status *status)
{
    if (scan_accept(scanner, closer))
        return false;
    if (index == 0 || scan_accept(scanner, ','))
        return true;
    char expectation[] = "',' or '?'";
    *strchr(expectation, '?') = closer;
    *status = scan_expected(scanner, expectation);
    return false;
}

TextSpan scan_name(Scanner *scanner)
{
    bool marked = scan_peek(scanner) == '%';
    TextSpan name = {scanner->at + marked, 0};
    if (!marked && !is_letter(name.at[0]))
        return name;
    while (is_name_character(name.at[name.length]))
        name.length++;
    if (name.length)
        scanner->at = name.at + name.length;
    return name;
}

static Status scan_magnitude(Scanner *scanner, bool *out_negative, uint64_t *out_magnitude)
{
    *out_negative = scan_peek(scanner) == '-';
    const char *at = scanner->at + *out_negative;
    if (!is_digit(*at))
        return scan_expected(scanner, "an integer");
    uint64_t value = 0;
    for (; is_digit(*at); at++)
        if (__builtin_mul_overflow(value, 10, &value) ||
            __builtin_add_overflow(value, *at - '0', &value))
            return scan_error(scanner, scanner->at, "this integer does not fit in 64 bits");
    scanner->at = at;
    *out_magnitude = value;
    return STATUS_OK;
}

/* Returns the bits of an integer in the range of `type`. */
static Status scan_integer_of(Scanner *scanner, ElementType type, uint64_t *out_bits)
{
    scan_peek(scanner);
    const char *start = scanner->at;
    bool negative, is_signed = type_kind(type) == KIND_SIGNED;
    uint64_t magnitude = 0, largest = UINT64_MAX >> (64 - type_bits(type)) >> is_signed;
    TRY(scan_magnitude(scanner, &negative, &magnitude));
    if (magnitude > (negative ? is_signed * (largest + 1) : largest))
        return scan_error(scanner, start, "%.*s does not fit in %s", (int)(scanner->at - start),
                          start, type_name(type));
    *out_bits = negative ? -magnitude : magnitude;
    return STATUS_OK;
}

Status scan_integer(Scanner *scanner, int64_t *out_value)
{
    uint64_t bits = 0;
    TRY(scan_integer_of(scanner, TYPE_S64, &bits));
    *out_value = (int64_t)bits;
    return STATUS_OK;
}

Status scan_bool(Scanner *scanner, bool *out_value)
{
    *out_value = scan_accept_word(scanner, "true");
    if (*out_value || scan_accept_word(scanner, "false"))
        return STATUS_OK;
    return scan_expected(scanner, "true or false");
}

Status scan_list(Scanner *scanner, IntList *out_list)
{
    return scan_numbers(scanner, '{', '}', out_list);
}

Status scan_numbers(Scanner *scanner, char opener, char closer, IntList *out_list)
{
    TRY(scan_expect(scanner, opener));
    VECTOR(int64_t) items = {0};
    Status status = STATUS_OK;
    while (scan_next_item(scanner, items.count, closer, &status)) {
        int64_t item;
        TRY(scan_integer(scanner, &item));
        VECTOR_PUSH(scanner->arena, &items, item);
    }
    *out_list = (IntList){items.count, items.at};
    return status;
}

/* Moves from an opening quote to just after the closing one. */
static Status skip_string(Scanner *scanner)
{
    const char *at = scanner->at + 1;
    for (; at < scanner->end && *at != '"'; at++)
        at += *at == '\\' && at + 1 < scanner->end;
    if (at == scanner->end)
        return scan_error(scanner, scanner->at, "this string is never closed");
    scanner->at = at + 1;
    return STATUS_OK;
}

/* Reads what follows a backslash. */
static char unescape(const char **at)
{
    static const char letters[] = "abfnrtv", meanings[] = "\a\b\f\n\r\t\v";
    int value = 0;
    if (**at >= '0' && **at <= '7') {
        for (int i = 0; i < 3 && **at >= '0' && **at <= '7'; i++)
            value = 8 * value + *(*at)++ - '0';
        return (char)value;
    }
    char c = *(*at)++;
    if (c == 'x') {
        for (int i = 0; i < 2 && hex_digit_value(**at) >= 0; i++)
            value = 16 * value + hex_digit_value(*(*at)++);
        return (char)value;
    }
    const char *letter = c ? strchr(letters, c) : NULL;
    return (char)(letter ? meanings[letter - letters] : c);
}

Status scan_string(Scanner *scanner, TextSpan *out_string)
{
    if (scan_peek(scanner) != '"')
        return scan_expected(scanner, "a string in quotes");
    const char *at = scanner->at + 1;
    TRY(skip_string(scanner));
    char *copy = arena_allocate(scanner->arena, (size_t)(scanner->at - at), 1);
    size_t length = 0;
    while (at < scanner->at - 1) {
        char c = *at++;
        copy[length++] = (char)(c == '\\' ? unescape(&at) : c);
    }
    *out_string = (TextSpan){copy, length};
    return STATUS_OK;
}

Status scan_value(Scanner *scanner, TextSpan *out_value)
{
    scan_peek(scanner);
    const char *start = scanner->at;
    for (size_t depth = 0;;) {
        char c = (char)(depth ? scan_peek(scanner) : *scanner->at);
        bool closes = c == '}' || c == ')' || c == ']', starts_comment = c == '/';
        if (!depth && (!c || c == ',' || closes || starts_comment || blank_length(scanner->at)))
            break;
        if (!c)
            return scan_error(scanner, start, "a bracket in this value is never closed");
        if (c == '/' && scanner->at[1] == '*')
            return scan_error(scanner, scanner->at, "this comment is never closed");
        if (c == '"') {
            TRY(skip_string(scanner));
            continue;
        }
        depth = depth + (c == '{' || c == '(' || c == '[') - closes;
        scanner->at++;
    }
    *out_value = (TextSpan){start, (size_t)(scanner->at - start)};
    return out_value->length ? STATUS_OK : scan_expected(scanner, "a value");
}

static Status scan_float(Scanner *scanner, ElementType type, uint64_t *out_bits)
{
    scan_peek(scanner);
    TextSpan number = {scanner->at, 0};
    while (is_name_character(number.at[number.length]) || number.at[number.length] == '+')
        number.length++;
    if (number.length && strncmp(number.at + number.length, "(0x", 3) == 0) {
        number.length += strcspn(number.at + number.length, ")");
        number.length += number.at[number.length] == ')';
    }
    char small[64] = {0};
    const char *spelling = number.length < sizeof small
                               ? memcpy(small, number.at, number.length)
                               : arena_string(scanner->arena, number.at, number.length);
    if (!float_parse(type, spelling, out_bits))
        return scan_expected(scanner, "a number");
    if (!strpbrk(spelling, "nN") && !isfinite(float_decode(type, *out_bits)))
        return scan_error(scanner, number.at, "%.*s does not fit in %s", SPAN_ARGUMENTS(number),
                          type_name(type));
    scanner->at += number.length;
    return STATUS_OK;
}

static Status scan_part(Scanner *scanner, Literal literal, int64_t index)
{
    ElementType type = type_real_part(literal.shape.type);
    uint64_t bits = 0;
    if (type_is_float(type))
        TRY(scan_float(scanner, type, &bits));
    else if (type_bits(type) == 1 && scan_accept_word(scanner, "true"))
        bits = 1;
    else if (type_bits(type) != 1 || !scan_accept_word(scanner, "false"))
        TRY(scan_integer_of(scanner, type, &bits));
    literal_set_bits(literal, index, bits);
    return STATUS_OK;
}

Status scan_element(Scanner *scanner, Literal literal, int64_t index)
{
    if (!type_is_complex(literal.shape.type))
        return scan_part(scanner, literal, index);
    if (!scan_accept(scanner, '('))
        return scan_part(scanner, literal, 2 * index);
    TRY(scan_part(scanner, literal, 2 * index));
    TRY(scan_expect(scanner, ','));
    TRY(scan_part(scanner, literal, 2 * index + 1));
    return scan_expect(scanner, ')');
}
