/* Each method is costed both ways round, and the cheapest wins.
 *
 * The costs are in cycles of a core that starts two multiply-adds and two loads in each, and need
 * only rank the choices. They are estimates: no fit to timings is on record. To fit one, make
 * consider() pass over all methods but one, time the dots and convolutions of bench/routines.py
 * with each method in turn, and move the number until the quickest is the one that is chosen. A
 * method fixes the order of a sum, so a change here can change the last bits of results. */
#include "cpu/old/method.h"

#include <math.h>
#include <stdlib.h>

#include "cpu/old/pack.h"

/* The core. */
enum {
    STARTS_PER_CYCLE = 2, /* of multiply-adds, and also of loads */
    MULTIPLY_ADD_LATENCY = 4,
    DECODED_PER_CYCLE = 8,
    INNER_LOADS_PER_CYCLE = 4, /* as the decoder takes those of an inner product */
    STEP_OVERHEAD_LOADS = 2,   /* what a step's counting and addressing are worth */
    WIDENING_INSTRUCTIONS = 2, /* for a vector of bf16 */
};

/* The cycles that it takes to start and to finish each of these. */
enum {
    MATRIX_CYCLES = 60,
    STRIP_CYCLES = 10,
    TILE_CYCLES = 15,
    PARTIAL_TILE_CYCLES = 30,
    INNER_RUN_CYCLES = 4,
    INNER_ROW_CYCLES = 12, /* to add up the lanes of its accumulators */
};

/* The cycles of a copy, which goes by vectors if it can, and else by single elements. */
enum {
    COPY_CYCLES = 100,
    COPIED_VECTOR_CYCLES = 2,
    COPIED_LINE_CYCLES = 4,
    TRANSPOSED_VECTOR_CYCLES = 6,
    TRANSPOSED_LINE_CYCLES = 5,
};
static const double copied_element_cycles = 1.5;

static bool sums_in_f32(ElementType type)
{
    return type == TYPE_F32 || type == TYPE_BF16 || type == TYPE_F16;
}

static bool sums_in_s32(ElementType type)
{
    return type_is_integer(type) && type_bits(type) >= 8 && type_bits(type) <= 32;
}

static bool fits_s16(ElementType type)
{
    return type == TYPE_S8 || type == TYPE_U8 || type == TYPE_S16;
}

ElementType product_sum_type(ElementType lhs, ElementType rhs, ElementType result)
{
    if (sums_in_f32(lhs) && sums_in_f32(rhs) && sums_in_f32(result))
        return TYPE_F32;
    if (sums_in_s32(lhs) && sums_in_s32(rhs) && sums_in_s32(result))
        return TYPE_S32;
    if (result == TYPE_F64 && (lhs == TYPE_F64 || lhs == TYPE_F32) &&
        (rhs == TYPE_F64 || rhs == TYPE_F32))
        return TYPE_F64;
    return type_is_complex(result) && lhs == result && rhs == result ? result : TYPE_COUNT;
}

static void choose_arithmetic(Product *product, const CpuTarget *target, const ElementType *types)
{
    ElementType lhs = types[ARRAY_LHS], rhs = types[ARRAY_RHS];
    ElementType sum = product_sum_type(lhs, rhs, types[ARRAY_RESULT]), factor = sum;
    product->parts = type_is_complex(sum) ? 2 : 1;
    product->arithmetic = sum == TYPE_S32                   ? ARITHMETIC_S32
                          : type_real_part(sum) == TYPE_F64 ? ARITHMETIC_F64
                                                            : ARITHMETIC_F32;
    bool is_bf16 = lhs == TYPE_BF16 && rhs == TYPE_BF16;
    Arithmetic pairs = is_bf16 ? ARITHMETIC_BF16_PAIRS : ARITHMETIC_S16_PAIRS;
    const Microkernels *kernels = is_bf16 ? target->bf16_pairs : target->s16_pairs;
    if (kernels && (is_bf16 || (fits_s16(lhs) && fits_s16(rhs)))) {
        product->kernels = kernels;
        product->arithmetic = pairs;
        factor = is_bf16 ? TYPE_BF16 : TYPE_S16;
    }
    product->movers[ARRAY_LHS] = mover_create(product->kernels, lhs, factor);
    product->movers[ARRAY_RHS] = mover_create(product->kernels, rhs, factor);
    product->movers[ARRAY_RESULT] = mover_create(product->kernels, sum, types[ARRAY_RESULT]);
}

