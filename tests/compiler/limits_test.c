/* Programs at each limit and past it, compiled and run on a thread with a small stack. */
#include <pthread.h>
#include <sys/mman.h>

#include "base/integer.h"
#include "compiler/compiler.h"
#include "config.h"
#include "runtime/memory/transfer.h"
#include "support/chains.h"
#include "support/check.h"
#include "support/sizes.h"

/* A sanitizer's frames are several times as large. */
#ifdef SANITIZED
enum { STACK_SIZE = 2 << 20, CHAIN_LENGTH = 5000 };
#else
enum { STACK_SIZE = 512 << 10, CHAIN_LENGTH = 50000 };
#endif

typedef struct {
    ProgramSource source;
    Engine engine;
    bool runs;
    Status status;
} CompileTask;

static Status run(Device *device, Executable *executable)
{
    Buffer *argument, *result;
    ASSERT_OK(transfer_to_device(device, shape_scalar(TYPE_S32), &(int32_t){0}, NULL, &argument));
    Status status = executable_run(executable, device, 1, &argument,
                                   &(RunOptions){.is_synchronous = true}, &result, NULL);
    if (!status_failed(status))
        buffer_release(result);
    buffer_release(argument);
    return status;
}

static void *work(void *context)
{
    CompileTask *task = context;
    Platform *platform;
    Executable *executable;
    ASSERT_OK(compiler_create_platform(
        &(Options){.threads = 1, .devices = 1, .engine = task->engine}, &platform));
    task->status = compiler_compile(platform, &(Recipe){task->source}, &executable);
    if (!status_failed(task->status)) {
        if (task->runs)
            task->status = run(&platform->devices[0], executable);
        executable_release(executable);
    }
    platform_destroy(platform);
    return NULL;
}

static Status on_small_stack(CompileTask task)
{
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    cr_assert_eq(pthread_create(&thread, &attributes, work, &task), 0);
    pthread_join(thread, NULL);
    pthread_attr_destroy(&attributes);
    return task.status;
}

static Status compile(const char *text)
{
    return on_small_stack((CompileTask){{text, strlen(text)}});
}

/* The program takes one s32, which is 0. */
static void runs_in_both_engines(const char *text)
{
    ASSERT_OK(on_small_stack((CompileTask){{text, strlen(text)}, ENGINE_COMPILED, true}));
    ASSERT_OK(on_small_stack((CompileTask){{text, strlen(text)}, ENGINE_EVALUATOR, true}));
}

static const char *nest(const char *head, const char *open, const char *middle, const char *close,
                        int depth, const char *tail)
{
    return repeat(repeat(head, open, depth, middle), close, depth, tail);
}

#define X "x = s32[] parameter(0) "
#define SUM "sum { a = s32[] parameter(0) b = s32[] parameter(1) c = add(a, b) }\n"

Test(small_stack, takes_long_chains)
{
    static const char *const links[] = {
        "a@ = multiply(v$, v$) v@ = not(a@)\n",
        "a@ = transpose(v$), dimensions={1,0} v@ = add(a@, v0)\n",
        "a@ = s32[5,320] reshape(v$) t@=transpose(a@), dimensions={1,0} v@=s32[40,40] reshape(t@) ",
        "a@ = slice(v$), slice={[1:40], [0:40]} v@ = pad(a@, x), padding=0_1x0_0\n",
        "a@ = slice(v$), slice={[0:9], [0:40]} v@ = dynamic-update-slice(v$, a@, x, x)\n",
    };
    for (int i = 0; i < COUNT_OF(links); i++) {
        const char *text =
            repeat(X "i = s32[1600] iota(), iota_dimension=0 j = s32[40,40] reshape(i)\n"
                     "b = s32[40,40] broadcast(x) v0 = add(j, b)\n",
                   links[i], CHAIN_LENGTH / 2, "");
        ASSERT_OK(on_small_stack((CompileTask){{text, strlen(text)}, ENGINE_COMPILED, true}));
    }
    runs_in_both_engines(
        repeat("v0 = s32[] parameter(0)\n", "v@ = multiply(v$, v$)\n", CHAIN_LENGTH, ""));
}

#define F0 "f0 { " X "y = not(x) }\n"

Test(small_stack, takes_calls_nested_to_the_limit)
{
#define CALLS(depth) \
    repeat(F0, "f@ { " X "y = call(x), to_apply=f$ }\n", (depth)-1, X "y = call(x), to_apply=f$")
    runs_in_both_engines(CALLS(256));
    ASSERT_FAILS(compile(CALLS(257)), "nested more than 256 deep");
    ASSERT_FAILS(compile(CALLS(20000)), "nested more than 256 deep");
}

