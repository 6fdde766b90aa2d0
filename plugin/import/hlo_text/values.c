/* Shapes, constants and aliases in HLO text. */
#include <inttypes.h>

#include "import/hlo_text/parser.h"

bool parser_sees_shape(HloParser *parser)
{
    Scanner ahead = *parser->scanner;
    return scan_peek(&ahead) == '(' || (scan_name(&ahead).length && scan_peek(&ahead) == '[');
}

static Status parse_dimensions(Scanner *scanner, ElementType type, Shape *out_shape)
{
    int64_t dims[MAX_RANK];
    uint64_t bounded = 0;
    int rank = 0;
    Status status = STATUS_OK;
    TRY(scan_expect(scanner, '['));
    for (; scan_next_item(scanner, rank, ']', &status); rank++) {
        if (rank == MAX_RANK)
            return scan_error(scanner, scanner->at, "an array has at most %d dimensions", MAX_RANK);
        if (scan_peek(scanner) == '?')
            return scan_error(scanner, scanner->at, "a dimension needs a size, or a bound (<=8)");
        bounded |= (uint64_t)scan_accept_word(scanner, "<=") << rank;
        TRY(scan_integer(scanner, &dims[rank]));
    }
    TRY(status);
    *out_shape = shape_array(scanner->arena, type, rank, dims);
    out_shape->bounded = bounded;
    return STATUS_OK;
}

/* A brace after a shape may instead open the body of a computation. */
static bool sees_layout(Scanner ahead)
{
    if (!scan_accept(&ahead, '{'))
        return false;
    char next = scan_peek(&ahead);
    return is_digit(next) || next == '}' || next == ':';
}

/* Such as T(8,128)(2,1)E(4)S(1). hlo_proto/unread.def says why most mean nothing here. */
static Status parse_layout_details(HloParser *parser)
{
    Scanner *scanner = parser->scanner;
    TextSpan details;
    TRY(scan_value(scanner, &details));
    int depth = 0;
    for (const char *at = details.at + 1; at < details.at + details.length; at++) {
        if (!depth && !strchr("TLESCM(", *at))
            return scan_error(scanner, at, "'%c' in a layout is not supported", *at);
        parser->layouts.is_tiled |= !depth && *at == 'T';
        depth += (*at == '(') - (*at == ')');
    }
    return STATUS_OK;
}

/* {1,0}, with details after a colon. */
static Status parse_layout(HloParser *parser, IntList *out_layout)
{
    Scanner *scanner = parser->scanner;
    VECTOR(int64_t) order = {0};
    TRY(scan_expect(scanner, '{'));
    while (is_digit(scan_peek(scanner))) {
        int64_t dimension;
        TRY(scan_integer(scanner, &dimension));
        VECTOR_PUSH(parser->scratch, &order, dimension);
        if (!scan_accept(scanner, ','))
            break;
    }
    if (scan_peek(scanner) == ':')
        TRY(parse_layout_details(parser));
    *out_layout = (IntList){order.count, order.at};
    return scan_expect(scanner, '}');
}

static Status parse_tuple(HloParser *parser, int depth, char closer, Shape *out_shape);

static Status parse_tree(HloParser *parser, int depth, Shape *out_shape)
{
    Scanner *scanner = parser->scanner;
    if (scan_accept(scanner, '('))
        return parse_tuple(parser, depth, ')', out_shape);
    TextSpan name = scan_name(scanner);
    ElementType type;
    if (!name.length)
        return scan_expected(scanner, "a shape");
    if (!type_from_name(name.at, name.length, &type) || type == TYPE_TUPLE)
        return scan_error(scanner, name.at, "'%.*s' is not an element type", SPAN_ARGUMENTS(name));
    TRY(parse_dimensions(scanner, type, out_shape));
    IntList layout = {0};
    if (sees_layout(*scanner))
        TRY(parse_layout(parser, &layout));
    VECTOR_PUSH(parser->scratch, &parser->layouts.orders, layout);
    return STATUS_OK;
}

static Status parse_tuple(HloParser *parser, int depth, char closer, Shape *out_shape)
{
    Scanner *scanner = parser->scanner;
    if (depth == MAX_TUPLE_DEPTH)
        return scan_error(scanner, scanner->at, "tuples are nested more than %d deep", depth);
    VECTOR(Shape) elements = {0};
    Status status = STATUS_OK;
    while (scan_next_item(scanner, elements.count, closer, &status)) {
        Shape element;
        TRY(parse_tree(parser, depth + 1, &element));
        VECTOR_PUSH(parser->scratch, &elements, element);
    }
    TRY(status);
    *out_shape = shape_tuple(scanner->arena, elements.count, elements.at);
    return STATUS_OK;
}

static Status finish_shape(HloParser *parser, const char *start, Shape shape, XlaShape *out_shape)
{
    Status status = xla_shape(parser->module->arena, shape, &parser->layouts, out_shape);
    parser->layouts.orders.count = 0;
    parser->layouts.is_tiled = false;
    return scan_annotate(parser->scanner, start, status);
}

