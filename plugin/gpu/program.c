#include "gpu/program.h"

#include "base/memory.h"
#include "gpu/cuda/image.h"
#include "gpu/kernels/access.h"

/* What one run at a time may use. */
typedef struct ProgramInstance {
    struct ProgramInstance *next;
    Slot slots[];
} ProgramInstance;

/* The program on one card. */
typedef struct Residence {
    struct Residence *next;
    Device *device;
    CUmodule *modules;
    void *constants;
    ProgramInstance *idle_instances;
    CUfunction kernels[];
} Residence;

typedef struct {
    pthread_mutex_t lock;
    Residence *first;
} Residences;

typedef struct {
    Thunk thunk;
    Plan plan;
    GpuGenerator generator;
    const StreamSchedule *entry;
    Code code;
    const char *library_folders;
    bool uses_graphs;
    Residences *residences;
} GpuProgram;

/* Residences. Their card's context is current. */

static void destroy_residence(const GpuProgram *program, Residence *residence)
{
    for (ProgramInstance *instance = residence->idle_instances, *next; instance; instance = next) {
        next = instance->next;
        for (Slot *slot = instance->slots; slot < instance->slots + program->generator.slot_count;
             slot++) {
            if (slot->contents)
                slot->empty(slot->contents);
            memory_free(slot->contents);
        }
        memory_free(instance);
    }
    for (int i = 0; i < program->code.count && residence->modules[i]; i++)
        cuda.cuModuleUnload(residence->modules[i]);
    device_free(residence->device, residence->constants, program->plan.constants_size);
    memory_free(residence);
}

static void destroy_program(void *object)
{
    const GpuProgram *program = object;
    for (Residence *residence = program->residences->first, *next; residence; residence = next) {
        next = residence->next;
        bool is_current = cuda.cuCtxPushCurrent(residence->device->card->context) == CUDA_SUCCESS;
        destroy_residence(program, residence);
        if (is_current)
            cuda.cuCtxPopCurrent(&(CUcontext){0});
    }
}

static Status move_in(const GpuProgram *program, Residence *residence, Queues *queues)
{
    const GpuGenerator *generator = &program->generator;
    for (Library library = 0; library < LIBRARY_COUNT; library++)
        if (generator->needs[library])
            TRY(cuda_load(library, program->library_folders));
    for (int i = 0; i < program->code.count; i++)
        TRY(image_load(program->code.modules[i], &residence->modules[i]));
    for (int i = 0; i < generator->kernels.count; i++)
        TRY(CUDA(cuModuleGetFunction, &residence->kernels[i],
                 residence->modules[program->code.homes[i]], generator->kernels.at[i]->name));
    if (program->plan.constants_size == 0)
        return STATUS_OK;
    TRY(device_allocate(residence->device, program->plan.constants_size, &residence->constants));
    return queues_upload(queues, (CUdeviceptr)residence->constants, program->plan.constants,
                         program->plan.constants_size);
}

static Status find_residence(const GpuProgram *program, Device *device, Queues *queues,
                             Residence **out_residence)
{
    Residence *residence = program->residences->first;
    while (residence && residence->device != device)
        residence = residence->next;
    if ((*out_residence = residence))
        return STATUS_OK;
    int kernel_count = program->generator.kernels.count;
    residence = memory_allocate_zeroed(1, sizeof *residence + kernel_count * sizeof(CUfunction) +
                                              program->code.count * sizeof(CUmodule));
    if (!residence)
        return status_out_of_memory();
    *residence = (Residence){program->residences->first, device,
                             (CUmodule *)(residence->kernels + kernel_count)};
    Status status = move_in(program, residence, queues);
    if (status_failed(status))
        destroy_residence(program, residence);
    else
        *out_residence = program->residences->first = residence;
    return status;
}

static Status take_instance(const GpuProgram *program, const GpuRun *run, Residence **out_residence,
                            ProgramInstance **out_instance)
{
    TRY(find_residence(program, run->execution.device, run->queues, out_residence));
    ProgramInstance *instance = (*out_residence)->idle_instances;
    if (instance)
        (*out_residence)->idle_instances = instance->next;
    else
        instance = memory_allocate_zeroed(1, sizeof *instance +
                                                 program->generator.slot_count * sizeof(Slot));
    *out_instance = instance;
    return instance ? STATUS_OK : status_out_of_memory();
}

/* Running */

static int64_t parameter_size(const GpuProgram *program, int index)
{
    return shape_byte_size(program->generator.module->entry->parameters.at[index]->shape);
}

/* Kernels count on aligned arrays. An argument that is a part of another may have to be copied. */
static Status align_parameters(const GpuProgram *program, const GpuRun *run, char **table)
{
    for (int i = 0; i < program->plan.parameter_count; i++) {
        int64_t size = parameter_size(program, i);
        CUdeviceptr given = (CUdeviceptr)table[i];
        if (given % WIDEST_ACCESS == 0 || size == 0)
            continue;
        TRY(device_allocate(run->execution.device, size, (void **)&table[i]));
        TRY(CUDA(cuMemcpyDtoDAsync, (CUdeviceptr)table[i], given, (size_t)size, run_stream(run)));
    }
    return STATUS_OK;
}

static Status run_entry(const GpuProgram *program, const Execution *execution, char **table)
{
    GpuRun run = {*execution, .uses_graphs = program->uses_graphs};
    Residence *residence = NULL;
    ProgramInstance *instance = NULL;
    TRY(card_enter(execution->device->card, &run.queues));
    pthread_mutex_lock(&program->residences->lock);
    Status status = take_instance(program, &run, &residence, &instance);
    pthread_mutex_unlock(&program->residences->lock);
    if (!instance)
        return card_leave(run.queues, status);

    run.kernels = residence->kernels;
    run.slots = instance->slots;
    table[program->plan.parameter_count + program->plan.result_count + ALLOCATION_CONSTANTS] =
        residence->constants;
    status = align_parameters(program, &run, table);
    if (!status_failed(status))
        status = schedule_run(program->entry, &run, table);
    status = card_leave(run.queues, status);

    pthread_mutex_lock(&program->residences->lock);
    instance->next = residence->idle_instances;
    residence->idle_instances = instance;
    pthread_mutex_unlock(&program->residences->lock);
    return status;
}

static Status run_program(const Thunk *thunk, const Execution *execution)
{
    const GpuProgram *program = (const GpuProgram *)thunk;
    size_t size = (program->plan.parameter_count + program->plan.result_count + EXTRA_ALLOCATIONS) *
                  sizeof(char *);
    char **table = memory_allocate(size);
    if (!table)
        return status_out_of_memory();
    memcpy((void *)table, (const void *)execution->allocations, size);
    Status status = run_entry(program, execution, table);
    for (int i = 0; i < program->plan.parameter_count; i++)
        if (table[i] != execution->allocations[i])
            device_free(execution->device, table[i], parameter_size(program, i));
    memory_free((void *)table);
    return status;
}

void program_install(const GpuGenerator *generator, const StreamSchedule *entry, Code code,
                     const Options *options, Plan *plan)
{
    Arena *arena = generator->arena;
    GpuProgram *program = ARENA_NEW(arena, GpuProgram);
    *program = (GpuProgram){{run_program, NULL, plan->root->id},
                            *plan,
                            *generator,
                            entry,
                            code,
                            arena_string(arena, options->cuda, strlen(options->cuda)),
                            options->graphs,
                            ARENA_NEW(arena, Residences)};
    *program->residences = (Residences){PTHREAD_MUTEX_INITIALIZER};
    arena_defer(arena, destroy_program, program);
    plan->root = &program->thunk;
}
