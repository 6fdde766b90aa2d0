/* A convolution is a few products that read the input where it lies. Positions whose windows meet
 * the input with the same taps form a region, in which every address is linear in the indices: the
 * interior, each edge and corner, and each phase of a dilated input. So padding and holes cost no
 * arithmetic. Where the regions would be many or thin, as in the gradient of a kernel, a padded
 * copy of the input makes them one. */
#include "base/integer.h"
#include "base/memory.h"
#include "cpu/product/copy.h"
#include "cpu/product/product.h"
#include "cpu/product/window.h"
#include "cpu/routine.h"

/* The dimensions of an operand or the result. The `outer` one is the batch, or the kernel's output
 * feature; the group's part of a dimension is split from it. */
enum { AT_GROUP, AT_OUTER, AT_FEATURE, AT_SPATIAL };

typedef struct {
    ElementType type;
    int64_t sizes[MAX_RANK + 1], strides[MAX_RANK + 1];
} View;

typedef struct {
    int spatial_count;
    View views[ARRAY_COUNT];
    HloWindowDimension window[MAX_RANK];
} Problem;

/* An operand's copy in the scratch block. */
typedef struct {
    const Copy *copy; /* or NULL */
    int64_t size;
    int64_t interior; /* where the elements start, past the padding */
    bool padded;
} StagedOperand;

typedef struct {
    const Product *product;
    int64_t offsets[ARRAY_COUNT];
} ConvolutionRegion;

typedef struct {
    Routine routine;
    StagedOperand stages[2];
    int64_t zeroed_size; /* of the result, if the regions do not cover it */
    VECTOR(ConvolutionRegion) regions;
} Convolution;

static void run_convolution(const Routine *routine, void *const *buffers, ThreadPool *pool)
{
    const Convolution *convolution = (const Convolution *)routine;
    char *arrays[ARRAY_COUNT] = {buffers[0], buffers[1], buffers[2]}, *scratch = buffers[3];
    for (int array = ARRAY_LHS; array <= ARRAY_RHS; array++) {
        const StagedOperand *stage = &convolution->stages[array];
        if (!stage->copy)
            continue;
        if (stage->padded)
            fill_with_zeros(scratch, stage->size, pool);
        copy_run(stage->copy, scratch + stage->interior, arrays[array], pool);
        arrays[array] = scratch;
        scratch += stage->size;
    }
    fill_with_zeros(arrays[ARRAY_RESULT], convolution->zeroed_size, pool);
    for (int i = 0; i < convolution->regions.count; i++) {
        const ConvolutionRegion *region = &convolution->regions.at[i];
        product_run(region->product, arrays[ARRAY_LHS] + region->offsets[ARRAY_LHS],
                    arrays[ARRAY_RHS] + region->offsets[ARRAY_RHS],
                    arrays[ARRAY_RESULT] + region->offsets[ARRAY_RESULT], scratch, pool);
    }
}

/* The axis that moves along each dimension of a view. */
static const ContractionAxis *axis_at(const Contraction *contraction, ArrayRole array, int at)
{
    static const int leading[ARRAY_COUNT][AT_SPATIAL] = {
        [ARRAY_LHS] = {CONVOLUTION_GROUP, CONVOLUTION_IMAGE, CONVOLUTION_CHANNEL},
        [ARRAY_RHS] = {CONVOLUTION_GROUP, CONVOLUTION_FEATURE, CONVOLUTION_CHANNEL},
        [ARRAY_RESULT] = {CONVOLUTION_GROUP, CONVOLUTION_IMAGE, CONVOLUTION_FEATURE},
    };
    return &contraction->axes[at < AT_SPATIAL      ? leading[array][at]
                              : array == ARRAY_RHS ? convolution_tap(at - AT_SPATIAL)
                                                   : convolution_position(at - AT_SPATIAL)];
}

