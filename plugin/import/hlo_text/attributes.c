/* The attributes after an instruction's operands. Most are read through the op's table of fields;
 * the rest are callees, details that only XLA's form of an op has, and hints to XLA. */
#include <strings.h>

#include "base/integer.h"
#include "hlo/collective.h"
#include "hlo/fields.h"
#include "hlo/sharding/mesh.h"
#include "import/hlo_text/parser.h"

/* These change nothing about what a program computes here: see hlo_proto/unread.def. */
static const char *const hints[] = {
    "backend_config",
    "constrain_layout",
    "control-predecessors",
    "cross_program_prefetch_index",
    "delta",
    "domain",
    "frontend_attributes",
    "infeed_config",
    "inferred_dimension",
    "is_composite",
    "is_stable",
    "kind",
    "operand_precision",
    "origin",
    "outfeed_config",
    "outfeed_shape",
    "output_to_operand_aliasing",
    "parameter_replication",
    "result_accuracy",
    "schedule",
    "statistics",
    NULL,
};

typedef struct {
    HloParser *parser;
    Scanner *scanner;
    XlaInstruction *xla;
    HloFields fields;
    char *base;    /* what the fields' offsets count from */
    unsigned seen; /* by field */
    VECTOR(HloComputation *) callees;
} AttributeReading;

static Status parse_word(Scanner *scanner, const char *const *words, int64_t *out_value)
{
    scan_peek(scanner);
    Scanner before = *scanner;
    TextSpan word = scan_name(scanner);
    Text choices = {scanner->arena};
    for (int i = 0; words[i]; i++) {
        if (strlen(words[i]) == word.length && strncasecmp(words[i], word.at, word.length) == 0) {
            *out_value = i;
            return STATUS_OK;
        }
    }
    for (int i = 0; words[i]; i++)
        text_print(&choices, "%s%s", !i ? "" : words[i + 1] ? ", " : " or ", words[i]);
    return scan_expected(&before, text_string(&choices));
}

static Status parse_precision(Scanner *scanner, const char *const *words, int64_t *out_highest)
{
    Status status = STATUS_OK;
    TRY(scan_expect(scanner, '{'));
    for (int i = 0; scan_next_item(scanner, i, '}', &status); i++) {
        int64_t precision = 0;
        TRY(parse_word(scanner, words, &precision));
        *out_highest = max_int(*out_highest, precision);
    }
    return status;
}

static Status parse_number_field(Scanner *scanner, const HloField *field, int64_t *out_value)
{
    bool flag;
    switch (field->kind) {
    case FIELD_DIMENSION:
        TRY(scan_expect(scanner, '{'));
        TRY(scan_integer(scanner, out_value));
        return scan_expect(scanner, '}');
    case FIELD_BOOL:
        TRY(scan_bool(scanner, &flag));
        *out_value = flag;
        return STATUS_OK;
    case FIELD_ENUM: return parse_word(scanner, field->words, out_value);
    case FIELD_PRECISION: return parse_precision(scanner, field->words, out_value);
    default: return scan_integer(scanner, out_value);
    }
}

/* [2,4]<=[4,2]T(1,0) */
static Status parse_iota_rows(Scanner *scanner, IntList *out_rows)
{
    const char *start = scanner->at;
    IntList sizes, dims, order = {0};
    TRY(scan_numbers(scanner, '[', ']', &sizes));
    TRY(scan_expect(scanner, '<'));
    TRY(scan_expect(scanner, '='));
    TRY(scan_numbers(scanner, '[', ']', &dims));
    if (scan_accept(scanner, 'T'))
        TRY(scan_numbers(scanner, '(', ')', &order));
    if (sizes.count != 2)
        return scan_error(scanner, start, "expected a number of groups and their size");
    return scan_annotate(
        scanner, start,
        rows_from_iota(scanner->arena, sizes.at[0], sizes.at[1], dims, order, out_rows));
}

