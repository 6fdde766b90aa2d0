/* Finds the parameter that each named member of an archive is for. */
#pragma once

#include "tool/program.h"

/* Sets by_leaf[i] to the member that names leaf i. Marks as placed each input that does not go by
 * position. A member that names no leaf may be for an argument that an export dropped: at most
 * `spare_count` are taken to be so, and counted. */
xp_error *members_place(const Program *program, int spare_count, const Input **by_leaf,
                        bool *is_placed, int *out_stray_count);

/* The error for members that were placed, but name no leaf. It lists both sets of names. */
xp_error *members_mismatch(const Program *program, const Input *const *by_leaf,
                           const bool *is_placed);
