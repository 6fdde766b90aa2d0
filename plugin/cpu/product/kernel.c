/* A product as an operation: one kernel, and a second if its depth is sliced. */
#include <math.h>
#include <stdio.h>

#include "base/integer.h"
#include "base/memory.h"
#include "cpu/fused/kernels.h"
#include "cpu/fused/launch.h"
#include "cpu/product/generator.h"
#include "cpu/product/tune.h"

enum { BYTES_WORTH_A_THREAD = 64 << 10 };

typedef struct {
    Operation operation;
    KernelLaunch tasks, slices;
} ProductKernel;

static Status run_product(const Operation *operation, void **buffers, const Execution *execution)
{
    const ProductKernel *kernel = (const ProductKernel *)operation;
    launch_run(&kernel->tasks, buffers, execution->pool);
    if (kernel->slices.kernel)
        launch_run(&kernel->slices, buffers, execution->pool);
    return STATUS_OK;
}

static Status generate(const KernelContext *context, Arena *arena, const ProductPlan *plan,
                       void (*emit)(Generator *), KernelLaunch *launch)
{
    const HloComputation *body = plan->product->fusion.body;
    KirBuilder *builder = code_module_builder(context->code, arena,
                                              text_format(arena, "%s.%d", body->name, body->id));
    Array **arrays = launch_arrays(builder, launch);
    KirType vector = plan->product->widest;
    vector.lanes = (int)min_int(vector.lanes, plan->lanes);
    emit(&(Generator){plan,
                      {{arena, builder, vector}, arrays},
                      builder,
                      arrays + body->parameters.count,
                      pack_lay_out(plan),
                      launch_own_scratch(builder, launch),
                      launch_shared_scratch(builder, launch)});
    return code_module_add(context->code, kir_function(builder), &launch->kernel);
}

static int64_t grain_of(int64_t count, double cost, double worth_a_thread)
{
    return cost < 2 * worth_a_thread ? count : (int64_t)ceil((double)count * worth_a_thread / cost);
}

static int64_t count_operations(const ProductPlan *plan)
{
    int64_t count = 2;
    for (int name = 0; name < LEVEL_COUNT; name++)
        count = capped_product(count, plan->levels[name].size);
    return count;
}

static Status plan_and_generate(const KernelContext *context, Arena *arena, Fusion fusion,
                                ProductKernel *kernel)
{
    Product product = product_describe(arena, context->target, fusion);
    ProductPlan plan = plan_choose_method(context->target, &product);
    plan_choose_blocks(context->target, &plan);
    if (TUNE2(SHOW, 0))
        fprintf(stderr,
                "%d: method %d left %d terms %d pack %d %d levels %ld %ld*%ld %ld %ld*%ld tile "
                "%dx%dx%d piece %ld block %ld*%ld slices %ld tasks %ld(%ld)x%ld(%ld) fetch %d cost "
                "%ld\n",
                fusion.body->id, plan.method, plan.operands[0], plan.arithmetic.terms,
                plan.packings[0], plan.packings[1], plan.levels[0].size, plan.levels[1].size,
                plan.levels[2].size, plan.levels[3].size, plan.levels[4].size, plan.levels[5].size,
                plan.rows, plan.vectors, plan.lanes, plan.pieces.size, plan.blocks.count,
                plan.blocks.size, plan.slices.count, plan.row_tasks.count, plan.row_tasks.size,
                plan.column_tasks.count, plan.column_tasks.size,
                plan.fetches[0] * 10 + plan.fetches[1], product.store_cost);

    int64_t count = plan_task_count(&plan), slices = plan.slices.count;
    int64_t sums = plan.levels[LEVEL_BATCH].size * slices * plan.row_tasks.total *
                   plan.panels.count * plan_tile_size(&plan);
    kernel->tasks =
        (KernelLaunch){.count = count,
                       .grain = grain_of(count, plan.cycles, CYCLES_WORTH_A_TASK),
                       .buffer_count = fusion.body->parameters.count + fusion.output_count,
                       .shared_size = slices > 1 ? round_up(sums, MEMORY_ALIGNMENT) : 0,
                       .own_size = pack_lay_out(&plan).size};
    kernel->operation.scratch_size = launch_reserve(&kernel->tasks, context->target->thread_count);
    kernel->operation.work = count_operations(&plan);
    TRY(generate(context, arena, &plan, nest_emit_product, &kernel->tasks));
    if (slices == 1)
        return STATUS_OK;
    kernel->slices = kernel->tasks;
    kernel->slices.count = count / slices;
    kernel->slices.grain = grain_of(count / slices, (double)sums, BYTES_WORTH_A_THREAD);
    launch_reserve(&kernel->slices, context->target->thread_count);
    return generate(context, arena, &plan, nest_emit_slices, &kernel->slices);
}

Status product_kernel_create(const KernelContext *context, const HloComputation *body,
                             const Operation **out_operation)
{
    ProductKernel *kernel = ARENA_NEW(context->arena, ProductKernel);
    kernel->operation.run = run_product;
    Fusion fusion = fusion_describe(body);
    fusion_offer_operands(context->arena, &fusion, &kernel->operation);
    *out_operation = &kernel->operation;

    Arena *arena = arena_create_child(context->arena);
    Status status = plan_and_generate(context, arena, fusion, kernel);
    arena_destroy(arena);
    return status;
}
