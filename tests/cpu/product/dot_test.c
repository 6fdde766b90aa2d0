/* Dots against the evaluator, over types, shapes and strides. */
#include "base/integer.h"
#include "cpu/routines/routine_check.h"
#include "hlo/build/phrases.h"
#include "support/differential.h"

typedef struct {
    ElementType lhs, rhs, result;
} Types;

static const Types all_types[] = {
    {TYPE_F32, TYPE_F32, TYPE_F32},    {TYPE_F64, TYPE_F64, TYPE_F64},
    {TYPE_BF16, TYPE_BF16, TYPE_BF16}, {TYPE_S8, TYPE_S8, TYPE_S32},
    {TYPE_C64, TYPE_C64, TYPE_C64},    {TYPE_C128, TYPE_C128, TYPE_C128},
    {TYPE_F16, TYPE_F16, TYPE_F16},    {TYPE_BF16, TYPE_BF16, TYPE_F32},
    {TYPE_F32, TYPE_F16, TYPE_BF16},   {TYPE_F32, TYPE_F64, TYPE_F64},
    {TYPE_U8, TYPE_S8, TYPE_S32},      {TYPE_S16, TYPE_S16, TYPE_S16},
    {TYPE_S32, TYPE_S32, TYPE_S32},    {TYPE_U16, TYPE_U32, TYPE_U8},
    {TYPE_S8, TYPE_U16, TYPE_U32},     {TYPE_S64, TYPE_S64, TYPE_S64},
    {TYPE_S8, TYPE_S8, TYPE_F32},      {TYPE_F64, TYPE_F64, TYPE_F32},
    {TYPE_C64, TYPE_C64, TYPE_C128},   {TYPE_U8, TYPE_U8, TYPE_S32},
    {TYPE_S4, TYPE_S8, TYPE_S32},      {TYPE_F8E4M3FN, TYPE_BF16, TYPE_F32},
};

enum { SMALLEST_PRODUCT = 4097 }; /* multiplications; a smaller dot becomes a reduction */

static Values values_for(ElementType type)
{
    return type_is_integer(type) ? VALUES_EDGES : VALUES_ORDINARY;
}

typedef struct {
    int64_t batch, rows, depth, columns;
} Sizes;

/* Bit 0 of `transposes` is the lhs's, and bit 1 the rhs's. */
static void check_matrices(Random *random, Types types, Sizes sizes, int transposes)
{
    RoutineCase test = case_start(random);
    int left = transposes & 1 ? 1 : 2, right = transposes & 2 ? 2 : 1;
    int64_t lhs[] = {sizes.batch, sizes.rows, sizes.rows};
    int64_t rhs[] = {sizes.batch, sizes.columns, sizes.columns};
    lhs[left] = rhs[right] = sizes.depth;
    HloInstruction *a = case_operand(&test, (Shape){types.lhs, 3, {lhs}}, values_for(types.lhs));
    HloInstruction *b = case_operand(&test, (Shape){types.rhs, 3, {rhs}}, values_for(types.rhs));
    HloDot dot = {INT_LIST(0), INT_LIST(0), INT_LIST(left), INT_LIST(right)};
    test.instruction = hlo_dot(&test.builder, a, b, dot, types.result);
    case_check_compiled(&test);
}

Test(dot, handles_every_remainder_of_a_tile)
{
    Random random = {1};
    for (int rows = 1; rows <= 19; rows++)
        for (int columns = rows % 5 + 1; columns <= 135; columns += 15)
            check_matrices(
                &random, all_types[columns % 2],
                (Sizes){1, rows,
                        SMALLEST_PRODUCT / (rows * columns) + random_between(&random, 1, 40),
                        columns},
                (int)random_between(&random, 0, 3));
}

Test(dot, crosses_the_limits_of_blocks_slices_and_tasks)
{
    static const Sizes sizes[] = {
        {1, 49, 513, 65}, {1, 41, 35, 1100}, {1, 310, 33, 130}, {1, 1, 300, 530},
        {1, 530, 300, 1}, {1, 7, 260, 300},  {1, 1, 70001, 1},  {3, 5, 4200, 9},
        {1, 2, 20, 4200}, {150, 3, 17, 5},   {1, 130, 130, 17}, {1, 67, 2100, 2},
    };
    Random random = {2};
    for (int i = 0; i < COUNT_OF(sizes); i++) {
        for (int transposes = 0; transposes < 4; transposes++) {
            int other = (int)random_between(&random, 1, 5);
            for (int t = 0; t < COUNT_OF(all_types); t++)
                if (t == ((i + transposes) % 2 ? other : 0) || test_effort() > 1)
                    check_matrices(&random, all_types[t], sizes[i], transposes);
        }
    }
}

