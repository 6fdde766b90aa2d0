/* What a handler can ask of us while it runs. An FFI error is a Status, and a future an Event. */
#pragma once

#include "runtime/calls/custom_call.h"
#include "runtime/calls/ffi/api.h"

typedef struct {
    int64_t type_id;
    void *object;
} FfiStateSlot;

/* The context of a frame. */
typedef struct {
    const CustomCall *call;
    FfiStateSlot *states[FFI_STAGE_COUNT];
} FfiContext;

extern const FfiServices ffi_services;

/* Destroys the object in an FfiStateSlot, if its type was registered. */
void ffi_release_state(void *slot);
