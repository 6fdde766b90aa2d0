/* Applies the op table to an instruction, and holds the checks that the rules share. */
#include "hlo/rules/infer.h"

#include "hlo/fields.h"
#include "hlo/rules/rules.h"

enum { ANY = -1 };

/* Sets of TypeKind. */
typedef enum {
    ACCEPTS_INTEGER = 1 << KIND_SIGNED | 1 << KIND_UNSIGNED,
    ACCEPTS_BITS = ACCEPTS_INTEGER | 1 << KIND_PRED,
    ACCEPTS_FLOAT = 1 << KIND_FLOAT,
    ACCEPTS_INEXACT = ACCEPTS_FLOAT | 1 << KIND_COMPLEX,
    ACCEPTS_REAL = ACCEPTS_INTEGER | ACCEPTS_FLOAT,
    ACCEPTS_NUMBER = ACCEPTS_INTEGER | ACCEPTS_INEXACT,
    ACCEPTS_ALL = ACCEPTS_BITS | ACCEPTS_INEXACT,
    ACCEPTS_VALUE = ACCEPTS_ALL | 1 << KIND_OTHER,
} Accepted;

static const struct {
    int operand_count;
    Accepted accepted;
    ShapeRule *rule;
} rule_table[HLO_OP_COUNT] = {
#define OP(id, name, operands, traits, types, member, rule) {operands, ACCEPTS_##types, rule},
#include "hlo/ops.def"
#undef OP
};

bool hlo_op_accepts(HloOp op, ElementType type)
{
    return rule_table[op].accepted >> type_kind(type) & 1;
}

static const char *describe_accepted(Accepted accepted)
{
    switch (accepted) {
    case ACCEPTS_INTEGER: return "integers";
    case ACCEPTS_BITS: return "integers or booleans";
    case ACCEPTS_FLOAT: return "floats";
    case ACCEPTS_INEXACT: return "floats or complex numbers";
    case ACCEPTS_REAL: return "integers or floats";
    case ACCEPTS_NUMBER: return "numbers";
    default: return "arrays";
    }
}

static Status check_operands(const Inference *in)
{
    int wanted = rule_table[in->instruction->op].operand_count;
    Accepted accepted = rule_table[in->instruction->op].accepted;
    REQUIRE(wanted == ANY || in->operand_count == wanted, "takes %d operand%s, not %d", wanted,
            wanted == 1 ? "" : "s", in->operand_count);
    for (int i = 0; i < in->operand_count; i++) {
        Shape shape = operand_shape(in, i);
        if (!shape_is_tuple(shape) && shape.rank > MAX_RANK)
            return shape_check(shape);
        REQUIRE(accepted >> type_kind(shape.type) & 1, "takes %s, not %s",
                describe_accepted(accepted), show(in, shape));
    }
    return STATUS_OK;
}

static int count_words(const char *const *words)
{
    int count = 0;
    while (words[count])
        count++;
    return count;
}

static Status check_callees(const HloInstruction *instruction)
{
    int wanted = count_words(hlo_callee_names(instruction->op));
    REQUIRE(instruction->callee_count == wanted || instruction->op == HLO_CONDITIONAL ||
                instruction->op == HLO_CUSTOM_CALL,
            "calls %d computation%s, not %d", wanted, wanted == 1 ? "" : "s",
            instruction->callee_count);
    for (int i = 0; i < instruction->callee_count; i++)
        REQUIRE(instruction->callees[i] && instruction->callees[i]->root,
                "calls a computation that has no result");
    return STATUS_OK;
}

static Status check_fields(const HloInstruction *instruction)
{
    HloFields fields = hlo_fields(instruction->op);
    const char *base = hlo_fields_base(instruction, fields);
    REQUIRE(base, "its attributes are missing");
    for (int i = 0; i < fields.count; i++) {
        const HloField *field = &fields.at[i];
        if (!field->words)
            continue;
        int64_t value = hlo_field_get(field, base);
        REQUIRE(value >= 0 && value < count_words(field->words), "%s has an unknown value",
                field->name);
    }
    return STATUS_OK;
}

static Status infer(Inference *in)
{
    TRY(shape_check(in->given));
    TRY(check_operands(in));
    TRY(check_callees(in->instruction));
    TRY(check_fields(in->instruction));
    TRY(rule_table[in->instruction->op].rule(in));
    return shape_check(in->result);
}

Status hlo_infer_shape(Arena *arena, const HloInstruction *instruction, Shape *out_shape)
{
    Inference in = {arena, instruction, &instruction->attributes, instruction->operand_count,
                    instruction->shape};
    TRY(hlo_annotate(instruction, infer(&in)));
    *out_shape = in.result;
    return STATUS_OK;
}

const char *show_list(const Inference *in, IntList list)
{
    Text text = {in->arena};
    int_list_print(&text, list);
    return text_string(&text);
}

void add_size(Dimensions *dimensions, int64_t size)
{
    dimensions->dims[dimensions->rank++] = size;
}

void add_dimension_of(Dimensions *dimensions, Shape shape, int64_t dimension)
{
    if (dimensions->rank < MAX_RANK && dim_set_has(shape.bounded, dimension))
        dimensions->bounded |= UINT64_C(1) << dimensions->rank;
    add_size(dimensions, shape.dims[dimension]);
}

Shape dimensions_shape(const Inference *in, const Dimensions *dimensions, ElementType type)
{
    Shape shape = shape_array(in->arena, type, dimensions->rank, dimensions->dims);
    shape.bounded = dimensions->bounded;
    return shape;
}

