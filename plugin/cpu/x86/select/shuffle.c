/* Shuffles. Each is restated over the 32-bit lanes of a whole register and offered to a list of
 * instructions, cheapest first. The last resort takes any pattern, from a constant of indices. */
#include "base/integer.h"
#include "cpu/x86/select/select.h"

enum { ANY = -1, BLOCK = 4 /* lanes in 128 bits */ };

typedef struct {
    Selector *selector;
    OperandKind kind;
    int count;
    Operand sources[2];
    bool is_uniform[2];       /* so that any of its lanes will do for any other */
    int lanes[KIR_MAX_LANES]; /* of the first source, then of the second; or ANY */
} Pattern;

static KirType type_of(const Pattern *pattern)
{
    return integer_type(4, pattern->count);
}

static bool accepts(const Pattern *pattern, int i, int lane)
{
    int wanted = pattern->lanes[i], side = wanted >= pattern->count;
    return wanted == ANY || wanted == lane ||
           (pattern->is_uniform[side] && side == (lane >= pattern->count));
}

static void exchange_sources(Pattern *pattern)
{
    Pattern old = *pattern;
    for (int side = 0; side < 2; side++) {
        pattern->sources[side] = old.sources[!side];
        pattern->is_uniform[side] = old.is_uniform[!side];
    }
    for (int i = 0; i < pattern->count; i++)
        pattern->lanes[i] = old.lanes[i] == ANY ? ANY : old.lanes[i] ^ pattern->count;
}

/* Whether every block does the same thing within itself. `out_steps` is that thing, with the second
 * source's lanes from 4 to 7. */
static bool repeats_in_blocks(const Pattern *pattern, int out_steps[BLOCK])
{
    for (int i = 0; i < BLOCK; i++)
        out_steps[i] = ANY;
    for (int i = 0; i < pattern->count; i++) {
        int lane = pattern->lanes[i], *step = &out_steps[i % BLOCK];
        if (lane == ANY)
            continue;
        int within = lane % BLOCK + (lane >= pattern->count ? BLOCK : 0);
        if ((lane & (pattern->count - 1)) / BLOCK != i / BLOCK || (*step != ANY && *step != within))
            return false;
        *step = within;
    }
    return true;
}

/* Whether groups of `size` lanes move whole. `out_groups` says where each comes from. */
static bool moves_groups(const Pattern *pattern, int size, int out_groups[BLOCK])
{
    for (int i = 0; i < BLOCK; i++)
        out_groups[i] = ANY;
    for (int i = 0; i < pattern->count; i++) {
        int lane = pattern->lanes[i], *group = &out_groups[i / size];
        if (lane == ANY)
            continue;
        if (lane % size != i % size || (*group != ANY && *group != lane / size))
            return false;
        *group = lane / size;
    }
    return true;
}

static int four_choices(const int choices[BLOCK])
{
    int control = 0;
    for (int i = 0; i < BLOCK; i++)
        control |= (choices[i] == ANY ? i : choices[i] & 3) << 2 * i;
    return control;
}

/* Whether the first half of the choices are below `limit`, and the second half are not. */
static bool is_first_then_second(const int *choices, int count, int limit)
{
    for (int i = 0; i < count; i++)
        if (choices[i] != ANY && (choices[i] >= limit) != (i >= count / 2))
            return false;
    return true;
}

static bool steps_are(const int steps[BLOCK], int a, int b, int c, int d)
{
    return (steps[0] == ANY || steps[0] == a) && (steps[1] == ANY || steps[1] == b) &&
           (steps[2] == ANY || steps[2] == c) && (steps[3] == ANY || steps[3] == d);
}

static Operand emit_for_both(const Pattern *pattern, int opcode, int control)
{
    return emit_with_control(pattern->selector, opcode, pattern->kind, pattern->sources[0],
                             pattern->sources[1], control);
}

static Operand indices(const Pattern *pattern)
{
    int64_t lanes[KIR_MAX_LANES];
    for (int i = 0; i < pattern->count; i++)
        lanes[i] = pattern->lanes[i] == ANY ? i : pattern->lanes[i];
    return machine_lane_constant(pattern->selector, type_of(pattern), lanes);
}

/* Each of these returns zero if the pattern is not its own. */

static Operand try_blend(const Pattern *pattern)
{
    unsigned second = 0;
    for (int i = 0; i < pattern->count; i++) {
        bool takes_second = pattern->lanes[i] >= pattern->count;
        if (!accepts(pattern, i, i + takes_second * pattern->count))
            return 0;
        second |= (unsigned)takes_second << i;
    }
    Selector *selector = pattern->selector;
    if (!second)
        return pattern->sources[0];
    if (!has_avx512(selector))
        return emit_for_both(pattern, X86(VBLENDPS), (int)second);
    return x86_blend(selector, type_of(pattern),
                     x86_constant_mask(selector, type_of(pattern), second), pattern->sources[1],
                     pattern->sources[0]);
}

static Operand try_within_blocks(const Pattern *pattern)
{
    int steps[BLOCK];
    if (!repeats_in_blocks(pattern, steps))
        return 0;
    if (is_first_then_second(steps, BLOCK, BLOCK))
        return emit_for_both(pattern, X86(VSHUFPS), four_choices(steps));
    for (int shift = 1; shift < BLOCK; shift++)
        if (steps_are(steps, shift, shift + 1, shift + 2, shift + 3))
            return emit_with_control(pattern->selector, X86(VPALIGNR), pattern->kind,
                                     pattern->sources[1], pattern->sources[0], 4 * shift);
    int opcode = steps_are(steps, 0, 4, 1, 5)   ? X86(VUNPCKLPS)
                 : steps_are(steps, 2, 6, 3, 7) ? X86(VUNPCKHPS)
                                                : 0;
    return opcode ? emit(pattern->selector, opcode, pattern->kind, pattern->sources[0],
                         pattern->sources[1])
                  : 0;
}

