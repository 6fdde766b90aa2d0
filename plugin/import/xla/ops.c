/* XLA's instructions, as ours. */
#include <strings.h>

#include "base/integer.h"
#include "hlo/build/formulas/batch_norm.h"
#include "hlo/build/formulas/formula.h"
#include "import/xla/xla.h"

typedef Status Expansion(HloBuilder *builder, const XlaInstruction *xla, HloInstruction **out);

struct XlaOp {
    const char *name;
    Expansion *expand; /* NULL: XLA has the op, and we cannot run it */
    bool is_start;     /* its result stands for the whole operation, and only its "done" reads it */
};

static Status take_first_operand(HloBuilder *builder, const XlaInstruction *xla,
                                 HloInstruction **out)
{
    (void)builder;
    if (!xla->operands.count)
        return status_error(CODE_INVALID_ARGUMENT, "needs an operand");
    *out = xla->operands.at[0].instruction;
    return STATUS_OK;
}

static Status reject_device_transfer(void)
{
    return status_error(CODE_UNIMPLEMENTED, "a transfer between devices is not supported");
}

static Status finish_transfer(HloBuilder *builder, const XlaInstruction *xla, HloInstruction **out)
{
    return xla->is_host_transfer ? take_first_operand(builder, xla, out) : reject_device_transfer();
}

/* The dimensions from the one with the longest stride in memory to the one with the shortest. */
static IntList major_to_minor(int rank, const IntList *layout, int64_t *storage)
{
    for (int d = 0; d < rank; d++)
        storage[d] = layout ? layout->at[rank - 1 - d] : d;
    return (IntList){rank, storage};
}

HloInstruction *xla_from_memory(HloBuilder *builder, HloInstruction *memory, XlaShape shape)
{
    int rank = shape.shape.rank;
    int64_t order[MAX_RANK], dims[MAX_RANK] = {0}, inverse[MAX_RANK] = {0};
    major_to_minor(rank, shape.layouts, order);
    for (int d = 0; d < rank; d++) {
        dims[d] = shape.shape.dims[order[d]];
        inverse[order[d]] = d;
    }
    HloInstruction *stored = hlo_reshape(builder, memory, (IntList){rank, dims});
    return hlo_transpose(builder, stored, (IntList){rank, inverse});
}

/* Where a bitcast changes the width of elements, XLA has packed those narrower than a byte. */
static int stored_bits(ElementType type)
{
    return type == TYPE_PRED ? 8 : type_bits(type);
}

/* Reads an array's memory as another array's. */
static Status expand_bitcast(HloBuilder *builder, const XlaInstruction *xla, HloInstruction **out)
{
    TRY(take_first_operand(builder, xla, out));
    if (xla->is_tiled || xla->operands.at[0].is_tiled)
        return status_error(CODE_UNIMPLEMENTED, "a layout with tiles is not supported here; use "
                                                "the program as it was before optimisation");
    Shape from = (*out)->shape, to = xla->prototype.shape;
    int from_bits = stored_bits(from.type), to_bits = stored_bits(to.type);
    if (!shape_is_array(from) || !shape_is_array(to) ||
        (__int128)shape_element_count(from) * from_bits !=
            (__int128)shape_element_count(to) * to_bits)
        return status_error(CODE_INVALID_ARGUMENT, "cannot read %s as %s",
                            shape_string(builder->arena, from), shape_string(builder->arena, to));
    int64_t order[MAX_RANK];
    HloInstruction *value =
        hlo_transpose(builder, *out, major_to_minor(from.rank, xla->operands.at[0].layouts, order));
    if (from_bits < to_bits)
        value = hlo_reshape(builder, value, INT_LIST(shape_element_count(to), to_bits / from_bits));
    value = hlo_bitcast(builder, value, to.type);
    *out = xla_from_memory(builder, value, (XlaShape){to, xla->layouts});
    return STATUS_OK;
}

