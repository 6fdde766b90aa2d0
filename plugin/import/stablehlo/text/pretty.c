/* The pretty forms of ops. Nearly all are operands and `keyword = value` clauses in some order,
 * then attributes and types, and one loop reads those. The rest have regions in forms of their
 * own. */
#include "import/stablehlo/text/parser.h"

#include "base/integer.h"

/* The attribute that a keyword stands for, where the two differ. The first match counts. */
static const struct {
    const char *keyword;
    MlirOpKind op; /* MLIR_OP_UNKNOWN: any */
    const char *attribute;
} keywords[] = {
    {"algorithm", MLIR_OP_RNG_BIT_GENERATOR, "rng_algorithm"},
    {"config", MLIR_OP_UNKNOWN, "einsum_config"},
    {"dim", MLIR_OP_DYNAMIC_IOTA, "iota_dimension"},
    {"dim", MLIR_OP_IOTA, "iota_dimension"},
    {"dim", MLIR_OP_UNKNOWN, "dimension"},
    {"dims", MLIR_OP_REVERSE, "dimensions"},
    {"dims", MLIR_OP_TRANSPOSE, "permutation"},
    {"dims", MLIR_OP_UNKNOWN, "broadcast_dimensions"},
    {"distribution", MLIR_OP_RNG, "rng_distribution"},
    {"high", MLIR_OP_PAD, "edge_padding_high"},
    {"interior", MLIR_OP_PAD, "interior_padding"},
    {"length", MLIR_OP_FFT, "fft_length"},
    {"lhs_dilate", MLIR_OP_CONVOLUTION, "lhs_dilation"},
    {"low", MLIR_OP_PAD, "edge_padding_low"},
    {"pad", MLIR_OP_CONVOLUTION, "padding"},
    {"precision", MLIR_OP_UNKNOWN, "precision_config"},
    {"reverse", MLIR_OP_CONVOLUTION, "window_reversal"},
    {"rhs_dilate", MLIR_OP_CONVOLUTION, "rhs_dilation"},
    {"sizes", MLIR_OP_BROADCAST, "broadcast_sizes"},
    {"sizes", MLIR_OP_DYNAMIC_SLICE, "slice_sizes"},
    {"stride", MLIR_OP_CONVOLUTION, "window_strides"},
    {"type", MLIR_OP_FFT, "fft_type"},
};

static void add(MlirParser *parser, OpDraft *draft, const char *name, MlirAttribute *value)
{
    mlir_add(parser->mlir, &draft->op->attributes, name, value);
}

static void add_by_keyword(MlirParser *parser, OpDraft *draft, MlirEntry entry)
{
    for (int i = 0; i < COUNT_OF(keywords); i++) {
        if ((keywords[i].op == draft->op->kind || keywords[i].op == MLIR_OP_UNKNOWN) &&
            mlir_string_is(entry.name, keywords[i].keyword)) {
            entry.name = mlir_string(keywords[i].attribute);
            break;
        }
    }
    draft_add_attribute(parser, draft, entry);
}

static MlirAttribute *parse_bare_integer(MlirParser *parser)
{
    return mlir_new_int64(parser->mlir, parse_integer(parser));
}

/* [0, 1] x [0, 2] */
static void parse_pair(MlirParser *parser, OpDraft *draft, const char *lhs, const char *rhs)
{
    add(parser, draft, lhs, parse_attribute(parser));
    parser_expect(parser, "x");
    add(parser, draft, rhs, parse_attribute(parser));
}

/* e5m10 */
static void parse_float_format(MlirParser *parser, OpDraft *draft)
{
    for (const char *letter = "em"; *letter; letter++) {
        if (parser_peek(parser) != *letter)
            parser_expected(parser, "a format such as e5m10");
        parser_advance(parser, 1);
        add(parser, draft, *letter == 'e' ? "exponent_bits" : "mantissa_bits",
            parse_bare_integer(parser));
    }
}

