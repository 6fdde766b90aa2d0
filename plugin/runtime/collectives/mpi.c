#include "runtime/collectives/mpi.h"

#include <stdlib.h>
#include <string.h>

#include "base/integer.h"
#include "base/os.h"

#define FUNCTION(name) "MPI_" #name, offsetof(Mpi, name)

static const struct {
    const char *name;
    size_t offset;
} functions[] = {
    {FUNCTION(Initialized)},  {FUNCTION(Finalized)}, {FUNCTION(Init_thread)},
    {FUNCTION(Query_thread)}, {FUNCTION(Finalize)},  {FUNCTION(Comm_rank)},
    {FUNCTION(Comm_size)},    {FUNCTION(Comm_dup)},  {FUNCTION(Comm_set_errhandler)},
    {FUNCTION(Isend)},        {FUNCTION(Irecv)},     {FUNCTION(Test)},
    {FUNCTION(Error_string)},
};

typedef struct {
    const char *name, *package;
    const char *files[4]; /* to the first NULL */
    const char *launcher; /* a variable that its launchers set, and the other family's do not */
} MpiFamily;

/* Slurm sets PMI_RANK if it serves MPICH's protocol, and neither variable if it serves PMIx. */
static const MpiFamily families[] = {
    {"Open MPI", "openmpi-bin", {"libmpi.so.40"}, "OMPI_COMM_WORLD_RANK"},
    {"MPICH", "mpich", {"libmpi.so.12", "libmpich.so.12", "libmpi_cray.so.12"}, "PMI_RANK"},
};

static Status lacks_library(const MpiFamily *family, const char *cause)
{
    return status_error(CODE_FAILED_PRECONDITION,
                        "running on several processes needs %s (%s): install the package %s, or "
                        "set XLA_EXEC_MPI to its library",
                        family ? family->name : "Open MPI or MPICH", cause,
                        family ? family->package : "openmpi-bin or mpich");
}

static OsLibrary *open_family(const MpiFamily *family, OsLoadMode mode)
{
    OsLibrary *library = NULL;
    for (const char *const *file = family->files; *file && !library; file++)
        library = os_library_open(*file, mode);
    return library;
}

static bool is_running(const MpiFamily *family)
{
    OsLibrary *library = open_family(family, OS_LOAD_RESIDENT);
    void *address = library ? os_library_find(library, "MPI_Initialized") : NULL;
    int (*initialized)(int *), is_started = 0;
    memcpy(&initialized, &address, sizeof address);
    return address && initialized(&is_started) == 0 && is_started;
}

/* NULL if nothing tells. */
static const MpiFamily *family_of_job(void)
{
    for (int i = 0; i < COUNT_OF(families); i++)
        if (is_running(&families[i]))
            return &families[i];
    for (int i = 0; i < COUNT_OF(families); i++)
        if (getenv(families[i].launcher))
            return &families[i];
    return NULL;
}

static void *mpich_handle(uintptr_t number)
{
    return (void *)number; /* NOLINT(performance-no-int-to-ptr): it is never followed */
}

static bool find_handles(OsLibrary *library, Mpi *mpi)
{
    if (os_library_find(library, "MPIR_Dup_fn")) { /* which is part of MPICH's interface */
        mpi->world = mpich_handle(0x44000000);
        mpi->byte = mpich_handle(0x4c00010d);
        mpi->errors_return = mpich_handle(0x54000001);
        mpi->no_status = mpich_handle(1);
        return true;
    }
    mpi->world = os_library_find(library, "ompi_mpi_comm_world");
    mpi->byte = os_library_find(library, "ompi_mpi_byte");
    mpi->errors_return = os_library_find(library, "ompi_mpi_errors_return");
    mpi->no_status = NULL;
    return mpi->world && mpi->byte && mpi->errors_return;
}

Status mpi_load(const char *path, Mpi *out_mpi)
{
    /* Open MPI's own plugins look for its symbols among the global ones. */
    const MpiFamily *family = family_of_job();
    OsLibrary *library = *path ? os_library_open(path, OS_LOAD_GLOBAL) : NULL;
    for (int i = 0; i < COUNT_OF(families) && !*path && !library; i++)
        if (!family || family == &families[i])
            library = open_family(&families[i], OS_LOAD_GLOBAL);
    if (!library)
        return lacks_library(family, os_library_error());
    for (int i = 0; i < COUNT_OF(functions); i++) {
        void *address = os_library_find(library, functions[i].name);
        if (!address)
            return lacks_library(family, os_library_error());
        memcpy((char *)out_mpi + functions[i].offset, &address, sizeof address);
    }
    return find_handles(library, out_mpi)
               ? STATUS_OK
               : lacks_library(family, "this library has another binary interface");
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
