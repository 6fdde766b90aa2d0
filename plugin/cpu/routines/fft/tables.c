#include "cpu/routines/fft/tables.h"

#include <math.h>

FftTable fft_table_reserve(Arena *arena, FftTable table)
{
    table.numbers = arena_allocate(arena, table.count, table.is_double ? 16 : 8);
    table.fine_bits = (64 - __builtin_clzll(table.order)) / 2;
    table.fine = arena_allocate(arena, (size_t)1 << table.fine_bits, sizeof *table.fine);
    table.coarse =
        arena_allocate(arena, (table.order >> table.fine_bits) + 1, sizeof *table.coarse);
    return table;
}

/* Whole quarter turns are taken exactly. */
static void find_root(int64_t power, int64_t order, long double out_root[2])
{
    int64_t quarters = (8 * power + order) / (2 * order);
    long double angle = M_PI_2l * (long double)(4 * power - quarters * order) / (long double)order;
    long double real = cosl(angle), imaginary = -sinl(angle);
    for (; quarters > 0; quarters--) {
        long double turned = -real;
        real = imaginary;
        imaginary = turned;
    }
    out_root[0] = real;
    out_root[1] = imaginary;
}

static void set_entry(const FftTable *table, int64_t index, int64_t power, int sign)
{
    const long double *a = table->coarse[power >> table->fine_bits];
    const long double *b = table->fine[power & (((int64_t)1 << table->fine_bits) - 1)];
    long double parts[2] = {a[0] * b[0] - a[1] * b[1], sign * (a[0] * b[1] + a[1] * b[0])};
    for (int i = 0; i < 2; i++) {
        if (table->is_double)
            ((double *)table->numbers)[2 * index + i] = (double)parts[i];
        else
            ((float *)table->numbers)[2 * index + i] = (float)parts[i];
    }
}

static void fill_chirp(const FftTable *table)
{
    for (int64_t k = 0, square = 0; k < table->width; k++) {
        set_entry(table, k, square, table->kind == TABLE_FILTER ? -1 : 1);
        if (table->kind == TABLE_FILTER && k > 0)
            set_entry(table, table->count - k, square, -1);
        square = (square + 2 * k + 1) % table->order;
    }
}

void fft_table_fill(const FftTable *table)
{
    for (int64_t i = 0; i < (int64_t)1 << table->fine_bits; i++)
        find_root(i, table->order, table->fine[i]);
    for (int64_t i = 0; i <= table->order >> table->fine_bits; i++)
        find_root(i << table->fine_bits, table->order, table->coarse[i]);

    if (table->kind == TABLE_ROOTS) {
        for (int64_t k = 0; k < table->count; k++)
            set_entry(table, k, k, 1);
    } else if (table->kind == TABLE_TWISTS) {
        for (int64_t row = 0; row < table->count / table->width; row++)
            for (int64_t column = 0; column < table->width; column++)
                set_entry(table, row * table->width + column, row * column, 1);
    } else {
        fill_chirp(table);
    }
}

/* A frequency's place has its digits in reverse. */
void fft_find_places(const FftPass *pass, int64_t *out_places)
{
    int64_t known = 1, span = pass->length;
    out_places[0] = 0;
    for (int i = 0; i < pass->stage_count; known *= pass->radices[i++]) {
        span /= pass->radices[i];
        for (int64_t k = known; k < known * pass->radices[i]; k++)
            out_places[k] = out_places[k - known] + span;
    }
    out_places[pass->length] = pass->length;
}
