#include "runtime/calls/lapack/routines.h"

#include <math.h>
#include <string.h>

#include "base/integer.h"
#include "eval/number.h"
#include "runtime/calls/lapack/blocked.h"

#define CALL(args, ...) FORTRAN((args)->function, __VA_ARGS__)
/* A matrix's leading dimension is never zero. */
#define LEADING(rows) (&(int){(int)max_int((rows), 1)})
#define WORK(args) (args)->work, &(args)->work_size
#define IF_COMPLEX(args, argument) (type_is_complex((args)->type) ? (argument) : NULL)
/* For a status that the custom call does not return: it could only report a bad argument. */
#define NO_INFO (&(int){0})

static void *element(ElementType type, const void *array, int64_t index)
{
    return (char *)array + index * type_size(type);
}

static bool all_finite(ElementType type, const void *array, int64_t count)
{
    bool finite = true, is_single = type_real_part(type) == TYPE_F32;
    count *= type_is_complex(type) ? 2 : 1;
    for (int64_t i = 0; i < count; i++)
        finite &= isfinite(is_single ? ((const float *)array)[i] : ((const double *)array)[i]) != 0;
    return finite;
}

/* The iterative routines take NaN or infinity for a bad argument, or never converge, so such a
 * matrix gets the status of one without a call. `triangle` is 'L', 'U' or else both. */
static bool rejects_matrix(const LapackArguments *args, const void *matrix, int rows, char triangle,
                           int *out_info)
{
    if (args->work_size < 0)
        return false;
    bool finite = true;
    for (int64_t j = 0; j < args->n; j++) {
        int64_t first = triangle == 'L' ? j : 0, end = triangle == 'U' ? j + 1 : rows;
        finite &=
            all_finite(args->type, element(args->type, matrix, j * rows + first), end - first);
    }
    *out_info = finite ? 0 : -4;
    return !finite;
}

static void getrf(LapackArguments *args)
{
    void **r = args->results;
    CALL(args, &args->m, &args->n, r[0], LEADING(args->m), r[1], r[2]);
}

static void potrf(LapackArguments *args)
{
    CALL(args, &args->letters[0], &args->n, args->results[0], LEADING(args->n), args->results[1]);
}

static void geqrf(LapackArguments *args)
{
    void **r = args->results;
    CALL(args, &args->m, &args->n, r[0], LEADING(args->m), r[1], WORK(args), NO_INFO);
}

static const char *prepare_geqp3(LapackArguments *args)
{
    args->real_size = 2 * (int64_t)args->n;
    return NULL;
}

static void geqp3(LapackArguments *args)
{
    void **r = args->results;
    CALL(args, &args->m, &args->n, r[0], LEADING(args->m), r[1], r[2], WORK(args),
         IF_COMPLEX(args, args->real_work), NO_INFO);
}

static const char *prepare_orgqr(LapackArguments *args)
{
    return args->m >= args->n && args->n >= args->p
               ? NULL
               : "it needs no fewer rows than columns, and no more reflectors";
}

static void orgqr(LapackArguments *args)
{
    CALL(args, &args->m, &args->n, &args->p, args->results[0], LEADING(args->m), args->operands[1],
         WORK(args), NO_INFO);
}

static const char *prepare_ormqr(LapackArguments *args)
{
    args->spare_size = (int64_t)args->m * args->n;
    return args->m == (args->options[0] ? args->p : args->q) && args->j <= args->k
               ? NULL
               : "the reflectors do not fit the matrix";
}

/* It borrows the diagonal of the reflectors while it works, so it gets a copy of them. */
static void ormqr(LapackArguments *args)
{
    const char *side = args->options[0] ? "L" : "R";
    const char *transpose = !args->options[1] ? "N" : type_is_complex(args->type) ? "C" : "T";
    if (args->work_size >= 0)
        memcpy(args->spare, args->operands[0], args->spare_size * type_size(args->type));
    CALL(args, side, transpose, &args->p, &args->q, &args->j, args->spare, LEADING(args->m),
         args->operands[1], args->results[0], LEADING(args->p), WORK(args), NO_INFO);
}

