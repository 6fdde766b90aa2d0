/* A length whose prime factors are all small is one pass, or two when it is long or there are too
 * few lines to fill a vector. Any other becomes a convolution of such a length, by Bluestein's
 * method. */
#include "cpu/routines/fft/plan.h"

#include "base/integer.h"

enum { LONGEST_SINGLE_PASS = 4096, SHORTEST_SPLIT = 256, FEWEST_PREFETCHED = 64 * 1024 };

/* The middle dimension of a dense array. */
typedef struct {
    int64_t outer, length, inner;
} FftAxis;

static FftStep *add_step(FftPlan *plan, FftChain *chain)
{
    VECTOR_PUSH(plan->arena, &chain->steps, (FftStep){0});
    return &chain->steps.at[chain->steps.count - 1];
}

static void *add_table(FftPlan *plan, FftTableKind kind, int64_t order, int64_t count,
                       int64_t width)
{
    for (int i = 0; i < plan->tables.count && kind != TABLE_FILTER; i++) {
        const FftTable *table = &plan->tables.at[i];
        if (table->kind == kind && table->order == order && table->width == width)
            return table->numbers;
    }
    FftTable table =
        fft_table_reserve(plan->arena, (FftTable){kind, order, count, width, plan->is_double});
    VECTOR_PUSH(plan->arena, &plan->tables, table);
    return table.numbers;
}

/* Lengths */

/* Returns whether the radices make up all of `length`. */
static bool factorise(int64_t length, FftPass *out_pass)
{
    out_pass->stage_count = 0;
    for (int twos = __builtin_ctzll(length); twos > 0;) {
        int taken = twos == 4 ? 2 : (int)min_int(twos, 3);
        out_pass->radices[out_pass->stage_count++] = (uint8_t)(1 << taken);
        length >>= taken;
        twos -= taken;
    }
    for (int radix = 3; radix <= LARGEST_RADIX && length > 1; radix += 2)
        for (; length % radix == 0; length /= radix)
            out_pass->radices[out_pass->stage_count++] = (uint8_t)radix;
    return length == 1;
}

static bool is_smooth(int64_t length)
{
    return factorise(length, &(FftPass){0});
}

/* A factor near the square root. Dealing out large primes first keeps the two halves even. */
static int64_t balanced_factor(int64_t length)
{
    FftPass factors;
    factorise(length >> __builtin_ctzll(length), &factors);
    int64_t halves[2] = {1, 1};
    for (int i = factors.stage_count - 1; i >= -__builtin_ctzll(length); i--)
        halves[halves[1] < halves[0]] *= i >= 0 ? factors.radices[i] : 2;
    return min_int(halves[0], halves[1]);
}

static int64_t smooth_length_from(int64_t least)
{
    static const int odd_parts[] = {1, 3, 5, 9, 15};
    int64_t best = INT64_MAX;
    for (int i = 0; i < COUNT_OF(odd_parts); i++) {
        int64_t length = odd_parts[i];
        while (length < least)
            length *= 2;
        best = min_int(best, length);
    }
    return best;
}

static bool suits_one_pass(const FftPlan *plan, FftAxis axis)
{
    enum { LANES_PER_LINE = 4 }; /* with so many, most of each vector would be idle */
    bool has_few_lines = LANES_PER_LINE * axis.outer * axis.inner <= plan->lanes;
    return axis.length <= (has_few_lines ? SHORTEST_SPLIT - 1 : LONGEST_SINGLE_PASS);
}

/* Steps */

static FftLayout layout_of(FftAxis axis)
{
    return (FftLayout){{2, 0, 2 * axis.length * axis.inner}, 2 * axis.inner, axis.length};
}