static void parse_clause(MlirParser *parser, OpDraft *draft)
{
    Mlir *mlir = parser->mlir;
    MlirString keyword = parse_word(parser);
    if (draft->op->kind == MLIR_OP_COMPARE) {
        add(parser, draft, draft->operands.count ? "compare_type" : "comparison_direction",
            mlir_new_string(mlir, keyword));
        return;
    }
    parser_expect(parser, "=");
    if (mlir_string_is(keyword, "batching_dims")) {
        parse_pair(parser, draft, "lhs_batching_dimensions", "rhs_batching_dimensions");
    } else if (mlir_string_is(keyword, "contracting_dims")) {
        parse_pair(parser, draft, "lhs_contracting_dimensions", "rhs_contracting_dimensions");
    } else if (mlir_string_is(keyword, "dim_numbers")) {
        parse_convolution_labels(parser, &draft->op->attributes);
    } else if (mlir_string_is(keyword, "format")) {
        parse_float_format(parser, draft);
    } else if (mlir_string_is(keyword, "window")) {
        parser_expect(parser, "{");
        const MlirEntries *entries = &parse_entries(parser, "}")->entries;
        for (int i = 0; i < entries->count; i++)
            add_by_keyword(parser, draft, entries->at[i]);
    } else {
        /* The colon after an integer begins the op's types, and not the integer's. */
        bool is_integer = is_digit(parser_peek(parser)) || parser_peek(parser) == '-';
        MlirAttribute *value = is_integer ? parse_bare_integer(parser) : parse_attribute(parser);
        add_by_keyword(parser, draft, (MlirEntry){keyword, value});
    }
}

/* 1:5:2, 0:3] */
static void parse_ranges(MlirParser *parser, OpDraft *draft)
{
    Mlir *mlir = parser->mlir;
    MlirAttribute *starts = mlir_new_list(mlir, (IntList){0});
    MlirAttribute *limits = mlir_new_list(mlir, (IntList){0});
    MlirAttribute *strides = mlir_new_list(mlir, (IntList){0});
    while (parser_next_item(parser, "]", starts->entries.count)) {
        mlir_add(mlir, &starts->entries, "", parse_bare_integer(parser));
        parser_expect(parser, ":");
        mlir_add(mlir, &limits->entries, "", parse_bare_integer(parser));
        mlir_add(mlir, &strides->entries, "",
                 parser_accept(parser, ":") ? parse_bare_integer(parser) : mlir_new_int64(mlir, 1));
    }
    add(parser, draft, "start_indices", starts);
    add(parser, draft, "limit_indices", limits);
    add(parser, draft, "strides", strides);
}

static void parse_item(MlirParser *parser, OpDraft *draft)
{
    if (is_letter(parser_peek(parser)))
        parse_clause(parser, draft);
    else if (parser_peek(parser) == '%')
        parse_operand(parser, draft);
    else if (draft->op->kind == MLIR_OP_DOT_GENERAL && parser_accept(parser, "["))
        for (int count = 0; parser_next_item(parser, "]", count); count++)
            parse_operand(parser, draft);
    else
        parser_expected(parser, "an operand");
}

static bool regions_are_next(MlirParser *parser)
{
    SourcePosition position = parser->here;
    bool found = parser_accept(parser, "(") && parser_peek(parser) == '{';
    parser->here = position;
    return found;
}

static void parse_items(MlirParser *parser, OpDraft *draft)
{
    MlirOpKind kind = draft->op->kind;
    if (!regions_are_next(parser) && parser_accept(parser, "("))
        for (int count = 0; parser_next_item(parser, ")", count); count++)
            parse_item(parser, draft);
    if (parser_peek(parser) == '%' || is_letter(parser_peek(parser))) {
        do
            parse_item(parser, draft);
        while (parser_accept(parser, ","));
    }
    if (kind == MLIR_OP_SLICE || kind == MLIR_OP_GET_TUPLE_ELEMENT)
        parser_expect(parser, "[");
    if (kind == MLIR_OP_SLICE) {
        parse_ranges(parser, draft);
    } else if (kind == MLIR_OP_GET_TUPLE_ELEMENT) {
        add(parser, draft, "index", parse_bare_integer(parser));
        parser_expect(parser, "]");
    }
}

static void parse_usual(MlirParser *parser, OpDraft *draft)
{
    parse_items(parser, draft);
    if (regions_are_next(parser))
        parse_region_list(parser, draft);
    parse_optional_attributes(parser, draft);
    parse_signature(parser, draft);
}

static void parse_constant(MlirParser *parser, OpDraft *draft)
{
    /* A quantized constant, whose value has another type, is in the generic form but for its name.
     */
    if (parser_peek(parser) == '(') {
        parse_generic_op(parser, draft);
        return;
    }
    parse_optional_attributes(parser, draft);
    SourcePosition position = parser->here;
    MlirAttribute *value = parse_attribute(parser);
    if (value->kind != MLIR_DENSE)
        PARSER_INVALID(parser, position, "a constant's value must be a dense array");
    add(parser, draft, "value", value);
    VECTOR_PUSH(parser->mlir->scratch, &draft->result_types, value->type);
}

