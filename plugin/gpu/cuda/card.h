/* The executor: one card, and the streams on which a thread gives it work. */
#pragma once

#include "gpu/cuda/pool.h"
#include "runtime/device/device.h"

enum { STREAM_COUNT = 4, EVENT_COUNT = 256, WORKSPACE_SIZE = 32 << 20 };

typedef struct Queues Queues;

/* It uses the card's primary context, so its addresses are good in other libraries too. */
typedef struct Card {
    CUdevice device;
    CUcontext context;
    int arch; /* 90 for sm_90 */
    char name[128];
    size_t memory_size;
    Pool pool;
    pthread_mutex_t lock;
    Queues *idle_queues;
    _Atomic uint64_t known_peers; /* by ordinal: those that it has asked to reach directly */
} Card;

/* All that one thread needs to work on a card. Work ends on the first stream: whoever uses the
 * others joins them to it. The members after the streams are made on first use. */
struct Queues {
    Card *card;
    Queues *next;
    CUstream streams[STREAM_COUNT];
    CUevent events[EVENT_COUNT], timers[2];
    char *staging; /* pinned */
    cublasLtHandle_t blas;
    CUdeviceptr workspaces[STREAM_COUNT];
};

/* Makes the card's context current, and lends the caller a set of queues. Calls may nest. */
Status card_enter(Card *card, Queues **out_queues);
/* Waits for the queues' work, takes them back, and restores the thread's context. Returns `status`
 * if that is a failure, and otherwise the work's. */
Status card_leave(Queues *queues, Status status);

/* Marks the work that is now on a stream with one of the events, or makes a stream wait for it. */
Status queues_record(Queues *queues, int stream, int event);
Status queues_wait(Queues *queues, int stream, int event);

/* Times, by the card's clock, what the first stream is given in between. Stopping waits for it. */
Status queues_start_timer(Queues *queues);
Status queues_stop_timer(Queues *queues, int64_t *out_nanoseconds);

/* Takes a block from the card's pool, or fails. */
Status queues_allocate(Queues *queues, int64_t size, CUdeviceptr *out_block);

/* Transfers: transfer.c. They follow the first stream's work, and have ended when they return. */
Status queues_upload(Queues *queues, CUdeviceptr target, const void *source, int64_t size);
Status queues_download(Queues *queues, void *target, CUdeviceptr source, int64_t size);
Status card_copy(const Device *to, void *target, const Device *from, const void *source,
                 int64_t size);
Status card_copy_rows(const Device *to, const Device *from, const RowCopy *rows);
Status card_clear(const Device *device, void *data, int64_t size);
