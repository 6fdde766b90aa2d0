/* The first half of planning a product. Every method is costed with every arithmetic and every
 * way to deal out the axes, and the cheapest wins.
 *
 * The costs are in cycles of a core that starts two multiply-adds and two loads in each, and need
 * only rank the choices. To fit one, make consider() pass over all methods but one, time the dots
 * and convolutions of bench/routines.py with each method in turn, and move the number until the
 * quickest is the one that is chosen. A method fixes the order of a sum, so a change here can
 * change the last bits of results. */
#include <math.h>
#include <stdlib.h>

#include "base/integer.h"
#include "cpu/product/plan.h"

/* The core. */
enum {
    STARTS_PER_CYCLE = 2, /* of multiply-adds, and also of loads */
    MULTIPLY_ADD_LATENCY = 4,
    DECODED_PER_CYCLE = 8,
    STEP_OVERHEAD = 2,     /* instructions that count and address */
    CONVERSION = 2,        /* instructions that widen a vector */
    MOST_ROWS = 12,        /* that may share a set of the first-level cache */
    WIDEST_TALL_TILE = 4,  /* in vectors. Wider ones read the second-level cache too fast. */
    SET_PERIOD = 4096,     /* bytes, after which addresses fall in the same set */
    NARROWEST_VECTOR = 16, /* bytes */
    LONGEST_UNROLLED = 9,  /* steps */
    MOST_UNROLLED = 96,    /* multiply-adds */
};

/* The cycles that it takes to start and to finish each of these. */
enum { TILE_CYCLES = 10, RUN_CYCLES = 4, INNER_ROW_CYCLES = 12, LINE_CYCLES = 3 };

/* The cycles that it takes to move a vector, or an element that has no neighbours. */
enum {
    COPIED_VECTOR_CYCLES = 2,
    TRANSPOSED_VECTOR_CYCLES = 4,
    LONE_ELEMENT_CYCLES = 2,
    LONE_STORE_CYCLES = 4
};

/* Of the terms under a mask. */
static const double live_share = 0.5;

/* Columns that share one packing of the left side. */
enum { USUAL_BLOCK_COLUMNS = 256 };

typedef struct {
    const CpuTarget *target;
    ProductPlan plan, best;
    bool is_taken[MAX_CONTRACTION_AXES];
} MethodSearch;

/* Layouts */

static bool is_even(const ProductPlan *plan, ArrayRole array, LevelName name)
{
    const Level *level = &plan->levels[name];
    for (int i = 0; i < level->count; i++)
        if (plan->product->axes.at[level->axes[i]].is_uneven[array])
            return false;
    return true;
}

static bool is_contiguous(const ProductPlan *plan, Side side, LevelName name)
{
    return plan->levels[name].size == 1 || plan_stride(plan, side, name) == 1;
}

bool plan_is_unrolled(const ProductPlan *plan)
{
    int64_t words = divide_up(plan->levels[LEVEL_DEPTH].size, plan->arithmetic.terms);
    return plan->method != METHOD_INNER && words <= LONGEST_UNROLLED &&
           words * plan->rows * plan->vectors <= MOST_UNROLLED;
}

/* Whether the tile can leave out the padding's terms, as terms.c does. */
static bool can_skip_padding(const ProductPlan *plan, Side side)
{
    int along = plan_padded_dimension(plan, LEVEL_DEPTH);
    if (side == RIGHT || plan_padded_dimension(plan, LEVEL_COLUMNS) != NO_DIMENSION)
        return false;
    if (along == NO_DIMENSION)
        return plan_stride(plan, side, LEVEL_DEPTH) >= 0;
    return plan->method != METHOD_INNER && plan_stride(plan, side, LEVEL_DEPTH) > 0 &&
           (plan_is_unrolled(plan) || along != plan_padded_dimension(plan, LEVEL_ROWS));
}

/* Whether addresses and strides are enough to find a side's elements. */
static bool is_strided(const ProductPlan *plan, Side side)
{
    ArrayRole array = plan->operands[side];
    const ProductOperand *operand = plan_operand(plan, side);
    ElementType type = plan->product->fusion.hero->operands[array]->shape.type;
    ElementType word = plan->arithmetic.word;
    bool fits_lanes = type_size(type_real_part(operand->stored)) <= type_size(type_real_part(word));
    return operand->is_view && fits_lanes && (type == operand->stored || type == word) &&
           is_even(plan, array, LEVEL_ROWS) && is_even(plan, array, LEVEL_COLUMNS) &&
           is_even(plan, array, LEVEL_DEPTH) && (!operand->pad || can_skip_padding(plan, side));
}

