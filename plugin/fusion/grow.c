/* Decides, from the results back, whether each array is stored or is computed where it is used.
 *
 * An op joins its users' group if that computes each of its elements once. Otherwise, because it
 * has several readers or sits under a broadcast, it joins them all only if it is cheap. */
#include "base/integer.h"
#include "emit/element/element.h"
#include "emit/view.h"
#include "fusion/grouping.h"

/* An array is cheap if each element costs at most CHEAP_COST, as element_op_cost() counts, and
 * reads little more than a stored copy would. Both limits are estimates. To fit them, time a chain
 * of ops with two readers, stored and then recomputed, as the chain and its inputs grow.
 * bench/compare.py shows what a change does to whole programs. */
enum { CHEAP_COST = 6 };
static const double cheap_read_ratio = 1.25;

enum {
    TINY_COUNT = 16,  /* elements, of an array that is not worth a kernel to save reading */
    MOST_COPIES = 32, /* of an op's code, under unrolled reductions and tilings */
    /* In one index. From about ten on, the time that NVRTC takes can double with each. */
    MOST_DIVISIONS = 8,
    MOST_CONCATENATED = 16,
    MOST_SEARCHED_USES = 8,
    MOST_STRIDED_VIEWS = 16, /* under a dot's operand: each depth is tried afresh */
};

/* One way in which a group reads an array. */
typedef struct {
    Group *group;
    uint64_t path;  /* a hash of the ops that change the index on the way from the group's loops */
    bool in_step;   /* none of them changes the row-major position */
    bool repeats;   /* elements are read many times over */
    bool is_factor; /* of a streamed product, whose few rows share one copy of the weights' code */
    int64_t copies;
    int divisions; /* that reshapes may have put in the index */
} Use;

typedef struct {
    VECTOR(Use) uses;
    int user_count;
    bool is_pinned;  /* something needs it in memory */
    bool is_updated; /* it is the target of an update in place */
    bool ends_a_dot; /* it is a dot, or what a dot's fusion does to its result */
    /* For each element, of computing it from the nearest arrays that are likely to be stored. */
    int64_t cost;
    double bytes_read;
} ArrayFacts;

typedef struct {
    Grouping *grouping;
    const FusionTarget *target;
    ArrayFacts *nodes;
} Grower;

static bool is_fusible(const Grower *grower, const HloInstruction *instruction)
{
    switch (instruction->op) {
    case HLO_CONSTANT: return shape_element_count(instruction->shape) == 1;
    case HLO_CONCATENATE: return instruction->operand_count <= MOST_CONCATENATED;
    case HLO_CONVOLUTION:
        return !grower->target->multiplies(instruction->operands[0]->shape.type,
                                           instruction->operands[1]->shape.type,
                                           instruction->shape.type);
    case HLO_BITCAST_CONVERT:
    case HLO_CUMULATIVE:
    case HLO_DOT:
    case HLO_IOTA:
    case HLO_REDUCE:
    case HLO_REDUCE_WINDOW:
    case HLO_SCATTER: return true;
    default:
        return hlo_op_is(instruction->op, ELEMENTWISE) || hlo_op_is(instruction->op, MOVES_DATA);
    }
}

/* A dot can store its result in any order at no cost. */
static bool transposes_a_dot(const Grower *grower, const HloInstruction *instruction)
{
    return instruction->op == HLO_TRANSPOSE && instruction->operands[0]->op == HLO_DOT &&
           grower->nodes[instruction->operands[0]->id].user_count == 1;
}

/* If `instruction` adds a dot to an array that is in memory anyway, and of no other use, returns
 * which operand the dot is. Otherwise, -1. */
static int accumulated_side(const Grower *grower, const HloInstruction *instruction)
{
    ElementType part = type_real_part(instruction->shape.type);
    if (instruction->op != HLO_ADD || !grower->target->dots_accumulate ||
        (part != TYPE_F32 && part != TYPE_F64))
        return -1;
    for (int side = 1; side >= 0; side--) {
        const HloInstruction *dot = instruction->operands[side];
        const HloInstruction *total = instruction->operands[!side];
        if ((dot->op == HLO_DOT || transposes_a_dot(grower, dot)) &&
            (total->op == HLO_GET_TUPLE_ELEMENT || grower->nodes[total->id].ends_a_dot) &&
            grower->nodes[dot->id].user_count == 1 && grower->nodes[total->id].user_count == 1)
            return side;
    }
    return -1;
}

