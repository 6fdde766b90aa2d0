#include "hosts/pjrt/grid.h"

#include <inttypes.h>

#include "base/integer.h"
#include "base/protobuf.h"
#include "hlo/sharding/sharding.h"

/* XLA's kinds of sharding. */
enum { SHARDING_REPLICATED = 0, SHARDING_TILED = 3, SHARDING_UNREDUCED = 6 };

static const void *pack(Arena *arena, const ProtobufCMessage *message, size_t *out_size)
{
    ProtobufCBinaryData bytes = protobuf_pack(arena, message);
    *out_size = bytes.len;
    return bytes.data;
}

static bool has_any(size_t count, const protobuf_c_boolean *flags)
{
    for (size_t i = 0; i < count; i++)
        if (flags[i])
            return true;
    return false;
}

static Status read_device_ids(const PjrtClient *client, const Pjrt__Build *wanted, Grid grid,
                              int *ids)
{
    const Pjrt__Assignment *given =
        wanted->assignment && wanted->assignment->n_partitions ? wanted->assignment : NULL;
    bool fits = !given || given->n_partitions == (size_t)grid.partition_count;
    for (int p = 0; given && fits && p < grid.partition_count; p++)
        fits = given->partitions[p]->n_device_ids == (size_t)grid.replica_count;
    if (!fits)
        return status_error(CODE_INVALID_ARGUMENT,
                            "the device assignment is not one for %d replicas of %d partitions",
                            grid.replica_count, grid.partition_count);

    int count = grid.replica_count * grid.partition_count;
    for (int place = 0; place < count; place++) {
        int64_t id = given ? given->partitions[place % grid.partition_count]
                                 ->device_ids[place / grid.partition_count]
                     : count > 1 ? place
                                 : client->first_id + max_int(wanted->device_ordinal, 0);
        if (id < 0 || id >= client->device_count)
            return status_error(CODE_INVALID_ARGUMENT, "there is no device %" PRId64 " among %d",
                                id, client->device_count);
        for (int earlier = 0; earlier < place; earlier++)
            if (ids[earlier] == id)
                return status_error(CODE_INVALID_ARGUMENT, "device %" PRId64 " is assigned twice",
                                    id);
        ids[place] = (int)id;
    }
    return STATUS_OK;
}

static void describe_assignment(PjrtExecutable *program, Grid grid)
{
    Arena *arena = program->arena;
    Pjrt__Partition **partitions = ARENA_ARRAY(arena, Pjrt__Partition *, grid.partition_count);
    for (int p = 0; p < grid.partition_count; p++) {
        Pjrt__Partition *partition = partitions[p] = ARENA_NEW(arena, Pjrt__Partition);
        *partition = (Pjrt__Partition){PROTOBUF_C_MESSAGE_INIT(&pjrt__partition__descriptor),
                                       (size_t)grid.replica_count,
                                       ARENA_ARRAY(arena, int64_t, grid.replica_count)};
        for (int r = 0; r < grid.replica_count; r++)
            partition->device_ids[r] = program->device_ids[r * grid.partition_count + p];
    }
    Pjrt__Assignment assignment = {PROTOBUF_C_MESSAGE_INIT(&pjrt__assignment__descriptor),
                                   grid.replica_count, grid.partition_count,
                                   (size_t)grid.partition_count, partitions};
    program->assignment = pack(arena, &assignment.base, &program->assignment_size);
}

Status pjrt_assign_devices(const PjrtClient *client, const Pjrt__Options *options,
                           PjrtExecutable *program, Grid *out_grid)
{
    const Pjrt__Build *wanted = options->build ? options->build : &(Pjrt__Build)PJRT__BUILD__INIT;
    int64_t replicas = max_int(wanted->replica_count, 1),
            partitions = max_int(wanted->partition_count, 1);
    if (replicas > client->device_count / partitions)
        return status_error(CODE_INVALID_ARGUMENT,
                            "%" PRId64 " replicas of %" PRId64
                            " partitions do not fit %d devices (see XLA_EXEC_DEVICES)",
                            replicas, partitions, client->device_count);
    int count = (int)(replicas * partitions);
    if (count > 1 && options->is_portable)
        return status_error(CODE_UNIMPLEMENTED,
                            "a portable program runs on one device, but this one has %d", count);
    *out_grid = (Grid){(int)replicas, (int)partitions, wanted->is_divided,
                       has_any(wanted->n_open_parameters, wanted->open_parameters),
                       has_any(wanted->n_open_results, wanted->open_results)};
    if (options->is_portable)
        return STATUS_OK;

    program->device_ids = ARENA_ARRAY(program->arena, int, count);
    TRY(read_device_ids(client, wanted, *out_grid, program->device_ids));
    program->devices = ARENA_ARRAY(program->arena, PjrtDevice *, count);
    program->places = ARENA_ARRAY(program->arena, PjrtPlace, count);
    for (int place = 0; place < count; place++) {
        PjrtDevice *device = client->devices[program->device_ids[place]];
        if (device->device) {
            program->places[program->device_count] =
                (PjrtPlace){place / (int)partitions, place % (int)partitions};
            program->devices[program->device_count++] = device;
        }
    }
    describe_assignment(program, *out_grid);
    return STATUS_OK;
}

static const char *pack_sharding(Arena *arena, Sharding sharding, size_t *out_size)
{
    Pjrt__Sharding message = PJRT__SHARDING__INIT;
    int64_t tiles[MAX_RANK + 2], copies = sharding.partition_count / sharding_piece_count(sharding);
    int32_t last_kinds[] = {SHARDING_UNREDUCED, SHARDING_REPLICATED};
    if (split_count(sharding.terms) == sharding.partition_count) {
        message.kind = SHARDING_UNREDUCED;
    } else if (copies < sharding.partition_count) {
        message.kind = SHARDING_TILED;
        message.tiles = tiles;
        for (int d = 0; d < sharding.rank; d++)
            tiles[message.n_tiles++] = split_count(sharding.dims[d]);
        if (sharding.terms)
            tiles[message.n_tiles++] = sharding.terms->count;
        if (copies > 1)
            tiles[message.n_tiles++] = copies;
        message.last_tile_replicates = copies > 1 && !sharding.terms;
        message.last_tile_kinds = last_kinds;
        message.n_last_tile_kinds = sharding.terms ? message.n_tiles - (size_t)sharding.rank : 0;
        message.devices = (int64_t *)sharding_devices(arena, sharding).at;
        message.n_devices = (size_t)sharding.partition_count;
    }
    return pack(arena, &message.base, out_size);
}

Status pjrt_describe_shardings(PjrtExecutable *program, PjrtLeaves *leaves, const HloPort *ports)
{
    Grid grid = program->executable->recipe->grid;
    if (!grid.is_divided || grid.partition_count == 1)
        return STATUS_OK;
    Arena *arena = program->arena;
    leaves->shardings = ARENA_ARRAY(arena, const char *, leaves->count);
    leaves->sharding_sizes = ARENA_ARRAY(arena, size_t, leaves->count);
    for (size_t i = 0; i < leaves->count; i++) {
        Sharding sharding;
        TRY(hlo_sharding_fit(arena, ports[i].sharding, grid.partition_count, (int)leaves->ranks[i],
                             &sharding));
        leaves->shardings[i] = pack_sharding(arena, sharding, &leaves->sharding_sizes[i]);
    }
    return STATUS_OK;
}
