/* Where the shardings of an op's arrays disagree, chooses which of them give way. Each array in
 * turn proposes a cut, and the one wins that costs least in bytes moved and work done. */
#include <math.h>

#include "hlo/analysis/contraction.h"
#include "passes/spmd/rebuild/partitioner.h"
#include "passes/spmd/reshard.h"

/* In the time in which a device receives a byte, it can do about this many multiply-adds, or read
 * and write this many bytes of its own. */
enum { PRODUCTS_PER_BYTE = 16, TOUCHES_PER_BYTE = 4 };
/* A concatenation may have thousands of operands. */
enum { MOST_PROPOSERS = 6 };

typedef struct {
    const Partitioner *partitioner;
    Arena *arena;
    const HloInstruction *instruction;
    const Decision *decision;
    Sharding best;
    double least_cost;
} CutChoice;

/* How an operand is held, or how a result is wanted. */
static Sharding sharding_of(const CutChoice *choice, int array)
{
    int operands = choice->instruction->operand_count;
    return array < operands
               ? held_operand(choice->partitioner, choice->instruction, array)->sharding
               : *choice->decision->leaves[array - operands];
}

/* A sum need not be added up before a linear op that keeps its size, or that is to give terms. */
static const Split *find_kept_terms(const CutChoice *choice)
{
    HloOp op = choice->instruction->op;
    int count = choice->decision->factors.linear_count;
    const Split *wanted = choice->decision->leaves[0]->terms;
    if (wanted || (op != HLO_ADD && op != HLO_SUBTRACT && op != HLO_NEGATE && op != HLO_TRANSPOSE))
        return count ? wanted : NULL;
    Sharding first = sharding_of(choice, 0), last = sharding_of(choice, count - 1);
    bool is_alike = split_equal(first.terms, last.terms) &&
                    split_count(first.manual) == split_count(choice->decision->manual);
    return is_alike ? first.terms : NULL;
}

static double work_of(const CutChoice *choice, Sharding cut, double bytes)
{
    HloOp op = choice->instruction->op;
    if (hlo_op_is(op, ELEMENTWISE) || hlo_op_is(op, MOVES_DATA) || op == HLO_REDUCE ||
        op == HLO_SCATTER || op == HLO_BITCAST_CONVERT)
        return bytes / TOUCHES_PER_BYTE;
    if (op != HLO_DOT && op != HLO_CONVOLUTION)
        return bytes;
    Contraction contraction;
    contraction_describe(choice->instruction, &contraction);
    double products = split_count(cut.manual) / (double)sharding_piece_count(cut);
    for (int i = 0; i < contraction.count; i++)
        products *= (double)contraction.axes[i].size;
    return bytes / TOUCHES_PER_BYTE + products / PRODUCTS_PER_BYTE;
}

static void consider(CutChoice *choice, Sharding cut)
{
    const OpFactors *factors = &choice->decision->factors;
    double cost = 0, bytes = 0;
    for (int i = 0; i < factors->array_count; i++) {
        Sharding sharding = factors_project(choice->arena, factors, i, cut);
        Shape shape = factors->shapes[i];
        bytes += (double)shape_byte_size(sharding_local_shape(choice->arena, sharding, shape));
        cost += i < factors->operand_count
                    ? held_cost(choice->partitioner,
                                held_operand(choice->partitioner, choice->instruction, i), sharding)
                    : reshard_cost(choice->arena, shape, sharding, sharding_of(choice, i));
    }
    cost += work_of(choice, cut, bytes);
    if (cost < choice->least_cost) {
        choice->best = sharding_copy(choice->arena, cut);
        choice->least_cost = cost;
    }
}

static void adopt(const CutChoice *choice, int array, unsigned kinds, Sharding *cut)
{
    factors_adopt(choice->arena, &choice->decision->factors, array, sharding_of(choice, array),
                  kinds & ~(1U << FACTOR_WHOLE), cut);
}

/* A split that the op cannot have where it is, as along a sort, may go to a free factor. */
static void rehouse_splits(const CutChoice *choice, int array, Sharding *cut)
{
    const OpFactors *factors = &choice->decision->factors;
    Sharding sharding = sharding_of(choice, array);
    for (int from = 0; from < sharding.rank && !factors->groups.count; from++) {
        const Split *split = sharding.dims[from];
        for (int to = 0; split && to < sharding.rank; to++) {
            int factor = factors->of[array][to];
            if (factor == NO_FACTOR || factors->list.at[factor].kind != FACTOR_FREE ||
                split->count > cut->partition_count / split_count(cut->dims[factor]))
                continue;
            if (sharding_refine(choice->arena, cut, factor,
                                split_join(choice->arena, cut->dims[factor], split),
                                factors->shapes[array].dims[to], factors->list.at[factor].divisor))
                break;
        }
    }
}

static void propose(CutChoice *choice, int proposer, Sharding uncut)
{
    int count = choice->decision->factors.array_count;
    Sharding cut = sharding_copy(choice->arena, uncut);
    adopt(choice, proposer, ~0U, &cut);
    consider(choice, cut);
    for (int round = 0; round < 3; round++) {
        int64_t piece_count = sharding_piece_count(cut);
        for (int i = count - 1; i >= 0 && round < 2; i--)
            adopt(choice, i, round ? ~0U : 1 << FACTOR_FREE | 1 << FACTOR_SHIFTED, &cut);
        if (round == 2)
            rehouse_splits(choice, proposer, &cut);
        if (sharding_piece_count(cut) > piece_count)
            consider(choice, cut);
    }
}

Sharding choose_cut(const Partitioner *partitioner, const HloInstruction *instruction)
{
    const Decision *decision = decision_for(partitioner, instruction);
    CutChoice choice = {partitioner, partitioner->scratch, instruction, decision,
                        .least_cost = INFINITY};
    Sharding uncut = sharding_whole(choice.arena, partitioner->original->module->partition_count,
                                    decision->factors.list.count);
    uncut.manual = decision->manual;
    uncut.terms = find_kept_terms(&choice);
    choice.best = uncut;
    for (int i = decision->factors.array_count - 1, proposers = 0;
         i >= 0 && proposers < MOST_PROPOSERS; i--) {
        if (sharding_is_tiled(sharding_of(&choice, i))) {
            propose(&choice, i, uncut);
            proposers++;
        }
    }
    if (sharding_is_tiled(choice.best))
        consider(&choice, uncut);
    return choice.best;
}

ReshapeCut choose_reshape_cut(const Partitioner *partitioner, const HloInstruction *reshape)
{
    Arena *arena = partitioner->scratch;
    const Held *operand = held_operand(partitioner, reshape, 0);
    Sharding wanted = *decision_for(partitioner, reshape)->leaves[0];
    ReshapeCut back =
        reshape_cut(arena, sharding_without_terms(wanted), reshape->shape, operand->shape);
    ReshapeCut cuts[] = {reshape_cut(arena, operand->sharding, operand->shape, reshape->shape),
                         {back.to, back.from}};
    if (split_count(operand->sharding.manual) != split_count(wanted.manual))
        return cuts[1];
    double costs[COUNT_OF(cuts)];
    for (int i = 0; i < COUNT_OF(cuts); i++)
        costs[i] = held_cost(partitioner, operand, cuts[i].from) +
                   reshard_cost(arena, reshape->shape, cuts[i].to, wanted);
    /* On a tie, terms stay as they are, and anything else is cut as early as it can be. */
    return cuts[costs[1] < costs[0] || (costs[1] == costs[0] && !operand->sharding.terms)];
}
