/* Ops on arrays that have no regions. A dynamic op shares the conversion of its static twin, and
 * differs by taking from known operands what the twin has as attributes. */
#include "import/stablehlo/convert/convert.h"

#include "hlo/build/formulas/formula.h"
#include "import/dot_algorithm.h"

static bool takes_sizes(const Site *site)
{
    return mlir_op_table[site->op->kind].traits & TAKES_SIZES;
}

static IntList dims_of(Shape shape)
{
    return (IntList){shape.rank, shape.dims};
}

/* The result's shape, for an op whose dynamic twin has it in its last operand. */
static Shape requested_shape(Site *site)
{
    if (!takes_sizes(site) || !site->op->results[0].type->symbolic)
        return site_result_shape(site, 0);
    return site_known_shape(site, site->shape.type, site->operands[site->operand_count - 1]);
}

/* The `count` elements of `vector`, as scalars of `type`, after room for one more operand. */
static HloInstruction **split_vector(Site *site, HloInstruction *vector, int count,
                                     ElementType type)
{
    if (!int_list_equal(hlo_dims(vector), INT_LIST(count)))
        MLIR_INVALID(site->mlir, "it needs a vector of %d indices", count);
    HloInstruction **scalars = ARENA_ARRAY(site->mlir->scratch, HloInstruction *, count + 1);
    for (int i = 0; i < count; i++) {
        HloInstruction *element =
            hlo_slice(site->builder, vector, &(HloSliceDimension){i, i + 1, 1});
        element = hlo_reshape(site->builder, element, (IntList){0});
        scalars[i + 1] = hlo_convert(site->builder, element, type);
    }
    return scalars;
}

/* A dynamic op with a bounded result is made at the bounds. This gives it the sizes it asked for.
 */
static HloInstruction *with_requested_sizes(Site *site, HloInstruction *value)
{
    Shape shape = site->shape;
    if (!takes_sizes(site) || !shape.bounded)
        return value;
    HloInstruction **sizes =
        split_vector(site, site->operands[site->operand_count - 1], shape.rank, TYPE_S32) + 1;
    for (int d = 0; d < shape.rank; d++)
        if (shape.bounded >> d & 1)
            value =
                site_build(site, (HloInstruction){HLO_SET_DIMENSION_SIZE, .operand_count = 2,
                                                  .operands = (HloInstruction *[]){value, sizes[d]},
                                                  .attributes.dimension = d});
    return value;
}

HloInstruction *convert_plain(Site *site)
{
    return site_build(site, (HloInstruction){site->hlo});
}

HloInstruction *convert_constant(Site *site)
{
    Literal literal = mlir_literal(site->mlir, site_attribute(site, "value"), "value", true);
    /* A quantized constant's integers may be written without regard to their sign. */
    if (op_is_quantized(site->op) && type_is_integer(literal.shape.type) &&
        type_bits(literal.shape.type) == type_bits(site->shape.type))
        literal.shape.type = site->shape.type;
    HloInstruction *constant = hlo_constant(site->builder, literal);
    if (literal.shape.rank)
        return constant;
    return hlo_broadcast(site->builder, constant, dims_of(site_result_shape(site, 0)),
                         (IntList){0});
}

HloInstruction *convert_iota(Site *site)
{
    Shape shape = requested_shape(site);
    shape.bounded = 0;
    return with_requested_sizes(
        site, hlo_iota(site->builder, shape, site_integer(site, "iota_dimension")));
}

HloInstruction *convert_element_type(Site *site)
{
    return hlo_convert(site->builder, site->operands[0], site->shape.type);
}

HloInstruction *convert_bitcast(Site *site)
{
    return hlo_bitcast(site->builder, site->operands[0], site->shape.type);
}

