/* Elements of 1, 2 and 4 bits. A program gives each a byte, but XLA's handlers expect them packed:
 * in the order of their layout, from the low bits of each byte up, with no gap after a row. */
#pragma once

#include "runtime/calls/custom_call.h"

/* Makes the call with its narrow operands packed, and then unpacks its narrow results. */
Status narrow_run_packed(Status (*run)(const void *context, const CustomCall *call),
                         const void *context, const CustomCall *call);
