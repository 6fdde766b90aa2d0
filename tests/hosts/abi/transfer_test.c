#include "hosts/abi/fixture.h"

ABI_SUITE(transfer);

#define TUPLE(...)                                                                    \
    {                                                                                 \
        XP_TUPLE, COUNT_OF(((xp_literal[]){__VA_ARGS__})), .elements = (xp_literal[]) \
        {                                                                             \
            __VA_ARGS__                                                               \
        }                                                                             \
    }

Test(transfer, keeps_every_bit_of_every_type)
{
    unsigned char in[48], out[48];
    for (int i = 0; i < COUNT_OF(in); i++)
        in[i] = (unsigned char)(255 - 5 * i);
    for (xp_type type = XP_S1; type <= XP_F8E5M3FNU; type++) {
        int64_t size;
        xp_buffer_info info = {sizeof info};
        xp_buffer *buffer = upload(&(xp_literal){type, DIMS(3), in});
        OK(transfer->byte_size(device, &(xp_shape){type, DIMS(3)}, &size));
        OK(transfer->describe_buffer(buffer, &info));
        memset(out, 0, sizeof out);
        OK(transfer->from_device(buffer, &(xp_literal){type, DIMS(3), out}));
        cr_assert(info.type == type && info.byte_size == size &&
                  memcmp(in, out, (size_t)size) == 0);
    }
}

Test(transfer, knows_byte_sizes)
{
    const xp_shape parts[] = {{XP_C128, DIMS(2, 3)}, {XP_S4, DIMS(5)}, {XP_TOKEN}};
    const xp_shape shapes[] = {parts[0],
                               parts[1],
                               parts[2],
                               {XP_BF16},
                               {XP_F32, DIMS(7, 0)},
                               {XP_TUPLE, 3, .elements = parts}};
    const int64_t sizes[] = {96, 5, 0, 2, 0, 3 * sizeof(void *)};
    for (int i = 0; i < COUNT_OF(shapes); i++) {
        int64_t size;
        OK(transfer->byte_size(device, &shapes[i], &size));
        cr_assert_eq(size, sizes[i], "shape %d", i);
    }
}

static void lay_out(const int64_t *dims, const int *minor_to_major, int64_t *out_strides)
{
    int64_t stride = sizeof(int32_t);
    for (int i = 0; i < 3; stride *= dims[minor_to_major[i++]])
        out_strides[minor_to_major[i]] = stride;
}

static int32_t *element(int32_t *array, const int64_t *dims, const int64_t *strides, int index)
{
    int64_t offset = index / (dims[1] * dims[2]) * strides[0] +
                     index / dims[2] % dims[1] * strides[1] + index % dims[2] * strides[2];
    return array + offset / (int64_t)sizeof *array;
}

Test(transfer, goes_from_every_layout_to_every_other)
{
    enum { COUNT = 3 * 37 * 70 };
    static const int orders[6][3] = {{0, 1, 2}, {0, 2, 1}, {1, 0, 2},
                                     {1, 2, 0}, {2, 0, 1}, {2, 1, 0}};
    static int32_t in[COUNT], out[COUNT];
    const int64_t dims[] = {3, 37, 70};
    for (int pair = 0; pair < 36; pair++) {
        int64_t from[3], to[3], wrong = 0;
        lay_out(dims, orders[pair / 6], from);
        lay_out(dims, orders[pair % 6], to);
        for (int i = 0; i < COUNT; i++)
            *element(in, dims, from, i) = i + pair;
        OK(transfer->from_device(upload(&(xp_literal){XP_S32, 3, dims, in, from}),
                                 &(xp_literal){XP_S32, 3, dims, out, to}));
        for (int i = 0; i < COUNT; i++)
            wrong += *element(out, dims, to, i) != i + pair;
        cr_assert_eq(wrong, 0, "pair %d", pair);
    }
}

Test(transfer, takes_strides_that_skip_repeat_and_go_backwards)
{
    float values[] = {0, 1, 2, 3, 4, 5, 6, 7};
    expect_vector(upload(&(xp_literal){XP_F32, DIMS(4), &values[5], &(int64_t){0}}),
                  FLOATS(5, 5, 5, 5));
    xp_buffer *odd = upload(&(xp_literal){XP_F32, DIMS(4), &values[7], &(int64_t){-8}});
    expect_vector(odd, FLOATS(7, 5, 3, 1));
    OK(transfer->from_device(odd, &(xp_literal){XP_F32, DIMS(4), values, &(int64_t){8}}));
    cr_assert_arr_eq(values, FLOATS(7, 1, 5, 3, 3, 5, 1, 7), sizeof values);
}

