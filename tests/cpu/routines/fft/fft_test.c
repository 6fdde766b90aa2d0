/* Fourier transforms against the evaluator. */
#include "base/integer.h"
#include "cpu/routines/routine_check.h"

static void check_fft(Random *random, HloFftKind kind, bool is_double, IntList dims, int count)
{
    RoutineCase test = case_start(random);
    int64_t operand_dims[MAX_RANK];
    memcpy(operand_dims, dims.at, dims.count * sizeof *dims.at);
    if (kind == FFT_REAL_INVERSE)
        operand_dims[dims.count - 1] = dims.at[dims.count - 1] / 2 + 1;
    ElementType type = is_double ? TYPE_C128 : TYPE_C64;
    Shape shape = shape_array(test.arena, kind == FFT_REAL_FORWARD ? type_real_part(type) : type,
                              dims.count, operand_dims);
    HloInstruction *operand = case_operand(&test, shape, VALUES_ORDINARY);
    HloFft fft = {kind, {count, dims.at + dims.count - count}};
    test.instruction =
        hlo_build(&test.builder, (HloInstruction){HLO_FFT, .operand_count = 1, .operands = &operand,
                                                  .attributes.fft = fft});
    case_check(&test, routine_fft);
}

static void check_all_kinds(Random *random, IntList dims, int count)
{
    for (HloFftKind kind = FFT_FORWARD; kind <= FFT_REAL_INVERSE; kind++)
        check_fft(random, kind, random_between(random, 0, 1), dims, count);
}

Test(fft, transforms_every_short_length)
{
    Random random = {1};
    for (int64_t length = 1; length <= 70; length++)
        check_all_kinds(&random, INT_LIST(random_between(&random, 1, 35), length), 1);
}

Test(fft, splits_a_line_that_is_long_or_alone)
{
    static const int64_t shapes[][2] = {{1, 255},  {1, 256},  {1, 510},  {2, 512},
                                        {5, 4096}, {5, 4100}, {5, 8192}, {1, 3721}};
    Random random = {2};
    for (int i = 0; i < COUNT_OF(shapes); i++)
        check_all_kinds(&random, (IntList){2, shapes[i]}, 1);
    check_all_kinds(&random, INT_LIST(2, 4200, 3), 2);
}

Test(fft, takes_a_large_prime_factor_as_a_convolution)
{
    Random random = {3};
    check_all_kinds(&random, INT_LIST(17, 134), 1);
    check_all_kinds(&random, INT_LIST(5, 2039), 1);
    check_all_kinds(&random, INT_LIST(10007), 1);
    check_all_kinds(&random, INT_LIST(71, 67), 2);
    check_all_kinds(&random, INT_LIST(2053, 2), 2);
}

Test(fft, transforms_up_to_three_dimensions)
{
    Random random = {4};
    for (int trial = 0; trial < 20 * test_effort(); trial++) {
        int64_t dims[4];
        int rank = (int)random_between(&random, 2, 4);
        for (int d = 0; d < rank; d++)
            dims[d] = random_between(&random, 1, rank == 2 ? 100 : rank == 3 ? 20 : 9);
        check_all_kinds(&random, (IntList){rank, dims},
                        (int)random_between(&random, 2, min_int(rank, 3)));
    }
}
