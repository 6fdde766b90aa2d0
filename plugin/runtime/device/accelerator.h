/* What the runtime asks of a kind of device whose memory the host cannot read.
 *
 * Each function may be called on any thread, and returns when the device has done the work. The
 * same holds for an accelerator's plans, so order and asynchrony come from the runtime's streams.
 */
#pragma once

#include "base/options.h"

typedef struct Device Device;

/* `count` runs of `size` bytes, which begin a pitch apart. */
typedef struct {
    void *target;
    const void *source;
    int64_t target_pitch, source_pitch;
    int64_t count, size;
} RowCopy;

typedef struct Accelerator {
    /* Fails, saying what is missing, unless there is at least one device. */
    Status (*count_devices)(const Options *options, int *out_count);
    /* Sets the device's kind and card, and lowers its memory limit to what the card has. */
    Status (*open)(Device *device);
    void (*dispose)(Device *device);

    /* `*out_data` is NULL if the card is full. */
    Status (*allocate)(Device *device, int64_t size, void **out_data);
    void (*free)(Device *device, void *data, int64_t size);
    /* Freed memory is kept for reuse until it is trimmed. */
    int64_t (*pooled_size)(const Device *device);
    void (*trim)(Device *device);

    /* As device_copy(). Each of the two devices is of this kind, or NULL for the host. */
    Status (*copy)(const Device *to, void *target, const Device *from, const void *source,
                   int64_t size);
    /* For collectives. Both devices are of this kind. */
    Status (*copy_rows)(const Device *to, const Device *from, const RowCopy *rows);
    Status (*clear)(const Device *device, void *data, int64_t size);
} Accelerator;
