#include "cpu/product/kernel.h"

#include <math.h>

#include "base/integer.h"
#include "base/memory.h"
#include "cpu/fused/launch.h"
#include "cpu/product/generator.h"

enum { BYTES_WORTH_A_THREAD = 64 << 10, PACKED_BYTES_WORTH_A_THREAD = 16 << 10 };

/* All that a kernel's code depends on. */
typedef struct {
    const HloComputation *body;
    uint64_t constants; /* which of its first parameters are */
    int thread_count;
} ProductKey;

struct ProductKernel {
    Operation operation;
    ProductKey key;
    KernelLaunch tasks, slices, packing; /* the last two have no kernel unless they are needed */
    bool shares_panels;
    int64_t panels_offset; /* in the scratch block */

    /* For a right side that is packed at compile time. */
    int constant; /* its parameter */
    int64_t packed_size;
    void *unpacked, *packed;
};

OperationRun IN_RUNTIME(run_product);
Status run_product(const Operation *operation, void **buffers, const Execution *execution)
{
    const ProductKernel *kernel = (const ProductKernel *)operation;
    void **scratch = &buffers[kernel->tasks.buffer_count], **panels = scratch + 1;
    *panels = kernel->shares_panels ? (char *)*scratch + kernel->panels_offset : kernel->packed;
    if (kernel->shares_panels)
        launch_run(&kernel->packing, buffers, execution->pool);
    launch_run(&kernel->tasks, buffers, execution->pool);
    if (kernel->slices.kernel)
        launch_run(&kernel->slices, buffers, execution->pool);
    return STATUS_OK;
}

static void freeze_product(Image *image, void *place)
{
    ProductKernel *kernel = operation_adopt(image, place, sizeof *kernel, "run_product");
    if (!kernel)
        return;
    kernel->key = (ProductKey){0};
    kernel->unpacked = NULL;
    if (!kernel->shares_panels)
        kernel->packing = (KernelLaunch){0};
    IMAGE_CLEAR_PADDING(kernel);
    launch_freeze(image, &kernel->tasks);
    launch_freeze(image, &kernel->slices);
    launch_freeze(image, &kernel->packing);
    image_adopt_constants(image, &kernel->packed, kernel->packed_size);
}

/* Code */

typedef struct {
    const KernelContext *context;
    Arena *arena;
    ProductPlan plan;
} ProductCompiler;

static Status generate(const ProductCompiler *compiler, CodeModule *code, void (*emit)(Generator *),
                       KernelLaunch *launch)
{
    const ProductPlan *plan = &compiler->plan;
    const HloComputation *body = plan->product->fusion.body;
    KirBuilder *builder = code_module_builder(
        code, compiler->arena, text_format(compiler->arena, "%s.%d", body->name, body->id));
    Array **arrays = launch_arrays(builder, launch);
    KirType vector = plan->product->widest;
    vector.lanes = (int)min_int(vector.lanes, plan->lanes);
    emit(&(Generator){.plan = plan,
                      .emitter = {{compiler->arena, builder, vector}, arrays},
                      .builder = builder,
                      .results = arrays + body->parameters.count,
                      .workspace = pack_lay_out(plan),
                      .own = launch_own_scratch(builder, launch),
                      .shared = launch_shared_scratch(builder, launch),
                      .constants = launch_constants(builder, launch)});
    return code_module_add(code, kir_function(builder), &launch->kernel);
}

/* Like `model`, for `count` tasks that cost so much in all. */
static KernelLaunch launch_like(KernelLaunch model, int64_t count, double cost,
                                double worth_a_thread)
{
    model.count = count;
    model.grain =
        cost < 2 * worth_a_thread ? count : (int64_t)ceil((double)count * worth_a_thread / cost);
    return model;
}

static int64_t count_operations(const ProductPlan *plan)
{
    int64_t count = 2;
    for (int name = 0; name < LEVEL_COUNT; name++)
        count = capped_product(count, plan->levels[name].size);
    return count;
}

/* Whether the constant under a view serves nothing else in the fusion. */
static bool is_only_viewed(Arena *arena, const HloComputation *body, const HloInstruction *view)
{
    const int *uses = hlo_count_uses(arena, body);
    while (uses[view->id] == 1 && view->op != HLO_PARAMETER)
        view = view->operands[0];
    return uses[view->id] == 1;
}

static Status generate_packing(const ProductCompiler *compiler, ProductKernel *kernel,
                               KernelLaunch model)
{
    const ProductPlan *plan = &compiler->plan;
    const Fusion *fusion = &plan->product->fusion;
    if (!plan->shares_panels) {
        kernel->constant = plan_operand(plan, RIGHT)->parameter;
        bool *is_unread =
            ARENA_ARRAY(compiler->context->arena, bool, fusion->body->parameters.count);
        is_unread[kernel->constant] = is_only_viewed(compiler->arena, fusion->body,
                                                     fusion->hero->operands[plan->operands[RIGHT]]);
        kernel->operation.is_unread = is_unread;
        model.shared_size = 0;
    }
    kernel->packing = launch_like(model, plan_block_count(plan), (double)kernel->packed_size,
                                  PACKED_BYTES_WORTH_A_THREAD);
    if (plan->shares_panels)
        kernel->operation.scratch_size =
            max_int(kernel->operation.scratch_size,
                    launch_reserve(&kernel->packing, kernel->key.thread_count));
    CodeModule *code = plan->shares_panels ? compiler->context->code : compiler->context->packers;
    if (!code)
        return status_error(
            CODE_UNAVAILABLE,
            "this processor cannot pack weights for isa=%s: compile on one that has it",
            compiler->context->target->name);
    return generate(compiler, code, nest_emit_packing, &kernel->packing);
}

