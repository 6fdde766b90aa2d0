#include "passes/spmd/propagate.h"

#include "hlo/analysis/match.h"
#include "passes/spmd/network.h"
#include "passes/spmd/reshard.h"
#include "passes/spmd/steps.h"

typedef struct {
    Arena *arena;
    const HloModule *module;
    Decision **decisions;
    Network network;
    const Split *all_manual;
} Propagation;

static NetworkNode *node_of(Sharding *sharding)
{
    return (NetworkNode *)sharding;
}

/* A token says nothing but "afterwards", which each partition can say for itself. */
static Sharding **open_shardings(const Propagation *propagation, Shape tree, const Split *manual)
{
    Arena *arena = propagation->arena;
    Shape flat = shape_flatten(arena, tree);
    Sharding **leaves = ARENA_ARRAY(arena, Sharding *, flat.rank);
    for (int i = 0; i < flat.rank; i++) {
        NetworkNode *node = ARENA_NEW(arena, NetworkNode);
        Shape shape = node->shape = flat.elements[i];
        node->sharding = sharding_whole(arena, propagation->module->partition_count, shape.rank);
        node->sharding.manual = shape_is_array(shape) ? manual : NULL;
        node->sharding.open = shape.bounded || match_empty(shape) ? 0 : UINT64_MAX;
        leaves[i] = &node->sharding;
    }
    return leaves;
}

static void link_leaves(Propagation *propagation, Shape tree, Sharding **a, Sharding **b)
{
    for (int i = 0, count = shape_leaf_count(tree); i < count; i++)
        network_link_alike(&propagation->network, node_of(a[i]), node_of(b[i]));
}

static const Split *unite(const Propagation *propagation, const Split *a, const Split *b)
{
    return !a || !b || a == b ? (a ? a : b) : split_union(propagation->arena, a, b);
}

static bool belongs_in_region(const HloInstruction *instruction)
{
    return instruction->op == HLO_PARTITION_ID || spmd_is_marked_manual(instruction) ||
           (hlo_op_is(instruction->op, IS_COLLECTIVE) &&
            instruction->attributes.collective->channel > 0);
}

/* XLA may leave a region's ops among the others, so what comes from a region is in it. */
static const Split *find_manual(const Propagation *propagation, const HloInstruction *instruction,
                                const Decision *decisions, const Split *manual)
{
    const HloSharding *own = instruction->sharding;
    if (own && own->kind == HLO_SHARDING_MANUAL)
        return propagation->all_manual;
    if (own && own->tiles.partition_count == propagation->module->partition_count)
        manual = unite(propagation, manual, own->tiles.manual);
    if (spmd_calls(instruction, SPMD_LEAVE))
        return manual;
    for (int i = 0; i < instruction->operand_count; i++) {
        const HloInstruction *operand = instruction->operands[i];
        for (int leaf = 0, count = shape_leaf_count(operand->shape); leaf < count; leaf++)
            manual = unite(propagation, manual, decisions[operand->id].leaves[leaf]->manual);
    }
    if (!manual && spmd_involves(instruction, belongs_in_region) &&
        !spmd_involves(instruction, spmd_needs_partitioner))
        return propagation->all_manual;
    return manual;
}

/* Only a constraint must have a sharding that can be read. On another op it is a hint. */
static Status read_constraint(const Propagation *propagation, const HloInstruction *instruction,
                              Sharding *sharding)
{
    Sharding given;
    Status status = hlo_sharding_fit(propagation->arena, instruction->sharding,
                                     sharding->partition_count, sharding->rank, &given);
    if (status_failed(status) && instruction->op != HLO_COPY) {
        status_free(status);
        return STATUS_OK;
    }
    TRY(hlo_annotate(instruction, status));
    if (sharding->manual || given.manual)
        given.copies = NULL;
    given.manual = sharding->manual;
    if (!instruction->shape.bounded && sharding_is_valid(propagation->arena, given))
        *sharding = given;
    return STATUS_OK;
}

/* An op whose result is to be unreduced should make those very terms, and a loop or a branch that
 * gives terms should leave them so. */
static void share_terms(const Propagation *propagation, Sharding *sharding, const Sharding *source)
{
    Sharding shared = *sharding;
    shared.terms = source->terms;
    shared.copies = NULL;
    if (source->terms && sharding_is_valid(propagation->arena, shared))
        *sharding = shared;
}

static Status visit(Propagation *propagation, const HloComputation *computation,
                    const Split *manual, Sharding **parameters, Sharding **results);

