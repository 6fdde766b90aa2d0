/* Plans a call when its program is compiled, and runs it over its batch. */
#include "runtime/calls/lapack/lapack.h"

#include <math.h>
#include <stdio.h>

#include "base/integer.h"
#include "base/memory.h"
#include "base/text.h"
#include "eval/number.h"
#include "hlo/analysis/match.h"

enum { BYTES_IN_A_GRAIN = 8 * 1024 }; /* of the matrices of a batch that threads share */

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

static Status load_function(int type_index, const char *name, const FortranFunction **out_function)
{
    char typed[16];
    snprintf(typed, sizeof typed, "%c%s", type_letters[type_index], name);
    return lapack_load_function(typed, out_function);
}

static Status plan_call(const LapackRoutine *routine, const CustomCall *call, LapackPlan *plan)
{
    int index = find_type(routine, call);
    TRY(lapack_match_call(routine, letter_types[index], call, plan));
    if (routine == &perturbed_tridiagonal_solve || plan->batch_count == 0)
        return STATUS_OK;
    LapackArguments *args = &plan->args;
    TRY(load_function(index, routine_name(routine, args->type), &args->function));
    const LapackBlocking *blocking = routine->blocking;
    plan->is_blocked = blocking && blocking->prepare(args);
    for (int i = 0; plan->is_blocked && i < LAPACK_MOST_HELPERS && blocking->helpers[i]; i++)
        TRY(load_function(index, blocking->helpers[i], &args->helpers[i]));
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
    ThreadPool *pool; /* for one problem */
    char *workspaces;
    int64_t workspace_size, workspace_count; /* one for each worker, or else for each problem */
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
    int64_t workspace = batch->workspace_count == plan->batch_count ? begin : worker;
    place_workspaces(&args, batch->workspaces + workspace * batch->workspace_size);
    args.pool = batch->pool;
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
        if (!plan->is_blocked || !plan->routine->blocking->run(&args))
            plan->routine->run(&args);
    }
}

static int64_t grain_of(const LapackPlan *plan)
{
    int64_t bytes = max_int(plan->operands[0].stride, plan->results[0].stride);
    return divide_up(BYTES_IN_A_GRAIN, max_int(bytes, 1));
}

CustomCallRun IN_RUNTIME(run_lapack);
Status run_lapack(const void *context, const CustomCall *call)
{
    (void)context;
    const LapackPlan *plan = call->state;
    if (plan->batch_count == 0)
        return STATUS_OK;
    int64_t grain = grain_of(plan);
    bool shares_a_problem =
        plan->is_blocked && plan->batch_count < 2 * (int64_t)thread_pool_size(call->pool);
    ThreadPool *pool = !shares_a_problem && plan->batch_count > grain ? call->pool : NULL;

    LapackArguments args = plan->args;
    LapackBatch batch = {call, shares_a_problem ? call->pool : NULL, call->workspace,
                         .workspace_size = place_workspaces(&args, NULL),
                         .workspace_count = min_int(thread_pool_size(pool), plan->batch_count)};
    if (!call->workspace)
        batch.workspaces = memory_allocate_aligned(batch.workspace_size * batch.workspace_count);
    if (!batch.workspaces)
        return status_out_of_memory();
    lapack_share(pool, plan->batch_count, grain, solve_range, &batch);
    if (!call->workspace)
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
        *out_target = (CustomCallTarget){run_lapack, instantiate, routine};
    return routine != NULL;
}

static Status plan_linked(const CustomCall *call, Arena *arena, int thread_count, void **out_state,
                          int64_t *out_workspace_size)
{
    TRY(instantiate(find_routine(call->instruction->attributes.custom_call->target), call, arena,
                    out_state));
    LapackPlan plan = *(const LapackPlan *)*out_state;
    int64_t count =
        plan.batch_count > grain_of(&plan) ? min_int(thread_count, plan.batch_count) : 1;
    *out_workspace_size = count * place_workspaces(&plan.args, NULL);
    return STATUS_OK;
}

static void link_function(Image *image, ElementType type, const char *name,
                          const FortranFunction **place)
{
    int index = 0;
    while (letter_types[index] != type)
        index++;
    if (*place)
        image_link(image, (ImageLink){(void *)place, text_format(image->arena, "%c%s_",
                                                                 type_letters[index], name)});
}

static void freeze_plan(Image *image, void *place)
{
    LapackPlan *plan = image_adopt(image, place, sizeof *plan);
    const LapackRoutine *routine = plan->routine;
    LapackArguments *args = &plan->args;
    IMAGE_CLEAR_PADDING(plan);
    link_function(image, args->type, routine_name(routine, args->type), &args->function);
    for (int i = 0; routine->blocking && i < LAPACK_MOST_HELPERS; i++)
        link_function(image, args->type, routine->blocking->helpers[i], &args->helpers[i]);
    if (routine == &perturbed_tridiagonal_solve)
        image_name(image, &plan->routine, "perturbed_tridiagonal_solve");
    else
        image_link(image,
                   (ImageLink){&plan->routine, RUNTIME_PREFIX "lapack_routines",
                               .addend = (const char *)routine - (const char *)lapack_routines});
}

const LinkedTargets lapack_linked_targets = {plan_linked, "run_lapack", freeze_plan};

static bool describe_layouts(LapackPlan *plan, LapackArray *arrays, int count,
                             const Literal *leaves, const IntList *layouts)
{
    for (int i = 0; layouts && i < count; i++) {
        LapackArray *array = &arrays[i];
        if (array->leaf < 0 || layouts[array->leaf].count == 0)
            continue;
        IntList layout = layouts[array->leaf];
        int rank = leaves[array->leaf].shape.rank;
        if (layout.count != rank)
            return false;
        array->is_swapped = array->rank == 2 && layout.at[0] == rank - 2;
        plan->has_swapped_layout |= array->is_swapped;
        for (int d = 0; d < rank; d++)
            if (layout.at[array->is_swapped && d < 2 ? 1 - d : d] != rank - 1 - d)
                return false;
    }
    return true;
}

bool lapack_describe_call(const HloInstruction *call, LapackPlan *out_plan)
{
    const LapackRoutine *routine = find_routine(call->attributes.custom_call->target);
    Literal operands[LAPACK_MOST_ARRAYS], results[LAPACK_MOST_ARRAYS];
    CustomCall shapes = {call, call->operand_count,
                         shape_is_tuple(call->shape) ? call->shape.rank : 1, operands, results};
    if (!routine || call->attributes.custom_call->has_effect ||
        max_int(shapes.operand_count, shapes.result_count) > LAPACK_MOST_ARRAYS)
        return false;
    for (int i = 0; i < shapes.operand_count; i++)
        operands[i] = (Literal){call->operands[i]->shape};
    for (int i = 0; i < shapes.result_count; i++)
        results[i] = (Literal){match_result_shape(call, i)};
    Status status =
        lapack_match_call(routine, letter_types[find_type(routine, &shapes)], &shapes, out_plan);
    bool matches = !status_failed(status);
    status_free(status);
    const HloCustomCall *attributes = call->attributes.custom_call;
    return matches &&
           describe_layouts(out_plan, out_plan->operands, out_plan->operand_count, operands,
                            attributes->operand_layouts) &&
           describe_layouts(out_plan, out_plan->results, out_plan->result_count, results,
                            attributes->result_layouts);
}
