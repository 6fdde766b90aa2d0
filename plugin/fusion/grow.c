/* Decides, from the results back, whether each array is stored or is computed where it is used.
 *
 * An op joins its users' group if that computes each of its elements once. Otherwise, because it
 * has several readers or sits under a broadcast, it joins them all only if it is cheap, or if they
 * are a few neighbouring taps of one stencil. */
#include <math.h>

#include "base/integer.h"
#include "emit/element/element.h"
#include "emit/view.h"
#include "fusion/grouping.h"
#include "fusion/strided.h"
#include "hlo/analysis/contraction.h"

/* An array is cheap if each element costs at most CHEAP_COST, as element_op_cost() counts, and
 * reads little more than a stored copy would. Both limits are estimates. To fit them, time a chain
 * of ops with two readers, stored and then recomputed, as the chain and its inputs grow.
 * bench/compare.py shows what a change does to whole programs. */
enum { CHEAP_COST = 6 };
static const double cheap_read_ratio = 1.25;
/* What a stencil may spend on computing an array again, in operations and loads, to save storing it
 * and reading it back. To fit this estimate, time gradients of differences, stored and not. */
enum { STORING_COST = 12 };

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
    bool strays;    /* some of them do more than shift the index */
    bool is_factor; /* of a streamed product, whose few rows share one copy of the weights' code */
    bool permutes;  /* they are all reshapes, or transposes that a product's store can follow */
    /* Only views lie between the array and a product, in which it meets so many rows or columns. */
    int64_t partners;
    int64_t copies;
    int divisions; /* that reshapes may have put in the index */
} Use;