Test(dot, streams_a_large_matrix_either_way_round)
{
    static const Sizes sizes[] = {
        {1, 1, 516, 523}, {1, 1, 4104, 70}, {1, 3, 300, 401}, {1, 9, 402, 333}};
    static const int types[] = {0, 1, 2, 7};
    Random random = {5};
    for (int i = 0; i < COUNT_OF(sizes); i++)
        for (int t = 0; t < COUNT_OF(types); t++)
            check_matrices(&random, all_types[types[t]], sizes[i], t % 2 == i % 2 ? 0 : 2);
}

Test(dot, multiplies_a_bf16_matrix_and_vector_of_any_depth)
{
    static const int64_t depths[] = {1, 2, 15, 16, 17, 34, 1023, 1024, 8194, 40001};
    Random random = {6};
    for (int i = 0; i < COUNT_OF(depths); i++) {
        Types types = {TYPE_BF16, TYPE_BF16, i % 3 ? TYPE_BF16 : TYPE_F32};
        int64_t length = random_between(&random, 1, depths[i] > 2000 ? 6 : 80);
        check_matrices(&random, types, (Sizes){1 + i % 2, length, depths[i], 1}, 0);
        check_matrices(&random, types, (Sizes){1, 1, depths[i], length}, 2);
    }
}

Test(dot, multiplies_bytes_of_either_sign_at_any_depth)
{
    static const Sizes sizes[] = {{1, 50, 61, 70}, {2, 13, 62, 33},  {1, 20, 63, 130},
                                  {1, 7, 64, 16},  {1, 9, 1029, 67}, {1, 6, 4501, 20},
                                  {1, 3, 530, 600}};
    static const ElementType types[] = {TYPE_S8, TYPE_S8, TYPE_U8, TYPE_S8};
    Random random = {7};
    for (int i = 0; i < COUNT_OF(sizes); i++)
        for (int t = 0; t + 1 < COUNT_OF(types); t++)
            for (int transposes = t % 2; transposes < 4; transposes += t ? 2 : 1)
                check_matrices(&random, (Types){types[t], types[t + 1], i % 3 ? TYPE_S32 : TYPE_S8},
                               sizes[i], transposes);
}

Test(dot, packs_constant_weights_at_compile_time)
{
    static const Sizes sizes[] = {{1, 50, 130, 100}, {3, 9, 61, 96}, {1, 20, 700, 450}};
    Random random = {8};
    for (int i = 0; i < 4 * COUNT_OF(sizes); i++) {
        Sizes size = sizes[i % COUNT_OF(sizes)];
        Types types = all_types[i % 5];
        int right = 1 + i % 2;
        int64_t lhs[] = {size.batch, size.rows, size.depth};
        int64_t rhs[] = {size.batch, size.columns, size.columns};
        rhs[right] = size.depth;
        RoutineCase test = case_start(&random);
        HloInstruction *a =
            case_operand(&test, (Shape){types.lhs, 3, {lhs}}, values_for(types.lhs));
        HloInstruction *b = hlo_constant(&test.builder, random_literal(test.arena, &random,
                                                                       (Shape){types.rhs, 3, {rhs}},
                                                                       values_for(types.rhs)));
        HloDot dot = {INT_LIST(0), INT_LIST(0), INT_LIST(2), INT_LIST(right)};
        HloInstruction *results[] = {hlo_dot(&test.builder, a, b, dot, types.result), b};
        test.instruction = hlo_tuple(&test.builder, i % 4 ? 1 : 2, results);
        case_check_compiled(&test);
    }
}

Test(dot, unpacks_weights_of_four_bits)
{
    static const char *const unpackings[] = {
        "n = and(w, fifteens) s = s8[70,320] convert(n) q = subtract(s, eights)",
        "n = shift-right-logical(w, fours) s = s8[70,320] convert(n) q = xor(s, eights)",
        ("n = shift-left(w, fours) s = s8[70,320] convert(n) f = s8[70,320] convert(fours) "
         "q = shift-right-arithmetic(s, f)"),
        "q = s4[70,320] convert(w)",
    };
    for (int i = 0; i < 2 * COUNT_OF(unpackings); i++) {
        int rows = i % 2 ? 30 : 1;
        const char *text = text_format(
            test_arena(),
            "x = s8[%d,320] parameter(0) w = u8[70,320] parameter(1) a = u8[] constant(15)\n"
            "b = u8[] constant(4) c = s8[] constant(8) fifteens = u8[70,320] broadcast(a), "
            "dimensions={}\n"
            "fours = u8[70,320] broadcast(b), dimensions={} eights = s8[70,320] broadcast(c), "
            "dimensions={}\n"
            "%s\n v = f32[70,320] convert(q) y = f32[%d,320] convert(x)\n"
            "r = f32[%d,70] dot(y, v), lhs_contracting_dims={1}, rhs_contracting_dims={1}",
            rows, unpackings[i / 2], rows, rows);
        ASSERT_OK(differential_compiled(
            &(Trial){.text = text, .values = VALUES_EDGES, .tolerance = {MATCH_ELEMENTS}}));
    }
}