bool plan_has_whole_words(const ProductPlan *plan, Side side)
{
    return is_strided(plan, side) && plan_operand(plan, side)->stored == plan->factors[side] &&
           is_contiguous(plan, side, LEVEL_DEPTH) &&
           plan->levels[LEVEL_DEPTH].size % plan->arithmetic.terms == 0;
}

static bool converts(const ProductPlan *plan, Side side)
{
    return plan_operand(plan, side)->stored != plan->factors[side];
}

/* Steps that are far apart defeat the prefetcher and crowd into a few sets of the cache. */
static bool is_scattered(const ProductPlan *plan, Side side, int64_t near)
{
    enum { CACHED_BYTES = 16 << 10 };
    int64_t step = llabs(plan_byte_stride(plan, side, LEVEL_DEPTH));
    return step > near && step * plan->levels[LEVEL_DEPTH].size > CACHED_BYTES;
}

static Packing choose_left_packing(const ProductPlan *plan)
{
    enum { NEAR_BYTES = 256 };
    bool along_rows =
        is_contiguous(plan, LEFT, LEVEL_ROWS) && !is_contiguous(plan, LEFT, LEVEL_DEPTH);
    bool is_legible = plan->arithmetic.terms > 1
                          ? plan_has_whole_words(plan, LEFT) && !plan->offsets_left
                          : is_strided(plan, LEFT) && !converts(plan, LEFT);
    bool is_worth_it = along_rows && is_scattered(plan, LEFT, NEAR_BYTES) &&
                       (plan->levels[LEVEL_COLUMNS].size > 2 * plan_panel_columns(plan) ||
                        plan_byte_stride(plan, LEFT, LEVEL_DEPTH) % SET_PERIOD == 0);
    return is_legible && !is_worth_it ? PACK_NOTHING : along_rows ? PACK_PANELS : PACK_LINES;
}

/* A constant is, unless that would make it much larger. */
static bool is_worth_packing_ahead(const ProductPlan *plan)
{
    const ProductOperand *operand = plan_operand(plan, RIGHT);
    if (!operand->is_constant || plan->method != METHOD_OUTER)
        return false;
    double size = (double)plan->levels[LEVEL_BATCH].size * (double)plan_depth(plan) *
                  (double)round_up(plan->levels[LEVEL_COLUMNS].size, plan_panel_columns(plan)) *
                  type_size(plan->factors[RIGHT]);
    Shape stored = plan->product->fusion.body->parameters.at[operand->parameter]->shape;
    return size < 1.5 * (double)shape_byte_size(stored) &&
           plan->levels[LEVEL_COLUMNS].size > plan->lanes;
}

static Packing choose_right_packing(const ProductPlan *plan)
{
    if (!is_contiguous(plan, RIGHT, LEVEL_COLUMNS))
        return is_contiguous(plan, RIGHT, LEVEL_DEPTH) ? PACK_TRANSPOSED : PACK_PANELS;
    ElementType word = plan->arithmetic.word;
    int64_t rows = plan_row_count(plan);
    bool is_costly = converts(plan, RIGHT) || type_is_complex(word);
    bool is_worth_it = plan->is_packed_ahead || (is_costly && rows > 2 * plan->rows) ||
                       (rows >= MANY_ROWS &&
                        is_scattered(plan, RIGHT, plan_panel_columns(plan) * type_size(word)));
    return is_strided(plan, RIGHT) && plan->arithmetic.terms == 1 && !is_worth_it ? PACK_NOTHING
                                                                                  : PACK_PANELS;
}

/* Returns whether the method can do with them. */
static bool choose_packings(ProductPlan *plan)
{
    plan->is_packed_ahead = is_worth_packing_ahead(plan);
    if (plan->method == METHOD_OUTER) {
        plan->packings[LEFT] = choose_left_packing(plan);
        plan->packings[RIGHT] = choose_right_packing(plan);
        return true;
    }
    for (Side side = LEFT; side < SIDE_COUNT; side++) {
        int64_t across = plan_stride(plan, side, LEVEL_COLUMNS);
        if (plan->method == METHOD_LANEWISE &&
            (!is_strided(plan, side) || across < 0 || across > 1))
            return false;
        bool is_legible = plan->arithmetic.terms > 1
                              ? plan_has_whole_words(plan, side)
                              : is_strided(plan, side) && is_contiguous(plan, side, LEVEL_DEPTH);
        plan->packings[side] =
            plan->method == METHOD_LANEWISE || is_legible ? PACK_NOTHING : PACK_LINES;
    }
    return true;
}