static void describe(Problem *problem, const HloInstruction *instruction)
{
    Contraction contraction;
    contraction_describe(instruction, &contraction);
    problem->spatial_count = contraction.spatial_count;
    for (int d = 0; d < contraction.spatial_count; d++)
        problem->window[d] = *contraction.axes[convolution_tap(d)].window;

    for (ArrayRole array = 0; array < ARRAY_COUNT; array++) {
        Shape shape = (array == ARRAY_RESULT ? instruction : instruction->operands[array])->shape;
        int64_t strides[MAX_RANK];
        shape_strides(shape, strides);
        View *view = &problem->views[array];
        view->type = shape.type;
        for (int at = 0; at < AT_SPATIAL + contraction.spatial_count; at++) {
            const ContractionAxis *axis = axis_at(&contraction, array, at);
            view->sizes[at] = axis->window ? shape.dims[axis->dimensions[array]] : axis->size;
            view->strides[at] = contraction_stride(axis, array, strides) * type_size(shape.type);
        }
    }
}

static double element_count(const Problem *problem, ArrayRole array)
{
    double count = 1;
    for (int at = 0; at < AT_SPATIAL + problem->spatial_count; at++)
        count *= (double)problem->views[array].sizes[at];
    return count;
}

static double count_regions(const Problem *problem)
{
    double count = 1;
    for (int d = 0; d < problem->spatial_count; d++)
        count *= (double)window_count_runs(problem->window[d],
                                           problem->views[ARRAY_LHS].sizes[AT_SPATIAL + d],
                                           problem->views[ARRAY_RESULT].sizes[AT_SPATIAL + d]);
    return count;
}

static void absorb_padding(Problem *problem, int64_t *out_before)
{
    for (int d = 0; d < problem->spatial_count; d++) {
        int64_t *size = &problem->views[ARRAY_LHS].sizes[AT_SPATIAL + d];
        *size = window_absorb_padding(&problem->window[d], *size,
                                      problem->views[ARRAY_RESULT].sizes[AT_SPATIAL + d],
                                      &out_before[AT_SPATIAL + d]);
    }
}

/* Both sides are in elements moved. Each region reads most of the kernel, and takes time to plan
 * and to start. Padding is written twice, and multiplied in vain. The numbers are estimates. To fit
 * them, time the convolutions of bench/routines.py with each answer forced. */
static bool is_worth_padding(const Problem *problem)
{
    enum { REGION_COST = 4000, MOST_REGIONS = 128, MOST_GROWTH = 64, MULTIPLIES_PER_MOVE = 24 };
    Problem padded = *problem;
    int64_t before[MAX_RANK + 1];
    absorb_padding(&padded, before);
    double regions = count_regions(problem), saved = regions - count_regions(&padded);
    double inputs = element_count(problem, ARRAY_LHS), copied = element_count(&padded, ARRAY_LHS);
    double kernel = element_count(problem, ARRAY_RHS);
    const int64_t *outputs = problem->views[ARRAY_RESULT].sizes;
    double multiplies = element_count(problem, ARRAY_RESULT) * kernel /
                        (double)(outputs[AT_GROUP] * outputs[AT_FEATURE]);
    double wasted = multiplies * (1 - inputs / copied) / 2;
    if (saved > MOST_REGIONS && copied < MOST_GROWTH * inputs)
        return true;
    return saved * (kernel / 2 + REGION_COST) > 2 * copied + wasted / MULTIPLIES_PER_MOVE;
}

static bool lies_innermost(const View *view, int at)
{
    return view->sizes[at] == 1 || view->strides[at] == type_size(view->type);
}

/* Whether the positions or the taps walk along the input's memory for most of a vector. */
static bool has_long_lines(const Problem *problem)
{
    enum { LONG = 12 };
    for (int d = 0; d < problem->spatial_count; d++) {
        HloWindowDimension window = problem->window[d];
        int64_t positions = problem->views[ARRAY_RESULT].sizes[AT_SPATIAL + d];
        if (lies_innermost(&problem->views[ARRAY_LHS], AT_SPATIAL + d) &&
            window.base_dilation == 1 &&
            ((window.stride == 1 && positions >= LONG) ||
             (window.window_dilation == 1 && window.size >= LONG)))
            return true;
    }
    return false;
}