/* The sum is transposed, if the order of its dimensions is {1,0}. */
static void check_sum_of_dots(const char *type, Sizes sizes, const char *order)
{
    int rows = (int)sizes.rows, depth = (int)sizes.depth, columns = (int)sizes.columns;
    Text text = {test_arena()};
    for (int i = 0; i < 3; i++)
        text_print(&text,
                   "a%d = %s[%d,%d] parameter(%d)\n b%d = %s[%d,%d] parameter(%d)\n"
                   "d%d = %s[%d,%d] dot(a%d, b%d), lhs_contracting_dims={1}, "
                   "rhs_contracting_dims={0}\n t%d = transpose(d%d), dimensions={%s}\n",
                   i, type, rows, depth, 2 * i, i, type, depth, columns, 2 * i + 1, i, type, rows,
                   columns, i, i, i, i, order);
    text_print(&text, "s = add(t0, t1)\n r = add(t2, s)");
    ASSERT_OK(differential_compiled(&(Trial){
        .text = text_string(&text), .values = VALUES_WHOLE, .tolerance = {MATCH_ELEMENTS}}));
}

Test(dot, adds_to_another_in_place)
{
    static const Sizes sizes[] = {
        {1, 20, 9, 70}, {1, 70, 600, 3}, {1, 3, 9000, 5}, {1, 1, 600, 500}, {1, 60, 30, 90}};
    static const char *const types[] = {"f32", "f64", "c64"};
    for (int i = 0; i < 2 * COUNT_OF(sizes); i++)
        check_sum_of_dots(types[i % 3], sizes[i / 2], i % 2 ? "1,0" : "0,1");
}

static void shuffle(Random *random, int *items, int count)
{
    for (int i = 0; i < count; i++) {
        int j = (int)random_between(random, 0, i);
        items[i] = items[j], items[j] = i;
    }
}

static HloInstruction *random_transpose(RoutineCase *test, HloInstruction *array, int *order)
{
    int64_t permutation[MAX_RANK];
    for (int d = 0; d < array->shape.rank; d++)
        permutation[order[d]] = d;
    return hlo_transpose(&test->builder, array, (IntList){array->shape.rank, permutation});
}

/* A view of a parameter with any order of the dimensions, with gaps, repeats and reversals. */
static HloInstruction *random_view(RoutineCase *test, Shape shape)
{
    if (random_between(test->random, 0, 2) == 0)
        return case_operand(test, shape, values_for(shape.type));
    int order[MAX_RANK] = {0}, rank = 0;
    shuffle(test->random, order, shape.rank);
    int64_t stored[MAX_RANK], kept[MAX_RANK], dims[MAX_RANK], reversed = -1;
    HloSliceDimension taken[MAX_RANK];
    for (int d = 0; d < shape.rank; d++) {
        int64_t choice = random_between(test->random, 0, 11), size = dims[d] = shape.dims[order[d]];
        reversed = choice == 3 ? d : reversed;
        if (choice == 2)
            continue;
        stored[rank] = choice == 0 ? size + 1 : choice == 1 ? 2 * size : size;
        taken[rank] = (HloSliceDimension){choice == 0, stored[rank], 1 + (choice == 1)};
        kept[rank++] = d;
    }
    HloBuilder *builder = &test->builder;
    HloInstruction *view =
        case_operand(test, (Shape){shape.type, rank, {stored}}, values_for(shape.type));
    view = hlo_broadcast(builder, hlo_slice(builder, view, taken), (IntList){shape.rank, dims},
                         (IntList){rank, kept});
    return random_transpose(
        test, reversed < 0 ? view : build_reverse(builder, view, INT_LIST(reversed)), order);
}

