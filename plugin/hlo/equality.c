/* Structural equality and hashing of instructions and computations. */
#include <string.h>

#include "base/integer.h"
#include "base/table.h"
#include "hlo/fields.h"

/* Enough to tell most constants apart, without reading a model's weights on every sweep. */
enum { HASHED_LITERAL_BYTES = 1024 };

static bool same_bytes(const void *a, const void *b, size_t size)
{
    return !size || memcmp(a, b, size) == 0;
}

static bool same_window(const HloWindow *a, const HloWindow *b)
{
    if (a->count != b->count)
        return false;
    for (int d = 0; d < a->count; d++)
        if (!same_bytes(&a->at[d], &b->at[d], offsetof(HloWindowDimension, reversed)) ||
            a->at[d].reversed != b->at[d].reversed)
            return false;
    return true;
}

static bool same_labels(const HloConvolution *a, const HloConvolution *b)
{
    return a->input_batch == b->input_batch && a->input_feature == b->input_feature &&
           a->kernel_input == b->kernel_input && a->kernel_output == b->kernel_output &&
           a->output_batch == b->output_batch && a->output_feature == b->output_feature &&
           int_list_equal(a->input_spatial, b->input_spatial) &&
           int_list_equal(a->kernel_spatial, b->kernel_spatial) &&
           int_list_equal(a->output_spatial, b->output_spatial);
}

static bool same_config(const HloConfig *a, const HloConfig *b)
{
    if (a->kind != b->kind || strcmp(a->name ? a->name : "", b->name ? b->name : "") != 0)
        return false;
    if (a->kind != CONFIG_DICTIONARY) {
        if (!a->value.data || !b->value.data)
            return a->value.data == b->value.data;
        return literal_equal(a->value, b->value);
    }
    if (a->entry_count != b->entry_count)
        return false;
    for (int i = 0; i < a->entry_count; i++)
        if (!same_config(&a->entries[i], &b->entries[i]))
            return false;
    return true;
}

static bool same_layouts(const IntList *a, const IntList *b, int count)
{
    for (int i = 0; a && b && i < count; i++)
        if (!int_list_equal(a[i], b[i]))
            return false;
    return !a == !b;
}

static bool same_custom_call(const HloInstruction *first, const HloInstruction *second)
{
    const HloCustomCall *a = first->attributes.custom_call, *b = second->attributes.custom_call;
    int operand_leaves = hlo_operand_leaf_count(first);
    return strcmp(a->target, b->target) == 0 && a->api_version == b->api_version &&
           a->has_effect == b->has_effect && same_config(&a->config, &b->config) &&
           operand_leaves == hlo_operand_leaf_count(second) &&
           same_layouts(a->operand_layouts, b->operand_layouts, operand_leaves) &&
           same_layouts(a->result_layouts, b->result_layouts, shape_leaf_count(first->shape)) &&
           a->alias_count == b->alias_count &&
           same_bytes(a->aliases, b->aliases, (size_t)a->alias_count * sizeof(HloAlias));
}

static bool same_field(HloFields fields, const HloField *field, const HloInstruction *a,
                       const HloInstruction *b)
{
    const char *a_base = hlo_fields_base(a, fields), *b_base = hlo_fields_base(b, fields);
    const void *x = a_base + field->offset, *y = b_base + field->offset;
    size_t rank = (size_t)a->shape.rank;
    switch (field->kind) {
    case FIELD_ROWS:
    case FIELD_LIST: return int_list_equal(*(const IntList *)x, *(const IntList *)y);
    case FIELD_SLICE:
        return same_bytes(a->attributes.slice, b->attributes.slice,
                          rank * sizeof(HloSliceDimension));
    case FIELD_PADDING:
        return same_bytes(a->attributes.padding, b->attributes.padding,
                          rank * sizeof(HloPadDimension));
    case FIELD_WINDOW: return same_window(x, y);
    case FIELD_LABELS: return same_labels(x, y);
    case FIELD_LITERAL: return literal_equal(a->attributes.literal, b->attributes.literal);
    case FIELD_CUSTOM_CALL: return same_custom_call(a, b);
    default: return hlo_field_get(field, a_base) == hlo_field_get(field, b_base);
    }
}

