#include "hlo/sharding/sharding.h"

#include "support/check.h"

static Status try_parse(const char *text, Sharding *out_sharding)
{
    return hlo_sharding_fit(test_arena(), hlo_sharding_parse(test_arena(), text), 4, 2,
                            out_sharding);
}

static const char *respelled(const char *text)
{
    Sharding sharding;
    ASSERT_OK(try_parse(text, &sharding));
    return hlo_sharding_string(test_arena(), hlo_sharding_tiled(test_arena(), sharding));
}

Test(sharding, a_named_sharding_is_read_as_its_tiles)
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

    Sharding sharding;
    ASSERT_OK(try_parse("{mesh['a'=2,'b'=2], [], manual={'b'}}", &sharding));
    cr_assert(split_count(sharding.manual) == 2 && sharding.rank == 2 &&
              !sharding_is_tiled(sharding));
}

Test(sharding, is_printed_as_it_was_read)
{
    static const char *const texts[] = {
        "{devices=[2,1,2]<=[4] last_tile_dims={manual}}",
        "{devices=[1,2,2]0,2,1,3 last_tile_dims={unreduced, replicated}}",
        "{{manual}, {maximal device=0}, {devices=[4]<=[4] open={0}}, {unknown}}",
    };
    for (int i = 0; i < COUNT_OF(texts); i++)
        cr_expect_str_eq(
            hlo_sharding_string(test_arena(), hlo_sharding_parse(test_arena(), texts[i])),
            texts[i]);
}

Test(sharding, refuses_what_it_would_misread)
{
    Sharding sharding;
    ASSERT_FAILS(try_parse("{mesh['a'=4], [{}, {}], unreduced=max{'a'}}", &sharding), "maximum");
    ASSERT_FAILS(try_parse("{mesh['a'=4], unreduced=max}", &sharding), "=max");
    ASSERT_FAILS(try_parse("{mesh['a'=2], [{'a'}, {}]}", &sharding), "4 partitions");
    ASSERT_FAILS(try_parse("{mesh['a'=4], [{'a'}]}", &sharding), "1 dimensions");
    ASSERT_FAILS(try_parse("{mesh['a'=4], [{'a'}, {'a'}]}", &sharding), "twice");
    ASSERT_FAILS(try_parse("{devices=[4,1]<=[4] shuffled}", &sharding), "shuffled");
}
