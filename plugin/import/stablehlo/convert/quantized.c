/* Ops on quantized tensors. Such a tensor stands in HLO as its stored integers, and only its MLIR
 * type says what they mean. So each op is converted as usual, between the steps that its rule in
 * ops.def asks for, and nothing after the import knows of quantization. */
#include "import/stablehlo/convert/convert.h"

#include "hlo/build/formulas/formula.h"

bool op_is_quantized(const MlirOp *op)
{
    for (int i = 0; i < op->operand_count; i++)
        if (op->operands[i]->type->quantization)
            return true;
    for (int i = 0; i < op->result_count; i++)
        if (op->results[i].type->quantization)
            return true;
    return false;
}

static const MlirQuantization *operand_quantization(const Site *site, int index)
{
    return site->op->operands[index]->type->quantization;
}

/* The scales or the zero points, which are `bits` of type `from`, for each element of `like`. */
static Term spread(Site *site, const MlirQuantization *quantization, IntList bits, ElementType from,
                   Term like)
{
    Arena *arena = site->mlir->arena;
    int rank = quantization->per_axis;
    if (rank && like->shape.dims[site_dimension(site, like, quantization->axis)] != bits.count)
        MLIR_INVALID(site->mlir, "%s cannot have %d scales along its axis",
                     shape_string(site->mlir->scratch, like->shape), bits.count);
    Literal literal =
        literal_create(arena, shape_array(arena, like->shape.type, rank, &(int64_t){bits.count}));
    for (int i = 0; i < bits.count; i++) {
        if (from == TYPE_F64)
            literal_set_float(literal, i, float_decode(from, (uint64_t)bits.at[i]));
        else
            literal_set_integer(literal, i, bits.at[i]);
    }
    return hlo_broadcast(site->builder, hlo_constant(site->builder, literal), hlo_dims(like),
                         (IntList){rank, &quantization->axis});
}

static bool has_zero_point(const MlirQuantization *quantization)
{
    for (int i = 0; i < quantization->zero_points.count; i++)
        if (quantization->zero_points.at[i])
            return true;
    return false;
}

static Term dequantize(Site *site, const MlirQuantization *quantization, Term x)
{
    const Formula *f = &(Formula){.builder = site->builder};
    if (has_zero_point(quantization)) {
        /* The difference may not fit in the stored type. */
        x = hlo_convert(f->builder, x, type_bits(x->shape.type) < 32 ? TYPE_S32 : TYPE_S64);
        x = minus(f, x, spread(site, quantization, quantization->zero_points, TYPE_S64, x));
    }
    x = hlo_convert(f->builder, x, quantization->expressed);
    return times(f, x, spread(site, quantization, quantization->scales, TYPE_F64, x));
}

static Term quantize(Site *site, const MlirType *type, Term x)
{
    const MlirQuantization *quantization = type->quantization;
    if (x->shape.type != quantization->expressed)
        MLIR_INVALID(site->mlir, "%s cannot be quantized to a type that expresses %s",
                     type_name(x->shape.type), type_name(quantization->expressed));
    const Formula *f = &(Formula){.builder = site->builder, .shape = x->shape};
    x = over(f, x, spread(site, quantization, quantization->scales, TYPE_F64, x));
    if (has_zero_point(quantization))
        x = plus(f, x, spread(site, quantization, quantization->zero_points, TYPE_S64, x));
    x = combine(f, HLO_MAXIMUM, x, number(f, (double)quantization->least));
    x = combine(f, HLO_MINIMUM, x, number(f, (double)quantization->most));
    return hlo_convert(f->builder, apply(f, HLO_ROUND_NEAREST_EVEN, x), type->shape.type);
}

