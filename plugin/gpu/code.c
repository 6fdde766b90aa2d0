#include "gpu/code.h"

#include <stdlib.h>

#include "base/integer.h"
#include "config.h"
#include "gpu/cuda/image.h"
#include "gpu/kernels/source.h"
#include "runtime/platform.h"

/* What NVRTC spends on any module, and on any kernel, as characters of source that take as long. */
enum { MODULE_COST = 4000, KERNEL_COST = 1000, MOST_MODULES = 16 };

/* An image is this header, and then each module's cubin and its PTX with the terminator. */
typedef struct {
    uint64_t fingerprint; /* of the source, and of the build that says how to compile it */
    int64_t arch, count;
    uint64_t sizes[MOST_MODULES][2];
} ImageHeader;

Status code_find_arch(const BackendRequest *request, int *out_arch)
{
    const char *name = request->options->arch;
    if (*name) {
        bool has_digits = strncmp(name, "sm_", 3) == 0 && name[3] && strlen(name) < 8 &&
                          !name[3 + strspn(name + 3, "0123456789")];
        *out_arch = has_digits ? (int)strtol(name + 3, NULL, 10) : 0;
        return has_digits ? STATUS_OK
                          : status_error(CODE_INVALID_ARGUMENT,
                                         "'%s' is not a GPU architecture, such as sm_90", name);
    }
    if (!request->platform->backend->accelerator)
        return status_error(
            CODE_INVALID_ARGUMENT,
            "to compile for a GPU that is not in use, name its architecture, such as sm_90");
    /* The oldest card's PTX serves the others. */
    *out_arch = INT32_MAX;
    for (int i = 0; i < request->platform->device_count; i++)
        *out_arch = (int)min_int(*out_arch, request->platform->devices[i].card->arch);
    return STATUS_OK;
}

/* Dealing */

static void print_kernel(Text *text, const KernelSource *kernel)
{
    text_print(text, "\nextern \"C\" __global__ void __launch_bounds__(%d) %s%s", kernel->threads,
               kernel->name, kernel->text);
}

typedef struct {
    int64_t cost;
    int kernel;
} KernelCost;

static int compare_costs(const void *left, const void *right)
{
    const KernelCost *a = left, *b = right;
    return a->cost == b->cost ? a->kernel - b->kernel : a->cost > b->cost ? -1 : 1;
}

/* The kernels, longest first. */
static const KernelCost *list_costs(Arena *arena, const GpuGenerator *generator)
{
    KernelCost *costs = ARENA_ARRAY(arena, KernelCost, generator->kernels.count);
    for (int i = 0; i < generator->kernels.count; i++)
        costs[i] = (KernelCost){KERNEL_COST + (int64_t)strlen(generator->kernels.at[i]->text), i};
    qsort(costs, (size_t)generator->kernels.count, sizeof *costs, compare_costs);
    return costs;
}

static int64_t count_modules(const GpuGenerator *generator, const KernelCost *costs, int threads)
{
    int64_t total = 0;
    for (int i = 0; i < generator->kernels.count; i++)
        total += costs[i].cost;
    return min_int(divide_up(total, max_int(costs[0].cost, MODULE_COST)),
                   min_int(threads, MOST_MODULES));
}

/* Each kernel goes to the module that has least so far. */
static void deal(const GpuGenerator *generator, const KernelCost *costs, int count, Code *code)
{
    int *homes = ARENA_ARRAY(generator->arena, int, generator->kernels.count);
    int64_t loads[MOST_MODULES] = {0};
    for (int i = 0; i < generator->kernels.count; i++) {
        int least = 0;
        for (int k = 1; k < count; k++)
            least = loads[k] < loads[least] ? k : least;
        homes[costs[i].kernel] = least;
        loads[least] += costs[i].cost;
    }
    code->count = count;
    code->modules = ARENA_ARRAY(generator->arena, ModuleSpec, count);
    code->homes = homes;
}

/* Images */

