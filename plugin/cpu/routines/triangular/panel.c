#include "cpu/routines/triangular/panel.h"

#include "base/integer.h"
#include "base/memory.h"
#include "kir/notation.h"

enum {
    NARROWEST_VECTOR = 16, /* in bytes */
    /* Rows of this many cache lines or more get an odd number, so that they use all the sets. */
    FEWEST_LINES_TO_PAD = 4,
};

/* Matrices */

MatrixLayout matrix_transposed(MatrixLayout layout)
{
    int64_t row_stride = layout.row_stride;
    layout.row_stride = layout.column_stride, layout.column_stride = row_stride;
    return layout;
}

bool matrix_lies_in_rows(const MatrixLayout *layout)
{
    int64_t size = type_size(layout->imaginary ? type_real_part(layout->type) : layout->type);
    return layout->column_stride == size || layout->column_stride == -size;
}

Words matrix_words(const MatrixLayout *layout, KirValue *address, KirValue *row, KirValue *column)
{
    address = add(address, with_bits(KIR_MUL, row, layout->row_stride));
    return (Words){.address = add(address, with_bits(KIR_MUL, column, layout->column_stride)),
                   .type = layout->type,
                   .imaginary = layout->imaginary,
                   .is_conjugated = layout->is_conjugated};
}

/* Shapes */

static int part_count(ElementType type)
{
    return type_is_complex(type) ? 2 : 1;
}

int panel_widest_vector(const CpuTarget *target, ElementType type)
{
    return target->vector_bytes / type_size(type_real_part(type));
}

/* The sums of three vectors in each row take three quarters of the registers. The rows must also
 * divide the lanes. */
static int tile_rows(const CpuTarget *target, ElementType type)
{
    int64_t rows = target->vector_registers >= 32 ? MOST_STRIP_ROWS : MOST_STRIP_ROWS / 2;
    return (int)min_int(rows / part_count(type), panel_widest_vector(target, type));
}

/* The factors of one step need registers too. */
static int most_vectors(const CpuTarget *target, ElementType type)
{
    int registers = target->vector_registers / part_count(type);
    return (int)min_int((registers - 1) / (tile_rows(target, type) + 1), MOST_TILE_VECTORS);
}

int panel_widest_tile(const CpuTarget *target, ElementType type)
{
    return most_vectors(target, type) * panel_widest_vector(target, type);
}

/* A row of complex numbers has all its real parts first. */
Panel panel_in_rows(const CpuTarget *target, ElementType type, int64_t columns, bool is_only_one)
{
    int64_t size = type_size(type_real_part(type));
    int widest = panel_widest_vector(target, type), lanes = widest;
    while (lanes >= 2 * columns && lanes * size > NARROWEST_VECTOR)
        lanes /= 2;
    int64_t total = divide_up(columns, lanes);
    int vectors = (int)min_int(total, most_vectors(target, type));
    if (vectors > 2 && round_up(total, 2) < round_up(total, vectors))
        vectors = 2;
    bool is_thin = is_only_one && total == 1;
    int64_t part_size = round_up(total, vectors) * lanes * size;
    int64_t row_size = part_count(type) * part_size;
    if (row_size >= (int64_t)FEWEST_LINES_TO_PAD * CACHE_LINE)
        row_size = (divide_up(row_size, CACHE_LINE) | 1) * CACHE_LINE;
    return (Panel){.layout = {.type = type,
                              .row_stride = row_size,
                              .column_stride = size,
                              .imaginary = type_is_complex(type) ? part_size : 0},
                   .columns = columns,
                   .rows = is_thin ? MOST_STRIP_ROWS / part_count(type) : tile_rows(target, type),
                   .vectors = vectors,
                   .lanes = lanes,
                   .widest = widest,
                   .is_thin = is_thin};
}