/* With a large array, each loop is a thunk. With a small one, they may all be one kernel. Each body
 * is wrapped in a function, as JAX may do. */
Test(small_stack, takes_loops_and_branches_nested_to_the_limit)
{
#define LOOPS(shape, depth)                                                                      \
    repeat(SUM                                                                                   \
           "f0 { v = " shape " parameter(0) n = not(v) }\n"                                      \
           "test { v = " shape " parameter(0) z = s32[] constant(0)\n"                           \
           "  s = reduce(v, z), dimensions={0}, to_apply=sum c = compare(s, z), direction=EQ }", \
           "g@ { v = " shape " parameter(0) w = while(v), condition=test, body=f$ }\n"           \
           "f@ { v = " shape " parameter(0) w = call(v), to_apply=g@ }\n",                       \
           (depth)-1, X "v = " shape " broadcast(x) w = while(v), condition=test, body=f$")
    runs_in_both_engines(LOOPS("s32[2]", 256));
    runs_in_both_engines(LOOPS("s32[5000]", 256));
    ASSERT_FAILS(compile(LOOPS("s32[2]", 257)), "nested more than 256 deep");
#define BRANCH X "y = conditional(x, x, x), branch_computations={f$, f0}"
#define BRANCHES(depth) \
    repeat(F0, "g@ { " BRANCH " } f@ { " X "y = call(x), to_apply=g@ }\n", (depth)-1, BRANCH)
    runs_in_both_engines(BRANCHES(256));
    ASSERT_FAILS(compile(BRANCHES(257)), "nested more than 256 deep");
}

Test(small_stack, takes_reductions_nested_to_the_limit)
{
#define REDUCE "v = s32[1] reshape(x) r = reduce(v, x), dimensions={0}, to_apply=f$"
#define REDUCTIONS(depth)                                        \
    repeat("f0 { " X "y = s32[] parameter(1) z = add(x, y) }\n", \
           "f@ { " X "y = s32[] parameter(1) " REDUCE " }\n", (depth)-1, X REDUCE)
    runs_in_both_engines(REDUCTIONS(33));
    ASSERT_FAILS(compile(REDUCTIONS(34)), "nested more than 256 deep");
}

#define MAIN "func.func @main(%x: tensor<i32>) -> tensor<i32> "
#define BODY "{ return %x : tensor<i32> }"

#define RETURN(value) "stablehlo.return " value " : tensor<i32>\n"
#define CASE "\"stablehlo.case\"(%x) ({\n"
#define END_CASE "}, { " RETURN("%x") "}) : (tensor<i32>) -> tensor<i32>\n"
#define WHILE                                                                           \
    "stablehlo.while(%i@ = %x) : tensor<i32> cond {\n"                                  \
    "  %c = stablehlo.compare LT, %i@, %x : (tensor<i32>, tensor<i32>) -> tensor<i1>\n" \
    "  stablehlo.return %c : tensor<i1> } do {\n"

Test(small_stack, takes_stablehlo_regions_nested_to_the_limit)
{
    static const char *const regions[][2] = {{"%r = " CASE, END_CASE RETURN("%r")},
                                             {"%r = " WHILE, "}\n" RETURN("%r")}};
    for (int i = 0; i < COUNT_OF(regions); i++) {
#define REGIONS(depth) nest(MAIN "{", regions[i][0], RETURN("%x"), regions[i][1], depth, "}")
        runs_in_both_engines(REGIONS(256));
        ASSERT_FAILS(compile(REGIONS(257)), "nested more than 256 deep");
        ASSERT_FAILS(compile(REGIONS(12000)), "nested more than 256 deep");
    }
}

Test(small_stack, takes_stablehlo_calls_among_regions_to_the_limit)
{
#define TYPE "(%x: tensor<i32>) -> tensor<i32> "
#define CALL "%y = func.call ^f$(%x) : (tensor<i32>) -> tensor<i32>\n" RETURN("%y")
#define FUNCTIONS(body, depth)                                                              \
    repeat("func.func private @f0" TYPE BODY, "func.func private ^f@" TYPE body, (depth)-1, \
           "func.func ^main" TYPE body)
#define IN_A_BRANCH "{ %r = " CASE CALL END_CASE RETURN("%r") "}\n"
#define IN_A_LOOP "{ %r = " WHILE CALL "}\n" RETURN("%r") "}\n"
    runs_in_both_engines(FUNCTIONS(IN_A_BRANCH, 256));
    runs_in_both_engines(FUNCTIONS(IN_A_LOOP, 256));
    ASSERT_FAILS(compile(FUNCTIONS(IN_A_LOOP, 257)), "nested more than 256 deep");
    ASSERT_FAILS(compile(FUNCTIONS("{" CALL "}", 5000)), "nested more than 256 deep");
}