/* If the request's image is whole and is the wanted one, `*wanted` becomes its header. */
static bool can_reuse_image(const BackendRequest *request, ImageHeader *wanted)
{
    ImageHeader header;
    const char *image = request->image.bytes;
    if (request->image.size < sizeof header)
        return false;
    memcpy(&header, image, sizeof header);
    if (header.fingerprint != wanted->fingerprint || header.count < 1 ||
        header.count > MOST_MODULES ||
        (*request->options->arch ? header.arch != wanted->arch : header.arch > wanted->arch))
        return false;
    uint64_t end = sizeof header;
    for (int i = 0; i < 2 * header.count; i++) {
        uint64_t size = header.sizes[i / 2][i % 2];
        if (size == 0 || size > request->image.size - end || (i % 2 && image[end + size - 1]))
            return false;
        end += size;
    }
    *wanted = header;
    return true;
}

static CodeImage pack_image(Arena *arena, const ModuleSpec *modules, ImageHeader *header)
{
    Text image = {arena};
    for (int i = 0; i < header->count; i++) {
        header->sizes[i][0] = modules[i].cubin_size;
        header->sizes[i][1] = strlen(modules[i].ptx) + 1;
    }
    text_append(&image, (const char *)header, sizeof *header);
    for (int i = 0; i < header->count; i++) {
        text_append(&image, modules[i].cubin, header->sizes[i][0]);
        text_append(&image, modules[i].ptx, header->sizes[i][1]);
    }
    return (CodeImage){image.characters, image.length};
}

static void unpack_image(Arena *arena, const ImageHeader *header, Code *code)
{
    const char *next = (const char *)code->image.bytes + sizeof *header;
    Text ptx = {arena};
    for (int i = 0; i < code->count; i++) {
        code->modules[i] = (ModuleSpec){next, header->sizes[i][0], next + header->sizes[i][0]};
        next += header->sizes[i][0] + header->sizes[i][1];
        text_print(&ptx, "%s", code->modules[i].ptx);
    }
    code->ptx = text_string(&ptx);
}

/* Compiling */

static Status make_image(Arena *scratch, const GpuGenerator *generator,
                         const BackendRequest *request, Code *code, ImageHeader *header)
{
    const char *sources[MOST_MODULES];
    ModuleSpec modules[MOST_MODULES];
    for (int k = 0; k < code->count; k++) {
        Text source = {scratch};
        source_print_prelude(&source);
        for (int i = 0; i < generator->kernels.count; i++)
            if (code->homes[i] == k)
                print_kernel(&source, generator->kernels.at[i]);
        sources[k] = text_string(&source);
    }
    int arch;
    TRY(cuda_load(LIBRARY_NVRTC, request->options->cuda));
    TRY(image_choose_arch(scratch, (int)header->arch, *request->options->arch, &arch));
    TRY(image_compile(scratch, request->platform->pool, code->count, sources, arch, modules));
    header->arch = arch;
    code->image = pack_image(generator->arena, modules, header);
    return STATUS_OK;
}

Status code_compile(const GpuGenerator *generator, const BackendRequest *request, int arch,
                    Code *out_code)
{
    Text source = {generator->arena};
    source_print_prelude(&source);
    for (int i = 0; i < generator->kernels.count; i++)
        print_kernel(&source, generator->kernels.at[i]);
    *out_code = (Code){.source = text_string(&source), .ptx = ""};
    if (generator->kernels.count == 0)
        return STATUS_OK;

    Arena *scratch = arena_create_child(generator->arena);
    uint64_t build = hash_bytes(0, PACKAGE_STRING, sizeof PACKAGE_STRING);
    const KernelCost *costs = list_costs(scratch, generator);
    ImageHeader header = {
        hash_bytes(build, source.characters, source.length), arch,
        count_modules(generator, costs, thread_pool_size(request->platform->pool))};
    bool is_saved = can_reuse_image(request, &header);
    deal(generator, costs, (int)header.count, out_code);
    if (is_saved)
        out_code->image = request->image;
    else
        TRY(make_image(scratch, generator, request, out_code, &header));
    arena_destroy(scratch);
    unpack_image(generator->arena, &header, out_code);
    return STATUS_OK;
}
