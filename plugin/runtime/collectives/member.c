/* A member's turns at computing, and its meetings. The last of a group to arrive does the work for
 * all, so each of the others sleeps at most once. */

#include "base/integer.h"
#include "base/os.h"
#include "runtime/collectives/crew_state.h"
#include "runtime/collectives/job.h"

enum {
    SPIN_TIME = 200 * MICROSECOND,
    WATCH_INTERVAL = 50 * MILLISECOND, /* how often a sleeper looks at the clock and its flag */
};

static int device_id(const Member *member)
{
    return member->crew->parties[member->place].id;
}

static void take_turn(Member *member)
{
    while (!member->is_alone && !member->has_turn)
        member->has_turn = sem_wait(&member->crew->turns) == 0;
}

static void give_up_turn(Member *member)
{
    if (member->has_turn)
        sem_post(&member->crew->turns);
    member->has_turn = false;
}

static Status choose_pool(Member *member)
{
    Crew *crew = member->crew;
    Platform *platform = crew->platform;
    member->pool = platform->pool;
    Berth *berth = &platform->fleet->berths[crew->parties[member->place].device->ordinal];
    if (member->is_alone || crew->member_count == 1 || atomic_exchange(&berth->is_taken, true))
        return STATUS_OK;
    member->berth = berth;
    int size = (int)max_int(thread_pool_size(platform->pool) / crew->member_count, 1);
    if (berth->size != size) {
        thread_pool_destroy(berth->pool);
        berth->pool = NULL;
        berth->size = 0;
        TRY(thread_pool_create(size, &berth->pool));
        berth->size = size;
    }
    thread_pool_share(berth->pool, platform->pool, &crew->busy_count);
    member->pool = berth->pool;
    return STATUS_OK;
}

Status member_begin(Member *member, bool is_alone, atomic_bool *cancelled, ThreadPool **out_pool)
{
    Crew *crew = member->crew;
    member->is_alone = is_alone;
    take_turn(member);
    pthread_mutex_lock(&crew->lock);
    member->state = MEMBER_COMPUTING;
    member->cancelled = cancelled;
    Status status = status_copy(crew->failure);
    pthread_mutex_unlock(&crew->lock);
    TRY(status);
    TRY(choose_pool(member));
    *out_pool = member->pool;
    return STATUS_OK;
}

Status member_end(Member *member, Status status)
{
    Crew *crew = member->crew;
    give_up_turn(member);
    if (member->berth)
        atomic_store(&member->berth->is_taken, false);
    crew->busy_count--;
    pthread_mutex_lock(&crew->lock);
    bool is_first_failure = status_failed(status) && !crew->failure;
    if (is_first_failure) {
        crew->failure = status_annotate(status_copy(status), "device %d failed", device_id(member));
    } else if (status_failed(status) && status_code(status) == CODE_CANCELLED) {
        status_free(status);
        status = status_copy(crew->failure);
    }
    member->cancelled = NULL;
    member->state = MEMBER_GONE;
    crew->arrivals++;
    for (Member *other = crew->members; other < crew->members + crew->member_count; other++) {
        if (is_first_failure && other->cancelled)
            *other->cancelled = true;
        if (other->state == MEMBER_WAITING)
            pthread_cond_signal(&other->wake);
    }
    pthread_mutex_unlock(&crew->lock);

    if (is_first_failure && crew->is_awaited_afar)
        job_abort(crew->platform->job, status);
    crew_release(crew);
    return status;
}

void member_pause(Member *member)
{
    member->state = MEMBER_IN_CALL;
    member->crew->busy_count--;
    give_up_turn(member);
}

void member_resume(Member *member)
{
    member->crew->busy_count++;
    member->state = MEMBER_COMPUTING;
    take_turn(member);
}

/* A member of the group that is not at the meeting yet, or NULL. One that is gone comes first. */
static const Member *find_absent(const Member *member, IntList group)
{
    const Member *absent = NULL;
    for (int i = 0; i < group.count; i++) {
        const Member *other = member->crew->by_place[group.at[i]];
        if (other &&
            (other->state != MEMBER_WAITING ||
             other->awaited->signature != member->awaited->signature) &&
            (!absent || other->state == MEMBER_GONE))
            absent = other;
    }
    return absent;
}

static int count_members(const Crew *crew, MemberState state)
{
    int count = 0;
    for (int i = 0; i < crew->member_count; i++)
        count += crew->members[i].state == state;
    return count;
}