Panel panel_in_columns(const CpuTarget *target, ElementType type, int64_t rows, int64_t columns)
{
    int widest = panel_widest_vector(target, type);
    return (Panel){.layout = {.type = type,
                              .row_stride = type_size(type),
                              .column_stride = round_up(rows * type_size(type), MEMORY_ALIGNMENT)},
                   .columns = columns,
                   .rows = (int)min_int(widest, MOST_STRIP_ROWS / part_count(type)),
                   .vectors = 1,
                   .lanes = 1,
                   .widest = widest,
                   .is_thin = true};
}

int64_t panel_size(const Panel *panel, int64_t rows)
{
    const MatrixLayout *layout = &panel->layout;
    return round_up(max_int(rows * layout->row_stride, panel->columns * layout->column_stride),
                    MEMORY_ALIGNMENT);
}

/* Copies */

/* Opens a loop over [0, total) in pieces. The last moves back until it fits. */
static KirValue *for_pieces(KirValue *total, int size)
{
    KirValue *first = kir_for(builder_of(total), integer(total, 0), total, size);
    return size == 1 ? first : binary(KIR_MIN, first, with_bits(KIR_SUB, total, size));
}

/* A few rows and columns of a matrix, as vectors. */
typedef struct {
    Words words;
    int64_t stride;
    int vectors, count;
} Patch;

static Patch patch_at(const MatrixLayout *layout, Words words, int rows, int columns)
{
    return matrix_lies_in_rows(layout) ? (Patch){words, layout->row_stride, rows, columns}
                                       : (Patch){words, layout->column_stride, columns, rows};
}

static void copy_patch(Patch to, Patch from, int lanes, bool transposes)
{
    Element vectors[KIR_MAX_LANES];
    for (int v = 0; v < lanes; v++)
        vectors[v] = v < from.vectors ? words_load(from.words, v * from.stride, lanes, from.count)
                                      : vectors[0];
    if (transposes)
        lanes_transpose(builder_of(to.words.address), vectors, lanes);
    for (int v = 0; v < to.vectors; v++)
        words_store(to.words, v * to.stride, vectors[v], lanes, to.count);
}

static void emit_copy(KirBuilder *builder, const Panel *panel, MatrixLayout to, MatrixLayout from,
                      int64_t fewest_rows)
{
    bool is_by_rows = matrix_lies_in_rows(&to) && matrix_lies_in_rows(&from);
    bool transposes = matrix_lies_in_rows(&to) != matrix_lies_in_rows(&from);
    int lanes = panel->lanes > 1 ? panel->lanes : panel->widest;
    int rows = is_by_rows ? 1 : (int)min_int(fewest_rows, lanes);
    int columns = (int)min_int(panel->columns, lanes);

    KirValue *width = words_load((Words){kir_buffer(builder, 2), TYPE_S64}, 0, 1, 0).parts[0];

    /* The inner loop follows the array's memory. */
    KirValue *row = is_by_rows ? for_pieces(kir_range_end(builder), rows) : NULL;
    KirValue *column = for_pieces(width, columns);
    row = row ? row : for_pieces(kir_range_end(builder), rows);
    copy_patch(
        patch_at(&to, matrix_words(&to, kir_buffer(builder, 0), row, column), rows, columns),
        patch_at(&from, matrix_words(&from, kir_buffer(builder, 1), row, column), rows, columns),
        lanes, transposes);
    kir_end(builder);
    kir_end(builder);
}

static Status create_copy(const RoutineContext *context, const char *name, const Panel *panel,
                          MatrixLayout to, MatrixLayout from, int64_t fewest_rows,
                          const Kernel **out_kernel)
{
    Arena *arena = arena_create_child(context->arena);
    KirBuilder *builder = code_module_builder(context->code, arena, name);
    emit_copy(builder, panel, to, from, fewest_rows);
    Status status = code_module_add(context->code, kir_function(builder), out_kernel);
    arena_destroy(arena);
    return status;
}

Status panel_copier_create(const RoutineContext *context, const Panel *panel, MatrixLayout array,
                           int64_t fewest_rows, PanelCopier *out_copier)
{
    TRY(create_copy(context, "pack", panel, panel->layout, array, fewest_rows, &out_copier->pack));
    return create_copy(context, "unpack", panel, array, panel->layout, fewest_rows,
                       &out_copier->unpack);
}