/* It takes a long enough sum to pay for looking. */
static void choose_skipping(ProductPlan *plan)
{
    enum { FEWEST_WORDS = 16 };
    int64_t least = (int64_t)FEWEST_WORDS * plan->arithmetic.terms;
    bool is_outer = plan->method == METHOD_OUTER && !type_is_complex(plan->arithmetic.sum);
    plan->skips_sums = is_outer && plan->product->gate.select && plan_depth(plan) >= least;
    plan->skips_terms = is_outer && plan_operand(plan, LEFT)->is_masked && !plan->offsets_left &&
                        plan->levels[LEVEL_DEPTH].size >= 2 * least &&
                        plan_row_count(plan) >= MANY_ROWS;
}

/* Costs */

double plan_packing_cycles(const ProductPlan *plan, Side side)
{
    Packing packing = plan->packings[side];
    if (packing == PACK_NOTHING || (side == RIGHT && plan->is_packed_ahead))
        return 0;
    LevelName along = packing == PACK_PANELS ? plan_side_level(side) : LEVEL_DEPTH;
    double lanes = fmin(plan->lanes, plan->product->widest.lanes);
    double work = (double)plan_operand(plan, side)->cost / STARTS_PER_CYCLE;
    if (along == LEVEL_DEPTH && plan_has_whole_words(plan, side))
        lanes = plan->lanes * plan->arithmetic.terms;
    double cycles = is_contiguous(plan, side, along) ? (COPIED_VECTOR_CYCLES + work) / lanes
                                                     : LONE_ELEMENT_CYCLES + work / lanes;
    if (packing == PACK_TRANSPOSED)
        cycles += TRANSPOSED_VECTOR_CYCLES / (double)(plan->lanes * plan->arithmetic.terms);
    return cycles + LINE_CYCLES / (double)plan->levels[along].size;
}

/* What a step loses to operands that it reads from all over memory. */
static double missing_cycles(const ProductPlan *plan)
{
    enum { CROWDED_STEP = 1024, WAYS = 8, CROWDING_CYCLES = 4 };
    static const double far_row_cycles = 0.02;
    double cycles = 0;
    for (Side side = LEFT; side < SIDE_COUNT; side++) {
        int64_t step = plan_byte_stride(plan, side, LEVEL_DEPTH);
        if (plan->packings[side] == PACK_NOTHING && step != 0 && step % CROWDED_STEP == 0 &&
            plan->levels[LEVEL_DEPTH].size > 2 * WAYS && plan_row_count(plan) >= MANY_ROWS)
            cycles += CROWDING_CYCLES;
    }
    int64_t apart = llabs(plan_byte_stride(plan, LEFT, LEVEL_ROWS));
    if (plan->packings[LEFT] == PACK_NOTHING && apart >= SET_PERIOD)
        cycles += plan->rows * far_row_cycles +
                  (apart % SET_PERIOD == 0 && plan->rows > WAYS ? CROWDING_CYCLES : 0);
    return cycles;
}

/* Whether a window's next step finds its words in the registers of the next row. */
static bool slides(const ProductPlan *plan)
{
    int64_t step = plan_stride(plan, LEFT, LEVEL_DEPTH),
            apart = plan_stride(plan, LEFT, LEVEL_ROWS);
    return plan->method == METHOD_LANEWISE && plan_is_unrolled(plan) && step > 0 && apart > 0 &&
           apart % step == 0 && apart / step < plan->levels[LEVEL_DEPTH].size;
}

/* One step of a tile waits for its multiplies, its loads, the decoder or its previous step. */
static double step_cycles(const ProductPlan *plan, int64_t vectors)
{
    double parts = type_is_complex(plan->arithmetic.sum) ? 2 : 1;
    double sums = (double)(plan->rows * vectors), multiplies = sums * parts * parts;
    double counts[] = {plan->method == METHOD_LANEWISE ? sums : plan->rows, (double)vectors};
    if (slides(plan))
        counts[LEFT] *=
            (double)plan_stride(plan, LEFT, LEVEL_ROWS) /
            (double)(plan_stride(plan, LEFT, LEVEL_DEPTH) * plan->levels[LEVEL_DEPTH].size);
    for (Side side = LEFT; side < SIDE_COUNT; side++)
        if (plan->packings[side] == PACK_NOTHING && converts(plan, side))
            multiplies += CONVERSION * counts[side];
    if (plan->arithmetic.is_signed)
        multiplies += sums + counts[LEFT] + counts[RIGHT];
    double loads = parts * (counts[LEFT] + counts[RIGHT]);
    double cycles = fmax(fmax(multiplies, loads) / STARTS_PER_CYCLE, MULTIPLY_ADD_LATENCY * parts);
    return cycles + (loads + counts[RIGHT] + STEP_OVERHEAD) / DECODED_PER_CYCLE +
           missing_cycles(plan);
}

