/* A PJRT host's whole job, with each allocation failing in turn. */
#include "hosts/allocation/failing_heap.h"
#include "hosts/pjrt/host.h"

#define PERSIST(call) while (heap_must_retry(host_consume(call), host_message, #call))

static const char program[] =
    "func.func @main(%x: tensor<4xf32> {jax.buffer_donor = true}) -> tensor<4xf32> {\n"
    "  %y = stablehlo.multiply %x, %x : tensor<4xf32>\n"
    "  return %y : tensor<4xf32>\n"
    "}";

/* A failure may come from the call or, later, from its result. The argument may be gone by then. */
static PjrtError *square(void *client, void *executable, float values[4])
{
    void *result = NULL;
    PjrtUpload upload = host_upload_args(client, values);
    PjrtError *error = CALL(Client_BufferFromHostBuffer, &upload);
    if (error)
        return error;
    error = host_execute(executable, upload.buffer, &result);
    error = error ? error : host_download(result, values);
    CALL_ON(Event_Destroy, upload.done_with_data);
    CALL_ON(Buffer_Destroy, upload.buffer);
    CALL_ON(Buffer_Destroy, result);
    return error;
}

/* Sends bytes ahead, and views them as floats. */
static PjrtError *ship(void *client, float values[4])
{
    static const int64_t byte_count = 16, count = 4;
    PjrtShape shape = {.dims = &byte_count, 1, PJRT_U8};
    PjrtCreateShipment create = {.object = client, &shape, 1};
    PjrtError *error = CALL(Client_CreateBuffersForAsyncHostToDevice, &create);
    PjrtGetParcel get = {.object = create.shipment};
    PjrtShipBytes bytes = {.object = create.shipment, 0, values, 0, byte_count, true};
    error = error ? error : CALL(AsyncHostToDeviceTransferManager_RetrieveBuffer, &get);
    error = error ? error : CALL(AsyncHostToDeviceTransferManager_TransferData, &bytes);
    PjrtBitcast cast = {.object = get.buffer, PJRT_F32, &count, 1};
    error = error ? error : CALL(Buffer_Bitcast, &cast);
    error = error ? error : host_download(cast.buffer, values);
    CALL_ON(Event_Destroy, bytes.done);
    CALL_ON(Buffer_Destroy, cast.buffer);
    CALL_ON(Buffer_Destroy, get.buffer);
    CALL_ON(AsyncHostToDeviceTransferManager_Destroy, create.shipment);
    return error;
}

static void run_job(void)
{
    heap_pause(true);
    host_load();
    heap_pause(false);
    PjrtCreateClient create = {0};
    PERSIST(CALL(Client_Create, &create));
    PjrtCompile compile = host_compile_args(create.client, program);
    PERSIST(CALL(Client_Compile, &compile));
    PjrtGetOwned saved = {.object = compile.executable};
    PERSIST(CALL(Executable_Serialize, &saved));
    PjrtLoad load = {.object = create.client, saved.items, saved.count};
    PERSIST(CALL(Executable_DeserializeAndLoad, &load));
    saved.release(saved.owner);

    float values[4] = {1, 2, 3, 4};
    PERSIST(square(create.client, compile.executable, values));
    PERSIST(square(create.client, load.executable, values));
    PERSIST(ship(create.client, values));
    cr_assert(values[1] == 16 && values[3] == 256);
    CALL_ON(LoadedExecutable_Destroy, load.executable);
    CALL_ON(LoadedExecutable_Destroy, compile.executable);
    CALL_ON(Client_Destroy, create.client);
    host_unload();
}

Test(failed_allocation, in_a_pjrt_host, .timeout = 300)
{
    fail_each_allocation(run_job);
}
