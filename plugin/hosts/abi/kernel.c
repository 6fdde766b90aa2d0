#include "hosts/abi/kernel.h"

#include "base/memory.h"
#include "compiler/object.h"
#include "runtime/memory/strided.h"

/* What every call from one instruction has in common. */
typedef struct {
    xp_literal *arrays; /* the operands and then the results, with no data */
    VECTOR(xp_attribute) attributes;
    int array_count;
    const char *symbol; /* of the kernel, for an object file */
    xp_error *(*run)(void *context, const xp_kernel_call *call);
    void *context;
} CallSite;

static void list_attributes(Arena *arena, CallSite *site, const char *name, const HloConfig *config)
{
    if (config->kind == CONFIG_DICTIONARY) {
        for (const HloConfig *entry = config->entries;
             entry < config->entries + config->entry_count; entry++)
            list_attributes(arena, site,
                            text_format(arena, "%s%s%s", name, *name ? "." : "", entry->name),
                            entry);
    } else if (*name || (config->value.data && shape_byte_size(config->value.shape) > 0)) {
        VECTOR_PUSH(arena, &site->attributes, (xp_attribute){name, abi_literal(config->value)});
    }
}

static void describe_arrays(Arena *arena, int count, const Literal *arrays, const IntList *layouts,
                            xp_literal *out_arrays)
{
    for (int i = 0; i < count; i++) {
        int64_t strides[MAX_RANK];
        strided_from_layout(arrays[i].shape, layouts ? layouts[i] : (IntList){0}, strides);
        out_arrays[i] = abi_literal(arrays[i]);
        if (!strided_is_row_major(arrays[i].shape, strides))
            out_arrays[i].strides = ARENA_COPY(arena, strides, arrays[i].shape.rank);
    }
}

static Status instantiate(const void *context, const CustomCall *call, Arena *arena,
                          void **out_state)
{
    const xp_kernel *kernel = context;
    const HloCustomCall *attributes = call->instruction->attributes.custom_call;
    CallSite *site = *out_state = ARENA_NEW(arena, CallSite);
    *site = (CallSite){.array_count = call->operand_count + call->result_count,
                       .run = kernel->run,
                       .context = kernel->context};
    site->arrays = ARENA_ARRAY(arena, xp_literal, site->array_count);
    describe_arrays(arena, call->operand_count, call->operands, attributes->operand_layouts,
                    site->arrays);
    describe_arrays(arena, call->result_count, call->results, attributes->result_layouts,
                    site->arrays + call->operand_count);
    list_attributes(arena, site, "", &attributes->config);
    return STATUS_OK;
}

CustomCallRun IN_RUNTIME(run_host_kernel);
Status run_host_kernel(const void *context, const CustomCall *call)
{
    (void)context;
    const CallSite *site = call->state;
    int operand_count = call->operand_count, count = site->array_count;
    xp_literal *arrays =
        call->workspace ? call->workspace : memory_allocate((size_t)count * sizeof *arrays);
    if (!arrays)
        return status_out_of_memory();
    for (int i = 0; i < count; i++) {
        arrays[i] = site->arrays[i];
        arrays[i].data =
            i < operand_count ? call->operands[i].data : call->results[i - operand_count].data;
    }
    xp_kernel_call told = {
        .size = sizeof told,
        .operand_count = operand_count,
        .result_count = call->result_count,
        .attribute_count = site->attributes.count,
        .device = call->device_ordinal,
        .operands = arrays,
        .results = arrays + operand_count,
        .attributes = site->attributes.at,
    };
    Status status = abi_take_status(site->run(site->context, &told));
    if (!call->workspace)
        memory_free(arrays);
    return status;
}

static void release_kernel(const void *context)
{
    xp_kernel *kernel = (xp_kernel *)context;
    if (kernel->release)
        kernel->release(kernel->context);
    memory_free(kernel);
}

Status abi_add_kernel(CustomCallRegistry *registry, const xp_kernel *kernel)
{
    xp_kernel *kept = memory_allocate(sizeof *kept);
    if (!kept)
        return status_out_of_memory();
    *kept = *kernel;
    Status status =
        custom_call_add(registry, kernel->name,
                        (CustomCallTarget){run_host_kernel, instantiate, kept, release_kernel});
    if (status_failed(status))
        memory_free(kept);
    return status;
}

/* In an object file */

static Status plan_linked(const CustomCall *call, Arena *arena, int thread_count, void **out_state,
                          int64_t *out_workspace_size)
{
    (void)thread_count;
    TRY(instantiate(&(xp_kernel){0}, call, arena, out_state));
    CallSite *site = *out_state;
    site->symbol = object_kernel_symbol(arena, call->instruction->attributes.custom_call->target);
    *out_workspace_size = site->array_count * (int64_t)sizeof(xp_literal);
    return STATUS_OK;
}

static void freeze_literal(Image *image, xp_literal *literal)
{
    Shape shape = {.rank = literal->rank, .dims = literal->dims};
    for (shape.type = 0; abi_type(shape.type) != literal->type; shape.type++)
        continue;
    image_adopt_constants(image, &literal->data, shape_byte_size(shape));
    image_adopt(image, &literal->dims, literal->rank * sizeof(int64_t));
    image_adopt(image, &literal->strides, literal->rank * sizeof(int64_t));
}

static void freeze_site(Image *image, void *place)
{
    CallSite *site = image_adopt(image, place, sizeof *site);
    IMAGE_CLEAR_PADDING(site);
    image_link(image, (ImageLink){(void *)&site->run, site->symbol});
    site->symbol = NULL;
    xp_literal *arrays = image_adopt(image, &site->arrays, site->array_count * sizeof *arrays);
    for (int i = 0; i < site->array_count; i++)
        freeze_literal(image, &arrays[i]);
    xp_attribute *attributes =
        image_adopt(image, &site->attributes.at, site->attributes.count * sizeof *attributes);
    for (int i = 0; i < site->attributes.count; i++) {
        image_adopt(image, &attributes[i].name, strlen(attributes[i].name) + 1);
        freeze_literal(image, &attributes[i].value);
    }
}

const LinkedTargets abi_linked_kernels = {plan_linked, "run_host_kernel", freeze_site};
