/* Arrays in host memory: made, printed, read from text and filled at random. */
#pragma once

#include "arrays/element.h"

typedef struct {
    int count;
    xp_literal *at;
} Arrays;

/* An error if it does not fit 63 bits. */
xp_error *array_byte_size(int element_size, int rank, const int64_t *dims, int64_t *out_size);
/* Dense and zeroed, with its own copy of the dimensions. */
xp_error *array_create(Scope *scope, xp_shape shape, xp_literal *out_array);
/* A copy in the type of the same kind and half the size. The array is dense, in any order. A float
 * rounds, and an integer must fit. */
xp_error *array_narrow(Scope *scope, const xp_literal *array, xp_type type, xp_literal *out_array);
xp_shape array_shape(const xp_literal *array);
int64_t array_element_count(const xp_literal *array);

/* As in HLO text: f32[2,<=3], or (f32[], s32[4]). */
const char *shape_text(Scope *scope, xp_shape shape);
/* Reads an array's shape at `*text`, and moves past it. If none is there, its type is zero. */
xp_error *shape_parse(Scope *scope, const char **text, xp_shape *out_shape);

/* Prints a dense array's elements in nested brackets. */
void array_print(FILE *file, const xp_literal *array, bool as_json);
/* Reads numbers in nested brackets or braces. They take the type of `shape`, and their dimensions
 * from their nesting. But if `shape` is binding, it may be given one value or a flat list too. */
xp_error *array_parse(Scope *scope, const char *text, xp_shape shape, bool is_binding,
                      xp_literal *out_array);

/* Floats are uniform in [-1, 1), and integers in [0, 8) as far as they fit. A seed and a position
 * give the same values on every machine. */
xp_error *array_random(Scope *scope, xp_shape shape, uint64_t seed, int position,
                       xp_literal *out_array);
