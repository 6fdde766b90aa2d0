/* The collectives that only move data. Each is a list of boxes, to be copied from one device's
 * operand to another's result. A box for another process goes as a message, packed if it is not in
 * one piece. */
#include "base/integer.h"
#include "base/memory.h"
#include "hlo/collective.h"
#include "runtime/collectives/message_batch.h"
#include "runtime/memory/strided.h"

enum { SOURCE, TARGET };

typedef struct {
    int array;
    int positions[2]; /* in the group */
    int rank;
    int64_t sizes[MAX_RANK], starts[2][MAX_RANK];
} BoxMove;

/* One end of a move, in this process. */
typedef struct {
    char *data;
    int64_t strides[MAX_RANK];
} MoveEnd;

typedef struct {
    const Rendezvous *rendezvous;
    MessageBatch *batch;
    /* Messages need a look at the moves before the copying, and one after it. */
    enum { MEASURING, COPYING, UNPACKING } phase;
    char *staging;
    int64_t staged_size;
} BoxMover;

static Status find_end(const Rendezvous *rendezvous, const BoxMove *move, int side,
                       MoveEnd *out_end)
{
    const GlobalDevice *device = rendezvous_device(rendezvous, move->positions[side]);
    Literal array = device->arrays[move->array + side * rendezvous->collective->array_count];
    bool fits = array.shape.rank == move->rank;
    for (int d = 0; d < move->rank && fits; d++)
        fits = move->starts[side][d] <= array.shape.dims[d] - move->sizes[d];
    if (!fits)
        return status_error(CODE_INVALID_ARGUMENT, "a move lies outside its array");
    strided_from_layout(array.shape, (IntList){0}, out_end->strides);
    out_end->data = array.data;
    for (int d = 0; d < move->rank; d++)
        out_end->data += move->starts[side][d] * out_end->strides[d];
    return STATUS_OK;
}

static void cross_processes(BoxMover *mover, const BoxMove *move, Shape box, int side,
                            const MoveEnd *end)
{
    ThreadPool *pool = mover->rendezvous->pool;
    int64_t size = shape_byte_size(box);
    char *data = end->data;
    bool is_packed = !strided_is_row_major(box, end->strides);
    if (is_packed) {
        data = mover->phase == MEASURING ? NULL : mover->staging + mover->staged_size;
        mover->staged_size += round_up(size, MEMORY_ALIGNMENT);
    }
    int peer = mover->batch->peer_of[move->positions[!side]];
    if (mover->phase == COPYING && side == SOURCE) {
        if (is_packed)
            strided_copy(pool, box, data, NULL, end->data, end->strides);
        message_batch_send(mover->batch, peer, data, size);
    } else if (mover->phase == COPYING) {
        message_batch_receive(mover->batch, peer, data, size);
    } else if (mover->phase == UNPACKING && side == TARGET && is_packed) {
        strided_copy(pool, box, end->data, end->strides, data, NULL);
    }
}

/* An accelerator copies rows, so each dimension beyond those two takes a loop. */
static Status copy_between_cards(const Device *const devices[2], Shape box, MoveEnd *ends)
{
    int64_t size = type_size(box.type);
    for (; box.rank > 0; size *= box.dims[--box.rank]) {
        int last = box.rank - 1;
        if (box.dims[last] > 1 &&
            (ends[SOURCE].strides[last] != size || ends[TARGET].strides[last] != size))
            break;
    }
    RowCopy rows = {.count = 1, .size = size};
    if (box.rank > 0) {
        rows.count = box.dims[--box.rank];
        rows.target_pitch = ends[TARGET].strides[box.rank];
        rows.source_pitch = ends[SOURCE].strides[box.rank];
    }
    for (int64_t i = 0; i < shape_element_count(box); i++) {
        char *at[] = {ends[SOURCE].data, ends[TARGET].data};
        for (int64_t d = box.rank - 1, rest = i; d >= 0; rest /= box.dims[d--])
            for (int side = SOURCE; side <= TARGET; side++)
                at[side] += rest % box.dims[d] * ends[side].strides[d];
        rows.source = at[SOURCE];
        rows.target = at[TARGET];
        TRY(devices[TARGET]->accelerator->copy_rows(devices[TARGET], devices[SOURCE], &rows));
    }
    return STATUS_OK;
}

static Status carry_out(BoxMover *mover, const BoxMove *move)
{
    const Rendezvous *rendezvous = mover->rendezvous;
    Shape box = {rendezvous->own->arrays[move->array].shape.type, move->rank, .dims = move->sizes};
    for (int d = 0; d < move->rank; d++)
        if (move->sizes[d] == 0)
            return STATUS_OK;
    MoveEnd ends[2];
    const Device *devices[2]; /* NULL in another process */
    for (int side = SOURCE; side <= TARGET; side++)
        if ((devices[side] = rendezvous_device(rendezvous, move->positions[side])->local))
            TRY(find_end(rendezvous, move, side, &ends[side]));

    int near = devices[TARGET] ? TARGET : SOURCE;
    if (!devices[near])
        return STATUS_OK;
    if (!devices[!near])
        cross_processes(mover, move, box, near, &ends[near]);
    else if (devices[near]->accelerator)
        return copy_between_cards(devices, box, ends);
    else if (mover->phase == COPYING)
        strided_copy(rendezvous->pool, box, ends[TARGET].data, ends[TARGET].strides,
                     ends[SOURCE].data, ends[SOURCE].strides);
    return STATUS_OK;
}

