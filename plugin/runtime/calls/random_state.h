/* The built-in custom call from which every rng draws its state. */
#pragma once

#include "runtime/calls/custom_call.h"

bool random_state_find_target(const char *name, CustomCallTarget *out_target);
