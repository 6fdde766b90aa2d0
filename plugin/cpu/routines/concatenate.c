/* A concatenation of too many operands to fuse. Each is copied, row by row. */
#include "base/integer.h"
#include "cpu/routine.h"

enum { GRAIN_BYTES = 128 << 10 };

typedef struct {
    Routine routine;
    int operand_count;
    int64_t row_count;
    int64_t *starts; /* of each operand in a row of the result, in bytes; and then the row's end */
} Concatenation;

typedef struct {
    const Concatenation *plan;
    void *const *buffers;
} Copying;

/* Items are (row, operand) pairs, in the result's order. */
static void copy_pieces(void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const Copying *copying = context;
    const int64_t *starts = copying->plan->starts;
    int count = copying->plan->operand_count;
    char *result = copying->buffers[count];
    for (int64_t item = begin, row = begin / count, k = begin % count; item < end; item++) {
        int64_t size = starts[k + 1] - starts[k];
        memcpy(result + row * starts[count] + starts[k], (char *)copying->buffers[k] + row * size,
               size);
        if (++k == count) {
            k = 0;
            row++;
        }
    }
}

RoutineRun IN_RUNTIME(run_concatenation);
void run_concatenation(const Routine *routine, void *const *buffers, ThreadPool *pool)
{
    const Concatenation *plan = (const Concatenation *)routine;
    int64_t piece = divide_up(plan->starts[plan->operand_count], plan->operand_count);
    thread_pool_run(pool, plan->row_count * plan->operand_count, divide_up(GRAIN_BYTES, piece),
                    copy_pieces, &(Copying){plan, buffers});
}

static void freeze_concatenation(Image *image, void *place)
{
    Concatenation *plan = routine_adopt(image, place, sizeof *plan, "run_concatenation");
    IMAGE_CLEAR_PADDING(plan);
    image_adopt(image, &plan->starts, (plan->operand_count + 1) * sizeof *plan->starts);
}

Status routine_concatenate(const RoutineContext *context, const HloInstruction *instruction,
                           const Routine **out_routine)
{
    Concatenation *plan = ARENA_NEW(context->arena, Concatenation);
    *plan = (Concatenation){
        {run_concatenation, .work = shape_element_count(instruction->shape), freeze_concatenation},
        instruction->operand_count,
        1,
        ARENA_ARRAY(context->arena, int64_t, instruction->operand_count + 1)};
    for (int d = 0; d < instruction->attributes.dimension; d++)
        plan->row_count *= instruction->shape.dims[d];
    for (int k = 0; k < instruction->operand_count; k++)
        plan->starts[k + 1] =
            plan->starts[k] + shape_byte_size(instruction->operands[k]->shape) / plan->row_count;
    *out_routine = &plan->routine;
    return STATUS_OK;
}
