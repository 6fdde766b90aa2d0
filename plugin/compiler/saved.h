/* A saved executable is the recipe that it was compiled from, and holds no code for the CPU. */
#pragma once

#include "compiler/compiler.h"

/* The caller frees `*out_bytes` with memory_free(). Of the settings, only those that decide what is
 * compiled are saved: a file cannot make its reader write elsewhere, or load a library. */
Status saved_encode(const Recipe *recipe, void **out_bytes, size_t *out_size);
/* Replaces the file in one step, and keeps its permissions and symbolic links to it. After a
 * failure, an earlier file is as it was. */
Status saved_write(const Recipe *recipe, const char *path);

/* Whether the bytes begin as a saved executable does. */
bool saved_is_executable(const void *bytes, size_t size);
/* The recipe points into `file` and `arena`. A file that is cut short, corrupt or in a later format
 * is refused by name. */
Status saved_decode(Arena *arena, const ProgramSource *file, Recipe *out_recipe);
