/* Failing, and the names of ops. */
#include "import/stablehlo/mlir.h"

#include <stdlib.h>

#include "base/integer.h"
#include "import/stablehlo/op_table.h"

/* Apart from mlir_import(), so that no local variable changes between setjmp and longjmp. */
static Status catch_failure(Mlir *mlir, HloModule *(*body)(Mlir *mlir), HloModule **out_module)
{
    if (setjmp(mlir->exit))
        return mlir->failure;
    *out_module = body(mlir);
    return STATUS_OK;
}

Status mlir_import(Arena *arena, const ProgramSource *source, HloModule *(*body)(Mlir *mlir),
                   HloModule **out_module)
{
    Mlir mlir = {.arena = arena, .scratch = arena_create_child(arena), .source = source};
    Status status = catch_failure(&mlir, body, out_module);
    arena_destroy(mlir.scratch);
    return status;
}

Status mlir_annotate(Mlir *mlir, Status status)
{
    const MlirOp *op = mlir->op;
    if (!op)
        return status;
    if (op->kind == MLIR_OP_UNKNOWN)
        status = status_annotate(status, "%.*s", MLIR_SPELL(op->name));
    else
        status = status_annotate(status, "%s", mlir_op_table[op->kind].name);
    const HloLocation *location = mlir_location(mlir, op->location);
    if (location && location->file)
        status = status_annotate(status, "%s:%d", location->file, location->line);
    return status;
}

void mlir_fail(Mlir *mlir, StatusCode code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    Status status = status_error_list(code, format, arguments);
    va_end(arguments);
    mlir_raise(mlir, mlir_annotate(mlir, status));
}

void mlir_raise(Mlir *mlir, Status status)
{
    mlir->failure = status;
    longjmp(mlir->exit, 1);
}

void mlir_descend(Mlir *mlir)
{
    if (++mlir->depth > MLIR_MAX_DEPTH)
        MLIR_INVALID(mlir, "the program is nested more than %d deep", MAX_NESTING);
}

int mlir_word_position(const char *words, MlirString word)
{
    for (int position = 0; *words; position++) {
        size_t length = strcspn(words, " ");
        if (mlir_string_equal((MlirString){words, length}, word))
            return position;
        words += length + (words[length] == ' ');
    }
    return -1;
}

const MlirOpInfo mlir_op_table[MLIR_OP_UNKNOWN] = {
#define OP(id, name, operands, traits, conversion, hlo, quantized) \
    {name, operands, traits, QUANTIZED_##quantized},
#include "import/stablehlo/ops.def"
#undef OP
};

static int compare_with_op(const void *name, const void *info)
{
    return strcmp(name, ((const MlirOpInfo *)info)->name);
}

static bool goes_without_saying(MlirString dialect)
{
    static const char *const dialects[] = {"stablehlo", "vhlo", "func", "builtin", "mhlo", ""};
    for (int i = 0; i < COUNT_OF(dialects); i++)
        if (mlir_string_is(dialect, dialects[i]))
            return true;
    return false;
}

MlirOpKind mlir_op_kind_of(Mlir *mlir, MlirString full_name)
{
    const char *dot = full_name.length ? memchr(full_name.at, '.', full_name.length) : NULL;
    if (!dot)
        return mlir_op_kind(mlir, mlir_string(""), full_name);
    MlirString dialect = {full_name.at, (size_t)(dot - full_name.at)};
    return mlir_op_kind(mlir, dialect,
                        (MlirString){dot + 1, full_name.length - dialect.length - 1});
}

MlirOpKind mlir_chlo_kind(Mlir *mlir, MlirString name)
{
    return mlir_op_kind(mlir, mlir_string("chlo"),
                        mlir_string_is(name, "topk") ? mlir_string("top_k") : name);
}

MlirOpKind mlir_op_kind(Mlir *mlir, MlirString dialect, MlirString name)
{
    char key[64] = {0};
    if (!name.length || dialect.length + name.length + 2 > sizeof key)
        return MLIR_OP_UNKNOWN;
    size_t start = 0;
    if (!goes_without_saying(dialect) && !mlir_string_is(name, "return") &&
        !mlir_string_is(name, "constant")) {
        memcpy(key, dialect.at, dialect.length);
        key[dialect.length] = '.';
        start = dialect.length + 1;
    }
    memcpy(key + start, name.at, name.length);

    const MlirOpInfo *info =
        bsearch(key, mlir_op_table, MLIR_OP_UNKNOWN, sizeof *mlir_op_table, compare_with_op);
    if (!info && mlir_string_is(dialect, "mhlo"))
        return mlir_chlo_kind(mlir, name);
    if (!info)
        return MLIR_OP_UNKNOWN;
    if (info->traits & TAKES_SIZES)
        mlir->computes_shapes = true;
    return (MlirOpKind)(info - mlir_op_table);
}
