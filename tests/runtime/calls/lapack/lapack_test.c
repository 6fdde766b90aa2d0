/* Matrices are written column by column, as the targets take them. */
#include "runtime/calls/lapack/lapack.h"

#include <math.h>
#include <stdlib.h>

#include "base/integer.h"
#include "support/compare.h"

typedef struct {
    int count;
    Literal at[6];
} Leaves;

#define LEAVES(...) ((Leaves){COUNT_OF(((Literal[]){__VA_ARGS__})), {__VA_ARGS__}})
#define VALUES(...) COUNT_OF(((double[]){__VA_ARGS__})), ((double[]){__VA_ARGS__})
#define SCALAR ((IntList){0})

static const ElementType all_types[] = {TYPE_F32, TYPE_F64, TYPE_C64, TYPE_C128};

static Literal zeros(ElementType type, IntList dims)
{
    return literal_create(test_arena(), shape_array(test_arena(), type, dims.count, dims.at));
}

/* The values repeat until the array is full. */
static Literal array(ElementType type, IntList dims, int count, const double *values)
{
    Literal literal = zeros(type, dims);
    for (int64_t i = 0; i < shape_element_count(literal.shape); i++)
        literal_set_float(literal, i, values[i % count]);
    return literal;
}

static void expect(Literal actual, int count, const double *values)
{
    IntList dims = {actual.shape.rank, actual.shape.dims};
    ASSERT_OK(compare_literals(array(actual.shape.type, dims, count, values), actual,
                               (Tolerance){MATCH_SUMS}));
}

/* `options` is like "mode=V uplo=L low=1". */
static HloConfig parse_options(const char *options)
{
    HloConfig *entries = ARENA_ARRAY(test_arena(), HloConfig, 4);
    int count = 0;
    for (const char *equals; (equals = strchr(options, '=')); options = equals + 2) {
        options += *options == ' ';
        double value = equals[1] <= '9' ? equals[1] - '0' : equals[1];
        entries[count++] = (HloConfig){arena_string(test_arena(), options, equals - options),
                                       CONFIG_SCALAR, array(TYPE_U8, SCALAR, 1, &value)};
    }
    return (HloConfig){.kind = CONFIG_DICTIONARY, .entry_count = count, .entries = entries};
}

/* LAPACK answers a bad argument with a successful exit, which must not pass for a good test. */
static bool finished;

static void insist_on_finishing(void)
{
    if (!finished)
        abort();
}

static void begin_test(void)
{
    atexit(insist_on_finishing);
}

static void end_test(void)
{
    finished = true;
}

TestSuite(lapack, .init = begin_test, .fini = end_test);

static Status call_target(const char *name, const char *options, Leaves operands, Leaves results)
{
    HloCustomCall attributes = {name, .config = parse_options(options)};
    HloInstruction instruction = {HLO_CUSTOM_CALL, .attributes.custom_call = &attributes};
    CustomCall call = {&instruction, operands.count, results.count, operands.at, results.at};
    CustomCallTarget target;
    cr_assert(custom_call_find(name, &target), "%s", name);
    TRY(target.instantiate(target.context, &call, test_arena(), &call.state));
    TRY(thread_pool_create(3, &call.pool));
    Status status = target.run(target.context, &call);
    thread_pool_destroy(call.pool);
    return status;
}

/* `names` is the real routine's, and then the complex one's if that differs. */
static void solve(const char *names, const char *options, Leaves operands, Leaves results)
{
    ElementType type = operands.at[0].shape.type;
    const char *second = strchr(names, ' ');
    const char *name = type_is_complex(type) && second ? second + 1 : names;
    const char *letter = type == TYPE_F32   ? "s"
                         : type == TYPE_F64 ? "d"
                         : type == TYPE_C64 ? "c"
                                            : "z";
    name = text_format(test_arena(), "lapack_%s%.*s_ffi", letter, (int)strcspn(name, " "), name);
    ASSERT_OK(call_target(name, options, operands, results));
}

#define SQUARE INT_LIST(2, 2)
#define PAIR INT_LIST(2)

