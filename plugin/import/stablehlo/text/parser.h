/* What the parts of the text reader share. There are no tokens: each rule looks at the characters,
 * because what counts as one depends on the place (2x3xf32, %0#1, e5m10).
 *
 * The parser always stands at something that is neither space nor a comment. */
#pragma once

#include "import/spelling.h"
#include "import/stablehlo/mlir.h"

typedef struct {
    const char *at;
    int line;
} SourcePosition;

/* What a name, or the spelling of a type, stands for at present. */
typedef struct {
    MlirString name;
    MlirAttribute *attribute; /* #name, or a resource */
    const MlirType *type;     /* !name, or a spelling */
    MlirValue *values;        /* %name, and %name#1 ... */
    int value_count;
} Symbol;

typedef struct {
    Symbol *symbol;
    Symbol before;
} Shadowed;

typedef struct {
    Mlir *mlir;
    const char *start, *end;
    SourcePosition here;
    MlirAttribute *file_name;
    Table symbols;
    VECTOR(Shadowed) shadowed; /* what to restore as each open region ends */
    int region_depth;
} MlirParser;

/* parser.c: characters and words. */

_Noreturn void parser_fail_at(MlirParser *parser, SourcePosition position, StatusCode code,
                              const char *format, ...) PRINTF_LIKE(4);
#define PARSER_INVALID(parser, position, ...) \
    parser_fail_at((parser), (position), CODE_INVALID_ARGUMENT, __VA_ARGS__)
_Noreturn void parser_expected(MlirParser *parser, const char *what);

/* Zero at the end of the text. */
static inline char parser_peek_at(const MlirParser *parser, size_t offset)
{
    return offset < (size_t)(parser->end - parser->here.at) ? parser->here.at[offset] : 0;
}

static inline char parser_peek(const MlirParser *parser)
{
    return parser_peek_at(parser, 0);
}

/* Moves past `count` characters and the space after them, and returns those characters. */
MlirString parser_advance(MlirParser *parser, size_t count);
/* Takes punctuation, or a whole word, if it is next. */
bool parser_accept(MlirParser *parser, const char *token);
void parser_expect(MlirParser *parser, const char *token);
/* Drives a loop over items between commas: true before each, and false after taking `closing`. */
bool parser_next_item(MlirParser *parser, const char *closing, int items_so_far);

/* The word that is next, which may be empty. */
MlirString parser_peek_word(const MlirParser *parser);
MlirString parse_word(MlirParser *parser);
/* A name together with the one character that introduces it: %, #, ! or ^. */
MlirString parse_prefixed_name(MlirParser *parser, char prefix);
/* A quoted string, with its escapes undone. */
MlirString parse_string(MlirParser *parser);
/* A word or a quoted string. */
MlirString parse_key(MlirParser *parser);
int64_t parse_integer(MlirParser *parser);
/* Takes the bracket that is next and all up to its partner, and returns that text. */
MlirString parser_skip_brackets(MlirParser *parser);

/* Finds or makes the symbol. */
Symbol *parser_symbol(MlirParser *parser, MlirString name);

/* type.c */

typedef VECTOR(const MlirType *) MlirTypes;

const MlirType *parse_type(MlirParser *parser);
/* One type, or any number in parentheses. */
MlirTypes parse_type_list(MlirParser *parser);

/* dense.c */

/* The bits of one real number. A hexadecimal float gives its bits itself. */
uint64_t parse_bits(MlirParser *parser, ElementType type);
/* A number and the type that may follow it. */
MlirAttribute *parse_number(MlirParser *parser);
/* What follows the words dense, array and dense_resource. */
MlirAttribute *parse_dense(MlirParser *parser);
MlirAttribute *parse_dense_array(MlirParser *parser);
MlirAttribute *parse_dense_resource(MlirParser *parser);
/* What follows "{-#". */
void parse_resources(MlirParser *parser);

/* attribute.c */

/* A bare word is a string, as an enumerator is. */
MlirAttribute *parse_attribute(MlirParser *parser);
/* Entries up to `closing`. */
MlirAttribute *parse_entries(MlirParser *parser, const char *closing);
/* The brackets that are next: a list of Shardy's shardings, or anything else as its text. */
MlirAttribute *parse_shardy_part(MlirParser *parser);
/* [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f] */
void parse_convolution_labels(MlirParser *parser, MlirEntries *entries);
/* NULL if no loc(...) is next. */
MlirAttribute *parse_optional_location(MlirParser *parser);
/* #name = ..., or !name = ... */
void parse_alias(MlirParser *parser);

/* op.c */

typedef struct {
    SourcePosition position;
    MlirString name;
    const MlirType *type;
    MlirAttribute *location;
    MlirAttribute *attributes; /* a function's argument may have a dictionary */
} BlockArgument;

typedef VECTOR(BlockArgument) Arguments;

/* An op that is being read. */
typedef struct {
    SourcePosition position;
    MlirOp *op;
    int named_results;
    VECTOR(MlirValue *) operands;
    VECTOR(MlirRegion) regions;
    MlirTypes result_types;
} OpDraft;

void parse_operand(MlirParser *parser, OpDraft *draft);
/* %name: type {attributes} loc(...) */
BlockArgument parse_argument(MlirParser *parser);
/* Any number of those, in parentheses. */
Arguments parse_arguments(MlirParser *parser);
/* A region in braces. With no `arguments`, it may declare them itself. */
void parse_region(MlirParser *parser, OpDraft *draft, Arguments arguments);
/* Regions between commas, in parentheses. */
void parse_region_list(MlirParser *parser, OpDraft *draft);
/* Adds an attribute as VHLO would spell it. */
void draft_add_attribute(MlirParser *parser, OpDraft *draft, MlirEntry entry);
/* A dictionary of the op's attributes, if one is next. */
void parse_optional_attributes(MlirParser *parser, OpDraft *draft);
/* The colon and the types after it, in any of their forms. */
void parse_signature(MlirParser *parser, OpDraft *draft);
/* All that follows the name of an op in the generic form. */
void parse_generic_op(MlirParser *parser, OpDraft *draft);

/* pretty.c: all that follows the name of an op that is not in the generic form. */
void parse_pretty_op(MlirParser *parser, OpDraft *draft);