/* Whether it can be computed at any one index, inside another op's loops. */
static bool is_elemental(const Grower *grower, const HloInstruction *instruction)
{
    return is_fusible(grower, instruction) && fusion_kind_of(instruction) == FUSION_MAP &&
           !shape_is_tuple(instruction->shape) && !grower->nodes[instruction->id].ends_a_dot;
}

/* These cost nothing wherever they are, and are never worth reading from memory. */
static bool is_free(const HloInstruction *instruction)
{
    HloOp op = instruction->op;
    return op == HLO_CONSTANT || op == HLO_IOTA || op == HLO_BROADCAST || op == HLO_RESHAPE;
}

static bool is_cheap(const Grower *grower, const HloInstruction *instruction)
{
    const ArrayFacts *node = &grower->nodes[instruction->id];
    double bytes_stored = (double)max_int(type_size(instruction->shape.type), sizeof(float));
    return node->cost <= CHEAP_COST && (node->bytes_read <= cheap_read_ratio * bytes_stored ||
                                        shape_element_count(instruction->shape) <= TINY_COUNT);
}

/* Estimates, from the parameters forward */

static int64_t own_cost(const HloInstruction *instruction)
{
    int last = instruction->shape.rank - 1;
    switch (instruction->op) {
    case HLO_TRANSPOSE: return instruction->attributes.dimensions.at[last] == last ? 0 : CHEAP_COST;
    case HLO_GATHER:
    case HLO_REDUCE:
    case HLO_REDUCE_WINDOW:
    case HLO_CONVOLUTION: return CHEAP_COST + 1;
    case HLO_CONSTANT:
    case HLO_IOTA: return 0;
    default: return view_is(instruction) ? 0 : element_op_cost(instruction);
    }
}

static void estimate(Grower *grower, const HloInstruction *instruction)
{
    ArrayFacts *node = &grower->nodes[instruction->id];
    double count = (double)shape_element_count(instruction->shape);
    node->cost = own_cost(instruction);
    for (int i = 0; i < instruction->operand_count; i++) {
        const HloInstruction *operand = instruction->operands[i];
        const ArrayFacts *source = &grower->nodes[operand->id];
        if (i > 0 && operand == instruction->operands[i - 1])
            continue;
        bool follows = is_elemental(grower, operand) &&
                       (is_cheap(grower, operand) ||
                        (source->user_count == 1 && instruction->op != HLO_BROADCAST));
        double share = (double)shape_element_count(operand->shape) / count;
        node->bytes_read += (share < 1 ? share : 1) *
                            (follows ? source->bytes_read : type_size(operand->shape.type));
        if (follows)
            node->cost = min_int(node->cost + source->cost, INT32_MAX);
    }
}

/* Uses */

static void add_use(Grower *grower, const HloInstruction *array, Use use)
{
    ArrayFacts *node = &grower->nodes[array->id];
    if (shape_element_count(array->shape) == 1)
        use = (Use){use.group, 0, use.in_step, .copies = 1};
    for (int i = (int)max_int(0, node->uses.count - MOST_SEARCHED_USES); i < node->uses.count;
         i++) {
        Use *known = &node->uses.at[i];
        if (known->group == use.group && known->path == use.path) {
            known->in_step &= use.in_step;
            return;
        }
    }
    VECTOR_PUSH(grower->grouping->arena, &node->uses, use);
}

/* How many times the code for one element of `user` holds that of the same operand, at most. */
static int64_t copies_made_by(const HloInstruction *user)
{
    if (user->op == HLO_REDUCE && fusion_kind_of(user) == FUSION_MAP)
        return hlo_fold_length(user);
    int64_t most = 1;
    for (int i = 0; user->op == HLO_CONCATENATE && i < user->operand_count; i++) {
        int64_t count = 0;
        for (int k = i; k < user->operand_count; k++)
            count += user->operands[k] == user->operands[i];
        most = max_int(most, count);
    }
    return most;
}

/* Whether an index of a scatter serves more than one update. */
static bool has_long_windows(const HloInstruction *scatter)
{
    int count = scatter->operand_count / 2;
    return shape_element_count(scatter->operands[count + 1]->shape) *
               scatter->attributes.indexing->index_map.count >
           shape_element_count(scatter->operands[count]->shape);
}

