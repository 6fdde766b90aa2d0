/* Compiles a module's CUDA C for the host. A few rewrites make it C and put a check on each access,
 * and each kernel gets an entry that takes its arguments as the driver does. The source is left in
 * the cache as NAME.cu, where toolkit.py can give it to the real compilers. */
#include <ctype.h>
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "gpu/simulator/simulator.h"

static const char preamble[] =
#include "tests/gpu/simulator/preamble.inc"
    ;

static const char command_form[] =
    "cd \"$SIMULATED_CUDA_CACHE\" && LC_ALL=C sed -E '"
    "s/extern \"C\" //;"
    "s/asm\\(\"cvt.f32.f16 [^)]*\\)[^)]*\\)\\)/r = machine->from_half(a)/;"
    "s/asm\\(\"cvt.rn.f16.f32 [^)]*\\)[^)]*\\)\\)/r = machine->to_half(a)/;"
    "s/asm\\(\"mov.b32 [^)]*\\)[^)]*\\)\\)/r = __float_as_uint(a)/;"
    "/__shared__/{"
    "s/__shared__ __align__\\(16\\) char (\\w+)\\[([0-9]+)\\]/char *\\1 = "
    "machine->shared(__LINE__, \\2)/;"
    "s/extern __shared__ (\\w+) (\\w+)\\[\\]/\\1 *\\2 = machine->dynamic_shared/};"
    "/\\*\\(/{"
    "s/\\*\\((\\w+) \\*\\)(\\w+) = /((\\1 *)machine->write((void *)\\2, sizeof(\\1)))[0] = /;"
    "s/\\*\\((\\w+) \\*\\)(\\w+)/((\\1 *)machine->read((void *)\\2, sizeof(\\1)))[0]/}"
    "' %1$s.c | cc -x c - -O0 -pipe -fPIC -shared -nostartfiles -fno-asynchronous-unwind-tables "
    "-Werror=implicit-function-declaration -o %1$s.so -lm 2>&1";

static bool is_in_word(char c)
{
    return isalnum((unsigned char)c) || c == '_';
}

/* Prints each parameter as an argument of the call, or else as a Parameter. */
static void print_parameters(FILE *file, const char *list, bool as_arguments)
{
    for (int number = 0; *list != ')'; number++) {
        int length = (int)strcspn(list, ",)"), type = length;
        while (type > 0 && is_in_word(list[type - 1]))
            type--;
        if (as_arguments)
            fprintf(file, "%s((%.*s *)arguments[%d])[0]", number ? ", " : "", type, list, number);
        else
            fprintf(file, "{sizeof(%.*s), %d}, ", type, list,
                    memchr(list, '*', (size_t)type) != NULL);
        list += length + (list[length] == ',');
    }
}

static void print_entries(FILE *file, const char *text)
{
    static const char marker[] = "__global__ void ", bounds[] = "__launch_bounds__(";
    while ((text = strstr(text, marker))) {
        text += strlen(marker);
        long limit = 1024;
        if (strncmp(text, bounds, strlen(bounds)) == 0) {
            limit = strtol(text + strlen(bounds), NULL, 10);
            text = strchr(text, ')') + 2;
        }
        int length = (int)strcspn(text, "(");
        fprintf(file, "const unsigned %.*s__limit = %ld;\n", length, text, limit);
        fprintf(file, "const Parameter %.*s__parameters[] = {", length, text);
        print_parameters(file, text + length + 1, false);
        fprintf(file, "{0}};\nvoid %.*s__entry(void **arguments) { %.*s(", length, text, length,
                text);
        print_parameters(file, text + length + 1, true);
        fprintf(file, "); }\n");
    }
}

static const char *path_of(char *path, const char *stem, const char *suffix)
{
    snprintf(path, PATH_MAX, "%s/%s%s", getenv("SIMULATED_CUDA_CACHE"), stem, suffix);
    return path;
}

static bool write_sources(const char *draft, const char *text)
{
    char path[PATH_MAX];
    FILE *file = fopen(path_of(path, draft, ".cu"), "we");
    if (!file || (fputs(text, file) < 0) | fclose(file))
        return false;
    file = fopen(path_of(path, draft, ".c"), "we");
    if (!file)
        return false;
    fprintf(file, "%s%s\n", preamble, text);
    print_entries(file, text);
    return fclose(file) == 0;
}

static bool run_compiler(const char *draft, char *log, size_t log_size)
{
    char command[sizeof command_form + 256];
    snprintf(command, sizeof command, command_form, draft);
    FILE *output = popen(command, "re"); /* NOLINT(cert-env33-c) */
    if (!output)
        return false;
    log[fread(log, 1, log_size - 1, output)] = '\0';
    while (fgetc(output) != EOF)
        continue;
    return pclose(output) == 0;
}

/* Files get their names last, since other processes share the cache. */
static bool build(const char *stem, const char *text, char *log, size_t log_size)
{
    char draft[64], from[PATH_MAX], to[PATH_MAX];
    snprintf(draft, sizeof draft, "draft-%d", (int)getpid());
    snprintf(log, log_size, "cannot write to SIMULATED_CUDA_CACHE");
    mkdir(path_of(to, "", ""), 0777);
    bool is_built = write_sources(draft, text) && run_compiler(draft, log, log_size) &&
                    rename(path_of(from, draft, ".cu"), path_of(to, stem, ".cu")) == 0 &&
                    rename(path_of(from, draft, ".so"), path_of(to, stem, ".so")) == 0;
    unlink(path_of(from, draft, ".c"));
    unlink(path_of(from, draft, ".cu"));
    return is_built;
}

void *compile_for_host(const char *text, char *log, size_t log_size)
{
    static int private_count;
    if (!getenv("SIMULATED_CUDA_CACHE")) {
        snprintf(log, log_size, "SIMULATED_CUDA_CACHE is not set");
        return NULL;
    }
    uint64_t seed = XXH3_64bits_withSeed(preamble, sizeof preamble,
                                         XXH3_64bits(command_form, sizeof command_form));
    char stem[64], path[PATH_MAX];
    /* Each load of a module with variables needs a copy of its own. */
    bool is_private = strstr(text, "\n__device__ ");
    if (is_private)
        snprintf(stem, sizeof stem, "private-%d-%d", (int)getpid(), private_count++);
    else
        snprintf(stem, sizeof stem, "%016llx",
                 (unsigned long long)XXH3_64bits_withSeed(text, strlen(text), seed));
    if (access(path_of(path, stem, ".so"), R_OK) != 0 && !build(stem, text, log, log_size))
        return NULL;

    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (library)
        *(Machine **)dlsym(library, "machine") = &the_machine;
    else
        snprintf(log, log_size, "%s", dlerror());
    if (is_private) {
        unlink(path);
        unlink(path_of(path, stem, ".cu"));
    }
    return library;
}
