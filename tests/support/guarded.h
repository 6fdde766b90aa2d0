/* Memory between two guard pages, since sanitizers cannot see into generated code. */
#pragma once

#include "base/arena.h"

typedef enum { GUARD_END, GUARD_START } GuardSide;

typedef struct {
    char *data;
    size_t size;
    struct Mapping *mapping;
    unsigned char garbage;
} Guarded;

/* A block of garbage, as near the guard on `side` as its alignment allows. It lasts as long as
 * `arena`. Only one thread may allocate blocks. */
Status guarded_allocate(Arena *arena, size_t size, size_t alignment, GuardSide side,
                        Guarded **out_block);
Status guarded_make_read_only(const Guarded *block);
/* Whether the rest of the block's pages still holds its garbage. */
bool guarded_is_intact(const Guarded *block);
