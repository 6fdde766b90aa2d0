/* Scans. Where there are lines enough, or they are short, one thread walks each. Otherwise a block
 * takes a line in rounds, by shuffles and shared memory. A long line is cut into parts: a first
 * kernel folds each, and a second starts each from the totals before it. Operands always stay in
 * order, so the reducer need only be associative. */
#include "base/integer.h"
#include "emit/tally.h"
#include "gpu/kernels/fused.h"

enum {
    LONGEST_SHORT_LINE = 32,
    LONGEST_IN_SEQUENCE = 256, /* for a reducer of which nothing is known */
    ENOUGH_LINES = 4096,
    ENOUGH_BLOCKS = 256,
    SHORTEST_PART = 4096,
};

typedef struct {
    const HloInstruction *scan;
    Reducer reducer;
    int64_t lines, length, stride;
    int sites, threads;
    int64_t parts, part_length;
    KernelArgument totals;

    GpuKernel *kernel;
    const Index *line;
    Tally tally; /* of a sum: all that came before the current step or round */
} Scan;

static Element fold(const Scan *scan, Element earlier, Element later)
{
    reducer_step(scan->kernel->arena, scan->kernel->builder, &scan->reducer, &earlier, &later,
                 NULL);
    return earlier;
}

static Element pick(KirValue *condition, Element on_true, Element on_false)
{
    return element_select(builder_of(condition), condition, on_true, on_false);
}

static const Index *position_of(const Scan *scan, const Index *step)
{
    IndexSpace *space = scan->kernel->space;
    if (scan->scan->attributes.cumulative.reverse)
        step = index_scale(space, step, -1, scan->length - 1);
    Division line = index_divide(space, scan->line, scan->stride);
    return index_add(space, line.remainder, index_add(space, step, line.quotient, scan->length),
                     scan->stride);
}

static Element input_at(const Scan *scan, const Index *step)
{
    GpuKernel *kernel = scan->kernel;
    const Point *point = kernel_point(kernel, scan->scan->shape, position_of(scan, step));
    return reducer_widen(kernel->builder, &scan->reducer,
                         emit_element(&kernel->emitter, scan->scan->operands[0], point));
}

static void store_at(const Scan *scan, const Index *step, Element running)
{
    GpuKernel *kernel = scan->kernel;
    emit_store(&kernel->emitter, kernel->results[0], position_of(scan, step),
               element_convert(kernel->builder, tally_total(&scan->tally, running),
                               scan->scan->shape.type));
}

static Element initial_value(const Scan *scan)
{
    return reducer_widen(scan->kernel->builder, &scan->reducer,
                         emit_only_element(&scan->kernel->emitter, scan->scan->operands[1]));
}

static Status walk_lines(GpuRoutine *routine, Scan *scan)
{
    GpuKernel *kernel = scan->kernel =
        kernel_for_each_of_fusion(routine, "scan", scan->lines, &scan->line);
    KirBuilder *builder = kernel->builder;
    ElementVariable carry = lanes_variable(builder, initial_value(scan), 1);
    scan->tally = tally_open(builder, &scan->reducer, scan->length, 1);
    KirValue *counter =
        kir_for(builder, kernel_number(kernel, 0), kernel_number(kernel, scan->length), 1);
    const Index *step = kernel_index(kernel, counter, scan->length);
    Element running = fold(scan, lanes_read(builder, carry), input_at(scan, step));
    store_at(scan, step, running);
    tally_settle(&scan->tally, &running);
    lanes_write(builder, carry, running);
    kir_end(builder);
    return kernel_launch_each(kernel);
}

/* Makes `*total` the whole warp's. Returns the fold of the lanes before this one, if there are any.
 */
static Element scan_warp(const Scan *scan, Element *total)
{
    KirValue *thread = scan->kernel->thread;
    Element before = *total;
    for (int distance = 1; distance < WARP_SIZE; distance *= 2) {
        Element other = kernel_exchange(scan->kernel, *total, distance);
        KirValue *is_earlier = has_bits(with_bits(KIR_AND, thread, distance), 0);
        KirValue *had_none = has_bits(with_bits(KIR_AND, thread, distance - 1), 0);
        before = pick(is_earlier, before, pick(had_none, other, fold(scan, other, before)));
        *total = fold(scan, pick(is_earlier, *total, other), pick(is_earlier, other, *total));
    }
    return before;
}

/* Folds all the threads' totals into `*carry`, or if `starts_afresh` replaces it with their fold.
 * Returns what it was just before this thread's. */
static Element scan_block(const Scan *scan, Element total, KirValue *starts_afresh, Element *carry)
{
    GpuKernel *kernel = scan->kernel;
    KirValue *warp = quotient_of(kernel->thread, WARP_SIZE);
    KirValue *leads = has_bits(remainder_of(kernel->thread, WARP_SIZE), 0);
    Element before = scan_warp(scan, &total), start = *carry;
    KirValue *totals = kernel_shared(kernel, scan->threads / WARP_SIZE, total.type);
    kir_if(kernel->builder, leads);
    kernel_store(totals, warp, total);
    kir_end(kernel->builder);
    kir_barrier(kernel->builder);
    for (int i = 0; i < scan->threads / WARP_SIZE; i++) {
        Element next = kernel_load(totals, total.type, kernel_number(kernel, i));
        start = pick(has_bits(warp, i), *carry, start);
        *carry =
            i == 0 ? pick(starts_afresh, next, fold(scan, *carry, next)) : fold(scan, *carry, next);
    }
    kir_barrier(kernel->builder);
    return pick(leads, start, fold(scan, start, before));
}