Test(lapack, factorizes_each_matrix_of_a_batch_large_enough_to_share)
{
    for (int t = 0; t < COUNT_OF(all_types); t++) {
        ElementType type = all_types[t];
        Literal a = array(type, INT_LIST(3, 700, 2, 2), VALUES(1, 2, 3, 4, 1, 0, 1, 0));
        Literal lu = zeros(type, INT_LIST(3, 700, 2, 2)),
                pivots = zeros(TYPE_S32, INT_LIST(3, 700, 2));
        Literal info = zeros(TYPE_S32, INT_LIST(3, 700));
        solve("getrf", "", LEAVES(a), LEAVES(lu, pivots, info));
        expect(lu, VALUES(2, 0.5, 4, 1, 1, 0, 1, 0));
        expect(pivots, VALUES(2, 2, 1, 2));
        expect(info, VALUES(0, 2));
        expect(a, VALUES(1, 2, 3, 4, 1, 0, 1, 0));
    }
}

Test(lapack, solves_by_cholesky_in_place)
{
    for (int t = 0; t < COUNT_OF(all_types); t++) {
        ElementType type = all_types[t];
        Literal a = array(type, SQUARE, VALUES(4, 2, 99, 10));
        Literal b = array(type, INT_LIST(2, 1), VALUES(4, 11));
        solve("potrf", "uplo=L", LEAVES(a), LEAVES(a, zeros(TYPE_S32, SCALAR)));
        expect(a, VALUES(2, 1, 99, 3));
        solve("trsm", "side=L uplo=L trans_x=N diag=N", LEAVES(a, b), LEAVES(b));
        expect(b, VALUES(2, 3));
    }
}

Test(lapack, makes_and_applies_reflectors)
{
    for (int t = 0; t < COUNT_OF(all_types); t++) {
        ElementType type = all_types[t];
        Literal a = array(type, SQUARE, VALUES(3, 4, 0, 5)), taus = zeros(type, PAIR);
        Literal q = zeros(type, SQUARE), c = array(type, INT_LIST(2, 1), VALUES(3, 4));
        solve("geqrf", "", LEAVES(a), LEAVES(a, taus));
        expect(a, VALUES(-5, 0.5, -4, 3));
        solve("orgqr ungqr", "", LEAVES(a, taus), LEAVES(q));
        expect(q, VALUES(-0.6, -0.8, -0.8, 0.6));
        solve("ormqr unmqr", "left=1 transpose=1", LEAVES(a, taus, c), LEAVES(c));
        expect(c, VALUES(-5, 0));

        Literal order = zeros(TYPE_S32, PAIR);
        a = array(type, SQUARE, VALUES(1, 0, 3, 4));
        solve("geqp3", "", LEAVES(a, order), LEAVES(a, order, taus));
        expect(order, VALUES(2, 1));
        expect(a, VALUES(-5, 0.5, -0.6, -0.8));
    }
}

Test(lapack, finds_singular_values_and_symmetric_eigenvalues)
{
    for (int t = 0; t < COUNT_OF(all_types); t++) {
        ElementType type = all_types[t];
        Literal a = array(type, INT_LIST(3, 2), VALUES(3, 4, 0, 0, 0, 7));
        Literal values = zeros(type_real_part(type), PAIR), info = zeros(TYPE_S32, SCALAR);
        Leaves results = LEAVES(zeros(type, INT_LIST(3, 2)), values, zeros(type, INT_LIST(3, 3)),
                                zeros(type, SQUARE), info);
        solve("gesdd", "mode=A", LEAVES(a), results);
        expect(values, VALUES(7, 5));
        a = array(type, SQUARE, VALUES(2, 1, NAN, 2));
        solve("syevd heevd", "mode=V uplo=L", LEAVES(a), LEAVES(a, values, info));
        expect(values, VALUES(1, 3));
        solve("gesvd", "mode=N", LEAVES(array(type, INT_LIST(3, 2), VALUES(0, 6, 8, 2, 0, 0))),
              results);
        expect(values, VALUES(10, 2));
    }
}

Test(lapack, unpacks_the_complex_eigenvectors_of_a_real_matrix)
{
    Literal real = zeros(TYPE_F64, PAIR), imaginary = zeros(TYPE_F64, PAIR);
    Literal left = zeros(TYPE_C128, SQUARE), right = zeros(TYPE_C128, SQUARE);
    solve("geev", "compute_left=N compute_right=V",
          LEAVES(array(TYPE_F64, SQUARE, VALUES(1, 2, -2, 1))),
          LEAVES(real, imaginary, left, right, zeros(TYPE_S32, SCALAR)));
    expect(real, VALUES(1, 1));
    expect(imaginary, VALUES(2, -2));
    const _Complex double *v = right.data, i = __builtin_complex(0.0, 1.0);
    cr_assert(__builtin_cabs(v[0] - i * v[1]) < 1e-14 && __builtin_cabs(v[2] + i * v[3]) < 1e-14);
    cr_assert(fabs(__builtin_cabs(v[0]) - sqrt(0.5)) < 1e-14);
}

