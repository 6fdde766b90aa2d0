#include "passes/spmd/propagate.h"

#include "hlo/analysis/dimension_map.h"
#include "passes/spmd/reshard.h"
#include "passes/spmd/steps.h"

/* Two arrays, some of whose dimensions should be split alike. */
typedef struct {
    Sharding *from, *to;
    Shape from_shape, to_shape;
    const int *targets; /* by dimension of `from`; NULL if `to` is a reshape or a copy of it */
} Link;

typedef struct {
    Arena *arena;
    int partition_count;
    Sharding ****leaves;
    VECTOR(Link) links;
} Propagation;

static Sharding **open_shardings(const Propagation *propagation, Shape shape)
{
    Shape flat = shape_flatten(propagation->arena, shape);
    Sharding **leaves = ARENA_ARRAY(propagation->arena, Sharding *, flat.rank);
    for (int i = 0; i < flat.rank; i++) {
        leaves[i] = ARENA_NEW(propagation->arena, Sharding);
        *leaves[i] =
            sharding_whole(propagation->arena, propagation->partition_count, flat.elements[i].rank);
        leaves[i]->open = ~flat.elements[i].bounded;
    }
    return leaves;
}

static void link_leaves(Propagation *propagation, Shape shape, Sharding **from, Sharding **to)
{
    Shape flat = shape_flatten(propagation->arena, shape);
    for (int i = 0; i < flat.rank; i++)
        if (flat.elements[i].rank > 0 && from[i] != to[i])
            VECTOR_PUSH(propagation->arena, &propagation->links,
                        (Link){from[i], to[i], flat.elements[i], flat.elements[i]});
}

static void link_operands(Propagation *propagation, const HloInstruction *instruction,
                          Sharding ***values)
{
    Arena *arena = propagation->arena;
    DimensionMap map = dimension_map(arena, instruction);
    if (!map.targets && instruction->op != HLO_RESHAPE)
        return;
    Shape flat = shape_flatten(arena, instruction->shape);
    for (int i = 0; i < instruction->operand_count; i++) {
        const HloInstruction *operand = instruction->operands[i];
        for (int leaf = 0; leaf < flat.rank && operand->shape.rank > 0; leaf++)
            VECTOR_PUSH(arena, &propagation->links,
                        (Link){values[operand->id][0], values[instruction->id][leaf],
                               operand->shape, flat.elements[leaf],
                               map.targets ? map.targets[i] : NULL});
    }
}

/* A constraint may cut a dimension unevenly. We leave that dimension whole. */
static Status read_constraint(const Propagation *propagation, const HloInstruction *instruction,
                              Sharding *sharding)
{
    TRY(hlo_annotate(instruction, sharding_parse(propagation->arena, instruction->sharding,
                                                 propagation->partition_count,
                                                 instruction->shape.rank, sharding)));
    for (int d = 0; d < sharding->rank; d++) {
        if (instruction->shape.dims[d] % split_count(sharding->dims[d])) {
            sharding->dims[d] = NULL;
            sharding->copies = NULL;
        }
    }
    return STATUS_OK;
}

static Status visit(Propagation *propagation, const HloComputation *computation,
                    Sharding **parameters, Sharding **results);

static Status visit_instruction(Propagation *propagation, const HloInstruction *instruction,
                                Sharding ***values)
{
    Sharding **own = values[instruction->id] = open_shardings(propagation, instruction->shape);
    HloInstruction *const *operands = instruction->operands;
    switch (instruction->op) {
    case HLO_TUPLE:
        for (int i = 0; i < instruction->operand_count; i++)
            for (int leaf = 0, count = shape_leaf_count(operands[i]->shape); leaf < count; leaf++)
                *own++ = values[operands[i]->id][leaf];
        return STATUS_OK;
    case HLO_GET_TUPLE_ELEMENT:
        values[instruction->id] =
            values[operands[0]->id] +
            shape_first_leaf(instruction->operands[0]->shape, instruction->attributes.index);
        return STATUS_OK;
    case HLO_OPT_BARRIER: values[instruction->id] = values[operands[0]->id]; return STATUS_OK;
    case HLO_WHILE:
        link_leaves(propagation, instruction->shape, values[operands[0]->id], own);
        TRY(visit(propagation, instruction->callees[0], own, NULL));
        return visit(propagation, instruction->callees[1], own, own);
    case HLO_CONDITIONAL:
        for (int i = 0; i < instruction->callee_count; i++)
            TRY(visit(propagation, instruction->callees[i], values[operands[i + 1]->id], own));
        return STATUS_OK;
    default: break;
    }
    if (spmd_calls(instruction, SPMD_CONSTRAINT) &&
        shape_equal(instruction->shape, operands[0]->shape)) {
        link_leaves(propagation, instruction->shape, values[operands[0]->id], own);
        return read_constraint(propagation, instruction, own[0]);
    }
    if (spmd_calls(instruction, SPMD_LEAVE))
        return read_constraint(propagation, instruction, own[0]);
    link_operands(propagation, instruction, values);
    return STATUS_OK;
}