Test(transfer, writes_nothing_into_a_literal_that_does_not_fit)
{
    float a = 1, b = 2, out = -1;
    xp_buffer *pair = upload(&(xp_literal)TUPLE({XP_F32, .data = &a}, {XP_F32, .data = &b}));
    FAILS(transfer->from_device(pair,
                                &(xp_literal)TUPLE({XP_F32, .data = &out}, {XP_S32, .data = &b})),
          XP_INVALID_ARGUMENT, "holds f32[] where the literal has s32[]");
    FAILS(transfer->from_device(pair, &(xp_literal)TUPLE({XP_F32, .data = &out})),
          XP_INVALID_ARGUMENT, "a tuple of 2 where the literal has a tuple of 1");
    FAILS(transfer->from_device(pair, VECTOR(&out)), XP_INVALID_ARGUMENT, "f32[4]");
    cr_assert_eq(out, -1);
}

Test(transfer, nests_tuples_to_any_depth)
{
    enum { DEPTH = 50000 };
    static xp_literal levels[DEPTH][2];
    static int32_t values[DEPTH];
    for (int i = 0; i < DEPTH; i++) {
        values[i] = i;
        levels[i][0] =
            (xp_literal){XP_TUPLE, i + 1 < DEPTH ? 2 : 0, .elements = levels[(i + 1) % DEPTH]};
        levels[i][1] = (xp_literal){XP_S32, .data = &values[i]};
    }
    xp_literal root = {XP_TUPLE, 2, .elements = levels[0]};
    xp_buffer *tuple = upload(&root);
    memset(values, 0, sizeof values);
    OK(transfer->from_device(tuple, &root));
    int32_t count, wrong = 0;
    for (int i = 0; i < DEPTH; i++)
        wrong += values[i] != i;
    OK(transfer->gather_buffers(tuple, 0, NULL, &count));
    OK(executor->address(tuple, &(void *){0}));
    cr_assert(wrong == 0 && count == 2 * DEPTH + 1);

    levels[DEPTH - 1][0].rank = 2;
    FAILS(transfer->to_device(device, &root, &tuple), XP_INVALID_ARGUMENT, "more than");
}

static const char nesting_program[] =
    ENTRY(X "minus = f32[4] negate(x)\n"
            "twice = f32[4] add(x, x)\n"
            "none = () tuple()\n"
            "inner = (f32[4]) tuple(twice)\n"
            "middle = ((f32[4]), (), f32[4]) tuple(inner, none, x)\n"
            "ROOT all = (f32[4], ((f32[4]), (), f32[4])) tuple(minus, middle)\n");

Test(transfer, brings_a_nested_result_back_whole)
{
    float minus[4], twice[4], same[4];
    xp_buffer *x = upload(VECTOR(FLOATS(1, 2, 3, 4)));
    xp_literal middle = TUPLE(TUPLE(*VECTOR(twice)), {XP_TUPLE}, *VECTOR(same));
    OK(transfer->from_device(run(compile(nesting_program), NULL, 1, &x),
                             &(xp_literal)TUPLE(*VECTOR(minus), middle)));
    cr_assert_arr_eq(minus, FLOATS(-1, -2, -3, -4), sizeof minus);
    cr_assert_arr_eq(twice, FLOATS(2, 4, 6, 8), sizeof twice);
    cr_assert_arr_eq(same, FLOATS(1, 2, 3, 4), sizeof same);
}

Test(transfer, points_a_tuple_result_at_its_first_element)
{
    xp_buffer *x = upload(VECTOR(FLOATS(1, 2, 3, 4))), *elements[2];
    xp_buffer *result = run(compile(nesting_program), NULL, 1, &x);
    void **table, *read[2], *first;
    OK(executor->address(result, (void **)&table));
    OK(executor->copy_from_device(NULL, read, result, 0, sizeof read));
    OK(transfer->tuple_elements(result, 2, elements));
    OK(executor->address(keep(elements[0]), &first));
    keep(elements[1]);
    cr_assert(table[0] == first && read[0] == first && ((float *)first)[0] == -1);
    cr_assert_eq((**(float ***)table[1])[3], 8);
    FAILS(executor->fill_zero(NULL, result, 0, 8), XP_INVALID_ARGUMENT, "is a tuple");
}

Test(transfer, copies_a_tuple_shallowly)
{
    xp_buffer *tuple, *elements[2];
    float a[] = {1, 2, 3, 4}, b[] = {5, 6, 7, 8};
    xp_literal pair = TUPLE(*VECTOR(a), *VECTOR(b));
    OK(transfer->to_device(device, &pair, &tuple));
    FAILS(transfer->tuple_elements(tuple, 1, elements), XP_INVALID_ARGUMENT, "not a tuple of 1");
    OK(transfer->tuple_elements(tuple, 2, elements));
    OK(executor->fill_zero(NULL, keep(elements[1]), 0, 4));
    OK(transfer->from_device(tuple, &pair));
    cr_assert(b[0] == 0 && used_size(device) == 32);
    transfer->release_buffer(tuple);
    expect_vector(keep(elements[0]), a);
}

