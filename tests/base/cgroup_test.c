#include "base/os/cgroup.h"

#include <limits.h>

#include "base/file_tree.h"

TestSuite(cgroup, .init = file_tree_open, .fini = file_tree_close);

static const CgroupFiles files = {"membership", "."};

Test(cgroup, sets_no_limit_where_the_files_give_none)
{
    for (int has_file = 0; has_file <= 1; has_file++) {
        cr_expect_eq(cgroup_cpu_quota(files), INT_MAX);
        cr_expect_geq(cgroup_memory_limit(files, 100), CGROUP_UNLIMITED);
        cr_expect_geq(cgroup_memory_room(files, 100), CGROUP_UNLIMITED);
        file_tree_write("membership", "0::/\nnonsense\n4:memory:/\n1:cpu:/\n");
        file_tree_write("memory.max", "max\n");
        file_tree_write("memory/memory.limit_in_bytes", "9223372036854771712\n");
        file_tree_write("cpu/cpu.cfs_quota_us", "-1\n");
    }
}

Test(cgroup, takes_the_tightest_cpu_quota_of_either_version)
{
    file_tree_write("outer/cpu.max", "250000 100000\n");
    file_tree_write("outer/inner/cpu.max", "max 100000\n");
    file_tree_write("cpu/cpu.cfs_quota_us", "500000\n");
    file_tree_write("cpu/cpu.cfs_period_us", "100000\n");
    file_tree_write("membership", "0::/outer/inner\n");
    cr_expect_eq(cgroup_cpu_quota(files), 3);
    file_tree_write("membership", "3:cpuset:/outer\n2:cpu,cpuacct:/hidden/job\n");
    cr_expect_eq(cgroup_cpu_quota(files), 5);
}

Test(cgroup, measures_memory_in_nested_groups_of_version_2)
{
    file_tree_write("membership", "0::/pod/box/job\n");
    file_tree_write("pod/box/job/memory.max", "max\n");
    file_tree_write("pod/box/memory.max", "5000\n");
    file_tree_write("pod/box/memory.swap.max", "300\n");
    file_tree_write("pod/box/memory.current", "1000\n");
    file_tree_write("pod/memory.max", "8000\n");
    file_tree_write("pod/memory.current", "7000\n");
    file_tree_write("pod/memory.stat", "anon 6400\ninactive_file 200\nactive_file 400\n");
    cr_expect_eq(cgroup_memory_limit(files, 0), 5000);
    cr_expect_eq(cgroup_memory_limit(files, 100), 5100);
    cr_expect_eq(cgroup_memory_limit(files, 900), 5300);
    cr_expect_eq(cgroup_memory_room(files, 0), 1600);
}

Test(cgroup, measures_memory_in_a_container_that_sees_only_its_own_group_of_version_1)
{
    file_tree_write("membership", "5:cpu:/docker/box\n4:memory:/docker/box\n0::/\n");
    file_tree_write("memory/memory.limit_in_bytes", "5000\n");
    file_tree_write("memory/memory.memsw.limit_in_bytes", "5300\n");
    file_tree_write("memory/memory.usage_in_bytes", "2000\n");
    file_tree_write("memory/memory.stat", "cache 1\nactive_file 1\ntotal_active_file 700\n");
    cr_expect_eq(cgroup_memory_limit(files, 0), 5000);
    cr_expect_eq(cgroup_memory_limit(files, 900), 5300);
    cr_expect_eq(cgroup_memory_room(files, 0), 3700);
}
