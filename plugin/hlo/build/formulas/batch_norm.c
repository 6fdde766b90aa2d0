#include "hlo/build/formulas/batch_norm.h"

#include <inttypes.h>

/* An array, seen as one set of samples for each feature. */
typedef struct {
    HloBuilder *builder;
    HloInstruction *x;
    int64_t feature;
    double epsilon;
} Samples;

/* Applies `op` to an array and a vector with one element for each feature. */
static HloInstruction *by_feature(const Samples *batch, HloOp op, HloInstruction *array,
                                  HloInstruction *vector)
{
    vector = hlo_broadcast(batch->builder, vector, hlo_dims(batch->x), INT_LIST(batch->feature));
    return hlo_binary(batch->builder, op, array, vector);
}

static HloInstruction *feature_sum(const Samples *batch, HloInstruction *array)
{
    int count = batch->x->shape.rank - 1;
    int64_t others[MAX_RANK];
    for (int d = 0; d < count; d++)
        others[d] = d + (d >= batch->feature);
    HloInstruction *zero = hlo_fill_float(batch->builder, shape_scalar(array->shape.type), 0);
    return hlo_reduce(batch->builder, HLO_ADD, array, zero, (IntList){count, others});
}

static HloInstruction *per_sample(const Samples *batch, HloInstruction *sum)
{
    Shape shape = batch->x->shape;
    double samples = (double)shape_element_count(shape) / (double)shape.dims[batch->feature];
    return hlo_binary(batch->builder, HLO_DIVIDE, sum,
                      hlo_fill_float(batch->builder, sum->shape, samples));
}

static HloInstruction *deviation(const Samples *batch, HloInstruction *variance)
{
    HloBuilder *builder = batch->builder;
    HloInstruction *margin = hlo_fill_float(builder, variance->shape, batch->epsilon);
    return hlo_unary(builder, HLO_SQRT, hlo_binary(builder, HLO_ADD, variance, margin));
}

static HloInstruction *normalize(const Samples *batch, HloInstruction *const *operands,
                                 HloInstruction *centered, HloInstruction *variance)
{
    HloInstruction *scale = operands[1], *offset = operands[2];
    HloInstruction *unit = by_feature(batch, HLO_DIVIDE, centered, deviation(batch, variance));
    return by_feature(batch, HLO_ADD, by_feature(batch, HLO_MULTIPLY, unit, scale), offset);
}

static HloInstruction *infer(const Samples *batch, HloInstruction *const *operands)
{
    HloInstruction *mean = operands[3], *variance = operands[4];
    return normalize(batch, operands, by_feature(batch, HLO_SUBTRACT, batch->x, mean), variance);
}

static HloInstruction *train(const Samples *batch, HloInstruction *const *operands)
{
    HloInstruction *mean = per_sample(batch, feature_sum(batch, batch->x));
    HloInstruction *centered = by_feature(batch, HLO_SUBTRACT, batch->x, mean);
    HloInstruction *squares = hlo_binary(batch->builder, HLO_MULTIPLY, centered, centered);
    HloInstruction *variance = per_sample(batch, feature_sum(batch, squares));
    HloInstruction *results[] = {normalize(batch, operands, centered, variance), mean, variance};
    return hlo_tuple(batch->builder, 3, results);
}

/* With u the normalized operand and g the result's gradient, the operand's gradient is
 * (g - mean(g) - u mean(g u)) scale / deviation. */
static HloInstruction *differentiate(const Samples *batch, HloInstruction *const *operands)
{
    HloBuilder *builder = batch->builder;
    HloInstruction *scale = operands[1], *mean = operands[2], *g = operands[4];
    HloInstruction *spread = deviation(batch, operands[3]);
    HloInstruction *u = by_feature(batch, HLO_SUBTRACT, batch->x, mean);
    u = by_feature(batch, HLO_DIVIDE, u, spread);

    HloInstruction *of_scale = feature_sum(batch, hlo_binary(builder, HLO_MULTIPLY, g, u));
    HloInstruction *of_offset = feature_sum(batch, g);
    HloInstruction *rest = by_feature(batch, HLO_SUBTRACT, g, per_sample(batch, of_offset));
    HloInstruction *along_u = by_feature(batch, HLO_MULTIPLY, u, per_sample(batch, of_scale));
    rest = hlo_binary(builder, HLO_SUBTRACT, rest, along_u);
    HloInstruction *of_x =
        by_feature(batch, HLO_MULTIPLY, rest, hlo_binary(builder, HLO_DIVIDE, scale, spread));
    return hlo_tuple(builder, 3, (HloInstruction *[]){of_x, of_scale, of_offset});
}

static Status check_operands(Arena *arena, BatchNorm norm, int count,
                             HloInstruction *const *operands)
{
    int wanted = norm.kind == BATCH_NORM_TRAINING ? 3 : 5;
    if (count != wanted)
        return status_error(CODE_INVALID_ARGUMENT, "takes %d operands, not %d", wanted, count);
    Shape x = operands[0]->shape;
    TRY(shape_check(x));
    if (!type_is_float(x.type))
        return status_error(CODE_INVALID_ARGUMENT, "takes floats, not %s", shape_string(arena, x));
    if (norm.feature_dimension < 0 || norm.feature_dimension >= x.rank)
        return status_error(CODE_INVALID_ARGUMENT, "%s has no dimension %" PRId64,
                            shape_string(arena, x), norm.feature_dimension);
    Shape vector = {x.type, 1, .dims = &x.dims[norm.feature_dimension]};
    for (int i = 1; i < count; i++) {
        Shape shape = norm.kind == BATCH_NORM_GRAD && i == 4 ? x : vector;
        if (!shape_equal(operands[i]->shape, shape))
            return status_error(CODE_INVALID_ARGUMENT, "operand %d must be %s, not %s", i,
                                shape_string(arena, shape),
                                shape_string(arena, operands[i]->shape));
    }
    return STATUS_OK;
}

Status batch_norm_expand(HloBuilder *builder, BatchNorm norm, int operand_count,
                         HloInstruction *const *operands, HloInstruction **out_result)
{
    TRY(check_operands(builder->arena, norm, operand_count, operands));
    Samples batch = {builder, operands[0], norm.feature_dimension, norm.epsilon};
    switch (norm.kind) {
    case BATCH_NORM_INFERENCE: *out_result = infer(&batch, operands); break;
    case BATCH_NORM_TRAINING: *out_result = train(&batch, operands); break;
    case BATCH_NORM_GRAD: *out_result = differentiate(&batch, operands); break;
    }
    return STATUS_OK;
}
