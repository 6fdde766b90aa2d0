/* The steps for linear algebra, Fourier transforms and random bits. */
#include <math.h>

#include "support/generator/generator.h"

/* How many multiply-adds a step may take, for each element of the budget. */
enum { WORK = 32 };

static Value factor(Generator *g, Value x)
{
    if (type_of(x) == TYPE_PRED)
        return convert_value(g, x, TYPE_S32);
    return x;
}

ElementType choose_product_type(Generator *g, ElementType type)
{
    if (type_bits(type) >= 32 || (type_bits(type) == 16 && !one_in(g, 2)))
        return type;
    return type_is_float(type) ? TYPE_F32 : one_in(g, 2) ? type : TYPE_S32;
}

static Facts product_facts(ElementType type, int64_t depth)
{
    return facts_whole(type, 2.0 * SMALL_WHOLE * SMALL_WHOLE * (double)max_int(depth, 1));
}

void step_dot(Generator *g, Value x)
{
    x = factor(g, x);
    Shape shape = x.at->shape;
    HloDot dot = {0};
    IntList contracted = choose_subset(g, shape.rank), sizes = {0};
    int64_t depth = 1;
    for (int d = 0; d < shape.rank; d++) {
        if (int_list_find(contracted, d) < 0 && one_in(g, 4)) {
            dot.lhs_batch = list_append(g, dot.lhs_batch, d);
            sizes = list_append(g, sizes, shape.dims[d]);
        }
    }
    IntList order = choose_permutation(g, contracted.count);
    for (int i = 0; i < contracted.count; i++) {
        int64_t d = contracted.at[order.at[i]];
        dot.lhs_contracting = list_append(g, dot.lhs_contracting, d);
        sizes = list_append(g, sizes, shape.dims[d]);
        depth *= shape.dims[d];
    }
    int64_t rows = 1;
    for (int d = 0; d < shape.rank; d++)
        rows *= int_list_find(contracted, d) < 0 ? max_int(shape.dims[d], 1) : 1;
    int64_t room = min_int(2 * g->budget / max_int(rows, max_int(list_product(sizes), 1)),
                           WORK * g->budget / max_int(size_of(x), 1));
    IntList columns = choose_dims(g, shape.rank > 5 || one_in(g, 5) ? 0 : 1 + one_in(g, 5), room);
    for (int i = 0; i < columns.count; i++)
        sizes = list_append(g, sizes, columns.at[i]);

    order = choose_permutation(g, sizes.count);
    dot.rhs_batch = (IntList){dot.lhs_batch.count, order.at};
    dot.rhs_contracting = (IntList){contracted.count, order.at};
    if (dot.lhs_batch.count > 0)
        dot.rhs_contracting.at += dot.lhs_batch.count;
    Value y = obtain_value(g, array_of(type_of(x), list_laid_out(g, sizes, order)), NEED_WHOLE);
    ElementType type = choose_product_type(g, type_of(x));
    offer(g, hlo_dot(g->builder, x.at, y.at, dot, type), product_facts(type, depth));
}

/* Where the two named dimensions go, and then the spatial ones. */
static IntList choose_layout(Generator *g, int spatial_count, int first, int second)
{
    if (one_in(g, 4))
        return choose_permutation(g, spatial_count + 2);
    IntList order = list_append(g, list_append(g, (IntList){0}, first), second);
    for (int d = 0; d < spatial_count + 2; d++)
        if (d != first && d != second)
            order = list_append(g, order, d);
    return order;
}

static HloWindowDimension choose_kernel_dimension(Generator *g, int64_t size, int64_t widest)
{
    HloWindowDimension w = {choose_between(g, 1, widest), 1, 0, 0, 1, 1};
    w.stride = one_in(g, 3) ? choose_between(g, 2, 3) : 1;
    w.base_dilation = 1 + one_in(g, 6);
    w.window_dilation = 1 + one_in(g, 6);
    w.reversed = one_in(g, 8);
    w.pad_low = size > 2 && one_in(g, 10) ? -1 : choose(g, w.size + 1);
    int64_t reach = (w.size - 1) * w.window_dilation + 1;
    w.pad_high = max_int(choose(g, w.size + 1), reach - w.pad_low - size);
    return w;
}

