#include "runtime/collectives/message_batch.h"

#include "base/integer.h"
#include "base/memory.h"

/* MPI counts in ints, and the time limit starts afresh with each message. */
enum { LARGEST_MESSAGE = 64 << 20 };

/* A device is at one rendezvous at a time, and two devices go to those that they share in the same
 * order. So the first participant in each of two processes tell apart the rendezvous that those
 * hold at once. */
static void list_peers(MessageBatch *batch)
{
    const Rendezvous *rendezvous = batch->rendezvous;
    for (int i = 0; i < rendezvous->group.count; i++) {
        const GlobalDevice *device = rendezvous_device(rendezvous, i);
        int peer = batch->peer_count - 1;
        while (peer >= 0 && batch->peers[peer].process != device->process)
            peer--;
        if (peer < 0) {
            peer = batch->peer_count++;
            batch->peers[peer] = (Peer){
                device->process,
                device->id - communicator_first_device(rendezvous->communicator, device->process)};
        }
        batch->peer_of[i] = peer;
        batch->own_peer = device->local ? peer : batch->own_peer;
    }
    Peer own = batch->peers[batch->own_peer];
    for (Peer *peer = batch->peers; peer < batch->peers + batch->peer_count; peer++)
        peer->tag = peer->process < own.process ? peer->tag * MAX_DEVICES + own.tag
                                                : own.tag * MAX_DEVICES + peer->tag;
}

Status message_batch_with(const Rendezvous *rendezvous, Status (*body)(MessageBatch *batch))
{
    size_t count = (size_t)rendezvous->group.count;
    MessageBatch batch = {rendezvous,
                          .peers = memory_allocate_zeroed(count, sizeof(Peer) + sizeof(int))};
    if (!batch.peers)
        return status_out_of_memory();
    batch.peer_of = (int *)(batch.peers + count);
    list_peers(&batch);
    Status status = body(&batch);
    memory_free(batch.messages);
    memory_free(batch.peers);
    return status;
}

static void push(MessageBatch *batch, Message message)
{
    if (batch->count == batch->capacity) {
        int capacity = 2 * batch->capacity + 16;
        Message *grown = memory_reallocate(batch->messages, (size_t)capacity * sizeof *grown);
        batch->lacks_memory |= !grown;
        if (!grown)
            return;
        batch->messages = grown;
        batch->capacity = capacity;
    }
    batch->messages[batch->count++] = message;
}

/* Before its first data, each side sends the collective's signature, which the other checks. */
static void add(MessageBatch *batch, Peer *peer, bool is_sent, char *data, int64_t size)
{
    if (size > 0 && !peer->is_greeted) {
        const uint64_t *own = &batch->rendezvous->collective->signature;
        push(batch, (Message){peer->process, peer->tag, false, &peer->signature, sizeof *own, own});
        push(batch, (Message){peer->process, peer->tag, true, (void *)own, sizeof *own});
        peer->is_greeted = true;
    }
    for (int64_t at = 0; at < size; at += LARGEST_MESSAGE)
        push(batch, (Message){peer->process, peer->tag, is_sent, data + at,
                              (int)min_int(size - at, LARGEST_MESSAGE)});
}

void message_batch_send(MessageBatch *batch, int peer, const void *data, int64_t size)
{
    add(batch, &batch->peers[peer], true, (char *)data, size);
}

void message_batch_receive(MessageBatch *batch, int peer, void *data, int64_t size)
{
    add(batch, &batch->peers[peer], false, data, size);
}

Status message_batch_flush(MessageBatch *batch)
{
    int count = batch->count;
    batch->count = 0;
    if (batch->lacks_memory)
        return status_out_of_memory();
    return count ? communicator_exchange(batch->rendezvous->communicator, count, batch->messages,
                                         batch->rendezvous->cancelled)
                 : STATUS_OK;
}
