#include "runtime/calls/host_call.h"

#include <inttypes.h>

#include "base/integer.h"
#include "base/memory.h"
#include "runtime/calls/custom_call.h"
#include "runtime/collectives/clique.h"
#include "runtime/memory/strided.h"

/* One leaf of a custom call. */
typedef struct {
    const int64_t *strides; /* if the target wants other than row-major */
    int64_t staging_offset; /* and then, where it lies meanwhile */
    int partner;            /* the leaf on the other side of an alias, or -1 */
} Leaf;

typedef struct {
    int operand_count, result_count;
    Literal *arrays; /* the operands and then the results, with no data */

    const Collective *collective;
    CustomCallTarget target;
    void *state;
    Leaf *leaves;
    int64_t staging_size;
} HostSite;

static THREAD_LOCAL int call_depth;

static uint64_t site_key(const HloInstruction *instruction)
{
    /* Both steps are invertible, so no two instructions share a key. */
    return hash_combine(0, (uintptr_t)instruction);
}

static void list_arrays(Arena *arena, HostSite *site, const HloInstruction *instruction)
{
    Shape sides[] = {hlo_operand_shapes(arena, instruction), instruction->shape};
    Shape leaves = shape_flatten(arena, (Shape){TYPE_TUPLE, COUNT_OF(sides), .elements = sides});
    site->operand_count = hlo_operand_leaf_count(instruction);
    site->result_count = leaves.rank - site->operand_count;
    site->arrays = ARENA_ARRAY(arena, Literal, leaves.rank);
    for (int i = 0; i < leaves.rank; i++)
        site->arrays[i].shape = leaves.elements[i];
}

static Status plan_leaf(Arena *arena, HostSite *site, int index, IntList layout)
{
    Leaf *leaf = &site->leaves[index];
    Shape shape = site->arrays[index].shape;
    int64_t strides[MAX_RANK];
    TRY(strided_check_layout(shape, layout));
    strided_from_layout(shape, layout, strides);
    /* An aliased operand lives in its result. */
    if (strided_is_row_major(shape, strides) || (index < site->operand_count && leaf->partner >= 0))
        return STATUS_OK;
    leaf->strides = ARENA_COPY(arena, strides, shape.rank);
    leaf->staging_offset = site->staging_size;
    if (shape_byte_size(shape) > INT64_MAX / 2 - site->staging_size)
        return status_error(CODE_RESOURCE_EXHAUSTED, "its arrays are larger than any memory");
    site->staging_size += round_up(shape_byte_size(shape), MEMORY_ALIGNMENT);
    return STATUS_OK;
}

static Status plan_leaves(Arena *arena, HostSite *site, const HloCustomCall *call)
{
    int count = site->operand_count + site->result_count;
    site->leaves = ARENA_ARRAY(arena, Leaf, count);
    for (int i = 0; i < count; i++)
        site->leaves[i].partner = -1;
    for (int i = 0; i < call->alias_count; i++) {
        const HloAlias *alias = &call->aliases[i];
        int operand = alias->operand_leaf, result = site->operand_count + alias->result_leaf;
        if (!shape_equal(site->arrays[operand].shape, site->arrays[result].shape))
            return status_error(CODE_INVALID_ARGUMENT, "an alias joins arrays of different shapes");
        site->leaves[operand].partner = result;
        site->leaves[result].partner = operand;
    }
    for (int i = 0; i < count; i++) {
        bool is_operand = i < site->operand_count;
        const IntList *layouts = is_operand ? call->operand_layouts : call->result_layouts;
        if (layouts)
            TRY(plan_leaf(arena, site, i, layouts[is_operand ? i : i - site->operand_count]));
    }
    return STATUS_OK;
}

static CustomCall describe_call(const Executable *executable, const HostSite *site,
                                const HloInstruction *instruction, const Literal *arrays)
{
    return (CustomCall){
        .instruction = instruction,
        .operand_count = site->operand_count,
        .result_count = site->result_count,
        .operands = arrays,
        .results = arrays + site->operand_count,
        .pool = executable->platform->pool,
        .state = site->state,
    };
}

static Status link_custom_call(Executable *executable, HostSite *site,
                               const HloInstruction *instruction)
{
    const HloCustomCall *attributes = instruction->attributes.custom_call;
    if (!custom_call_lookup(&executable->platform->targets, attributes->target, &site->target) &&
        !custom_call_find(attributes->target, &site->target))
        return status_error(CODE_NOT_FOUND, "No FFI handler registered for %s on platform %s",
                            attributes->target, executable->platform->name);
    TRY(plan_leaves(executable->arena, site, attributes));
    if (!site->target.instantiate)
        return STATUS_OK;
    CustomCall call = describe_call(executable, site, instruction, site->arrays);
    return site->target.instantiate(site->target.context, &call, executable->arena, &site->state);
}

Status host_call_link(Executable *executable)
{
    const HloModule *module = executable->module;
    for (int c = 0; c < module->computations.count; c++) {
        const HloInstructions *instructions = &module->computations.at[c]->instructions;
        for (int i = 0; i < instructions->count; i++) {
            const HloInstruction *instruction = instructions->at[i];
            if (!hlo_op_is(instruction->op, ON_HOST))
                continue;
            HostSite *site = ARENA_NEW(executable->arena, HostSite);
            list_arrays(executable->arena, site, instruction);
            if (instruction->op == HLO_CUSTOM_CALL)
                TRY(hlo_annotate(instruction, link_custom_call(executable, site, instruction)));
            if (hlo_op_is(instruction->op, IS_COLLECTIVE))
                TRY(collective_link(executable->arena, module, instruction, &site->collective));
            executable->has_collectives |= site->collective != NULL;
            executable->has_effects |= !site->collective && hlo_has_effect(instruction);
            table_insert(executable->arena, &executable->host_sites, site_key(instruction), site);
        }
    }
    return STATUS_OK;
}

