#include "hlo/tiling.h"

#include "support/check.h"

static Status try_parse(const char *text, Tiling *out_tiling)
{
    return tiling_parse(test_arena(), text, 4, 2, out_tiling);
}

static const char *respelled(const char *text)
{
    Tiling tiling;
    ASSERT_OK(try_parse(text, &tiling));
    return tiling_string(test_arena(), tiling);
}

Test(tiling, a_named_sharding_is_read_as_its_tiles)
{
    cr_assert_str_eq(respelled("{mesh['a'=2,'b'=2], [{'b'}, {'a', ?}]}"),
                     "{devices=[2,2]0,2,1,3 open={1}}");
    cr_assert_str_eq(respelled("{mesh['a'=4], device_ids=(3,1,2,0), [{'a'}, {}]}"),
                     "{devices=[4,1]3,1,2,0}");
    cr_assert_str_eq(respelled("{mesh['a'=4], device_ids=([2,2]T(1,0)), [{}, {'a':(1)2}], "
                               "replicated={'a':(2)2}, metadata={{op_name=\"x\"}}}"),
                     "{devices=[1,2,2]0,2,1,3 last_tile_dim_replicate}");
    cr_assert_str_eq(respelled("{mesh['a'=4], unreduced}"), respelled("{unreduced}"));
    cr_assert_str_eq(respelled("{mesh[], replicated}"), "{replicated}");
    cr_assert_str_eq(respelled("{single_device[device_id=1]}"), "{replicated}");

    Tiling tiling;
    ASSERT_OK(try_parse("{mesh['a'=2,'b'=2], [], manual={'b'}}", &tiling));
    cr_assert(tiling.is_manual && tiling.rank == 2 && tiling_piece_count(tiling) == 1);
}

Test(tiling, refuses_what_it_would_misread)
{
    Tiling tiling;
    ASSERT_FAILS(try_parse("{mesh['a'=4], [{}, {}], unreduced=max{'a'}}", &tiling), "maximum");
    ASSERT_FAILS(try_parse("{mesh['a'=4], unreduced=max}", &tiling), "=max");
    ASSERT_FAILS(try_parse("{mesh['a'=2], [{'a'}, {}]}", &tiling), "4 partitions");
    ASSERT_FAILS(try_parse("{mesh['a'=4], [{'a'}]}", &tiling), "1 dimensions");
    ASSERT_FAILS(try_parse("{mesh['a'=4], [{'a'}, {'a'}]}", &tiling), "twice");
    ASSERT_FAILS(try_parse("{devices=[4,1]<=[4] shuffled}", &tiling), "shuffled");
}
