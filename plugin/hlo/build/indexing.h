/* One window of a gather or a scatter, as a dynamic slice or update. */
#pragma once

#include "hlo/build/builder.h"

/* The size of a window along each dimension of the operand. */
IntList indexing_window_sizes(const HloInstruction *instruction, int64_t *storage);

/* The operand's start along each dimension, for the components in `vector`, in any shape. A u64 too
 * large for the starts' type stays out of range. */
void indexing_starts(HloBuilder *builder, const HloInstruction *instruction, HloInstruction *vector,
                     HloInstruction **out_starts);

/* Combines `updates` into `arrays` at `starts`, unless the window reaches outside them. */
void indexing_scatter_window(HloBuilder *builder, const HloInstruction *scatter,
                             HloInstruction *const *starts, HloInstruction *const *updates,
                             HloInstruction **arrays);
