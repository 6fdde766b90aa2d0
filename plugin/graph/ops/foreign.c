#include "graph/ops/foreign.h"

#include <stdlib.h>

#include "hlo/build/phrases.h"

static Status give_leaves(NodeSite *site, HloInstruction *value)
{
    HloInstructions leaves = {0};
    build_leaves(site->builder, value, &leaves);
    for (int i = 0; i < leaves.count; i++) {
        REQUIRE(!leaves.at[i]->shape.bounded, "output %d has no fixed shape", i);
        TRY(op_give(site, leaves.at[i]));
    }
    return STATUS_OK;
}

static void adopt_computations(HloModule *module, const HloModule *other)
{
    for (int i = 0; i < other->computations.count; i++) {
        HloComputation *computation = other->computations.at[i];
        computation->module = module;
        computation->id = module->next_computation_id++;
        VECTOR_PUSH(module->arena, &module->computations, computation);
    }
}

Status lower_as_program(NodeSite *site, const void *bytes, size_t size)
{
    int count = site->operands.count;
    Shape *shapes = ARENA_ARRAY(site->scratch, Shape, count);
    for (int i = 0; i < count; i++)
        shapes[i] = site->inputs[i]->shape;
    HloModule *program;
    TRY(status_annotate(import_program(site->builder->arena,
                                       &(ProgramSource){bytes, size, NULL, shapes, count},
                                       &program),
                        "its program"));

    HloInstructions parameters = program->entry->parameters;
    IntList kept = program->kept_arguments;
    REQUIRE((kept.at ? program->argument_count : parameters.count) == count,
            "has %d inputs, which is not what its program takes", count);
    HloInstruction **arguments = ARENA_ARRAY(site->scratch, HloInstruction *, parameters.count);
    for (int i = 0; i < parameters.count; i++) {
        arguments[i] = site->inputs[kept.at ? kept.at[i] : i];
        REQUIRE(shape_equal(arguments[i]->shape, parameters.at[i]->shape),
                "its program takes %s, and is given %s", op_show(site, parameters.at[i]),
                op_show(site, arguments[i]));
    }
    adopt_computations(site->builder->computation->module, program);
    return give_leaves(site, hlo_inline(site->builder, program->entry, arguments));
}

static HloConfig entry_of(Arena *arena, int kind, ElementType type, const void *items, size_t count)
{
    Shape shape = shape_array(arena, type, kind != CONFIG_SCALAR, &(int64_t){(int64_t)count});
    return (HloConfig){.kind = kind,
                       .value = {shape, arena_copy(arena, items, count, (size_t)type_size(type))}};
}

/* Its value has no data if the attribute is of a kind that a custom call cannot take. */
static HloConfig convert_attribute(Arena *arena, const Value *value)
{
    switch (value->kind_case) {
    case VALUE_KIND(INTEGER): return entry_of(arena, CONFIG_SCALAR, TYPE_S64, &value->integer, 1);
    case VALUE_KIND(REAL): return entry_of(arena, CONFIG_SCALAR, TYPE_F32, &value->real, 1);
    case VALUE_KIND(FLAG):
        return entry_of(arena, CONFIG_SCALAR, TYPE_PRED, &(bool){value->flag}, 1);
    case VALUE_KIND(TYPE): return entry_of(arena, CONFIG_SCALAR, TYPE_S32, &value->type, 1);
    case VALUE_KIND(TEXT):
        return entry_of(arena, CONFIG_STRING, TYPE_U8, value->text.data, value->text.len);
    case VALUE_KIND(LIST): break;
    default: return (HloConfig){0};
    }
    const GraphWire__List *list = value->list;
    if (list->n_texts || list->n_flags || list->base.n_unknown_fields)
        return (HloConfig){0};
    if (list->n_reals)
        return entry_of(arena, CONFIG_ARRAY, TYPE_F32, list->reals, list->n_reals);
    if (list->n_types)
        return entry_of(arena, CONFIG_ARRAY, TYPE_S32, list->types, list->n_types);
    return entry_of(arena, CONFIG_ARRAY, TYPE_S64, list->integers, list->n_integers);
}

static int compare_entries(const void *a, const void *b)
{
    return strcmp(((const HloConfig *)a)->name, ((const HloConfig *)b)->name);
}

/* Names that start with an underscore are TensorFlow's notes to itself. */
HloConfig op_config(NodeSite *site, Arena *arena)
{
    const Node *node = site->node;
    HloConfig *entries = ARENA_ARRAY(arena, HloConfig, node->attributes.count);
    int count = 0;
    for (int i = 0; i < node->attributes.count; i++) {
        const char *name = node->attributes.at[i]->name;
        HloConfig entry = convert_attribute(arena, node_attribute(site->scratch, node, name));
        entry.name = text_format(arena, "%s", name);
        if (entry.value.data && name[0] != '_')
            entries[count++] = entry;
    }
    qsort(entries, (size_t)count, sizeof *entries, compare_entries);
    return (HloConfig){.kind = CONFIG_DICTIONARY, .entry_count = count, .entries = entries};
}

Status lower_as_custom_call(NodeSite *site, const char *target, const Shape *shapes)
{
    enum { TYPED_FFI = 4 };
    Arena *arena = site->builder->arena;
    HloCustomCall *call = ARENA_NEW(arena, HloCustomCall);
    *call = (HloCustomCall){text_format(arena, "%s", target), TYPED_FFI, site->kernel->has_effect,
                            op_config(site, arena)};
    Shape shape = shape_copy(arena, shape_tuple(site->scratch, site->expected.count, shapes));
    HloInstruction prototype = {HLO_CUSTOM_CALL, .shape = shape,
                                .operand_count = site->operands.count, .operands = site->inputs,
                                .attributes.custom_call = call};
    return give_leaves(site, hlo_build(site->builder, prototype));
}
