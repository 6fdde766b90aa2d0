#include "base/arena.h"

#include <setjmp.h>
#include <string.h>

#include "base/memory.h"

#ifdef __has_feature
#if __has_feature(address_sanitizer)
#define __SANITIZE_ADDRESS__ 1
#endif
#endif

/* AddressSanitizer sees an overrun only if a forbidden gap follows each block. */
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
enum { GAP = 16 };
#else
#define ASAN_POISON_MEMORY_REGION(start, size) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(start, size) ((void)0)
enum { GAP = 0 };
#endif

enum { FIRST_CHUNK_SIZE = 4 << 10, LARGEST_CHUNK_SIZE = 64 << 10, SMALL_ALIGNMENT = 16 };

typedef struct Chunk {
    struct Chunk *next;
} Chunk;

typedef struct Deferred {
    struct Deferred *next;
    void (*release)(void *object);
    void *object;
} Deferred;

struct Arena {
    char *free, *end; /* the unused part of the current chunk */
    size_t chunk_size, total_size;
    Chunk *chunks;
    Deferred *deferred;
    Arena *first_child, *next_sibling;
    Arena **link; /* what points to this arena in its parent's list */
};

static THREAD_LOCAL jmp_buf *innermost_guard;
static THREAD_LOCAL Status reason_for_leaving;

Status arena_guard(Status (*body)(void *context), void *context)
{
    jmp_buf guard;
    jmp_buf *outer = innermost_guard;
    if (setjmp(guard)) {
        innermost_guard = outer;
        return reason_for_leaving;
    }
    innermost_guard = &guard;
    Status status = body(context);
    innermost_guard = outer;
    return status;
}

void arena_abandon(Status failure)
{
    reason_for_leaving = failure;
    longjmp(*innermost_guard, 1);
}

Status arena_create(Arena **out_arena)
{
    *out_arena = memory_allocate_zeroed(1, sizeof(Arena));
    if (!*out_arena)
        return status_out_of_memory();
    (*out_arena)->chunk_size = FIRST_CHUNK_SIZE;
    return STATUS_OK;
}

Status arena_build(Arena **out_arena, Status (*body)(void *context), void *context)
{
    TRY(arena_create(out_arena));
    Status status = arena_guard(body, context);
    if (status_failed(status)) {
        arena_destroy(*out_arena);
        *out_arena = NULL;
    }
    return status;
}

Arena *arena_create_child(Arena *parent)
{
    Arena *child;
    if (status_failed(arena_create(&child)))
        arena_abandon(status_out_of_memory());
    child->link = &parent->first_child;
    child->next_sibling = parent->first_child;
    if (child->next_sibling)
        child->next_sibling->link = &child->next_sibling;
    parent->first_child = child;
    return child;
}

void arena_destroy(Arena *arena)
{
    if (!arena)
        return;
    while (arena->first_child)
        arena_destroy(arena->first_child);
    for (Deferred *call = arena->deferred, *next; call; call = next) {
        next = call->next;
        call->release(call->object);
        memory_free(call);
    }
    for (Chunk *chunk = arena->chunks, *next; chunk; chunk = next) {
        next = chunk->next;
        memory_free(chunk);
    }
    if (arena->link)
        *arena->link = arena->next_sibling;
    if (arena->next_sibling)
        arena->next_sibling->link = arena->link;
    memory_free(arena);
}

size_t arena_size(const Arena *arena)
{
    size_t size = arena->total_size;
    for (const Arena *child = arena->first_child; child; child = child->next_sibling)
        size += arena_size(child);
    return size;
}

static size_t padding_for(const char *address, size_t alignment)
{
    return -(uintptr_t)address & (alignment - 1);
}

/* Returns `size` zeroed bytes, aligned to MEMORY_ALIGNMENT. */
static char *add_chunk(Arena *arena, size_t size)
{
    Chunk *chunk = memory_allocate_zeroed(1, sizeof(Chunk) + MEMORY_ALIGNMENT + size);
    if (!chunk)
        arena_abandon(status_out_of_memory());
    chunk->next = arena->chunks;
    arena->chunks = chunk;
    arena->total_size += size;
    char *start = (char *)(chunk + 1);
    ASAN_POISON_MEMORY_REGION(start, MEMORY_ALIGNMENT + size);
    return start + padding_for(start, MEMORY_ALIGNMENT);
}

static char *take_bytes(Arena *arena, size_t bytes)
{
    size_t padding =
        padding_for(arena->free, bytes < MEMORY_ALIGNMENT ? SMALL_ALIGNMENT : MEMORY_ALIGNMENT);
    if (!arena->free || padding + bytes > (size_t)(arena->end - arena->free)) {
        if (bytes > arena->chunk_size / 2)
            return add_chunk(arena, bytes);
        arena->free = add_chunk(arena, arena->chunk_size);
        arena->end = arena->free + arena->chunk_size;
        if (arena->chunk_size < LARGEST_CHUNK_SIZE)
            arena->chunk_size *= 2;
        padding = 0;
    }
    char *block = arena->free + padding;
    arena->free = block + bytes;
    return block;
}

void *arena_allocate(Arena *arena, size_t count, size_t size)
{
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > PTRDIFF_MAX / 2)
        arena_abandon(status_out_of_memory());
    char *block = take_bytes(arena, bytes + GAP);
    ASAN_UNPOISON_MEMORY_REGION(block, bytes);
    return block;
}

void *arena_copy(Arena *arena, const void *items, size_t count, size_t size)
{
    void *copy = arena_allocate(arena, count, size);
    return count && size ? memcpy(copy, items, count * size) : copy;
}

char *arena_string(Arena *arena, const char *characters, size_t length)
{
    char *copy = arena_allocate(arena, length + 1, 1);
    return length ? memcpy(copy, characters, length) : copy;
}

void arena_defer(Arena *arena, void (*release)(void *object), void *object)
{
    Deferred *call = memory_allocate(sizeof *call);
    if (!call) {
        release(object);
        arena_abandon(status_out_of_memory());
    }
    *call = (Deferred){arena->deferred, release, object};
    arena->deferred = call;
}
