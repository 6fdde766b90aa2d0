/* Attributes and locations in MLIR text. */
#include "import/stablehlo/text/parser.h"

#include <limits.h>

#include "base/integer.h"

static MlirAttribute *new_of_kind(MlirParser *parser, MlirAttributeKind kind)
{
    return mlir_new_attribute(parser->mlir, (MlirAttribute){.kind = kind});
}

static MlirAttribute *parse_array(MlirParser *parser, const char *closing)
{
    MlirAttribute *array = new_of_kind(parser, MLIR_ARRAY);
    while (parser_next_item(parser, closing, array->entries.count))
        mlir_add(parser->mlir, &array->entries, "", parse_attribute(parser));
    return array;
}

MlirAttribute *parse_entries(MlirParser *parser, const char *closing)
{
    MlirAttribute *dictionary = new_of_kind(parser, MLIR_DICTIONARY);
    while (parser_next_item(parser, closing, dictionary->entries.count)) {
        MlirEntry entry = {parse_key(parser)};
        entry.value =
            parser_accept(parser, "=") ? parse_attribute(parser) : new_of_kind(parser, MLIR_UNIT);
        VECTOR_PUSH(parser->mlir->scratch, &dictionary->entries, entry);
    }
    return dictionary;
}

/* `names` are those of the attributes for the two `letters`, and then for the digits. */
static void parse_labels(MlirParser *parser, MlirEntries *entries, const char *letters,
                         const char *const names[3])
{
    Mlir *mlir = parser->mlir;
    int64_t spatial[MAX_RANK];
    for (int d = 0; d < MAX_RANK; d++)
        spatial[d] = -1;
    int spatial_count = 0;
    parser_expect(parser, "[");
    for (int dimension = 0; parser_next_item(parser, "]", dimension); dimension++) {
        char c = parser_peek(parser);
        if (c == letters[0] || c == letters[1]) {
            mlir_add(mlir, entries, names[c == letters[1]], mlir_new_int64(mlir, dimension));
            parser_advance(parser, 1);
            continue;
        }
        SourcePosition position = parser->here;
        int64_t label = parse_integer(parser);
        if (label < 0 || label >= MAX_RANK || spatial[label] >= 0)
            PARSER_INVALID(parser, position, "this label is repeated or out of range");
        spatial[label] = dimension;
        spatial_count++;
    }
    mlir_add(mlir, entries, names[2], mlir_new_list(mlir, (IntList){spatial_count, spatial}));
}

void parse_convolution_labels(MlirParser *parser, MlirEntries *entries)
{
    static const char *const names[][3] = {
        {"input_batch_dimension", "input_feature_dimension", "input_spatial_dimensions"},
        {"kernel_input_feature_dimension", "kernel_output_feature_dimension",
         "kernel_spatial_dimensions"},
        {"output_batch_dimension", "output_feature_dimension", "output_spatial_dimensions"},
    };
    parse_labels(parser, entries, "bf", names[0]);
    parser_expect(parser, "x");
    parse_labels(parser, entries, "io", names[1]);
    parser_expect(parser, "->");
    parse_labels(parser, entries, "bf", names[2]);
}

static bool is_structure(MlirString name)
{
    static const char *const names[] = {
        "axis_ref",   "channel_handle",
        "dot",        "dot_algorithm",
        "gather",     "mesh",
        "mesh_axis",  "output_operand_alias",
        "ragged_dot", "replica_group_mesh_axes",
        "scatter",    "type_extensions",
    };
    for (int i = 0; i < COUNT_OF(names); i++)
        if (mlir_string_is(name, names[i]))
            return true;
    return false;
}

/* The brackets of #stablehlo.name<...>, or of #stablehlo<...> if `name` is empty. */
static MlirAttribute *parse_stablehlo_attribute(MlirParser *parser, MlirString name)
{
    SourcePosition opening = parser->here;
    parser_expect(parser, "<");
    if (is_structure(name) || (mlir_string_is(name, "conv") && parser_accept(parser, "raw")))
        return parse_entries(parser, ">");

    MlirAttribute *attribute = new_of_kind(parser, MLIR_DICTIONARY);
    if (mlir_string_is(name, "bounds")) {
        mlir_add(parser->mlir, &attribute->entries, "bounds", parse_array(parser, ">"));
    } else if (mlir_string_is(name, "conv")) {
        parse_convolution_labels(parser, &attribute->entries);
        parser_expect(parser, ">");
    } else {
        /* An enumerator follows the name of its enumeration. */
        parser_advance(parser, name.length ? 0 : parser_peek_word(parser).length);
        MlirString word = parser_peek_word(parser);
        *attribute = (MlirAttribute){word.length ? MLIR_STRING : MLIR_OPAQUE, .string = word};
        parser->here = opening;
        parser_skip_brackets(parser);
    }
    return attribute;
}

