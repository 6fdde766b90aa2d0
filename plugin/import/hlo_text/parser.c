/* Reads HLO text, as our printer and XLA write it:
 *
 *   module       [HloModule name {, attribute=value}] [tables of sources] computation...
 *   computation  [ENTRY] name [(parameters) -> shape] { instruction... }
 *   instruction  [ROOT] name = [shape] op(operands) {, attribute=value}
 *   operand      [shape] name {#index}
 *
 * Without ENTRY the last computation is the entry, and without ROOT the last instruction is the
 * result. Instructions that stand alone, with no computation around them, are the entry too. */
#include "import/hlo_text/parser.h"

#include <inttypes.h>

#include "import/import.h"

typedef struct {
    TextSpan name;
    XlaValue value;              /* of an instruction */
    HloComputation *computation; /* or else this */
} Definition;

typedef struct {
    HloBuilder builder;
    Table values;
    HloInstruction *root, *last;
} ComputationBody;

static bool has_name(const void *item, const void *key)
{
    const TextSpan *a = &((const Definition *)item)->name, *b = key;
    return a->length == b->length && memcmp(a->at, b->at, a->length) == 0;
}

static Definition *look_up(const Table *table, TextSpan name)
{
    return table_find(table, hash_bytes(0, name.at, name.length), has_name, &name);
}

static Definition *define(HloParser *parser, Table *table, Definition definition)
{
    Definition *copy = ARENA_COPY(parser->scratch, &definition, 1);
    table_insert(parser->scratch, table, hash_bytes(0, copy->name.at, copy->name.length), copy);
    return copy;
}

static HloComputation *computation_named(HloParser *parser, TextSpan name)
{
    Definition *known = look_up(&parser->computations, name);
    if (known)
        return known->computation;
    HloComputation *computation = xla_create_computation(parser->module, name.at, name.length);
    known = define(parser, &parser->computations, (Definition){name, .computation = computation});
    VECTOR_PUSH(parser->scratch, &parser->first_mentions, name);
    return known->computation;
}

Status parse_callee(HloParser *parser, HloComputation **out_callee)
{
    TextSpan name = scan_name(parser->scanner);
    if (!name.length)
        return scan_expected(parser->scanner, "the name of a computation");
    *out_callee = computation_named(parser, name);
    return STATUS_OK;
}

/* Each #index after the name of a tuple stands for a get-tuple-element. */
static Status parse_indices(Scanner *scanner, HloBuilder *builder, XlaValue *value)
{
    while (scan_accept(scanner, '#')) {
        const char *start = scanner->at;
        Shape tuple = value->instruction->shape;
        int64_t index;
        TRY(scan_integer(scanner, &index));
        if (!shape_is_tuple(tuple) || index < 0 || index >= tuple.rank)
            return scan_error(scanner, start, "%s has no element %" PRId64,
                              shape_string(scanner->arena, tuple), index);
        for (int i = 0; value->layouts && i < index; i++)
            value->layouts += shape_leaf_count(tuple.elements[i]);
        value->instruction = hlo_tuple_element(builder, value->instruction, (int)index);
    }
    return STATUS_OK;
}

static Status parse_operand(HloParser *parser, ComputationBody *body, XlaInstruction *instruction)
{
    Scanner *scanner = parser->scanner;
    XlaShape declared;
    bool is_typed = parser_sees_shape(parser);
    if (is_typed)
        TRY(parse_shape(parser, &declared));
    TextSpan name = scan_name(scanner);
    if (!name.length)
        return scan_expected(scanner, "the name of an operand");
    const Definition *operand = look_up(&body->values, name);
    if (!operand)
        return scan_error(scanner, name.at, "'%.*s' is not defined before this use",
                          SPAN_ARGUMENTS(name));
    XlaValue value = operand->value;
    TRY(parse_indices(scanner, &body->builder, &value));
    /* The operand of a "done" has lost XLA's shape by now. */
    Shape actual = value.instruction->shape;
    if (is_typed && !instruction->foreign && !shape_equal(declared.shape, actual))
        return scan_error(scanner, name.at, "'%.*s' is %s, not %s", SPAN_ARGUMENTS(name),
                          shape_string(parser->scratch, actual),
                          shape_string(parser->scratch, declared.shape));
    VECTOR_PUSH(parser->scratch, &instruction->operands, value);
    return STATUS_OK;
}

/* What stands between the parentheses. A constant is built on the spot. */
static Status parse_arguments(HloParser *parser, ComputationBody *body, XlaInstruction *instruction,
                              HloInstruction **out_constant)
{
    Scanner *scanner = parser->scanner;
    HloInstruction *prototype = &instruction->prototype;
    body->builder.location = prototype->location;
    TRY(scan_expect(scanner, '('));
    if (prototype->op == HLO_PARAMETER) {
        TRY(scan_integer(scanner, &prototype->attributes.index));
        return scan_expect(scanner, ')');
    }
    if (prototype->op == HLO_CONSTANT) {
        TRY(parse_constant(parser, &body->builder, prototype->shape, out_constant));
        return scan_expect(scanner, ')');
    }
    Status status = STATUS_OK;
    while (scan_next_item(scanner, instruction->operands.count, ')', &status))
        TRY(parse_operand(parser, body, instruction));
    return status;
}

