/* The inputs of xla-host: NumPy's files, and literals on the command line. */
#include <stdlib.h>
#include <string.h>

#include "arrays/npy.h"
#include "fuzz/fuzzer.h"

/* Reads the far corner, so that a sanitizer notices an array that reaches past its file. */
static void touch(const NumpyArray *read)
{
    const xp_literal *array = &read->array;
    int size = array->type ? type_size(array->type) : read->opaque_size;
    int64_t count = array_element_count(array), offset = array->strides ? 0 : (count - 1) * size;
    for (int d = 0; count && array->strides && d < array->rank; d++)
        offset += (array->dims[d] - 1) * array->strides[d];
    if (count && size)
        (void)((volatile const char *)array->data)[offset + size - 1];
}

void fuzz_numpy_file(const uint8_t *bytes, size_t size)
{
    Scope scope = {0};
    Bytes file = {memcpy(scope_allocate(&scope, size, 1), bytes, size), size};
    NumpyArray array, *arrays = &array;
    int count = 0;
    xp_error *error = NULL;
    if (npz_is_archive(file))
        error = npz_read(&scope, file, &count, &arrays);
    else if ((count = npy_is_array(file)))
        error = npy_read(&scope, file, &array);
    for (int i = 0; !error && i < count; i++)
        touch(&arrays[i]);
    xp_error_free(error);
    scope_close(&scope);
}

void fuzz_literal(const uint8_t *bytes, size_t size)
{
    Scope scope = {0};
    const char *text = memcpy(scope_allocate(&scope, size + 1, 1), bytes, size);
    xp_shape shape = {0};
    xp_error *error = shape_parse(&scope, &text, &shape);
    bool is_binding = shape.type;
    if (!error)
        error = array_parse(&scope, text, is_binding ? shape : (xp_shape){XP_F32}, is_binding,
                            &(xp_literal){0});
    xp_error_free(error);
    scope_close(&scope);
}
