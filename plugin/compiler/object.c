#include "compiler/object.h"

#include "runtime/shape_label.h"

static const char identifier_characters[] =
    "0123456789_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";

const char *object_kernel_symbol(Arena *arena, const char *target)
{
    char *symbol = (char *)text_format(arena, "xp_kernel_%s", target);
    for (char *at = symbol; *(at += strspn(at, identifier_characters));)
        *at = '_';
    return symbol;
}

static Status refuse_devices(const HloModule *module)
{
    for (int c = 0; c < module->computations.count; c++) {
        HloInstructions instructions = module->computations.at[c]->instructions;
        for (int i = 0; i < instructions.count; i++)
            if (hlo_op_is(instructions.at[i]->op, IS_COLLECTIVE))
                return hlo_error(
                    instructions.at[i], CODE_UNIMPLEMENTED,
                    "it cannot be compiled into an object file, since it needs other devices");
    }
    return status_error(CODE_UNIMPLEMENTED, "%s is for several devices, and an object file for one",
                        module->name);
}

ObjectKernels object_list_kernels(Arena *arena, const HloModule *module)
{
    ObjectKernels kernels = {0};
    for (int c = 0; c < module->computations.count; c++) {
        HloInstructions instructions = module->computations.at[c]->instructions;
        for (int i = 0; i < instructions.count; i++) {
            if (instructions.at[i]->op != HLO_CUSTOM_CALL)
                continue;
            const char *target = instructions.at[i]->attributes.custom_call->target;
            int k = 0;
            while (k < kernels.count && strcmp(kernels.at[k].target, target) != 0)
                k++;
            ObjectKernel kernel = {target, object_kernel_symbol(arena, target)};
            if (k == kernels.count)
                VECTOR_PUSH(arena, &kernels, kernel);
        }
    }
    return kernels;
}

static Status check_kernel_symbols(const HloModule *module)
{
    ObjectKernels kernels = object_list_kernels(module->arena, module);
    for (int i = 0; i < kernels.count; i++)
        for (int k = 0; k < i; k++)
            if (strcmp(kernels.at[k].symbol, kernels.at[i].symbol) == 0)
                return status_error(CODE_INVALID_ARGUMENT,
                                    "the custom calls %s and %s would both be the function %s",
                                    kernels.at[k].target, kernels.at[i].target,
                                    kernels.at[i].symbol);
    return STATUS_OK;
}

static Status check_request(const HloModule *module, const Executable *executable)
{
    const Recipe *recipe = executable->recipe;
    const char *name = recipe->object.name;
    if (!executable->backend->has_objects)
        return status_error(CODE_INVALID_ARGUMENT,
                            "an object file holds compiled code for the CPU, so it takes neither "
                            "device=gpu nor engine=evaluator");
    if (!*name || (*name >= '0' && *name <= '9') || name[strspn(name, identifier_characters)])
        return status_error(CODE_INVALID_ARGUMENT, "the name '%s' is not an identifier in C", name);
    if (module->partition_count > 1 || module->replica_count > 1)
        return refuse_devices(module);
    if (recipe->weight_count > 0 && recipe->weight_count != executable->signature.parameter_count)
        return status_error(CODE_INVALID_ARGUMENT,
                            "%s has %d parameters, but the list of weights has %d", module->name,
                            executable->signature.parameter_count, recipe->weight_count);
    for (int i = 0; i < recipe->weight_count; i++) {
        Shape given = recipe->weights[i].shape, wanted = executable->signature.parameters[i];
        const char *label = module->parameter_ports[i].name;
        if (recipe->weights[i].data && (!shape_equal(given, wanted) || wanted.bounded))
            return status_error(CODE_INVALID_ARGUMENT,
                                "%s: the weight for parameter %d (%s) is %s, but must be %s",
                                module->name, i, label ? label : "unnamed", shape_label(given).text,
                                shape_label(wanted).text);
    }
    return STATUS_OK;
}

/* Returns each parameter's new number, or -1 if it became a constant. */
static int *make_constants(HloModule *module, const Recipe *recipe)
{
    HloInstructions *parameters = &module->entry->parameters;
    int *numbers = ARENA_ARRAY(module->arena, int, parameters->count), count = 0;
    for (int i = 0; i < parameters->count; i++) {
        HloInstruction *parameter = parameters->at[i];
        numbers[i] = i < recipe->weight_count && recipe->weights[i].data ? -1 : count++;
        if (numbers[i] < 0) {
            parameter->op = HLO_CONSTANT;
            parameter->attributes = (HloAttributes){.literal = recipe->weights[i]};
        } else {
            parameter->attributes.index = numbers[i];
            parameters->at[numbers[i]] = parameter;
            module->parameter_ports[numbers[i]] = module->parameter_ports[i];
        }
    }
    module->parameter_port_count = parameters->count = count;
    return numbers;
}

Status object_prepare(HloModule *module, Executable *executable)
{
    TRY(check_request(module, executable));
    TRY(check_kernel_symbols(module));
    module->is_for_object = true;
    if (executable->recipe->weight_count == 0)
        return STATUS_OK;
    const int *numbers = make_constants(module, executable->recipe);
    for (HloPort *port = module->result_ports;
         port < module->result_ports + module->result_port_count; port++)
        port->aliased_parameter =
            port->aliased_parameter < 0 ? -1 : numbers[port->aliased_parameter];
    module->kept_arguments = (IntList){0};

    Signature *signature = &executable->signature;
    Shape *shapes = ARENA_ARRAY(module->arena, Shape, signature->parameter_count);
    int count = 0;
    for (int i = 0; i < signature->parameter_count; i++)
        if (numbers[i] >= 0)
            shapes[count++] = signature->parameters[i];
    signature->parameter_count = count;
    signature->parameters = shapes;
    signature->parameter_tree = shape_tuple(module->arena, count, shapes);
    return STATUS_OK;
}