static double tile_cycles(const ProductPlan *plan, int64_t vectors)
{
    bool is_inner = plan->method == METHOD_INNER;
    int64_t steps = divide_up(plan->levels[LEVEL_DEPTH].size,
                              (int64_t)plan->arithmetic.terms * (is_inner ? plan->lanes : 1));
    double run =
        (double)steps * step_cycles(plan, vectors) + (plan_is_unrolled(plan) ? 1 : 2) * RUN_CYCLES;
    return (double)plan->levels[LEVEL_DEPTH_RUNS].size * run + TILE_CYCLES +
           (double)(plan->rows * (is_inner ? INNER_ROW_CYCLES : vectors));
}

static double total_cycles(const ProductPlan *plan)
{
    const Level *level = &plan->levels[LEVEL_COLUMNS];
    int64_t columns = level->size, width = plan_panel_columns(plan);
    int64_t panels = columns / width, rest = divide_up(columns % width * plan->vectors, width);
    double strip =
        (double)panels * tile_cycles(plan, plan->vectors) + (rest ? tile_cycles(plan, rest) : 0);
    double strips = (double)(plan->levels[LEVEL_ROW_RUNS].size *
                             divide_up(plan->levels[LEVEL_ROWS].size, plan->rows));
    double packing = (double)columns * plan_packing_cycles(plan, RIGHT) +
                     strips * plan->rows * (double)divide_up(columns, USUAL_BLOCK_COLUMNS) *
                         plan_packing_cycles(plan, LEFT);
    double cycles =
        strips * strip * (plan->skips_terms ? live_share : 1) + packing * (double)plan_depth(plan);
    if (level->count && plan->product->axes.at[level->axes[0]].strides[ARRAY_RESULT] != 1)
        cycles += LONE_STORE_CYCLES * (double)plan_row_count(plan) * (double)columns;
    /* With few columns, the tiles wait for a large left side. */
    double left_bytes = (double)plan_row_count(plan) * (double)plan_depth(plan) *
                        type_size(plan_operand(plan, LEFT)->stored);
    if (left_bytes > LARGEST_CACHED && plan->levels[LEVEL_ROW_RUNS].size == 1)
        cycles = fmax(cycles, left_bytes * 2 * plan_fetch_cycles);
    return cycles * (double)plan->levels[LEVEL_BATCH].size;
}

/* The search, from the inside out */

static void consider(MethodSearch *search)
{
    ProductPlan *plan = &search->plan;
    if (!choose_packings(plan))
        return;
    choose_skipping(plan);
    plan->cycles = total_cycles(plan);
    if (plan->cycles < search->best.cycles)
        search->best = *plan;
}

/* A tile's registers hold its sums, a step's right words, one left word, and perhaps a product. */
static int most_rows(const MethodSearch *search, int vectors)
{
    Arithmetic arithmetic = search->plan.arithmetic;
    bool has_product = type_is_integer(arithmetic.sum) && arithmetic.terms < 4;
    int registers = search->target->vector_registers / (type_is_complex(arithmetic.sum) ? 2 : 1);
    return (int)min_int((registers - vectors - 1 - has_product) / vectors, MOST_ROWS);
}

static void try_tiles(MethodSearch *search)
{
    ProductPlan *plan = &search->plan;
    int size = type_size(type_real_part(plan->arithmetic.sum));
    bool is_inner = plan->method == METHOD_INNER;
    int64_t rows = plan->levels[LEVEL_ROWS].size, columns = plan->levels[LEVEL_COLUMNS].size;
    plan->lanes = search->target->vector_bytes / size;
    while (!is_inner && plan->lanes >= 2 * columns && plan->lanes * size > NARROWEST_VECTOR)
        plan->lanes /= 2;
    int64_t most = is_inner ? min_int(columns, plan->lanes) : divide_up(columns, plan->lanes);
    most = min_int(most, rows > 2 || is_inner ? WIDEST_TALL_TILE : MOST_TILE_VECTORS);
    for (plan->vectors = 1; plan->vectors <= most; plan->vectors++) {
        int tallest = most_rows(search, plan->vectors);
        if (plan->method == METHOD_LANEWISE) /* the left words may stay as well */
            tallest =
                (int)min_int(tallest, search->target->vector_registers / plan->vectors / 2 - 1);
        for (int height = tallest; height > 0 && height >= tallest - 2; height--) {
            int previous = height == tallest ? 0 : plan->rows;
            plan->rows = (int)divide_up(rows, divide_up(rows, height));
            if (plan->rows != previous)
                consider(search);
        }
    }
}

