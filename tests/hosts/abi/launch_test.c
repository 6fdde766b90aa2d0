#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "hosts/abi/fixture.h"

ABI_SUITE(launch);

static const char named_program[] =
    "func.func @main(%a: tensor<4xf32> loc(\"weights\"), %b: tensor<4xf32> loc(\"bias\")) -> "
    "tensor<4xf32> {\n"
    "  %0 = stablehlo.add %a, %b : tensor<4xf32> loc(\"model.py\":41:0)\n"
    "  return %0 : tensor<4xf32>\n}\n";

static void expect_sum(xp_executable *executable)
{
    xp_buffer *arguments[] = {upload(VECTOR(FLOATS(1, 2, 3, 4))),
                              upload(VECTOR(FLOATS(10, 20, 30, 40)))};
    expect_vector(run(executable, NULL, 2, arguments), FLOATS(11, 22, 33, 44));
    launch->release_executable(executable);
}

typedef struct {
    char bytes[1 << 16];
    size_t size;
} Written;

static xp_error *append(void *context, const void *bytes, size_t size)
{
    Written *written = context;
    cr_assert(written->size + size < sizeof written->bytes);
    memcpy(written->bytes + written->size, bytes, size);
    written->size += size;
    written->bytes[written->size] = '\0';
    return NULL;
}

static Written *view_of(xp_executable *executable, xp_view view)
{
    static Written written;
    written.size = 0;
    OK(launch->write_view(executable, view, append, &written));
    return &written;
}

static xp_error *load(const Written *saved, xp_executable **out_executable)
{
    return launch->compile(
        platform,
        &(xp_compile_args){sizeof(xp_compile_args), saved->bytes, saved->size, "saved.xe"},
        out_executable);
}

Test(launch, describes_an_executable)
{
    xp_executable_info info = {sizeof info};
    OK(launch->describe_executable(compile(named_program), &info));
    cr_assert(info.parameters->rank == 2 && info.argument_count == 2 && !info.kept_arguments);
    cr_assert(info.parameters->elements[1].type == XP_F32 && info.result->dims[0] == 4);
    cr_assert_str_eq(info.parameter_names[1], "bias");
    cr_assert(info.flops == 4 && !info.is_donated[0]);
    OK(launch->describe_executable(compile(donating_program), &info));
    cr_assert(info.is_donated[0]);
}

Test(launch, says_where_a_program_is_wrong)
{
    xp_compile_args source = source_of(ENTRY(X "ROOT z = f32[4] frobnicate(x)\n"));
    xp_executable *executable;
    xp_error *error = launch->compile(platform, &source, &executable);
    cr_assert(error && strstr(error->message, "test.hlo:4") &&
              strstr(error->message, "frobnicate"));
    xp_error_free(error);
}

Test(launch, names_the_argument_that_is_wrong)
{
    xp_executable *executable = compile(named_program);
    xp_buffer *good = upload(VECTOR(FLOATS(1, 2, 3, 4))), *arguments[] = {good, good, good},
              *result;
    xp_execute_args call = call_of(3, arguments);
    FAILS(launch->execute(executable, &call, &result), XP_INVALID_ARGUMENT,
          "takes 2 arguments, but got 3");
    call.argument_count = 2;
    arguments[1] = allocate(&(xp_shape){XP_F32, DIMS(2, 2)});
    FAILS(launch->execute(executable, &call, &result), XP_INVALID_ARGUMENT,
          "argument 1 (bias): expected f32[4], but got f32[2,2]");
    arguments[1] = NULL;
    FAILS(launch->execute(executable, &call, &result), XP_INVALID_ARGUMENT, "argument 1 (bias)");
    arguments[1] = upload(&(xp_literal){XP_TUPLE});
    FAILS(launch->execute(executable, &call, &result), XP_INVALID_ARGUMENT,
          "argument 1: expected an array");
    call.arguments = (xp_buffer *[]){allocate(&(xp_shape){XP_S32, DIMS(4)}), good};
    FAILS(launch->execute(executable, &call, &result), XP_INVALID_ARGUMENT,
          "argument 0 (weights): expected f32[4], but got s32[4]");
}

