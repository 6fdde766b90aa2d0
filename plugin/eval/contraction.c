/* Dots, dense and sparse, and convolution. The operands are first widened and laid out so that
 * every sum runs over consecutive numbers, and each sum is rounded once, at its end. */
#include "base/integer.h"
#include "eval/number.h"
#include "eval/ops.h"
#include "eval/walk.h"

typedef struct {
    uint64_t integer;
    long double real, imaginary;
} WideSum;

/* The type that holds any element of the operands: s64, f64 or c128. */
static ElementType wide_type(const EvalCall *call)
{
    ElementType types[] = {eval_operand_shape(call, 0).type, eval_operand_shape(call, 1).type,
                           call->instruction->shape.type};
    ElementType wide = TYPE_S64;
    for (int i = 0; i < 3; i++) {
        if (type_is_complex(types[i]))
            return TYPE_C128;
        if (type_is_float(types[i]))
            wide = TYPE_F64;
    }
    return wide;
}

static void *widen(EvalCall *call, int operand, Walk *order, ElementType wide)
{
    ElementType type = eval_operand_shape(call, operand).type;
    void *array = arena_allocate(eval_scratch(call), order->count, type_size(wide));
    for (int64_t i = 0; i < order->count; i++, walk_next(order))
        number_convert(type, eval_element(call->operands[operand], type, order->offset), wide,
                       eval_element(array, wide, i));
    return array;
}

static void sum_products(WideSum *sum, ElementType wide, const void *lhs, const void *rhs,
                         int64_t count)
{
    const double *a = lhs, *b = rhs;
    long double real = 0, imaginary = 0;
    if (wide == TYPE_S64) {
        for (int64_t i = 0; i < count; i++)
            sum->integer += ((const uint64_t *)lhs)[i] * ((const uint64_t *)rhs)[i];
    } else if (wide == TYPE_F64) {
        for (int64_t i = 0; i < count; i++)
            real += (long double)a[i] * b[i];
    } else {
        for (int64_t i = 0; i < 2 * count; i += 2) {
            real += (long double)a[i] * b[i] - (long double)a[i + 1] * b[i + 1];
            imaginary += (long double)a[i] * b[i + 1] + (long double)a[i + 1] * b[i];
        }
    }
    sum->real += real;
    sum->imaginary += imaginary;
}

static void sum_write(const WideSum *sum, ElementType wide, EvalCall *call, int64_t offset)
{
    ElementType type = call->instruction->shape.type;
    Number number = {.bits = sum->integer};
    if (wide != TYPE_S64)
        number.pair = number_pair((double)sum->real, (double)sum->imaginary);
    number_convert(wide, &number, type, eval_element(call->results[0], type, offset));
}

/* A dot's operand as `batches` matrices of `rows` by `depth`. */
typedef struct {
    void *numbers;
    int64_t batches, rows, depth;
} DotOperand;

static DotOperand dot_factor(EvalCall *call, int operand, IntList batch, IntList contracting)
{
    Shape shape = eval_operand_shape(call, operand);
    DimSet bound = dim_set_of(batch) | dim_set_of(contracting);
    Walk order;
    walk_start(&order);
    walk_add_listed(&order, shape, batch);
    DotOperand factor = {.batches = order.count};
    walk_add_others(&order, shape, bound);
    factor.rows = order.count / factor.batches;
    walk_add_listed(&order, shape, contracting);
    factor.depth = order.count / factor.batches / factor.rows;
    factor.numbers = widen(call, operand, &order, wide_type(call));
    return factor;
}

void eval_dot(EvalCall *call)
{
    const HloDot *dot = call->instruction->attributes.dot;
    ElementType wide = wide_type(call);
    DotOperand lhs = dot_factor(call, 0, dot->lhs_batch, dot->lhs_contracting);
    DotOperand rhs = dot_factor(call, 1, dot->rhs_batch, dot->rhs_contracting);
    for (int64_t row = 0; row < lhs.batches * lhs.rows; row++) {
        for (int64_t j = 0; j < rhs.rows; j++) {
            int64_t column = row / lhs.rows * rhs.rows + j;
            WideSum sum = {0};
            sum_products(&sum, wide, eval_element(lhs.numbers, wide, row * lhs.depth),
                         eval_element(rhs.numbers, wide, column * lhs.depth), lhs.depth);
            sum_write(&sum, wide, call, row * rhs.rows + j);
        }
    }
}

/* A convolution's operand, laid out as [outer][spatial...][feature]. */
typedef struct {
    void *numbers;
    Walk spatial; /* strides and count are in whole rows of features */
    int64_t features;
} Image;

