/* The ways in which groups read an array, carried from each op to its operands. */
#include "emit/view.h"
#include "fusion/grow/grower.h"
#include "fusion/strided.h"

enum { MOST_SEARCHED_USES = 8 };

void grower_add_use(Grower *grower, const HloInstruction *array, Use use)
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

int64_t grower_copies_made_by(const HloInstruction *user)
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
    use.permutes &= op == HLO_RESHAPE || (op == HLO_TRANSPOSE && grower_keeps_vectors(user));
    if (op == HLO_RESHAPE && !use.in_step)
        use.divisions += view_division_count(user);
    bool is_index = (op == HLO_GATHER || op == HLO_SCATTER) && operand == user->operand_count / 2;
    use.repeats |= (op == HLO_BROADCAST && !same_size && !is_shared) ||
                   (op == HLO_GATHER && operand == 0) || op == HLO_REDUCE_WINDOW ||
                   op == HLO_CONVOLUTION || (is_index && !takes_in_its_indices(grower, user));
    use.copies *= grower_copies_made_by(user);
    return use;
}

void grower_pass_use(Grower *grower, const HloInstruction *user, Use use)
{
    int targets = fusion_target_count(user);
    for (int i = 0; i < user->operand_count; i++) {
        if (i < targets)
            grower->nodes[user->operands[i]->id].is_pinned = true;
        else
            grower_add_use(grower, user->operands[i], use_through(grower, use, user, i));
    }
}

void grower_become_input(Grower *grower, const HloInstruction *instruction)
{
    const ArrayFacts *node = &grower->nodes[instruction->id];
    for (int i = 0; i < node->uses.count; i++)
        VECTOR_PUSH(grower->grouping->arena, &node->uses.at[i].group->inputs,
                    (GroupInput){instruction, node->uses.at[i].in_step});
}