typedef struct {
    VECTOR(Use) uses;
    int user_count, window_count; /* the second counts those for which it pads a window */
    bool is_pinned;               /* something needs it in memory */
    bool is_updated;              /* it is the target of an update in place */
    bool ends_a_dot;              /* it is a library's dot, or the transpose that the dot stores */
    bool follows_product;         /* it could be computed as a product stores its sums */
    bool is_only_heir;            /* and is no larger, and nothing else needs those */
    int products;                 /* how many there are up to here */
    /* For each element, of computing it from the nearest arrays that are likely to be stored. */
    int64_t cost;
    double bytes_read;
    const HloInstruction *source; /* of those bytes, if one array holds them all */
    bool has_many_sources;
    bool is_formula; /* it is made of iotas and scalars alone */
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
        return instruction->attributes.convolution->is_product ||
               !grower->target->multiplies(instruction->operands[0]->shape.type,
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

/* A library's dot can store its result in any order at no cost. */
static bool transposes_a_dot(const Grower *grower, const HloInstruction *instruction)
{
    return !grower->target->generates_products && instruction->op == HLO_TRANSPOSE &&
           instruction->operands[0]->op == HLO_DOT &&
           grower->nodes[instruction->operands[0]->id].user_count == 1;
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
    case HLO_GATHER: return strided_is(instruction) ? 1 : STORING_COST + 1;
    case HLO_REDUCE:
    case HLO_REDUCE_WINDOW:
    case HLO_CONVOLUTION: return STORING_COST + 1;
    case HLO_CONSTANT:
    case HLO_IOTA: return 0;
    default: return view_is(instruction) ? 0 : element_op_cost(instruction);
    }
}

static void note_source(ArrayFacts *node, const ArrayFacts *operand)
{
    node->has_many_sources |= operand->has_many_sources ||
                              (node->source && operand->source && node->source != operand->source);
    node->source = node->source ? node->source : operand->source;
}

static void estimate(Grower *grower, const HloInstruction *instruction)
{
    ArrayFacts *node = &grower->nodes[instruction->id];
    double count = (double)shape_element_count(instruction->shape);
    node->cost = own_cost(instruction);
    node->is_formula = true;
    for (int i = 0; i < instruction->operand_count; i++) {
        const HloInstruction *operand = instruction->operands[i];
        const ArrayFacts *source = &grower->nodes[operand->id];
        node->is_formula &= source->is_formula || shape_element_count(operand->shape) == 1;
        if (i > 0 && operand == instruction->operands[i - 1])
            continue;
        if (i == 1 && strided_is(instruction))
            continue;
        bool follows = is_elemental(grower, operand) &&
                       (is_cheap(grower, operand) ||
                        (source->user_count == 1 && instruction->op != HLO_BROADCAST));
        double share = (double)shape_element_count(operand->shape) / count;
        node->bytes_read += (share < 1 ? share : 1) *
                            (follows ? source->bytes_read : type_size(operand->shape.type));
        if (follows || shape_element_count(operand->shape) > 1)
            note_source(node, follows ? source : &(ArrayFacts){.source = operand});
        if (follows)
            node->cost = min_int(node->cost + source->cost, INT32_MAX);
    }
}

/* Whether a product could store whole vectors through a transpose. It can lay its lanes along any
 * of its own dimensions, but not along a part of one. */
static bool keeps_vectors(const HloInstruction *transpose)
{
    const HloInstruction *source = transpose->operands[0];
    int last = transpose->shape.rank - 1;
    return fusion_kind_of(source) == FUSION_DOT ||
           (transpose->attributes.dimensions.at[last] == last &&
            transpose->shape.dims[last] % KIR_MAX_LANES == 0);
}

static void trace_products(Grower *grower, const HloInstruction *instruction)
{
    ArrayFacts *node = &grower->nodes[instruction->id];
    HloOp op = instruction->op;
    node->follows_product = fusion_kind_of(instruction) == FUSION_DOT;
    node->products = (instruction->id > 0 ? node[-1].products : 0) + node->follows_product;
    if (fusion_pads_window(instruction))
        grower->nodes[instruction->operands[0]->id].window_count++;
    if (!grower->target->generates_products || op == HLO_TUPLE ||
        !(fusion_keeps_position(op) || op == HLO_TRANSPOSE))
        return;
    for (int k = 0; k < instruction->operand_count; k++) {
        const HloInstruction *operand = instruction->operands[k];
        const ArrayFacts *source = &grower->nodes[operand->id];
        node->follows_product |= source->follows_product;
        node->is_only_heir |= (source->is_only_heir || fusion_kind_of(operand) == FUSION_DOT) &&
                              source->user_count == 1 &&
                              (op != HLO_TRANSPOSE || keeps_vectors(instruction)) &&
                              type_size(instruction->shape.type) <= type_size(operand->shape.type);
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

/* Indices that are a formula, and that each serve one element, tell the emitter how they move. */
static bool takes_in_its_indices(const Grower *grower, const HloInstruction *user)
{
    const HloInstruction *indices = user->operands[user->operand_count / 2];
    return strided_is(user) || (user->op == HLO_SCATTER && !has_long_windows(user)) ||
           (user->op == HLO_GATHER && grower->nodes[indices->id].is_formula &&
            shape_element_count(indices->shape) >= shape_element_count(user->shape));
}

/* How a use of `user` reaches through to one of its operands. */
static Use use_through(const Grower *grower, Use use, const HloInstruction *user, int operand)
{
    HloOp op = user->op;
    FusionKind kind = fusion_kind_of(user);
    bool is_domain = shape_same_dims(user->operands[operand]->shape, fusion_domain_of(user));
    bool is_shared =
        use.is_factor && shape_element_count(user->shape) <=
                             MOST_COPIES * shape_element_count(user->operands[operand]->shape);
    use.partners *= operand == 0 && (view_is(user) || op == HLO_DYNAMIC_SLICE);
    use.is_factor = op == HLO_MULTIPLY && fusion_terms_are_streamed(user);
    if (hlo_op_is(op, ELEMENTWISE) || op == HLO_BITCAST_CONVERT ||
        (op == HLO_DYNAMIC_UPDATE_SLICE && operand == 0) || (kind == FUSION_REDUCE && is_domain))
        return use;

    bool same_size = op == HLO_BROADCAST && shape_element_count(user->shape) ==
                                                shape_element_count(user->operands[0]->shape);
    /* Equal views agree wherever they stand, but other ops' indices depend on their operands. */
    uint64_t step = view_is(user) ? hlo_operation_hash(user) : (uint64_t)user->id << 8 | operand;
    use.path = hash_combine(use.path + 1, step);
    use.strays |= !(op == HLO_RESHAPE && use.in_step) && op != HLO_SLICE && op != HLO_PAD &&
                  op != HLO_CONCATENATE && op != HLO_DYNAMIC_UPDATE_SLICE;
    use.in_step &= op == HLO_RESHAPE || same_size;
    use.permutes &= op == HLO_RESHAPE || (op == HLO_TRANSPOSE && keeps_vectors(user));
    if (op == HLO_RESHAPE && !use.in_step)
        use.divisions += view_division_count(user);
    bool is_index = (op == HLO_GATHER || op == HLO_SCATTER) && operand == user->operand_count / 2;
    use.repeats |= (op == HLO_BROADCAST && !same_size && !is_shared) ||
                   (op == HLO_GATHER && operand == 0) || op == HLO_REDUCE_WINDOW ||
                   op == HLO_CONVOLUTION || (is_index && !takes_in_its_indices(grower, user));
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
            add_use(grower, user->operands[i], use_through(grower, use, user, i));
    }
}

/* A part of an array that is about to be overwritten is best taken out first. */
static bool reads_part_of_a_target(const Grower *grower, const HloInstruction *instruction)
{
    HloOp op = instruction->op;
    return (op == HLO_SLICE || op == HLO_DYNAMIC_SLICE || op == HLO_GATHER) &&
           grower->nodes[under_reshapes(instruction->operands[0])->id].is_updated;
}

/* One loop reads the array at a few shifts. What it is made from is then read from memory once,
 * however often it is computed. Several loops may, if it is made from a single array. */
static bool is_cheap_in_a_stencil(const Grower *grower, const HloInstruction *instruction)
{
    const ArrayFacts *node = &grower->nodes[instruction->id];
    bool is_shifted = false;
    for (int i = 0; i < node->uses.count; i++) {
        Use use = node->uses.at[i];
        if (use.strays || (node->has_many_sources && use.group != node->uses.at[0].group))
            return false;
        is_shifted |= !use.in_step;
    }
    double loads = node->bytes_read / type_size(instruction->shape.type);
    return is_shifted && (node->uses.count - 1) * ((double)node->cost + loads - 1) <= STORING_COST;
}

/* A product reads a view where it lies, but must pack anything else, and again for each block of
 * the other operand. That is worth it if there is only one, or if there is little to compute and
 * to read. */
static bool suits_packing(const Grower *grower, const HloInstruction *instruction, Use use)
{
    enum { FEW_PARTNERS = 256, MOST_PACKED_COST = 16 };
    const ArrayFacts *node = &grower->nodes[instruction->id];
    if (view_is(instruction) || instruction->op == HLO_DYNAMIC_SLICE)
        return true;
    double stored = type_size(instruction->shape.type);
    if (node->follows_product || (node->user_count > 1 && node->bytes_read >= stored))
        return false;
    return use.partners <= FEW_PARTNERS ||
           (node->cost <= MOST_PACKED_COST &&
            node->bytes_read <= cheap_read_ratio * fmax(stored, sizeof(float)));
}

static bool has_several_groups(const ArrayFacts *node)
{
    for (int i = 1; i < node->uses.count; i++)
        if (node->uses.at[i].group != node->uses.at[0].group)
            return true;
    return false;
}

/* A product's only heir is better stored in its place than computed several times from it. */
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
            use.divisions > MOST_DIVISIONS ||
            (use.partners > 0 && !suits_packing(grower, instruction, use)))
            return false;
        once &= !use.repeats;
    }
    return once || is_cheap_in_a_stencil(grower, instruction) ||
           (is_cheap(grower, instruction) && !(node->is_only_heir && has_several_groups(node)));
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