Test(small_stack, refuses_text_that_nests_without_end)
{
    enum { DEPTH = 100000 };
    static const struct {
        const char *head, *open, *middle, *close, *tail;
    } texts[] = {
        {"x = ", "(", "f32[]", ")", " parameter(0)"},
        {"x = f32[1] constant(", "{", "1", "}", ")"},
        {"x = f32[] custom-call(), custom_call_target=\"f\", api_version=API_VERSION_TYPED_FFI, "
         "backend_config=",
         "{a = ", "1", "}", ""},
        {"func.func @main(%x: ", "tuple<", "tensor<i32>", ">", ") {}"},
        {"func.func @main(%x: ", "(", "i32", ") -> i32", ") {}"},
        {"func.func @main(%x: ", "tensor<1x", "i32", ">", ") {}"},
        {MAIN "attributes {a = ", "[", "1", "]", "}" BODY},
        {MAIN "attributes {a = ", "{a = ", "1", "}", "}" BODY},
        {MAIN "attributes {a = dense<", "[", "1", "]", "> : tensor<1xi32>}{ stablehlo.unknown }"},
        {MAIN BODY " loc(", "callsite(unknown at ", "unknown", ")", ")"},
        {MAIN "{",
         "stablehlo.reduce(%x init: %x) across dimensions = [] : (tensor<i32>, tensor<i32>) -> "
         "tensor<i32> reducer(%a@: tensor<i32>, %b@: tensor<i32>) {",
         "", "}", "}"},
        {"", "module {", "", "}", ""},
    };
    for (int i = 0; i < COUNT_OF(texts); i++) {
        Status status = compile(nest(texts[i].head, texts[i].open, texts[i].middle, texts[i].close,
                                     DEPTH, texts[i].tail));
        cr_assert(status_failed(status), "%s%s...", texts[i].head, texts[i].open);
        status_free(status);
    }
}

Test(limits, tuples_nest_64_deep)
{
#define TUPLES(depth) repeat("t0 = s32[] parameter(0)\n", "t@ = tuple(t$)\n", depth, "")
    ASSERT_OK(compile(TUPLES(63)));
    ASSERT_FAILS(compile(TUPLES(65)), "nested more than 64 deep");
}

Test(limits, an_array_has_64_dimensions)
{
#define RANK(rank) repeat(X "b = s32[2", ",1", (rank)-1, "] broadcast(x) n = not(b)")
    runs_in_both_engines(RANK(64));
    ASSERT_FAILS(compile(RANK(65)), "dimensions");
}

Test(limits, an_array_has_2_to_the_48_elements)
{
    ASSERT_OK(
        compile("x = c128[16777216,16777216] parameter(0) t = transpose(x), dimensions={1,0}"));
    ASSERT_FAILS(compile("x = pred[16777216,16777217] parameter(0)"), "more than 2^48 elements");
    ASSERT_FAILS(compile("x = f32[4294967296,4294967296] parameter(0)"), "more than 2^48 elements");
    ASSERT_FAILS(compile("func.func @main(%x: tensor<4294967296x4294967296xf32>) { return }"),
                 "more than 2^48 elements");
}

Test(limits, elements_of_an_array_that_the_compiler_pads)
{
    ASSERT_FAILS(compile("add { a = f32[] parameter(0) b = f32[] parameter(1) c = add(a, b) }\n"
                         "x = f32[16777217,16777215] parameter(0) zero = f32[] constant(0)\n"
                         "r = reduce(x, zero), dimensions={1}, to_apply=add"),
                 "more than 2^48 elements");
}

