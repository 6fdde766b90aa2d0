/* Checks a custom call against its routine's row, and learns the sizes and options from it. */
#pragma once

#include "runtime/calls/custom_call.h"
#include "runtime/calls/lapack/routines.h"

typedef struct {
    int leaf;        /* among the call's operands or results; -1 if this type has no such array */
    int rank;        /* of one problem */
    int64_t stride;  /* the bytes of one problem */
    int source;      /* the operand that a result begins as, or -1 */
    bool is_swapped; /* its layout is column-major, and not the default */
} LapackArray;

typedef struct {
    const LapackRoutine *routine;
    bool is_blocked, has_swapped_layout;
    LapackArguments args; /* all but its arrays and workspaces */
    int64_t batch_count;
    int operand_count, result_count;
    LapackArray operands[LAPACK_MOST_ARRAYS], results[LAPACK_MOST_ARRAYS];
} LapackPlan;

Status lapack_match_call(const LapackRoutine *routine, ElementType type, const CustomCall *call,
                         LapackPlan *out_plan);
