/* Moving numbers into, out of and between the lanes of vectors. */
#include "cpu/arm64/select/select.h"

/* An integer that has just been loaded is loaded again, straight into a vector register. */
static Operand reload_as_vector(Selector *selector, KirType type, Operand scalar)
{
    Program *program = selector->program;
    Instruction load = *definition_of(selector, scalar);
    if (load.opcode != for_type(A64(LDR), type) ||
        virtual_of(program, scalar)->defined_at < program->barrier)
        return scalar;
    return machine_load(program, of_size(A64(LDR_B), load.memory_size), VECTOR_128,
                        address_in(&load), load.memory_size);
}

Operand arm64_splat(Selector *selector, KirType type, Operand scalar)
{
    scalar = reload_as_vector(selector, type, scalar);
    if (is_general(scalar))
        return emit_vector(selector, for_type(A64(V_DUP), type), scalar, 0, 0);
    return emit_vector(selector, for_type(A64(V_DUP_LANE), type), scalar, number(0), 0);
}

Operand arm64_lane_first(Selector *selector, KirType type, Operand vector, int lane)
{
    return lane ? emit_vector(selector, for_type(A64(V_DUP_LANE), type), vector, number(lane), 0)
                : vector;
}

Operand arm64_extract(Selector *selector, KirType type, Operand vector, int lane)
{
    if (kir_scalar_is_float(type.scalar))
        return arm64_lane_first(selector, type, vector, lane);
    return emit_general(selector, for_type(A64(V_UMOV), type), vector, number(lane), 0);
}

static Operand copy_lane(Selector *selector, KirType type, Operand to, int to_lane, Operand from,
                         int from_lane)
{
    Program *program = selector->program;
    Operand result =
        machine_update(program, for_type(A64(V_INS_LANE), type), to, number(to_lane), from);
    program->code.at[program->code.count - 1].at[3] = number(from_lane);
    return result;
}

Operand arm64_insert(Selector *selector, KirType type, Operand vector, int lane, Operand scalar)
{
    if (!vector && lane > 0)
        return arm64_splat(selector, type, scalar);
    if (!vector)
        return is_general(scalar)
                   ? emit_vector(selector, for_type(A64(FMOV_IN), type), scalar, 0, 0)
                   : scalar;
    if (!is_general(scalar))
        return copy_lane(selector, type, vector, lane, scalar, 0);
    return machine_update(selector->program, for_type(A64(V_INS), type), vector, number(lane),
                          scalar);
}

/* Shuffles, which are all taken as shuffles of four words */

enum { WORDS = 4, ANY_WORD = -1 };

typedef struct {
    Operand sources[2];
    int words[WORDS]; /* of the first source and then the second */
} WordShuffle;

/* One instruction that takes `words` from its `source_count` sources. */
typedef struct {
    int opcode, source_count, words[WORDS], number;
} ShuffleForm;

enum { NO_NUMBER = -1 };

static const ShuffleForm shuffle_forms[] = {
    {A64(NONE), 1, {0, 1, 2, 3}, NO_NUMBER},
    {A64(V_DUP_LANE), 1, {0, 0, 0, 0}, 0},
    {A64(V_DUP_LANE), 1, {1, 1, 1, 1}, 1},
    {A64(V_DUP_LANE), 1, {2, 2, 2, 2}, 2},
    {A64(V_DUP_LANE), 1, {3, 3, 3, 3}, 3},
    {A64(V_REV64), 1, {1, 0, 3, 2}, NO_NUMBER},
    {A64(V_ZIP1), 2, {0, 4, 1, 5}, NO_NUMBER},
    {A64(V_ZIP2), 2, {2, 6, 3, 7}, NO_NUMBER},
    {A64(V_UZP1), 2, {0, 2, 4, 6}, NO_NUMBER},
    {A64(V_UZP2), 2, {1, 3, 5, 7}, NO_NUMBER},
    {A64(V_TRN1), 2, {0, 4, 2, 6}, NO_NUMBER},
    {A64(V_TRN2), 2, {1, 5, 3, 7}, NO_NUMBER},
    {A64_WIDE(V_ZIP1), 2, {0, 1, 4, 5}, NO_NUMBER},
    {A64_WIDE(V_ZIP2), 2, {2, 3, 6, 7}, NO_NUMBER},
    {A64(V_EXT), 2, {1, 2, 3, 4}, 4},
    {A64(V_EXT), 2, {2, 3, 4, 5}, 8},
    {A64(V_EXT), 2, {3, 4, 5, 6}, 12},
};

