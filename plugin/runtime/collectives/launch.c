/* Makes a crew, and starts each member's run. */
#include "base/memory.h"
#include "runtime/collectives/crew_state.h"
#include "runtime/collectives/job.h"
#include "runtime/host_call.h"

Status fleet_create(const Platform *platform, Fleet **out_fleet)
{
    int count = platform->options.devices;
    Fleet *fleet = *out_fleet =
        memory_allocate_zeroed(1, sizeof *fleet + (size_t)count * sizeof(ThreadShare));
    if (!fleet)
        return status_out_of_memory();
    pthread_mutex_init(&fleet->launch_lock, NULL);
    sem_init(&fleet->turns, 0, (unsigned)thread_pool_size(platform->pool));
    fleet->device_count = count;
    return STATUS_OK;
}

void fleet_destroy(Fleet *fleet)
{
    if (!fleet)
        return;
    for (int i = 0; i < fleet->device_count; i++)
        thread_pool_destroy(fleet->shares[i].pool);
    sem_destroy(&fleet->turns);
    pthread_mutex_destroy(&fleet->launch_lock);
    memory_free(fleet);
}

static void add_member(Crew *crew, int place)
{
    Member *member = crew->by_place[place] = &crew->members[crew->member_count++];
    *member = (Member){crew, place};
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&member->wake, &attributes);
    pthread_condattr_destroy(&attributes);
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
    crew->is_nested = stream_current() || host_call_is_active();
    crew->is_awaited_afar = member_count < place_count && executable->has_collectives;
    crew->parties = (Party *)(crew->members + member_count);
    crew->by_place = (Member **)(crew->parties + place_count);
    crew->busy_count = member_count;
    crew->references = member_count + 1;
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
    pthread_mutex_destroy(&crew->lock);
    status_free(crew->failure);
    memory_free(crew);
}

static Status start_member(Executable *executable, Member *member, int argument_count, CrewRun *run)
{
    Device *device = member->crew->parties[member->place].device;
    int partition_count = executable->module->partition_count;
    run->options.member = member;
    run->options.replica = (uint32_t)(member->place / partition_count);
    run->options.partition = (uint32_t)(member->place % partition_count);
    run->options.stream = NULL;
    if (member->crew->is_nested && executable->has_collectives) {
        Status status = stream_create(device, &run->options.stream);
        if (status_failed(status)) {
            channels_release(&run->options.channels);
            return status;
        }
    }
    if (run->options.partition > 0 && executable->follower)
        executable = executable->follower;
    return executable_run(executable, device, argument_count, run->arguments, &run->options,
                          run->results, run->done);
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
    for (int i = 0; i < crew->member_count && i <= started; i++)
        stream_destroy(runs[i].options.stream);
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

    bool needs_order = executable->has_collectives && !crew->is_nested;
    if (needs_order)
        pthread_mutex_lock(&platform->fleet->launch_lock);
    Status status = start_members(executable, crew, argument_count, runs);
    if (needs_order)
        pthread_mutex_unlock(&platform->fleet->launch_lock);
    crew_release(crew);
    return status;
}