HloInstruction *convert_compare(Site *site)
{
    enum { TOTAL_ORDER = 2, WEAK_ORDER = 5 };
    if (!site_attribute(site, "comparison_direction"))
        MLIR_INVALID(site->mlir, "the attribute comparison_direction is missing");
    int order =
        site_enumerator(site, "compare_type", "NOTYPE FLOAT TOTALORDER SIGNED UNSIGNED WEAKORDER");
    HloCompare compare = {
        .direction = site_enumerator(site, "comparison_direction", "EQ NE LT LE GT GE"),
        .total_order = order == TOTAL_ORDER && type_is_float(site->operands[0]->shape.type),
    };
    if (order == WEAK_ORDER)
        return compare_weakly(site->builder, compare.direction, site->operands[0],
                              site->operands[1]);
    return site_build(site, (HloInstruction){HLO_COMPARE, .attributes.compare = compare});
}

/* A select's predicate and a clamp's bounds may be scalars. */
HloInstruction *convert_ternary(Site *site)
{
    IntList dims = hlo_dims(site->operands[1]);
    for (int i = 0; i < 3; i += 2)
        if (!site->operands[i]->shape.rank)
            site->operands[i] = hlo_broadcast(site->builder, site->operands[i], dims, (IntList){0});
    return convert_plain(site);
}

HloInstruction *convert_reduce_precision(Site *site)
{
    int64_t exponent = site_integer(site, "exponent_bits");
    int64_t mantissa = site_integer(site, "mantissa_bits");
    if (exponent != (int)exponent || mantissa != (int)mantissa)
        MLIR_INVALID(site->mlir, "its format is out of range");
    return site_build(
        site, (HloInstruction){HLO_REDUCE_PRECISION, .attributes.precision = {exponent, mantissa}});
}

HloInstruction *convert_along_dimension(Site *site)
{
    int64_t dimension = site_integer(site, "dimension");
    return site_build(site, (HloInstruction){site->hlo, .attributes.dimension = dimension});
}

HloInstruction *convert_get_dimension_size(Site *site)
{
    const HloInstruction *operand = site->operands[0];
    int dimension = site_dimension(site, operand, site_integer(site, "dimension"));
    if ((operand->shape.bounded | site->op->operands[0]->type->shape.bounded) >> dimension & 1)
        return site_build(
            site, (HloInstruction){HLO_GET_DIMENSION_SIZE, .attributes.dimension = dimension});
    if (operand->shape.dims[dimension] > INT32_MAX)
        MLIR_INVALID(site->mlir, "the size does not fit in its 32-bit result");
    return hlo_fill_integer(site->builder, shape_scalar(TYPE_S32), operand->shape.dims[dimension]);
}

HloInstruction *convert_broadcast_in_dim(Site *site)
{
    IntList dims = dims_of(requested_shape(site));
    IntList mapping = site_list(site, "broadcast_dimensions");
    return with_requested_sizes(site,
                                hlo_broadcast(site->builder, site->operands[0], dims, mapping));
}

HloInstruction *convert_broadcast(Site *site)
{
    IntList leading = site_list(site, "broadcast_sizes"), own = hlo_dims(site->operands[0]);
    int64_t *dims = ARENA_ARRAY(site->mlir->scratch, int64_t, leading.count + own.count);
    for (int d = 0; d < leading.count + own.count; d++)
        dims[d] = d < leading.count ? leading.at[d] : own.at[d - leading.count];
    return hlo_broadcast(site->builder, site->operands[0],
                         (IntList){leading.count + own.count, dims},
                         site_range(site, leading.count, own.count));
}

HloInstruction *convert_reshape(Site *site)
{
    Shape shape = site->shape = requested_shape(site);
    if (!takes_sizes(site) || !shape.bounded)
        return hlo_reshape(site->builder, site->operands[0], dims_of(shape));

    HloInstruction **operands = split_vector(site, site->operands[1], shape.rank, TYPE_S32);
    operands[0] = site->operands[0];
    return site_build(site, (HloInstruction){HLO_DYNAMIC_RESHAPE, .operand_count = shape.rank + 1,
                                             .operands = operands});
}

HloInstruction *convert_transpose(Site *site)
{
    return hlo_transpose(site->builder, site->operands[0], site_list(site, "permutation"));
}

HloInstruction *convert_reverse(Site *site)
{
    IntList dimensions = site_sorted_list(site, "dimensions");
    return site_build(site, (HloInstruction){HLO_REVERSE, .attributes.dimensions = dimensions});
}

