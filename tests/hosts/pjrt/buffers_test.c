/* Buffers whose bytes arrive later, and buffers under another type. */
#include "hosts/pjrt/host.h"

#define SHIPMENT(method, args) CALL(AsyncHostToDeviceTransferManager_##method, args)

static const float ramp[] = {1, 2, 3, 4};
static void *client, *shipment, *parcels[2];

static void set_up(void)
{
    static const int64_t dims[] = {2, 2};
    host_load();
    PjrtCreateClient create = {0};
    PJRT_OK(CALL(Client_Create, &create));
    PjrtShape shapes[] = {{.dims = dims, 2, PJRT_F32}, {.dims = dims, 2, PJRT_F32}};
    PjrtCreateShipment ship = {.object = client = create.client, shapes, 2};
    PJRT_OK(CALL(Client_CreateBuffersForAsyncHostToDevice, &ship));
    shipment = ship.shipment;
    for (int i = 0; i < 2; i++) {
        PjrtGetParcel get = {.object = shipment, i};
        PJRT_OK(SHIPMENT(RetrieveBuffer, &get));
        parcels[i] = get.buffer;
    }
}

static void tear_down(void)
{
    CALL_ON(AsyncHostToDeviceTransferManager_Destroy, shipment);
    CALL_ON(Buffer_Destroy, parcels[0]);
    CALL_ON(Buffer_Destroy, parcels[1]);
    CALL_ON(Client_Destroy, client);
}

TestSuite(buffers, .init = set_up, .fini = tear_down, .timeout = 60);

static int send_bytes(int index, int64_t offset, int64_t size, bool is_last)
{
    PjrtShipBytes args = {
        .object = shipment, index, (const char *)ramp + offset, offset, size, is_last};
    int code = host_consume(SHIPMENT(TransferData, &args));
    CALL_ON(Event_Destroy, args.done);
    return code;
}

static void expect(void *buffer, const float expected[4])
{
    float values[4];
    PJRT_OK(host_download(buffer, values));
    cr_assert_arr_eq(values, expected, sizeof values);
}

Test(buffers, a_program_waits_for_the_last_bytes_of_its_argument)
{
    PjrtCompile compile = host_compile_args(
        client, "HloModule m\nENTRY e {\nx = f32[2,2] parameter(0)\nROOT y = add(x, x)\n}");
    void *result;
    PJRT_OK(CALL(Client_Compile, &compile));
    cr_assert_eq(send_bytes(0, 6, 10, false), 0);
    PJRT_OK(host_execute(compile.executable, parcels[0], &result));
    cr_assert_eq(send_bytes(0, 0, 6, true), 0);
    expect(result, (float[]){2, 4, 6, 8});
    CALL_ON(Buffer_Destroy, result);
    CALL_ON(LoadedExecutable_Destroy, compile.executable);
}

Test(buffers, a_whole_array_arrives_from_any_layout)
{
    PjrtLayout columns = {{sizeof columns}, {{sizeof columns.body}, (int64_t[]){0, 1}, 2}};
    PjrtShipArray array = {.object = shipment, 0, ramp, (int64_t[]){2, 2}, 2, PJRT_U32};
    cr_assert_eq(host_consume(SHIPMENT(TransferLiteral, &array)), PJRT_INVALID_ARGUMENT);
    array.type = PJRT_F32;
    PJRT_OK(SHIPMENT(TransferLiteral, &array));
    array.index = 1;
    array.layout = &columns;
    PJRT_OK(SHIPMENT(TransferLiteral, &array));
    expect(parcels[0], ramp);
    expect(parcels[1], (float[]){1, 3, 2, 4});
}

Test(buffers, bytes_that_have_no_place_are_refused)
{
    cr_assert(send_bytes(2, 0, 4, false) && strstr(host_message, "no buffer 2"));
    cr_assert(send_bytes(0, 8, 9, true));
    cr_assert_eq(send_bytes(0, 0, 16, true), 0);
    cr_assert(send_bytes(0, 0, 4, false) && strstr(host_message, "last transfer"));
    expect(parcels[0], ramp);
    CALL_ON(Buffer_Delete, parcels[1]);
    cr_assert_eq(send_bytes(1, 0, 16, true), 0);
}

Test(buffers, an_array_that_never_arrives_fails_its_readers)
{
    PjrtFailParcel failure = {.object = shipment, 0, PJRT_RESOURCE_EXHAUSTED, "disk full", 9};
    PJRT_OK(SHIPMENT(SetBufferError, &failure));
    CALL_ON(AsyncHostToDeviceTransferManager_Destroy, shipment);
    shipment = NULL;
    cr_assert_eq(host_consume(host_download(parcels[0], (float[4]){0})), PJRT_RESOURCE_EXHAUSTED);
    cr_assert(host_consume(host_download(parcels[1], (float[4]){0})));
    cr_assert(strstr(host_message, "never finished"), "%s", host_message);
}

static void *bitcast(void *buffer, int type, int64_t count)
{
    PjrtBitcast args = {.object = buffer, type, &count, 1};
    PjrtGetFlag is_deleted = {.object = buffer};
    PJRT_OK(CALL(Buffer_Bitcast, &args));
    PJRT_OK(CALL(Buffer_IsDeleted, &is_deleted));
    cr_assert(is_deleted.flag);
    CALL_ON(Buffer_Destroy, buffer);
    return args.buffer;
}

Test(buffers, a_bitcast_takes_over_the_memory_even_before_it_is_filled)
{
    PjrtGetObject before = {.object = parcels[0]};
    PJRT_OK(CALL(Buffer_UnsafePointer, &before));
    PjrtBitcast short_one = {.object = parcels[0], PJRT_U8, &(int64_t){15}, 1};
    cr_assert_eq(host_consume(CALL(Buffer_Bitcast, &short_one)), PJRT_INVALID_ARGUMENT);
    PjrtGetObject after = {.object = parcels[0] = bitcast(parcels[0], PJRT_U8, 16)};
    PJRT_OK(CALL(Buffer_UnsafePointer, &after));
    cr_assert_eq(after.result, before.result);
    cr_assert_eq(send_bytes(0, 0, 16, true), 0);
    expect(parcels[0], ramp);
}

Test(buffers, a_bitcast_counts_narrow_elements_as_packed)
{
    uint8_t nibbles[32];
    cr_assert_eq(send_bytes(0, 0, 16, true), 0);
    PjrtDownload download = {.object = parcels[0] = bitcast(parcels[0], PJRT_U4, 32),
                             .data = nibbles,
                             .size = sizeof nibbles};
    PJRT_OK(CALL(Buffer_ToHostBuffer, &download));
    PJRT_OK(CALL_ON(Event_Await, download.done));
    CALL_ON(Event_Destroy, download.done);
    for (int i = 0; i < 32; i++)
        cr_assert_eq(nibbles[i], ((const uint8_t *)ramp)[i / 2] >> i % 2 * 4 & 15);
    expect(parcels[0] = bitcast(parcels[0], PJRT_F32, 4), ramp);
}
