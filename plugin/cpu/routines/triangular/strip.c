/* Writes the kernels that work on one strip of a panel. */
#include <stddef.h>
#include <stdlib.h>

#include "cpu/routines/triangular/substitution.h"
#include "kir/notation.h"

enum {
    FETCH_DISTANCE = 128, /* in bytes, down a column of the matrix */
    CACHE_WAY = 4096,     /* addresses so far apart compete for one set of the first-level cache */
    /* A step of more multiply-adds hides a read from the second-level cache. */
    LONGEST_EXPOSED_STEP = 16,
};

typedef struct {
    KirBuilder *builder;
    const Substitution *substitution;
    const Panel *panel;
    ElementType type;
    MatrixLayout matrix;
    KirValue *address; /* of the matrix */
    KirValue *zero, *count, *diagonal;
} StripWriter;

static Words numbers_at(KirBuilder *builder, size_t offset, ElementType type)
{
    return (Words){with_bits(KIR_ADD, kir_buffer(builder, STRIP_NUMBERS), (int64_t)offset), type};
}

static KirValue *load_number(KirBuilder *builder, size_t offset)
{
    return words_load(numbers_at(builder, offset, TYPE_S64), 0, 1, 0).parts[0];
}

static StripWriter start(KirBuilder *builder, const Substitution *substitution)
{
    return (StripWriter){.builder = builder,
                         .substitution = substitution,
                         .panel = &substitution->panel,
                         .matrix = substitution->matrix,
                         .address = kir_buffer(builder, STRIP_MATRIX),
                         .type = substitution->matrix.type,
                         .zero = kir_integer(builder, KIR_I64, 0),
                         .count = load_number(builder, offsetof(StripNumbers, count)),
                         .diagonal = load_number(builder, offsetof(StripNumbers, diagonal))};
}

static Words in_matrix(const StripWriter *writer, KirValue *row, KirValue *column)
{
    return matrix_words(&writer->matrix, writer->address, row, column);
}

static Words in_panel(const StripWriter *writer, StripBuffer rows, KirValue *row, KirValue *column)
{
    return matrix_words(&writer->panel->layout, kir_buffer(writer->builder, rows), row, column);
}

/* Opens a loop over the kernel's range, `vectors` at a time, and gives the first column. */
static KirValue *for_columns(const StripWriter *writer, int vectors)
{
    KirBuilder *builder = writer->builder;
    return kir_for(builder, kir_range_begin(builder), kir_range_end(builder),
                   (int64_t)vectors * writer->panel->lanes);
}

static Tile open_tile(const StripWriter *writer, int rows, int vectors, int lanes)
{
    Tile tile = {writer->builder, arithmetic_in(writer->type), rows, vectors, lanes, lanes};
    tile_open(&tile, NULL);
    return tile;
}

static void subtract_from(Words words, int64_t distance, Element sums, int lanes, int count)
{
    Element rest = element_binary(HLO_SUBTRACT, words_load(words, distance, lanes, count), sums);
    words_store(words, distance, rest, lanes, count);
}

/* Fetching: a strip reads too little at a stretch for the processor to see what comes next. */

/* Each step fetches one word that a later strip will read. */
static void fetch_matrix(const StripWriter *writer, KirValue *step)
{
    int rows = writer->panel->rows;
    KirValue *row = matrix_lies_in_rows(&writer->matrix)
                        ? with_bits(KIR_ADD, with_bits(KIR_AND, step, rows - 1), rows)
                        : integer(step, FETCH_DISTANCE / type_size(writer->type));
    kir_prefetch_far(writer->builder, in_matrix(writer, row, step).address);
}

/* A factorisation has few strips in a pass. Each fetches its share of both panels for the next. */
static void fetch_next_pass(const StripWriter *writer, KirValue *step, KirValue *column)
{
    int64_t width = panel_tile_columns(writer->panel);
    KirValue *tiles = with_bits(KIR_UDIV, writer->diagonal, width);
    column = add(column, subtract(writer->diagonal, with_bits(KIR_MUL, tiles, width)));
    step = with_bits(KIR_ADD, step, writer->substitution->depth);
    kir_prefetch_far(writer->builder, in_matrix(writer, writer->zero, step).address);
    kir_prefetch_far(writer->builder, in_panel(writer, STRIP_KNOWN, step, column).address);
}

