/* Runs a Fourier plan's steps on the thread pool. */
#include <pthread.h>
#include <stdatomic.h>

#include "base/float_mode.h"
#include "base/integer.h"
#include "base/memory.h"
#include "cpu/routine.h"
#include "cpu/routines/fft/plan.h"

enum { NUMBERS_PER_TASK = 8192, WORK_PER_NUMBER = 20 };

/* The one part that a run changes. */
typedef struct {
    pthread_mutex_t lock;
    atomic_bool is_done;
} Preparation;

typedef struct {
    Routine base;
    const FftKernels *kernels;
    FftPlan plan;
    const char *family;       /* as in CpuTarget */
    Preparation *preparation; /* NULL in an object file, whose tables are filled in */
    /* The scratch block holds both spare arrays, and then each worker's vectors. */
    int64_t other_spare_offset, work_offset, work_size;
} Fft;

typedef struct {
    const Fft *fft;
    const FftStep *step;
    void *arrays[ARRAY_COUNT];
    char *work;
} FftRun;

static void run_range(void *context, int64_t begin, int64_t end, int worker)
{
    const FftRun *run = context;
    const FftStep *step = run->step;
    const FftKernels *kernels = run->fft->kernels;
    void *source = run->arrays[step->source], *target = run->arrays[step->target];
    if (step->is_copy)
        kernels->copy(&step->copy, source, target, begin, end);
    else
        kernels->pass(&step->pass, source, target, begin, end,
                      run->work + worker * run->fft->work_size);
}

static void run_chain(const Fft *fft, const FftChain *chain, void *operand, void *result,
                      char *scratch, ThreadPool *pool)
{
    FftRun run = {fft,
                  NULL,
                  {operand, result, scratch, scratch + fft->other_spare_offset},
                  scratch + fft->work_offset};
    for (int i = 0; i < chain->steps.count; i++) {
        const FftStep *step = run.step = &chain->steps.at[i];
        int64_t count = step->is_copy ? step->copy.outer * step->copy.target_count
                                      : divide_up(step->pass.line_count, fft->plan.lanes);
        int64_t size = step->is_copy ? step->copy.inner : step->pass.length * fft->plan.lanes;
        thread_pool_run(pool, count, divide_up(NUMBERS_PER_TASK, size), run_range, &run);
    }
}

static void find_places(const FftChain *chain)
{
    for (int i = 0; i < chain->steps.count; i++)
        if (!chain->steps.at[i].is_copy)
            fft_find_places(&chain->steps.at[i].pass, chain->steps.at[i].places);
}

static void prepare(const Fft *fft, char *scratch, ThreadPool *pool)
{
    const FftPlan *plan = &fft->plan;
    for (int i = 0; i < plan->tables.count; i++)
        fft_table_fill(&plan->tables.at[i]);
    for (int i = 0; i < plan->filters.count; i++) {
        const FftChain *filter = &plan->filters.at[i];
        find_places(filter);
        run_chain(fft, filter, filter->table, filter->table, scratch, pool);
    }
    find_places(&plan->chain);
}

RoutineRun IN_RUNTIME(run_prepared_fft);
void run_prepared_fft(const Routine *routine, void *const *buffers, ThreadPool *pool)
{
    const Fft *fft = (const Fft *)routine;
    run_chain(fft, &fft->plan.chain, buffers[0], buffers[1], buffers[2], pool);
}

static void run_fft(const Routine *routine, void *const *buffers, ThreadPool *pool)
{
    const Fft *fft = (const Fft *)routine;
    Preparation *preparation = fft->preparation;
    if (!atomic_load(&preparation->is_done)) {
        pthread_mutex_lock(&preparation->lock);
        if (!atomic_load(&preparation->is_done))
            prepare(fft, buffers[2], pool);
        atomic_store(&preparation->is_done, true);
        pthread_mutex_unlock(&preparation->lock);
    }
    run_prepared_fft(routine, buffers, pool);
}