static void check_random_dot(Random *random, int64_t budget)
{
    enum { BATCH, ROWS, COLUMNS, DEPTH, KINDS };
    int64_t sizes[KINDS][2], lists[2][KINDS][2], dims[2][6];
    int counts[KINDS], order[KINDS] = {0};
    shuffle(random, order, KINDS);
    for (int i = 0; i < KINDS; i++) {
        counts[order[i]] = (int)random_between(random, 0, 2);
        for (int j = 0; j < counts[order[i]]; j++) {
            int64_t most = (int64_t)4 << random_between(random, 0, 7);
            budget /= sizes[order[i]][j] = random_between(random, 1, min_int(most, budget));
        }
    }

    RoutineCase test = case_start(random);
    Types types = all_types[max_int(random_between(random, -5, COUNT_OF(all_types) - 1), 0)];
    HloInstruction *operands[2];
    for (int side = 0; side < 2; side++) {
        int kinds[] = {BATCH, side ? COLUMNS : ROWS, DEPTH}, places[6] = {0};
        int rank = counts[BATCH] + counts[kinds[1]] + counts[DEPTH];
        shuffle(random, places, rank);
        for (int k = 0, next = 0; k < 3; k++) {
            for (int j = 0; j < counts[kinds[k]]; j++, next++) {
                lists[side][kinds[k]][j] = places[next];
                dims[side][places[next]] = sizes[kinds[k]][j];
            }
        }
        ElementType type = side ? types.rhs : types.lhs;
        operands[side] = random_view(&test, (Shape){type, rank, {dims[side]}});
    }
    HloDot dot = {{counts[BATCH], lists[0][BATCH]},
                  {counts[BATCH], lists[1][BATCH]},
                  {counts[DEPTH], lists[0][DEPTH]},
                  {counts[DEPTH], lists[1][DEPTH]}};
    HloInstruction *sums = hlo_dot(&test.builder, operands[0], operands[1], dot, types.result);
    int result_order[MAX_RANK] = {0};
    shuffle(random, result_order, sums->shape.rank);
    test.instruction =
        random_between(random, 0, 1) ? sums : random_transpose(&test, sums, result_order);
    /* A small result may be all cancellation. */
    test.tolerance = (Tolerance){
        shape_element_count(test.instruction->shape) < 20 ? MATCH_ELEMENTS : MATCH_SUMS, 20};
    case_check_compiled(&test);
}

Test(dot, takes_any_dimensions_strides_and_types)
{
    Random random = {3};
    for (int i = 0; i < 400 * test_effort(); i++)
        check_random_dot(&random, i % 20 ? 100000 : 300000 * min_int(test_effort(), 10));
}

Test(dot, sums_a_million_terms_without_drift)
{
    Random random = {4};
    for (int columns = 1; columns <= 3; columns += 2) {
        RoutineCase test = case_start(&random);
        int64_t dims[] = {1 << 20, columns};
        HloInstruction *a = case_operand(&test, (Shape){TYPE_F32, 1, {dims}}, VALUES_POSITIVE);
        HloInstruction *b = case_operand(&test, (Shape){TYPE_F32, 2, {dims}}, VALUES_POSITIVE);
        HloDot dot = {.lhs_contracting = INT_LIST(0), .rhs_contracting = INT_LIST(0)};
        test.instruction = hlo_dot(&test.builder, a, b, dot, TYPE_F32);
        case_check_compiled(&test);
    }
}

Test(dot, takes_weights_that_are_stored_wider_than_its_sums)
{
    static const char *const types[][2] = {{"f64", "f32"}, {"s64", "s32"}, {"c128", "c64"}};
    for (int i = 0; i < 2 * COUNT_OF(types); i++) {
        const char *stored = types[i / 2][0], *type = types[i / 2][1];
        const char *text = text_format(
            test_arena(),
            "x = %s[3,57] parameter(0) v = %s[57,57] parameter(1) w = %s[57,57] convert(v) "
            "d = %s[3,57] dot(x, w), lhs_contracting_dims={1}, rhs_contracting_dims={%d}",
            type, stored, type, type, i % 2);
        ASSERT_OK(differential_compiled(&(Trial){text, .values = VALUES_WHOLE}));
    }
}

/* So there is no address to fetch ahead from. */
Test(dot, takes_an_operand_whose_first_element_is_not_read_from_its_array)
{
    const char *text = "ENTRY main {\n"
                       "  most = f32[79,13,2,16] parameter(0)\n"
                       "  edge = f32[] parameter(1)\n"
                       "  edges = f32[79,13,2,1] broadcast(edge), dimensions={}\n"
                       "  x = f32[79,13,2,17] concatenate(edges, most), dimensions={3}\n"
                       "  flat = f32[34918] reshape(x)\n"
                       "  part = f32[2054] slice(flat), slice={[0:2054]}\n"
                       "  y = f32[1,13,2,79] reshape(part)\n"
                       "  ROOT z = f32[17,1] dot(x, y), lhs_contracting_dims={2,1,0},"
                       " rhs_contracting_dims={2,1,3}\n"
                       "}";
    ASSERT_OK(differential_compiled(
        &(Trial){.text = text, .values = VALUES_WHOLE, .tolerance = {MATCH_ELEMENTS}}));
}