/* Whether several tiles would each wait for the matrix, because its columns evict each other. */
static bool is_worth_packing(const StripWriter *writer)
{
    const Panel *panel = writer->panel;
    int step = panel->rows * panel->vectors * (type_is_complex(writer->type) ? 4 : 1);
    return !writer->substitution->factors && writer->matrix.column_stride % CACHE_WAY == 0 &&
           panel->columns > panel_tile_columns(panel) && step <= LONGEST_EXPOSED_STEP;
}

/* Copies the strip's part of each column, and makes the copy the writer's matrix. */
static void pack_matrix(StripWriter *writer)
{
    int rows = writer->panel->rows, lanes = writer->panel->lanes;
    int64_t size = type_size(writer->type), lowest = writer->matrix.row_stride < 0 ? rows - 1 : 0;
    MatrixLayout from = writer->matrix, to = writer->matrix;
    from.is_conjugated = false, to.column_stride = rows * size;
    KirValue *room = numbers_at(writer->builder, offsetof(StripNumbers, room), to.type).address;
    room = with_bits(KIR_ADD, room, lowest * size);

    KirValue *step = kir_for(writer->builder, writer->zero, writer->count, 1);
    KirValue *row = integer(step, lowest);
    fetch_matrix(writer, step);
    Element column = words_load(matrix_words(&from, writer->address, row, step), 0, lanes, rows);
    words_store(matrix_words(&to, room, row, step), 0, column, lanes, rows);
    kir_end(writer->builder);
    writer->matrix = to, writer->address = room;
}

/* Elimination */

/* Some rows of a strip, and the rows [first, limit) of `known` that are to be taken out of them. */
typedef struct {
    KirValue *row;
    int rows;
    StripBuffer known;
    KirValue *first, *limit;
    bool fetches;
} Elimination;

static void eliminate_in_tile(const StripWriter *writer, Elimination work, KirValue *column)
{
    const Panel *panel = writer->panel;
    int64_t vector_size = panel->lanes * panel->layout.column_stride;
    Tile tile = open_tile(writer, work.rows, panel->vectors, panel->lanes);
    KirValue *step = kir_for(writer->builder, work.first, work.limit, 1);
    if (work.fetches && writer->substitution->factors)
        fetch_next_pass(writer, step, column);
    else if (work.fetches)
        fetch_matrix(writer, step);
    tile_add_steps(&tile,
                   (Factors){.words = in_matrix(writer, work.row, step),
                             .row_stride = writer->matrix.row_stride},
                   (Factors){.words = in_panel(writer, work.known, step, column),
                             .vector_stride = vector_size,
                             .fills_lanes = true},
                   integer(step, 1), 1);
    kir_end(writer->builder);
    for (int r = 0; r < work.rows; r++)
        for (int v = 0; v < panel->vectors; v++)
            subtract_from(in_panel(writer, STRIP_ROWS, work.row, column),
                          r * panel->layout.row_stride + v * vector_size, tile_read(&tile, r, v),
                          panel->lanes, panel->lanes);
}

static Elimination whole_strip(const StripWriter *writer)
{
    return (Elimination){.row = writer->zero,
                         .rows = writer->panel->rows,
                         .known = STRIP_KNOWN,
                         .first = writer->zero,
                         .limit = writer->count};
}

/* If the panel lies in columns, the lanes follow the matrix's memory instead. Going backward, the
 * last of `count` rows has the lowest address. */
static KirValue *lowest_of(const StripWriter *writer, int count)
{
    return integer(writer->zero, writer->panel->layout.row_stride < 0 ? count - 1 : 0);
}

