/* The singular value decomposition of a band, whose sides take in every rotation. */
#pragma once

#include "cpu/algebra/band.h"

/* Rotates a lower bidiagonal matrix into an upper one. */
void bidiagonal_from_lower(const Band *band);
/* Leaves the singular values of an upper one on its diagonal, in descending order. */
void bidiagonal_solve(Band band);
