/* The part of an array that an edit writes: a dynamic update's block, or a scatter's windows. */
#pragma once

#include "hlo/build/builder.h"

/* An array with fewer elements is as quick to compute whole. So is one that is less than
 * SMALL_PART times as large as the part that changes. Both are estimates. */
enum { LEAST_EDITED = 64, SMALL_PART = 4 };

typedef struct {
    IntList dims;    /* of the array. One of another shape is reshaped to these, and back. */
    IntList windows; /* the dimensions of what is read or written */
    HloInstruction **starts; /* of a block; or NULL, and then there are these two: */
    HloInstruction *indices;
    const HloIndexing *numbers;
} Place;

/* An edit is a dynamic update, or a scatter into one array. Its target is its first operand. */
bool is_edit(const HloInstruction *instruction);
HloInstruction *edit_values(const HloInstruction *edit);
/* Whether an edit writes its values as they are. */
bool edit_replaces(const HloInstruction *edit);

Place place_of_edit(const HloInstruction *edit);
/* Each element of `indices` is a row-major position in an array of `size` elements. */
Place place_of_positions(Arena *arena, int64_t size, HloInstruction *indices);
/* Where `predicate` holds, if it compares an index with the positions along a long dimension. */
bool place_of_one_hot(Arena *arena, HloInstruction *predicate, Place *out_place);

bool place_equal(Place a, Place b);
/* Whether two windows may have an element in common. */
bool place_overlaps(Place place);
int64_t place_size(Place place);

/* What is read from a window that reaches outside the array means nothing, and is not written. */
HloInstruction *place_read(HloBuilder *builder, Place place, HloInstruction *array);
HloInstruction *place_write(HloBuilder *builder, Place place, HloInstruction *array,
                            HloInstruction *values);
HloInstruction *place_add(HloBuilder *builder, Place place, HloInstruction *array,
                          HloInstruction *values);
/* Reads from an array of `positions`, but gives -1 for what is not written. */
HloInstruction *place_positions(HloBuilder *builder, Place place, HloInstruction *positions);

/* The row-major position of each element of an array, and a type that holds it. */
HloInstruction *build_positions(HloBuilder *builder, Shape shape);
ElementType position_type(Shape shape);

HloInstruction *without_reshapes(HloInstruction *array);
/* Appends to a `tuple` instruction, in place. */
void extend_tuple(Arena *arena, HloInstruction *tuple, int count, HloInstruction *const *elements);
/* Whether it is stored whatever its users do, in memory that they may overwrite. */
bool is_in_memory(const HloInstruction *array);
/* A splat of zero, of either sign. */
bool is_all_zeros(HloInstruction *array);
/* Like hlo_count_uses(), but a slice or a gather of an array is not counted. */
int *count_whole_uses(Arena *arena, const HloComputation *computation);
