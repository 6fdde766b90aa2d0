#include "import/einsum.h"

#include "base/integer.h"
#include "import/spelling.h"

/* A label is a letter, or a dimension of the ellipsis: those count up from the last. */
enum { FIRST_UNNAMED = 128 };

typedef struct {
    int count;
    int64_t at[2 * MAX_RANK];
} Labels;

typedef struct {
    HloInstruction *array;
    Labels labels;
} EinsumOperand;

static int find_label(const Labels *labels, int64_t label)
{
    return int_list_find((IntList){labels->count, labels->at}, label);
}

static void add_label(Labels *labels, int64_t label)
{
    labels->at[labels->count++] = label;
}

/* An ellipsis in `term` stands for `unnamed_count` dimensions. */
static Status read_labels(const char *term, int unnamed_count, Labels *out_labels)
{
    out_labels->count = 0;
    for (const char *at = term; *at; at++) {
        if (strncmp(at, "...", 3) == 0 && at == strchr(term, '.')) {
            for (int i = unnamed_count - 1; i >= 0; i--)
                add_label(out_labels, FIRST_UNNAMED + i);
            at += 2;
            continue;
        }
        if (!is_letter(*at))
            return status_error(CODE_INVALID_ARGUMENT, "cannot read the labels '%s'", term);
        if (find_label(out_labels, *at) >= 0)
            return status_error(CODE_UNIMPLEMENTED, "a label is repeated in '%s'", term);
        add_label(out_labels, *at);
    }
    return STATUS_OK;
}

static Status label_factor(HloBuilder *builder, const char *term, EinsumOperand *factor,
                           int *unnamed_count)
{
    int rank = factor->array->shape.rank;
    int unnamed = strchr(term, '.') ? (int)clamp_int(rank + 3 - (int64_t)strlen(term), 0, rank) : 0;
    TRY(read_labels(term, unnamed, &factor->labels));
    if (factor->labels.count != rank)
        return status_error(CODE_INVALID_ARGUMENT, "the labels '%s' do not fit %s", term,
                            shape_string(builder->arena, factor->array->shape));
    *unnamed_count = (int)max_int(*unnamed_count, unnamed);
    return STATUS_OK;
}

/* Whether nothing else has the label of dimension `d`, or the other factor broadcasts it. */
static bool is_spare(const EinsumOperand *factor, int d, const EinsumOperand *other,
                     const Labels *result)
{
    int64_t label = factor->labels.at[d];
    int twin = find_label(&other->labels, label);
    if (twin < 0)
        return find_label(result, label) < 0;
    return label >= FIRST_UNNAMED && factor->array->shape.dims[d] == 1 &&
           other->array->shape.dims[twin] != 1;
}

static Status sum_spare_dimensions(HloBuilder *builder, EinsumOperand *factor,
                                   const EinsumOperand *other, const Labels *result)
{
    Labels axes = {0}, kept = {0};
    for (int d = 0; d < factor->labels.count; d++) {
        if (is_spare(factor, d, other, result))
            add_label(&axes, d);
        else
            add_label(&kept, factor->labels.at[d]);
    }
    if (axes.count == 0)
        return STATUS_OK;
    HloInstruction *zero = hlo_fill_integer(builder, shape_scalar(factor->array->shape.type), 0);
    *factor = (EinsumOperand){
        hlo_reduce(builder, HLO_ADD, factor->array, zero, (IntList){axes.count, axes.at}), kept};
    return builder->complaint ? status_error(CODE_INVALID_ARGUMENT, "%s", builder->complaint)
                              : STATUS_OK;
}

static EinsumOperand multiply(HloBuilder *builder, const EinsumOperand *factors,
                              const Labels *result, ElementType type)
{
    Labels batch[2] = {0}, contracting[2] = {0};
    EinsumOperand product = {0};
    for (int d = 0; d < factors[0].labels.count; d++) {
        int64_t label = factors[0].labels.at[d];
        int twin = find_label(&factors[1].labels, label);
        if (twin < 0)
            continue;
        Labels *lists = find_label(result, label) >= 0 ? batch : contracting;
        add_label(&lists[0], d);
        add_label(&lists[1], twin);
        if (lists == batch)
            add_label(&product.labels, label);
    }
    for (int side = 0; side < 2; side++)
        for (int d = 0; d < factors[side].labels.count; d++)
            if (find_label(&factors[!side].labels, factors[side].labels.at[d]) < 0)
                add_label(&product.labels, factors[side].labels.at[d]);
    HloDot dot = {{batch[0].count, batch[0].at},
                  {batch[1].count, batch[1].at},
                  {contracting[0].count, contracting[0].at},
                  {contracting[1].count, contracting[1].at}};
    product.array = hlo_dot(builder, factors[0].array, factors[1].array, dot, type);
    return product;
}

/* The labels of each operand, and then those of the result. */
static Status split_equation(Arena *arena, const char *equation, int operand_count,
                             const char *out_terms[3])
{
    char *copy = arena_string(arena, equation, strlen(equation));
    char *arrow = strstr(copy, "->"), *comma = strchr(copy, ',');
    if (!arrow || operand_count != (comma ? 2 : 1) || (comma && comma > arrow))
        return status_error(CODE_INVALID_ARGUMENT, "the equation '%s' does not fit %d operands",
                            equation, operand_count);
    *arrow = '\0';
    out_terms[0] = copy;
    out_terms[operand_count] = arrow + 2;
    if (comma) {
        *comma = '\0';
        out_terms[1] = comma + 1;
    }
    return STATUS_OK;
}

Status einsum_expand(HloBuilder *builder, const char *equation, int operand_count,
                     HloInstruction *const *operands, ElementType type, HloInstruction **out_result)
{
    const char *terms[3] = {"", "", ""};
    TRY(split_equation(builder->arena, equation, operand_count, terms));
    EinsumOperand factors[2] = {0};
    int unnamed_count = 0;
    for (int i = 0; i < operand_count; i++) {
        factors[i].array = operands[i];
        TRY(label_factor(builder, terms[i], &factors[i], &unnamed_count));
    }
    const char *wanted = terms[operand_count];
    Labels result;
    TRY(read_labels(wanted, unnamed_count, &result));
    if (unnamed_count > 0 && !strchr(wanted, '.'))
        return status_error(CODE_INVALID_ARGUMENT, "the result needs an ellipsis too");
    for (int i = 0; i < operand_count; i++)
        TRY(sum_spare_dimensions(builder, &factors[i], &factors[!i], &result));

    EinsumOperand product =
        operand_count == 2 ? multiply(builder, factors, &result, type) : factors[0];
    for (int d = 0; d < result.count; d++) {
        result.at[d] = find_label(&product.labels, result.at[d]);
        if (result.at[d] < 0)
            return status_error(CODE_INVALID_ARGUMENT,
                                "the result '%s' has a label that no operand has", wanted);
    }
    *out_result = hlo_transpose(builder, product.array, (IntList){result.count, result.at});
    return STATUS_OK;
}
