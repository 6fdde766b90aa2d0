/* A loop over small arrays as one function. Its thunk sequences are planned as any others are, and
 * then each step is emitted in line. The smallest arrays stay in registers, and reach the memory
 * that was planned for them only if a vector loop or a dynamic index needs them there. */
#include "cpu/algebra/algebra.h"
#include "cpu/fused/kernels.h"
#include "cpu/fused/loop_choice.h"
#include "cpu/fused/nest.h"
#include "emit/element/lanes.h"
#include "fusion/inline_loop.h"

/* Emitting */

typedef struct {
    const CpuTarget *target;
    KirBuilder *builder;
    Arena *arena;
    KirValue *constants, *cancelled;
} LoopEmitter;

/* The arrays of one sequence as it runs. */
typedef struct {
    const ThunkSequence *sequence;
    Array *ports; /* the parameters, then the results */
    KirValue *temporary;
    Table others;
} SequenceArrays;

static SequenceArrays scope_create(LoopEmitter *emitter, const ThunkSequence *sequence,
                                   KirValue *temporary)
{
    int count = sequence->parameter_count + sequence->result_count;
    return (SequenceArrays){sequence, ARENA_ARRAY(emitter->arena, Array, count), temporary};
}

static Array *array_at(LoopEmitter *emitter, SequenceArrays *scope, BufferSlice slice)
{
    int extra = slice.allocation - scope->sequence->parameter_count - scope->sequence->result_count;
    if (extra < 0)
        return &scope->ports[slice.allocation];
    /* An empty array has no place of its own. */
    uint64_t key =
        hash_combine(0, slice.size == 0 ? UINT64_MAX : (uint64_t)slice.offset * 2 + extra);
    Array *array = table_find(&scope->others, key, NULL, NULL);
    if (!array) {
        array = ARENA_NEW(emitter->arena, Array);
        KirValue *base = extra == ALLOCATION_TEMPORARY ? scope->temporary : emitter->constants;
        array->address = kir_binary_integer(emitter->builder, KIR_ADD, base, slice.offset);
        table_insert(emitter->arena, &scope->others, key, array);
    }
    return array;
}

static Array *result_of(SequenceArrays *scope, int result)
{
    int alias = scope->sequence->aliases[result];
    return &scope->ports[alias >= 0 ? alias : scope->sequence->parameter_count + result];
}

static void move_to_memory(LoopEmitter *emitter, Array *array, Shape shape)
{
    emit_spill(emitter->builder, array, shape);
    array->elements = NULL;
}

static ElementVariable *declare(LoopEmitter *emitter, const Element *elements, Shape shape)
{
    static const int64_t zero[2];
    ElementVariable *variables =
        ARENA_ARRAY(emitter->arena, ElementVariable, shape_element_count(shape));
    for (int i = 0; i < shape_element_count(shape); i++)
        variables[i] = lanes_variable(
            emitter->builder,
            elements ? elements[i] : element_constant(emitter->builder, shape.type, zero), 1);
    return variables;
}

static void read_variables(LoopEmitter *emitter, const ElementVariable *variables, Array *array,
                           Shape shape)
{
    if (!variables)
        return;
    *array = (Array){array->address,
                     ARENA_ARRAY(emitter->arena, Element, shape_element_count(shape)), true};
    for (int i = 0; i < shape_element_count(shape); i++)
        array->elements[i] = lanes_read(emitter->builder, variables[i]);
}

/* Hands an array out of a block: through its variables if it has any, and else through memory. */
static void hand_out(LoopEmitter *emitter, const ElementVariable *variables, Array *array,
                     Shape shape)
{
    if (!variables) {
        emit_spill(emitter->builder, array, shape);
        return;
    }
    const Element *elements = emit_unpack(emitter->arena, emitter->builder, array, shape);
    for (int i = 0; i < shape_element_count(shape); i++)
        lanes_write(emitter->builder, variables[i], elements[i]);
}

static void emit_sequence(LoopEmitter *emitter, SequenceArrays *scope);

