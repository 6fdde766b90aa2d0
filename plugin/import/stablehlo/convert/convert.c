/* Walks the ops of a region: checks what all ops have in common, calls each one's conversion and
 * holds what comes back to the declared types. */
#include "import/stablehlo/convert/convert.h"

#include "eval/eval.h"

#define HLO_NONE HLO_OP_COUNT

static const struct {
    OpConversion *convert;
    HloOp hlo;
} conversions[MLIR_OP_UNKNOWN] = {
#define OP(id, name, operands, traits, conversion, hlo, ...) {convert_##conversion, HLO_##hlo},
#include "import/stablehlo/ops.def"
#undef OP
};

void converter_check(Converter *converter, HloBuilder *builder, HloInstruction *root)
{
    if (builder->complaint)
        mlir_raise(converter->mlir, hlo_builder_finish(builder, root));
}

static void check_supported(Mlir *mlir, const MlirType *type)
{
    if (type->unsupported)
        mlir_fail(mlir, CODE_UNIMPLEMENTED, "%s is not supported", type->unsupported);
}

Shape converter_fixed_shape(Converter *converter, const MlirType *type)
{
    check_supported(converter->mlir, type);
    if (type->symbolic)
        MLIR_INVALID(converter->mlir, "nothing settles the sizes of %s",
                     shape_string(converter->mlir->scratch, type->shape));
    return type->shape;
}

static bool shape_admits(Shape declared, Shape shape)
{
    if (declared.type != shape.type || declared.rank != shape.rank)
        return false;
    for (int i = 0; i < shape.rank; i++) {
        if (shape_is_tuple(shape) ? !shape_admits(declared.elements[i], shape.elements[i])
            : declared.bounded >> i & 1
                ? shape.dims[i] > declared.dims[i]
                : declared.dims[i] != SYMBOLIC_SIZE && declared.dims[i] != shape.dims[i])
            return false;
    }
    return true;
}

bool type_admits(const MlirType *type, Shape shape)
{
    return type->unranked ? type->shape.type == shape.type : shape_admits(type->shape, shape);
}

static void bind_value(Mlir *mlir, MlirValue *value, HloInstruction *instruction, const char *role)
{
    const MlirType *type = value->type;
    if (!type->unsupported && !type_admits(type, instruction->shape))
        MLIR_INVALID(mlir, "%s is declared as %s, but is %s", role,
                     shape_string(mlir->scratch, type->shape),
                     shape_string(mlir->scratch, instruction->shape));
    value->instruction = instruction;
}

static Values operands_of(Mlir *mlir, const MlirOp *op)
{
    Values values = {op->operand_count,
                     ARENA_ARRAY(mlir->scratch, HloInstruction *, op->operand_count)};
    for (int i = 0; i < values.count; i++)
        if (!(values.at[i] = op->operands[i]->instruction))
            MLIR_INVALID(mlir, "operand %d is not a value of this function", i);
    return values;
}

void site_check_signature(Site *site, MlirOpKind kind)
{
    const MlirOpInfo *info = &mlir_op_table[kind];
    Mlir *mlir = site->mlir;
    if (info->operand_count >= 0)
        site_expect_operands(site, info->operand_count);
    else if (site->operand_count < AT_LEAST(info->operand_count))
        MLIR_INVALID(mlir, "it takes at least %d operands", AT_LEAST(info->operand_count));
    if (info->traits & (ANY_VALUE | FORWARDS))
        return;
    for (int i = 0; i < site->operand_count; i++)
        if (type_kind(site->operands[i]->shape.type) == KIND_OTHER)
            MLIR_INVALID(mlir, "operand %d must be a tensor", i);
    if (type_kind(site->shape.type) == KIND_OTHER)
        MLIR_INVALID(mlir, "its result must be a tensor");
}

HloInstruction *convert_as(Site *site, MlirOpKind kind)
{
    site_check_signature(site, kind);
    site->kind = kind;
    site->hlo = conversions[kind].hlo;
    return conversions[kind].convert(site);
}

