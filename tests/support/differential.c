/* The compiled half of the differential tests. */
#include "base/integer.h"
#include "base/memory.h"
#include "cpu/compile.h"
#include "support/layouts.h"
#include "support/reference.h"

enum { SEVERAL_THREADS = 3 };

/* What the runs on one number of threads share, whatever their instruction set. */
typedef struct {
    const Reference *reference;
    const HloModule *optimized;
    GuardSide side;
    ThreadPool *pool;
    Guarded **arguments; /* read-only */
} Bench;

/* One compile and run. */
typedef struct {
    const Bench *bench;
    Arena *arena;
    Plan plan;
    Guarded **blocks; /* by allocation */
    Literal *results;
} Run;

/* The module whose ports say what the host does. */
static const HloModule *declared(const Reference *reference)
{
    const HloModule *given = reference->trial->module;
    return given ? given : reference->prepared;
}

static void destroy_pool(void *pool)
{
    thread_pool_destroy(pool);
}

static Status set_up_bench(Bench *bench, int thread_count)
{
    const Reference *reference = bench->reference;
    TRY(thread_pool_create(thread_count, &bench->pool));
    arena_defer(reference->arena, destroy_pool, bench->pool);
    bench->arguments = ARENA_ARRAY(reference->arena, Guarded *, reference->argument_count);
    for (int i = 0; i < reference->argument_count; i++) {
        Literal argument = reference->arguments[i];
        TRY(guarded_allocate(reference->arena, shape_byte_size(argument.shape),
                             max_int(type_size(type_real_part(argument.shape.type)), 1),
                             bench->side, &bench->arguments[i]));
        TRY(layouts_bring_in((LayoutCrossing){reference->arena, bench->pool, bench->side},
                             &declared(reference)->parameter_ports[i],
                             &bench->optimized->parameter_ports[i], argument,
                             bench->arguments[i]->data));
        TRY(guarded_make_read_only(bench->arguments[i]));
    }
    return STATUS_OK;
}

static Status compile(Run *run, Isa isa)
{
    const Reference *reference = run->bench->reference;
    FILE *log = reference->trial->log;
    Text listing = {run->arena};
    CpuCompileOptions options = {.observer = &reference->observer};
    TRY(cpu_target_detect(isa, thread_pool_size(run->bench->pool), &options.target));
    if (log)
        options.memory_listing = options.code_listing = &listing;
    HloModule *module = reference_copy_module(run->arena, run->bench->optimized);
    Status status = cpu_compile(module, &options, &run->plan);
    if (log) {
        fputs(text_string(&listing), log);
        fflush(log);
    }
    return status;
}

static Status allocate(Run *run, int allocation, int64_t size, const void *contents)
{
    Guarded **block = &run->blocks[allocation];
    TRY(guarded_allocate(run->arena, size, MEMORY_ALIGNMENT, run->bench->side, block));
    if (contents && size > 0)
        memcpy((*block)->data, contents, size);
    return STATUS_OK;
}

static Status allocate_all(Run *run)
{
    const Bench *bench = run->bench;
    const Reference *reference = bench->reference;
    for (int i = 0; i < reference->argument_count; i++)
        run->blocks[i] = bench->arguments[i];
    for (int i = 0; i < reference->result_count; i++) {
        Shape shape = reference->expected[i].shape;
        int allocation = reference->argument_count + i;
        int donor = bench->optimized->result_ports[i].aliased_parameter;
        TRY(allocate(run, allocation, shape_byte_size(shape),
                     donor < 0 ? NULL : bench->arguments[donor]->data));
        if (donor >= 0)
            run->blocks[donor] = run->blocks[allocation];
        run->results[i] = (Literal){shape, run->blocks[allocation]->data};
    }
    int extras = reference->argument_count + reference->result_count;
    TRY(allocate(run, extras + ALLOCATION_TEMPORARY, run->plan.temporary_size, NULL));
    TRY(allocate(run, extras + ALLOCATION_CONSTANTS, run->plan.constants_size,
                 run->plan.constants));
    return guarded_make_read_only(run->blocks[extras + ALLOCATION_CONSTANTS]);
}

static Status refuse_host_call(void *context, const HloInstruction *instruction,
                               void *const *operands, void *const *results)
{
    (void)context, (void)operands, (void)results;
    return hlo_error(instruction, CODE_FAILED_PRECONDITION, "a differential test has no host");
}

static Status compile_and_run(Run *run, Isa isa)
{
    const Bench *bench = run->bench;
    const Reference *reference = bench->reference;
    int count = reference->argument_count + reference->result_count + EXTRA_ALLOCATIONS;
    run->blocks = ARENA_ARRAY(run->arena, Guarded *, count);
    run->results = ARENA_ARRAY(run->arena, Literal, reference->result_count);
    TRY(compile(run, isa));
    TRY(allocate_all(run));

    char **allocations = ARENA_ARRAY(run->arena, char *, count);
    for (int i = 0; i < count; i++)
        allocations[i] = run->blocks[i]->data;
    atomic_bool cancelled = false;
    HostOps host = {refuse_host_call, NULL, &cancelled};
    TRY(plan_run(&run->plan, &(Execution){allocations, bench->pool, &host}));

    for (int i = 0; i < count; i++)
        if (!guarded_is_intact(run->blocks[i]))
            return status_error(CODE_INTERNAL, "memory beside allocation %d was written", i);
    for (int i = 0; i < reference->result_count; i++)
        TRY(layouts_take_out((LayoutCrossing){run->arena, bench->pool, bench->side},
                             &declared(reference)->result_ports[i],
                             &bench->optimized->result_ports[i], &run->results[i]));
    return STATUS_OK;
}

static Status check_isa(Isa isa, const Bench *one_thread, const Bench *several_threads)
{
    const Reference *reference = one_thread->reference;
    Arena *arena = arena_create_child(reference->arena);
    Run single = {one_thread, arena}, several = {several_threads, arena};
    TRY(compile_and_run(&single, isa));
    TRY(reference_compare(reference, single.results));
    TRY(status_annotate(compile_and_run(&several, isa), "on %d threads",
                        thread_pool_size(several_threads->pool)));
    for (int i = 0; i < reference->result_count; i++)
        TRY(status_annotate(
            compare_literals(single.results[i], several.results[i], (Tolerance){MATCH_BITS}),
            "result %d depends on the number of threads", i));
    arena_destroy(arena);
    return STATUS_OK;
}

static Status check_compiled(const Reference *reference)
{
    CpuTarget widest;
    HloModule *optimized;
    TRY(cpu_target_detect(ISA_NATIVE, 1, &widest));
    TRY(reference_optimize(reference, passes_optimize, &optimized));
    Bench one_thread = {reference, optimized, GUARD_END};
    Bench several_threads = {reference, optimized, GUARD_START};
    TRY(set_up_bench(&one_thread, 1));
    int thread_count = reference->trial->thread_count;
    TRY(set_up_bench(&several_threads, thread_count ? thread_count : SEVERAL_THREADS));
    for (Isa isa = widest.isa; isa >= (widest.isa < ISA_NEON ? ISA_AVX2 : ISA_NEON); isa--) {
        CpuTarget target;
        TRY(cpu_target_detect(isa, 1, &target));
        TRY(status_annotate(check_isa(isa, &one_thread, &several_threads), "%s", target.name));
    }
    return STATUS_OK;
}

Status differential_compiled(const Trial *trial)
{
    return reference_run(trial, check_compiled);
}
