/* Sort and top-k. Each row's positions are put in order, and then every operand is permuted. Where
 * the elements are their own keys, those are sorted instead. */
#include "base/integer.h"
#include "base/memory.h"
#include "cpu/routines/sort/keys.h"
#include "cpu/routines/sort/order.h"
#include "emit/element/element.h"
#include "hlo/analysis/match.h"

enum { ELEMENTS_PER_TASK = 2048, WORK_PER_ELEMENT = 100, WORK_PER_FILTERED_ELEMENT = 8 };

typedef struct {
    Routine base;
    const OrderKernels *order;
    const char *family; /* as in CpuTarget */
    int operand_count;
    int *element_sizes;
    bool *is_iota; /* by operand: along the row, so that sorted it is the positions */
    SortRow row;
    int64_t row_count;
    int64_t k; /* zero for a sort */
    KeyMaker keys;
    KeyCodec codec;
    const Kernel *comparator; /* if there are no keys */
    /* A row, or a worker if there are fewer of those, has a block of scratch with these parts. */
    bool has_block_per_row;
    bool threads_share_a_row;
    int64_t spare_offset, words_offset, counts_offset, buffers_offset, block_size;
} Sorter;

typedef struct {
    const Sorter *sorter;
    void *const *buffers;
    char *scratch;
    ThreadPool *pool; /* for one row */
} SortRun;

typedef struct {
    const uint64_t *at;
    uint64_t mask; /* of the bits that are a position */
} Positions;

static inline __attribute__((always_inline)) void
permute_sized(char *to, const char *from, Positions positions, SortRow row, size_t size)
{
    int64_t step = row.stride * (int64_t)size;
    for (int64_t i = 0; i < row.length; i++)
        memcpy(to + i * step, from + (int64_t)(positions.at[i] & positions.mask) * step, size);
}

static void permute(char *to, const char *from, Positions positions, SortRow row, int size)
{
    switch (size) {
    case 1: permute_sized(to, from, positions, row, 1); break;
    case 2: permute_sized(to, from, positions, row, 2); break;
    case 4: permute_sized(to, from, positions, row, 4); break;
    case 8: permute_sized(to, from, positions, row, 8); break;
    default: permute_sized(to, from, positions, row, 16); break;
    }
}

static void write_positions(void *to, Positions positions, SortRow row, int size)
{
    for (int64_t i = 0; size == sizeof(int32_t) && i < row.length; i++)
        ((int32_t *)to)[i * row.stride] = (int32_t)(positions.at[i] & positions.mask);
    for (int64_t i = 0; size == sizeof(int64_t) && i < row.length; i++)
        ((int64_t *)to)[i * row.stride] = (int64_t)(positions.at[i] & positions.mask);
}

static void write_top_k(const SortRun *run, int64_t index, const void *row, Positions positions)
{
    int64_t k = run->sorter->k;
    int size = run->sorter->element_sizes[0];
    permute((char *)run->buffers[1] + index * k * size, row, positions, (SortRow){k, 1}, size);
    write_positions((int32_t *)run->buffers[2] + index * k, positions, (SortRow){k, 1},
                    sizeof(int32_t));
}

/* A pass over one row, which threads may share. */
typedef struct {
    const Sorter *sorter;
    const Kernel *kernel;
    void *const *rows, *const *results;
    Positions positions;
} RowPass;

static void run_kernel(void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const RowPass *pass = context;
    pass->kernel->code(pass->rows, begin, end);
}

static void permute_operands(void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const RowPass *pass = context;
    Positions positions = {pass->positions.at + begin, pass->positions.mask};
    SortRow part = {end - begin, pass->sorter->row.stride};
    for (int i = 0; i < pass->sorter->operand_count; i++) {
        int size = pass->sorter->element_sizes[i];
        char *to = (char *)pass->results[i] + begin * part.stride * size;
        if (pass->sorter->is_iota[i])
            write_positions(to, positions, part, size);
        else
            permute(to, pass->rows[i], positions, part, size);
    }
}

static inline void go_over_row(const SortRun *run, RangeTask *task, RowPass pass)
{
    if (run->pool)
        thread_pool_run(run->pool, run->sorter->row.length, SHORTEST_SHARED_SORT, task, &pass);
    else
        task(&pass, 0, run->sorter->row.length, 0);
}