/* One integer for each dimension of the first operand: an attribute, or the twin's operand. */
static const int64_t *per_dimension(Site *site, const char *name, int operand)
{
    IntList list =
        takes_sizes(site) ? site_known_list(site, site->operands[operand]) : site_list(site, name);
    return site_sized(site, list, site->operands[0]->shape.rank, name);
}

HloInstruction *convert_slice(Site *site)
{
    const int64_t *starts = per_dimension(site, "start_indices", 1);
    const int64_t *limits = per_dimension(site, "limit_indices", 2);
    const int64_t *strides = per_dimension(site, "strides", 3);
    int rank = site->operands[0]->shape.rank;
    HloSliceDimension *slice = ARENA_ARRAY(site->mlir->scratch, HloSliceDimension, rank);
    for (int d = 0; d < rank; d++)
        slice[d] = (HloSliceDimension){starts[d], limits[d], strides[d]};
    return hlo_slice(site->builder, site->operands[0], slice);
}

HloInstruction *convert_dynamic_slice(Site *site)
{
    site_expect_operands(site, 1 + site->operands[0]->shape.rank);
    IntList sizes = {site->operand_count - 1, per_dimension(site, "slice_sizes", 0)};
    return hlo_dynamic_slice(site->builder, site->operands[0], site->operands + 1, sizes);
}

/* With starts that are data, the limits must be the starts plus known sizes. */
HloInstruction *convert_real_dynamic_slice(Site *site)
{
    HloInstruction *starts = site->operands[1], *limits = site->operands[2];
    if (value_is_known(starts) && value_is_known(limits))
        return convert_slice(site);

    int rank = site->operands[0]->shape.rank;
    const int64_t *strides = per_dimension(site, "strides", 3);
    for (int d = 0; d < rank; d++)
        if (strides[d] != 1)
            site_known_list(site, starts);
    const MlirType *declared = site->op->results[0].type;
    IntList sizes = dims_of(site->shape);
    if (limits->op == HLO_ADD && (limits->operands[0] == starts || limits->operands[1] == starts))
        sizes = site_known_list(site, limits->operands[limits->operands[0] == starts]);
    else if (declared->symbolic || declared->shape.bounded)
        site_known_list(site, value_is_known(starts) ? limits : starts);
    site_sized(site, sizes, rank, "the sizes");
    return hlo_dynamic_slice(site->builder, site->operands[0],
                             split_vector(site, starts, rank, starts->shape.type) + 1, sizes);
}

HloInstruction *convert_pad(Site *site)
{
    const int64_t *low = per_dimension(site, "edge_padding_low", 2);
    const int64_t *high = per_dimension(site, "edge_padding_high", 3);
    const int64_t *interior = per_dimension(site, "interior_padding", 4);
    int rank = site->operands[0]->shape.rank;
    HloPadDimension *padding = ARENA_ARRAY(site->mlir->scratch, HloPadDimension, rank);
    for (int d = 0; d < rank; d++)
        padding[d] = (HloPadDimension){low[d], high[d], interior[d]};
    return hlo_pad(site->builder, site->operands[0], site->operands[1], padding);
}

HloInstruction *convert_gather(Site *site)
{
    HloIndexing *indexing = ARENA_NEW(site->mlir->arena, HloIndexing);
    *indexing = (HloIndexing){
        .window_dims = site_list(site, "offset_dims"),
        .collapsed_dims = site_list(site, "collapsed_slice_dims"),
        .operand_batching_dims = site_list(site, "operand_batching_dims"),
        .indices_batching_dims = site_list(site, "start_indices_batching_dims"),
        .index_map = site_list(site, "start_index_map"),
        .index_vector_dim = site_integer_or(site, "index_vector_dim", 0),
        .slice_sizes = {site->operands[0]->shape.rank, per_dimension(site, "slice_sizes", 2)},
        .indices_are_sorted = site_integer_or(site, "indices_are_sorted", false),
    };
    return site_build(
        site, (HloInstruction){HLO_GATHER, .operand_count = 2, .attributes.indexing = indexing});
}

