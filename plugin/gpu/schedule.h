/* The schedule of a thunk sequence, and its stream assignment.
 *
 * The sequence is cut into stages. A loop, a branch or a host call is a stage by itself. Any other
 * stage only enqueues work: its independent thunks go on different streams, events join them, and
 * all of it can be replayed as one graph. A stage begins and ends on the first stream. */
#pragma once

#include "gpu/routine.h"

/* A task's event has the task's number. One more marks the beginning of its stage. */
enum { LONGEST_STAGE = EVENT_COUNT - 1, FORK_EVENT = LONGEST_STAGE, NO_TASK = -1 };

typedef struct {
    const Step *step;
    int stream;
    int awaited[STREAM_COUNT]; /* the task on each other stream that it waits for, or NO_TASK */
    bool is_awaited;
} Task;

typedef struct {
    VECTOR(Task) tasks;
    int last_tasks[STREAM_COUNT]; /* on each stream, or NO_TASK */
    VECTOR(int) allocations;      /* those that it touches, whose addresses a graph holds */
    int graph_slot;               /* -1 if a graph is impossible, or would save nothing */
} Stage;

typedef struct {
    const ThunkSequence *sequence;
    VECTOR(Stage) stages;
} StreamSchedule;

/* streams.c */
const StreamSchedule *schedule_create(GpuGenerator *generator, const ThunkSequence *sequence);
void schedule_print(Text *text, const char *name, const StreamSchedule *schedule);

/* Runs the sequence on its own table of allocations. Its work may still be on the first stream when
 * this returns. With a listener, thunks run one at a time, and the card times each. */
Status schedule_run(const StreamSchedule *schedule, const GpuRun *run, char *const *allocations);