static void emit_loop(LoopEmitter *emitter, const Loop *loop, Array *const *state,
                      KirValue *scratch)
{
    KirBuilder *builder = emitter->builder;
    const Shape *shapes = loop->instruction->shape.elements;
    int count = loop->body->result_count;
    ElementVariable **variables = ARENA_ARRAY(emitter->arena, ElementVariable *, count);
    for (int i = 0; i < count; i++) {
        if (loop->operation.is_unchanged[i])
            emit_spill(builder, state[i], shapes[i]);
        else if (loop_carries_in_registers(loop->instruction->callees[1], i))
            variables[i] = declare(
                emitter, emit_unpack(emitter->arena, builder, state[i], shapes[i]), shapes[i]);
        else
            move_to_memory(emitter, state[i], shapes[i]);
    }

    KirValue *temporary = kir_binary_integer(builder, KIR_ADD, scratch, LOOP_TEMPORARY_OFFSET);
    SequenceArrays test = scope_create(emitter, loop->condition, temporary),
                   step = scope_create(emitter, loop->body, temporary);
    kir_loop(builder);
    kir_fence(builder);
    for (int i = 0; i < count; i++) {
        read_variables(emitter, variables[i], state[i], shapes[i]);
        test.ports[i] = step.ports[i] = *state[i];
    }
    test.ports[count].address = scratch;
    emit_sequence(emitter, &test);
    KirValue *goes_on =
        emit_unpack(emitter->arena, builder, &test.ports[count], shape_scalar(TYPE_PRED))->parts[0];
    kir_break_if(builder, kir_not(builder, goes_on));
    kir_break_if(
        builder,
        element_load(builder, TYPE_PRED, (ElementPlace){emitter->cancelled, 1, 1, 1}).parts[0]);
    emit_sequence(emitter, &step);
    for (int i = 0; i < count; i++)
        hand_out(emitter, variables[i], &step.ports[i], shapes[i]);
    kir_end(builder);
    kir_fence(builder);

    for (int i = 0; i < count; i++)
        read_variables(emitter, variables[i], state[i], shapes[i]);
}

static void emit_branches(LoopEmitter *emitter, const Branches *branches, Array *const *arrays,
                          KirValue *scratch)
{
    KirBuilder *builder = emitter->builder;
    const HloInstruction *conditional = branches->instruction;
    const Shape *shapes = conditional->shape.elements;
    Array *const *results = arrays + branches->operand_count;
    Element selector =
        *emit_unpack(emitter->arena, builder, arrays[0], conditional->operands[0]->shape);
    ElementVariable **variables =
        ARENA_ARRAY(emitter->arena, ElementVariable *, branches->result_count);
    for (int i = 0; i < branches->result_count; i++) {
        if (branches->operation.targets[i] >= 0)
            move_to_memory(emitter, results[i], shapes[i]);
        else if (shape_byte_size(shapes[i]) > 0 && shape_element_count(shapes[i]) <= TINY_COUNT)
            variables[i] = declare(emitter, NULL, shapes[i]);
    }

    for (int branch = 0, last = conditional->callee_count - 1; branch <= last; branch++) {
        if (branch < last)
            kir_if(builder, selector.type == TYPE_PRED
                                ? selector.parts[0]
                                : kir_compare(builder, KIR_EQ, selector.parts[0],
                                              kir_integer(builder, KIR_I32, branch)));
        SequenceArrays scope = scope_create(emitter, branches->sequences[branch], scratch);
        for (int i = 0; i < scope.sequence->parameter_count; i++)
            scope.ports[i] = *arrays[branches->parameters[branch][i]];
        for (int i = 0; i < branches->result_count; i++)
            scope.ports[scope.sequence->parameter_count + i].address = results[i]->address;
        emit_sequence(emitter, &scope);
        for (int i = 0; i < branches->result_count; i++)
            hand_out(emitter, variables[i], result_of(&scope, i), shapes[i]);
        if (branch < last)
            kir_else(builder);
    }
    for (int branch = 1; branch < conditional->callee_count; branch++)
        kir_end(builder);
    kir_fence(builder);

    for (int i = 0; i < branches->result_count; i++) {
        *results[i] = (Array){results[i]->address};
        read_variables(emitter, variables[i], results[i], shapes[i]);
    }
}