Test(transfer, gathers_each_buffer_of_a_tuple_once)
{
    xp_buffer *a = allocate(BYTES(1)), *b = allocate(BYTES(2)), *inner, *outer, *found[8];
    int32_t count;
    OK(transfer->make_tuple(device, 3, (xp_buffer *[]){a, b, a}, &inner));
    OK(transfer->make_tuple(device, 3, (xp_buffer *[]){b, keep(inner), inner}, &outer));
    OK(transfer->gather_buffers(keep(outer), COUNT_OF(found), found, &count));
    cr_assert(count == 4 && found[0] == outer && found[1] == b && found[2] == inner &&
              found[3] == a);

    /* Without sharing, this would have 2^100 parts. */
    for (int i = 0; i < 100; i++) {
        OK(transfer->make_tuple(device, 2, (xp_buffer *[]){outer, outer}, &outer));
        keep(outer);
    }
    found[1] = NULL;
    OK(transfer->gather_buffers(outer, 1, found, &count));
    cr_assert(count == 104 && found[0] == outer && !found[1]);
    FAILS(transfer->make_tuple(other_device, 1, &a, &inner), XP_INVALID_ARGUMENT, "another device");
}

Test(transfer, gives_the_true_size_of_a_bounded_result)
{
    float out[2];
    xp_buffer *arguments[] = {upload(VECTOR(FLOATS(1, 2, 3, 4))),
                              upload(&(xp_literal){XP_S32, .data = &(int32_t){2}})};
    xp_buffer *result =
        run(compile(ENTRY(X "n = s32[] parameter(1)\n"
                            "ROOT z = f32[<=4] set-dimension-size(x, n), dimensions={0}\n")),
            NULL, 2, arguments);
    xp_buffer_info info = {sizeof info};
    OK(transfer->describe_buffer(result, &info));
    OK(transfer->from_device(result, &(xp_literal){XP_F32, 1, info.dims, out}));
    cr_assert(info.dims[0] == 2 && out[0] == 1 && out[1] == 2);
}

Test(transfer, queues_literals_and_bytes_in_order)
{
    xp_executable *echo = compile(echo_program);
    float out[4], backwards[] = {8, 7, 6, 5};
    OK(transfer->bytes_to_infeed(device, FLOATS(1, 2, 3, 4), sizeof out));
    OK(transfer->to_infeed(device, &(xp_literal){XP_F32, DIMS(4), &backwards[3], &(int64_t){-4}}));
    run(echo, NULL, 0, NULL);
    run(echo, NULL, 0, NULL);

    FAILS(transfer->from_outfeed(other_device, VECTOR(out), 1000), XP_DEADLINE_EXCEEDED, "outfeed");
    FAILS(transfer->from_outfeed(device, &(xp_literal){XP_S32, DIMS(4), out}, 0),
          XP_INVALID_ARGUMENT, "holds f32[4] where s32[4] is wanted");
    FAILS(transfer->bytes_from_outfeed(device, out, 15, 0), XP_INVALID_ARGUMENT, "f32[4]");
    OK(transfer->from_outfeed(device, &(xp_literal){XP_F32, DIMS(4), &out[3], &(int64_t){-4}},
                              XP_FOREVER));
    cr_assert_arr_eq(out, FLOATS(8, 6, 4, 2), sizeof out);
    OK(transfer->bytes_from_outfeed(device, out, sizeof out, INT64_MAX));
    cr_assert_arr_eq(out, FLOATS(10, 12, 14, 16), sizeof out);
}

Test(transfer, feeds_a_tuple_as_its_leaves)
{
    xp_executable *swap = compile(ENTRY("start = token[] after-all()\n"
                                        "got = ((f32[4], s32[]), token[]) infeed(start)\n"
                                        "pair = (f32[4], s32[]) get-tuple-element(got), index=0\n"
                                        "x = f32[4] get-tuple-element(pair), index=0\n"
                                        "n = s32[] get-tuple-element(pair), index=1\n"
                                        "swapped = (s32[], f32[4]) tuple(n, x)\n"
                                        "ROOT sent = token[] outfeed(swapped, start)\n"));
    float in[] = {1, 2, 3, 4}, out[4];
    int32_t seven = 7, number = 0;
    OK(transfer->to_infeed(device, &(xp_literal)TUPLE(*VECTOR(in), {XP_S32, .data = &seven})));
    run(swap, NULL, 0, NULL);
    OK(transfer->from_outfeed(device, &(xp_literal)TUPLE({XP_S32, .data = &number}, *VECTOR(out)),
                              0));
    cr_assert(number == 7 && out[3] == 4);
}

Test(transfer, fails_a_program_whose_infeed_holds_another_shape)
{
    xp_execute_args call = call_of(0, NULL);
    OK(transfer->to_infeed(device, &(xp_literal){XP_F32, .data = FLOATS(1)}));
    FAILS(launch->execute(compile(echo_program), &call, &(xp_buffer *){0}), XP_INVALID_ARGUMENT,
          "the infeed holds f32[] where f32[4] is wanted");
}
