/* Rebuilds the part of a program that lies outside its manual regions, deciding for each op who
 * runs it: each partition on its pieces, all of them on the whole, or the leader alone. */
#include "hlo/analysis/match.h"
#include "hlo/build/phrases.h"
#include "hlo/build/sweep.h"
#include "passes/spmd/partitioner.h"
#include "passes/spmd/reshard.h"
#include "passes/spmd/steps.h"

const char spmd_leader_only[] = "{maximal device=0}";

/* Nests `leaves` as `tree` is, whatever their own shapes. */
static HloInstruction *nest(HloBuilder *builder, Shape tree, HloInstruction **leaves)
{
    return build_nested(builder, tree, &leaves);
}

static HloInstruction *pieces_of(Partitioner *partitioner, const HloInstruction *original,
                                 Sharding *const *shardings)
{
    int count = shape_leaf_count(original->shape);
    HloInstruction **pieces = ARENA_ARRAY(partitioner->scratch, HloInstruction *, count);
    for (int i = 0; i < count; i++)
        pieces[i] = held_piece(partitioner, partitioner->values[original->id][i], *shardings[i]);
    return nest(&partitioner->builder, original->shape, pieces);
}

/* The leaves of `value`, which stands for an array or a tuple of `shape`. With no `shardings`, each
 * is whole. */
static Held **take_apart(Partitioner *partitioner, HloInstruction *value, Shape shape,
                         Holding holding, Sharding *const *shardings)
{
    Shape flat = shape_flatten(partitioner->scratch, shape);
    HloInstructions values = {0};
    build_leaves(&partitioner->builder, value, &values);
    Held **leaves = ARENA_ARRAY(partitioner->scratch, Held *, flat.rank);
    for (int i = 0; i < flat.rank; i++)
        leaves[i] = shardings
                        ? held_in_pieces(partitioner, flat.elements[i], *shardings[i], values.at[i])
                        : held_whole(partitioner, holding, flat.elements[i], values.at[i]);
    return leaves;
}

/* What a partition computes with inside a manual region, where an array from outside is whole. */
static HloInstruction *own_array(Partitioner *partitioner, Held *held)
{
    if (held->holding == HELD_APART)
        return held->value;
    return held_piece(partitioner, held, whole_sharding(partitioner, held->shape));
}

/* Copies the instruction as it is: for the leader, or for every partition. */
static Held **copy_for(Partitioner *partitioner, const HloInstruction *instruction, Holding holding)
{
    HloInstruction copy = *instruction;
    copy.operands = ARENA_ARRAY(partitioner->scratch, HloInstruction *, copy.operand_count);
    for (int i = 0; i < copy.operand_count; i++) {
        const HloInstruction *operand = instruction->operands[i];
        int count = shape_leaf_count(operand->shape);
        HloInstruction **leaves = ARENA_ARRAY(partitioner->scratch, HloInstruction *, count);
        for (int leaf = 0; leaf < count; leaf++) {
            Held *held = partitioner->values[operand->id][leaf];
            leaves[leaf] = holding == HELD_BY_LEADER ? held_by_leader(partitioner, held)
                                                     : own_array(partitioner, held);
        }
        copy.operands[i] = nest(&partitioner->builder, operand->shape, leaves);
    }
    if (holding != HELD_APART)
        copy.sharding = holding == HELD_BY_LEADER ? spmd_leader_only : NULL;
    *partitioner->has_leader |= holding == HELD_BY_LEADER;
    return take_apart(partitioner, hlo_append(&partitioner->builder, copy), copy.shape, holding,
                      NULL);
}

static bool borders_region(const HloInstruction *instruction)
{
    return spmd_calls(instruction, SPMD_ENTER) || spmd_calls(instruction, SPMD_LEAVE) ||
           spmd_has_target(instruction, SPMD_PIECE) ||
           (instruction->op == HLO_CALL && spmd_is_marked_manual(instruction));
}

