#include "cpu/algebra/grid.h"

/* Within a stretch of straight code, `value` stands in for the variable. */
struct Cell {
    LaneSpace *space;
    KirValue *variable, *value;
    int stretch; /* in which `value` is valid */
    bool is_changed;
};

Cell *cell_create(LaneSpace *space, KirValue *initial)
{
    Cell *cell = ARENA_NEW(kir_arena(space->builder), Cell);
    KirValue *variable =
        kir_variable(space->builder, kir_splat(space->builder, initial, space->word.lanes));
    *cell = (Cell){space, variable, initial, space->stretch};
    return cell;
}

KirValue *cell_get(Cell *cell)
{
    if (cell->stretch != cell->space->stretch)
        cell->value = kir_read(cell->space->builder, cell->variable);
    cell->stretch = cell->space->stretch;
    return cell->value;
}

void cell_set(Cell *cell, KirValue *value)
{
    LaneSpace *space = cell->space;
    if (!cell->is_changed)
        VECTOR_PUSH(kir_arena(space->builder), &space->changed, cell);
    *cell = (Cell){space, cell->variable, value, space->stretch, .is_changed = true};
}

void cell_set_where(Cell *cell, KirValue *mask, KirValue *value)
{
    cell_set(cell, choose(mask, value, cell_get(cell)));
}

KirValue *cell_take(Cell *cell)
{
    cell->is_changed = false;
    return cell_get(cell);
}

/* Control */

static KirBuilder *end_stretch(LaneSpace *space)
{
    for (int i = 0; i < space->changed.count; i++) {
        Cell *cell = space->changed.at[i];
        if (cell->is_changed)
            kir_write(space->builder, cell->variable, cell->value);
        cell->is_changed = false;
    }
    space->changed.count = 0;
    space->stretch++;
    return space->builder;
}

void space_loop(LaneSpace *space)
{
    kir_loop(end_stretch(space));
}

void space_break_if(LaneSpace *space, KirValue *predicate)
{
    kir_break_if(end_stretch(space), predicate);
}

void space_if_any(LaneSpace *space, KirValue *mask)
{
    KirBuilder *builder = end_stretch(space);
    kir_if(builder, kir_any(builder, mask));
}

void space_else(LaneSpace *space)
{
    kir_else(end_stretch(space));
}

void space_end(LaneSpace *space)
{
    kir_end(end_stretch(space));
}

KirValue *space_first(LaneSpace *space, KirValue *count)
{
    int64_t trips;
    if (kir_is_constant(count, &trips) && (space->is_unrolled || trips <= 1))
        return trips > 0 ? space_index(space, 0) : NULL;
    return kir_for(end_stretch(space), space_index(space, 0), count, 1);
}

KirValue *space_next(LaneSpace *space, KirValue *counter, KirValue *count)
{
    if (counter->op == KIR_CONSTANT)
        return counter->bits + 1 < count->bits ? index_plus(counter, 1) : NULL;
    space_end(space);
    return NULL;
}

/* Entries */

static int64_t vector_size(const LaneSpace *space)
{
    return (int64_t)space->word.lanes * kir_scalar_size(space->word.scalar);
}

static KirAccess whole_vector(const LaneSpace *space)
{
    return (KirAccess){kir_scalar_size(space->word.scalar), .count = space->word.lanes,
                       .stride = 1};
}

LaneGrid grid_create(LaneSpace *space, int64_t rows, int64_t columns, bool is_complex)
{
    /* The entries of a column would fight over a few sets of the cache if rows were so many words.
     */
    enum { CLASHING_WORDS = 16 };
    int64_t parts = is_complex ? 2 : 1, row_stride = columns * parts;
    if (rows > 1 && row_stride % CLASHING_WORDS == 0 && !space->is_unrolled)
        row_stride += parts;
    int64_t words = rows * row_stride;
    LaneGrid grid = {space,
                     .rows = space_index(space, rows),
                     .columns = space_index(space, columns),
                     .offset = space_index(space, 0),
                     .row_stride = row_stride,
                     .column_stride = parts,
                     .is_complex = is_complex};
    if (space->is_unrolled) {
        grid.cells = ARENA_ARRAY(kir_arena(space->builder), Cell *, words);
        for (int64_t i = 0; i < words; i++)
            grid.cells[i] = cell_create(space, space_number(space, 0));
    } else {
        grid.address = index_plus(space->scratch, space->scratch_size);
        space->scratch_size += words * vector_size(space);
    }
    return grid;
}

static KirValue *offset_of(LaneGrid grid, KirValue *row, KirValue *column)
{
    return add(add(grid.offset, with_bits(KIR_MUL, row, grid.row_stride)),
               with_bits(KIR_MUL, column, grid.column_stride));
}

static KirValue *address_of(LaneGrid grid, KirValue *offset)
{
    return add(grid.address, with_bits(KIR_MUL, offset, vector_size(grid.space)));
}

