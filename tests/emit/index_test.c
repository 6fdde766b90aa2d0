/* Symbolic indices against plain arithmetic on their counters. */
#include "emit/index.h"

#include "base/integer.h"
#include "support/check.h"

enum { AXES = 3 };

static int64_t evaluate(const Index *index, const int64_t *counters)
{
    int64_t sum = index->constant;
    for (int i = 0; i < index->term_count; i++) {
        const Atom *atom = index->terms[i].atom;
        int64_t value = atom->dividend ? evaluate(atom->dividend, counters)
                                       : counters[__builtin_ctzll(atom->axes)];
        if (atom->dividend)
            value = atom->kind == ATOM_QUOTIENT ? value / atom->divisor : value % atom->divisor;
        sum += value * index->terms[i].factor;
    }
    cr_assert(index->low <= sum && sum <= index->high);
    return sum;
}

Test(index, divides_any_sum_rounding_down)
{
    static const int64_t factors[] = {0, 1, -1, 2, 3, 4, -6, 12, 16, 48};
    Random random = {1};
    for (int trial = 0; trial < 2000; trial++) {
        IndexSpace space = {test_arena()};
        const Index *index = index_constant(&space, random_between(&random, -20, 20));
        int64_t counters[AXES];
        for (int a = 0; a < AXES; a++) {
            int64_t size = random_between(&random, 1, 9);
            counters[a] = random_between(&random, 0, size - 1);
            index = index_add(&space, index, index_counter(&space, NULL, size, a),
                              factors[random_between(&random, 0, COUNT_OF(factors) - 1)]);
        }
        for (int round = 0; round < 2; round++) {
            int64_t divisor = random_between(&random, 1, 24), value = evaluate(index, counters);
            Division division = index_divide(&space, index, divisor);
            int64_t quotient = evaluate(division.quotient, counters);
            cr_assert_eq(quotient, divide_down(value, divisor));
            cr_assert_eq(evaluate(division.remainder, counters), value - quotient * divisor);
            index = index_add(&space, division.quotient, division.remainder, 5);
        }
    }
}

Test(index, a_reshape_and_its_inverse_leave_no_division)
{
    IndexSpace space = {test_arena()};
    Shape shape = {TYPE_F32, 3, .dims = (int64_t[]){5, 7, 3}};
    const Index *offset = index_counter(&space, NULL, 105, 0);
    cr_assert_eq(index_flatten(&space, shape, index_unflatten(&space, shape, offset)), offset);
}

Test(index, lanes_that_cannot_carry_stay_out_of_a_quotient)
{
    IndexSpace space = {test_arena()};
    const Index *block = index_counter(&space, NULL, 100, 0);
    Division division =
        index_divide(&space, index_add(&space, index_lane(&space, 16), block, 16), 64);
    int64_t stride;
    cr_assert_eq(division.quotient->lanes, 1);
    cr_assert(index_lane_stride(division.remainder, &stride));
    cr_assert_eq(stride, 1);
}