/* Returns whether the keys told the elements apart, and so it could. */
static bool sort_values(const SortRun *run, void *row, void *result, void *spare)
{
    const Sorter *sorter = run->sorter;
    bool is_lossy = false;
    void *keys = sorter->row.stride == 1 ? result : spare, *buffers[] = {row, keys, &is_lossy};
    go_over_row(run, run_kernel, (RowPass){.kernel = sorter->codec.encode, .rows = buffers});
    if (is_lossy)
        return false;
    integers_sort(sorter->element_sizes[0] == 8 ? sorter->order->wide : sorter->order->narrow, keys,
                  sorter->row.length, run->pool);
    buffers[0] = result;
    go_over_row(run, run_kernel, (RowPass){.kernel = sorter->codec.decode, .rows = buffers});
    return true;
}

static void sort_row(const SortRun *run, int64_t index, char *block)
{
    const Sorter *sorter = run->sorter;
    SortRow row = sorter->row;
    int count = sorter->operand_count;
    int64_t first = row.stride == 1
                        ? index * row.length
                        : index / row.stride * row.stride * row.length + index % row.stride;
    void **rows = (void **)(block + sorter->buffers_offset), **results = rows + count + 1;
    for (int i = 0; i < count; i++) {
        rows[i] = (char *)run->buffers[i] + first * sorter->element_sizes[i];
        if (!sorter->k)
            results[i] = (char *)run->buffers[count + i] + first * sorter->element_sizes[i];
    }
    if (sorter->codec.encode && sort_values(run, rows[0], results[0], block))
        return;
    rows[count] = block + sorter->words_offset;
    OrderSpace space = {.words = rows[count],
                        .word_count = sorter->keys.word_count,
                        .length = row.length,
                        .positions = (uint64_t *)block,
                        .spare = (uint64_t *)(block + sorter->spare_offset),
                        .counts = (uint32_t *)(block + sorter->counts_offset),
                        .sorter = sorter->order->wide,
                        .pool = run->pool};
    Positions positions = {space.positions, order_position_mask(row.length)};

    if (sorter->comparator) {
        order_by_comparator(&space, sorter->comparator->code, rows, rows[count]);
    } else {
        go_over_row(run, run_kernel, (RowPass){.kernel = sorter->keys.kernel, .rows = rows});
        if (sorter->k) {
            sorter->order->first_by_words(&space, sorter->k);
            write_top_k(run, index, rows[0], positions);
            return;
        }
        sorter->order->by_words(&space);
    }
    go_over_row(run, permute_operands, (RowPass){sorter, NULL, rows, results, positions});
}

static void sort_rows(void *context, int64_t begin, int64_t end, int worker)
{
    const SortRun *run = context;
    int64_t block = run->sorter->has_block_per_row ? begin : worker;
    for (int64_t index = begin; index < end; index++)
        sort_row(run, index, run->scratch + block * run->sorter->block_size);
}

RoutineRun IN_RUNTIME(run_sorter);
void run_sorter(const Routine *routine, void *const *buffers, ThreadPool *pool)
{
    const Sorter *sorter = (const Sorter *)routine;
    SortRun run = {sorter, buffers, buffers[sorter->k ? 3 : 2 * sorter->operand_count]};
    run.pool = sorter->threads_share_a_row ? pool : NULL;
    thread_pool_run(run.pool ? NULL : pool, sorter->row_count,
                    divide_up(ELEMENTS_PER_TASK, sorter->row.length), sort_rows, &run);
}

static void freeze_sorter(Image *image, void *place)
{
    Sorter *sorter = routine_adopt(image, place, sizeof *sorter, "run_sorter");
    IMAGE_CLEAR_PADDING(sorter);
    image_name(image, &sorter->order, text_format(image->arena, "order_%s", sorter->family));
    sorter->family = NULL;
    image_adopt(image, &sorter->element_sizes, sorter->operand_count * sizeof(int));
    image_adopt(image, &sorter->is_iota, sorter->operand_count * sizeof(bool));
    const Kernel **kernels[] = {&sorter->keys.kernel, &sorter->codec.encode, &sorter->codec.decode,
                                &sorter->comparator};
    for (int i = 0; i < COUNT_OF(kernels); i++)
        kernel_freeze(image, kernels[i]);
}

/* Planning */