/* The higher of the two operands'. */
static HloPrecision precision_of(Site *site)
{
    const MlirAttribute *config = site_attribute(site, "precision_config");
    int highest = PRECISION_DEFAULT;
    for (int i = 0; config && config->kind == MLIR_ARRAY && i < config->entries.count; i++) {
        int precision = mlir_enumerator(site->mlir, config->entries.at[i].value, "precision_config",
                                        "DEFAULT HIGH HIGHEST");
        highest = precision > highest ? precision : highest;
    }
    return (HloPrecision)highest;
}

/* Text has a type by its name. TYPE_NONE stands for tf32, which no array can have. */
static ElementType algorithm_type(Site *site, const char *name)
{
    const MlirAttribute *attribute = site_attribute(site, name);
    const MlirType *type = attribute && attribute->kind == MLIR_TYPE ? attribute->type : NULL;
    if (attribute && attribute->kind == MLIR_STRING)
        type = mlir_named_type(site->mlir, attribute->string);
    if (type && type->unsupported && strcmp(type->unsupported, "tf32") == 0)
        return TYPE_NONE;
    if (!type || !type_is_float(type->shape.type))
        MLIR_INVALID(site->mlir, "the %s of its algorithm must be a type of float", name);
    return type->shape.type;
}

/* By the rules that import/dot_algorithms.def follows. NULL if the op has no algorithm. */
static const DotAlgorithm *algorithm_of(Site *site)
{
    const MlirAttribute *passes = site_attribute(site, "num_primitive_operations");
    if (!passes || passes->kind != MLIR_INTEGER)
        return NULL;
    bool is_split = passes->integer > 1 || site_integer(site, "lhs_component_count") > 1 ||
                    site_integer(site, "rhs_component_count") > 1;
    DotAlgorithm algorithm = {.sum_type = algorithm_type(site, "accumulation_type")};
    for (int side = 0; side < 2; side++) {
        ElementType type = algorithm_type(site, side ? "rhs_precision_type" : "lhs_precision_type");
        int bits = type == TYPE_NONE ? 0 : type_bits(type);
        algorithm.operand_types[side] = is_split || bits < 16 ? TYPE_NONE : type;
        if (is_split || bits > 16)
            algorithm.precision = PRECISION_HIGHEST;
    }
    return ARENA_COPY(site->mlir->scratch, &algorithm, 1);
}

HloInstruction *convert_dot_general(Site *site)
{
    site_refuse_attribute(site, "block_scaling_config");
    site_refuse_attribute(site, "sparsity_config");
    if (site->operand_count > 2)
        mlir_fail(site->mlir, CODE_UNIMPLEMENTED,
                  "block scaling and structured sparsity are not supported");
    HloDot *dot = ARENA_NEW(site->mlir->arena, HloDot);
    *dot = (HloDot){
        .lhs_batch = site_list(site, "lhs_batching_dimensions"),
        .rhs_batch = site_list(site, "rhs_batching_dimensions"),
        .lhs_contracting = site_list(site, "lhs_contracting_dimensions"),
        .rhs_contracting = site_list(site, "rhs_contracting_dimensions"),
        .precision = precision_of(site),
    };
    return dot_algorithm_build(site->builder, algorithm_of(site),
                               (HloInstruction){HLO_DOT, .shape = shape_scalar(site->shape.type),
                                                .operand_count = 2, .operands = site->operands,
                                                .attributes.dot = dot});
}

HloInstruction *convert_dot(Site *site)
{
    HloDot dot = {
        .lhs_contracting = INT_LIST(site->operands[0]->shape.rank - 1),
        .rhs_contracting = INT_LIST(0),
        .precision = precision_of(site),
    };
    return hlo_dot(site->builder, site->operands[0], site->operands[1], dot, site->shape.type);
}

