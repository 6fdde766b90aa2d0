/* A communicator's messages. All calls of MPI here return at once, and we do the waiting, with a
 * limit. */
#include <stdio.h>
#include <string.h>

#include "base/os.h"
#include "runtime/collectives/communicator_state.h"

enum {
    NOTICE_TAG = 0, /* a message's tag is one more than the caller's */
    SPIN_TIME = 20 * MICROSECOND,
    YIELD_TIME = 20 * MILLISECOND,
    NAP_TIME = 200 * MICROSECOND,
    /* What is on its way when a notice comes gets this long to arrive. */
    GRACE_TIME = 250 * MILLISECOND,
};

/* Lets others have the processor, the more so the longer nothing has happened. */
static void relax(Communicator *communicator, int64_t waited)
{
    pthread_mutex_unlock(&communicator->lock);
    if (waited > YIELD_TIME)
        os_sleep(NAP_TIME);
    else if (waited > SPIN_TIME)
        os_yield();
    pthread_mutex_lock(&communicator->lock);
}

/* A request is set to NULL when it is done. */
static Status test(Communicator *communicator, void **request)
{
    int is_done = 0;
    const Mpi *mpi = &communicator->mpi;
    if (*request)
        TRY(mpi_status(mpi, mpi->Test(request, &is_done, mpi->no_status)));
    *request = is_done ? NULL : *request;
    return STATUS_OK;
}

static Status post(Communicator *communicator, Message *message, int tag)
{
    const Mpi *mpi = &communicator->mpi;
    int rank = communicator->processes[message->process].rank;
    return mpi_status(mpi, message->is_sent
                               ? mpi->Isend(message->data, message->size, mpi->byte, rank, tag,
                                            communicator->handle, &message->request)
                               : mpi->Irecv(message->data, message->size, mpi->byte, rank, tag,
                                            communicator->handle, &message->request));
}

Status communicator_listen(Communicator *communicator)
{
    for (int i = 0; i < communicator->process_count; i++) {
        Message message = {i, .data = &communicator->processes[i].notice, .size = sizeof(Notice)};
        if (i != communicator->process)
            TRY(post(communicator, &message, NOTICE_TAG));
        communicator->processes[i].notice_request = message.request;
    }
    return STATUS_OK;
}

/* Returns whether all were sent and, if `awaits_replies`, every other process left in peace. */
static bool send_farewells(Communicator *communicator, int64_t patience, bool awaits_replies)
{
    for (int i = 0; i < communicator->process_count; i++) {
        Message message = {i, .is_sent = true, .data = &communicator->farewell,
                           .size = sizeof(Notice)};
        if (i != communicator->process)
            status_free(post(communicator, &message, NOTICE_TAG));
        communicator->processes[i].farewell_request = message.request;
    }
    for (int64_t start = os_clock_now(), now = start; now - start < patience;
         now = os_clock_now()) {
        bool is_done = true;
        for (ProcessState *other = communicator->processes;
             other < communicator->processes + communicator->process_count; other++) {
            status_free(test(communicator, &other->farewell_request));
            status_free(test(communicator, &other->notice_request));
            if (awaits_replies && !other->notice_request && *other->notice.cause)
                return false;
            is_done &= !other->farewell_request && !(awaits_replies && other->notice_request);
        }
        if (is_done)
            return true;
        os_sleep(NAP_TIME);
    }
    return false;
}

bool communicator_leave(Communicator *communicator)
{
    pthread_mutex_lock(&communicator->lock);
    bool is_peaceful = !communicator->failure &&
                       send_farewells(communicator, (int64_t)communicator->timeout * SECOND, true);
    if (!communicator->failure)
        communicator->failure = status_error(CODE_CANCELLED, "the process is exiting");
    pthread_mutex_unlock(&communicator->lock);
    return is_peaceful;
}

/* This is the last that MPI hears from us, so it never again touches the arrays of the messages
 * that we give up on. */
static void break_communicator(Communicator *communicator, Status cause)
{
    if (communicator->failure)
        return;
    communicator->failure = status_annotate(status_copy(cause), "the job has failed");
    snprintf(communicator->farewell.cause, sizeof communicator->farewell.cause, "%s",
             status_message(cause));
    send_farewells(communicator, GRACE_TIME, false);
}

void communicator_abort(Communicator *communicator, Status cause)
{
    pthread_mutex_lock(&communicator->lock);
    break_communicator(communicator, cause);
    pthread_mutex_unlock(&communicator->lock);
}

/* Fails if any process has, or if `awaited` has left. */
static Status read_notices(Communicator *communicator, int awaited)
{
    for (int i = 0; i < communicator->process_count; i++) {
        ProcessState *other = &communicator->processes[i];
        TRY(test(communicator, &other->notice_request));
        if (!other->notice_request && *other->notice.cause)
            return status_error(CODE_ABORTED, "process %d failed: %.*s", i, (int)sizeof(Notice),
                                other->notice.cause);
    }
    return communicator->processes[awaited].notice_request
               ? STATUS_OK
               : status_error(CODE_ABORTED, "process %d exited without joining this collective",
                              awaited);
}

static Status await(Communicator *communicator, Message *message, const atomic_bool *cancelled)
{
    for (int64_t start = 0;;) {
        TRY(status_copy(communicator->failure));
        TRY(status_annotate(test(communicator, &message->request), "process %d may have died",
                            message->process));
        if (!message->request)
            break;
        int64_t now = os_clock_now(), waited = now - (start = start ? start : now);
        if (waited > GRACE_TIME) {
            TRY(read_notices(communicator, message->process));
            if (*cancelled)
                return status_error(CODE_CANCELLED,
                                    "it was cancelled while it waited for process %d",
                                    message->process);
        }
        if (waited > (int64_t)communicator->timeout * SECOND)
            return status_error(CODE_DEADLINE_EXCEEDED,
                                "process %d did not answer within %d s: it has died or is stuck, "
                                "or else XLA_EXEC_TIMEOUT is too short",
                                message->process, communicator->timeout);
        relax(communicator, waited);
    }
    if (message->expected && memcmp(message->data, message->expected, (size_t)message->size) != 0)
        return status_error(
            CODE_FAILED_PRECONDITION,
            "process %d is in another collective: all must run the same programs in the same order",
            message->process);
    return STATUS_OK;
}

static Status exchange(Communicator *communicator, int count, Message *messages,
                       const atomic_bool *cancelled)
{
    TRY(status_copy(communicator->failure));
    for (int i = 0; i < count; i++)
        TRY(post(communicator, &messages[i], messages[i].tag + 1));
    for (int i = 0; i < count; i++)
        TRY(await(communicator, &messages[i], cancelled));
    return STATUS_OK;
}

Status communicator_exchange(Communicator *communicator, int count, Message *messages,
                             const atomic_bool *cancelled)
{
    pthread_mutex_lock(&communicator->lock);
    Status status = exchange(communicator, count, messages, cancelled);
    if (status_failed(status))
        break_communicator(communicator, status);
    pthread_mutex_unlock(&communicator->lock);
    return status;
}
