#include "base/memory.h"
#include "base/table.h"
#include "base/text.h"
#include "base/vector.h"
#include "support/check.h"

static Status allocate_too_much(void *arena)
{
    arena_allocate(arena_create_child(arena), SIZE_MAX / 2, 4);
    return STATUS_OK;
}

Test(arena, exhaustion_leaves_through_the_guard)
{
    ASSERT_FAILS(arena_guard(allocate_too_much, test_arena()), "out of memory");
}

static Status give_up(void *context)
{
    (void)context;
    arena_abandon(status_error(CODE_INTERNAL, "no way forward"));
}

Test(arena, abandoned_work_leaves_through_the_guard_with_its_reason)
{
    ASSERT_FAILS(arena_guard(give_up, NULL), "no way forward");
}

static void count_release(void *count)
{
    ++*(int *)count;
}

Test(arena, destroys_each_child_once)
{
    int released = 0;
    Arena *parent = arena_create_child(test_arena()), *children[3];
    for (int i = 0; i < 3; i++)
        arena_defer(children[i] = arena_create_child(parent), count_release, &released);
    arena_destroy(children[1]);
    cr_assert_eq(released, 1);
    arena_destroy(parent);
    cr_assert_eq(released, 3);
}

Test(arena, aligns_arrays_for_vectors)
{
    for (size_t size = MEMORY_ALIGNMENT; size < 100000; size = size * 3 + 1)
        cr_assert_eq((uintptr_t)arena_allocate(test_arena(), size, 1) % MEMORY_ALIGNMENT, 0);
}

Test(containers, keep_their_items_as_they_grow)
{
    static int numbers[1000];
    Table table = {0};
    VECTOR(int) vector = {0};
    for (int i = 0; i < 1000; i++) {
        table_insert(test_arena(), &table, i, &numbers[i]);
        VECTOR_PUSH(test_arena(), &vector, i);
    }
    for (int i = 0; i < 1000; i++)
        cr_assert_eq(table_find(&table, i, NULL, NULL), &numbers[vector.at[i]]);
    cr_assert_null(table_find(&table, 1000, NULL, NULL));
}

Test(text, joins_its_pieces)
{
    Text text = {test_arena()};
    text_print(&text, "%s[%d", "f32", 128);
    text_append(&text, "]]", 1);
    cr_assert_str_eq(text_string(&text), "f32[128]");
}

Test(status, annotation_goes_before_the_message)
{
    Status status = status_annotate(status_error(CODE_NOT_FOUND, "no %s", "op"), "model.py:%d", 4);
    cr_assert_eq(status_code(status), CODE_NOT_FOUND);
    ASSERT_FAILS(status, "model.py:4: no op");
}
