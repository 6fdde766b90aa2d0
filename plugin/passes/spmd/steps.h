/* The steps of spmd_prepare(). Each is described at the top of its own file. */
#pragma once

#include "passes/spmd/spmd.h"

/* XLA's custom calls that say how a value is sharded, and take it in and out of a manual region. */
#define SPMD_CONSTRAINT "Sharding"
#define SPMD_ENTER "SPMDFullToShardShape"
#define SPMD_LEAVE "SPMDShardToFullShape"

/* JAX's question of how an array is sharded. It stays in the program, with the answer as its own
 * sharding. */
#define SPMD_INSPECT "InspectSharding"
/* Ours, for a callback on each piece, whose shapes are fixed before the pieces are known. It gives
 * the running partition's piece, padded to the whole array's shape, and that piece's sizes. */
#define SPMD_PIECE "xla_exec.piece"

static inline bool spmd_has_target(const HloInstruction *instruction, const char *target)
{
    return instruction->op == HLO_CUSTOM_CALL && instruction->operand_count == 1 &&
           shape_is_array(instruction->operands[0]->shape) &&
           strcmp(instruction->attributes.custom_call->target, target) == 0;
}

static inline bool spmd_calls(const HloInstruction *instruction, const char *target)
{
    return spmd_has_target(instruction, target) && shape_is_array(instruction->shape);
}

static inline bool spmd_is_marked_manual(const HloInstruction *instruction)
{
    return instruction->sharding && strstr(instruction->sharding, "manual");
}

/* An instruction whose sharding is this very string runs on the leader alone. */
extern const char spmd_leader_only[];

Status spmd_partition(HloModule *module, const Grid *grid, bool *out_has_leader);
void spmd_match_donations(Arena *scratch, HloModule *module);
PassFunction spmd_expand;
PassFunction spmd_combine;
PassFunction spmd_make_follower;