static Status visit_listed(BoxMover *mover)
{
    const Rendezvous *rendezvous = mover->rendezvous;
    const Collective *collective = rendezvous->collective;
    BoxMove move;
    for (IntList rest = collective->moves, row; rows_next(&rest, &row);) {
        if (max_int(row.at[MOVE_SOURCE], row.at[MOVE_TARGET]) >= collective->partition_count)
            return status_error(CODE_INVALID_ARGUMENT,
                                "a move names a partition that there is not");
        int source = move.positions[SOURCE] = collective->positions[row.at[MOVE_SOURCE]];
        if (source >= rendezvous->group.count ||
            rendezvous->group.at[source] % collective->partition_count != row.at[MOVE_SOURCE])
            continue;
        move.positions[TARGET] = collective->positions[row.at[MOVE_TARGET]];
        move.array = (int)row.at[MOVE_ARRAY];
        move.rank = (row.count - MOVE_BOX) / 3;
        for (int d = 0; d < move.rank; d++) {
            const int64_t *numbers = row.at + MOVE_BOX + 3 * d;
            move.starts[SOURCE][d] = numbers[SOURCE];
            move.starts[TARGET][d] = numbers[TARGET];
            move.sizes[d] = numbers[2];
        }
        TRY(carry_out(mover, &move));
    }
    return STATUS_OK;
}

/* Every participant sends a block to every participant: its whole operand, or for an all-to-all a
 * part. */
static Status visit_blocks(BoxMover *mover, BoxMove *move)
{
    const Collective *collective = mover->rendezvous->collective;
    int count = mover->rendezvous->group.count, d = collective->dimension;
    bool is_cut = collective->op == HLO_ALL_TO_ALL;
    move->sizes[d] /= is_cut ? count : 1;
    for (int target = 0; target < count; target++) {
        for (int source = 0; source < count; source++) {
            move->positions[SOURCE] = source;
            move->positions[TARGET] = target;
            move->starts[SOURCE][d] = is_cut ? target * move->sizes[d] : 0;
            move->starts[TARGET][d] = source * move->sizes[d];
            TRY(carry_out(mover, move));
        }
    }
    return STATUS_OK;
}

/* Each participant gets one whole operand, but for the first of a permute's chain. */
static Status visit_wholes(BoxMover *mover, BoxMove *move)
{
    const Rendezvous *rendezvous = mover->rendezvous;
    int count = rendezvous->group.count;
    bool is_permute = rendezvous->collective->op == HLO_COLLECTIVE_PERMUTE;
    for (int target = is_permute && !rendezvous->is_ring; target < count; target++) {
        move->positions[SOURCE] = is_permute ? (target + count - 1) % count : 0;
        move->positions[TARGET] = target;
        TRY(carry_out(mover, move));
    }
    return STATUS_OK;
}

static Status visit_moves(BoxMover *mover, int phase)
{
    const Collective *collective = mover->rendezvous->collective;
    mover->phase = phase;
    mover->staged_size = 0;
    if (collective->op == HLO_RESHARD)
        return visit_listed(mover);
    bool has_blocks = collective->op == HLO_ALL_GATHER || collective->op == HLO_ALL_TO_ALL;
    for (int i = 0; i < collective->array_count; i++) {
        Shape shape = mover->rendezvous->own->arrays[i].shape;
        BoxMove move = {i, .rank = shape.rank};
        for (int d = 0; d < shape.rank; d++)
            move.sizes[d] = shape.dims[d];
        TRY(has_blocks ? visit_blocks(mover, &move) : visit_wholes(mover, &move));
    }
    return STATUS_OK;
}

static Status move_by_messages(MessageBatch *batch)
{
    BoxMover mover = {batch->rendezvous, batch};
    TRY(visit_moves(&mover, MEASURING));
    Device *device = batch->rendezvous->own->local;
    int64_t size = mover.staged_size;
    if (size > 0)
        TRY(device_allocate_staging(device, size, (void **)&mover.staging));
    Status status = visit_moves(&mover, COPYING);
    if (!status_failed(status))
        status = message_batch_flush(batch);
    if (!status_failed(status) && size > 0)
        status = visit_moves(&mover, UNPACKING);
    device_free_staging(device, mover.staging, size);
    return status;
}

static Status clear_gaps(const Rendezvous *rendezvous)
{
    const Collective *collective = rendezvous->collective;
    for (int position = 0; position < rendezvous->group.count; position++) {
        const GlobalDevice *device = rendezvous_device(rendezvous, position);
        int64_t partition = rendezvous->group.at[position] % collective->partition_count;
        for (int i = 0; device->local && i < collective->array_count; i++)
            if (collective->has_gap[partition * collective->array_count + i])
                TRY(collective_clear(device->local, device->arrays[collective->array_count + i]));
    }
    return STATUS_OK;
}

Status rendezvous_move(const Rendezvous *rendezvous)
{
    if (rendezvous->collective->op == HLO_RESHARD)
        TRY(clear_gaps(rendezvous));
    const GlobalDevice *first = rendezvous_device(rendezvous, 0);
    if (rendezvous->collective->op == HLO_COLLECTIVE_PERMUTE && !rendezvous->is_ring &&
        first->local)
        TRY(collective_clear_results(rendezvous->collective, first->local, first->arrays));
    return rendezvous->communicator ? message_batch_with(rendezvous, move_by_messages)
                                    : visit_moves(&(BoxMover){rendezvous}, COPYING);
}
