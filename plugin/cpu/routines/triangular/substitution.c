#include "cpu/routines/triangular/substitution.h"

#include "base/integer.h"

/* These were the fastest for orders of 512 to 4096. */
enum {
    DEPTH_OF_FACTORING = 64,    /* a strip of the other panel stays in the first-level cache */
    DEPTH_ALONG_ROWS = 256,     /* the known rows stay in the second */
    DEPTH_OF_THIN_PANEL = 4096, /* likewise */
};

static int64_t choose_depth(const Substitution *substitution)
{
    if (substitution->factors)
        return DEPTH_OF_FACTORING;
    if (matrix_lies_in_rows(&substitution->matrix))
        return substitution->panel.is_thin ? DEPTH_OF_THIN_PANEL : DEPTH_ALONG_ROWS;
    return substitution->panel.lanes == 1 ? DEPTH_ACROSS_COLUMNS / 2 : DEPTH_ACROSS_COLUMNS;
}

static Status generate(const RoutineContext *context, const Substitution *substitution,
                       const char *name, void (*emit)(KirBuilder *, const Substitution *),
                       const Kernel **out_kernel)
{
    Arena *arena = arena_create_child(context->arena);
    KirBuilder *builder = code_module_builder(context->code, arena, name);
    emit(builder, substitution);
    Status status = code_module_add(context->code, kir_function(builder), out_kernel);
    arena_destroy(arena);
    return status;
}

Status substitution_compile(const RoutineContext *context, Substitution *substitution)
{
    substitution->depth = choose_depth(substitution);
    if (substitution->factors)
        TRY(generate(context, substitution, "factor", strip_emit_factor, &substitution->factor));
    TRY(generate(context, substitution, "eliminate", strip_emit_eliminate,
                 &substitution->eliminate));
    return generate(context, substitution, "substitute", strip_emit_substitute,
                    &substitution->substitute);
}

void substitution_freeze(Image *image, Substitution *substitution, PanelCopier *copier)
{
    const Kernel **kernels[] = {&substitution->eliminate, &substitution->substitute,
                                &substitution->factor, &copier->pack, &copier->unpack};
    for (int i = 0; i < COUNT_OF(kernels); i++)
        kernel_freeze(image, kernels[i]);
}

/* The size of the first of the parts of `total`, when the others have `size`. */
static int64_t first_part(int64_t total, int64_t size)
{
    return (total - 1) % size + 1;
}

/* `finish` is the kernel for a strip from which all the earlier rows have been eliminated. */
static bool sweep(const Substitution *substitution, const Kernel *finish, char *matrix, char *panel,
                  int64_t columns, int64_t begin, int64_t end)
{
    const Panel *shape = &substitution->panel;
    int64_t stride = shape->layout.row_stride, width = panel_tile_columns(shape);
    StripNumbers numbers;
    numbers.has_failed = false;
    for (int64_t known = 0, limit = first_part(end, substitution->depth); known < end;
         known = limit, limit += substitution->depth) {
        for (int64_t row = max_int(begin, known), rows; row < end; row += rows) {
            rows = row ? shape->rows : first_part(end, shape->rows);
            numbers.diagonal = row - begin;
            int64_t first = finish == substitution->factor ? numbers.diagonal / width * width : 0;
            void *buffers[] = {
                [STRIP_MATRIX] = matrix + matrix_offset(&substitution->matrix, row - begin, known),
                [STRIP_ROWS] = panel + row * stride,
                [STRIP_KNOWN] = panel + known * stride,
                [STRIP_NUMBERS] = &numbers};
            numbers.count = min_int(row, limit) - known;
            if (numbers.count)
                substitution->eliminate->code(buffers, first, columns);
            if (row >= limit)
                continue;
            buffers[STRIP_MATRIX] = matrix + matrix_offset(&substitution->matrix, row - begin, row);
            numbers.count = rows;
            finish->code(buffers, first, columns);
        }
    }
    return !numbers.has_failed;
}

void substitution_solve(const Substitution *substitution, char *matrix, char *panel,
                        int64_t columns, int64_t begin, int64_t end)
{
    sweep(substitution, substitution->substitute, matrix, panel, columns, begin, end);
}

bool substitution_factor(const Substitution *substitution, char *panel, int64_t begin, int64_t end)
{
    return sweep(substitution, substitution->factor, panel, panel, end - begin, begin, end);
}
