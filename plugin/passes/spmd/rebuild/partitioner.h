/* What the files that rebuild a program on pieces share. partition.c walks the program, held.c
 * moves arrays, and choose.c picks each op's cut, which the cutters then build. */
#pragma once

#include "hlo/build/builder.h"
#include "passes/spmd/propagate.h"
#include "passes/spmd/rebuild/halo.h"

/* One of the ways in which the partitions hold an array. */
typedef struct HeldForm {
    Sharding sharding;
    HloInstruction *value;
    int gathered_at; /* if it is a large gathered copy: `gather_count` when it was last used */
    struct HeldForm *next;
} HeldForm;

/* One leaf of a value of the original program. */
typedef struct {
    Shape shape;
    Sharding sharding; /* the form that its users should go by */
    HeldForm *forms;
    const HloInstruction *recipe; /* or NULL; an iota or a broadcast, made afresh in each form */
} Held;

/* The rebuilding of one computation. */
typedef struct {
    Arena *scratch;
    const Shardings *shardings;
    const HloComputation *original;
    HloBuilder builder;
    Held ***values; /* by the original's ids, and by leaf */
    int gather_count;
} Partitioner;

static inline const Decision *decision_for(const Partitioner *partitioner,
                                           const HloInstruction *value)
{
    return &partitioner->shardings->decisions[partitioner->original->id][value->id];
}

static inline Held *held_operand(const Partitioner *partitioner, const HloInstruction *instruction,
                                 int index)
{
    return partitioner->values[instruction->operands[index]->id][0];
}

/* held.c */
/* The sharding that gives each manual group all of its array. */
Sharding whole_sharding(const Partitioner *partitioner, Shape shape, const Split *manual);
/* `value` may be NULL, for one that will have a recipe. */
Held *held_create(Partitioner *partitioner, Shape shape, Sharding sharding, HloInstruction *value);
/* The running partition's piece under `sharding`, whoever has to send it, and what that costs. */
HloInstruction *held_piece(Partitioner *partitioner, Held *held, Sharding sharding);
double held_cost(const Partitioner *partitioner, const Held *held, Sharding sharding);
/* Goes over to `wanted` now if its pieces are smaller. Else that is left to the users. */
void held_settle(Partitioner *partitioner, Held *held, Sharding wanted);

/* choose.c: the cheapest cut of an op that has factors, or of a reshape. */
Sharding choose_cut(const Partitioner *partitioner, const HloInstruction *instruction);
ReshapeCut choose_reshape_cut(const Partitioner *partitioner, const HloInstruction *reshape);

/* An op that is being built on pieces. */
typedef struct {
    Partitioner *partitioner;
    HloBuilder *builder;
    const HloInstruction *original;
    const OpFactors *factors;
    Sharding cut;
    Sharding *shardings;  /* by array. A cutter changes those of the results if it must */
    HloInstruction local; /* the original, with pieces for operands and the shape of a piece */
} CutOp;

typedef HloInstruction *OpCutter(CutOp *op);

/* local.c: these build an op, and return the leaves of its result. */
Held **build_cut(Partitioner *partitioner, const HloInstruction *instruction, Sharding cut);
Held **build_reshape(Partitioner *partitioner, const HloInstruction *reshape, ReshapeCut cut);
/* The split along a dimension of an array, if its factor is of that kind. */
const Split *cut_split(const CutOp *op, int array, int dimension, FactorKind kind);
HaloAxis cut_axis(const CutOp *op, int array, int dimension, const Split *split);
/* Puts `fill` in the padding of an operand, along the factors that are folded. */
void cut_mask_padding(CutOp *op, int operand, HloInstruction *fill);
/* Brings the one result, which is made in another type, to the sharding that is wanted of it. */
HloInstruction *cut_add_terms(CutOp *op, HloInstruction *value, bool may_keep_terms);

/* folds.c: builds a dot or a convolution whose operands are ready. */
HloInstruction *build_product(CutOp *op);

OpCutter cut_dot, cut_reduce, cut_cumulative, cut_top_k;                 /* folds.c */
OpCutter cut_gather, cut_scatter, cut_dynamic_slice, cut_dynamic_update; /* indexing.c */
OpCutter cut_slice, cut_pad, cut_concatenate, cut_reverse;               /* windows.c */
OpCutter cut_convolution, cut_reduce_window;

/* effects.c: runs an op on the first partition of each manual group, which shares its results. */
HloInstruction *build_once(Partitioner *partitioner, HloInstruction prototype, const Split *manual);
