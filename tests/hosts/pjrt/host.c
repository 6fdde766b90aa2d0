#include "hosts/pjrt/host.h"

#include <dlfcn.h>
#include <stdio.h>

PjrtFunction *host_slots[SLOT_COUNT];
char host_message[512];
static void *library;

static void copy_slots(Slot first, const void *table, size_t table_size, size_t header_size)
{
    memcpy(&host_slots[first], (const char *)table + header_size, table_size - header_size);
}

void host_load(void)
{
    library = dlopen(BUILD_FOLDER "/.libs/libxla_exec.so", RTLD_NOW | RTLD_LOCAL);
    cr_assert(library, "%s", dlerror());
    const PjrtHeader *api = ((const void *(*)(void))dlsym(library, "GetPjrtApi"))();
    copy_slots(0, api, api->size, 2 * sizeof(PjrtHeader) + 2 * sizeof(int));
    for (const PjrtExtension *at = api->extensions; at; at = at->next) {
        if (at->type == PJRT_EXTENSION_LAYOUTS)
            copy_slots(SLOT_Layouts_MemoryLayout_Destroy, at, at->size, sizeof *at);
        if (at->type == PJRT_EXTENSION_SHARDINGS)
            copy_slots(SLOT_Shardings_PJRT_Executable_ParameterShardings, at, at->size, sizeof *at);
        if (at->type == PJRT_EXTENSION_FFI)
            copy_slots(SLOT_FFI_Type_Register, at, at->size, sizeof *at);
    }
}

void host_unload(void)
{
    dlclose(library);
}

int host_consume(PjrtError *error)
{
    if (!error)
        return 0;
    PjrtGetInt code = {.object = error};
    PjrtGetList text = {.object = error};
    cr_assert(!CALL(Error_GetCode, &code) && !CALL(Error_Message, &text));
    snprintf(host_message, sizeof host_message, "%.*s", (int)text.count, (const char *)text.items);
    CALL_ON(Error_Destroy, error);
    return code.value;
}

PjrtNamedValue host_option(const char *name, int kind, PjrtValue value)
{
    size_t count = kind == PJRT_STRING ? strlen(value.string) : 1;
    return (PjrtNamedValue){{sizeof(PjrtNamedValue)}, name, strlen(name), kind, value, count};
}

const char *host_string(Slot slot, void *object)
{
    static char string[64];
    PjrtGetList args = {{sizeof args}, object};
    PJRT_OK(host_slots[slot](&args));
    snprintf(string, sizeof string, "%.*s", (int)args.count, (const char *)args.items);
    return string;
}

PjrtCompile host_compile_args(void *client, const char *text)
{
    static PjrtProgram program;
    program = (PjrtProgram){{sizeof program}, (char *)text, strlen(text), "mlir", 4};
    return (PjrtCompile){.object = client, .program = &program};
}

PjrtUpload host_upload_args(void *client, const float values[4])
{
    static const int64_t dims[] = {4};
    return (PjrtUpload){.object = client, values, PJRT_F32, dims, 1};
}

PjrtError *host_execute(void *executable, void *argument, void **out_result)
{
    PjrtExecute run = {
        .object = executable,
        .arguments = (void *const *[]){&argument},
        .device_count = 1,
        .argument_count = 1,
        .results = &out_result,
    };
    return CALL(LoadedExecutable_Execute, &run);
}

PjrtError *host_download(void *buffer, float out_values[4])
{
    PjrtDownload download = {.object = buffer, .size = 4 * sizeof(float)};
    download.data = out_values;
    PjrtError *error = CALL(Buffer_ToHostBuffer, &download);
    error = error ? error : CALL_ON(Event_Await, download.done);
    CALL_ON(Event_Destroy, download.done);
    return error;
}
