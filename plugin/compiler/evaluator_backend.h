/* The evaluator as a backend. Its plan is one thunk, which runs on a CPU device. */
#pragma once

#include "runtime/backend.h"

extern const Backend evaluator_backend;
