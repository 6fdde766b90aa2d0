#include "support/sizes.h"

#include <inttypes.h>

const char *text_with_size(const char *text, int64_t size)
{
    Text program = {test_arena()};
    for (const char *at = text; *at; at++) {
        if (*at != '$') {
            text_print(&program, "%c", *at);
            continue;
        }
        bool is_next = at[1] == '+';
        text_print(&program, "%" PRId64, size + is_next);
        at += is_next;
    }
    return text_string(&program);
}

Status differential_around(Status (*check)(const Trial *), const char *text, IntList thresholds)
{
    for (int i = 0; i < thresholds.count; i++) {
        for (int64_t size = thresholds.at[i] - 1; size <= thresholds.at[i] + 1; size++) {
            Trial trial = {text_with_size(text, size), .values = VALUES_WHOLE, .seed = size,
                           .tolerance = {MATCH_NUMBERS}};
            TRY(status_annotate(check(&trial), "at size %" PRId64, size));
        }
    }
    return STATUS_OK;
}