static Status expand_multiply_high(HloBuilder *builder, const XlaInstruction *xla,
                                   HloInstruction **out)
{
    HloInstruction *const *operands = xla->prototype.operands;
    if (xla->operands.count != 2 || !type_is_integer(operands[0]->shape.type))
        return status_error(CODE_INVALID_ARGUMENT, "takes two arrays of integers");
    *out = multiply_high(&(Formula){builder, operands[0]->shape}, operands[0], operands[1]);
    return STATUS_OK;
}

/* XLA's optimiser seeds each rng from a counter that it keeps. Any fresh state does as well. */
static Status expand_random_state(HloBuilder *builder, const XlaInstruction *xla,
                                  HloInstruction **out)
{
    Shape word = shape_scalar(TYPE_U64);
    HloInstruction *bounds[] = {hlo_fill_integer(builder, word, 0),
                                hlo_fill_integer(builder, word, INT64_MAX)};
    *out = hlo_build(builder,
                     (HloInstruction){HLO_RNG, .shape = xla->prototype.shape, .operand_count = 2,
                                      .operands = bounds, .attributes.distribution = RNG_UNIFORM});
    return STATUS_OK;
}

static Status expand_batch_norm(HloBuilder *builder, const XlaInstruction *xla, BatchNormKind kind,
                                HloInstruction **out)
{
    return batch_norm_expand(builder, (BatchNorm){kind, xla->feature_index, xla->epsilon},
                             xla->prototype.operand_count, xla->prototype.operands, out);
}

static Status expand_inference(HloBuilder *builder, const XlaInstruction *xla, HloInstruction **out)
{
    return expand_batch_norm(builder, xla, BATCH_NORM_INFERENCE, out);
}

static Status expand_training(HloBuilder *builder, const XlaInstruction *xla, HloInstruction **out)
{
    return expand_batch_norm(builder, xla, BATCH_NORM_TRAINING, out);
}

static Status expand_gradient(HloBuilder *builder, const XlaInstruction *xla, HloInstruction **out)
{
    return expand_batch_norm(builder, xla, BATCH_NORM_GRAD, out);
}

static const XlaOp foreign_ops[] = {
    {"add-dependency", take_first_operand},
    {"batch-norm-grad", expand_gradient},
    {"batch-norm-inference", expand_inference},
    {"batch-norm-training", expand_training},
    {"bitcast", expand_bitcast},
    {"copy-done", take_first_operand},
    {"copy-start", take_first_operand, .is_start = true},
    {"domain", take_first_operand},
    {"mulhi", expand_multiply_high},
    {"recv-done", finish_transfer},
    {"rng-get-and-update-state", expand_random_state},
    {"send-done", finish_transfer},

    {"all-gather-start"},
    {"all-reduce-start"},
    {"async-start"},
    {"collective-permute-start"},
    {"collective-reduce"},
    {"ragged-all-to-all"},
    {"ragged-dot"},
    {"scaled-dot"},
    {"scan"},
    {"shuffle"},
    {"stochastic-convert"},
};

Status xla_choose_op(const char *name, size_t length, XlaInstruction *instruction)
{
    if (hlo_op_from_name(name, length, &instruction->prototype.op))
        return STATUS_OK;
    for (int i = 0; i < COUNT_OF(foreign_ops); i++) {
        const XlaOp *op = &foreign_ops[i];
        if (strlen(op->name) != length || memcmp(op->name, name, length) != 0)
            continue;
        if (!op->expand)
            return status_error(CODE_UNIMPLEMENTED, "the op %s is not supported", op->name);
        instruction->foreign = op;
        instruction->prototype.op = HLO_COPY; /* which has no attributes and no callees */
        return STATUS_OK;
    }
    return status_error(CODE_INVALID_ARGUMENT, "there is no op named '%.*s'",
                        (int)min_int((int64_t)length, 80), name);
}