/* How a use of `user` reaches through to one of its operands. */
static Use use_through(Use use, const HloInstruction *user, int operand)
{
    HloOp op = user->op;
    FusionKind kind = fusion_kind_of(user);
    bool is_domain = shape_same_dims(user->operands[operand]->shape, fusion_domain_of(user));
    bool is_shared =
        use.is_factor && shape_element_count(user->shape) <=
                             MOST_COPIES * shape_element_count(user->operands[operand]->shape);
    use.is_factor = op == HLO_MULTIPLY && fusion_terms_are_streamed(user);
    if (hlo_op_is(op, ELEMENTWISE) || op == HLO_BITCAST_CONVERT ||
        (op == HLO_DYNAMIC_UPDATE_SLICE && operand == 0) || (kind == FUSION_REDUCE && is_domain))
        return use;

    bool same_size = op == HLO_BROADCAST && shape_element_count(user->shape) ==
                                                shape_element_count(user->operands[0]->shape);
    /* Equal views agree wherever they stand, but other ops' indices depend on their operands. */
    uint64_t step = view_is(user) ? hlo_operation_hash(user) : (uint64_t)user->id << 8 | operand;
    use.path = hash_combine(use.path + 1, step);
    use.in_step &= op == HLO_RESHAPE || same_size;
    if (op == HLO_RESHAPE && !use.in_step)
        use.divisions += view_division_count(user);
    use.repeats |=
        (op == HLO_BROADCAST && !same_size && !is_shared) || op == HLO_GATHER ||
        op == HLO_REDUCE_WINDOW || op == HLO_CONVOLUTION ||
        (op == HLO_SCATTER && operand == user->operand_count / 2 && has_long_windows(user));
    use.copies *= copies_made_by(user);
    return use;
}

static void pass_use(Grower *grower, const HloInstruction *user, Use use)
{
    int targets = fusion_target_count(user);
    for (int i = 0; i < user->operand_count; i++) {
        if (i < targets)
            grower->nodes[user->operands[i]->id].is_pinned = true;
        else
            add_use(grower, user->operands[i], use_through(use, user, i));
    }
}

/* A part of an array that is about to be overwritten is best taken out first. */
static bool reads_part_of_a_target(const Grower *grower, const HloInstruction *instruction)
{
    HloOp op = instruction->op;
    return (op == HLO_SLICE || op == HLO_DYNAMIC_SLICE || op == HLO_GATHER) &&
           grower->nodes[under_reshapes(instruction->operands[0])->id].is_updated;
}

static bool joins_its_users(const Grower *grower, const HloInstruction *instruction)
{
    const ArrayFacts *node = &grower->nodes[instruction->id];
    if (node->is_pinned || !is_elemental(grower, instruction) ||
        reads_part_of_a_target(grower, instruction))
        return false;
    bool once = node->uses.count == 1;
    int64_t copies = copies_made_by(instruction);
    for (int i = 0; i < node->uses.count; i++) {
        Use use = node->uses.at[i];
        if (use.group->size >= LARGEST_GROUP || use.copies * copies > MOST_COPIES ||
            use.divisions > MOST_DIVISIONS)
            return false;
        once &= !use.repeats;
    }
    return once || is_cheap(grower, instruction);
}

static void join_users(Grower *grower, HloInstruction *instruction)
{
    const ArrayFacts *node = &grower->nodes[instruction->id];
    for (int i = 0; i < node->uses.count; i++) {
        Group *group = node->uses.at[i].group;
        if (group->members.at[group->members.count - 1] != instruction) {
            VECTOR_PUSH(grower->grouping->arena, &group->members, instruction);
            group->size += instruction->op != HLO_CONSTANT && instruction->op != HLO_BROADCAST;
        }
        pass_use(grower, instruction, node->uses.at[i]);
    }
}

static void become_input(Grower *grower, const HloInstruction *instruction)
{
    const ArrayFacts *node = &grower->nodes[instruction->id];
    for (int i = 0; i < node->uses.count; i++)
        VECTOR_PUSH(grower->grouping->arena, &node->uses.at[i].group->inputs,
                    (GroupInput){instruction, node->uses.at[i].in_step});
}

static void keep(Grower *grower, const HloInstruction *instruction)
{
    grower->grouping->is_kept[instruction->id] = true;
    for (int i = 0; i < instruction->operand_count; i++)
        grower->nodes[instruction->operands[i]->id].is_pinned = true;
}

/* Dots */

static bool shifts_a_view(const Grower *grower, const HloInstruction *instruction)
{
    return instruction->op == HLO_DYNAMIC_SLICE && grower->target->dots_take_shifts &&
           !reads_part_of_a_target(grower, instruction);
}

