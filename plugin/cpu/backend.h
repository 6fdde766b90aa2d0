/* The CPU as a backend. */
#pragma once

#include "runtime/backend.h"

extern const Backend cpu_backend;
