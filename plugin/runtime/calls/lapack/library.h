/* Finds and calls Fortran routines. */
#pragma once

#include "base/status.h"

enum { FORTRAN_MOST_ARGUMENTS = 20 };

typedef struct FortranFunction FortranFunction;

/* `name` is like "sgetrf". */
Status lapack_load_function(const char *name, const FortranFunction **out_function);

/* Passes the arguments that are not NULL, so that one list can serve a routine's real and complex
 * forms. Every character argument has length one. */
void fortran_call(const FortranFunction *function, const void *const *arguments);