static bool belongs_in_region(const HloInstruction *instruction)
{
    return instruction->op == HLO_PARTITION_ID || spmd_is_marked_manual(instruction) ||
           (hlo_op_is(instruction->op, IS_COLLECTIVE) &&
            instruction->attributes.collective->channel > 0);
}

/* Whether the instruction passes `test`, or one in its loops and branches does. */
static bool involves(const HloInstruction *instruction, bool (*test)(const HloInstruction *))
{
    for (int c = 0; match_control_flow(instruction) && c < instruction->callee_count; c++)
        for (int i = 0; i < instruction->callees[c]->instructions.count; i++)
            if (involves(instruction->callees[c]->instructions.at[i], test))
                return true;
    return test(instruction);
}

static bool takes_from_region(const Partitioner *partitioner, const HloInstruction *instruction)
{
    for (int i = 0; i < instruction->operand_count; i++) {
        const HloInstruction *operand = instruction->operands[i];
        for (int leaf = 0, count = shape_leaf_count(operand->shape); leaf < count; leaf++)
            if (partitioner->values[operand->id][leaf]->holding == HELD_APART)
                return true;
    }
    return false;
}

static HloComputation *rebuild(const Partitioner *outer, const HloComputation *original,
                               Sharding *const *results);

/* A loop or a branch around manual regions. All partitions go through it together. */
static Held **share_control(Partitioner *partitioner, const HloInstruction *instruction)
{
    Sharding **own = chosen_shardings(partitioner, instruction);
    Sharding verdict = whole_sharding(partitioner, shape_scalar(TYPE_PRED));
    bool is_loop = instruction->op == HLO_WHILE;
    HloInstruction shared = *instruction;
    shared.sharding = NULL;
    shared.operands = ARENA_ARRAY(partitioner->scratch, HloInstruction *, shared.operand_count);
    shared.callees = ARENA_ARRAY(partitioner->scratch, HloComputation *, shared.callee_count);
    for (int i = 0; i < shared.operand_count; i++) {
        const HloInstruction *operand = instruction->operands[i];
        shared.operands[i] = pieces_of(partitioner, operand,
                                       is_loop  ? own
                                       : i == 0 ? (Sharding *[]){&verdict}
                                                : chosen_shardings(partitioner, operand));
    }
    for (int i = 0; i < shared.callee_count; i++)
        shared.callees[i] = rebuild(partitioner, instruction->callees[i],
                                    is_loop && i == 0 ? (Sharding *[]){&verdict} : own);
    return take_apart(partitioner, hlo_build(&partitioner->builder, shared), instruction->shape,
                      HELD_IN_PIECES, own);
}

/* The piece of an array outside a manual region is the whole of an array inside it. */
static Held **cross_border(Partitioner *partitioner, const HloInstruction *border, bool is_entering)
{
    const HloInstruction *operand = border->operands[0], *outside = is_entering ? operand : border;
    Held *held = partitioner->values[operand->id][0];
    Arena *arena = partitioner->builder.arena;
    Sharding *sharding = ARENA_NEW(partitioner->scratch, Sharding);
    Status status = sharding_parse(partitioner->scratch, outside->sharding,
                                   held->sharding.partition_count, outside->shape.rank, sharding);
    bool fits = !status_failed(status) && outside->sharding &&
                shape_equal(sharding_global_shape(arena, *sharding,
                                                  (is_entering ? border : operand)->shape),
                            outside->shape);
    status_free(status);
    if (!fits) {
        sweep_refuse(&partitioner->builder, border,
                     "its sharding does not cut the array into pieces of that shape");
        return NULL;
    }
    if (is_entering)
        return take_apart(partitioner, held_piece(partitioner, held, *sharding), border->shape,
                          HELD_APART, NULL);
    return take_apart(partitioner, own_array(partitioner, held), border->shape, HELD_IN_PIECES,
                      &sharding);
}