/* Turns arithmetic on sizes into a constant where it stands. */
static void fold_sizes(Mlir *mlir, HloInstruction *instruction)
{
    Shape shape = instruction->shape;
    if ((!type_is_integer(shape.type) && shape.type != TYPE_PRED) || shape.bounded ||
        shape_element_count(shape) > 2 * MAX_RANK || instruction->callee_count ||
        (!instruction->operand_count && instruction->op != HLO_IOTA) ||
        hlo_op_is(instruction->op, HAS_EFFECT) || hlo_op_is(instruction->op, ON_HOST) ||
        instruction->op == HLO_SET_DIMENSION_SIZE || instruction->op == HLO_DYNAMIC_RESHAPE)
        return;
    for (int i = 0; i < instruction->operand_count; i++)
        if (!value_is_known(instruction->operands[i]))
            return;

    void **operands = ARENA_ARRAY(mlir->scratch, void *, instruction->operand_count);
    for (int i = 0; i < instruction->operand_count; i++)
        operands[i] = instruction->operands[i]->attributes.literal.data;
    Literal literal = literal_create(mlir->arena, shape);
    Status status = eval_instruction(instruction, NULL, operands, &literal.data);
    if (status_failed(status))
        mlir_raise(mlir, status);
    instruction->op = HLO_CONSTANT;
    instruction->operand_count = 0;
    instruction->attributes = (HloAttributes){.literal = literal};
}

static void bind_results(Site *site, HloInstruction *packed)
{
    const MlirOp *op = site->op;
    for (int i = 0; i < op->result_count; i++) {
        HloInstruction *result =
            op->result_count == 1 ? packed : unpack_element(site->builder, packed, i);
        bind_value(site->mlir, &op->results[i], site_checked(site, result), "its result");
    }
}

static Shape declared_shape(const MlirOp *op)
{
    if (!op->result_count)
        return shape_scalar(TYPE_TUPLE);
    const MlirType *type = op->results[0].type;
    return type->symbolic ? shape_scalar(type->shape.type) : type->shape;
}

static void convert_op(Converter *converter, HloBuilder *builder, const MlirOp *op)
{
    Mlir *mlir = converter->mlir;
    if (op->kind == MLIR_OP_UNKNOWN)
        mlir_fail(mlir, CODE_UNIMPLEMENTED, "this op is not supported");
    for (int i = 0; i < op->result_count && !(mlir_op_table[op->kind].traits & FORWARDS); i++)
        check_supported(mlir, op->results[i].type);

    Site site = {
        .converter = converter,
        .mlir = mlir,
        .builder = builder,
        .op = op,
        .attributes = &op->attributes,
        .operand_count = op->operand_count,
        .operands = operands_of(mlir, op).at,
        .shape = declared_shape(op),
    };
    const HloInstructions *built = &builder->computation->instructions;
    int first = built->count;
    HloInstruction *packed =
        op_is_quantized(op) ? convert_quantized(&site) : convert_as(&site, op->kind);
    bind_results(&site, site_checked(&site, packed));
    for (int i = first; mlir->computes_shapes && i < built->count; i++)
        fold_sizes(mlir, built->at[i]);
}

Values convert_block(Converter *converter, HloBuilder *builder, const MlirRegion *region,
                     Values arguments)
{
    Mlir *mlir = converter->mlir;
    int count = region->ops.count;
    if (!count || region->ops.at[count - 1]->kind != MLIR_OP_RETURN)
        MLIR_INVALID(mlir, "its body does not end with a return");
    if (arguments.count != region->argument_count)
        MLIR_INVALID(mlir, "its body takes %d arguments, but is given %d", region->argument_count,
                     arguments.count);
    for (int i = 0; i < arguments.count; i++)
        bind_value(mlir, &region->arguments[i], arguments.at[i], "an argument of its body");

    mlir_descend(mlir);
    const MlirOp *parent = mlir->op;
    const HloLocation *outer = builder->location;
    for (int i = 0; i < count - 1; i++) {
        const MlirOp *op = mlir->op = region->ops.at[i];
        const HloLocation *location = mlir_location(mlir, op->location);
        builder->location = location ? location : outer;
        convert_op(converter, builder, op);
    }
    Values results = operands_of(mlir, mlir->op = region->ops.at[count - 1]);
    builder->location = outer;
    mlir->op = parent;
    mlir_ascend(mlir);
    return results;
}

HloInstruction *convert_misplaced(Site *site)
{
    MLIR_INVALID(site->mlir, "it cannot stand here");
}
