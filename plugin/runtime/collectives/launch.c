/* Makes a crew, and starts each member's run. */
#include "base/memory.h"
#include "runtime/calls/host_call.h"
#include "runtime/collectives/crew_state.h"
#include "runtime/collectives/job.h"

Status fleet_create(const Platform *platform, Fleet **out_fleet)
{
    int count = platform->options.devices;
    Fleet *fleet = *out_fleet =
        memory_allocate_zeroed(1, sizeof *fleet + (size_t)count * sizeof(Berth));
    if (!fleet)
        return status_out_of_memory();
    pthread_mutex_init(&fleet->launch_lock, NULL);
    fleet->device_count = count;
    return STATUS_OK;
}

void fleet_destroy(Fleet *fleet)
{
    if (!fleet)
        return;
    for (int i = 0; i < fleet->device_count; i++) {
        thread_pool_destroy(fleet->berths[i].pool);
        event_release(fleet->berths[i].last_afar);
    }
    pthread_mutex_destroy(&fleet->launch_lock);
    memory_free(fleet);
}

static void add_member(Crew *crew, int place)
{
    Member *member = crew->by_place[place] = &crew->members[crew->member_count++];
    *member = (Member){crew, place};
    pthread_cond_init(&member->wake, NULL);
}

static Crew *create_crew(const Executable *executable, const int *device_ids, int place_count,
                         int member_count)
{
    Platform *platform = executable->platform;
    Crew *crew =
        memory_allocate_zeroed(1, sizeof *crew + (size_t)member_count * sizeof(Member) +
                                      (size_t)place_count * (sizeof(Party) + sizeof(Member *)));
    if (!crew)
        return NULL;
    crew->platform = platform;
    crew->is_awaited_afar = member_count < place_count && executable->has_collectives;
    crew->parties = (Party *)(crew->members + member_count);
    crew->by_place = (Member **)(crew->parties + place_count);
    crew->busy_count = member_count;
    crew->references = member_count + 1;
    sem_init(&crew->turns, 0, (unsigned)thread_pool_size(platform->pool));
    pthread_mutex_init(&crew->lock, NULL);
    for (int place = 0; place < place_count; place++) {
        int id = device_ids[place];
        crew->parties[place] =
            (Party){id, job_process_of(platform->job, id), platform_find_device(platform, id)};
        if (crew->parties[place].device)
            add_member(crew, place);
    }
    return crew;
}

void crew_release(Crew *crew)
{
    if (atomic_fetch_sub(&crew->references, 1) != 1)
        return;
    for (int i = 0; i < crew->member_count; i++)
        pthread_cond_destroy(&crew->members[i].wake);
    sem_destroy(&crew->turns);
    pthread_mutex_destroy(&crew->lock);
    status_free(crew->failure);
    memory_free(crew);
}

/* One that a callback launches cannot wait for the run that it is part of. */
static bool needs_order(const Crew *crew)
{
    return crew->is_awaited_afar && !host_call_is_active();
}

static Status start_member(Executable *executable, Member *member, int argument_count, CrewRun *run)
{
    Device *device = member->crew->parties[member->place].device;
    int partition_count = executable->module->partition_count;
    run->options.member = member;
    run->options.replica = (uint32_t)(member->place / partition_count);
    run->options.partition = (uint32_t)(member->place % partition_count);
    run->options.stream = NULL;
    if (run->options.partition > 0 && executable->follower)
        executable = executable->follower;
    if (!needs_order(member->crew))
        return executable_run(executable, device, argument_count, run->arguments, &run->options,
                              run->results, run->done);

    Berth *berth = &device->platform->fleet->berths[device->ordinal];
    run->options.after = berth->last_afar;
    TRY(executable_run(executable, device, argument_count, run->arguments, &run->options,
                       run->results, &berth->last_afar));
    event_release(run->options.after);
    if (run->done)
        *run->done = event_retain(berth->last_afar);
    return STATUS_OK;
}

static void take_back(const Executable *executable, const CrewRun *run)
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

static Status start_members(Executable *executable, Crew *crew, int argument_count, CrewRun *runs)
{
    Status status = STATUS_OK;
    int started = 0;
    while (started < crew->member_count &&
           !status_failed(status = start_member(executable, &crew->members[started], argument_count,
                                                &runs[started])))
        started++;
    for (int i = 0; i < crew->member_count && status_failed(status); i++) {
        if (i < started)
            take_back(executable, &runs[i]);
        else if (crew->members[i].state != MEMBER_GONE)
            status_free(member_end(&crew->members[i], status_copy(status)));
        if (i > started)
            channels_release(&runs[i].options.channels);
    }
    return status;
}

Status crew_launch(Executable *executable, const int *device_ids, int argument_count, CrewRun *runs)
{
    Platform *platform = executable->platform;
    int place_count = executable->module->replica_count * executable->module->partition_count,
        member_count = 0;
    for (int place = 0; place < place_count; place++)
        member_count += platform_find_device(platform, device_ids[place]) != NULL;
    Crew *crew = create_crew(executable, device_ids, place_count, member_count);
    if (!crew) {
        for (int i = 0; i < member_count; i++)
            channels_release(&runs[i].options.channels);
        return status_out_of_memory();
    }

    if (needs_order(crew))
        pthread_mutex_lock(&platform->fleet->launch_lock);
    Status status = start_members(executable, crew, argument_count, runs);
    if (needs_order(crew))
        pthread_mutex_unlock(&platform->fleet->launch_lock);
    crew_release(crew);
    return status;
}
