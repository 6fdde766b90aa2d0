/* Prints an instruction's attributes in XLA's spelling. */
#include <inttypes.h>

#include "hlo/collective.h"
#include "hlo/fields.h"
#include "hlo/print/printer.h"

static void print_window_part(Text *text, const char *name, HloWindow window, size_t offset,
                              bool always)
{
    Text part = {text->arena};
    bool usual = !always;
    for (int d = 0; d < window.count; d++) {
        int64_t value = *(const int64_t *)((const char *)&window.at[d] + offset);
        text_print(&part, "%s%" PRId64, d ? "x" : "", value);
        usual &= value == 1;
    }
    if (!usual)
        text_print(text, "%s=%s", name, text_string(&part));
}

static void print_window(Text *text, HloWindow window)
{
    bool padded = false, reversed = false;
    for (int d = 0; d < window.count; d++) {
        padded |= window.at[d].pad_low || window.at[d].pad_high;
        reversed |= window.at[d].reversed;
    }
    print_window_part(text, "{size", window, offsetof(HloWindowDimension, size), true);
    print_window_part(text, " stride", window, offsetof(HloWindowDimension, stride), false);
    for (int d = 0; padded && d < window.count; d++)
        text_print(text, "%s%" PRId64 "_%" PRId64, d ? "x" : " pad=", window.at[d].pad_low,
                   window.at[d].pad_high);
    print_window_part(text, " lhs_dilate", window, offsetof(HloWindowDimension, base_dilation),
                      false);
    print_window_part(text, " rhs_dilate", window, offsetof(HloWindowDimension, window_dilation),
                      false);
    for (int d = 0; reversed && d < window.count; d++)
        text_print(text, "%s%d", d ? "x" : " rhs_reversal=", window.at[d].reversed);
    text_append(text, "}", 1);
}

/* `letters` label the dimensions `first` and `second`. */
static void print_labels(Text *text, const char *letters, int64_t first, int64_t second,
                         IntList spatial)
{
    for (int d = 0; d < spatial.count + 2; d++) {
        int place = int_list_find(spatial, d);
        if (d == first || d == second)
            text_append(text, letters + (d == second), 1);
        else
            text_print(text, place < 10 ? "%d" : "[%d]", place);
    }
}

static void print_dimension_labels(Text *text, const HloConvolution *conv)
{
    print_labels(text, "bf", conv->input_batch, conv->input_feature, conv->input_spatial);
    text_append(text, "_", 1);
    print_labels(text, "io", conv->kernel_input, conv->kernel_output, conv->kernel_spatial);
    text_append(text, "->", 2);
    print_labels(text, "bf", conv->output_batch, conv->output_feature, conv->output_spatial);
}

static void print_slice(Text *text, const HloSliceDimension *slice, int rank)
{
    text_append(text, "{", 1);
    for (int d = 0; d < rank; d++) {
        text_print(text, "%s[%" PRId64 ":%" PRId64, d ? ", " : "", slice[d].start, slice[d].limit);
        if (slice[d].stride != 1)
            text_print(text, ":%" PRId64, slice[d].stride);
        text_append(text, "]", 1);
    }
    text_append(text, "}", 1);
}

static void print_padding(Text *text, const HloPadDimension *padding, int rank)
{
    for (int d = 0; d < rank; d++) {
        text_print(text, "%s%" PRId64 "_%" PRId64, d ? "x" : "", padding[d].low, padding[d].high);
        if (padding[d].interior)
            text_print(text, "_%" PRId64, padding[d].interior);
    }
}

/* A dictionary is written in MLIR's syntax, as XLA does. */

static void print_mlir_string(Text *text, const char *characters, size_t length)
{
    text_append(text, "\"", 1);
    for (size_t i = 0; i < length; i++) {
        unsigned char c = (unsigned char)characters[i];
        text_print(text, c < ' ' || c > '~' || c == '"' || c == '\\' ? "\\%02X" : "%c", c);
    }
    text_append(text, "\"", 1);
}

static void print_mlir_type(Text *text, ElementType type)
{
    if (type_is_complex(type))
        text_print(text, "complex<%s>", type_name(type_real_part(type)));
    else if (type_is_float(type))
        text_print(text, "%s", type_name(type));
    else
        text_print(text, "%s%d", type_kind(type) == KIND_UNSIGNED ? "ui" : "i", type_bits(type));
}

static void print_mlir_elements(Text *text, Literal value)
{
    Shape scalar = shape_scalar(value.shape.type);
    for (int64_t i = 0; i < shape_element_count(value.shape); i++) {
        text_append(text, ", ", i ? 2 : 0);
        literal_print(text, (Literal){scalar, (char *)value.data + i * type_size(scalar.type)});
    }
}

static size_t string_length(const HloConfig *config)
{
    return config->value.data ? (size_t)shape_byte_size(config->value.shape) : 0;
}

static void print_config(Text *text, const HloConfig *config)
{
    switch (config->kind) {
    case CONFIG_SCALAR:
        print_mlir_elements(text, config->value);
        if (config->value.shape.type != TYPE_PRED) {
            text_print(text, " : ");
            print_mlir_type(text, config->value.shape.type);
        }
        break;
    case CONFIG_ARRAY:
        text_print(text, "array<");
        print_mlir_type(text, config->value.shape.type);
        text_append(text, ": ", shape_element_count(config->value.shape) ? 2 : 0);
        print_mlir_elements(text, config->value);
        text_append(text, ">", 1);
        break;
    case CONFIG_STRING: print_mlir_string(text, config->value.data, string_length(config)); break;
    case CONFIG_DICTIONARY:
        text_append(text, "{", 1);
        for (int i = 0; i < config->entry_count; i++) {
            text_append(text, ", ", i ? 2 : 0);
            print_mlir_string(text, config->entries[i].name, strlen(config->entries[i].name));
            text_print(text, " = ");
            print_config(text, &config->entries[i]);
        }
        text_append(text, "}", 1);
        break;
    }
}