static void emit_fusion(LoopEmitter *emitter, const Step *step, Array *const *arrays)
{
    Fusion fusion = fusion_describe(step->thunk.instruction->callees[0]);
    bool is_unrolled = loop_unrolls_fusion(&fusion);
    int targets = fusion_target_count(fusion.hero);
    for (int i = 0; i < step->operand_count; i++)
        if (!is_unrolled || i < targets)
            emit_spill(emitter->builder, arrays[i], step->shapes[i]);

    /* A result may replace an operand, so it is kept apart until the fusion is done. */
    bool to_registers = is_unrolled && targets == 0;
    Array **results = ARENA_ARRAY(emitter->arena, Array *, step->result_count);
    for (int i = 0; i < step->result_count; i++) {
        int64_t count = shape_element_count(step->shapes[step->operand_count + i]);
        Array result = {arrays[step->operand_count + i]->address,
                        to_registers ? ARENA_ARRAY(emitter->arena, Element, count) : NULL,
                        to_registers};
        results[i] = ARENA_COPY(emitter->arena, &result, 1);
    }
    Schedule schedule = is_unrolled
                            ? schedule_unrolled(emitter->arena, fusion)
                            : schedule_choose(emitter->arena, emitter->target, fusion, (Rows){0});
    nest_emit(emitter->builder, &schedule, arrays, results, NULL, NULL);
    for (int i = 0; i < step->result_count; i++)
        *arrays[step->operand_count + i] = *results[i];
    if (!to_registers)
        kir_fence(emitter->builder);
}

static void copy_units(KirBuilder *builder, ElementType unit, const Array *from, const Array *to,
                       KirValue *offset, ElementPlace place)
{
    place.address = kir_binary(builder, KIR_ADD, from->address, offset);
    Element element = element_load(builder, unit, place);
    place.address = kir_binary(builder, KIR_ADD, to->address, offset);
    element_store(builder, element, place);
}

static void emit_copy(LoopEmitter *emitter, const Step *step, const Array *from, Array *to)
{
    KirBuilder *builder = emitter->builder;
    if (from->elements || shape_element_count(step->shapes[0]) == 1) {
        *to =
            (Array){to->address, emit_unpack(emitter->arena, builder, from, step->shapes[0]), true};
        return;
    }
    int64_t size = step->slices[0].size;
    ElementType unit = size % 4 == 0 ? TYPE_U32 : TYPE_U8;
    int lanes = emitter->target->vector_bytes / 4, block = lanes * type_size(unit);
    KirValue *whole = kir_integer(builder, KIR_I64, size - size % block);
    if (size >= block) {
        KirValue *offset = kir_for(builder, kir_integer(builder, KIR_I64, 0), whole, block);
        copy_units(builder, unit, from, to, offset, (ElementPlace){NULL, lanes, lanes, 1});
        kir_end(builder);
    }
    if (size % block > 0)
        copy_units(builder, unit, from, to, whole,
                   (ElementPlace){NULL, lanes, (int)(size % block) / type_size(unit), 1});
    *to = (Array){to->address};
    kir_fence(builder);
}