bool hlo_same_operation(const HloInstruction *a, const HloInstruction *b)
{
    if (a->op != b->op || a->callee_count != b->callee_count || !shape_equal(a->shape, b->shape) ||
        !same_bytes(a->callees, b->callees, (size_t)a->callee_count * sizeof *a->callees))
        return false;
    HloFields fields = hlo_fields(a->op);
    for (int i = 0; i < fields.count; i++)
        if (!same_field(fields, &fields.at[i], a, b))
            return false;
    return true;
}

static uint64_t hash_field(uint64_t hash, const HloField *field, const char *base,
                           const HloInstruction *instruction)
{
    const HloAttributes *attributes = &instruction->attributes;
    const void *value = base + field->offset;
    size_t rank = (size_t)instruction->shape.rank;
    switch (field->kind) {
    case FIELD_ROWS:
    case FIELD_LIST: {
        const IntList *list = value;
        for (int i = 0; i < list->count; i++)
            hash = hash_combine(hash, (uint64_t)list->at[i]);
        return hash_combine(hash, (uint64_t)list->count);
    }
    case FIELD_SLICE: return hash_bytes(hash, attributes->slice, rank * sizeof(HloSliceDimension));
    case FIELD_PADDING:
        return hash_bytes(hash, attributes->padding, rank * sizeof(HloPadDimension));
    case FIELD_WINDOW: {
        const HloWindow *window = value;
        for (int d = 0; d < window->count; d++)
            hash = hash_bytes(hash, &window->at[d], offsetof(HloWindowDimension, reversed));
        return hash;
    }
    case FIELD_LABELS: return hash;
    case FIELD_LITERAL: {
        int64_t size = shape_byte_size(attributes->literal.shape);
        return hash_bytes(hash, attributes->literal.data,
                          (size_t)min_int(size, HASHED_LITERAL_BYTES));
    }
    case FIELD_CUSTOM_CALL: {
        const char *target = attributes->custom_call->target;
        return hash_bytes(hash, target, strlen(target));
    }
    default: return hash_combine(hash, (uint64_t)hlo_field_get(field, base));
    }
}

uint64_t hlo_operation_hash(const HloInstruction *instruction)
{
    uint64_t hash = hash_combine(shape_hash(instruction->shape), instruction->op);
    for (int i = 0; i < instruction->callee_count; i++)
        hash = hash_combine(hash, (uint64_t)instruction->callees[i]->id);
    HloFields fields = hlo_fields(instruction->op);
    for (int i = 0; i < fields.count; i++)
        hash = hash_field(hash, &fields.at[i], hlo_fields_base(instruction, fields), instruction);
    return hash;
}

static bool same_instruction(const HloInstruction *a, const HloInstruction *b)
{
    if (a->operand_count != b->operand_count)
        return false;
    for (int i = 0; i < a->operand_count; i++)
        if (a->operands[i]->id != b->operands[i]->id)
            return false;
    return hlo_same_operation(a, b);
}

bool hlo_computation_equal(const HloComputation *a, const HloComputation *b)
{
    if (a->instructions.count != b->instructions.count || a->root->id != b->root->id)
        return false;
    for (int i = 0; i < a->instructions.count; i++)
        if (!same_instruction(a->instructions.at[i], b->instructions.at[i]))
            return false;
    return true;
}

uint64_t hlo_computation_hash(const HloComputation *computation)
{
    uint64_t hash = (uint64_t)computation->root->id;
    for (int i = 0; i < computation->instructions.count; i++) {
        const HloInstruction *instruction = computation->instructions.at[i];
        hash = hash_combine(hash, hlo_operation_hash(instruction));
        for (int j = 0; j < instruction->operand_count; j++)
            hash = hash_combine(hash, (uint64_t)instruction->operands[j]->id);
    }
    return hash;
}