Test(launch, takes_a_tuple_parameter_whole_or_as_its_leaves)
{
    xp_executable *executable = compile(ENTRY(X "pair = (f32[4], f32[4]) parameter(1)\n"
                                                "y = f32[4] get-tuple-element(pair), index=1\n"
                                                "ROOT z = f32[4] subtract(x, y)\n"));
    xp_buffer *a = upload(VECTOR(FLOATS(5, 5, 5, 5))), *b = upload(VECTOR(FLOATS(1, 2, 3, 4))),
              *pair;
    OK(transfer->make_tuple(device, 2, (xp_buffer *[]){a, b}, &pair));
    expect_vector(run(executable, NULL, 2, (xp_buffer *[]){a, keep(pair)}), FLOATS(4, 3, 2, 1));
    expect_vector(run(executable, NULL, 3, (xp_buffer *[]){a, a, b}), FLOATS(4, 3, 2, 1));

    xp_execute_args call = call_of(2, (xp_buffer *[]){pair, a});
    FAILS(launch->execute(executable, &call, &b), XP_INVALID_ARGUMENT,
          "argument 0: expected an array");
    OK(transfer->make_tuple(device, 2, (xp_buffer *[]){a, allocate(BYTES(3))}, &pair));
    call.arguments = (xp_buffer *[]){a, keep(pair)};
    FAILS(launch->execute(executable, &call, &b), XP_INVALID_ARGUMENT, "argument 1, leaf 1");
}

Test(launch, takes_a_donation_unless_told_to_keep_it)
{
    xp_executable *executable = compile(donating_program);
    xp_buffer *x = upload(VECTOR(FLOATS(1, 2, 3, 4))), *result;
    void *before, *after;
    expect_vector(run(executable, &(xp_execute_args){.keeps_arguments = true}, 1, &x),
                  FLOATS(2, 4, 6, 8));
    OK(executor->address(x, &before));
    result = run(executable, NULL, 1, &x);
    OK(executor->address(result, &after));
    expect_vector(result, FLOATS(2, 4, 6, 8));

    xp_buffer_info info = {sizeof info};
    xp_execute_args call = call_of(1, &x);
    OK(transfer->describe_buffer(x, &info));
    cr_assert(info.is_donated && before == after);
    FAILS(launch->execute(executable, &call, &result), XP_INVALID_ARGUMENT, "donated");
    FAILS(transfer->from_device(x, VECTOR(FLOATS(0, 0, 0, 0))), XP_INVALID_ARGUMENT, "donated");
    FAILS(executor->fill_zero(NULL, x, 0, 4), XP_INVALID_ARGUMENT, "donated");
}

Test(launch, settles_symbolic_dimensions_from_the_arguments)
{
    xp_compile_args source =
        source_of("func.func @main(%a: tensor<?xf32>, %b: tensor<?xf32>) -> tensor<?xf32> {\n"
                  "  %0 = stablehlo.add %a, %b : tensor<?xf32>\n"
                  "  return %0 : tensor<?xf32>\n}\n");
    xp_executable *executable;
    FAILS(launch->compile(platform, &source, &executable), XP_FAILED_PRECONDITION, "symbolic");
    source.argument_count = 2;
    source.argument_shapes = (xp_shape[]){{XP_F32, DIMS(4)}, {XP_F32, DIMS(4)}};
    OK(launch->compile(platform, &source, &executable));
    expect_sum(executable);
}

Test(launch, describes_the_parameters_before_their_shapes_are_known)
{
    xp_compile_args source = source_of("func.func @main(%a: tensor<?x3xf32> loc(\"rows\")) {\n"
                                       "  return\n}\n");
    source.op_limit = XP_NO_OPS;
    xp_executable *executable;
    xp_executable_info info = {sizeof info};
    OK(launch->compile(platform, &source, &executable));
    OK(launch->describe_executable(executable, &info));
    cr_assert_str_eq(info.parameter_names[0], "rows");
    cr_assert_arr_eq(info.parameters->elements[0].dims, ((int64_t[]){0, 3}), 2 * sizeof(int64_t));
    FAILS(launch->save(executable, "unused"), XP_FAILED_PRECONDITION, "op_limit");
    launch->release_executable(executable);
}

Test(launch, compiles_several_programs_or_none)
{
    xp_compile_args hlo = source_of(add_program), mlir = source_of(named_program),
                    bad = source_of("?");
    const xp_compile_args *sources[] = {&hlo, &mlir, &hlo, &mlir, &bad, &bad};
    xp_executable *executables[COUNT_OF(sources)];
    OK(launch->compile_many(platform, 4, sources, executables));
    for (int i = 0; i < 4; i++)
        expect_sum(executables[i]);
    FAILS(launch->compile_many(platform, 6, sources, executables), XP_INVALID_ARGUMENT,
          "program 4: ");
    cr_assert(!executables[0] && !executables[3]);
    OK(launch->compile_many(platform, 0, NULL, NULL));
}

Test(launch, takes_back_a_saved_executable_only_if_it_is_whole)
{
    Written *saved = view_of(compile(named_program), XP_VIEW_SAVED);
    xp_executable *executable;
    OK(load(saved, &executable));
    expect_sum(executable);
    saved->size--;
    FAILS(load(saved, &executable), XP_DATA_LOSS, "saved.xe");
    saved->bytes[saved->size++ / 2] ^= 1;
    FAILS(load(saved, &executable), XP_DATA_LOSS, "saved.xe");
}

