/* The interpreter: it runs frames step by step, and carries out control flow. A callee takes over
 * the references to its arguments, so an array that nothing else needs is updated in place, even
 * across loops and calls. */
#include "eval/eval.h"

#include <string.h>

#include "base/float_mode.h"
#include "eval/heap.h"
#include "eval/number.h"
#include "eval/ops.h"

struct Evaluator {
    Arena *arena;
    EvalHeap heap;
    const HostOps *host;
};

static EvalOp *const op_functions[HLO_OP_COUNT] = {
    [HLO_IOTA] = eval_iota,
    [HLO_BITCAST_CONVERT] = eval_bitcast_convert,
    [HLO_BROADCAST] = eval_broadcast,
    [HLO_CONCATENATE] = eval_concatenate,
    [HLO_DYNAMIC_SLICE] = eval_dynamic_slice,
    [HLO_DYNAMIC_UPDATE_SLICE] = eval_dynamic_update_slice,
    [HLO_GATHER] = eval_gather,
    [HLO_PAD] = eval_pad,
    [HLO_REVERSE] = eval_reverse,
    [HLO_SLICE] = eval_slice,
    [HLO_TRANSPOSE] = eval_transpose,
    [HLO_CHOLESKY] = eval_cholesky,
    [HLO_CONVOLUTION] = eval_convolution,
    [HLO_CSR_DOT] = eval_csr_dot,
    [HLO_CUMULATIVE] = eval_cumulative,
    [HLO_DOT] = eval_dot,
    [HLO_FFT] = eval_fft,
    [HLO_MAP] = eval_map,
    [HLO_REDUCE] = eval_reduce,
    [HLO_REDUCE_WINDOW] = eval_reduce_window,
    [HLO_RNG_BIT_GENERATOR] = eval_rng_bit_generator,
    [HLO_SCATTER] = eval_scatter,
    [HLO_SELECT_AND_SCATTER] = eval_select_and_scatter,
    [HLO_SORT] = eval_sort,
    [HLO_TOP_K] = eval_top_k,
    [HLO_TRIANGULAR_SOLVE] = eval_triangular_solve,
};

static Status run_frame(Evaluator *evaluator, EvalFrame *frame, EvalValue *out_results);

static void release_all(Evaluator *evaluator, const EvalValue *values, int count)
{
    for (int i = 0; i < count; i++)
        eval_release(&evaluator->heap, values[i]);
}

static void release_unused(Evaluator *evaluator, const EvalDefinition *definition)
{
    for (int i = 0; i < definition->count; i++)
        if (!definition->used[i])
            eval_release(&evaluator->heap, definition->slots[i]);
}

static void take_references(const EvalUse *uses, int count, EvalValue *out_values)
{
    for (int i = 0; i < count; i++)
        out_values[i] = uses[i].is_last ? *uses[i].slot : eval_retain(*uses[i].slot);
}

static Status call_frame(Evaluator *evaluator, EvalFrame *frame, const EvalValue *arguments,
                         EvalValue *out_results)
{
    for (int i = 0; i < frame->parameters.count; i++)
        frame->parameters.slots[i] = arguments[i];
    return run_frame(evaluator, frame, out_results);
}

static Status run_while(Evaluator *evaluator, EvalStep *step)
{
    const atomic_bool *cancelled = evaluator->host ? evaluator->host->cancelled : NULL;
    EvalValue *state = step->results.slots;
    memcpy(state, step->operands, step->operand_count * sizeof *state);
    for (;;) {
        if (cancelled && atomic_load_explicit(cancelled, memory_order_relaxed))
            return hlo_error(step->instruction, CODE_CANCELLED, "the run was cancelled");
        for (int i = 0; i < step->operand_count; i++)
            eval_retain(state[i]);
        EvalValue condition;
        TRY(call_frame(evaluator, step->callees[0], state, &condition));
        bool goes_on = number_load_bits(TYPE_PRED, condition.data);
        eval_release(&evaluator->heap, condition);
        if (!goes_on)
            return STATUS_OK;
        TRY(call_frame(evaluator, step->callees[1], state, state));
    }
}

