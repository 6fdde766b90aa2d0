#include "runtime/collectives/mpi.h"

#include <string.h>

#include "base/integer.h"
#include "base/os.h"

#define FUNCTION(name) "MPI_" #name, offsetof(Mpi, name)

static const struct {
    const char *name;
    size_t offset;
} symbols[] = {
    {"ompi_mpi_comm_world", offsetof(Mpi, world)},
    {"ompi_mpi_byte", offsetof(Mpi, byte)},
    {"ompi_mpi_errors_return", offsetof(Mpi, errors_return)},
    {FUNCTION(Initialized)},
    {FUNCTION(Finalized)},
    {FUNCTION(Init_thread)},
    {FUNCTION(Query_thread)},
    {FUNCTION(Finalize)},
    {FUNCTION(Comm_rank)},
    {FUNCTION(Comm_size)},
    {FUNCTION(Comm_dup)},
    {FUNCTION(Comm_set_errhandler)},
    {FUNCTION(Isend)},
    {FUNCTION(Irecv)},
    {FUNCTION(Test)},
    {FUNCTION(Error_string)},
};

static Status lacks_library(const char *cause)
{
    return status_error(CODE_FAILED_PRECONDITION,
                        "running on several processes needs Open MPI (%s): install the package "
                        "openmpi-bin, or set XLA_EXEC_MPI to its libmpi.so",
                        cause);
}

Status mpi_load(const char *path, Mpi *out_mpi)
{
    /* Open MPI's own plugins look for its symbols among the global ones. */
    OsLibrary *library = os_library_open(*path ? path : "libmpi.so.40", OS_LOAD_GLOBAL);
    if (!library)
        return lacks_library(os_library_error());
    for (int i = 0; i < COUNT_OF(symbols); i++) {
        void *address = os_library_find(library, symbols[i].name);
        if (!address)
            return lacks_library(os_library_error());
        memcpy((char *)out_mpi + symbols[i].offset, &address, sizeof address);
    }
    return STATUS_OK;
}

Status mpi_status(const Mpi *mpi, int code)
{
    char message[MPI_MESSAGE_SIZE] = "";
    int length;
    if (code == 0)
        return STATUS_OK;
    mpi->Error_string(code, message, &length);
    return status_error(CODE_UNAVAILABLE, "MPI failed: %s", message);
}