/* The filters go through this processor's own kernels. A lane's arithmetic is the same in all. */
static void prepare_here(Arena *arena, Fft fft)
{
    CpuTarget here;
    if (fft.plan.filters.count > 0) {
        Status status = cpu_target_detect(ISA_NATIVE, 1, &here);
        if (status_failed(status))
            arena_abandon(status);
        fft.kernels = fft.plan.is_double ? here.fft_f64 : here.fft_f32;
        fft.work_size = fft.work_size / fft.plan.lanes * fft.kernels->lanes;
        fft.plan.lanes = fft.kernels->lanes;
    }
    Arena *scratch = arena_create_child(arena);
    char *block = arena_allocate(scratch, fft.work_offset + fft.work_size, 1);
    FloatMode saved = float_mode_enter();
    prepare(&fft, block, NULL);
    float_mode_restore(saved);
    arena_destroy(scratch);
}

static void freeze_table(Image *image, const FftPlan *plan, const void **place)
{
    for (const FftTable *table = plan->tables.at; table < plan->tables.at + plan->tables.count;
         table++)
        if (*place == table->numbers)
            image_adopt_constants(image, place, table->count * (table->is_double ? 16 : 8));
}

static void freeze_step(Image *image, const FftPlan *plan, FftStep *step)
{
    step->places = NULL;
    IMAGE_CLEAR_PADDING(step);
    if (step->is_copy) {
        IMAGE_CLEAR_PADDING(&step->copy);
        freeze_table(image, plan, &step->copy.factors);
        return;
    }
    IMAGE_CLEAR_PADDING(&step->pass);
    image_adopt_constants(image, &step->pass.places, (step->pass.length + 1) * sizeof(int64_t));
    freeze_table(image, plan, &step->pass.roots);
    freeze_table(image, plan, &step->pass.chirp);
    freeze_table(image, plan, &step->pass.filter);
}

static void freeze_fft(Image *image, void *place)
{
    Fft *fft = routine_adopt(image, place, sizeof *fft, "run_prepared_fft");
    prepare_here(image->arena, *fft);
    FftPlan plan = fft->plan;
    image_name(image, &fft->kernels,
               text_format(image->arena, "fft_f%d_%s", plan.is_double ? 64 : 32, fft->family));
    fft->plan = (FftPlan){.lanes = plan.lanes, .chain = plan.chain};
    fft->family = NULL;
    fft->preparation = NULL;
    IMAGE_CLEAR_PADDING(fft);
    FftStep *steps =
        image_adopt(image, &fft->plan.chain.steps.at, plan.chain.steps.count * sizeof *steps);
    for (int i = 0; i < plan.chain.steps.count; i++)
        freeze_step(image, &plan, &steps[i]);
}

Status routine_fft(const RoutineContext *context, const HloInstruction *instruction,
                   const Routine **out_routine)
{
    ElementType part = type_real_part(instruction->shape.type);
    int64_t size = type_size(part);
    Fft *fft = ARENA_NEW(context->arena, Fft);
    fft->kernels = part == TYPE_F64 ? context->target->fft_f64 : context->target->fft_f32;
    if (!fft->kernels)
        return hlo_error(instruction, CODE_UNIMPLEMENTED, "there is no code for this processor");
    /* This leaves room for the padding and the sums below. */
    if (shape_element_count(instruction->shape) > INT64_C(1) << 48)
        return hlo_error(instruction, CODE_RESOURCE_EXHAUSTED, "its arrays are too large");
    FftPlan *plan = &fft->plan;
    *plan = (FftPlan){context->arena, part == TYPE_F64, fft->kernels->lanes};
    fft_plan(plan, instruction);

    fft->family = context->target->family;
    fft->preparation = ARENA_NEW(context->arena, Preparation);
    *fft->preparation = (Preparation){PTHREAD_MUTEX_INITIALIZER};
    fft->other_spare_offset = round_up(plan->array_counts[ARRAY_SPARE] * size, MEMORY_ALIGNMENT);
    fft->work_offset = fft->other_spare_offset +
                       round_up(plan->array_counts[ARRAY_OTHER_SPARE] * size, MEMORY_ALIGNMENT);
    fft->work_size = plan->work_count * 2 * plan->lanes * size;
    fft->base =
        (Routine){run_fft, fft->work_offset + context->target->thread_count * fft->work_size,
                  .freeze = freeze_fft};
    for (int i = 0; i < plan->chain.steps.count; i++)
        fft->base.work += WORK_PER_NUMBER * plan->chain.steps.at[i].target_count;
    *out_routine = &fft->base;
    return STATUS_OK;
}
