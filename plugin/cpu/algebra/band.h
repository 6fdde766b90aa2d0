/* What the eigenvalue and singular value methods share. Each reflects its matrix into a real band
 * of two diagonals, and then sweeps rotations down that until the entries beside the diagonal
 * vanish, from the bottom up. The lanes agree on the bottom of the block that is being swept, and
 * each has its own top. */
#pragma once

#include "cpu/algebra/methods.h"

typedef struct {
    LaneGrid diagonal;
    LaneGrid beside;      /* with a zero before its first entry and another after its last */
    LaneGrid left, right; /* real and square, or with no rows; their columns are the vectors */
    LaneGrid info;
    KirValue *is_mirrored; /* the lanes whose band is swept from its other end */
    KirValue *negligible;  /* beside the diagonal, wherever it stands */
} Band;

/* Takes (x, y) to (cosine x + sine y, cosine y - sine x). */
typedef struct {
    KirValue *cosine, *sine, *length;
} Rotation;

/* The one that takes (x, y) to (length, 0), with a cosine that is not negative. */
Rotation rotation_onto_axis(KirValue *x, KirValue *y);
/* Rotates that column and the next. */
void rotate_columns(LaneGrid a, KirValue *column, Rotation rotation, KirValue *mask);

/* Scales `a` exactly, so that no square of a large entry overflows or underflows, and returns the
 * factor that undoes it. A matrix with NaN or infinity becomes zero, and `info` says so. */
KirValue *band_normalise(LaneGrid a, LaneGrid info);
/* It has no vectors yet. */
Band band_create(LaneGrid diagonal, LaneGrid info);

/* The magnitude of the first entry of the diagonal that a zero does not part from the next, or of
 * the last such. Which is greater decides the direction of the sweeps. */
KirValue *band_end_size(const Band *band, bool is_last);

/* What has been found of the last block that no zero splits. */
typedef struct {
    KirValue *bottom;           /* an index */
    KirValue *top, *top_entry;  /* its row and its entry of the diagonal, in each lane */
    KirValue *least, *greatest; /* for singular values: estimates of the block's */
} BandBlock;

typedef struct {
    /* Also zeroes the negligible entries beside the diagonal. */
    BandBlock (*find_block)(const Band *band, KirValue *bottom);
    void (*sweep)(const Band *band, BandBlock block, KirValue *mask);
    /* Diagonalises a block of two rows. `first` and `second` are their entries of the diagonal,
     * which it replaces, and it gives the rotations of the left and the right vectors. */
    void (*solve_pair)(KirValue **first, KirValue *beside, KirValue **second, Rotation out[2]);
} BandMethod;

void band_diagonalise(const Band *band, const BandMethod *method);
/* Orders the diagonal, and the vectors with it. */
void band_sort(const Band *band, bool descending);