/* Products that are generated */

/* The group that alone reads a product, each element once, if the product can become its hero. They
 * run in the product's place if the group needs nothing later, and else in the group's, unless that
 * would keep the operands alive across another product. */
static Group *join_consumer(const Grower *grower, HloInstruction *product)
{
    enum { LARGEST_CONSUMER = 64 };
    const ArrayFacts *node = &grower->nodes[product->id];
    if (node->is_pinned || node->uses.count != 1 || !node->uses.at->permutes)
        return NULL;
    Group *group = node->uses.at->group;
    bool is_near = grower->nodes[group->last->id].products == node->products;
    if (group->kind != FUSION_MAP || shape_is_tuple(group->last->shape) ||
        group->size > LARGEST_CONSUMER || (!is_near && group->inputs.count > 0))
        return NULL;
    VECTOR_PUSH(grower->grouping->arena, &group->members, product);
    group->kind = FUSION_DOT, group->hero = product;
    if (!is_near)
        (grower->grouping->owners[product->id] = group)->last = product;
    return group;
}

static void read_from_memory(Grower *grower, Group *group, const HloInstruction *array)
{
    grower->nodes[array->id].is_pinned = true;
    VECTOR_PUSH(grower->grouping->arena, &group->inputs, (GroupInput){array, false});
}

