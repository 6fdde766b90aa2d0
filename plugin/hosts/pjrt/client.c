/* PJRT's client, which makes its devices and their memories, and lists them. */
#include "base/integer.h"
#include "base/memory.h"
#include "config.h"
#include "hosts/pjrt/adapter.h"
#include "runtime/collectives/communicator.h"

/* Something that the host keeps with a memory. */
typedef struct PjrtAttachment {
    struct PjrtAttachment *next;
    const void *key;
    void *data;
    void (*destroy)(void *data);
} PjrtAttachment;

/* Guards the list of clients, and all attachments. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static PjrtClient *clients;

static void hold_lock(void)
{
    pthread_mutex_lock(&lock);
}

static void release_lock(void)
{
    pthread_mutex_unlock(&lock);
}

/* The holder takes the runtime's locks, so fork() must take this one first, by asking last. */
static void watch_forks(void)
{
    fork_watch();
    pthread_atfork(hold_lock, release_lock, release_lock);
}

static void *get_attachment(void *object, const void *key)
{
    pthread_mutex_lock(&lock);
    const PjrtAttachment *attachment = ((PjrtMemory *)object)->attachments;
    while (attachment && attachment->key != key)
        attachment = attachment->next;
    pthread_mutex_unlock(&lock);
    return attachment ? attachment->data : NULL;
}

/* A new attachment hides an older one with its key, and both go with the memory. */
static void set_attachment(void *object, const void *key, void *data, void (*destroy)(void *data))
{
    PjrtMemory *memory = object;
    PjrtAttachment *attachment = memory_allocate(sizeof *attachment);
    if (!attachment)
        return;
    pthread_mutex_lock(&lock);
    *attachment = (PjrtAttachment){memory->attachments, key, data, destroy};
    memory->attachments = attachment;
    pthread_mutex_unlock(&lock);
}

static void destroy_attachments(void *object)
{
    for (PjrtAttachment *at = ((PjrtMemory *)object)->attachments, *next; at; at = next) {
        next = at->next;
        if (at->destroy)
            at->destroy(at->data);
        memory_free(at);
    }
}

static const PjrtMemoryMethods memory_methods = {
    {sizeof memory_methods}, sizeof(void *), get_attachment, set_attachment};

/* JAX finds a kind's platform by looking for "cpu" in it. */
static const char *kind_of(const PjrtClient *client, const Device *device)
{
    return client->name != client->platform->name ? "xla_exec cpu" : device ? device->kind : "cpu";
}

static PjrtDevice *describe_device(const PjrtClient *client, int id)
{
    Arena *arena = client->arena;
    PjrtDevice *described = ARENA_NEW(arena, PjrtDevice);
    *described = (PjrtDevice){
        .device = platform_find_device(client->platform, id),
        .id = id,
        .process = communicator_process_of(client->platform->communicator, id),
        .name = text_format(arena, "XlaExecDevice(id=%d)", id),
        /* Orbax finds a checkpoint's devices by this name. */
        .short_name = text_format(arena, "%s:%d", client->name, id),
    };
    described->kind = kind_of(client, described->device);
    if (!described->device)
        return described;
    described->device->host_object = described;
    PjrtMemory **memories = described->memories =
        client->memories + described->device->ordinal * MEMORY_KIND_COUNT;
    for (MemoryKind kind = 0; kind < MEMORY_KIND_COUNT; kind++) {
        const char *name =
            text_format(arena, "%s:%s", described->short_name, memory_kind_name(kind));
        memories[kind] = ARENA_NEW(arena, PjrtMemory);
        *memories[kind] = (PjrtMemory){&memory_methods, described, kind, name};
        arena_defer(arena, destroy_attachments, memories[kind]);
    }
    return described;
}

typedef struct {
    Arena *arena;
    const PjrtCreateClient *args;
    Platform *platform;
    PjrtClient *client;
} ClientCreation;

static Status create_client(void *context)
{
    ClientCreation *creation = context;
    Arena *arena = creation->arena;
    PjrtWishes wishes;
    TRY(pjrt_read_options(arena, creation->args, &wishes));
    TRY(compiler_create_platform(&wishes.options, &creation->platform));

    Platform *platform = creation->platform;
    TRY(pjrt_join_communicator(creation->args, platform));
    const Communicator *communicator = platform->communicator;
    int count = communicator ? communicator_first_device(communicator,
                                                         communicator_process_count(communicator))
                             : platform->device_count;
    PjrtClient *client = creation->client = ARENA_NEW(arena, PjrtClient);
    *client = (PjrtClient){
        .arena = arena,
        .platform = platform,
        .device_count = count,
        .first_id = communicator_first_device(communicator, communicator_process(communicator)),
        .devices = ARENA_ARRAY(arena, PjrtDevice *, count),
        .memories = ARENA_ARRAY(arena, PjrtMemory *, platform->device_count * MEMORY_KIND_COUNT),
        .name = wishes.stands_in ? "cpu" : platform->name,
        .references = 1,
    };
    for (int id = 0; id < count; id++)
        client->devices[id] = describe_device(client, id);
    return STATUS_OK;
}

