/* The module and its main function: where the arguments' shapes come from, and what the program
 * says about each argument and result. */
#include "import/stablehlo/convert/convert.h"

#include <stdlib.h>

#include "import/stablehlo/convert/shardy.h"

static bool exceeds_one(const MlirOp *module, const char *name)
{
    const MlirAttribute *count = mlir_find(&module->attributes, name);
    return count && count->kind == MLIR_INTEGER && count->integer > 1;
}

static const char *optional_string(Mlir *mlir, MlirAttribute *attribute)
{
    bool present = attribute && attribute->kind == MLIR_STRING && attribute->string.length;
    return present ? mlir_keep_string(mlir, attribute, "") : NULL;
}

/* Records the meshes and the functions, and returns the one named main, or else the only one. */
static const MlirOp *collect_functions(Converter *converter, const MlirOp *module)
{
    Mlir *mlir = converter->mlir;
    const MlirOp *entry = NULL, *last = NULL;
    int count = 0;
    for (int i = 0; module->region_count && i < module->regions[0].ops.count; i++) {
        const MlirOp *op = module->regions[0].ops.at[i];
        const MlirAttribute *name = mlir_find(&op->attributes, "sym_name");
        if (op->kind == MLIR_OP_SDY_MESH && name && name->kind == MLIR_STRING)
            VECTOR_PUSH(mlir->scratch, &converter->meshes,
                        (MlirEntry){name->string, mlir_find(&op->attributes, "mesh")});
        if (op->kind != MLIR_OP_FUNC)
            continue;
        converter_add_function(converter, mlir->op = op);
        if (name && mlir_string_is(name->string, "main"))
            entry = op;
        last = op;
        count++;
    }
    mlir->op = NULL;
    entry = entry || count != 1 ? entry : last;
    if (!entry || entry->region_count != 1)
        MLIR_INVALID(mlir, "the module has no function named main");
    return entry;
}

/* The dictionary about one argument or result, or NULL. */
static const MlirAttribute *port_attributes(const MlirOp *function, const char *name, int index)
{
    const MlirAttribute *all = mlir_find(&function->attributes, name);
    bool present = all && all->kind == MLIR_ARRAY && index < all->entries.count;
    return present ? all->entries.at[index].value : NULL;
}

/* With zero for each size that is not known. */
static Shape emptied_shape(Arena *arena, const MlirType *type)
{
    if (type->unranked)
        return shape_array(arena, type->shape.type, 1, &(int64_t){0});
    Shape shape = shape_copy(arena, type->shape);
    for (int d = 0; d < shape.rank && !shape_is_tuple(shape); d++)
        if (shape.dims[d] == SYMBOLIC_SIZE)
            shape = shape_with_size(arena, shape, d, 0);
    return shape;
}

static Shape parameter_shape(Converter *converter, const MlirType *type, int parameter, int count)
{
    Mlir *mlir = converter->mlir;
    const HloModule *module = converter->module;
    const ProgramSource *source = mlir->source;
    if (!type->symbolic)
        return converter_fixed_shape(converter, type);
    if (source->wants_no_ops)
        return emptied_shape(mlir->arena, type);
    if (!source->argument_shapes)
        mlir_fail(mlir, CODE_FAILED_PRECONDITION,
                  "the program has symbolic dimensions, so it needs the shapes of its arguments");

    int expected = module->kept_arguments.at ? module->argument_count : count;
    if (source->argument_count != expected)
        MLIR_INVALID(mlir, "the program takes %d arguments, not %d", expected,
                     source->argument_count);
    int index = module->kept_arguments.at ? (int)module->kept_arguments.at[parameter] : parameter;
    Shape shape = source->argument_shapes[index];
    if (!type_admits(type, shape))
        MLIR_INVALID(mlir, "argument %d must be %s, where -1 is any size, but is %s", index,
                     shape_string(mlir->scratch, type->shape), shape_string(mlir->scratch, shape));
    return shape_copy(mlir->arena, shape);
}

