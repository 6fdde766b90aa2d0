/* Programs in any format, all the way to machine code. */
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "compiler/compiler.h"
#include "fuzz/fuzzer.h"
#include "fuzz/refusal.h"
#include "runtime/platform.h"

static StatusCode compile(const Recipe *recipe)
{
    static Platform *platform;
    Executable *executable;
    if (!platform && fuzz_accept(compiler_create_platform(
                         &(Options){.threads = 2, .devices = 1, .verify = true}, &platform)))
        abort();
    StatusCode code = fuzz_accept(compiler_compile(platform, recipe, &executable));
    if (code == CODE_OK)
        executable_release(executable);
    return code;
}

void fuzz_program(const uint8_t *bytes, size_t size)
{
    Recipe recipe = {
        {bytes, size}, .setting_count = (int)(size % 2), .settings = &(Setting){"isa", "avx2"}};
    if (compile(&recipe) != CODE_FAILED_PRECONDITION)
        return;
    /* The arguments that make_seeds.py leaves symbolic. */
    recipe.source.argument_shapes =
        (Shape[]){{TYPE_F32, 2, .dims = (int64_t[]){4, 6}}, {TYPE_S32, 1, .dims = (int64_t[]){3}}};
    recipe.source.argument_count = 2;
    compile(&recipe);
}

/* The fuzzer could never guess the checksum, so the file gets the right one, and its true size. */
void fuzz_saved_executable(const uint8_t *bytes, size_t size)
{
    enum { SIZE_OFFSET = 16, SHORTEST = 32 };
    compile(&(Recipe){{bytes, size}});
    uint8_t *mended = size >= SHORTEST ? malloc(size) : NULL;
    if (!mended)
        return;
    memcpy(mended, bytes, size);
    memcpy(mended + SIZE_OFFSET, &(uint64_t){size}, sizeof(uint64_t));
    uint64_t checksum = XXH3_64bits(mended, size - sizeof checksum);
    memcpy(mended + size - sizeof checksum, &checksum, sizeof checksum);
    compile(&(Recipe){{mended, size}});
    free(mended);
}
