/* Ops, regions and the names of values in MLIR text, and the generic form that any op may take. */
#include "import/stablehlo/text/parser.h"

#include "base/integer.h"
#include "import/stablehlo/op_table.h"

/* No op has as many, and the count is read before anything that could bear it out. */
enum { MAX_RESULTS = 1 << 24 };

typedef struct {
    SourcePosition position;
    MlirString name;
    int count;
} ResultName;

typedef VECTOR(ResultName) ResultNames;

static void define(MlirParser *parser, SourcePosition position, MlirString name, MlirValue *values,
                   int count)
{
    Symbol *symbol = parser_symbol(parser, name);
    if (symbol->values && symbol->values->depth == parser->region_depth)
        PARSER_INVALID(parser, position, "%.*s is defined twice", MLIR_SPELL(name));
    VECTOR_PUSH(parser->mlir->scratch, &parser->shadowed, (Shadowed){symbol, *symbol});
    symbol->values = values;
    symbol->value_count = count;
}

void parse_operand(MlirParser *parser, OpDraft *draft)
{
    SourcePosition position = parser->here;
    const Symbol *symbol = parser_symbol(parser, parse_prefixed_name(parser, '%'));
    int64_t index = parser_accept(parser, "#") ? parse_integer(parser) : 0;
    if (!symbol->values)
        PARSER_INVALID(parser, position, "%.*s is not defined", MLIR_SPELL(symbol->name));
    if (index < 0 || index >= symbol->value_count)
        PARSER_INVALID(parser, position, "%.*s names only %d results", MLIR_SPELL(symbol->name),
                       symbol->value_count);
    VECTOR_PUSH(parser->mlir->scratch, &draft->operands, &symbol->values[index]);
}

BlockArgument parse_argument(MlirParser *parser)
{
    BlockArgument argument = {parser->here};
    if (parser_peek(parser) == '%') {
        argument.name = parse_prefixed_name(parser, '%');
        parser_expect(parser, ":");
    }
    argument.type = parse_type(parser);
    argument.attributes = parser_accept(parser, "{")
                              ? parse_entries(parser, "}")
                              : mlir_new_attribute(parser->mlir, (MlirAttribute){MLIR_DICTIONARY});
    argument.location = parse_optional_location(parser);
    return argument;
}

Arguments parse_arguments(MlirParser *parser)
{
    Arguments arguments = {0};
    parser_expect(parser, "(");
    while (parser_next_item(parser, ")", arguments.count))
        VECTOR_PUSH(parser->mlir->scratch, &arguments, parse_argument(parser));
    return arguments;
}

static MlirOp *parse_op(MlirParser *parser);

void parse_region(MlirParser *parser, OpDraft *draft, Arguments arguments)
{
    Mlir *mlir = parser->mlir;
    parser_expect(parser, "{");
    if (parser_peek(parser) == '^') {
        parse_prefixed_name(parser, '^');
        if (!arguments.count && parser_peek(parser) == '(')
            arguments = parse_arguments(parser);
        parser_expect(parser, ":");
    }

    /* Reading a region takes twice the stack that converting it does, and no calls come between. */
    mlir_descend(mlir);
    mlir_descend(mlir);
    int outer_names = parser->shadowed.count;
    MlirRegion region = {++parser->region_depth, arguments.count,
                         ARENA_ARRAY(mlir->scratch, MlirValue, arguments.count)};
    for (int i = 0; i < arguments.count; i++) {
        const BlockArgument *argument = &arguments.at[i];
        region.arguments[i] = (MlirValue){argument->type, argument->location, region.depth};
        if (argument->name.length)
            define(parser, argument->position, argument->name, &region.arguments[i], 1);
    }
    while (!parser_accept(parser, "}"))
        VECTOR_PUSH(mlir->scratch, &region.ops, parse_op(parser));

    while (parser->shadowed.count > outer_names) {
        const Shadowed *shadowed = &parser->shadowed.at[--parser->shadowed.count];
        *shadowed->symbol = shadowed->before;
    }
    parser->region_depth--;
    mlir_ascend(mlir);
    mlir_ascend(mlir);
    VECTOR_PUSH(mlir->scratch, &draft->regions, region);
}

void parse_region_list(MlirParser *parser, OpDraft *draft)
{
    parser_expect(parser, "(");
    while (parser_next_item(parser, ")", draft->regions.count))
        parse_region(parser, draft, (Arguments){0});
}

static bool is_spread_in_vhlo(MlirString name)
{
    static const char *const names[] = {"algorithm", "dimension_numbers", "dot_dimension_numbers",
                                        "ragged_dot_dimension_numbers",
                                        "scatter_dimension_numbers"};
    for (int i = 0; i < COUNT_OF(names); i++)
        if (mlir_string_is(name, names[i]))
            return true;
    return false;
}

