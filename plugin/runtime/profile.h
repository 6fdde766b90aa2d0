/* A profile adds up the time of each thunk of one executable, over any number of runs at once. */
#pragma once

#include "runtime/estimator.h"
#include "runtime/executable.h"

typedef struct Profile Profile;

typedef struct {
    const Thunk *thunk;
    int64_t count;
    ThreadTimes times; /* only the work, unless the profile is an estimate */
} ProfileEntry;

/* It keeps the executable alive. The caller holds the one reference. */
Status profile_create(Executable *executable, Profile **out_profile);
/* The same for a profile whose runs go through an estimator of the platform's threads, one at a
 * time. Its entries are of the latest run alone. */
Status profile_create_estimate(Executable *executable, int64_t thread_cost, Profile **out_profile);
Profile *profile_retain(Profile *profile);
/* NULL is allowed. */
void profile_release(Profile *profile);
const Executable *profile_executable(const Profile *profile);

/* The thunks that have run, in the order in which they first did. */
int profile_entry_count(Profile *profile);
ProfileEntry profile_entry(Profile *profile, int index);

/* Runs the executable's plan, and times its thunks for `profile`, which may be NULL, and for the
 * trace. */
Status profile_run(Profile *profile, const Executable *executable, Execution execution);