/* See SPMD_PIECE. */
static Held **reveal_piece(Partitioner *partitioner, const HloInstruction *call)
{
    HloBuilder *builder = &partitioner->builder;
    const HloInstruction *operand = call->operands[0];
    Shape shape = operand->shape;
    Sharding sharding = sharding_without_terms(*chosen_shardings(partitioner, operand)[0]);
    HloInstruction *piece = held_piece(partitioner, partitioner->values[operand->id][0], sharding);
    Literal sizes = literal_create(
        builder->arena, shape_array(builder->arena, TYPE_S64, 1, &(int64_t){shape.rank}));
    HloPadDimension padding[MAX_RANK];
    for (int d = 0; d < shape.rank; d++) {
        int64_t size = shape.dims[d] / split_count(sharding.dims[d]);
        literal_set_integer(sizes, d, size);
        padding[d] = (HloPadDimension){.high = shape.dims[d] - size};
    }
    HloInstruction *results[] = {
        hlo_pad(builder, piece, build_scalar(builder, shape.type, 0), padding),
        hlo_convert(builder, hlo_constant(builder, sizes), TYPE_S32)};
    HloInstruction *pair = hlo_tuple(builder, 2, results);
    if (!shape_equal(pair->shape, call->shape)) {
        sweep_refuse(builder, call,
                     "its results must be like its operand, and an s32 for each size");
        return NULL;
    }
    return take_apart(partitioner, pair, call->shape, HELD_APART, NULL);
}

/* The barrier goes around each leaf as it is held. */
static Held **pass_barrier(Partitioner *partitioner, const HloInstruction *barrier)
{
    int count = shape_leaf_count(barrier->shape);
    Held **leaves = ARENA_ARRAY(partitioner->scratch, Held *, count);
    for (int i = 0; i < count; i++) {
        leaves[i] =
            ARENA_COPY(partitioner->scratch, partitioner->values[barrier->operands[0]->id][i], 1);
        leaves[i]->value = hlo_unary(&partitioner->builder, HLO_OPT_BARRIER, leaves[i]->value);
        leaves[i]->next = NULL;
    }
    return leaves;
}

static Held **join_leaves(Partitioner *partitioner, const HloInstruction *tuple)
{
    Held **leaves = ARENA_ARRAY(partitioner->scratch, Held *, shape_leaf_count(tuple->shape));
    for (int i = 0, next = 0; i < tuple->operand_count; i++)
        for (int leaf = 0, count = shape_leaf_count(tuple->operands[i]->shape); leaf < count;
             leaf++)
            leaves[next++] = partitioner->values[tuple->operands[i]->id][leaf];
    return leaves;
}

/* Builds what stands for one instruction, and returns how each leaf of its result is held. */
static Held **place(Partitioner *partitioner, const HloInstruction *instruction)
{
    HloOp op = instruction->op;
    if (op == HLO_TUPLE)
        return join_leaves(partitioner, instruction);
    if (op == HLO_GET_TUPLE_ELEMENT)
        return partitioner->values[instruction->operands[0]->id] +
               shape_first_leaf(instruction->operands[0]->shape, instruction->attributes.index);
    if (op == HLO_OPT_BARRIER)
        return pass_barrier(partitioner, instruction);

    bool is_inside = takes_from_region(partitioner, instruction);
    if (spmd_calls(instruction, SPMD_ENTER) && !is_inside)
        return cross_border(partitioner, instruction, true);
    if (spmd_has_target(instruction, SPMD_PIECE) && !is_inside)
        return reveal_piece(partitioner, instruction);
    if (op == HLO_CUSTOM_CALL &&
        strcmp(instruction->attributes.custom_call->target, SPMD_INSPECT) == 0)
        return copy_for(partitioner, instruction, HELD_APART);
    if (spmd_calls(instruction, SPMD_LEAVE) && !spmd_is_marked_manual(instruction))
        return cross_border(partitioner, instruction, false);
    if (match_control_flow(instruction) && !is_inside && involves(instruction, borders_region))
        return share_control(partitioner, instruction);
    if (is_inside || involves(instruction, belongs_in_region))
        return copy_for(partitioner, instruction, HELD_APART);

    if (spmd_calls(instruction, SPMD_CONSTRAINT) &&
        shape_equal(instruction->shape, instruction->operands[0]->shape))
        return partitioner->values[instruction->operands[0]->id];
    if (op == HLO_CONSTANT || op == HLO_IOTA || op == HLO_AFTER_ALL || op == HLO_REPLICA_ID ||
        hlo_op_is(op, IS_COLLECTIVE))
        return copy_for(partitioner, instruction, HELD_IN_PIECES);
    Held **leaves = partition_locally(partitioner, instruction);
    return leaves ? leaves : copy_for(partitioner, instruction, HELD_BY_LEADER);
}