static FftStep *add_pass(FftPlan *plan, FftChain *chain, FftPassKind kind, FftAxis axis,
                         bool inverse)
{
    FftAxis spectrum = {axis.outer, axis.length + 1, axis.inner};
    int64_t root_step = kind == PASS_COMPLEX ? 1 : 2, order = root_step * axis.length;
    FftStep *step = add_step(plan, chain);
    step->places = ARENA_ARRAY(plan->arena, int64_t, axis.length + 1);
    step->pass = (FftPass){
        .kind = kind,
        .inverse = inverse,
        .prefetches = axis.outer * axis.length * axis.inner << plan->is_double >= FEWEST_PREFETCHED,
        .scale = inverse ? 1 / (double)order : 1 / (double)root_step,
        .length = axis.length,
        .line_count = axis.outer * axis.inner,
        .line_sizes = {axis.inner, 1, axis.outer},
        .source = layout_of(kind == PASS_TO_REAL ? spectrum : axis),
        .target = layout_of(kind == PASS_FROM_REAL ? spectrum : axis),
        .roots = add_table(plan, TABLE_ROOTS, order, order, 0),
        .root_step = root_step,
        .places = step->places,
    };
    factorise(axis.length, &step->pass);
    step->may_overwrite = kind == PASS_COMPLEX;
    step->target_count = 2 * step->pass.line_count * step->pass.target.count;
    plan->work_count = max_int(plan->work_count, axis.length + 1);
    return step;
}

static FftCopy *add_copy(FftPlan *plan, FftChain *chain, FftAxis axis, int64_t target_count,
                         FftNumbers source, FftNumbers target)
{
    FftStep *step = add_step(plan, chain);
    step->is_copy = true;
    step->copy = (FftCopy){source, target, axis.outer, axis.length, target_count, axis.inner};
    step->may_overwrite = source == target && axis.length == target_count;
    step->target_count = (target == NUMBERS_REAL ? 1 : 2) * axis.outer * target_count * axis.inner;
    return &step->copy;
}

static void add_product(FftPlan *plan, FftChain *chain, FftAxis axis, int64_t target_count,
                        const void *factors, bool conjugates)
{
    FftCopy *copy = add_copy(plan, chain, axis, target_count, NUMBERS_COMPLEX, NUMBERS_COMPLEX);
    copy->factors = factors;
    copy->conjugates_factors = conjugates;
}

/* A long line is read as a matrix: its columns are transformed, twisted, and then its rows are,
 * into the transpose. */
static void add_smooth(FftPlan *plan, FftChain *chain, FftAxis axis, bool inverse)
{
    if (suits_one_pass(plan, axis)) {
        add_pass(plan, chain, PASS_COMPLEX, axis, inverse);
        return;
    }
    int64_t height = balanced_factor(axis.length), width = axis.length / height, inner = axis.inner;
    add_pass(plan, chain, PASS_COMPLEX, (FftAxis){axis.outer, height, width * inner}, inverse);
    add_product(plan, chain, axis, axis.length,
                add_table(plan, TABLE_TWISTS, axis.length, axis.length, width), inverse);
    FftStep *rows =
        add_pass(plan, chain, PASS_COMPLEX, (FftAxis){axis.outer * height, width, inner}, inverse);
    rows->may_overwrite = false;
    rows->pass.line_sizes[1] = height;
    rows->pass.line_sizes[2] = axis.outer;
    int64_t line = 2 * axis.length * inner;
    rows->pass.source = (FftLayout){{2, 2 * width * inner, line}, 2 * inner, width};
    rows->pass.target = (FftLayout){{2, 2 * inner, line}, 2 * height * inner, width};
}

/* Working back from the result, each step overwrites its source if it may. */
static void assign_arrays(FftPlan *plan, FftChain *chain)
{
    FftArray array = ARRAY_RESULT;
    for (int i = chain->steps.count - 1; i >= 0; i--) {
        FftStep *step = &chain->steps.at[i];
        step->target = array;
        plan->array_counts[array] = max_int(plan->array_counts[array], step->target_count);
        if (!step->may_overwrite)
            array = array == ARRAY_SPARE ? ARRAY_OTHER_SPARE : ARRAY_SPARE;
        step->source = i == 0 ? ARRAY_OPERAND : array;
    }
}

