/* Rebuilds a program, op by op, as the one that each partition runs on its pieces. */
#include "hlo/analysis/match.h"
#include "hlo/build/phrases.h"
#include "hlo/build/sweep.h"
#include "passes/spmd/rebuild/partitioner.h"
#include "passes/spmd/steps.h"

/* A loop whose arrays have no more elements than this takes less time to run whole, on every
 * device, than the devices would take to meet in each trip. */
enum { SMALL_SIZE = 1 << 10 };

/* With no `shardings`, each leaf is whole in its group of `manual`. */
static HloInstruction *pieces_of(Partitioner *partitioner, const HloInstruction *original,
                                 Sharding *const *shardings, const Split *manual)
{
    int count = shape_leaf_count(original->shape);
    HloInstruction **pieces = ARENA_ARRAY(partitioner->scratch, HloInstruction *, count);
    for (int i = 0; i < count; i++) {
        Held *held = partitioner->values[original->id][i];
        pieces[i] = held_piece(partitioner, held,
                               shardings ? *shardings[i]
                                         : whole_sharding(partitioner, held->shape, manual));
    }
    return build_nested(&partitioner->builder, original->shape, &pieces);
}

/* The reverse: the leaves of `value`, which stands for an array or a tuple of `shape`. */
static Held **take_apart(Partitioner *partitioner, HloInstruction *value, Shape shape,
                         Sharding *const *shardings, const Split *manual)
{
    Shape flat = shape_flatten(partitioner->scratch, shape);
    HloInstructions values = {0};
    build_leaves(&partitioner->builder, value, &values);
    Held **leaves = ARENA_ARRAY(partitioner->scratch, Held *, flat.rank);
    for (int i = 0; i < flat.rank; i++)
        leaves[i] = held_create(partitioner, flat.elements[i],
                                shardings ? *shardings[i]
                                          : whole_sharding(partitioner, flat.elements[i], manual),
                                values.at[i]);
    return leaves;
}

static bool is_all_manual(const Split *manual)
{
    return manual && manual->count == manual->partition_count;
}

static bool must_run_once(const HloInstruction *instruction)
{
    if (hlo_op_is(instruction->op, IS_COLLECTIVE) || spmd_is_call_of(instruction, SPMD_INSPECT))
        return false;
    const HloSharding *sharding = instruction->sharding;
    return hlo_has_effect(instruction) || (instruction->op == HLO_CUSTOM_CALL && sharding &&
                                           sharding->kind == HLO_SHARDING_SINGLE);
}

/* Copies the instruction as it is. That is all that a manual one needs, and it is the last resort
 * for any other, whose operands are then gathered. */
static Held **run_whole(Partitioner *partitioner, const HloInstruction *instruction)
{
    const Split *manual = decision_for(partitioner, instruction)->manual;
    HloInstruction copy = *instruction;
    copy.operands = ARENA_ARRAY(partitioner->scratch, HloInstruction *, copy.operand_count);
    for (int i = 0; i < copy.operand_count; i++)
        copy.operands[i] = pieces_of(partitioner, instruction->operands[i], NULL, manual);
    HloInstruction *value = !is_all_manual(manual) && must_run_once(instruction)
                                ? build_once(partitioner, copy, manual)
                                : hlo_append(&partitioner->builder, copy);
    return take_apart(partitioner, value, copy.shape, NULL, manual);
}

static bool must_be_partitioned(const HloInstruction *instruction)
{
    return spmd_needs_partitioner(instruction) ||
           (shape_is_array(instruction->shape) &&
            shape_element_count(instruction->shape) > SMALL_SIZE);
}

static HloComputation *rebuild(const Partitioner *outer, const HloComputation *original,
                               Sharding *const *results);

/* A loop, a branch or a region. All partitions of a manual group go through it together. */
static Held **share_control(Partitioner *partitioner, const HloInstruction *instruction)
{
    const Decision *own = decision_for(partitioner, instruction);
    Sharding verdict = whole_sharding(partitioner, shape_scalar(TYPE_PRED), own->manual);
    bool is_loop = instruction->op == HLO_WHILE;
    HloInstruction shared = *instruction;
    shared.sharding = NULL;
    shared.callees = ARENA_ARRAY(partitioner->scratch, HloComputation *, shared.callee_count);
    for (int i = 0; i < shared.callee_count; i++)
        shared.callees[i] = rebuild(partitioner, instruction->callees[i],
                                    is_loop && i == 0 ? (Sharding *[]){&verdict} : own->leaves);
    if (is_loop && hlo_has_effect(&shared) && !hlo_has_effect(instruction) &&
        !spmd_involves(instruction, must_be_partitioned))
        return run_whole(partitioner, instruction);

    shared.operands = ARENA_ARRAY(partitioner->scratch, HloInstruction *, shared.operand_count);
    bool branches = instruction->op == HLO_CONDITIONAL;
    for (int i = 0; i < shared.operand_count; i++) {
        Sharding *const *shardings = NULL;
        if (!branches || i > 0) {
            const HloComputation *callee = instruction->callees[branches ? i - 1 : 0];
            int parameter = callee->parameters.at[branches ? 0 : i]->id;
            shardings = partitioner->shardings->decisions[callee->id][parameter].leaves;
        }
        shared.operands[i] =
            pieces_of(partitioner, instruction->operands[i], shardings, own->manual);
    }
    return take_apart(partitioner, hlo_build(&partitioner->builder, shared), instruction->shape,
                      own->leaves, NULL);
}

