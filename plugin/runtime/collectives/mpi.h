/* The little of MPI that we use, loaded at run time, in either of its two binary interfaces: Open
 * MPI's, or the one that MPICH shares with Intel MPI, MVAPICH and Cray's MPI. */
#pragma once

#include "base/status.h"

enum { MPI_LEVEL_SERIALIZED = 2, MPI_LEVEL_MULTIPLE = 3, MPI_MESSAGE_SIZE = 512 };

/* A handle is a pointer in Open MPI and an int in MPICH. Both travel in one register, and an int is
 * the low half of a word in memory, so a handle that is to be written must start as NULL. The
 * functions return 0 on success. */
typedef struct {
    int (*Initialized)(int *out_flag);
    int (*Finalized)(int *out_flag);
    int (*Init_thread)(int *argc, char ***argv, int wanted_level, int *out_level);
    int (*Query_thread)(int *out_level);
    int (*Finalize)(void);
    int (*Comm_rank)(void *communicator, int *out_rank);
    int (*Comm_size)(void *communicator, int *out_size);
    int (*Comm_dup)(void *communicator, void **out_copy);
    int (*Comm_set_errhandler)(void *communicator, void *handler);
    int (*Isend)(const void *data, int count, void *type, int rank, int tag, void *communicator,
                 void **out_request);
    int (*Irecv)(void *data, int count, void *type, int rank, int tag, void *communicator,
                 void **out_request);
    int (*Test)(void **request, int *out_is_done, void *status);
    int (*Error_string)(int code, char *out_message, int *out_length);
    void *world, *byte, *errors_return, *no_status;
} Mpi;

/* From `path`. If that is empty, it is the MPI that the process has started already, or else the
 * one that goes with the job's launcher. The library is never closed. */
Status mpi_load(const char *path, Mpi *out_mpi);
/* What one of the functions returned, as a status. */
Status mpi_status(const Mpi *mpi, int code);
