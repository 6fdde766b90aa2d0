/* Groups, and the order of the steps that turn them into fusions. */
#include "fusion/grouping.h"

Grouping grouping_create(Arena *arena, HloComputation *computation)
{
    int count = computation->instructions.count;
    return (Grouping){arena, computation, ARENA_ARRAY(arena, Group *, count),
                      ARENA_ARRAY(arena, bool, count)};
}

Group *grouping_add_group(Grouping *grouping, HloInstruction *last)
{
    Group *group = grouping->owners[last->id] = ARENA_NEW(grouping->arena, Group);
    *group = (Group){last, last, fusion_kind_of(last), .size = 1};
    VECTOR_PUSH(grouping->arena, &group->members, last);
    return group;
}

Group *grouping_owner(const Grouping *grouping, const HloInstruction *instruction)
{
    Group *group = grouping->owners[instruction->id];
    while (group && group->merged_into)
        group = group->merged_into;
    return grouping->owners[instruction->id] = group;
}

void grouping_join(Grouping *grouping, Group *earlier, Group *later)
{
    for (int i = 0; i < earlier->members.count; i++)
        VECTOR_PUSH(grouping->arena, &later->members, earlier->members.at[i]);
    for (int i = 0; i < earlier->inputs.count; i++)
        VECTOR_PUSH(grouping->arena, &later->inputs, earlier->inputs.at[i]);
    later->size += earlier->size;
    earlier->merged_into = later;
}

Status fusion_run(HloModule *module, const FusionTarget *target, const PassObserver *observer)
{
    TRY(fusion_prepare(module, target));
    TRY(passes_observe(observer, "prepare-fusion", module));

    Arena *arena = arena_create_child(module->arena);
    Table bodies = {0};
    int count;
    HloComputation **scopes = fusion_scopes(arena, module, &count);
    for (int i = 0; i < count; i++) {
        Grouping grouping = grouping_create(arena, scopes[i]);
        grouping_grow_groups(&grouping, target);
        grouping_merge_groups(&grouping);
        grouping_outline(&grouping, &bodies);
        grouping_delay_updates(arena, scopes[i]);
    }
    arena_destroy(arena);
    hlo_module_prune(module);
    return passes_observe(observer, "fuse", module);
}