/* A piece of the array outside a manual region is a piece of one of the arrays inside it. */
static Held **cross_border(Partitioner *partitioner, const HloInstruction *border)
{
    Arena *scratch = partitioner->scratch;
    const Decision *own = decision_for(partitioner, border);
    bool is_entering = spmd_calls(border, SPMD_ENTER);
    const HloInstruction *inner = is_entering ? border : border->operands[0];
    Sharding inside = sharding_copy(scratch, *decision_for(partitioner, inner)->leaves[0]);
    Sharding outside = sharding_copy(scratch, own->border);
    inside.terms = NULL;
    for (int d = 0; d < inside.rank; d++) {
        const Split *manual = outside.dims[d];
        int count = split_count(inside.dims[d]);
        bool fits = inner->shape.dims[d] % count == 0 &&
                    count <= outside.partition_count / split_count(manual);
        outside.dims[d] = fits ? split_join(scratch, manual, inside.dims[d]) : manual;
        if (!fits || !sharding_is_valid(scratch, outside)) {
            outside.dims[d] = manual;
            inside.dims[d] = NULL;
        }
    }
    HloInstruction *piece = held_piece(partitioner, held_operand(partitioner, border, 0),
                                       is_entering ? outside : inside);
    return take_apart(partitioner, piece, border->shape,
                      (Sharding *[]){is_entering ? &inside : &outside}, NULL);
}

/* See SPMD_PIECE. */
static Held **reveal_piece(Partitioner *partitioner, const HloInstruction *call)
{
    HloBuilder *builder = &partitioner->builder;
    Held *held = held_operand(partitioner, call, 0);
    Shape shape = held->shape;
    Sharding sharding =
        sharding_without_terms(*decision_for(partitioner, call->operands[0])->leaves[0]);
    Literal sizes = literal_create(
        builder->arena, shape_array(builder->arena, TYPE_S64, 1, &(int64_t){shape.rank}));
    HloPadDimension padding[MAX_RANK];
    for (int d = 0; d < shape.rank; d++) {
        if (shape.dims[d] % split_count(sharding.dims[d]))
            sharding = sharding_with_split(partitioner->scratch, sharding, d, NULL);
        int64_t size = split_size(sharding.dims[d], shape.dims[d]);
        literal_set_integer(sizes, d, size);
        padding[d] = (HloPadDimension){.high = shape.dims[d] - size};
    }
    HloInstruction *piece = held_piece(partitioner, held, sharding);
    HloInstruction *results[] = {
        hlo_pad(builder, piece, build_scalar(builder, shape.type, 0), padding),
        hlo_convert(builder, hlo_constant(builder, sizes), TYPE_S32)};
    HloInstruction *pair = hlo_tuple(builder, 2, results);
    if (!shape_equal(pair->shape, call->shape))
        sweep_refuse(builder, call,
                     "its results must be like its operand, and an s32 for each size");
    return take_apart(partitioner, pair, call->shape, NULL,
                      decision_for(partitioner, call)->manual);
}

