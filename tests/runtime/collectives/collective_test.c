/* StableHLO's collectives on two replicas of two partitions. The device at place p starts with
 * %x = [10p + 1, 10p + 2]. */
#include "support/check.h"
#include "support/grid.h"

#define START                                                                 \
    "!i = tensor<ui32> !v = tensor<2xui32>\n"                                 \
    "sdy.mesh @turned = <[\"a\"=4], device_ids=[3, 0, 1, 2]>\n"               \
    "func.func @main() {\n"                                                   \
    "  %replica = stablehlo.replica_id : !i\n"                                \
    "  %partition = stablehlo.partition_id : !i\n"                            \
    "  %zero = stablehlo.constant dense<0> : !i\n"                            \
    "  %one = stablehlo.constant dense<1> : !i\n"                             \
    "  %twice = stablehlo.add %replica, %replica : !i\n"                      \
    "  %place = stablehlo.add %twice, %partition : !i\n"                      \
    "  %places = stablehlo.broadcast_in_dim %place, dims = [] : (!i) -> !v\n" \
    "  %ten = stablehlo.constant dense<10> : !v\n"                            \
    "  %tens = stablehlo.multiply %places, %ten : !v\n"                       \
    "  %ones = stablehlo.constant dense<[1, 2]> : !v\n"                       \
    "  %x = stablehlo.add %tens, %ones : !v\n"

#define REDUCER(op) \
    "({ ^bb0(%a: !i, %b: !i): %c = stablehlo." op " %a, %b : !i stablehlo.return %c : !i })"
#define CHANNEL ", channel_handle = #stablehlo.channel_handle<handle = 1, type = 0>"
#define GLOBAL CHANNEL ", use_global_device_ids"
#define PAIR "replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>"
#define CROSSED "replica_groups = dense<[[3, 0], [1, 2]]> : tensor<2x2xi64>"
#define SUM(operand, attributes) \
    "\"stablehlo.all_reduce\"(" operand ") " REDUCER("add") " {" attributes "} : (!v) -> !v\n"
#define ALL_DEVICES "replica_groups = dense<[[0, 1, 2, 3]]> : tensor<1x4xi64>" GLOBAL

/* The value %y on each device. `body` defines it, with the given type. */
static Status try_run(const char *body, const char *type, int thread_count, const char **out_text)
{
    Arena *arena;
    Executable *executable;
    Literal *results[MAX_TEST_DEVICES];
    const char *program = text_format(test_arena(), "%s%s return %%y : %s }", START, body, type);
    TRY(arena_create(&arena));
    Status status = grid_compile(arena, program, (Grid){2, 2}, thread_count, &executable);
    if (!status_failed(status))
        status = grid_run(arena, executable, NULL, results);
    Text text = {test_arena()};
    for (int place = 0; place < 4 && !status_failed(status); place++) {
        text_print(&text, "%s", place ? " " : "");
        literal_print(&text, results[place][0]);
    }
    *out_text = text_string(&text);
    arena_destroy(arena);
    return status;
}

/* With one thread the devices take turns, and with eight each has a share. */
static void expect(const char *body, const char *type, const char *expected)
{
    for (int thread_count = 1; thread_count <= 8; thread_count *= 8) {
        const char *actual = NULL;
        ASSERT_OK(try_run(body, type, thread_count, &actual));
        cr_assert_str_eq(actual, expected, "on %d threads: %s", thread_count, actual);
    }
}

static void expect_failure(const char *body, const char *fragment)
{
    ASSERT_FAILS(try_run(body, "!v", 2, &(const char *){NULL}), fragment);
}

Test(all_reduce, joins_replicas_unless_it_has_a_channel)
{
    expect("%y = " SUM("%x", PAIR), "!v", "{22, 24} {42, 44} {22, 24} {42, 44}");
    expect("%y = " SUM("%x", PAIR CHANNEL), "!v", "{64, 68} {64, 68} {64, 68} {64, 68}");
    expect("%y = " SUM("%x", CROSSED GLOBAL), "!v", "{32, 34} {32, 34} {32, 34} {32, 34}");
}

Test(all_reduce, runs_any_reducer_in_the_order_of_its_group)
{
    expect("%y = \"stablehlo.all_reduce\"(%x) " REDUCER("divide") " {" CROSSED GLOBAL
                                                                  "} : (!v) -> !v",
           "!v", "{31, 16} {0, 0} {0, 0} {31, 16}");
}

Test(all_gather, joins_blocks_in_the_order_of_its_group)
{
    expect("%y = \"stablehlo.all_gather\"(%x) {all_gather_dim = 0, " CROSSED GLOBAL
           "} : (!v) -> tensor<4xui32>",
           "tensor<4xui32>", "{31, 32, 1, 2} {11, 12, 21, 22} {11, 12, 21, 22} {31, 32, 1, 2}");
}

Test(reduce_scatter, gives_each_device_the_block_at_its_position)
{
    expect("%y = \"stablehlo.reduce_scatter\"(%x) " REDUCER(
               "maximum") " {scatter_dimension = 0, " CROSSED GLOBAL "} : (!v) -> tensor<1xui32>",
           "tensor<1xui32>", "{32} {21} {22} {31}");
}