static Status parse_mesh_rows(Scanner *scanner, IntList *out_rows)
{
    MeshText text = {scanner->arena, scanner->at, scanner->end};
    TRY(scan_annotate(scanner, scanner->at, mesh_read_with_groups(&text, out_rows)));
    scanner->at = text.at;
    return STATUS_OK;
}

static Status parse_rows(Scanner *scanner, IntList *out_rows)
{
    if (scan_peek(scanner) == 'm')
        return parse_mesh_rows(scanner, out_rows);
    if (scan_peek(scanner) == '[')
        return parse_iota_rows(scanner, out_rows);
    Status status = STATUS_OK;
    RowsBuilder rows = {0};
    TRY(scan_expect(scanner, '{'));
    for (int i = 0; scan_next_item(scanner, i, '}', &status); i++) {
        IntList row;
        TRY(scan_list(scanner, &row));
        rows_add(scanner->arena, &rows, row);
    }
    *out_rows = (IntList){rows.count, rows.at};
    return status;
}

/* A comparison's type, or what newer versions of XLA write in its place. */
static Status parse_order(AttributeReading *reading)
{
    TextSpan word = scan_name(reading->scanner);
    if (!word.length)
        return scan_expected(reading->scanner, "an order");
    return scan_annotate(reading->scanner, word.at,
                         xla_choose_order(word.at, word.length, reading->xla));
}

static Status parse_field(AttributeReading *reading, const HloField *field)
{
    void *place = reading->base + field->offset;
    int64_t number = 0;
    TextSpan target;
    switch (field->kind) {
    case FIELD_FLAG: return parse_order(reading);
    case FIELD_LIST: return scan_list(reading->scanner, place);
    case FIELD_ROWS: return parse_rows(reading->scanner, place);
    case FIELD_SLICE: return parse_slice(reading->parser, reading->xla);
    case FIELD_PADDING: return parse_padding(reading->parser, reading->xla);
    case FIELD_WINDOW: return parse_window(reading->parser, place);
    case FIELD_LABELS: return parse_dimension_labels(reading->parser, place);
    case FIELD_CUSTOM_CALL:
        TRY(scan_string(reading->scanner, &target));
        reading->xla->call.known.target = target.at;
        return STATUS_OK;
    default:
        TRY(parse_number_field(reading->scanner, field, &number));
        hlo_field_set(field, reading->base, number);
        return STATUS_OK;
    }
}

static Status parse_callee_at(AttributeReading *reading, int position)
{
    while (reading->callees.count <= position)
        VECTOR_PUSH(reading->parser->scratch, &reading->callees, NULL);
    return parse_callee(reading->parser, &reading->callees.at[position]);
}

static Status parse_callee_list(AttributeReading *reading)
{
    Status status = STATUS_OK;
    TRY(scan_expect(reading->scanner, '{'));
    for (int i = 0; scan_next_item(reading->scanner, i, '}', &status); i++)
        TRY(parse_callee_at(reading, i));
    return status;
}

/* The position of the callee that `name` introduces, or -1. */
static int callee_position(HloOp op, TextSpan name)
{
    static const char *const branches[] = {"true_computation", "false_computation", NULL};
    const char *const *names =
        op == HLO_CONDITIONAL ? branches : hlo_callee_names(op == HLO_CUSTOM_CALL ? HLO_CALL : op);
    for (int i = 0; names[i]; i++)
        if (span_is(name, names[i]))
            return i;
    return -1;
}

/* A string, or anything else just as it is written. */
static Status parse_verbatim(Scanner *scanner, TextSpan *out_text)
{
    if (scan_peek(scanner) == '"')
        return scan_string(scanner, out_text);
    TRY(scan_value(scanner, out_text));
    out_text->at = arena_string(scanner->arena, out_text->at, out_text->length);
    return STATUS_OK;
}

/* Each of these three sets `*known` if `name` is one of its attributes. */

