/* Draws a module in Graphviz's language: `dot -Tsvg` makes a picture of it. */
#pragma once

#include "hlo/module.h"

/* Each computation is a box, and a dashed arrow leads from its root to each caller. Whatever the
 * program's names hold is shown as text, and never read as markup. */
void hlo_print_graphviz(Text *text, const HloModule *module);
