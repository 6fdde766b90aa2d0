/* Solves a tridiagonal system that may be singular, as inverse iteration needs: Gaussian
 * elimination with partial pivoting, where a pivot that would overflow the solution is nudged away
 * from zero. This is the method of LAPACK's xLAGTF and xLAGTS, which take no complex numbers. */
#include <float.h>
#include <math.h>

#include "eval/number.h"
#include "runtime/calls/lapack/routines.h"

/* A row of the upper triangular factor: its diagonal element and the next two. */
typedef struct {
    double complex at[3];
} Row;

static double complex get(const LapackArguments *args, const void *array, int64_t index)
{
    return number_load_inexact(args->type, (const char *)array + index * type_size(args->type));
}

static double complex solution(const LapackArguments *args, int64_t row, int64_t column)
{
    return row < args->n ? get(args, args->results[0], column * args->n + row) : 0;
}

static void set_solution(const LapackArguments *args, int64_t row, int64_t column,
                         double complex value)
{
    char *array = args->results[0];
    number_store_inexact(args->type, array + (column * args->n + row) * type_size(args->type),
                         value);
}

static double complex above_diagonal(const LapackArguments *args, int64_t row)
{
    return row + 1 < args->n ? get(args, args->operands[2], row) : 0;
}

/* Applies the same row operations to the right-hand sides. */
static void eliminate(const LapackArguments *args, Row *rows)
{
    rows[0] = (Row){{get(args, args->operands[1], 0), above_diagonal(args, 0)}};
    for (int64_t i = 1; i < args->n; i++) {
        Row own = {{get(args, args->operands[0], i), get(args, args->operands[1], i),
                    above_diagonal(args, i)}};
        bool swaps = cabs(own.at[0]) > cabs(rows[i - 1].at[0]);
        Row pivot = swaps ? own : rows[i - 1], other = swaps ? rows[i - 1] : own;
        double complex factor = other.at[0] == 0 ? 0 : other.at[0] / pivot.at[0];
        rows[i - 1] = pivot;
        rows[i] = (Row){{other.at[1] - factor * pivot.at[1], other.at[2] - factor * pivot.at[2]}};
        for (int64_t c = 0; c < args->p; c++) {
            double complex upper = solution(args, i - !swaps, c),
                           lower = solution(args, i - swaps, c);
            set_solution(args, i - 1, c, upper);
            set_solution(args, i, c, lower - factor * upper);
        }
    }
}

static void solve(LapackArguments *args)
{
    if (args->n == 0)
        return;
    Row *rows = args->spare;
    eliminate(args, rows);
    bool is_single = type_real_part(args->type) == TYPE_F32;
    double tiny = is_single ? FLT_MIN : DBL_MIN, largest = 0;
    for (int64_t i = 0; i < args->n; i++)
        for (int d = 0; d < 3; d++)
            largest = fmax(largest, cabs(rows[i].at[d]));
    double least_nudge =
        fmax((is_single ? FLT_EPSILON : DBL_EPSILON) * (largest > 0 ? largest : 1), tiny);

    for (int64_t c = 0; c < args->p; c++) {
        for (int64_t i = args->n - 1; i >= 0; i--) {
            double complex pivot = rows[i].at[0];
            double complex rest = solution(args, i, c) - rows[i].at[1] * solution(args, i + 1, c) -
                                  rows[i].at[2] * solution(args, i + 2, c);
            double nudge = copysign(least_nudge, creal(pivot));
            while (cabs(pivot) < 1 && cabs(pivot) <= tiny * fmax(cabs(rest), 1)) {
                pivot += nudge;
                nudge *= 2;
            }
            set_solution(args, i, c, rest / pivot);
        }
    }
}

static const char *prepare(LapackArguments *args)
{
    args->spare_size = args->n * (int64_t)sizeof(Row) / type_size(args->type);
    return NULL;
}

const LapackRoutine perturbed_tridiagonal_solve = {
    "tridiagonal_solve_perturbed_ffi", NULL, "Tn Tn Tn Tnp", "Tnp3", solve, prepare};