static Status visit_callees(Propagation *propagation, const HloInstruction *instruction,
                            const Decision *decisions)
{
    const Decision *own = &decisions[instruction->id];
    if (instruction->op == HLO_WHILE) {
        for (int i = 0, count = shape_leaf_count(instruction->shape); i < count; i++)
            node_of(own->leaves[i])->is_loop_state = true;
        link_leaves(propagation, instruction->shape, decisions[instruction->operands[0]->id].leaves,
                    own->leaves);
        TRY(visit(propagation, instruction->callees[0], own->manual, own->leaves, NULL));
        return visit(propagation, instruction->callees[1], own->manual, own->leaves, own->leaves);
    }
    HloInstruction *const *argument = instruction->operands + (instruction->op == HLO_CONDITIONAL);
    for (int c = 0; c < instruction->callee_count; c++) {
        const HloComputation *callee = instruction->callees[c];
        Sharding **parameters = open_shardings(
            propagation, hlo_parameter_shapes(propagation->arena, callee), own->manual);
        for (int i = 0, leaf = 0; i < callee->parameters.count; i++, argument++) {
            link_leaves(propagation, (*argument)->shape, decisions[(*argument)->id].leaves,
                        parameters + leaf);
            leaf += shape_leaf_count((*argument)->shape);
        }
        TRY(visit(propagation, callee, own->manual, parameters, own->leaves));
    }
    return STATUS_OK;
}

static Status link_border(Propagation *propagation, const HloInstruction *border,
                          Decision *decisions)
{
    Decision *own = &decisions[border->id];
    Sharding *sides[] = {decisions[border->operands[0]->id].leaves[0], own->leaves[0]};
    bool is_entering = spmd_calls(border, SPMD_ENTER);
    Sharding *outside = sides[!is_entering], *inside = sides[is_entering];
    if (outside->manual && outside->manual->count == outside->partition_count)
        return STATUS_OK;
    TRY(spmd_border_sharding(propagation->arena, border, outside->partition_count, &own->border));
    own->border.manual = outside->manual;
    if (!sharding_is_valid(propagation->arena, own->border))
        return hlo_error(border, CODE_INVALID_ARGUMENT, "it uses an axis that is manual already");
    network_link_border(&propagation->network, &own->border, node_of(outside), node_of(inside));
    return STATUS_OK;
}

/* If a loop takes small slices of an array, it is quicker to gather that once than to meet for
 * each. */
static void keep_scanned_whole(const HloInstruction *slice, NetworkNode *operand)
{
    for (int d = 0; operand->is_loop_state && d < slice->shape.rank; d++)
        if (slice->shape.dims[d] < operand->shape.dims[d] &&
            shape_byte_size(slice->shape) < MEETING_COST)
            operand->sharding.open &= ~(UINT64_C(1) << d);
}

static void link_op(Propagation *propagation, const HloInstruction *instruction,
                    Decision *decisions)
{
    Decision *own = &decisions[instruction->id];
    if (instruction->op == HLO_RESHAPE) {
        link_leaves(propagation, instruction->shape, decisions[instruction->operands[0]->id].leaves,
                    own->leaves);
        return;
    }
    own->factors = factors_of(propagation->arena, instruction, propagation->module);
    int operands = instruction->operand_count, count = own->factors.array_count;
    NetworkNode **nodes = ARENA_ARRAY(propagation->arena, NetworkNode *, count);
    for (int i = 0; i < count; i++)
        nodes[i] = node_of(i < operands ? decisions[instruction->operands[i]->id].leaves[0]
                                        : own->leaves[i - operands]);
    if (count && instruction->op == HLO_DYNAMIC_SLICE)
        keep_scanned_whole(instruction, nodes[0]);
    network_link_op(&propagation->network, instruction->op, &own->factors, nodes);
}

/* The leaves of a tuple are those of its elements. */
static bool pass_on_leaves(Arena *arena, const HloInstruction *instruction, Decision *decisions)
{
    Sharding ***own = &decisions[instruction->id].leaves;
    HloInstruction *const *operands = instruction->operands;
    if (instruction->op == HLO_GET_TUPLE_ELEMENT) {
        *own = decisions[operands[0]->id].leaves +
               shape_first_leaf(operands[0]->shape, instruction->attributes.index);
    } else if (instruction->op == HLO_TUPLE || instruction->op == HLO_OPT_BARRIER ||
               (instruction->op == HLO_COPY && shape_is_tuple(instruction->shape))) {
        Sharding **next = *own =
            ARENA_ARRAY(arena, Sharding *, shape_leaf_count(instruction->shape));
        for (int i = 0; i < instruction->operand_count; i++)
            for (int leaf = 0, count = shape_leaf_count(operands[i]->shape); leaf < count; leaf++)
                *next++ = decisions[operands[i]->id].leaves[leaf];
    }
    return *own != NULL;
}