static AxisKind axis_of(const Dimension *dimension)
{
    return !dimension->strides[ARRAY_RESULT] ? AXIS_DEPTH
           : !dimension->strides[ARRAY_RHS]  ? AXIS_ROW
           : !dimension->strides[ARRAY_LHS]  ? AXIS_COLUMN
                                             : AXIS_BATCH;
}

static ProductAxis gather_axis(Arena *arena, const ProductSpec *spec, AxisKind kind)
{
    Dimension *dimensions = ARENA_ARRAY(arena, Dimension, spec->count + 1);
    int count = 0;
    for (int i = 0; i < spec->count; i++)
        if (axis_of(&spec->dimensions[i]) == kind)
            dimensions[count++] = spec->dimensions[i];
    return axis_arrange(dimensions, count);
}

static ProductAxis swap_strides(Arena *arena, ProductAxis axis)
{
    Dimension *dimensions = ARENA_COPY(arena, axis.at, axis.count);
    for (int i = 0; i < axis.count; i++) {
        dimensions[i].strides[ARRAY_LHS] = axis.at[i].strides[ARRAY_RHS];
        dimensions[i].strides[ARRAY_RHS] = axis.at[i].strides[ARRAY_LHS];
    }
    axis.at = dimensions;
    return axis;
}

static Product swap_operands(Arena *arena, const Product *product)
{
    Product swapped = *product;
    swapped.swapped = true;
    swapped.batch = swap_strides(arena, product->batch);
    swapped.rows = swap_strides(arena, product->columns);
    swapped.columns = swap_strides(arena, product->rows);
    swapped.depth = swap_strides(arena, product->depth);
    swapped.movers[ARRAY_LHS] = product->movers[ARRAY_RHS];
    swapped.movers[ARRAY_RHS] = product->movers[ARRAY_LHS];
    return swapped;
}

/* Removes from `axis` a dimension that is contiguous in the lhs, if there is one. */
static const Dimension *take_lanes(Arena *arena, ProductAxis *axis, int size)
{
    for (int i = 0; i < axis->count; i++) {
        const Dimension *lanes = &axis->at[i];
        if (lanes->strides[ARRAY_LHS] != size)
            continue;
        Dimension *others = ARENA_COPY(arena, axis->at, axis->count);
        others[i].size = 1;
        *axis = axis_arrange(others, axis->count);
        return lanes;
    }
    return NULL;
}

/* Makes the columns of a dimension along which the lhs is contiguous: the features of a depthwise
 * convolution, or the width of an image. The old columns join the batch. */
static bool lay_lanes_along_lhs(Arena *arena, Product *product)
{
    const Mover *mover = &product->movers[ARRAY_LHS];
    if (product->arithmetic > ARITHMETIC_F64 || product->parts == 2 ||
        product->update == UPDATE_SUBTRACT || mover->conversion != CONVERT_NOTHING)
        return false;
    const Dimension *lanes = take_lanes(arena, &product->batch, mover->from_size);
    if (!lanes && product->rows.count > 1)
        lanes = take_lanes(arena, &product->rows, mover->from_size);
    if (!lanes)
        return false;
    ProductAxis batch = product->batch, columns = product->columns;
    Dimension *joined = ARENA_ARRAY(arena, Dimension, batch.count + columns.count);
    for (int i = 0; i < batch.count + columns.count; i++)
        joined[i] = i < batch.count ? batch.at[i] : columns.at[i - batch.count];
    product->batch = axis_arrange(joined, batch.count + columns.count);
    product->columns = (ProductAxis){lanes->size, 1, lanes};
    return true;
}

