/* Reads the small things of HLO text. There is no stream of tokens, because what "3x3" or "0_1"
 * means depends on where it stands. Each function first skips blanks and comments. */
#pragma once

#include "base/vector.h"
#include "hlo/literal.h"
#include "import/spelling.h"

typedef struct {
    Arena *arena;            /* for what is read */
    const char *file_name;   /* or NULL */
    const char *start, *end; /* `end` points to a terminator */
    const char *at;
} Scanner;

/* A stretch of the text. */
typedef struct {
    const char *at;
    size_t length;
} TextSpan;

/* For "%.*s" in a message. */
#define SPAN_ARGUMENTS(span) (int)((span).length < 80 ? (span).length : 80), (span).at

static inline bool span_is(TextSpan span, const char *word)
{
    return strlen(word) == span.length && memcmp(span.at, word, span.length) == 0;
}

/* `words` ends with NULL. */
static inline bool span_is_among(TextSpan span, const char *const *words)
{
    while (*words && !span_is(span, *words))
        words++;
    return *words != NULL;
}

/* Errors, as "file:line:column: message". The second consumes `status`; success passes through. */
Status scan_error(const Scanner *scanner, const char *where, const char *format, ...)
    PRINTF_LIKE(3);
Status scan_annotate(const Scanner *scanner, const char *where, Status status);
/* Says that `what` should come next, and what does instead. */
Status scan_expected(Scanner *scanner, const char *what);

/* The next character, which stays unread. */
char scan_peek(Scanner *scanner);
/* These three read it if it comes next. */
bool scan_accept(Scanner *scanner, char c);
bool scan_accept_word(Scanner *scanner, const char *word);
Status scan_expect(Scanner *scanner, char c);

/* For lists: reads the comma or the `closer` after an item, or the `closer` of an empty list.
 * Returns whether item number `index` follows; if neither does, sets `*status`. */
bool scan_next_item(Scanner *scanner, int64_t index, char closer, Status *status);

/* A name, without its optional %. It is empty if none comes next. */
TextSpan scan_name(Scanner *scanner);
Status scan_integer(Scanner *scanner, int64_t *out_value);
Status scan_bool(Scanner *scanner, bool *out_value);
/* {1,2,3} */
Status scan_list(Scanner *scanner, IntList *out_list);
/* The same between other brackets. */
Status scan_numbers(Scanner *scanner, char opener, char closer, IntList *out_list);
/* A quoted string with C's escapes, as a terminated copy. */
Status scan_string(Scanner *scanner, TextSpan *out_string);
/* Passes over anything, up to a blank, comma or closing bracket outside all brackets and quotes. */
Status scan_value(Scanner *scanner, TextSpan *out_value);
/* One element of a literal. */
Status scan_element(Scanner *scanner, Literal literal, int64_t index);