static void emit_sequence(LoopEmitter *emitter, SequenceArrays *scope)
{
    for (int s = 0; s < scope->sequence->steps.count; s++) {
        const Step *step = &scope->sequence->steps.at[s];
        int count = step->operand_count + step->result_count;
        Array **arrays = ARENA_ARRAY(emitter->arena, Array *, count);
        for (int i = 0; i < count; i++)
            arrays[i] = array_at(emitter, scope, step->slices[i]);
        KirValue *scratch = kir_binary_integer(emitter->builder, KIR_ADD, scope->temporary,
                                               step->slices[count].offset);
        if (!step->operation)
            emit_copy(emitter, step, arrays[0], arrays[1]);
        else if (step->thunk.instruction->op == HLO_WHILE)
            emit_loop(emitter, (const Loop *)step->operation, arrays + step->operand_count,
                      scratch);
        else if (step->thunk.instruction->op == HLO_CONDITIONAL)
            emit_branches(emitter, (const Branches *)step->operation, arrays, scratch);
        else if (step->thunk.instruction->op == HLO_FUSION)
            emit_fusion(emitter, step, arrays);
        else
            algebra_emit(emitter->builder, emitter->target, step->thunk.instruction, arrays,
                         scratch);
    }
}

/* The operation */

typedef struct {
    Operation operation;
    const HloInstruction *instruction;
    const Kernel *kernel;
    int64_t flag_entry; /* where among its buffers it finds the flag that cancels it */
} LoopKernel;

OperationRun IN_RUNTIME(run_loop_kernel);
Status run_loop_kernel(const Operation *operation, void **buffers, const Execution *execution)
{
    const LoopKernel *loop = (const LoopKernel *)operation;
    buffers[loop->flag_entry] = (void *)execution->host->cancelled;
    loop->kernel->code(buffers, 0, 1);
    return control_check_cancelled(loop->instruction, execution);
}

static void freeze_loop_kernel(Image *image, void *place)
{
    LoopKernel *loop = operation_adopt(image, place, sizeof *loop, "run_loop_kernel");
    if (!loop)
        return;
    loop->instruction = NULL;
    kernel_freeze(image, &loop->kernel);
}

static KirFunction *emit_function(const KernelContext *context, Arena *arena, const Loop *loop)
{
    Shape shape = loop->instruction->shape;
    int count = shape.rank;
    const HloComputation *body = loop->instruction->callees[1];
    KirBuilder *builder =
        code_module_builder(context->code, arena, text_format(arena, "loop.%d", body->id));
    LoopEmitter emitter = {context->target, builder, arena, kir_buffer(builder, 2 * count + 1),
                           kir_buffer(builder, 2 * count + 2)};
    Array **state = ARENA_ARRAY(arena, Array *, count);
    for (int i = 0; i < count; i++)
        state[i] = ARENA_COPY(arena, &(Array){kir_buffer(builder, count + i)}, 1);
    emit_loop(&emitter, loop, state, kir_buffer(builder, 2 * count));
    for (int i = 0; i < count; i++)
        emit_spill(builder, state[i], shape.elements[i]);
    return kir_function(builder);
}

static Status lower_in_line(Planner *planner, const HloInstruction *instruction,
                            const Operation **out_operation)
{
    if (!algebra_suits_loop(instruction))
        return inline_loop_lower(planner, instruction, out_operation);
    Operation operation = {.scratch_size = algebra_scratch_size(planner->arena, instruction)};
    *out_operation = ARENA_COPY(planner->arena, &operation, 1);
    return STATUS_OK;
}

Status loop_kernel_create(const KernelContext *context, Planner *planner,
                          const HloInstruction *loop, const Operation **out_operation)
{
    const Loop *plan;
    TRY(inline_loop_plan_with(planner, lower_in_line, loop, &plan));
    LoopKernel *kernel = ARENA_NEW(context->arena, LoopKernel);
    *kernel = (LoopKernel){plan->operation, loop, .flag_entry = 2 * loop->shape.rank + 2};
    kernel->operation.run = run_loop_kernel;
    kernel->operation.freeze = freeze_loop_kernel;
    kernel->operation.has_thunks = false;
    kernel->operation.nested_entries = 0;
    kernel->operation.spare_entries = 1;
    *out_operation = &kernel->operation;
    Arena *arena = arena_create_child(context->arena);
    Status status =
        code_module_add(context->code, emit_function(context, arena, plan), &kernel->kernel);
    arena_destroy(arena);
    return status;
}