static Status run_conditional(Evaluator *evaluator, EvalStep *step)
{
    ElementType type = step->instruction->operands[0]->shape.type;
    int64_t last = step->instruction->callee_count - 1;
    int64_t chosen = number_load_index(type, step->operands[0].data);
    chosen = type == TYPE_PRED ? !chosen : chosen < 0 || chosen > last ? last : chosen;

    int first = 1;
    for (int branch = 0; branch < chosen; branch++)
        first += step->callees[branch]->parameters.count;
    int end = first + step->callees[chosen]->parameters.count;
    release_all(evaluator, step->operands, first);
    release_all(evaluator, step->operands + end, step->operand_count - end);
    return call_frame(evaluator, step->callees[chosen], step->operands + first,
                      step->results.slots);
}

static bool updates_operand(const HloInstruction *instruction)
{
    return instruction->op == HLO_DYNAMIC_UPDATE_SLICE || instruction->op == HLO_SCATTER;
}

/* Gives each result its memory, and fills in the step's pointers. */
static Status allocate_results(Evaluator *evaluator, EvalStep *step)
{
    EvalValue *results = step->results.slots;
    for (int i = 0; i < step->operand_count; i++)
        step->pointers[i] = step->operands[i].data;
    for (int i = 0; i < step->results.count; i++) {
        const EvalBlock *old = updates_operand(step->instruction) ? step->operands[i].block : NULL;
        if (old && old->references == 1)
            results[i] = eval_retain(step->operands[i]);
        else
            TRY(eval_heap_allocate(&evaluator->heap, step->results.sizes[i], &results[i]));
        step->pointers[step->operand_count + i] = results[i].data;
    }
    return STATUS_OK;
}

static Status run_on_host(const HostOps *host, EvalStep *step)
{
    const HloInstruction *instruction = step->instruction;
    void **operands = step->pointers, **results = operands + step->operand_count;
    if (!host || !host->call)
        return hlo_error(instruction, CODE_FAILED_PRECONDITION, "there is no host to carry it out");
    if (instruction->op == HLO_CUSTOM_CALL) {
        const HloCustomCall *target = instruction->attributes.custom_call;
        for (int i = 0; i < target->alias_count; i++) {
            HloAlias alias = target->aliases[i];
            operands[alias.operand_leaf] =
                memcpy(results[alias.result_leaf], operands[alias.operand_leaf],
                       step->results.sizes[alias.result_leaf]);
        }
    }
    return host->call(host->context, instruction, operands, results);
}

static Status compute(Evaluator *evaluator, EvalStep *step)
{
    const HloInstruction *instruction = step->instruction;
    void **results = step->pointers + step->operand_count;
    if (hlo_op_is(instruction->op, ELEMENTWISE)) {
        eval_elementwise(instruction, shape_element_count(instruction->shape), step->pointers,
                         *results);
        return STATUS_OK;
    }
    if (hlo_op_is(instruction->op, ON_HOST))
        return run_on_host(evaluator->host, step);
    /* The ops may count on having something to write. */
    if (step->results.count == 0 || step->results.sizes[0] == 0)
        return STATUS_OK;
    if (!op_functions[instruction->op])
        return hlo_error(instruction, CODE_FAILED_PRECONDITION,
                         "it runs only in a prepared module");

    EvalCall call = {instruction, step->pointers, results, evaluator, step->callees};
    op_functions[instruction->op](&call);
    arena_destroy(call.scratch);
    return call.status;
}

/* Consumes the references in the step's operands. */
static Status run_step(Evaluator *evaluator, EvalStep *step)
{
    switch (step->instruction->op) {
    case HLO_CONSTANT:
        step->results.slots[0] = (EvalValue){step->instruction->attributes.literal.data};
        return STATUS_OK;
    case HLO_CALL:
    case HLO_FUSION:
        return call_frame(evaluator, step->callees[0], step->operands, step->results.slots);
    case HLO_CONDITIONAL: return run_conditional(evaluator, step);
    case HLO_WHILE: return run_while(evaluator, step);
    default:
        TRY(allocate_results(evaluator, step));
        TRY(compute(evaluator, step));
        release_all(evaluator, step->operands, step->operand_count);
        return STATUS_OK;
    }
}