static void eliminate_down_columns(const StripWriter *writer, KirValue *column)
{
    int rows = writer->panel->rows;
    KirValue *row = lowest_of(writer, rows);
    Tile tile = open_tile(writer, 1, 1, rows);
    KirValue *step = kir_for(writer->builder, writer->zero, writer->count, 1);
    fetch_matrix(writer, step);
    tile_add_steps(&tile, (Factors){.words = in_panel(writer, STRIP_KNOWN, step, column)},
                   (Factors){.words = in_matrix(writer, row, step), .fills_lanes = true},
                   integer(step, 1), 1);
    kir_end(writer->builder);
    subtract_from(in_panel(writer, STRIP_ROWS, row, column), 0, tile_read(&tile, 0, 0), rows, rows);
}

/* Whole vectors of terms come first, and then the few that are left. */
static void eliminate_along_rows(const StripWriter *writer, KirValue *column)
{
    const Panel *panel = writer->panel;
    int lanes = panel->widest;
    KirValue *row = lowest_of(writer, panel->rows), *first = lowest_of(writer, lanes);
    KirValue *steps = with_bits(KIR_UDIV, writer->count, lanes);
    kir_if(writer->builder, compare(KIR_LT, writer->zero, steps));
    Tile tile = open_tile(writer, 1, panel->rows, lanes);
    tile_add_steps(&tile,
                   (Factors){.words = in_panel(writer, STRIP_KNOWN, first, column),
                             .step_stride = lanes * panel->layout.row_stride,
                             .fills_lanes = true},
                   (Factors){.words = in_matrix(writer, row, first),
                             .vector_stride = llabs(writer->matrix.row_stride),
                             .step_stride = lanes * writer->matrix.column_stride,
                             .fills_lanes = true},
                   steps, 1);
    subtract_from(in_panel(writer, STRIP_ROWS, row, column), 0, tile_add_lanes(&tile, 0), lanes,
                  panel->rows);
    kir_end(writer->builder);

    Elimination rest = whole_strip(writer);
    rest.first = with_bits(KIR_MUL, steps, lanes);
    eliminate_in_tile(writer, rest, column);
}

void strip_emit_eliminate(KirBuilder *builder, const Substitution *substitution)
{
    StripWriter writer = start(builder, substitution);
    Elimination work = whole_strip(&writer);
    if (writer.panel->lanes > 1 && is_worth_packing(&writer))
        pack_matrix(&writer);
    else /* A thin panel's passes are long enough for the processor to follow a row. */
        work.fetches = !writer.panel->is_thin || !matrix_lies_in_rows(&writer.matrix);
    KirValue *column = for_columns(&writer, writer.panel->vectors);
    if (writer.panel->lanes > 1)
        eliminate_in_tile(&writer, work, column);
    else if (matrix_lies_in_rows(&writer.matrix))
        eliminate_along_rows(&writer, column);
    else
        eliminate_down_columns(&writer, column);
    kir_end(builder);
}

/* Substitution */

static Element minus_product(Element rest, Element left, Element right)
{
    KirValue *const *a = left.parts, *const *b = right.parts, **parts = rest.parts;
    parts[0] = subtract_product(parts[0], a[0], b[0]);
    if (type_is_complex(rest.type)) {
        parts[0] = multiply_add(a[1], b[1], parts[0]);
        parts[1] = subtract_product(subtract_product(parts[1], a[0], b[1]), a[1], b[0]);
    }
    return rest;
}

/* Like the BLAS, we multiply by the diagonal's reciprocals: dividing takes far longer. */
static Words invert_diagonal(const StripWriter *writer)
{
    KirBuilder *builder = writer->builder;
    Words inverses = numbers_at(builder, offsetof(StripNumbers, room), writer->type);
    Element one = element_from_index(builder, writer->type, integer(writer->zero, 1));
    KirValue *row = kir_for(builder, writer->zero, writer->count, 1);
    Words inverse = inverses;
    inverse.address = add(inverses.address, with_bits(KIR_MUL, row, type_size(writer->type)));
    Element diagonal = words_load(in_matrix(writer, row, row), 0, 1, 0);
    words_store(inverse, 0, element_binary(HLO_DIVIDE, one, diagonal), 1, 0);
    kir_end(builder);
    return inverses;
}

