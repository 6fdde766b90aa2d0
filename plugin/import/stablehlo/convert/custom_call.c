/* Custom calls. Some stand for an op that StableHLO lacks, or only annotate a value; the others
 * are left to the runtime, with their constants, layouts and aliases. */
#include "import/stablehlo/convert/convert.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/integer.h"
#include "hlo/fields.h"
#include "import/stablehlo/convert/shardy.h"

/* Bytecode shares attributes, so a few bytes could spell a config of astronomical size. */
enum { MAX_CONFIG_ENTRIES = 1 << 16 };

static MlirEntries items_of(Site *site, const char *name)
{
    const MlirAttribute *attribute = site_attribute(site, name);
    if (attribute && attribute->kind != MLIR_ARRAY)
        MLIR_INVALID(site->mlir, "the attribute %s must be a list", name);
    return attribute ? attribute->entries : (MlirEntries){0};
}

/* JAX sends a dictionary under a second name, with an API version that no longer applies. */
static const MlirAttribute *backend_config(const Site *site)
{
    const MlirAttribute *dictionary = site_attribute(site, "mhlo.backend_config");
    return dictionary ? dictionary : site_attribute(site, "backend_config");
}

static int compare_configs(const void *a, const void *b)
{
    return strcmp(((const HloConfig *)a)->name, ((const HloConfig *)b)->name);
}

static Literal vector_literal(Arena *arena, ElementType type, const void *items, int64_t count)
{
    return (Literal){shape_array(arena, type, 1, &count),
                     arena_copy(arena, items, (size_t)count, (size_t)type_size(type))};
}

static HloConfig read_config(Mlir *mlir, const char *name, const MlirAttribute *attribute,
                             int *budget)
{
    if (--*budget < 0)
        MLIR_INVALID(mlir, "its config has more than %d entries", MAX_CONFIG_ENTRIES);
    switch (attribute->kind) {
    case MLIR_INTEGER:
    case MLIR_FLOAT:
        return (HloConfig){name, CONFIG_SCALAR, mlir_literal(mlir, attribute, name, false)};
    case MLIR_DENSE:
        return (HloConfig){name, CONFIG_ARRAY, mlir_literal(mlir, attribute, name, false)};
    case MLIR_ARRAY: {
        IntList list = mlir_list(mlir, attribute, name);
        return (HloConfig){name, CONFIG_ARRAY,
                           vector_literal(mlir->arena, TYPE_S64, list.at, list.count)};
    }
    case MLIR_STRING: {
        MlirString text = attribute->string;
        return (HloConfig){name, CONFIG_STRING,
                           vector_literal(mlir->arena, TYPE_U8, text.at, (int64_t)text.length)};
    }
    case MLIR_DICTIONARY: break;
    default: MLIR_INVALID(mlir, "the attribute %s is not one that a handler can take", name);
    }

    int count = attribute->entries.count;
    HloConfig *entries = ARENA_ARRAY(mlir->arena, HloConfig, count);
    mlir_descend(mlir);
    for (int i = 0; i < count; i++) {
        const MlirEntry *entry = &attribute->entries.at[i];
        const char *key = arena_string(mlir->arena, entry->name.at, entry->name.length);
        entries[i] = read_config(mlir, key, entry->value, budget);
    }
    mlir_ascend(mlir);
    qsort(entries, (size_t)count, sizeof *entries, compare_configs);
    return (HloConfig){name, CONFIG_DICTIONARY, .entry_count = count, .entries = entries};
}

static void read_backend_config(Site *site, HloCustomCall *call, const MlirAttribute *config)
{
    bool is_dictionary = config && config->kind == MLIR_DICTIONARY;
    int64_t version = site_integer_or(site, "api_version", API_VERSION_ORIGINAL);
    call->api_version = is_dictionary ? API_VERSION_TYPED_FFI : (int)version;

    static const MlirAttribute no_entries = {MLIR_DICTIONARY},
                               no_bytes = {MLIR_STRING, .string = {""}};
    if (!config || (config->kind == MLIR_STRING && !config->string.length))
        config = version == API_VERSION_TYPED_FFI ? &no_entries : &no_bytes;
    call->config = read_config(site->mlir, "", config, &(int){MAX_CONFIG_ENTRIES});
}

