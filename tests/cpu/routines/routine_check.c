#include "cpu/routines/routine_check.h"

#include <stdlib.h>
#include <string.h>

#include "base/float_mode.h"
#include "base/integer.h"
#include "base/memory.h"
#include "eval/eval.h"
#include "hlo/print/printer.h"
#include "support/guarded.h"

enum { RESULT = 2 };

int test_effort(void)
{
    const char *effort = getenv("XLA_EXEC_TEST_EFFORT");
    return effort ? (int)max_int(strtol(effort, NULL, 10), 1) : 1;
}

RoutineCase case_start(Random *random)
{
    RoutineCase test = {.arena = arena_create_child(test_arena()), .random = random};
    HloModule *module = hlo_module_create(test.arena, "test");
    test.builder = hlo_builder(hlo_computation_create(module, "main"));
    return test;
}

HloInstruction *case_operand(RoutineCase *test, Shape shape, Values values)
{
    HloInstruction *parameter = hlo_parameter(&test->builder, shape);
    test->operands[parameter->attributes.index] =
        random_literal(test->arena, test->random, parameter->shape, values);
    return parameter;
}

/* Copies between a dense array and a strided one. */
static void move_strided(Literal dense, char *strided, const int64_t *strides, bool into_strided)
{
    Shape shape = dense.shape;
    int64_t size = type_size(shape.type), index[MAX_RANK] = {0}, offset = 0;
    int64_t count = shape_element_count(shape);
    if (!strides)
        size *= count, count = 1, shape.rank = 0;
    for (char *element = dense.data; count--; element += size) {
        if (into_strided)
            memcpy(strided + offset * size, element, size);
        else
            memcpy(element, strided + offset * size, size);
        for (int d = shape.rank - 1; d >= 0; d--) {
            offset += strides[d];
            if (++index[d] < shape.dims[d])
                break;
            offset -= strides[d] * index[d], index[d] = 0;
        }
    }
}

static int64_t extent(Shape shape, const int64_t *strides)
{
    int64_t last = 0;
    for (int d = 0; strides && d < shape.rank; d++)
        last += (shape.dims[d] - 1) * strides[d];
    return strides ? (last + 1) * type_size(shape.type) : shape_byte_size(shape);
}

static Guarded *allocate(Arena *arena, int64_t size, int alignment, GuardSide side)
{
    Guarded *block;
    ASSERT_OK(guarded_allocate(arena, size, alignment, side, &block));
    return block;
}

static const Routine *plan(const RoutineCase *test, RoutinePlanner *planner,
                           const RoutineContext *context)
{
    const Routine *routine;
    if (planner) {
        ASSERT_OK(planner(context, test->instruction, &routine));
        return routine;
    }
    int64_t dense[3][MAX_RANK];
    const int64_t *strides[3];
    for (int i = 0; i < 3; i++) {
        shape_strides(i == RESULT ? test->instruction->shape : test->operands[i].shape, dense[i]);
        strides[i] = test->strides[i] ? test->strides[i] : dense[i];
    }
    ASSERT_OK(routine_dot(context, test->instruction,
                          (DotStrides){strides[0], strides[1], strides[2]}, &routine));
    return routine;
}

static Literal run(const RoutineCase *test, RoutinePlanner *planner, const CpuTarget *target,
                   ThreadPool *pool, GuardSide side)
{
    Arena *arena = arena_create_child(test->arena);
    CodeModule *code = code_module_create(arena, target, NULL, false);
    const Routine *routine = plan(test, planner, &(RoutineContext){arena, target, code});
    int64_t code_size;
    ASSERT_OK(code_module_finish(code, &code_size));
    void *buffers[4];
    int count = test->instruction->operand_count;
    for (int i = 0; i < count; i++) {
        Shape shape = test->operands[i].shape;
        Guarded *block =
            allocate(arena, extent(shape, test->strides[i]), type_size(shape.type), side);
        move_strided(test->operands[i], block->data, test->strides[i], true);
        ASSERT_OK(guarded_make_read_only(block));
        buffers[i] = block->data;
    }
    Shape shape = test->instruction->shape;
    Guarded *result =
        allocate(arena, extent(shape, test->strides[RESULT]), type_size(shape.type), side);
    Guarded *scratch = allocate(arena, routine->scratch_size, MEMORY_ALIGNMENT, side);
    buffers[count] = result->data, buffers[count + 1] = scratch->data;

    FloatMode mode = float_mode_enter();
    routine->run(routine, buffers, pool);
    float_mode_restore(mode);

    Literal actual = literal_create(test->arena, shape);
    move_strided(actual, result->data, test->strides[RESULT], false);
    cr_assert(guarded_is_intact(result) && guarded_is_intact(scratch), "a write out of bounds");
    arena_destroy(arena);
    return actual;
}

static void expect(const RoutineCase *test, const CpuTarget *target, Status status)
{
    if (!status_failed(status))
        return;
    Text text = {test->arena};
    hlo_print_computation(&text, test->builder.computation, (HloPrintOptions){0});
    cr_assert_fail("%d-byte vectors, %d threads: %s\n%s", target->vector_bytes,
                   target->thread_count, status_message(status), text_string(&text));
}

static Literal evaluate(const RoutineCase *test)
{
    for (int i = 0; i < test->instruction->operand_count; i++) {
        if (!test->strides[i])
            continue;
        char *strided =
            arena_allocate(test->arena, extent(test->operands[i].shape, test->strides[i]), 1);
        move_strided(test->operands[i], strided, test->strides[i], true);
        move_strided(test->operands[i], strided, test->strides[i], false);
    }
    Literal expected = literal_create(test->arena, test->instruction->shape);
    ASSERT_OK(eval_instruction(test->instruction, NULL,
                               (void *[]){test->operands[0].data, test->operands[1].data},
                               &expected.data));
    return expected;
}

void case_check(RoutineCase *test, RoutinePlanner *planner)
{
    static const Isa isas[] = {ISA_AVX2, ISA_AVX512};
    static const int thread_counts[] = {2, 3, 8};
    ASSERT_OK(hlo_builder_finish(&test->builder, (HloInstruction *)test->instruction));
    Literal expected = evaluate(test);

    ThreadPool *pool;
    ASSERT_OK(thread_pool_create(thread_counts[random_between(test->random, 0, 2)], &pool));
    for (int i = 0; i < COUNT_OF(isas); i++) {
        CpuTarget target;
        Status detected = cpu_target_detect(isas[i], 1, &target);
        if (status_failed(detected)) {
            status_free(detected);
            continue;
        }
        Literal alone = run(test, planner, &target, NULL, GUARD_END);
        expect(test, &target, compare_literals(expected, alone, test->tolerance));
        target.thread_count = thread_pool_size(pool);
        Literal together = run(test, planner, &target, pool, GUARD_START);
        expect(test, &target, compare_literals(alone, together, (Tolerance){MATCH_BITS}));
    }
    thread_pool_destroy(pool);
    arena_destroy(test->arena);
}
