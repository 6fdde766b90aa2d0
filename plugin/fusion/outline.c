/* Turns each group into a computation, and calls it from where the group ended. */
#include <stdlib.h>

#include "fusion/grouping.h"
#include "hlo/build/builder.h"

/* A group's fusion, in terms of the old instructions. */
typedef struct {
    HloInstructions operands, outputs;
    HloComputation *body;
} Outline;

typedef struct {
    Grouping *grouping;
    Table *bodies;
    /* All by the old ids. */
    bool *escapes;
    const Group **member_of, **copied_for; /* the last group that each was seen in */
    HloInstruction **copies;
} Outliner;

static int compare_ids(const void *a, const void *b)
{
    return (*(HloInstruction *const *)a)->id - (*(HloInstruction *const *)b)->id;
}

static void sort_members(Group *group)
{
    HloInstruction **members = group->members.at;
    qsort((void *)members, group->members.count, sizeof(HloInstruction *), compare_ids);
    int count = 0;
    for (int i = 0; i < group->members.count; i++)
        if (count == 0 || members[count - 1] != members[i])
            members[count++] = members[i];
    group->members.count = count;
}

static void mark_escapes(Outliner *outliner, const Group *group)
{
    for (int i = 0; i < group->members.count; i++) {
        const HloInstruction *member = group->members.at[i];
        outliner->member_of[member->id] = group;
        int targets = fusion_target_count(member);
        for (int k = 0; k < member->operand_count; k++)
            if (k < targets || outliner->member_of[member->operands[k]->id] != group)
                outliner->escapes[member->operands[k]->id] = true;
    }
}

static HloInstruction *add_operand(Outliner *outliner, HloBuilder *builder, Outline *outline,
                                   HloInstruction *operand)
{
    VECTOR_PUSH(outliner->grouping->arena, &outline->operands, operand);
    return hlo_append(builder, (HloInstruction){HLO_PARAMETER, .shape = operand->shape,
                                                .attributes.index = outline->operands.count - 1});
}

static HloInstruction *copy_member(Outliner *outliner, HloBuilder *builder, Outline *outline,
                                   const Group *group, const HloInstruction *member)
{
    int targets = fusion_target_count(member);
    for (int k = targets; k < member->operand_count; k++) {
        HloInstruction *operand = member->operands[k];
        if (outliner->copied_for[operand->id] != group) {
            outliner->copied_for[operand->id] = group;
            outliner->copies[operand->id] = add_operand(outliner, builder, outline, operand);
        }
    }
    HloInstruction *copy = hlo_append(builder, *member);
    for (int k = 0; k < member->operand_count; k++)
        copy->operands[k] = k < targets ? builder->computation->parameters.at[k]
                                        : outliner->copies[member->operands[k]->id];
    outliner->copied_for[member->id] = group;
    return outliner->copies[member->id] = copy;
}

static bool is_same_body(const void *item, const void *key)
{
    return hlo_computation_equal(item, key);
}

static HloComputation *share_body(Outliner *outliner, HloComputation *body)
{
    uint64_t hash = hlo_computation_hash(body);
    HloComputation *known = table_find(outliner->bodies, hash, is_same_body, body);
    if (!known)
        table_insert(outliner->grouping->arena, outliner->bodies, hash, body);
    return known ? known : body;
}

static Outline outline_group(Outliner *outliner, const Group *group)
{
    Grouping *grouping = outliner->grouping;
    HloBuilder builder =
        hlo_builder(hlo_computation_create(grouping->computation->module, "fused"));
    Outline outline = {0};
    /* A target has a parameter to itself, so that reading it too shows as a second operand. */
    for (int k = 0; k < fusion_target_count(group->last); k++)
        add_operand(outliner, &builder, &outline, group->last->operands[k]);

    HloInstructions results = {0};
    for (int i = 0; i < group->members.count; i++) {
        HloInstruction *member = group->members.at[i];
        HloInstruction *copy = copy_member(outliner, &builder, &outline, group, member);
        if (copy->op == HLO_REDUCE) /* each that a rewrite has built has a reducer of its own */
            copy->callees[0] = share_body(outliner, copy->callees[0]);
        if (outliner->escapes[member->id] && grouping_owner(grouping, member) == group) {
            VECTOR_PUSH(grouping->arena, &outline.outputs, member);
            VECTOR_PUSH(grouping->arena, &results, copy);
        }
    }
    builder.computation->root =
        results.count == 1 ? results.at[0] : hlo_tuple(&builder, results.count, results.at);
    outline.body = share_body(outliner, builder.computation);
    return outline;
}

static void call_outline(HloBuilder *builder, const Group *group, Outline outline,
                         HloInstruction **replacements)
{
    for (int k = 0; k < outline.operands.count; k++)
        outline.operands.at[k] = replacements[outline.operands.at[k]->id];
    builder->location = group->hero->location;
    HloInstruction *fusion = hlo_append(
        builder, (HloInstruction){HLO_FUSION, .shape = outline.body->root->shape,
                                  .operand_count = outline.operands.count, .callee_count = 1,
                                  .operands = outline.operands.at, .callees = &outline.body});
    for (int k = 0; k < outline.outputs.count; k++)
        replacements[outline.outputs.at[k]->id] =
            outline.outputs.count == 1 ? fusion : hlo_tuple_element(builder, fusion, k);
}

static Group *group_ending_at(const Grouping *grouping, const HloInstruction *instruction)
{
    Group *group = grouping_owner(grouping, instruction);
    return group && group->last == instruction ? group : NULL;
}

static void find_escapes(Outliner *outliner)
{
    const Grouping *grouping = outliner->grouping;
    HloInstructions instructions = grouping->computation->instructions;
    for (int i = 0; i < instructions.count; i++) {
        Group *group = group_ending_at(grouping, instructions.at[i]);
        if (group) {
            sort_members(group);
            mark_escapes(outliner, group);
        }
        for (int k = 0; grouping->is_kept[i] && k < instructions.at[i]->operand_count; k++)
            outliner->escapes[instructions.at[i]->operands[k]->id] = true;
    }
    outliner->escapes[grouping->computation->root->id] = true;
}

void grouping_outline(Grouping *grouping, Table *bodies)
{
    Arena *arena = grouping->arena;
    HloComputation *computation = grouping->computation;
    HloInstructions old = computation->instructions;
    Outliner outliner = {grouping,
                         bodies,
                         ARENA_ARRAY(arena, bool, old.count),
                         ARENA_ARRAY(arena, const Group *, old.count),
                         ARENA_ARRAY(arena, const Group *, old.count),
                         ARENA_ARRAY(arena, HloInstruction *, old.count)};
    find_escapes(&outliner);

    /* Kept instructions are copied too, since the groups to come still read the old graph. */
    HloInstruction **replacements = ARENA_ARRAY(arena, HloInstruction *, old.count);
    computation->instructions = (HloInstructions){0};
    HloBuilder builder = hlo_builder(computation);
    for (int i = 0; i < old.count; i++) {
        const Group *group = group_ending_at(grouping, old.at[i]);
        if (group) {
            call_outline(&builder, group, outline_group(&outliner, group), replacements);
        } else if (grouping->is_kept[i]) {
            builder.location = NULL;
            HloInstruction *copy = replacements[i] = hlo_append(&builder, *old.at[i]);
            for (int k = 0; k < copy->operand_count; k++)
                copy->operands[k] = replacements[copy->operands[k]->id];
        }
    }
    computation->root = replacements[computation->root->id];
}
