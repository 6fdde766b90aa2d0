/* A C host's whole job, from loading to unloading, with each allocation failing in turn. */
#include <stdio.h>

#include "hosts/allocation/abi_host.h"

static xp_executable *compile(const char *text, const char *engine)
{
    xp_executable *executable;
    xp_compile_args source = {sizeof source, text, strlen(text),
                              "test",        1,    &(xp_option){"engine", engine}};
    PERSIST(plugin->launch->compile(on->platform, &source, &executable));
    return executable;
}

static xp_buffer *run(xp_executable *executable, xp_profile *profile)
{
    xp_buffer *result;
    xp_execute_args call = {sizeof call, on->device, 1, &argument, .profile = profile};
    PERSIST(plugin->launch->execute(executable, &call, &result));
    return result;
}

TestSuite(failed_allocation, .timeout = 300);

/* It takes each kind of thunk: fusions, a loop kernel, a loop of routines, and shared work. */
static const char varied_program[] =
    "HloModule varied\n"
    "sum { a = f32[] parameter(0) b = f32[] parameter(1) ROOT c = add(a, b) }\n"
    "less { a = f32[] parameter(0) b = f32[] parameter(1) ROOT c = compare(a, b), direction=LT }\n"
    "is_low {\n"
    "  x = f32[4] parameter(0) first = slice(x), slice={[0:1]} value = f32[] reshape(first)\n"
    "  limit = f32[] constant(8) ROOT c = compare(value, limit), direction=LT\n"
    "}\n"
    "twice { x = f32[4] parameter(0) ROOT y = add(x, x) }\n"
    "ENTRY main {\n"
    "  x = f32[4] parameter(0)\n"
    "  grown = f32[4] while(x), condition=is_low, body=twice\n"
    "  rows = f32[SIZE,4] broadcast(grown), dimensions={1}\n"
    "  square = f32[SIZE,SIZE] dot(rows, rows), lhs_contracting_dims={1}, "
    "rhs_contracting_dims={1}\n"
    "  sorted = f32[SIZE,SIZE] sort(square), dimensions={1}, to_apply=less\n"
    "  product = f32[SIZE,4] dot(sorted, rows), lhs_contracting_dims={1}, "
    "rhs_contracting_dims={0}\n"
    "  waves = c64[SIZE,3] fft(product), fft_type=RFFT, fft_length={4}\n"
    "  back = f32[SIZE,4] fft(waves), fft_type=IRFFT, fft_length={4}\n"
    "  zero = f32[] constant(0)\n"
    "  ROOT total = f32[4] reduce(back, zero), dimensions={0}, to_apply=sum\n"
    "}";

static void run_varied_program(const char *engine, int size)
{
    char text[sizeof varied_program], digits[8];
    memcpy(text, varied_program, sizeof text);
    snprintf(digits, sizeof digits, "%4d", size);
    for (char *at = text; (at = strstr(at, "SIZE"));)
        memcpy(at, digits, 4);
    begin();
    xp_executable *executable = compile(text, engine);
    expect(run(executable, NULL), 1920.0F * 32 * (float)(size * size));
    plugin->launch->release_executable(executable);
    end();
}

static void run_compiled(void)
{
    run_varied_program("compiled", 256);
}

Test(failed_allocation, in_compiled_code)
{
    fail_each_allocation(run_compiled);
}

static void run_evaluated(void)
{
    run_varied_program("evaluator", 2);
}

Test(failed_allocation, in_the_evaluator)
{
    fail_each_allocation(run_evaluated);
}