Test(limits, sums_of_huge_sizes_do_not_overflow)
{
#define HUGE_ARRAY "v0 = f64[140737488355328,2] "
    const char *sorts =
        repeat("less { a = f64[] parameter(0) b = f64[] parameter(1)\n"
               "       c = compare(a, b), direction=LT }\n" X "f = f64[] convert(x) " HUGE_ARRAY
               "broadcast(f)\n",
               "v@ = sort(v$), dimensions={1}, to_apply=less\n", 4200, "s0 = negate(v$)\n");
    const char *text =
        repeat(sorts, "s@ = add(s$, v$)\n", 4200, "r = slice(s$), slice={[0:1], [0:1]}");
    Status status = on_small_stack((CompileTask){{text, strlen(text)}, ENGINE_COMPILED, true});
    cr_assert_eq(status_code(status), CODE_RESOURCE_EXHAUSTED, "%s", status_message(status));
    status_free(status);

    ASSERT_FAILS(compile(repeat(HUGE_ARRAY "parameter(0) t = tuple(v0", ", v0", 4200, ")")),
                 "tuple: its operands and results take more than 2^56 bytes");
}

/* Each is compiled for `$` of 2^24 and 2^24 - 1. What matters is that UBSan sees no overflow. */
Test(limits, estimates_of_huge_work_do_not_overflow)
{
#define SQUARE "x = f32[$,$] parameter(0) z = f32[] parameter(1) "
#define ADD "add { a = f32[] parameter(0) b = f32[] parameter(1) c = add(a, b) }\n"
    static const char *const programs[] = {
        SQUARE "c = cholesky(x), lower=true",
        SQUARE "s = triangular-solve(x, x), left_side=true, lower=true, transpose_a=TRANSPOSE",
        SQUARE "d = f32[$,$] dot(x, x), lhs_contracting_dims={0}, rhs_contracting_dims={1}",
        "x = c128[$,$] parameter(0) "
        "d = c128[$,$] dot(x, x), lhs_contracting_dims={1}, rhs_contracting_dims={1}",
        "x = f32[1,$,$] parameter(0) w = f32[$,$,1] parameter(1) "
        "c = f32[1,$,$] convolution(x, w), dim_labels=bf0_oi0->bf0, window={size=1}",
        "x = f32[$,1,$] parameter(0) w = f32[$,1,$] parameter(1) "
        "c = f32[$,$,1] convolution(x, w), dim_labels=bf0_oi0->bf0, window={size=$}",
        SQUARE "t = (f32[$,$], s32[$,$]) topk(x), k=$, largest=true",
        "less { a = f32[] parameter(0) b = f32[] parameter(1) c = compare(a, b), direction=LT "
        "}\n" SQUARE "s = sort(x), dimensions={0}, to_apply=less",
        ADD SQUARE "r = reduce-window(x, z), window={size=$x$ pad=0_$x0_0}, to_apply=add",
        ADD SQUARE "r = cumulative(x, z), dimensions={0}, to_apply=add",
        ADD SQUARE "r = reduce(x, z), dimensions={1}, to_apply=add "
                   "b = f32[$,$] broadcast(r), dimensions={0} d = divide(x, b) e = tanh(d)",
        ADD SQUARE "i = s32[$,1] parameter(2) s = scatter(x, i, x), update_window_dims={1}, "
                   "inserted_window_dims={0}, scatter_dims_to_operand_dims={0}, "
                   "index_vector_dim=1, to_apply=add",
    };
    for (int i = 0; i < 2 * COUNT_OF(programs); i++)
        ASSERT_OK(compile(text_with_size(programs[i / 2], (1 << 24) - i % 2)));
}

Test(limits, a_small_text_cannot_stand_for_a_huge_program)
{
    ASSERT_FAILS(compile(repeat(F0, "f@ { " X "y = call(x), to_apply=f$ z = call(y), to_apply=f$ }",
                                100, X "y = call(x), to_apply=f$")),
                 "more than 8388608 values");
    /* A program with a collective has its calls inlined before all other passes. */
    ASSERT_FAILS(
        compile(repeat(SUM F0, "f@ { " X "y = call(x), to_apply=f$ z = call(y), to_apply=f$ }", 100,
                       X "y = call(x), to_apply=f$ z = all-reduce(y), to_apply=sum")),
        "more than 8388608 values");
    ASSERT_FAILS(compile(repeat("t0 = s32[] parameter(0)\n", "t@ = tuple(t$, t$)\n", 40, "")),
                 "more than 1048576 parts");
}

Test(limits, text_stays_under_2_gib)
{
    size_t size = (size_t)1 << 31;
    void *zeros = mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    cr_assert_neq(zeros, MAP_FAILED);
    HloModule *module;
    ASSERT_FAILS(import_program(test_arena(), &(ProgramSource){zeros, size}, &module), "2 GiB");
    munmap(zeros, size);
}