/* The layouts of operands that only gave shapes come last, and are not wanted. */
static const IntList *read_layouts(Site *site, const char *name, Shape shape)
{
    MlirEntries items = items_of(site, name);
    int count = shape_leaf_count(shape);
    if (!items.count)
        return NULL;
    if (items.count < count)
        MLIR_INVALID(site->mlir, "the attribute %s must have %d layouts", name, count);
    IntList *layouts = ARENA_ARRAY(site->mlir->arena, IntList, count);
    for (int i = 0; i < count; i++)
        layouts[i] = mlir_list(site->mlir, items.at[i].value, name);
    return layouts;
}

/* Moves `*shape` to the element at `path`, and returns how many leaves come before that. */
static int descend_path(Site *site, Shape *shape, IntList path)
{
    int leaves = 0;
    for (int i = 0; i < path.count; i++) {
        if (!shape_is_tuple(*shape) || path.at[i] < 0 || path.at[i] >= shape->rank)
            MLIR_INVALID(site->mlir, "an alias names an operand or a result that it lacks");
        for (int j = 0; j < path.at[i]; j++)
            leaves += shape_leaf_count(shape->elements[j]);
        *shape = shape->elements[path.at[i]];
    }
    return leaves;
}

static void read_aliases(Site *site, HloCustomCall *call, Shape operands, Shape results)
{
    Mlir *mlir = site->mlir;
    MlirEntries items = items_of(site, "output_operand_aliases");
    VECTOR(HloAlias) aliases = {0};
    for (int i = 0; i < items.count; i++) {
        const MlirAttribute *alias = items.at[i].value;
        int64_t index = mlir_integer(mlir, mlir_member(alias, "operand_index"), "operand_index");
        IntList inward =
            mlir_list(mlir, mlir_member(alias, "operand_tuple_indices"), "of an alias");
        IntList outward =
            mlir_list(mlir, mlir_member(alias, "output_tuple_indices"), "of an alias");

        Shape operand = operands, result = results;
        int operand_leaf = descend_path(site, &operand, INT_LIST(index));
        operand_leaf += descend_path(site, &operand, inward);
        int result_leaf = descend_path(site, &result, outward);
        for (int leaf = 0, count = shape_leaf_count(result); leaf < count; leaf++)
            VECTOR_PUSH(mlir->arena, &aliases, (HloAlias){result_leaf + leaf, operand_leaf + leaf});
    }
    call->alias_count = aliases.count;
    call->aliases = aliases.at;
}

/* With symbolic results, the last operands hold their shapes. This takes those away. */
static Shape take_result_shapes(Site *site)
{
    int count = site->op->result_count;
    IntList sources = site_list(site, "indices_of_shape_operands");
    if (!sources.count)
        return site_packed_shape(site, count);

    int first = site->operand_count - count;
    if (first < 0 || !int_list_equal(sources, site_range(site, first, count)))
        MLIR_INVALID(site->mlir, "its last operands must hold the shapes of its results");
    Shape *shapes = ARENA_ARRAY(site->mlir->scratch, Shape, count);
    for (int i = 0; i < count; i++) {
        const MlirType *type = site->op->results[i].type;
        shapes[i] = type->symbolic
                        ? site_known_shape(site, type->shape.type, site->operands[first + i])
                        : type->shape;
    }
    site->operand_count = first;
    return count == 1 ? shapes[0] : shape_tuple(site->mlir->arena, count, shapes);
}

/* JAX says this of its linear algebra, and of targets that are registered as batch partitionable.
 */
