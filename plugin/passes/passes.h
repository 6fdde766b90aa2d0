/* Every pass, for the pipeline and the tests. Each is described at the top of its own file.
 * All take a pruned module and leave it pruned. */
#pragma once

#include "passes/pipeline.h"

PassFunction pass_check_size;
PassFunction pass_expand_custom_calls;
PassFunction pass_pad_bounded;
PassFunction pass_flatten_entry;

PassFunction pass_inline;
PassFunction pass_flatten_tuples;
PassFunction pass_unify;
PassFunction pass_simplify;
PassFunction pass_expand;
PassFunction pass_expand_csr_dots; /* for a device that has no routine for them */
PassFunction pass_absorb_into_dots;
PassFunction pass_drop_unused_results;
PassFunction pass_widen_folds;
PassFunction pass_fuse_products;
PassFunction pass_remove_barriers;

PassFunction pass_flatten_call_graph;
/* These need a flat call graph and flat tuples. */
PassFunction pass_sink_constants;
PassFunction pass_unroll_loops;
PassFunction pass_hoist_invariants;
PassFunction pass_choose_in_place;
PassFunction pass_add_in_place;
PassFunction pass_remove_dead_state;
PassFunction pass_join_products;
PassFunction pass_widen_windows;
PassFunction pass_plain_windows;
PassFunction pass_strip_webs;
