#include "cpu/routines/sort/keys.h"

#include "emit/element/element.h"
#include "kir/notation.h"

typedef struct {
    KirBuilder *builder;
    const HloInstruction *instruction;
    const SortKeys *keys;
    SortRow row;
    int lanes;
} KeyEmitter;

static KirValue *address_of(KirBuilder *builder, int buffer, KirValue *position, int64_t step)
{
    return add(kir_buffer(builder, buffer), with_bits(KIR_MUL, position, step));
}

static Element load_operand(const KeyEmitter *emitter, int index, KirValue *position, int count)
{
    ElementType type = emitter->instruction->operands[index]->shape.type;
    int64_t stride = emitter->row.stride;
    KirValue *address = address_of(emitter->builder, index, position, stride * type_size(type));
    return element_load(emitter->builder, type,
                        (ElementPlace){address, emitter->lanes, count, stride});
}

/* The elements that the keys are, by the id of each key's instruction. */
static const Element *compute_keys(const KeyEmitter *emitter, KirValue *position, int count)
{
    Arena *arena = kir_arena(emitter->builder);
    const HloInstruction *sort = emitter->instruction;
    Element *arguments = ARENA_ARRAY(arena, Element, 2 * (size_t)sort->operand_count);
    for (int i = 0; i < sort->operand_count; i++)
        arguments[2 * i] = arguments[2 * i + 1] = load_operand(emitter, i, position, count);
    Element *values = ARENA_ARRAY(arena, Element, sort->callees[0]->instructions.count);
    element_call_all(emitter->builder, sort->callees[0], arguments, values);
    return values;
}

static KirValue *integer_key(KirBuilder *builder, SortKey key, Element element)
{
    if (!key.total_order) {
        element = element_convert(builder, element, element.type == TYPE_F64 ? TYPE_F64 : TYPE_F32);
        element.parts[0] = except(element.parts[0], is_equal(element.parts[0], 0), 0);
    }
    KirValue *value = element_order_key(builder, element);
    return key.descending ? invert(value) : value;
}

static void store_word(const KeyEmitter *emitter, int word, KirValue *position, int count,
                       KirValue *value)
{
    KirValue *address = address_of(emitter->builder, emitter->instruction->operand_count,
                                   with_bits(KIR_ADD, position, word * emitter->row.length), 4);
    element_store(emitter->builder, (Element){TYPE_S32, {convert(value, KIR_I32)}},
                  (ElementPlace){address, emitter->lanes, count, 1});
}

/* Returns how many words there are. */
static int emit_words(const KeyEmitter *emitter, KirValue *position, int count)
{
    bool is_sort = emitter->instruction->op == HLO_SORT;
    const Element *values = is_sort ? compute_keys(emitter, position, count) : NULL;
    int word = 0;
    for (int i = 0; i < emitter->keys->count; i++) {
        SortKey key = emitter->keys->at[i];
        Element element =
            values ? values[key.value->id] : load_operand(emitter, 0, position, count);
        KirValue *value = integer_key(emitter->builder, key, element);
        if (value->type.scalar == KIR_I64) {
            store_word(emitter, word++, position, count, with_bits(KIR_SHR, value, 32));
            value = with_bits(KIR_XOR, convert(value, KIR_I32), INT32_MIN);
        }
        store_word(emitter, word++, position, count, value);
    }
    return word;
}

static Status make_keys(const RoutineContext *context, KeyEmitter emitter, int width,
                        KeyMaker *out_maker)
{
    Arena *scratch = arena_create_child(context->arena);
    KirBuilder *builder = emitter.builder =
        code_module_builder(context->code, scratch, "sort_keys");
    emitter.lanes = context->target->vector_bytes / width;
    int rest = (int)(emitter.row.length % emitter.lanes);
    KirValue *end = kir_integer(builder, KIR_I64, emitter.row.length - rest);
    if (end->bits) {
        KirValue *position = kir_for(builder, integer(end, 0), end, emitter.lanes);
        out_maker->word_count = emit_words(&emitter, position, emitter.lanes);
        kir_end(builder);
    }
    if (rest)
        out_maker->word_count = emit_words(&emitter, end, rest);
    Status status = code_module_add(context->code, kir_function(builder), &out_maker->kernel);
    arena_destroy(scratch);
    return status;
}

Status keys_for_sort(const RoutineContext *context, const HloInstruction *sort,
                     const SortKeys *keys, SortRow row, KeyMaker *out_maker)
{
    return make_keys(context, (KeyEmitter){.instruction = sort, .keys = keys, .row = row},
                     element_call_width(sort->callees[0]), out_maker);
}

Status keys_for_top_k(const RoutineContext *context, const HloInstruction *top_k, SortRow row,
                      KeyMaker *out_maker)
{
    SortKeys keys = {1, {{.total_order = true, .descending = top_k->attributes.top_k.largest}}};
    return make_keys(context, (KeyEmitter){.instruction = top_k, .keys = &keys, .row = row},
                     type_size(top_k->operands[0]->shape.type) == 8 ? 8 : 4, out_maker);
}

Status keys_compile_comparator(const RoutineContext *context, const HloInstruction *sort,
                               SortRow row, const Kernel **out_kernel)
{
    Arena *scratch = arena_create_child(context->arena);
    KirBuilder *builder = code_module_builder(context->code, scratch, "sort_comparator");
    KeyEmitter emitter = {builder, sort, .row = row, .lanes = 1};
    Element *arguments = ARENA_ARRAY(scratch, Element, 2 * (size_t)sort->operand_count), precedes;
    for (int i = 0; i < sort->operand_count; i++) {
        arguments[2 * i] = load_operand(&emitter, i, kir_range_begin(builder), 1);
        arguments[2 * i + 1] = load_operand(&emitter, i, kir_range_end(builder), 1);
    }
    element_call(builder, sort->callees[0], arguments, &precedes);
    element_store(builder, precedes,
                  (ElementPlace){kir_buffer(builder, sort->operand_count), 1, 1});
    Status status = code_module_add(context->code, kir_function(builder), out_kernel);
    arena_destroy(scratch);
    return status;
}