static void print_operand_layouts(Text *text, const HloInstruction *instruction)
{
    const IntList *layouts = instruction->attributes.custom_call->operand_layouts;
    text_print(text, ", operand_layout_constraints={");
    for (int i = 0; i < instruction->operand_count; i++) {
        text_append(text, ", ", i ? 2 : 0);
        hlo_print_laid_out(text, instruction->operands[i]->shape, layouts);
        if (layouts)
            layouts += shape_leaf_count(instruction->operands[i]->shape);
    }
    text_append(text, "}", 1);
}

static void print_aliases(Text *text, const HloInstruction *instruction)
{
    const HloCustomCall *call = instruction->attributes.custom_call;
    Shape operands = hlo_operand_shapes(text->arena, instruction);
    for (int i = 0; i < call->alias_count; i++) {
        text_print(text, "%s", i ? ", " : ", output_to_operand_aliasing={");
        hlo_print_leaf_path(text, instruction->shape, call->aliases[i].result_leaf);
        text_print(text, ": ");
        hlo_print_argument_leaf(text, operands, call->aliases[i].operand_leaf);
    }
    text_append(text, "}", call->alias_count > 0);
}

static void print_custom_call(Text *text, const HloInstruction *instruction)
{
    const HloCustomCall *call = instruction->attributes.custom_call;
    hlo_print_quoted(text, call->target, strlen(call->target));
    if (call->operand_layouts)
        print_operand_layouts(text, instruction);
    if (call->has_effect)
        text_print(text, ", custom_call_has_side_effect=true");
    print_aliases(text, instruction);
    if (call->api_version != API_VERSION_ORIGINAL && call->api_version >= 0 &&
        call->api_version <= API_VERSION_TYPED_FFI)
        text_print(text, ", api_version=%s", hlo_api_version_names[call->api_version]);
    if (call->config.kind == CONFIG_DICTIONARY && call->config.entry_count) {
        text_print(text, ", backend_config=");
        print_config(text, &call->config);
    } else if (call->config.kind == CONFIG_STRING && string_length(&call->config)) {
        text_print(text, ", backend_config=");
        hlo_print_quoted(text, call->config.value.data, string_length(&call->config));
    }
}

static bool can_leave_out(const HloField *field, const char *base, int rank)
{
    const void *value = base + field->offset;
    switch (field->kind) {
    case FIELD_ROWS:
    case FIELD_LIST: return ((const IntList *)value)->count == 0;
    case FIELD_WINDOW: return ((const HloWindow *)value)->count == 0;
    case FIELD_SLICE:
    case FIELD_PADDING: return rank == 0;
    default: return hlo_field_get(field, base) == field->usual;
    }
}

static void print_value(Text *text, const HloField *field, const char *base,
                        const HloInstruction *instruction)
{
    const void *value = base + field->offset;
    int rank = instruction->shape.rank;
    switch (field->kind) {
    case FIELD_INTEGER:
    case FIELD_SMALL: text_print(text, "%" PRId64, hlo_field_get(field, base)); break;
    case FIELD_DIMENSION: text_print(text, "{%" PRId64 "}", hlo_field_get(field, base)); break;
    case FIELD_BOOL: text_print(text, "%s", hlo_field_get(field, base) ? "true" : "false"); break;
    case FIELD_FLAG:
    case FIELD_ENUM: text_print(text, "%s", field->words[hlo_field_get(field, base)]); break;
    case FIELD_PRECISION: {
        const char *word = field->words[hlo_field_get(field, base)];
        text_print(text, "{%s,%s}", word, word);
        break;
    }
    case FIELD_LIST: int_list_print(text, *(const IntList *)value); break;
    case FIELD_ROWS: rows_print(text, *(const IntList *)value); break;
    case FIELD_SLICE: print_slice(text, instruction->attributes.slice, rank); break;
    case FIELD_PADDING: print_padding(text, instruction->attributes.padding, rank); break;
    case FIELD_WINDOW: print_window(text, *(const HloWindow *)value); break;
    case FIELD_LABELS: print_dimension_labels(text, value); break;
    case FIELD_LITERAL: literal_print(text, instruction->attributes.literal); break;
    case FIELD_CUSTOM_CALL: print_custom_call(text, instruction); break;
    }
}

void hlo_print_attributes(Text *text, const HloInstruction *instruction)
{
    HloFields fields = hlo_fields(instruction->op);
    const char *base = hlo_fields_base(instruction, fields);
    for (int i = 0; i < fields.count; i++) {
        const HloField *field = &fields.at[i];
        if (!field->name ||
            (field->optional && can_leave_out(field, base, instruction->shape.rank)))
            continue;
        text_print(text, ", %s=", field->name);
        print_value(text, field, base, instruction);
    }

    /* XLA wants to be told these, though here they go without saying. */
    if (instruction->op == HLO_DYNAMIC_SLICE) {
        text_print(text, ", dynamic_slice_sizes=");
        int_list_print(text, (IntList){instruction->shape.rank, instruction->shape.dims});
    } else if (instruction->op == HLO_SORT) {
        text_print(text, ", is_stable=true");
    } else if (instruction->op == HLO_FUSION) {
        text_print(text, ", kind=kLoop");
    }
}