/* A return and a barrier have no types when they have no operands. */
static void parse_passing(MlirParser *parser, OpDraft *draft)
{
    parse_optional_attributes(parser, draft);
    if (parser_peek(parser) == '%')
        parse_usual(parser, draft);
    else if (parser_accept(parser, "("))
        parser_expect(parser, ")");
}

static void parse_keyword_attributes(MlirParser *parser, OpDraft *draft)
{
    if (parser_accept(parser, "attributes"))
        parse_optional_attributes(parser, draft);
}

static void parse_module(MlirParser *parser, OpDraft *draft)
{
    if (parser_peek(parser) == '@')
        add(parser, draft, "sym_name", parse_attribute(parser));
    parse_keyword_attributes(parser, draft);
    parse_region(parser, draft, (Arguments){0});
}

static MlirAttribute *dictionaries_of(Mlir *mlir, Arguments arguments)
{
    MlirAttribute *list = mlir_new_list(mlir, (IntList){0});
    for (int i = 0; i < arguments.count; i++)
        mlir_add(mlir, &list->entries, "", arguments.at[i].attributes);
    return list;
}

static void parse_function(MlirParser *parser, OpDraft *draft)
{
    parser_advance(parser, parser_peek_word(parser).length); /* its visibility */
    parser_expect(parser, "@");
    add(parser, draft, "sym_name", mlir_new_string(parser->mlir, parse_key(parser)));
    Arguments arguments = parse_arguments(parser);
    add(parser, draft, "arg_attrs", dictionaries_of(parser->mlir, arguments));
    if (parser_accept(parser, "->")) {
        if (parser_peek(parser) == '(')
            add(parser, draft, "res_attrs", dictionaries_of(parser->mlir, parse_arguments(parser)));
        else
            parse_type(parser);
    }
    parse_keyword_attributes(parser, draft);
    if (parser_peek(parser) == '{')
        parse_region(parser, draft, arguments);
}

static void parse_while(MlirParser *parser, OpDraft *draft)
{
    Arguments arguments = {0};
    parser_expect(parser, "(");
    while (parser_next_item(parser, ")", arguments.count)) {
        BlockArgument argument = {parser->here};
        argument.name = parse_prefixed_name(parser, '%');
        argument.location = parse_optional_location(parser);
        parser_expect(parser, "=");
        parse_operand(parser, draft);
        VECTOR_PUSH(parser->mlir->scratch, &arguments, argument);
    }
    for (int i = 0; i < arguments.count; i++) {
        parser_expect(parser, i ? "," : ":");
        arguments.at[i].type = parse_type(parser);
        VECTOR_PUSH(parser->mlir->scratch, &draft->result_types, arguments.at[i].type);
    }
    parse_keyword_attributes(parser, draft);
    parser_expect(parser, "cond");
    parse_region(parser, draft, arguments);
    parser_expect(parser, "do");
    parse_region(parser, draft, arguments);
}

/* The region that `applies NAME` stands for. */
static void add_applied_region(MlirParser *parser, OpDraft *draft, MlirString name)
{
    Mlir *mlir = parser->mlir;
    int depth = parser->region_depth + 1;
    MlirValue *values = ARENA_ARRAY(mlir->scratch, MlirValue, 3);
    MlirValue **uses = ARENA_ARRAY(mlir->scratch, MlirValue *, 3);
    for (int i = 0; i < 3; i++) {
        values[i] = (MlirValue){draft->operands.at[1]->type, .depth = depth};
        uses[i] = &values[i];
    }
    MlirOp ops[] = {
        {mlir_op_kind_of(mlir, name), name, .operand_count = 2, .operands = uses, .result_count = 1,
         .results = &values[2]},
        {MLIR_OP_RETURN, .operand_count = 1, .operands = &uses[2]},
    };
    MlirRegion region = {depth, 2, values};
    for (int i = 0; i < COUNT_OF(ops); i++)
        VECTOR_PUSH(mlir->scratch, &region.ops, ARENA_COPY(mlir->scratch, &ops[i], 1));
    VECTOR_PUSH(mlir->scratch, &draft->regions, region);
}

/* The text pairs each accumulator with its element, and the region takes all accumulators first. */
static void parse_reducer(MlirParser *parser, OpDraft *draft, int count)
{
    Arguments arguments = {ARENA_ARRAY(parser->mlir->scratch, BlockArgument, 2 * count), 2 * count};
    parser_expect(parser, "reducer");
    for (int i = 0; i < count; i++) {
        parser_expect(parser, "(");
        arguments.at[i] = parse_argument(parser);
        parser_expect(parser, ",");
        arguments.at[count + i] = parse_argument(parser);
        parser_expect(parser, ")");
    }
    parse_region(parser, draft, arguments);
}

