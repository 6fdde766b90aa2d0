/* Writes a relocatable ELF file, of 64 bits and little-endian. Sections and symbols are known by
 * their numbers. */
#pragma once

#include <elf.h>

#include "base/pieces.h"

typedef struct ElfFile ElfFile;

ElfFile *elf_create(Arena *arena, uint16_t machine);

/* It is aligned to 64 bytes. Its number is also that of its symbol. */
int elf_add_section(ElfFile *file, const char *name, uint64_t flags);
/* Borrows the bytes. `offset` is at the section's end, or less than 64 bytes after it. */
void elf_place(ElfFile *file, int section, int64_t offset, Piece piece);

/* Add all sections first, then the local functions, and then the other symbols. */
void elf_define_function(ElfFile *file, const char *name, bool is_global, int section,
                         int64_t offset, int64_t size);
/* The number of a symbol that another file defines. */
int elf_import(ElfFile *file, const char *name);

void elf_relocate(ElfFile *file, int section, int64_t offset, uint32_t type, int symbol,
                  int64_t addend);

Pieces elf_finish(ElfFile *file);
