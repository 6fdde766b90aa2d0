#include "graph/site.h"

#include <inttypes.h>
#include <math.h>

#include "base/integer.h"
#include "hlo/build/phrases.h"

Status op_give(NodeSite *site, HloInstruction *array)
{
    VECTOR_PUSH(site->scratch, &site->results, (EdgeValue){array});
    return STATUS_OK;
}

Status op_output_type(const NodeSite *site, int output, ElementType *out_type)
{
    DataType type = output < site->expected.count ? site->expected.at[output].type : DATA_INVALID;
    REQUIRE(data_types_hold(ARRAYS, type), "cannot give %s", data_type_name(type));
    *out_type = data_type_element(type);
    return STATUS_OK;
}

static const Value *attribute(NodeSite *site, const char *name, GraphWire__Value__KindCase kind)
{
    const Value *value = node_attribute(site->scratch, site->node, name);
    if (!value || value->kind_case == kind)
        return value;
    if (!site->complaint)
        site->complaint = text_format(site->scratch, "the attribute %s is of the wrong kind", name);
    return NULL;
}

int64_t op_integer(NodeSite *site, const char *name, int64_t otherwise)
{
    const Value *value = attribute(site, name, VALUE_KIND(INTEGER));
    return value ? value->integer : otherwise;
}

double op_real(NodeSite *site, const char *name, double otherwise)
{
    const Value *value = attribute(site, name, VALUE_KIND(REAL));
    return value ? value->real : otherwise;
}

bool op_flag(NodeSite *site, const char *name, bool otherwise)
{
    const Value *value = attribute(site, name, VALUE_KIND(FLAG));
    return value ? value->flag : otherwise;
}

const char *op_text(NodeSite *site, const char *name, const char *otherwise)
{
    return attribute(site, name, VALUE_KIND(TEXT)) ? node_text(site->scratch, site->node, name)
                                                   : otherwise;
}

IntList op_list(NodeSite *site, const char *name)
{
    const Value *value = attribute(site, name, VALUE_KIND(LIST));
    return value ? (IntList){(int)value->list->n_integers, value->list->integers} : (IntList){0};
}

Status op_integers(NodeSite *site, int input, IntList *out_list)
{
    Literal literal = site->constants[input];
    int64_t count = shape_element_count(literal.shape);
    REQUIRE(type_is_integer(literal.shape.type) && count <= 2 * MAX_RANK,
            "input %d must be a few integers, not %s", input, op_show(site, site->inputs[input]));
    int64_t *values = ARENA_ARRAY(site->scratch, int64_t, count);
    for (int i = 0; i < count; i++)
        values[i] = literal_get_integer(literal, i);
    *out_list = (IntList){(int)count, values};
    return STATUS_OK;
}

Status op_scalar(NodeSite *site, int input, int64_t *out_value)
{
    IntList list;
    TRY(op_integers(site, input, &list));
    REQUIRE(list.count == 1, "input %d must be one integer, not %d", input, list.count);
    *out_value = list.at[0];
    return STATUS_OK;
}

Status op_shape(NodeSite *site, int input, ElementType type, Shape *out_shape)
{
    IntList dims;
    TRY(op_integers(site, input, &dims));
    *out_shape = (Shape){type, dims.count, .dims = dims.at};
    return shape_check(*out_shape);
}

Status resolve_axis(int64_t axis, int rank, int *out_axis)
{
    REQUIRE(axis >= -rank && axis < rank, "there is no axis %" PRId64 " among %d", axis, rank);
    *out_axis = (int)(axis < 0 ? axis + rank : axis);
    return STATUS_OK;
}

Status op_axis(NodeSite *site, int input, int rank, int *out_axis)
{
    int64_t axis;
    TRY(op_scalar(site, input, &axis));
    return resolve_axis(axis, rank, out_axis);
}

Status op_channels(NodeSite *site, int rank, int *out_dimension)
{
    const char *format = op_text(site, "data_format", "NHWC");
    bool is_first = strcmp(format, "NCHW") == 0 || strcmp(format, "NCDHW") == 0;
    REQUIRE(is_first || strcmp(format, "NHWC") == 0 || strcmp(format, "NDHWC") == 0,
            "the data format %s is not supported", format);
    REQUIRE(rank >= 2, "needs an input of rank 2 or more");
    *out_dimension = is_first ? 1 : rank - 1;
    return STATUS_OK;
}

Status broadcast_to(NodeSite *site, HloInstruction **array, IntList dims)
{
    Shape shape = (*array)->shape;
    int64_t mapping[MAX_RANK];
    bool fits = shape.rank <= dims.count;
    for (int d = 0; fits && d < shape.rank; d++) {
        mapping[d] = dims.count - shape.rank + d;
        fits = shape.dims[d] == 1 || shape.dims[d] == dims.at[mapping[d]];
    }
    REQUIRE(fits, "cannot broadcast %s to %s", op_show(site, *array),
            shape_string(site->scratch, (Shape){shape.type, dims.count, .dims = dims.at}));
    *array = hlo_broadcast(site->builder, *array, dims, (IntList){shape.rank, mapping});
    return STATUS_OK;
}

Status broadcast_together(NodeSite *site, int count, HloInstruction **arrays)
{
    int rank = 0;
    for (int i = 0; i < count; i++)
        rank = (int)max_int(rank, arrays[i]->shape.rank);
    int64_t dims[MAX_RANK];
    for (int d = 0; d < rank; d++) {
        dims[d] = 1;
        for (int i = 0; i < count && dims[d] == 1; i++) {
            int own = d - (rank - arrays[i]->shape.rank);
            dims[d] = own >= 0 ? arrays[i]->shape.dims[own] : 1;
        }
    }
    for (int i = 0; i < count; i++)
        TRY(broadcast_to(site, &arrays[i], (IntList){rank, dims}));
    return STATUS_OK;
}

HloComputation *op_combiner(NodeSite *site, HloOp op, ElementType type)
{
    HloComputation *combiner =
        hlo_computation_create(site->builder->computation->module, hlo_op_name(op));
    HloBuilder builder = hlo_builder(combiner);
    builder.location = site->builder->location;
    HloInstruction *first = hlo_parameter(&builder, shape_scalar(type));
    HloInstruction *second = hlo_parameter(&builder, shape_scalar(type));
    combiner->root = op == HLO_COPY ? second : hlo_binary(&builder, op, first, second);
    if (!site->complaint)
        site->complaint = builder.complaint;
    return combiner;
}

HloInstruction *op_neutral(NodeSite *site, HloOp op, ElementType type)
{
    if (op != HLO_MAXIMUM && op != HLO_MINIMUM)
        return build_scalar(site->builder, type, op == HLO_MULTIPLY || op == HLO_AND);
    if (!type_is_integer(type))
        return hlo_fill_float(site->builder, shape_scalar(type),
                              op == HLO_MAXIMUM ? -INFINITY : INFINITY);
    uint64_t lowest = type_kind(type) == KIND_SIGNED ? UINT64_MAX << (type_bits(type) - 1) : 0;
    return build_scalar(site->builder, type, (int64_t)(op == HLO_MAXIMUM ? lowest : ~lowest));
}
