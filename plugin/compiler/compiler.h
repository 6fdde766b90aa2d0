/* The driver that takes a program, in any format, to an executable. */
#pragma once

#include "import/import.h"
#include "passes/spmd/spmd.h"
#include "runtime/executable.h"

/* A platform of the kind of device that the options name. */
Status compiler_create_platform(const Options *options, Platform **out_platform);

/* An option by its name in base/options.c. */
typedef struct {
    const char *name, *value;
} Setting;

/* All that goes into a compile. The executable keeps a copy, and saving it saves this. */
typedef struct Recipe {
    ProgramSource source;
    const char *path; /* or NULL; a file to map, as the source's bytes */
    int setting_count;
    const Setting *settings; /* they override the platform's options */
    const void *host_data;   /* the host's own, and never looked at */
    size_t host_data_size;
    bool wants_listings;
    Grid grid;       /* it is not saved */
    int op_limit;    /* if not zero, see prefix_cut(); it is not saved */
    CodeImage image; /* from the last compile whose backend made one */
    /* These are not saved either. A weight stands for a parameter's leaf, unless it has no data. */
    ObjectRequest object;
    int weight_count;
    const Literal *weights;
} Recipe;

/* The source may be a saved executable: then its settings come before the recipe's, and its host
 * data serves unless the recipe has some. Any number of threads may compile at once. The caller
 * releases the executable. */
Status compiler_compile(Platform *platform, const Recipe *recipe, Executable **out_executable);

/* Builds a module in `arena`, which becomes the executable's. It may be called a second time. */
typedef Status ModuleMaker(void *context, Arena *arena, HloModule **out_module);

/* Compiles a program that has no source. It cannot be saved. */
Status compiler_compile_made(Platform *platform, ModuleMaker *make, void *context,
                             Executable **out_executable);

/* A deep copy. */
Recipe recipe_copy(Arena *arena, const Recipe *recipe);
