#include "graph/specialize.h"

#include "compiler/compiler.h"
#include "graph/lower.h"
#include "runtime/memory/transfer.h"

/* What a program relies on in one input. */
typedef struct InputKey {
    bool is_variable, has_value;
    int first_twin;
    Shape shape;
    void *elements; /* NULL unless it is a constant */
} InputKey;

static Status read_elements(LaunchInputs *inputs, int index)
{
    LaunchInput *input = &inputs->at[index];
    if (input->elements)
        return STATUS_OK;
    input->elements = literal_create(inputs->scratch, input->buffer->shape).data;
    return transfer_to_host(input->buffer, input->elements, NULL, NULL);
}

Status specialization_fits(const Specialization *specialization, LaunchInputs *inputs,
                           bool *out_fits)
{
    *out_fits = false;
    for (int i = 0; i < inputs->count; i++) {
        const InputKey *key = &specialization->keys[i];
        const LaunchInput *input = &inputs->at[i];
        if (key->is_variable != (input->variable != NULL) || key->first_twin != input->first_twin ||
            key->has_value != (input->buffer != NULL) ||
            (key->has_value && !shape_equal(key->shape, input->buffer->shape)))
            return STATUS_OK;
        if (!key->elements)
            continue;
        TRY(read_elements(inputs, i));
        if (memcmp(key->elements, input->elements, (size_t)shape_byte_size(key->shape)) != 0)
            return STATUS_OK;
    }
    *out_fits = true;
    return STATUS_OK;
}

typedef struct {
    const Graph *owner;
    LaunchOptions options;
    LaunchInputs *inputs;
    Specialization *made;
    HloBuilder builder;
} Maker;

/* From now on the program is right only for the value that the input has. */
static Status fix_input(Maker *maker, int index, Literal *out_value)
{
    InputKey *key = &maker->made->keys[index];
    TRY(read_elements(maker->inputs, index));
    key->elements = arena_copy(maker->builder.arena, maker->inputs->at[index].elements,
                               (size_t)shape_byte_size(key->shape), 1);
    *out_value = (Literal){key->shape, key->elements};
    return STATUS_OK;
}

static Status fix_parameter(void *context, int number, Literal *out_value)
{
    Maker *maker = context;
    return fix_input(maker, maker->made->parameters.at[number], out_value);
}

/* `earlier` has the operands of the inputs before this one. */
static Status make_operand(Maker *maker, int index, const EdgeValue *earlier,
                           EdgeValue *out_operand)
{
    Arena *arena = maker->builder.arena;
    const LaunchInput *input = &maker->inputs->at[index];
    InputKey *key = &maker->made->keys[index];
    *key = (InputKey){input->variable != NULL, input->buffer != NULL, input->first_twin};
    if (input->buffer)
        key->shape = shape_copy(arena, input->buffer->shape);
    if (input->first_twin != index) {
        *out_operand = earlier[input->first_twin];
        return STATUS_OK;
    }

    HloInstruction *value = NULL;
    if (!input->variable && index < maker->options.constant_count) {
        Literal literal;
        TRY(fix_input(maker, index, &literal));
        value = hlo_constant(&maker->builder, literal);
    } else if (input->buffer) {
        value = hlo_parameter(&maker->builder, key->shape);
        VECTOR_PUSH(arena, &maker->made->parameters, index);
    }
    *out_operand = (EdgeValue){value};
    if (input->variable) {
        *out_operand = (EdgeValue){.resource = ARENA_NEW(maker->inputs->scratch, Resource)};
        *out_operand->resource = (Resource){input->variable->name, value, index};
    }
    return STATUS_OK;
}

static bool is_written(const Maker *maker, const Resource *resource)
{
    const HloInstruction *value = resource->value;
    return value && (value->op != HLO_PARAMETER ||
                     maker->made->parameters.at[value->attributes.index] != resource->index);
}

static HloInstruction *make_root(Maker *maker, Operands arguments, Operands results)
{
    Arena *arena = maker->builder.arena;
    HloInstructions leaves = {0};
    for (int i = 0; i < results.count; i++) {
        const Resource *resource = results.at[i].resource;
        VECTOR_PUSH(arena, &maker->made->results,
                    (ResultSource){resource != NULL, resource ? resource->index : leaves.count});
        if (!resource)
            VECTOR_PUSH(arena, &leaves, results.at[i].array);
    }
    for (int i = 0; i < arguments.count; i++) {
        const Resource *resource = arguments.at[i].resource;
        if (resource && resource->index == i && is_written(maker, resource)) {
            VECTOR_PUSH(arena, &maker->made->writes, i);
            VECTOR_PUSH(arena, &leaves, resource->value);
        }
    }
    return hlo_tuple(&maker->builder, leaves.count, leaves.at);
}

static Status make_module(void *context, Arena *arena, HloModule **out_module)
{
    Maker *maker = context;
    Arena *scratch = maker->inputs->scratch;
    HloModule *module = *out_module = hlo_module_create(arena, maker->options.function);
    maker->builder = hlo_builder(hlo_computation_create(module, "main"));
    maker->made = ARENA_NEW(arena, Specialization);
    maker->made->keys = ARENA_ARRAY(arena, InputKey, maker->inputs->count);

    Operands arguments = {ARENA_ARRAY(scratch, EdgeValue, maker->inputs->count),
                          maker->inputs->count};
    for (int i = 0; i < arguments.count; i++)
        TRY(make_operand(maker, i, arguments.at, &arguments.at[i]));
    module->entry = maker->builder.computation;
    GraphLowering lowering = {scratch, maker->owner, &maker->builder, fix_parameter, maker};
    Operands results;
    TRY(lower_function(&lowering, maker->options.function, arguments, &results));
    TRY(hlo_builder_finish(&maker->builder, make_root(maker, arguments, results)));
    hlo_module_set_entry(module, maker->builder.computation);
    hlo_module_prune(module);
    return STATUS_OK;
}

Status specialize(const Graph *owner, Platform *platform, LaunchOptions options,
                  LaunchInputs *inputs, Specialization **out_specialization)
{
    Maker maker = {owner, options, inputs};
    Executable *executable;
    TRY(compiler_compile_made(platform, make_module, &maker, &executable));
    maker.made->executable = executable;
    *out_specialization = maker.made;
    return STATUS_OK;
}
