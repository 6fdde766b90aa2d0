/* A web is the arrays that elementwise ops spin out of a shallow dot, such as attention's scores.
 * They are far larger than what they come from and than what becomes of them, so none is worth
 * storing. The reductions and the dots that consume them, the sinks, can take a strip at a time. */
#pragma once

#include "hlo/analysis/dimension_map.h"

enum { MOST_CUTS = 6 };

/* Which dimension of one array each cut goes through: a number, UNMAPPED, or in a sink SUMMED + k.
 */
typedef struct {
    int at[MOST_CUTS];
} CutPlacement;

/* One axis of the web, which has `count` strips of `width` indices. */
typedef struct {
    int64_t count, width;
} Cut;

typedef enum { OUTSIDE, IN_WEB, SINK } WebRole;

typedef struct {
    Arena *arena;
    HloComputation *computation;
    const HloInstruction *seed;
    WebRole *roles;           /* by id */
    CutPlacement *placements; /* by id, of the web and its sinks */
    int cut_count;
    Cut cuts[MOST_CUTS];
} Web;

/* Whether it is a dot that a web may begin with. */
bool web_is_seed(const HloInstruction *instruction);
/* Whether it does so much arithmetic that computing it again is never worth the memory. */
bool web_is_deep(const HloInstruction *seed);
/* Fails if one of the arrays has a user that needs it whole, or if there is nowhere to cut them. */
bool web_find(Arena *arena, HloComputation *computation, const HloInstruction *seed, Web *out_web);

/* Carries `placement` from an instruction to one of its operands. Fails if the op blurs a cut. */
bool web_place_operand(const Web *web, const HloInstruction *instruction, int operand,
                       CutPlacement placement, CutPlacement *out_placement);
