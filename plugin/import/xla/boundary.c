/* Where a program meets memory that it does not manage: the layouts and aliases of its entry
 * computation and of its custom calls. */
#include "hlo/fields.h"
#include "import/xla/xla.h"

static bool is_row_major(IntList layout)
{
    for (int d = 0; d < layout.count; d++)
        if (layout.at[d] != layout.count - 1 - d)
            return false;
    return true;
}

static IntList row_major(Arena *arena, int rank)
{
    int64_t *order = ARENA_ARRAY(arena, int64_t, (size_t)rank);
    for (int d = 0; d < rank; d++)
        order[d] = rank - 1 - d;
    return (IntList){rank, order};
}

/* Checks the layouts of the leaves of `shape`, moving `*next` past them. */
static Status check_layouts(Arena *arena, Shape shape, const IntList **next, bool *any_permuted)
{
    if (shape_is_tuple(shape)) {
        for (int i = 0; i < shape.rank; i++)
            TRY(check_layouts(arena, shape.elements[i], next, any_permuted));
        return STATUS_OK;
    }
    IntList layout = *(*next)++;
    if (layout.count && (layout.count != shape.rank || !int_list_is_permutation(layout)))
        return status_error(CODE_INVALID_ARGUMENT, "the layout of %s must name each dimension once",
                            shape_string(arena, shape));
    *any_permuted |= !is_row_major(layout);
    return STATUS_OK;
}

Status xla_shape(Arena *arena, Shape shape, const XlaLayouts *read, XlaShape *out_shape)
{
    bool any_permuted = false;
    const IntList *layouts = read->orders.at, *next = layouts;
    TRY(shape_check(shape));
    TRY(check_layouts(arena, shape, &next, &any_permuted));
    *out_shape = (XlaShape){shape, .is_tiled = read->is_tiled};
    if (!any_permuted)
        return STATUS_OK;

    size_t count = (size_t)(next - layouts);
    Shape *leaves = ARENA_ARRAY(arena, Shape, count);
    IntList *complete = ARENA_ARRAY(arena, IntList, count);
    shape_leaves(shape, leaves);
    for (size_t i = 0; i < count; i++)
        complete[i] =
            layouts[i].count ? int_list_copy(arena, layouts[i]) : row_major(arena, leaves[i].rank);
    out_shape->layouts = complete;
    return STATUS_OK;
}

static Shape tuple_of(Arena *arena, int count, HloInstruction *const *instructions)
{
    Shape *shapes = ARENA_ARRAY(arena, Shape, (size_t)count);
    for (int i = 0; i < count; i++)
        shapes[i] = instructions[i]->shape;
    return (Shape){TYPE_TUPLE, count, .elements = shapes};
}

/* A part of a tuple, and the numbers of its leaves. */
typedef struct Part {
    Shape shape;
    int first_leaf, leaf_count;
    struct Part *elements;
} Part;

static Part number_parts(Arena *arena, Shape shape, int first_leaf)
{
    if (!shape_is_tuple(shape))
        return (Part){shape, first_leaf, 1};
    Part part = {shape, first_leaf, 0, ARENA_ARRAY(arena, Part, (size_t)shape.rank)};
    for (int i = 0; i < shape.rank; i++) {
        part.elements[i] = number_parts(arena, shape.elements[i], first_leaf + part.leaf_count);
        part.leaf_count += part.elements[i].leaf_count;
    }
    return part;
}

static Status descend(Part *part, IntList path)
{
    for (int i = 0; i < path.count; i++) {
        if (!shape_is_tuple(part->shape) || path.at[i] < 0 || path.at[i] >= part->shape.rank)
            return status_error(CODE_INVALID_ARGUMENT,
                                "an alias names a parameter, operand or result that is not there");
        *part = part->elements[path.at[i]];
    }
    return STATUS_OK;
}

/* Moves `*part` from the tuple of all operands to the part that `alias` names. */
static Status descend_to_operand(Part *part, const XlaAlias *alias)
{
    TRY(descend(part, INT_LIST(alias->operand)));
    return descend(part, alias->operand_path);
}

/* Turns aliases between paths into aliases between leaves. `operands` is a tuple. */
static Status alias_leaves(Arena *arena, XlaAliases aliases, Shape operands, Shape result,
                           int *out_count, const HloAlias **out_aliases)
{
    VECTOR(HloAlias) leaves = {0};
    Part all_operands = number_parts(arena, operands, 0);
    Part all_results = number_parts(arena, result, 0);
    for (int i = 0; i < aliases.count; i++) {
        Part from = all_operands, to = all_results;
        TRY(descend_to_operand(&from, &aliases.at[i]));
        TRY(descend(&to, aliases.at[i].result_path));
        if (to.leaf_count != from.leaf_count)
            return status_error(CODE_INVALID_ARGUMENT, "%s cannot be an alias of %s",
                                shape_string(arena, to.shape), shape_string(arena, from.shape));
        if (leaves.count + to.leaf_count > all_results.leaf_count)
            return status_error(CODE_INVALID_ARGUMENT, "a result has two aliases");
        for (int leaf = 0; leaf < to.leaf_count; leaf++)
            VECTOR_PUSH(arena, &leaves, (HloAlias){to.first_leaf + leaf, from.first_leaf + leaf});
    }
    *out_count = leaves.count;
    *out_aliases = leaves.at;
    return STATUS_OK;
}