/* Each row's code stands inside the test for that row, where it has the earlier ones at hand. */
void strip_emit_substitute(KirBuilder *builder, const Substitution *substitution)
{
    StripWriter writer = start(builder, substitution);
    int rows = writer.panel->rows, lanes = writer.panel->lanes;
    Words inverses = substitution->unit_diagonal ? (Words){0} : invert_diagonal(&writer);
    KirValue *column = for_columns(&writer, 1);
    Element solved[KIR_MAX_LANES];
    for (int r = 0; r < rows; r++) {
        KirValue *row = integer(column, r);
        kir_if(builder, compare(KIR_LT, row, writer.count));
        Words unknowns = in_panel(&writer, STRIP_ROWS, row, column);
        Element rest = words_load(unknowns, 0, lanes, lanes);
        for (int k = 0; k < r; k++)
            rest = minus_product(
                rest, words_load(in_matrix(&writer, row, integer(row, k)), 0, lanes, 0), solved[k]);
        if (!substitution->unit_diagonal)
            rest =
                element_binary(HLO_MULTIPLY, rest,
                               words_load(inverses, (int64_t)r * type_size(writer.type), lanes, 0));
        words_store(unknowns, 0, solved[r] = rest, lanes, lanes);
    }
    for (int r = 0; r < rows; r++)
        kir_end(builder);
    kir_end(builder);
}

/* Factoring */

/* True in the lane that is `distance` from the first. */
static KirValue *is_lane(const StripWriter *writer, KirValue *distance)
{
    KirScalar scalar = element_scalar(writer->type) == KIR_F32 ? KIR_I32 : KIR_I64;
    int64_t numbers[KIR_MAX_LANES];
    for (int lane = 0; lane < KIR_MAX_LANES; lane++)
        numbers[lane] = lane;
    KirType type = {scalar, writer->panel->lanes};
    return compare(KIR_EQ, kir_lane_constant(writer->builder, type, numbers),
                   convert(distance, scalar));
}

static void divide_by_pivot(const StripWriter *writer, KirValue *row, KirValue *diagonal)
{
    KirBuilder *builder = writer->builder;
    int lanes = writer->panel->lanes;
    KirValue *square = words_load(in_panel(writer, STRIP_ROWS, row, diagonal), 0, 1, 0).parts[0];
    kir_if(builder, invert(is_above(square, 0)));
    words_store(numbers_at(builder, offsetof(StripNumbers, has_failed), TYPE_S32), 0,
                (Element){TYPE_S32, {kir_integer(builder, KIR_I32, true)}}, 1, 0);
    kir_end(builder);

    KirValue *root = unary(KIR_SQRT, square), *column = for_columns(writer, 1);
    Words words = in_panel(writer, STRIP_ROWS, row, column);
    Element vector = words_load(words, 0, lanes, lanes);
    for (int part = 0; part < 2 && vector.parts[part]; part++)
        vector.parts[part] =
            choose(is_lane(writer, subtract(diagonal, column)), part ? number(root, 0) : root,
                   divide(vector.parts[part], root));
    words_store(words, 0, vector, lanes, lanes);
    kir_end(builder);
}

/* A row gives the matrix its next column, so each is finished before the next begins. */
void strip_emit_factor(KirBuilder *builder, const Substitution *substitution)
{
    StripWriter writer = start(builder, substitution);
    KirValue *row = kir_for(builder, writer.zero, writer.count, 1);
    KirValue *column = for_columns(&writer, writer.panel->vectors);
    eliminate_in_tile(
        &writer,
        (Elimination){
            .row = row, .rows = 1, .known = STRIP_ROWS, .first = writer.zero, .limit = row},
        column);
    kir_end(builder);
    divide_by_pivot(&writer, row, add(writer.diagonal, row));
    kir_end(builder);
}
