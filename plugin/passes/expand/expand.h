/* Rules that spell an op out in simpler ones. They may assume that no array is empty. */
#pragma once

#include "hlo/build/sweep.h"

Rule expand_bitcast;
Rule expand_reduce_window;
Rule expand_rng_bit_generator;
Rule expand_small_csr_dot;
Rule expand_select_and_scatter;
Rule expand_cholesky, expand_triangular_solve;
/* For a reduce, reduce-window, cumulative, scatter or sort whose callee is not scalar code. */
Rule expand_into_loop, expand_sort;

/* These are for a module that is not yet prepared, where arrays may be empty. */
Rule expand_eigh, expand_qr, expand_householder_product;
Rule expand_rng;

/* Fails the sweep, because a custom call is not what its target takes. Returns NULL. */
HloInstruction *expand_refuse(HloBuilder *builder, HloInstruction *call, const char *reason);