/* Returns zero unless some choice of sources makes `form` do the shuffle. */
static Operand try_shuffle(Selector *selector, const WordShuffle *shuffle, const ShuffleForm *form)
{
    Operand taken[2] = {0};
    for (int i = 0; i < WORDS; i++) {
        if (shuffle->words[i] == ANY_WORD)
            continue;
        Operand source = shuffle->sources[shuffle->words[i] / WORDS];
        Operand *place = &taken[form->words[i] / WORDS];
        if (shuffle->words[i] % WORDS != form->words[i] % WORDS || (*place && *place != source))
            return 0;
        *place = source;
    }
    Operand first = taken[0] ? taken[0] : taken[1] ? taken[1] : shuffle->sources[0];
    Operand last = form->number == NO_NUMBER ? 0 : number(form->number);
    if (form->source_count == 1)
        return form->opcode ? emit_vector(selector, form->opcode, first, last, 0) : first;
    return emit_vector(selector, form->opcode, first, taken[1] ? taken[1] : first, last);
}

static bool is_in_place(const WordShuffle *shuffle, int side, int i)
{
    return shuffle->words[i] == ANY_WORD || shuffle->words[i] == side * WORDS + i;
}

static Operand mend_words(Selector *selector, const WordShuffle *shuffle, int side)
{
    Operand result = shuffle->sources[side];
    for (int i = 0; i < WORDS; i++)
        if (!is_in_place(shuffle, side, i))
            result =
                copy_lane(selector, word_type, result, i,
                          shuffle->sources[shuffle->words[i] / WORDS], shuffle->words[i] % WORDS);
    return result;
}

/* A table of two registers would need them to be neighbours, so each source is looked up apart. */
static Operand look_up_words(Selector *selector, const WordShuffle *shuffle)
{
    Operand result = 0;
    for (int side = 0; side < 2; side++) {
        int64_t bytes[WORDS];
        bool is_used = false;
        for (int i = 0; i < WORDS; i++) {
            int word = shuffle->words[i];
            bool is_here = word != ANY_WORD && word / WORDS == side;
            bytes[i] = is_here ? 0x03020100 + word % WORDS * 0x04040404 : -1;
            is_used |= is_here;
        }
        if (!is_used)
            continue;
        Operand source = shuffle->sources[side];
        Operand table = machine_lane_constant(selector, integer_type(4, WORDS), bytes);
        result = result ? machine_update(selector->program, A64(V_TBX), result, source, table)
                        : emit_vector(selector, A64(V_TBL), source, table, 0);
    }
    return result;
}

Operand arm64_shuffle(Selector *selector, KirType type, Operand a, Operand b, const int64_t *lanes)
{
    WordShuffle shuffle = {{a, b}};
    int per_lane = 1 + is_wide(type), misplaced[2] = {0};
    for (int i = 0; i < WORDS; i++) {
        int lane = i / per_lane < type.lanes ? (int)lanes[i / per_lane] : -1;
        int side = lane >= type.lanes && a != b;
        shuffle.words[i] =
            lane < 0 ? ANY_WORD : side * WORDS + lane % type.lanes * per_lane + i % per_lane;
        misplaced[0] += !is_in_place(&shuffle, 0, i);
        misplaced[1] += !is_in_place(&shuffle, 1, i);
    }
    for (int i = 0; i < COUNT_OF(shuffle_forms); i++) {
        Operand result = try_shuffle(selector, &shuffle, &shuffle_forms[i]);
        if (result)
            return result;
    }
    if (is_wide(type)) /* all that is left takes each lane from its own place */
        return copy_lane(selector, type, shuffle.sources[lanes[0] / 2], 1,
                         shuffle.sources[lanes[1] / 2], 1);
    int side = misplaced[1] < misplaced[0];
    return misplaced[side] <= 2 ? mend_words(selector, &shuffle, side)
                                : look_up_words(selector, &shuffle);
}