Status xla_finish_custom_call(Arena *arena, XlaInstruction *xla)
{
    HloInstruction *prototype = &xla->prototype;
    HloCustomCall *call = ARENA_COPY(arena, &xla->call.known, 1);
    prototype->attributes.custom_call = call;
    if (!call->target)
        return status_error(CODE_INVALID_ARGUMENT, "names no target");
    Shape operands = tuple_of(arena, prototype->operand_count, prototype->operands);
    TRY(shape_check(operands));
    if (call->operand_layouts && xla->call.constrained_leaves != shape_leaf_count(operands))
        return status_error(CODE_INVALID_ARGUMENT, "'%s' must have a layout for each operand",
                            call->target);
    call->result_layouts = xla->layouts;
    TRY(alias_leaves(arena, xla->call.aliases, operands, prototype->shape, &call->alias_count,
                     &call->aliases));

    if (call->api_version == API_VERSION_TYPED_FFI)
        return xla_parse_config(arena, xla->call.config, xla->call.config_length, &call->config);
    int64_t length = (int64_t)xla->call.config_length;
    Literal bytes = {shape_array(arena, TYPE_U8, 1, &length),
                     arena_string(arena, xla->call.config, xla->call.config_length)};
    call->config = (HloConfig){"", CONFIG_STRING, bytes};
    return STATUS_OK;
}

static Status set_layouts(Arena *arena, const char *side, XlaShape declared, Shape actual,
                          HloPort *ports)
{
    if (!shape_equal(declared.shape, actual))
        return status_error(CODE_INVALID_ARGUMENT,
                            "the module declares the %s %s, but its entry computation has %s", side,
                            shape_string(arena, declared.shape), shape_string(arena, actual));
    for (int i = 0, count = shape_leaf_count(actual); declared.layouts && i < count; i++)
        if (!is_row_major(declared.layouts[i]))
            ports[i].layout = declared.layouts[i];
    return STATUS_OK;
}

static Status set_donations(HloModule *module, const XlaEntry *entry, Shape parameters)
{
    int count = 0;
    const HloAlias *aliases = NULL;
    TRY(alias_leaves(module->arena, entry->aliases, parameters, module->entry->root->shape, &count,
                     &aliases));
    for (int i = 0; i < count; i++)
        module->result_ports[aliases[i].result_leaf].aliased_parameter = aliases[i].operand_leaf;
    Part all_parameters = number_parts(module->arena, parameters, 0);
    for (int i = 0; i < entry->donors.count; i++) {
        Part part = all_parameters;
        TRY(descend_to_operand(&part, &entry->donors.at[i]));
        for (int leaf = 0; leaf < part.leaf_count; leaf++)
            module->parameter_ports[part.first_leaf + leaf].may_donate = true;
    }
    return STATUS_OK;
}

Status xla_set_entry(HloModule *module, HloComputation *computation, const XlaEntry *entry)
{
    Arena *arena = module->arena;
    for (int i = 0; i < computation->parameters.count; i++)
        if (!computation->parameters.at[i])
            return status_error(CODE_INVALID_ARGUMENT, "'%s' has no parameter %d",
                                computation->name, i);
    Shape parameters = tuple_of(arena, computation->parameters.count, computation->parameters.at);
    TRY(shape_check(parameters));
    hlo_module_set_entry(module, computation);
    for (int i = 0, leaf = 0; i < parameters.rank; i++) {
        const HloLocation *location = computation->parameters.at[i]->location;
        if (location && !shape_is_tuple(parameters.elements[i]))
            module->parameter_ports[leaf].name =
                location->label ? location->label : location->scope;
        leaf += shape_leaf_count(parameters.elements[i]);
    }
    xla_note_shardings(module);
    if (entry->has_layout) {
        TRY(set_layouts(arena, "parameters", entry->parameters, parameters,
                        module->parameter_ports));
        TRY(set_layouts(arena, "result", entry->result, computation->root->shape,
                        module->result_ports));
    }
    return set_donations(module, entry, parameters);
}

HloComputation *xla_create_computation(HloModule *module, const char *name, size_t length)
{
    size_t stem = length;
    while (stem && name[stem - 1] >= '0' && name[stem - 1] <= '9')
        stem--;
    if (stem > 1 && stem < length && name[stem - 1] == '.')
        length = stem - 1;
    return hlo_computation_create(module, arena_string(module->arena, name, length));
}
