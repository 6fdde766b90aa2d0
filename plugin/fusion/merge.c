/* Joins groups that can share one sweep over memory: a producer and a consumer that reads it in
 * step, or two readers of one array.
 *
 * The earlier group moves down to the later one's place. That makes no cycle as long as nothing in
 * between has read its results, which is all that `is_settled` has to remember. */
#include "emit/reducer.h"
#include "fusion/grouping.h"

enum { MOST_INPUTS = 32 };

static bool can_share_loops(const Group *group)
{
    if (shape_is_tuple(group->hero->shape))
        return false;
    return group->kind == FUSION_MAP ||
           (group->kind == FUSION_REDUCE && reducer_of(group->hero).kind == REDUCER_MONOID);
}

static bool have_the_same_loops(const Group *a, const Group *b)
{
    Shape first = fusion_domain_of(a->hero), second = fusion_domain_of(b->hero);
    if (a->kind == FUSION_REDUCE && b->kind == FUSION_REDUCE)
        return shape_same_dims(first, second) &&
               int_list_equal(a->hero->attributes.dimensions, b->hero->attributes.dimensions);
    return shape_element_count(first) == shape_element_count(second);
}

static bool can_join(const Grouping *grouping, const Group *earlier, const Group *later)
{
    if (!earlier || earlier == later || earlier->is_settled || !can_share_loops(earlier) ||
        !have_the_same_loops(earlier, later) || earlier->size + later->size > LARGEST_GROUP ||
        earlier->inputs.count + later->inputs.count > MOST_INPUTS)
        return false;
    for (int i = 0; i < later->inputs.count; i++) {
        GroupInput input = later->inputs.at[i];
        if (grouping_owner(grouping, input.array) == earlier &&
            (!input.in_step || fusion_kind_of(input.array) != FUSION_MAP))
            return false;
    }
    return true;
}

/* Drops the inputs that a group now computes itself, and those that it lists twice. */
static void tidy_inputs(const Grouping *grouping, Group *group)
{
    int count = 0;
    for (int i = 0; i < group->inputs.count; i++) {
        GroupInput input = group->inputs.at[i];
        int same = 0;
        while (same < count && group->inputs.at[same].array != input.array)
            same++;
        if (same < count)
            group->inputs.at[same].in_step &= input.in_step;
        else if (grouping_owner(grouping, input.array) != group)
            group->inputs.at[count++] = input;
    }
    group->inputs.count = count;
}

static bool try_join(Grouping *grouping, Group *earlier, Group *later)
{
    while (earlier && earlier->merged_into)
        earlier = earlier->merged_into;
    if (!can_join(grouping, earlier, later))
        return false;
    grouping_join(grouping, earlier, later);
    tidy_inputs(grouping, later);
    if (earlier->kind == FUSION_REDUCE) {
        later->kind = FUSION_REDUCE;
        later->hero = earlier->hero;
    }
    return true;
}

/* `readers` holds, for each array, the last group that read it in step. */
static void join_neighbours(Grouping *grouping, Group *group, Group **readers)
{
    tidy_inputs(grouping, group);
    for (int i = 0; i < group->inputs.count; i++) {
        GroupInput input = group->inputs.at[i];
        if (input.in_step && (try_join(grouping, grouping_owner(grouping, input.array), group) ||
                              try_join(grouping, readers[input.array->id], group)))
            i = -1; /* the inputs have changed */
    }
    for (int i = 0; i < group->inputs.count; i++)
        if (group->inputs.at[i].in_step)
            readers[group->inputs.at[i].array->id] = group;
}

static void settle(const Grouping *grouping, const HloInstruction *array)
{
    Group *owner = grouping_owner(grouping, array);
    if (owner)
        owner->is_settled = true;
}

void grouping_merge_groups(Grouping *grouping)
{
    HloInstructions instructions = grouping->computation->instructions;
    Group **readers = ARENA_ARRAY(grouping->arena, Group *, instructions.count);
    for (int i = 0; i < instructions.count; i++) {
        Group *group = grouping->owners[i];
        if (group && can_share_loops(group))
            join_neighbours(grouping, group, readers);
        for (int k = 0; group && k < group->inputs.count; k++)
            settle(grouping, group->inputs.at[k].array);
        for (int k = 0; grouping->is_kept[i] && k < instructions.at[i]->operand_count; k++)
            settle(grouping, instructions.at[i]->operands[k]);
    }
}
