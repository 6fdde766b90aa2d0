/* The attributes of an instruction in an HloModuleProto. A message that is absent counts as one
 * with nothing set, and the verifier judges the outcome. */
#include "base/integer.h"
#include "hlo/collective.h"
#include "hlo/fields.h"
#include "import/hlo_proto/reader.h"

static HloWindow read_window(Arena *arena, const HloWire__Window *wire)
{
    size_t count = wire ? wire->n_dimensions : 0;
    HloWindowDimension *dimensions = ARENA_ARRAY(arena, HloWindowDimension, count);
    for (size_t d = 0; d < count; d++) {
        const HloWire__WindowDimension *from = wire->dimensions[d];
        dimensions[d] = (HloWindowDimension){
            from->size,          from->stride,          from->pad_low, from->pad_high,
            from->base_dilation, from->window_dilation, from->reversed};
    }
    return (HloWindow){(int)count, dimensions};
}

static HloPrecision read_precision(const HloWire__Precisions *wire)
{
    int64_t highest = PRECISION_DEFAULT;
    for (size_t i = 0; wire && i < wire->n_of_operands; i++)
        highest = max_int(highest, wire->of_operands[i]);
    return (HloPrecision)highest;
}

static Status read_algorithm(const HloWire__Precisions *wire, XlaInstruction *xla)
{
    for (size_t i = 0; i < wire->n_of_operands; i++)
        if (wire->of_operands[i] < PRECISION_DEFAULT || wire->of_operands[i] > PRECISION_HIGHEST)
            return status_error(CODE_UNIMPLEMENTED, "operand_precision %d is not supported",
                                wire->of_operands[i]);
    xla->algorithm = dot_algorithm_numbered(wire->algorithm);
    if (wire->algorithm && !xla->algorithm)
        return status_error(CODE_UNIMPLEMENTED, "algorithm %d is not supported", wire->algorithm);
    return STATUS_OK;
}

static const HloDot *read_dot(Arena *arena, const HloWire__Instruction *wire)
{
    const HloWire__Dot *from = OR_EMPTY(wire->dot);
    HloDot dot = {WIRE_LIST(arena, from, lhs_batch), WIRE_LIST(arena, from, rhs_batch),
                  WIRE_LIST(arena, from, lhs_contracting), WIRE_LIST(arena, from, rhs_contracting),
                  read_precision(wire->precisions)};
    return ARENA_COPY(arena, &dot, 1);
}

static const HloConvolution *read_convolution(Arena *arena, const HloWire__Instruction *wire)
{
    const HloWire__ConvolutionLabels *labels = OR_EMPTY(wire->labels);
    HloConvolution convolution = {
        .window = read_window(arena, wire->window),
        .input_batch = labels->input_batch,
        .input_feature = labels->input_feature,
        .kernel_input = labels->kernel_input,
        .kernel_output = labels->kernel_output,
        .output_batch = labels->output_batch,
        .output_feature = labels->output_feature,
        .input_spatial = WIRE_LIST(arena, labels, input_spatial),
        .kernel_spatial = WIRE_LIST(arena, labels, kernel_spatial),
        .output_spatial = WIRE_LIST(arena, labels, output_spatial),
        .feature_groups = wire->feature_groups ? wire->feature_groups : 1,
        .batch_groups = wire->batch_groups ? wire->batch_groups : 1,
        .precision = read_precision(wire->precisions),
    };
    return ARENA_COPY(arena, &convolution, 1);
}

static const HloIndexing *read_indexing(Arena *arena, const HloWire__Instruction *wire,
                                        const HloWire__Indexing *numbers)
{
    const HloWire__Indexing *from = OR_EMPTY(numbers);
    HloIndexing indexing = {
        .window_dims = WIRE_LIST(arena, from, window_dims),
        .collapsed_dims = WIRE_LIST(arena, from, collapsed_dims),
        .operand_batching_dims = WIRE_LIST(arena, from, operand_batching_dims),
        .indices_batching_dims = WIRE_LIST(arena, from, indices_batching_dims),
        .index_map = WIRE_LIST(arena, from, index_map),
        .index_vector_dim = from->index_vector_dim,
        .slice_sizes = WIRE_LIST(arena, wire, slice_sizes),
        .indices_are_sorted = wire->indices_are_sorted,
        .unique_indices = wire->unique_indices,
    };
    return ARENA_COPY(arena, &indexing, 1);
}

