/* The messages of one rendezvous, between its devices' processes. Both ends of a message must add
 * it in the same order among those between them. */
#pragma once

#include "runtime/collectives/collective.h"
#include "runtime/collectives/communicator.h"

typedef struct {
    int process, tag;
    bool is_greeted;
    uint64_t signature; /* that it sent */
} Peer;

typedef struct {
    const Rendezvous *rendezvous;
    int peer_count, own_peer;
    Peer *peers;  /* the processes, this one too, in the order of their first participants */
    int *peer_of; /* by position in the group */
    Message *messages;
    int count, capacity;
    bool lacks_memory;
} MessageBatch;

/* Runs `body` with an empty batch. */
Status message_batch_with(const Rendezvous *rendezvous, Status (*body)(MessageBatch *batch));
void message_batch_send(MessageBatch *batch, int peer, const void *data, int64_t size);
void message_batch_receive(MessageBatch *batch, int peer, void *data, int64_t size);
/* Carries out what was added, and leaves the batch empty. */
Status message_batch_flush(MessageBatch *batch);
