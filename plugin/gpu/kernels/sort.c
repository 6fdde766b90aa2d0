/* Sorts, by a bitonic network whose comparisons all point the same way. So a line is as good as
 * padded to a power of two if the pairs that reach past its end are skipped. Each element carries
 * its first place, which breaks ties and makes the sort stable.
 *
 * The padded lines are laid end to end as slots, and a block takes a tile of slots. Steps within a
 * tile run in shared memory, and each longer step is a launch of its own. */
#include "base/integer.h"
#include "gpu/kernels/fused.h"

enum { LARGEST_TILE = 1024 };

typedef struct {
    GpuRoutine *routine;
    const HloComputation *comparator;
    int count; /* of arrays: the operands, and then the first places */
    ElementType *types;
    KernelArgument *arrays;
    int64_t lines, length, stride, padded, tile;
} Sort;

static KirValue **take_arrays(const Sort *sort, GpuKernel *kernel)
{
    KirValue **arrays = ARENA_ARRAY(kernel->arena, KirValue *, sort->count);
    for (int k = 0; k < sort->count; k++)
        arrays[k] = kernel_take(kernel, sort->arrays[k]);
    return arrays;
}

static void open_if_filled(const Sort *sort, KirValue *slot)
{
    kir_if(builder_of(slot), both(is_less(slot, sort->lines * sort->padded),
                                  is_less(remainder_of(slot, sort->padded), sort->length)));
}

static KirValue *position_of(const Sort *sort, KirValue *slot)
{
    KirValue *line = quotient_of(slot, sort->padded);
    KirValue *row =
        scaled_sum(quotient_of(line, sort->stride), sort->length, remainder_of(slot, sort->padded));
    return scaled_sum(row, sort->stride, remainder_of(line, sort->stride));
}

/* The lower slot of a pair: its number, with a zero put in at the bit `distance`. */
static KirValue *lower_slot(KirValue *pair, KirValue *distance)
{
    return add(pair, binary(KIR_AND, pair, negate(distance)));
}

/* `pairs` has two elements for each array. */
static KirValue *precedes(const Sort *sort, const GpuKernel *kernel, const Element *pairs, int side)
{
    Element *arguments = ARENA_ARRAY(kernel->arena, Element, 2 * (size_t)sort->count), answer;
    for (int i = 0; i < 2 * sort->count; i++)
        arguments[i] = pairs[i ^ side];
    element_call(kernel->builder, sort->comparator, arguments, &answer);
    return answer.parts[0];
}

static void order_pair(const Sort *sort, const GpuKernel *kernel, KirValue *const *arrays,
                       KirValue *const positions[2])
{
    Element *pairs = ARENA_ARRAY(kernel->arena, Element, 2 * (size_t)sort->count);
    for (int i = 0; i < 2 * sort->count; i++)
        pairs[i] = kernel_load(arrays[i / 2], sort->types[i / 2], positions[i % 2]);
    const Element *places = pairs + 2 * (size_t)(sort->count - 1);
    KirValue *is_backward = precedes(sort, kernel, pairs, 1);
    KirValue *is_decided = binary(KIR_XOR, is_backward, precedes(sort, kernel, pairs, 0));
    kir_if(kernel->builder, choose(is_decided, is_backward,
                                   compare(KIR_LT, places[1].parts[0], places[0].parts[0])));
    for (int i = 0; i < 2 * sort->count; i++)
        kernel_store(arrays[i / 2], positions[i % 2], pairs[i ^ 1]);
    kir_end(kernel->builder);
}

/* Copies the block's tile in or out. An array that is NULL stands for the places in the line. */
static void move_tile(const Sort *sort, GpuKernel *kernel, KirValue *const *arrays,
                      KirValue *const *tiles, bool inward)
{
    KirValue *own = kir_for(kernel->builder, kernel->thread, kernel_number(kernel, sort->tile),
                            kernel->threads);
    KirValue *slot = scaled_sum(kernel->block, sort->tile, own);
    open_if_filled(sort, slot);
    for (int k = 0; k < sort->count; k++) {
        ElementType type = sort->types[k];
        if (!inward)
            kernel_store(arrays[k], position_of(sort, slot), kernel_load(tiles[k], type, own));
        else if (arrays[k])
            kernel_store(tiles[k], own, kernel_load(arrays[k], type, position_of(sort, slot)));
        else
            kernel_store(
                tiles[k], own,
                element_from_index(kernel->builder, type, remainder_of(slot, sort->padded)));
    }
    kir_end(kernel->builder);
    kir_end(kernel->builder);
}

/* Merges sorted runs into runs of 2^`level` slots, or finishes a longer merge. The first step of a
 * merge pairs each slot with its mirror image. */