/* An export's main takes the platform's index and a token for each ordered effect before the
 * caller's arguments. Returns how many such arguments there are. */
static int supply_hidden_arguments(Converter *converter, HloBuilder *builder,
                                   const MlirRegion *body, const MlirExport *export,
                                   HloInstruction **arguments)
{
    int count = body->argument_count - export->kept_arguments.count;
    bool picks_platform = export->platform_count > 1;
    if (count < picks_platform)
        MLIR_INVALID(converter->mlir, "main has fewer arguments than the export says");
    for (int i = 0; i < count; i++) {
        Shape shape = converter_fixed_shape(converter, body->arguments[i].type);
        arguments[i] = i == 0 && picks_platform && type_is_integer(shape.type)
                           ? hlo_fill_integer(builder, shape, export->platform_index)
                           : hlo_build(builder, (HloInstruction){HLO_AFTER_ALL});
    }
    converter->mlir->computes_shapes |= picks_platform;
    converter->module->argument_count = export->argument_count;
    converter->module->kept_arguments = export->kept_arguments;
    return count;
}

/* "default", "auto", or a minor-to-major order such as "{0,1}". Tiles mean nothing to us. */
static IntList read_layout(Mlir *mlir, const char *mode, Shape shape)
{
    if (!mode || *mode != '{' || shape_is_tuple(shape))
        return (IntList){0};
    int64_t *order = ARENA_ARRAY(mlir->arena, int64_t, shape.rank);
    bool row_major = true;
    const char *at = mode;
    for (int i = 0; i < shape.rank; i++) {
        char *end;
        order[i] = *at ? strtol(at + 1, &end, 10) : 0;
        if (!*at || end == at + 1)
            MLIR_INVALID(mlir, "the layout %s does not suit %s", mode,
                         shape_string(mlir->scratch, shape));
        row_major &= order[i] == shape.rank - 1 - i;
        at = end;
    }
    if (!int_list_is_permutation((IntList){shape.rank, order}))
        MLIR_INVALID(mlir, "the layout %s must name each dimension once", mode);
    return row_major ? (IntList){0} : (IntList){shape.rank, order};
}

/* Fills the ports of one argument or result, and returns how many those are. */
static int describe(Converter *converter, HloPort *ports, Shape shape,
                    const MlirAttribute *attributes, const char *name)
{
    Mlir *mlir = converter->mlir;
    const MlirAttribute *donor = mlir_member(attributes, "jax.buffer_donor");
    const char *layout = optional_string(mlir, mlir_member(attributes, "mhlo.layout_mode"));
    int count = shape_leaf_count(shape);
    for (int i = 0; i < count; i++) {
        ports[i].name = name;
        ports[i].sharding = shardy_port_sharding(converter, attributes);
        ports[i].memory_kind = optional_string(mlir, mlir_member(attributes, "mhlo.memory_kind"));
        ports[i].layout = read_layout(mlir, layout, shape);
        ports[i].may_donate = donor && (donor->kind != MLIR_INTEGER || donor->integer);
    }
    return count;
}

/* A donor that cannot serve the result it names is still given up by the caller. */
static void donate(HloModule *module, int leaf, Shape shape, Values results,
                   const int *result_leaves, int64_t result)
{
    bool fits =
        result >= 0 && result < results.count && shape_equal(shape, results.at[result]->shape);
    for (int i = 0, count = shape_leaf_count(shape); i < count; i++) {
        HloPort *port = fits ? &module->result_ports[result_leaves[result] + i] : NULL;
        if (port && port->aliased_parameter < 0)
            port->aliased_parameter = leaf + i;
        else
            module->parameter_ports[leaf + i].may_donate = true;
    }
}

/* The arguments that bear the names of main's `count`. An export with symbolic dimensions has them
 * last in the function that its main wraps. */
