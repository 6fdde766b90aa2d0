/* NumPy's files: .npy in any order, byte order and version, and .npz, compressed or not. */
#pragma once

#include "arrays/array.h"
#include "tool/file.h"

typedef struct {
    const char *name; /* in its archive, or NULL */
    xp_literal array;
    /* NumPy saves a type that it does not know, such as bf16, as so many plain bytes. Then the
     * array's type is zero. */
    int opaque_size;
} NumpyArray;

bool npy_is_array(Bytes bytes);
/* The array points into `bytes`, which may be changed. */
xp_error *npy_read(Scope *scope, Bytes bytes, NumpyArray *out_array);
/* Takes a dense array. */
xp_error *npy_write(const char *path, const xp_literal *array);

bool npz_is_archive(Bytes bytes);
/* N for the name arr_N, which np.savez() gives an array that has none. Otherwise -1. */
int npz_position(const char *name);
/* In the archive's order, or by their numbers if no member has a name of its own. */
xp_error *npz_read(Scope *scope, Bytes bytes, int *out_count, NumpyArray **out_arrays);