static int read_batch_rank(Site *site)
{
    const MlirAttribute *notes = site_attribute(site, "mhlo.frontend_attributes");
    MlirAttribute *rank =
        notes && notes->kind == MLIR_DICTIONARY ? mlir_member(notes, "num_batch_dims") : NULL;
    if (!rank || rank->kind != MLIR_STRING)
        return 0;
    const char *digits = mlir_keep_string(site->mlir, rank, "num_batch_dims");
    return (int)clamp_int(strtol(digits, NULL, 10), 0, MAX_RANK);
}

static HloInstruction *call_target(Site *site, const char *target, const MlirAttribute *config,
                                   Shape results)
{
    Mlir *mlir = site->mlir;
    Shape *shapes = ARENA_ARRAY(mlir->scratch, Shape, site->operand_count);
    for (int i = 0; i < site->operand_count; i++)
        shapes[i] = site->operands[i]->shape;
    Shape operands = {.type = TYPE_TUPLE, .rank = site->operand_count, .elements = shapes};

    site_refuse_attribute(site, "result_tilings");
    HloCustomCall *call = ARENA_NEW(mlir->arena, HloCustomCall);
    call->target = target;
    call->has_effect = site_integer_or(site, "has_side_effect", false);
    call->operand_layouts = read_layouts(site, "operand_layouts", operands);
    call->result_layouts = read_layouts(site, "result_layouts", results);
    call->batch_rank = read_batch_rank(site);
    read_backend_config(site, call, config);
    read_aliases(site, call, operands, results);

    MlirEntries names = items_of(site, "called_computations");
    HloComputation **callees = ARENA_ARRAY(mlir->scratch, HloComputation *, names.count);
    for (int i = 0; i < names.count; i++)
        callees[i] = convert_function(site->converter, names.at[i].value);
    site->shape = results;
    return site_build(site, (HloInstruction){HLO_CUSTOM_CALL, .callee_count = names.count,
                                             .callees = callees, .attributes.custom_call = call,
                                             .sharding = shardy_op_sharding(site)});
}

static HloComputation *only_callee(Site *site)
{
    MlirEntries names = items_of(site, "called_computations");
    if (names.count != 1)
        MLIR_INVALID(site->mlir, "it must call one function");
    return convert_function(site->converter, names.at[0].value);
}

/* Takes away the last operand, which holds integers. */
static const HloInstruction *take_last(Site *site)
{
    if (site->operand_count < 2)
        MLIR_INVALID(site->mlir, "it has too few operands");
    return site->operands[--site->operand_count];
}

static HloInstruction *allocate_buffer(Site *site)
{
    Shape shape = take_result_shapes(site);
    if (type_kind(shape.type) == KIND_OTHER)
        MLIR_INVALID(site->mlir, "its result must be a tensor");
    return hlo_fill_integer(site->builder, shape, 0);
}

/* The static form has k in its config. */
static HloInstruction *dynamic_approximate_top_k(Site *site)
{
    Mlir *mlir = site->mlir;
    Shape results = take_result_shapes(site);
    const MlirAttribute *given = backend_config(site);
    MlirAttribute *config = mlir_new_attribute(mlir, (MlirAttribute){MLIR_DICTIONARY});
    for (int i = 0; given && given->kind == MLIR_DICTIONARY && i < given->entries.count; i++)
        VECTOR_PUSH(mlir->scratch, &config->entries, given->entries.at[i]);
    mlir_add(mlir, &config->entries, "top_k",
             mlir_new_int64(mlir, site_known_integer(site, take_last(site))));
    return call_target(site, "ApproxTopK", config, results);
}

static HloInstruction *dynamic_top_k(Site *site)
{
    return site_top_k(site, site_known_integer(site, take_last(site)), true);
}

static HloInstruction *dynamic_reduce_window(Site *site)
{
    WindowLists lists = {.padding = site_known_list(site, take_last(site))};
    lists.window_dilations = site_known_list(site, take_last(site));
    lists.base_dilations = site_known_list(site, take_last(site));
    lists.strides = site_known_list(site, take_last(site));
    lists.sizes = site_known_list(site, take_last(site));
    return site_reduce_window(site, only_callee(site), lists);
}