static Status parse_call_detail(AttributeReading *reading, TextSpan name, bool *known)
{
    XlaInstruction *xla = reading->xla;
    *known = true;
    if (span_is(name, "custom_call_has_side_effect"))
        return scan_bool(reading->scanner, &xla->call.known.has_effect);
    if (span_is(name, "output_to_operand_aliasing"))
        return parse_aliases(reading->parser, true, &xla->call.aliases);
    if (span_is(name, "called_computations"))
        return parse_callee_list(reading);
    if (span_is(name, "api_version")) {
        int64_t version = 0;
        TRY(parse_word(reading->scanner, hlo_api_version_names, &version));
        xla->call.known.api_version = (int)version;
    } else if (span_is(name, "operand_layout_constraints")) {
        XlaShape shapes;
        TRY(parse_shape_list(reading->parser, '{', '}', &shapes));
        xla->call.known.operand_layouts = shapes.layouts;
        xla->call.constrained_leaves = shape_leaf_count(shapes.shape);
    } else if (span_is(name, "backend_config")) {
        TextSpan config;
        TRY(parse_verbatim(reading->scanner, &config));
        xla->call.config = config.at;
        xla->call.config_length = config.length;
    } else {
        *known = false;
    }
    return STATUS_OK;
}

static Status parse_slice_sizes(AttributeReading *reading, TextSpan name)
{
    HloInstruction *prototype = &reading->xla->prototype;
    IntList sizes;
    TRY(scan_list(reading->scanner, &sizes));
    if (!reading->xla->has_shape)
        prototype->shape = (Shape){.rank = sizes.count, .dims = sizes.at};
    if (!shape_is_array(prototype->shape) || !int_list_equal(sizes, hlo_dims(prototype)))
        return scan_error(reading->scanner, name.at, "these sizes are not those of the result, %s",
                          shape_string(reading->scanner->arena, prototype->shape));
    return STATUS_OK;
}

static Status parse_algorithm(AttributeReading *reading)
{
    int64_t number = 0;
    TRY(parse_word(reading->scanner, dot_algorithm_names, &number));
    reading->xla->algorithm = dot_algorithm_numbered(number);
    return STATUS_OK;
}

static Status refuse_if_true(Scanner *scanner, TextSpan name)
{
    bool is_set;
    TRY(scan_bool(scanner, &is_set));
    return is_set ? scan_error(scanner, name.at, "%.*s is not supported", SPAN_ARGUMENTS(name))
                  : STATUS_OK;
}

static Status parse_op_detail(AttributeReading *reading, TextSpan name, bool *known)
{
    XlaInstruction *xla = reading->xla;
    HloOp op = xla->prototype.op;
    IntList every_dimension;
    *known = true;
    if (op == HLO_CONDITIONAL && span_is(name, "branch_computations"))
        return parse_callee_list(reading);
    if (op == HLO_DYNAMIC_SLICE && span_is(name, "dynamic_slice_sizes"))
        return parse_slice_sizes(reading, name);
    if (op == HLO_MAP && span_is(name, "dimensions"))
        return scan_list(reading->scanner, &every_dimension);
    if (op == HLO_COMPARE && span_is(name, "order"))
        return parse_order(reading);
    if ((op == HLO_DOT || op == HLO_CONVOLUTION) && span_is(name, "algorithm"))
        return parse_algorithm(reading);
    if (op == HLO_COLLECTIVE_BROADCAST && span_is(name, "has_dynamic_root"))
        return refuse_if_true(reading->scanner, name);
    if (span_is(name, "is_host_transfer"))
        return scan_bool(reading->scanner, &xla->is_host_transfer);
    if (xla->foreign && span_is(name, "channel_id"))
        return scan_integer(reading->scanner, &xla->prototype.attributes.channel);
    if (xla->foreign && span_is(name, "feature_index"))
        return scan_integer(reading->scanner, &xla->feature_index);
    if (xla->foreign && span_is(name, "epsilon"))
        return scan_element(reading->scanner, (Literal){shape_scalar(TYPE_F64), &xla->epsilon}, 0);
    *known = false;
    return op == HLO_CUSTOM_CALL ? parse_call_detail(reading, name, known) : STATUS_OK;
}