/* Fills in the three layouts, and returns the input's and the kernel's. */
static void choose_layouts(Generator *g, HloConvolution *numbers, IntList *out_input,
                           IntList *out_kernel)
{
    int count = numbers->window.count;
    bool features_first = one_in(g, 3);
    IntList input = choose_layout(g, count, 0, features_first ? 1 : count + 1);
    IntList kernel =
        features_first ? choose_layout(g, count, 0, 1) : choose_layout(g, count, count + 1, count);
    IntList output = choose_layout(g, count, 0, features_first ? 1 : count + 1);
    numbers->input_batch = input.at[0];
    numbers->input_feature = input.at[1];
    numbers->input_spatial = (IntList){count, input.at + 2};
    numbers->kernel_output = kernel.at[0];
    numbers->kernel_input = kernel.at[1];
    numbers->kernel_spatial = (IntList){count, kernel.at + 2};
    numbers->output_batch = output.at[0];
    numbers->output_feature = output.at[1];
    numbers->output_spatial = (IntList){count, output.at + 2};
    *out_input = input;
    *out_kernel = kernel;
}

HloConvolution *choose_convolution(Generator *g, IntList *out_input, IntList *out_kernel)
{
    static const int spatial_counts[] = {1, 2, 2, 2, 2, 1, 3, 0};
    int count = CHOOSE_FROM(g, spatial_counts);
    int64_t groups = one_in(g, 3) ? choose_size(g, 17) : 1,
            most = (g->budget > 1000 ? 70 : 17) / groups;
    int64_t inputs = choose_size(g, most), outputs = choose_size(g, most);
    int64_t batch = choose_between(g, 1, 3);
    bool by_batch = one_in(g, 4);

    HloConvolution *numbers = ARENA_NEW(g->arena, HloConvolution);
    numbers->feature_groups = by_batch ? 1 : groups;
    numbers->batch_groups = by_batch ? groups : 1;
    IntList input =
        list_append(g, INT_LIST(batch * numbers->batch_groups), inputs * numbers->feature_groups);
    IntList kernel = list_append(g, INT_LIST(outputs * groups), inputs);
    int64_t pixels = g->budget / (batch * groups * max_int(inputs, outputs)) / 2;
    IntList image = choose_dims(g, count, max_int(pixels, 16));
    HloWindowDimension *window = ARENA_ARRAY(g->arena, HloWindowDimension, count);
    for (int d = 0; d < count; d++) {
        window[d] = choose_kernel_dimension(g, image.at[d], count == 1 ? 7 : count == 2 ? 3 : 2);
        input = list_append(g, input, image.at[d]);
        kernel = list_append(g, kernel, window[d].size);
    }
    numbers->window = (HloWindow){count, window};

    IntList input_order, kernel_order;
    choose_layouts(g, numbers, &input_order, &kernel_order);
    *out_input = list_laid_out(g, input, input_order);
    *out_kernel = list_laid_out(g, kernel, kernel_order);
    return numbers;
}

/* Few arrays happen to suit a convolution, so `x` only lends its type. */
void step_convolution(Generator *g, Value x)
{
    offer(g, x.at, x.facts);
    ElementType type = type_of(x) == TYPE_PRED ? TYPE_S32 : type_of(x);
    IntList input, kernel;
    HloConvolution *numbers = choose_convolution(g, &input, &kernel);
    Value lhs = obtain_value(g, array_of(type, input), NEED_WHOLE);
    Value rhs = obtain_value(g, array_of(type, kernel), NEED_WHOLE);
    type = choose_product_type(g, type);
    offer(g,
          BUILD(g, HLO_CONVOLUTION, .shape = shape_scalar(type), OPERANDS(lhs.at, rhs.at),
                .attributes.convolution = numbers),
          product_facts(type, list_product(kernel) / kernel.at[numbers->kernel_output]));
}

static Value whole_in(Generator *g, Value x, bool is_complex)
{
    bool is_double = type_real_part(type_of(x)) == TYPE_F64;
    ElementType type = is_complex  ? (is_double ? TYPE_C128 : TYPE_C64)
                       : is_double ? TYPE_F64
                                   : TYPE_F32;
    return coerce_value(g, convert_value(g, x, type), NEED_WHOLE);
}