static Sorter *sorter_create(Arena *arena, const HloInstruction *instruction, int64_t dimension)
{
    Shape shape = instruction->operands[0]->shape;
    int64_t strides[MAX_RANK];
    shape_strides(shape, strides);
    Sorter *sorter = ARENA_NEW(arena, Sorter);
    sorter->base = (Routine){run_sorter, .freeze = freeze_sorter};
    sorter->operand_count = instruction->operand_count;
    sorter->element_sizes = ARENA_ARRAY(arena, int, instruction->operand_count);
    sorter->is_iota = ARENA_ARRAY(arena, bool, instruction->operand_count);
    for (int i = 0; i < instruction->operand_count; i++) {
        const HloInstruction *operand = instruction->operands[i];
        sorter->element_sizes[i] = type_size(operand->shape.type);
        sorter->is_iota[i] = match_positions(
            operand->op == HLO_FUSION ? operand->callees[0]->root : operand, dimension);
    }
    sorter->row = (SortRow){shape.dims[dimension], strides[dimension]};
    sorter->row_count = shape_element_count(shape) / sorter->row.length;
    return sorter;
}

static int64_t reserve(Sorter *sorter, int64_t size)
{
    int64_t offset = sorter->block_size;
    sorter->block_size += round_up(size, MEMORY_ALIGNMENT);
    return offset;
}

static Status sorter_finish(const RoutineContext *context, const HloInstruction *instruction,
                            Sorter *sorter, const Routine **out_routine)
{
    int64_t length = sorter->row.length, threads = context->target->thread_count;
    if (length > INT64_C(1) << 40)
        return hlo_error(instruction, CODE_RESOURCE_EXHAUSTED, "its rows are too long to sort");
    sorter->order = context->target->order;
    sorter->family = context->target->family;
    reserve(sorter, length * (int64_t)sizeof(uint64_t));
    sorter->spare_offset = reserve(sorter, length * (int64_t)sizeof(uint64_t));
    sorter->words_offset = reserve(sorter, max_int(1, 4 * length * sorter->keys.word_count));
    sorter->counts_offset = reserve(sorter, sizeof(uint32_t) << MOST_COUNTED_BITS);
    sorter->buffers_offset =
        reserve(sorter, (2 * sorter->operand_count + 1) * (int64_t)sizeof(void *));
    sorter->has_block_per_row = sorter->row_count < threads;
    sorter->threads_share_a_row = !sorter->comparator && 2 * sorter->row_count <= threads &&
                                  length >= 2 * (int64_t)SHORTEST_SHARED_SORT;
    sorter->base.scratch_size =
        (sorter->threads_share_a_row ? 1 : min_int(sorter->row_count, threads)) *
        sorter->block_size;
    sorter->base.work = capped_product(sorter->row_count * length,
                                       sorter->k ? WORK_PER_FILTERED_ELEMENT : WORK_PER_ELEMENT);
    *out_routine = &sorter->base;
    return STATUS_OK;
}

Status routine_sort(const RoutineContext *context, const HloInstruction *instruction,
                    const Routine **out_routine)
{
    if (!element_can_call(instruction->callees[0]))
        return hlo_error(instruction, CODE_INTERNAL,
                         "its comparator is not scalar code, and yet it was not expanded");
    Sorter *sorter = sorter_create(context->arena, instruction, instruction->attributes.dimension);
    SortKeys keys;
    if (sorter->row.length <= UINT32_MAX &&
        comparator_find_keys(context->arena, instruction->callees[0], &keys)) {
        TRY(keys_for_sort(context, instruction, &keys, sorter->row, &sorter->keys));
        TRY(keys_for_values(context, instruction, &keys, sorter->row, &sorter->codec));
    } else {
        TRY(keys_compile_comparator(context, instruction, sorter->row, &sorter->comparator));
    }
    return sorter_finish(context, instruction, sorter, out_routine);
}

Status routine_top_k(const RoutineContext *context, const HloInstruction *instruction,
                     const Routine **out_routine)
{
    Sorter *sorter =
        sorter_create(context->arena, instruction, instruction->operands[0]->shape.rank - 1);
    sorter->k = instruction->attributes.top_k.k;
    TRY(keys_for_top_k(context, instruction, sorter->row, &sorter->keys));
    return sorter_finish(context, instruction, sorter, out_routine);
}