void draft_add_attribute(MlirParser *parser, OpDraft *draft, MlirEntry entry)
{
    MlirEntries *attributes = &draft->op->attributes;
    const MlirEntries *members = &entry.value->entries;
    if (mlir_string_is(entry.name, "channel_handle") && mlir_member(entry.value, "handle"))
        mlir_add(parser->mlir, attributes, "channel_id", mlir_member(entry.value, "handle"));
    else if (entry.value->kind == MLIR_DICTIONARY && is_spread_in_vhlo(entry.name))
        for (int i = 0; i < members->count; i++)
            VECTOR_PUSH(parser->mlir->scratch, attributes, members->at[i]);
    else
        VECTOR_PUSH(parser->mlir->scratch, attributes, entry);
}

void parse_optional_attributes(MlirParser *parser, OpDraft *draft)
{
    if (!parser_accept(parser, "{"))
        return;
    const MlirEntries *entries = &parse_entries(parser, "}")->entries;
    for (int i = 0; i < entries->count; i++)
        draft_add_attribute(parser, draft, entries->at[i]);
}

static void check_operand_types(MlirParser *parser, const OpDraft *draft, SourcePosition position,
                                MlirTypes types)
{
    if (types.count != draft->operands.count)
        PARSER_INVALID(parser, position, "there are %d operands, but %d types",
                       draft->operands.count, types.count);
    for (int i = 0; i < types.count; i++) {
        Shape declared = types.at[i]->shape, actual = draft->operands.at[i]->type->shape;
        if (!shape_equal(declared, actual))
            PARSER_INVALID(parser, position, "operand %d is declared as %s, but is %s", i,
                           shape_string(parser->mlir->scratch, declared),
                           shape_string(parser->mlir->scratch, actual));
        if (!mlir_quantized_alike(types.at[i], draft->operands.at[i]->type))
            PARSER_INVALID(parser, position, "operand %d is not quantized as it is declared", i);
    }
}

void parse_signature(MlirParser *parser, OpDraft *draft)
{
    parser_expect(parser, ":");
    SourcePosition position = parser->here;
    bool parenthesized = parser_peek(parser) == '(';
    MlirTypes types = parse_type_list(parser);
    while (!parenthesized && parser_accept(parser, ","))
        VECTOR_PUSH(parser->mlir->scratch, &types, parse_type(parser));

    if (parser_accept(parser, "->") || parser_accept(parser, "to")) {
        check_operand_types(parser, draft, position, types);
        draft->result_types = parse_type_list(parser);
    } else if (parenthesized) {
        parser_expected(parser, "'->'");
    } else if (draft->op->kind == MLIR_OP_RETURN) {
        check_operand_types(parser, draft, position, types);
    } else {
        /* The short form leaves out what the results' types imply, and ends with those. */
        bool several = mlir_op_table[draft->op->kind].traits & (ANY_VALUE | FORWARDS);
        int count = several ? (int)min_int(draft->named_results, types.count) : 1;
        draft->result_types = (MlirTypes){types.at + types.count - count, count, count};
    }
}

void parse_generic_op(MlirParser *parser, OpDraft *draft)
{
    parser_expect(parser, "(");
    while (parser_next_item(parser, ")", draft->operands.count))
        parse_operand(parser, draft);
    if (parser_accept(parser, "<")) {
        parse_optional_attributes(parser, draft);
        parser_expect(parser, ">");
    }
    if (parser_peek(parser) == '(')
        parse_region_list(parser, draft);
    parse_optional_attributes(parser, draft);

    parser_expect(parser, ":");
    SourcePosition position = parser->here;
    check_operand_types(parser, draft, position, parse_type_list(parser));
    parser_expect(parser, "->");
    draft->result_types = parse_type_list(parser);
}

static ResultNames parse_result_names(MlirParser *parser, OpDraft *draft)
{
    ResultNames names = {0};
    if (parser_peek(parser) != '%')
        return names;
    while (parser_next_item(parser, "=", names.count)) {
        SourcePosition position = parser->here;
        MlirString name = parse_prefixed_name(parser, '%');
        int64_t count = parser_accept(parser, ":") ? parse_integer(parser) : 1;
        if (count < 1 || count > MAX_RESULTS - draft->named_results)
            PARSER_INVALID(parser, position, "this number of results is out of range");
        VECTOR_PUSH(parser->mlir->scratch, &names, (ResultName){position, name, (int)count});
        draft->named_results += (int)count;
    }
    return names;
}

