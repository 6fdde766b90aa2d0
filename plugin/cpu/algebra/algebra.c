/* Takes a batch through a method, a group of as many problems as there are lanes at a time. */
#include "cpu/algebra/algebra.h"

#include "base/integer.h"
#include "base/memory.h"
#include "cpu/algebra/problem.h"
#include "cpu/algebra/transfer.h"

enum {
    FEWEST_BATCHED = 4,
    /* In instructions. These are estimates, as the scheduler's are. */
    WORK_WORTH_A_THREAD = 20000,
    MOST_WORK_IN_A_LOOP = 1000000, /* of a batch; with more, it is better shared among threads */
};

bool algebra_suits_routine(const HloInstruction *instruction, bool is_for_object)
{
    AlgebraProblem problem;
    if (!algebra_describe(instruction, &problem))
        return false;
    bool repays = problem.count > 1 || (is_for_object && instruction->op == HLO_CUSTOM_CALL);
    return problem.count >= FEWEST_BATCHED ||
           problem.order <= (repays ? problem.limits.alone : problem.limits.once);
}

bool algebra_suits_loop(const HloInstruction *instruction)
{
    AlgebraProblem problem;
    return algebra_describe(instruction, &problem) && problem.order <= problem.limits.alone &&
           capped_product(problem.count, problem.work) <= MOST_WORK_IN_A_LOOP;
}

static LaneSpace workspace_for(KirBuilder *builder, const CpuTarget *target,
                               const AlgebraProblem *problem, KirValue *scratch)
{
    KirScalar scalar = element_scalar(problem->type);
    int lanes = target->vector_bytes / kir_scalar_size(scalar);
    while (lanes > problem->count)
        lanes /= 2;
    return (LaneSpace){
        builder, {scalar, lanes}, problem->order <= problem->limits.unrolled, scratch};
}

/* One group */

static KirValue *group_address(const AlgebraPort *port, const Array *array, KirValue *first)
{
    int64_t size = port->rows * port->columns * type_size(port->type);
    return add(array->address, with_bits(KIR_MUL, first, size));
}

static Shape flat_shape(const AlgebraPort *port, int64_t *size)
{
    *size = port->rows * port->columns;
    return (Shape){port->type, 1, .dims = size};
}

static void take_elements(LaneGrid words, const AlgebraPort *port, const Array *array)
{
    KirBuilder *builder = words.space->builder;
    int64_t size, parts = type_is_complex(port->type) ? 2 : 1;
    const Element *elements =
        emit_unpack(kir_arena(builder), builder, array, flat_shape(port, &size));
    FOR_EACH (words.space, i, words.rows)
        real_set(words, i, elements[i->bits / parts].parts[i->bits % parts]);
}

static void give_elements(LaneGrid words, const AlgebraPort *port, Array *array)
{
    int64_t parts = type_is_complex(port->type) ? 2 : 1;
    array->elements = ARENA_ARRAY(kir_arena(words.space->builder), Element, words.rows->bits);
    array->is_stale = true;
    FOR_EACH (words.space, i, words.rows) {
        Element *element = &array->elements[i->bits / parts];
        element->type = port->type;
        element->parts[i->bits % parts] = convert(real_get(words, i), element_scalar(port->type));
    }
}

/* With no `first` problem there is only one, whose arrays are in registers. */
static void emit_group(LaneSpace *space, const AlgebraProblem *problem, Array *const *arrays,
                       KirValue *first)
{
    LaneGrid grids[MOST_PORTS], words[MOST_PORTS];
    for (int i = 0; i < problem->port_count; i++) {
        const AlgebraPort *port = &problem->ports[i];
        bool is_operand = i < problem->operand_count, is_complex = type_is_complex(port->type);
        int64_t rows = port->is_unused ? 0 : port->rows;
        if (!is_operand && port->source >= 0) {
            grids[i] = grids[port->source], words[i] = words[port->source];
            continue;
        }
        LaneGrid stored = port->is_column_major
                              ? grid_create(space, port->columns, rows, is_complex)
                              : grid_create(space, rows, port->columns, is_complex);
        grids[i] = port->is_column_major ? grid_transposed(stored) : stored;
        words[i] = grid_words(stored);
        if (is_operand && first)
            transfer_in(words[i], group_address(port, arrays[i], first));
        else if (is_operand)
            take_elements(words[i], port, arrays[i]);
    }
    problem->method(grids, problem->options);
    for (int i = problem->operand_count; i < problem->port_count; i++) {
        const AlgebraPort *port = &problem->ports[i];
        *arrays[i] = (Array){arrays[i]->address};
        if (!port->is_unused && first)
            transfer_out(words[i], group_address(port, arrays[i], first), port->type == TYPE_S32);
        else if (!port->is_unused)
            give_elements(words[i], port, arrays[i]);
    }
}

/* The last group overlaps the one before it, so as to be whole. They agree on what they share. */
static void emit_groups(LaneSpace *space, const AlgebraProblem *problem, Array *const *arrays,
                        KirValue *begin, KirValue *end)
{
    int lanes = space->word.lanes;
    KirValue *first = with_bits(KIR_MUL, kir_for(space->builder, begin, end, 1), lanes);
    emit_group(space, problem, arrays, with_bits(KIR_MIN, first, problem->count - lanes));
    kir_end(space->builder);
}

