/* The rewrites that only the CPU wants. They take an optimised module, and leave it in that form.
 */
#pragma once

#include "passes/pipeline.h"

PassFunction pass_split_scatters;
/* The simplifier must follow it. */
PassFunction pass_transpose_for_lapack;
