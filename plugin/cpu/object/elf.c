#include "cpu/object/elf.h"

#include "base/integer.h"
#include "base/table.h"
#include "base/text.h"

enum { SECTION_ALIGNMENT = 64 };

typedef struct {
    const char *name;
    Elf64_Shdr header;
    Pieces pieces;
    VECTOR(Elf64_Rela) relocations;
} Section;

typedef struct {
    const char *name;
    int number;
} ImportedSymbol;

struct ElfFile {
    Arena *arena;
    uint16_t machine;
    VECTOR(Section) sections;
    VECTOR(Elf64_Sym) symbols;
    int local_count;
    Table imports;
    Text names; /* of the symbols and of the sections */
};

static uint32_t add_name(ElfFile *file, const char *name)
{
    uint32_t offset = (uint32_t)file->names.length;
    text_append(&file->names, name, strlen(name) + 1);
    return offset;
}

/* Sections */

static int add_section(ElfFile *file, const char *name, Elf64_Shdr header)
{
    header.sh_name = add_name(file, name);
    VECTOR_PUSH(file->arena, &file->sections, (Section){name, header});
    return file->sections.count - 1;
}

static void append(Arena *arena, Pieces *pieces, uint64_t *size, int64_t offset, Piece piece)
{
    static const char zeros[SECTION_ALIGNMENT];
    if (offset > (int64_t)*size)
        VECTOR_PUSH(arena, pieces, (Piece){zeros, offset - (int64_t)*size});
    if (piece.size > 0)
        VECTOR_PUSH(arena, pieces, piece);
    *size = offset + piece.size;
}

void elf_place(ElfFile *file, int section, int64_t offset, Piece piece)
{
    Section *at = &file->sections.at[section];
    append(file->arena, &at->pieces, &at->header.sh_size, offset, piece);
}

static int add_symbol(ElfFile *file, Elf64_Sym symbol)
{
    VECTOR_PUSH(file->arena, &file->symbols, symbol);
    file->local_count += ELF64_ST_BIND(symbol.st_info) == STB_LOCAL;
    return file->symbols.count - 1;
}

int elf_add_section(ElfFile *file, const char *name, uint64_t flags)
{
    /* An unwinder would take padding between two files' tables for their end. */
    int alignment = strcmp(name, ".eh_frame") == 0 ? 8 : SECTION_ALIGNMENT;
    int number = add_section(
        file, name,
        (Elf64_Shdr){.sh_type = SHT_PROGBITS, .sh_flags = flags, .sh_addralign = alignment});
    return add_symbol(file, (Elf64_Sym){.st_info = ELF64_ST_INFO(STB_LOCAL, STT_SECTION),
                                        .st_shndx = (uint16_t)number});
}

ElfFile *elf_create(Arena *arena, uint16_t machine)
{
    ElfFile *file = ARENA_NEW(arena, ElfFile);
    *file = (ElfFile){.arena = arena, .machine = machine, .names = {arena}};
    add_section(file, "", (Elf64_Shdr){0});
    add_symbol(file, (Elf64_Sym){0});
    return file;
}

/* Symbols */

void elf_define_function(ElfFile *file, const char *name, bool is_global, int section,
                         int64_t offset, int64_t size)
{
    add_symbol(file,
               (Elf64_Sym){.st_name = add_name(file, name),
                           .st_info = ELF64_ST_INFO(is_global ? STB_GLOBAL : STB_LOCAL, STT_FUNC),
                           .st_shndx = (uint16_t)section,
                           .st_value = offset,
                           .st_size = size});
}

static bool has_name(const void *import, const void *name)
{
    return strcmp(((const ImportedSymbol *)import)->name, name) == 0;
}

int elf_import(ElfFile *file, const char *name)
{
    uint64_t hash = hash_bytes(0, name, strlen(name));
    ImportedSymbol *import = table_find(&file->imports, hash, has_name, name);
    if (!import) {
        Elf64_Sym symbol = {.st_name = add_name(file, name),
                            .st_info = ELF64_ST_INFO(STB_GLOBAL, STT_NOTYPE)};
        import = ARENA_COPY(file->arena, (&(ImportedSymbol){name, add_symbol(file, symbol)}), 1);
        table_insert(file->arena, &file->imports, hash, import);
    }
    return import->number;
}

void elf_relocate(ElfFile *file, int section, int64_t offset, uint32_t type, int symbol,
                  int64_t addend)
{
    VECTOR_PUSH(
        file->arena, &file->sections.at[section].relocations,
        (Elf64_Rela){.r_offset = offset, .r_info = ELF64_R_INFO(symbol, type), .r_addend = addend});
}

/* The file */

static void add_table(ElfFile *file, const char *name, Elf64_Shdr header, const void *rows,
                      int count)
{
    header.sh_addralign = 8;
    elf_place(file, add_section(file, name, header), 0,
              (Piece){rows, count * (int64_t)header.sh_entsize});
}

/* Returns the number of the section of names. */
static int add_tables(ElfFile *file)
{
    int count = file->sections.count, names = count, symbols = count + 1;
    add_section(file, ".strtab", (Elf64_Shdr){.sh_type = SHT_STRTAB, .sh_addralign = 1});
    add_table(file, ".symtab",
              (Elf64_Shdr){.sh_type = SHT_SYMTAB,
                           .sh_link = names,
                           .sh_info = file->local_count,
                           .sh_entsize = sizeof(Elf64_Sym)},
              file->symbols.at, file->symbols.count);
    for (int i = 0; i < count; i++) {
        Section section = file->sections.at[i];
        if (section.relocations.count > 0)
            add_table(file, text_format(file->arena, ".rela%s", section.name),
                      (Elf64_Shdr){.sh_type = SHT_RELA,
                                   .sh_flags = SHF_INFO_LINK,
                                   .sh_link = symbols,
                                   .sh_info = i,
                                   .sh_entsize = sizeof(Elf64_Rela)},
                      section.relocations.at, section.relocations.count);
    }
    elf_place(file, names, 0, (Piece){file->names.characters, (int64_t)file->names.length});
    return names;
}

Pieces elf_finish(ElfFile *file)
{
    int names = add_tables(file), count = file->sections.count;
    Elf64_Ehdr *header = ARENA_NEW(file->arena, Elf64_Ehdr);
    *header = (Elf64_Ehdr){
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_REL,
        .e_machine = file->machine,
        .e_version = EV_CURRENT,
        .e_shoff = sizeof *header,
        .e_ehsize = sizeof *header,
        .e_shentsize = sizeof(Elf64_Shdr),
        .e_shnum = (uint16_t)count,
        .e_shstrndx = (uint16_t)names};
    Elf64_Shdr *headers = ARENA_ARRAY(file->arena, Elf64_Shdr, count);
    Pieces pieces = {0};
    uint64_t size = 0;
    append(file->arena, &pieces, &size, 0, (Piece){header, sizeof *header});
    append(file->arena, &pieces, &size, sizeof *header,
           (Piece){headers, count * (int64_t)sizeof *headers});
    for (int i = 1; i < count; i++) {
        const Section *section = &file->sections.at[i];
        append(file->arena, &pieces, &size, round_up((int64_t)size, SECTION_ALIGNMENT), (Piece){0});
        headers[i] = section->header;
        headers[i].sh_offset = size;
        for (int k = 0; k < section->pieces.count; k++)
            append(file->arena, &pieces, &size, (int64_t)size, section->pieces.at[k]);
    }
    return pieces;
}
