/* How an op can be cut. A factor is a loop of the op, which runs along one dimension of some of its
 * arrays: a matrix product has three. A cut deals out each factor among the partitions, and so is
 * a sharding whose dimensions are the factors. */
#pragma once

#include "hlo/sharding/sharding.h"

enum { NO_FACTOR = -1 };

typedef enum {
    FACTOR_FREE,    /* a piece of the results needs only the same piece of the operands */
    FACTOR_SHIFTED, /* it needs other pieces too, or must know where it lies */
    FACTOR_FOLDED,  /* the results lack it, and are a fold of what each piece gives */
    FACTOR_PICKED,  /* the results lack it, and each element comes from one of the pieces */
    FACTOR_WHOLE,   /* the op needs all of it */
} FactorKind;

typedef struct {
    FactorKind kind;
    int64_t divisor; /* unless this is 0, the number of pieces must divide it */
} Factor;

/* The arrays of an op are its operands, and then its results. */
typedef struct {
    int array_count; /* 0 if the op cannot be cut at all */
    int operand_count;
    Shape *shapes;
    int **of; /* by array and dimension */
    VECTOR(Factor) list;
    int linear_count; /* the op may run on each term of this many of its first operands, if not 0 */
    IntList groups;   /* a collective's: the devices in each row must have the same piece */
} OpFactors;

OpFactors factors_of(Arena *arena, const HloInstruction *instruction, const HloModule *module);

/* Cuts a dimension further toward `split`, as far as the rest of the sharding allows, in at most
 * `limit` pieces whose number divides `divisor`. Returns whether that changed it. */
bool sharding_refine(Arena *arena, Sharding *sharding, int dimension, const Split *split,
                     int64_t limit, int64_t divisor);

/* Refines `cut` toward the sharding of one array, along the factors whose kind is in the set. */
void factors_adopt(Arena *arena, const OpFactors *factors, int array, Sharding sharding,
                   unsigned kinds, Sharding *cut);
/* The sharding of one array under a cut. What is folded or picked is a result's terms. */
Sharding factors_project(Arena *arena, const OpFactors *factors, int array, Sharding cut);

/* The shardings on the two sides of a reshape that keep the most of the operand's. */
typedef struct {
    Sharding from, to;
} ReshapeCut;

ReshapeCut reshape_cut(Arena *arena, Sharding sharding, Shape from, Shape to);

/* Whether each result of a reducer is one of its two arguments, as in an argmax. */
bool reducer_selects(const HloComputation *reducer);
