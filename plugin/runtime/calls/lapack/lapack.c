/* Plans a call when its program is compiled, and runs it over its batch. */
#include "runtime/calls/lapack/lapack.h"

#include <math.h>
#include <stdio.h>

#include "base/integer.h"
#include "base/memory.h"
#include "eval/number.h"
#include "runtime/calls/lapack/signature.h"

/* A batch of small problems is shared among our threads. A large one is left to LAPACK's own. */
enum { LARGEST_SHARED_BYTES = 32 * 1024, BYTES_IN_A_GRAIN = 8 * 1024 };

static const char type_letters[] = "sdcz";
static const ElementType letter_types[] = {TYPE_F32, TYPE_F64, TYPE_C64, TYPE_C128};

/* Points the arguments' workspaces into `memory`, unless that is NULL, and returns their total
 * size. None is empty, since LAPACK writes to the first element regardless. */
static int64_t place_workspaces(LapackArguments *args, char *memory)
{
    int64_t size = type_size(args->type), total = 0;
    void **places[] = {&args->work, &args->real_work, &args->integer_work, &args->spare};
    int64_t sizes[] = {args->work_size * size,
                       args->real_size * type_size(type_real_part(args->type)),
                       args->integer_size * (int64_t)sizeof(int), args->spare_size * size};
    for (int i = 0; i < COUNT_OF(places); i++) {
        *places[i] = memory ? memory + total : NULL;
        total += round_up(max_int(sizes[i], 1), MEMORY_ALIGNMENT);
    }
    return total;
}

/* A query touches no array but for its first element. */
static Status query_work_size(LapackPlan *plan)
{
    Number answer = {0}, dummies[LAPACK_MOST_ARRAYS + 2] = {{0}};
    LapackArguments query = plan->args;
    for (int i = 0; i < LAPACK_MOST_ARRAYS; i++) {
        query.operands[i] = &dummies[i];
        query.results[i] = plan->results[i].leaf < 0 ? NULL : &dummies[i];
    }
    query.work = &answer;
    query.real_work = query.spare = &dummies[LAPACK_MOST_ARRAYS];
    query.integer_work = &dummies[LAPACK_MOST_ARRAYS + 1];
    query.work_size = -1;
    plan->routine->run(&query);
    /* The answer is a float, which may have been rounded down. */
    double size = ceil(creal(number_load_inexact(query.type, &answer)) * (1 + 0x1p-22));
    if (!(size >= 0 && size <= INT32_MAX))
        return status_error(CODE_INVALID_ARGUMENT, "the matrix is too large for 32-bit LAPACK");
    plan->args.work_size = (int)max_int((int64_t)size, max_int(query.n, 1));
    return STATUS_OK;
}

static const char *routine_name(const LapackRoutine *routine, ElementType type)
{
    return type_is_complex(type) && routine->complex_name ? routine->complex_name : routine->name;
}

/* The index of the type that a target's name gives, or else the one that its first operand has. */
static int find_type(const LapackRoutine *routine, const CustomCall *call)
{
    if (routine != &perturbed_tridiagonal_solve) {
        char letter = call->instruction->attributes.custom_call->target[strlen("lapack_")];
        return (int)(strchr(type_letters, letter) - type_letters);
    }
    int index = COUNT_OF(letter_types) - 1;
    while (index > 0 && call->operand_count > 0 &&
           call->operands[0].shape.type != letter_types[index])
        index--;
    return index;
}

static Status plan_call(const LapackRoutine *routine, const CustomCall *call, LapackPlan *plan)
{
    int index = find_type(routine, call);
    TRY(lapack_match_call(routine, letter_types[index], call, plan));
    if (routine == &perturbed_tridiagonal_solve || plan->batch_count == 0)
        return STATUS_OK;
    char name[8];
    snprintf(name, sizeof name, "%c%s", type_letters[index],
             routine_name(routine, plan->args.type));
    TRY(lapack_load_function(name, &plan->args.function));
    return routine->has_work ? query_work_size(plan) : STATUS_OK;
}

static Status instantiate(const void *context, const CustomCall *call, Arena *arena,
                          void **out_state)
{
    LapackPlan *plan = ARENA_NEW(arena, LapackPlan);
    *out_state = plan;
    return status_annotate(plan_call(context, call, plan), "%s",
                           call->instruction->attributes.custom_call->target);
}

typedef struct {
    const CustomCall *call;
    char *workspaces;
    int64_t workspace_size; /* for each worker */
} LapackBatch;

/* An empty array may have no address, but NULL would drop it from LAPACK's arguments. */
static void *problem_array(const Literal *leaves, LapackArray array, int64_t problem,
                           void *stand_in)
{
    if (array.leaf < 0)
        return NULL;
    return array.stride ? (char *)leaves[array.leaf].data + problem * array.stride : stand_in;
}

static void solve_range(void *context, int64_t begin, int64_t end, int worker)
{
    const LapackBatch *batch = context;
    const LapackPlan *plan = batch->call->state;
    LapackArguments args = plan->args;
    Number stand_in;
    place_workspaces(&args, batch->workspaces + worker * batch->workspace_size);
    for (int64_t problem = begin; problem < end; problem++) {
        for (int i = 0; i < plan->operand_count; i++)
            args.operands[i] =
                problem_array(batch->call->operands, plan->operands[i], problem, &stand_in);
        for (int i = 0; i < plan->result_count; i++) {
            LapackArray result = plan->results[i];
            args.results[i] = problem_array(batch->call->results, result, problem, &stand_in);
            if (result.source >= 0 && args.results[i] != args.operands[result.source])
                memcpy(args.results[i], args.operands[result.source], result.stride);
        }
        plan->routine->run(&args);
    }
}

static Status run(const void *context, const CustomCall *call)
{
    (void)context;
    const LapackPlan *plan = call->state;
    if (plan->batch_count == 0)
        return STATUS_OK;
    int64_t bytes = max_int(plan->operands[0].stride, plan->results[0].stride);
    int64_t grain = divide_up(BYTES_IN_A_GRAIN, max_int(bytes, 1));
    ThreadPool *pool =
        bytes <= LARGEST_SHARED_BYTES && plan->batch_count > grain ? call->pool : NULL;

    LapackArguments args = plan->args;
    LapackBatch batch = {call, .workspace_size = place_workspaces(&args, NULL)};
    batch.workspaces =
        memory_allocate_aligned(batch.workspace_size * (pool ? thread_pool_size(pool) : 1));
    if (!batch.workspaces)
        return status_out_of_memory();
    thread_pool_run(pool, plan->batch_count, grain, solve_range, &batch);
    memory_free(batch.workspaces);
    return STATUS_OK;
}

static const LapackRoutine *find_routine(const char *target)
{
    if (strcmp(target, perturbed_tridiagonal_solve.name) == 0)
        return &perturbed_tridiagonal_solve;
    if (strncmp(target, "lapack_", strlen("lapack_")) != 0)
        return NULL;
    target += strlen("lapack_");
    const char *letter = *target ? strchr(type_letters, *target++) : NULL;
    for (const LapackRoutine *routine = lapack_routines; letter && routine->name; routine++) {
        const char *name = routine_name(routine, letter_types[letter - type_letters]);
        if (strncmp(target, name, strlen(name)) == 0 && strcmp(target + strlen(name), "_ffi") == 0)
            return routine;
    }
    return NULL;
}

bool lapack_find_target(const char *name, CustomCallTarget *out_target)
{
    const LapackRoutine *routine = find_routine(name);
    if (routine)
        *out_target = (CustomCallTarget){run, instantiate, routine};
    return routine != NULL;
}
