/* Reaches the plugin as a PJRT host does: through dlopen() and the tables of GetPjrtApi(). */
#pragma once

#include <criterion/criterion.h>

#include "hosts/pjrt/api.h"

typedef enum {
#define METHOD(slot, ...) SLOT_##slot,
#define FUNCTION METHOD
#define LACKING(slot) SLOT_##slot,
#include "hosts/pjrt/slots.def"
#undef METHOD
#undef FUNCTION
#undef LACKING
    SLOT_COUNT
} Slot;

enum {
    PJRT_U8 = 6,
    PJRT_U32 = 8,
    PJRT_F32 = 11,
    PJRT_U4 = 22,
    PJRT_INVALID_ARGUMENT = 3,
    PJRT_RESOURCE_EXHAUSTED = 8,
    PJRT_UNIMPLEMENTED = 12
};

void host_load(void);
void host_unload(void);

extern PjrtFunction *host_slots[SLOT_COUNT];

/* Sets the size of the struct that `args` points to, and makes the call. */
#define CALL(slot, args) ((args)->header.size = sizeof *(args), host_slots[SLOT_##slot](args))
/* For a call that takes only its object. */
#define CALL_ON(slot, what) host_slots[SLOT_##slot](&(PjrtObject){{sizeof(PjrtObject)}, (what)})

/* Frees the error, and returns its code or zero. Its message lasts until the next one's. */
int host_consume(PjrtError *error);
extern char host_message[512];
#define PJRT_OK(call) cr_assert_eq(host_consume(call), 0, "%s: %s", #call, host_message)

PjrtNamedValue host_option(const char *name, int kind, PjrtValue value);
/* A string that the host's object says of itself. It lasts until the next call. */
const char *host_string(Slot slot, void *object);

/* The arguments of the calls that begin most tests. They borrow what they are given. */
PjrtCompile host_compile_args(void *client, const char *text);
PjrtUpload host_upload_args(void *client, const float values[4]);
/* Runs a program with one argument and one result. */
PjrtError *host_execute(void *executable, void *argument, void **out_result);
/* Waits for a buffer that is an f32[4]. */
PjrtError *host_download(void *buffer, float out_values[4]);