/* See SPMD_STAND_IN. */
static Held **stand_in(Partitioner *partitioner, const HloInstruction *call)
{
    Shape flat = shape_flatten(partitioner->scratch, call->shape);
    Held **leaves = ARENA_ARRAY(partitioner->scratch, Held *, flat.rank);
    for (int i = 0; i < flat.rank; i++) {
        Sharding sharding = *decision_for(partitioner, call)->leaves[i];
        Shape piece = sharding_local_shape(partitioner->builder.arena, sharding, flat.elements[i]);
        if (!shape_is_array(piece))
            sweep_refuse(&partitioner->builder, call, "it must give arrays");
        leaves[i] = held_create(partitioner, flat.elements[i], sharding,
                                build_zeros(&partitioner->builder, piece));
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

/* A barrier goes around all its leaves at once, and a constraint leaves its value in one form. */
static Held **pass_through(Partitioner *partitioner, const HloInstruction *instruction)
{
    Sharding *const *shardings = decision_for(partitioner, instruction)->leaves;
    HloInstruction *value = pieces_of(partitioner, instruction->operands[0], shardings, NULL);
    if (instruction->op == HLO_OPT_BARRIER)
        value = hlo_unary(&partitioner->builder, HLO_OPT_BARRIER, value);
    return take_apart(partitioner, value, instruction->shape, shardings, NULL);
}

static Held **compute(Partitioner *partitioner, const HloInstruction *instruction)
{
    const Decision *own = decision_for(partitioner, instruction);
    HloOp op = instruction->op;
    Shape shape = instruction->shape;
    Held **leaves;
    if (own->factors.array_count && (op == HLO_IOTA || op == HLO_BROADCAST)) {
        Held *held = held_create(partitioner, shape, sharding_without_terms(*own->leaves[0]), NULL);
        held->recipe = instruction;
        return ARENA_COPY(partitioner->scratch, &held, 1);
    }
    if (op == HLO_RESHAPE && !match_empty(shape) && !shape.bounded &&
        !instruction->operands[0]->shape.bounded)
        leaves =
            build_reshape(partitioner, instruction, choose_reshape_cut(partitioner, instruction));
    else if (own->factors.array_count && !must_run_once(instruction))
        leaves = build_cut(partitioner, instruction, choose_cut(partitioner, instruction));
    else
        leaves = run_whole(partitioner, instruction);
    for (int i = 0, count = shape_leaf_count(shape); i < count; i++)
        held_settle(partitioner, leaves[i], *own->leaves[i]);
    return leaves;
}

/* Builds what stands for one instruction, and returns how each leaf of its result is held. */
static Held **place(Partitioner *partitioner, const HloInstruction *instruction)
{
    const Decision *own = decision_for(partitioner, instruction);
    HloOp op = instruction->op;
    if (op == HLO_TUPLE)
        return join_leaves(partitioner, instruction);
    if (op == HLO_GET_TUPLE_ELEMENT)
        return partitioner->values[instruction->operands[0]->id] +
               shape_first_leaf(instruction->operands[0]->shape, instruction->attributes.index);
    if (own->border.partition_count)
        return cross_border(partitioner, instruction);
    if (spmd_has_target(instruction, SPMD_PIECE))
        return reveal_piece(partitioner, instruction);
    if (spmd_is_call_of(instruction, SPMD_STAND_IN))
        return stand_in(partitioner, instruction);
    if (is_all_manual(own->manual))
        return run_whole(partitioner, instruction);
    if (op == HLO_OPT_BARRIER || op == HLO_COPY)
        return pass_through(partitioner, instruction);
    if (match_control_flow(instruction) || op == HLO_CALL)
        return share_control(partitioner, instruction);
    return compute(partitioner, instruction);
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
    Partitioner partitioner = {outer->scratch, outer->shardings, original,
                               hlo_builder_begin_callee(&outer->builder, original->name),
                               ARENA_ARRAY(outer->scratch, Held **, original->instructions.count)};
    HloBuilder *builder = &partitioner.builder;
    for (int i = 0; i < original->parameters.count; i++) {
        const HloInstruction *parameter = original->parameters.at[i];
        Sharding *const *shardings = decision_for(&partitioner, parameter)->leaves;
        Sharding *const *cursor = shardings;
        builder->location = parameter->location;
        HloInstruction *pieces =
            hlo_parameter(builder, shape_of_pieces(builder->arena, parameter->shape, &cursor));
        partitioner.values[parameter->id] =
            take_apart(&partitioner, pieces, parameter->shape, shardings, NULL);
    }
    for (int i = 0; i < original->instructions.count; i++) {
        const HloInstruction *instruction = original->instructions.at[i];
        builder->location = instruction->location;
        if (instruction->op != HLO_PARAMETER)
            partitioner.values[i] = place(&partitioner, instruction);
    }
    builder->computation->root = pieces_of(&partitioner, original->root, results, NULL);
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
        ports[i].sharding = hlo_sharding_tiled(arena, *shardings[i]);
    }
}

Status spmd_partition(HloModule *module, const Grid *grid)
{
    Arena *scratch = arena_create_child(module->arena);
    Shardings shardings;
    TRY(spmd_propagate(scratch, module, grid, &shardings));
    Partitioner outermost = {scratch, &shardings, .builder = hlo_builder(module->entry)};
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