static void examine_custom_call(void)
{
    xp_profile *profile;
    begin();
    register_negate();
    xp_executable *executable =
        compile("func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {\n"
                "  %y = stablehlo.custom_call @negate(%x) {backend_config = {depth = 1 : i32},\n"
                "      api_version = 4 : i32} : (tensor<4xf32>) -> tensor<4xf32>\n"
                "  %z = stablehlo.add %y, %y : tensor<4xf32>\n"
                "  return %z : tensor<4xf32>\n"
                "}",
                "compiled");
    for (xp_view view = XP_VIEW_SAVED; view <= XP_VIEW_GRAPHVIZ; view++)
        PERSIST(plugin->launch->write_view(executable, view, discard, NULL));
    PERSIST(plugin->launch->create_profile(executable, &profile));
    expect(run(executable, profile), -8);
    plugin->launch->release_profile(profile);
    plugin->launch->release_executable(executable);
    end();
}

Test(failed_allocation, in_custom_calls_views_and_profiles)
{
    fail_each_allocation(examine_custom_call);
}

/* The failure may come at once or from the stream. */
static xp_error *run_on_stream(xp_executable *executable, xp_stream *stream, xp_buffer **out_result)
{
    xp_execute_args call = {sizeof call, on->device, 1, &argument, stream};
    xp_error *error = plugin->executor->recover_stream(stream);
    if (error || (error = plugin->launch->execute(executable, &call, out_result)))
        return error;
    if ((error = plugin->executor->synchronize_stream(stream)))
        plugin->transfer->release_buffer(*out_result);
    return error;
}

static void use_streams(void)
{
    const xp_executor_api *executor;
    xp_stream *first, *second;
    xp_buffer *result, *copy;
    xp_timer *timer;
    begin();
    executor = plugin->executor;
    xp_executable *executable = compile("x = f32[4] parameter(0) y = add(x, x)", "compiled");
    PERSIST(executor->create_stream(on->device, &first));
    PERSIST(executor->create_stream(on->device, &second));
    PERSIST(run_on_stream(executable, first, &result));
    PERSIST(executor->allocate(on->device, &(xp_shape){XP_F32, 1, four}, &copy));
    PERSIST(executor->wait_for_stream(second, first));
    PERSIST(executor->start_timer(second, &timer));
    PERSIST(executor->copy_between(second, copy, 0, result, 0, 16));
    PERSIST(executor->stop_timer(second, timer));
    PERSIST(executor->read_timer(timer, &(int64_t){0}));
    PERSIST(executor->synchronize_device(on->device));
    expect(copy, 8);
    expect(result, 8);
    executor->release_timer(timer);
    executor->destroy_stream(first);
    executor->destroy_stream(second);
    plugin->launch->release_executable(executable);
    end();
}

Test(failed_allocation, in_streams)
{
    fail_each_allocation(use_streams);
}

static void move_tuples(void)
{
    float values[4] = {5, 6, 7, 8};
    xp_literal inner = {XP_TUPLE, 2,
                        .elements = (xp_literal[]){FOUR_FLOATS(values), FOUR_FLOATS(values)}};
    xp_literal outer = {XP_TUPLE, 2, .elements = (xp_literal[]){inner, FOUR_FLOATS(values)}};
    xp_buffer *tuple, *pair, *elements[2], *part;
    begin();
    PERSIST(plugin->transfer->to_device(on->device, &outer, &tuple));
    PERSIST(plugin->transfer->from_device(tuple, &outer));
    PERSIST(plugin->transfer->make_tuple(on->device, 2, (xp_buffer *[]){tuple, argument}, &pair));
    PERSIST(plugin->transfer->gather_buffers(pair, 0, NULL, &(int32_t){0}));
    PERSIST(plugin->transfer->tuple_elements(tuple, 2, elements));
    PERSIST(plugin->executor->sub_buffer(elements[1], 0, &(xp_shape){XP_F32, 1, four}, &part));
    PERSIST(plugin->transfer->to_infeed(on->device, &inner));
    PERSIST(plugin->transfer->reset_device(on->device));
    expect(part, 8);
    expect(elements[1], 8);
    plugin->transfer->release_buffer(elements[0]);
    plugin->transfer->release_buffer(pair);
    plugin->transfer->release_buffer(tuple);
    end();
}

Test(failed_allocation, in_transfers)
{
    fail_each_allocation(move_tuples);
}
