/* Serves custom calls with handlers that were written for XLA. */
#pragma once

#include "base/status.h"
#include "runtime/calls/ffi/api.h"

/* Handlers for XLA's typed FFI, by stage. All but the last may be NULL. */
Status ffi_register(const char *name, FfiHandler *const stages[FFI_STAGE_COUNT]);

/* XLA's first convention: the result's address or a list of them, and a list of the operands'. */
typedef void FfiUntypedHandler(void *results, const void *const *operands);
Status ffi_register_untyped(const char *name, FfiUntypedHandler *handler);

/* Says how to destroy a handler's state. An id of zero is replaced by a new one. */
Status ffi_register_type(int64_t *id, const FfiTypeInfo *info);