/* For a waiting member. Success means that it should wait on. */
static Status reason_to_give_up(const Member *member, IntList group, bool is_overdue)
{
    const Crew *crew = member->crew;
    TRY(status_copy(crew->failure));
    if (*member->cancelled)
        return status_error(CODE_CANCELLED, "it was cancelled while it waited for other devices");
    const Member *absent = find_absent(member, group);
    if (absent->state == MEMBER_GONE)
        return status_error(CODE_FAILED_PRECONDITION,
                            "device %d finished the program without joining this collective",
                            device_id(absent));
    if (count_members(crew, MEMBER_WAITING) + count_members(crew, MEMBER_GONE) ==
        crew->member_count)
        return status_error(
            CODE_FAILED_PRECONDITION,
            "device %d is waiting in another collective (%s), and neither can go on",
            device_id(absent), hlo_op_name(absent->awaited->op));
    /* The leader of a sharded program may compute for as long as it would on one device. */
    if (is_overdue &&
        !(member->awaited->op == HLO_RESHARD && count_members(crew, MEMBER_COMPUTING) > 0))
        return status_error(CODE_DEADLINE_EXCEEDED,
                            "device %d did not arrive within %d s: it is stuck, or else "
                            "XLA_EXEC_TIMEOUT is too short",
                            device_id(absent), crew->platform->options.timeout);
    return STATUS_OK;
}

/* With a thread for each member, the others are likely to be only moments behind. */
static void spin(Member *member)
{
    Crew *crew = member->crew;
    if (crew->member_count > thread_pool_size(crew->platform->pool))
        return;
    pthread_mutex_unlock(&crew->lock);
    for (int64_t end = os_clock_now() + SPIN_TIME;
         member->state != MEMBER_COMPUTING && os_clock_now() < end;)
        os_yield();
    pthread_mutex_lock(&crew->lock);
}

/* The time limit starts afresh whenever any member gets somewhere, since they take turns. */
static Status await_others(Member *member, IntList group)
{
    Crew *crew = member->crew;
    crew->busy_count--;
    give_up_turn(member);
    spin(member);
    for (int64_t arrivals = -1, deadline = 0; member->state != MEMBER_COMPUTING;) {
        int64_t now = os_clock_now();
        deadline = arrivals == crew->arrivals
                       ? deadline
                       : now + (int64_t)crew->platform->options.timeout * SECOND;
        arrivals = crew->arrivals;
        Status status = member->state == MEMBER_WAITING
                            ? reason_to_give_up(member, group, now > deadline)
                            : STATUS_OK;
        if (status_failed(status)) {
            member->state = MEMBER_COMPUTING;
            crew->busy_count++;
            return status;
        }
        os_condition_wait(&member->wake, &crew->lock, now + WATCH_INTERVAL);
    }
    return member->outcome;
}

static Status hold_meeting(Member *member, IntList group)
{
    Crew *crew = member->crew;
    const Collective *collective = member->awaited;
    Meeting meeting = {collective,
                       group,
                       crew->parties,
                       &crew->parties[member->place],
                       collective->is_ring[member->place],
                       member->pool,
                       NULL,
                       member->cancelled};
    for (int i = 0; i < group.count; i++) {
        if (crew->by_place[group.at[i]])
            crew->by_place[group.at[i]]->state = MEMBER_MEETING;
        else
            meeting.job = crew->platform->job;
    }
    pthread_mutex_unlock(&crew->lock);
    /* Another process may first need a member of this one, which needs a turn. */
    if (meeting.job)
        give_up_turn(member);
    Status status =
        collective->op == HLO_ALL_REDUCE ? meeting_reduce(&meeting) : meeting_move(&meeting);
    pthread_mutex_lock(&crew->lock);

    for (int i = 0; i < group.count; i++) {
        Member *other = crew->by_place[group.at[i]];
        if (!other || other == member)
            continue;
        other->outcome = status_copy(status);
        other->state = MEMBER_COMPUTING;
        crew->busy_count++;
        pthread_cond_signal(&other->wake);
    }
    member->state = MEMBER_COMPUTING;
    return status;
}

Status member_meet(Member *member, const Collective *collective, const Literal *arrays)
{
    Crew *crew = member->crew;
    IntList group = collective->groups[member->place];
    if (group.count == 0)
        return collective_clear_results(collective, crew->parties[member->place].device, arrays);
    pthread_mutex_lock(&crew->lock);
    crew->parties[member->place].arrays = arrays;
    crew->arrivals++;
    member->awaited = collective;
    member->state = MEMBER_WAITING;
    Status status =
        find_absent(member, group) ? await_others(member, group) : hold_meeting(member, group);
    pthread_mutex_unlock(&crew->lock);
    take_turn(member);
    return status;
}
