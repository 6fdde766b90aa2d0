/* Prints modules, computations and instructions. Names are made from ids, so they are unique. */
#include "hlo/print/printer.h"

#include <inttypes.h>

#include "hlo/fields.h"
#include "hlo/sharding/sharding.h"

enum { LARGEST_UNELIDED_CONSTANT = 16 };

static void print_word(Text *text, const char *name)
{
    if (!name[0] || (name[0] >= '0' && name[0] <= '9'))
        text_append(text, "_", 1);
    for (; *name; name++) {
        char c = *name;
        bool plain =
            (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '.';
        text_append(text, plain ? name : "_", 1);
    }
}

static void print_computation_name(Text *text, const HloComputation *computation)
{
    print_word(text, computation->name);
    text_print(text, ".%d", computation->id);
}

static void print_name(Text *text, const HloInstruction *instruction)
{
    text_print(text, "%s.%d", hlo_op_name(instruction->op), instruction->id);
}

void hlo_print_quoted(Text *text, const char *characters, size_t length)
{
    text_append(text, "\"", 1);
    for (size_t i = 0; i < length; i++) {
        unsigned char c = (unsigned char)characters[i];
        if (c == '"' || c == '\\')
            text_print(text, "\\%c", c);
        else if (c < ' ' || c > '~')
            text_print(text, "\\%03o", c);
        else
            text_append(text, characters + i, 1);
    }
    text_append(text, "\"", 1);
}

void hlo_print_laid_out(Text *text, Shape shape, const IntList *layouts)
{
    if (!shape_is_tuple(shape)) {
        shape_print(text, shape);
        if (layouts && layouts->count)
            int_list_print(text, *layouts);
        return;
    }
    text_append(text, "(", 1);
    for (int i = 0; i < shape.rank; i++) {
        text_append(text, ", ", i ? 2 : 0);
        hlo_print_laid_out(text, shape.elements[i], layouts);
        if (layouts)
            layouts += shape_leaf_count(shape.elements[i]);
    }
    text_append(text, ")", 1);
}

void hlo_print_leaf_path(Text *text, Shape shape, int leaf)
{
    text_append(text, "{", 1);
    for (int depth = 0; shape_is_tuple(shape); depth++) {
        int i = shape_find_leaf(shape, &leaf);
        text_print(text, "%s%d", depth ? "," : "", i);
        shape = shape.elements[i];
    }
    text_append(text, "}", 1);
}

void hlo_print_argument_leaf(Text *text, Shape arguments, int leaf)
{
    int number = shape_find_leaf(arguments, &leaf);
    text_print(text, "(%d, ", number);
    hlo_print_leaf_path(text, arguments.elements[number], leaf);
    text_append(text, ")", 1);
}

static void print_arguments(Text *text, const HloInstruction *instruction, HloPrintOptions options)
{
    if (instruction->op == HLO_PARAMETER) {
        text_print(text, "%" PRId64, instruction->attributes.index);
    } else if (instruction->op == HLO_CONSTANT) {
        Literal literal = instruction->attributes.literal;
        if (options.elide_large_constants &&
            shape_element_count(literal.shape) > LARGEST_UNELIDED_CONSTANT)
            text_print(text, "{...}");
        else
            literal_print(text, literal);
    }
    for (int i = 0; i < instruction->operand_count; i++) {
        text_append(text, ", ", i ? 2 : 0);
        print_name(text, instruction->operands[i]);
    }
}

static void print_callees(Text *text, const HloInstruction *instruction)
{
    const char *const *names = hlo_callee_names(instruction->op);
    if (names[0] || !instruction->callee_count) {
        for (int i = 0; i < instruction->callee_count && names[i]; i++) {
            text_print(text, ", %s=", names[i]);
            print_computation_name(text, instruction->callees[i]);
        }
        return;
    }
    text_print(text, ", %s_computations={",
               instruction->op == HLO_CONDITIONAL ? "branch" : "called");
    for (int i = 0; i < instruction->callee_count; i++) {
        text_append(text, ", ", i ? 2 : 0);
        print_computation_name(text, instruction->callees[i]);
    }
    text_append(text, "}", 1);
}

static void print_location(Text *text, const HloLocation *location)
{
    if (!location || (!location->scope && !location->file))
        return;
    text_print(text, ", metadata={");
    if (location->scope) {
        text_print(text, "op_name=");
        hlo_print_quoted(text, location->scope, strlen(location->scope));
    }
    if (location->file) {
        text_print(text, "%ssource_file=", location->scope ? " " : "");
        hlo_print_quoted(text, location->file, strlen(location->file));
        text_print(text, " source_line=%d", location->line);
    }
    text_append(text, "}", 1);
}

void hlo_print_instruction(Text *text, const HloInstruction *instruction, HloPrintOptions options)
{
    print_name(text, instruction);
    text_print(text, " = ");
    hlo_print_laid_out(text, instruction->shape,
                       instruction->op == HLO_CUSTOM_CALL
                           ? instruction->attributes.custom_call->result_layouts
                           : NULL);
    text_print(text, " %s(", hlo_op_name(instruction->op));
    print_arguments(text, instruction, options);
    text_append(text, ")", 1);
    hlo_print_attributes(text, instruction);
    print_callees(text, instruction);
    if (instruction->sharding)
        text_print(text, ", sharding=%s", hlo_sharding_string(text->arena, instruction->sharding));
    if (options.locations)
        print_location(text, instruction->location);
}

void hlo_print_computation(Text *text, const HloComputation *computation, HloPrintOptions options)
{
    if (computation == computation->module->entry)
        text_print(text, "ENTRY ");
    print_computation_name(text, computation);
    text_print(text, " {\n");
    for (int i = 0; i < computation->instructions.count; i++) {
        const HloInstruction *instruction = computation->instructions.at[i];
        text_print(text, "  %s", instruction == computation->root ? "ROOT " : "");
        hlo_print_instruction(text, instruction, options);
        text_append(text, "\n", 1);
    }
    text_print(text, "}\n");
}

/* Returns NULL if every port is row-major. */
static const IntList *port_layouts(Arena *arena, const HloPort *ports, int count)
{
    IntList *layouts = ARENA_ARRAY(arena, IntList, (size_t)count);
    bool any = false;
    for (int i = 0; i < count; i++) {
        layouts[i] = ports[i].layout;
        any |= layouts[i].count > 0;
    }
    return any ? layouts : NULL;
}

static void print_entry_layout(Text *text, const HloModule *module, Shape parameters)
{
    const IntList *in =
        port_layouts(text->arena, module->parameter_ports, module->parameter_port_count);
    const IntList *out = port_layouts(text->arena, module->result_ports, module->result_port_count);
    if (!in && !out)
        return;
    text_print(text, ", entry_computation_layout={");
    hlo_print_laid_out(text, parameters, in);
    text_print(text, "->");
    hlo_print_laid_out(text, module->entry->root->shape, out);
    text_append(text, "}", 1);
}

static void print_donations(Text *text, const HloModule *module, Shape parameters)
{
    int aliases = 0, donors = 0;
    for (int i = 0; i < module->result_port_count; i++) {
        if (module->result_ports[i].aliased_parameter < 0)
            continue;
        text_print(text, "%s", aliases++ ? ", " : ", input_output_alias={");
        hlo_print_leaf_path(text, module->entry->root->shape, i);
        text_print(text, ": ");
        hlo_print_argument_leaf(text, parameters, module->result_ports[i].aliased_parameter);
    }
    text_append(text, "}", aliases > 0);
    for (int i = 0; i < module->parameter_port_count; i++) {
        if (!module->parameter_ports[i].may_donate)
            continue;
        text_print(text, "%s", donors++ ? ", " : ", buffer_donor={");
        hlo_print_argument_leaf(text, parameters, i);
    }
    text_append(text, "}", donors > 0);
}

static void print_ports(Text *text, const HloModule *module)
{
    const HloComputation *entry = module->entry;
    Shape parameters = hlo_parameter_shapes(text->arena, entry);
    /* A dump may show a module that a pass has left with stale ports. */
    if (shape_leaf_count(parameters) != module->parameter_port_count ||
        shape_leaf_count(entry->root->shape) != module->result_port_count)
        return;
    print_donations(text, module, parameters);
    print_entry_layout(text, module, parameters);
}

void hlo_print_module(Text *text, const HloModule *module, HloPrintOptions options)
{
    text_print(text, "HloModule ");
    print_word(text, module->name);
    if (module->entry)
        print_ports(text, module);
    text_append(text, "\n", 1);

    HloComputation **order;
    int count = hlo_order_computations(text->arena, module->computations.count,
                                       module->computations.at, &order);
    for (int i = 0; i < count; i++) {
        text_append(text, "\n", 1);
        hlo_print_computation(text, order[i], options);
    }
}
