/* A job's messages. All calls of MPI here return at once, and we do the waiting, with a limit. */
#include <stdio.h>
#include <string.h>

#include "base/os.h"
#include "runtime/collectives/job_state.h"

enum {
    NOTICE_TAG = 0, /* a message's tag is one more than the caller's */
    SPIN_TIME = 20 * MICROSECOND,
    YIELD_TIME = 20 * MILLISECOND,
    NAP_TIME = 200 * MICROSECOND,
    /* What is on its way when a notice comes gets this long to arrive. */
    GRACE_TIME = 250 * MILLISECOND,
};

/* Lets others have the processor, the more so the longer nothing has happened. */
static void relax(Job *job, int64_t waited)
{
    pthread_mutex_unlock(&job->lock);
    if (waited > YIELD_TIME)
        os_sleep(NAP_TIME);
    else if (waited > SPIN_TIME)
        os_yield();
    pthread_mutex_lock(&job->lock);
}

/* A request is set to NULL when it is done. */
static Status test(Job *job, void **request)
{
    int is_done = 0;
    if (*request)
        TRY(mpi_status(&job->mpi, job->mpi.Test(request, &is_done, NULL)));
    *request = is_done ? NULL : *request;
    return STATUS_OK;
}

static Status post(Job *job, Message *message, int tag)
{
    const Mpi *mpi = &job->mpi;
    int rank = job->processes[message->process].rank;
    return mpi_status(mpi, message->is_sent
                               ? mpi->Isend(message->data, message->size, mpi->byte, rank, tag,
                                            job->communicator, &message->request)
                               : mpi->Irecv(message->data, message->size, mpi->byte, rank, tag,
                                            job->communicator, &message->request));
}

Status job_listen(Job *job)
{
    for (int i = 0; i < job->process_count; i++) {
        Message message = {i, .data = &job->processes[i].notice, .size = sizeof(Notice)};
        if (i != job->process)
            TRY(post(job, &message, NOTICE_TAG));
        job->processes[i].notice_request = message.request;
    }
    return STATUS_OK;
}

/* Returns whether all were sent and, if `awaits_replies`, every other process left in peace. */
static bool send_farewells(Job *job, int64_t patience, bool awaits_replies)
{
    for (int i = 0; i < job->process_count; i++) {
        Message message = {i, .is_sent = true, .data = &job->farewell, .size = sizeof(Notice)};
        if (i != job->process)
            status_free(post(job, &message, NOTICE_TAG));
        job->processes[i].farewell_request = message.request;
    }
    for (int64_t start = os_clock_now(), now = start; now - start < patience;
         now = os_clock_now()) {
        bool is_done = true;
        for (JobProcess *other = job->processes; other < job->processes + job->process_count;
             other++) {
            status_free(test(job, &other->farewell_request));
            status_free(test(job, &other->notice_request));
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

bool job_leave(Job *job)
{
    pthread_mutex_lock(&job->lock);
    bool is_peaceful = !job->failure && send_farewells(job, (int64_t)job->timeout * SECOND, true);
    if (!job->failure)
        job->failure = status_error(CODE_CANCELLED, "the process is exiting");
    pthread_mutex_unlock(&job->lock);
    return is_peaceful;
}

/* This is the last that MPI hears from us, so it never again touches the arrays of the messages
 * that we give up on. */
static void break_job(Job *job, Status cause)
{
    if (job->failure)
        return;
    job->failure = status_annotate(status_copy(cause), "the job has failed");
    snprintf(job->farewell.cause, sizeof job->farewell.cause, "%s", status_message(cause));
    send_farewells(job, GRACE_TIME, false);
}

void job_abort(Job *job, Status cause)
{
    pthread_mutex_lock(&job->lock);
    break_job(job, cause);
    pthread_mutex_unlock(&job->lock);
}

/* Fails if any process has, or if `awaited` has left. */
static Status read_notices(Job *job, int awaited)
{
    for (int i = 0; i < job->process_count; i++) {
        JobProcess *other = &job->processes[i];
        TRY(test(job, &other->notice_request));
        if (!other->notice_request && *other->notice.cause)
            return status_error(CODE_ABORTED, "process %d failed: %.*s", i, (int)sizeof(Notice),
                                other->notice.cause);
    }
    return job->processes[awaited].notice_request
               ? STATUS_OK
               : status_error(CODE_ABORTED, "process %d exited without joining this collective",
                              awaited);
}

static Status await(Job *job, Message *message, const atomic_bool *cancelled)
{
    for (int64_t start = 0;;) {
        TRY(status_copy(job->failure));
        TRY(test(job, &message->request));
        if (!message->request)
            break;
        int64_t now = os_clock_now(), waited = now - (start = start ? start : now);
        if (waited > GRACE_TIME) {
            TRY(read_notices(job, message->process));
            if (*cancelled)
                return status_error(CODE_CANCELLED,
                                    "it was cancelled while it waited for process %d",
                                    message->process);
        }
        if (waited > (int64_t)job->timeout * SECOND)
            return status_error(CODE_DEADLINE_EXCEEDED,
                                "process %d did not answer within %d s: it has died or is stuck, "
                                "or else XLA_EXEC_TIMEOUT is too short",
                                message->process, job->timeout);
        relax(job, waited);
    }
    if (message->expected && memcmp(message->data, message->expected, (size_t)message->size) != 0)
        return status_error(
            CODE_FAILED_PRECONDITION,
            "process %d is in another collective: all must run the same programs in the same order",
            message->process);
    return STATUS_OK;
}

static Status exchange(Job *job, int count, Message *messages, const atomic_bool *cancelled)
{
    TRY(status_copy(job->failure));
    for (int i = 0; i < count; i++)
        TRY(post(job, &messages[i], messages[i].tag + 1));
    for (int i = 0; i < count; i++)
        TRY(await(job, &messages[i], cancelled));
    return STATUS_OK;
}

Status job_exchange(Job *job, int count, Message *messages, const atomic_bool *cancelled)
{
    pthread_mutex_lock(&job->lock);
    Status status = exchange(job, count, messages, cancelled);
    if (status_failed(status))
        break_job(job, status);
    pthread_mutex_unlock(&job->lock);
    return status;
}
