#include "runtime/calls/lapack/routines.h"

#include <math.h>
#include <string.h>

#include "base/integer.h"
#include "eval/number.h"

#define CALL(job, ...) \
    fortran_call((job)->function, (const void *[FORTRAN_MOST_ARGUMENTS]){__VA_ARGS__})
/* A matrix's leading dimension is never zero. */
#define LEADING(rows) (&(int){(int)max_int((rows), 1)})
#define WORK(job) (job)->work, &(job)->work_size
#define IF_COMPLEX(job, argument) (type_is_complex((job)->type) ? (argument) : NULL)
/* For a status that the custom call does not return: it could only report a bad argument. */
#define NO_INFO (&(int){0})

static void *element(ElementType type, const void *array, int64_t index)
{
    return (char *)array + index * type_size(type);
}

/* The iterative routines take NaN or infinity for a bad argument, or never converge, so such a
 * matrix gets the status of one without a call. `triangle` is 'L', 'U' or else both. */
static bool rejects_matrix(const LapackJob *job, const void *matrix, int rows, char triangle,
                           int *out_info)
{
    if (job->work_size < 0)
        return false;
    bool finite = true;
    for (int64_t j = 0; j < job->n; j++) {
        for (int64_t i = triangle == 'L' ? j : 0; i < (triangle == 'U' ? j + 1 : rows); i++) {
            double complex x =
                number_load_inexact(job->type, element(job->type, matrix, j * rows + i));
            finite &= isfinite(creal(x)) && isfinite(cimag(x));
        }
    }
    *out_info = finite ? 0 : -4;
    return !finite;
}

static void getrf(LapackJob *job)
{
    void **r = job->results;
    CALL(job, &job->m, &job->n, r[0], LEADING(job->m), r[1], r[2]);
}

static void potrf(LapackJob *job)
{
    CALL(job, &job->letters[0], &job->n, job->results[0], LEADING(job->n), job->results[1]);
}

static void geqrf(LapackJob *job)
{
    void **r = job->results;
    CALL(job, &job->m, &job->n, r[0], LEADING(job->m), r[1], WORK(job), NO_INFO);
}

static const char *prepare_geqp3(LapackJob *job)
{
    job->real_size = 2 * (int64_t)job->n;
    return NULL;
}

static void geqp3(LapackJob *job)
{
    void **r = job->results;
    CALL(job, &job->m, &job->n, r[0], LEADING(job->m), r[1], r[2], WORK(job),
         IF_COMPLEX(job, job->real_work), NO_INFO);
}

static const char *prepare_orgqr(LapackJob *job)
{
    return job->m >= job->n && job->n >= job->p
               ? NULL
               : "it needs no fewer rows than columns, and no more reflectors";
}

static void orgqr(LapackJob *job)
{
    CALL(job, &job->m, &job->n, &job->p, job->results[0], LEADING(job->m), job->operands[1],
         WORK(job), NO_INFO);
}

static const char *prepare_ormqr(LapackJob *job)
{
    job->spare_size = (int64_t)job->m * job->n;
    return job->m == (job->options[0] ? job->p : job->q) && job->j <= job->k
               ? NULL
               : "the reflectors do not fit the matrix";
}

/* It borrows the diagonal of the reflectors while it works, so it gets a copy of them. */
static void ormqr(LapackJob *job)
{
    const char *side = job->options[0] ? "L" : "R";
    const char *transpose = !job->options[1] ? "N" : type_is_complex(job->type) ? "C" : "T";
    if (job->work_size >= 0)
        memcpy(job->spare, job->operands[0], job->spare_size * type_size(job->type));
    CALL(job, side, transpose, &job->p, &job->q, &job->j, job->spare, LEADING(job->m),
         job->operands[1], job->results[0], LEADING(job->p), WORK(job), NO_INFO);
}

static const char *prepare_gesvd(LapackJob *job)
{
    char mode = job->letters[0];
    job->real_size = 5 * (int64_t)job->k;
    if (mode != 'N' &&
        (job->p != (mode == 'A' ? job->m : job->k) || job->q != (mode == 'A' ? job->n : job->k)))
        return "the singular vectors have the wrong size for the mode";
    return NULL;
}

static const char *prepare_gesdd(LapackJob *job)
{
    const char *complaint = prepare_gesvd(job);
    int64_t k = job->k, longest = max_int(job->m, job->n);
    if (type_is_complex(job->type))
        job->real_size =
            k * (job->letters[0] == 'N' ? 7 : max_int(5 * k + 7, 2 * (longest + k) + 1));
    job->integer_size = 8 * k;
    return complaint;
}

