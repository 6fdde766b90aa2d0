/* The counter-based generators of Salmon et al., "Parallel random numbers: as easy as 1, 2, 3", as
 * elementwise ops, with their bits laid out as XLA lays them. The state is the key,
 * and then the counter. */
#include "base/integer.h"
#include "hlo/build/phrases.h"
#include "passes/expand/expand.h"

/* A u64 as two u32. */
typedef struct {
    HloInstruction *low, *high;
} Halves;

static Halves split(HloBuilder *builder, HloInstruction *wide)
{
    HloInstruction *low = hlo_convert(builder, wide, TYPE_U32);
    wide = build_with_constant(builder, HLO_SHIFT_RIGHT_LOGICAL, wide, 32);
    return (Halves){low, hlo_convert(builder, wide, TYPE_U32)};
}

static HloInstruction *join(HloBuilder *builder, Halves halves)
{
    HloInstruction *high = hlo_convert(builder, halves.high, TYPE_U64);
    high = build_with_constant(builder, HLO_SHIFT_LEFT, high, 32);
    return hlo_binary(builder, HLO_OR, high, hlo_convert(builder, halves.low, TYPE_U64));
}

static HloInstruction *with_scalar(HloBuilder *builder, HloOp op, HloInstruction *array,
                                   HloInstruction *scalar)
{
    return hlo_binary(builder, op, array, build_splat(builder, scalar, hlo_dims(array)));
}

static HloInstruction *counters(HloBuilder *builder, HloInstruction *first, int64_t count)
{
    return with_scalar(builder, HLO_ADD, build_iota(builder, TYPE_U64, INT_LIST(count), 0), first);
}

static HloInstruction *rotate_left(HloBuilder *builder, HloInstruction *word, int distance)
{
    HloInstruction *high = build_with_constant(builder, HLO_SHIFT_LEFT, word, distance);
    return hlo_binary(builder, HLO_OR, high,
                      build_with_constant(builder, HLO_SHIFT_RIGHT_LOGICAL, word, 32 - distance));
}

/* Threefry-2x32 with 20 rounds. Gives `count` blocks, and advances the state. */
static Halves three_fry(HloBuilder *builder, HloInstruction **state, int64_t count)
{
    static const int rotations[] = {13, 15, 26, 6, 17, 29, 16, 24};
    Halves key = split(builder, state[0]), x = split(builder, counters(builder, state[1], count));
    HloInstruction *parity = hlo_binary(builder, HLO_XOR, key.low, key.high);
    HloInstruction *keys[] = {key.low, key.high,
                              build_with_constant(builder, HLO_XOR, parity, 0x1bd11bda)};
    for (int injection = 0; injection <= 5; injection++) {
        x.low = with_scalar(builder, HLO_ADD, x.low, keys[injection % 3]);
        x.high = with_scalar(
            builder, HLO_ADD, x.high,
            build_with_constant(builder, HLO_ADD, keys[(injection + 1) % 3], injection));
        for (int round = 0; round < 4 && injection < 5; round++) {
            x.low = hlo_binary(builder, HLO_ADD, x.low, x.high);
            x.high = rotate_left(builder, x.high, rotations[injection % 2 * 4 + round]);
            x.high = hlo_binary(builder, HLO_XOR, x.high, x.low);
        }
    }
    state[1] = build_with_constant(builder, HLO_ADD, state[1], count);
    return x;
}

/* The two words of a block go to neighbours along the first even dimension, or else the longest. */
static int pair_dimension(Shape shape)
{
    int longest = 0;
    for (int d = 0; d < shape.rank; d++) {
        if (shape.dims[d] % 2 == 0)
            return d;
        if (shape.dims[d] > shape.dims[longest])
            longest = d;
    }
    return longest;
}

static HloInstruction *three_fry_words(HloBuilder *builder, HloInstruction **state, Shape shape)
{
    int64_t count = shape_element_count(shape), strides[MAX_RANK];
    if (type_bits(shape.type) == 64 || count == 1)
        return join(builder, three_fry(builder, state, count));
    shape_strides(shape, strides);
    int dimension = pair_dimension(shape);
    int64_t size = shape.dims[dimension], inner = strides[dimension], pairs = divide_up(size, 2);
    int64_t outer = count / size / inner;

    Halves blocks = three_fry(builder, state, outer * pairs * inner);
    HloInstruction *words[] = {blocks.low, blocks.high};
    for (int i = 0; i < 2; i++)
        words[i] = hlo_reshape(builder, words[i], INT_LIST(outer * pairs, inner));
    HloInstruction *paired =
        hlo_reshape(builder, build_stack(builder, 2, words, 1), INT_LIST(outer, 2 * pairs, inner));
    return build_slice_along(builder, paired, 1, 0, size);
}

