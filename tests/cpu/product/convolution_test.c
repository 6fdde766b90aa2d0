/* Convolutions against the evaluator. */
#include "base/integer.h"
#include "cpu/routines/routine_check.h"
#include "support/differential.h"

enum { MOST_SPATIAL = 3 };

typedef struct {
    ElementType type, result_type;
    int64_t batch, inputs, outputs; /* of one group */
    int64_t feature_groups, batch_groups;
    int spatial_count;
    int64_t sizes[MOST_SPATIAL];
    HloWindowDimension window[MOST_SPATIAL];
    /* For the input, the kernel and the output: where the batch (the kernel's output feature), the
     * feature and the spatial dimensions lie. */
    int64_t places[3][2 + MOST_SPATIAL];
} Geometry;

static void check_convolution(Random *random, const Geometry *geometry)
{
    const int64_t(*places)[2 + MOST_SPATIAL] = geometry->places;
    int spatial = geometry->spatial_count;
    int64_t input[2 + MOST_SPATIAL], kernel[2 + MOST_SPATIAL];
    input[places[0][0]] = geometry->batch * geometry->batch_groups;
    input[places[0][1]] = geometry->inputs * geometry->feature_groups;
    kernel[places[1][0]] = geometry->outputs * geometry->feature_groups * geometry->batch_groups;
    kernel[places[1][1]] = geometry->inputs;
    for (int d = 0; d < spatial; d++) {
        input[places[0][2 + d]] = geometry->sizes[d];
        kernel[places[1][2 + d]] = geometry->window[d].size;
    }
    HloConvolution numbers = {{spatial, geometry->window},
                              places[0][0],
                              places[0][1],
                              places[1][1],
                              places[1][0],
                              places[2][0],
                              places[2][1],
                              {spatial, places[0] + 2},
                              {spatial, places[1] + 2},
                              {spatial, places[2] + 2},
                              geometry->feature_groups,
                              geometry->batch_groups};

    RoutineCase test = case_start(random);
    HloInstruction *operands[2];
    operands[0] =
        case_operand(&test, (Shape){geometry->type, 2 + spatial, {input}}, VALUES_ORDINARY);
    operands[1] =
        case_operand(&test, (Shape){geometry->type, 2 + spatial, {kernel}}, VALUES_ORDINARY);
    test.instruction =
        hlo_build(&test.builder, (HloInstruction){.op = HLO_CONVOLUTION,
                                                  .shape = shape_scalar(geometry->result_type),
                                                  .operand_count = 2,
                                                  .operands = operands,
                                                  .attributes.convolution = &numbers});
    int64_t count = shape_element_count(test.instruction->shape);
    test.tolerance = (Tolerance){count < 20 ? MATCH_ELEMENTS : MATCH_SUMS, 20};
    if (count)
        case_check_compiled(&test);
}

/* Usually one. */
static int64_t sometimes(Random *random, int64_t most)
{
    return random_between(random, 0, 2) ? 1 : random_between(random, 1, most);
}

static Geometry random_geometry(Random *random)
{
    static const ElementType types[][2] = {
        {TYPE_F32, TYPE_F32}, {TYPE_F64, TYPE_F64}, {TYPE_BF16, TYPE_BF16}, {TYPE_F16, TYPE_F32},
        {TYPE_S8, TYPE_S32},  {TYPE_S32, TYPE_S32}, {TYPE_C64, TYPE_C64}};
    const ElementType *type = types[max_int(random_between(random, -4, COUNT_OF(types) - 1), 0)];
    Geometry geometry = {type[0], type[1], .feature_groups = 1, .batch_groups = 1};
    int64_t groups = sometimes(random, 20);
    *(random_between(random, 0, 1) ? &geometry.feature_groups : &geometry.batch_groups) = groups;
    geometry.batch = random_between(random, 1, random_between(random, 0, 3) ? 3 : 12);
    geometry.inputs = random_between(random, 1, groups > 1 ? 2 : 18);
    geometry.outputs = groups > 1 ? sometimes(random, 6) : random_between(random, 1, 20);
    int spatial = geometry.spatial_count = (int)random_between(random, 0, MOST_SPATIAL);
    for (int d = 0; d < spatial; d++) {
        HloWindowDimension *window = &geometry.window[d];
        geometry.sizes[d] = random_between(random, 1, 18 / spatial);
        window->size = random_between(random, 1, 9 / spatial);
        window->stride = sometimes(random, 4);
        window->pad_low = random_between(random, -2, 8 / spatial);
        window->pad_high = random_between(random, -2, 8 / spatial);
        window->base_dilation = sometimes(random, 6 / spatial);
        window->window_dilation = sometimes(random, 6 / spatial);
        window->reversed = random_between(random, 0, 3) == 0;
    }
    for (int array = 0; array < 3; array++) {
        for (int i = 0; i < 2 + spatial; i++) {
            int64_t j = random_between(random, 0, i), *places = geometry.places[array];
            places[i] = places[j], places[j] = i;
        }
    }
    return geometry;
}