static void read_slice(Arena *arena, const HloWire__Instruction *wire, XlaInstruction *xla)
{
    HloSliceDimension *slice = ARENA_ARRAY(arena, HloSliceDimension, wire->n_slice);
    for (size_t d = 0; d < wire->n_slice; d++)
        slice[d] = (HloSliceDimension){wire->slice[d]->start, wire->slice[d]->limit,
                                       wire->slice[d]->stride};
    xla->prototype.attributes.slice = slice;
    xla->ranged_dimensions = (int)wire->n_slice;
}

static void read_padding(Arena *arena, const HloWire__Padding *wire, XlaInstruction *xla)
{
    size_t count = wire ? wire->n_dimensions : 0;
    HloPadDimension *padding = ARENA_ARRAY(arena, HloPadDimension, count);
    for (size_t d = 0; d < count; d++)
        padding[d] = (HloPadDimension){wire->dimensions[d]->low, wire->dimensions[d]->high,
                                       wire->dimensions[d]->interior};
    xla->prototype.attributes.padding = padding;
    xla->ranged_dimensions = (int)count;
}

/* The proto has the words of HLO text here. */
static Status read_compare(const HloWire__Instruction *wire, XlaInstruction *xla)
{
    const char *const *directions = hlo_fields(HLO_COMPARE).at[0].words;
    int direction = 0;
    while (directions[direction] && strcmp(directions[direction], wire->direction) != 0)
        direction++;
    xla->prototype.attributes.compare.direction = (HloDirection)direction; /* for the verifier */
    TRY(xla_choose_order(wire->ordering, strlen(wire->ordering), xla));
    return xla_choose_order(wire->order, strlen(wire->order), xla);
}

/* Some of XLA's enums keep 0 for "not set". */
static int from_one(int32_t value)
{
    return value > 0 ? value - 1 : -1;
}

static HloTriangular read_solve(const HloWire__Solve *options)
{
    const HloWire__Solve *wire = OR_EMPTY(options);
    return (HloTriangular){wire->lower, wire->left_side, wire->unit_diagonal,
                           (HloTranspose)from_one(wire->transpose)};
}

static Status read_config(const ProtoReader *reader, const HloWire__Instruction *wire,
                          XlaInstruction *xla)
{
    const HloWire__Payload *payload = OR_EMPTY(wire->config_payload);
    ProtobufCBinaryData config = wire->config;
    if (payload->source_case == HLO_WIRE__PAYLOAD__SOURCE_VALUE)
        config = payload->value;
    if (payload->source_case == HLO_WIRE__PAYLOAD__SOURCE_ID) {
        if ((uint64_t)payload->id >= reader->wire->n_payloads)
            return wire_damaged("a backend_config_payload");
        config = reader->wire->payloads[payload->id];
    }
    xla->call.config = (const char *)config.data;
    xla->call.config_length = config.len;
    return STATUS_OK;
}

static Status read_custom_call(ProtoReader *reader, const HloWire__Instruction *wire,
                               XlaInstruction *xla)
{
    XlaShape operands = {0};
    TRY(read_shape_list(reader, wire->n_operand_layouts, wire->operand_layouts, &operands));
    xla->call.known = (HloCustomCall){
        .target = arena_string(reader->arena, wire->target, strlen(wire->target)),
        .api_version = wire->api_version ? wire->api_version : API_VERSION_ORIGINAL,
        .has_effect = wire->has_effect,
        .operand_layouts = operands.layouts,
    };
    xla->call.constrained_leaves = shape_leaf_count(operands.shape);
    xla->call.aliases = read_aliases(reader, wire->n_aliases, wire->aliases);
    return read_config(reader, wire, xla);
}

static Status read_dimension(const HloWire__Instruction *wire, int64_t *out_dimension)
{
    if (wire->n_dimensions != 1)
        return status_error(CODE_INVALID_ARGUMENT, "takes one dimension, not %zu",
                            wire->n_dimensions);
    *out_dimension = wire->dimensions[0];
    return STATUS_OK;
}