static void gesdd(LapackJob *job)
{
    void **r = job->results;
    if (!rejects_matrix(job, r[0], job->m, 0, r[4]))
        CALL(job, &job->letters[0], &job->m, &job->n, r[0], LEADING(job->m), r[1], r[2],
             LEADING(job->m), r[3], LEADING(job->q), WORK(job), IF_COMPLEX(job, job->real_work),
             job->integer_work, r[4]);
}

static void gesvd(LapackJob *job)
{
    void **r = job->results;
    if (!rejects_matrix(job, r[0], job->m, 0, r[4]))
        CALL(job, &job->letters[0], &job->letters[0], &job->m, &job->n, r[0], LEADING(job->m), r[1],
             r[2], LEADING(job->m), r[3], LEADING(job->q), WORK(job),
             IF_COMPLEX(job, job->real_work), r[4]);
}

static const char *prepare_syevd(LapackJob *job)
{
    int64_t n = job->n;
    if (type_is_complex(job->type))
        job->real_size = 1 + 5 * n + 2 * n * n;
    job->integer_size = 3 + 5 * n;
    return 1 + 6 * n + 2 * n * n > INT32_MAX ? "the matrix is too large for 32-bit LAPACK" : NULL;
}

static void syevd(LapackJob *job)
{
    void **r = job->results;
    int real_size = (int)job->real_size, integer_size = (int)job->integer_size;
    if (job->n == 1 || !rejects_matrix(job, r[0], job->n, job->letters[1], r[2]))
        CALL(job, &job->letters[0], &job->letters[1], &job->n, r[0], LEADING(job->n), r[1],
             WORK(job), IF_COMPLEX(job, job->real_work), IF_COMPLEX(job, &real_size),
             job->integer_work, &integer_size, r[2]);
}

static const char *prepare_geev(LapackJob *job)
{
    job->real_size = 2 * (int64_t)job->n;
    job->spare_size = (type_is_complex(job->type) ? 1 : 3) * (int64_t)job->n * job->n;
    return NULL;
}

/* For a conjugate pair of eigenvalues, two real columns hold the parts of the first one's vector.
 */
static void unpack_eigenvectors(const LapackJob *job, const void *packed, void *vectors)
{
    ElementType real = job->type, pair = real == TYPE_F32 ? TYPE_C64 : TYPE_C128;
    int64_t n = job->n;
    for (int64_t j = 0; j < n; j++) {
        bool is_pair = j + 1 < n && number_load(real, element(real, job->results[1], j)).real != 0;
        for (int64_t i = j * n; i < (j + 1) * n; i++) {
            double x = number_load(real, element(real, packed, i)).real;
            double y = is_pair ? number_load(real, element(real, packed, i + n)).real : 0;
            number_store_inexact(pair, element(pair, vectors, i), number_pair(x, y));
            if (is_pair)
                number_store_inexact(pair, element(pair, vectors, i + n), number_pair(x, -y));
        }
        j += is_pair;
    }
}

static void geev(LapackJob *job)
{
    void **r = job->results;
    bool is_real = !type_is_complex(job->type), is_query = job->work_size < 0;
    int64_t size = (int64_t)job->n * job->n;
    void *left = is_real ? element(job->type, job->spare, size) : r[2];
    void *right = is_real ? element(job->type, job->spare, 2 * size) : r[3];
    if (rejects_matrix(job, job->operands[0], job->n, 0, r[4]))
        return;
    if (!is_query)
        memcpy(job->spare, job->operands[0], size * type_size(job->type));
    CALL(job, &job->letters[0], &job->letters[1], &job->n, job->spare, LEADING(job->n), r[0], r[1],
         left, LEADING(job->n), right, LEADING(job->n), WORK(job), IF_COMPLEX(job, job->real_work),
         r[4]);
    if (!is_real || is_query || *(int *)r[4] != 0)
        return;
    if (job->letters[0] == 'V')
        unpack_eigenvectors(job, left, r[2]);
    if (job->letters[1] == 'V')
        unpack_eigenvectors(job, right, r[3]);
}

static const char *prepare_gees(LapackJob *job)
{
    job->real_size = job->n;
    return NULL;
}

