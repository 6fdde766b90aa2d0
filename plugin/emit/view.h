/* Views are the ops that only relabel their operand's elements, in a way fixed at compile time. */
#pragma once

#include "emit/index.h"
#include "hlo/module.h"

bool view_is(const HloInstruction *instruction);

/* Where in its operand a view finds the element at `indices`. */
const Index **view_source(IndexSpace *space, const HloInstruction *view,
                          const Index *const *indices);

/* The reverse, for a reshape or a transpose: where it puts its operand's element at `indices`. */
const Index **view_target(IndexSpace *space, const HloInstruction *view,
                          const Index *const *indices);

/* How many divisions view_source() makes for a reshape, at most. */
int view_division_count(const HloInstruction *reshape);

/* An array as a part of another: its element (i, j...) is at offset + i * strides[0] + ... */
typedef struct {
    const HloInstruction *base;
    int64_t offset;
    int64_t strides[MAX_RANK];
} StridedView;

/* Looks through the first `depth` views under `array`. Fails if strides cannot describe them. */
bool view_strides(Arena *arena, const HloInstruction *array, int depth, StridedView *out_view);
/* The same through all of them. */
bool view_strides_to_base(Arena *arena, const HloInstruction *array, StridedView *out_view);
/* `stored` is a dot or its transpose. Gives the stride there of each of the dot's dimensions. */
void view_result_strides(const HloInstruction *stored, int64_t *out_strides);
