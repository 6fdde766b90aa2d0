/* The steps of spmd_prepare(). Each is described at the top of its own file. */
#pragma once

#include "hlo/sharding/sharding.h"
#include "passes/spmd/spmd.h"

/* XLA's custom calls that say how a value is sharded, and take it in and out of a manual region.
 * The first becomes a copy that has the sharding. */
#define SPMD_CONSTRAINT "Sharding"
#define SPMD_ENTER "SPMDFullToShardShape"
#define SPMD_LEAVE "SPMDShardToFullShape"

/* JAX's question of how an array is sharded. It stays in the program, with the answer as its own
 * sharding. */
#define SPMD_INSPECT "InspectSharding"
/* Ours, for a callback on each piece, whose shapes are fixed before the pieces are known. It gives
 * the running partition's piece, padded to the whole array's shape, and that piece's sizes. */
#define SPMD_PIECE "xla_exec.piece"
/* Ours, in a program that only asks such questions. It stands in for an op that the host will cut
 * itself, and gives zeros. Its config `factors` has a number for each dimension of its operands and
 * results, and shardings spread among those that have the same one, unless it is negative. */
#define SPMD_STAND_IN "xla_exec.stand_in"

static inline bool spmd_is_call_of(const HloInstruction *instruction, const char *target)
{
    return instruction->op == HLO_CUSTOM_CALL &&
           strcmp(instruction->attributes.custom_call->target, target) == 0;
}

static inline bool spmd_has_target(const HloInstruction *instruction, const char *target)
{
    return spmd_is_call_of(instruction, target) && instruction->operand_count == 1 &&
           shape_is_array(instruction->operands[0]->shape);
}

static inline bool spmd_calls(const HloInstruction *instruction, const char *target)
{
    return spmd_has_target(instruction, target) && shape_is_array(instruction->shape);
}

static inline bool spmd_is_border(const HloInstruction *instruction)
{
    return spmd_calls(instruction, SPMD_ENTER) || spmd_calls(instruction, SPMD_LEAVE);
}

static inline bool spmd_is_marked_manual(const HloInstruction *instruction)
{
    const HloSharding *sharding = instruction->sharding;
    return sharding && (sharding->kind == HLO_SHARDING_MANUAL || sharding->tiles.manual);
}

/* Whether the instruction passes `test`, or one in its loops and branches does. */
bool spmd_involves(const HloInstruction *instruction, bool (*test)(const HloInstruction *));
/* Whether it is a manual region or its edge, or else means something only to the partitioner. */
bool spmd_needs_partitioner(const HloInstruction *instruction);

/* How a border cuts the array outside into the arrays inside, and which of those are terms. */
Status spmd_border_sharding(Arena *arena, const HloInstruction *border, int partition_count,
                            Sharding *out_sharding);

PassFunction spmd_inline;
PassFunction spmd_normalize;
Status spmd_partition(HloModule *module, const Grid *grid);
void spmd_match_donations(Arena *scratch, HloModule *module);
PassFunction spmd_expand;
PassFunction spmd_combine;
