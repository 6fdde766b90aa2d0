/* Which collectives the partitioner chooses. partitioning_test.c checks what they compute. */
#include "base/integer.h"
#include "import/import.h"
#include "passes/spmd/steps.h"
#include "support/check.h"

#define ROWS "{devices=[4,1]<=[4]}"
#define COLUMNS "{devices=[1,4]<=[4]}"
#define WHOLE "{replicated}"
#define X(sharding) "x = f32[256,256] parameter(0), sharding=" sharding "\n"
#define PRODUCT \
    "ROOT z = f32[256,256] dot(x, y), lhs_contracting_dims={1}, rhs_contracting_dims={0}"
#define X_AND_Y(x, y) X(x) "y = f32[256,256] parameter(1), sharding=" y "\n"

static Status partition(const char *body, HloModule **out_module)
{
    const char *text = text_format(test_arena(), "HloModule m\nENTRY e {\n%s\n}", body);
    TRY(import_hlo_text(test_arena(), &(ProgramSource){text, strlen(text)}, out_module));
    (*out_module)->replica_count = 1;
    (*out_module)->partition_count = 4;
    return spmd_partition(*out_module, &(Grid){1, 4, true});
}

static const char *collectives_of(const char *body)
{
    HloModule *module;
    ASSERT_OK(partition(body, &module));
    Text text = {test_arena()};
    for (int i = 0; i < module->entry->instructions.count; i++) {
        const HloInstruction *instruction = module->entry->instructions.at[i];
        if (hlo_op_is(instruction->op, IS_COLLECTIVE))
            text_print(&text, "%s %s;", hlo_op_name(instruction->op),
                       shape_string(test_arena(), instruction->shape));
    }
    return text_string(&text);
}

Test(partition, moves_no_more_than_it_must)
{
    static const char *const cases[][2] = {
        {X(WHOLE) "ROOT y = negate(x), sharding=" ROWS, ""},
        {X(ROWS) "ROOT y = negate(x), sharding=" WHOLE, "all-gather f32[256,256];"},
        {X(ROWS) "ROOT y = negate(x), sharding=" COLUMNS, "reshard f32[256,64];"},
        {X(ROWS) "ROOT y = negate(x), sharding={devices=[4,1]1,2,3,0}",
         "collective-permute f32[64,256];"},
        {X(ROWS) "ROOT y = copy(x), sharding={unreduced}", ""},
        {X_AND_Y(ROWS, ROWS) PRODUCT ", sharding=" ROWS, "all-gather f32[256,256];"},
        {X_AND_Y(COLUMNS, ROWS) PRODUCT ", sharding=" WHOLE, "all-reduce f32[256,256];"},
        {X_AND_Y(COLUMNS, ROWS) PRODUCT ", sharding={unreduced}", ""},
        {"x = f32[256,1024] parameter(0), sharding=" COLUMNS "\n"
         "y = f32[1024,256] parameter(1), sharding=" ROWS "\n" PRODUCT ", sharding=" ROWS,
         "reduce-scatter f32[64,256];"},
        {X(ROWS) "ROOT y = f32[254,256] slice(x), slice={[2:256], [0:256]}, sharding=" ROWS,
         "reshard f32[2,256];"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++)
        cr_expect_str_eq(collectives_of(cases[i][0]), cases[i][1], "%s\ngave %s", cases[i][0],
                         collectives_of(cases[i][0]));
}

Test(partition, refuses_a_sharding_that_does_not_suit)
{
    HloModule *module;
    ASSERT_FAILS(partition(X("{devices=[2,1]<=[2]}") "ROOT y = negate(x)", &module),
                 "4 partitions");
    ASSERT_FAILS(partition(X("{devices=[4]<=[4]}") "ROOT y = negate(x)", &module), "1 dimensions");
    ASSERT_FAILS(partition(X("{shuffled}") "ROOT y = negate(x)", &module), "no known kind");
    ASSERT_FAILS(partition("ROOT id = u32[] partition-id()", &module), "outside a manual region");
}