static int64_t run_id(HostContext *context)
{
    static _Atomic int64_t last_id;
    int64_t none = 0;
    if (atomic_load(&context->run_id) == 0)
        atomic_compare_exchange_strong(&context->run_id, &none, ++last_id);
    return atomic_load(&context->run_id);
}

/* Points `arrays` at memory that is laid out and aliased as the target expects. */
static void stage_arrays(ThreadPool *pool, const HostSite *site, Literal *arrays, char *staging)
{
    for (int i = 0; i < site->operand_count + site->result_count; i++) {
        const Leaf *leaf = &site->leaves[i];
        bool is_operand = i < site->operand_count;
        void *home = arrays[i].data;
        if (leaf->strides)
            arrays[i].data = staging + leaf->staging_offset;

        if (is_operand && leaf->strides) {
            strided_copy(pool, arrays[i].shape, arrays[i].data, leaf->strides, home, NULL);
        } else if (!is_operand && leaf->partner >= 0) {
            Literal *operand = &arrays[leaf->partner];
            if (operand->data != arrays[i].data)
                strided_copy(pool, operand->shape, arrays[i].data, leaf->strides, operand->data,
                             NULL);
            operand->data = arrays[i].data;
        }
    }
}

static Status call_target(HostContext *context, const HostSite *site,
                          const HloInstruction *instruction, Literal *arrays, void *const *results)
{
    void *staging = NULL;
    if (site->staging_size > 0)
        TRY(device_allocate_staging(context->device, site->staging_size, &staging));
    CustomCall call = describe_call(context->executable, site, instruction, arrays);
    call.device_ordinal = context->device->ordinal;
    call.run_id = run_id(context);
    call.user_data = context->channels.user_data;

    stage_arrays(call.pool, site, arrays, staging);
    Status status = site->target.run(site->target.context, &call);
    for (int i = 0; i < site->result_count && !status_failed(status); i++) {
        const int64_t *strides = site->leaves[site->operand_count + i].strides;
        if (strides)
            strided_copy(call.pool, call.results[i].shape, results[i], NULL, call.results[i].data,
                         strides);
    }
    device_free_staging(context->device, staging, site->staging_size);
    return status;
}

static Status pass_arrays(Status (*end)(void *context, int64_t channel, Literal array),
                          void *context, int64_t channel, int count, const Literal *arrays)
{
    if (!end)
        return status_error(CODE_FAILED_PRECONDITION,
                            "the host has nothing at its end of channel %" PRId64, channel);
    for (int i = 0; i < count; i++)
        if (arrays[i].shape.type != TYPE_TOKEN)
            TRY(end(context, channel, arrays[i]));
    return STATUS_OK;
}

static Status dispatch(HostContext *context, const HostSite *site,
                       const HloInstruction *instruction, Literal *arrays, void *const *results)
{
    const Channels *channels = &context->channels;
    const Literal *received = arrays + site->operand_count;
    switch (instruction->op) {
    case HLO_INFEED:
        return feed_pop(&context->device->infeed, site->result_count, received,
                        (FeedPatience){context->cancelled, -1});
    case HLO_OUTFEED: return feed_push(&context->device->outfeed, site->operand_count, arrays);
    case HLO_SEND:
        return pass_arrays(channels->send, channels->context, instruction->attributes.channel,
                           site->operand_count, arrays);
    case HLO_RECV:
        return pass_arrays(channels->receive, channels->context, instruction->attributes.channel,
                           site->result_count, received);
    case HLO_REPLICA_ID: *(uint32_t *)results[0] = context->replica; return STATUS_OK;
    case HLO_PARTITION_ID: *(uint32_t *)results[0] = context->partition; return STATUS_OK;
    case HLO_CUSTOM_CALL: return call_target(context, site, instruction, arrays, results);
    default: return status_error(CODE_INTERNAL, "the host has no case for this op");
    }
}

Status host_call(void *context, const HloInstruction *instruction, void *const *operands,
                 void *const *results)
{
    HostContext *host = context;
    const HostSite *site =
        table_find(&host->executable->host_sites, site_key(instruction), NULL, NULL);
    if (!site)
        return hlo_error(instruction, CODE_INTERNAL, "the instruction is not in the linked module");

    Literal few[8];
    int count = site->operand_count + site->result_count;
    Literal *arrays = count <= COUNT_OF(few) ? few : memory_allocate((size_t)count * sizeof *few);
    if (!arrays)
        return status_out_of_memory();
    for (int i = 0; i < count; i++) {
        void *data = i < site->operand_count ? operands[i] : results[i - site->operand_count];
        arrays[i] = (Literal){site->arrays[i].shape, data};
    }

    bool pauses = host->participant && !site->collective && hlo_has_effect(instruction);
    if (pauses)
        participant_pause(host->participant);
    call_depth++;
    Status status = site->collective
                        ? participant_rendezvous(host->participant, site->collective, arrays)
                        : dispatch(host, site, instruction, arrays, results);
    call_depth--;
    if (pauses)
        participant_resume(host->participant);
    if (arrays != few)
        memory_free(arrays);
    return hlo_annotate(instruction, status);
}

bool host_call_is_active(void)
{
    return call_depth > 0;
}
