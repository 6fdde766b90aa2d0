#include "support/check.h"

#include <stdlib.h>
#include <string.h>

void check_failure(Status status, const char *fragment, const char *expression)
{
    cr_assert(status_failed(status), "%s succeeded, but should fail with \"%s\"", expression,
              fragment);
    cr_assert(strstr(status_message(status), fragment), "\"%s\" does not mention \"%s\"",
              status_message(status), fragment);
    status_free(status);
}

Arena *test_arena(void)
{
    static Arena *arena;
    if (!arena)
        ASSERT_OK(arena_create(&arena));
    return arena;
}