/* Whether the operands and attributes leave something about the result open. */
static bool needs_shape(const XlaInstruction *instruction)
{
    switch (instruction->prototype.op) {
    case HLO_BITCAST_CONVERT:
    case HLO_BROADCAST:
    case HLO_CONSTANT:
    case HLO_CONVERT:
    case HLO_CONVOLUTION:
    case HLO_CUSTOM_CALL:
    case HLO_DOT:
    case HLO_DYNAMIC_RESHAPE:
    case HLO_IOTA:
    case HLO_PARAMETER:
    case HLO_RESHAPE: return true;
    default: return instruction->foreign != NULL;
    }
}

/* Everything after the = of an instruction. */
static Status parse_operation(HloParser *parser, ComputationBody *body, TextSpan name,
                              XlaValue *out_value)
{
    Scanner *scanner = parser->scanner;
    HloLocation *location = parser_location(parser);
    XlaInstruction instruction = {.prototype.location = location,
                                  .has_shape = parser_sees_shape(parser)};
    if (instruction.has_shape) {
        XlaShape shape;
        TRY(parse_shape(parser, &shape));
        instruction.prototype.shape = shape.shape;
        instruction.layouts = shape.layouts;
        instruction.is_tiled = shape.is_tiled;
    }
    TextSpan op = scan_name(scanner);
    if (!op.length)
        return scan_expected(scanner, "an op");
    TRY(scan_annotate(scanner, op.at, xla_choose_op(op.at, op.length, &instruction)));
    if (!instruction.has_shape && needs_shape(&instruction))
        return scan_error(scanner, op.at, "%.*s needs a shape before it", SPAN_ARGUMENTS(op));

    HloInstruction *constant = NULL;
    TRY(parse_arguments(parser, body, &instruction, &constant));
    TRY(parse_attributes(parser, op, &instruction));
    if (instruction.prototype.op == HLO_PARAMETER && !instruction.prototype.location->scope)
        location->label = text_format(parser->module->arena, "%%%.*s", (int)name.length, name.at);
    if (!constant)
        return xla_emit(&body->builder, &instruction, out_value);
    constant->sharding = instruction.prototype.sharding;
    *out_value = (XlaValue){constant, instruction.layouts, instruction.is_tiled};
    return STATUS_OK;
}

static Status parse_instruction(HloParser *parser, ComputationBody *body)
{
    Scanner *scanner = parser->scanner;
    bool is_root = scan_accept_word(scanner, "ROOT");
    Definition definition = {scan_name(scanner)};
    TextSpan name = definition.name;
    if (!name.length)
        return scan_expected(scanner, "an instruction");
    if (look_up(&body->values, name))
        return scan_error(scanner, name.at, "'%.*s' is defined twice", SPAN_ARGUMENTS(name));
    if (is_root && body->root)
        return scan_error(scanner, name.at, "a computation has only one ROOT");
    TRY(scan_expect(scanner, '='));
    TRY(parse_operation(parser, body, name, &definition.value));
    define(parser, &body->values, definition);
    body->last = definition.value.instruction;
    if (is_root)
        body->root = body->last;
    return STATUS_OK;
}

static Status parse_body(HloParser *parser, HloComputation *computation, char closer)
{
    ComputationBody body = {hlo_builder(computation)};
    do
        TRY(parse_instruction(parser, &body));
    while (scan_peek(parser->scanner) != closer);
    return hlo_builder_finish(&body.builder, body.root ? body.root : body.last);
}

/* Reads ", name=" if that comes next, and else gives an empty name. */
static Status parse_setting(Scanner *scanner, TextSpan *out_name)
{
    *out_name = (TextSpan){0};
    if (!scan_accept(scanner, ','))
        return STATUS_OK;
    *out_name = scan_name(scanner);
    return out_name->length ? scan_expect(scanner, '=') : scan_expected(scanner, "an attribute");
}

/* Passes over the value of a module's or a computation's attribute, if that changes nothing here.
 * The compile options say how many devices there are. */
static Status skip_setting(Scanner *scanner, TextSpan name)
{
    static const char *const hints[] = {
        "alias_passthrough_params",
        "allow_spmd_sharding_propagation_to_output",
        "allow_spmd_sharding_propagation_to_parameters",
        "backend_config",
        "debug_attributes",
        "execution_thread",
        "frontend_attributes",
        "is_scheduled",
        "num_partitions",
        "origin_recovery_table",
        "replica_count",
        NULL,
    };
    if (!span_is_among(name, hints))
        return scan_error(scanner, name.at, "the attribute '%.*s' is not supported",
                          SPAN_ARGUMENTS(name));
    return scan_value(scanner, &name);
}

