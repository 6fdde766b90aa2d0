/* What the command line says of a program's arguments: files, literals, shapes and "random". */
#pragma once

#include "arrays/npy.h"

#define INPUT_HELP                                                                          \
    "An INPUT is a .npy file; a .npz file, whose arrays go by their parameters' names; a\n" \
    "literal such as 2.5, '[[1, 2], [3, 4]]' or 'f32[2,2]=0'; or 'random', which may\n"     \
    "follow a shape too, as in 'f32[8,3]=random'."

typedef struct {
    const char *origin; /* for messages */
    xp_shape shape;     /* its type is zero if only the program knows it */
    const char *text;   /* what follows the shape; NULL for a file */
    NumpyArray file;
    int word; /* of the command line; the members of an archive share one */
} Input;

typedef struct {
    int count;
    Input *at;
} Inputs;

/* Reads the files at once. An archive gives an input for each of its arrays. */
xp_error *inputs_read(Scope *scope, int count, const char *const *words, Inputs *out_inputs);

/* The shape of the array below, as far as the input tells it. If it does not, the type is zero. */
xp_shape input_shape(const Input *input, xp_type wanted);

/* The array that an input stands for, where the program wants `wanted`. That may have no type if
 * the input has one. An array of another shape is left for the plugin to refuse. */
xp_error *input_resolve(Scope *scope, const Input *input, xp_shape wanted, uint64_t seed,
                        int position, xp_literal *out_array);