/* The filter is even, so conjugating its spectrum and the chirp gives the inverse transform. */
static void add_convolution(FftPlan *plan, FftAxis axis, bool inverse)
{
    int64_t length = axis.length;
    FftAxis padded = {axis.outer, smooth_length_from(2 * length - 1), axis.inner};
    const void *chirp = add_table(plan, TABLE_CHIRP, 2 * length, length, length);
    FftChain filter = {.table = add_table(plan, TABLE_FILTER, 2 * length, padded.length, length)};
    add_smooth(plan, &filter, (FftAxis){1, padded.length, 1}, false);
    assign_arrays(plan, &filter);
    VECTOR_PUSH(plan->arena, &plan->filters, filter);

    FftChain *chain = &plan->chain;
    if (suits_one_pass(plan, padded)) {
        FftStep *step = add_pass(plan, chain, PASS_COMPLEX, padded, inverse);
        step->target_count = 2 * step->pass.line_count * length;
        step->pass.kind = PASS_CONVOLVED;
        step->pass.source = step->pass.target = layout_of(axis);
        step->pass.scale = 1 / (double)(padded.length * (inverse ? length : 1));
        step->pass.chirp = chirp;
        step->pass.filter = filter.table;
        plan->work_count = max_int(plan->work_count, 2 * (padded.length + 1));
        return;
    }
    add_product(plan, chain, axis, padded.length, chirp, inverse);
    add_smooth(plan, chain, padded, false);
    add_product(plan, chain, padded, padded.length, filter.table, inverse);
    add_smooth(plan, chain, padded, true);
    if (inverse)
        chain->steps.at[chain->steps.count - 1].pass.scale /= (double)length;
    add_product(plan, chain, padded, length, chirp, inverse);
}

static void add_complex(FftPlan *plan, FftAxis axis, bool inverse)
{
    if (is_smooth(axis.length))
        add_smooth(plan, &plan->chain, axis, inverse);
    else
        add_convolution(plan, axis, inverse);
}

static void add_real(FftPlan *plan, FftAxis axis, bool inverse)
{
    FftChain *chain = &plan->chain;
    FftAxis half = {axis.outer, axis.length / 2, 1},
            spectrum = {axis.outer, axis.length / 2 + 1, 1};
    if (axis.length % 2 == 0 && is_smooth(half.length) && suits_one_pass(plan, half)) {
        add_pass(plan, chain, inverse ? PASS_TO_REAL : PASS_FROM_REAL, half, inverse);
    } else if (inverse) {
        add_copy(plan, chain, spectrum, axis.length, NUMBERS_HALF_SPECTRUM, NUMBERS_COMPLEX);
        add_complex(plan, axis, true);
        add_copy(plan, chain, axis, axis.length, NUMBERS_COMPLEX, NUMBERS_REAL);
    } else {
        add_copy(plan, chain, axis, axis.length, NUMBERS_REAL, NUMBERS_COMPLEX);
        add_complex(plan, axis, false);
        add_copy(plan, chain, axis, spectrum.length, NUMBERS_COMPLEX, NUMBERS_HALF_SPECTRUM);
    }
}

static FftAxis axis_of(Shape shape, int dimension)
{
    FftAxis axis = {1, shape.dims[dimension], 1};
    for (int d = 0; d < shape.rank; d++)
        if (d != dimension)
            *(d < dimension ? &axis.outer : &axis.inner) *= shape.dims[d];
    return axis;
}

void fft_plan(FftPlan *plan, const HloInstruction *instruction)
{
    HloFftKind kind = instruction->attributes.fft.kind;
    Shape operand = instruction->operands[0]->shape, result = instruction->shape;
    int last = operand.rank - 1, first = operand.rank - instruction->attributes.fft.lengths.count;
    bool is_real = kind == FFT_REAL_FORWARD || kind == FFT_REAL_INVERSE;
    bool inverse = kind == FFT_INVERSE || kind == FFT_REAL_INVERSE;

    if (kind == FFT_REAL_FORWARD)
        add_real(plan, axis_of(operand, last), false);
    for (int d = last - is_real; d >= first; d--)
        add_complex(plan, axis_of(inverse ? operand : result, d), inverse);
    if (kind == FFT_REAL_INVERSE)
        add_real(plan, axis_of(result, last), true);
    assign_arrays(plan, &plan->chain);
}