/* The parameters' slots hold the arguments. After a failure only destroying the heap is safe. */
static Status run_frame(Evaluator *evaluator, EvalFrame *frame, EvalValue *out_results)
{
    release_unused(evaluator, &frame->parameters);
    for (int i = 0; i < frame->steps.count; i++) {
        EvalStep *step = &frame->steps.at[i];
        take_references(step->uses, step->operand_count, step->operands);
        TRY(run_step(evaluator, step));
        release_unused(evaluator, &step->results);
    }
    take_references(frame->result_uses, frame->result_count, out_results);
    return STATUS_OK;
}

/* Runs a frame on the caller's memory, where the results may overwrite the arguments. */
static Status apply_frame(Evaluator *evaluator, EvalFrame *frame, void *const *arguments,
                          void *const *results)
{
    EvalValue *values = frame->results;
    for (int i = 0; i < frame->parameters.count; i++)
        frame->parameters.slots[i] = (EvalValue){arguments[i]};
    TRY(run_frame(evaluator, frame, values));

    /* A result that is an argument must be saved before another result lands on it. */
    for (int i = 0; i < frame->result_count; i++) {
        const void *borrowed = values[i].data;
        if (values[i].block || borrowed == results[i] || frame->result_sizes[i] == 0)
            continue;
        TRY(eval_heap_allocate(&evaluator->heap, frame->result_sizes[i], &values[i]));
        memcpy(values[i].data, borrowed, frame->result_sizes[i]);
    }
    for (int i = 0; i < frame->result_count; i++)
        if (values[i].data != results[i] && frame->result_sizes[i] > 0)
            memcpy(results[i], values[i].data, frame->result_sizes[i]);
    release_all(evaluator, values, frame->result_count);
    return STATUS_OK;
}

Arena *eval_scratch(EvalCall *call)
{
    if (!call->scratch)
        call->scratch = arena_create_child(call->evaluator->arena);
    return call->scratch;
}

void eval_apply(EvalCall *call, int callee, void *const *arguments, void *const *results)
{
    EvalFrame *frame = call->callees[callee];
    if (status_failed(call->status))
        return;
    if (frame->single_op)
        eval_elementwise(frame->single_op, 1, arguments, results[0]);
    else
        call->status = apply_frame(call->evaluator, frame, arguments, results);
}

typedef struct {
    const HloComputation *computation; /* or else `instruction` */
    const HloInstruction *instruction;
    void *const *arguments, *const *results;
    Evaluator evaluator;
} EvalRequest;

static Status run_request(void *context)
{
    EvalRequest *request = context;
    Arena *arena = request->evaluator.arena;
    Table frames = {0};
    EvalFrame *frame = request->computation
                           ? eval_frame(arena, &frames, request->computation)
                           : eval_instruction_frame(arena, &frames, request->instruction);
    return apply_frame(&request->evaluator, frame, request->arguments, request->results);
}

static Status evaluate(EvalRequest request, const HostOps *host)
{
    request.evaluator.host = host;
    TRY(arena_create(&request.evaluator.arena));
    FloatMode saved = float_mode_enter();
    Status status = arena_guard(run_request, &request);
    float_mode_restore(saved);
    eval_heap_destroy(&request.evaluator.heap);
    arena_destroy(request.evaluator.arena);
    return status;
}

Status eval_computation(const HloComputation *computation, const HostOps *host,
                        void *const *arguments, void *const *results)
{
    return evaluate((EvalRequest){computation, NULL, arguments, results}, host);
}

Status eval_instruction(const HloInstruction *instruction, const HostOps *host,
                        void *const *operands, void *const *results)
{
    /* Most of what constant folding asks for needs no frame and no memory. */
    if (hlo_op_is(instruction->op, ELEMENTWISE)) {
        FloatMode saved = float_mode_enter();
        eval_elementwise(instruction, shape_element_count(instruction->shape), operands, *results);
        float_mode_restore(saved);
        return STATUS_OK;
    }
    return evaluate((EvalRequest){NULL, instruction, operands, results}, host);
}