static Status generate_all(const ProductCompiler *compiler, ProductKernel *kernel)
{
    const ProductPlan *plan = &compiler->plan;
    const Fusion *fusion = &plan->product->fusion;
    Workspace workspace = pack_lay_out(plan);
    int64_t count = plan_task_count(plan), slices = plan->slices.count;
    int64_t sums = plan->levels[LEVEL_BATCH].size * slices * plan_slice_size(plan);
    KernelLaunch model = {.buffer_count = fusion->body->parameters.count + fusion->output_count,
                          .shared_size = slices > 1 ? round_up(sums, MEMORY_ALIGNMENT) : 0,
                          .own_size = workspace.size};
    kernel->packed_size = plan->is_packed_ahead ? plan_block_count(plan) * workspace.block_size : 0;
    kernel->shares_panels = plan->shares_panels;
    kernel->panels_offset = model.shared_size;
    model.shared_size += plan->shares_panels ? kernel->packed_size : 0;
    kernel->tasks = launch_like(model, count, plan->cycles, CYCLES_WORTH_A_TASK);
    kernel->operation.scratch_size = launch_reserve(&kernel->tasks, kernel->key.thread_count);
    kernel->operation.work = count_operations(plan);
    TRY(generate(compiler, compiler->context->code, nest_emit_product, &kernel->tasks));
    if (slices > 1) {
        kernel->slices = launch_like(model, count / slices, (double)sums, BYTES_WORTH_A_THREAD);
        launch_reserve(&kernel->slices, kernel->key.thread_count);
        TRY(generate(compiler, compiler->context->code, nest_emit_slices, &kernel->slices));
    }
    return plan->is_packed_ahead ? generate_packing(compiler, kernel, model) : STATUS_OK;
}

static Status compile(const KernelContext *context, ProductKernel *kernel)
{
    Fusion fusion = fusion_describe(kernel->key.body);
    fusion_offer_operands(context->arena, &fusion, &kernel->operation);
    Arena *arena = arena_create_child(context->arena);
    Product product = product_describe(arena, context->target, fusion, kernel->key.constants);
    ProductCompiler compiler = {context, arena, plan_choose_method(context->target, &product)};
    plan_choose_blocks(context->target, &compiler.plan);
    Status status = generate_all(&compiler, kernel);
    arena_destroy(arena);
    return status;
}

static bool has_key(const void *item, const void *key)
{
    const ProductKey *a = &((const ProductKernel *)item)->key, *b = key;
    return a->body == b->body && a->constants == b->constants && a->thread_count == b->thread_count;
}

Status product_kernel_create(const KernelContext *context, ProductKernels *kernels,
                             const HloInstruction *fusion, const Operation **out_operation)
{
    ProductKey key = {fusion->callees[0], 0, context->target->thread_count};
    for (int k = 0; k < min_int(fusion->operand_count, 64); k++)
        key.constants |= (uint64_t)(fusion->operands[k]->op == HLO_CONSTANT) << k;
    uint64_t hash = hash_combine(key.constants, (uint64_t)key.body->id);
    ProductKernel *kernel = table_find(&kernels->kernels, hash, has_key, &key);
    if (!kernel) {
        kernel = ARENA_COPY(context->arena,
                            (&(ProductKernel){{run_product, .freeze = freeze_product}, key}), 1);
        table_insert(context->arena, &kernels->kernels, hash, kernel);
        TRY(compile(context, kernel));
    }
    if (kernel->packing.kernel && !kernel->shares_panels) {
        kernel = ARENA_COPY(context->arena, kernel, 1);
        kernel->unpacked = fusion->operands[kernel->constant]->attributes.literal.data;
        VECTOR_PUSH(context->arena, &kernels->unpacked, kernel);
    }
    *out_operation = &kernel->operation;
    return STATUS_OK;
}

/* Constants */

static void *allocate_aligned(Arena *arena, int64_t size)
{
    char *block = arena_allocate(arena, size + MEMORY_ALIGNMENT, 1);
    return block + MEMORY_ALIGNMENT - (uintptr_t)block % MEMORY_ALIGNMENT;
}

/* An unrolled loop uses one constant many times. */
static bool packs_alike(const void *item, const void *key)
{
    const ProductKernel *a = item, *b = key;
    return a->unpacked == b->unpacked && a->packing.kernel == b->packing.kernel;
}

static void pack_constant(Arena *arena, ProductKernel *kernel)
{
    kernel->packed = allocate_aligned(arena, kernel->packed_size);
    Arena *scratch = arena_create_child(arena);
    KernelLaunch *launch = &kernel->packing;
    void **buffers = ARENA_ARRAY(scratch, void *, launch->buffer_count + 2);
    buffers[kernel->constant] = kernel->unpacked;
    buffers[launch->buffer_count] = allocate_aligned(scratch, launch_reserve(launch, 1));
    buffers[launch->buffer_count + 1] = kernel->packed;
    launch_run(launch, buffers, NULL);
    arena_destroy(scratch);
}

void product_pack_constants(const HloModule *module, const ProductKernels *kernels)
{
    Arena *arena = module->arena;
    Table done = {0};
    for (int i = 0; i < kernels->unpacked.count; i++) {
        ProductKernel *kernel = kernels->unpacked.at[i];
        uint64_t hash = hash_combine(0, (uintptr_t)kernel->unpacked);
        const ProductKernel *same = table_find(&done, hash, packs_alike, kernel);
        if (same) {
            kernel->packed = same->packed;
        } else {
            pack_constant(arena, kernel);
            hlo_module_page_out(module, kernel->unpacked);
            table_insert(arena, &done, hash, kernel);
        }
    }
}
