/* Runs in the caller's memory, and programs that the plugin reads from a file. */
#include <stdio.h>
#include <unistd.h>

#include "hosts/abi/fixture.h"

ABI_SUITE(in_place);

static xp_error *run_into(xp_executable *executable, int count, const void *const *arguments,
                          void *result, void *workspace)
{
    xp_execute_into_args args = {sizeof args, device, count, 1, arguments, &result, workspace};
    return launch->execute_into(executable, &args);
}

Test(in_place, writes_the_callers_array_with_or_without_a_workspace)
{
    xp_executable *add = compile(add_program);
    xp_executable_info info = {sizeof info};
    _Alignas(64) float sum[4], workspace[256];
    OK(launch->describe_executable(add, &info));
    cr_assert(info.workspace_size > 0 && info.workspace_size <= (int64_t)sizeof workspace);
    for (int i = 0; i < 2; i++) {
        OK(run_into(add, 2, (const void *[]){FLOATS(1, 2, 3, i), FLOATS(4, 5, 6, 7)}, sum,
                    i ? workspace : NULL));
        cr_assert_arr_eq(sum, FLOATS(5, 7, 9, 7 + i), sizeof sum);
    }
}

Test(in_place, leaves_a_donated_argument_alone_unless_it_is_the_result)
{
    xp_executable *negate = compile("HloModule m, input_output_alias={ {}: (0, {}, may-alias) }\n"
                                    "ENTRY main {\n" X "ROOT z = f32[4] negate(x)\n}\n");
    _Alignas(64) float x[4] = {1, 2, 3, 4}, z[4];
    OK(run_into(negate, 1, (const void *[]){x}, z, NULL));
    cr_assert(x[3] == 4 && z[3] == -4);
    OK(run_into(negate, 1, (const void *[]){x}, x, NULL));
    cr_assert_arr_eq(x, z, sizeof x);
}

Test(in_place, refuses_what_does_not_fit)
{
    xp_executable *add = compile(add_program);
    _Alignas(64) float room[256] = {0};
    const void *arguments[] = {room, room, NULL};
    FAILS(run_into(add, 1, arguments, room + 16, NULL), XP_INVALID_ARGUMENT, "takes 2 arrays");
    FAILS(run_into(add, 2, arguments + 1, room + 16, NULL), XP_INVALID_ARGUMENT, "null");
    FAILS(run_into(add, 2, arguments, room + 17, NULL), XP_INVALID_ARGUMENT, "aligned");
    FAILS(run_into(add, 2, arguments, room + 16, room + 33), XP_INVALID_ARGUMENT, "aligned");
    xp_executable *bounded = compile(ENTRY("ROOT x = f32[<=4] parameter(0)\n"));
    FAILS(run_into(bounded, 1, arguments, room + 16, NULL), XP_UNIMPLEMENTED, "bounded");
}

Test(in_place, compiles_a_file_that_may_then_be_removed)
{
    char path[] = "/tmp/program-XXXXXX";
    int file = mkstemp(path);
    xp_compile_args source = {sizeof source, .path = path};
    xp_executable *add;
    FAILS(launch->compile(platform, &source, &add), XP_INVALID_ARGUMENT, "empty");
    cr_assert(dprintf(file, "%s", add_program) > 0 && close(file) == 0);
    OK(launch->compile(platform, &source, &add));
    OK(launch->save(add, path));
    launch->release_executable(add);
    OK(launch->compile(platform, &source, &add));
    cr_assert_eq(unlink(path), 0);
    _Alignas(64) float sum[4];
    OK(run_into(add, 2, (const void *[]){FLOATS(1, 2, 3, 4), FLOATS(1, 1, 1, 1)}, sum, NULL));
    cr_assert_arr_eq(sum, FLOATS(2, 3, 4, 5), sizeof sum);
    launch->release_executable(add);
    FAILS(launch->compile(platform, &source, &add), XP_NOT_FOUND, path);
    source.path = "/tmp";
    FAILS(launch->compile(platform, &source, &add), XP_INVALID_ARGUMENT, "not a regular file");
}

static xp_error *discard(void *context, const void *bytes, size_t size)
{
    (void)context, (void)bytes, (void)size;
    return NULL;
}

Test(in_place, an_object_file_cannot_run_and_a_plain_executable_has_none)
{
    xp_compile_args source = source_of(add_program);
    source.object_name = "add";
    xp_executable *object;
    _Alignas(64) float room[32] = {0};
    OK(launch->compile(platform, &source, &object));
    FAILS(run_into(object, 2, (const void *[]){room, room}, room + 16, NULL),
          XP_FAILED_PRECONDITION, "object file");
    launch->release_executable(object);
    FAILS(launch->write_view(compile(add_program), XP_VIEW_OBJECT, discard, NULL),
          XP_FAILED_PRECONDITION, "object_name");
}