static void finish_op(MlirParser *parser, OpDraft *draft, ResultNames names)
{
    MlirOp *op = draft->op;
    op->operand_count = draft->operands.count;
    op->operands = draft->operands.at;
    op->region_count = draft->regions.count;
    op->regions = draft->regions.at;
    op->result_count = draft->result_types.count;
    op->results = ARENA_ARRAY(parser->mlir->scratch, MlirValue, op->result_count);
    for (int i = 0; i < op->result_count; i++)
        op->results[i] = (MlirValue){draft->result_types.at[i], .depth = parser->region_depth};

    if (names.count && draft->named_results != op->result_count)
        PARSER_INVALID(parser, draft->position, "%.*s has %d results, but %d names",
                       MLIR_SPELL(op->name), op->result_count, draft->named_results);
    for (int i = 0, first = 0; i < names.count; first += names.at[i++].count)
        define(parser, names.at[i].position, names.at[i].name, op->results + first,
               names.at[i].count);
}

/* Bytecode gives a new attribute away by the version of its op, but text does not. */
static void check_attributes(MlirParser *parser, const OpDraft *draft)
{
    const MlirOp *op = draft->op;
    for (int i = 0; i < op->attributes.count; i++) {
        MlirString name = op->attributes.at[i].name;
        if (!mlir_knows_attribute(op->kind, name))
            parser_fail_at(parser, draft->position, CODE_UNIMPLEMENTED,
                           "%.*s: the attribute %.*s is not supported; if it is only a note, begin "
                           "its name with a dialect or an underscore",
                           MLIR_SPELL(op->name), MLIR_SPELL(name));
    }
}

static MlirOp *parse_op(MlirParser *parser)
{
    Mlir *mlir = parser->mlir;
    MlirOp *op = ARENA_NEW(mlir->scratch, MlirOp);
    OpDraft draft = {parser->here, op};
    ResultNames names = parse_result_names(parser, &draft);

    SourcePosition position = parser->here;
    bool generic = parser_peek(parser) == '"';
    if (!generic && !is_letter(parser_peek(parser)))
        parser_expected(parser, "an op");
    op->name = parse_key(parser);
    op->kind = mlir_op_kind_of(mlir, op->name);
    if (generic)
        parse_generic_op(parser, &draft);
    else if (op->kind != MLIR_OP_UNKNOWN)
        parse_pretty_op(parser, &draft);
    else
        parser_fail_at(parser, position, CODE_UNIMPLEMENTED, "%.*s: this op is not supported",
                       MLIR_SPELL(op->name));

    /* Its place in this text serves unless its own location names a file. */
    MlirAttribute location = {MLIR_LOCATION, .location = {.file = parser->file_name,
                                                          .inner = parse_optional_location(parser),
                                                          .line = draft.position.line}};
    op->location = mlir_new_attribute(mlir, location);
    check_attributes(parser, &draft);
    finish_op(parser, &draft, names);
    return op;
}

MlirOp *mlir_read_text(Mlir *mlir, MlirString text)
{
    size_t skipped = text.length >= 3 && memcmp(text.at, BYTE_ORDER_MARK, 3) == 0 ? 3 : 0;
    const char *name = mlir->source->file_name;
    MlirParser parser = {
        .mlir = mlir,
        .start = text.at + skipped,
        .end = text.at + text.length,
        .here = {text.at + skipped, 1},
        .file_name = mlir_new_string(mlir, mlir_string(name ? name : "<text>")),
    };
    parser_advance(&parser, 0);

    MlirRegion *top = ARENA_NEW(mlir->scratch, MlirRegion);
    while (parser.here.at < parser.end) {
        if (parser_peek(&parser) == '#' || parser_peek(&parser) == '!')
            parse_alias(&parser);
        else if (parser_accept(&parser, "{-#"))
            parse_resources(&parser);
        else
            VECTOR_PUSH(mlir->scratch, &top->ops, parse_op(&parser));
    }
    if (top->ops.count == 1 && top->ops.at[0]->kind == MLIR_OP_MODULE)
        return top->ops.at[0];
    MlirOp implicit = {MLIR_OP_MODULE, .region_count = 1, .regions = top};
    return ARENA_COPY(mlir->scratch, &implicit, 1);
}

static HloModule *read_and_convert(Mlir *mlir)
{
    MlirString text = {mlir->source->bytes, mlir->source->size};
    return mlir_convert(mlir, mlir_read_text(mlir, text), NULL);
}

Status import_stablehlo_text(Arena *arena, const ProgramSource *source, HloModule **out_module)
{
    return mlir_import(arena, source, read_and_convert, out_module);
}