static Halves multiply_wide(HloBuilder *builder, HloInstruction *word, int64_t factor)
{
    HloInstruction *wide = hlo_convert(builder, word, TYPE_U64);
    return split(builder, build_with_constant(builder, HLO_MULTIPLY, wide, factor));
}

/* The high half of a 128-bit counter, once its low half has gone from `before` to `after`. */
static HloInstruction *carry_into(HloBuilder *builder, HloInstruction *high, HloInstruction *before,
                                  HloInstruction *after)
{
    before = build_splat(builder, before, hlo_dims(after));
    HloInstruction *wrapped = hlo_compare(builder, COMPARE_LT, after, before);
    return with_scalar(builder, HLO_ADD, hlo_convert(builder, wrapped, TYPE_U64), high);
}

/* Philox-4x32 with 10 rounds. */
static HloInstruction *philox_words(HloBuilder *builder, HloInstruction **state, Shape shape)
{
    int per_block = type_bits(shape.type) == 64 ? 2 : 4;
    int64_t count = shape_element_count(shape), blocks = divide_up(count, per_block);
    HloInstruction *low = counters(builder, state[1], blocks);
    Halves key = split(builder, state[0]), a = split(builder, low);
    Halves b = split(builder, carry_into(builder, state[2], state[1], low));
    for (int round = 0; round < 10; round++) {
        Halves first = multiply_wide(builder, a.low, 0xd2511f53);
        Halves second = multiply_wide(builder, b.low, 0xcd9e8d57);
        a.low = hlo_binary(builder, HLO_XOR, second.high, a.high);
        b.low = hlo_binary(builder, HLO_XOR, first.high, b.high);
        a = (Halves){with_scalar(builder, HLO_XOR, a.low, key.low), second.low};
        b = (Halves){with_scalar(builder, HLO_XOR, b.low, key.high), first.low};
        key.low = build_with_constant(builder, HLO_ADD, key.low, 0x9e3779b9);
        key.high = build_with_constant(builder, HLO_ADD, key.high, 0xbb67ae85);
    }
    low = build_with_constant(builder, HLO_ADD, state[1], blocks);
    state[2] = carry_into(builder, state[2], state[1], low);
    state[1] = low;

    HloInstruction *words[] = {a.low, a.high, b.low, b.high};
    if (per_block == 2) {
        words[0] = join(builder, a);
        words[1] = join(builder, b);
    }
    HloInstruction *all = build_stack(builder, per_block, words, 1);
    return build_slice_along(builder, hlo_reshape(builder, all, INT_LIST(blocks * per_block)), 0, 0,
                             count);
}

HloInstruction *expand_rng_bit_generator(HloBuilder *builder, HloInstruction *generator)
{
    HloInstruction *given = generator->operands[0], *state[3];
    Shape shape = generator->shape.elements[1];
    if (shape_element_count(shape) == 0)
        return hlo_tuple(builder, 2, (HloInstruction *[]){given, build_zeros(builder, shape)});

    int length = (int)given->shape.dims[0];
    /* A short state uses the key as the high half of Philox's counter too. */
    for (int i = 0; i < 3; i++)
        state[i] =
            build_take(builder, given, 0, build_scalar(builder, TYPE_S64, i < length ? i : 0));

    HloInstruction *bits = generator->attributes.algorithm == RNG_THREE_FRY
                               ? three_fry_words(builder, state, shape)
                               : philox_words(builder, state, shape);
    bits = hlo_convert(builder, bits, type_integer(type_bits(shape.type), false));
    bits = hlo_reshape(builder, hlo_bitcast(builder, bits, shape.type),
                       (IntList){shape.rank, shape.dims});
    return hlo_tuple(builder, 2,
                     (HloInstruction *[]){build_stack(builder, length, state, 0), bits});
}
