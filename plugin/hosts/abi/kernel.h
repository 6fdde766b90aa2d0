/* A host's own kernels, as the targets of custom calls. */
#pragma once

#include "hosts/abi/adapter.h"
#include "runtime/calls/linked_call.h"

Status abi_add_kernel(CustomCallRegistry *registry, const xp_kernel *kernel);

/* In an object file, a kernel is the function that object_kernel_symbol() names. */
extern const LinkedTargets abi_linked_kernels;
