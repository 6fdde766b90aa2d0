/* The product of a matrix in compressed rows with a dense array. Each row of the result is summed
 * in registers, by generated code, and threads share the rows. */
#include "base/integer.h"
#include "cpu/routine.h"
#include "emit/element/lanes.h"
#include "kir/notation.h"

enum {
    SUMS = 4,        /* that are under way at once, which hides an addition's latency */
    LONG_ROW = 32,   /* a shorter one overlaps with the next row instead */
    GRAIN = 1 << 14, /* stored elements, times the vectors that each scales */
};
enum { VALUES, STARTS, COLUMNS, DENSE, RESULT };

typedef struct {
    Routine routine;
    const Kernel *kernel;
    int64_t rows, grain;
} CsrDot;

typedef struct {
    KirBuilder *builder;
    const HloInstruction *dot;
    ElementType sum_type;
    int64_t width; /* of a row of the dense array */
    int lanes;
    int ways;                    /* how many sums share the terms of one element of the result */
    KirValue *row, *begin, *end; /* and the positions of its stored elements */
} CsrEmitter;

static Shape array_shape(const CsrEmitter *emitter, int array)
{
    return array == RESULT ? emitter->dot->shape : emitter->dot->operands[array]->shape;
}

static ElementPlace place_in(const CsrEmitter *emitter, int array, KirValue *position, int count)
{
    KirValue *offset = with_bits(KIR_MUL, position, type_size(array_shape(emitter, array).type));
    return (ElementPlace){.address = add(kir_buffer(emitter->builder, array), offset),
                          .lanes = array >= DENSE ? emitter->lanes : 1,
                          .count = count,
                          .stride = 1};
}

static Element load_as(const CsrEmitter *emitter, int array, KirValue *position, int count,
                       ElementType type)
{
    Element element = element_load(emitter->builder, array_shape(emitter, array).type,
                                   place_in(emitter, array, position, count));
    return element_convert(emitter->builder, element, type);
}

static KirValue *load_index(const CsrEmitter *emitter, int array, KirValue *position, int64_t last)
{
    KirValue *index = load_as(emitter, array, position, 1, TYPE_S64).parts[0];
    if (type_kind(array_shape(emitter, array).type) == KIND_SIGNED)
        index = with_bits(KIR_MAX, index, 0);
    return with_bits(KIR_UMIN, index, last);
}

/* Adds one stored element's multiple of `count` dense columns, from `first` on. */
static void add_terms(const CsrEmitter *emitter, const ElementVariable *sums, KirValue *position,
                      KirValue *first, int count)
{
    KirBuilder *builder = emitter->builder;
    Element value = load_as(emitter, VALUES, position, 1, emitter->sum_type);
    KirValue *column =
        load_index(emitter, COLUMNS, position, array_shape(emitter, DENSE).dims[0] - 1);
    first = add(with_bits(KIR_MUL, column, emitter->width), first);
    for (int done = 0; done < count; done += emitter->lanes, sums++) {
        Element dense = load_as(emitter, DENSE, with_bits(KIR_ADD, first, done),
                                (int)min_int(count - done, emitter->lanes), emitter->sum_type);
        lanes_write(builder, *sums,
                    element_add_term(lanes_read(builder, *sums), element_term(value, dense)));
    }
}

static void emit_columns(const CsrEmitter *emitter, KirValue *first, int count)
{
    static const int64_t zero[2];
    KirBuilder *builder = emitter->builder;
    int vectors = (int)divide_up(count, emitter->lanes), ways = emitter->ways;
    ElementVariable sums[SUMS] = {0};
    for (int i = 0; i < vectors * ways; i++)
        sums[i] = lanes_variable(builder, element_constant(builder, emitter->sum_type, zero),
                                 emitter->lanes);

    KirValue *rest = emitter->begin;
    if (ways > 1) {
        rest = subtract(emitter->end, with_bits(KIR_AND, subtract(emitter->end, rest), ways - 1));
        KirValue *position = kir_for(builder, emitter->begin, rest, ways);
        for (int way = 0; way < ways; way++)
            add_terms(emitter, &sums[way], with_bits(KIR_ADD, position, way), first, count);
        kir_end(builder);
    }
    add_terms(emitter, sums, kir_for(builder, rest, emitter->end, 1), first, count);
    kir_end(builder);

    first = add(with_bits(KIR_MUL, emitter->row, emitter->width), first);
    for (int i = 0, done = 0; i < vectors; i++, done += emitter->lanes) {
        Element sum = lanes_read(builder, sums[i]);
        for (int way = 1; way < ways; way++)
            sum = element_binary(HLO_ADD, sum, lanes_read(builder, sums[way]));
        element_store(builder, element_convert(builder, sum, emitter->dot->shape.type),
                      place_in(emitter, RESULT, with_bits(KIR_ADD, first, done),
                               (int)min_int(count - done, emitter->lanes)));
    }
}

