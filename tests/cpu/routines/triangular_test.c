/* Cholesky and triangular solve against the evaluator. */
#include <math.h>

#include "base/integer.h"
#include "cpu/algebra/algebra.h"
#include "cpu/routines/routine_check.h"

static const ElementType types[] = {TYPE_F32, TYPE_F64, TYPE_C64, TYPE_C128};

/* The parts of an array's elements, as real numbers. */
static Literal parts_of(Literal literal)
{
    literal.shape.type = type_real_part(literal.shape.type);
    return literal;
}

/* A batch of well-conditioned triangles, with NaN wherever they must not be read. */
static HloInstruction *triangles(RoutineCase *test, ElementType type, int64_t batch, int64_t order,
                                 HloTriangular options)
{
    HloInstruction *operand =
        case_operand(test, (Shape){type, 3, {(int64_t[]){batch, order, order}}}, VALUES_ORDINARY);
    Literal numbers = parts_of(test->operands[0]);
    int parts = type_is_complex(type) ? 2 : 1;
    for (int64_t i = 0; i < batch * order * order * parts; i++) {
        int64_t row = i / parts / order % order, column = i / parts % order;
        double value = literal_get_float(numbers, i) / (4 * sqrt((double)order));
        if (row == column ? options.unit_diagonal : (row > column) != options.lower)
            value = NAN;
        else if (row == column && i % parts == 0)
            value += 2;
        literal_set_float(numbers, i, value);
    }
    return operand;
}

static void apply(RoutineCase *test, HloOp op, int count, HloInstruction **operands,
                  HloTriangular options)
{
    test->instruction =
        hlo_build(&test->builder, (HloInstruction){.op = op,
                                                   .operand_count = count,
                                                   .operands = operands,
                                                   .attributes.triangular = options});
}

static RoutineCase solve_case(Random *random, ElementType type, int64_t batch, int64_t order,
                              int64_t columns, int variant)
{
    HloTriangular options = {variant & 1, variant & 2, variant & 4, variant / 8};
    RoutineCase test = case_start(random);
    int64_t dims[] = {batch, columns, columns};
    dims[options.left_side ? 1 : 2] = order;
    HloInstruction *operands[2] = {triangles(&test, type, batch, order, options)};
    operands[1] = case_operand(&test, (Shape){type, 3, {dims}}, VALUES_ORDINARY);
    apply(&test, HLO_TRIANGULAR_SOLVE, 2, operands, options);
    return test;
}

static void check_solve(Random *random, ElementType type, int64_t batch, int64_t order,
                        int64_t columns, int variant)
{
    RoutineCase test = solve_case(random, type, batch, order, columns, variant);
    case_check(&test, routine_triangular_solve);
}

Test(triangular_solve, takes_every_option_and_type)
{
    Random random = {1};
    for (int i = 0; i < 24 * COUNT_OF(types) * test_effort(); i++) {
        int64_t batch = random_between(&random, 1, 3), order = random_between(&random, 1, 30);
        int64_t columns = random_between(&random, 1, i % 3 ? 70 : 3);
        check_solve(&random, types[i / 24 % 4], batch, order, columns, i % 24);
    }
}

Test(triangular_solve, solves_long_systems_and_many_of_them)
{
    Random random = {2};
    check_solve(&random, TYPE_F32, 1, 530, 3, 3);
    check_solve(&random, TYPE_F64, 1, 530, 1, 11);
    check_solve(&random, TYPE_C64, 1, 270, 2, 16);
    check_solve(&random, TYPE_F32, 1, 100, 200, 9);
    check_solve(&random, TYPE_F64, 2, 130, 100, 11);
    check_solve(&random, TYPE_C128, 2, 70, 60, 18);
    check_solve(&random, TYPE_F32, 300, 5, 2, 2);
}

/* These variants go backward and forward, along the matrix's rows and down its columns. */
Test(triangular_solve, takes_a_few_columns_one_by_one)
{
    static const int variants[] = {1, 3, 17, 19, 4, 6};
    Random random = {5};
    for (int i = 0; i < COUNT_OF(variants) * COUNT_OF(types); i++) {
        int64_t order = random_between(&random, 17, 70);
        check_solve(&random, types[i % 4], 2, order, 1, variants[i / 4]);
    }
    for (int i = 0; i < COUNT_OF(variants); i++)
        check_solve(&random, TYPE_F32, 1, 261 + i, 2, variants[i]);
}

Test(triangular_solve, packs_a_matrix_whose_columns_are_a_page_apart)
{
    Random random = {6};
    check_solve(&random, TYPE_F64, 1, 512, 13, 11);
    check_solve(&random, TYPE_C128, 1, 256, 13, 17);
}

Test(triangular_solve, takes_every_option_and_type_across_the_lanes)
{
    Random random = {5};
    for (int i = 0; i < 24 * COUNT_OF(types) * test_effort(); i++) {
        int64_t batch = random_between(&random, 1, 40), order = random_between(&random, 1, 11);
        RoutineCase test = solve_case(&random, types[i / 24 % 4], batch, order, 1 + i % 7, i % 24);
        case_check(&test, routine_algebra);
    }
}

static RoutineCase cholesky_case(Random *random, ElementType type, int64_t batch, int64_t order,
                                 bool lower)
{
    RoutineCase test = case_start(random);
    HloInstruction *operand = triangles(&test, type, batch, order, (HloTriangular){lower});
    apply(&test, HLO_CHOLESKY, 1, &operand, (HloTriangular){lower});
    return test;
}

Test(cholesky, factors_either_triangle_across_the_limits_of_blocks)
{
    static const int64_t sizes[][2] = {{1, 1},  {40, 3}, {2, 9},  {1, 32},  {3, 33}, {2, 17},
                                       {2, 49}, {1, 64}, {5, 65}, {1, 129}, {1, 210}};
    Random random = {3};
    for (int i = 0; i < COUNT_OF(sizes); i++) {
        for (int t = 0; t < COUNT_OF(types); t++) {
            RoutineCase test =
                cholesky_case(&random, types[t], sizes[i][0], sizes[i][1], (i + t) % 2);
            case_check(&test, routine_cholesky);
        }
    }
}

Test(cholesky, factors_in_panels_of_several_tiles)
{
    Random random = {7};
    RoutineCase test = cholesky_case(&random, TYPE_F64, 1, 301, true);
    case_check(&test, routine_cholesky);
    test = cholesky_case(&random, TYPE_C128, 1, 200, false);
    case_check(&test, routine_cholesky);
}

Test(cholesky, gives_nan_for_only_the_matrix_that_is_not_positive_definite)
{
    Random random = {4};
    for (int t = 0; t < COUNT_OF(types); t++) {
        int64_t order = 70, row = 23 * t;
        RoutineCase test = cholesky_case(&random, types[t], 3, order, t % 2);
        literal_set_float(test.operands[0], (order + row) * order + row, t == 1 ? NAN : -1);
        case_check(&test, routine_cholesky);
    }
}

Test(cholesky, factors_across_the_lanes_and_keeps_a_failure_to_its_own)
{
    Random random = {6};
    for (int i = 0; i < 10 * COUNT_OF(types); i++) {
        int64_t order = 1 + i / 4, batch = random_between(&random, 2, 40);
        RoutineCase test = cholesky_case(&random, types[i % 4], batch, order, i % 3);
        literal_set_float(test.operands[0], 2 * order * order - 1, i % 5 ? -1 : NAN);
        case_check(&test, routine_algebra);
    }
}
