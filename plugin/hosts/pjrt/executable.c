/* What PJRT's executables say of themselves. */
#include "base/integer.h"
#include "base/memory.h"
#include "compiler/saved.h"
#include "hosts/pjrt/adapter.h"

Status pjrt_program_retain(PjrtGetObject *args)
{
    PjrtExecutable *program = args->object;
    atomic_fetch_add(&program->references, 1);
    args->result = program;
    return STATUS_OK;
}

Status pjrt_program_release(PjrtObject *args)
{
    PjrtExecutable *program = args->object;
    if (program && atomic_fetch_sub(&program->references, 1) == 1) {
        PjrtClient *topology = program->topology;
        pjrt_unlist_program(program);
        arena_destroy(program->arena);
        pjrt_client_release(topology);
    }
    return STATUS_OK;
}

Status pjrt_program_delete(PjrtObject *args)
{
    PjrtExecutable *program = args->object;
    atomic_store(&program->is_deleted, true);
    return STATUS_OK;
}

Status pjrt_program_is_deleted(PjrtGetFlag *args)
{
    const PjrtExecutable *program = args->object;
    args->flag = atomic_load(&program->is_deleted);
    return STATUS_OK;
}

Status pjrt_program_name(PjrtGetList *args)
{
    const PjrtExecutable *program = args->object;
    return pjrt_give_string(args, program->executable->module->name);
}

Status pjrt_program_fingerprint(PjrtGetList *args)
{
    const PjrtExecutable *program = args->object;
    return pjrt_give_string(args, program->fingerprint);
}

Status pjrt_program_devices(PjrtGetList *args)
{
    const PjrtExecutable *program = args->object;
    return pjrt_give_list(args, program->devices, (size_t)program->device_count);
}

Status pjrt_program_logical_ids(PjrtGetList *args)
{
    const PjrtExecutable *program = args->object;
    return pjrt_give_list(args, program->places, (size_t)program->device_count);
}

Status pjrt_program_replica_count(PjrtGetWord *args)
{
    const PjrtExecutable *program = args->object;
    args->value = (uint64_t)program->executable->module->replica_count;
    return STATUS_OK;
}

Status pjrt_program_partition_count(PjrtGetWord *args)
{
    const PjrtExecutable *program = args->object;
    args->value = (uint64_t)program->executable->module->partition_count;
    return STATUS_OK;
}

Status pjrt_program_assignment(PjrtGetOwned *args)
{
    const PjrtExecutable *program = args->object;
    return pjrt_lend(args, program->assignment, program->assignment_size);
}

Status pjrt_program_options(PjrtGetOwned *args)
{
    const PjrtExecutable *program = args->object;
    const Recipe *recipe = program->executable->recipe;
    return pjrt_lend(args, recipe->host_data, recipe->host_data_size);
}

Status pjrt_program_save(PjrtGetOwned *args)
{
    const PjrtExecutable *program = args->object;
    TRY(saved_encode(program->executable->recipe, &args->owner, &args->count));
    args->items = args->owner;
    args->release = memory_free;
    return STATUS_OK;
}

Status pjrt_program_code_size(PjrtGetWord *args)
{
    const PjrtExecutable *program = args->object;
    args->value = (uint64_t)program->executable->plan.code_size;
    return STATUS_OK;
}

Status pjrt_program_cost(PjrtGetCounted *args)
{
    const PjrtExecutable *program = args->object;
    args->count = COUNT_OF(program->cost);
    args->items = program->cost;
    return STATUS_OK;
}

Status pjrt_program_memory(PjrtProgramMemory *args)
{
    const PjrtExecutable *program = args->object;
    const Executable *executable = program->executable;
    const Signature *signature = &executable->signature;
    PjrtProgramMemory answer = {args->header, args->object, .code = executable->plan.code_size,
                                .temporary = executable->plan.temporary_size};
    for (int i = 0; i < signature->parameter_count; i++)
        answer.arguments += shape_byte_size(signature->parameters[i]);
    for (int i = 0; i < signature->result_count; i++) {
        answer.results += shape_byte_size(signature->results[i]);
        if (executable->module->result_ports[i].aliased_parameter >= 0)
            answer.aliased += shape_byte_size(signature->results[i]);
    }
    answer.peak = answer.arguments + answer.results - answer.aliased + answer.temporary;
    answer.total = answer.peak + executable->plan.constants_size;

    size_t size = args->header.size;
    memset(args, 0, size);
    memcpy(args, &answer, size < sizeof answer ? size : sizeof answer);
    return STATUS_OK;
}

Status pjrt_program_result_count(PjrtGetWord *args)
{
    const PjrtExecutable *program = args->object;
    args->value = program->results.count;
    return STATUS_OK;
}

Status pjrt_program_result_types(PjrtGetList *args)
{
    const PjrtExecutable *program = args->object;
    return pjrt_give_list(args, program->results.types, program->results.count);
}

static Status give_ragged(PjrtGetRagged *args, size_t count, const void *items, const size_t *sizes)
{
    *args = (PjrtGetRagged){args->header, args->object, count, items, sizes};
    return STATUS_OK;
}

Status pjrt_program_result_dims(PjrtGetRagged *args)
{
    const PjrtLeaves *results = &((const PjrtExecutable *)args->object)->results;
    return give_ragged(args, results->count, results->dims, results->ranks);
}

Status pjrt_program_result_kinds(PjrtGetRagged *args)
{
    const PjrtLeaves *results = &((const PjrtExecutable *)args->object)->results;
    return give_ragged(args, results->count, results->kinds, results->kind_sizes);
}

Status pjrt_program_parameter_kinds(PjrtGetRagged *args)
{
    const PjrtLeaves *parameters = &((const PjrtExecutable *)args->object)->parameters;
    return give_ragged(args, parameters->count, parameters->kinds, parameters->kind_sizes);
}

/* A program for one device has none. Unless we say so, hosts parse the program again to see. */
static Status give_shardings(PjrtGetRagged *args, const PjrtLeaves *leaves)
{
    return give_ragged(args, leaves->shardings ? leaves->count : 0, leaves->shardings,
                       leaves->sharding_sizes);
}

Status pjrt_program_result_shardings(PjrtGetRagged *args)
{
    /* The empty tuple counts as a result. A message with no bytes says that it is replicated. */
    static const char *const replicated[] = {""};
    static const size_t sizes[] = {0};
    const PjrtLeaves *results = &((const PjrtExecutable *)args->object)->results;
    return results->shardings && !results->count ? give_ragged(args, 1, replicated, sizes)
                                                 : give_shardings(args, results);
}

Status pjrt_program_parameter_shardings(PjrtGetRagged *args)
{
    return give_shardings(args, &((const PjrtExecutable *)args->object)->parameters);
}

static Status give_layouts(PjrtGetCounted *args, const PjrtLeaves *leaves)
{
    args->count = leaves->count;
    args->items = leaves->layouts;
    return STATUS_OK;
}

Status pjrt_program_result_layouts(PjrtGetCounted *args)
{
    return give_layouts(args, &((const PjrtExecutable *)args->object)->results);
}

Status pjrt_program_parameter_layouts(PjrtGetCounted *args)
{
    return give_layouts(args, &((const PjrtExecutable *)args->object)->parameters);
}