static int stored_size(const Product *product, ArrayRole array)
{
    const Mover *mover = &product->movers[array];
    return array == ARRAY_RESULT ? mover->to_size : mover->from_size;
}

static bool is_contiguous(const Product *product, const ProductAxis *axis, ArrayRole array)
{
    return axis->size == 1 || (axis_stride(axis, array) == stored_size(product, array) &&
                               axis_run(axis, array) == axis->size);
}

double old_move_cycles(const Product *product, ArrayRole array)
{
    /* The copy is contiguous `along` one axis. */
    const ProductAxis *along = &product->columns, *across = &product->depth;
    if (array == ARRAY_RESULT)
        across = &product->rows;
    else if (array == ARRAY_LHS)
        along = &product->depth, across = &product->rows;
    else if (product->tiling.method == METHOD_INNER)
        along = &product->depth, across = &product->columns;

    int size = stored_size(product, array);
    double length = (double)axis_run(along, array), count = (double)axis_run(across, array);
    double vectors = fmax(size, sizeof(float)) / product->kernels->vector_bytes;
    double cycles = copied_element_cycles;
    if (axis_stride(along, array) == size)
        cycles = fmin(cycles, COPIED_VECTOR_CYCLES * vectors + COPIED_LINE_CYCLES / length);
    else if (axis_stride(across, array) == size && size <= (int)sizeof(double))
        cycles = fmin(cycles, TRANSPOSED_VECTOR_CYCLES * vectors + TRANSPOSED_LINE_CYCLES / length +
                                  TRANSPOSED_LINE_CYCLES / count);
    return cycles + COPY_CYCLES / (length * count);
}

/* One step of a tile waits for its multiplies, its loads, the decoder or its previous step. */
static double step_cycles(const Product *product, int64_t rows, int64_t vectors)
{
    double multiplies = (double)(rows * vectors);
    double loads = product->tiling.method == METHOD_LANEWISE ? multiplies : (double)rows;
    loads += (double)vectors + STEP_OVERHEAD_LOADS;
    if (product->tiling.method == METHOD_WIDENING)
        multiplies += WIDENING_INSTRUCTIONS * (double)vectors;
    return fmax(fmax(multiplies, loads) / STARTS_PER_CYCLE, MULTIPLY_ADD_LATENCY) +
           loads / DECODED_PER_CYCLE;
}

static double strip_cycles(const Product *product, int64_t rows, int64_t vectors, int64_t needed)
{
    double depth = (double)product_depth_words(product, product->depth.size);
    int64_t panels = needed / vectors, rest = needed % vectors;
    double panel =
        depth * step_cycles(product, rows, vectors) + (double)(rows * vectors) + TILE_CYCLES;
    double last = rest ? depth * step_cycles(product, rows, rest) + PARTIAL_TILE_CYCLES : 0;
    return (double)panels * panel + last + STRIP_CYCLES;
}

/* For each width, only the tallest kernel is worth trying. */
static double choose_tile(Product *product, Method method)
{
    int lanes = product->kernels->vector_bytes / product_sum_size(product);
    int64_t needed = divide_up(product->columns.size, lanes);
    double best = INFINITY;
    for (int vectors = 1; vectors <= min_int(needed, MAX_PANEL_VECTORS); vectors++) {
        Tiling tiling = tiling_create(product->kernels, product->arithmetic, method, vectors);
        if (!tiling.rows)
            break;
        int64_t whole = product->rows.size / tiling.rows, rest = product->rows.size % tiling.rows;
        double cycles = (double)whole * strip_cycles(product, tiling.rows, vectors, needed) +
                        (rest ? strip_cycles(product, rest, vectors, needed) : 0);
        if (cycles <= best)
            best = cycles, product->tiling = tiling;
    }
    product->panel_columns = product->tiling.vectors * lanes;
    return best;
}