static void emit_rows(CsrEmitter *emitter)
{
    KirBuilder *builder = emitter->builder;
    int64_t stored = array_shape(emitter, VALUES).dims[0];
    emitter->row = kir_for(builder, kir_range_begin(builder), kir_range_end(builder), 1);
    emitter->begin = load_index(emitter, STARTS, emitter->row, stored);
    emitter->end = binary(KIR_MAX, emitter->begin,
                          load_index(emitter, STARTS, with_bits(KIR_ADD, emitter->row, 1), stored));
    int block = SUMS * emitter->lanes, rest = (int)(emitter->width % block);
    KirValue *whole = integer(emitter->row, emitter->width - rest);
    if (emitter->width >= block) {
        emit_columns(emitter, kir_for(builder, integer(whole, 0), whole, block), block);
        kir_end(builder);
    }
    if (rest > 0)
        emit_columns(emitter, whole, rest);
    kir_end(builder);
}

typedef struct {
    KernelCode *code;
    void *const *buffers;
} CsrRun;

static void run_rows(void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const CsrRun *run = context;
    run->code(run->buffers, begin, end);
}

RoutineRun IN_RUNTIME(run_csr_dot);
void run_csr_dot(const Routine *routine, void *const *buffers, ThreadPool *pool)
{
    const CsrDot *plan = (const CsrDot *)routine;
    thread_pool_run(pool, plan->rows, plan->grain, run_rows,
                    &(CsrRun){plan->kernel->code, buffers});
}

static void freeze_csr_dot(Image *image, void *place)
{
    CsrDot *plan = routine_adopt(image, place, sizeof *plan, "run_csr_dot");
    kernel_freeze(image, &plan->kernel);
}

Status routine_csr_dot(const RoutineContext *context, const HloInstruction *instruction,
                       const Routine **out_routine)
{
    ElementType type = instruction->shape.type;
    int64_t rows = instruction->shape.dims[0],
            stored = instruction->operands[VALUES]->shape.dims[0];
    Arena *arena = arena_create_child(context->arena);
    CsrEmitter emitter = {.builder = code_module_builder(context->code, arena, "csr_dot"),
                          .dot = instruction,
                          .sum_type = type_is_float(type) && type != TYPE_F64 ? TYPE_F32 : type,
                          .width = shape_element_count(instruction->shape) / rows,
                          .lanes = 1};
    int most_lanes =
        context->target->vector_bytes / kir_scalar_size(element_scalar(emitter.sum_type));
    while (emitter.lanes < min_int(emitter.width, most_lanes))
        emitter.lanes *= 2;
    int64_t vectors = divide_up(emitter.width, emitter.lanes), length = divide_up(stored, rows);
    emitter.ways = vectors == 1 && length >= LONG_ROW ? SUMS : 1;
    emit_rows(&emitter);

    CsrDot *plan = ARENA_NEW(context->arena, CsrDot);
    *plan =
        (CsrDot){.routine = {run_csr_dot,
                             .work = min_int(stored, INT32_MAX) * min_int(emitter.width, INT32_MAX),
                             freeze_csr_dot},
                 .rows = rows,
                 .grain = divide_up(divide_up(GRAIN, length), vectors)};
    *out_routine = &plan->routine;
    Status status = code_module_add(context->code, kir_function(emitter.builder), &plan->kernel);
    arena_destroy(arena);
    return status;
}