static Status parse_common(AttributeReading *reading, TextSpan name, bool *known)
{
    HloInstruction *prototype = &reading->xla->prototype;
    TextSpan value;
    *known = true;
    if (span_is(name, "metadata"))
        return parse_metadata(reading->parser, (HloLocation *)prototype->location);
    if (span_is(name, "sharding")) {
        TRY(parse_verbatim(reading->scanner, &value));
        prototype->sharding = hlo_sharding_parse(reading->scanner->arena, value.at);
        return STATUS_OK;
    }
    if (span_is_among(name, hints))
        return scan_value(reading->scanner, &value);
    *known = false;
    return STATUS_OK;
}

static Status parse_attribute(AttributeReading *reading, TextSpan op)
{
    TextSpan name = scan_name(reading->scanner);
    if (!name.length)
        return scan_expected(reading->scanner, "an attribute");
    TRY(scan_expect(reading->scanner, '='));
    for (int i = 0; i < reading->fields.count; i++) {
        const HloField *field = &reading->fields.at[i];
        if (!field->name || !span_is(name, field->name))
            continue;
        if (reading->seen >> i & 1)
            return scan_error(reading->scanner, name.at, "%s is given twice", field->name);
        reading->seen |= 1U << i;
        return parse_field(reading, field);
    }
    int position = callee_position(reading->xla->prototype.op, name);
    if (position >= 0)
        return parse_callee_at(reading, position);

    bool known;
    TRY(parse_op_detail(reading, name, &known));
    if (!known)
        TRY(parse_common(reading, name, &known));
    return known ? STATUS_OK
                 : scan_error(reading->scanner, name.at, "%.*s has no attribute '%.*s'",
                              SPAN_ARGUMENTS(op), SPAN_ARGUMENTS(name));
}

static Status fill_in_absent(AttributeReading *reading, TextSpan op)
{
    HloOp kind = reading->xla->prototype.op;
    const char *missing = NULL;
    for (int i = 0; i < reading->fields.count; i++) {
        const HloField *field = &reading->fields.at[i];
        if (!field->name || reading->seen >> i & 1)
            continue;
        if (field->usual)
            hlo_field_set(field, reading->base, field->usual);
        if (!field->optional && kind != HLO_BROADCAST) /* that of a scalar has nothing to place */
            missing = field->name;
    }
    const char *const *names = hlo_callee_names(kind);
    for (int i = 0; names[i]; i++)
        if (i >= reading->callees.count || !reading->callees.at[i])
            missing = names[i];
    if (kind == HLO_CONDITIONAL && reading->callees.count && !reading->callees.at[0])
        missing = "true_computation";
    return missing ? scan_error(reading->scanner, op.at, "%.*s needs the attribute %s",
                                SPAN_ARGUMENTS(op), missing)
                   : STATUS_OK;
}

Status parse_attributes(HloParser *parser, TextSpan op, XlaInstruction *instruction)
{
    HloInstruction *prototype = &instruction->prototype;
    AttributeReading reading = {parser, parser->scanner, instruction, hlo_fields(prototype->op),
                                (char *)&prototype->attributes};
    if (reading.fields.indirect_size) {
        reading.base = arena_allocate(parser->module->arena, 1, reading.fields.indirect_size);
        prototype->attributes.dot = (const void *)reading.base; /* or whichever pointer it is */
    }
    instruction->call.known.api_version = API_VERSION_ORIGINAL;
    while (scan_accept(parser->scanner, ','))
        TRY(parse_attribute(&reading, op));
    prototype->callee_count = reading.callees.count;
    prototype->callees = reading.callees.at;
    return fill_in_absent(&reading, op);
}
