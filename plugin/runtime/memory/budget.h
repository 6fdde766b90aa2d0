/* How much host memory the process may have. Past a cgroup's limit no allocation fails: the process
 * is killed as it writes. So the runtime asks here first, and what the host, the other devices and
 * the group's other processes use counts too. */
#pragma once

#include <stdbool.h>

#include "base/os/cgroup.h"

/* The machine's memory and swap space, or the cgroup's limit if that is less. */
int64_t memory_budget_total(void);
/* Whether the process may take `size` bytes more from the system. */
bool memory_budget_admit(int64_t size);
/* A cgroup counts a page only once it is written. Returns whether someone who now holds `size`
 * bytes in all must write to the new ones at once, to keep the next answer true. */
bool memory_budget_must_touch(int64_t size);

/* Follows other groups than the process's own. No other thread may be using the budget. */
void memory_budget_follow(CgroupFiles files);
