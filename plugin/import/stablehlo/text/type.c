/* Types in MLIR text. */
#include "import/stablehlo/text/parser.h"

static const MlirType *parse_tensor(MlirParser *parser)
{
    Mlir *mlir = parser->mlir;
    parser_expect(parser, "<");
    bool unranked = parser_accept(parser, "*");
    VECTOR(int64_t) dims = {0};
    for (bool pending_x = unranked;; pending_x = true) {
        if (pending_x && parser_peek(parser) != 'x')
            parser_expected(parser, "'x'");
        parser_advance(parser, pending_x);
        if (unranked || (!is_digit(parser_peek(parser)) && parser_peek(parser) != '?'))
            break;
        VECTOR_PUSH(mlir->scratch, &dims,
                    parser_accept(parser, "?") ? SYMBOLIC_SIZE : parse_integer(parser));
    }
    const MlirType *element = parse_type(parser);
    const MlirAttribute *encoding = parser_accept(parser, ",") ? parse_attribute(parser) : NULL;
    parser_expect(parser, ">");
    if (unranked)
        return mlir_unranked_type(mlir, element);
    IntList bounds = mlir_list(mlir, mlir_member(encoding, "bounds"), "bounds");
    return mlir_tensor_type(mlir, element, (IntList){dims.count, dims.at}, bounds);
}

/* A program spells the same few types over and over, so each plain spelling is read once. */
static const MlirType *parse_remembered_tensor(MlirParser *parser)
{
    size_t length = 1;
    while (is_letter(parser_peek_at(parser, length)) || is_digit(parser_peek_at(parser, length)))
        length++;
    if (parser_peek(parser) != '<' || parser_peek_at(parser, length++) != '>')
        return parse_tensor(parser);

    Symbol *symbol = parser_symbol(parser, (MlirString){parser->here.at, length});
    if (symbol->type)
        parser_advance(parser, length);
    else
        symbol->type = parse_tensor(parser);
    return symbol->type;
}

static MlirTypes parse_types_until(MlirParser *parser, const char *closing)
{
    MlirTypes types = {0};
    while (parser_next_item(parser, closing, types.count))
        VECTOR_PUSH(parser->mlir->scratch, &types, parse_type(parser));
    return types;
}

/* 0.5:-3, or for an axis {0.5:-3, 0.25} */
static void parse_scales(MlirParser *parser, MlirQuantization *quantization)
{
    Arena *scratch = parser->mlir->scratch;
    VECTOR(int64_t) scales = {0}, zero_points = {0};
    if (quantization->per_axis)
        parser_expect(parser, "{");
    while (quantization->per_axis ? parser_next_item(parser, "}", scales.count) : !scales.count) {
        VECTOR_PUSH(scratch, &scales, (int64_t)parse_bits(parser, TYPE_F64));
        VECTOR_PUSH(scratch, &zero_points, parser_accept(parser, ":") ? parse_integer(parser) : 0);
    }
    quantization->scales = (IntList){scales.count, scales.at};
    quantization->zero_points = (IntList){zero_points.count, zero_points.at};
}

/* <i8<-127:127>:f32:1, scales>, where the range and the axis may be left out. */
static const MlirType *parse_quantized_type(MlirParser *parser)
{
    Mlir *mlir = parser->mlir;
    SourcePosition start = parser->here;
    parser_expect(parser, "<");
    MlirString name = parse_word(parser);
    ElementType storage;
    bool is_integer =
        type_from_mlir_name(name.at, name.length, &storage) && type_is_integer(storage);

    MlirQuantization quantization = {.least = INT64_MIN, .most = INT64_MAX};
    if (parser_accept(parser, "<")) {
        quantization.least = parse_integer(parser);
        parser_expect(parser, ":");
        quantization.most = parse_integer(parser);
        parser_expect(parser, ">");
    }
    parser_expect(parser, ":");
    const MlirType *expressed = parse_type(parser);
    quantization.per_axis = parser_accept(parser, ":");
    if (quantization.per_axis && parser_peek(parser) == '{') {
        parser->here = start;
        parser_skip_brackets(parser);
        return mlir_unsupported_type(mlir, "a type that is quantized by blocks");
    }
    if (quantization.per_axis)
        quantization.axis = parse_integer(parser);
    parser_expect(parser, ",");
    parse_scales(parser, &quantization);
    parser_expect(parser, ">");
    return mlir_quantized_type(mlir, is_integer ? type_bits(storage) : 0,
                               is_integer && type_kind(storage) == KIND_SIGNED, expressed,
                               quantization);
}

static const MlirType *parse_dialect_type(MlirParser *parser)
{
    Mlir *mlir = parser->mlir;
    SourcePosition position = parser->here;
    MlirString name = parse_prefixed_name(parser, '!');
    if (mlir_string_is(name, "!stablehlo.token") || mlir_string_is(name, "!mhlo.token"))
        return mlir_scalar_type(mlir, TYPE_TOKEN);
    if (mlir_string_is(name, "!stablehlo.future")) {
        parser_expect(parser, "<");
        MlirTypes types = parse_types_until(parser, ">");
        return types.count == 1 ? types.at[0] : mlir_tuple_type(mlir, types.count, types.at);
    }
    if (mlir_string_is(name, "!quant.uniform"))
        return parse_quantized_type(parser);
    if (!memchr(name.at, '.', name.length)) {
        const MlirType *aliased = parser_symbol(parser, name)->type;
        if (!aliased)
            PARSER_INVALID(parser, position, "%.*s is not defined", MLIR_SPELL(name));
        return aliased;
    }
    if (parser_peek(parser) == '<')
        parser_skip_brackets(parser);
    return mlir_unsupported_type(mlir, text_format(mlir->scratch, "type %.*s", MLIR_SPELL(name)));
}

static const MlirType *parse_builtin_type(MlirParser *parser)
{
    Mlir *mlir = parser->mlir;
    if (parser_accept(parser, "tensor"))
        return parse_remembered_tensor(parser);
    if (parser_accept(parser, "tuple")) {
        parser_expect(parser, "<");
        MlirTypes types = parse_types_until(parser, ">");
        return mlir_tuple_type(mlir, types.count, types.at);
    }
    if (parser_accept(parser, "complex")) {
        parser_expect(parser, "<");
        const MlirType *part = parse_type(parser);
        parser_expect(parser, ">");
        return mlir_complex_type(mlir, part);
    }
    if (parser_accept(parser, "memref")) {
        parser_skip_brackets(parser);
        return mlir_unsupported_type(mlir, "type memref");
    }
    const MlirType *type = mlir_named_type(mlir, parser_peek_word(parser));
    if (!type)
        parser_expected(parser, "a type");
    parse_word(parser);
    return type;
}

const MlirType *parse_type(MlirParser *parser)
{
    mlir_descend(parser->mlir);
    const MlirType *type =
        parser_peek(parser) == '!' ? parse_dialect_type(parser) : parse_builtin_type(parser);
    mlir_ascend(parser->mlir);
    return type;
}

MlirTypes parse_type_list(MlirParser *parser)
{
    if (parser_accept(parser, "("))
        return parse_types_until(parser, ")");
    const MlirType *type = parse_type(parser);
    return (MlirTypes){ARENA_COPY(parser->mlir->scratch, &type, 1), 1, 1};
}