static void parse_reduce(MlirParser *parser, OpDraft *draft)
{
    OpDraft initial = {0};
    do {
        parser_expect(parser, "(");
        parse_operand(parser, draft);
        parser_expect(parser, "init");
        parser_expect(parser, ":");
        parse_operand(parser, &initial);
        parser_expect(parser, ")");
    } while (parser_accept(parser, ","));
    for (int i = 0; i < initial.operands.count; i++)
        VECTOR_PUSH(parser->mlir->scratch, &draft->operands, initial.operands.at[i]);

    if (parser_accept(parser, "applies"))
        add_applied_region(parser, draft, parse_word(parser));
    parser_expect(parser, "across");
    parse_usual(parser, draft);
    if (!draft->regions.count)
        parse_reducer(parser, draft, initial.operands.count);
}

/* Keeps a Shardy op's operands, its body, its name=[...] attributes and its bare sharding. */
static void parse_shardy(MlirParser *parser, OpDraft *draft)
{
    while (parser_peek(parser) != ':') {
        char c = parser_peek(parser);
        if (c == '%') {
            parse_operand(parser, draft);
        } else if (c == '(') {
            parse_region(parser, draft, parse_arguments(parser));
        } else if (c == '<') {
            add(parser, draft, "sharding", parse_shardy_part(parser));
        } else if (c == '[' || c == '{') {
            parser_skip_brackets(parser);
        } else if (is_letter(c)) {
            MlirString name = parse_word(parser);
            if (parser_accept(parser, "=") && parser_peek(parser) &&
                strchr("<[{", parser_peek(parser)))
                draft_add_attribute(parser, draft, (MlirEntry){name, parse_shardy_part(parser)});
        } else if (is_digit(c)) {
            parser_advance(parser, 1);
        } else {
            parser_expected(parser, "':'");
        }
    }
    parse_signature(parser, draft);
}

static void parse_shardy_computation(MlirParser *parser, OpDraft *draft)
{
    if (parser_peek(parser) == '<')
        parser_skip_brackets(parser); /* its name */
    parser_expect(parser, "(");
    while (parser_next_item(parser, ")", draft->operands.count))
        parse_operand(parser, draft);
    parse_shardy(parser, draft);
}

static void parse_mesh(MlirParser *parser, OpDraft *draft)
{
    add(parser, draft, "sym_name", parse_attribute(parser));
    parser_expect(parser, "=");
    if (parser_peek(parser) != '<')
        parser_expected(parser, "a mesh");
    add(parser, draft, "mesh", parse_shardy_part(parser));
    parse_optional_attributes(parser, draft);
}

/* An op that begins with the name of what it calls. */
static void parse_calling(MlirParser *parser, OpDraft *draft, const char *attribute)
{
    if (parser_peek(parser) != '"')
        parser_expect(parser, "@");
    add(parser, draft, attribute, mlir_new_string(parser->mlir, parse_key(parser)));
    parse_usual(parser, draft);
}

void parse_pretty_op(MlirParser *parser, OpDraft *draft)
{
    switch (draft->op->kind) {
    case MLIR_OP_CALL: parse_calling(parser, draft, "callee"); break;
    case MLIR_OP_COMPOSITE: parse_calling(parser, draft, "name"); break;
    case MLIR_OP_CONSTANT: parse_constant(parser, draft); break;
    case MLIR_OP_CUSTOM_CALL: parse_calling(parser, draft, "call_target_name"); break;
    case MLIR_OP_FUNC: parse_function(parser, draft); break;
    case MLIR_OP_MODULE: parse_module(parser, draft); break;
    case MLIR_OP_OPTIMIZATION_BARRIER:
    case MLIR_OP_RETURN: parse_passing(parser, draft); break;
    case MLIR_OP_REDUCE: parse_reduce(parser, draft); break;
    case MLIR_OP_SDY_MANUAL_COMPUTATION:
    case MLIR_OP_SDY_NAMED_COMPUTATION: parse_shardy_computation(parser, draft); break;
    case MLIR_OP_SDY_MESH: parse_mesh(parser, draft); break;
    case MLIR_OP_WHILE: parse_while(parser, draft); break;
    default:
        if (draft->op->name.length > 4 && memcmp(draft->op->name.at, "sdy.", 4) == 0)
            parse_shardy(parser, draft);
        else
            parse_usual(parser, draft);
    }
}
