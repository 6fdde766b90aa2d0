/* The GPU executable: a module's code and the entry's schedule, as the root thunk of a plan.
 *
 * What the compiler made never changes. What it needs on a card is made when it first runs there,
 * under a lock, and each run in flight has graphs and library plans of its own. So any number of
 * threads may run it at once, on any of the platform's cards. */
#pragma once

#include "gpu/code.h"
#include "gpu/schedule.h"

/* Makes `plan` run `entry`. The program lives in the generator's arena. */
void program_install(const GpuGenerator *generator, const StreamSchedule *entry, Code code,
                     const Options *options, Plan *plan);
