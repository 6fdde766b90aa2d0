/* Every function of PJRT, with arguments that are null, too short, too long or used up. */
#include <stdlib.h>

#include "hosts/pjrt/host.h"

#if __has_include(<sanitizer/lsan_interface.h>)
#include <sanitizer/lsan_interface.h>
#pragma weak __lsan_disable
#define IGNORE_LEAKS() (__lsan_disable ? __lsan_disable() : (void)0)
#else
#define IGNORE_LEAKS()
#endif

typedef enum { KIND_LACKING, KIND_FUNCTION, KIND_METHOD } Kind;

static const struct {
    const char *name;
    Kind kind;
    size_t least_size, size;
} slots[SLOT_COUNT] = {
#define METHOD(slot, name, Arguments, last) \
    {#slot, KIND_METHOD, PJRT_END_OF(Pjrt##Arguments, last), sizeof(Pjrt##Arguments)},
#define FUNCTION(slot, name, Arguments, last) \
    {#slot, KIND_FUNCTION, PJRT_END_OF(Pjrt##Arguments, last), sizeof(Pjrt##Arguments)},
#define LACKING(slot) {#slot, KIND_LACKING},
#include "hosts/pjrt/slots.def"
};

static const char doubling[] = "HloModule twice, input_output_alias={ {}: (0, {}, may-alias) }\n"
                               "ENTRY main {\nx = f32[4] parameter(0)\nROOT y = add(x, x)\n}";

static void *client, *device, *memory, *executable, *buffer, *event, *layout, *shipment, *context;

static void *result_of(Slot slot, void *object)
{
    PjrtGetObject args = {{sizeof args}, object};
    PJRT_OK(host_slots[slot](&args));
    return (void *)args.result;
}

static void create_objects(void)
{
    PjrtCreateClient create = {0};
    PJRT_OK(CALL(Client_Create, &create));
    client = create.client;
    PjrtCompile compile = host_compile_args(client, doubling);
    PjrtUpload upload = host_upload_args(client, (float[]){1, 2, 3, 4});
    PJRT_OK(CALL(Client_Compile, &compile));
    PJRT_OK(CALL(Client_BufferFromHostBuffer, &upload));
    executable = compile.executable;
    buffer = upload.buffer;
    event = upload.done_with_data;
    device = result_of(SLOT_Buffer_Device, buffer);
    memory = result_of(SLOT_Buffer_Memory, buffer);
    layout = result_of(SLOT_Layouts_PJRT_Buffer_MemoryLayout, buffer);
    PjrtCreateShipment ship = {.object = client, &(PjrtShape){.type = PJRT_F32}, 1};
    PjrtObject create_context = {0};
    PJRT_OK(CALL(Client_CreateBuffersForAsyncHostToDevice, &ship));
    PJRT_OK(CALL(ExecuteContext_Create, &create_context));
    shipment = ship.shipment;
    context = create_context.object;
}

static void set_up(void)
{
    IGNORE_LEAKS(); /* What a call makes is not given back, whatever its kind. */
    host_load();
    create_objects();
}

TestSuite(pjrt, .init = set_up, .timeout = 120);

/* The object that a slot's name says it is about, or NULL. */
static void *object_for(Slot slot)
{
    const struct {
        const char *word;
        void *object;
    } objects[] = {
        {"Client_", client},
        {"TransferManager_", shipment},
        {"UserData_", context},
        {"TopologyDescription_Deserialize", NULL},
        {"Topology", client},
        {"Executable_Deserialize", client},
        {"Executable_", executable},
        {"MemoryLayout_", layout},
        {"CopyToDeviceStream_", NULL},
        {"Buffer_", buffer},
        {"DeviceDescription_", device},
        {"Device_", device},
        {"Memory_", memory},
        {"Event_", event},
    };
    if (slot == SLOT_Compile)
        return client;
    for (size_t i = 0; i < sizeof objects / sizeof *objects; i++)
        if (strstr(slots[slot].name, objects[i].word))
            return objects[i].object;
    return NULL;
}

/* All the members but the object are zero. Nothing past `size` may change. */
static int call_with_size(Slot slot, size_t size, void *object)
{
    enum { ROOM = 512, MARK = 0xa5 };
    union {
        PjrtObject args;
        unsigned char bytes[ROOM];
    } room = {{{size}, object}};
    size_t end = size > sizeof size ? size : sizeof size;
    memset(room.bytes + end, MARK, ROOM - end);
    int code = host_consume(host_slots[slot](&room));
    for (size_t i = end; i < ROOM; i++)
        cr_assert_eq(room.bytes[i], MARK, "%s writes byte %zu of %zu", slots[slot].name, i, size);
    return code;
}

Test(pjrt, refuses_null_and_short_arguments_by_name)
{
    for (Slot slot = 0; slot < SLOT_COUNT; slot++) {
        int refusal = slots[slot].kind == KIND_LACKING ? PJRT_UNIMPLEMENTED : PJRT_INVALID_ARGUMENT;
        cr_assert_eq(host_consume(host_slots[slot](NULL)), refusal, "%s", slots[slot].name);
        cr_assert(strstr(host_message, slots[slot].name), "%s", host_message);
        for (size_t size = 0; size < slots[slot].least_size; size++)
            cr_assert_eq(call_with_size(slot, size, object_for(slot)), refusal);
        int code = call_with_size(slot, slots[slot].size, NULL);
        bool needs_nothing = slots[slot].kind == KIND_FUNCTION && slot != SLOT_FFI_Register_Handler;
        cr_assert_eq(code, needs_nothing ? 0 : refusal, "%s", slots[slot].name);
    }
}

Test(pjrt, survives_null_members_in_structs_of_every_size)
{
    for (Slot slot = 0; slot < SLOT_COUNT; slot++) {
        if (slots[slot].kind != KIND_METHOD || !object_for(slot))
            continue;
        int usual = call_with_size(slot, slots[slot].size, object_for(slot));
        for (size_t size = slots[slot].least_size; size <= slots[slot].size + 64; size += 4) {
            create_objects();
            cr_assert_eq(call_with_size(slot, size, object_for(slot)), usual, "%s, %zu bytes: %s",
                         slots[slot].name, size, host_message);
        }
        create_objects();
    }
}

Test(pjrt, gives_back_text_that_starts_as_a_protobuf_does_as_text)
{
    PjrtCompile compile = host_compile_args(client, "\nfunc.func @main() { return }");
    PJRT_OK(CALL(Client_Compile, &compile));
    PjrtProgram program = {{sizeof program}};
    PjrtGetObject get = {.object =
                             result_of(SLOT_LoadedExecutable_GetExecutable, compile.executable),
                         .result = &program};
    PJRT_OK(CALL(Executable_OptimizedProgram, &get));
    cr_assert_str_eq(program.format, "mlir");
}

static void expect_used_up(const char *word)
{
    void *result;
    PjrtCombine copy = {.object = buffer, .operand = device};
    cr_assert(host_consume(host_download(buffer, (float[4]){0})) && strstr(host_message, word));
    cr_assert(host_consume(CALL(Buffer_CopyToDevice, &copy)) && strstr(host_message, word));
    cr_assert(host_consume(host_execute(executable, buffer, &result)) &&
              strstr(host_message, word));
    for (Slot slot = 0; slot < SLOT_COUNT; slot++)
        if (slots[slot].kind == KIND_METHOD && object_for(slot) == buffer)
            call_with_size(slot, slots[slot].size, buffer);
}

Test(pjrt, refuses_a_deleted_buffer)
{
    PJRT_OK(CALL_ON(Buffer_Delete, buffer));
    expect_used_up("deleted");
}

Test(pjrt, refuses_a_donated_buffer)
{
    void *result;
    float values[4];
    PJRT_OK(host_execute(executable, buffer, &result));
    expect_used_up("donated");
    PJRT_OK(host_download(result, values));
    cr_assert(values[0] == 2 && values[3] == 8);
}
