/* An all-reduce. In one process it is a single pass that reads every operand and writes every
 * result. Across processes, each first folds its own devices. Then it fetches one share of the
 * others' folds, finishes that share, and sends it back, a round at a time so that what it fetched
 * is still in cache. Every device gets the same bits. */
#include "base/integer.h"
#include "base/memory.h"
#include "runtime/collectives/message_batch.h"

enum {
    ROUND_SIZE = 1 << 20,
    ROUND_STRETCHES = 64,
    /* Up to this many bytes fetched, each process finishes all, which saves a second exchange. */
    SMALL_SIZE = 32 << 10,
    ALIGNMENT = 16, /* a multiple of every element's size */
};

typedef struct {
    int array;
    int64_t start, size;
} Stretch;

typedef struct {
    MessageBatch *batch;
    const Rendezvous *rendezvous;
    int local_count;
    const GlobalDevice **locals;
    char **sources, **targets; /* room for the group */
    char *fetched;
    bool is_small;
    int stretch_count;
    Stretch stretches[ROUND_STRETCHES];
} AllReduce;

static char *operand_at(const AllReduce *reduction, int local, Stretch stretch)
{
    return (char *)reduction->locals[local]->arrays[stretch.array].data + stretch.start;
}

static char *result_at(const AllReduce *reduction, int local, Stretch stretch)
{
    stretch.array += reduction->rendezvous->collective->array_count;
    return operand_at(reduction, local, stretch);
}

/* Where the fold of this process's operands is. */
static char *partial_at(const AllReduce *reduction, Stretch stretch)
{
    return reduction->local_count == 1 ? operand_at(reduction, 0, stretch)
                                       : result_at(reduction, 0, stretch);
}

/* Folds the sources that are set into `count` results, from that of the local device `first` on. */
static Status fold(AllReduce *reduction, int source_count, Stretch stretch, int first, int count)
{
    if (stretch.size == 0 || count == 0)
        return STATUS_OK;
    for (int i = 0; i < count; i++)
        reduction->targets[i] = result_at(reduction, first + i, stretch);
    return combiner_fold(&reduction->rendezvous->collective->combiner, reduction->rendezvous->pool,
                         source_count, reduction->sources, count, reduction->targets, stretch.size);
}

static Status fold_operands(AllReduce *reduction, Stretch stretch, int target_count)
{
    for (int i = 0; i < reduction->local_count && stretch.size > 0; i++)
        reduction->sources[i] = operand_at(reduction, i, stretch);
    return fold(reduction, reduction->local_count, stretch, 0, target_count);
}

/* The part of a stretch that a process finishes. */
static Stretch share_of(const AllReduce *reduction, Stretch stretch, int peer)
{
    if (reduction->is_small)
        return stretch;
    int64_t unit = round_up(divide_up(stretch.size, reduction->batch->peer_count), ALIGNMENT);
    int64_t start = min_int(peer * unit, stretch.size);
    return (Stretch){stretch.array, stretch.start + start, min_int(unit, stretch.size - start)};
}

static Status fetch_shares(AllReduce *reduction)
{
    MessageBatch *batch = reduction->batch;
    char *next = reduction->fetched;
    for (int i = 0; i < reduction->stretch_count; i++) {
        Stretch stretch = reduction->stretches[i],
                own = share_of(reduction, stretch, batch->own_peer);
        TRY(fold_operands(reduction, stretch, reduction->local_count > 1));
        for (int peer = 0; peer < batch->peer_count; peer++) {
            if (peer == batch->own_peer)
                continue;
            Stretch theirs = share_of(reduction, stretch, peer);
            message_batch_receive(batch, peer, next, own.size);
            message_batch_send(batch, peer, partial_at(reduction, theirs), theirs.size);
            next += round_up(own.size, ALIGNMENT);
        }
    }
    return message_batch_flush(batch);
}

