/* Reads a program in any format that we know into verified HLO. */
#pragma once

#include "hlo/module.h"

typedef struct {
    const void *bytes;
    size_t size;
    const char *file_name; /* for messages, or NULL */
    /* The caller's arguments, which settle a program's symbolic dimensions. Or NULL. */
    const Shape *argument_shapes;
    int argument_count;
    bool wants_no_ops; /* so the body may be left out, and symbolic dimensions are zero */
    bool is_kept;      /* the bytes outlast the module, so large constants may stay in them */
} ProgramSource;

/* Tells the format by content. The module lives in `arena`.
 * A program that needs argument shapes and has none fails with CODE_FAILED_PRECONDITION. */
Status import_program(Arena *arena, const ProgramSource *source, HloModule **out_module);
/* Whether import_program() takes it for an HloModuleProto. */
bool import_is_proto(const ProgramSource *source);

/* One format each, without verification. */
Status import_hlo_text(Arena *arena, const ProgramSource *source, HloModule **out_module);
Status import_hlo_proto(Arena *arena, const ProgramSource *source, HloModule **out_module);
Status import_stablehlo_bytecode(Arena *arena, const ProgramSource *source, HloModule **out_module);
Status import_stablehlo_text(Arena *arena, const ProgramSource *source, HloModule **out_module);
