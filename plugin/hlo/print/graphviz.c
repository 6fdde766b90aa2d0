#include "hlo/print/graphviz.h"

#include "hlo/print/printer.h"

enum { LONGEST_LINE = 72, LARGEST_SHOWN_CONSTANT = 8 };

/* The length of the UTF-8 sequence at `at`, or 0 if there is no printable character there. */
static int character_length(const char *at)
{
    unsigned char first = (unsigned char)*at;
    if (first < 0x80)
        return first >= ' ' && first != 0x7f;
    int length = first < 0xc2 ? 0 : first < 0xe0 ? 2 : first < 0xf0 ? 3 : first < 0xf5 ? 4 : 0;
    for (int i = 1; i < length; i++)
        if ((at[i] & 0xc0) != 0x80)
            return 0;
    return length;
}

/* Part of a quoted string, in which Graphviz would expand escapes and HTML entities. */
static void print_escaped(Text *text, const char *string)
{
    int shown = 0;
    for (; *string && shown < LONGEST_LINE; shown++) {
        int length = character_length(string);
        if (!length)
            text_append(text, "?", 1);
        else if (*string == '"' || *string == '\\')
            text_print(text, "\\%c", *string);
        else if (*string == '&')
            text_print(text, "&amp;");
        else
            text_append(text, string, (size_t)length);
        string += length ? length : 1;
    }
    if (*string)
        text_print(text, "...");
}

static void print_line(Text *text, const char *line)
{
    if (!line || !line[0])
        return;
    text_print(text, "\\n");
    print_escaped(text, line);
}

static const char *details(Arena *arena, const HloInstruction *instruction)
{
    Text text = {arena};
    if (instruction->op == HLO_PARAMETER)
        return text_format(arena, "number %d", (int)instruction->attributes.index);
    if (instruction->op == HLO_CONSTANT) {
        if (shape_element_count(instruction->shape) <= LARGEST_SHOWN_CONSTANT)
            literal_print(&text, instruction->attributes.literal);
        return text_string(&text);
    }
    hlo_print_attributes(&text, instruction);
    return text.length ? text_string(&text) + strlen(", ") : "";
}

static const char *colour(const HloInstruction *instruction)
{
    HloOp op = instruction->op;
    if (op == HLO_PARAMETER)
        return "#ffe0b2";
    if (hlo_op_is(op, ON_HOST))
        return "#ffcdd2";
    if (op == HLO_DOT || op == HLO_CONVOLUTION)
        return "#bbdefb";
    if (instruction->callee_count)
        return "#e1bee7";
    return hlo_op_is(op, MOVES_DATA) ? "#c8e6c9" : "#ffffff";
}

static void print_node(Text *text, const HloComputation *computation,
                       const HloInstruction *instruction)
{
    Arena *arena = text->arena;
    const HloLocation *location = instruction->location;
    text_print(text, "    n%d_%d [label=\"%s.%d", computation->id, instruction->id,
               hlo_op_name(instruction->op), instruction->id);
    print_line(text, shape_string(arena, instruction->shape));
    print_line(text, details(arena, instruction));
    if (location)
        print_line(text, location->scope);
    if (location && location->file) {
        const char *slash = strrchr(location->file, '/');
        print_line(text,
                   text_format(arena, "%s:%d", slash ? slash + 1 : location->file, location->line));
    }
    text_print(text, "\", fillcolor=\"%s\"%s];\n", colour(instruction),
               instruction == computation->root ? ", penwidth=3" : "");
}

static void print_edges(Text *text, const HloComputation *computation,
                        const HloInstruction *instruction)
{
    bool order_matters = instruction->operand_count > 1 && !hlo_op_is(instruction->op, COMMUTATIVE);
    for (int i = 0; i < instruction->operand_count; i++) {
        text_print(text, "  n%d_%d -> n%d_%d", computation->id, instruction->operands[i]->id,
                   computation->id, instruction->id);
        if (order_matters)
            text_print(text, " [headlabel=\"%d\"]", i);
        text_print(text, ";\n");
    }
    for (int i = 0; i < instruction->callee_count; i++) {
        const HloComputation *callee = instruction->callees[i];
        text_print(text, "  n%d_%d -> n%d_%d [style=dashed];\n", callee->id, callee->root->id,
                   computation->id, instruction->id);
    }
}

void hlo_print_graphviz(Text *text, const HloModule *module)
{
    text_print(text, "digraph hlo {\n  labelloc=t;\n  label=\"");
    print_escaped(text, module->name);
    text_print(text, "\";\n  node [shape=box, style=\"filled,rounded\"];\n");

    HloComputation **reached;
    int count = hlo_order_computations(text->arena, 1, &module->entry, &reached);
    for (int i = 0; i < count; i++) {
        const HloComputation *computation = reached[i];
        HloInstructions instructions = computation->instructions;
        text_print(text, "  subgraph cluster_%d {\n    label=\"%s", computation->id,
                   computation == module->entry ? "ENTRY " : "");
        print_escaped(text, computation->name);
        text_print(text, ".%d\";\n", computation->id);
        for (int j = 0; j < instructions.count; j++)
            print_node(text, computation, instructions.at[j]);
        text_print(text, "  }\n");
        for (int j = 0; j < instructions.count; j++)
            print_edges(text, computation, instructions.at[j]);
    }
    text_print(text, "}\n");
}
