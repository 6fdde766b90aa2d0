#include "runtime/memory/budget.h"

#include <pthread.h>
#include <stdatomic.h>

#include "base/integer.h"
#include "base/memory.h"
#include "base/os.h"

/* Fractions of a cgroup's limit. */
enum {
    /* Kept free, for the pages that are not yet written and for the host to report the failure. */
    RESERVE_SHARE = 32,
    UNTOUCHED_SHARE = 128,
    /* Reading the group's files takes as long as writing to 100 KiB of fresh pages, so this much is
     * admitted after each look without another. */
    CREDIT_SHARE = 256,
};

static struct {
    CgroupFiles files;
    int64_t total, swap_size;
    bool is_confined;
    _Atomic int64_t credit;
} budget;

static void measure(CgroupFiles files)
{
    OsMemorySize machine = os_memory_size();
    int64_t whole = machine.physical ? machine.physical + machine.swap : CGROUP_UNLIMITED;
    budget.files = files;
    budget.swap_size = machine.swap;
    budget.total = min_int(whole, cgroup_memory_limit(files, budget.swap_size));
    budget.is_confined = budget.total < whole;
    budget.credit = 0;
}

static void measure_own(void)
{
    measure(CGROUP_OWN_FILES);
}

static void prepare(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, measure_own);
}

void memory_budget_follow(CgroupFiles files)
{
    prepare();
    measure(files);
}

int64_t memory_budget_total(void)
{
    prepare();
    return budget.total;
}

static bool look_for_room(int64_t size)
{
    int64_t left =
        cgroup_memory_room(budget.files, budget.swap_size) - budget.total / RESERVE_SHARE - size;
    budget.credit = clamp_int(left, 0, budget.total / CREDIT_SHARE);
    return left >= 0;
}

bool memory_budget_admit(int64_t size)
{
    prepare();
    if (!budget.is_confined || atomic_fetch_sub(&budget.credit, size) >= size ||
        look_for_room(size))
        return true;
    memory_trim();
    return look_for_room(size);
}

bool memory_budget_must_touch(int64_t size)
{
    prepare();
    return budget.is_confined && size > budget.total / UNTOUCHED_SHARE;
}
