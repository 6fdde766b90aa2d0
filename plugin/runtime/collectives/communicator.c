/* Starting a communicator. MPI's own start has no time limit, so the processes first make sure,
 * through the store, that all of them are there and have the library. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/os.h"
#include "runtime/collectives/communicator_state.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Communicator *the_communicator;
static int attempts; /* the store takes each key once */

/* Tells the others a number, or why there is none, and learns theirs. Consumes `status`. */
static Status share(const KeyValueStore *store, int seconds, const char *topic, Status status,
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

static Status start_mpi(Communicator *communicator, int *out_rank)
{
    const Mpi *mpi = &communicator->mpi;
    int is_started, level, size;
    TRY(mpi_status(mpi, mpi->Initialized(&is_started)));
    TRY(mpi_status(mpi, is_started ? mpi->Query_thread(&level)
                                   : mpi->Init_thread(NULL, NULL, MPI_LEVEL_MULTIPLE, &level)));
    communicator->owns_mpi = !is_started;
    if (level < MPI_LEVEL_SERIALIZED)
        return status_error(CODE_FAILED_PRECONDITION,
                            "MPI was started without support for threads");
    TRY(mpi_status(mpi, mpi->Comm_size(mpi->world, &size)));
    if (size != communicator->process_count)
        return status_error(CODE_FAILED_PRECONDITION,
                            "the job has %d processes, but MPI knows of %d: start them with mpirun "
                            "-n %d, and if XLA_EXEC_MPI is set, with the mpirun of that library",
                            communicator->process_count, size, communicator->process_count);
    return mpi_status(mpi, mpi->Comm_rank(mpi->world, out_rank));
}

static Status start(Communicator *communicator, const KeyValueStore *store, const Options *options,
                    int *numbers)
{
    TRY(share(store, communicator->timeout, "devices", mpi_load(options->mpi, &communicator->mpi),
              options->devices, numbers));
    for (int i = 0; i < communicator->process_count; i++)
        communicator->processes[i + 1].first_device =
            communicator->processes[i].first_device + numbers[i];

    int rank = 0;
    Status status = start_mpi(communicator, &rank);
    TRY(share(store, communicator->timeout, "rank", status, rank, numbers));
    for (int i = 0; i < communicator->process_count; i++)
        communicator->processes[i].rank = numbers[i];

    const Mpi *mpi = &communicator->mpi;
    TRY(mpi_status(mpi, mpi->Comm_dup(mpi->world, &communicator->handle)));
    TRY(mpi_status(mpi, mpi->Comm_set_errhandler(communicator->handle, mpi->errors_return)));
    return communicator_listen(communicator);
}

/* mpirun takes a process that does not finalize for a failed one, but finalizing waits for all. */
static void finish(void)
{
    int is_finished = 0;
    if (the_communicator->pid != os_process_id() ||
        the_communicator->mpi.Finalized(&is_finished) != 0 || is_finished)
        return;
    if (communicator_leave(the_communicator) && the_communicator->owns_mpi)
        the_communicator->mpi.Finalize();
}

static Status create_communicator(const KeyValueStore *store, const Options *options)
{
    size_t count = (size_t)store->process_count;
    Communicator *communicator =
        memory_allocate_zeroed(1, sizeof *communicator + (count + 1) * sizeof(ProcessState));
    int *numbers = memory_allocate_zeroed(count, sizeof *numbers);
    Status status = communicator && numbers ? STATUS_OK : status_out_of_memory();
    if (communicator && numbers) {
        *communicator = (Communicator){.pid = os_process_id(),
                                       .process = store->process,
                                       .process_count = store->process_count,
                                       .timeout = options->timeout,
                                       .lock = PTHREAD_MUTEX_INITIALIZER};
        attempts++;
        status = start(communicator, store, options, numbers);
    }
    memory_free(numbers);
    if (status_failed(status)) {
        memory_free(communicator);
        return status;
    }
    the_communicator = communicator;
    atexit(finish);
    return STATUS_OK;
}

Status communicator_join(const KeyValueStore *store, const Options *options,
                         Communicator **out_communicator)
{
    if (store->process < 0 || store->process >= store->process_count)
        return status_error(CODE_INVALID_ARGUMENT, "a job of %d processes has no process %d",
                            store->process_count, store->process);
    pthread_mutex_lock(&lock);
    Status status = the_communicator ? STATUS_OK : create_communicator(store, options);
    const Communicator *communicator = *out_communicator = the_communicator;
    pthread_mutex_unlock(&lock);
    TRY(status);
    if (communicator->process != store->process ||
        communicator->process_count != store->process_count ||
        communicator_first_device(communicator, communicator->process + 1) -
                communicator_first_device(communicator, communicator->process) !=
            options->devices)
        return status_error(CODE_FAILED_PRECONDITION,
                            "this process has joined another job, or with other devices, and MPI "
                            "cannot start twice");
    return STATUS_OK;
}

int communicator_process(const Communicator *communicator)
{
    return communicator ? communicator->process : 0;
}

int communicator_process_count(const Communicator *communicator)
{
    return communicator ? communicator->process_count : 1;
}

int communicator_first_device(const Communicator *communicator, int process)
{
    return communicator ? communicator->processes[process].first_device : 0;
}

int communicator_process_of(const Communicator *communicator, int device_id)
{
    int low = 0, high = communicator_process_count(communicator) - 1;
    while (low < high) {
        int middle = (low + high + 1) / 2;
        if (communicator_first_device(communicator, middle) <= device_id)
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}
