/* The section .eh_frame, by which debuggers, profilers and exceptions get past a function. */
#pragma once

#include "cpu/machine/exported.h"
#include "cpu/object/elf.h"

/* `functions` lie in the section `code`, where their offsets count from `origin`. */
void unwind_write(Arena *arena, ElfFile *file, int section, const MachineLinking *linking, int code,
                  int origin, int count, const Placement *functions);
