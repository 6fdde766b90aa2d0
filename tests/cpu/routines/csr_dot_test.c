/* Products of a matrix in compressed rows, against the evaluator. */
#include "base/integer.h"
#include "support/differential.h"
#include "support/program.h"

enum { DEPTH = 11 };

/* With `is_stray`, the starts are out of order and out of range, and so are some columns. */
static void check(ElementType type, ElementType index_type, int rows, int length, int width,
                  bool is_stray)
{
    Arena *arena = test_arena();
    int stored = rows * length;
    const char *name = type_name(type), *index = type_name(index_type);
    const char *text = text_format(arena,
                                   "v = %s[%d] parameter(0) s = %s[%d] parameter(1)\n"
                                   "c = %s[%d] parameter(2) d = %s[%d%s] parameter(3)\n"
                                   "r = csr-dot(v, s, c, d)",
                                   name, stored, index, rows + 1, index, stored, name, DEPTH,
                                   width ? text_format(arena, ",%d", width) : "");
    HloInstructions parameters = parse_module(text)->entry->parameters;
    Random random = {(uint64_t)stored + width};
    Literal arguments[4];
    for (int i = 0; i < 4; i++)
        arguments[i] = random_literal(arena, &random, parameters.at[i]->shape, VALUES_WHOLE);
    for (int64_t i = 0, start = 0; i <= rows; i++) {
        literal_set_integer(arguments[1], i,
                            is_stray ? random_between(&random, -9, stored + 9) : start);
        start = min_int(start + random_between(&random, 0, 2 * (int64_t)length), stored);
    }
    int stray = is_stray ? 3 : 0;
    for (int i = 0; i < stored; i++)
        literal_set_integer(arguments[2], i, random_between(&random, -stray, DEPTH - 1 + stray));
    ASSERT_OK(differential_compiled(
        &(Trial){.text = text, .arguments = arguments, .tolerance = {MATCH_NUMBERS}}));
}

Test(csr_dot, multiplies_in_every_kind_of_type)
{
    static const ElementType types[] = {TYPE_F32,  TYPE_F64, TYPE_BF16, TYPE_C64,
                                        TYPE_C128, TYPE_S8,  TYPE_U64};
    static const int widths[] = {0, 1, 3, 16, 70};
    for (int t = 0; t < COUNT_OF(types); t++)
        for (int w = 0; w < COUNT_OF(widths); w++)
            check(types[t], w % 2 ? TYPE_S64 : TYPE_S32, 20, t % 2 == w % 2 ? 4 : 37, widths[w],
                  false);
}

Test(csr_dot, is_the_same_when_it_is_tiny_or_shared_among_threads)
{
    check(TYPE_F32, TYPE_S32, 5, 2, 0, false);
    check(TYPE_F32, TYPE_S32, 3, 2, 2, false);
    check(TYPE_F32, TYPE_S32, 9000, 6, 0, false);
}

Test(csr_dot, stays_inside_its_arrays_whatever_the_indices)
{
    check(TYPE_F32, TYPE_S32, 30, 3, 0, true);
    check(TYPE_F32, TYPE_U64, 4, 40, 5, true);
    check(TYPE_F32, TYPE_U8, 20, 4, 2, true);
}
