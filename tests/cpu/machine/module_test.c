/* A module's pages, its reports and its errors. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "cpu/machine/trial.h"

static KirFunction *writes_number(Trial *trial, const char *name, double number)
{
    KirBuilder *builder = code_module_builder(trial->module, trial->arena, name);
    KirValue *value = kir_float(builder, KIR_F64, number);
    kir_store(builder, whole_access(value->type), kir_buffer(builder, 0), value);
    return kir_function(builder);
}

/* The line of a file whose leading hexadecimal number is the greatest not above `address`. */
static void find_line(const char *path, const void *address, char out_line[256])
{
    FILE *file = fopen(path, "r");
    cr_assert(file, "%s", path);
    char line[256];
    out_line[0] = '\0';
    while (fgets(line, sizeof line, file) && strtoull(line, NULL, 16) <= (uintptr_t)address)
        memcpy(out_line, line, sizeof line);
    fclose(file);
}

static void check_sharing(Trial *trial)
{
    enum { COUNT = 300 };
    const Kernel *kernels[COUNT];
    int64_t size;
    trial_begin(trial, "unused");
    for (int i = 0; i < COUNT; i++)
        ASSERT_OK(
            code_module_add(trial->module, writes_number(trial, "k", i % 7 + 0.5), &kernels[i]));
    ASSERT_OK(code_module_finish(trial->module, &size));
    for (int i = 0; i < COUNT; i++) {
        double result;
        kernels[i]->code((void *[]){&result}, 0, 1);
        cr_assert_eq(result, i % 7 + 0.5);
    }
    char mapping[256];
    find_line("/proc/self/maps", kernels[0]->code, mapping);
    cr_assert(strstr(mapping, " r-xp "), "%s", mapping);
    cr_assert((char *)kernels[COUNT - 1]->code - (char *)kernels[0]->code < size);
}

Test(machine_module, kernels_share_pages_that_are_not_writable)
{
    for_each_target(check_sharing);
}

static void check_perf_map(Trial *trial)
{
    trial_begin(trial, "unused");
    const char *path = text_format(trial->arena, "/tmp/perf-%d.map", (int)getpid());
    trial->module = code_module_create(trial->arena, &trial->target, NULL, true);
    KernelCode *code = trial_compile(trial, writes_number(trial, "fusion.7", 1));
    char line[256];
    find_line(path, code, line);
    unlink(path);
    cr_assert_eq(strtoull(line, NULL, 16), (uintptr_t)code);
    cr_assert(strstr(line, " fusion.7\n"), "%s", line);
}

Test(machine_module, names_its_kernels_for_perf)
{
    for_each_target(check_perf_map);
}

static void check_empty(Trial *trial)
{
    int64_t size = -1;
    trial_begin(trial, "unused");
    ASSERT_OK(code_module_finish(trial->module, &size));
    cr_assert_eq(size, 0);
}

Test(machine_module, may_have_no_kernels)
{
    for_each_target(check_empty);
}

/* On Arm each division is sixteen instructions, so the branch, the loop and the constants all lie
 * beyond the megabyte that a short jump or load reaches. */
static void check_long_code(Trial *trial)
{
    enum { DIVISIONS = 18000 };
    KirType type = {KIR_I32, 4};
    KirBuilder *builder = trial_begin(trial, "long");
    KirValue *sum = kir_variable(builder, trial_input(trial, type));
    KirValue *divisor = kir_binary_integer(builder, KIR_OR, trial_input(trial, type), 1);
    KirValue *tile = kir_for(builder, kir_range_begin(builder), kir_range_end(builder), 1);
    kir_if(builder, kir_compare(builder, KIR_EQ, tile, kir_integer(builder, KIR_I64, 3)));
    KirValue *value = kir_read(builder, sum);
    for (int i = 0; i < DIVISIONS; i++)
        value = kir_binary_integer(builder, KIR_SUB, kir_binary(builder, KIR_UDIV, value, divisor),
                                   1000 + i);
    kir_write(builder, sum, value);
    kir_end(builder);
    kir_end(builder);
    trial_output(trial, kir_read(builder, sum));
    cr_assert_eq(trial_check(trial), 16);
}

Test(machine_module, jumps_over_a_megabyte_of_code)
{
    for_each_target(check_long_code);
}

static void check_errors(Trial *trial)
{
    const Kernel *kernel;
    KirBuilder *builder = trial_begin(trial, "wide");
    trial_output(trial, trial_input(trial, (KirType){KIR_F64, 16}));
    ASSERT_FAILS(code_module_add(trial->module, kir_function(builder), &kernel),
                 "kernel wide: this processor has no code for a load of 16 lanes");
}

Test(machine_module, refuses_what_the_processor_cannot_hold)
{
    for_each_target(check_errors);
}