static Shape shape_of_pieces(Arena *arena, Shape tree, Sharding *const **cursor)
{
    if (!shape_is_tuple(tree))
        return sharding_local_shape(arena, **(*cursor)++, tree);
    Shape *elements = ARENA_ARRAY(arena, Shape, tree.rank);
    for (int i = 0; i < tree.rank; i++)
        elements[i] = shape_of_pieces(arena, tree.elements[i], cursor);
    return shape_tuple(arena, tree.rank, elements);
}

static HloComputation *rebuild(const Partitioner *outer, const HloComputation *original,
                               Sharding *const *results)
{
    Partitioner partitioner = {outer->scratch,
                               outer->shardings,
                               outer->has_leader,
                               original,
                               hlo_builder_begin_callee(&outer->builder, original->name),
                               ARENA_ARRAY(outer->scratch, Held **, original->instructions.count)};
    HloBuilder *builder = &partitioner.builder;
    for (int i = 0; i < original->parameters.count; i++) {
        const HloInstruction *parameter = original->parameters.at[i];
        Sharding *const *shardings = chosen_shardings(&partitioner, parameter);
        Sharding *const *cursor = shardings;
        builder->location = parameter->location;
        HloInstruction *pieces =
            hlo_parameter(builder, shape_of_pieces(builder->arena, parameter->shape, &cursor));
        partitioner.values[parameter->id] =
            take_apart(&partitioner, pieces, parameter->shape, HELD_IN_PIECES, shardings);
    }
    for (int i = 0; i < original->instructions.count; i++) {
        const HloInstruction *instruction = original->instructions.at[i];
        builder->location = instruction->location;
        if (instruction->op != HLO_PARAMETER)
            partitioner.values[i] = place(&partitioner, instruction);
    }
    builder->computation->root = pieces_of(&partitioner, original->root, results);
    hlo_remove_dead(builder->computation);
    return builder->computation;
}

static void rebuild_entry(void *context)
{
    const Partitioner *outermost = context;
    HloModule *module = outermost->builder.computation->module;
    module->entry = rebuild(outermost, module->entry, outermost->shardings->results);
}

static void describe_ports(Arena *arena, int count, HloPort *ports, Sharding *const *shardings)
{
    for (int i = 0; i < count; i++) {
        shardings[i]->open = 0;
        ports[i].sharding = sharding_string(arena, *shardings[i]);
    }
}

Status spmd_partition(HloModule *module, const Grid *grid, bool *out_has_leader)
{
    for (int i = 0; i < module->computations.count; i++)
        hlo_remove_dead(module->computations.at[i]);
    Arena *scratch = arena_create_child(module->arena);
    Shardings shardings;
    TRY(spmd_propagate(scratch, module, grid, &shardings));
    Partitioner outermost = {scratch, &shardings, out_has_leader,
                             .builder = hlo_builder(module->entry)};
    TRY(hlo_builder_guard(&outermost.builder, rebuild_entry, &outermost));

    describe_ports(module->arena, module->parameter_port_count, module->parameter_ports,
                   shardings.parameters);
    describe_ports(module->arena, module->result_port_count, module->result_ports,
                   shardings.results);
    spmd_match_donations(scratch, module);
    arena_destroy(scratch);
    hlo_module_prune(module);
    return STATUS_OK;
}
