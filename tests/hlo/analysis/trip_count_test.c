#include "hlo/analysis/trip_count.h"

#include "base/integer.h"
#include "support/program.h"

static const char *const directions[] = {"EQ", "NE", "LT", "LE", "GT", "GE"};

/* A loop of one counter, whose numbers a test can change in place. */
typedef struct {
    const HloInstruction *loop;
    Literal start, limit, step;
} CountedLoop;

static CountedLoop counted_loop(const char *type, const char *direction, const char *compared,
                                const char *op)
{
    const char *text = text_format(
        test_arena(),
        "test {\n p = (%s[]) parameter(0)\n i = %s[] get-tuple-element(p), index=0\n"
        " n = %s[] constant(0)\n ROOT c = pred[] compare(%s), direction=%s\n}\n"
        "body {\n p = (%s[]) parameter(0)\n i = %s[] get-tuple-element(p), index=0\n"
        " s = %s[] constant(0)\n j = %s[] %s(i, s)\n ROOT t = (%s[]) tuple(j)\n}\n"
        "i = %s[] constant(0)\n t = (%s[]) tuple(i)\n"
        "ROOT w = (%s[]) while(t), condition=test, body=body",
        type, type, type, compared, direction, type, type, type, type, op, type, type, type, type);
    const HloInstruction *loop = parse_module(text)->entry->root;
    return (CountedLoop){
        .loop = loop,
        .start = loop->operands[0]->operands[0]->attributes.literal,
        .limit = loop->callees[0]->root->operands[compared[0] == 'i']->attributes.literal,
        .step = loop->callees[1]->root->operands[0]->operands[1]->attributes.literal};
}

static int64_t trips_of(CountedLoop counted, int64_t start, int64_t limit, int64_t step)
{
    literal_set_integer(counted.start, 0, start);
    literal_set_integer(counted.limit, 0, limit);
    literal_set_integer(counted.step, 0, step);
    return trip_count(counted.loop);
}

/* Runs the loop on an s4 counter, until it ends or would wrap round. */
static int64_t run(int direction, bool is_mirrored, int counter, int limit, int step)
{
    for (int trips = 0; counter >= -8 && counter < 8 && trips <= 16; trips++, counter += step) {
        int a = is_mirrored ? limit : counter, b = is_mirrored ? counter : limit;
        bool outcomes[] = {a == b, a != b, (a < b), a <= b, (a > b), a >= b};
        if (!outcomes[direction])
            return trips;
    }
    return UNKNOWN_TRIPS;
}

Test(trip_count, is_what_running_gives_for_every_loop_on_four_bits)
{
    for (int form = 0; form < 4 * COUNT_OF(directions); form++) {
        bool is_mirrored = form & 1, subtracts = form & 2;
        CountedLoop counted =
            counted_loop("s4", directions[form / 4], is_mirrored ? "n, i" : "i, n",
                         subtracts ? "subtract" : "add");
        for (int bits = 0; bits < 1 << 12; bits++) {
            int start = (bits & 15) - 8, limit = (bits >> 4 & 15) - 8, step = (bits >> 8) - 8;
            if (trips_of(counted, start, limit, step) !=
                run(form / 4, is_mirrored, start, limit, subtracts ? -step : step))
                cr_assert_fail("form %d, from %d to %d by %d", form, start, limit, step);
        }
    }
}

Test(trip_count, reaches_the_ends_of_64_bits)
{
    CountedLoop counted = counted_loop("s64", "LT", "i, n", "add");
    cr_assert_eq(trips_of(counted, 0, INT64_MAX, 1), INT64_MAX);
    cr_assert_eq(trips_of(counted, 0, INT64_MAX, 2), UNKNOWN_TRIPS);
    cr_assert_eq(trips_of(counted, INT64_MIN, INT64_MAX, 1), UNKNOWN_TRIPS);
    cr_assert_eq(trips_of(counted, INT64_MIN, INT64_MAX - 1, INT64_MAX), 2);
}