static Status finish_shares(AllReduce *reduction)
{
    MessageBatch *batch = reduction->batch;
    char *next = reduction->fetched;
    for (int i = 0; i < reduction->stretch_count; i++) {
        Stretch own = share_of(reduction, reduction->stretches[i], batch->own_peer);
        for (int peer = 0; peer < batch->peer_count; peer++) {
            reduction->sources[peer] = peer == batch->own_peer ? partial_at(reduction, own) : next;
            next += peer == batch->own_peer ? 0 : round_up(own.size, ALIGNMENT);
        }
        TRY(fold(reduction, batch->peer_count, own, 0, 1));
        for (int peer = 0; peer < batch->peer_count && !reduction->is_small; peer++) {
            if (peer == batch->own_peer)
                continue;
            Stretch theirs = share_of(reduction, reduction->stretches[i], peer);
            message_batch_receive(batch, peer, result_at(reduction, 0, theirs), theirs.size);
            message_batch_send(batch, peer, result_at(reduction, 0, own), own.size);
        }
    }
    return message_batch_flush(batch);
}

static Status run_round(AllReduce *reduction)
{
    TRY(fetch_shares(reduction));
    TRY(finish_shares(reduction));
    for (int i = 0; i < reduction->stretch_count; i++) {
        reduction->sources[0] = result_at(reduction, 0, reduction->stretches[i]);
        TRY(fold(reduction, 1, reduction->stretches[i], 1, reduction->local_count - 1));
    }
    reduction->stretch_count = 0;
    return STATUS_OK;
}

static int64_t array_size(const Rendezvous *rendezvous, int array)
{
    return shape_byte_size(rendezvous->own->arrays[array].shape);
}

static Status run_rounds(AllReduce *reduction)
{
    int64_t room = ROUND_SIZE;
    for (int array = 0; array < reduction->rendezvous->collective->array_count; array++) {
        for (int64_t start = 0, end = array_size(reduction->rendezvous, array); start < end;) {
            Stretch stretch = {array, start, min_int(end - start, room)};
            reduction->stretches[reduction->stretch_count++] = stretch;
            start += stretch.size;
            room -= round_up(stretch.size, ALIGNMENT);
            if (room == 0 || reduction->stretch_count == ROUND_STRETCHES) {
                TRY(run_round(reduction));
                room = ROUND_SIZE;
            }
        }
    }
    return run_round(reduction);
}

static Status reduce_across(AllReduce *reduction)
{
    int64_t total = 0, others = reduction->batch->peer_count - 1;
    for (int array = 0; array < reduction->rendezvous->collective->array_count; array++)
        total = min_int(total + array_size(reduction->rendezvous, array), ROUND_SIZE);
    reduction->is_small = total * others <= SMALL_SIZE;
    int64_t size =
        (reduction->is_small ? total * others : total) + others * ROUND_STRETCHES * 2 * ALIGNMENT;

    Device *device = reduction->rendezvous->own->local;
    TRY(device_allocate_staging(device, size, (void **)&reduction->fetched));
    Status status = run_rounds(reduction);
    device_free_staging(device, reduction->fetched, size);
    return status;
}

static Status reduce(const Rendezvous *rendezvous, MessageBatch *batch)
{
    int count = rendezvous->group.count;
    char **room = memory_allocate(3 * (size_t)count * sizeof *room);
    if (!room)
        return status_out_of_memory();
    AllReduce reduction = {batch,        rendezvous,      0, (const GlobalDevice **)room,
                           room + count, room + 2 * count};
    for (int i = 0; i < count; i++)
        if (rendezvous_device(rendezvous, i)->local)
            reduction.locals[reduction.local_count++] = rendezvous_device(rendezvous, i);

    Status status = batch ? reduce_across(&reduction) : STATUS_OK;
    for (int i = 0; !batch && i < rendezvous->collective->array_count && !status_failed(status);
         i++)
        status = fold_operands(&reduction, (Stretch){i, 0, array_size(rendezvous, i)}, count);
    memory_free(room);
    return status;
}

static Status reduce_by_messages(MessageBatch *batch)
{
    return reduce(batch->rendezvous, batch);
}

Status rendezvous_reduce(const Rendezvous *rendezvous)
{
    return rendezvous->communicator ? message_batch_with(rendezvous, reduce_by_messages)
                                    : reduce(rendezvous, NULL);
}
