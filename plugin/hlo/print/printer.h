/* Prints HLO text, which the reader in import/ takes back. */
#pragma once

#include "hlo/module.h"

typedef struct {
    bool locations;
    bool elide_large_constants;
} HloPrintOptions;

void hlo_print_module(Text *text, const HloModule *module, HloPrintOptions options);
void hlo_print_computation(Text *text, const HloComputation *computation, HloPrintOptions options);
void hlo_print_instruction(Text *text, const HloInstruction *instruction, HloPrintOptions options);

/* Parts of an instruction's text, for those who lay it out differently. Each attribute comes with
 * the comma before it. */
void hlo_print_attributes(Text *text, const HloInstruction *instruction);
/* In double quotes, with C's escapes. */
void hlo_print_quoted(Text *text, const char *characters, size_t length);
/* A shape with a layout for each leaf that has one in `layouts`, which may be NULL. */
void hlo_print_laid_out(Text *text, Shape shape, const IntList *layouts);
/* The way to a leaf through the tuples of `shape`, such as {1,0}. */
void hlo_print_leaf_path(Text *text, Shape shape, int leaf);
/* The same for a tuple of operands or parameters, with the first step apart: (2, {1,0}). */
void hlo_print_argument_leaf(Text *text, Shape arguments, int leaf);
