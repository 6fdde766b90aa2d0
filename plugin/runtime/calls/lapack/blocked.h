/* LU and QR of large matrices, and the SVD of tall ones, as calls of LAPACK and the BLAS on blocks
 * of columns, which our threads share. The blocks depend only on the shape. Each stands in for the
 * routine of the same name, with the same arguments. */
#pragma once

#include "runtime/calls/lapack/routines.h"

extern const LapackBlocking blocked_getrf, blocked_geqrf, blocked_orgqr, blocked_gesdd;