static AxisKind kind_of_axis(const ProductPlan *plan, int a)
{
    AxisKind kind = plan->product->axes.at[a].loop.kind;
    bool is_exchanged =
        plan->operands[LEFT] == ARRAY_RHS && kind != AXIS_BATCH && kind != AXIS_DEPTH;
    return !is_exchanged ? kind : kind == AXIS_ROW ? AXIS_COLUMN : AXIS_ROW;
}

static void add_axis(const ProductPlan *plan, Level *level, int a)
{
    level->size *= plan->product->axes.at[a].loop.size;
    level->axes[level->count++] = (uint8_t)a;
}

/* Whether axis `a` carries on where a level ends. The result need keep only whole vectors together.
 */
static bool continues(const ProductPlan *plan, LevelName name, int a)
{
    const Level *level = &plan->levels[name];
    const ProductAxis *first = &plan->product->axes.at[level->axes[0]];
    const ProductAxis *next = &plan->product->axes.at[a];
    bool result_matters = name == LEVEL_COLUMNS && level->size % KIR_MAX_LANES != 0;
    for (int array = 0; array < (result_matters ? ARRAY_COUNT : ARRAY_RESULT); array++)
        if (next->strides[array] != first->strides[array] * level->size)
            return false;
    return next->loop.kind == first->loop.kind && !first->is_padded && !next->is_padded;
}

/* Makes a level of axis `seed` and all that continue it. With a negative seed, it has none. */
static void take_run(MethodSearch *search, LevelName name, int seed)
{
    ProductPlan *plan = &search->plan;
    plan->levels[name] = (Level){.size = 1};
    for (int a = seed; a >= 0;) {
        add_axis(plan, &plan->levels[name], a);
        search->is_taken[a] = true;
        for (a = plan->product->axes.count - 1; a >= 0; a--)
            if (!search->is_taken[a] && continues(plan, name, a))
                break;
    }
}

static void give_back_run(MethodSearch *search, LevelName name)
{
    const Level *level = &search->plan.levels[name];
    for (int i = 0; i < level->count; i++)
        search->is_taken[level->axes[i]] = false;
}

/* The axes that no run has taken stay in the order of their array's memory. */
static void deal_other_axes(MethodSearch *search)
{
    ProductPlan *plan = &search->plan;
    const ProductAxis *axes = plan->product->axes.at;
    plan->levels[LEVEL_BATCH] = plan->levels[LEVEL_ROW_RUNS] = plan->levels[LEVEL_DEPTH_RUNS] =
        (Level){.size = 1};
    for (int a = 0; a < plan->product->axes.count; a++) {
        if (search->is_taken[a])
            continue;
        AxisKind kind = kind_of_axis(plan, a);
        Level *level = &plan->levels[kind == AXIS_DEPTH ? LEVEL_DEPTH_RUNS
                                     : kind == AXIS_ROW ? LEVEL_ROW_RUNS
                                                        : LEVEL_BATCH];
        ArrayRole array = kind == AXIS_DEPTH ? plan->operands[RIGHT] : ARRAY_RESULT;
        add_axis(plan, level, a);
        for (uint8_t *at = level->axes + level->count - 1;
             at > level->axes && llabs(axes[at[-1]].strides[array]) > llabs(axes[a].strides[array]);
             at--)
            at[0] = at[-1], at[-1] = (uint8_t)a;
    }
}

static bool may_begin(const MethodSearch *search, LevelName name, int a)
{
    const ProductPlan *plan = &search->plan;
    AxisKind kind = kind_of_axis(plan, a);
    if (search->is_taken[a])
        return false;
    if (name != LEVEL_COLUMNS)
        return kind == (name == LEVEL_ROWS ? AXIS_ROW : AXIS_DEPTH);
    if (plan->method != METHOD_LANEWISE)
        return kind == AXIS_COLUMN;
    return kind != AXIS_DEPTH && plan->product->axes.at[a].strides[plan->operands[LEFT]] == 1;
}

