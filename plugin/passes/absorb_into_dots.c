/* A dot takes in the transpose or the slice that is its only user.
 *
 * If the transpose makes the left side's last dimension the innermost, the operands change places.
 * That leaves no transpose, as in the gradient of every dense layer, or one that moves whole rows.
 * A slice moves to the operands, so that what it drops is never computed. */
#include "hlo/analysis/contraction.h"
#include "hlo/analysis/match.h"
#include "hlo/build/phrases.h"
#include "hlo/build/sweep.h"
#include "passes/passes.h"

static HloInstruction *absorb_transpose(HloBuilder *builder, const HloInstruction *transpose)
{
    const HloInstruction *dot = transpose->operands[0];
    const HloDot *old = dot->attributes.dot;
    IntList permutation = transpose->attributes.dimensions;
    Contraction contraction;
    contraction_describe(dot, &contraction);
    int rank = dot->shape.rank, batch = contraction_count(&contraction, AXIS_BATCH);
    int first_column = batch + contraction_count(&contraction, AXIS_ROW);
    if (first_column == batch || first_column == rank ||
        permutation.at[rank - 1] != first_column - 1)
        return NULL;
    int64_t rest[MAX_RANK];
    for (int i = 0; i < rank; i++) {
        int64_t d = permutation.at[i];
        rest[i] = d < batch          ? d
                  : d < first_column ? d + rank - first_column
                                     : d - first_column + batch;
    }
    HloDot swapped = {old->rhs_batch, old->lhs_batch, old->rhs_contracting, old->lhs_contracting,
                      old->precision};
    return hlo_transpose(
        builder, hlo_dot(builder, dot->operands[1], dot->operands[0], swapped, dot->shape.type),
        (IntList){rank, rest});
}

static HloInstruction *absorb_slice(HloBuilder *builder, const HloInstruction *slice)
{
    const HloInstruction *dot = slice->operands[0];
    Contraction contraction;
    contraction_describe(dot, &contraction);
    HloInstruction *operands[2];
    for (int side = 0; side < 2; side++) {
        HloSliceDimension taken[MAX_RANK];
        build_whole_slice(dot->operands[side]->shape, taken);
        for (int d = 0; d < dot->shape.rank; d++)
            if (contraction.axes[d].dimensions[side] != NO_DIMENSION)
                taken[contraction.axes[d].dimensions[side]] = slice->attributes.slice[d];
        operands[side] = hlo_slice(builder, dot->operands[side], taken);
    }
    return build_like(builder, dot, operands);
}

static HloInstruction *absorb(HloBuilder *builder, HloInstruction *user, void *context)
{
    const bool *is_candidate = context;
    if (!is_candidate[user->id] || user->operands[0]->op != HLO_DOT)
        return NULL;
    builder->location = user->operands[0]->location;
    return user->op == HLO_SLICE ? absorb_slice(builder, user) : absorb_transpose(builder, user);
}

Status pass_absorb_into_dots(HloModule *module, bool *out_changed)
{
    Arena *scratch = arena_create_child(module->arena);
    for (int c = 0; c < module->computations.count; c++) {
        HloComputation *computation = module->computations.at[c];
        if (!sweep_contains(computation, HLO_DOT))
            continue;
        const int *uses = hlo_count_uses(scratch, computation);
        bool *is_candidate = ARENA_ARRAY(scratch, bool, computation->instructions.count);
        for (int i = 0; i < computation->instructions.count; i++) {
            const HloInstruction *user = computation->instructions.at[i];
            is_candidate[i] = (user->op == HLO_TRANSPOSE || user->op == HLO_SLICE) &&
                              uses[user->operands[0]->id] == 1;
        }
        TRY(hlo_rewrite(computation, absorb, is_candidate, out_changed));
        hlo_remove_dead(computation);
    }
    arena_destroy(scratch);
    return STATUS_OK;
}
