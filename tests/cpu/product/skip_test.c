/* Work under a mask is skipped, and the results are still the evaluator's. */
#include <math.h>

#include "base/integer.h"
#include "support/check.h"
#include "support/differential.h"

enum { MOST_ARGUMENTS = 4 };

/* `shapes` are those of the parameters, which are f32. A copy of `poison` goes somewhere in the
 * one at `poisoned`, unless that is negative. */
static void check(const char *text, const IntList *shapes, int count, int poisoned, float poison)
{
    Random random = {(uint64_t)poisoned + 9};
    Literal arguments[MOST_ARGUMENTS];
    for (int i = 0; i < count; i++) {
        Shape shape = {TYPE_F32, shapes[i].count, {shapes[i].at}};
        arguments[i] = random_literal(test_arena(), &random, shape, VALUES_WHOLE);
        if (i == poisoned)
            ((float *)arguments[i]
                 .data)[random_between(&random, 0, shape_element_count(shape) - 1)] = poison;
    }
    ASSERT_OK(differential_compiled(&(Trial){.text = text,
                                             .arguments = arguments,
                                             .tolerance = {MATCH_ELEMENTS},
                                             .thread_count = poisoned > 0 ? 16 : 3}));
}

static void check_with_poisons(const char *text, const IntList *shapes, int count)
{
    check(text, shapes, count, -1, 0);
    for (int i = 0; i < count; i++)
        check(text, shapes, count, i, i % 2 ? INFINITY : NAN);
}

/* m says where row - column lies in [low, high], z is zeros, and `ops` may use a and b. */
static const char *with_band(IntList a, IntList b, IntList mask, int low, int high, const char *ops)
{
    int rows = (int)mask.at[0], columns = (int)mask.at[1];
    return text_format(
        test_arena(),
        "a = f32[%d,%d] parameter(0) b = f32[%d,%d] parameter(1)\n"
        "i = s32[%d,%d] iota(), iota_dimension=0 j = s32[%d,%d] iota(), iota_dimension=1\n"
        "lo = s32[] constant(%d) hi = s32[] constant(%d) zero = f32[] constant(0)\n"
        "los = s32[%d,%d] broadcast(lo), dimensions={} his = s32[%d,%d] broadcast(hi), "
        "dimensions={}\n"
        "z = f32[%d,%d] broadcast(zero), dimensions={} d = subtract(i, j)\n"
        "above = compare(d, los), direction=GE below = compare(d, his), direction=LE\n"
        "m = and(above, below)\n%s",
        (int)a.at[0], (int)a.at[1], (int)b.at[0], (int)b.at[1], rows, columns, rows, columns, low,
        high, rows, columns, rows, columns, rows, columns, ops);
}

static const int bands[][2] = {{0, 1000}, {-1000, -20}, {-9, 30}, {500, 1000}};

Test(skip, sums_that_a_select_drops)
{
    IntList shapes[] = {INT_LIST(75, 40), INT_LIST(130, 40)};
    for (int i = 0; i < COUNT_OF(bands); i++)
        check_with_poisons(with_band(shapes[0], shapes[1], INT_LIST(75, 130), bands[i][0],
                                     bands[i][1],
                                     "s = f32[75,130] dot(a, b), lhs_contracting_dims={1}, "
                                     "rhs_contracting_dims={1} n = negate(s) r = select(m, n, z)"),
                           shapes, 2);
}

/* The second user makes the masked array a stored one, whose values are searched. */
Test(skip, terms_whose_left_factor_is_zero)
{
    static const char *const ends[] = {"", "t = tuple(r, p)"};
    for (int i = 0; i < 2 * COUNT_OF(bands); i++) {
        int contracted = i / 2 % 2;
        IntList shapes[] = {INT_LIST(101, 701), INT_LIST(contracted ? 701 : 101, 70)};
        const char *ops = text_format(test_arena(),
                                      "p = select(m, a, z) r = f32[%d,70] dot(p, b), "
                                      "lhs_contracting_dims={%d}, rhs_contracting_dims={0} %s",
                                      contracted ? 101 : 701, contracted, ends[i % 2]);
        check_with_poisons(
            with_band(shapes[0], shapes[1], shapes[0], bands[i / 2][0], bands[i / 2][1], ops),
            shapes, 2);
    }
}

/* As JAX spells a ragged dot. Four groups have a fifth of the rows each, and the rest are in none.
 */
static void check_ragged(int rows, int depth, int columns)
{
    IntList shapes[] = {INT_LIST(rows, depth), INT_LIST(4, depth, columns)};
    const char *all = text_format(test_arena(), "[4,%d,%d]", rows, depth);
    check_with_poisons(
        text_format(
            test_arena(),
            "a = f32[%d,%d] parameter(0) b = f32[4,%d,%d] parameter(1) zero = f32[] constant(0)\n"
            "g = s32%s iota(), iota_dimension=0 i = s32[%d] iota(), iota_dimension=0\n"
            "size = s32[] constant(%d) sizes = s32[%d] broadcast(size), dimensions={}\n"
            "own = divide(i, sizes) owns = s32%s broadcast(own), dimensions={1}\n"
            "m = compare(g, owns), direction=EQ z = f32%s broadcast(zero), dimensions={}\n"
            "all = f32%s broadcast(a), dimensions={1,2} p = select(m, all, z)\n"
            "r = f32[%d,%d] dot(p, b), lhs_contracting_dims={0,2}, rhs_contracting_dims={0,1}",
            rows, depth, depth, columns, all, rows, (rows + 4) / 5, rows, all, all, all, rows,
            columns),
        shapes, 2);
}

Test(skip, rows_of_other_groups)
{
    check_ragged(97, 45, 50);
}

Test(skip, blocks_that_many_threads_packed_together)
{
    check_ragged(400, 128, 96);
}