static void gees(LapackJob *job)
{
    void **r = job->results;
    const void *unused = job->integer_work; /* for what only sorting needs */
    if (!rejects_matrix(job, r[0], job->n, 0, r[5]))
        CALL(job, &job->letters[0], &job->letters[1], unused, &job->n, r[0], LEADING(job->n), r[4],
             r[2], r[3], r[1], LEADING(job->n), WORK(job), IF_COMPLEX(job, job->real_work), unused,
             r[5]);
}

static const char *prepare_gehrd(LapackJob *job)
{
    int low = job->options[0], high = job->options[1];
    return low >= 1 && low <= max_int(job->n, 1) && high >= min_int(low, job->n) && high <= job->n
               ? NULL
               : "low and high must be rows of the matrix, in order";
}

static void gehrd(LapackJob *job)
{
    void **r = job->results;
    CALL(job, &job->n, &job->options[0], &job->options[1], r[0], LEADING(job->n), r[1], WORK(job),
         r[2]);
}

static void sytrd(LapackJob *job)
{
    void **r = job->results;
    CALL(job, &job->letters[0], &job->n, r[0], LEADING(job->n), r[1], r[2], r[3], WORK(job), r[4]);
}

/* The first element of the lower diagonal lies outside the matrix. */
static void gtsv(LapackJob *job)
{
    void **r = job->results;
    CALL(job, &job->n, &job->p, element(job->type, r[0], job->n > 0), r[1], r[2], r[3],
         LEADING(job->n), r[4]);
}

static const char *prepare_trsm(LapackJob *job)
{
    return job->p == (job->letters[0] == 'L' ? job->m : job->n)
               ? NULL
               : "the matrices do not fit together";
}

static void trsm(LapackJob *job)
{
    Number one;
    number_store_inexact(job->type, &one, 1);
    const char *letters = job->letters;
    CALL(job, &letters[0], &letters[1], &letters[2], &letters[3], &job->m, &job->n, &one,
         job->operands[0], LEADING(job->p), job->results[0], LEADING(job->m));
}

/* clang-format off */
const LapackRoutine lapack_routines[] = {
    {"getrf", NULL,    "Tmn",          "Tmn0 Ik I",             getrf},
    {"potrf", NULL,    "Tnn",          "Tnn0 I",                potrf, .options = {{"uplo", "LU"}}},
    {"geqrf", NULL,    "Tmn",          "Tmn0 Tk",               geqrf, NULL,          true},
    {"geqp3", NULL,    "Tmn In",       "Tmn0 In1 Tk",           geqp3, prepare_geqp3, true},
    {"orgqr", "ungqr", "Tmn Tp",       "Tmn0",                  orgqr, prepare_orgqr, true},
    {"ormqr", "unmqr", "Tmn Tj Tpq",   "Tpq2",                  ormqr, prepare_ormqr, true,
     {{"left"}, {"transpose"}}},
    {"gesdd", NULL,    "Tmn",          "Tmn0 Rk Tmp Tqn I",     gesdd, prepare_gesdd, true,
     {{"mode", "ASN"}}},
    {"gesvd", NULL,    "Tmn",          "Tmn0 Rk Tmp Tqn I",     gesvd, prepare_gesvd, true,
     {{"mode", "ASN"}}},
    {"syevd", "heevd", "Tnn",          "Tnn0 Rn I",             syevd, prepare_syevd, true,
     {{"mode", "VN"}, {"uplo", "LU"}}},
    {"geev",  NULL,    "Tnn",          "Tn Tn? Cnn Cnn I",      geev,  prepare_geev,  true,
     {{"compute_left", "VN"}, {"compute_right", "VN"}}},
    {"gees",  NULL,    "Tnn",          "Tnn0 Tnn Tn Tn? I I",   gees,  prepare_gees,  true,
     {{"mode", "VN"}, {"sort", "N"}}},
    {"gehrd", NULL,    "Tnn",          "Tnn0 Tl I",             gehrd, prepare_gehrd, true,
     {{"low"}, {"high"}}},
    {"sytrd", "hetrd", "Tnn",          "Tnn0 Rn Rl Tl I",       sytrd, NULL,          true,
     {{"uplo", "LU"}}},
    {"gtsv",  NULL,    "Tn Tn Tn Tnp", "Tn0 Tn1 Tn2 Tnp3 I",    gtsv},
    {"trsm",  NULL,    "Tpp Tmn",      "Tmn1",                  trsm,  prepare_trsm,  false,
     {{"side", "LR"}, {"uplo", "LU"}, {"trans_x", "NTC"}, {"diag", "UN"}}},
    {0},
};
/* clang-format on */