static KirValue *get_word(LaneGrid grid, KirValue *offset)
{
    if (grid.cells)
        return cell_get(grid.cells[offset->bits]);
    return kir_load(grid.space->builder, grid.space->word, whole_vector(grid.space),
                    address_of(grid, offset), NULL);
}

static void set_word(LaneGrid grid, KirValue *offset, KirValue *value)
{
    const LaneSpace *space = grid.space;
    if (grid.cells)
        cell_set(grid.cells[offset->bits], value);
    else
        kir_store(space->builder, whole_vector(space), address_of(grid, offset),
                  kir_splat(space->builder, value, space->word.lanes));
}

GridEntry grid_get(LaneGrid grid, KirValue *row, KirValue *column)
{
    KirValue *offset = offset_of(grid, row, column), *real = get_word(grid, offset);
    if (!grid.is_complex)
        return (GridEntry){real};
    KirValue *imaginary = get_word(grid, index_plus(offset, 1));
    return (GridEntry){real, grid.is_conjugated ? negate(imaginary) : imaginary};
}

void grid_set(LaneGrid grid, KirValue *row, KirValue *column, GridEntry entry)
{
    KirValue *offset = offset_of(grid, row, column), *imaginary = entry.imaginary;
    set_word(grid, offset, entry.real);
    if (imaginary && grid.is_conjugated)
        imaginary = negate(imaginary);
    if (grid.is_complex)
        set_word(grid, index_plus(offset, 1), imaginary ? imaginary : number(entry.real, 0));
}

GridEntry vector_get(LaneGrid vector, KirValue *row)
{
    return grid_get(vector, row, integer(row, 0));
}

void vector_set(LaneGrid vector, KirValue *row, GridEntry entry)
{
    grid_set(vector, row, integer(row, 0), entry);
}

GridEntry corner_get(LaneGrid grid)
{
    return vector_get(grid, space_index(grid.space, 0));
}

void corner_set(LaneGrid grid, GridEntry entry)
{
    vector_set(grid, space_index(grid.space, 0), entry);
}

KirValue *real_get(LaneGrid vector, KirValue *row)
{
    return vector_get(vector, row).real;
}

void real_set(LaneGrid vector, KirValue *row, KirValue *value)
{
    vector_set(vector, row, (GridEntry){value});
}

void real_set_where(LaneGrid vector, KirValue *row, KirValue *mask, KirValue *value)
{
    real_set(vector, row, choose(mask, value, real_get(vector, row)));
}

/* Views */

LaneGrid grid_from(LaneGrid grid, KirValue *row, KirValue *column)
{
    grid.offset = offset_of(grid, row, column);
    grid.rows = subtract(grid.rows, row);
    grid.columns = subtract(grid.columns, column);
    return grid;
}

LaneGrid grid_without(LaneGrid grid, int rows, int columns)
{
    return grid_from(grid, space_index(grid.space, rows), space_index(grid.space, columns));
}

LaneGrid grid_column(LaneGrid grid, KirValue *column)
{
    grid.offset = offset_of(grid, integer(column, 0), column);
    grid.columns = integer(column, 1);
    return grid;
}

LaneGrid grid_row(LaneGrid grid, KirValue *row)
{
    return grid_column(grid_transposed(grid), row);
}

LaneGrid grid_transposed(LaneGrid grid)
{
    LaneGrid other = grid;
    other.rows = grid.columns, other.row_stride = grid.column_stride;
    other.columns = grid.rows, other.column_stride = grid.row_stride;
    return other;
}

LaneGrid grid_conjugated(LaneGrid grid)
{
    grid.is_conjugated = !grid.is_conjugated;
    return grid;
}

LaneGrid grid_adjoint(LaneGrid grid)
{
    return grid_conjugated(grid_transposed(grid));
}

LaneGrid grid_upside_down(LaneGrid grid)
{
    grid.offset = offset_of(grid, index_plus(grid.rows, -1), space_index(grid.space, 0));
    grid.row_stride = -grid.row_stride;
    return grid;
}

LaneGrid grid_mirrored(LaneGrid grid)
{
    return grid_transposed(grid_upside_down(grid_transposed(grid)));
}

LaneGrid grid_turned(LaneGrid grid)
{
    return grid_upside_down(grid_mirrored(grid));
}

LaneGrid grid_words(LaneGrid grid)
{
    int64_t row_words = grid.columns->bits << grid.is_complex;
    bool is_one_run = grid.row_stride == row_words;
    grid.columns = is_one_run ? space_index(grid.space, 1) : grid.rows;
    grid.rows = space_index(grid.space, is_one_run ? grid.rows->bits * row_words : row_words);
    grid.column_stride = grid.row_stride, grid.row_stride = 1;
    grid.is_complex = false;
    return grid;
}

LaneGrid grid_real_square(LaneGrid grid, KirValue *order)
{
    grid.rows = grid.columns = order;
    grid.is_complex = false;
    return grid;
}