Test(launch, keeps_an_earlier_file_when_the_disk_is_full)
{
    char folder[] = "/tmp/saved-XXXXXX", path[64];
    static Written saved;
    cr_assert(mkdtemp(folder));
    snprintf(path, sizeof path, "%s/sum.xe", folder);
    OK(launch->save(compile(add_program), path));

    struct rlimit usual;
    xp_executable *later = compile(endless_program), *executable;
    cr_assert(getrlimit(RLIMIT_FSIZE, &usual) == 0 && signal(SIGXFSZ, SIG_IGN) != SIG_ERR);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){64, usual.rlim_max});
    xp_error *error = launch->save(later, path);
    setrlimit(RLIMIT_FSIZE, &usual);
    cr_assert(error && strstr(error->message, path));
    xp_error_free(error);

    FILE *file = fopen(path, "rb");
    saved.size = fread(saved.bytes, 1, sizeof saved.bytes, file);
    fclose(file);
    OK(load(&saved, &executable));
    expect_sum(executable);
    cr_assert(unlink(path) == 0 && rmdir(folder) == 0, "a draft was left behind");
}

Test(launch, refuses_an_option_that_only_a_platform_can_have)
{
    xp_executable *executable;
    xp_compile_args source = {sizeof source, add_program, strlen(add_program), .option_count = 1,
                              .options = &(xp_option){"threads", "1"}};
    FAILS(launch->compile(platform, &source, &executable), XP_INVALID_ARGUMENT,
          "option threads belongs to the platform");
}

Test(launch, names_a_dump_folder_that_cannot_be_made)
{
    xp_executable *executable;
    xp_compile_args source = {sizeof source, add_program, strlen(add_program), .option_count = 1,
                              .options = &(xp_option){"dump", "/dev/null/stages"}};
    FAILS(launch->compile(platform, &source, &executable), XP_FAILED_PRECONDITION,
          "option dump: cannot write /dev/null/stages");
}

Test(launch, saves_through_a_link_and_keeps_the_files_permissions)
{
    char folder[] = "/tmp/saved-XXXXXX";
    struct stat before, after, link;
    cr_assert(mkdtemp(folder) && chdir(folder) == 0);
    OK(launch->save(compile(add_program), "private.xe"));
    cr_assert(chmod("private.xe", 0600) == 0 && stat("private.xe", &before) == 0);
    cr_assert(symlink("private.xe", "latest.xe") == 0);

    OK(launch->save(compile(endless_program), "latest.xe"));
    cr_assert(lstat("latest.xe", &link) == 0 && S_ISLNK(link.st_mode));
    cr_assert(stat("private.xe", &after) == 0 && after.st_size != before.st_size);
    cr_assert_eq(after.st_mode, before.st_mode);
    cr_assert(unlink("latest.xe") == 0 && unlink("private.xe") == 0 && rmdir(folder) == 0);
}

static xp_error *refuse(void *context, const void *bytes, size_t size)
{
    (void)bytes, (void)size;
    return context;
}

Test(launch, shows_what_is_inside_an_executable)
{
    xp_executable *executable = compile(named_program);
    cr_assert(strstr(view_of(executable, XP_VIEW_HLO)->bytes, "model.py"));
    cr_assert(strstr(view_of(executable, XP_VIEW_GRAPHVIZ)->bytes, "digraph"));
#if defined(__x86_64__)
    cr_assert(strstr(view_of(executable, XP_VIEW_MEMORY)->bytes, "result"));
    cr_assert(strstr(view_of(executable, XP_VIEW_CODE)->bytes, "vadd"));
#endif
    xp_error full = {sizeof full, XP_ABORTED, "no room"};
    FAILS(launch->write_view(executable, XP_VIEW_HLO, refuse, &full), XP_ABORTED, "no room");
    FAILS(launch->write_view(executable, 99, append, NULL), XP_UNIMPLEMENTED, "no view 99");
}