/* Threads past the end of the line repeat its last group, which spoils nothing before them. */
static void scan_round(const Scan *scan, KirValue *first_group, KirValue *starts_afresh,
                       Element *carry, bool stores)
{
    GpuKernel *kernel = scan->kernel;
    int64_t groups = scan->length / scan->sites;
    KirValue *number = add(first_group, kernel->thread);
    const Index *group = kernel_index(kernel, with_bits(KIR_MIN, number, groups - 1), groups);
    Element own[MOST_SITES] = {0};
    for (int site = 0; site < scan->sites; site++) {
        own[site] = input_at(scan, index_scale(kernel->space, group, scan->sites, site));
        if (site > 0)
            own[site] = fold(scan, own[site - 1], own[site]);
    }
    Element start = scan_block(scan, own[scan->sites - 1], starts_afresh, carry);
    kernel_if_below(kernel, number, groups);
    for (int site = 0; site < scan->sites && stores; site++)
        store_at(scan, index_scale(kernel->space, group, scan->sites, site),
                 fold(scan, start, own[site]));
    kir_end(kernel->builder);
}

static Status scan_parts(GpuRoutine *routine, Scan *scan, bool stores)
{
    GpuKernel *kernel = scan->kernel = kernel_for_fusion(routine, stores ? "scan" : "scan_totals",
                                                         scan->threads, scan->lines * scan->parts);
    KirBuilder *builder = kernel->builder;
    KirValue *totals = scan->parts > 1 ? kernel_take(kernel, scan->totals) : NULL;
    KirValue *part = remainder_of(kernel->block, scan->parts);
    scan->line = kernel_index(kernel, quotient_of(kernel->block, scan->parts), scan->lines);
    ElementVariable variable = lanes_variable(builder, initial_value(scan), 1);
    scan->tally = tally_open(builder, &scan->reducer, scan->length, 1);
    if (totals && stores) {
        KirValue *earlier = kir_for(builder, subtract(kernel->block, part), kernel->block, 1);
        Element total = kernel_load(totals, variable.parts.type, earlier);
        total = fold(scan, lanes_read(builder, variable), total);
        tally_settle(&scan->tally, &total);
        lanes_write(builder, variable, total);
        kir_end(builder);
    }

    int64_t groups = scan->part_length / scan->sites;
    KirValue *begin = with_bits(KIR_MUL, part, groups);
    KirValue *end =
        with_bits(KIR_MIN, with_bits(KIR_ADD, begin, groups), scan->length / scan->sites);
    KirValue *first = kir_for(builder, begin, end, scan->threads);
    Element carry = lanes_read(builder, variable);
    scan_round(scan, first,
               stores ? kir_integer(builder, KIR_PRED, false) : compare(KIR_EQ, first, begin),
               &carry, stores);
    tally_settle(&scan->tally, &carry);
    lanes_write(builder, variable, carry);
    kir_end(builder);

    if (!stores) {
        kir_if(builder, has_bits(kernel->thread, 0));
        kernel_store(totals, kernel->block,
                     tally_total(&scan->tally, lanes_read(builder, variable)));
        kir_end(builder);
    }
    return kernel_launch(kernel);
}

Status fused_scan(GpuRoutine *routine, const Fusion *fusion)
{
    int64_t strides[MAX_RANK], dimension = fusion->hero->attributes.cumulative.dimension;
    int64_t length = fusion->domain.dims[dimension];
    shape_strides(fusion->domain, strides);
    Scan scan = {fusion->hero, reducer_of(fusion->hero),
                 shape_element_count(fusion->domain) / length, length, strides[dimension]};
    if (length <=
            (scan.reducer.kind == REDUCER_OPAQUE ? LONGEST_IN_SEQUENCE : LONGEST_SHORT_LINE) ||
        (scan.stride > 1 && scan.lines >= ENOUGH_LINES))
        return walk_lines(routine, &scan);

    int sites = fused_site_count(fusion);
    scan.sites = length % sites == 0 ? sites : 1;
    scan.threads = kernel_threads_for(routine, length / scan.sites);
    int64_t parts = clamp_int(length / SHORTEST_PART, 1, divide_up(ENOUGH_BLOCKS, scan.lines));
    scan.part_length = round_up(divide_up(length, parts), (int64_t)scan.threads * scan.sites);
    scan.parts = divide_up(length, scan.part_length);
    if (scan.parts > 1) {
        scan.totals = routine_scratch(routine, scan.lines * scan.parts, TYPE_C128);
        TRY(scan_parts(routine, &scan, false));
    }
    return scan_parts(routine, &scan, true);
}
