/* The report of `xla-host profile --estimate`. */
#pragma once

#include "tool/program.h"

enum { MOST_ESTIMATED_THREADS = 1024 };

/* Compiles an open program again for one thread and for `thread_count`, and prints how they
 * compare. The flags "thread-cost" and "json" apply. */
xp_error *estimate_report(const Program *program, int thread_count, int64_t runs);