/* A pad that is also read in other ways may be stored, and a group cannot both read and compute it.
 */
static bool is_made_for_windows(const Grower *grower, const HloInstruction *pad)
{
    return grower->nodes[pad->id].window_count == grower->nodes[pad->id].user_count;
}

/* A window reads its input many times over, and groups are multiplied where they lie. */
static void place_product(Grower *grower, HloInstruction *product)
{
    Group *group = join_consumer(grower, product);
    if (!group) {
        become_input(grower, product);
        group = grouping_add_group(grower->grouping, product);
    }
    Contraction contraction;
    contraction_describe(product, &contraction);
    bool has_groups = contraction_size(&contraction, AXIS_BATCH) > 1;
    for (ArrayRole side = ARRAY_LHS; side <= ARRAY_RHS; side++) {
        Use use = {group, hash_combine((uint64_t)product->id, side), .copies = 1,
                   .partners =
                       contraction_size(&contraction, side == ARRAY_LHS ? AXIS_COLUMN : AXIS_ROW)};
        HloInstruction *operand = product->operands[side];
        if (side == ARRAY_LHS && fusion_pads_window(product) &&
            is_made_for_windows(grower, operand)) {
            VECTOR_PUSH(grower->grouping->arena, &group->members, operand);
            add_use(grower, operand->operands[1], use);
            read_from_memory(grower, group, operand->operands[0]);
        } else if (product->op == HLO_CONVOLUTION && (side == ARRAY_LHS || has_groups)) {
            read_from_memory(grower, group, operand);
        } else {
            add_use(grower, operand, use);
        }
    }
}

/* Dots that a library takes */

/* How many of the views under a dot's operand its strides can stand for, down to `stop` at most. */
static int strided_depth(const Grower *grower, const HloInstruction *operand,
                         const HloInstruction *stop)
{
    int best = 0;
    const HloInstruction *view = operand;
    for (int depth = 1; depth <= MOST_STRIDED_VIEWS; depth++) {
        if (view == stop || !view_is(view) || transposes_a_dot(grower, view))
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

static void grow_dot(Grower *grower, Group *group)
{
    Arena *arena = grower->grouping->arena;
    HloInstruction *dot = group->last;
    group->kind = FUSION_DOT;
    if (dot->op == HLO_TRANSPOSE) {
        dot = dot->operands[0];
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
        for (int i = 0; i < depths[side]; i++, array = array->operands[0])
            VECTOR_PUSH(arena, &group->members, array);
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
        pass_use(grower, instruction, (Use){group, 0, true, .permutes = true, .copies = 1});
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
    } else if (!node->is_pinned && node->uses.count == 0) {
        return;
    } else if (fusion_kind_of(instruction) == FUSION_DOT && grower->target->generates_products) {
        place_product(grower, instruction);
    } else {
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
        grower.nodes[i].ends_a_dot = (instruction->op == HLO_DOT && !target->generates_products) ||
                                     transposes_a_dot(&grower, instruction);
        trace_products(&grower, instruction);
        if (is_elemental(&grower, instruction))
            estimate(&grower, instruction);
        for (int k = 0; k < fusion_target_count(instruction); k++)
            grower.nodes[under_reshapes(instruction->operands[k])->id].is_updated = true;
    }
    grower.nodes[grouping->computation->root->id].is_pinned = true;
    for (int i = instructions.count - 1; i >= 0; i--)
        place(&grower, instructions.at[i]);
}