static double choose_inner_tile(Product *product)
{
    product->tiling = tiling_create(product->kernels, product->arithmetic, METHOD_INNER, 1);
    product->panel_columns = INNER_COLUMNS;

    int64_t run = pack_run_length(product), bytes = run * product->movers[ARRAY_LHS].to_size;
    double steps = (double)divide_up(bytes, product->kernels->vector_bytes);
    double rows = (double)min_int(product->rows.size, product->tiling.rows);
    double step = fmax(rows * INNER_COLUMNS / STARTS_PER_CYCLE, MULTIPLY_ADD_LATENCY) +
                  (rows + INNER_COLUMNS) / INNER_LOADS_PER_CYCLE;
    double tile = (double)product->depth.size / (double)run * (steps * step + INNER_RUN_CYCLES) +
                  INNER_ROW_CYCLES * rows + TILE_CYCLES;
    return (double)divide_up(product->rows.size, product->tiling.rows) *
           ((double)divide_up(product->columns.size, INNER_COLUMNS) * tile + STRIP_CYCLES);
}

static void find_needed_copies(Product *product)
{
    const ProductAxis *depth = &product->depth, *columns = &product->columns;
    bool pairs = arithmetic_terms(product->arithmetic) > 1, *packs = product->packs;
    for (int array = 0; array < ARRAY_COUNT; array++)
        packs[array] = product->movers[array].conversion != CONVERT_NOTHING;
    packs[ARRAY_RESULT] |= !is_contiguous(product, columns, ARRAY_RESULT);
    if (product->tiling.method == METHOD_WIDENING) {
        packs[ARRAY_RHS] = false;
        return;
    }
    if (product->tiling.method != METHOD_INNER) {
        packs[ARRAY_LHS] |= pairs;
        packs[ARRAY_RHS] |=
            pairs || product->parts == 2 || !is_contiguous(product, columns, ARRAY_RHS);
        return;
    }
    for (int array = ARRAY_LHS; array <= ARRAY_RHS; array++)
        packs[array] |= axis_stride(depth, array) != stored_size(product, array) ||
                        (pairs && depth->at[0].size % 2);
    packs[ARRAY_RHS] |= axis_run(columns, ARRAY_RHS) < columns->size;
}

/* Steps that are far apart defeat the prefetcher and crowd into a few sets of the cache, so an
 * operand that is read many times is worth a copy even if the kernels could do without. */
static void add_useful_copies(Product *product)
{
    enum { CACHED_BYTES = 16 * 1024, FAR_STEP_BYTES = 512, QUICK_COPY_CYCLES = 1 };
    int64_t lhs_step = llabs(axis_stride(&product->depth, ARRAY_LHS));
    int64_t rhs_step = llabs(axis_stride(&product->depth, ARRAY_RHS));
    int64_t panel_bytes = product->panel_columns * product_sum_size(product);
    if (rhs_step > panel_bytes && rhs_step * product->depth.size > CACHED_BYTES &&
        product->rows.size >= MANY_ROWS &&
        old_move_cycles(product, ARRAY_RHS) < QUICK_COPY_CYCLES)
        product->packs[ARRAY_RHS] = true;
    if (lhs_step >= FAR_STEP_BYTES && lhs_step * product->depth.size > CACHED_BYTES &&
        product->columns.size > 2 * product->panel_columns &&
        old_move_cycles(product, ARRAY_LHS) < QUICK_COPY_CYCLES)
        product->packs[ARRAY_LHS] = true;
}

static void consider(Product candidate, Method method, Product *best)
{
    candidate.tiling.method = method;
    find_needed_copies(&candidate);
    double cycles =
        method == METHOD_INNER ? choose_inner_tile(&candidate) : choose_tile(&candidate, method);
    if (method == METHOD_OUTER)
        add_useful_copies(&candidate);
    if (candidate.update == UPDATE_SUBTRACT && candidate.packs[ARRAY_RESULT])
        return;

    double rows = (double)candidate.rows.size, columns = (double)candidate.columns.size;
    double depth = (double)candidate.depth.size;
    double elements[ARRAY_COUNT] = {rows * depth, depth * columns, rows * columns};
    for (int array = 0; array < ARRAY_COUNT; array++)
        if (candidate.packs[array])
            cycles += elements[array] * old_move_cycles(&candidate, array);
    candidate.cycles = (cycles + MATRIX_CYCLES) * (double)candidate.batch.size;
    if (candidate.cycles < best->cycles)
        *best = candidate;
}