static Status visit_instruction(Propagation *propagation, const HloInstruction *instruction,
                                const Split *context, Decision *decisions)
{
    Decision *own = &decisions[instruction->id];
    if (pass_on_leaves(propagation->arena, instruction, decisions))
        return STATUS_OK;
    own->manual = spmd_has_target(instruction, SPMD_PIECE)
                      ? propagation->all_manual
                      : find_manual(propagation, instruction, decisions, context);
    own->leaves = open_shardings(propagation, instruction->shape, own->manual);
    if (!sharding_is_valid(propagation->arena,
                           (Sharding){propagation->module->partition_count, .manual = own->manual}))
        return hlo_error(instruction, CODE_INVALID_ARGUMENT, "it mixes unrelated manual regions");
    /* Any piece of a constant is free, so it need not tie its users together. */
    if (match_known(instruction))
        own->leaves[0]->open = 0;
    if (instruction->sharding && shape_is_array(instruction->shape))
        TRY(read_constraint(propagation, instruction, own->leaves[0]));
    if (instruction->op == HLO_COPY && decisions[instruction->operands[0]->id].factors.array_count)
        share_terms(propagation, decisions[instruction->operands[0]->id].leaves[0], own->leaves[0]);

    if (spmd_is_border(instruction))
        return link_border(propagation, instruction, decisions);
    if (split_count(own->manual) == propagation->module->partition_count)
        return STATUS_OK;
    if (match_control_flow(instruction) || instruction->op == HLO_CALL)
        return visit_callees(propagation, instruction, decisions);
    link_op(propagation, instruction, decisions);
    return STATUS_OK;
}

static Status visit(Propagation *propagation, const HloComputation *computation,
                    const Split *manual, Sharding **parameters, Sharding **results)
{
    Decision *decisions = propagation->decisions[computation->id] =
        ARENA_ARRAY(propagation->arena, Decision, computation->instructions.count);
    for (int i = 0; i < computation->parameters.count; i++) {
        decisions[computation->parameters.at[i]->id].leaves = parameters;
        parameters += shape_leaf_count(computation->parameters.at[i]->shape);
    }
    for (int i = 0; i < computation->instructions.count; i++)
        if (computation->instructions.at[i]->op != HLO_PARAMETER)
            TRY(visit_instruction(propagation, computation->instructions.at[i], manual, decisions));
    const HloInstruction *root = computation->root;
    if (results)
        link_leaves(propagation, root->shape, decisions[root->id].leaves, results);
    bool gives_ports = computation == propagation->module->entry;
    for (int i = 0, count = results && !gives_ports ? shape_leaf_count(root->shape) : 0; i < count;
         i++)
        share_terms(propagation, results[i], decisions[root->id].leaves[i]);
    return STATUS_OK;
}

static void answer_inspections(const Propagation *propagation, const HloComputation *computation)
{
    const Decision *decisions = propagation->decisions[computation->id];
    for (int i = 0; decisions && i < computation->instructions.count; i++) {
        HloInstruction *question = computation->instructions.at[i];
        if (!spmd_calls(question, SPMD_INSPECT))
            continue;
        Sharding answer = *decisions[question->operands[0]->id].leaves[0];
        answer.open = 0;
        question->sharding = hlo_sharding_tiled(computation->module->arena, answer);
        question->operand_count = 0;
    }
}

static Status read_ports(const Propagation *propagation, Shape tree, const HloPort *ports,
                         bool is_open, Sharding ***out_shardings)
{
    Sharding **shardings = *out_shardings = open_shardings(propagation, tree, NULL);
    for (int i = 0, count = shape_leaf_count(tree); i < count; i++) {
        NetworkNode *node = node_of(shardings[i]);
        uint64_t may_open = node->sharding.open;
        node->must_divide = true;
        if (ports[i].sharding && shape_is_array(node->shape))
            TRY(hlo_sharding_fit(propagation->arena, ports[i].sharding,
                                 node->sharding.partition_count, node->shape.rank, shardings[i]));
        node->sharding.open &= ports[i].sharding || is_open ? may_open : 0;
        if (node->sharding.manual)
            return status_error(CODE_UNIMPLEMENTED, "a parameter or a result cannot be manual");
    }
    return STATUS_OK;
}

Status spmd_propagate(Arena *arena, const HloModule *module, const Grid *grid,
                      Shardings *out_shardings)
{
    const HloComputation *entry = module->entry;
    Propagation propagation = {arena,
                               module,
                               ARENA_ARRAY(arena, Decision *, module->next_computation_id),
                               {arena},
                               split_all(arena, module->partition_count)};
    *out_shardings = (Shardings){propagation.decisions};
    TRY(read_ports(&propagation, hlo_parameter_shapes(arena, entry), module->parameter_ports,
                   grid->may_shard_parameters, &out_shardings->parameters));
    TRY(read_ports(&propagation, entry->root->shape, module->result_ports, grid->may_shard_results,
                   &out_shardings->results));
    TRY(visit(&propagation, entry, NULL, out_shardings->parameters, out_shardings->results));
    network_settle(&propagation.network);
    for (int i = 0; i < module->computations.count; i++)
        answer_inspections(&propagation, module->computations.at[i]);
    return STATUS_OK;
}