Status result_is(Inference *in, Shape shape)
{
    in->result = shape;
    return STATUS_OK;
}

Status result_for_each_input(Inference *in, int count, Shape shape)
{
    if (count == 1)
        return result_is(in, shape_with_type(shape, operand_shape(in, 0).type));
    Shape *elements = ARENA_ARRAY(in->arena, Shape, (size_t)count);
    for (int i = 0; i < count; i++)
        elements[i] = shape_with_type(shape, operand_shape(in, i).type);
    return result_is(in, (Shape){TYPE_TUPLE, count, .elements = elements});
}

Status check_given_array(const Inference *in)
{
    REQUIRE(shape_is_array(in->given), "gives an array, not %s", show(in, in->given));
    return STATUS_OK;
}

Status check_dimension(const Inference *in, int64_t dimension, Shape shape)
{
    REQUIRE(dimension >= 0 && dimension < shape.rank, "%s has no dimension %" PRId64,
            show(in, shape), dimension);
    return STATUS_OK;
}

Status collect_dimensions(const Inference *in, const char *name, IntList list, int rank,
                          DimSet *set)
{
    for (int i = 0; i < list.count; i++) {
        int64_t dimension = list.at[i];
        REQUIRE(dimension >= 0 && dimension < rank,
                "%s %s: an array of rank %d has no dimension %" PRId64, name, show_list(in, list),
                rank, dimension);
        REQUIRE(!dim_set_has(*set, dimension), "%s %s: dimension %" PRId64 " is used twice", name,
                show_list(in, list), dimension);
        *set |= UINT64_C(1) << dimension;
    }
    return STATUS_OK;
}

Status check_increasing(const Inference *in, const char *name, IntList list)
{
    for (int i = 1; i < list.count; i++)
        REQUIRE(list.at[i - 1] < list.at[i], "%s %s must be in increasing order", name,
                show_list(in, list));
    return STATUS_OK;
}

Status check_same_dims(const Inference *in, int first, int count)
{
    for (int i = first + 1; i < first + count; i++)
        REQUIRE(shape_same_dims(operand_shape(in, first), operand_shape(in, i)),
                "%s and %s must have the same dimensions", show(in, operand_shape(in, first)),
                show(in, operand_shape(in, i)));
    return STATUS_OK;
}

Status check_scalar(const Inference *in, const char *role, int index, ElementType type)
{
    REQUIRE(shape_equal(operand_shape(in, index), shape_scalar(type)), "%s must be %s[], not %s",
            role, type_name(type), show(in, operand_shape(in, index)));
    return STATUS_OK;
}

Status check_callee(const Inference *in, const char *role, int index, int count,
                    const Shape *parameters, const Shape *result)
{
    const HloComputation *callee = in->instruction->callees[index];
    REQUIRE(callee->parameters.count == count, "%s '%s' must take %d parameter%s, not %d", role,
            callee->name, count, count == 1 ? "" : "s", callee->parameters.count);
    for (int i = 0; i < count; i++) {
        const HloInstruction *parameter = callee->parameters.at[i];
        REQUIRE(parameter, "%s '%s' has no parameter %d", role, callee->name, i);
        REQUIRE(shape_equal(parameter->shape, parameters[i]),
                "parameter %d of %s '%s' is %s, but is passed %s", i, role, callee->name,
                show(in, parameter->shape), show(in, parameters[i]));
    }
    REQUIRE(!result || shape_equal(callee->root->shape, *result), "%s '%s' must return %s, not %s",
            role, callee->name, show(in, *result), show(in, callee->root->shape));
    return STATUS_OK;
}

Status check_reducer(const Inference *in, int index, int count)
{
    Shape *scalars = ARENA_ARRAY(in->arena, Shape, 2 * (size_t)count);
    for (int i = 0; i < count; i++)
        scalars[i] = scalars[count + i] = shape_scalar(operand_shape(in, i).type);
    Shape result = count == 1 ? scalars[0] : (Shape){TYPE_TUPLE, count, .elements = scalars};
    return check_callee(in, "the reducer", index, 2 * count, scalars, &result);
}

static WideInt dilate(int64_t size, int64_t dilation)
{
    return size ? (WideInt)(size - 1) * dilation + 1 : 0;
}

static bool is_moderate(WideInt value)
{
    return value >= -MAX_ELEMENT_COUNT && value <= MAX_ELEMENT_COUNT;
}

Status count_windows(const HloWindowDimension *window, int64_t size, int64_t *out_count)
{
    REQUIRE(window->stride > 0, "a window's stride must be positive, not %" PRId64, window->stride);
    REQUIRE(window->base_dilation > 0 && window->window_dilation > 0,
            "a window's dilations must be positive, not %" PRId64 " and %" PRId64,
            window->base_dilation, window->window_dilation);
    WideInt dilated = dilate(size, window->base_dilation);
    WideInt reach = dilate(window->size, window->window_dilation);
    REQUIRE(is_moderate(dilated) && is_moderate(reach) && is_moderate(window->pad_low) &&
                is_moderate(window->pad_high),
            "a window's padding or dilation is too large");
    int64_t padded = (int64_t)dilated + window->pad_low + window->pad_high;
    *out_count = padded <= 0 || reach > padded ? 0 : (padded - (int64_t)reach) / window->stride + 1;
    return STATUS_OK;
}