/* Groups with few outputs each may fill vectors only when the lanes lie across the groups. */
static bool has_lanes_across_groups(const Problem *problem)
{
    enum { FEWEST_GROUPS = 4, MOST_FEATURES = 4 };
    const int64_t *sizes = problem->views[ARRAY_RESULT].sizes;
    return sizes[AT_GROUP] >= FEWEST_GROUPS && sizes[AT_FEATURE] <= MOST_FEATURES &&
           sizes[AT_FEATURE] < sizes[AT_GROUP] && !has_long_lines(problem);
}

/* Gives `view` dense strides in the order of its old ones, but with `innermost`, if that is not
 * negative, inside the rest. Returns the bytes. */
static int64_t lay_out(View *view, int rank, int innermost)
{
    int64_t size = type_size(view->type);
    bool placed[MAX_RANK + 1] = {0};
    for (int i = 0; i < rank; i++) {
        int next = innermost;
        if (i > 0 || innermost < 0) {
            next = -1;
            for (int at = 0; at < rank; at++)
                if (!placed[at] && (next < 0 || view->strides[at] < view->strides[next]))
                    next = at;
        }
        placed[next] = true;
        view->strides[next] = size;
        size *= view->sizes[next];
    }
    return round_up(size, MEMORY_ALIGNMENT);
}

/* Replaces an operand by a copy of `type`. */
static StagedOperand stage_operand(const RoutineContext *context, Problem *problem, ArrayRole array,
                                   ElementType type, int innermost, bool padded)
{
    int rank = AT_SPATIAL + problem->spatial_count;
    View *view = &problem->views[array], source = *view;
    int64_t before[MAX_RANK + 1] = {0};
    if (padded)
        absorb_padding(problem, before);
    view->type = type;
    StagedOperand stage = {.size = lay_out(view, rank, innermost), .padded = padded};

    Dimension dimensions[MAX_RANK + 1];
    for (int at = 0; at < rank; at++) {
        dimensions[at] = (Dimension){source.sizes[at], {source.strides[at], 0, view->strides[at]}};
        stage.interior += before[at] * view->strides[at];
    }
    Mover mover = mover_create(context->target->microkernels, source.type, type);
    stage.copy = copy_plan(context->arena, mover, dimensions, rank);
    return stage;
}

/* A copy saves converting the input for every tap, and rearranging the kernel for every region. */
static void stage_operands(const RoutineContext *context, Problem *problem,
                           StagedOperand *out_stages)
{
    const View *input = &problem->views[ARRAY_LHS], *kernel = &problem->views[ARRAY_RHS];
    ElementType sum =
        product_sum_type(input->type, kernel->type, problem->views[ARRAY_RESULT].type);
    bool floats = type_is_float(sum), depthwise = floats && has_lanes_across_groups(problem);
    bool padded = is_worth_padding(problem);
    if (padded || (floats && input->type != sum) || (depthwise && !lies_innermost(input, AT_GROUP)))
        out_stages[ARRAY_LHS] =
            stage_operand(context, problem, ARRAY_LHS, floats ? sum : input->type,
                          depthwise ? AT_GROUP : -1, padded);

    int lanes = depthwise ? AT_GROUP : AT_OUTER;
    if (floats && count_regions(problem) > 1 &&
        (kernel->type != sum || !lies_innermost(kernel, lanes)))
        out_stages[ARRAY_RHS] = stage_operand(context, problem, ARRAY_RHS, sum, lanes, false);
}