/* In a loop's kernel */

int64_t algebra_emit(KirBuilder *builder, const CpuTarget *target,
                     const HloInstruction *instruction, Array *const *arrays, KirValue *scratch)
{
    AlgebraProblem problem;
    algebra_describe(instruction, &problem);
    LaneSpace space = workspace_for(builder, target, &problem, scratch);
    if (problem.count == 1 && space.is_unrolled) {
        emit_group(&space, &problem, arrays, NULL);
        return 0;
    }
    for (int i = 0; i < problem.operand_count; i++)
        emit_spill(builder, arrays[i], instruction->operands[i]->shape);
    emit_groups(&space, &problem, arrays, space_index(&space, 0),
                space_index(&space, divide_up(problem.count, space.word.lanes)));
    kir_fence(builder);
    return space.scratch_size;
}

static Array **buffer_arrays(KirBuilder *builder)
{
    Array **arrays = ARENA_ARRAY(kir_arena(builder), Array *, MOST_PORTS);
    for (int i = 0; i < MOST_PORTS; i++)
        arrays[i] = ARENA_COPY(kir_arena(builder), &(Array){kir_buffer(builder, i)}, 1);
    return arrays;
}

int64_t algebra_scratch_size(Arena *arena, const HloInstruction *instruction)
{
    AlgebraProblem problem;
    algebra_describe(instruction, &problem);
    if (problem.order <= problem.limits.unrolled)
        return 0;
    Arena *trial = arena_create_child(arena);
    KirBuilder *builder = kir_builder_create(trial, "trial");
    CpuTarget widest = {.vector_bytes = KIR_MAX_LANES * sizeof(float)};
    int64_t size = algebra_emit(builder, &widest, instruction, buffer_arrays(builder),
                                kir_buffer(builder, MOST_PORTS));
    arena_destroy(trial);
    return size;
}

/* As a routine */

typedef struct {
    Routine routine;
    const Kernel *kernel;
    int port_count;
    int64_t group_count, grain;
    int64_t workspace_size, workspace_count; /* one for each thread, or else for each group */
} AlgebraRoutine;

typedef struct {
    const AlgebraRoutine *algebra;
    void *const *buffers;
} AlgebraCall;

static void solve_groups(void *context, int64_t begin, int64_t end, int worker)
{
    const AlgebraCall *call = context;
    const AlgebraRoutine *algebra = call->algebra;
    int64_t workspace = algebra->workspace_count == algebra->group_count ? begin : worker;
    void *buffers[MOST_PORTS + 1];
    memcpy((void *)buffers, (const void *)call->buffers, algebra->port_count * sizeof *buffers);
    buffers[MOST_PORTS] =
        (char *)call->buffers[algebra->port_count] + workspace * algebra->workspace_size;
    algebra->kernel->code(buffers, begin, end);
}

RoutineRun IN_RUNTIME(run_algebra);
void run_algebra(const Routine *routine, void *const *buffers, ThreadPool *pool)
{
    const AlgebraRoutine *algebra = (const AlgebraRoutine *)routine;
    thread_pool_run(pool, algebra->group_count, algebra->grain, solve_groups,
                    &(AlgebraCall){algebra, buffers});
}

static void freeze_algebra(Image *image, void *place)
{
    AlgebraRoutine *algebra = routine_adopt(image, place, sizeof *algebra, "run_algebra");
    IMAGE_CLEAR_PADDING(algebra);
    kernel_freeze(image, &algebra->kernel);
}

Status routine_algebra(const RoutineContext *context, const HloInstruction *instruction,
                       const Routine **out_routine)
{
    AlgebraProblem problem;
    algebra_describe(instruction, &problem);
    Arena *arena = arena_create_child(context->arena);
    KirBuilder *builder = code_module_builder(context->code, arena, "algebra");
    LaneSpace space =
        workspace_for(builder, context->target, &problem, kir_buffer(builder, MOST_PORTS));
    emit_groups(&space, &problem, buffer_arrays(builder), kir_range_begin(builder),
                kir_range_end(builder));

    AlgebraRoutine *algebra = ARENA_NEW(context->arena, AlgebraRoutine);
    int64_t groups = divide_up(problem.count, space.word.lanes);
    *algebra = (AlgebraRoutine){.port_count = problem.port_count,
                                .group_count = groups,
                                .grain = divide_up(WORK_WORTH_A_THREAD, problem.work),
                                .workspace_size = round_up(space.scratch_size, MEMORY_ALIGNMENT),
                                .workspace_count = min_int(groups, context->target->thread_count)};
    algebra->routine = (Routine){run_algebra, algebra->workspace_count * algebra->workspace_size,
                                 capped_product(problem.count, problem.work), freeze_algebra};
    *out_routine = &algebra->routine;
    Status status = code_module_add(context->code, kir_function(builder), &algebra->kernel);
    arena_destroy(arena);
    return status;
}
