/* The options that hosts make clients with, topologies, and programs compiled ahead for them. */
#include "hosts/pjrt/host.h"

TestSuite(clients, .init = host_load);

static const char squaring[] = "HloModule m\nENTRY e {\nx = f32[4] parameter(0)\n"
                               "ROOT y = f32[4] multiply(x, x)\n}";

static size_t device_count(void *topology)
{
    PjrtGetList devices = {.object = topology};
    PJRT_OK(CALL(TopologyDescription_GetDeviceDescriptions, &devices));
    return devices.count;
}

static uint64_t fingerprint(void *topology)
{
    PjrtGetWord args = {.object = topology};
    PJRT_OK(CALL(TopologyDescription_Fingerprint, &args));
    return args.value;
}

Test(clients, honour_or_ignore_the_options_of_xlas_plugins)
{
    PjrtNamedValue options[] = {
        host_option("preallocate", PJRT_BOOL, (PjrtValue){.flag = false}),
        host_option("memory_fraction", PJRT_FLOAT, (PjrtValue){.real = 0.5f}),
        host_option("visible_devices", PJRT_INTEGER_LIST, (PjrtValue){.integers = &(int64_t){0}}),
        host_option("platform_name", PJRT_STRING, (PjrtValue){.string = "cuda"}),
        host_option("cpu_device_count", PJRT_INTEGER, (PjrtValue){.integer = 3}),
    };
    PjrtCreateClient create = {.options = options, .option_count = 5};
    PJRT_OK(CALL(Client_Create, &create));
    cr_assert_eq(device_count(create.client), 3);
    cr_assert_str_eq(host_string(SLOT_Client_PlatformName, create.client), "xla_exec");
    CALL_ON(Client_Destroy, create.client);
}

Test(clients, refuse_a_misspelt_option_or_a_bad_value_by_name)
{
    static const char *const names[] = {"thread", "preallocat", "cpu_device_count"};
    for (int i = 0; i < 3; i++) {
        PjrtNamedValue option = host_option(names[i], PJRT_INTEGER, (PjrtValue){.integer = 0});
        PjrtCreateClient create = {.options = &option, .option_count = 1};
        cr_assert_eq(host_consume(CALL(Client_Create, &create)), PJRT_INVALID_ARGUMENT);
        cr_assert(strstr(host_message, names[i]), "%s", host_message);
    }
}

Test(clients, a_saved_topology_keeps_its_name_and_its_devices)
{
    PjrtNamedValue options[] = {
        host_option("devices", PJRT_INTEGER, (PjrtValue){.integer = 12}),
        host_option("platform_name", PJRT_STRING, (PjrtValue){.string = "cpu"}),
    };
    for (size_t count = 1; count <= 2; count++) {
        PjrtCreateTopology create = {.options = options, .option_count = count};
        PJRT_OK(CALL(TopologyDescription_Create, &create));
        PjrtGetOwned saved = {.object = create.topology};
        PJRT_OK(CALL(TopologyDescription_Serialize, &saved));
        PjrtLoadTopology load = {.bytes = saved.items, saved.count};
        PJRT_OK(CALL(TopologyDescription_Deserialize, &load));
        cr_assert_eq(device_count(load.topology), 12);
        cr_assert_eq(fingerprint(load.topology), fingerprint(create.topology));
        cr_assert_str_eq(host_string(SLOT_TopologyDescription_PlatformName, load.topology),
                         count == 2 ? "cpu" : "xla_exec");
        PjrtLoadTopology cut = {.bytes = saved.items, saved.count - 1};
        cr_assert_eq(host_consume(CALL(TopologyDescription_Deserialize, &cut)),
                     PJRT_INVALID_ARGUMENT);
        saved.release(saved.owner);
        CALL_ON(TopologyDescription_Destroy, load.topology);
        CALL_ON(TopologyDescription_Destroy, create.topology);
    }
}

Test(clients, load_a_program_that_has_outlived_its_topology)
{
    PjrtCreateTopology topology = {0};
    PJRT_OK(CALL(TopologyDescription_Create, &topology));
    PjrtCompileAhead compile = {.object = topology.topology,
                                host_compile_args(NULL, squaring).program};
    PJRT_OK(CALL(Compile, &compile));
    CALL_ON(TopologyDescription_Destroy, topology.topology);

    PjrtCreateClient create = {0};
    PJRT_OK(CALL(Client_Create, &create));
    CALL_ON(TopologyDescription_Destroy, create.client); /* which is not the host's to destroy */
    PjrtAdopt load = {.object = create.client, compile.executable};
    PJRT_OK(CALL(Client_Load, &load));
    CALL_ON(Executable_Destroy, compile.executable);

    void *result;
    float values[] = {1, 2, 3, 4};
    PjrtUpload upload = host_upload_args(create.client, values);
    PJRT_OK(CALL(Client_BufferFromHostBuffer, &upload));
    PJRT_OK(host_execute(load.executable, upload.buffer, &result));
    PJRT_OK(host_download(result, values));
    cr_assert(values[1] == 4 && values[3] == 16);
    CALL_ON(Buffer_Destroy, result);
    CALL_ON(Buffer_Destroy, upload.buffer);
    CALL_ON(LoadedExecutable_Destroy, load.executable);
    CALL_ON(Client_Destroy, create.client);
}
