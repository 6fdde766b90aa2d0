/* The tables that Fourier steps read. Planning only sets their memory aside, so that it takes no
 * time at any length; the first run fills them in. */
#pragma once

#include "base/arena.h"
#include "cpu/routines/fft/step.h"

typedef enum {
    TABLE_ROOTS,  /* w^k, where w = exp(-2 pi i / order) */
    TABLE_TWISTS, /* w^(row * column), in rows of `width` */
    TABLE_CHIRP,  /* w^(k^2) */
    TABLE_FILTER, /* its conjugate for |k| < `width`, wrapped round, and zero between */
} FftTableKind;

typedef struct {
    FftTableKind kind;
    int64_t order, count, width;
    bool is_double;
    void *numbers;
    int fine_bits;
    long double (*fine)[2], (*coarse)[2]; /* each root is a product of one from each */
} FftTable;

/* Takes the members before `numbers`. */
FftTable fft_table_reserve(Arena *arena, FftTable table);
void fft_table_fill(const FftTable *table);

/* Fills in `pass->places`. */
void fft_find_places(const FftPass *pass, int64_t *out_places);