Test(lapack, solves_tridiagonal_systems_that_need_pivoting)
{
    for (int t = 0; t < COUNT_OF(all_types); t++) {
        ElementType type = all_types[t];
        IntList three = INT_LIST(3);
        Leaves system = LEAVES(
            array(type, three, VALUES(99, 1, 2)), array(type, three, VALUES(0, 1, 1)),
            array(type, three, VALUES(1, 3, 99)), array(type, INT_LIST(3, 1), VALUES(2, 12, 7)));
        Literal x = zeros(type, INT_LIST(3, 1));
        ASSERT_OK(call_target("tridiagonal_solve_perturbed_ffi", "", system, LEAVES(x)));
        expect(x, VALUES(1, 2, 3));
        Leaves results = system;
        results.at[results.count++] = zeros(TYPE_S32, SCALAR);
        solve("gtsv", "", system, results);
        expect(results.at[3], VALUES(1, 2, 3));
    }
}

Test(lapack, perturbs_a_zero_pivot_by_epsilon)
{
    Literal zero = zeros(TYPE_F32, PAIR), x = array(TYPE_F32, INT_LIST(2, 1), VALUES(1));
    ASSERT_OK(
        call_target("tridiagonal_solve_perturbed_ffi", "", LEAVES(zero, zero, zero, x), LEAVES(x)));
    expect(x, VALUES(0x1p23));
}

/* LAPACK itself would print a complaint and end the process. */
Test(lapack, reports_a_matrix_with_nan_through_its_status)
{
    Literal a = array(TYPE_C64, SQUARE, VALUES(1, NAN, 0, 1)), info = zeros(TYPE_S32, SCALAR);
    Literal vectors = zeros(TYPE_C64, SQUARE);
    solve("geev", "compute_left=N compute_right=N", LEAVES(a),
          LEAVES(zeros(TYPE_C64, PAIR), vectors, vectors, info));
    expect(info, VALUES(-4));
}

Test(lapack, takes_empty_matrices)
{
    Literal a = zeros(TYPE_F32, INT_LIST(2, 0, 0)), info = array(TYPE_S32, PAIR, VALUES(7));
    solve("syevd", "mode=V uplo=U", LEAVES(a), LEAVES(a, zeros(TYPE_F32, INT_LIST(2, 0)), info));
    expect(info, VALUES(0));
}

Test(lapack, refuses_an_ill_formed_call)
{
    Literal a = zeros(TYPE_F32, SQUARE), wide = zeros(TYPE_F32, INT_LIST(2, 3));
    Literal info = zeros(TYPE_S32, SCALAR);
    const char *potrf = "lapack_spotrf_ffi";
    ASSERT_FAILS(call_target(potrf, "uplo=L", LEAVES(wide), LEAVES(wide, info)), "operand 0");
    ASSERT_FAILS(call_target(potrf, "uplo=L", LEAVES(a), LEAVES(a, a)), "result 1");
    ASSERT_FAILS(call_target(potrf, "uplo=L", LEAVES(a), LEAVES(a)), "needs 2");
    ASSERT_FAILS(call_target(potrf, "uplo=X", LEAVES(a), LEAVES(a, info)), "letters LU");
    ASSERT_FAILS(call_target(potrf, "", LEAVES(a), LEAVES(a, info)), "uplo is missing");
    ASSERT_FAILS(
        call_target("lapack_sorgqr_ffi", "", LEAVES(wide, zeros(TYPE_F32, PAIR)), LEAVES(wide)),
        "no fewer rows");
    CustomCallTarget target;
    cr_assert(!custom_call_find("lapack_csyevd_ffi", &target) &&
              !custom_call_find("lapack_", &target));
}

Test(lapack, says_what_to_install_when_the_library_is_missing)
{
    Leaves operands = LEAVES(zeros(TYPE_F32, SQUARE));
    Leaves results = LEAVES(operands.at[0], zeros(TYPE_S32, SCALAR));
    lapack_prefer_library("libno-such-lapack.so");
    ASSERT_FAILS(call_target("lapack_spotrf_ffi", "uplo=L", operands, results), "liblapack3");
    lapack_prefer_library("libm.so.6");
    ASSERT_FAILS(call_target("lapack_spotrf_ffi", "uplo=L", operands, results), "routine spotrf");
}
