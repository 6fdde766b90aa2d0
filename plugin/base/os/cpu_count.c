#include "base/os/cpu_count.h"

#include <sched.h>

#include "base/integer.h"
#include "base/os/cgroup.h"

int cpu_count_available(void)
{
    cpu_set_t sets[8]; /* the kernel refuses a mask shorter than its own */
    int count = sched_getaffinity(0, sizeof sets, sets) == 0 ? CPU_COUNT_S(sizeof sets, sets) : 1;
    return (int)clamp_int(count, 1, cgroup_cpu_quota(CGROUP_OWN_FILES));
}
