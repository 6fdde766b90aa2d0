#include "gpu/cuda/image.h"

#include <elf.h>
#include <string.h>

#include "base/float_mode.h"
#include "base/integer.h"
#include "base/memory.h"

/* Loading */

static bool holds_table(size_t size, uint64_t offset, uint64_t count, uint64_t entry_size)
{
    return offset <= size && count * entry_size <= size - offset;
}

/* The driver is told no size, and would read past the end of a file that was cut short. */
static bool is_whole_elf(const char *bytes, size_t size)
{
    Elf64_Ehdr header;
    if (size < sizeof header || memcmp(bytes, ELFMAG, SELFMAG) != 0)
        return false;
    memcpy(&header, bytes, sizeof header);
    return holds_table(size, header.e_shoff, header.e_shnum, header.e_shentsize) &&
           holds_table(size, header.e_phoff, header.e_phnum, header.e_phentsize);
}

static Status load_bytes(const void *image, CUmodule *out_module)
{
    char log[2048] = "";
    CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    void *values[] = {log, cuda_pointer(sizeof log - 1)};
    Status status = CUDA(cuModuleLoadDataEx, out_module, image, COUNT_OF(options), options, values);
    return *log ? status_annotate(status, "%s", log) : status;
}

static Status load_cubin(const void *cubin, size_t size, CUmodule *out_module)
{
    if (!cubin || !is_whole_elf(cubin, size))
        return status_error(CODE_INVALID_ARGUMENT, "its bytes are not a whole ELF file");
    void *aligned = memory_allocate_aligned(size);
    if (!aligned)
        return status_out_of_memory();
    Status status = load_bytes(memcpy(aligned, cubin, size), out_module);
    memory_free(aligned);
    return status;
}

Status image_load(ModuleSpec spec, CUmodule *out_module)
{
    bool has_cubin = spec.cubin_size > 0, has_ptx = spec.ptx && *spec.ptx;
    if (!has_cubin && !has_ptx)
        return status_error(CODE_INVALID_ARGUMENT, "the module has neither a cubin nor PTX");
    Status first = STATUS_OK;
    if (has_cubin) {
        first = status_annotate(load_cubin(spec.cubin, spec.cubin_size, out_module),
                                "cannot load the cubin");
        if (!status_failed(first) || !has_ptx)
            return first;
    }
    Status status = status_annotate(load_bytes(spec.ptx, out_module), "cannot load the PTX");
    if (has_cubin)
        status = status_annotate(status, "%s; and then", status_message(first));
    status_free(first);
    return status;
}

/* Compiling */

Status image_choose_arch(Arena *arena, int arch, bool is_exact, int *out_arch)
{
    int count = 0;
    TRY(NVRTC(nvrtcGetNumSupportedArchs, &count));
    int *known = ARENA_ARRAY(arena, int, count);
    TRY(NVRTC(nvrtcGetSupportedArchs, known));
    Text list = {arena};
    *out_arch = 0;
    for (int i = 0; i < count; i++) {
        text_print(&list, " sm_%d", known[i]);
        if (is_exact ? known[i] == arch : known[i] <= arch && known[i] > *out_arch)
            *out_arch = known[i];
    }
    if (*out_arch)
        return STATUS_OK;
    return status_error(CODE_INVALID_ARGUMENT, "NVRTC cannot compile for sm_%d, only for%s", arch,
                        text_string(&list));
}

static void destroy_program(void *program)
{
    cuda.nvrtcDestroyProgram(&(nvrtcProgram){program});
}

static Status explain(Arena *arena, nvrtcProgram program, nvrtcResult result)
{
    size_t size = 0;
    TRY(NVRTC(nvrtcGetProgramLogSize, program, &size));
    char *log = ARENA_ARRAY(arena, char, size + 1);
    TRY(NVRTC(nvrtcGetProgramLog, program, log));
    return status_annotate(cuda_nvrtc_status(result, "nvrtcCompileProgram"), "%.2000s", log);
}

typedef struct {
    const char *options[4];
    nvrtcProgram *programs;
    nvrtcResult *results;
} NvrtcBatch;

/* A pool's worker flushes subnormals, which NVRTC has no reason to expect. */
static void compile_range(void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const NvrtcBatch *batch = context;
    FloatMode saved = float_mode_switch(false);
    for (int64_t i = begin; i < end; i++)
        batch->results[i] =
            cuda.nvrtcCompileProgram(batch->programs[i], COUNT_OF(batch->options), batch->options);
    float_mode_restore(saved);
}

static Status fetch(Arena *arena, nvrtcProgram program, ModuleSpec *out_spec)
{
    size_t cubin_size = 0, ptx_size = 0;
    TRY(NVRTC(nvrtcGetCUBINSize, program, &cubin_size));
    TRY(NVRTC(nvrtcGetPTXSize, program, &ptx_size));
    char *cubin = ARENA_ARRAY(arena, char, cubin_size), *ptx = ARENA_ARRAY(arena, char, ptx_size);
    *out_spec = (ModuleSpec){cubin, cubin_size, ptx};
    TRY(NVRTC(nvrtcGetCUBIN, program, cubin));
    return NVRTC(nvrtcGetPTX, program, ptx);
}

Status image_compile(Arena *arena, ThreadPool *pool, int count, const char *const *sources,
                     int arch, ModuleSpec *out_specs)
{
    /* Unless told, NVRTC changes the whole process's stack limit while it works. */
    NvrtcBatch batch = {{text_format(arena, "--gpu-architecture=sm_%d", arch), "--ftz=true",
                         "--minimal", "--modify-stack-limit=false"},
                        ARENA_ARRAY(arena, nvrtcProgram, count),
                        ARENA_ARRAY(arena, nvrtcResult, count)};
    for (int i = 0; i < count; i++) {
        TRY(NVRTC(nvrtcCreateProgram, &batch.programs[i], sources[i], "program.cu", 0, NULL, NULL));
        arena_defer(arena, destroy_program, batch.programs[i]);
    }
    thread_pool_run(pool, count, 1, compile_range, &batch);
    for (int i = 0; i < count; i++)
        TRY(batch.results[i] == NVRTC_SUCCESS
                ? fetch(arena, batch.programs[i], &out_specs[i])
                : explain(arena, batch.programs[i], batch.results[i]));
    return STATUS_OK;
}
