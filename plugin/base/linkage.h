/* The names by which an object file reaches the runtime library.
 *
 * That library is the plugin's own objects, less all that these names do not lead to. Each name has
 * the version in it, so an object links only to the runtime that lays its plan out the same way. */
#pragma once

#include "config.h"

#define RUNTIME_PREFIX "xla_exec." PACKAGE_VERSION "."

/* Stands for the name in a declaration. What it leads to may need only libc and libm, and must not
 * allocate unless it fails. */
#define IN_RUNTIME(name) name __asm__(RUNTIME_PREFIX #name)