static const MlirValue *named_arguments(const MlirOp *module, const MlirOp *function, int count)
{
    const MlirRegion *body = &function->regions[0];
    for (int i = 0; i < module->regions[0].ops.count; i++) {
        const MlirOp *op = module->regions[0].ops.at[i];
        const MlirAttribute *name = mlir_find(&op->attributes, "sym_name");
        if (op->kind == MLIR_OP_FUNC && name &&
            mlir_string_is(name->string, "_wrapped_jax_export_main") && op->region_count == 1 &&
            op->regions[0].argument_count >= count)
            body = &op->regions[0];
    }
    return count ? body->arguments + body->argument_count - count : NULL;
}

static void describe_ports(Converter *converter, const MlirOp *function, int hidden,
                           const MlirValue *named, Values results)
{
    Mlir *mlir = converter->mlir;
    HloModule *module = converter->module;
    int *result_leaves = ARENA_ARRAY(mlir->scratch, int, results.count);
    for (int i = 0, leaf = 0; i < results.count; i++) {
        const MlirAttribute *attributes = port_attributes(function, "res_attrs", i);
        const char *name = optional_string(mlir, mlir_member(attributes, "jax.result_info"));
        result_leaves[i] = leaf;
        leaf += describe(converter, module->result_ports + leaf, results.at[i]->shape, attributes,
                         name);
    }
    for (int i = 0, leaf = 0; i < module->entry->parameters.count; i++) {
        HloInstruction *parameter = module->entry->parameters.at[i];
        const MlirAttribute *attributes = port_attributes(function, "arg_attrs", hidden + i);
        const HloLocation *location = mlir_location(mlir, named[i].location);
        int count = describe(converter, module->parameter_ports + leaf, parameter->shape,
                             attributes, location ? location->scope : NULL);
        const MlirAttribute *alias = mlir_member(attributes, "tf.aliasing_output");
        if (alias)
            donate(module, leaf, parameter->shape, results, result_leaves,
                   mlir_integer(mlir, alias, "tf.aliasing_output"));
        leaf += count;
    }
}

static bool has_quantized_port(const MlirRegion *body)
{
    bool found = false;
    for (int i = 0; i < body->argument_count; i++)
        found |= body->arguments[i].type->quantization != NULL;
    const MlirOp *end = body->ops.count > 0 ? body->ops.at[body->ops.count - 1] : NULL;
    for (int i = 0; end && i < end->operand_count; i++)
        found |= end->operands[i]->type->quantization != NULL;
    return found;
}

HloModule *mlir_convert(Mlir *mlir, const MlirOp *module, const MlirExport *export)
{
    const char *name = optional_string(mlir, mlir_find(&module->attributes, "sym_name"));
    Converter converter = {
        .mlir = mlir,
        .module = hlo_module_create(mlir->arena, name ? name : "module"),
        .many_devices =
            exceeds_one(module, "mhlo.num_partitions") || exceeds_one(module, "mhlo.num_replicas"),
    };
    const MlirOp *function = collect_functions(&converter, module);
    const MlirRegion *body = &function->regions[0];
    HloBuilder builder = hlo_builder(hlo_computation_create(converter.module, "main"));

    int count = body->argument_count;
    Values arguments = {count, ARENA_ARRAY(mlir->scratch, HloInstruction *, count)};
    int hidden =
        export ? supply_hidden_arguments(&converter, &builder, body, export, arguments.at) : 0;
    for (int i = hidden; i < count; i++)
        arguments.at[i] = hlo_parameter(
            &builder, parameter_shape(&converter, body->arguments[i].type, i - hidden, count));

    mlir->op = function;
    Values results = mlir->source->wants_no_ops
                         ? (Values){0}
                         : convert_block(&converter, &builder, body, arguments);
    Status status = hlo_builder_finish(&builder, pack_values(&builder, results));
    if (status_failed(status))
        mlir_raise(mlir, status);
    hlo_module_set_entry(converter.module, builder.computation);
    describe_ports(&converter, function, hidden, named_arguments(module, function, count - hidden),
                   results);
    converter.module->has_quantized_port = has_quantized_port(body);
    hlo_module_prune(converter.module);
    return converter.module;
}
