/* Loads a model that was exported to a file, and runs it in one call.
 *
 *     cc run_file.c $(pkg-config --cflags --libs xla-host) -o run_file && ./run_file model.bin
 *
 * The model takes one array of f32, which this fills with ones, and gives one. */
#include <stdio.h>
#include <stdlib.h>
#include <xla_host.h>

static void fail(const char *message)
{
    fprintf(stderr, "run_file: %s\n", message);
    exit(EXIT_FAILURE);
}

static void check(xp_error *error)
{
    if (error)
        fail(error->message);
}

/* Room for the one array in a shape. Aligned like this, the model needs no copy of it. */
static float *allocate(const xp_shape *shape, size_t *out_count)
{
    while (shape->type == XP_TUPLE && shape->rank == 1)
        shape = shape->elements;
    if (shape->type != XP_F32)
        fail("the model must take one array of f32, and give one");
    *out_count = 1;
    for (int d = 0; d < shape->rank; d++)
        *out_count *= (size_t)shape->dims[d];
    float *array = aligned_alloc(64, (*out_count * sizeof(float) / 64 + 1) * 64);
    if (!array)
        fail("out of memory");
    return array;
}

int main(int argc, char **argv)
{
    if (argc != 2)
        fail("name the model's file");
    xh_registry *registry;
    const xh_device *on;
    xp_executable *model;
    xp_executable_info info = {sizeof info};
    check(xh_registry_create(&registry));
    check(xh_registry_discover(registry, NULL));
    check(xh_registry_open(registry, NULL, &on));
    check(xh_compile_file(on, argv[1], &model));
    check(on->plugin->launch->describe_executable(model, &info));

    size_t input_count, output_count;
    float *input = allocate(info.parameters, &input_count);
    float *output = allocate(info.result, &output_count);
    for (size_t i = 0; i < input_count; i++)
        input[i] = 1;
    check(xh_run(on, model, 1, (const void *[]){input}, 1, (void *[]){output}));
    for (size_t i = 0; i < output_count; i++)
        printf("%g%c", output[i], i + 1 < output_count ? ' ' : '\n');

    free(input);
    free(output);
    on->plugin->launch->release_executable(model);
    xh_registry_destroy(registry);
}
