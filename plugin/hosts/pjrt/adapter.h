/* What the files of the PJRT adapter share. A PJRT event is an Event, and a PJRT buffer a Buffer.
 */
#pragma once

#include "compiler/compiler.h"
#include "hosts/pjrt/api.h"

/* NOLINTBEGIN(readability-redundant-declaration): one function may fill several slots. */
#define METHOD(slot, name, Arguments, last) Status pjrt_##name(Pjrt##Arguments *args);
#define FUNCTION METHOD
#define LACKING(slot)
#include "hosts/pjrt/slots.def"
#undef METHOD
#undef FUNCTION
#undef LACKING
/* NOLINTEND(readability-redundant-declaration) */

typedef struct PjrtDevice PjrtDevice;

typedef struct {
    const PjrtMemoryMethods *methods;
    PjrtDevice *device;
    MemoryKind kind;
    const char *name;
    struct PjrtAttachment *attachments;
} PjrtMemory;

/* Its Device's host object. */
struct PjrtDevice {
    Device *device; /* NULL if it is in another process, and then it has no memories */
    int id, process;
    const char *name, *short_name, *kind;
    PjrtMemory **memories; /* by kind */
};

typedef struct PjrtClient {
    Arena *arena;
    Platform *platform;
    int device_count, first_id; /* in all processes, and of this process */
    PjrtDevice **devices;       /* by id */
    PjrtMemory **memories;
    const char *name;      /* the platform's, or "cpu" if the client stands in for XLA:CPU */
    bool is_topology;      /* the host has asked for no more than that */
    atomic_int references; /* the host's, and one for each program that was compiled ahead */
    struct PjrtClient *next;
} PjrtClient;

/* What a host asks about all parameters, or all results. */
typedef struct {
    size_t count;
    int *types;
    int64_t *dims; /* one list after another */
    size_t *ranks;
    const char **kinds;
    size_t *kind_sizes;
    const int64_t **layouts;
    const char **shardings; /* NULL unless the program is divided among partitions */
    size_t *sharding_sizes;
} PjrtLeaves;

typedef struct {
    int replica, partition;
} PjrtPlace;

typedef struct PjrtExecutable {
    Arena *arena;
    Executable *executable;
    PjrtClient *topology; /* which it holds if it was compiled ahead, or else NULL */
    int *device_ids;      /* by place in its grid; NULL if the program is portable */
    int device_count;     /* of those in this process */
    PjrtDevice **devices;
    PjrtPlace *places;
    const void *assignment;
    size_t assignment_size;
    PjrtLeaves parameters, results;
    PjrtNamedValue cost[3];
    const char *fingerprint;
    atomic_bool is_deleted;
    atomic_int references;
    struct PjrtExecutable *next, **link; /* among the live ones */
} PjrtExecutable;

/* What the host's options ask of a client. */
typedef struct {
    Options options;
    bool stands_in;
} PjrtWishes;

/* The environment's options, overridden by the host's. Inside an arena_guard(). */
Status pjrt_read_options(Arena *arena, const PjrtCreateClient *args, PjrtWishes *out_wishes);
void pjrt_client_release(PjrtClient *client);

/* Each consumes its argument. Success is NULL on both sides. */
PjrtError *pjrt_error_from(Status status);
Status pjrt_error_to_status(PjrtError *error);
/* A status of the host's making, which may be success. */
Status pjrt_host_status(int code, const char *message, size_t size);

/* For the host's callbacks to make their errors with. */
extern PjrtErrorMaker pjrt_error_maker;

/* A checked shape that borrows `dims`. */
Status pjrt_read_shape(int number, const int64_t *dims, size_t rank, Shape *out_shape);
/* The strides that `layout`, which may be NULL, gives an array. */
Status pjrt_read_strides(const PjrtLayout *layout, Shape shape, int64_t *out_strides);
/* The layouts extension's object for an order from minor to major, which is empty for row-major. */
Status pjrt_find_layout(int rank, IntList order, const int64_t **out_layout);
/* The same for a device layout of the host's, which may be NULL. It must be dense and untiled. */
Status pjrt_read_layout(const PjrtLayout *layout, Shape shape, const int64_t **out_layout);
/* Fails unless that layout is row-major, for a call that deals in a buffer's raw bytes. */
Status pjrt_check_row_major(const PjrtLayout *layout, Shape shape);
void pjrt_label_buffer(Buffer *buffer, const int64_t *layout);
/* The strides of `shape`, which has the buffer's rank, in the layout that the buffer reports. */
void pjrt_own_strides(const Buffer *buffer, Shape shape, int64_t *out_strides);
/* Whether its bytes lie otherwise than that layout says. */
bool pjrt_is_relabelled(const Buffer *buffer);

PjrtNamedValue pjrt_named_value(const char *name, int kind, PjrtValue value, size_t count);
Status pjrt_give_list(PjrtGetList *args, const void *items, size_t count);
Status pjrt_give_string(PjrtGetList *args, const char *string);
/* Gives items that outlast the host's use of them. */
Status pjrt_lend(PjrtGetOwned *args, const void *items, size_t count);

/* The memory that a call names, or else the device's, or else the first device's. */
Status pjrt_choose_memory(const PjrtClient *client, const PjrtDevice *device,
                          const PjrtMemory *memory, const PjrtMemory **out_memory);
/* Fails for a device of another process. NULL is allowed. */
Status pjrt_check_own(const PjrtDevice *device);
/* If the host says that there are other processes, joins them. */
Status pjrt_join_communicator(const PjrtCreateClient *args, Platform *platform);

/* The newest user data of an execute context, which may be NULL. */
const UserData *pjrt_context_data(const void *context);
/* The send and recv callbacks in `options` for one of the devices, and its user data, copied. */
Status pjrt_open_channels(const PjrtRunOptions *options, size_t index, Channels *out_channels);

/* Keeps track of the live executables, for the controls. */
void pjrt_list_program(PjrtExecutable *program);
void pjrt_unlist_program(PjrtExecutable *program);
void pjrt_count_run(void);

/* For a host that is about to wait for `event` in a way that Ctrl-C cannot end, as Python's buffer
 * protocol does. Waits in its place if it can be interrupted, and fails only then. */
Status pjrt_await_interruptibly(Event *event);
/* Whether, since the last call, this thread has gone on from such a wait without its event. */
bool pjrt_wait_was_abandoned(void);

/* Calls `visit` with each device of every client. It must not wait for a program. */
void pjrt_visit_devices(void (*visit)(Device *device, void *context), void *context);
