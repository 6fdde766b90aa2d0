/* The linear algebra that JAX leaves to custom calls on a CPU, such as lapack_sgetrf_ffi. LAPACK
 * itself is loaded when a program first needs it. */
#pragma once

#include "runtime/calls/lapack/signature.h"
#include "runtime/calls/linked_call.h"

/* Names the shared library to use in place of the system's, for the routines that are not loaded
 * yet. It may hold LAPACK or only link to it, as SciPy's extension modules do. */
void lapack_prefer_library(const char *path);

bool lapack_find_target(const char *name, CustomCallTarget *out_target);
/* The same targets in an object file, where each routine is a symbol such as sgetrf_. */
extern const LinkedTargets lapack_linked_targets;

/* The sizes and options of a custom call, for a backend that has its own code for some. False if it
 * is not LAPACK's, is ill-formed, or has layouts other than row-major and column-major. Only this
 * says which are swapped. Nothing is loaded. */
bool lapack_describe_call(const HloInstruction *call, LapackPlan *out_plan);
