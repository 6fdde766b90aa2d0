/* A participant's turns at computing, and its rendezvous. The last of a group to arrive does the
 * work for all, so each of the others sleeps at most once. */

#include "base/integer.h"
#include "base/os.h"
#include "runtime/collectives/clique_state.h"
#include "runtime/collectives/communicator.h"

enum {
    SPIN_TIME = 200 * MICROSECOND,
    WATCH_INTERVAL = 50 * MILLISECOND, /* how often a sleeper looks at the clock and its flag */
};

static int device_id(const Participant *participant)
{
    return participant->clique->devices[participant->place].id;
}

static void take_turn(Participant *participant)
{
    while (!participant->is_alone && !participant->has_turn)
        participant->has_turn = sem_wait(&participant->clique->turns) == 0;
}

static void give_up_turn(Participant *participant)
{
    if (participant->has_turn)
        sem_post(&participant->clique->turns);
    participant->has_turn = false;
}

static Status choose_pool(Participant *participant)
{
    Clique *clique = participant->clique;
    Platform *platform = clique->platform;
    participant->pool = platform->pool;
    DeviceSlot *slot =
        &platform->clique_resources->slots[clique->devices[participant->place].local->ordinal];
    if (participant->is_alone || clique->participant_count == 1 ||
        atomic_exchange(&slot->is_taken, true))
        return STATUS_OK;
    participant->slot = slot;
    int size = (int)max_int(thread_pool_size(platform->pool) / clique->participant_count, 1);
    if (slot->size != size) {
        thread_pool_destroy(slot->pool);
        slot->pool = NULL;
        slot->size = 0;
        TRY(thread_pool_create(size, &slot->pool));
        slot->size = size;
    }
    thread_pool_share(slot->pool, platform->pool, &clique->busy_count);
    participant->pool = slot->pool;
    return STATUS_OK;
}

Status participant_begin(Participant *participant, bool is_alone, atomic_bool *cancelled,
                         ThreadPool **out_pool)
{
    Clique *clique = participant->clique;
    participant->is_alone = is_alone;
    take_turn(participant);
    pthread_mutex_lock(&clique->lock);
    participant->state = PARTICIPANT_COMPUTING;
    participant->cancelled = cancelled;
    Status status = status_copy(clique->failure);
    pthread_mutex_unlock(&clique->lock);
    TRY(status);
    TRY(choose_pool(participant));
    *out_pool = participant->pool;
    return STATUS_OK;
}

Status participant_end(Participant *participant, Status status)
{
    Clique *clique = participant->clique;
    give_up_turn(participant);
    if (participant->slot)
        atomic_store(&participant->slot->is_taken, false);
    clique->busy_count--;
    pthread_mutex_lock(&clique->lock);
    bool is_first_failure = status_failed(status) && !clique->failure;
    if (is_first_failure) {
        clique->failure =
            status_annotate(status_copy(status), "device %d failed", device_id(participant));
    } else if (status_failed(status) && status_code(status) == CODE_CANCELLED) {
        status_free(status);
        status = status_copy(clique->failure);
    }
    participant->cancelled = NULL;
    participant->state = PARTICIPANT_GONE;
    clique->arrivals++;
    for (Participant *other = clique->participants;
         other < clique->participants + clique->participant_count; other++) {
        if (is_first_failure && other->cancelled)
            *other->cancelled = true;
        if (other->state == PARTICIPANT_WAITING)
            pthread_cond_signal(&other->wake);
    }
    pthread_mutex_unlock(&clique->lock);

    if (is_first_failure && clique->spans_processes)
        communicator_abort(clique->platform->communicator, status);
    clique_release(clique);
    return status;
}

void participant_pause(Participant *participant)
{
    participant->state = PARTICIPANT_IN_CALL;
    participant->clique->busy_count--;
    give_up_turn(participant);
}

void participant_resume(Participant *participant)
{
    participant->clique->busy_count++;
    participant->state = PARTICIPANT_COMPUTING;
    take_turn(participant);
}

/* A participant of the group that is not at the rendezvous yet, or NULL. One that is gone comes
 * first. */
static const Participant *find_absent(const Participant *participant, IntList group)
{
    const Participant *absent = NULL;
    for (int i = 0; i < group.count; i++) {
        const Participant *other = participant->clique->by_place[group.at[i]];
        if (other &&
            (other->state != PARTICIPANT_WAITING ||
             other->awaited->signature != participant->awaited->signature) &&
            (!absent || other->state == PARTICIPANT_GONE))
            absent = other;
    }
    return absent;
}

static int count_participants(const Clique *clique, ParticipantState state)
{
    int count = 0;
    for (int i = 0; i < clique->participant_count; i++)
        count += clique->participants[i].state == state;
    return count;
}

