/* The reader of HLO text. Private to this folder. */
#pragma once

#include "base/table.h"
#include "import/hlo_text/scanner.h"
#include "import/xla/xla.h"

/* A numbered table at the top of a dump. Instructions find their source lines through them. */
typedef VECTOR(HloLocation) SourceTable;

typedef struct {
    Scanner *scanner; /* its arena is the module's */
    Arena *scratch;
    HloModule *module;
    XlaEntry entry;
    Table computations;
    VECTOR(TextSpan) first_mentions; /* of each computation */
    SourceTable files, places, frames;
    XlaLayouts layouts;     /* of the shape that is being read */
    const char *counted_to; /* `line` is the number of the line that holds this */
    int line;
} HloParser;

/* values.c */
bool parser_sees_shape(HloParser *parser);
Status parse_shape(HloParser *parser, XlaShape *out_shape);
/* The shapes between two brackets, as a tuple. */
Status parse_shape_list(HloParser *parser, char opener, char closer, XlaShape *out_shapes);
Status parse_constant(HloParser *parser, HloBuilder *builder, Shape shape, HloInstruction **out);
/* {{0}: (1, {}), ...}; without results, {(1, {}), ...}. */
Status parse_aliases(HloParser *parser, bool with_results, XlaAliases *aliases);

/* windows.c */
Status parse_window(HloParser *parser, HloWindow *out_window);
Status parse_dimension_labels(HloParser *parser, HloConvolution *convolution);
Status parse_slice(HloParser *parser, XlaInstruction *instruction);
Status parse_padding(HloParser *parser, XlaInstruction *instruction);

/* sources.c */
Status parse_source_tables(HloParser *parser);
Status parse_metadata(HloParser *parser, HloLocation *location);
/* The place in the text that the scanner has reached. */
HloLocation *parser_location(HloParser *parser);

/* attributes.c: everything after an instruction's operands. */
Status parse_attributes(HloParser *parser, TextSpan op, XlaInstruction *instruction);

/* parser.c: the name of a computation, which may be defined further on. */
Status parse_callee(HloParser *parser, HloComputation **out_callee);
