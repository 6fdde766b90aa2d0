/* A computation's instructions, divided into the groups that will become its fusions. */
#pragma once

#include "base/table.h"
#include "fusion/fusion.h"

typedef struct Group Group;

/* An array that a group reads from memory. */
typedef struct {
    const HloInstruction *array;
    bool in_step; /* only ever at the position that the group's loops have reached */
} GroupInput;

struct Group {
    HloInstruction *last; /* the fusion takes its place */
    const HloInstruction *hero;
    FusionKind kind;
    HloInstructions members; /* in any order, and perhaps more than once */
    VECTOR(GroupInput) inputs;
    int size; /* how many members compute something */
    Group *merged_into;
    bool is_settled; /* it may no longer move to a later place */
};

typedef struct {
    Arena *arena;
    HloComputation *computation;
    /* By id: the group that stores the instruction for others, if any. Cheap instructions are also
     * members of each group that uses them. */
    Group **owners;
    bool *is_kept; /* by id: it stays in the computation as it is */
} Grouping;

enum { LARGEST_GROUP = 320 };

/* The array whose memory `array` is another name for. */
static inline const HloInstruction *under_reshapes(const HloInstruction *array)
{
    while (array->op == HLO_RESHAPE)
        array = array->operands[0];
    return array;
}

Grouping grouping_create(Arena *arena, HloComputation *computation);
/* A group that owns `last`, and has no other member yet. */
Group *grouping_add_group(Grouping *grouping, HloInstruction *last);
/* The group that now owns an instruction, or NULL. */
Group *grouping_owner(const Grouping *grouping, const HloInstruction *instruction);
/* Moves the members and the inputs of `earlier` to `later`. */
void grouping_join(Grouping *grouping, Group *earlier, Group *later);

/* Gives each array that must be stored a group, with all that is best computed on the way to it. */
void grouping_grow_groups(Grouping *grouping, const FusionTarget *target);
/* Joins groups that loop over the same space and share an array, giving them several outputs. */
void grouping_merge_groups(Grouping *grouping);
/* Replaces each group by a fusion. `bodies` holds the module's fusion computations so far. */
void grouping_outline(Grouping *grouping, Table *bodies);
/* Moves an update in place after the other readers of its target, where that saves a copy. */
void grouping_delay_updates(Arena *arena, HloComputation *computation);
