/* cpu/codegen.h: a module's kernels, their pages and their listing. */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/integer.h"
#include "base/os.h"
#include "cpu/machine/exported.h"
#include "cpu/machine/program.h"

struct CodeModule {
    Arena *arena;
    Assembler assembler; /* its arena, which holds the placements too, goes when the code is done */
    VECTOR(Placement) placements;
    Text *listing;
    KirHasOp *has_op;
    bool perf_map;
    uint8_t *pages;
    size_t size;
};

CodeModule *code_module_create(Arena *arena, const CpuTarget *target, Text *listing, bool perf_map)
{
    CodeModule *module = ARENA_NEW(arena, CodeModule);
    *module = (CodeModule){arena,
                           {arena_create_child(arena), target->machine},
                           .listing = listing,
                           .perf_map = perf_map,
                           .has_op = target->has_op};
    return module;
}

CodeModule *code_module_create_for_object(Arena *arena, const CpuTarget *target, Text *listing)
{
    CodeModule *module = code_module_create(arena, target, listing, false);
    module->assembler.describes_frames = true;
    return module;
}

KirBuilder *code_module_builder(CodeModule *module, Arena *arena, const char *name)
{
    KirBuilder *builder = kir_builder_create(arena, name);
    kir_set_target(builder, module->has_op);
    return builder;
}

/* Kernels */

/* Addresses are offsets from the module's first kernel, so those of constants are negative. */
static void disassemble(Text *listing, const Assembler *assembler, int begin, int end)
{
    for (int at = begin, length; at < end; at += length) {
        text_print(listing, "%6x  ", at);
        length = assembler->machine->encoding->disassemble(listing, assembler->code, at, end);
        text_print(listing, length ? "\n" : "(not an instruction)\n");
        if (!length)
            return;
    }
    text_print(listing, "\n");
}

static Status generate(Assembler *assembler, Arena *scratch, const KirFunction *function,
                       int *out_entry)
{
    Program program;
    machine_program_start(&program, scratch, assembler, function->value_count);
    TRY(machine_select(&program, function));
    machine_analyse(&program);
    *out_entry = machine_allocate(&program);
    if (assembler->unencodable)
        return status_error(CODE_INTERNAL, "%s cannot be encoded with these operands",
                            assembler->machine->encoding->opcode_name(assembler->unencodable));
    return STATUS_OK;
}

Status code_module_add(CodeModule *module, KirFunction *function, const Kernel **out_kernel)
{
    Assembler *assembler = &module->assembler;
    if (module->listing)
        kir_print(module->listing, function);

    Placement placement = {ARENA_NEW(module->arena, Kernel)};
    Arena *scratch = arena_create_child(assembler->arena);
    int start = assembler->size;
    assembler->needs_long_jumps = false;
    Status status = generate(assembler, scratch, function, &placement.begin);
    if (!status_failed(status) && assembler->needs_long_jumps) {
        assembler->size = start;
        status = generate(assembler, scratch, function, &placement.begin);
    }
    arena_destroy(scratch);
    TRY(status_annotate(status, "kernel %s", function->name));

    placement.end = assembler->size;
    if (module->perf_map || assembler->describes_frames) {
        placement.name = arena_string(assembler->arena, function->name, strlen(function->name));
        placement.rule_count = assembler->frame_rules.count;
        placement.rules =
            ARENA_COPY(assembler->arena, assembler->frame_rules.at, placement.rule_count);
    }
    VECTOR_PUSH(assembler->arena, &module->placements, placement);
    if (module->listing)
        disassemble(module->listing, assembler, placement.begin, placement.end);
    *out_kernel = placement.kernel;
    return STATUS_OK;
}

/* Pages */

static void unmap(void *object)
{
    const CodeModule *module = object;
    os_pages_unmap(module->pages, module->size);
}

/* perf looks for this file by name, and reads a line for each function. */
static Status write_perf_map(const CodeModule *module, const uint8_t *code)
{
    Text text = {module->assembler.arena};
    for (int i = 0; i < module->placements.count; i++) {
        const Placement *placement = &module->placements.at[i];
        text_print(&text, "%zx %x %s\n", (size_t)(uintptr_t)(code + placement->begin),
                   placement->end - placement->begin, placement->name);
    }
    const char *path = text_format(text.arena, "/tmp/perf-%d.map", os_process_id());
    int file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600);
    bool written = file >= 0 && write(file, text.characters, text.length) == (ssize_t)text.length;
    int error = errno;
    if (file >= 0)
        close(file);
    return written ? STATUS_OK : status_cannot_write(path, error);
}

static Status install(CodeModule *module)
{
    const Assembler *assembler = &module->assembler;
    size_t constants = (size_t)round_up(assembler->pool_size, CODE_ALIGNMENT);
    module->size = constants + assembler->size;
    module->pages = os_code_map(module->size);
    if (!module->pages)
        return status_out_of_memory();
    arena_defer(module->arena, unmap, module);

    uint8_t *code = module->pages + constants;
    assembler_write_pool(assembler, code);
    memcpy(code, assembler->code, assembler->size);
    TRY(os_code_seal(module->pages, module->size));
    for (int i = 0; i < module->placements.count; i++)
        module->placements.at[i].kernel->code =
            (KernelCode *)(code + module->placements.at[i].begin);
    return module->perf_map ? write_perf_map(module, code) : STATUS_OK;
}

Status code_module_finish(CodeModule *module, int64_t *out_code_size)
{
    Status status = module->placements.count ? install(module) : STATUS_OK;
    arena_destroy(module->assembler.arena);
    module->assembler.arena = NULL;
    *out_code_size = (int64_t)module->size;
    return status;
}

/* Object files */

ExportedCode code_module_export(CodeModule *module)
{
    const Assembler *assembler = &module->assembler;
    int origin = (int)round_up(assembler->pool_size, CODE_ALIGNMENT);
    uint8_t *bytes = arena_allocate(module->arena, origin + assembler->size, 1);
    assembler_write_pool(assembler, bytes + origin);
    if (assembler->size > 0)
        memcpy(bytes + origin, assembler->code, assembler->size);
    for (int i = 0; i < module->placements.count; i++)
        module->placements.at[i].kernel->offset = origin + module->placements.at[i].begin;
    return (ExportedCode){.bytes = bytes,
                          .size = origin + assembler->size,
                          .origin = origin,
                          .kernel_count = module->placements.count,
                          .veneer_count = assembler->veneers.count,
                          .kernels = module->placements.at,
                          .veneers = assembler->veneers.at,
                          .has_byte_dots = assembler->has_byte_dots};
}

void kernel_freeze(Image *image, void *place)
{
    Kernel *kernel = image_adopt(image, place, sizeof *kernel);
    if (kernel)
        image_link(image, (ImageLink){.place = (void *)&kernel->code,
                                      .part = IMAGE_CODE,
                                      .addend = kernel->offset});
}