Status pjrt_client_create(PjrtCreateClient *args)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    ClientCreation creation = {.args = args};
    TRY(arena_create(&creation.arena));
    Status status = arena_guard(create_client, &creation);
    if (status_failed(status)) {
        platform_destroy(creation.platform);
        arena_destroy(creation.arena);
        return status;
    }
    pthread_mutex_lock(&lock);
    creation.client->next = clients;
    args->client = clients = creation.client;
    pthread_mutex_unlock(&lock);
    return STATUS_OK;
}

void pjrt_client_release(PjrtClient *client)
{
    if (!client || atomic_fetch_sub(&client->references, 1) != 1)
        return;
    pthread_mutex_lock(&lock);
    PjrtClient **link = &clients;
    while (*link != client)
        link = &(*link)->next;
    *link = client->next;
    pthread_mutex_unlock(&lock);

    platform_destroy(client->platform);
    arena_destroy(client->arena);
}

Status pjrt_client_destroy(PjrtObject *args)
{
    pjrt_client_release(args->object);
    return STATUS_OK;
}

void pjrt_visit_devices(void (*visit)(Device *device, void *context), void *context)
{
    pthread_mutex_lock(&lock);
    for (const PjrtClient *client = clients; client; client = client->next)
        for (int i = 0; i < client->platform->device_count; i++)
            visit(&client->platform->devices[i], context);
    pthread_mutex_unlock(&lock);
}

Status pjrt_client_name(PjrtGetList *args)
{
    const PjrtClient *client = args->object;
    return pjrt_give_string(args, client->name);
}

/* Hosts put this in the keys of their persistent caches. An entry serves every later release, so it
 * names the release that began the format of saved executables, and not the current one. */
Status pjrt_client_version(PjrtGetList *args)
{
    return pjrt_give_string(args, PACKAGE_NAME " 0.1.0");
}

Status pjrt_client_devices(PjrtGetList *args)
{
    const PjrtClient *client = args->object;
    return pjrt_give_list(args, client->devices, (size_t)client->device_count);
}

Status pjrt_client_own_devices(PjrtGetList *args)
{
    const PjrtClient *client = args->object;
    return pjrt_give_list(args, client->devices + client->first_id,
                          (size_t)client->platform->device_count);
}

Status pjrt_client_process(PjrtGetInt *args)
{
    const PjrtClient *client = args->object;
    args->value = communicator_process(client->platform->communicator);
    return STATUS_OK;
}

Status pjrt_client_memories(PjrtGetList *args)
{
    const PjrtClient *client = args->object;
    return pjrt_give_list(args, client->memories,
                          (size_t)client->platform->device_count * MEMORY_KIND_COUNT);
}

static Status find_device(PjrtFindDevice *args, PjrtDevice *const *devices, int count)
{
    if (args->id < 0 || args->id >= count)
        return status_error(CODE_INVALID_ARGUMENT, "there is no device %d among %d", args->id,
                            count);
    args->device = devices[args->id];
    return STATUS_OK;
}

Status pjrt_client_find_device(PjrtFindDevice *args)
{
    const PjrtClient *client = args->object;
    return find_device(args, client->devices, client->device_count);
}

Status pjrt_client_find_own_device(PjrtFindDevice *args)
{
    const PjrtClient *client = args->object;
    return find_device(args, client->devices + client->first_id, client->platform->device_count);
}

Status pjrt_client_assign_devices(PjrtAssignDevices *args)
{
    const PjrtClient *client = args->object;
    int64_t count = max_int(args->replica_count, 0) * max_int(args->partition_count, 0);
    if (count == 0 || count > client->device_count)
        return status_error(CODE_INVALID_ARGUMENT,
                            "%d replicas of %d partitions do not fit %d devices",
                            args->replica_count, args->partition_count, client->device_count);
    if (!args->ids || args->capacity < (size_t)count)
        return status_error(CODE_INVALID_ARGUMENT, "the assignment has no room for its devices");
    for (int i = 0; i < count; i++)
        args->ids[i] = i + (count <= client->platform->device_count ? client->first_id : 0);
    return STATUS_OK;
}