/* The op as it would be with floats for results. */
static const MlirOp *with_real_results(Mlir *mlir, const MlirOp *op)
{
    MlirOp *real = ARENA_COPY(mlir->scratch, op, 1);
    real->results = ARENA_COPY(mlir->scratch, op->results, op->result_count);
    for (int i = 0; i < op->result_count; i++) {
        MlirType type = *op->results[i].type;
        if (type.quantization)
            type.shape.type = type.quantization->expressed;
        else if (!type_is_float(type.shape.type) && type.shape.type != TYPE_PRED)
            MLIR_INVALID(mlir, "its result must be quantized, or floats");
        real->results[i].type = ARENA_COPY(mlir->scratch, &type, 1);
    }
    return real;
}

static HloInstruction *convert_on_floats(Site *site)
{
    const MlirOp *op = site->op;
    /* The specification says so, even where the expressed type would overflow. */
    if (op->kind == MLIR_OP_IS_FINITE) {
        Shape shape = site->operands[0]->shape;
        shape.type = TYPE_PRED;
        return hlo_fill_integer(site->builder, shape, true);
    }
    for (int i = 0; i < op->operand_count; i++)
        if (operand_quantization(site, i))
            site->operands[i] = dequantize(site, operand_quantization(site, i), site->operands[i]);

    Site real = *site;
    real.op = with_real_results(site->mlir, op);
    real.shape.type = real.op->results[0].type->shape.type;
    HloInstruction *packed = site_checked(site, convert_as(&real, op->kind));

    int count = op->result_count;
    Values results = {count, ARENA_ARRAY(site->mlir->scratch, HloInstruction *, count)};
    for (int i = 0; i < count; i++) {
        const MlirType *type = op->results[i].type;
        Term x = site_checked(site, count == 1 ? packed : unpack_element(site->builder, packed, i));
        results.at[i] = type->quantization ? quantize(site, type, x) : x;
    }
    return pack_values(site->builder, results);
}

/* These two are left with nothing to do, between the steps of convert_on_floats(). */
HloInstruction *convert_quantize(Site *site)
{
    if (!site->op->results[0].type->quantization)
        MLIR_INVALID(site->mlir, "its result must be quantized");
    return site->operands[0];
}

HloInstruction *convert_dequantize(Site *site)
{
    if (!operand_quantization(site, 0) || site->op->results[0].type->quantization)
        MLIR_INVALID(site->mlir, "its operand must be quantized, and its result must not");
    return site->operands[0];
}

static int64_t count_before(Shape shape, int dimension)
{
    shape.rank = dimension;
    return shape_element_count(shape);
}

/* Whether the op takes its operand's axis `from` to the axis `to` of `result`. */
static bool carries_axis(Site *site, int from, int to, Shape result)
{
    Shape operand = site->operands[0]->shape;
    switch (site->kind) {
    case MLIR_OP_BROADCAST_IN_DIM:
    case MLIR_OP_DYNAMIC_BROADCAST_IN_DIM:
        return site_list(site, "broadcast_dimensions").at[from] == to;
    case MLIR_OP_RESHAPE:
    case MLIR_OP_DYNAMIC_RESHAPE:
        return operand.dims[from] == result.dims[to] &&
               count_before(operand, from) == count_before(result, to);
    case MLIR_OP_TRANSPOSE: return site_list(site, "permutation").at[to] == from;
    default:
        mlir_fail(site->mlir, CODE_UNIMPLEMENTED,
                  "it is not supported on tensors that are quantized by axis");
    }
}

static HloInstruction *convert_moving(Site *site)
{
    const MlirOp *op = site->op;
    HloInstruction *packed = site_checked(site, convert_as(site, op->kind));
    for (int i = 0; i < op->operand_count; i++) {
        /* An operand with no result of its own joins the first, or else it holds indices. */
        bool has_result = i < op->result_count;
        if (!has_result && !operand_quantization(site, i))
            continue;
        const MlirType *from = op->operands[i]->type, *to = op->results[has_result ? i : 0].type;
        bool kept = mlir_same_scales(from, to);
        if (kept && from->quantization && from->quantization->per_axis)
            kept = carries_axis(
                site, site_dimension(site, site->operands[i], from->quantization->axis),
                site_dimension(site, packed, to->quantization->axis), packed->shape);
        if (!kept)
            MLIR_INVALID(site->mlir, "operand %d is not quantized as its result is", i);
    }
    return packed;
}