static const char *prepare_gesvd(LapackArguments *args)
{
    char mode = args->letters[0];
    args->real_size = 5 * (int64_t)args->k;
    if (mode != 'N' && (args->p != (mode == 'A' ? args->m : args->k) ||
                        args->q != (mode == 'A' ? args->n : args->k)))
        return "the singular vectors have the wrong size for the mode";
    return NULL;
}

static const char *prepare_gesdd(LapackArguments *args)
{
    const char *complaint = prepare_gesvd(args);
    int64_t k = args->k, longest = max_int(args->m, args->n);
    if (type_is_complex(args->type))
        args->real_size =
            k * (args->letters[0] == 'N' ? 7 : max_int(5 * k + 7, 2 * (longest + k) + 1));
    args->integer_size = 8 * k;
    return complaint;
}

static void gesdd(LapackArguments *args)
{
    void **r = args->results;
    if (!rejects_matrix(args, r[0], args->m, 0, r[4]))
        CALL(args, &args->letters[0], &args->m, &args->n, r[0], LEADING(args->m), r[1], r[2],
             LEADING(args->m), r[3], LEADING(args->q), WORK(args),
             IF_COMPLEX(args, args->real_work), args->integer_work, r[4]);
}

static void gesvd(LapackArguments *args)
{
    void **r = args->results;
    if (!rejects_matrix(args, r[0], args->m, 0, r[4]))
        CALL(args, &args->letters[0], &args->letters[0], &args->m, &args->n, r[0], LEADING(args->m),
             r[1], r[2], LEADING(args->m), r[3], LEADING(args->q), WORK(args),
             IF_COMPLEX(args, args->real_work), r[4]);
}

static const char *prepare_syevd(LapackArguments *args)
{
    int64_t n = args->n;
    if (type_is_complex(args->type))
        args->real_size = 1 + 5 * n + 2 * n * n;
    args->integer_size = 3 + 5 * n;
    return 1 + 6 * n + 2 * n * n > INT32_MAX ? "the matrix is too large for 32-bit LAPACK" : NULL;
}

static void syevd(LapackArguments *args)
{
    void **r = args->results;
    int real_size = (int)args->real_size, integer_size = (int)args->integer_size;
    if (args->n == 1 || !rejects_matrix(args, r[0], args->n, args->letters[1], r[2]))
        CALL(args, &args->letters[0], &args->letters[1], &args->n, r[0], LEADING(args->n), r[1],
             WORK(args), IF_COMPLEX(args, args->real_work), IF_COMPLEX(args, &real_size),
             args->integer_work, &integer_size, r[2]);
}

static const char *prepare_geev(LapackArguments *args)
{
    args->real_size = 2 * (int64_t)args->n;
    args->spare_size = (type_is_complex(args->type) ? 1 : 3) * (int64_t)args->n * args->n;
    return NULL;
}

/* For a conjugate pair of eigenvalues, two real columns hold the parts of the first one's vector.
 */
