/* Makes a clique, and starts each participant's run. */
#include "base/memory.h"
#include "runtime/calls/host_call.h"
#include "runtime/collectives/clique_state.h"
#include "runtime/collectives/communicator.h"

Status clique_resources_create(const Platform *platform, CliqueResources **out_resources)
{
    int count = platform->options.devices;
    CliqueResources *resources = *out_resources =
        memory_allocate_zeroed(1, sizeof *resources + (size_t)count * sizeof(DeviceSlot));
    if (!resources)
        return status_out_of_memory();
    pthread_mutex_init(&resources->launch_lock, NULL);
    resources->device_count = count;
    return STATUS_OK;
}

void clique_resources_destroy(CliqueResources *resources)
{
    if (!resources)
        return;
    for (int i = 0; i < resources->device_count; i++) {
        thread_pool_destroy(resources->slots[i].pool);
        event_release(resources->slots[i].last_distributed);
    }
    pthread_mutex_destroy(&resources->launch_lock);
    memory_free(resources);
}

static void add_participant(Clique *clique, int place)
{
    Participant *participant = clique->by_place[place] =
        &clique->participants[clique->participant_count++];
    *participant = (Participant){clique, place};
    pthread_cond_init(&participant->wake, NULL);
}

static Clique *create_clique(const Executable *executable, const int *device_ids, int place_count,
                             int participant_count)
{
    Platform *platform = executable->platform;
    Clique *clique = memory_allocate_zeroed(
        1, sizeof *clique + (size_t)participant_count * sizeof(Participant) +
               (size_t)place_count * (sizeof(GlobalDevice) + sizeof(Participant *)));
    if (!clique)
        return NULL;
    clique->platform = platform;
    clique->spans_processes = participant_count < place_count && executable->has_collectives;
    clique->devices = (GlobalDevice *)(clique->participants + participant_count);
    clique->by_place = (Participant **)(clique->devices + place_count);
    clique->busy_count = participant_count;
    clique->references = participant_count + 1;
    sem_init(&clique->turns, 0, (unsigned)thread_pool_size(platform->pool));
    pthread_mutex_init(&clique->lock, NULL);
    for (int place = 0; place < place_count; place++) {
        int id = device_ids[place];
        clique->devices[place] =
            (GlobalDevice){id, communicator_process_of(platform->communicator, id),
                           platform_find_device(platform, id)};
        if (clique->devices[place].local)
            add_participant(clique, place);
    }
    return clique;
}

void clique_release(Clique *clique)
{
    if (atomic_fetch_sub(&clique->references, 1) != 1)
        return;
    for (int i = 0; i < clique->participant_count; i++)
        pthread_cond_destroy(&clique->participants[i].wake);
    sem_destroy(&clique->turns);
    pthread_mutex_destroy(&clique->lock);
    status_free(clique->failure);
    memory_free(clique);
}

/* One that a callback launches cannot wait for the run that it is part of. */
static bool needs_order(const Clique *clique)
{
    return clique->spans_processes && !host_call_is_active();
}

static Status start_participant(Executable *executable, Participant *participant,
                                int argument_count, CliqueRun *run)
{
    Device *device = participant->clique->devices[participant->place].local;
    int partition_count = executable->module->partition_count;
    run->options.participant = participant;
    run->options.replica = (uint32_t)(participant->place / partition_count);
    run->options.partition = (uint32_t)(participant->place % partition_count);
    run->options.stream = NULL;
    if (!needs_order(participant->clique))
        return executable_run(executable, device, argument_count, run->arguments, &run->options,
                              run->results, run->done);

    DeviceSlot *slot = &device->platform->clique_resources->slots[device->ordinal];
    run->options.after = slot->last_distributed;
    TRY(executable_run(executable, device, argument_count, run->arguments, &run->options,
                       run->results, &slot->last_distributed));
    event_release(run->options.after);
    if (run->done)
        *run->done = event_retain(slot->last_distributed);
    return STATUS_OK;
}

static void take_back(const Executable *executable, const CliqueRun *run)
{
    for (int i = 0; i < executable->signature.result_count; i++) {
        buffer_release(run->results[i]);
        run->results[i] = NULL;
    }
    if (run->done) {
        event_release(*run->done);
        *run->done = NULL;
    }
}

static Status start_participants(Executable *executable, Clique *clique, int argument_count,
                                 CliqueRun *runs)
{
    Status status = STATUS_OK;
    int started = 0;
    while (started < clique->participant_count &&
           !status_failed(status = start_participant(executable, &clique->participants[started],
                                                     argument_count, &runs[started])))
        started++;
    for (int i = 0; i < clique->participant_count && status_failed(status); i++) {
        if (i < started)
            take_back(executable, &runs[i]);
        else if (clique->participants[i].state != PARTICIPANT_GONE)
            status_free(participant_end(&clique->participants[i], status_copy(status)));
        if (i > started)
            channels_release(&runs[i].options.channels);
    }
    return status;
}

Status clique_launch(Executable *executable, const int *device_ids, int argument_count,
                     CliqueRun *runs)
{
    Platform *platform = executable->platform;
    int place_count = executable->module->replica_count * executable->module->partition_count,
        participant_count = 0;
    for (int place = 0; place < place_count; place++)
        participant_count += platform_find_device(platform, device_ids[place]) != NULL;
    Clique *clique = create_clique(executable, device_ids, place_count, participant_count);
    if (!clique) {
        for (int i = 0; i < participant_count; i++)
            channels_release(&runs[i].options.channels);
        return status_out_of_memory();
    }

    if (needs_order(clique))
        pthread_mutex_lock(&platform->clique_resources->launch_lock);
    Status status = start_participants(executable, clique, argument_count, runs);
    if (needs_order(clique))
        pthread_mutex_unlock(&platform->clique_resources->launch_lock);
    clique_release(clique);
    return status;
}
