/* Evaluates a formula on a list of integers one evenly spaced run at a time, which takes no longer
 * for a long list than for a short one. */
#include <stdlib.h>

#include "base/integer.h"
#include "hlo/analysis/match.h"
#include "hlo/analysis/progression.h"
#include "hlo/analysis/range.h"

/* JAX spells x[i % n] with a dozen ops, whose operands are shared and are visited for each use. */
enum { MOST_VISITS = 4096, DEEPEST_FORMULA = 24, MOST_RUNS_BEFORE_JOINING = 16 };

typedef struct {
    int64_t first; /* the position at which the runs begin */
    int64_t count; /* how far all that have been found so far go on */
    int visits;
} RunSearch;

static void end_within(RunSearch *search, int64_t count)
{
    search->count = min_int(search->count, count);
}

/* The sign of a - b. The runs end where that changes. */
static int order_of(RunSearch *search, IndexRun a, IndexRun b)
{
    int64_t gap = a.start - b.start, step = a.step - b.step;
    if (step != 0 && (gap == 0 || (gap < 0) != (step < 0)))
        end_within(search, max_int(divide_up(llabs(gap), llabs(step)), 1));
    return (gap > 0) - (gap < 0);
}

static bool is_in_order(HloDirection direction, int order)
{
    switch (direction) {
    case COMPARE_EQ: return order == 0;
    case COMPARE_NE: return order != 0;
    case COMPARE_LT: return order < 0;
    case COMPARE_LE: return order <= 0;
    case COMPARE_GT: return order > 0;
    default: return order >= 0;
    }
}

static IndexRun extreme_of(RunSearch *search, IndexRun a, IndexRun b, int sign)
{
    return order_of(search, a, b) == sign ? a : b;
}

static IndexRun remainder_of(RunSearch *search, IndexRun a, int64_t divisor)
{
    IndexRun rest = {a.start % divisor, a.step};
    order_of(search, a, (IndexRun){0});
    for (int sign = -1; sign <= 1; sign++)
        order_of(search, rest, (IndexRun){sign * divisor});
    return rest;
}

static uint64_t step_after(Literal literal, int64_t i)
{
    return (uint64_t)literal_get_integer(literal, i + 1) -
           (uint64_t)literal_get_integer(literal, i);
}

/* Any two numbers are evenly spaced, so it takes three to make a run. */
static IndexRun constant_run(RunSearch *search, Literal literal)
{
    int64_t count = 1, first = search->first;
    while (count < search->count &&
           step_after(literal, first + count - 1) == step_after(literal, first))
        count++;
    end_within(search, count > 2 ? count : 1);
    return (IndexRun){literal_get_integer(literal, first),
                      count > 2 ? (int64_t)step_after(literal, first) : 0};
}

static bool apply(RunSearch *search, const HloInstruction *value, const IndexRun *operands,
                  IndexRun *out)
{
    IndexRun a = operands[0], b = operands[1], c = operands[2];
    switch (value->op) {
    case HLO_CONSTANT: *out = constant_run(search, value->attributes.literal); return true;
    case HLO_IOTA: *out = (IndexRun){search->first, 1}; return value->shape.rank == 1;
    case HLO_CONVERT: *out = a; return value->shape.type != TYPE_PRED;
    case HLO_RESHAPE: *out = a; return true;
    case HLO_ADD: *out = (IndexRun){a.start + b.start, a.step + b.step}; return true;
    case HLO_SUBTRACT: *out = (IndexRun){a.start - b.start, a.step - b.step}; return true;
    case HLO_MULTIPLY: *out = (IndexRun){a.start * b.start, a.step * b.start}; return b.step == 0;
    case HLO_AND: *out = (IndexRun){a.start & b.start}; return a.step == 0 && b.step == 0;
    case HLO_OR: *out = (IndexRun){a.start | b.start}; return a.step == 0 && b.step == 0;
    case HLO_MAXIMUM: *out = extreme_of(search, a, b, 1); return true;
    case HLO_MINIMUM: *out = extreme_of(search, a, b, -1); return true;
    case HLO_CLAMP: *out = extreme_of(search, extreme_of(search, a, b, 1), c, -1); return true;
    case HLO_SELECT: *out = a.start ? b : c; return a.step == 0;
    case HLO_COMPARE:
        *out = (IndexRun){is_in_order(value->attributes.compare.direction, order_of(search, a, b))};
        return true;
    case HLO_REMAINDER:
        *out = remainder_of(search, a, max_int(b.start, 1));
        return b.start > 0 && b.step == 0;
    default: return false;
    }
}

static bool find_run(RunSearch *search, HloInstruction *value, int depth, IndexRun *out)
{
    ElementType type = value->shape.type;
    IndexRun operands[3] = {0};
    *out = (IndexRun){0};
    if (match_integer(value, &out->start))
        return progression_holds(out->start);
    if ((!type_is_integer(type) && type != TYPE_PRED) || depth == DEEPEST_FORMULA ||
        ++search->visits > MOST_VISITS ||
        (!match_elementwise(value) && value->op != HLO_RESHAPE && value->operand_count > 0))
        return false;
    for (int i = 0; i < value->operand_count; i++)
        if (!find_run(search, value->operands[i], depth + 1, &operands[i]))
            return false;
    if (!apply(search, value, operands, out) || !progression_holds(out->start) ||
        !progression_holds(out->step))
        return false;
    int64_t last = out->start + (search->count - 1) * out->step;
    return progression_holds(last) &&
           range_within((Range){min_int(out->start, last), max_int(out->start, last)},
                        range_of_type(type));
}

/* Appends `next` to `run`, if the two are evenly spaced. */
static bool join(IndexRun *run, IndexRun next)
{
    int64_t step = run->count > 1 ? run->step : next.count > 1 ? next.step : 1;
    if (next.start != run->start + run->count * step || (next.count > 1 && next.step != step))
        return false;
    *run = (IndexRun){run->start, step, run->count + next.count};
    return true;
}

int progression_runs(HloInstruction *list, int most, IndexRun *out_runs)
{
    int64_t length = shape_element_count(list->shape);
    RunSearch search = {0};
    int count = 0;
    for (int found = 0; search.first < length; found++, search.first += search.count) {
        IndexRun run;
        search.count = length - search.first;
        if (found == MOST_RUNS_BEFORE_JOINING || !progression_holds(length) ||
            !find_run(&search, list, 0, &run))
            return 0;
        run.count = search.count;
        if (count > 0 && join(&out_runs[count - 1], run))
            continue;
        if (count == most)
            return 0;
        out_runs[count++] = run;
    }
    return count;
}
