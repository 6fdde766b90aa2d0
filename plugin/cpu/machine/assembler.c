#include "cpu/machine/assembler.h"

#include "base/integer.h"

enum { FIRST_CAPACITY = 4096 };

struct PoolEntry {
    PoolEntry *older;
    const void *bytes;
    int size;
    int32_t offset;
};

void assembler_grow(Assembler *assembler, int bytes)
{
    int64_t capacity = max_int(2 * ((int64_t)assembler->size + bytes), FIRST_CAPACITY);
    /* More code than a displacement spans is reported as the exhaustion that it is. */
    size_t wanted = capacity < INT32_MAX ? (size_t)capacity : SIZE_MAX;
    uint8_t *code = arena_allocate(assembler->arena, wanted, 1);
    if (assembler->size)
        memcpy(code, assembler->code, assembler->size);
    assembler->code = code;
    assembler->capacity = (int)capacity;
}

/* Constants */

static bool same_entry(const void *item, const void *key)
{
    const PoolEntry *a = item, *b = key;
    return a->size == b->size && memcmp(a->bytes, b->bytes, a->size) == 0;
}

int32_t assembler_pool(Assembler *assembler, const void *bytes, int size)
{
    PoolEntry key = {assembler->newest_entry, bytes, size};
    uint64_t hash = hash_bytes(0, bytes, size);
    PoolEntry *entry = table_find(&assembler->pool, hash, same_entry, &key);
    if (entry)
        return entry->offset;

    assembler->pool_size = (assembler->pool_size + 2 * size - 1) & -size;
    key.offset = -assembler->pool_size;
    key.bytes = arena_copy(assembler->arena, bytes, size, 1);
    assembler->newest_entry = ARENA_COPY(assembler->arena, &key, 1);
    table_insert(assembler->arena, &assembler->pool, hash, assembler->newest_entry);
    return key.offset;
}

void assembler_write_pool(const Assembler *assembler, uint8_t *start_of_code)
{
    for (const PoolEntry *entry = assembler->newest_entry; entry; entry = entry->older)
        memcpy(start_of_code + entry->offset, entry->bytes, entry->size);
}

int32_t assembler_veneer(Assembler *assembler, const LibraryFunction *function)
{
    uint8_t bytes[VENEER_SIZE];
    memcpy(bytes, assembler->machine->encoding->veneer, VENEER_SIZE / 2);
    memcpy(bytes + VENEER_SIZE / 2, (const void *)&function->address, VENEER_SIZE / 2);
    int pool_size = assembler->pool_size;
    Veneer veneer = {function, assembler_pool(assembler, bytes, VENEER_SIZE)};
    if (assembler->pool_size != pool_size)
        VECTOR_PUSH(assembler->arena, &assembler->veneers, veneer);
    return veneer.offset;
}

/* Frames */

void assembler_describe_frame(Assembler *assembler, FrameRule rule)
{
    rule.position = assembler->size;
    if (assembler->describes_frames)
        VECTOR_PUSH(assembler->arena, &assembler->frame_rules, rule);
}