/* `runs` has one for each spatial dimension. */
static ConvolutionRegion plan_region(const RoutineContext *context, const Problem *problem,
                                     const WindowRun *const *runs)
{
    const View *views = problem->views;
    const int64_t *input = views[ARRAY_LHS].strides, *kernel = views[ARRAY_RHS].strides;
    const int64_t *output = views[ARRAY_RESULT].strides, *sizes = views[ARRAY_RESULT].sizes;
    Dimension dimensions[MAX_CONTRACTION_AXES];
    int count = 0;
    dimensions[count++] =
        (Dimension){sizes[AT_GROUP], {input[AT_GROUP], kernel[AT_GROUP], output[AT_GROUP]}};
    dimensions[count++] = (Dimension){sizes[AT_OUTER], {input[AT_OUTER], 0, output[AT_OUTER]}};
    dimensions[count++] = (Dimension){sizes[AT_FEATURE], {0, kernel[AT_OUTER], output[AT_FEATURE]}};
    dimensions[count++] =
        (Dimension){views[ARRAY_RHS].sizes[AT_FEATURE], {input[AT_FEATURE], kernel[AT_FEATURE]}};

    ConvolutionRegion region = {0};
    for (int at = AT_SPATIAL; at < AT_SPATIAL + problem->spatial_count; at++) {
        const WindowRun *run = runs[at - AT_SPATIAL];
        dimensions[count++] =
            (Dimension){run->position_count,
                        {run->input_per_position * input[at], 0, run->position_step * output[at]}};
        dimensions[count++] = (Dimension){
            run->tap_count, {run->input_per_tap * input[at], run->tap_step * kernel[at]}};
        region.offsets[ARRAY_LHS] += run->first_input * input[at];
        region.offsets[ARRAY_RHS] += run->first_tap * kernel[at];
        region.offsets[ARRAY_RESULT] += run->first_position * output[at];
    }
    ProductSpec spec = {{views[0].type, views[1].type, views[2].type}, count, dimensions};
    region.product = product_plan(context->arena, context->target, &spec);
    return region;
}

/* Returns whether the regions cover the result. */
static bool plan_regions(const RoutineContext *context, const Problem *problem,
                         Convolution *convolution)
{
    WindowRuns found[MAX_RANK];
    const WindowRun *runs[MAX_RANK];
    bool covered = true;
    for (int d = 0; d < problem->spatial_count; d++) {
        found[d] = window_find_runs(context->arena, problem->window[d],
                                    problem->views[ARRAY_LHS].sizes[AT_SPATIAL + d],
                                    problem->views[ARRAY_RESULT].sizes[AT_SPATIAL + d]);
        if (!found[d].runs.count)
            return false;
        covered &= !found[d].has_gaps;
        runs[d] = found[d].runs.at;
    }
    for (int d = 0; d >= 0;) {
        VECTOR_PUSH(context->arena, &convolution->regions, plan_region(context, problem, runs));
        for (d = problem->spatial_count - 1;
             d >= 0 && ++runs[d] == found[d].runs.at + found[d].runs.count; d--)
            runs[d] = found[d].runs.at;
    }
    return covered;
}

Status routine_convolution(const RoutineContext *context, const HloInstruction *instruction,
                           const Routine **out_routine)
{
    Problem problem;
    describe(&problem, instruction);
    if (!routine_multiplies(problem.views[0].type, problem.views[1].type, problem.views[2].type))
        return hlo_error(instruction, CODE_INTERNAL, "no routine multiplies these element types");

    Convolution *convolution = ARENA_NEW(context->arena, Convolution);
    stage_operands(context, &problem, convolution->stages);
    if (!plan_regions(context, &problem, convolution))
        convolution->zeroed_size = shape_byte_size(instruction->shape);

    Routine *routine = &convolution->routine;
    routine->run = run_convolution;
    for (int i = 0; i < convolution->regions.count; i++) {
        const Product *product = convolution->regions.at[i].product;
        routine->scratch_size = max_int(routine->scratch_size, product->scratch_size);
        routine->work = min_int(routine->work + product_work(product), INT64_MAX / 2);
    }
    routine->scratch_size +=
        convolution->stages[ARRAY_LHS].size + convolution->stages[ARRAY_RHS].size;
    *out_routine = routine;
    return STATUS_OK;
}
