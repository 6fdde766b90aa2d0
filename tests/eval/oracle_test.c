/* The tools that judge other code must themselves notice a wrong answer. */
#include <math.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/integer.h"
#include "eval/eval.h"
#include "eval/expect.h"
#include "support/generator/program.h"
#include "support/guarded.h"

static bool matches(float expected, float actual, Match match)
{
    Shape shape = shape_scalar(TYPE_F32);
    Status status = compare_literals((Literal){shape, &expected}, (Literal){shape, &actual},
                                     (Tolerance){match});
    status_free(status);
    return !status_failed(status);
}

Test(compare, holds_floats_to_the_bound)
{
    cr_assert(matches(1, 1 + 64 * 0x1p-23f, MATCH_ELEMENTS));
    cr_assert(!matches(1, 1 + 65 * 0x1p-23f, MATCH_ELEMENTS));
    cr_assert(!matches(1e-30f, 0, MATCH_ELEMENTS) && !matches(INFINITY, 1e38f, MATCH_SUMS));
    cr_assert(!matches(NAN, 1, MATCH_SUMS) && !matches(1, NAN, MATCH_SUMS));
    cr_assert(matches(0, -0.0f, MATCH_NUMBERS) && !matches(0, -0.0f, MATCH_SIGNS));
    cr_assert(matches(NAN, -NAN, MATCH_SIGNS) && !matches(NAN, -NAN, MATCH_BITS));
}

static Literal *run(const HloModule *module, const Trial *trial)
{
    const HloComputation *entry = module->entry;
    Shape shape = entry->root->shape;
    void **arguments = ARENA_ARRAY(test_arena(), void *, entry->parameters.count);
    void **pointers = ARENA_ARRAY(test_arena(), void *, shape.rank);
    Literal *results = ARENA_ARRAY(test_arena(), Literal, shape.rank);
    for (int i = 0; i < entry->parameters.count; i++)
        arguments[i] = trial->arguments[i].data;
    for (int i = 0; i < shape.rank; i++) {
        results[i] = literal_create(test_arena(), shape.elements[i]);
        pointers[i] = results[i].data;
    }
    status_free(eval_computation(entry, NULL, arguments, pointers));
    return results;
}

/* An engine that takes every maximum for a minimum. */
static Status check_faulty_engine(const Trial *trial)
{
    HloModule *faulty;
    TRY(try_parse_module(module_text(trial->module), &faulty));
    for (int c = 0; c < faulty->computations.count; c++) {
        HloInstructions instructions = faulty->computations.at[c]->instructions;
        for (int i = 0; i < instructions.count; i++)
            if (instructions.at[i]->op == HLO_MAXIMUM)
                instructions.at[i]->op = HLO_MINIMUM;
    }
    Literal *expected = run(trial->module, trial), *actual = run(faulty, trial);
    for (int i = 0; i < faulty->result_port_count; i++)
        TRY(compare_literals(expected[i], actual[i], trial->tolerances[i]));
    return STATUS_OK;
}

/* Some steps take more than ten instructions even alone. The first failure here is not in one. */
Test(generator, finds_a_planted_fault_and_shrinks_its_program)
{
    Script *script = NULL;
    Status status = STATUS_OK;
    for (uint64_t seed = 60; seed < 100 && !status_failed(status); seed++) {
        script = script_record(test_arena(), seed);
        status = script_check(script, check_faulty_engine);
    }
    ASSERT_FAILS(status, "differs");
    script_shrink(script, check_faulty_engine);
    ASSERT_FAILS(script_check(script, check_faulty_engine), "differs");
    Trial trial;
    ASSERT_OK(script_play(test_arena(), script, &trial));
    cr_assert_leq(trial.module->entry->instructions.count, 10, "%s", module_text(trial.module));
}

static Status crash_at_the_fourth(const Trial *trial)
{
    static int calls;
    (void)trial;
    if (++calls == 4)
        raise(SIGKILL);
    return STATUS_OK;
}

Test(generator, names_the_seed_at_which_a_child_died)
{
    uint64_t passed;
    ASSERT_OK(random_programs_check(10, 3, crash_at_the_fourth, &passed));
    cr_assert_eq(passed, 3);
    ASSERT_FAILS(random_programs_check(10, 9, crash_at_the_fourth, &passed), "seed 13: Killed");
    cr_assert_eq(passed, 3);
    ASSERT_FAILS(random_programs_check(0, 20, check_faulty_engine, &passed), "differs");
}

static bool faults(volatile char *address, bool writes)
{
    pid_t child = fork();
    if (child == 0) {
        signal(SIGSEGV, SIG_DFL);
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        char value = *address;
        if (writes)
            *address = value;
        _exit(0);
    }
    int outcome;
    cr_assert_eq(waitpid(child, &outcome, 0), child);
    return WIFSIGNALED(outcome);
}

/* Blocks of three and four pages share one mapping. */
Test(guarded, keeps_its_guards_when_a_mapping_is_used_again)
{
    static const int page_counts[] = {4, 3, 3, 4, 0};
    for (int i = 0; i < COUNT_OF(page_counts); i++) {
        Arena *arena = arena_create_child(test_arena());
        Guarded *block;
        size_t size = (size_t)page_counts[i] * getpagesize();
        ASSERT_OK(guarded_allocate(arena, size, 1, GUARD_END, &block));
        cr_assert(faults(block->data - 1, false) && faults(block->data + size, false));
        memset(block->data, 0, size);
        if (i % 2) {
            ASSERT_OK(guarded_make_read_only(block));
            cr_assert(faults(block->data, true) && !faults(block->data + size - 1, false));
        }
        arena_destroy(arena);
    }
}

Test(guarded, sees_a_write_beside_its_block)
{
    for (GuardSide side = GUARD_END; side <= GUARD_START; side++) {
        Guarded *block;
        ASSERT_OK(guarded_allocate(test_arena(), 10, 64, side, &block));
        cr_assert(guarded_is_intact(block));
        block->data[side == GUARD_END ? -1 : 10] = 0;
        cr_assert(!guarded_is_intact(block));
    }
}