Test(launch, profiles_each_op_with_its_source_line)
{
    xp_executable *executable = compile(
        ENTRY("m = f32[200,200] parameter(0)\n"
              "p = f32[200,200] dot(m, m), lhs_contracting_dims={1}, rhs_contracting_dims={0},"
              " metadata={op_name=\"step/dot\" source_file=\"model.py\" source_line=41}\n"
              "ROOT r = f32[200,200] reverse(p), dimensions={0}, "
              "metadata={source_file=\"model.py\" source_line=42}\n"));
    xp_buffer *m = upload(&(xp_literal){XP_F32, DIMS(200, 200), FLOATS(1), (int64_t[]){0, 0}});
    xp_execute_args call = call_of(1, &m);
    xp_profile_entry dot = {sizeof dot}, reverse = dot;
    int32_t count;
    OK(launch->create_profile(executable, &call.profile));
    int64_t start = now();
    for (int i = 0; i < 3; i++)
        run(executable, &call, 1, &m);
    OK(launch->count_profile_entries(call.profile, &count));
    OK(launch->read_profile_entry(call.profile, 0, &dot));
    OK(launch->read_profile_entry(call.profile, 1, &reverse));
    cr_assert(count == 2 && dot.count == 3 && dot.time > 0 &&
              dot.time + reverse.time < now() - start);
    cr_assert(strstr(dot.op.name, "dot") && dot.op.line == 41 && reverse.op.line == 42);
    cr_assert(dot.flops == 3 * 2 * 200 * 200 * 200 && reverse.flops == 0);
    cr_assert(reverse.bytes_accessed == 3 * 2 * 4 * 200 * 200);
    cr_assert(!strcmp(dot.op.file, "model.py") && !strcmp(dot.op.scope, "step/dot"));
    FAILS(launch->read_profile_entry(call.profile, 2, &dot), XP_OUT_OF_RANGE, "no entry 2");
    FAILS(launch->execute(compile(add_program), &call, &m), XP_INVALID_ARGUMENT,
          "another executable");
    launch->release_profile(call.profile);
}

Test(launch, cuts_a_program_short_inside_calls_and_loops)
{
    static const char program[] =
        "HloModule test\n"
        "small {\n" X "first = f32[1] slice(x), slice={[0:1]}\nvalue = f32[] reshape(first)\n"
        "bound = f32[] constant(100)\nROOT less = pred[] compare(value, bound), direction=LT\n}\n"
        "double {\n" X "ROOT y = f32[4] add(x, x)\n}\n"
        "step {\n" X "ROOT y = f32[4] call(x), to_apply=double\n}\n"
        "ENTRY main {\n" X "a = f32[4] abs(x)\nw = f32[4] while(a), condition=small, body=step\n"
        "ROOT z = f32[4] negate(w)\n}\n";
    static const struct {
        const char *op;
        float last;
    } steps[] = {{"abs", 4}, {"add", 8}, {"while", 512}, {"negate", -512}, {"negate", -512}};
    xp_buffer *x = upload(VECTOR(FLOATS(-1, 2, -3, 4)));
    for (int i = 0; i < COUNT_OF(steps); i++) {
        xp_compile_args source = source_of(program);
        xp_executable *executable;
        xp_executable_info info = {sizeof info};
        xp_buffer *values[4];
        float first[4];
        source.op_limit = i + 1;
        OK(launch->compile(platform, &source, &executable));
        OK(launch->describe_executable(executable, &info));
        cr_assert(info.op_count == (i < 4 ? i + 1 : 4) && !strcmp(info.last_op.name, steps[i].op));
        OK(transfer->tuple_elements(run(executable, NULL, 1, &x), info.result->rank, values));
        OK(transfer->from_device(values[0], VECTOR(first)));
        cr_assert_eq(first[3], steps[i].last, "after %s", steps[i].op);
        for (int k = 0; k < info.result->rank; k++)
            keep(values[k]);
        FAILS(launch->save(executable, "unused"), XP_FAILED_PRECONDITION, "op_limit");
        launch->release_executable(executable);
    }
}

static xp_error *send_array(void *context, int64_t channel, const xp_literal *array)
{
    cr_assert(channel == 1 && array->type == XP_F32 && array->dims[0] == 4);
    memcpy(context, array->data, 16);
    return NULL;
}

static xp_error *receive_array(void *context, int64_t channel, const xp_literal *array)
{
    for (int i = 0; i < 4; i++)
        ((float *)array->data)[i] = ((float *)context)[3 - i] * (float)channel;
    return NULL;
}

Test(launch, passes_arrays_through_the_hosts_channels)
{
    xp_executable *executable = compile(
        "func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {\n"
        "  %start = stablehlo.after_all : !stablehlo.token\n"
        "  %sent = \"stablehlo.send\"(%x, %start) {channel_handle = "
        "#stablehlo.channel_handle<handle = 1, type = 2>,"
        " is_host_transfer = true} : (tensor<4xf32>, !stablehlo.token) -> !stablehlo.token\n"
        "  %got:2 = \"stablehlo.recv\"(%sent) {channel_handle = #stablehlo.channel_handle<handle = "
        "2, type = 3>,"
        " is_host_transfer = true} : (!stablehlo.token) -> (tensor<4xf32>, !stablehlo.token)\n"
        "  return %got#0 : tensor<4xf32>\n}\n");
    float held[4];
    xp_buffer *x = upload(VECTOR(FLOATS(1, 2, 3, 4)));
    xp_execute_args call = {.send = send_array, .receive = receive_array, .channel_context = held};
    expect_vector(run(executable, &call, 1, &x), FLOATS(8, 6, 4, 2));
    call = call_of(1, &x);
    FAILS(launch->execute(executable, &call, &x), XP_FAILED_PRECONDITION, "channel 1");
}