MlirAttribute *parse_shardy_part(MlirParser *parser)
{
    if (!parser_accept(parser, "["))
        return mlir_new_string(parser->mlir, parser_skip_brackets(parser));
    MlirAttribute *list = new_of_kind(parser, MLIR_ARRAY);
    while (parser_next_item(parser, "]", list->entries.count)) {
        if (parser_peek(parser) != '<')
            parser_expected(parser, "a sharding");
        mlir_add(parser->mlir, &list->entries, "",
                 mlir_new_string(parser->mlir, parser_skip_brackets(parser)));
    }
    return list;
}

/* The brackets of #sdy.name<...>, or of #sdy<manual_axes{...}> if `name` is empty. */
static MlirAttribute *parse_shardy_attribute(MlirParser *parser, MlirString name)
{
    SourcePosition opening = parser->here;
    parser_expect(parser, "<");
    bool is_wrapped = name.length
                          ? mlir_string_is(name, "sharding_per_value") && parser_peek(parser) == '['
                          : parser_accept(parser, "manual_axes") && parser_peek(parser) == '{';
    if (!is_wrapped)
        parser->here = opening;
    MlirAttribute *attribute = parse_shardy_part(parser);
    if (is_wrapped)
        parser_expect(parser, ">");
    return attribute;
}

static MlirAttribute *parse_dialect_attribute(MlirParser *parser)
{
    SourcePosition position = parser->here;
    MlirString name = parse_prefixed_name(parser, '#');
    const char *dot = memchr(name.at, '.', name.length), *end = name.at + name.length;
    if (parser_peek(parser) != '<') {
        MlirAttribute *aliased = parser_symbol(parser, name)->attribute;
        if (!aliased && !dot)
            PARSER_INVALID(parser, position, "%.*s is not defined", MLIR_SPELL(name));
        return aliased ? aliased : new_of_kind(parser, MLIR_OPAQUE);
    }

    MlirString dialect = {name.at + 1, (size_t)((dot ? dot : end) - name.at - 1)};
    MlirString rest = dot ? (MlirString){dot + 1, (size_t)(end - dot - 1)} : mlir_string("");
    if (mlir_string_is(dialect, "stablehlo") || mlir_string_is(dialect, "mhlo") ||
        mlir_string_is(dialect, "chlo"))
        return parse_stablehlo_attribute(parser, rest);
    if (mlir_string_is(dialect, "sdy"))
        return parse_shardy_attribute(parser, rest);
    parser_skip_brackets(parser);
    return new_of_kind(parser, MLIR_OPAQUE);
}

static MlirAttribute *parse_type_attribute(MlirParser *parser)
{
    if (parser_peek(parser) != '(')
        return mlir_new_attribute(parser->mlir, (MlirAttribute){MLIR_TYPE, parse_type(parser)});
    /* A function's type repeats what its body says. */
    parse_type_list(parser);
    parser_expect(parser, "->");
    parse_type_list(parser);
    return new_of_kind(parser, MLIR_OPAQUE);
}

static MlirAttribute *parse_word_attribute(MlirParser *parser)
{
    Mlir *mlir = parser->mlir;
    MlirAttribute *location = parse_optional_location(parser);
    if (location)
        return location;
    if (parser_accept(parser, "dense"))
        return parse_dense(parser);
    if (parser_accept(parser, "array"))
        return parse_dense_array(parser);
    if (parser_accept(parser, "dense_resource"))
        return parse_dense_resource(parser);
    if (parser_accept(parser, "unit"))
        return new_of_kind(parser, MLIR_UNIT);

    MlirString word = parse_word(parser);
    if (mlir_string_is(word, "true") || mlir_string_is(word, "false"))
        return mlir_new_integer(mlir, mlir_scalar_type(mlir, TYPE_PRED), word.at[0] == 't');
    if (parser_peek(parser) != '<')
        return mlir_new_string(mlir, word);
    parser_skip_brackets(parser);
    return new_of_kind(parser, MLIR_OPAQUE);
}

/* A part of a mesh's axis, such as (1)2, becomes the list of its two numbers. */
static MlirAttribute *parse_sub_axis(MlirParser *parser)
{
    parser_expect(parser, "(");
    int64_t before = parse_integer(parser);
    parser_expect(parser, ")");
    return mlir_new_list(parser->mlir, INT_LIST(before, parse_integer(parser)));
}