/* How many of the views under a dot's operand its strides can stand for, down to `stop` at most. */
static int strided_depth(const Grower *grower, const HloInstruction *operand,
                         const HloInstruction *stop)
{
    int best = 0;
    const HloInstruction *view = operand;
    for (int depth = 1; depth <= MOST_STRIDED_VIEWS; depth++) {
        if (view == stop || !(view_is(view) || shifts_a_view(grower, view)) ||
            transposes_a_dot(grower, view))
            break;
        StridedView strided;
        if (view_strides(grower->grouping->arena, operand, depth, &strided))
            best = depth;
        view = view->operands[0];
    }
    return best;
}

static const HloInstruction *under_views(const HloInstruction *array, int depth)
{
    return depth == 0 ? array : under_views(array->operands[0], depth - 1);
}

static void read_from_memory(Grower *grower, Group *group, const HloInstruction *array)
{
    grower->nodes[array->id].is_pinned = true;
    VECTOR_PUSH(grower->grouping->arena, &group->inputs, (GroupInput){array, false});
}

static void grow_dot(Grower *grower, Group *group)
{
    Arena *arena = grower->grouping->arena;
    HloInstruction *dot = group->last;
    group->kind = FUSION_DOT;
    while (dot->op != HLO_DOT) {
        int side = dot->op == HLO_ADD ? accumulated_side(grower, dot) : 0;
        if (dot->op == HLO_ADD)
            read_from_memory(grower, group, dot->operands[!side]);
        dot = dot->operands[side];
        VECTOR_PUSH(arena, &group->members, dot);
    }
    /* An array that one side reads from memory must not be a member on the other side's behalf. */
    int depths[2] = {strided_depth(grower, dot->operands[0], NULL), 0};
    for (int round = 1; round <= 3; round++) {
        int side = round % 2;
        const HloInstruction *other = under_views(dot->operands[!side], depths[!side]);
        depths[side] = strided_depth(grower, dot->operands[side], other);
    }
    for (int side = 0; side < 2; side++) {
        HloInstruction *array = dot->operands[side];
        for (int i = 0; i < depths[side]; i++, array = array->operands[0]) {
            VECTOR_PUSH(arena, &group->members, array);
            for (int k = 1; k < array->operand_count; k++)
                read_from_memory(grower, group, array->operands[k]);
        }
        read_from_memory(grower, group, array);
    }
}

/* The sweep */

static void start_group(Grower *grower, HloInstruction *instruction)
{
    Group *group = grouping_add_group(grower->grouping, instruction);
    group->is_settled = reads_part_of_a_target(grower, instruction);
    for (int i = 0; i < fusion_target_count(instruction); i++)
        VECTOR_PUSH(grower->grouping->arena, &group->inputs,
                    (GroupInput){instruction->operands[i], false});
    if (grower->nodes[instruction->id].ends_a_dot)
        grow_dot(grower, group);
    else
        pass_use(grower, instruction, (Use){group, 0, true, .copies = 1});
}

static void place(Grower *grower, HloInstruction *instruction)
{
    const ArrayFacts *node = &grower->nodes[instruction->id];
    if (!is_fusible(grower, instruction)) {
        become_input(grower, instruction);
        keep(grower, instruction);
    } else if (is_free(instruction)) {
        join_users(grower, instruction);
        if (node->is_pinned && (instruction->op == HLO_CONSTANT || instruction->op == HLO_RESHAPE))
            keep(grower, instruction);
        else if (node->is_pinned)
            start_group(grower, instruction);
    } else if (joins_its_users(grower, instruction)) {
        join_users(grower, instruction);
    } else if (node->is_pinned || node->uses.count > 0) {
        become_input(grower, instruction);
        start_group(grower, instruction);
    }
}

void grouping_grow_groups(Grouping *grouping, const FusionTarget *target)
{
    HloInstructions instructions = grouping->computation->instructions;
    Grower grower = {grouping, target,
                     ARENA_ARRAY(grouping->arena, ArrayFacts, instructions.count)};
    int *user_counts = hlo_count_uses(grouping->arena, grouping->computation);
    for (int i = 0; i < instructions.count; i++) {
        const HloInstruction *instruction = instructions.at[i];
        grower.nodes[i].user_count = user_counts[i];
        grower.nodes[i].ends_a_dot = instruction->op == HLO_DOT ||
                                     transposes_a_dot(&grower, instruction) ||
                                     accumulated_side(&grower, instruction) >= 0;
        if (is_elemental(&grower, instruction))
            estimate(&grower, instruction);
        for (int k = 0; k < fusion_target_count(instruction); k++)
            grower.nodes[under_reshapes(instruction->operands[k])->id].is_updated = true;
    }
    grower.nodes[grouping->computation->root->id].is_pinned = true;
    for (int i = instructions.count - 1; i >= 0; i--)
        place(&grower, instructions.at[i]);
}