static HloWindow convolution_window(Site *site, IntList kernel_spatial)
{
    const HloInstruction *kernel = site->operands[1];
    int64_t *sizes = ARENA_ARRAY(site->mlir->scratch, int64_t, kernel_spatial.count);
    for (int d = 0; d < kernel_spatial.count; d++)
        sizes[d] = kernel->shape.dims[site_dimension(site, kernel, kernel_spatial.at[d])];
    return site_window(site,
                       (WindowLists){
                           .sizes = {kernel_spatial.count, sizes},
                           .strides = site_list(site, "window_strides"),
                           .padding = takes_sizes(site) ? site_known_list(site, site->operands[2])
                                                        : site_list(site, "padding"),
                           .base_dilations = site_list(site, "lhs_dilation"),
                           .window_dilations = site_list(site, "rhs_dilation"),
                           .reversals = site_list(site, "window_reversal"),
                       });
}

HloInstruction *convert_convolution(Site *site)
{
    HloConvolution *convolution = ARENA_NEW(site->mlir->arena, HloConvolution);
    *convolution = (HloConvolution){
        .input_batch = site_integer(site, "input_batch_dimension"),
        .input_feature = site_integer(site, "input_feature_dimension"),
        .kernel_input = site_integer(site, "kernel_input_feature_dimension"),
        .kernel_output = site_integer(site, "kernel_output_feature_dimension"),
        .output_batch = site_integer(site, "output_batch_dimension"),
        .output_feature = site_integer(site, "output_feature_dimension"),
        .input_spatial = site_list(site, "input_spatial_dimensions"),
        .kernel_spatial = site_list(site, "kernel_spatial_dimensions"),
        .output_spatial = site_list(site, "output_spatial_dimensions"),
        .feature_groups = site_integer(site, "feature_group_count"),
        .batch_groups = site_integer(site, "batch_group_count"),
        .precision = precision_of(site),
    };
    convolution->window = convolution_window(site, convolution->kernel_spatial);
    return site_build(site, (HloInstruction){HLO_CONVOLUTION, .operand_count = 2,
                                             .attributes.convolution = convolution});
}

HloInstruction *convert_fft(Site *site)
{
    HloFft fft = {site_enumerator(site, "fft_type", "FFT IFFT RFFT IRFFT"),
                  site_list(site, "fft_length")};
    return site_build(site, (HloInstruction){HLO_FFT, .attributes.fft = fft});
}

HloInstruction *convert_triangular(Site *site)
{
    HloTriangular triangular = {
        .lower = site_integer_or(site, "lower", false),
        .left_side = site_integer_or(site, "left_side", false),
        .unit_diagonal = site_integer_or(site, "unit_diagonal", false),
        .transpose = site_enumerator(site, "transpose_a", "NO_TRANSPOSE TRANSPOSE ADJOINT"),
    };
    return site_build(site, (HloInstruction){site->hlo, .attributes.triangular = triangular});
}

HloInstruction *site_top_k(Site *site, int64_t k, bool largest)
{
    return site_build(
        site, (HloInstruction){HLO_TOP_K, .operand_count = 1, .attributes.top_k = {k, largest}});
}

HloInstruction *convert_top_k(Site *site)
{
    return site_top_k(site, site_integer(site, "k"), site_integer_or(site, "largest", true));
}

HloInstruction *convert_rng(Site *site)
{
    HloDistribution distribution = site_enumerator(site, "rng_distribution", "UNIFORM NORMAL");
    site->shape = requested_shape(site);
    return site_build(site, (HloInstruction){HLO_RNG, .operand_count = 2,
                                             .attributes.distribution = distribution});
}

HloInstruction *site_rng_bit_generator(Site *site, Shape bits)
{
    HloAlgorithm algorithm = site_enumerator(site, "rng_algorithm", "DEFAULT THREE_FRY PHILOX");
    site->shape = shape_tuple(site->mlir->arena, 2, (Shape[]){site->operands[0]->shape, bits});
    return site_build(site, (HloInstruction){HLO_RNG_BIT_GENERATOR, .operand_count = 1,
                                             .attributes.algorithm = algorithm});
}

HloInstruction *convert_rng_bit_generator(Site *site)
{
    return site_rng_bit_generator(site, site_result_shape(site, 1));
}
