/* The host's memory: how much a device may take, and when it goes back. */
#include <sys/mman.h>

#include "base/file_tree.h"
#include "compiler/compiler.h"
#include "runtime/memory/budget.h"
#include "runtime/memory/page_pool.h"

enum { MIB = 1 << 20, PAGE = 4096 };

TestSuite(container, .init = file_tree_open, .fini = file_tree_close, .timeout = 60);

static void set_usage(int size)
{
    char text[32];
    snprintf(text, sizeof text, "%d\n", size);
    file_tree_write("box/memory.current", text);
}

static Platform *open_in_64_mib(void)
{
    file_tree_write("membership", "0::/box/job\n");
    file_tree_write("box/memory.max", "67108864\n");
    file_tree_write("box/memory.swap.max", "0\n");
    memory_budget_follow((CgroupFiles){"membership", "."});
    Platform *platform;
    ASSERT_OK(compiler_create_platform(&(Options){.devices = 2}, &platform));
    return platform;
}

Test(container, the_default_limit_is_the_cgroups)
{
    Platform *platform = open_in_64_mib();
    void *data;
    cr_assert_eq(platform->devices[0].memory_limit, 64 * MIB);
    ASSERT_FAILS(device_allocate(platform->devices, 65 * MIB, &data), "the limit is 67108864");
    platform_destroy(platform);
}

Test(container, what_the_host_and_other_devices_use_counts)
{
    Platform *platform = open_in_64_mib();
    void *first, *second;
    set_usage(20 * MIB);
    ASSERT_OK(device_allocate(&platform->devices[0], 30 * MIB, &first));
    static unsigned char resident[30 * MIB / PAGE];
    cr_assert_eq(mincore(first, 30 * MIB, resident), 0);
    cr_assert_null(memchr(resident, 0, sizeof resident), "the cgroup would not see some pages");

    set_usage(50 * MIB);
    Status status = device_allocate(&platform->devices[1], 30 * MIB, &second);
    cr_assert_eq(status_code(status), CODE_RESOURCE_EXHAUSTED);
    ASSERT_FAILS(status, "others have the rest of the 67108864");
    device_free(&platform->devices[0], first, 30 * MIB);
    ASSERT_OK(device_allocate(&platform->devices[1], 30 * MIB, &second));
    device_free(&platform->devices[1], second, 30 * MIB);
    platform_destroy(platform);
}

Test(container, small_arrays_are_refused_too)
{
    Platform *platform = open_in_64_mib();
    void *data;
    set_usage(63 * MIB);
    ASSERT_FAILS(device_allocate(platform->devices, 1000, &data), "Out of memory");
    set_usage(10 * MIB);
    ASSERT_OK(device_allocate(platform->devices, 1000, &data));
    device_free(platform->devices, data, 1000);
    platform_destroy(platform);
}

Test(page_pool, small_blocks_lie_together_once_much_is_in_use)
{
    char *large = page_pool_take(32 * MIB, NULL);
    char *first = page_pool_take(MIB, NULL), *second = page_pool_take(MIB / 2, NULL);
    cr_assert_eq(second, first + MIB);
    cr_assert_gt(page_pool_idle_size(), 0);
    page_pool_give(first, MIB);
    page_pool_give(second, MIB / 2);
    page_pool_give(large, 32 * MIB);
    page_pool_trim();
    cr_assert_eq(page_pool_idle_size(), 0);
}

Test(page_pool, a_sweep_keeps_only_as_much_as_was_wanted_since_the_last)
{
    page_pool_give(page_pool_take(64 * MIB, NULL), 64 * MIB);
    page_pool_sweep();
    cr_assert_eq(page_pool_idle_size(), 64 * MIB);
    page_pool_give(page_pool_take(MIB, NULL), MIB);
    page_pool_sweep();
    cr_assert_eq(page_pool_idle_size(), MIB);
    page_pool_sweep();
    cr_assert_eq(page_pool_idle_size(), 0);
}