static Operand try_whole_blocks(const Pattern *pattern)
{
    int blocks[BLOCK], count = pattern->count / BLOCK;
    if (count == 1 || !moves_groups(pattern, BLOCK, blocks))
        return 0;
    if (!has_avx512(pattern->selector))
        return emit_for_both(pattern, X86(VPERM2F128), (blocks[0] & 3) | (blocks[1] & 3) << 4);
    if (!is_first_then_second(blocks, count, count))
        return 0;
    return emit_for_both(pattern, X86(VSHUFF32X4),
                         count == 2 ? (blocks[0] & 1) | (blocks[1] & 1) << 1
                                    : four_choices(blocks));
}

/* A window on the two sources laid end to end. */
static Operand try_shift(const Pattern *pattern)
{
    for (int shift = 1; has_avx512(pattern->selector) && shift < pattern->count; shift++) {
        int i = 0;
        while (i < pattern->count && accepts(pattern, i, i + shift))
            i++;
        if (i == pattern->count)
            return emit_with_control(pattern->selector, X86(VALIGND), pattern->kind,
                                     pattern->sources[1], pattern->sources[0], shift);
    }
    return 0;
}

static Operand shuffle_one(const Pattern *pattern)
{
    Selector *selector = pattern->selector;
    OperandKind kind = pattern->kind;
    Operand source = pattern->sources[0];
    int choices[BLOCK];
    if (try_blend(pattern))
        return source;
    if (repeats_in_blocks(pattern, choices))
        return emit(selector, X86(VPERMILPS), kind, source, control_byte(four_choices(choices)));
    if (moves_groups(pattern, pattern->count / 4, choices))
        return kind == YMM
                   ? emit(selector, X86(VPERMPD), kind, source, control_byte(four_choices(choices)))
                   : emit_with_control(selector, X86(VSHUFF32X4), kind, source, source,
                                       four_choices(choices));
    return emit(selector, X86(VPERMPS), kind, indices(pattern), source);
}

/* AVX2 has no free choice from two sources. But the even or the odd lanes, for two, are a choice
 * within blocks, after which the middle quarters change places. */
static Operand try_with_quarters_exchanged(const Pattern *pattern)
{
    static const int exchanged[] = {0, 1, 4, 5, 2, 3, 6, 7};
    Operand control = control_byte(0xd8);
    if (pattern->kind != YMM)
        return 0;
    Pattern before = *pattern;
    for (int i = 0; i < pattern->count; i++)
        before.lanes[exchanged[i]] = pattern->lanes[i];
    Operand result = try_within_blocks(&before);
    return result ? emit(pattern->selector, X86(VPERMPD), YMM, result, control) : 0;
}

static Operand shuffle_each_and_blend(const Pattern *pattern)
{
    Pattern blend = *pattern;
    for (int side = 0; side < 2; side++) {
        Pattern alone = *pattern;
        if (side)
            exchange_sources(&alone);
        for (int i = 0; i < pattern->count; i++) {
            if (alone.lanes[i] >= pattern->count)
                alone.lanes[i] = ANY;
            else if (alone.lanes[i] != ANY)
                blend.lanes[i] = side * pattern->count + i;
        }
        blend.sources[side] = shuffle_one(&alone);
    }
    return try_blend(&blend);
}

static Operand shuffle_two(Pattern *pattern)
{
    static Operand (*const attempts[])(const Pattern *) = {try_within_blocks, try_whole_blocks,
                                                           try_shift};
    bool avx512 = has_avx512(pattern->selector);
    /* A blend is the cheapest of all, unless it must first load a mask. */
    Operand result = avx512 ? 0 : try_blend(pattern);
    Pattern exchanged = *pattern;
    exchange_sources(&exchanged);
    for (int i = 0; !result && i < 2 * COUNT_OF(attempts); i++)
        result = attempts[i / 2](i % 2 ? &exchanged : pattern);
    if (!result)
        result = avx512 ? try_blend(pattern) : try_with_quarters_exchanged(pattern);
    if (result)
        return result;
    if (!avx512)
        return shuffle_each_and_blend(pattern);
    return machine_update(pattern->selector->program, X86(VPERMT2PS), pattern->sources[0],
                          indices(pattern), pattern->sources[1]);
}

Operand x86_shuffle(Selector *selector, KirType type, Operand a, Operand b, const int64_t *lanes)
{
    OperandKind kind = kind_for(type);
    Pattern pattern = {selector, kind, width_of(kind) / 4, {a, b}};
    for (int side = 0; side < 2; side++) {
        const Virtual *source = virtual_of(selector->program, pattern.sources[side]);
        pattern.is_uniform[side] =
            source->home == HOME_PATTERN && (uint32_t)source->bits == (uint64_t)source->bits >> 32;
    }
    int parts = is_wide(type) ? 2 : 1;
    bool reads[2] = {false, false};
    for (int i = 0; i < pattern.count; i++) {
        int lane = i / parts < type.lanes ? (int)lanes[i / parts] : ANY;
        int side = lane >= type.lanes && a != b;
        pattern.lanes[i] =
            lane < 0 ? ANY : side * pattern.count + (lane & (type.lanes - 1)) * parts + i % parts;
        reads[side] |= lane >= 0;
    }
    if (reads[0] && reads[1])
        return shuffle_two(&pattern);
    if (reads[1])
        exchange_sources(&pattern);
    return shuffle_one(&pattern);
}
