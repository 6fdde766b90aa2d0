#include "cpu/routines/routine_check.h"

#include <stdlib.h>
#include <string.h>

#include "base/float_mode.h"
#include "base/integer.h"
#include "base/memory.h"
#include "eval/eval.h"
#include "hlo/print/printer.h"
#include "support/differential.h"
#include "support/guarded.h"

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

static Guarded *allocate(Arena *arena, int64_t size, int alignment, GuardSide side)
{
    Guarded *block;
    ASSERT_OK(guarded_allocate(arena, size, alignment, side, &block));
    return block;
}

static Literal run(const RoutineCase *test, RoutinePlanner *planner, const CpuTarget *target,
                   ThreadPool *pool, GuardSide side)
{
    Arena *arena = arena_create_child(test->arena);
    const Routine *routine;
    CodeModule *code = code_module_create(arena, target, NULL, false);
    int64_t code_size;
    ASSERT_OK(planner(&(RoutineContext){arena, target, code}, test->instruction, &routine));
    ASSERT_OK(code_module_finish(code, &code_size));
    void *buffers[4];
    int count = test->instruction->operand_count;
    for (int i = 0; i < count; i++) {
        Shape shape = test->operands[i].shape;
        Guarded *block = allocate(arena, shape_byte_size(shape), type_size(shape.type), side);
        memcpy(block->data, test->operands[i].data, shape_byte_size(shape));
        ASSERT_OK(guarded_make_read_only(block));
        buffers[i] = block->data;
    }
    Shape shape = test->instruction->shape;
    Guarded *result = allocate(arena, shape_byte_size(shape), type_size(shape.type), side);
    Guarded *scratch = allocate(arena, routine->scratch_size, MEMORY_ALIGNMENT, side);
    buffers[count] = result->data, buffers[count + 1] = scratch->data;

    FloatMode mode = float_mode_enter();
    routine->run(routine, buffers, pool);
    float_mode_restore(mode);

    Literal actual = literal_create(test->arena, shape);
    memcpy(actual.data, result->data, shape_byte_size(shape));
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
    Literal expected = literal_create(test->arena, test->instruction->shape);
    ASSERT_OK(eval_instruction(test->instruction, NULL,
                               (void *[]){test->operands[0].data, test->operands[1].data},
                               &expected.data));
    return expected;
}

void case_check(RoutineCase *test, RoutinePlanner *planner)
{
    static const int thread_counts[] = {2, 3, 8};
    ASSERT_OK(hlo_builder_finish(&test->builder, (HloInstruction *)test->instruction));
    Literal expected = evaluate(test);

    ThreadPool *pool;
    ASSERT_OK(thread_pool_create(thread_counts[random_between(test->random, 0, 2)], &pool));
    for (Isa isa = ISA_NATIVE + 1; isa < ISA_COUNT; isa++) {
        CpuTarget target;
        Status detected = cpu_target_detect(isa, 1, &target);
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

void case_check_compiled(RoutineCase *test)
{
    ASSERT_OK(hlo_builder_finish(&test->builder, (HloInstruction *)test->instruction));
    Text text = {test->arena};
    hlo_print_computation(&text, test->builder.computation, (HloPrintOptions){0});
    Status status = differential_compiled(&(Trial){
        .text = text_string(&text), .arguments = test->operands, .tolerance = test->tolerance});
    cr_assert_not(status_failed(status), "%s\n%s", status_message(status), text_string(&text));
    arena_destroy(test->arena);
}
