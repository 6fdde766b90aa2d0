#include <sched.h>

#include "base/file_tree.h"
#include "base/shares.h"
#include "base/text.h"

TestSuite(topology, .init = file_tree_open, .fini = file_tree_close, .timeout = 60);

static ProcessorSet set_of(uint64_t first_word)
{
    return (ProcessorSet){.words = {first_word}};
}

/* Eight cores, with processors i and i + 8. Even cores are on node 0, and a node has two caches. */
static void write_machine(void)
{
    static const char *const caches[2][2] = {{"0,2,8,10\n", "4,6,12,14\n"},
                                             {"1,3,9,11\n", "5,7,13,15\n"}};
    for (int id = 0; id < 16; id++) {
        const char *folder = text_format(test_arena(), "cpu/cpu%d", id);
        const char *core = text_format(test_arena(), "%d,%d\n", id % 8, id % 8 + 8);
        file_tree_write(text_format(test_arena(), "%s/topology/thread_siblings_list", folder),
                        core);
        file_tree_write(text_format(test_arena(), "%s/cache/index2/shared_cpu_list", folder), core);
        file_tree_write(text_format(test_arena(), "%s/cache/index3/shared_cpu_list", folder),
                        caches[id % 2][id % 8 / 4]);
    }
    file_tree_write("node/has_cpu", "0-1\n");
    file_tree_write("node/node0/cpulist", "0,2,4,6,8,10,12,14\n");
    file_tree_write("node/node1/cpulist", "1,3,5,7,9,11,13,15\n");
}

static Topology read_allowing(uint64_t mask)
{
    Topology topology;
    ProcessorSet allowed = set_of(mask);
    topology_read(".", &allowed, &topology);
    return topology;
}

Test(topology, lists_one_processor_of_each_core_first_by_node_and_cache)
{
    write_machine();
    Topology topology = read_allowing(0xffff);
    cr_assert(topology.count == 16 && topology.core_count == 8);
    static const int order[] = {0, 2, 4, 6, 1, 3, 5, 7};
    for (int i = 0; i < 16; i++)
        cr_expect_eq(topology.processors[i].id, order[i % 8] + i / 8 * 8);
}

Test(topology, gives_homes_only_to_threads_that_fill_the_machine)
{
    write_machine();
    Topology topology = read_allowing(0xffff);
    static const uint64_t homes[] = {0x0505, 0x5050, 0x0a0a, 0xa0a0};
    for (int count = 1; count <= 20; count++)
        for (int i = 0; i < count; i++)
            cr_expect_eq(topology_home(&topology, count, i).words[0],
                         count == 8 || count == 16 ? homes[i % 8 / 2] : 0);
}

Test(topology, knows_only_the_processors_that_are_allowed)
{
    write_machine();
    Topology topology = read_allowing(0x0f00);
    cr_expect(topology.count == 4 && topology.core_count == 4);
    cr_expect_eq(topology_home(&topology, 4, 3).words[0], 0x0a00);
    topology = read_allowing(0x0505);
    cr_expect_eq(topology_home(&topology, 4, 3).words[0], 0, "one cache needs no homes");
}

Test(topology, is_flat_where_the_files_are_missing_or_make_no_sense)
{
    file_tree_write("cpu/cpu0/topology/thread_siblings_list", "none\n");
    file_tree_write("cpu/cpu1/cache/index3/shared_cpu_list", "99999999999999999999-\n");
    file_tree_write("node/has_cpu", "0-4000000000\n");
    Topology topology = read_allowing(0xf);
    cr_expect(topology.count == 4 && topology.core_count == 4);
    cr_expect_eq(topology_home(&topology, 4, 1).words[0], 0);
}

typedef struct {
    atomic_int arrived;
    ProcessorSet allowed[4];
} Census;

static void report_processors(void *context, int64_t begin, int64_t end, int worker)
{
    Census *census = context;
    census->allowed[worker] = topology_allowed();
    for (census->arrived += (int)(end - begin); census->arrived < 4;)
        usleep(1000);
}

/* The first cache is made of one real processor, and the second of one that is not allowed. */
Test(topology, a_worker_stays_at_home_if_it_may_and_the_caller_is_left_alone)
{
    ProcessorSet allowed = topology_allowed(), home = {0};
    int16_t real = (int16_t)sched_getcpu(), absent = MOST_PROCESSORS - 1;
    processor_set_add(&home, real);
    Topology topology = {
        .count = 4,
        .core_count = 4,
        .processors = {{.id = real},
                       {.id = real},
                       {.id = absent, .cache = 1},
                       {.id = absent, .cache = 1}},
    };
    ThreadPool *pool;
    ASSERT_OK(thread_pool_create(4, &pool));
    thread_pool_place(pool, &topology);
    Census census = {0};
    thread_pool_run(pool, 4, 1, report_processors, &census);
    for (int i = 0; i < 4; i++)
        cr_expect_arr_eq(&census.allowed[i], i == 1 ? &home : &allowed, sizeof home);
    thread_pool_destroy(pool);
}
