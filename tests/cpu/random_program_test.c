/* The first few of the programs that the command random-programs checks. */
#include "support/generator/program.h"
#include "support/program.h"

Test(random_programs, keep_their_meaning_through_the_passes)
{
    for (uint64_t seed = 1000; seed < 1200; seed++)
        ASSERT_OK(random_program_check(seed, differential_optimized, NULL));
}

Test(random_programs, give_the_evaluators_results_when_compiled)
{
    for (uint64_t seed = 0; seed < 150; seed++)
        ASSERT_OK(random_program_check(seed, differential_compiled, NULL));
}

/* Slips of the kinds that a pass or a code generator might make, each at one op. */

static void admit_equal_values(HloInstruction *at)
{
    if (at->op == HLO_COMPARE && at->attributes.compare.direction == COMPARE_LT)
        at->attributes.compare.direction = COMPARE_LE;
}

static void shift_in_zeros(HloInstruction *at)
{
    if (at->op == HLO_SHIFT_RIGHT_ARITHMETIC)
        at->op = HLO_SHIFT_RIGHT_LOGICAL;
}

static void forget_a_reversed_dimension(HloInstruction *at)
{
    if (at->op == HLO_REVERSE && at->attributes.dimensions.count > 1)
        at->attributes.dimensions.count--;
}

static void swap_two_starts(HloInstruction *at)
{
    if (at->op == HLO_DYNAMIC_UPDATE_SLICE && at->operand_count >= 4) {
        HloInstruction *first = at->operands[2];
        at->operands[2] = at->operands[3];
        at->operands[3] = first;
    }
}

static void (*planted)(HloInstruction *instruction);

static Status check_with_fault(const Trial *trial)
{
    Trial spoilt = *trial;
    spoilt.plant_fault = planted;
    return differential_compiled(&spoilt);
}

static void expect_to_catch(void (*fault)(HloInstruction *instruction))
{
    enum { MOST_SEEDS = 1000, MOST_INSTRUCTIONS = 16 };
    planted = fault;
    for (uint64_t seed = 0; seed < MOST_SEEDS; seed++) {
        Script *script = script_record(test_arena(), seed);
        Status status = script_check(script, check_with_fault);
        if (!status_failed(status))
            continue;
        status_free(status);
        Trial small;
        script_shrink(script, check_with_fault);
        ASSERT_OK(script_play(test_arena(), script, &small));
        ASSERT_OK(differential_compiled(&small));
        ASSERT_FAILS(check_with_fault(&small), "result");
        cr_assert_leq(small.module->entry->instructions.count, MOST_INSTRUCTIONS);
        return;
    }
    cr_assert_fail("no program shows the fault");
}

Test(planted_faults, a_comparison_that_is_wrong_only_for_equal_values)
{
    expect_to_catch(admit_equal_values);
}

Test(planted_faults, a_shift_that_is_wrong_only_for_negative_numbers)
{
    expect_to_catch(shift_in_zeros);
}

Test(planted_faults, a_reverse_of_too_few_dimensions)
{
    expect_to_catch(forget_a_reversed_dimension);
}

Test(planted_faults, an_update_in_the_wrong_place)
{
    expect_to_catch(swap_two_starts);
}

/* A reader or a pass that forgets the layouts of one side. */
static bool forgets_results;

static Status check_with_lost_layouts(const Trial *trial)
{
    HloModule forgetful = *trial->module;
    HloPort **ports = forgets_results ? &forgetful.result_ports : &forgetful.parameter_ports;
    int count = forgets_results ? forgetful.result_port_count : forgetful.parameter_port_count;
    *ports = ARENA_COPY(test_arena(), *ports, count);
    for (int i = 0; i < count; i++)
        (*ports)[i].layout = (IntList){0};
    Trial spoilt = *trial;
    spoilt.text = module_text(&forgetful);
    return differential_compiled(&spoilt);
}

Test(planted_faults, a_layout_that_is_lost)
{
    for (int side = 0; side < 2; side++) {
        forgets_results = side;
        ASSERT_FAILS(random_programs_check(0, 100, check_with_lost_layouts, &(uint64_t){0}),
                     "differs");
    }
}