/* The type in which the op's body takes the elements of an operand. NULL for a scatter's indices.
 */
static const MlirType *body_type(Site *site, int operand)
{
    int region = 0, argument = operand;
    switch (site->op->kind) {
    case MLIR_OP_SCATTER:
        if (operand == site->operand_count / 2)
            return NULL;
        argument -= operand > site->operand_count / 2;
        break;
    case MLIR_OP_SELECT_AND_SCATTER:
        region = operand > 0;
        argument = 0;
        break;
    case MLIR_OP_ALL_REDUCE: argument = 0; break;
    default: break;
    }
    const MlirRegion *body = site_region(site, region);
    if (argument >= body->argument_count)
        MLIR_INVALID(site->mlir, "its body takes too few arguments");
    return body->arguments[argument].type;
}

/* An all_reduce has one body for all its results. */
static void check_returned(Site *site, const MlirRegion *body)
{
    const MlirOp *last = body->ops.count ? body->ops.at[body->ops.count - 1] : NULL;
    for (int i = 0; last && last->operand_count && i < site->op->result_count; i++)
        if (!mlir_quantized_alike(last->operands[i % last->operand_count]->type,
                                  site->op->results[i].type))
            MLIR_INVALID(site->mlir, "result %d is not quantized as its body returns it", i);
}

void site_check_quantized_body(Site *site, const MlirRegion *body)
{
    for (int i = 0; i < body->argument_count && i < site->operand_count; i++)
        if (!mlir_quantized_alike(site->op->operands[i]->type, body->arguments[i].type))
            MLIR_INVALID(site->mlir, "operand %d is not quantized as its body needs", i);
    check_returned(site, body);
}

static HloInstruction *convert_promoting(Site *site)
{
    for (int i = 0; i < site->operand_count; i++) {
        const MlirType *from = site->op->operands[i]->type, *to = body_type(site, i);
        if (to ? mlir_quantized_alike(from, to) : !from->quantization)
            continue;
        if (!to || !from->quantization || !to->quantization)
            MLIR_INVALID(site->mlir, "operand %d is not quantized as its body needs", i);
        site->operands[i] =
            quantize(site, to, dequantize(site, from->quantization, site->operands[i]));
    }
    HloInstruction *packed = convert_as(site, site->op->kind);
    check_returned(site, site_region(site, site->op->kind == MLIR_OP_SELECT_AND_SCATTER));
    return packed;
}

static HloInstruction *convert_passing(Site *site)
{
    const MlirOp *op = site->op;
    HloInstruction *packed = convert_as(site, op->kind);
    /* A loop's condition returns no result, and Shardy's bodies may have another dialect's types.
     */
    bool forwards = mlir_op_table[op->kind].traits & FORWARDS;
    for (int i = op->kind == MLIR_OP_WHILE; i < op->region_count && !forwards; i++)
        site_check_quantized_body(site, &op->regions[i]);
    return packed;
}

HloInstruction *convert_quantized(Site *site)
{
    MlirOpKind kind = site->op->kind;
    site_check_signature(site, kind);
    switch (mlir_op_table[kind].quantized) {
    case QUANTIZED_STORED: return convert_passing(site);
    case QUANTIZED_MOVED: return convert_moving(site);
    case QUANTIZED_REAL: return convert_on_floats(site);
    case QUANTIZED_PROMOTED: return convert_promoting(site);
    case QUANTIZED_REFUSED: break;
    }
    mlir_fail(site->mlir, CODE_UNIMPLEMENTED, "it is not supported on quantized tensors");
}