/* For a waiting participant. Success means that it should wait on. */
static Status reason_to_give_up(const Participant *participant, IntList group, bool is_overdue)
{
    const Clique *clique = participant->clique;
    TRY(status_copy(clique->failure));
    if (*participant->cancelled)
        return status_error(CODE_CANCELLED, "it was cancelled while it waited for other devices");
    const Participant *absent = find_absent(participant, group);
    if (absent->state == PARTICIPANT_GONE)
        return status_error(CODE_FAILED_PRECONDITION,
                            "device %d finished the program without joining this collective",
                            device_id(absent));
    if (count_participants(clique, PARTICIPANT_WAITING) +
            count_participants(clique, PARTICIPANT_GONE) ==
        clique->participant_count)
        return status_error(
            CODE_FAILED_PRECONDITION,
            "device %d is waiting in another collective (%s), and neither can go on",
            device_id(absent), hlo_op_name(absent->awaited->op));
    if (is_overdue)
        return status_error(CODE_DEADLINE_EXCEEDED,
                            "device %d did not arrive within %d s: it is stuck, or else "
                            "XLA_EXEC_TIMEOUT is too short",
                            device_id(absent), clique->platform->options.timeout);
    return STATUS_OK;
}

/* With a thread for each participant, the others are likely to be only moments behind. */
static void spin(Participant *participant)
{
    Clique *clique = participant->clique;
    if (clique->participant_count > thread_pool_size(clique->platform->pool))
        return;
    pthread_mutex_unlock(&clique->lock);
    for (int64_t end = os_clock_now() + SPIN_TIME;
         participant->state != PARTICIPANT_COMPUTING && os_clock_now() < end;)
        os_yield();
    pthread_mutex_lock(&clique->lock);
}

/* The time limit starts afresh whenever any participant gets somewhere, since they take turns. */
static Status await_others(Participant *participant, IntList group)
{
    Clique *clique = participant->clique;
    clique->busy_count--;
    give_up_turn(participant);
    spin(participant);
    for (int64_t arrivals = -1, deadline = 0; participant->state != PARTICIPANT_COMPUTING;) {
        int64_t now = os_clock_now();
        deadline = arrivals == clique->arrivals
                       ? deadline
                       : now + (int64_t)clique->platform->options.timeout * SECOND;
        arrivals = clique->arrivals;
        Status status = participant->state == PARTICIPANT_WAITING
                            ? reason_to_give_up(participant, group, now > deadline)
                            : STATUS_OK;
        if (status_failed(status)) {
            participant->state = PARTICIPANT_COMPUTING;
            clique->busy_count++;
            return status;
        }
        os_condition_wait(&participant->wake, &clique->lock, now + WATCH_INTERVAL);
    }
    return participant->outcome;
}

static Status hold_rendezvous(Participant *participant, IntList group)
{
    Clique *clique = participant->clique;
    const Collective *collective = participant->awaited;
    Rendezvous rendezvous = {collective,
                             group,
                             clique->devices,
                             &clique->devices[participant->place],
                             collective->is_ring[participant->place],
                             participant->pool,
                             NULL,
                             participant->cancelled};
    for (int i = 0; i < group.count; i++) {
        if (clique->by_place[group.at[i]])
            clique->by_place[group.at[i]]->state = PARTICIPANT_IN_RENDEZVOUS;
        else
            rendezvous.communicator = clique->platform->communicator;
    }
    pthread_mutex_unlock(&clique->lock);
    /* Another process may first need a participant of this one, which needs a turn. */
    if (rendezvous.communicator)
        give_up_turn(participant);
    Status status = collective->op == HLO_ALL_REDUCE ? rendezvous_reduce(&rendezvous)
                                                     : rendezvous_move(&rendezvous);
    pthread_mutex_lock(&clique->lock);

    for (int i = 0; i < group.count; i++) {
        Participant *other = clique->by_place[group.at[i]];
        if (!other || other == participant)
            continue;
        other->outcome = status_copy(status);
        other->state = PARTICIPANT_COMPUTING;
        clique->busy_count++;
        pthread_cond_signal(&other->wake);
    }
    participant->state = PARTICIPANT_COMPUTING;
    return status;
}

Status participant_rendezvous(Participant *participant, const Collective *collective,
                              const Literal *arrays)
{
    Clique *clique = participant->clique;
    IntList group = collective->groups[participant->place];
    if (group.count == 0)
        return collective_clear_results(collective, clique->devices[participant->place].local,
                                        arrays);
    pthread_mutex_lock(&clique->lock);
    clique->devices[participant->place].arrays = arrays;
    clique->arrivals++;
    participant->awaited = collective;
    participant->state = PARTICIPANT_WAITING;
    Status status = find_absent(participant, group) ? await_others(participant, group)
                                                    : hold_rendezvous(participant, group);
    pthread_mutex_unlock(&clique->lock);
    take_turn(participant);
    return status;
}