static void merge_in_tile(const Sort *sort, GpuKernel *kernel, KirValue *const *tiles,
                          KirValue *level, bool begins_merge)
{
    KirValue *step = kir_for(kernel->builder, kernel_number(kernel, 0), level, 1);
    KirValue *bit = with_bits(KIR_SUB, subtract(level, step), 1);
    KirValue *distance = binary(KIR_SHL, kernel_number(kernel, 1), bit), *flip = distance;
    if (begins_merge)
        flip = choose(has_bits(step, 0), with_bits(KIR_SUB, add(distance, distance), 1), distance);
    KirValue *low = lower_slot(kernel->thread, distance), *high = binary(KIR_XOR, low, flip);
    open_if_filled(sort, scaled_sum(kernel->block, sort->tile, high));
    order_pair(sort, kernel, tiles, (KirValue *[]){low, high});
    kir_end(kernel->builder);
    kir_barrier(kernel->builder);
    kir_end(kernel->builder);
}

static Status sort_tiles(const Sort *sort, bool is_first)
{
    GpuKernel *kernel = kernel_create(sort->routine, "sort_tiles", (int)sort->tile / 2,
                                      divide_up(sort->lines * sort->padded, sort->tile));
    KirValue **arrays = take_arrays(sort, kernel);
    KirValue **operands = ARENA_ARRAY(kernel->arena, KirValue *, sort->count);
    KirValue **tiles = ARENA_ARRAY(kernel->arena, KirValue *, sort->count);
    for (int k = 0; k < sort->count; k++) {
        tiles[k] = kernel_shared(kernel, sort->tile, sort->types[k]);
        operands[k] =
            is_first && k < sort->count - 1 ? kernel_take(kernel, (KernelArgument){k}) : NULL;
    }
    move_tile(sort, kernel, is_first ? operands : arrays, tiles, true);
    kir_barrier(kernel->builder);

    int levels = __builtin_ctzll((uint64_t)min_int(sort->tile, sort->padded));
    KirValue *level = kir_for(kernel->builder, kernel_number(kernel, is_first ? 1 : levels),
                              kernel_number(kernel, levels + 1), 1);
    merge_in_tile(sort, kernel, tiles, level, is_first);
    kir_end(kernel->builder);
    move_tile(sort, kernel, arrays, tiles, false);
    return kernel_launch(kernel);
}

static Status sort_across_tiles(const Sort *sort, int64_t distance, int64_t flip)
{
    int64_t pairs = sort->lines * sort->padded / 2;
    int threads = kernel_threads_for(sort->routine, pairs);
    GpuKernel *kernel =
        kernel_create(sort->routine, "sort_step", threads, divide_up(pairs, threads));
    KirValue **arrays = take_arrays(sort, kernel);
    KirValue *low = lower_slot(kernel_position(kernel),
                               kernel_take(kernel, (KernelArgument){NO_BUFFER, distance}));
    KirValue *high = binary(KIR_XOR, low, kernel_take(kernel, (KernelArgument){NO_BUFFER, flip}));
    open_if_filled(sort, high);
    order_pair(sort, kernel, arrays,
               (KirValue *[]){position_of(sort, low), position_of(sort, high)});
    kir_end(kernel->builder);
    return kernel_launch(kernel);
}

static Sort describe_sort(GpuRoutine *routine, const HloInstruction *instruction)
{
    Arena *arena = routine->generator->arena;
    Shape shape = instruction->operands[0]->shape;
    int64_t strides[MAX_RANK], dimension = instruction->attributes.dimension;
    int64_t length = shape.dims[dimension], slot_size = 0;
    int count = instruction->operand_count + 1;
    shape_strides(shape, strides);
    Sort sort = {routine,
                 instruction->callees[0],
                 count,
                 ARENA_ARRAY(arena, ElementType, count),
                 ARENA_ARRAY(arena, KernelArgument, count),
                 shape_element_count(shape) / length,
                 length,
                 strides[dimension],
                 power_of_two_above(length)};
    for (int k = 0; k < count; k++) {
        bool is_operand = k < count - 1;
        sort.types[k] = is_operand            ? instruction->operands[k]->shape.type
                        : length <= INT32_MAX ? TYPE_S32
                                              : TYPE_S64;
        sort.arrays[k] = is_operand ? routine_result(routine, k)
                                    : routine_scratch(routine, sort.lines * length, sort.types[k]);
        slot_size += type_size(sort.types[k]);
    }
    sort.tile = min_int(power_of_two_above(sort.lines * sort.padded), LARGEST_TILE);
    sort.tile = max_int(min_int(sort.tile, power_of_two_below(MOST_SHARED_SIZE / slot_size)), 2);
    return sort;
}

Status gpu_plan_sort(GpuRoutine *routine, const HloInstruction *instruction)
{
    Sort sort = describe_sort(routine, instruction);
    TRY(sort_tiles(&sort, true));
    for (int64_t run = sort.tile; run < sort.padded; run *= 2) {
        for (int64_t distance = run; distance >= sort.tile; distance /= 2)
            TRY(sort_across_tiles(&sort, distance, distance == run ? 2 * run - 1 : distance));
        TRY(sort_tiles(&sort, false));
    }
    return STATUS_OK;
}