Status xla_choose_order(const char *word, size_t length, XlaInstruction *instruction)
{
    static const struct {
        const char *word;
        bool is_total, is_weak;
    } orders[] = {
        {""},
        {"FLOAT"},
        {"PARTIAL"},
        {"SIGNED"},
        {"UNSIGNED"},
        {"TOTAL", .is_total = true},
        {"TOTALORDER", .is_total = true},
        {"WEAK", .is_weak = true},
        {"WEAKORDER", .is_weak = true},
    };
    for (int i = 0; i < COUNT_OF(orders); i++) {
        if (strlen(orders[i].word) != length || strncasecmp(orders[i].word, word, length) != 0)
            continue;
        instruction->prototype.attributes.compare.total_order |= orders[i].is_total;
        instruction->has_weak_order |= orders[i].is_weak;
        return STATUS_OK;
    }
    return status_error(CODE_UNIMPLEMENTED, "the order '%.*s' is not supported",
                        (int)min_int((int64_t)length, 80), word);
}

/* Spreads a scalar operand over the dimensions of operand 1. */
static void spread_scalar(HloBuilder *builder, HloInstruction *prototype, int index)
{
    if (prototype->operand_count != 3)
        return;
    HloInstruction **operand = &prototype->operands[index], *model = prototype->operands[1];
    if ((*operand)->shape.rank == 0 && shape_is_array(model->shape))
        *operand = hlo_broadcast(builder, *operand, hlo_dims(model), (IntList){0});
}

/* Older programs give the start of a dynamic slice as one vector. */
static void split_starts(HloBuilder *builder, HloInstruction *prototype, int first)
{
    if (prototype->operand_count != first + 1)
        return;
    HloInstruction *vector = prototype->operands[first];
    int rank = prototype->operands[0]->shape.rank;
    if (!shape_is_array(vector->shape) || !int_list_equal(hlo_dims(vector), INT_LIST(rank)))
        return;
    HloInstruction **operands = ARENA_ARRAY(builder->arena, HloInstruction *, (size_t)first + rank);
    memcpy(operands, prototype->operands, (size_t)first * sizeof *operands);
    for (int d = 0; d < rank; d++) {
        HloInstruction *start = hlo_slice(builder, vector, &(HloSliceDimension){d, d + 1, 1});
        operands[first + d] = hlo_reshape(builder, start, (IntList){0});
    }
    prototype->operands = operands;
    prototype->operand_count = first + rank;
}

/* XLA's send and recv give (data, context, token) to a "done". Ours give what the "done" does. */
static Status join_transfer(Arena *arena, XlaInstruction *xla)
{
    Shape *shape = &xla->prototype.shape;
    if (!shape_is_tuple(*shape) || shape->rank != 3)
        return STATUS_OK;
    /* Without the mark, a recv is either ours already or about to be rejected by its "done". */
    if (!xla->is_host_transfer)
        return xla->prototype.op == HLO_SEND ? reject_device_transfer() : STATUS_OK;
    Shape parts[] = {shape->elements[0], shape->elements[2]};
    *shape = xla->prototype.op == HLO_SEND ? parts[1] : shape_tuple(arena, 2, parts);
    xla->layouts = NULL;
    return STATUS_OK;
}

/* XLA's optimiser turns a sort and a slice into this call. */
static void recognize_top_k(XlaInstruction *xla)
{
    HloInstruction *prototype = &xla->prototype;
    Shape shape = prototype->shape;
    if (strcmp(xla->call.known.target, "TopK") != 0 || !shape_is_tuple(shape) || !shape.rank)
        return;
    Shape values = shape.elements[0];
    if (!shape_is_array(values) || !values.rank)
        return;
    prototype->op = HLO_TOP_K;
    prototype->callee_count = 0;
    prototype->attributes = (HloAttributes){.top_k = {values.dims[values.rank - 1], true}};
}

static Status adapt(HloBuilder *builder, XlaInstruction *xla)
{
    HloInstruction *prototype = &xla->prototype;
    switch (prototype->op) {
    case HLO_CLAMP:
        spread_scalar(builder, prototype, 0);
        spread_scalar(builder, prototype, 2);
        break;
    case HLO_SELECT: spread_scalar(builder, prototype, 0); break;
    case HLO_DYNAMIC_SLICE: split_starts(builder, prototype, 1); break;
    case HLO_DYNAMIC_UPDATE_SLICE: split_starts(builder, prototype, 2); break;
    case HLO_REDUCE:
        prototype->attributes.dimensions =
            hlo_sorted_dimensions(builder->arena, prototype->attributes.dimensions);
        break;
    case HLO_SLICE:
    case HLO_PAD:
        if (prototype->operand_count &&
            xla->ranged_dimensions != prototype->operands[0]->shape.rank)
            return status_error(CODE_INVALID_ARGUMENT, "describes %d dimension%s of %s",
                                xla->ranged_dimensions, xla->ranged_dimensions == 1 ? "" : "s",
                                shape_string(builder->arena, prototype->operands[0]->shape));
        break;
    case HLO_SEND:
    case HLO_RECV: return join_transfer(builder->arena, xla);
    case HLO_CUSTOM_CALL:
        TRY(xla_finish_custom_call(builder->arena, xla));
        recognize_top_k(xla);
        break;
    default: break;
    }
    return STATUS_OK;
}