static void unpack_eigenvectors(const LapackArguments *args, const void *packed, void *vectors)
{
    ElementType real = args->type, pair = real == TYPE_F32 ? TYPE_C64 : TYPE_C128;
    int64_t n = args->n;
    for (int64_t j = 0; j < n; j++) {
        bool is_pair = j + 1 < n && number_load(real, element(real, args->results[1], j)).real != 0;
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

static void geev(LapackArguments *args)
{
    void **r = args->results;
    bool is_real = !type_is_complex(args->type), is_query = args->work_size < 0;
    int64_t size = (int64_t)args->n * args->n;
    void *left = is_real ? element(args->type, args->spare, size) : r[2];
    void *right = is_real ? element(args->type, args->spare, 2 * size) : r[3];
    if (rejects_matrix(args, args->operands[0], args->n, 0, r[4]))
        return;
    if (!is_query)
        memcpy(args->spare, args->operands[0], size * type_size(args->type));
    CALL(args, &args->letters[0], &args->letters[1], &args->n, args->spare, LEADING(args->n), r[0],
         r[1], left, LEADING(args->n), right, LEADING(args->n), WORK(args),
         IF_COMPLEX(args, args->real_work), r[4]);
    if (!is_real || is_query || *(int *)r[4] != 0)
        return;
    if (args->letters[0] == 'V')
        unpack_eigenvectors(args, left, r[2]);
    if (args->letters[1] == 'V')
        unpack_eigenvectors(args, right, r[3]);
}

static const char *prepare_gees(LapackArguments *args)
{
    args->real_size = args->n;
    return NULL;
}

static void gees(LapackArguments *args)
{
    void **r = args->results;
    const void *unused = args->integer_work; /* for what only sorting needs */
    if (!rejects_matrix(args, r[0], args->n, 0, r[5]))
        CALL(args, &args->letters[0], &args->letters[1], unused, &args->n, r[0], LEADING(args->n),
             r[4], r[2], r[3], r[1], LEADING(args->n), WORK(args),
             IF_COMPLEX(args, args->real_work), unused, r[5]);
}

static const char *prepare_gehrd(LapackArguments *args)
{
    int low = args->options[0], high = args->options[1];
    return low >= 1 && low <= max_int(args->n, 1) && high >= min_int(low, args->n) &&
                   high <= args->n
               ? NULL
               : "low and high must be rows of the matrix, in order";
}

static void gehrd(LapackArguments *args)
{
    void **r = args->results;
    CALL(args, &args->n, &args->options[0], &args->options[1], r[0], LEADING(args->n), r[1],
         WORK(args), r[2]);
}

static void sytrd(LapackArguments *args)
{
    void **r = args->results;
    CALL(args, &args->letters[0], &args->n, r[0], LEADING(args->n), r[1], r[2], r[3], WORK(args),
         r[4]);
}

/* The first element of the lower diagonal lies outside the matrix. */
static void gtsv(LapackArguments *args)
{
    void **r = args->results;
    CALL(args, &args->n, &args->p, element(args->type, r[0], args->n > 0), r[1], r[2], r[3],
         LEADING(args->n), r[4]);
}

static const char *prepare_trsm(LapackArguments *args)
{
    return args->p == (args->letters[0] == 'L' ? args->m : args->n)
               ? NULL
               : "the matrices do not fit together";
}

static void trsm(LapackArguments *args)
{
    Number one;
    number_store_inexact(args->type, &one, 1);
    const char *letters = args->letters;
    CALL(args, &letters[0], &letters[1], &letters[2], &letters[3], &args->m, &args->n, &one,
         args->operands[0], LEADING(args->p), args->results[0], LEADING(args->m));
}

/* clang-format off */
const LapackRoutine lapack_routines[] = {
    {"getrf", NULL,    "Tmn",          "Tmn0 Ik I",             getrf, .blocking = &blocked_getrf},
    {"potrf", NULL,    "Tnn",          "Tnn0 I",                potrf, .options = {{"uplo", "LU"}}},
    {"geqrf", NULL,    "Tmn",          "Tmn0 Tk",               geqrf, NULL,          true,
     .blocking = &blocked_geqrf},
    {"geqp3", NULL,    "Tmn In",       "Tmn0 In1 Tk",           geqp3, prepare_geqp3, true},
    {"orgqr", "ungqr", "Tmn Tp",       "Tmn0",                  orgqr, prepare_orgqr, true,
     .blocking = &blocked_orgqr},
    {"ormqr", "unmqr", "Tmn Tj Tpq",   "Tpq2",                  ormqr, prepare_ormqr, true,
     {{"left"}, {"transpose"}}},
    {"gesdd", NULL,    "Tmn",          "Tmn0 Rk Tmp Tqn I",     gesdd, prepare_gesdd, true,
     {{"mode", "ASN"}}, &blocked_gesdd},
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