/* The signature only repeats what the body says. */
static Status skip_signature(HloParser *parser)
{
    Scanner *scanner = parser->scanner;
    XlaShape shape;
    Status status = STATUS_OK;
    if (!scan_accept(scanner, '('))
        return STATUS_OK;
    for (int i = 0; scan_next_item(scanner, i, ')', &status); i++) {
        scan_name(scanner);
        TRY(scan_expect(scanner, ':'));
        TRY(parse_shape(parser, &shape));
    }
    TRY(status);
    if (!scan_accept_word(scanner, "->"))
        return scan_expected(scanner, "'->'");
    return parse_shape(parser, &shape);
}

static Status parse_computation(HloParser *parser, HloComputation **out_computation)
{
    Scanner *scanner = parser->scanner;
    Scanner ahead = *scanner;
    scan_accept_word(&ahead, "ROOT");
    if (scan_name(&ahead).length && scan_peek(&ahead) == '=') {
        *out_computation = hlo_computation_create(parser->module, "main");
        return parse_body(parser, *out_computation, '\0');
    }

    TextSpan name = scan_name(scanner);
    if (!name.length)
        return scan_expected(scanner, "a computation");
    *out_computation = computation_named(parser, name);
    if ((*out_computation)->root)
        return scan_error(scanner, name.at, "'%.*s' is defined twice", SPAN_ARGUMENTS(name));
    TRY(skip_signature(parser));
    TRY(scan_expect(scanner, '{'));
    TRY(parse_body(parser, *out_computation, '}'));
    TRY(scan_expect(scanner, '}'));
    for (;;) {
        TRY(parse_setting(scanner, &name));
        if (!name.length)
            return STATUS_OK;
        TRY(skip_setting(scanner, name));
    }
}

static Status parse_entry_layout(HloParser *parser)
{
    parser->entry.has_layout = true;
    TRY(scan_expect(parser->scanner, '{'));
    TRY(parse_shape_list(parser, '(', ')', &parser->entry.parameters));
    if (!scan_accept_word(parser->scanner, "->"))
        return scan_expected(parser->scanner, "'->'");
    TRY(parse_shape(parser, &parser->entry.result));
    return scan_expect(parser->scanner, '}');
}

static Status parse_header(HloParser *parser)
{
    Scanner *scanner = parser->scanner;
    if (!scan_accept_word(scanner, "HloModule"))
        return STATUS_OK;
    TextSpan name;
    TRY(scan_value(scanner, &name));
    parser->module->name = arena_string(scanner->arena, name.at, name.length);
    for (;;) {
        TRY(parse_setting(scanner, &name));
        if (!name.length)
            return STATUS_OK;
        if (span_is(name, "entry_computation_layout"))
            TRY(parse_entry_layout(parser));
        else if (span_is(name, "input_output_alias"))
            TRY(parse_aliases(parser, true, &parser->entry.aliases));
        else if (span_is(name, "buffer_donor"))
            TRY(parse_aliases(parser, false, &parser->entry.donors));
        else
            TRY(skip_setting(scanner, name));
    }
}

static Status parse_module(HloParser *parser)
{
    Scanner *scanner = parser->scanner;
    TRY(parse_header(parser));
    TRY(parse_source_tables(parser));
    HloComputation *entry = NULL, *last = NULL;
    do {
        bool is_entry = scan_accept_word(scanner, "ENTRY");
        if (is_entry && entry)
            return scan_error(scanner, scanner->at - strlen("ENTRY"),
                              "a module has only one ENTRY");
        TRY(parse_computation(parser, &last));
        if (is_entry)
            entry = last;
        TRY(parse_source_tables(parser));
        scan_peek(scanner);
    } while (scanner->at < scanner->end);

    for (int i = 0; i < parser->first_mentions.count; i++) {
        TextSpan name = parser->first_mentions.at[i];
        if (!look_up(&parser->computations, name)->computation->root)
            return scan_error(scanner, name.at, "there is no computation named '%.*s'",
                              SPAN_ARGUMENTS(name));
    }
    Status status = xla_set_entry(parser->module, entry ? entry : last, &parser->entry);
    return scanner->file_name ? status_annotate(status, "%s", scanner->file_name) : status;
}

Status import_hlo_text(Arena *arena, const ProgramSource *source, HloModule **out_module)
{
    Arena *scratch = arena_create_child(arena);
    const char *text = arena_string(scratch, source->bytes, source->size);
    const char *start = text + (strncmp(text, BYTE_ORDER_MARK, 3) == 0 ? 3 : 0);
    const char *file_name = source->file_name
                                ? arena_string(arena, source->file_name, strlen(source->file_name))
                                : NULL;
    Scanner scanner = {arena, file_name, start, text + source->size, start};
    HloParser parser = {&scanner, scratch, hlo_module_create(arena, NULL), .counted_to = start,
                        .line = 1};
    Status status = parse_module(&parser);
    arena_destroy(scratch);
    if (!status_failed(status))
        *out_module = parser.module;
    return status;
}
