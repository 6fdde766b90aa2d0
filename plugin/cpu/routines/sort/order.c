#include "cpu/routines/sort/order.h"

#include "base/integer.h"

void order_by_comparator(const OrderSpace *space, KernelCode *comparator, void *const *buffers,
                         const uint8_t *answer)
{
    int64_t count = space->length;
    uint64_t *from = space->positions, *to = space->spare;
    for (int64_t i = 0; i < count; i++)
        from[i] = (uint64_t)i;
    for (int64_t width = 1; width < count; width *= 2) {
        for (int64_t start = 0; start < count; start += 2 * width) {
            int64_t middle = min_int(start + width, count), end = min_int(middle + width, count);
            int64_t left = start, right = middle, next = start;
            while (left < middle && right < end) {
                comparator(buffers, (int64_t)from[right], (int64_t)from[left]);
                int64_t takes_right = *answer;
                to[next++] = from[takes_right ? right : left];
                right += takes_right;
                left += 1 - takes_right;
            }
            int64_t rest = left < middle ? left : right;
            memcpy(to + next, from + rest, (end - next) * sizeof *to);
        }
        uint64_t *merged = to;
        to = from;
        from = merged;
    }
    if (from != space->positions)
        memcpy(space->positions, from, count * sizeof *from);
}
