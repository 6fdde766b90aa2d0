/* Starting a job. MPI's own start has no time limit, so the processes first make sure, through the
 * store, that all of them are there and have the library. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/os.h"
#include "runtime/collectives/job_state.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Job *the_job;
static int attempts; /* the store takes each key once */

/* Tells the others a number, or why there is none, and learns theirs. Consumes `status`. */
static Status share(const JobStore *store, int seconds, const char *topic, Status status,
                    int number, int *out_numbers)
{
    char key[64], value[STORE_VALUE_SIZE];
    snprintf(key, sizeof key, "xla_exec/%d/%s/%d", attempts, topic, store->process);
    if (status_failed(status))
        snprintf(value, sizeof value, "!%s", status_message(status));
    else
        snprintf(value, sizeof value, "%d", number);
    Status put = store->put(store->context, key, value);
    if (status_failed(status)) {
        status_free(put);
        return status;
    }
    TRY(put);
    for (int i = 0; i < store->process_count; i++) {
        snprintf(key, sizeof key, "xla_exec/%d/%s/%d", attempts, topic, i);
        TRY(status_annotate(store->get(store->context, key, seconds, value),
                            "process %d did not join the job within %d s (XLA_EXEC_TIMEOUT)", i,
                            seconds));
        if (*value == '!')
            return status_error(CODE_ABORTED, "process %d failed: %s", i, value + 1);
        out_numbers[i] = (int)strtol(value, NULL, 10);
    }
    return STATUS_OK;
}

static Status start_mpi(Job *job, int *out_rank)
{
    const Mpi *mpi = &job->mpi;
    int is_started, level, size;
    TRY(mpi_status(mpi, mpi->Initialized(&is_started)));
    TRY(mpi_status(mpi, is_started ? mpi->Query_thread(&level)
                                   : mpi->Init_thread(NULL, NULL, MPI_LEVEL_MULTIPLE, &level)));
    job->owns_mpi = !is_started;
    if (level < MPI_LEVEL_SERIALIZED)
        return status_error(CODE_FAILED_PRECONDITION,
                            "MPI was started without support for threads");
    TRY(mpi_status(mpi, mpi->Comm_size(mpi->world, &size)));
    if (size != job->process_count)
        return status_error(
            CODE_FAILED_PRECONDITION,
            "the job has %d processes, but MPI knows of %d: start them with mpirun -n %d",
            job->process_count, size, job->process_count);
    return mpi_status(mpi, mpi->Comm_rank(mpi->world, out_rank));
}

static Status start(Job *job, const JobStore *store, const Options *options, int *numbers)
{
    TRY(share(store, job->timeout, "devices", mpi_load(options->mpi, &job->mpi), options->devices,
              numbers));
    for (int i = 0; i < job->process_count; i++)
        job->processes[i + 1].first_device = job->processes[i].first_device + numbers[i];

    int rank = 0;
    Status status = start_mpi(job, &rank);
    TRY(share(store, job->timeout, "rank", status, rank, numbers));
    for (int i = 0; i < job->process_count; i++)
        job->processes[i].rank = numbers[i];

    const Mpi *mpi = &job->mpi;
    TRY(mpi_status(mpi, mpi->Comm_dup(mpi->world, &job->communicator)));
    TRY(mpi_status(mpi, mpi->Comm_set_errhandler(job->communicator, mpi->errors_return)));
    return job_listen(job);
}

/* mpirun takes a process that does not finalize for a failed one, but finalizing waits for all. */
static void finish(void)
{
    int is_finished = 0;
    if (the_job->pid != os_process_id() || the_job->mpi.Finalized(&is_finished) != 0 || is_finished)
        return;
    if (job_leave(the_job) && the_job->owns_mpi)
        the_job->mpi.Finalize();
}

static Status create_job(const JobStore *store, const Options *options)
{
    size_t count = (size_t)store->process_count;
    Job *job = memory_allocate_zeroed(1, sizeof *job + (count + 1) * sizeof(JobProcess));
    int *numbers = memory_allocate_zeroed(count, sizeof *numbers);
    Status status = job && numbers ? STATUS_OK : status_out_of_memory();
    if (job && numbers) {
        *job = (Job){.pid = os_process_id(),
                     .process = store->process,
                     .process_count = store->process_count,
                     .timeout = options->timeout,
                     .lock = PTHREAD_MUTEX_INITIALIZER};
        attempts++;
        status = start(job, store, options, numbers);
    }
    memory_free(numbers);
    if (status_failed(status)) {
        memory_free(job);
        return status;
    }
    the_job = job;
    atexit(finish);
    return STATUS_OK;
}

Status job_join(const JobStore *store, const Options *options, Job **out_job)
{
    if (store->process < 0 || store->process >= store->process_count)
        return status_error(CODE_INVALID_ARGUMENT, "a job of %d processes has no process %d",
                            store->process_count, store->process);
    pthread_mutex_lock(&lock);
    Status status = the_job ? STATUS_OK : create_job(store, options);
    const Job *job = *out_job = the_job;
    pthread_mutex_unlock(&lock);
    TRY(status);
    if (job->process != store->process || job->process_count != store->process_count ||
        job_first_device(job, job->process + 1) - job_first_device(job, job->process) !=
            options->devices)
        return status_error(CODE_FAILED_PRECONDITION,
                            "this process has joined another job, or with other devices, and MPI "
                            "cannot start twice");
    return STATUS_OK;
}

int job_process(const Job *job)
{
    return job ? job->process : 0;
}

int job_process_count(const Job *job)
{
    return job ? job->process_count : 1;
}

int job_first_device(const Job *job, int process)
{
    return job ? job->processes[process].first_device : 0;
}

int job_process_of(const Job *job, int device_id)
{
    int low = 0, high = job_process_count(job) - 1;
    while (low < high) {
        int middle = (low + high + 1) / 2;
        if (job_first_device(job, middle) <= device_id)
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}