/* Whether a broadcast also transposes or stretches, which ours do not. */
static bool is_loose_broadcast(const HloInstruction *prototype)
{
    if (prototype->op != HLO_BROADCAST || prototype->operand_count != 1)
        return false;
    Shape from = prototype->operands[0]->shape, to = prototype->shape;
    IntList mapping = prototype->attributes.dimensions;
    if (!shape_is_array(from) || !shape_is_array(to) || mapping.count != from.rank)
        return false;
    for (int d = 0; d < from.rank; d++)
        if (mapping.at[d] < 0 || mapping.at[d] >= to.rank ||
            (d && mapping.at[d] < mapping.at[d - 1]) || from.dims[d] != to.dims[mapping.at[d]])
            return true;
    return false;
}

static Status annotate(const XlaInstruction *xla, Status status)
{
    return hlo_annotate_at(xla->prototype.location,
                           xla->foreign ? xla->foreign->name : hlo_op_name(xla->prototype.op),
                           status);
}

static Status emit(HloBuilder *builder, XlaInstruction *xla, HloInstruction **out)
{
    const HloInstruction *prototype = &xla->prototype;
    if (xla->foreign)
        return annotate(xla, xla->foreign->expand(builder, xla, out));
    TRY(annotate(xla, adapt(builder, xla)));
    if (prototype->op == HLO_ALL_TO_ALL && prototype->attributes.collective->dimension < 0)
        return annotate(xla, xla_trade_operands(builder, prototype, out));
    if (is_loose_broadcast(prototype))
        *out = hlo_broadcast(builder, prototype->operands[0], hlo_dims(prototype),
                             prototype->attributes.dimensions);
    else if (xla->algorithm && (prototype->op == HLO_DOT || prototype->op == HLO_CONVOLUTION))
        *out = dot_algorithm_build(builder, xla->algorithm, *prototype);
    else if (xla->has_weak_order && prototype->operand_count == 2)
        *out = compare_weakly(builder, prototype->attributes.compare.direction,
                              prototype->operands[0], prototype->operands[1]);
    else
        *out = xla->has_shape ? hlo_append(builder, *prototype) : hlo_build(builder, *prototype);
    return STATUS_OK;
}

Status xla_emit(HloBuilder *builder, XlaInstruction *xla, XlaValue *out_value)
{
    HloInstruction *prototype = &xla->prototype, *result = NULL;
    prototype->operand_count = xla->operands.count;
    prototype->operands =
        ARENA_ARRAY(builder->arena, HloInstruction *, (size_t)xla->operands.count);
    for (int i = 0; i < xla->operands.count; i++)
        prototype->operands[i] = xla->operands.at[i].instruction;
    builder->location = prototype->location;

    TRY(emit(builder, xla, &result));
    if (builder->complaint)
        return status_error(CODE_INVALID_ARGUMENT, "%s", builder->complaint);
    bool is_start = xla->foreign && xla->foreign->is_start;
    if (xla->has_shape && !is_start && !shape_equal(result->shape, prototype->shape))
        return annotate(xla, status_error(CODE_INVALID_ARGUMENT, "gives %s, but is declared as %s",
                                          shape_string(builder->arena, result->shape),
                                          shape_string(builder->arena, prototype->shape)));
    *out_value = (XlaValue){result, is_start ? NULL : xla->layouts, xla->is_tiled};
    return STATUS_OK;
}