void step_fft(Generator *g, Value x)
{
    int rank = x.at->shape.rank, count = (int)choose_between(g, 1, min_int(rank, 3));
    HloFftKind kind = choose(g, 4);
    x = whole_in(g, x, kind != FFT_REAL_FORWARD);
    int64_t *lengths = ARENA_COPY(g->arena, x.at->shape.dims + rank - count, count);
    if (kind == FFT_REAL_INVERSE)
        lengths[count - 1] = max_int(2 * (lengths[count - 1] - 1) + choose(g, 2), 1);
    HloFft fft = {kind, {count, lengths}};
    /* The error follows the mean square of the result, and grows a little with the length. */
    bool is_inverse = kind == FFT_INVERSE || kind == FFT_REAL_INVERSE;
    double scale =
        2 * SMALL_WHOLE * pow((double)list_product(fft.lengths), is_inverse ? -0.25 : 0.75);
    offer(g, BUILD(g, HLO_FFT, OPERANDS(x.at), .attributes.fft = fft),
          (Facts){.error = ERROR_BOUND, .scale = scale});
}

/* Matrices near the identity, either triangle of which is well conditioned. */
static HloInstruction *near_identity(Generator *g, Shape shape, double diagonal)
{
    HloBuilder *builder = g->builder;
    Shape indices = shape_with_type(shape, TYPE_S32);
    HloInstruction *rows = hlo_iota(builder, indices, shape.rank - 2);
    HloInstruction *columns = hlo_iota(builder, indices, shape.rank - 1);
    HloInstruction *on_diagonal = hlo_compare(builder, COMPARE_EQ, rows, columns);
    double shrink = 1.0 / (double)(4 * SMALL_WHOLE * shape.dims[shape.rank - 1]);
    HloInstruction *rest = obtain_value(g, shape, NEED_WHOLE).at;
    rest = hlo_binary(builder, HLO_MULTIPLY, rest, hlo_fill_float(builder, shape, shrink));
    return hlo_select(builder, on_diagonal, hlo_fill_float(builder, shape, diagonal), rest);
}

void step_triangular(Generator *g, Value x)
{
    x = whole_in(g, x, type_is_complex(type_of(x)));
    IntList dims = hlo_dims(x.at), square = {dims.count - 2, dims.at};
    int64_t rows = dims.at[dims.count - 2], columns = dims.at[dims.count - 1];
    HloTriangular options = {one_in(g, 2),
                             max_int(rows, columns) > 40 ? rows < columns : one_in(g, 2)};
    int64_t n = options.left_side ? rows : columns;
    square = list_append(g, list_append(g, square, n), n);
    HloInstruction *a = near_identity(g, array_of(type_of(x), square), 1.5);
    Facts facts = {.error = ERROR_BOUND, .scale = SMALL_WHOLE};
    if (one_in(g, 3)) {
        offer(g, BUILD(g, HLO_CHOLESKY, OPERANDS(a), .attributes.triangular = {options.lower}),
              facts);
        return;
    }
    options.unit_diagonal = one_in(g, 3);
    options.transpose = choose(g, 3);
    offer(g, BUILD(g, HLO_TRIANGULAR_SOLVE, OPERANDS(a, x.at), .attributes.triangular = options),
          facts);
}

void step_random_bits(Generator *g, Value x)
{
    static const ElementType types[] = {TYPE_U32, TYPE_U64, TYPE_U8, TYPE_U16};
    offer(g, x.at, x.facts);
    HloAlgorithm algorithm = choose(g, 3);
    IntList words =
        list_append(g, (IntList){0}, algorithm != RNG_THREE_FRY && one_in(g, 2) ? 3 : 2);
    Value state = obtain_value(g, array_of(TYPE_U64, words), NEED_EXACT);
    Shape shapes[] = {state.at->shape, shape_with_type(x.at->shape, CHOOSE_FROM(g, types))};
    HloInstruction *pair =
        BUILD(g, HLO_RNG_BIT_GENERATOR, .shape = shape_tuple(g->arena, 2, shapes),
              OPERANDS(state.at), .attributes.algorithm = algorithm);
    offer(g, hlo_tuple_element(g->builder, pair, 0), (Facts){0});
    offer(g, hlo_tuple_element(g->builder, pair, 1), (Facts){0});
}