Status parse_shape(HloParser *parser, XlaShape *out_shape)
{
    scan_peek(parser->scanner);
    const char *start = parser->scanner->at;
    Shape shape = {0};
    TRY(parse_tree(parser, 0, &shape));
    return finish_shape(parser, start, shape, out_shape);
}

Status parse_shape_list(HloParser *parser, char opener, char closer, XlaShape *out_shapes)
{
    TRY(scan_expect(parser->scanner, opener));
    const char *start = parser->scanner->at;
    Shape shape = {0};
    TRY(parse_tuple(parser, 0, closer, &shape));
    return finish_shape(parser, start, shape, out_shapes);
}

static Status wrong_count(Scanner *scanner, Shape shape, int dimension)
{
    return scan_error(scanner, scanner->at,
                      "a constant of shape %s needs %" PRId64 " items along dimension %d",
                      shape_string(scanner->arena, shape), shape.dims[dimension], dimension);
}

static Status parse_rows(Scanner *scanner, Literal literal, int dimension, int64_t *next_index)
{
    if (dimension == literal.shape.rank)
        return scan_element(scanner, literal, (*next_index)++);
    TRY(scan_expect(scanner, '{'));
    if (shape_element_count(literal.shape) == 0 && scan_accept(scanner, '}'))
        return STATUS_OK;
    int64_t count = 0;
    Status status = STATUS_OK;
    for (; scan_next_item(scanner, count, '}', &status); count++) {
        if (count == literal.shape.dims[dimension])
            return wrong_count(scanner, literal.shape, dimension);
        TRY(parse_rows(scanner, literal, dimension + 1, next_index));
    }
    TRY(status);
    return count == literal.shape.dims[dimension] ? STATUS_OK
                                                  : wrong_count(scanner, literal.shape, dimension);
}

static Status parse_tuple_constant(HloParser *parser, HloBuilder *builder, Shape shape,
                                   HloInstruction **out)
{
    HloInstruction **elements = ARENA_ARRAY(parser->scratch, HloInstruction *, (size_t)shape.rank);
    TRY(scan_expect(parser->scanner, '('));
    for (int i = 0; i < shape.rank; i++) {
        if (i)
            TRY(scan_expect(parser->scanner, ','));
        TRY(parse_constant(parser, builder, shape.elements[i], &elements[i]));
    }
    *out = hlo_tuple(builder, shape.rank, elements);
    return scan_expect(parser->scanner, ')');
}

Status parse_constant(HloParser *parser, HloBuilder *builder, Shape shape, HloInstruction **out)
{
    Scanner *scanner = parser->scanner;
    if (scan_accept_word(scanner, "{...}"))
        return scan_error(scanner, scanner->at - strlen("{...}"),
                          "the value of this constant was left out of the text; have XLA dump it "
                          "with --xla_dump_large_constants=true, or use an HloModuleProto");
    if (shape_is_tuple(shape))
        return parse_tuple_constant(parser, builder, shape, out);
    if (!shape_is_array(shape))
        return scan_error(scanner, scanner->at, "a token cannot be a constant");
    if (shape_element_count(shape) > scanner->end - scanner->at)
        return scan_error(scanner, scanner->at, "the text ends before a constant of shape %s does",
                          shape_string(scanner->arena, shape));
    Literal literal = literal_create(scanner->arena, shape);
    int64_t next_index = 0;
    TRY(parse_rows(scanner, literal, 0, &next_index));
    *out = hlo_constant(builder, literal);
    return STATUS_OK;
}

static Status parse_alias(Scanner *scanner, bool with_result, XlaAlias *alias)
{
    if (with_result) {
        TRY(scan_list(scanner, &alias->result_path));
        TRY(scan_expect(scanner, ':'));
    }
    if (!scan_accept(scanner, '('))
        return scan_integer(scanner, &alias->operand);
    TRY(scan_integer(scanner, &alias->operand));
    TRY(scan_expect(scanner, ','));
    TRY(scan_list(scanner, &alias->operand_path));
    if (scan_accept(scanner, ',') && !scan_accept_word(scanner, "may-alias") &&
        !scan_accept_word(scanner, "must-alias"))
        return scan_expected(scanner, "may-alias or must-alias");
    return scan_expect(scanner, ')');
}

Status parse_aliases(HloParser *parser, bool with_results, XlaAliases *aliases)
{
    Status status = STATUS_OK;
    TRY(scan_expect(parser->scanner, '{'));
    for (int i = 0; scan_next_item(parser->scanner, i, '}', &status); i++) {
        XlaAlias alias = {0};
        TRY(parse_alias(parser->scanner, with_results, &alias));
        VECTOR_PUSH(parser->scratch, aliases, alias);
    }
    return status;
}
