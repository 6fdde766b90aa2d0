/* Where instructions came from: their metadata, and the tables of stack frames that it refers to.
 */
#include "base/integer.h"
#include "import/hlo_text/parser.h"

HloLocation *parser_location(HloParser *parser)
{
    scan_peek(parser->scanner);
    for (const char *at = parser->counted_to; at < parser->scanner->at; at++)
        if (*at == '\n' || (*at == '\r' && at[1] != '\n'))
            parser->line += parser->line < INT32_MAX;
    parser->counted_to = parser->scanner->at;
    HloLocation *location = ARENA_NEW(parser->module->arena, HloLocation);
    *location = (HloLocation){parser->scanner->file_name, parser->line};
    return location;
}

/* Takes the file and line of the row that the next number names. A dump that has lost its tables
 * is still a program, so a missing row is no error. */
static Status parse_reference(HloParser *parser, const SourceTable *table, HloLocation *location)
{
    int64_t number;
    TRY(scan_integer(parser->scanner, &number));
    if (number < 1 || number > table->count || !table->at[number - 1].file)
        return STATUS_OK;
    location->file = table->at[number - 1].file;
    if (table != &parser->files)
        location->line = table->at[number - 1].line;
    return STATUS_OK;
}

static Status parse_item(HloParser *parser, TextSpan key, HloLocation *location)
{
    Scanner *scanner = parser->scanner;
    if (span_is(key, "stack_frame_id"))
        return parse_reference(parser, &parser->frames, location);
    if (span_is(key, "file_location_id"))
        return parse_reference(parser, &parser->places, location);
    if (span_is(key, "file_name_id"))
        return parse_reference(parser, &parser->files, location);
    if (span_is(key, "source_line") || span_is(key, "line")) {
        int64_t line;
        TRY(scan_integer(scanner, &line));
        location->line = (int)clamp_int(line, 0, INT32_MAX);
        return STATUS_OK;
    }
    TextSpan value;
    if (!span_is(key, "op_name") && !span_is(key, "source_file"))
        return scan_value(scanner, &value);
    TRY(scan_string(scanner, &value));
    *(span_is(key, "op_name") ? &location->scope : &location->file) = value.at;
    return STATUS_OK;
}

/* The rows of the tables have the same form: {key=value key=value}. */
Status parse_metadata(HloParser *parser, HloLocation *location)
{
    Scanner *scanner = parser->scanner;
    TRY(scan_expect(scanner, '{'));
    while (!scan_accept(scanner, '}')) {
        TextSpan key = scan_name(scanner);
        if (!key.length)
            return scan_expected(scanner, "a name or '}'");
        TRY(scan_expect(scanner, '='));
        TRY(parse_item(parser, key, location));
        scan_accept(scanner, ',');
    }
    return STATUS_OK;
}

static Status parse_table(HloParser *parser, const char *title, SourceTable *table)
{
    Scanner *scanner = parser->scanner;
    if (!scan_accept_word(scanner, title))
        return STATUS_OK;
    while (is_digit(scan_peek(scanner))) {
        int64_t number;
        TRY(scan_integer(scanner, &number));
        HloLocation row = {0};
        if (scan_peek(scanner) == '{') {
            TRY(parse_metadata(parser, &row));
        } else {
            TextSpan name;
            TRY(scan_string(scanner, &name));
            row.file = name.at;
        }
        VECTOR_PUSH(parser->scratch, table, row);
    }
    return STATUS_OK;
}

Status parse_source_tables(HloParser *parser)
{
    SourceTable functions = {0};
    TRY(parse_table(parser, "FileNames", &parser->files));
    TRY(parse_table(parser, "FunctionNames", &functions));
    TRY(parse_table(parser, "FileLocations", &parser->places));
    return parse_table(parser, "StackFrames", &parser->frames);
}