static MlirAttribute *parse_any_attribute(MlirParser *parser)
{
    char c = parser_peek(parser);
    if (is_digit(c) || c == '-')
        return parse_number(parser);
    if (is_letter(c))
        return parse_word_attribute(parser);
    if (c == '#')
        return parse_dialect_attribute(parser);
    if (c == '(' && is_digit(parser_peek_at(parser, 1)))
        return parse_sub_axis(parser);
    if (c == '!' || c == '(')
        return parse_type_attribute(parser);
    if (c == '"' || parser_accept(parser, "@"))
        return mlir_new_string(parser->mlir, parse_key(parser));
    if (parser_accept(parser, "["))
        return parse_array(parser, "]");
    if (parser_accept(parser, "{"))
        return parse_entries(parser, "}");
    if (parser_accept(parser, "<"))
        return parse_entries(parser, ">");
    if (parser_accept(parser, "?"))
        return mlir_new_int64(parser->mlir, SYMBOLIC_SIZE);
    parser_expected(parser, "an attribute");
}

MlirAttribute *parse_attribute(MlirParser *parser)
{
    mlir_descend(parser->mlir);
    MlirAttribute *attribute = parse_any_attribute(parser);
    mlir_ascend(parser->mlir);
    return attribute;
}

static MlirAttribute *parse_location(MlirParser *parser);

/* "name", "name"(location), or "file":line:column with perhaps the end of a range. */
static void parse_named_location(MlirParser *parser, MlirAttribute *link)
{
    MlirAttribute *text = mlir_new_string(parser->mlir, parse_string(parser));
    if (parser_accept(parser, ":")) {
        link->location.file = text;
        link->location.line = (int)clamp_int(parse_integer(parser), 0, INT_MAX);
        while (parser_accept(parser, ":") || parser_accept(parser, "to"))
            if (parser_peek(parser) != ':')
                parse_integer(parser);
        return;
    }
    link->location.name = text;
    if (parser_accept(parser, "(")) {
        link->location.inner = parse_location(parser);
        parser_expect(parser, ")");
    }
}

/* As in bytecode, we keep a call site's callee and the first of several fused locations. */
static void parse_location_into(MlirParser *parser, MlirAttribute *link)
{
    if (parser_peek(parser) == '"') {
        parse_named_location(parser, link);
    } else if (parser_peek(parser) == '#') {
        /* It may be defined further on, which fills this in. */
        Symbol *symbol = parser_symbol(parser, parse_prefixed_name(parser, '#'));
        if (!symbol->attribute)
            symbol->attribute = new_of_kind(parser, MLIR_LOCATION);
        link->location.inner = symbol->attribute;
    } else if (parser_accept(parser, "callsite")) {
        parser_expect(parser, "(");
        link->location.inner = parse_location(parser);
        parser_expect(parser, "at");
        parse_location(parser);
        parser_expect(parser, ")");
    } else if (parser_accept(parser, "fused")) {
        if (parser_peek(parser) == '<')
            parser_skip_brackets(parser);
        parser_expect(parser, "[");
        for (int count = 0; parser_next_item(parser, "]", count); count++) {
            MlirAttribute *part = parse_location(parser);
            link->location.inner = count ? link->location.inner : part;
        }
    } else if (!parser_accept(parser, "unknown")) {
        parser_expected(parser, "a location");
    }
}

static MlirAttribute *parse_location(MlirParser *parser)
{
    MlirAttribute *link = new_of_kind(parser, MLIR_LOCATION);
    mlir_descend(parser->mlir);
    parse_location_into(parser, link);
    mlir_ascend(parser->mlir);
    return link;
}

MlirAttribute *parse_optional_location(MlirParser *parser)
{
    if (!parser_accept(parser, "loc"))
        return NULL;
    parser_expect(parser, "(");
    MlirAttribute *location = parse_location(parser);
    parser_expect(parser, ")");
    return location;
}

void parse_alias(MlirParser *parser)
{
    char prefix = parser_peek(parser);
    Symbol *symbol = parser_symbol(parser, parse_prefixed_name(parser, prefix));
    parser_expect(parser, "=");
    if (prefix == '!') {
        symbol->type = parse_type(parser);
        return;
    }
    MlirAttribute *value = parse_attribute(parser);
    if (symbol->attribute && symbol->attribute->kind == MLIR_LOCATION &&
        value->kind == MLIR_LOCATION)
        *symbol->attribute = *value;
    else
        symbol->attribute = value;
}