static void image_create(Image *image, EvalCall *call, int operand, int64_t outer, IntList spatial,
                         int64_t feature)
{
    Shape shape = eval_operand_shape(call, operand);
    Walk order;
    walk_start(&order);
    walk_add_listed(&order, shape, INT_LIST(outer));
    walk_add_listed(&order, shape, spatial);
    walk_add_listed(&order, shape, INT_LIST(feature));
    image->numbers = widen(call, operand, &order, wide_type(call));
    image->features = shape.dims[feature];
    walk_array(&image->spatial, (Shape){shape.type, spatial.count, .dims = order.dims + 1});
}

/* For each position of the kernel, in its stored order, the input position under it or -1. */
static void find_taps(HloWindow window, const Image *input, Image *kernel, const int64_t *position,
                      int64_t *out_taps)
{
    int64_t tap[MAX_RANK];
    for (int64_t t = 0; t < kernel->spatial.count; t++, walk_next(&kernel->spatial)) {
        for (int d = 0; d < window.count; d++) {
            int64_t index = kernel->spatial.index[d];
            tap[d] = window.at[d].reversed ? window.at[d].size - 1 - index : index;
        }
        out_taps[t] = walk_window_offset(window, &input->spatial, position, tap);
    }
}

void eval_convolution(EvalCall *call)
{
    const HloConvolution *numbers = call->instruction->attributes.convolution;
    ElementType wide = wide_type(call);
    Image input, kernel;
    image_create(&input, call, 0, numbers->input_batch, numbers->input_spatial,
                 numbers->input_feature);
    image_create(&kernel, call, 1, numbers->kernel_output, numbers->kernel_spatial,
                 numbers->kernel_input);
    Walk positions, maps; /* a map is one output feature of one batch element */
    walk_start(&positions);
    walk_add_listed(&positions, call->instruction->shape, numbers->output_spatial);
    walk_start(&maps);
    walk_add_listed(&maps, call->instruction->shape,
                    INT_LIST(numbers->output_batch, numbers->output_feature));

    int64_t *taps = ARENA_ARRAY(eval_scratch(call), int64_t, kernel.spatial.count);
    for (int64_t p = 0; p < positions.count; p++, walk_next(&positions)) {
        find_taps(numbers->window, &input, &kernel, positions.index, taps);
        for (int64_t m = 0; m < maps.count; m++, walk_next(&maps)) {
            int64_t feature = maps.index[1], features = maps.dims[1];
            int64_t batch =
                feature / (features / numbers->batch_groups) * maps.dims[0] + maps.index[0];
            int64_t first = feature / (features / numbers->feature_groups) * kernel.features;
            WideSum sum = {0};
            for (int64_t t = 0; t < kernel.spatial.count; t++) {
                if (taps[t] < 0)
                    continue;
                int64_t pixel = (batch * input.spatial.count + taps[t]) * input.features + first;
                int64_t weight = (feature * kernel.spatial.count + t) * kernel.features;
                sum_products(&sum, wide, eval_element(input.numbers, wide, pixel),
                             eval_element(kernel.numbers, wide, weight), kernel.features);
            }
            sum_write(&sum, wide, call, positions.offset + maps.offset);
        }
    }
}

static int64_t clamped_index(const EvalCall *call, int operand, int64_t position, int64_t last)
{
    ElementType type = eval_operand_shape(call, operand).type;
    return clamp_int(number_load_index(type, eval_element(call->operands[operand], type, position)),
                     0, last);
}

void eval_csr_dot(EvalCall *call)
{
    Shape shape = call->instruction->shape;
    ElementType wide = type_is_complex(shape.type) ? TYPE_C128
                       : type_is_float(shape.type) ? TYPE_F64
                                                   : TYPE_S64;
    int64_t width = shape.rank == 2 ? shape.dims[1] : 1,
            depth = eval_operand_shape(call, 3).dims[0];
    int64_t stored = depth > 0 ? eval_operand_shape(call, 0).dims[0] : 0;
    for (int64_t i = 0; i < shape_element_count(shape); i++) {
        WideSum sum = {0};
        int64_t end = clamped_index(call, 1, i / width + 1, stored);
        for (int64_t k = clamped_index(call, 1, i / width, stored); k < end; k++) {
            int64_t position = clamped_index(call, 2, k, depth - 1) * width + i % width;
            Number a, b;
            number_convert(shape.type, eval_element(call->operands[0], shape.type, k), wide, &a);
            number_convert(shape.type, eval_element(call->operands[3], shape.type, position), wide,
                           &b);
            sum_products(&sum, wide, &a, &b, 1);
        }
        sum_write(&sum, wide, call, i);
    }
}