static HloInstruction *dynamic_rng_bit_generator(Site *site)
{
    if (site->op->result_count != 2)
        MLIR_INVALID(site->mlir, "it must have two results");
    ElementType type = site->op->results[1].type->shape.type;
    return site_rng_bit_generator(site, site_known_shape(site, type, take_last(site)));
}

/* The message has a {0}, {1}, ... for each operand after the condition. */
static HloInstruction *shape_assertion(Site *site)
{
    if (!site->operand_count)
        MLIR_INVALID(site->mlir, "it has no condition");
    if (site_known_integer(site, site->operands[0]))
        return pack_values(site->builder, (Values){0});

    Text message = {site->mlir->scratch};
    const char *at =
        mlir_keep_string(site->mlir, site_attribute(site, "error_message"), "error_message");
    for (; *at; at++) {
        size_t digits = *at == '{' ? strspn(at + 1, "0123456789") : 0;
        long index = digits && at[digits + 1] == '}' ? strtol(at + 1, NULL, 10) : -1;
        if (index >= 0 && index < site->operand_count - 1) {
            text_print(&message, "%" PRId64, site_known_integer(site, site->operands[index + 1]));
            at += digits + 1;
        } else {
            text_append(&message, at, 1);
        }
    }
    mlir_raise(site->mlir, status_error(CODE_INVALID_ARGUMENT, "%s", text_string(&message)));
}

static const struct {
    const char *target;
    OpConversion *convert;
} builtin_targets[] = {
    {"AllocateBuffer", allocate_buffer},
    {"LayoutConstraint", convert_identity},
    {"MoveToDevice", convert_identity},
    {"MoveToHost", convert_identity},
    {"SPMDFullToShardShape", convert_sharding_call},
    {"SPMDShardToFullShape", convert_sharding_call},
    {"Sharding", convert_sharding_call},
    {"annotate_device_placement", convert_identity},
    {"shape_assertion", shape_assertion},
    {"stablehlo.dynamic_approx_top_k", dynamic_approximate_top_k},
    {"stablehlo.dynamic_reduce_window", dynamic_reduce_window},
    {"stablehlo.dynamic_rng_bit_generator", dynamic_rng_bit_generator},
    {"stablehlo.dynamic_top_k", dynamic_top_k},
    {"xla.sdy.FuncResultSharding", convert_identity},
    {"xla.sdy.GlobalToLocalShape", convert_identity},
    {"xla.sdy.LocalToGlobalShape", convert_identity},
    {"xla.sdy.PropagationBarrier", convert_identity},
    {"xla.sdy.ShardingGroup", convert_identity},
};

/* "mhlo.erf" and its like carry an op of XLA's past StableHLO. */
static MlirOpKind wrapped_op(Site *site, const char *target)
{
    if (strncmp(target, "mhlo.", 5) != 0)
        return MLIR_OP_UNKNOWN;
    return mlir_chlo_kind(site->mlir, mlir_string(target + 5));
}

HloInstruction *convert_custom_call(Site *site)
{
    const char *target =
        mlir_keep_string(site->mlir, site_attribute(site, "call_target_name"), "call_target_name");
    bool stands_for_op = strncmp(target, "mhlo.", 5) == 0 || strncmp(target, "stablehlo.", 10) == 0;
    if (stands_for_op && op_is_quantized(site->op))
        mlir_fail(site->mlir, CODE_UNIMPLEMENTED, "%s is not supported on quantized tensors",
                  target);
    for (int i = 0; i < COUNT_OF(builtin_targets); i++)
        if (strcmp(target, builtin_targets[i].target) == 0)
            return builtin_targets[i].convert(site);

    MlirOpKind kind = wrapped_op(site, target);
    if (kind == MLIR_OP_UNKNOWN)
        return call_target(site, target, backend_config(site), take_result_shapes(site));
    const MlirAttribute *attributes = site_attribute(site, "mhlo.attributes");
    if (attributes && attributes->kind == MLIR_DICTIONARY)
        site->attributes = &attributes->entries;
    return convert_as(site, kind);
}
