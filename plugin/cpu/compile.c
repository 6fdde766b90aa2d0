/* Fuses a module, and gives each instruction that is left a kernel, a routine or a thunk. */
#include "cpu/compile.h"

#include "base/integer.h"
#include "cpu/fused/chain.h"
#include "cpu/fused/kernels.h"
#include "cpu/fused/loop_choice.h"
#include "cpu/routine.h"
#include "emit/view.h"
#include "plan/control.h"

/* A smaller dot does better as a reduction, which fuses and can be part of a loop's kernel. */
static const FusionTarget fusion_target = {routine_multiplies, .smallest_dot = 4097,
                                           .dots_accumulate = true, .smallest_matrix = 32 << 10,
                                           .shallowest_dot = 5};

typedef struct {
    Planner planner;
    KernelContext kernels;
    RoutineContext routines;
    const Operation **fusions; /* by the body's id */
} CpuCompiler;

/* Routines */

typedef struct {
    Operation operation;
    const Routine *routine;
} RoutineCall;

static Status run_routine(const Operation *operation, void **buffers, const Execution *execution)
{
    const Routine *routine = ((const RoutineCall *)operation)->routine;
    routine->run(routine, buffers, execution->pool);
    return STATUS_OK;
}

static Status lower_routine(CpuCompiler *compiler, RoutinePlanner *plan,
                            const HloInstruction *instruction, const Operation **out_operation)
{
    RoutineCall *call = ARENA_NEW(compiler->planner.arena, RoutineCall);
    TRY(plan(&compiler->routines, instruction, &call->routine));
    call->operation = (Operation){run_routine, call->routine->scratch_size, call->routine->work};
    *out_operation = &call->operation;
    return STATUS_OK;
}

/* Dots, whose operands are views of the fusion's parameters */

typedef struct {
    Operation operation;
    const Routine *routine;
    int parameters[2], parameter_count;
    int64_t offsets[2]; /* in bytes */
} DotCall;

static Status run_dot(const Operation *operation, void **buffers, const Execution *execution)
{
    const DotCall *call = (const DotCall *)operation;
    void *arrays[] = {(char *)buffers[call->parameters[0]] + call->offsets[0],
                      (char *)buffers[call->parameters[1]] + call->offsets[1],
                      buffers[call->parameter_count], buffers[call->parameter_count + 1]};
    call->routine->run(call->routine, arrays, execution->pool);
    return STATUS_OK;
}

static Status lower_dot(CpuCompiler *compiler, const Fusion *fusion,
                        const Operation **out_operation)
{
    Arena *arena = compiler->planner.arena;
    DotCall *call = ARENA_NEW(arena, DotCall);
    StridedView *views = ARENA_ARRAY(arena, StridedView, 2);
    for (int side = 0; side < 2; side++) {
        const HloInstruction *operand = fusion->hero->operands[side];
        if (!view_strides_to_base(arena, operand, &views[side]))
            return hlo_error(fusion->hero, CODE_INTERNAL, "an operand is not a strided view");
        call->parameters[side] = (int)views[side].base->attributes.index;
        call->offsets[side] = views[side].offset * type_size(operand->shape.type);
    }

    const HloInstruction *result = fusion->outputs[0];
    int *target = NULL;
    if (result->op == HLO_ADD) {
        int side = result->operands[0]->op == HLO_PARAMETER;
        target = ARENA_NEW(arena, int);
        *target = (int)result->operands[!side]->attributes.index;
        result = result->operands[side];
    }
    int64_t *strides = ARENA_ARRAY(arena, int64_t, result->shape.rank);
    view_result_strides(result, strides);

    TRY(routine_dot(&compiler->routines, fusion->hero,
                    (DotStrides){views[0].strides, views[1].strides, strides, target != NULL},
                    &call->routine));
    call->operation =
        (Operation){run_dot, call->routine->scratch_size, call->routine->work, .targets = target};
    call->parameter_count = fusion->body->parameters.count;
    *out_operation = &call->operation;
    return STATUS_OK;
}

static Status lower_fusion(CpuCompiler *compiler, const HloComputation *body,
                           const Operation **out_operation)
{
    const Operation **known = &compiler->fusions[body->id];
    if (!*known) {
        Fusion fusion = fusion_describe(body);
        TRY(fusion.kind == FUSION_DOT ? lower_dot(compiler, &fusion, known)
                                      : fusion_kernel_create(&compiler->kernels, body, known));
    }
    *out_operation = *known;
    return STATUS_OK;
}

static RoutinePlanner *const routine_planners[HLO_OP_COUNT] = {
    [HLO_CHOLESKY] = routine_cholesky,
    [HLO_CONCATENATE] = routine_concatenate,
    [HLO_CONVOLUTION] = routine_convolution,
    [HLO_FFT] = routine_fft,
    [HLO_SORT] = routine_sort,
    [HLO_TOP_K] = routine_top_k,
    [HLO_TRIANGULAR_SOLVE] = routine_triangular_solve,
};

static Status lower(Planner *planner, const HloInstruction *instruction,
                    const Operation **out_operation)
{
    CpuCompiler *compiler = (CpuCompiler *)planner;
    HloOp op = instruction->op;
    if (op == HLO_FUSION)
        return lower_fusion(compiler, instruction->callees[0], out_operation);
    if (op == HLO_WHILE && loop_kernel_suits(instruction))
        return loop_kernel_create(&compiler->kernels, planner, instruction, out_operation);
    if (op == HLO_WHILE)
        return control_plan_loop(planner, instruction, false, out_operation);
    if (op == HLO_CONDITIONAL)
        return control_plan_branches(planner, instruction, out_operation);
    if (routine_planners[op])
        return lower_routine(compiler, routine_planners[op], instruction, out_operation);
    if (!hlo_op_is(op, ON_HOST))
        return hlo_error(instruction, CODE_UNIMPLEMENTED, "the CPU has no code for this op");
    *out_operation = control_plan_host_call(planner, instruction);
    return STATUS_OK;
}

Status cpu_compile(HloModule *module, const CpuCompileOptions *options, Plan *out_plan)
{
    TRY(fusion_run(module, &fusion_target, options->observer));
    chain_fusions(module);
    TRY(passes_observe(options->observer, "chain", module));

    Arena *arena = module->arena;
    const CpuTarget *target = ARENA_COPY(arena, &options->target, 1);
    CodeModule *code = code_module_create(arena, target, options->code_listing, options->perf_map);
    CpuCompiler compiler = {{arena, lower, options->memory_listing},
                            {arena, target, code},
                            {arena, target, code},
                            ARENA_ARRAY(arena, const Operation *, module->next_computation_id)};
    TRY(sequence_plan_entry(&compiler.planner, module, out_plan));
    return code_module_finish(code, &out_plan->code_size);
}
