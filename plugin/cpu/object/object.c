#include "cpu/object/object.h"

#include "base/integer.h"
#include "cpu/object/unwind.h"

/* A linker puts .lrodata last, where it cannot keep code from reaching other data. */
#define LARGE_CONSTANTS_SIZE (INT64_C(1) << 30)
enum { X86_LARGE_SECTION = 0x10000000 }; /* some go by this flag, and some by the name */

typedef struct {
    Arena *arena;
    const MachineLinking *linking;
    ElfFile *file;
    int sections[IMAGE_PART_COUNT];
} ObjectWriter;

/* Returns the offset after it. */
static int put_code(const ObjectWriter *writer, uint8_t *bytes, int origin, int offset,
                    const LinkedCode *code, int symbol)
{
    memcpy(bytes + offset - origin, code->bytes, code->size);
    if (code->relocation)
        elf_relocate(writer->file, writer->sections[IMAGE_CODE], offset + code->offset,
                     code->relocation, symbol, code->addend);
    return offset + code->size;
}

/* The two entries, which lie after the kernels. The first passes no threads, and runs on into the
 * second. That gives the runtime the image as one more argument. */
static Placement write_entries(const ObjectWriter *writer, const char *name, int begin)
{
    const MachineLinking *linking = writer->linking;
    int section = writer->sections[IMAGE_CODE];
    uint8_t *bytes = ARENA_ARRAY(writer->arena, uint8_t, 4 * sizeof linking->jump.bytes);
    int second = put_code(writer, bytes, begin, begin, &linking->clear_fourth_argument, 0),
        end = second;
    for (int i = 0; i < COUNT_OF(linking->address_to_fifth_argument); i++)
        end = put_code(writer, bytes, begin, end, &linking->address_to_fifth_argument[i],
                       writer->sections[IMAGE_PLAN]);
    end = put_code(writer, bytes, begin, end, &linking->jump,
                   elf_import(writer->file, RUNTIME_PREFIX "run_model"));
    elf_place(writer->file, section, begin, (Piece){bytes, end - begin});
    elf_define_function(writer->file, text_format(writer->arena, "%s_run", name), true, section,
                        begin, second - begin);
    elf_define_function(writer->file, text_format(writer->arena, "%s_run_parallel", name), true,
                        section, second, end - second);
    return (Placement){.begin = begin, .end = end};
}

static void write_code(const ObjectWriter *writer, const char *name, const ExportedCode *code,
                       int frames)
{
    int section = writer->sections[IMAGE_CODE], count = code->kernel_count;
    Placement *functions = ARENA_ARRAY(writer->arena, Placement, count + 1);
    for (int i = 0; i < count; i++) {
        Placement kernel = functions[i] = code->kernels[i];
        elf_define_function(writer->file, text_format(writer->arena, "%s.%s", name, kernel.name),
                            false, section, code->origin + kernel.begin, kernel.end - kernel.begin);
    }
    for (int i = 0; i < code->veneer_count; i++) {
        const Veneer *veneer = &code->veneers[i];
        memset(code->bytes + code->origin + veneer->offset, 0, VENEER_SIZE);
        put_code(writer, code->bytes, 0, code->origin + veneer->offset, &writer->linking->jump,
                 elf_import(writer->file, veneer->function->name));
    }
    elf_place(writer->file, section, 0, (Piece){code->bytes, code->size});
    Placement entries = write_entries(writer, name, (int)round_up(code->size, CODE_ALIGNMENT));
    functions[count] =
        (Placement){.begin = entries.begin - code->origin, .end = entries.end - code->origin};
    unwind_write(writer->arena, writer->file, frames, writer->linking, section, code->origin,
                 count + 1, functions);
}

static void write_image(const ObjectWriter *writer, const Image *image)
{
    for (ImagePart part = IMAGE_CONSTANTS; part < IMAGE_PART_COUNT; part++) {
        for (int i = 0; i < image->parts[part].blocks.count; i++) {
            ImageBlock block = image->parts[part].blocks.at[i];
            elf_place(writer->file, writer->sections[part], block.offset,
                      (Piece){block.bytes, block.size});
        }
    }
    const int64_t *places = image_find_places(image);
    for (int i = 0; i < image->links.count; i++) {
        ImageLink link = image->links.at[i];
        int symbol =
            link.symbol ? elf_import(writer->file, link.symbol) : writer->sections[link.part];
        elf_relocate(writer->file, writer->sections[IMAGE_PLAN], places[i],
                     writer->linking->address_relocation, symbol, link.addend);
    }
}

Pieces object_write(Arena *arena, const char *name, const CpuTarget *target, CodeModule *code,
                    Plan *plan)
{
    ExportedCode exported = code_module_export(code);
    plan->code_size = exported.size;
    Image image = {arena};
    FrozenModel *model = image_add(
        &image, &(FrozenModel){*plan, target->isa, exported.has_byte_dots, target->thread_count},
        sizeof *model);
    IMAGE_CLEAR_PADDING(model);
    plan_freeze(&image, &model->plan);

    const MachineLinking *linking = target->machine->linking;
    ElfFile *file = elf_create(arena, linking->elf_machine);
    bool is_large = image.parts[IMAGE_CONSTANTS].size >= LARGE_CONSTANTS_SIZE;
    ObjectWriter writer = {arena, linking, file};
    writer.sections[IMAGE_CODE] = elf_add_section(file, ".text", SHF_ALLOC | SHF_EXECINSTR);
    uint64_t large = is_large && linking->elf_machine == EM_X86_64 ? X86_LARGE_SECTION : 0;
    writer.sections[IMAGE_CONSTANTS] =
        elf_add_section(file, is_large ? ".lrodata" : ".rodata", SHF_ALLOC | large);
    writer.sections[IMAGE_PLAN] = elf_add_section(file, ".data.rel.ro", SHF_ALLOC | SHF_WRITE);
    int frames = elf_add_section(file, ".eh_frame", SHF_ALLOC);
    elf_add_section(file, ".note.GNU-stack", 0); /* or the stack would be executable */
    write_code(&writer, name, &exported, frames);
    write_image(&writer, &image);
    return elf_finish(file);
}
