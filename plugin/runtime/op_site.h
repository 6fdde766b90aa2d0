/* An instruction as a profile or a report shows it to the program's author. */
#pragma once

#include "plan/plan.h"

typedef struct {
    char name[128]; /* a fusion's lists the ops that do its work */
    char shape[128];
    const char *scope, *file; /* they point into the module, or are empty */
    int line;
    double flops, bytes_accessed; /* of one call of a thunk; any arithmetic op counts as a flop */
} OpSite;

/* Text that does not fit ends in dots. */
OpSite op_site(const HloInstruction *instruction);
/* For a thunk that does work of its own. A loop that runs as one kernel is named as a fusion is. */
OpSite op_site_of_thunk(const Thunk *thunk);