/* Tries each run for the columns, within that each for the rows, and then each for the depth. */
static void try_runs(MethodSearch *search, int stage)
{
    static const LevelName stages[] = {LEVEL_COLUMNS, LEVEL_ROWS, LEVEL_DEPTH};
    enum { MOST_TRIED = 4 };
    if (stage == COUNT_OF(stages)) {
        deal_other_axes(search);
        try_tiles(search);
        return;
    }
    LevelName name = stages[stage];
    bool is_covered[MAX_CONTRACTION_AXES] = {0};
    int tried = 0;
    for (int a = search->plan.product->axes.count - 1; a >= 0 && tried < MOST_TRIED; a--) {
        if (is_covered[a] || !may_begin(search, name, a))
            continue;
        take_run(search, name, a);
        for (int i = 0; i < search->plan.levels[name].count; i++)
            is_covered[search->plan.levels[name].axes[i]] = true;
        try_runs(search, stage + 1);
        give_back_run(search, name);
        tried++;
    }
    if (tried == 0 && (name != LEVEL_COLUMNS || search->plan.method != METHOD_LANEWISE)) {
        take_run(search, name, -1);
        try_runs(search, stage + 1);
    }
}

/* Arithmetic */

static void try_method(MethodSearch *search, Method method)
{
    search->plan.method = method;
    try_runs(search, 0);
}

static bool try_words(MethodSearch *search, Arithmetic arithmetic, ElementType left,
                      ElementType right)
{
    const CpuTarget *target = search->target;
    KirType vector = {element_scalar(arithmetic.sum), target->vector_bytes / 4};
    if (arithmetic.terms > 1 && !target->has_op(arithmetic.op, vector))
        return false;
    ProductPlan *plan = &search->plan;
    plan->arithmetic = arithmetic;
    plan->factors[LEFT] = left, plan->factors[RIGHT] = right;
    plan->offsets_left = arithmetic.op == KIR_DOT_BYTES && left == right;
    try_method(search, METHOD_OUTER);
    plan->arithmetic.is_signed = plan->offsets_left, plan->offsets_left = false;
    try_method(search, METHOD_INNER);
    if (arithmetic.terms == 1)
        try_method(search, METHOD_LANEWISE);
    return true;
}

static bool is_byte(ElementType type)
{
    return type == TYPE_S8 || type == TYPE_U8;
}

static bool fits_short(ElementType type)
{
    return type_is_integer(type) && (type_bits(type) <= 8 || type == TYPE_S16);
}

/* Integers wrap, so their sums may be wider than the result. */
static void try_arithmetics(MethodSearch *search)
{
    const HloInstruction *hero = search->plan.product->fusion.hero;
    ElementType left = hero->operands[search->plan.operands[LEFT]]->shape.type;
    ElementType right = hero->operands[search->plan.operands[RIGHT]]->shape.type;
    ElementType sum = contraction_sum_type(hero);
    if (type_is_integer(sum))
        sum = type_bits(sum) > 32 ? TYPE_S64 : TYPE_S32;

    try_words(search, arithmetic_in(sum), sum, sum);
    if (sum == TYPE_F32 && left == TYPE_BF16 && right == TYPE_BF16)
        try_words(search, (Arithmetic){sum, sum, 2, KIR_DOT_BFLOATS}, left, right);
    if (sum != TYPE_S32 || !fits_short(left) || !fits_short(right))
        return;
    if (left == TYPE_S8 && right == TYPE_S8 &&
        try_words(search, (Arithmetic){sum, sum, 4, KIR_DOT_INT8S}, left, right))
        return;
    bool has_bytes = is_byte(left) && is_byte(right) && (left == TYPE_S8 || right == TYPE_S8);
    if (!has_bytes ||
        !try_words(search, (Arithmetic){sum, sum, 4, KIR_DOT_BYTES, right == TYPE_U8}, left, right))
        try_words(search, (Arithmetic){sum, sum, 2, KIR_DOT_SHORTS}, TYPE_S16, TYPE_S16);
}

ProductPlan plan_choose_method(const CpuTarget *target, const Product *product)
{
    MethodSearch search = {target, {product}, {.cycles = INFINITY}};
    for (ArrayRole left = ARRAY_LHS; left <= ARRAY_RHS; left++) {
        search.plan.operands[LEFT] = left;
        search.plan.operands[RIGHT] = left == ARRAY_LHS ? ARRAY_RHS : ARRAY_LHS;
        try_arithmetics(&search);
    }
    return search.best;
}
