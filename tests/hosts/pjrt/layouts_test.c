/* Whichever way a buffer comes by its layout, it reports it, and gives its bytes in that order. */
#include <string.h>

#include "hosts/pjrt/host.h"

static const int64_t dims[] = {2, 3};
static const float by_rows[] = {1, 2, 3, 4, 5, 6}, by_columns[] = {1, 4, 2, 5, 3, 6};
static void *client;

#define LAYOUT(kind, a, b) \
    (&(PjrtLayout){{sizeof(PjrtLayout)}, {{sizeof(PjrtLayoutBody)}, (int64_t[]){a, b}, 2}, kind})
#define ORDER(minor, major) LAYOUT(PJRT_LAYOUT_ORDER, minor, major)
#define STRIDES(row, column) LAYOUT(PJRT_LAYOUT_STRIDES, row, column)

static void set_up(void)
{
    host_load();
    PjrtCreateClient create = {0};
    PJRT_OK(CALL(Client_Create, &create));
    client = create.client;
}

static void tear_down(void)
{
    PJRT_OK(CALL_ON(Client_Destroy, client));
}

TestSuite(layouts, .init = set_up, .fini = tear_down);

static void await(void *event)
{
    PJRT_OK(CALL_ON(Event_Await, event));
    CALL_ON(Event_Destroy, event);
}

static PjrtUpload upload_args(const PjrtLayout *layout)
{
    return (PjrtUpload){.object = client, by_rows, PJRT_F32, dims, 2, .layout = layout};
}

static void *upload(PjrtUpload args)
{
    PJRT_OK(CALL(Client_BufferFromHostBuffer, &args));
    CALL_ON(Event_Destroy, args.done_with_data);
    return args.buffer;
}

static void expect_download(void *buffer, const PjrtLayout *layout, const float *expected)
{
    float values[6];
    PjrtDownload args = {.object = buffer, layout, values, sizeof values};
    PJRT_OK(CALL(Buffer_ToHostBuffer, &args));
    await(args.done);
    cr_assert_arr_eq(values, expected, sizeof values);
}

static int64_t minor_dimension(void *buffer)
{
    PjrtGetLayout args = {.object = buffer};
    PJRT_OK(CALL(Buffer_GetMemoryLayout, &args));
    return args.layout.body.values[0];
}

/* Consumes the buffer. */
static void expect_layout(void *buffer, bool is_row_major)
{
    const float *own = is_row_major ? by_rows : by_columns;
    cr_assert_eq(minor_dimension(buffer), is_row_major);
    expect_download(buffer, NULL, own);
    expect_download(buffer, ORDER(1, 0), by_rows);
    expect_download(buffer, STRIDES(4, 8), by_columns);

    char bytes[15];
    PjrtReadBytes raw = {.object = buffer, bytes, 6, sizeof bytes};
    PJRT_OK(CALL(Buffer_CopyRawToHost, &raw));
    await(raw.done);
    cr_assert_arr_eq(bytes, (const char *)own + raw.offset, sizeof bytes);
    raw.offset = 10;
    cr_assert_neq(host_consume(CALL(Buffer_CopyRawToHost, &raw)), 0);

    PjrtGetObject view = {.object = buffer};
    cr_assert_eq(host_consume(CALL(Buffer_OpaqueDeviceMemoryDataPointer, &view)),
                 is_row_major ? 0 : PJRT_UNIMPLEMENTED);
    PJRT_OK(CALL_ON(Buffer_Destroy, buffer));
}

Test(layouts, an_upload_takes_the_device_layout)
{
    expect_layout(upload(upload_args(NULL)), true);
    expect_layout(upload(upload_args(ORDER(1, 0))), true);
    expect_layout(upload(upload_args(STRIDES(12, 4))), true);
    expect_layout(upload(upload_args(ORDER(0, 1))), false);
    expect_layout(upload(upload_args(STRIDES(4, 8))), false);
}

Test(layouts, lent_data_takes_the_device_layout)
{
    static _Alignas(64) const float aligned[] = {1, 2, 3, 4, 5, 6};
    PjrtUpload args = upload_args(ORDER(0, 1));
    args.data = aligned;
    args.terms = PJRT_HOST_DATA_IS_LENT;
    expect_layout(upload(args), false);
}

Test(layouts, a_device_layout_that_cannot_be_honoured_is_refused)
{
    PjrtLayout *tiled = ORDER(1, 0);
    tiled->body.tile_dims = (int64_t[]){2};
    tiled->body.tile_ranks = (size_t[]){1};
    tiled->body.tile_count = 1;
    const PjrtLayout *layouts[] = {tiled,           STRIDES(16, 4), STRIDES(0, 4),
                                   STRIDES(-12, 4), ORDER(0, 0),    LAYOUT(7, 1, 0)};
    for (size_t i = 0; i < sizeof layouts / sizeof *layouts; i++) {
        PjrtUpload args = upload_args(layouts[i]);
        cr_assert_neq(host_consume(CALL(Client_BufferFromHostBuffer, &args)), 0, "layout %zu", i);
    }
}

Test(layouts, a_copy_keeps_the_layout)
{
    PjrtGetObject memory = {.object = upload(upload_args(ORDER(0, 1)))};
    PJRT_OK(CALL(Buffer_Memory, &memory));
    PjrtCombine copy = {.object = memory.object, (void *)memory.result};
    PJRT_OK(CALL(Buffer_CopyToMemory, &copy));
    expect_layout(copy.result, false);
    expect_layout(copy.object, false);
}

Test(layouts, an_uninitialised_buffer_takes_the_layout)
{
    PjrtCreateBlank args = {.object = client, dims, 2, PJRT_F32, ORDER(0, 1)};
    PJRT_OK(CALL(Client_CreateUninitializedBuffer, &args));
    cr_assert_eq(minor_dimension(args.buffer), 0);
    PJRT_OK(CALL_ON(Buffer_Destroy, args.buffer));
}

Test(layouts, a_result_has_the_layout_that_its_program_declares)
{
    PjrtCompile compile = host_compile_args(
        client, "HloModule m, entry_computation_layout={(f32[2,3]{1,0})->f32[2,3]{0,1}}\n"
                "ENTRY main { x = f32[2,3] parameter(0) y = abs(x) }");
    PJRT_OK(CALL(Client_Compile, &compile));
    void *argument = upload(upload_args(NULL)), *result;
    PJRT_OK(host_execute(compile.executable, argument, &result));
    expect_layout(result, false);
    expect_layout(argument, true);
    PJRT_OK(CALL_ON(LoadedExecutable_Destroy, compile.executable));
}

Test(layouts, the_size_of_a_download_covers_its_gaps)
{
    PjrtDownload args = {.object = upload(upload_args(NULL)), STRIDES(16, 4)};
    PJRT_OK(CALL(Buffer_ToHostBuffer, &args));
    await(args.done);
    cr_assert_eq(args.size, 28);
    PJRT_OK(CALL_ON(Buffer_Destroy, args.object));
}
