/* Running a schedule: directly, from a graph, or one timed thunk at a time. */
#include "gpu/schedule.h"

#include "base/memory.h"

enum { KEPT_GRAPHS = 8 };

static CUdeviceptr address_of(const GpuRun *run, BufferSlice slice)
{
    return (CUdeviceptr)run->execution.allocations[slice.allocation] + (CUdeviceptr)slice.offset;
}

static Status run_step(const Step *step, const GpuRun *run)
{
    if (!step->operation)
        return CUDA(cuMemcpyDtoDAsync, address_of(run, step->slices[1]),
                    address_of(run, step->slices[0]), (size_t)step->slices[0].size,
                    run_stream(run));
    Status status = step_run(&step->thunk, &run->execution);
    return routine_of(step->operation) ? hlo_annotate(step->thunk.instruction, status) : status;
}

static Status enqueue_task(const Task *task, int number, GpuRun run)
{
    run.stream = task->stream;
    for (int s = 0; s < STREAM_COUNT; s++)
        if (task->awaited[s] != NO_TASK)
            TRY(queues_wait(run.queues, task->stream, task->awaited[s]));
    TRY(run_step(task->step, &run));
    return task->is_awaited ? queues_record(run.queues, task->stream, number) : STATUS_OK;
}

static Status enqueue_stage(const Stage *stage, const GpuRun *run)
{
    /* Streams are taken in order, so the second tells whether any but the first is. */
    if (stage->last_tasks[1] != NO_TASK)
        TRY(queues_record(run->queues, 0, FORK_EVENT));
    for (int s = 1; s < STREAM_COUNT && stage->last_tasks[s] != NO_TASK; s++)
        TRY(queues_wait(run->queues, s, FORK_EVENT));
    for (int i = 0; i < stage->tasks.count; i++)
        TRY(enqueue_task(&stage->tasks.at[i], i, *run));
    for (int s = 1; s < STREAM_COUNT && stage->last_tasks[s] != NO_TASK; s++)
        TRY(queues_wait(run->queues, 0, stage->last_tasks[s]));
    return STATUS_OK;
}

/* Graphs. One holds addresses, so it serves only a run that has the same. It is captured the second
 * time that they are seen: by then the libraries have made their plans, which they may not do
 * during a capture. */

typedef struct {
    const Queues *queues; /* whose workspaces it uses; NULL if the entry is free */
    CUgraphExec graph;    /* NULL until the addresses recur */
    uint64_t last_use;
} Sighting;

typedef struct {
    Sighting sightings[KEPT_GRAPHS];
    uint64_t use_count;
    const char *addresses[]; /* the stage's allocations, for each sighting */
} Graphs;

static void forget(Sighting *sighting)
{
    if (sighting->graph)
        cuda.cuGraphExecDestroy(sighting->graph);
    *sighting = (Sighting){0};
}

static void destroy_graphs(void *contents)
{
    for (int i = 0; i < KEPT_GRAPHS; i++)
        forget(&((Graphs *)contents)->sightings[i]);
}

static Sighting *find_sighting(Graphs *graphs, const Stage *stage, const GpuRun *run)
{
    int count = stage->allocations.count;
    for (int i = 0; i < KEPT_GRAPHS; i++) {
        const char *const *addresses = graphs->addresses + (size_t)i * count;
        bool is_same = graphs->sightings[i].queues == run->queues;
        for (int k = 0; is_same && k < count; k++)
            is_same = addresses[k] == run->execution.allocations[stage->allocations.at[k]];
        if (is_same)
            return &graphs->sightings[i];
    }
    return NULL;
}

static void add_sighting(Graphs *graphs, const Stage *stage, const GpuRun *run)
{
    int oldest = 0, count = stage->allocations.count;
    for (int i = 1; i < KEPT_GRAPHS; i++)
        if (graphs->sightings[i].last_use < graphs->sightings[oldest].last_use)
            oldest = i;
    forget(&graphs->sightings[oldest]);
    graphs->sightings[oldest] = (Sighting){run->queues, NULL, ++graphs->use_count};
    for (int k = 0; k < count; k++)
        graphs->addresses[oldest * count + k] =
            run->execution.allocations[stage->allocations.at[k]];
}

/* The relaxed mode leaves the host's other threads free to use the card meanwhile. One that waits
 * for the whole context still spoils the capture, and then there is no graph this time. */
static Status capture(const Stage *stage, const GpuRun *run, CUgraphExec *out_graph)
{
    CUgraph graph = NULL;
    TRY(CUDA(cuStreamBeginCapture, run->queues->streams[0], CU_STREAM_CAPTURE_MODE_RELAXED));
    Status status = enqueue_stage(stage, run);
    CUresult ended = cuda.cuStreamEndCapture(run->queues->streams[0], &graph);
    if (ended == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED) {
        status_free(status);
        return STATUS_OK;
    }
    if (!status_failed(status))
        status = cuda_status(ended, "cuStreamEndCapture");
    if (!status_failed(status))
        status = CUDA(cuGraphInstantiateWithFlags, out_graph, graph, 0);
    if (graph)
        cuda.cuGraphDestroy(graph);
    return status_annotate(status, "capturing a CUDA graph, which XLA_EXEC_GRAPHS=0 would avoid");
}

static Status replay_stage(const Stage *stage, const GpuRun *run)
{
    Graphs *graphs;
    size_t size = sizeof *graphs + sizeof(char *) * KEPT_GRAPHS * stage->allocations.count;
    TRY(run_open_slot(run, stage->graph_slot, size, destroy_graphs, (void **)&graphs));
    Sighting *sighting = find_sighting(graphs, stage, run);
    if (!sighting) {
        TRY(enqueue_stage(stage, run));
        add_sighting(graphs, stage, run);
        return STATUS_OK;
    }
    sighting->last_use = ++graphs->use_count;
    if (!sighting->graph)
        TRY(capture(stage, run, &sighting->graph));
    return sighting->graph ? CUDA(cuGraphLaunch, sighting->graph, run->queues->streams[0])
                           : enqueue_stage(stage, run);
}

/* Profiling */

static Status time_step(const Step *step, const GpuRun *run)
{
    const ThunkListener *listener = run->execution.listener;
    if (step->operation && step->operation->has_thunks)
        return run_step(step, run);
    int64_t time = 0;
    if (!listener->timed)
        listener->begin(listener->context, &step->thunk);
    Status status = queues_start_timer(run->queues);
    if (!status_failed(status))
        status = run_step(step, run);
    if (!status_failed(status))
        status = queues_stop_timer(run->queues, &time);
    if (listener->timed)
        listener->timed(listener->context, &step->thunk, time);
    else
        listener->end(listener->context, &step->thunk);
    return status;
}

Status schedule_run(const StreamSchedule *schedule, const GpuRun *run, char *const *allocations)
{
    GpuRun inner = *run;
    inner.execution.allocations = allocations;
    if (run->execution.listener) {
        for (int i = 0; i < schedule->sequence->steps.count; i++)
            TRY(time_step(&schedule->sequence->steps.at[i], &inner));
        return STATUS_OK;
    }
    for (int i = 0; i < schedule->stages.count; i++) {
        const Stage *stage = &schedule->stages.at[i];
        TRY(run->uses_graphs && stage->graph_slot >= 0 ? replay_stage(stage, &inner)
                                                       : enqueue_stage(stage, &inner));
    }
    return STATUS_OK;
}
