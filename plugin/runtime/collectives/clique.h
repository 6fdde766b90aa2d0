/* A clique is one run of a program on several devices. Each device of this process is a
 * participant, with a thread of its own, and the participants meet at each collective.
 *
 * They share the platform's threads: no more participants compute at once than there are threads,
 * and where there are more threads than participants, each has an equal share. When one participant
 * fails, or is waited for past the time limit, the others fail with the same cause. */
#pragma once

#include "runtime/collectives/collective.h"
#include "runtime/executable.h"

/* What the cliques of one platform share. */
typedef struct CliqueResources CliqueResources;

Status clique_resources_create(const Platform *platform, CliqueResources **out_resources);
/* NULL is allowed. */
void clique_resources_destroy(CliqueResources *resources);

/* One device's part in a launch, in the terms of executable_run(). */
typedef struct {
    Buffer *const *arguments;
    RunOptions options;
    Buffer **results;
    Event **done;
} CliqueRun;

/* Starts a program on all of its devices that are in this process. `device_ids` has the
 * communicator's number for each place of the grid, and `runs` one entry for each device that is
 * here, in that order. If it fails, there is nothing to release, and the channels of every run are
 * released. */
Status clique_launch(Executable *executable, const int *device_ids, int argument_count,
                     CliqueRun *runs);

/* The rest is for the run of one participant. */
typedef struct Participant Participant;

/* Waits for a turn to compute, and gives the pool to do it with. A participant that runs on its
 * caller's thread, before the next one starts, `is_alone`. */
Status participant_begin(Participant *participant, bool is_alone, atomic_bool *cancelled,
                         ThreadPool **out_pool);
/* Consumes the run's status, and returns what its caller should hear. The participant is then gone.
 */
Status participant_end(Participant *participant, Status status);

/* These go around a call that may block, during which another participant can have the turn. */
void participant_pause(Participant *participant);
void participant_resume(Participant *participant);

/* `arrays` are the operands and then the results. */
Status participant_rendezvous(Participant *participant, const Collective *collective,
                              const Literal *arrays);