static Status visit(Propagation *propagation, const HloComputation *computation,
                    Sharding **parameters, Sharding **results)
{
    Sharding ***values = propagation->leaves[computation->id] =
        ARENA_ARRAY(propagation->arena, Sharding **, computation->instructions.count);
    for (int i = 0; i < computation->parameters.count; i++) {
        values[computation->parameters.at[i]->id] = parameters;
        parameters += shape_leaf_count(computation->parameters.at[i]->shape);
    }
    for (int i = 0; i < computation->instructions.count; i++)
        if (!values[i])
            TRY(visit_instruction(propagation, computation->instructions.at[i], values));
    if (results)
        link_leaves(propagation, computation->root->shape, values[computation->root->id], results);
    return STATUS_OK;
}

/* An open dimension takes a split that suits its size and the other dimensions, and that only cuts
 * further the pieces that it has. */
static bool offer(Arena *arena, Sharding *sharding, Shape shape, int dimension, const Split *split)
{
    const Split *old = sharding->dims[dimension];
    if (split_count(split) <= split_count(old) || !(sharding->open >> dimension & 1) ||
        shape.dims[dimension] % split->count || split->count % split_count(old) ||
        !split_equal(split_major(arena, split, split_count(old)), old))
        return false;
    sharding->dims[dimension] = split;
    bool is_valid = sharding_is_valid(arena, *sharding);
    sharding->dims[dimension] = is_valid ? split : old;
    sharding->copies = is_valid ? NULL : sharding->copies;
    return is_valid;
}

static bool follow(Arena *arena, const Link *link, bool is_forward)
{
    Sharding *source = is_forward ? link->from : link->to,
             *target = is_forward ? link->to : link->from;
    Shape shape = is_forward ? link->to_shape : link->from_shape;
    if (sharding_piece_count(*source) == 1)
        return false;
    bool changed = false;
    if (!link->targets) {
        Shape other = is_forward ? link->from_shape : link->to_shape;
        Sharding offered = shape_same_dims(shape, other)
                               ? *source
                               : sharding_reshape(arena, *source, other, shape);
        for (int d = 0; d < shape.rank; d++)
            changed |= offer(arena, target, shape, d, offered.dims[d]);
    }
    for (int d = 0; link->targets && d < link->from_shape.rank; d++) {
        int mapped = link->targets[d];
        if (mapped != UNMAPPED && mapped < SUMMED)
            changed |= offer(arena, target, shape, is_forward ? mapped : d,
                             source->dims[is_forward ? d : mapped]);
    }
    return changed;
}

static bool follow_all(const Propagation *propagation, bool is_forward)
{
    bool changed = false;
    for (int i = 0, count = propagation->links.count; i < count; i++)
        changed |= follow(propagation->arena,
                          &propagation->links.at[is_forward ? i : count - 1 - i], is_forward);
    return changed;
}

static void answer_inspections(const Propagation *propagation, const HloComputation *computation)
{
    Sharding ***values = propagation->leaves[computation->id];
    for (int i = 0; values && i < computation->instructions.count; i++) {
        HloInstruction *question = computation->instructions.at[i];
        if (!spmd_calls(question, SPMD_INSPECT))
            continue;
        Sharding answer = *values[question->operands[0]->id][0];
        answer.open = 0;
        question->sharding = sharding_string(computation->module->arena, answer);
        question->operand_count = 0;
    }
}

static Status read_ports(const Propagation *propagation, Shape tree, const HloPort *ports,
                         bool is_open, Sharding ***out_shardings)
{
    Shape flat = shape_flatten(propagation->arena, tree);
    Sharding **shardings = *out_shardings = open_shardings(propagation, tree);
    for (int i = 0; i < flat.rank; i++) {
        const char *text = ports[i].sharding;
        if (!text || !shape_is_array(flat.elements[i])) {
            shardings[i]->open = is_open ? shardings[i]->open : 0;
            continue;
        }
        TRY(sharding_parse(propagation->arena, text, propagation->partition_count,
                           flat.elements[i].rank, shardings[i]));
        if (shardings[i]->is_manual || !sharding_divides(*shardings[i], flat.elements[i]))
            return status_error(CODE_UNIMPLEMENTED,
                                "the sharding %s does not cut %s into equal pieces", text,
                                shape_string(propagation->arena, flat.elements[i]));
    }
    return STATUS_OK;
}

Status spmd_propagate(Arena *arena, const HloModule *module, const Grid *grid,
                      Shardings *out_shardings)
{
    const HloComputation *entry = module->entry;
    Propagation propagation = {arena, module->partition_count,
                               ARENA_ARRAY(arena, Sharding ***, module->next_computation_id)};
    *out_shardings = (Shardings){propagation.leaves};
    TRY(read_ports(&propagation, hlo_parameter_shapes(arena, entry), module->parameter_ports,
                   grid->may_shard_parameters, &out_shardings->parameters));
    TRY(read_ports(&propagation, entry->root->shape, module->result_ports, grid->may_shard_results,
                   &out_shardings->results));
    TRY(visit(&propagation, entry, out_shardings->parameters, out_shardings->results));

    /* Splits only ever grow finer, so this ends. */
    while (follow_all(&propagation, true) || follow_all(&propagation, false))
        continue;
    for (int i = 0; i < module->computations.count; i++)
        answer_inspections(&propagation, module->computations.at[i]);
    return STATUS_OK;
}