static Status read_rows(ProtoReader *reader, const HloWire__Instruction *wire, IntList *out_rows)
{
    Arena *arena = reader->arena;
    const HloWire__Groups *list = wire->group_list;
    const HloWire__IotaGroups *iota = list && list->iota ? list->iota : wire->iota_groups;
    if (iota)
        return rows_from_iota(arena, iota->count, iota->size, WIRE_LIST(arena, iota, dims),
                              WIRE_LIST(arena, iota, order), out_rows);
    if (wire->mesh_groups)
        return read_mesh_groups(reader, wire->mesh_groups, out_rows);
    RowsBuilder rows = {0};
    for (size_t i = 0; i < (list ? list->n_groups : wire->n_groups); i++) {
        const HloWire__Group *group = list ? list->groups[i] : wire->groups[i];
        rows_add(arena, &rows, (IntList){(int)group->n_devices, group->devices});
    }
    for (size_t i = 0; i < wire->n_pairs; i++)
        rows_add(arena, &rows, INT_LIST(wire->pairs[i]->source, wire->pairs[i]->target));
    *out_rows = (IntList){rows.count, rows.at};
    return STATUS_OK;
}

static Status read_collective(ProtoReader *reader, const HloWire__Instruction *wire,
                              HloAttributes *to)
{
    HloCollective *collective = ARENA_NEW(reader->arena, HloCollective);
    *collective = (HloCollective){.channel = wire->channel,
                                  .has_global_ids = wire->has_global_ids,
                                  .dimension = wire->n_dimensions ? wire->dimensions[0] : -1};
    to->collective = collective;
    return read_rows(reader, wire, &collective->rows);
}

Status read_attributes(ProtoReader *reader, const HloWire__Instruction *wire, XlaInstruction *xla)
{
    Arena *arena = reader->arena;
    HloAttributes *to = &xla->prototype.attributes;
    xla->is_host_transfer = wire->is_host_transfer;
    xla->feature_index = wire->feature_index;
    xla->epsilon = wire->epsilon;
    if (wire->precisions)
        TRY(read_algorithm(wire->precisions, xla));
    if (hlo_op_is(xla->prototype.op, IS_COLLECTIVE))
        return read_collective(reader, wire, to);
    switch (xla->prototype.op) {
    case HLO_PARAMETER: to->index = wire->parameter_number; break;
    case HLO_GET_TUPLE_ELEMENT: to->index = wire->tuple_index; break;
    case HLO_CONCATENATE:
    case HLO_GET_DIMENSION_SIZE:
    case HLO_IOTA:
    case HLO_SET_DIMENSION_SIZE:
    case HLO_SORT: return read_dimension(wire, &to->dimension);
    case HLO_BROADCAST:
    case HLO_REDUCE:
    case HLO_REVERSE:
    case HLO_TRANSPOSE: to->dimensions = WIRE_LIST(arena, wire, dimensions); break;
    case HLO_COMPARE: return read_compare(wire, xla);
    case HLO_REDUCE_PRECISION:
        *to = (HloAttributes){.precision = {wire->exponent_bits, wire->mantissa_bits}};
        break;
    case HLO_SLICE: read_slice(arena, wire, xla); break;
    case HLO_PAD: read_padding(arena, wire->padding, xla); break;
    case HLO_REDUCE_WINDOW:
    case HLO_SELECT_AND_SCATTER: to->window = read_window(arena, wire->window); break;
    case HLO_DOT: to->dot = read_dot(arena, wire); break;
    case HLO_CONVOLUTION: to->convolution = read_convolution(arena, wire); break;
    case HLO_GATHER: to->indexing = read_indexing(arena, wire, wire->gather); break;
    case HLO_SCATTER: to->indexing = read_indexing(arena, wire, wire->scatter); break;
    case HLO_FFT:
        to->fft = (HloFft){(HloFftKind)wire->fft_kind, WIRE_LIST(arena, wire, fft_lengths)};
        break;
    case HLO_CHOLESKY: to->triangular.lower = wire->cholesky && wire->cholesky->lower; break;
    case HLO_TRIANGULAR_SOLVE: to->triangular = read_solve(wire->solve); break;
    case HLO_TOP_K: *to = (HloAttributes){.top_k = {wire->k, wire->largest}}; break;
    case HLO_RNG: to->distribution = (HloDistribution)from_one(wire->distribution); break;
    case HLO_RNG_BIT_GENERATOR: to->algorithm = (HloAlgorithm)wire->algorithm; break;
    case HLO_SEND:
    case HLO_RECV: to->channel = wire->channel; break;
    case HLO_CUSTOM_CALL: return read_custom_call(reader, wire, xla);
    case HLO_CUMULATIVE: return status_error(CODE_INVALID_ARGUMENT, "is not one of XLA's ops");
    default: break;
    }
    return STATUS_OK;
}
