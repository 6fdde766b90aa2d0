/* The words of Arm instructions, to and from the rows of forms.def. */
#pragma once

#include "base/text.h"

/* An opcode is even, and its wide form is the next. */
enum {
    A64_NONE,
    A64_NONE_WIDE,
#define FORM(id, ...) A64_##id, A64_##id##_WIDE,
#include "cpu/arm64/forms.def"
#undef FORM
    A64_FORM_END,
};

#define A64(name) A64_##name
#define A64_WIDE(name) A64_##name##_WIDE

enum { A64_STACK = 31, A64_NO_INDEX = -1 };

/* An address takes three operands: the base, the index or A64_NO_INDEX, and then the index's shift
 * or else the offset. A jump's target is its distance in bytes. */
enum { A64_MOST_OPERANDS = 4 };

/* Zero, which is no instruction, if an operand does not fit its field. */
uint32_t arm64_form_word(int opcode, const int32_t operands[A64_MOST_OPERANDS]);
/* Prints the instruction at `offset` as an assembler would read it. Returns whether it is one. */
bool arm64_form_print(Text *text, uint32_t word, int offset);
/* As forms.def has it, or NULL for a wide form that does not exist. */
const char *arm64_form_syntax(int opcode);
