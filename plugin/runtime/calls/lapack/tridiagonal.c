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

static double complex get(const LapackJob *job, const void *array, int64_t index)
{
    return number_load_inexact(job->type, (const char *)array + index * type_size(job->type));
}

static double complex solution(const LapackJob *job, int64_t row, int64_t column)
{
    return row < job->n ? get(job, job->results[0], column * job->n + row) : 0;
}

static void set_solution(const LapackJob *job, int64_t row, int64_t column, double complex value)
{
    char *array = job->results[0];
    number_store_inexact(job->type, array + (column * job->n + row) * type_size(job->type), value);
}

static double complex above_diagonal(const LapackJob *job, int64_t row)
{
    return row + 1 < job->n ? get(job, job->operands[2], row) : 0;
}

/* Applies the same row operations to the right-hand sides. */
static void eliminate(const LapackJob *job, Row *rows)
{
    rows[0] = (Row){{get(job, job->operands[1], 0), above_diagonal(job, 0)}};
    for (int64_t i = 1; i < job->n; i++) {
        Row own = {
            {get(job, job->operands[0], i), get(job, job->operands[1], i), above_diagonal(job, i)}};
        bool swaps = cabs(own.at[0]) > cabs(rows[i - 1].at[0]);
        Row pivot = swaps ? own : rows[i - 1], other = swaps ? rows[i - 1] : own;
        double complex factor = other.at[0] == 0 ? 0 : other.at[0] / pivot.at[0];
        rows[i - 1] = pivot;
        rows[i] = (Row){{other.at[1] - factor * pivot.at[1], other.at[2] - factor * pivot.at[2]}};
        for (int64_t c = 0; c < job->p; c++) {
            double complex upper = solution(job, i - !swaps, c),
                           lower = solution(job, i - swaps, c);
            set_solution(job, i - 1, c, upper);
            set_solution(job, i, c, lower - factor * upper);
        }
    }
}

static void solve(LapackJob *job)
{
    if (job->n == 0)
        return;
    Row *rows = job->spare;
    eliminate(job, rows);
    bool is_single = type_real_part(job->type) == TYPE_F32;
    double tiny = is_single ? FLT_MIN : DBL_MIN, largest = 0;
    for (int64_t i = 0; i < job->n; i++)
        for (int d = 0; d < 3; d++)
            largest = fmax(largest, cabs(rows[i].at[d]));
    double least_nudge =
        fmax((is_single ? FLT_EPSILON : DBL_EPSILON) * (largest > 0 ? largest : 1), tiny);

    for (int64_t c = 0; c < job->p; c++) {
        for (int64_t i = job->n - 1; i >= 0; i--) {
            double complex pivot = rows[i].at[0];
            double complex rest = solution(job, i, c) - rows[i].at[1] * solution(job, i + 1, c) -
                                  rows[i].at[2] * solution(job, i + 2, c);
            double nudge = copysign(least_nudge, creal(pivot));
            while (cabs(pivot) < 1 && cabs(pivot) <= tiny * fmax(cabs(rest), 1)) {
                pivot += nudge;
                nudge *= 2;
            }
            set_solution(job, i, c, rest / pivot);
        }
    }
}

static const char *prepare(LapackJob *job)
{
    job->spare_size = job->n * (int64_t)sizeof(Row) / type_size(job->type);
    return NULL;
}

const LapackRoutine perturbed_tridiagonal_solve = {
    "tridiagonal_solve_perturbed_ffi", NULL, "Tn Tn Tn Tnp", "Tnp3", solve, prepare};