static void consider_widening(Product product, const ElementType *types, Product *best)
{
    ElementType lhs = types[product.swapped ? ARRAY_RHS : ARRAY_LHS];
    ElementType rhs = types[product.swapped ? ARRAY_LHS : ARRAY_RHS];
    if (rhs != TYPE_BF16 || !is_contiguous(&product, &product.columns, ARRAY_RHS))
        return;
    product.arithmetic = ARITHMETIC_F32;
    product.movers[ARRAY_LHS] = mover_create(product.kernels, lhs, TYPE_F32);
    consider(product, METHOD_WIDENING, best);
}

/* Without an instruction for pairs of bf16, a single row is still better off splitting them in
 * registers than converting a copy. */
static void consider_split_pairs(const CpuTarget *target, Product product, const ElementType *types,
                                 Product *best)
{
    if (types[ARRAY_LHS] != TYPE_BF16 || types[ARRAY_RHS] != TYPE_BF16 ||
        product.arithmetic != ARITHMETIC_F32 || product.rows.size > 1)
        return;
    product.kernels = target->split_bf16_pairs;
    product.arithmetic = ARITHMETIC_BF16_PAIRS;
    product.movers[ARRAY_LHS] = product.movers[ARRAY_RHS] =
        mover_create(product.kernels, TYPE_BF16, TYPE_BF16);
    consider(product, METHOD_INNER, best);
}

static void consider_quads(const CpuTarget *target, Product product, const ElementType *types,
                           Product *best)
{
    ElementType lhs = types[product.swapped ? ARRAY_RHS : ARRAY_LHS];
    ElementType rhs = types[product.swapped ? ARRAY_LHS : ARRAY_RHS];
    if (!target->byte_quads || (lhs != TYPE_S8 && lhs != TYPE_U8) || rhs != TYPE_S8)
        return;
    product.kernels = target->byte_quads;
    product.arithmetic = ARITHMETIC_BYTE_QUADS;
    product.offsets_lhs = lhs == TYPE_S8;
    product.movers[ARRAY_LHS] = product.movers[ARRAY_RHS] = mover_create(product.kernels, rhs, rhs);
    consider(product, METHOD_OUTER, best);
}

static void consider_methods(Arena *arena, const CpuTarget *target, Product product,
                             const ElementType *types, Product *best)
{
    consider(product, METHOD_OUTER, best);
    consider_widening(product, types, best);
    consider_split_pairs(target, product, types, best);
    consider_quads(target, product, types, best);
    if (product.parts == 1)
        consider(product, METHOD_INNER, best);
    if (lay_lanes_along_lhs(arena, &product))
        consider(product, METHOD_LANEWISE, best);
}

Product old_choose_method(Arena *arena, const CpuTarget *target, const ProductSpec *spec)
{
    Product product = {.kernels = target->microkernels,
                       .update = spec->update,
                       .conjugates_rhs = spec->conjugates_rhs,
                       .batch = gather_axis(arena, spec, AXIS_BATCH),
                       .rows = gather_axis(arena, spec, AXIS_ROW),
                       .columns = gather_axis(arena, spec, AXIS_COLUMN),
                       .depth = gather_axis(arena, spec, AXIS_DEPTH)};
    choose_arithmetic(&product, target, spec->types);

    Product best = {.cycles = INFINITY};
    consider_methods(arena, target, product, spec->types, &best);
    if (!spec->conjugates_rhs)
        consider_methods(arena, target, swap_operands(arena, &product), spec->types, &best);
    return best;
}
