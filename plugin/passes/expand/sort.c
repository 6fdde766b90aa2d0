/* A comparator may hold any code, even loops, but kernels take only scalar ops. A sort with any
 * other becomes a loop over the rounds of a bitonic network. Every exchange in this form of it puts
 * the lesser element first, so a row needs no padding to a power of two. */
#include "hlo/analysis/match.h"
#include "hlo/build/loops.h"
#include "hlo/build/phrases.h"
#include "passes/expand/expand.h"

/* The loop's state is the operands, and then these. A round works on blocks of some size, and
 * pairs the elements whose indices first differ in the bit `distance`. */
enum { ORIGINS, BLOCK_SIZE, DISTANCE, EXTRA_STATE };

static HloInstruction *take_along(HloBuilder *builder, HloInstruction *array, int64_t dimension,
                                  HloInstruction *indices)
{
    Arena *arena = builder->arena;
    int rank = array->shape.rank;
    int64_t *sizes = ARENA_COPY(arena, array->shape.dims, rank);
    sizes[dimension] = 1;
    int64_t *others = ARENA_ARRAY(arena, int64_t, rank);
    for (int d = 0; d < rank - 1; d++)
        others[d] = d + (d >= dimension);
    IntList taken = {1, ARENA_COPY(arena, &dimension, 1)};
    HloIndexing numbers = {.window_dims = {rank - 1, others},
                           .collapsed_dims = taken,
                           .index_map = taken,
                           .index_vector_dim = 1,
                           .slice_sizes = {rank, sizes}};
    HloInstruction *operands[] = {array, indices};
    return hlo_build(builder,
                     (HloInstruction){HLO_GATHER, .operand_count = 2, .operands = operands,
                                      .attributes.indexing = ARENA_COPY(arena, &numbers, 1)});
}

/* A block's first round pairs each element with its mirror image. One with no partner has itself.
 */
static HloInstruction *find_partners(HloBuilder *builder, HloInstruction *indices,
                                     HloInstruction *const *extra)
{
    HloInstruction *size = extra[BLOCK_SIZE], *distance = extra[DISTANCE];
    HloInstruction *is_first =
        hlo_compare(builder, COMPARE_EQ, hlo_binary(builder, HLO_ADD, distance, distance), size);
    HloInstruction *flipped = hlo_select(
        builder, is_first, build_with_constant(builder, HLO_SUBTRACT, size, 1), distance);
    HloInstruction *partners =
        hlo_binary(builder, HLO_XOR, indices, build_splat(builder, flipped, hlo_dims(indices)));
    HloInstruction *exists =
        build_compare_constant(builder, COMPARE_LT, partners, indices->shape.dims[0]);
    return hlo_select(builder, exists, partners, indices);
}

static void move_to_next_round(HloBuilder *builder, HloInstruction **extra)
{
    HloInstruction *size = extra[BLOCK_SIZE], *distance = extra[DISTANCE];
    HloInstruction *is_last = build_compare_constant(builder, COMPARE_EQ, distance, 1);
    extra[BLOCK_SIZE] =
        hlo_select(builder, is_last, hlo_binary(builder, HLO_ADD, size, size), size);
    extra[DISTANCE] =
        hlo_select(builder, is_last, size, build_with_constant(builder, HLO_DIVIDE, distance, 2));
}

static HloInstruction *precedes(HloBuilder *builder, const HloInstruction *sort,
                                HloInstruction *const *first, HloInstruction *const *second)
{
    HloInstruction **arguments =
        ARENA_ARRAY(builder->arena, HloInstruction *, 2 * (size_t)sort->operand_count);
    for (int i = 0; i < 2 * sort->operand_count; i++)
        arguments[i] = (i % 2 ? second : first)[i / 2];
    HloInstruction *answer;
    build_map(builder, sort->callees[0], arguments, &answer);
    return answer;
}

/* Both of a pair ask the same question, so they agree even if the comparator is no order. Ties go
 * by where the elements began. */
static void exchange(HloBuilder *builder, HloInstruction *counter, HloInstruction **state,
                     const void *context)
{
    (void)counter;
    const HloInstruction *sort = context;
    int count = sort->operand_count;
    int64_t dimension = sort->attributes.dimension;
    IntList dims = hlo_dims(state[0]);
    HloInstruction *indices = build_iota(builder, TYPE_S64, INT_LIST(dims.at[dimension]), 0);
    HloInstruction *partners = find_partners(builder, indices, state + count);
    HloInstruction *lower = hlo_binary(builder, HLO_MINIMUM, indices, partners);
    HloInstruction *higher = hlo_binary(builder, HLO_MAXIMUM, indices, partners);
    HloInstruction **low = ARENA_ARRAY(builder->arena, HloInstruction *, count + 1);
    HloInstruction **high = ARENA_ARRAY(builder->arena, HloInstruction *, count + 1);
    for (int i = 0; i <= count + ORIGINS; i++) {
        low[i] = take_along(builder, state[i], dimension, lower);
        high[i] = take_along(builder, state[i], dimension, higher);
    }

    HloInstruction *began_later =
        hlo_compare(builder, COMPARE_GT, low[count + ORIGINS], high[count + ORIGINS]);
    HloInstruction *holds = precedes(builder, sort, low, high);
    HloInstruction *swaps = hlo_select(builder, began_later, hlo_unary(builder, HLO_NOT, holds),
                                       precedes(builder, sort, high, low));
    HloInstruction *is_high = hlo_broadcast(
        builder, hlo_compare(builder, COMPARE_GT, indices, partners), dims, INT_LIST(dimension));
    HloInstruction *takes_high = hlo_binary(builder, HLO_XOR, swaps, is_high);
    for (int i = 0; i <= count + ORIGINS; i++)
        state[i] = hlo_select(builder, takes_high, high[i], low[i]);
    move_to_next_round(builder, state + count);
}

HloInstruction *expand_sort(HloBuilder *builder, HloInstruction *sort)
{
    if (match_scalar_callee(sort->callees[0]))
        return NULL;
    int count = sort->operand_count;
    IntList dims = hlo_dims(sort->operands[0]);
    HloInstruction **state = ARENA_ARRAY(builder->arena, HloInstruction *, count + EXTRA_STATE);
    for (int i = 0; i < count; i++)
        state[i] = sort->operands[i];
    state[count + ORIGINS] = build_iota(builder, TYPE_S64, dims, sort->attributes.dimension);
    state[count + BLOCK_SIZE] = build_scalar(builder, TYPE_S64, 2);
    state[count + DISTANCE] = build_scalar(builder, TYPE_S64, 1);

    int64_t levels = 0;
    while ((dims.at[sort->attributes.dimension] - 1) >> levels)
        levels++;
    build_loop(builder, levels * (levels + 1) / 2, count + EXTRA_STATE, state, exchange, sort);
    return build_results(builder, count, state);
}
