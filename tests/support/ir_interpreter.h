/* Runs kernel IR one lane at a time: the oracle for code generators. It keeps track of the bits
 * that the IR leaves unspecified, so that a test compares all the others exactly. */
#pragma once

#include "kir/ir.h"

typedef struct {
    uint8_t *bytes;
    uint8_t *unspecified; /* a bit for each bit of `bytes` */
    int64_t size;
} IrBuffer;

/* Fails if the kernel strays outside its memory, or if where it goes hangs on unspecified bits. */
Status ir_interpret(Arena *arena, const KirFunction *function, const IrBuffer *buffers,
                    int buffer_count, int64_t begin, int64_t end);