Test(all_to_all, joins_partitions_if_it_has_a_channel)
{
#define TRADE(channel)                                                               \
    "%y = \"stablehlo.all_to_all\"(%x) {split_dimension = 0, concat_dimension = 0, " \
    "split_count = 2, " PAIR channel "} : (!v) -> !v"
    expect(TRADE(""), "!v", "{1, 21} {11, 31} {2, 22} {12, 32}");
    expect(TRADE(CHANNEL), "!v", "{1, 11} {2, 12} {21, 31} {22, 32}");
}

Test(collective_permute, gives_zeros_to_a_device_with_no_source)
{
    expect("%y = \"stablehlo.collective_permute\"(%x) "
           "{source_target_pairs = dense<[[1, 0]]> : tensor<1x2xi64>} : (!v) -> !v",
           "!v", "{21, 22} {31, 32} {0, 0} {0, 0}");
}

Test(collective_broadcast, copies_from_the_first_of_its_group)
{
#define BROADCAST(groups, type)                                                   \
    "%y = \"stablehlo.collective_broadcast\"(%x) {replica_groups = dense<" groups \
    "> : tensor<" type "xi64>" CHANNEL "} : (!v) -> !v"
    expect(BROADCAST("[[1, 0]]", "1x2"), "!v", "{11, 12} {11, 12} {31, 32} {31, 32}");
    expect(BROADCAST("[[1]]", "1x1"), "!v", "{0, 0} {11, 12} {0, 0} {31, 32}");
}

#define ALONG(mesh, axis)                                                          \
    "replica_groups = #stablehlo.replica_group_mesh_axes<mesh = " mesh ", axes = " \
    "[#stablehlo.axis_ref<name = " axis ">]>" GLOBAL

Test(replica_groups, may_be_the_axes_of_a_mesh)
{
    expect("%y = " SUM("%x", ALONG("#stablehlo.mesh<axes = [<name = \"a\", size = 2>, "
                                   "<name = \"b\", size = 2>]>",
                                   "\"a\"")),
           "!v", "{22, 24} {42, 44} {22, 24} {42, 44}");
    expect("%y = \"stablehlo.all_gather\"(%x) {all_gather_dim = 0, " ALONG(
               "@turned", "\"a\", sub_axis_info = (1)2") "} : (!v) -> tensor<4xui32>",
           "tensor<4xui32>", "{1, 2, 21, 22} {31, 32, 11, 12} {1, 2, 21, 22} {31, 32, 11, 12}");
}

Test(replica_groups, are_checked_against_the_grid)
{
    expect_failure("%y = " SUM("%x", CROSSED), "it names replica 3, but is compiled for 2");
    expect_failure("%y = " SUM("%x", PAIR GLOBAL), "device 2 is in none of its groups");
    expect_failure("%y = " SUM("%x", "replica_groups = dense<0> : tensor<1x2xi64>"),
                   "it names replica 0 twice");
    expect_failure("%y = " SUM("%x", ALONG("@turned", "\"b\"")), "an axis that its mesh lacks");
    expect_failure("%y = " SUM("%x", ALONG("@turned", "\"a\", sub_axis_info = (2)4")),
                   "a part that its axis lacks");
}

/* The ring is back where it began after 200 turns. */
Test(clique, keeps_in_step_through_a_long_loop)
{
    expect("%end = stablehlo.constant dense<201> : !i\n"
           "%i:2 = stablehlo.while(%n = %zero, %v = %x) : !i, !v\n"
           "cond { %c = stablehlo.compare LT, %n, %end : (!i, !i) -> tensor<i1>\n"
           "       stablehlo.return %c : tensor<i1> }\n"
           "do { %m = stablehlo.add %n, %one : !i\n"
           "     %w = \"stablehlo.collective_permute\"(%v) {source_target_pairs =\n"
           "         dense<[[0, 1], [1, 0]]> : tensor<2x2xi64>" CHANNEL "} : (!v) -> !v\n"
           "     %s = " SUM("%w", ALL_DEVICES) "stablehlo.return %m, %w : !i, !v }\n"
                                               "%y = stablehlo.add %i#1, %ones : !v",
           "!v", "{12, 14} {2, 4} {32, 34} {22, 24}");
}

#define BY_REPLICA(first, second)                                                   \
    "%first = stablehlo.compare EQ, %replica, %zero : (!i, !i) -> tensor<i1>\n"     \
    "%y = \"stablehlo.if\"(%first) ({ %s = " first " stablehlo.return %s : !v },\n" \
    "{ %s = " second " stablehlo.return %s : !v }) : (tensor<i1>) -> !v"

Test(clique, reports_a_device_that_never_comes)
{
    expect_failure(BY_REPLICA(SUM("%x", PAIR), "stablehlo.add %x, %x : !v"),
                   "finished the program without joining");
}

Test(clique, reports_devices_that_wait_in_different_collectives)
{
    expect_failure(BY_REPLICA(SUM("%x", PAIR), SUM("%x", ALL_DEVICES)), "neither can go on");
}
