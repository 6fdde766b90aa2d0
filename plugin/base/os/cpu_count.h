/* How many processors this process may keep busy. */
#pragma once

/* The smaller of the affinity mask's size and the cgroup's quota, and at least one. */
int cpu_count_available(void);