Test(convolution, takes_any_window_groups_and_order_of_dimensions)
{
    Random random = {1};
    for (int i = 0; i < 600 * test_effort(); i++) {
        Geometry geometry = random_geometry(&random);
        check_convolution(&random, &geometry);
    }
}

static void swap_first_places(int64_t *places)
{
    int64_t first = places[0];
    places[0] = places[1], places[1] = first;
}

/* Checks a layer, whose windows are square, and its two gradients as JAX writes them. */
static void check_training(Random *random, Geometry layer)
{
    HloWindowDimension window = layer.window[0];
    int64_t size = layer.sizes[0], padded = size + window.pad_low + window.pad_high;
    int64_t positions = (padded - window.size) / window.stride + 1;
    int64_t spread = (positions - 1) * window.stride + 1;
    Geometry input = layer, kernel = layer;

    input.inputs = layer.outputs, input.outputs = layer.inputs;
    swap_first_places(input.places[1]);
    input.sizes[0] = positions;
    input.window[0] = (HloWindowDimension){window.size,
                                           1,
                                           window.size - 1 - window.pad_low,
                                           size + window.pad_low - spread,
                                           window.stride,
                                           1,
                                           true};

    kernel.batch = layer.inputs, kernel.inputs = layer.batch;
    kernel.batch_groups = layer.feature_groups, kernel.feature_groups = 1;
    for (int i = 0; i < 4; i++)
        kernel.places[1][i] = layer.places[2][i], kernel.places[2][i] = layer.places[1][i];
    for (int array = 0; array < 3; array++)
        swap_first_places(kernel.places[array]);
    kernel.window[0] = (HloWindowDimension){
        positions,    1, window.pad_low, spread + window.size - 1 - size - window.pad_low, 1,
        window.stride};

    Geometry *all[] = {&layer, &input, &kernel};
    for (int i = 0; i < COUNT_OF(all); i++) {
        all[i]->sizes[1] = all[i]->sizes[0], all[i]->window[1] = all[i]->window[0];
        check_convolution(random, all[i]);
    }
}

Test(convolution, trains_layers_with_features_first_and_last)
{
    static const struct {
        int64_t batch, size, inputs, outputs, groups, taps, stride;
    } layers[] = {
        {4, 24, 3, 32, 1, 3, 1}, {2, 7, 60, 70, 1, 3, 1}, {3, 15, 16, 24, 1, 3, 2},
        {3, 20, 1, 1, 40, 3, 1}, {2, 14, 1, 2, 24, 5, 2}, {2, 12, 40, 33, 1, 1, 1},
        {1, 30, 2, 8, 1, 7, 2},  {2, 9, 8, 16, 3, 3, 1},
    };
    static const Geometry layouts[] = {
        {.places = {{0, 3, 1, 2}, {3, 2, 0, 1}, {0, 3, 1, 2}}},
        {.places = {{0, 1, 2, 3}, {0, 1, 2, 3}, {0, 1, 2, 3}}},
    };
    Random random = {2};
    for (int i = 0; i < COUNT_OF(layers); i++) {
        for (int layout = 0; layout < COUNT_OF(layouts); layout++) {
            Geometry layer = layouts[layout];
            layer.type = layer.result_type = (i + layout) % 4 == 3 ? TYPE_BF16 : TYPE_F32;
            layer.batch = layers[i].batch, layer.sizes[0] = layers[i].size;
            layer.inputs = layers[i].inputs, layer.outputs = layers[i].outputs;
            layer.feature_groups = layers[i].groups, layer.batch_groups = 1;
            layer.spatial_count = 2;
            int64_t taps = layers[i].taps;
            layer.window[0] =
                (HloWindowDimension){taps, layers[i].stride, taps / 2, taps / 2, 1, 1};
            check_training(&random, layer);
        }
    }
}

Test(convolution, shares_an_operand_with_the_ops_after_it)
{
    const char *text =
        "ENTRY main {\n"
        "  one = f64[] constant(1)\n"
        "  x = f64[1,2] broadcast(one), dimensions={}\n"
        "  w = f64[2,1] parameter(0)\n"
        "  y = f64[1,2] convolution(x, w), dim_labels=bf_oi->bf, feature_group_count=2\n"
        "  ROOT z = f64[1,2] add(y, x)\n"
        "}";
    ASSERT_OK(differential_compiled(&(Trial){.text = text, .tolerance = {MATCH_ELEMENTS}}));
}
