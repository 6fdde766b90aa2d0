/* An arena hands out zeroed memory that is freed all at once. One thread uses it at a time.
 *
 * Allocating from an arena does not return failure. When memory runs out, control leaves through
 * the thread's innermost arena_guard(), which returns RESOURCE_EXHAUSTED. That keeps the compiler
 * free of null checks, at the price of one rule: while it allocates, guarded code holds nothing
 * that an arena does not own (no lock, no heap block). arena_defer() gives an arena other things
 * to own. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/status.h"

typedef struct Arena Arena;

Status arena_create(Arena **out_arena);
/* Scratch space: destroy it when done with it, or else its parent will. */
Arena *arena_create_child(Arena *parent);
/* Destroys the children, runs the deferred calls (newest first) and frees. NULL is allowed. */
void arena_destroy(Arena *arena);
/* How many bytes it and its children have taken from the heap. */
size_t arena_size(const Arena *arena);

/* Returns `body(context)`, or RESOURCE_EXHAUSTED if an arena ran out of memory inside it. Every
 * way into code that allocates from an arena passes through here. Guards nest. */
Status arena_guard(Status (*body)(void *context), void *context);
/* Creates `*out_arena` and runs `body` under a guard. If either fails, the arena is gone and NULL.
 */
Status arena_build(Arena **out_arena, Status (*body)(void *context), void *context);
/* Leaves through the innermost guard, which returns `failure`. It is for a fault of our own, in
 * code that cannot otherwise fail. */
_Noreturn void arena_abandon(Status failure);

/* Blocks of MEMORY_ALIGNMENT bytes or more are aligned to that, and smaller ones to 16. */
void *arena_allocate(Arena *arena, size_t count, size_t size) __attribute__((returns_nonnull));
void *arena_copy(Arena *arena, const void *items, size_t count, size_t size)
    __attribute__((returns_nonnull));
/* Copies `length` characters and terminates them. */
char *arena_string(Arena *arena, const char *characters, size_t length);

/* Calls `release(object)` when the arena is destroyed, or at once if that cannot be recorded. */
void arena_defer(Arena *arena, void (*release)(void *object), void *object);

#define ARENA_NEW(arena, Type) ((Type *)arena_allocate((arena), 1, sizeof(Type)))
#define ARENA_ARRAY(arena, Type, count) ((Type *)arena_allocate((arena), (count), sizeof(Type)))
#define ARENA_COPY(arena, items, count) arena_copy((arena), (items), (count), sizeof *(items))
